use std::sync::Arc;

use flotsam_formats::{Effects, Ground, Light, Preset, Shot, Sky, Volume, WaterMesh};
use flotsam_graph::{
    Choice, Context, Descriptor, Diagnostic, ManyInput, Operation, OptionalInput, ParamSpec, Role,
};

use super::image::Picture;
use super::sky::Heavens;
use super::stage::{FAIR_WEATHER, add_plain_ocean, plain_smoke, stage};
use super::{CATEGORY, Drawn, tidy};
use crate::simulation::{Matter, Simulated};
use crate::{Single, inputs, ports, warn_unused};

const LIGHTS: ManyInput<Light> = ports::LIGHT.many("lights");
const VOLUMES: ManyInput<Volume> = ports::VOLUME.many("volumes");
const SKY: OptionalInput<Heavens> = ports::SKY.optional("sky");
const GROUND: OptionalInput<Ground> = ports::GROUND.optional("ground");
const BACKPLATE: OptionalInput<Picture> = ports::IMAGE.optional("backplate");

const IS_FILMIC: Choice<bool> = Choice::new("view", &[("filmic", true), ("clipped", false)]);

const QUALITY: Choice<Preset> =
    Choice::new("quality", &[("auto", Preset::Auto), ("draft", Preset::Draft), ("full", Preset::Full)]);

pub fn descriptor() -> Descriptor {
    let usual = Shot::default();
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
    .param(ParamSpec::integer("width", usual.size[0] as i32, "Of files, in pixels.").range(16.0, 8192.0))
    .param(ParamSpec::integer("height", usual.size[1] as i32, "Of files, in pixels.").range(16.0, 8192.0))
    .param(ParamSpec::colour("background", usual.background.to_array().map(tidy), "The backdrop.").animated())
    .param(
        ParamSpec::number("exposure", tidy(usual.exposure), "stops", "Brightens or darkens the picture.")
            .range(-10.0, 10.0)
            .animated(),
    )
    .param(ParamSpec::flag("show_set", usual.show_set, "Draws the tanks and a floor."))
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
    .preset("720p", [("width", 1280.0), ("height", 720.0)])
    .preset("1080p", [("width", 1920.0), ("height", 1080.0)])
    .preset("4K", [("width", 3840.0), ("height", 2160.0)])
    .preset("Square", [("width", 1080.0), ("height", 1080.0)])
}

fn run(context: &Context) -> Result<Shot, Diagnostic> {
    let simulations = context.inputs(inputs::SIMULATIONS);
    let paints = context.inputs(inputs::MATERIALS);
    let mut shot = stage(&simulations, &paints, context.cancel)?;
    shot.size = ["width", "height"].map(|side| context.number(side) as u32);
    shot.background = context.vec3("background");
    shot.exposure = context.f32("exposure");
    shot.show_set = context.flag("show_set");
    shot.camera = context.optional(inputs::CAMERA).map(|own| *own);
    shot.ground = context.optional(GROUND).map(|own| *own);
    shot.effects = effects(context);
    shot.frame_seconds = context.timeline.frame_seconds() as f32;
    shot.backplate = context.optional(BACKPLATE).map(|own| own.image.clone());
    add_surfaces(context, &mut shot, &simulations)?;
    shot.volumes = Some(context.inputs(VOLUMES))
        .filter(|own| !own.is_empty())
        .unwrap_or_else(|| plain_smoke(&simulations));
    add_lights(context, &mut shot);
    Ok(shot)
}

fn effects(context: &Context) -> Effects {
    let mut own = Effects {
        preset: context.choice(QUALITY),
        samples: Some(context.number("samples") as u32).filter(|count| *count > 0),
        is_filmic: context.choice(IS_FILMIC),
        ..Effects::default()
    };
    [
        own.shutter,
        own.shadows,
        own.occlusion,
        own.reflections,
        own.refraction,
        own.caustics,
        own.shafts,
        own.glints,
    ] = ["shutter", "shadows", "occlusion", "reflections", "refraction", "caustics", "shafts", "glints"]
        .map(|name| context.f32(name));
    if own.preset == Preset::Draft {
        warn_unused(context, &["occlusion", "caustics", "shafts"], "in a draft");
    }
    if own.samples.map_or(own.preset == Preset::Draft, |count| count == 1) {
        warn_unused(context, &["shutter"], "with one sample");
    }
    own
}

fn add_surfaces(
    context: &Context,
    shot: &mut Shot,
    simulations: &[Arc<Simulated>],
) -> Result<(), Diagnostic> {
    let two_seas = |field| {
        Err(Diagnostic::error("open water reaches the horizon, so a picture can have only one")
            .on_field(field))
    };
    if simulations.iter().flat_map(|simulated| simulated.fluids_of(Matter::OpenWater)).count() > 1 {
        return two_seas("frames");
    }
    for drawn in context.inputs(inputs::SURFACES) {
        match &*drawn {
            Drawn::Mesh(water) => shot.waters.push(water.clone()),
            Drawn::Particles(points) | Drawn::Whitewater(_, points, _) => shot.points.push(points.clone()),
            Drawn::Sea(..) if shot.ocean.is_some() => return two_seas("surfaces"),
            Drawn::Sea(ocean, rain) => {
                shot.ocean = Some(ocean.clone());
                shot.points.push(rain.clone());
            }
        }
    }
    let is_drawn = !shot.waters.is_empty() || shot.points.iter().any(|points| points.tank.is_some());
    if !is_drawn && simulations.iter().any(|simulated| simulated.fluids_of(Matter::Liquid).count() > 0) {
        context.warn(Diagnostic::warning(
            "the liquid is not drawn until a liquid surface is wired to `surfaces`",
        ));
    }
    let is_still = |mesh: &WaterMesh| !matches!(mesh, WaterMesh::Host(own) if own.velocities.len() == own.positions.len());
    if shot.effects.shutter > 0.0 && shot.waters.iter().any(|water| is_still(&water.surface)) {
        context.warn(
            Diagnostic::warning("the liquid is not blurred until its surface has `velocities`")
                .on_field("shutter"),
        );
    }
    add_plain_ocean(shot, simulations)
}

fn add_lights(context: &Context, shot: &mut Shot) {
    match context.optional(SKY) {
        Some(heavens) => {
            shot.sky = heavens.sky.clone();
            shot.lights = vec![heavens.sun.unwrap_or_default()];
        }
        None if shot.ocean.is_some() && !context.is_set("background") => shot.sky = FAIR_WEATHER,
        None => {}
    }
    if !matches!(shot.sky, Sky::Studio | Sky::Plain) {
        warn_unused(context, &["background"], "under this sky");
    }
    let lights = context.inputs(LIGHTS);
    if lights.len() > Shot::MOST_LIGHTS {
        context.warn(
            Diagnostic::warning(format!("only the first {} lights shine", Shot::MOST_LIGHTS))
                .on_field("lights"),
        );
    }
    if !lights.is_empty() {
        shot.lights = lights.iter().take(Shot::MOST_LIGHTS).map(|light| **light).collect();
    }
}
