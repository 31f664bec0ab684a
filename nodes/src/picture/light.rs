use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, Gizmo, Operation, ParamSpec};
use flotsam_scene::{Lamp, Light};
use glam::Vec3;

use super::carried::{Carried, with_parent};
use super::{CATEGORY, tidy};
use crate::{SinglePrecision, ports};

const SHADOWS: Choice<Option<bool>> =
    Choice::new("shadows", &[("auto", None), ("on", Some(true)), ("off", Some(false))]);

pub fn descriptor() -> Descriptor {
    let sun = Light::default();
    with_parent(Descriptor::new(
        "light",
        "Light",
        CATEGORY,
        Operation::per_frame(run, "light", ports::LIGHT),
        "Parallel light, like the sun's.",
    ))
    .param(
        ParamSpec::number("azimuth", tidy(sun.azimuth), "°", "Where it shines from: 0 is +Z, 90 is +X.")
            .animated(),
    )
    .param(
        ParamSpec::number("elevation", tidy(sun.elevation), "°", "Its height above the horizon.")
            .range(-90.0, 90.0)
            .animated(),
    )
    .param(ParamSpec::colour("colour", sun.colour.to_array().map(tidy), "Its tint.").animated())
    .param(
        ParamSpec::number("intensity", tidy(sun.intensity), "", "1 is daylight.")
            .range(0.0, 100.0)
            .animated(),
    )
    .param(
        ParamSpec::number(
            "softness",
            tidy(sun.softness),
            "°",
            "How wide it is, which blurs shadows. The sun is 0.5.",
        )
        .range(0.0, 45.0)
        .animated(),
    )
    .param(shadows_param())
    .preset("Noon", [("elevation", 70.0), ("intensity", 1.4), ("softness", 1.0)])
    .preset("Evening", [("elevation", 10.0), ("intensity", 0.9), ("softness", 2.0)])
    .preset("Overcast", [("elevation", 55.0), ("intensity", 0.5), ("softness", 30.0)])
}

pub fn point_descriptor() -> Descriptor {
    with_lamp(
        Descriptor::new(
            "point_light",
            "Point Light",
            CATEGORY,
            Operation::per_frame(run_point, "light", ports::LIGHT),
            "A glowing ball.",
        ),
        0.03,
    )
}

pub fn area_descriptor() -> Descriptor {
    with_lamp(
        Descriptor::new(
            "area_light",
            "Area Light",
            CATEGORY,
            Operation::per_frame(run_area, "light", ports::LIGHT),
            "A glowing disc, like a soft box.",
        ),
        0.3,
    )
    .param(ParamSpec::vector("target", [0.0; 3], "m", "What it faces.").animated().gizmo(Gizmo::Point))
}

fn with_lamp(descriptor: Descriptor, radius: f64) -> Descriptor {
    with_parent(descriptor)
        .param(
            ParamSpec::vector("position", [-1.0, 2.0, 1.0], "m", "Where it is.")
                .range(-1e6, 1e6)
                .animated()
                .gizmo(Gizmo::Position),
        )
        .param(ParamSpec::colour("colour", [1.0; 3], "Its tint.").animated())
        .param(
            ParamSpec::number(
                "intensity",
                4.0,
                "",
                "1 is daylight a metre away. It falls with the square of the distance.",
            )
            .range(0.0, 1e8)
            .animated(),
        )
        .param(
            ParamSpec::number("radius", radius, "m", "More gives softer shadows and wider highlights.")
                .range(0.0, 1e4)
                .animated()
                .gizmo(Gizmo::Size),
        )
        .param(shadows_param())
}

fn shadows_param() -> ParamSpec {
    ParamSpec::choice(SHADOWS, "With `auto`, it casts them if it is a render's first light.")
}

fn common(context: &Context) -> Light {
    Light {
        colour: context.vec3("colour"),
        intensity: context.f32("intensity"),
        shadows: context.choice(SHADOWS),
        ..Light::default()
    }
}

fn run(context: &Context) -> Result<Carried<Light>, Diagnostic> {
    Carried::new(
        context,
        Light {
            azimuth: context.f32("azimuth"),
            elevation: context.f32("elevation"),
            softness: context.f32("softness"),
            ..common(context)
        },
    )
}

fn lamp_light(context: &Context, facing: Option<Vec3>) -> Light {
    let lamp = Lamp { position: context.vec3("position"), radius: context.f32("radius"), facing };
    Light { lamp: Some(lamp), ..common(context) }
}

fn run_point(context: &Context) -> Result<Carried<Light>, Diagnostic> {
    Carried::new(context, lamp_light(context, None))
}

fn run_area(context: &Context) -> Result<Carried<Light>, Diagnostic> {
    match (context.vec3("target") - context.vec3("position")).try_normalize() {
        Some(facing) => Carried::new(context, lamp_light(context, Some(facing))),
        None => Err(Diagnostic::error("the light is at its target, so it faces nowhere").on_field("target")),
    }
}
