use flotsam_graph::{Context, Descriptor, Diagnostic, Gizmo, Operation, ParamSpec};
use flotsam_scene::Camera;
use glam::{Quat, Vec3};

use super::CATEGORY;
use super::carried::{Carried, with_parent};
use crate::{SinglePrecision, ports, vec3, warn_unused};

/// The widest field of view that a focal length gives, in degrees.
const MAX_FIELD_OF_VIEW: f32 = 170.0;
const MIN_F_STOP: f32 = 0.1;

pub fn descriptor() -> Descriptor {
    let camera = Descriptor::new(
        "camera",
        "Camera",
        CATEGORY,
        Operation::per_frame(run, "camera", ports::CAMERA),
        "Where the picture is taken from.",
    )
    .param(
        ParamSpec::vector("position", [1.0, 1.2, 2.4], "m", "Where it is.").animated().gizmo(Gizmo::Position),
    )
    .param(
        ParamSpec::vector("target", [0.0, 0.3, 0.0], "m", "What it looks at.").animated().gizmo(Gizmo::Point),
    )
    .param(
        ParamSpec::number("field_of_view", 35.0, "°", "From the top of the picture to the bottom.")
            .range(1.0, 150.0)
            .animated(),
    )
    .param(
        ParamSpec::number("focal_length", 0.0, "mm", "Takes the place of `field_of_view`, unless it is 0.")
            .range(0.0, 2000.0)
            .animated(),
    )
    .param(ParamSpec::number("roll", 0.0, "°", "Tilts it clockwise.").animated());
    with_lens(with_parent(camera))
        .preset("Wide", [("focal_length", 24.0)])
        .preset("Normal", [("focal_length", 50.0)])
        .preset("Long", [("focal_length", 135.0)])
}

/// The parameters that blur what is out of focus.
pub(super) fn with_lens(descriptor: Descriptor) -> Descriptor {
    descriptor
        .param(
            ParamSpec::number("sensor_height", 24.0, "mm", "24 is full frame.").range(1.0, 300.0).advanced(),
        )
        .param(
            ParamSpec::number(
                "f_stop",
                0.0,
                "",
                "Less blurs more of what is out of focus. With 0, all is sharp.",
            )
            .range(0.0, 128.0)
            .animated(),
        )
        .param(
            ParamSpec::number(
                "focus",
                0.0,
                "m",
                "How far ahead things are sharp. 0 is as far as what it looks at.",
            )
            .range(0.0, 1e6)
            .animated(),
        )
}

pub(super) fn set_lens(context: &Context, camera: &mut Camera) {
    let focal_length =
        0.5e-3 * context.f32("sensor_height") / (0.5 * camera.field_of_view).to_radians().tan();
    match context.f32("f_stop") {
        0.0 => warn_unused(context, &["focus"], "while `f_stop` is 0"),
        f_stop => camera.aperture = focal_length / f_stop.max(MIN_F_STOP),
    }
    camera.focus = Some(context.f32("focus")).filter(|focus| *focus > 0.0);
}

fn run(context: &Context) -> Result<Carried<Camera>, Diagnostic> {
    let mut camera =
        Camera::new(context.vec3("position"), context.vec3("target"), context.f32("field_of_view"));
    if camera.position.distance(camera.target) < 1e-6 {
        return Err(Diagnostic::error("the camera is at its target, so it looks nowhere").on_field("target"));
    }
    if context.f32("focal_length") > 0.0 {
        warn_unused(context, &["field_of_view"], "while there is a `focal_length`");
        let half_angle = (0.5 * context.f32("sensor_height") / context.f32("focal_length")).atan();
        camera.field_of_view = (2.0 * half_angle.to_degrees()).min(MAX_FIELD_OF_VIEW);
    } else if !context.is_set("f_stop") {
        warn_unused(context, &["sensor_height"], "with no `focal_length` or `f_stop`");
    }
    if context.f32("roll") != 0.0 {
        let forward = (camera.target - camera.position).normalize();
        let up = Vec3::Y.reject_from_normalized(forward).normalize_or(Vec3::NEG_Z);
        camera.up = Quat::from_axis_angle(forward, context.f32("roll").to_radians()) * up;
    }
    set_lens(context, &mut camera);
    let travel_of = |name: &str| {
        let signal = context.signal(name);
        let at = |frames_later: f64| signal.vector(f64::from(context.frame) + frames_later);
        let offset =
            |frames_later| at(frames_later).map_or(Vec3::ZERO, |value| vec3(value) - context.vec3(name));
        travel(-2.0 * offset(-0.5), 2.0 * offset(0.5))
    };
    camera.position_travel = travel_of("position");
    camera.target_travel = travel_of("target");
    Carried::new(context, camera)
}

/// The lesser of the moves before and after a frame, so that a cut is not blurred.
pub(super) fn travel(before: Vec3, after: Vec3) -> Vec3 {
    if before.length() < after.length() { before } else { after }
}
