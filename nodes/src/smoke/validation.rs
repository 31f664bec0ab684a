//! What will go wrong with smoke, as far as that shows before the run.

use std::sync::Arc;

use flotsam_graph::{Context, Diagnostic};
use flotsam_sim::rigid::Motion;
use flotsam_sim::smoke::{Pressure, Smoke};
use flotsam_sim::{Coupling, Fluid, LinkedBody};
use glam::Vec3;

use crate::bodies::RigidBody;
use crate::liquid::source::Stream;
use crate::simulation::Medium;

pub(super) fn of_emitters(context: &Context, gas: &Medium, smoke: &Smoke) {
    let warn = |node: &str, message: &str| context.warn(Diagnostic::warning(message).on_node(node));
    if smoke.fills.is_empty()
        && smoke.inflows.is_empty()
        && smoke.currents.is_empty()
        && smoke.tracers == 0
        && !context.is_set("viscosity")
    {
        warn(&gas.node, "no emitter is wired, so there is no smoke");
    }
    let is_sealed = smoke.carried.map_or(!smoke.has_open_side(), |tank| tank.open_sides == [[false; 2]; 3]);
    for (emitter, source) in gas.emitters() {
        let is_keyed =
            |stream: &Stream| stream.velocity.iter().chain(&stream.flow).any(|signal| signal.is_animated());
        let flows = source
            .stream
            .as_ref()
            .is_some_and(|stream| is_keyed(stream) || emitter.velocity != Vec3::ZERO || emitter.flow > 0.0);
        let bounds = emitter.shape.bounds().moved(emitter.pose).grown(0.5 * smoke.cell);
        let is_outside = bounds.intersection(smoke.extent()).is_empty();
        if is_outside && smoke.is_unbounded {
            warn(
                &source.node,
                "it starts over 8,192 cells from the first emitter, where it does nothing. Move it nearer, or use a larger cell",
            );
        } else if is_outside {
            warn(
                &source.node,
                "it starts outside the tank, where it does nothing. Move it in, or make the tank larger",
            );
        } else if flows && is_sealed {
            warn(
                &source.node,
                "it blows gas into a sealed tank, whose gas is then squeezed evenly. Open a side of \
                 the tank; or, to give smoke alone, use an Inflow with no velocity",
            );
        }
        if emitter.supply.is_some() && !flows {
            context.warn(
                Diagnostic::warning(
                    "this has no effect on smoke with no velocity, which adds no litres of gas",
                )
                .on_field("supply")
                .on_node(&source.node),
            );
        }
        if emitter.is_connected && source.level.is_none() {
            context.warn(
                Diagnostic::warning("this has no effect on smoke")
                    .on_field("dry_hulls")
                    .on_node(&source.node),
            );
        }
    }
}

/// Warns of what will go wrong between the gas and the rest of a scene.
pub fn warn_of_scene(
    context: &Context,
    gas: &Medium,
    linked: &[LinkedBody],
    bodies: &[Arc<RigidBody>],
    has_gravity: bool,
) {
    let Some(smoke) = gas.downcast::<Smoke>() else { return };
    let warn = |node: &str, message: &str| context.warn(Diagnostic::warning(message).on_node(node));
    if !has_gravity && (smoke.has_heat() || smoke.weight != 0.0) {
        warn(context.name(), "no gravity is wired to `forces`, so smoke neither rises nor sinks");
    }
    for (body, described) in linked.iter().zip(bodies).filter(|(body, _)| body.link.is_obstacle()) {
        let is_pushed = body.motion == Motion::Dynamic && body.link.direction == Coupling::TwoWay;
        match (smoke.resolves(body), is_pushed, smoke.pressure) {
            (false, false, _) => warn(
                &described.id.0,
                "it is too small for the solver's cells, so the smoke passes through it. Use a smaller \
                 `cell`",
            ),
            (true, true, Pressure::Jacobi { .. }) => {
                warn(
                    &gas.node,
                    "Jacobi sweeps cannot move a body, so the multigrid is used while one is in the gas",
                );
            }
            _ => {}
        }
    }
}
