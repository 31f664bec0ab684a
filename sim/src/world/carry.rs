//! Moving the [children](Child) in a drive along with their parents.

use flotsam_core::SolverId;
use glam::Quat;

use super::World;
use crate::drive::Drive;
use crate::error::{Error, Part};
use crate::forces::Effect;
use crate::geometry::Pose;
use crate::parent::Child;
use crate::rigid::Motion;
use crate::scene::Scene;
use crate::solver::Fluid;

impl Scene {
    /// Refuses a child or a parent that is not in the scene, a parent that deforms, and a carried tank that has none.
    pub(super) fn check_parents(&self) -> Result<(), Error> {
        let fluid_drive = |fluid: SolverId| self.fluids.get(fluid.0).map(|fluid| fluid.initial_drive());
        for (&child, &parent) in &self.parents {
            let has_child = match child {
                Child::Inflow(fluid, inflow) => {
                    fluid_drive(fluid).is_some_and(|drive| inflow < drive.emitters.len())
                }
                Child::Change(fluid, change) => {
                    fluid_drive(fluid).is_some_and(|drive| change < drive.changes.len())
                }
                Child::Tank(fluid) => {
                    self.fluids.get(fluid.0).is_some_and(|fluid| fluid.carried_tank().is_some())
                }
                Child::Force(force) => force < self.forces.len(),
            };
            if !has_child || self.bodies.get(parent).is_none_or(|body| body.deforms) {
                let why = format!(
                    "{child:?} and its parent must both be in the scene, and a parent must not deform"
                );
                return Err(Error::Invalid(Part::Body(parent), why));
            }
        }
        let lacks_parent = |(id, fluid): &(SolverId, &dyn Fluid)| {
            fluid.carried_tank().is_some() && !self.parents.contains_key(&Child::Tank(*id))
        };
        match self.each_fluid().find(lacks_parent) {
            Some((id, _)) => {
                Err(Error::Invalid(Part::Fluid, "its tank is to be carried, and has no parent".into())
                    .in_fluid(id))
            }
            None => Ok(()),
        }
    }
}

impl World {
    /// Moves the children of a `keyed` drive to where their parents are now.
    pub(super) fn carry(&self, keyed: &mut Drive) {
        self.carry_to(keyed, |_, body| self.bodies.body(body).pose);
    }

    /// Moves them to where their parents will be after `dt`, if those keep their velocities or follow the drive.
    pub(super) fn carry_ahead(&self, keyed: &mut Drive, dt: f32) {
        self.carry_to(keyed, |drive, body| {
            let now = self.bodies.body(body);
            match self.bodies.motion(body) {
                None | Some(Motion::Static) => now.pose,
                Some(Motion::Keyframed) => drive.poses[body],
                Some(Motion::Dynamic) => {
                    let turn = Quat::from_scaled_axis(dt * now.spin);
                    let position = now.centre + dt * now.velocity + turn * (now.pose.position - now.centre);
                    Pose { position, rotation: turn * now.pose.rotation }
                }
            }
        });
    }

    fn carry_to(&self, drive: &mut Drive, pose_of: impl Fn(&Drive, usize) -> Pose) {
        for (&child, &parent) in &self.scene.parents {
            let body = &self.scene.bodies[parent];
            let pose = pose_of(drive, parent);
            let motion = body.motion_to(pose);
            let is_present = self.bodies.motion(parent).is_some();
            match child {
                Child::Inflow(fluid, inflow) => {
                    let state = &mut drive.fluids[fluid.0].emitters[inflow];
                    state.pose = motion.after(state.pose);
                    state.open &= is_present;
                }
                Child::Change(fluid, change) => {
                    let state = &mut drive.fluids[fluid.0].changes[change];
                    state.pose = motion.after(state.pose);
                    state.is_active &= is_present;
                }
                Child::Tank(fluid) => drive.fluids[fluid.0].tank_motion = motion,
                Child::Force(force) => {
                    let state = &mut drive.forces[force];
                    state.centre = match self.scene.forces[force].effect {
                        // Eddies fill all space and have no axis, so they only shift with the body.
                        Effect::Turbulence { .. } => state.centre + pose.position - body.pose.position,
                        _ => motion.apply(state.centre),
                    };
                    state.vector = motion.rotation * state.vector;
                    state.mask_pose = motion.after(state.mask_pose);
                    if !is_present {
                        state.strength = 0.0;
                    }
                }
            }
        }
    }
}
