//! A joint on its two bodies: its coordinates, its rows, and what it remembers between steps.

use std::f64::consts::{PI, TAU};

use glam::{DQuat, DVec3, Vec3};
use serde::{Deserialize, Serialize};

use super::rows::{Jacobian, Law, Mover, Row, add_row};
use super::{Coordinate, Joint};
use crate::frame::JointFrame;
use crate::rigid::Assembly;

/// A position motor closes this share of its error in a step.
const SERVO_GAIN: f64 = 0.15;

pub(crate) struct Linkage {
    pub joint: Joint,
    /// The world comes after the scene's bodies.
    pub bodies: [usize; 2],
    /// On each body: the anchor, from its centre of mass, and the joint's frame.
    pub frames: [(DVec3, DQuat); 2],
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct JointState {
    /// As of the last step, with whole turns.
    pub values: [f64; Coordinate::COUNT],
    /// What each coordinate's motor is to do in this step.
    pub speeds: [f64; Coordinate::COUNT],
    pub is_broken: bool,
    /// Whether both of its bodies have appeared, and it has not broken.
    pub is_active: bool,
    /// On the second body in the last step. The torque is about its centre of mass.
    pub force: Vec3,
    pub torque: Vec3,
    /// The part of those that the liquid's solve gave, if the joint was in it. Its springs and motors have then acted.
    pub solved: Option<[Vec3; 2]>,
}

/// A joint as its bodies stand now.
pub(crate) struct Stance<'a> {
    linkage: &'a Linkage,
    movers: [&'a Mover; 2],
    levers: [DVec3; 2],
    frame: DQuat,
    /// From the first frame to the second.
    gap: DVec3,
    turn: DQuat,
}

impl Linkage {
    pub fn new(joint: &Joint, assembly: &Assembly) -> Self {
        let on = |body: Option<usize>, anchor: Vec3| match body.map(|body| &assembly.bodies[body]) {
            Some(body) => {
                let inward = body.pose.rotation.as_dquat().normalize().inverse();
                (
                    inward * (anchor.as_dvec3() - body.pose.position.as_dvec3()) - body.centre().as_dvec3(),
                    inward * joint.rotation.as_dquat().normalize(),
                )
            }
            None => (anchor.as_dvec3(), joint.rotation.as_dquat().normalize()),
        };
        let frames = [on(joint.first, joint.anchors[0]), on(Some(joint.second), joint.anchors[1])];
        Self {
            joint: joint.clone(),
            bodies: [joint.first.unwrap_or(assembly.bodies.len()), joint.second],
            frames,
        }
    }

    pub fn stance<'a>(&'a self, movers: [&'a Mover; 2]) -> Stance<'a> {
        let levers = [0, 1].map(|body| movers[body].rotation * self.frames[body].0);
        let [first, second] = [0, 1].map(|body| movers[body].rotation * self.frames[body].1);
        let turn = first.inverse() * second;
        let gap = (movers[1].centre - movers[0].centre) + (levers[1] - levers[0]);
        Stance {
            linkage: self,
            movers,
            levers,
            frame: first,
            gap,
            turn: if turn.w < 0.0 { -turn } else { turn },
        }
    }
}

impl Stance<'_> {
    /// A coordinate and its gradient. An angle is taken within half a turn of `near`.
    pub fn measure(&self, coordinate: Coordinate, near: f64) -> (f64, Jacobian) {
        let axis = DVec3::AXES[coordinate as usize % 3];
        let DQuat { w, .. } = self.turn;
        let parts = self.turn.xyz();
        match coordinate {
            Coordinate::X | Coordinate::Y | Coordinate::Z => {
                let direction = self.frame * axis;
                (
                    self.gap.dot(direction),
                    Jacobian::along(direction, [self.levers[0] + self.gap, self.levers[1]]),
                )
            }
            Coordinate::TurnX | Coordinate::TurnY | Coordinate::TurnZ => {
                let own = parts.dot(axis);
                let slope =
                    (w * (w * axis + parts.cross(axis)) + own * parts) / (w * w + own * own).max(1e-6);
                (
                    near + (2.0 * own.atan2(w) - near + PI).rem_euclid(TAU) - PI,
                    Jacobian::about(self.frame * slope),
                )
            }
            Coordinate::Distance => {
                (self.gap.length(), Jacobian::along(self.gap.normalize_or(DVec3::NEG_Y), self.levers))
            }
            Coordinate::Swing => {
                let swung = self.turn * DVec3::X;
                (
                    swung.with_x(0.0).length().atan2(swung.x),
                    Jacobian::about(self.frame * DVec3::X.cross(swung).normalize_or(DVec3::Y)),
                )
            }
        }
    }

    /// The error and gradient of a lock. For an angle they stay smooth however far the others have turned.
    pub fn lock(&self, coordinate: Coordinate) -> (f64, Jacobian) {
        let axis = DVec3::AXES[coordinate as usize % 3];
        let parts = self.turn.xyz();
        if coordinate.is_angle() {
            return (
                2.0 * parts.dot(axis),
                Jacobian::about(self.frame * (self.turn.w * axis + parts.cross(axis))),
            );
        }
        let (value, jacobian) = self.measure(coordinate, 0.0);
        (value - f64::from(self.linkage.joint[coordinate].most), jacobian)
    }

    /// Angles before lengths, as rapier has them.
    pub fn locked(&self) -> impl Iterator<Item = Coordinate> {
        [3, 4, 5, 0, 1, 2, 6]
            .map(|place| Coordinate::ALL[place])
            .into_iter()
            .filter(|&coordinate| self.linkage.joint[coordinate].is_locked())
    }

    /// Replaces `rows` by the joint's: locks first, and limits last so that they have the last word.
    pub fn rows(&self, state: &JointState, rows: &mut Vec<Row>) {
        let joint = &self.linkage.joint;
        let between = (self.linkage.bodies, self.movers);
        rows.clear();
        for coordinate in self.locked() {
            let (error, jacobian) = self.lock(coordinate);
            add_row(rows, (coordinate, Law::Lock), jacobian, error, between);
        }
        let acts = |&coordinate: &Coordinate| {
            !joint[coordinate].is_locked() && joint[coordinate] != super::Freedom::FREE
        };
        for coordinate in Coordinate::ALL.into_iter().filter(acts) {
            let freedom = joint[coordinate];
            let (value, jacobian) = self.measure(coordinate, state.values[coordinate as usize]);
            let mut add = |law, jacobian, error| add_row(rows, (coordinate, law), jacobian, error, between);
            let pushes = state.solved.is_none();
            if pushes && (freedom.stiffness > 0.0 || freedom.damping > 0.0) {
                add(
                    Law::Spring { stiffness: freedom.stiffness.into(), damping: freedom.damping.into() },
                    jacobian,
                    value - f64::from(freedom.rest),
                );
            }
            if pushes && freedom.friction > 0.0 {
                add(
                    Law::Drive { speed: 0.0, strength: freedom.friction.into(), is_friction: true },
                    jacobian,
                    0.0,
                );
            }
            if let Some(motor) = freedom.motor.filter(|_| pushes) {
                add(
                    Law::Drive {
                        speed: state.speeds[coordinate as usize],
                        strength: motor.strength.into(),
                        is_friction: false,
                    },
                    jacobian,
                    0.0,
                );
            }
            if freedom.least.is_finite() {
                add(Law::Limit { is_upper: false }, jacobian, value - f64::from(freedom.least));
            }
            if freedom.most.is_finite() {
                add(
                    Law::Limit { is_upper: true },
                    Jacobian::default().plus(-1.0, &jacobian),
                    f64::from(freedom.most) - value,
                );
            }
        }
    }

    /// Brings the coordinates up to date. No angle may have moved half a turn since the last call.
    pub fn follow(&self, state: &mut JointState) {
        state.values =
            Coordinate::ALL.map(|coordinate| self.measure(coordinate, state.values[coordinate as usize]).0);
    }

    /// Sets the motors' speeds for a step of `dt`, over which their goals go from `before` to `after`.
    pub fn steer(&self, state: &mut JointState, [before, after]: [[f32; Coordinate::COUNT]; 2], dt: f64) {
        let mut rows = Vec::new();
        if self.linkage.joint.freedoms.iter().any(|freedom| freedom.motor.is_some()) {
            self.rows(state, &mut rows);
        }
        for row in rows.iter().filter(|row| matches!(row.law, Law::Drive { is_friction: false, .. })) {
            let (place, Some(motor)) = (row.coordinate as usize, self.linkage.joint[row.coordinate].motor)
            else {
                continue;
            };
            let to = f64::from(after[place]);
            let top = f64::from(motor.top_speed);
            let from = f64::from(before[place]);
            let error = from - state.values[place];
            // No faster than a third of its strength can brake from, or it would overshoot.
            let braking = (0.67 * f64::from(motor.strength) * row.handle.mobility() * error.abs()).sqrt();
            let closing = (SERVO_GAIN * error.abs() / dt).min(braking).copysign(error);
            state.speeds[place] = if motor.seeks_position {
                (closing + (to - from) / dt).clamp(-top, top)
            } else {
                0.5 * (from + to)
            };
        }
    }

    pub fn frame(&self, state: &JointState) -> JointFrame {
        let rate =
            |coordinate| self.measure(coordinate, 0.0).1.dot(self.movers.map(|mover| &mover.twist)) as f32;
        let locked = self.locked().filter(|coordinate| !coordinate.is_angle());
        JointFrame {
            anchors: [0, 1].map(|body| (self.movers[body].centre + self.levers[body]).as_vec3()),
            axis: (self.frame * DVec3::X).as_vec3(),
            values: state.values.map(|value| value as f32),
            speeds: Coordinate::ALL.map(rate),
            opening: locked.map(|coordinate| self.lock(coordinate).0.powi(2)).sum::<f64>().sqrt() as f32,
            force: state.force,
            torque: self.torque(state),
            is_active: state.is_active,
            is_broken: state.is_broken,
        }
    }

    /// About the second anchor.
    pub fn torque(&self, state: &JointState) -> Vec3 {
        state.torque - self.levers[1].as_vec3().cross(state.force)
    }
}
