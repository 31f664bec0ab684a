//! What can be told of the bodies: their frame, their forces and what they touch.

use flotsam_core::BodyId;
use glam::{DVec3, Vec3};
use rayon::prelude::*;

use super::Bodies;
use crate::frame::{BodyFrame, Contact, Frame};
use crate::rigid::Wrench;
use crate::rigid::collision::DPose;
use crate::rigid::engine::{Mode, State};

/// A frame lists at most so many resting contacts, and as many impacts.
const MOST_CONTACTS: usize = 4096;
const BODIES_PER_TASK: usize = 64;

impl Bodies {
    pub fn body(&self, index: usize) -> BodyFrame {
        let State { pose, velocity, spin } = self.engine.state(index);
        let Wrench { linear: force, angular: torque } = self.persistent.forces[index];
        BodyFrame {
            id: BodyId(index as u32),
            pose,
            centre: pose.apply(self.model.inertias[index].centre),
            velocity,
            spin,
            force,
            torque,
            is_present: self.motion(index).is_some(),
            fluid_force: Vec3::ZERO,
            fluid_torque: Vec3::ZERO,
        }
    }

    /// On each body in the last step, from all but gravity.
    pub(crate) fn forces(&self) -> &[Wrench] {
        &self.persistent.forces
    }

    /// On each joint's second body in the last step.
    pub(crate) fn joint_forces(&self) -> impl ExactSizeIterator<Item = Wrench> {
        self.persistent.joints.iter().enumerate().map(|(index, state)| {
            let frame = self.with_kinematics(index, |kinematics| kinematics.frame(state));
            Wrench { linear: frame.force, angular: frame.torque }
        })
    }

    /// A frame with the bodies, joints and contacts, and no fluid.
    pub(crate) fn frame(&self) -> Frame {
        let is_free = |body: usize| self.persistent.modes[body] == Mode::Free;
        let is_shown = |body: usize, other: Option<usize>| {
            is_free(body)
                && !self.persistent.are_coupled[body]
                && other.is_none_or(|other| other < body || !is_free(other))
        };
        let resting = self.engine.some_contact_points(&self.model, MOST_CONTACTS, &is_shown);
        let resting = resting.into_iter().map(|contact| Contact {
            point: contact.point,
            normal: contact.normal,
            is_colliding: false,
        });
        let in_islands =
            self.persistent.island_contacts.iter().filter(|contact| contact.force != DVec3::ZERO).map(
                |contact| Contact {
                    point: contact.point.as_vec3(),
                    normal: -contact.normal.as_vec3(),
                    is_colliding: false,
                },
            );
        Frame {
            bodies: (0..self.model.bodies.len()).map(|index| self.body(index)).collect(),
            joints: self
                .persistent
                .joints
                .iter()
                .enumerate()
                .map(|(index, state)| self.with_kinematics(index, |kinematics| kinematics.frame(state)))
                .collect(),
            contacts: resting
                .chain(in_islands)
                .take(MOST_CONTACTS)
                .chain(self.impacts.iter().copied())
                .collect(),
            ..Frame::default()
        }
    }

    /// A bound on the speed of any point of a body.
    pub fn surface_speed(&self, index: usize) -> f32 {
        let state = self.engine.state(index);
        state.velocity.length() + state.spin.length() * self.model.inertias[index].reach
    }

    /// Whether each body is near another or a wall, as of the last step.
    pub(crate) fn touching(&self) -> Vec<bool> {
        let mut touching = vec![false; self.model.bodies.len()];
        let pairs = self.persistent.island_contacts.iter().map(|contact| contact.pair);
        for body in pairs.chain(self.pairs_at_start()).flatten() {
            if let Some(is_touching) = touching.get_mut(body) {
                *is_touching = true;
            }
        }
        for body in self.free() {
            touching[body] = touching[body] || !self.engine.contact_points(body).is_empty();
        }
        touching
    }

    /// The pairs that touch before any step has found its contacts.
    fn pairs_at_start(&self) -> Vec<[usize; 2]> {
        /// As a share of the bodies' typical size.
        const MARGIN: f64 = 0.01;
        if self.persistent.time > 0.0 {
            return Vec::new();
        }
        let place = |body: usize| self.motion(body).map(|_| DPose::from(self.engine.state(body).pose));
        let places: Vec<_> = (0..self.model.bodies.len()).map(place).collect();
        let margin = MARGIN * f64::from(self.model.size);
        let is_wanted = |pair: [usize; 2]| pair.iter().any(|&body| self.is_free(body));
        let reaches = vec![margin; places.len()];
        let points = self
            .model
            .colliders
            .find_contacts(&places, &reaches, false, |pair| is_wanted(pair).then_some(margin));
        points.iter().map(|point| point.bodies).collect()
    }

    /// Whether two bodies collide, by their groups and joints.
    pub(crate) fn may_touch(&self, [body, other]: [usize; 2]) -> bool {
        let is_joined = self
            .model
            .colliders
            .is_joined([body.min(other), body.max(other)], |joint| self.persistent.joints[joint].is_active);
        self.motion(other).is_some() && self.model.colliders.can_meet([body, other]) && !is_joined
    }

    /// Notes what acted on each body since it was at `starts`, and where it was struck.
    pub(super) fn measure_forces(&mut self, dt: f32, gravity: Vec3, starts: &[State]) {
        let model = &self.model;
        let engine = &self.engine;
        let persistent = &mut self.persistent;
        let room = MOST_CONTACTS - self.impacts.len();
        let velocity_at = |body: usize, point: Vec3| {
            starts[body].velocity
                + starts[body].spin.cross(point - starts[body].pose.apply(model.inertias[body].centre))
        };
        let measure = |(body, force): (usize, &mut Wrench)| {
            let inertia = &model.inertias[body];
            let start = &starts[body];
            let end = engine.state(body);
            let velocity_change = end.velocity - start.velocity - dt * gravity;
            let momentum = |state: &State| inertia.tensor(state.pose.rotation) * state.spin;
            *force = Wrench {
                linear: inertia.mass * velocity_change / dt,
                angular: (momentum(&end) - momentum(start)) / dt,
            };
            let may_be_struck = velocity_change.length() + end.spin.distance(start.spin) * inertia.reach
                > model.impact_speed();
            let contacts = if may_be_struck && room > 0 { engine.contact_points(body) } else { Vec::new() };
            let struck = contacts.into_iter().filter(move |contact| {
                let other_velocity =
                    contact.other.map_or(Vec3::ZERO, |other| velocity_at(other, contact.point));
                (other_velocity - velocity_at(body, contact.point)).dot(contact.normal) > model.impact_speed()
            });
            struck.map(|contact| Contact { point: contact.point, normal: contact.normal, is_colliding: true })
        };
        let all = persistent.forces.par_iter_mut().enumerate().with_min_len(BODIES_PER_TASK);
        let struck: Vec<Contact> =
            all.filter(|(body, _)| persistent.modes[*body] == Mode::Free).flat_map_iter(measure).collect();
        self.impacts.extend(struck.into_iter().take(room));
    }
}
