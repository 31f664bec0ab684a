use std::sync::Arc;

use flotsam_graph::{Behaviour, Context, Data, Descriptor, Diagnostic, Input, ParamSpec};
use flotsam_sim::liquid::{Liquid, Transfer};

use super::CATEGORY;
use super::fluid::{self, Fluid};
use super::tank::Tank;
use crate::ports::{EMITTER, FLUID, TANK};
use crate::simulation::coupling::{METHODS, method_named};
use crate::{Single, costs};

pub fn descriptor() -> Descriptor {
    Descriptor::new(
        "flip_solver",
        "FLIP Solver",
        CATEGORY,
        Behaviour::Once(run),
        "A liquid of particles, kept incompressible on a grid.",
    )
    .input(Input::one("tank", TANK, "What holds it."))
    .input(Input::many("emitters", EMITTER, "Where it comes from and drains to."))
.input(fluid::material_input())
.output("fluid", FLUID)
    .param(
        ParamSpec::number(
            "cell",
            0.03,
            "m",
            "The grid's spacing. Half the cell is eight times the particles.",
        )
        .range(1e-6, 1e4),
    )
    .param(fluid::density_param())
.param(ParamSpec::choice(
        "transfer",
        &["flip", "apic", "pic", "level_set"],
        "FLIP splashes, APIC swirls without noise, PIC is calm and thick. A level set has no particles, and so no spray.",
    ))
    .param(
        ParamSpec::number("flip_ratio", 0.97, "", "1 is lively and noisy, 0 is PIC.")
            .range(0.0, 1.0)
            .only_if("transfer", "flip"),
    )
    .param(ParamSpec::choice("carries", &["velocity", "impulse"], "What particles take along. The impulse needs two more solves a substep.").only_if("transfer", "flip"))
    .param(ParamSpec::number("blend", 0.8, "", "The share of the impulse's gradient part that a substep keeps.").range(0.0, 0.9).only_if("carries", "impulse"))
    .param(
        ParamSpec::number("cfl", 3.0, "cells", "The farthest that liquid moves in one substep.")
            .range(0.05, 6.0),
    )
    .param(
        ParamSpec::integer(
            "max_substeps",
            256,
            "The most substeps in a frame. Faster liquid is slowed; a faster body or force stops the run.",
        )
        .range(1.0, 1e5),
    )
    .param(
        ParamSpec::number("tolerance", 1e-3, "", "The share of its error that the pressure solve may leave.")
            .range(1e-6, 0.1),
    )
    .param(
        ParamSpec::number(
            "volume_correction",
            0.7,
            "",
            "How hard particles are kept evenly spaced. At 0, splashing liquid shrinks.",
        )
        .range(0.0, 1.0),
    )
    .param(ParamSpec::integer("seed", 0, "Another number gives another splash.").range(0.0, 1e9))
    .param(ParamSpec::flag("separation", false, "Keeps pressure from pulling on walls and bodies, so that a fast body throws a wide splash. It takes a little longer."))
.param(ParamSpec::choice("coupling", &METHODS[..4], "The method for bodies that have no Coupling node, which says more."))
.param(ParamSpec::device())
}

fn run(context: &Context) -> Result<Data, Diagnostic> {
    let tank: Arc<Tank> = context.input("tank");
    let mut liquid = Liquid::new(tank.bounds, context.f32("cell"));
    tank.hold(&mut liquid);
    liquid.transfer = match context.text("transfer") {
        "apic" => Transfer::Apic,
        "pic" => Transfer::Pic,
        "level_set" => Transfer::LevelSet,
        _ if context.text("carries") == "impulse" => {
            Transfer::Impulse { flip: context.f32("flip_ratio"), blend: context.f32("blend") }
        }
        _ => Transfer::Flip(context.f32("flip_ratio")),
    };
    liquid.cfl = context.f32("cfl");
    liquid.max_substeps = context.number("max_substeps") as u32;
    liquid.tolerance = context.f32("tolerance");
    liquid.volume_correction = context.f32("volume_correction");
    liquid.seed = context.number("seed") as u32;
    liquid.separates = context.flag("separation");

    let fluid = fluid::describe(context, liquid, method_named(context.text("coupling")), "cell")?;
    let placement = costs::place(context, fluid.liquid.needs_cpu(), costs::stepping(&fluid.liquid))?;
    Ok(Fluid { placement, ..fluid }.wired())
}
