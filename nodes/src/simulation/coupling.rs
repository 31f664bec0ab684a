use std::sync::Arc;

use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, Operation, ParamSpec, Value};
use flotsam_sim::{Coupling, CouplingMethod, Link};

use super::{CATEGORY, Matter, Medium};
use crate::bodies::{Bodies, RigidBody};

use crate::{SinglePrecision, inputs, ports, warn_unused};

/// The grid's methods, and then the one that only particles have.
pub const METHODS: &[(&str, CouplingMethod)] = &[
    ("monolithic", CouplingMethod::Monolithic),
    ("partitioned", CouplingMethod::Partitioned),
    ("iterated", CouplingMethod::Iterated),
    ("rigid_fluid", CouplingMethod::RigidFluid),
    ("takahashi_lin", CouplingMethod::TakahashiLin),
    ("interlinked", CouplingMethod::Interlinked),
];
/// `None` leaves the choice to the fluid's solver.
const METHODS_OR_USUAL: [(&str, Option<CouplingMethod>); METHODS.len() + 1] = {
    let mut all = [("as_solver", None); METHODS.len() + 1];
    let mut at = 0;
    while at < METHODS.len() {
        all[at + 1] = (METHODS[at].0, Some(METHODS[at].1));
        at += 1;
    }
    all
};
const METHOD: Choice<Option<CouplingMethod>> = Choice::new("method", &METHODS_OR_USUAL);

const DIRECTION: Choice<Coupling> = Choice::new(
    "direction",
    &[
        ("two_way", Coupling::TwoWay),
        ("bodies_move_fluid", Coupling::BodyMovesFluid),
        ("off", Coupling::Off),
        ("fluid_moves_bodies", Coupling::FluidMovesBody),
    ],
);

/// What a coupling wire carries.
pub struct Couplings {
    pub node: String,
    /// `None` stands for the simulation's only fluid.
    pub fluid: Option<Arc<Medium>>,
    pub bodies: Vec<Arc<RigidBody>>,
    /// Its method counts only if it `has_method`.
    pub link: Link,
    has_method: bool,
    /// Those of its parameters that are set, and that only a liquid in a tank or of particles has a use for.
    liquid_params: Vec<&'static str>,
}

impl Couplings {
    pub(super) fn link_to(&self, medium: &Medium) -> Link {
        if self.has_method { self.link } else { Link { method: medium.method, ..self.link } }
    }

    /// Warns of parameters that have no effect on `medium`.
    pub(super) fn warn_of_unused(&self, context: &Context, medium: &Medium) {
        let Some(matter) = medium.matter().filter(|&matter| matter != Matter::Liquid) else { return };
        for param in &self.liquid_params {
            let message = format!("this has no effect on {}", matter.name());
            context.warn(Diagnostic::warning(message).on_field(param).on_node(&self.node));
        }
    }
}

pub fn descriptor() -> Descriptor {
    let help = "Says how a fluid and some bodies act on each other. Without one, they are coupled both ways.";
    let method = "`as_solver` keeps the solver's own `coupling`. `monolithic` solves liquid, contacts and \
        joints together. `takahashi_lin` solves contacts afterwards, so a sunk body keeps stirring the liquid. \
        `iterated` gets the same answer from separate solvers, in several times as long. \
        `partitioned` exchanges forces once a step, and suits heavy, loose bodies. `rigid_fluid` treats \
        bodies as liquid, and suits chunky ones near its density. Those two need a body at least half as \
        dense as the liquid. SPH has `monolithic`, `partitioned` and `interlinked`, which is faster than \
        the first and leaves friction until after the solve. MPH, smoke and open water have one method \
        each.";
    Descriptor::new("coupling", "Coupling", CATEGORY, Operation::once(run, "coupling", ports::COUPLING), help)
        .input(
            inputs::FLUID,
            "The fluid to couple. It joins the simulation if it is not wired there. Without one, the \
             simulation's only fluid is used.",
        )
        .input(inputs::BODIES, "The bodies to couple. They join the simulation if they are not wired there.")
        .param(ParamSpec::choice(
            DIRECTION,
            "With `two_way`, each moves the other. With `bodies_move_fluid`, the bodies feel nothing, and \
             with `fluid_moves_bodies`, the fluid feels nothing. With `off`, they ignore each other.",
        ))
        .param(
            ParamSpec::choice(METHOD, method)
                .formerly(Value::Text("monolithic".into()))
                .only_if("direction", "two_way"),
        )
        .param(
            ParamSpec::number(
                "strength",
                1.0,
                "",
                "Multiplies the fluid's force on the bodies, buoyancy included. 1 is realistic.",
            )
            .range(0.0, 100.0),
        )
        .param(ParamSpec::flag(
            "seal",
            false,
            "Keeps liquid from seeping between the bodies and what they touch, as round a piston.",
        ))
}

fn run(context: &Context) -> Result<Couplings, Diagnostic> {
    let direction = context.choice(DIRECTION);
    if matches!(direction, Coupling::BodyMovesFluid | Coupling::Off) {
        warn_unused(context, &["strength"], "while the fluid does not move the bodies");
    }
    if matches!(direction, Coupling::FluidMovesBody | Coupling::Off) {
        warn_unused(context, &["seal"], "while the fluid flows through the bodies");
    }
    let link = Link {
        direction,
        method: context.choice(METHOD).unwrap_or(Link::default().method),
        strength: context.f32("strength"),
        seals: context.flag("seal"),
        melts_from: None,
    };
    let liquid_params = ["method", "seal"].into_iter().filter(|param| context.is_set(param)).collect();
    let bodies = Bodies::wired(context, inputs::BODIES);
    if bodies.is_empty() {
        context.warn(Diagnostic::warning("no body is wired, so this does nothing"));
    }
    Ok(Couplings {
        node: context.name().to_owned(),
        fluid: context.optional(inputs::FLUID),
        bodies,
        link,
        has_method: context.choice(METHOD).is_some(),
        liquid_params,
    })
}
