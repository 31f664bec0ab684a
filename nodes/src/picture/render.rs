use std::sync::Arc;

use flotsam_graph::{
    Choice, Context, Descriptor, Diagnostic, ManyInput, Operation, OptionalInput, ParamSpec, Role,
};
use flotsam_scene::{Content, Effects, Ground, Light, Preset, Shot, Sky, Volume};

use super::carried::{Carried, check_parents};
use super::fluid::{FluidId, fluids_of};
use super::image::LoadedImage;
use super::plain::{FAIR_WEATHER, add_plain_ocean, add_plain_smoke, base_shot};
use super::sky::Environment;
use super::{CATEGORY, FluidSurface, SurfaceKind, tidy};
use crate::simulation::{Matter, Simulated};
use crate::{SinglePrecision, inputs, ports, warn_unused};

const LIGHTS: ManyInput<Carried<Light>> = ports::LIGHT.many("lights");
const VOLUMES: ManyInput<Volume> = ports::VOLUME.many("volumes");
const SKY: OptionalInput<Environment> = ports::SKY.optional("sky");
const GROUND: OptionalInput<Ground> = ports::GROUND.optional("ground");
const BACKPLATE: OptionalInput<LoadedImage> = ports::IMAGE.optional("backplate");

const IS_FILMIC: Choice<bool> = Choice::new("view", &[("filmic", true), ("clipped", false)]);

const QUALITY: Choice<Preset> =
    Choice::new("quality", &[("auto", Preset::Auto), ("draft", Preset::Draft), ("full", Preset::Full)]);

pub fn descriptor() -> Descriptor {
    let default = Shot::default();
    let strength = |name, most, help| ParamSpec::number(name, 1.0, "", help).range(0.0, most).animated();
    let quality = "`draft` has one sample, hard shadows, and no occlusion, caustics or shafts. `auto` is \
        that in the viewport of a software driver, and else `full`.";
    Descriptor::new(
        "render",
        "Render",
        CATEGORY,
        Operation::sink(run, Role::Picture),
        "The picture that the viewport shows and `flotsam render` writes.",
    )
    .input(inputs::SIMULATIONS, "Simulations whose bodies and tanks are drawn.")
    .input(inputs::SURFACES, "Liquids, whitewater and open water to draw.")
    .input(inputs::MATERIALS, "Where two name one body, the later wins.")
    .input(inputs::CAMERA, "Without one, the picture frames the scene.")
    .input(LIGHTS, "Up to eight. Without any, there is a sun.")
    .input(VOLUMES, "Smoke and slices to draw. Without any, smoke is drawn plainly.")
    .input(SKY, "Without one, there is a studio, or daylight over open water.")
    .input(GROUND, "Takes the place of the floor.")
    .input(BACKPLATE, "Fills the picture behind the scene. The sky still lights it.")
    .param(ParamSpec::integer("width", default.size[0] as i32, "Of files, in pixels.").range(16.0, 8192.0))
    .param(ParamSpec::integer("height", default.size[1] as i32, "Of files, in pixels.").range(16.0, 8192.0))
    .param(
        ParamSpec::colour("background", default.background.to_array().map(tidy), "The backdrop.").animated(),
    )
    .param(
        ParamSpec::number("exposure", tidy(default.exposure), "stops", "Brightens or darkens the picture.")
            .range(-10.0, 10.0)
            .animated(),
    )
    .param(ParamSpec::flag("show_set", default.show_set, "Draws the tanks and a floor."))
    .param(ParamSpec::choice(
        IS_FILMIC,
        "Whether highlights roll off gently, or are cut at white. EXR files have neither.",
    ))
    .param(ParamSpec::choice(QUALITY, quality))
    .param(
        ParamSpec::integer(
            "samples",
            0,
            "In each pixel, for smooth edges and blurs. 0 suits them to the quality.",
        )
        .range(0.0, 1024.0),
    )
    .param(
        ParamSpec::number(
            "shutter",
            0.0,
            "",
            "Motion blur in files: the share of a frame that is exposed. Film has 0.5.",
        )
        .range(0.0, 2.0)
        .animated(),
    )
    .param(strength("shadows", 1.0, "How dark they are. For each effect, 0 skips the work."))
    .param(strength("occlusion", 4.0, "How much corners darken."))
    .param(strength("reflections", 1.0, "Of the scene in water. The sky is always mirrored."))
    .param(strength("refraction", 4.0, "How much waves bend what is seen through them."))
    .param(strength("caustics", 4.0, "How much waves focus the sun."))
    .param(strength("shafts", 4.0, "How much shadows and caustics show in murk."))
    .param(strength("glints", 10.0, "How bright lights are on water."))
    .checker(|context| check_parents(context, &[inputs::CAMERA.name, LIGHTS.name]))
    .preset("720p", [("width", 1280.0), ("height", 720.0)])
    .preset("1080p", [("width", 1920.0), ("height", 1080.0)])
    .preset("4K", [("width", 3840.0), ("height", 2160.0)])
    .preset("Square", [("width", 1080.0), ("height", 1080.0)])
}

fn run(context: &Context) -> Result<Shot, Diagnostic> {
    let simulations = context.inputs(inputs::SIMULATIONS);
    let base = base_shot(&simulations, &context.inputs(inputs::MATERIALS), context.cancel)?;
    let frame_seconds = context.timeline.frame_seconds() as f32;
    let camera = context.optional(inputs::CAMERA).map(|camera| camera.resolve(&simulations, frame_seconds));
    let mut shot = Shot {
        camera: camera.transpose()?,
        ground: context.optional(GROUND).map(|ground| *ground),
        backplate: context.optional(BACKPLATE).map(|loaded| loaded.image.clone()),
        background: context.vec3("background"),
        show_set: context.flag("show_set"),
        size: ["width", "height"].map(|side| context.number(side) as u32),
        exposure: context.f32("exposure"),
        effects: effects(context),
        frame_seconds,
        ..base
    };
    add_surfaces(context, &mut shot, &simulations)?;
    let volumes = context.inputs(VOLUMES);
    if volumes.is_empty() {
        add_plain_smoke(&mut shot, &simulations)?;
    }
    for volume in volumes {
        shot.add("volume", Content::Volume(volume));
    }
    add_lights(context, &mut shot, &simulations)?;
    Ok(shot)
}

fn effects(context: &Context) -> Effects {
    let effects = Effects {
        preset: context.choice(QUALITY),
        samples: Some(context.number("samples") as u32).filter(|&count| count > 0),
        shutter: context.f32("shutter"),
        is_filmic: context.choice(IS_FILMIC),
        shadows: context.f32("shadows"),
        occlusion: context.f32("occlusion"),
        reflections: context.f32("reflections"),
        refraction: context.f32("refraction"),
        caustics: context.f32("caustics"),
        shafts: context.f32("shafts"),
        glints: context.f32("glints"),
    };
    let is_draft = effects.preset == Preset::Draft;
    if is_draft {
        warn_unused(context, &["occlusion", "caustics", "shafts"], "in a draft");
    }
    if effects.samples.map_or(is_draft, |count| count == 1) {
        warn_unused(context, &["shutter"], "with one sample");
    }
    effects
}

fn add_surfaces(
    context: &Context,
    shot: &mut Shot,
    simulations: &[Arc<Simulated>],
) -> Result<(), Diagnostic> {
    let two_seas = Diagnostic::error("open water reaches the horizon, so a picture can have only one");
    if fluids_of(simulations, Matter::OpenWater).count() > 1 {
        return Err(two_seas.on_field("frames"));
    }
    let surfaces = context.inputs(inputs::SURFACES);
    for surface in &surfaces {
        let name = surface.name.clone();
        match &surface.kind {
            SurfaceKind::Mesh(water) => shot.add(name, Content::Water(water.clone())),
            SurfaceKind::Particles(points) | SurfaceKind::Whitewater { points, .. } => {
                shot.add(name, Content::Points(points.clone()))
            }
            SurfaceKind::OpenWater { .. } if shot.ocean().is_some() => {
                return Err(two_seas.on_field("surfaces"));
            }
            SurfaceKind::OpenWater { ocean, rain } => {
                shot.add(name, Content::Ocean(ocean.clone()));
                shot.add("rain", Content::Points(rain.clone()));
            }
        }
    }
    warn_of_undrawn_liquids(context, simulations, &surfaces);
    if shot.effects.shutter > 0.0 && shot.waters().any(|water| !water.surface.has_velocities()) {
        let message = "the liquid is not blurred until its surface has `velocities`";
        context.warn(Diagnostic::warning(message).on_field("shutter"));
    }
    add_plain_ocean(shot, simulations)
}

fn warn_of_undrawn_liquids(
    context: &Context,
    simulations: &[Arc<Simulated>],
    surfaces: &[Arc<FluidSurface>],
) {
    let is_alone = fluids_of(simulations, Matter::Liquid).count() == 1;
    for liquid in fluids_of(simulations, Matter::Liquid) {
        let draws_it = |surface: &Arc<FluidSurface>| {
            surface.fluid == FluidId::of(liquid)
                && matches!(surface.kind, SurfaceKind::Mesh(_) | SurfaceKind::Particles(_))
        };
        if !surfaces.iter().any(draws_it) {
            let which = if is_alone { String::new() } else { format!(" of `{}`", liquid.setup.medium.node) };
            let message =
                format!("the liquid{which} is not drawn until a liquid surface is wired to `surfaces`");
            context.warn(Diagnostic::warning(message));
        }
    }
}

fn add_lights(context: &Context, shot: &mut Shot, simulations: &[Arc<Simulated>]) -> Result<(), Diagnostic> {
    match context.optional(SKY) {
        Some(environment) => {
            shot.sky = environment.sky.clone();
            shot.lights = vec![environment.sun.unwrap_or_default()];
        }
        None if shot.ocean().is_some() && !context.is_set("background") => shot.sky = FAIR_WEATHER,
        None => {}
    }
    if !matches!(shot.sky, Sky::Studio | Sky::Plain) {
        warn_unused(context, &["background"], "under this sky");
    }
    let lights = context.inputs(LIGHTS);
    if lights.len() > Shot::MAX_LIGHTS {
        context.warn(
            Diagnostic::warning(format!("only the first {} lights shine", Shot::MAX_LIGHTS))
                .on_field("lights"),
        );
    }
    if !lights.is_empty() {
        shot.lights = lights
            .iter()
            .take(Shot::MAX_LIGHTS)
            .map(|light| light.resolve(simulations))
            .collect::<Result<_, _>>()?;
    }
    Ok(())
}
