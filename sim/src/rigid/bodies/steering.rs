//! How keys and motors act on the bodies: births, holds, guides and joints' goals.

use glam::Vec3;

use super::Bodies;
use crate::drive::Drive;
use crate::geometry::Pose;
use crate::rigid::engine::Mode;
use crate::rigid::{Motion, Twist};

/// The clock is a sum of 32-bit steps, so a birth is due once the clock is within this share of it.
const CLOCK_ROUNDING: f64 = 1e-6;
/// In m/s or rad/s: a motor that is to move faster wakes its bodies.
const WAKING_SPEED: f64 = 1e-4;
/// In rad/s at the reference size: the spring of a body that is half held.
const GUIDE_FREQUENCY: f32 = 10.0;

impl Bodies {
    /// Lets bodies be born, held and let go.
    pub(super) fn set_modes(&mut self, holds: &[f32]) {
        for (index, body) in
            self.model.bodies.iter().enumerate().filter(|(_, body)| body.motion == Motion::Dynamic)
        {
            let mode = match holds[index] {
                _ if self.persistent.are_removed[index] => Mode::Absent,

                _ if body.birth > self.persistent.time.max(0.0) * (1.0 + CLOCK_ROUNDING) => Mode::Absent,
                1.0.. => Mode::Held,
                _ => Mode::Free,
            };
            if std::mem::replace(&mut self.persistent.modes[index], mode) != mode {
                self.engine.set_mode(index, mode);
            }
        }
    }

    /// Takes up the drive for a step of `dt`, before any liquid sees the bodies.
    pub(crate) fn steer(&mut self, dt: f32, before: &Drive, after: &Drive) {
        self.set_modes(&before.holds);
        self.persistent.joints.iter_mut().for_each(|joint| joint.solved = None);
        let has_changed = std::mem::replace(&mut self.persistent.gravity, after.gravity) != after.gravity;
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

    /// A critically damped spring to the keyed pose, which also carries `hold` of the weight.
    ///
    /// By backward Euler, `v' = (v + d u + dt ω² e) / (1 + d)` with `d = 2 dt ω + (dt ω)²`, where `u` is the
    /// keyed velocity, `e` the error of position, and `ω` the spring's frequency.
    fn guide(&mut self, body: usize, dt: f32, hold: f32, [from, to]: [Pose; 2], gravity: Vec3) {
        let state = self.engine.state(body);
        let centre = self.model.inertias[body].centre;
        let frequency = GUIDE_FREQUENCY / self.model.time_scale() * hold / (1.0 - hold);
        let spring = dt * frequency * frequency;
        let damper = 2.0 * dt * frequency + (dt * frequency).powi(2);
        let pulled = |present: Vec3, keyed: Vec3, error: Vec3| {
            (present + damper * keyed + spring * error) / (1.0 + damper)
        };
        let keyed = (to.apply(centre) - from.apply(centre)) / dt;
        let linear = pulled(state.velocity, keyed, from.apply(centre) - state.pose.apply(centre))
            - hold * dt * gravity;
        self.set_velocity(
            body,
            Twist { linear, angular: pulled(state.spin, from.turn_to(to) / dt, state.pose.turn_to(from)) },
        );
    }

    /// Sets the motors' speeds for the part of a step between two `shares` of it, which lasts `dt`.
    pub(crate) fn steer_joints(&mut self, dt: f32, [before, after]: [&Drive; 2], shares: [f32; 2]) {
        for joint in 0..self.model.attached_joints.len() {
            let goals = shares.map(|share| {
                std::array::from_fn(|at| {
                    before.goals[joint][at] + share * (after.goals[joint][at] - before.goals[joint][at])
                })
            });
            let mut state = self.persistent.joints[joint].clone();
            self.with_kinematics(joint, |kinematics| {
                kinematics.set_motor_speeds(&mut state, goals, dt.into())
            });
            if state.is_active && state.speeds.iter().any(|speed| speed.abs() > WAKING_SPEED) {
                self.model.attached_joints[joint]
                    .bodies
                    .into_iter()
                    .filter(|&body| self.persistent.modes.get(body) == Some(&Mode::Free))
                    .for_each(|body| self.engine.wake(body));
            }
            self.persistent.joints[joint] = state;
        }
    }
}
