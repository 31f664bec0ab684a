use flotsam_graph::{Context, Descriptor, Diagnostic, Operation, ParamSpec};
use flotsam_scene::{Ground, Material};
use glam::Vec3;

use super::CATEGORY;
use crate::{SinglePrecision, ports, warn_unused};

pub fn descriptor() -> Descriptor {
    let help =
        "A level plane to the horizon, or the bed under open water. It is only drawn: nothing rests on it.";
    Descriptor::new("ground", "Ground", CATEGORY, Operation::per_frame(run, "ground", ports::GROUND), help)
        .param(ParamSpec::number("height", 0.0, "m", "Its height along Y.").range(-1e6, 1e6).animated())
        .param(ParamSpec::colour("colour", [0.6, 0.57, 0.52], "Its paint.").animated())
        .param(
            ParamSpec::number("roughness", 0.85, "", "0 is polished, 1 is matt.").range(0.0, 1.0).animated(),
        )
        .param(ParamSpec::number("tile", 0.0, "m", "The side of its tiles. 0 is none.").at_least(0.0))
        .param(ParamSpec::number("mottling", 0.0, "", "How much blotches vary its colour.").range(0.0, 1.0))
        .param(ParamSpec::number("grain", 0.5, "m", "The size of the blotches.").range(1e-5, 1e5))
        .param(ParamSpec::flag(
            "shadows_only",
            false,
            "Draws only the shadows on it, over the sky or the backplate.",
        ))
}

fn run(context: &Context) -> Result<Ground, Diagnostic> {
    let ground = Ground {
        height: context.f32("height"),
        material: Material {
            colour: context.vec3("colour"),
            roughness: context.f32("roughness"),
            mottling: context.f32("mottling"),
            grain: Vec3::splat(context.f32("grain")),
            ..Material::default()
        },
        tile: context.f32("tile"),
        shadows_only: context.flag("shadows_only"),
    };
    if ground.shadows_only {
        warn_unused(
            context,
            &["colour", "roughness", "tile", "mottling", "grain"],
            "while only shadows are drawn",
        );
    } else if ground.material.mottling == 0.0 {
        warn_unused(context, &["grain"], "with no mottling");
    }
    Ok(ground)
}
