use std::sync::Arc;

use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, OneInput, Operation, ParamSpec};
use flotsam_sim::rigid::Body;
use flotsam_sim::{Coupling, CouplingMethod};

use super::{CATEGORY, Medium};
use crate::bodies::{Bodies, RigidBody};

use crate::{Single, inputs, ports, warn_unused};

const FLUID: OneInput<Medium> = ports::FLUID.one("fluid");

/// The grid's methods, and then the one that only particles have.
pub const METHODS: &[(&str, CouplingMethod)] = &[
    ("monolithic", CouplingMethod::Monolithic),
    ("partitioned", CouplingMethod::Partitioned),
    ("iterated", CouplingMethod::Iterated),
    ("rigid_fluid", CouplingMethod::RigidFluid),
    ("interlinked", CouplingMethod::Interlinked),
];
const METHOD: Choice<CouplingMethod> = Choice::new("method", METHODS);

const DIRECTION: Choice<Coupling> = Choice::new(
    "direction",
    &[
        ("two_way", Coupling::TwoWay),
        ("bodies_move_fluid", Coupling::BodyMovesLiquid),
        ("off", Coupling::Off),
        ("fluid_moves_bodies", Coupling::LiquidMovesBody),
    ],
);

/// How a body is coupled.
#[derive(Clone, Copy, PartialEq)]
pub struct Terms {
    direction: Coupling,
    method: CouplingMethod,
    strength: f32,
    seals: bool,
}

impl Terms {
    pub fn apply(self, body: &mut Body) {
        body.coupling = self.direction;
        body.coupling_method = self.method;
        body.coupling_strength = self.strength;
        body.seals = self.seals;
    }
}

pub struct Link {
    pub node: String,
    pub fluid: Arc<Medium>,
    pub bodies: Vec<Arc<RigidBody>>,
    pub terms: Terms,
}

pub fn descriptor() -> Descriptor {
    let help = "Says how a fluid and some bodies act on each other. Without one, they are coupled both ways.";
    let method = "`monolithic` solves liquid, contacts and joints together: choose it unless you are \
        comparing. `iterated` gets the same answer from separate solvers, in several times as long. \
        `partitioned` exchanges forces once a step, and suits heavy, loose bodies. `rigid_fluid` treats \
        bodies as liquid, and suits chunky ones near its density. Those two need a body at least half as \
        dense as the liquid. SPH has `monolithic`, `partitioned` and `interlinked`, which is faster than \
        the first and leaves friction until after the solve. MPH, smoke and open water have one method \
        each.";
    Descriptor::new("coupling", "Coupling", CATEGORY, Operation::once(run, "coupling", ports::COUPLING), help)
        .input(FLUID, "It joins the simulation if it is not wired there.")
        .input(inputs::BODIES, "They join the simulation if they are not wired there.")
        .param(ParamSpec::choice(
            DIRECTION,
            "Each moves the other; the bodies push and feel nothing; they pass through; or they drift and \
             leave no trace.",
        ))
        .param(ParamSpec::choice(METHOD, method).only_if("direction", "two_way"))
        .param(
            ParamSpec::number(
                "strength",
                1.0,
                "",
                "Multiplies the fluid's force on the bodies, buoyancy included. 1 is true.",
            )
            .range(0.0, 100.0),
        )
        .param(ParamSpec::flag(
            "seal",
            false,
            "Keeps liquid from seeping between the bodies and what they touch, as round a piston.",
        ))
}

fn run(context: &Context) -> Result<Link, Diagnostic> {
    let direction = context.choice(DIRECTION);
    if matches!(direction, Coupling::BodyMovesLiquid | Coupling::Off) {
        warn_unused(context, &["strength"], "while the fluid does not move the bodies");
    }
    if matches!(direction, Coupling::LiquidMovesBody | Coupling::Off) {
        warn_unused(context, &["seal"], "while the fluid flows through the bodies");
    }
    match *context.input(FLUID) {
        Medium::Liquid(_) => {}
        Medium::Gas(_) => warn_unused(context, &["method", "seal"], "on smoke"),
        Medium::Open(_) => warn_unused(context, &["method", "seal"], "on open water"),
    }
    let method = context.choice(METHOD);
    let terms = Terms { direction, method, strength: context.f32("strength"), seals: context.flag("seal") };
    let bodies = Bodies::wired(context, inputs::BODIES);
    if bodies.is_empty() {
        context.warn(Diagnostic::warning("no body is wired, so this does nothing"));
    }
    Ok(Link { node: context.name().to_owned(), fluid: context.input(FLUID), bodies, terms })
}
