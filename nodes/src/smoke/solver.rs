//! The Smoke Solver node: turns its parameters and inputs into the solver's settings.

use flotsam_graph::{Context, Descriptor, Diagnostic, Operation};
use flotsam_sim::Fluid;
use flotsam_sim::emit::Emitter;
use flotsam_sim::smoke::{GasMaterial, Method, Pressure, Smoke};

use super::solver_params::{self, CURRENTS, IS_PLAIN_BUFFER, METHOD, PRESSURE, PressureSolver, Scheme, TANK};
use super::{CATEGORY, boundaries, validation};
use crate::liquid::fluid::{split, up_to};
use crate::liquid::material::FluidMaterial;
use crate::liquid::source::Source;
use crate::simulation::Medium;
use crate::{SinglePrecision, costs, inputs, ports, warn_unused};

const FIRE_PARAMS: [&str; 5] = ["ignition", "burn_rate", "burn_heat", "soot", "burn_expansion"];

/// The substeps that a flow map lasts if `reset_steps` is 0: with leapfrog flow maps, and with the others.
const LEAPFROG_RESET_STEPS: u32 = 5;
const RESET_STEPS: u32 = 20;
/// The substeps that the short map lasts if `short_steps` is 0: in a flat tank, and in any other.
const FLAT_SHORT_STEPS: u32 = 8;
const SHORT_STEPS: u32 = 2;

pub fn descriptor() -> Descriptor {
    let help = "Smoke, dye, heat and fire, on a grid that grows to where something happens.";
    let operation = Operation::once(run, "fluid", ports::FLUID);
    solver_params::add_to(Descriptor::new("smoke_solver", "Smoke Solver", CATEGORY, operation, help))
}

fn run(context: &Context) -> Result<Medium, Diagnostic> {
    let tank = context.optional(TANK);
    let (inflows, fills) = split(context.inputs(inputs::EMITTERS));
    let mut smoke = match &tank {
        Some(tank) => Smoke { flat: tank.flat, ..Smoke::new(tank.bounds, context.f32("cell")) },
        None => boundaries::open_air(context, fills.iter().chain(&inflows))?,
    };
    smoke.density = context.f32("density");
    smoke.viscosity = context.f32("viscosity");
    smoke.expansion = context.f32("expansion");
    smoke.weight = context.f32("weight");
    smoke.fading = context.f32("fading");
    smoke.cooling = context.f32("cooling");
    smoke.confinement = context.f32("confinement");
    smoke.fire.ignition = context.f32("ignition");
    smoke.fire.rate = context.f32("burn_rate");
    smoke.fire.heat = context.f32("burn_heat");
    smoke.fire.soot = context.f32("soot");
    smoke.fire.expansion = context.f32("burn_expansion");
    smoke.tracers = context.number("tracers") as u32;
    smoke.tracer_life = context.f32("tracer_life");
    smoke.method = method(context, smoke.is_flat());
    smoke.max_substeps = context.number("max_substeps") as u32;
    smoke.cfl = Some(context.f32("cfl")).filter(|cfl| *cfl > 0.0).unwrap_or(smoke.method.usual_cfl());
    smoke.pressure = match context.choice(PRESSURE) {
        PressureSolver::Jacobi => Pressure::Jacobi { sweeps: context.number("sweeps") as u32 },
        PressureSolver::Multigrid => Pressure::Multigrid { tolerance: context.f32("tolerance") },
    };
    if let Some(tank) = &tank {
        smoke.sides = boundaries::sides(context, tank, &smoke)?;
    }
    smoke.currents = context.inputs(CURRENTS).iter().map(|current| **current).collect();
    smoke.fills = fills.iter().map(|source| emitter(context, &mut smoke, source)).collect();
    smoke.inflows = inflows.iter().map(|source| emitter(context, &mut smoke, source)).collect();
    if tank.as_ref().is_some_and(|tank| tank.parent.is_some()) {
        smoke = boundaries::carried(context, smoke)?;
    }
    smoke
        .check(context.memory_budget)
        .map_err(|error| Diagnostic::error(error.to_string()).on_field("cell"))?;

    warn_of_unused(context, &smoke);
    let placement = costs::place(context, smoke.needs_cpu(&[]), costs::smoke_stepping(&smoke))?;
    let carried_tank = smoke.carried.and(tank);
    let gas = Medium { placement, carried_tank, fills, inflows, ..Medium::new(context, smoke.clone()) };
    validation::of_emitters(context, &gas, &smoke);
    Ok(gas)
}

fn warn_of_unused(context: &Context, smoke: &Smoke) {
    if !smoke.has_fuel() {
        warn_unused(context, &FIRE_PARAMS, "while no material has fuel");
    }
    if !smoke.has_heat() {
        warn_unused(context, &["expansion", "cooling"], "while no material has heat");
    }
    if smoke.viscosity == 0.0 {
        warn_unused(context, &["no_slip"], "without viscosity");
    }
    if smoke.tracers == 0 {
        warn_unused(context, &["tracer_life"], "without tracers");
    }
}

fn method(context: &Context, is_flat: bool) -> Method {
    let given = |name: &str, usual: u32| {
        Some(context.number(name) as u32).filter(|count| *count > 0).unwrap_or(usual)
    };
    let is_plain = context.choice(IS_PLAIN_BUFFER);
    if !matches!(context.choice(METHOD), Scheme::Lfm | Scheme::Nfm | Scheme::Pfm) {
        warn_unused(context, &["reset_steps"], "without a flow map");
    } else if is_plain {
        warn_unused(context, &["batches"], "on a plain buffer");
    }
    match context.choice(METHOD) {
        Scheme::Reflection => Method::Reflection,
        Scheme::Stable => Method::Stable,
        Scheme::MacCormack => Method::MacCormack,
        Scheme::Impulse => Method::Impulse { blend: context.f32("blend") },
        Scheme::Nfm => Method::Neural {
            steps: given("reset_steps", RESET_STEPS),
            batches: if is_plain { 0 } else { given("batches", 1) },
        },
        Scheme::Pfm => Method::Particles {
            steps: given("reset_steps", RESET_STEPS),
            short_steps: given("short_steps", if is_flat { FLAT_SHORT_STEPS } else { SHORT_STEPS }),
        },
        Scheme::Lfm => Method::Leapfrog { steps: given("reset_steps", LEAPFROG_RESET_STEPS) },
    }
}

/// The emitter of a fill or an inflow. Each adds a material of its own to the `smoke`.
fn emitter(context: &Context, smoke: &mut Smoke, source: &Source) -> Emitter {
    let mut emitter = match source.level {
        Some(level) => up_to(level, smoke.tank, smoke.cell, &source.emitter),
        None => source.emitter.clone(),
    };
    let material = source.material.clone().or_else(|| context.optional(inputs::FLUID_MATERIAL));
    emitter.source = smoke.materials.len();
    smoke.materials.push(material.map(|material| gas_material(context, &material)).unwrap_or_default());
    emitter
}

fn gas_material(context: &Context, material: &FluidMaterial) -> GasMaterial {
    material.gas.unwrap_or_else(|| {
        let message = "smoke takes only its colour. Use a Smoke Material";
        context.warn(Diagnostic::warning(message).on_node(&material.node));
        GasMaterial { colour: material.look.colour, ..GasMaterial::default() }
    })
}
