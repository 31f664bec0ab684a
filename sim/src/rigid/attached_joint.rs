//! A joint on its two bodies: its coordinates, its rows, and what it remembers between steps.

use std::f64::consts::{PI, TAU};

use glam::{DQuat, DVec3, Quat, Vec3};
use serde::{Deserialize, Serialize};

use super::rows::{DWrench, Jacobian, Law, Row, RowBuilder, SolverBody};
use super::{Coordinate, Joint, Transmission};
use crate::frame::JointFrame;
use crate::rigid::Assembly;

/// A position motor of strength `F` closes an error `e` no faster than `√(BRAKING × F e / m)`, with the
/// effective mass `m`. That is as fast as a third of its strength can brake from, so it does not overshoot.
const BRAKING: f64 = 0.67;
/// A position motor closes this share of its error in a step.
const SERVO_GAIN: f64 = 0.15;

/// A joint with its frames fixed to its two bodies.
pub(crate) struct AttachedJoint {
    pub joint: Joint,
    /// The world comes after the scene's bodies.
    pub bodies: [usize; 2],
    pub frames: [LocalFrame; 2],
}

/// A joint's frame along the axes of one of its bodies.
#[derive(Clone, Copy)]
pub(crate) struct LocalFrame {
    /// From the body's centre of mass.
    pub anchor: DVec3,
    pub rotation: DQuat,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct JointState {
    /// The coordinates as of the last step. Angles count whole turns.
    pub values: [f64; Coordinate::COUNT],
    /// What each coordinate's motor is to do in this step.
    pub speeds: [f64; Coordinate::COUNT],
    pub is_broken: bool,
    /// Whether both of its bodies have appeared, and it has not broken.
    pub is_active: bool,
    /// The joint's force on the second body in the last step, and its torque about that body's centre of
    /// mass.
    pub force: Vec3,
    pub torque: Vec3,
    /// The force and torque that a fluid's solve gave, if the joint was in it. Its springs and motors have
    /// then acted.
    pub solved: Option<[Vec3; 2]>,
}

/// A joint at the present poses of its bodies.
pub(crate) struct JointKinematics<'a> {
    attached: &'a AttachedJoint,
    solver_bodies: [&'a SolverBody; 2],
    /// From each body's centre of mass to its anchor.
    levers: [DVec3; 2],
    /// The joint's frame on the first body, in the world.
    frame: DQuat,
    /// From the first anchor to the second.
    gap: DVec3,
    /// From the first frame to the second, the short way round.
    turn: DQuat,
}

/// The angle that is whole turns from `angle`, and within half a turn of `near`.
fn unwrapped(angle: f64, near: f64) -> f64 {
    near + (angle - near + PI).rem_euclid(TAU) - PI
}

impl AttachedJoint {
    pub fn new(joint: &Joint, assembly: &Assembly) -> Self {
        let on = |body: Option<usize>, anchor: Vec3, rotation: Quat| match body
            .map(|body| &assembly.bodies[body])
        {
            Some(body) => {
                let inward = body.pose.rotation.as_dquat().normalize().inverse();
                LocalFrame {
                    anchor: inward * (anchor.as_dvec3() - body.pose.position.as_dvec3())
                        - body.centre().as_dvec3(),
                    rotation: inward * rotation.as_dquat().normalize(),
                }
            }
            None => LocalFrame { anchor: anchor.as_dvec3(), rotation: rotation.as_dquat().normalize() },
        };
        let second_rotation = match joint.transmission {
            Some(Transmission::Gear { second_rotation, .. }) => second_rotation,
            _ => joint.rotation,
        };
        let frames = [
            on(joint.first, joint.anchors[0], joint.rotation),
            on(Some(joint.second), joint.anchors[1], second_rotation),
        ];
        Self {
            joint: joint.clone(),
            bodies: [joint.first.unwrap_or(assembly.bodies.len()), joint.second],
            frames,
        }
    }

    pub fn kinematics<'a>(&'a self, solver_bodies: [&'a SolverBody; 2]) -> JointKinematics<'a> {
        let levers = [0, 1].map(|body| solver_bodies[body].rotation * self.frames[body].anchor);
        let [first, second] = [0, 1].map(|body| solver_bodies[body].rotation * self.frames[body].rotation);
        let turn = first.inverse() * second;
        let gap = (solver_bodies[1].centre - solver_bodies[0].centre) + (levers[1] - levers[0]);
        JointKinematics {
            attached: self,
            solver_bodies,
            levers,
            frame: first,
            gap,
            turn: if turn.w < 0.0 { -turn } else { turn },
        }
    }
}

impl JointKinematics<'_> {
    /// A coordinate and its Jacobian. An angle is taken within half a turn of `near`.
    ///
    /// With the relative rotation `(w, q)`, the angle about the axis `a` is the twist `2 atan2(q · a, w)`.
    pub fn measure(&self, coordinate: Coordinate, near: f64) -> (f64, Jacobian) {
        match (self.attached.joint.transmission, coordinate) {
            (Some(Transmission::Gear { .. }), Coordinate::TurnX) => return self.gear_angle(1, near),
            (Some(Transmission::Gear { .. }), Coordinate::TurnY) => return self.gear_angle(0, near),
            (Some(Transmission::Pulley { wheels, ratio }), Coordinate::Distance) => {
                return self.rope(wheels, ratio);
            }
            _ => {}
        }
        let axis = DVec3::AXES[coordinate as usize % 3];
        let DQuat { w, .. } = self.turn;
        let vector = self.turn.xyz();
        match coordinate {
            Coordinate::X | Coordinate::Y | Coordinate::Z => {
                let direction = self.frame * axis;
                (
                    self.gap.dot(direction),
                    Jacobian::along(direction, [self.levers[0] + self.gap, self.levers[1]]),
                )
            }
            Coordinate::TurnX | Coordinate::TurnY | Coordinate::TurnZ => {
                let twist = vector.dot(axis);
                let slope = (w * (w * axis + vector.cross(axis)) + twist * vector)
                    / (w * w + twist * twist).max(1e-6);
                (unwrapped(2.0 * twist.atan2(w), near), Jacobian::about(self.frame * slope))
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

    /// How far one gear has turned from the line to the other's centre.
    fn gear_angle(&self, side: usize, near: f64) -> (f64, Jacobian) {
        let frame = self.solver_bodies[side].rotation * self.attached.frames[side].rotation;
        let line = frame.inverse() * if side == 0 { self.gap } else { -self.gap };
        // The gradient of the line's angle by its far end. The gear's angle is the opposite of the line's.
        let gradient =
            frame * DVec3::X.cross(line) / line.with_x(0.0).length_squared().max(f64::MIN_POSITIVE);
        let jacobian = match side {
            0 => Jacobian::along(-gradient, [self.levers[0] + self.gap, self.levers[1]]),
            _ => Jacobian::along(gradient, [self.levers[0], self.levers[1] - self.gap]),
        };
        (unwrapped(-line.z.atan2(line.y), near), jacobian)
    }

    /// The length of a rope over two `wheels`.
    fn rope(&self, wheels: [Vec3; 2], ratio: f32) -> (f64, Jacobian) {
        let mut length = 0.0;
        let parts = [(0, 1.0), (1, f64::from(ratio))].map(|(side, falls)| {
            let run = self.solver_bodies[side].centre + self.levers[side] - wheels[side].as_dvec3();
            length += falls * run.length();
            let force = falls * run.normalize_or(DVec3::NEG_Y);
            DWrench { force, torque: self.levers[side].cross(force) }
        });
        (length, Jacobian(parts))
    }

    /// The error and the Jacobian of the ratio that gears or a rack keep. Angles are taken near their `values`.
    pub fn meshing(&self, values: &[f64; Coordinate::COUNT]) -> Option<(f64, Jacobian)> {
        let (driving, factor) = match self.attached.joint.transmission? {
            Transmission::Gear { ratio, .. } => (Coordinate::TurnY, f64::from(ratio)),
            Transmission::Rack { radius } => (Coordinate::Y, f64::from(-radius)),
            Transmission::Pulley { .. } => return None,
        };
        let [(first, by_first), (second, by_second)] = [driving, Coordinate::TurnX]
            .map(|coordinate| self.measure(coordinate, values[coordinate as usize]));
        Some((first + factor * second, by_first.plus(factor, &by_second)))
    }

    /// The error and the Jacobian of a lock. For an angle the error is `2 q · a`, which stays smooth however
    /// far the other angles have turned.
    pub fn lock(&self, coordinate: Coordinate) -> (f64, Jacobian) {
        let axis = DVec3::AXES[coordinate as usize % 3];
        let vector = self.turn.xyz();
        if coordinate.is_angle() {
            return (
                2.0 * vector.dot(axis),
                Jacobian::about(self.frame * (self.turn.w * axis + vector.cross(axis))),
            );
        }
        let (value, jacobian) = self.measure(coordinate, 0.0);
        (value - f64::from(self.attached.joint[coordinate].most), jacobian)
    }

    /// The locked coordinates, with angles before lengths as rapier has them.
    pub fn locked(&self) -> impl Iterator<Item = Coordinate> {
        [3, 4, 5, 0, 1, 2, 6]
            .map(|place| Coordinate::ALL[place])
            .into_iter()
            .filter(|&coordinate| self.attached.joint[coordinate].is_locked())
    }

    /// Replaces `rows` by the joint's: locks first, and limits last so that they have the last word.
    pub fn rows(&self, state: &JointState, rows: &mut Vec<Row>) {
        let joint = &self.attached.joint;
        rows.clear();
        let mut builder =
            RowBuilder { rows, bodies: self.attached.bodies, solver_bodies: self.solver_bodies };
        for coordinate in self.locked() {
            let (error, jacobian) = self.lock(coordinate);
            builder.add(coordinate, Law::Lock, jacobian, error);
        }
        if let Some((error, jacobian)) = self.meshing(&state.values) {
            builder.add(Coordinate::TurnX, Law::Lock, jacobian, error);
        }
        let acts = |&coordinate: &Coordinate| {
            !joint[coordinate].is_locked() && joint[coordinate] != super::Freedom::FREE
        };
        for coordinate in Coordinate::ALL.into_iter().filter(acts) {
            let freedom = joint[coordinate];
            let (value, jacobian) = self.measure(coordinate, state.values[coordinate as usize]);
            let mut add = |law, jacobian, error| builder.add(coordinate, law, jacobian, error);
            let applies_forces = state.solved.is_none();
            if applies_forces && (freedom.stiffness > 0.0 || freedom.damping > 0.0) {
                add(
                    Law::Spring { stiffness: freedom.stiffness.into(), damping: freedom.damping.into() },
                    jacobian,
                    value - f64::from(freedom.rest),
                );
            }
            if applies_forces && freedom.friction > 0.0 {
                add(
                    Law::Drive { speed: 0.0, strength: freedom.friction.into(), is_friction: true },
                    jacobian,
                    0.0,
                );
            }
            if let Some(motor) = freedom.motor.filter(|_| applies_forces) {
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
    pub fn update_coordinates(&self, state: &mut JointState) {
        state.values =
            Coordinate::ALL.map(|coordinate| self.measure(coordinate, state.values[coordinate as usize]).0);
    }

    /// Sets the motors' speeds for a step of `dt`, over which their goals go from `before` to `after`.
    pub fn set_motor_speeds(
        &self,
        state: &mut JointState,
        [before, after]: [[f32; Coordinate::COUNT]; 2],
        dt: f64,
    ) {
        let mut rows = Vec::new();
        if self.attached.joint.freedoms.iter().any(|freedom| freedom.motor.is_some()) {
            self.rows(state, &mut rows);
        }
        for row in rows.iter().filter(|row| matches!(row.law, Law::Drive { is_friction: false, .. })) {
            let Some(motor) = self.attached.joint[row.coordinate].motor else { continue };
            let place = row.coordinate as usize;
            let to = f64::from(after[place]);
            let top = f64::from(motor.top_speed);
            let from = f64::from(before[place]);
            let error = from - state.values[place];

            let braking = (BRAKING * f64::from(motor.strength) * row.axis.mobility() * error.abs()).sqrt();
            let closing = (SERVO_GAIN * error.abs() / dt).min(braking).copysign(error);
            state.speeds[place] = if motor.seeks_position {
                (closing + (to - from) / dt).clamp(-top, top)
            } else {
                0.5 * (from + to)
            };
        }
    }

    pub fn frame(&self, state: &JointState) -> JointFrame {
        let rate = |coordinate| {
            self.measure(coordinate, 0.0).1.dot(self.solver_bodies.map(|solver_body| &solver_body.twist))
                as f32
        };
        let locked = self.locked().filter(|coordinate| !coordinate.is_angle());
        JointFrame {
            anchors: [0, 1].map(|body| (self.solver_bodies[body].centre + self.levers[body]).as_vec3()),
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

    /// The joint's torque about the second anchor.
    pub fn torque(&self, state: &JointState) -> Vec3 {
        state.torque - self.levers[1].as_vec3().cross(state.force)
    }
}
