//! Motion for smoke to start with.

use flotsam_graph::{Context, Descriptor, Diagnostic, Gizmo, Operation, ParamSpec};
use flotsam_sim::smoke::Current;

use super::CATEGORY;
use crate::{SinglePrecision, ports};

pub fn ring_descriptor() -> Descriptor {
    let help = "Starts the gas with a vortex ring. In a flat tank it is a pair of vortices.";
    Descriptor::new(
        "vortex_ring",
        "Vortex Ring",
        CATEGORY,
        Operation::once(ring, "current", ports::CURRENT),
        help,
    )
    .param(ParamSpec::vector("position", [0.0, 0.2, 0.0], "m", "The ring's centre.").gizmo(Gizmo::Position))
    .param(
        ParamSpec::vector("direction", [0.0, 1.0, 0.0], "", "Which way it travels.").gizmo(Gizmo::Direction),
    )
    .param(
        ParamSpec::number("radius", 0.15, "m", "The distance from the ring's centre to its core.")
            .range(1e-6, 1e5)
            .gizmo(Gizmo::Size),
    )
    .param(
        ParamSpec::number("core", 0.04, "m", "The radius of its core, which should be two cells or more.")
            .range(1e-6, 1e5),
    )
    .param(
        ParamSpec::number(
            "circulation",
            0.3,
            "m²/s",
            "The ring's strength. Its speed is about this divided by four times its radius.",
        )
        .range(-1e6, 1e6),
    )
}

pub fn eddies_descriptor() -> Descriptor {
    let help = "Starts the gas with a chequerboard of eddies in the XY plane: the Taylor-Green vortex.";
    Descriptor::new("eddies", "Eddies", CATEGORY, Operation::once(eddies, "current", ports::CURRENT), help)
        .param(ParamSpec::vector("corner", [0.0; 3], "m", "A point where four eddies meet."))
        .param(ParamSpec::number("size", 0.5, "m", "The width of one eddy.").range(1e-6, 1e5))
        .param(ParamSpec::number("speed", 1.0, "m/s", "The eddies' top speed.").range(-1e6, 1e6))
        .param(
            ParamSpec::vector(
                "drift",
                [0.0; 3],
                "m/s",
                "A wind that carries them, along open or periodic axes.",
            )
            .range(-1e6, 1e6),
        )
}

fn ring(context: &Context) -> Result<Current, Diagnostic> {
    let direction = context.vec3("direction").try_normalize();
    let direction =
        direction.ok_or_else(|| Diagnostic::error("a ring needs a direction").on_field("direction"))?;
    let [radius, core, circulation] = ["radius", "core", "circulation"].map(|name| context.f32(name));
    Ok(Current::Ring { centre: context.vec3("position"), direction, radius, core, circulation })
}

fn eddies(context: &Context) -> Result<Current, Diagnostic> {
    let corner = context.vec3("corner");
    let drift = context.vec3("drift");
    Ok(Current::Eddies { corner, size: context.f32("size"), speed: context.f32("speed"), drift })
}
