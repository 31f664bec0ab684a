use std::sync::Arc;

use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, ManyInput, Operation, ParamSpec};
use flotsam_sim::Fluid;
use flotsam_sim::smoke::{Current, Fire, GasMaterial, Method, Pressure, Side, Smoke};
use glam::Vec3;

use super::wall::Wall;
use super::{CATEGORY, trouble};
use crate::liquid::fluid::up_to;
use crate::liquid::material::FluidMaterial;
use crate::liquid::source::Source;
use crate::liquid::tank::{SIDES, Tank};
use crate::picture::tidy;
use crate::simulation::Medium;
use crate::{Single, costs, inputs, ports, warn_unused};

const CURRENTS: ManyInput<Current> = ports::CURRENT.many("currents");
const WALLS: ManyInput<Wall> = ports::WALL.many("walls");

const FIRE: [&str; 5] = ["ignition", "burn_rate", "burn_heat", "soot", "burn_expansion"];

const IS_PLAIN_BUFFER: Choice<bool> = Choice::new("buffer", &[("neural", false), ("plain", true)]);

#[derive(Clone, Copy, PartialEq)]
enum PressureSolver {
    Multigrid,
    Jacobi,
}

const PRESSURE: Choice<PressureSolver> =
    Choice::new("pressure", &[("multigrid", PressureSolver::Multigrid), ("jacobi", PressureSolver::Jacobi)]);

#[derive(Clone, Copy, PartialEq)]
enum Scheme {
    Lfm,
    Stable,
    MacCormack,
    Impulse,
    Nfm,
    Pfm,
}

const METHOD: Choice<Scheme> = Choice::new(
    "method",
    &[
        ("lfm", Scheme::Lfm),
        ("stable", Scheme::Stable),
        ("maccormack", Scheme::MacCormack),
        ("impulse", Scheme::Impulse),
        ("nfm", Scheme::Nfm),
        ("pfm", Scheme::Pfm),
    ],
);

pub fn descriptor() -> Descriptor {
    let help = "Smoke, dye, heat and fire, on a grid that fills its tank.";
    let fire = Fire::default();
    let method = "Leapfrog flow maps keep the most swirl for their time. `maccormack` is several times as \
        fast, and `stable` faster still and smooth. `impulse`, and the neural and particle flow maps, are \
        there to compare.";
    let rate = |name, help| ParamSpec::number(name, 0.0, "1/s", help).range(0.0, 1e6);
    Descriptor::new(
        "smoke_solver",
        "Smoke Solver",
        CATEGORY,
        Operation::once(run, "fluid", ports::FLUID),
        help,
    )
    .input(inputs::TANK, "The tank that holds the gas. Open its sides to let the gas out.")
    .input(inputs::EMITTERS, "Where smoke comes from, and where it is taken away.")
    .input(
        inputs::FLUID_MATERIAL,
        "The material for emitters that have none. Without one, they emit grey smoke with no heat.",
    )
    .input(CURRENTS, "Motion to start with.")
    .input(WALLS, "Sides that slide.")
    .param(
        ParamSpec::number("cell", 0.025, "m", "The grid's spacing. Half the cell is sixteen times the work.")
            .range(1e-6, 1e4)
            .resolution(),
    )
    .param(ParamSpec::choice(METHOD, method))
    .param(rate("fading", "How fast smoke thins away.").live())
    .param(rate("cooling", "How fast heat is lost.").live())
    .param(
        ParamSpec::number(
            "confinement",
            0.0,
            "",
            "Feeds small whirls. About 1 makes up for what `stable` loses.",
        )
        .range(0.0, 100.0)
        .live(),
    )
    .param(
        ParamSpec::number(
            "density",
            1.2,
            "kg/m³",
            "The gas's density. Air is 1.2. For ink in water, use 1000.",
        )
        .range(1e-3, 1e5),
    )
    .param(
        ParamSpec::number(
            "viscosity",
            0.0,
            "Pa·s",
            "Air's 0.000018 shows only on cells of a millimetre or so.",
        )
        .range(0.0, 1e7)
        .live(),
    )
    .param(
        ParamSpec::number("expansion", 0.0034, "1/K", "The share of its density that gas loses with heat.")
            .range(-1.0, 10.0)
            .live(),
    )
    .param(
        ParamSpec::number(
            "weight",
            0.0,
            "",
            "The share of the gas's density that one unit of smoke adds, so that smoke sinks.",
        )
        .range(-10.0, 100.0)
        .live(),
    )
    .param(
        ParamSpec::text(
            "periodic",
            "",
            "The axes along which the tank wraps round: any of `x`, `y` and `z`.",
        )
        .advanced(),
    )
    .param(
        ParamSpec::flag(
            "no_slip",
            true,
            "Whether viscous gas sticks to the tank's walls. It always sticks to bodies.",
        )
        .advanced(),
    )
    .param(
        ParamSpec::number("ignition", tidy(fire.ignition), "K", "The heat above which fuel burns.")
            .range(-1e3, 1e5)
            .live(),
    )
    .param(
        ParamSpec::number(
            "burn_rate",
            tidy(fire.rate),
            "1/s",
            "How fast fuel burns. A higher rate makes shorter flames.",
        )
        .range(0.0, 1e6)
        .live(),
    )
    .param(
        ParamSpec::number(
            "burn_heat",
            tidy(fire.heat),
            "K",
            "The heat that one unit of fuel gives as it burns.",
        )
        .range(0.0, 1e5)
        .live(),
    )
    .param(
        ParamSpec::number("soot", tidy(fire.soot), "", "The smoke that one unit of fuel leaves.")
            .range(0.0, 1e4)
            .live(),
    )
    .param(
        ParamSpec::number(
            "burn_expansion",
            tidy(fire.expansion),
            "",
            "The volume that burning fuel adds, as a share of its own volume.",
        )
        .range(0.0, 100.0)
        .live(),
    )
    .param(
        ParamSpec::integer(
            "tracers",
            0,
            "How many tracer points the gas carries, from its emitters or from everywhere.",
        )
        .range(0.0, 1e6),
    )
    .param(
        ParamSpec::number("tracer_life", 3.0, "s", "How long a tracer lasts before it starts again.")
            .range(1e-6, 1e9),
    )
    .param(
        ParamSpec::choice(
            PRESSURE,
            "`jacobi` is a rough preview: the gas is springy, and large flows spread slowly.",
        )
        .advanced(),
    )
    .param(
        ParamSpec::number(
            "tolerance",
            1e-3,
            "",
            "The error that the solve may leave, as a share of the velocity.",
        )
        .range(1e-6, 0.1)
        .only_if("pressure", "multigrid")
        .advanced(),
    )
    .param(
        ParamSpec::integer("sweeps", 20, "The Jacobi sweeps in each solve.")
            .range(1.0, 1e4)
            .only_if("pressure", "jacobi")
            .advanced(),
    )
    .param(
        ParamSpec::number(
            "cfl",
            0.0,
            "cells",
            "The farthest that gas moves in one substep. 0 picks 2 for `stable` and `maccormack`, 0.5 for \
             `nfm`, and 1 for the others.",
        )
        .range(0.0, 50.0)
        .advanced(),
    )
    .param(
        ParamSpec::integer(
            "max_substeps",
            64,
            "The most substeps in a frame. Faster gas is slowed; a faster body stops the run.",
        )
        .range(1.0, 1e5)
        .advanced(),
    )
    .param(
        ParamSpec::integer(
            "reset_steps",
            0,
            "The substeps that a flow map lasts. 0 is 5 for `lfm` and 20 for the others.",
        )
        .range(0.0, 1000.0)
        .advanced(),
    )
    .param(
        ParamSpec::integer(
            "short_steps",
            0,
            "The substeps that the short map lasts. 0 is 8 in a flat tank, or else 2.",
        )
        .range(0.0, 1000.0)
        .only_if("method", "pfm")
        .advanced(),
    )
    .param(
        ParamSpec::number("blend", 0.8, "", "The share of the impulse's gradient part that a substep keeps.")
            .range(0.0, 0.95)
            .only_if("method", "impulse")
            .advanced(),
    )
    .param(
        ParamSpec::choice(IS_PLAIN_BUFFER, "How past velocities are kept. `plain` is exact and far faster.")
            .only_if("method", "nfm")
            .advanced(),
    )
    .param(
        ParamSpec::integer("batches", 60, "The most batches that the neural buffer trains on in a substep.")
            .range(1.0, 1e4)
            .only_if("method", "nfm")
            .advanced(),
    )
    .param(ParamSpec::device())
}

fn run(context: &Context) -> Result<Medium, Diagnostic> {
    let tank = context.input(inputs::TANK);
    let mut smoke = Smoke::new(tank.bounds, context.f32("cell"));
    smoke.flat = tank.flat;
    [
        smoke.density,
        smoke.viscosity,
        smoke.expansion,
        smoke.weight,
        smoke.fading,
        smoke.cooling,
        smoke.confinement,
    ] = ["density", "viscosity", "expansion", "weight", "fading", "cooling", "confinement"]
        .map(|name| context.f32(name));
    [smoke.fire.ignition, smoke.fire.rate, smoke.fire.heat, smoke.fire.soot, smoke.fire.expansion] =
        FIRE.map(|name| context.f32(name));
    smoke.tracers = context.number("tracers") as u32;
    smoke.tracer_life = context.f32("tracer_life");
    smoke.method = method(context, smoke.is_flat());
    smoke.max_substeps = context.number("max_substeps") as u32;
    smoke.cfl = Some(context.f32("cfl")).filter(|cfl| *cfl > 0.0).unwrap_or(smoke.method.usual_cfl());
    smoke.pressure = match context.choice(PRESSURE) {
        PressureSolver::Jacobi => Pressure::Jacobi { sweeps: context.number("sweeps") as u32 },
        PressureSolver::Multigrid => Pressure::Multigrid { tolerance: context.f32("tolerance") },
    };
    smoke.sides = sides(context, &tank, &smoke)?;
    smoke.currents = context.inputs(CURRENTS).iter().map(|current| **current).collect();
    let (inflows, fills): (Vec<_>, Vec<_>) =
        context.inputs(inputs::EMITTERS).into_iter().partition(|own| own.stream.is_some());
    emitters(context, &mut smoke, [&fills, &inflows]);
    if tank.parent.is_some() {
        smoke = carried(context, smoke)?;
    }
    smoke
        .check(context.memory_budget)
        .map_err(|error| Diagnostic::error(error.to_string()).on_field("cell"))?;

    let unused = [
        (!smoke.has_fuel(), &FIRE[..], "while no material has fuel"),
        (!smoke.has_heat(), &["expansion", "cooling"], "while no material has heat"),
        (smoke.viscosity == 0.0, &["no_slip"], "without viscosity"),
        (smoke.tracers == 0, &["tracer_life"], "without tracers"),
    ];
    unused.into_iter().filter(|own| own.0).for_each(|(_, names, when)| warn_unused(context, names, when));
    let placement = costs::place(context, smoke.needs_cpu(&[]), costs::smoke_stepping(&smoke))?;
    let carried_tank = smoke.carried.map(|_| tank);
    let gas = Medium { placement, carried_tank, fills, inflows, ..Medium::new(context, smoke.clone()) };
    trouble::of_emitters(context, &gas, &smoke);
    Ok(gas)
}

/// The gas in a tank that a body carries.
fn carried(context: &Context, smoke: Smoke) -> Result<Smoke, Diagnostic> {
    if smoke.sides.as_flattened().contains(&Side::Periodic) {
        return Err(
            Diagnostic::error("a carried tank cannot be periodic, since it may turn").on_field("periodic")
        );
    }
    if !context.inputs(WALLS).is_empty() {
        return Err(
            Diagnostic::error("the walls of a carried tank move only with its parent").on_field("walls")
        );
    }
    if smoke.viscosity > 0.0 {
        warn_unused(context, &["no_slip"], "in a carried tank, whose walls are part of a body");
    }
    Ok(smoke.carried())
}

fn method(context: &Context, is_flat: bool) -> Method {
    let given =
        |name: &str, usual: u32| Some(context.number(name) as u32).filter(|own| *own > 0).unwrap_or(usual);
    let is_plain = context.choice(IS_PLAIN_BUFFER);
    if !matches!(context.choice(METHOD), Scheme::Lfm | Scheme::Nfm | Scheme::Pfm) {
        warn_unused(context, &["reset_steps"], "without a flow map");
    } else if is_plain {
        warn_unused(context, &["batches"], "on a plain buffer");
    }
    match context.choice(METHOD) {
        Scheme::Stable => Method::Stable,
        Scheme::MacCormack => Method::MacCormack,
        Scheme::Impulse => Method::Impulse { blend: context.f32("blend") },
        Scheme::Nfm => Method::Neural {
            steps: given("reset_steps", 20),
            batches: u32::from(!is_plain) * given("batches", 1),
        },
        Scheme::Pfm => Method::Particles {
            steps: given("reset_steps", 20),
            short_steps: given("short_steps", if is_flat { 8 } else { 2 }),
        },
        Scheme::Lfm => Method::Leapfrog { steps: given("reset_steps", 5) },
    }
}

fn sides(context: &Context, tank: &Tank, smoke: &Smoke) -> Result<[[Side; 2]; 3], Diagnostic> {
    let wall =
        if context.flag("no_slip") && smoke.viscosity > 0.0 { Side::Stick(Vec3::ZERO) } else { Side::Slip };
    let mut sides = tank.open_sides.map(|ends| ends.map(|is_open| if is_open { Side::Open } else { wall }));
    let axes = if smoke.is_flat() { &["x", "y"][..] } else { &["x", "y", "z"] };
    for word in context.text("periodic").split([',', ' ']).filter(|word| !word.is_empty()) {
        let error = |message: String| Diagnostic::error(message).on_field("periodic");
        let axis = axes.iter().position(|axis| *axis == word);
        let axis = axis.ok_or_else(|| {
            error(format!("{word:?} is not an axis of this tank. They are {}", axes.join(", ")))
        })?;
        if sides[axis].contains(&Side::Open) {
            return Err(error(format!("the tank is open along {word}, so it cannot be periodic too")));
        }
        sides[axis] = [Side::Periodic; 2];
    }
    for moving in context.inputs(WALLS) {
        let side = &mut sides[moving.side / 2][moving.side % 2];
        if *side != wall || moving.side / 2 >= axes.len() {
            let message = format!("the tank has no still wall at {}", SIDES[moving.side]);
            return Err(Diagnostic::error(message).on_field("side").on_node(&moving.node));
        }
        if smoke.viscosity == 0.0 {
            context.warn(
                Diagnostic::warning("it drags nothing while the solver has no `viscosity`")
                    .on_node(&moving.node),
            );
        } else {
            *side = Side::Stick(moving.velocity);
        }
    }
    if tank.sea_level.is_finite() {
        context.warn(Diagnostic::warning("the tank's `sea_depth` has no effect on smoke").on_field("tank"));
    }
    Ok(sides)
}

/// Gives the smoke its fills and inflows, each with a vapour of its own.
fn emitters(context: &Context, smoke: &mut Smoke, sources: [&[Arc<Source>]; 2]) {
    let usual = context.optional(inputs::FLUID_MATERIAL);
    let vapour = |stuff: &Arc<FluidMaterial>| {
        stuff.vapour.unwrap_or_else(|| {
            context.warn(
                Diagnostic::warning("smoke takes only its colour. Use a Smoke Material").on_node(&stuff.node),
            );
            GasMaterial { colour: stuff.look.colour, ..GasMaterial::default() }
        })
    };
    let mut emitter = |source: &Arc<Source>| {
        let filled = source.level.map(|level| up_to(level, smoke.tank, smoke.cell, &source.emitter));
        let mut emitter = filled.unwrap_or_else(|| source.emitter.clone());
        emitter.source = smoke.vapours.len();
        smoke.vapours.push(source.stuff.as_ref().or(usual.as_ref()).map(vapour).unwrap_or_default());
        emitter
    };
    [smoke.fills, smoke.inflows] = sources.map(|sources| sources.iter().map(&mut emitter).collect());
}
