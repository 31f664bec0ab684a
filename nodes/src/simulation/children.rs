//! What the bodies of a simulation carry.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use flotsam_graph::{Context, Diagnostic};
use flotsam_sim::emit::Emitter;
use flotsam_sim::liquid::Liquid;
use flotsam_sim::particles::ParticleLiquid;
use flotsam_sim::rigid::{Motion, Twist};
use flotsam_sim::smoke::Smoke;
use flotsam_sim::{Child, Drive, Error, Fluid, Scene, SolverId};
use glam::Vec3;

use super::{Medium, Setup};
use crate::bodies::{Id, RigidBody};
use crate::forces::Force;
use crate::graphics::diagnose;
use crate::parent::PARENT;

/// The parent of each child in a scene, by its place among the bodies.
pub(super) fn parents(
    context: &Context,
    media: &[Arc<Medium>],
    forces: &[Arc<Force>],
    places: &HashMap<Id, usize>,
) -> Result<BTreeMap<Child, usize>, Diagnostic> {
    let mut parents = BTreeMap::new();
    let mut add = |child: Option<Child>, node: &str, parent: &Option<Arc<RigidBody>>| {
        let Some(parent) = parent else { return Ok(()) };
        let Some(&place) = places.get(&parent.id) else {
            let message = format!("`{}` is not wired into `{}`", parent.id.0, context.name());
            return Err(Diagnostic::error(message).on_field(PARENT.name).on_node(node));
        };
        parents.extend(child.map(|child| (child, place)));
        Ok(())
    };
    for (fluid, medium) in (0..).map(SolverId).zip(media) {
        if let Some(tank) = &medium.carried_tank {
            add(Some(Child::Tank(fluid)), &tank.node, &tank.parent)?;
        }
        for fill in &medium.fills {
            add(None, &fill.node, &fill.parent)?;
        }
        for (index, inflow) in medium.inflows.iter().enumerate() {
            add(Some(Child::Inflow(fluid, index)), &inflow.node, &inflow.parent)?;
        }
        for (index, change) in medium.changes.iter().enumerate() {
            add(Some(Child::Change(fluid, index)), &change.node, &change.parent)?;
        }
    }
    let fields = forces.iter().filter_map(|force| Some((&force.node, force.field()?)));
    for (index, (node, field)) in fields.enumerate() {
        add(Some(Child::Force(index)), node, &field.parent)?;
    }
    Ok(parents)
}

/// Gives the bodies that carry tanks those tanks' walls.
pub(super) fn carry_tanks(
    context: &Context,
    scene: &mut Scene,
    media: &[Arc<Medium>],
) -> Result<(), Diagnostic> {
    for (fluid, medium) in (0..).map(SolverId).zip(media) {
        let Some(tank) = &medium.carried_tank else { continue };
        let Some(parent) = &tank.parent else { continue };
        scene.carry_tank(fluid, scene.parents[&Child::Tank(fluid)], context.cancel).map_err(|error| {
            match error {
                Error::Invalid(_, why) => {
                    Diagnostic::error(format!("`{}` cannot carry it: {why}", parent.id.0))
                        .on_field(PARENT.name)
                        .on_node(&tank.node)
                }
                other => diagnose(&other),
            }
        })?;
    }
    Ok(())
}

/// Warns of each inflow that has a dynamic body's shape, and will stay behind when that body moves.
pub(super) fn warn_of_missing_parents(context: &Context, medium: &Medium, bodies: &[Arc<RigidBody>]) {
    for inflow in medium.inflows.iter().filter(|inflow| inflow.parent.is_none()) {
        let shares_shape = |described: &&Arc<RigidBody>| {
            described.body.motion == Motion::Dynamic
                && Arc::ptr_eq(&described.placed.shape, &inflow.emitter.shape)
                && described.body.pose == inflow.emitter.pose
        };
        if let Some(described) = bodies.iter().find(shares_shape) {
            let message = format!(
                "it shares the shape of the dynamic body `{}` but has no parent, so it stays behind when \
                 that body moves. Wire the body to `parent`",
                described.id.0
            );
            context.warn(Diagnostic::warning(message).on_field(PARENT.name).on_node(&inflow.node));
        }
    }
}

/// A fluid that starts with other fills.
fn with_fills(fluid: &Arc<dyn Fluid>, fills: Vec<Emitter>) -> Arc<dyn Fluid> {
    if let Some(liquid) = fluid.downcast::<Liquid>() {
        Arc::new(Liquid { fills, ..liquid.clone() })
    } else if let Some(liquid) = fluid.downcast::<ParticleLiquid>() {
        Arc::new(ParticleLiquid { fills, ..liquid.clone() })
    } else if let Some(smoke) = fluid.downcast::<Smoke>() {
        Arc::new(Smoke { fills, ..smoke.clone() })
    } else {
        fluid.clone()
    }
}

impl Setup {
    /// The scene, with each carried fill moving as its parent does, or `None` if no such parent moves.
    fn with_moving_fills(&self, twist_of: impl Fn(usize) -> Twist) -> Option<Scene> {
        let mut launched: Option<Scene> = None;
        for fluid in &self.fluids {
            let settings = &self.scene.fluids[fluid.id.0];
            let mut fills = settings.fills().to_vec();
            let mut has_moved = false;
            for (fill, node) in fills.iter_mut().zip(&fluid.medium.fills) {
                // What is in a tank with walls has been carried along with it.
                let walled = fluid
                    .medium
                    .carried_tank
                    .as_ref()
                    .filter(|_| self.scene.stand_ins.keys().any(|(id, _)| *id == fluid.id));
                let Some(parent) = node.parent.as_ref().or(walled.and_then(|tank| tank.parent.as_ref()))
                else {
                    continue;
                };
                let twist = twist_of(self.places[&parent.id]);
                let centre = fill.pose.apply(fill.shape.mass().centre.as_vec3());
                let lever = centre - parent.body.pose.apply(parent.body.centre());
                fill.velocity += fill.pose.rotation.inverse() * twist.velocity_at(lever);
                fill.spin += fill.pose.rotation.inverse() * twist.angular;
                has_moved |= twist != Twist::default();
            }
            if has_moved {
                launched.get_or_insert_with(|| self.scene.clone()).fluids[fluid.id.0] =
                    with_fills(settings, fills);
            }
        }
        launched
    }

    fn follows_keys(&self, body: usize) -> bool {
        let body = &self.scene.bodies[body];
        body.motion == Motion::Keyframed || (body.motion == Motion::Dynamic && body.hold >= 1.0)
    }

    /// Starts each fill that a free body carries with that body's velocity.
    pub(super) fn launch_fills(&mut self) {
        let twist_of = |index: usize| {
            let body = &self.scene.bodies[index];
            if body.motion == Motion::Dynamic && !self.follows_keys(index) {
                Twist { linear: body.velocity, angular: body.spin }
            } else {
                Twist::default()
            }
        };
        if let Some(scene) = self.with_moving_fills(twist_of) {
            self.scene = scene;
        }
    }

    /// The scene to start again from, if keys move the parent of a fill in the first `seconds` of a run, up
    /// to `next`. The first frame cannot have that velocity, since its key in the cache holds no later keys.
    pub(super) fn with_keyed_fills(&self, next: &Drive, seconds: f32) -> Option<Scene> {
        self.with_moving_fills(|index| {
            if !self.follows_keys(index) {
                return Twist::default();
            }
            let body = &self.scene.bodies[index];
            let to = next.poses[index];
            let shift: Vec3 = to.apply(body.centre()) - body.pose.apply(body.centre());
            Twist { linear: shift / seconds, angular: body.pose.turn_to(to) / seconds }
        })
    }
}
