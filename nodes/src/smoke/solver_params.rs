//! The inputs and parameters of the Smoke Solver node.

use flotsam_graph::{Choice, Descriptor, ManyInput, OptionalInput, ParamSpec, Value};
use flotsam_sim::smoke::{Current, Fire};

use super::wall::Wall;
use crate::liquid::tank::Tank;
use crate::picture::tidy;
use crate::{inputs, ports};

pub const TANK: OptionalInput<Tank> = ports::TANK.optional("tank");
pub const CURRENTS: ManyInput<Current> = ports::CURRENT.many("currents");
pub const WALLS: ManyInput<Wall> = ports::WALL.many("walls");

pub const IS_PLAIN_BUFFER: Choice<bool> = Choice::new("buffer", &[("neural", false), ("plain", true)]);

#[derive(Clone, Copy, PartialEq)]
pub enum PressureSolver {
    Multigrid,
    Jacobi,
}

pub const PRESSURE: Choice<PressureSolver> =
    Choice::new("pressure", &[("multigrid", PressureSolver::Multigrid), ("jacobi", PressureSolver::Jacobi)]);

#[derive(Clone, Copy, PartialEq)]
pub enum Scheme {
    Reflection,
    Lfm,
    Stable,
    MacCormack,
    Impulse,
    Nfm,
    Pfm,
}

pub const METHOD: Choice<Scheme> = Choice::new(
    "method",
    &[
        ("reflection", Scheme::Reflection),
        ("lfm", Scheme::Lfm),
        ("stable", Scheme::Stable),
        ("maccormack", Scheme::MacCormack),
        ("impulse", Scheme::Impulse),
        ("nfm", Scheme::Nfm),
        ("pfm", Scheme::Pfm),
    ],
);

pub fn add_to(descriptor: Descriptor) -> Descriptor {
    let fire = Fire::default();
    let method = "How the velocity is advected. `reflection` keeps the most swirl for its time. `lfm`, leapfrog flow \
        maps, keeps finer swirl and is several times as slow. `maccormack` and `stable` are smoother. `impulse`, \
        and the neural and particle flow maps, are there to compare.";
    let rate = |name, help| ParamSpec::number(name, 0.0, "1/s", help).range(0.0, 1e6);
    descriptor
    .input(TANK, "The tank that holds the gas. Open its sides to let the gas out. Without one, it is in the open air.")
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
    .param(ParamSpec::choice(METHOD, method).formerly(Value::Text("lfm".into())))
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
            "The farthest that gas moves in one substep. 0 picks 3 for `reflection`, 2 for `stable` and \
             `maccormack`, 0.5 for `nfm`, and 1 for the others.",
        )
        .range(0.0, 50.0)
        .advanced(),
    )
    .param(
        ParamSpec::integer(
            "max_substeps",
            2000,
            "The most substeps in a frame. If the gas, a body or a force needs more, the run stops.",
        )
        .formerly(Value::Number(64.0))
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
