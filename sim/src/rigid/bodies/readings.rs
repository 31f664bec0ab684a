//! What can be told of the bodies: their frame, their forces and what they touch.

use flotsam_core::BodyId;
use glam::{DVec3, Vec3};
use rayon::prelude::*;

use super::Bodies;
use crate::frame::{BodyFrame, Contact, Frame};
use crate::rigid::Wrench;
use crate::rigid::engine::{Mode, State};

/// Of each kind, in a frame.
const MOST_CONTACTS: usize = 4096;
const BODIES_PER_TASK: usize = 64;

impl Bodies {
    pub fn body(&self, index: usize) -> BodyFrame {
        let State { pose, velocity, spin } = self.engine.state(index);
        let Wrench { linear: force, angular: torque } = self.ledger.forces[index];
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

    /// With no liquid.
    pub(crate) fn frame(&self) -> Frame {
        let is_free = |body: usize| self.ledger.modes[body] == Mode::Free;
        let is_shown = |body: usize, other: Option<usize>| {
            is_free(body)
                && !self.ledger.are_settled[body]
                && other.is_none_or(|other| other < body || !is_free(other))
        };
        let resting = self.engine.some_pressures((self.model.bodies.len(), MOST_CONTACTS), &is_shown);
        let resting = resting.into_iter().map(|own| Contact {
            point: own.point,
            normal: own.normal,
            is_colliding: false,
        });
        let gripping = self.ledger.grips.iter().filter(|grip| grip.force != DVec3::ZERO).map(|grip| {
            Contact { point: grip.point.as_vec3(), normal: -grip.normal.as_vec3(), is_colliding: false }
        });
        Frame {
            bodies: (0..self.model.bodies.len()).map(|index| self.body(index)).collect(),
            joints: self
                .ledger
                .joints
                .iter()
                .enumerate()
                .map(|(index, state)| self.with_stance(index, |stance| stance.frame(state)))
                .collect(),
            contacts: resting
                .chain(gripping)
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
        for body in self.ledger.grips.iter().flat_map(|grip| grip.pair) {
            touching.get_mut(body).into_iter().for_each(|is_touching| *is_touching = true);
        }
        self.free()
            .for_each(|body| touching[body] = touching[body] || !self.engine.pressures(body).is_empty());
        touching
    }

    /// Whether two bodies collide, by their groups and joints.
    pub(crate) fn may_touch(&self, [body, other]: [usize; 2]) -> bool {
        let is_joined = self
            .model
            .colliders
            .is_joined([body.min(other), body.max(other)], |joint| self.ledger.joints[joint].is_active);
        self.motion(other).is_some() && self.model.colliders.can_meet([body, other]) && !is_joined
    }

    /// Notes what acted on each body since it was at `starts`, and where it was struck.
    pub(super) fn measure_forces(&mut self, dt: f32, gravity: Vec3, starts: &[State]) {
        let model = &self.model;
        let engine = &self.engine;
        let ledger = &mut self.ledger;
        let room = MOST_CONTACTS - self.impacts.len();
        let speed_at = |body: usize, point: Vec3| {
            starts[body].velocity
                + starts[body].spin.cross(point - starts[body].pose.apply(model.inertias[body].centre))
        };
        let measure = |(body, force): (usize, &mut Wrench)| {
            let inertia = &model.inertias[body];
            let start = &starts[body];
            let end = engine.state(body);
            let jolt = end.velocity - start.velocity - dt * gravity;
            let momentum = |state: &State| inertia.tensor(state.pose.rotation) * state.spin;
            *force =
                Wrench { linear: inertia.mass * jolt / dt, angular: (momentum(&end) - momentum(start)) / dt };
            let is_jolted =
                jolt.length() + end.spin.distance(start.spin) * inertia.reach > model.impact_speed();
            let pressures = if is_jolted && room > 0 { engine.pressures(body) } else { Vec::new() };
            let struck = pressures.into_iter().filter(move |pressure| {
                let theirs = pressure.other.map_or(Vec3::ZERO, |other| speed_at(other, pressure.point));
                (theirs - speed_at(body, pressure.point)).dot(pressure.normal) > model.impact_speed()
            });
            struck.map(|pressure| Contact {
                point: pressure.point,
                normal: pressure.normal,
                is_colliding: true,
            })
        };
        let all = ledger.forces.par_iter_mut().enumerate().with_min_len(BODIES_PER_TASK);
        let struck: Vec<Contact> =
            all.filter(|(body, _)| ledger.modes[*body] == Mode::Free).flat_map_iter(measure).collect();
        self.impacts.extend(struck.into_iter().take(room));
    }
}
