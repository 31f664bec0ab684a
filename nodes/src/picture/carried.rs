//! Cameras and lights that a body carries. They have no frames of their own, so the node that uses one finds
//! its parent among that node's simulations.

use std::sync::Arc;

use flotsam_graph::{Context, Descriptor, Diagnostic};
use flotsam_scene::{Camera, Light};
use flotsam_sim::BodyFrame;
use flotsam_sim::geometry::Pose;
use glam::Vec3;

use crate::bodies::{Bodies, Id};
use crate::inputs;
use crate::parent::{self, PARENT, PARENT_HELP};
use crate::simulation::{Setup, Simulated};

/// A camera or a light where its own parameters put it.
pub struct Carried<T> {
    keyed: T,
    parent: Option<Id>,
}

/// Gives a camera or a light node its `parent` input.
pub(super) fn with_parent(descriptor: Descriptor) -> Descriptor {
    descriptor
        .input(PARENT, PARENT_HELP)
        .outlined_by(PARENT.name)
        .checker(|context| parent::wired(context).map(drop))
}

fn not_simulated(parent: &Id, input: &str) -> Diagnostic {
    let message =
        format!("the parent `{}` is in none of the simulations that are wired to `frames`", parent.0);
    Diagnostic::error(message).on_field(input)
}

/// Before any frame exists: refuses what is wired to these inputs if its parent is in none of the node's
/// simulations.
pub fn check_parents(context: &Context, input_names: &[&str]) -> Result<(), Diagnostic> {
    let setups = context.outlines::<Setup>(inputs::SIMULATIONS.name);
    for &input in input_names {
        for parent in context.outlines::<Bodies>(input).iter().flat_map(|bodies| &bodies.0) {
            if setups.iter().all(|setup| setup.place_of(&parent.id).is_err()) {
                return Err(not_simulated(&parent.id, input));
            }
        }
    }
    Ok(())
}

impl<T> Carried<T> {
    pub(super) fn new(context: &Context, keyed: T) -> Result<Self, Diagnostic> {
        Ok(Self { keyed, parent: parent::wired(context)?.map(|parent| parent.id.clone()) })
    }

    /// How its parent has moved it and that body's state, in the first of the simulations that has the body.
    fn carrier<'a>(
        &self,
        simulations: &'a [Arc<Simulated>],
        input: &str,
    ) -> Result<Option<(Pose, &'a BodyFrame)>, Diagnostic> {
        let Some(parent) = &self.parent else { return Ok(None) };
        let found = simulations.iter().find_map(|simulated| {
            let index = simulated.setup.place_of(parent).ok()?;
            let state = &simulated.frame.bodies[index];
            Some((simulated.setup.scene.bodies[index].motion_to(state.pose), state))
        });
        found.map(Some).ok_or_else(|| not_simulated(parent, input))
    }
}

impl Carried<Camera> {
    /// It waits where it is while its parent is not present.
    pub fn resolve(&self, simulations: &[Arc<Simulated>], frame_seconds: f32) -> Result<Camera, Diagnostic> {
        let camera = self.keyed;
        let Some((motion, parent)) = self.carrier(simulations, inputs::CAMERA.name)? else {
            return Ok(camera);
        };
        let position = motion.apply(camera.position);
        let target = motion.apply(camera.target);
        let seconds = if parent.is_present { frame_seconds } else { 0.0 };
        let travel_at = |point: Vec3| seconds * (parent.velocity + parent.spin.cross(point - parent.centre));
        Ok(Camera {
            position,
            target,
            up: motion.rotation * camera.up,
            position_travel: motion.rotation * camera.position_travel + travel_at(position),
            target_travel: motion.rotation * camera.target_travel + travel_at(target),
            ..camera
        })
    }
}

impl Carried<Light> {
    /// It is dark while its parent is not present.
    pub fn resolve(&self, simulations: &[Arc<Simulated>]) -> Result<Light, Diagnostic> {
        let mut light = self.keyed;
        let Some((motion, parent)) = self.carrier(simulations, "lights")? else { return Ok(light) };
        if let Some(lamp) = &mut light.lamp {
            lamp.position = motion.apply(lamp.position);
            lamp.facing = lamp.facing.map(|facing| motion.rotation * facing);
        } else {
            let to_sun = motion.rotation * light.direction();
            light.azimuth = to_sun.x.atan2(to_sun.z).to_degrees();
            light.elevation = to_sun.y.clamp(-1.0, 1.0).asin().to_degrees();
        }
        if !parent.is_present {
            light.intensity = 0.0;
        }
        Ok(light)
    }
}
