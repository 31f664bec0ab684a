use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, Operation, ParamSpec, Value};
use flotsam_sim::CouplingMethod;
use flotsam_sim::Fluid;
use flotsam_sim::liquid::{Liquid, Transfer};

use super::CATEGORY;
use super::fluid::{self, Contents, LiquidOutline};
use crate::simulation::Medium;
use crate::simulation::coupling::METHODS;
use crate::{SinglePrecision, costs, inputs, ports, warn_unused};

const COUPLING: Choice<CouplingMethod> = Choice::new("coupling", METHODS.split_at(5).0);

const CARRIES_IMPULSE: Choice<bool> = Choice::new("carries", &[("velocity", false), ("impulse", true)]);

#[derive(Clone, Copy, PartialEq)]
enum Scheme {
    Flip,
    Apic,
    Pic,
    LevelSet,
}

const TRANSFER: Choice<Scheme> = Choice::new(
    "transfer",
    &[("flip", Scheme::Flip), ("apic", Scheme::Apic), ("pic", Scheme::Pic), ("level_set", Scheme::LevelSet)],
);

pub fn descriptor() -> Descriptor {
    Descriptor::new(
        "flip_solver",
        "FLIP Solver",
        CATEGORY,
        Operation::once(run, "fluid", ports::FLUID),
        "A liquid of particles, kept incompressible on a grid.",
    )
    .input(inputs::TANK, "The tank that holds the liquid.")
    .input(inputs::EMITTERS, "The liquid's emitters and drains.")
    .input(inputs::FLUID_MATERIAL, fluid::MATERIAL_HELP)
    .param(
        ParamSpec::number(
            "cell",
            0.03,
            "m",
            "The grid's spacing. Half the cell is eight times the particles.",
        )
        .range(1e-6, 1e4)
        .resolution(),
    )
    .param(fluid::density_param().live())
    .param(fluid::contact_angle_param())
    .param(
        ParamSpec::choice(
            TRANSFER,
            "FLIP splashes, APIC swirls without noise, PIC is calm and thick. A level set has no \
             particles, and so no spray.",
        )
        .advanced(),
    )
    .param(
        ParamSpec::number("flip_ratio", 0.97, "", "1 is lively and noisy, 0 is PIC.")
            .range(0.0, 1.0)
            .only_if("transfer", "flip")
            .advanced()
            .live(),
    )
    .param(
        ParamSpec::choice(
            CARRIES_IMPULSE,
            "The quantity that particles carry. The impulse keeps whirls far longer, and is slower.",
        )
        .only_if("transfer", "flip")
        .advanced(),
    )
    .param(
        ParamSpec::number("blend", 0.0, "", "The share of the impulse's gradient part that a substep keeps. More is slower and rougher.")
            .formerly(Value::Number(0.8))
            .range(0.0, 0.9)
            .only_if("carries", "impulse")
            .advanced(),
    )
    .param(
        ParamSpec::number("cfl", 3.0, "cells", "The farthest that liquid moves in one substep.")
            .range(0.05, 6.0)
            .advanced(),
    )
    .param(
        ParamSpec::integer(
            "max_substeps",
            256,
            "The most substeps in a frame. If the liquid, a body or a force needs more, the run stops.",
        )
        .range(1.0, 1e5)
        .advanced(),
    )
    .param(
        ParamSpec::number("tolerance", 1e-3, "", "The share of its error that the pressure solve may leave.")
            .range(1e-6, 0.1)
            .advanced(),
    )
    .param(
        ParamSpec::number(
            "volume_correction",
            0.7,
            "",
            "How hard particles are kept evenly spaced. At 0, splashing liquid shrinks.",
        )
        .range(0.0, 1.0)
        .advanced(),
    )
    .param(ParamSpec::integer("seed", 0, "Another number gives another splash.").range(0.0, 1e9).advanced())
    .param(
        ParamSpec::flag(
            "separation",
            false,
            "Lets the liquid part from every wall and body, as if it boiled there. Without this, it parts only \
             where outside air reaches, so a siphon draws.",
        )
        .advanced(),
    )
    .param(ParamSpec::choice(
        COUPLING,
        "The coupling method for bodies that have no Coupling node. That node describes the methods.",
    ))
    .param(ParamSpec::device())
}

fn run(context: &Context) -> Result<Medium, Diagnostic> {
    let tank = context.input(inputs::TANK);
    let transfer = match context.choice(TRANSFER) {
        Scheme::Apic => Transfer::Apic,
        Scheme::Pic => Transfer::Pic,
        Scheme::LevelSet => Transfer::LevelSet,
        Scheme::Flip if context.choice(CARRIES_IMPULSE) => {
            Transfer::Impulse { flip: context.f32("flip_ratio"), blend: context.f32("blend") }
        }
        Scheme::Flip => Transfer::Flip(context.f32("flip_ratio")),
    };
    let empty = Liquid {
        flat: tank.flat,
        is_carried: tank.parent.is_some(),
        open_sides: tank.open_sides,
        sea_level: tank.sea_level,
        transfer,
        cfl: context.f32("cfl"),
        max_substeps: context.number("max_substeps") as u32,
        tolerance: context.f32("tolerance"),
        volume_correction: context.f32("volume_correction"),
        seed: context.number("seed") as u32,
        contact_angle: context.f32("contact_angle").to_radians(),
        tank_roughness: tank.roughness,
        separates: context.flag("separation"),
        ..Liquid::new(tank.bounds, context.f32("cell"))
    };
    fluid::warn_if_empty(context);
    let contents = Contents::wired(context, &LiquidOutline::on_grid(&empty));
    let liquid = Liquid {
        density: contents.density,
        surface_tension: contents.surface_tension,
        wall_slip: contents.wall_slip,
        materials: contents.materials.clone(),
        fills: contents.fills.clone(),
        inflows: contents.inflows.clone(),
        ..empty
    };
    contents.warn_of_unused(context, liquid.is_viscous(), false);
    if liquid.surface_tension == 0.0 {
        warn_unused(context, &["contact_angle"], "without a material that has surface tension");
    }
    if liquid.is_level_set() {
        tank.expect_smooth(context);
    }
    let culprit = if liquid.is_level_set() && liquid.is_tagged() { "transfer" } else { "cell" };
    let medium = contents.medium(context, liquid.clone(), culprit)?;
    let placement = costs::place(context, liquid.needs_cpu(&[]), costs::stepping(&liquid))?;
    let carried_tank = liquid.is_carried.then_some(tank);
    Ok(Medium { placement, carried_tank, method: context.choice(COUPLING), ..medium })
}
