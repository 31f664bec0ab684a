//! How keys and motors act on the bodies: births, holds, guides and joints' goals.

use glam::Vec3;

use super::Bodies;
use crate::drive::Drive;
use crate::geometry::Pose;
use crate::rigid::engine::Mode;
use crate::rigid::{Motion, Twist};

/// In rad/s at the reference size: the spring of a body that is half held.
const GUIDE_FREQUENCY: f32 = 10.0;

impl Bodies {
    /// Lets bodies be born, held and let go.
    pub(super) fn set_modes(&mut self, holds: &[f32]) {
        for (index, body) in
            self.model.bodies.iter().enumerate().filter(|(_, body)| body.motion == Motion::Dynamic)
        {
            let mode = match holds[index] {
                _ if self.ledger.are_gone[index] => Mode::Absent,
                // Time is a sum of 32-bit steps.
                _ if body.birth > self.ledger.time.max(0.0) * (1.0 + 1e-6) => Mode::Absent,
                1.0.. => Mode::Held,
                _ => Mode::Free,
            };
            if std::mem::replace(&mut self.ledger.modes[index], mode) != mode {
                self.engine.set_mode(index, mode);
            }
        }
    }

    /// Takes up the drive for a step of `dt`, before any liquid sees the bodies.
    pub(crate) fn steer(&mut self, dt: f32, before: &Drive, after: &Drive) {
        self.set_modes(&before.holds);
        self.ledger.joints.iter_mut().for_each(|joint| joint.solved = None);
        let has_changed = std::mem::replace(&mut self.ledger.gravity, after.gravity) != after.gravity;
        for body in self.free().filter(|&body| has_changed || before.holds[body] > 0.0).collect::<Vec<_>>() {
            self.engine.wake(body);
            if before.holds[body] > 0.0 {
                self.guide(
                    body,
                    dt,
                    before.holds[body],
                    [before.poses[body], after.poses[body]],
                    before.gravity,
                );
            }
        }
    }

    /// A critically damped spring to the keyed pose, taken implicitly, which also carries `hold` of the weight.
    fn guide(&mut self, body: usize, dt: f32, hold: f32, [from, to]: [Pose; 2], gravity: Vec3) {
        let state = self.engine.state(body);
        let centre = self.model.inertias[body].centre;
        let frequency = GUIDE_FREQUENCY / self.model.slowness() * hold / (1.0 - hold);
        let spring = dt * frequency * frequency;
        let damper = 2.0 * dt * frequency + (dt * frequency).powi(2);
        let pulled =
            |own: Vec3, keyed: Vec3, error: Vec3| (own + damper * keyed + spring * error) / (1.0 + damper);
        let keyed = (to.apply(centre) - from.apply(centre)) / dt;
        let linear = pulled(state.velocity, keyed, from.apply(centre) - state.pose.apply(centre))
            - hold * dt * gravity;
        self.set_velocity(
            body,
            Twist { linear, angular: pulled(state.spin, from.turn_to(to) / dt, state.pose.turn_to(from)) },
        );
    }

    /// For the part of a step between two `shares` of it.
    pub(crate) fn steer_joints(&mut self, dt: f32, [before, after]: [&Drive; 2], shares: [f32; 2]) {
        for joint in 0..self.model.linkages.len() {
            let goals = shares.map(|share| {
                std::array::from_fn(|at| {
                    before.goals[joint][at] + share * (after.goals[joint][at] - before.goals[joint][at])
                })
            });
            let mut state = self.ledger.joints[joint].clone();
            self.with_stance(joint, |stance| stance.steer(&mut state, goals, dt.into()));
            if state.is_active && state.speeds.iter().any(|speed| speed.abs() > 1e-4) {
                self.model.linkages[joint]
                    .bodies
                    .into_iter()
                    .filter(|&body| self.ledger.modes.get(body) == Some(&Mode::Free))
                    .for_each(|body| self.engine.wake(body));
            }
            self.ledger.joints[joint] = state;
        }
    }
}
