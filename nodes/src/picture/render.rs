use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use flotsam_formats::{Light, Material, Prop, Shot, Volume, Water};
use flotsam_graph::{Behaviour, Context, Data, Descriptor, Diagnostic, Input, ParamSpec, Resources, Role};
use flotsam_sim::geometry::Pose;
use flotsam_sim::rigid::Motion;

use glam::Vec3;

use super::liquid_surface::{floes, plain_water};
use super::material::Paint;
use super::smoke_volume::{Look, tracers};
use super::{CATEGORY, tidy};
use crate::Single;
use crate::ports::{CAMERA, FRAMES, LIGHT, MATERIAL, SURFACE, VOLUME};
use crate::simulation::Simulated;

/// For bodies with no material, in turn.
pub(super) const PALETTE: [[f32; 3]; 5] =
    [[0.92, 0.5, 0.22], [0.86, 0.3, 0.3], [0.45, 0.72, 0.4], [0.66, 0.48, 0.82], [0.93, 0.86, 0.7]];
const SCENERY: f32 = 0.66;
const ICE: Vec3 = Vec3::new(0.88, 0.95, 1.0);

pub fn descriptor() -> Descriptor {
    let usual = Shot::default();
    Descriptor::new(
        "render",
        "Render",
        CATEGORY,
        Behaviour::Frame(run),
        "The picture that the viewport shows and `flotsam render` writes.",
    )
    .role(Role::Picture)
    .input(Input::one_or_more("frames", FRAMES, "Simulations whose bodies and tanks are drawn."))
    .input(Input::many("surfaces", SURFACE, "Liquids to draw."))
    .input(Input::many("materials", MATERIAL, "Where two name one body, the later wins."))
    .input(Input::optional("camera", CAMERA, "Without one, the picture frames the scene."))
    .input(Input::many("lights", LIGHT, "Up to four; the first casts shadows. Without any, there is a sun."))
    .input(Input::many("volumes", VOLUME, "Smoke and slices to draw. Without any, smoke is drawn plainly."))
    .param(ParamSpec::integer("width", usual.size[0] as i32, "Of files, in pixels.").range(16.0, 8192.0))
    .param(ParamSpec::integer("height", usual.size[1] as i32, "Of files, in pixels.").range(16.0, 8192.0))
    .param(ParamSpec::colour("background", usual.background.to_array().map(tidy), "The backdrop.").animated())
    .param(
        ParamSpec::number("exposure", tidy(usual.exposure), "stops", "Brightens or darkens the picture.")
            .range(-10.0, 10.0)
            .animated(),
    )
    .param(ParamSpec::flag("show_set", usual.show_set, "Draws the tanks and a floor."))
}

fn run(context: &Context) -> Result<Data, Diagnostic> {
    let (simulations, paints): (Vec<Arc<Simulated>>, Vec<Arc<Paint>>) =
        (context.inputs("frames"), context.inputs("materials"));
    let mut shot = stage(&simulations, &paints, context.cancel)?;
    shot.size = ["width", "height"].map(|side| context.number(side) as u32);
    (shot.background, shot.exposure, shot.show_set) =
        (context.vec3("background"), context.f32("exposure"), context.flag("show_set"));
    shot.camera = context.optional("camera").map(|camera| *camera);
    shot.waters = context.inputs::<Water>("surfaces").iter().map(|water| Water::clone(water)).collect();
    if shot.waters.is_empty() && simulations.iter().any(|simulated| simulated.frame.liquid.is_some()) {
        context.warn(Diagnostic::warning(
            "the liquid is not drawn until a liquid surface is wired to `surfaces`",
        ));
    }
    shot.volumes = Some(context.inputs("volumes"))
        .filter(|own| !own.is_empty())
        .unwrap_or_else(|| plain_smoke(&simulations));
    let lights: Vec<Arc<Light>> = context.inputs("lights");
    if lights.len() > Shot::MOST_LIGHTS {
        context.warn(
            Diagnostic::warning(format!("only the first {} lights shine", Shot::MOST_LIGHTS))
                .on_field("lights"),
        );
    }
    if !lights.is_empty() {
        shot.lights = lights.iter().take(Shot::MOST_LIGHTS).map(|light| **light).collect();
    }
    Ok(Arc::new(shot))
}

/// What is shown of the results of simulate nodes when a project has no render node.
pub fn default_shot(frames: &[Data], resources: &Resources, cancel: &AtomicBool) -> Result<Shot, Diagnostic> {
    let simulations: Vec<Arc<Simulated>> =
        frames.iter().filter_map(|data| data.clone().downcast().ok()).collect();
    let mut shot = stage(&simulations, &[], cancel)?;
    for simulated in simulations.iter().filter(|simulated| simulated.frame.liquid.is_some()) {
        shot.waters.push(plain_water(simulated, resources, cancel)?);
    }
    shot.volumes = plain_smoke(&simulations);
    Ok(shot)
}

fn plain_smoke(simulations: &[Arc<Simulated>]) -> Vec<Arc<Volume>> {
    let smokes = simulations.iter().filter_map(|simulated| simulated.frame.smoke.as_deref());
    smokes.map(|smoke| Arc::new(Look::default().volume(smoke))).collect()
}

/// A shot of the bodies, floes, tracers and tanks.
fn stage(
    simulations: &[Arc<Simulated>],
    paints: &[Arc<Paint>],
    cancel: &AtomicBool,
) -> Result<Shot, Diagnostic> {
    let mut shot = Shot::default();
    for simulated @ Simulated { cast, frame } in simulations.iter().map(|simulated| &**simulated) {
        shot.tanks.extend(
            cast.scene
                .liquid
                .as_ref()
                .filter(|liquid| liquid.has_tank())
                .map(|liquid| liquid.tank)
                .into_iter()
                .chain(frame.smoke.as_ref().map(|smoke| smoke.bounds()))
                .chain(cast.scene.rigid.bin),
        );
        shot.props.extend(frame.smoke.as_deref().and_then(tracers));
        for (index, (described, at)) in
            cast.bodies.iter().zip(&frame.bodies).enumerate().filter(|(_, (_, at))| at.is_present)
        {
            let own = paints.iter().rfind(|paint| paint.bodies.contains(&described.id));
            let mut plain = Material::default();
            plain.colour = if described.body.motion == Motion::Static {
                Vec3::splat(SCENERY)
            } else {
                PALETTE[index % PALETTE.len()].into()
            };
            let material = own
                .or_else(|| paints.iter().rfind(|paint| paint.bodies.is_empty()))
                .map_or(plain, |paint| paint.material);
            shot.props.push(Prop::new(&described.body.shape, at.pose, material));
        }
        let mut ice = Material::default();
        (ice.colour, ice.roughness) = (ICE, 0.25);
        shot.props
            .extend(floes(simulated, cancel)?.map(|mesh| Prop::of_mesh(Arc::new(mesh), Pose::IDENTITY, ice)));
    }
    Ok(shot)
}
