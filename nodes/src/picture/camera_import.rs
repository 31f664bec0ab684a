use flotsam_formats::read_rig;
use flotsam_graph::{Context, Descriptor, Diagnostic, Operation};
use flotsam_scene::Camera;
use glam::{DAffine3, DVec3};

use super::carried::{Carried, with_parent};
use super::{CATEGORY, camera};
use crate::geometry::clip::{self, Clock};
use crate::geometry::units;
use crate::pattern::Pattern;
use crate::ports;

pub fn descriptor() -> Descriptor {
    let help = "The first camera of a glTF file that matches, with its animation.";
    let camera = units::with_file(
        Descriptor::new(
            "camera_import",
            "Camera Import",
            CATEGORY,
            Operation::per_frame(run, "camera", ports::CAMERA),
            help,
        ),
        &["gltf", "glb"],
    )
    .param(Pattern::param("select"));
    camera::with_lens(clip::with_clock(with_parent(camera)))
}

fn run(context: &Context) -> Result<Carried<Camera>, Diagnostic> {
    let source = units::source(context);
    let pattern = Pattern::new(context.text("select"));
    let rig = read_rig(&source).map_err(|error| units::in_file(&source, error))?;
    let lens = rig.cameras().find(|lens| pattern.matches(&[lens.name])).ok_or_else(|| {
        match rig.cameras().count() {
            0 => Diagnostic::error("the file has no camera").on_field("path"),
            _ => Pattern::nothing_among(rig.cameras().map(|lens| lens.name)).on_field("select"),
        }
    })?;
    let refuse = |why: &str| Diagnostic::error(format!("`{}` {why}", lens.name)).on_field("select");
    let clock = Clock::new(context, Some(&rig), rig.mover(lens.node).is_some() || lens.zooms());
    let time = |frames_later: f64| clock.time(f64::from(context.frame) + frames_later);
    let angle = lens
        .field_of_view_at(time(0.0))
        .ok_or_else(|| refuse("is orthographic. Only a perspective camera can be used"))?;
    let pose = |frames_later: f64| {
        DAffine3::from_mat3(units::turn(context, false) * units::metres(context))
            * rig.transform(lens.node, time(frames_later))
    };
    let to_world = pose(0.0);
    let [forward, up] = [DVec3::NEG_Z, DVec3::Y].map(|axis| to_world.transform_vector3(axis).try_normalize());
    let is_usable = to_world.translation.length() < 1e9 && (0.01..179.0).contains(&angle);
    let Some((forward, up)) = forward.zip(up).filter(|_| is_usable) else {
        return Err(refuse("has no usable place or lens"));
    };
    // It looks as far as the origin is, which is what the viewport then orbits.
    let distance = to_world.translation.length().max(0.1);
    let target = to_world.translation + forward * distance;
    let mut camera = Camera::new(to_world.translation.as_vec3(), target.as_vec3(), angle as f32);
    camera.up = up.as_vec3();
    let travel_at = |ahead: f64| {
        let [before, now, after] = [-0.5, 0.0, 0.5]
            .map(pose)
            .map(|pose| pose.translation + ahead * pose.transform_vector3(DVec3::NEG_Z).normalize_or_zero());
        camera::travel(2.0 * (now - before).as_vec3(), 2.0 * (after - now).as_vec3())
    };
    camera.position_travel = travel_at(0.0);
    camera.target_travel = travel_at(distance);
    camera::set_lens(context, &mut camera);
    if !context.is_set("f_stop") {
        crate::warn_unused(context, &["sensor_height"], "while `f_stop` is 0");
    }
    Carried::new(context, camera)
}
