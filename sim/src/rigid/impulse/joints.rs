//! Our joints as rapier's. One of those has one motor on an axis, so friction, motors and springs each get
//! a joint of their own. Its angles wrap, so limits and springs are restated near the present angle at each step.

use glam::Vec3;
use rapier3d::prelude::{self as rapier, GenericJoint, JointAxesMask, MotorModel};
use serde::{Deserialize, Serialize};

use super::Impulse;
use crate::rigid::attached_joint::{AttachedJoint, JointState, LocalFrame};
use crate::rigid::engine::{Engine, Mode, Model};
use crate::rigid::rows::{ConstraintAxis, DTwist, DWrench, Jacobian, Law, Row, SolverBody};
use crate::rigid::{Coordinate, Freedom, Joint, Motion};
use crate::sets::Sets;

/// How far to either side of the present angle rapier is told of, in radians.
const WINDOW: f32 = 1.5;
/// A motor that moves this many times more inertia through its joint's locks than by itself gets a
/// feedforward force.
const LEVERED: f64 = 1.5;
/// In Hz at the reference size. A rigid limit or rod chatters between substeps, so its force could not be read.
const LIMIT_FREQUENCY: f32 = 300.0;
/// The damping ratio of a limit or a rod.
const LIMIT_DAMPING: f32 = 2.0;
/// The frequency in Hz and the damping ratio of locks among branches: stiff, but closing their errors over several
/// substeps.
const BRANCH_FREQUENCY: f32 = 3000.0;
const BRANCH_DAMPING: f32 = 50.0;
/// Joined bodies get `SUBSTEP_GROWTH × √(n × M / m)` times the usual substeps, within the range that follows. `n` is the
/// number of bodies in a mechanism, `M` their total mass, and `m` the least.
const SUBSTEP_GROWTH: f32 = 0.3;
const LEAST_SUBSTEP_FACTOR: f32 = 4.0;
const MOST_SUBSTEP_FACTOR: f32 = 32.0;
/// In a flat scene, a lock counts if this much of its unit direction is left beside the other locks.
const INDEPENDENT: f32 = 1e-3;
/// Stands for infinite stiffness and damping.
const RIGID: f32 = 1e15;

/// Rapier's motors creep, so friction takes back up to this much slip, in metres or radians, at this share a step.
const MOST_SLIP: f64 = 1e-4;
const SLIP_GAIN: f64 = 0.2;

/// The places in [`Parts::handles`]. A rod counts as a spring.
const LOCKS_AND_LIMITS: usize = 0;
const SPRINGS: usize = 1;
const FRICTION: usize = 2;
const MOTORS: usize = 3;
const PART_COUNT: usize = 4;

/// The joints of rapier that make up one of ours.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Parts {
    handles: [Option<rapier::ImpulseJointHandle>; PART_COUNT],
    /// Where friction last held each coordinate.
    friction_anchors: [f64; Coordinate::COUNT],
}

/// A joint's rows, each with the feedforward force that is applied outside rapier.
type JointRows = Vec<(Row, f64)>;

fn part_of(row: &Row) -> usize {
    match row.law {
        Law::Lock if row.coordinate == Coordinate::Distance => SPRINGS,
        Law::Lock | Law::Limit { .. } => LOCKS_AND_LIMITS,
        Law::Spring { .. } => SPRINGS,
        Law::Drive { is_friction: true, .. } => FRICTION,
        Law::Drive { .. } => MOTORS,
    }
}

/// Coupled axes go by their first.
fn axis_of(coordinate: Coordinate) -> usize {
    match coordinate {
        Coordinate::Distance => 0,
        Coordinate::Swing => 4,
        other => other as usize,
    }
}

/// How many times the usual substeps joined bodies get. Rapier starts joints afresh in each, so a chain stretches
/// with its length, with the ratio of its masses, and with the square of the substep.
pub(super) fn substep_factor(model: &Model, states: &[JointState]) -> u32 {
    let is_dynamic =
        |body: &usize| model.bodies.get(*body).is_some_and(|body| body.motion == Motion::Dynamic);
    let mut sets = Sets::new(model.bodies.len());
    let pairs = model
        .attached_joints
        .iter()
        .zip(states)
        .filter(|(attached, state)| state.is_active && attached.bodies.iter().all(is_dynamic))
        .map(|(attached, _)| attached.bodies);
    pairs.for_each(|[first, second]| sets.join(first, second));
    let mut mechanisms = vec![(0.0, 0.0, f32::INFINITY); model.bodies.len()];
    for body in (0..model.bodies.len()).filter(is_dynamic) {
        let (count, total, lightest) = &mut mechanisms[sets.find(body)];
        let mass = model.inertias[body].mass;
        *count += 1.0;
        *total += mass;
        *lightest = lightest.min(mass);
    }
    let hardest =
        mechanisms.iter().map(|(count, total, lightest)| count * total / lightest).fold(0.0, f32::max);
    (SUBSTEP_GROWTH * hardest.sqrt()).clamp(LEAST_SUBSTEP_FACTOR, MOST_SUBSTEP_FACTOR) as u32
}

impl Impulse {
    fn solver_body(&self, model: &Model, body: usize) -> SolverBody {
        self.masses.get(body).map_or(SolverBody::WORLD, |body_mass| {
            self.state(body).solver_body(&body_mass.inertia, self.modes[body], model.is_flat)
        })
    }

    /// Brings rapier's joints up to date for a step, and applies the feedforward forces. Returns each joint's
    /// rows.
    pub(super) fn prepare_joints(&mut self, model: &Model, states: &[JointState]) -> Vec<JointRows> {
        let mut all = Vec::new();
        for (index, (attached, state)) in model.attached_joints.iter().zip(states).enumerate() {
            let solver_bodies = attached.bodies.map(|body| self.solver_body(model, body));
            let mut rows = Vec::new();
            if state.is_active {
                attached.kinematics(solver_bodies.each_ref()).rows(state, &mut rows);
            }
            for row in &mut rows {
                if let Law::Drive { speed, is_friction: true, .. } = &mut row.law {
                    let value = state.values[row.coordinate as usize];
                    let anchor = &mut self.joints[index].friction_anchors[row.coordinate as usize];
                    *anchor = anchor.clamp(value - MOST_SLIP, value + MOST_SLIP);
                    *speed =
                        SLIP_GAIN * (*anchor - value) / f64::from(self.physics.integration_parameters.dt);
                }
            }
            let joint_rows: JointRows =
                rows.into_iter().map(|row| (row, self.feedforward(&row, &solver_bodies))).collect();
            for part in 0..PART_COUNT {
                let is_needed = if part == LOCKS_AND_LIMITS {
                    state.is_active
                } else {
                    joint_rows.iter().any(|(row, _)| part_of(row) == part)
                };
                match self.joints[index].handles[part] {
                    None if is_needed => {
                        let [first, second] = attached.bodies.map(|body| self.handles[body]);
                        self.joints[index].handles[part] = Some(self.physics.insert_impulse_joint(
                            first,
                            second,
                            new_part(model, attached, part),
                        ));
                    }
                    Some(handle) if !is_needed => {
                        self.physics.remove_impulse_joint(handle);
                        self.joints[index].handles[part] = None;
                    }
                    _ => {}
                }
            }
            for (row, feedforward) in joint_rows
                .iter()
                .filter(|(row, _)| row.law != Law::Lock || row.coordinate == Coordinate::Distance)
            {
                if let Some(joint) = self.joints[index].handles[part_of(row)]
                    .and_then(|handle| self.physics.impulse_joints.get_mut(handle, false))
                {
                    set_row(&mut joint.data, model, attached, state, row, *feedforward);
                }
            }
            all.push(joint_rows);
        }
        for (row, feedforward) in all.iter().flatten().filter(|(_, feedforward)| *feedforward != 0.0) {
            for (body, DWrench { force, torque }) in row.axis.bodies.into_iter().zip(row.axis.jacobian.0) {
                self.body(body).add_force((*feedforward * force).as_vec3(), false);
                self.body(body).add_torque((*feedforward * torque).as_vec3(), false);
            }
        }
        all
    }

    /// Rapier solves a motor as if its joint had no locks, so one on a long lever would take thousands of
    /// iterations. This is the force that such a motor needs, as far as that is known before the step.
    fn feedforward(&self, row: &Row, solver_bodies: &[SolverBody; 2]) -> f64 {
        let Law::Drive { speed, strength, .. } = row.law else { return 0.0 };
        if ConstraintAxis::new(row.axis.bodies, row.raw_jacobian, solver_bodies.each_ref()).mobility()
            < LEVERED * row.axis.mobility()
        {
            return 0.0;
        }
        let dt = f64::from(self.physics.integration_parameters.dt);
        let coasting = [0, 1].map(|side| {
            let solver_body = &solver_bodies[side];

            let Some(body_mass) = self.masses.get(row.axis.bodies[side]) else { return solver_body.twist };
            let force = self.physics.gravity * body_mass.inertia.mass * f32::from(body_mass.feels_gravity);
            DTwist {
                linear: solver_body.twist.linear + dt * solver_body.inverse_mass * force.as_dvec3(),
                ..solver_body.twist
            }
        });
        ((speed - row.axis.jacobian.dot(coasting.each_ref())) / (dt * row.axis.mobility()))
            .clamp(-strength, strength)
    }

    /// Sums each joint's force and torque from rapier's impulses, and clears the feedforward forces.
    pub(super) fn read_joints(&mut self, model: &Model, states: &mut [JointState], all: &[JointRows]) {
        let per_impulse =
            f64::from(self.substeps_with_joints as f32 / self.physics.integration_parameters.dt);
        for ((parts, state), joint_rows) in self.joints.iter().zip(states).zip(all) {
            let mut sum = Jacobian::default();
            for (row, feedforward) in joint_rows {
                let Some(joint) =
                    parts.handles[part_of(row)].and_then(|handle| self.physics.impulse_joints.get(handle))
                else {
                    continue;
                };
                let axis = axis_of(row.coordinate);
                // Its impulses act on the first body, along rows that it has made orthogonal just as ours are.
                let (impulse, jacobian) = match row.law {
                    Law::Lock if part_of(row) == LOCKS_AND_LIMITS => {
                        (joint.impulses[axis] * if axis < 3 { 1.0 } else { 0.5 }, &row.axis.jacobian)
                    }
                    Law::Limit { is_upper } => (
                        -(joint.data.limits[axis].impulse * if is_upper { 1.0 } else { -1.0 }).max(0.0),
                        &row.axis.jacobian,
                    ),
                    _ => (joint.data.motors[axis].impulse, &row.raw_jacobian),
                };
                sum = sum
                    .plus(-f64::from(impulse) * per_impulse, jacobian)
                    .plus(*feedforward, &row.axis.jacobian);
            }
            state.force = sum.0[1].force.as_vec3();
            state.torque = sum.0[1].torque.as_vec3();
        }
        let joint_rows = all
            .iter()
            .flatten()
            .filter(|(_, feedforward)| *feedforward != 0.0)
            .flat_map(|(row, _)| row.axis.bodies);
        for body in joint_rows.filter(|&body| body < model.bodies.len() && self.modes[body] == Mode::Free) {
            let body = &mut self.physics.bodies[self.handles[body]];
            body.reset_forces(false);
            body.reset_torques(false);
        }
    }
}

/// A bit for each axis that rapier is to lock. In a flat tank those are only as many as the plane has room for: rapier would
/// divide by the rounding error that is left of the others.
fn locks(model: &Model, joint: &Joint) -> u8 {
    let is_locked = |axis: &usize| joint.freedoms[*axis].is_locked();
    if !model.is_flat {
        return (0..6).filter(is_locked).map(|axis| 1 << axis).sum();
    }
    // What each holds of motion along X, along Y and about Z.
    let holds = |axis: usize| {
        let direction = joint.rotation * Vec3::AXES[axis % 3];
        (axis, direction * if axis < 3 { Vec3::new(1.0, 1.0, 0.0) } else { Vec3::Z })
    };
    let mut left: Vec<_> = (0..6).filter(is_locked).map(holds).collect();
    let mut bits: u8 = 0;
    while let Some(&(axis, held)) = left
        .iter()
        .filter(|(_, direction)| direction.length() > INDEPENDENT)
        .max_by(|a, b| a.1.length().total_cmp(&b.1.length()))
    {
        for (_, direction) in &mut left {
            *direction = direction.reject_from(held);
        }
        bits |= 1 << axis;
    }
    bits
}

/// One part of a joint, with its frames and locks but no limits or motors yet.
fn new_part(model: &Model, attached: &AttachedJoint, part: usize) -> GenericJoint {
    let locked = if part == LOCKS_AND_LIMITS { locks(model, &attached.joint) } else { 0 };
    let mut joint = GenericJoint::new(JointAxesMask::from_bits_retain(locked));
    [joint.local_frame1, joint.local_frame2] = [0, 1].map(|side| {
        let LocalFrame { anchor, rotation } = attached.frames[side];
        let inertia = model.inertias.get(attached.bodies[side]);
        rapier::Pose::from_parts(
            anchor.as_vec3() + inertia.map_or(Vec3::ZERO, |inertia| inertia.centre),
            rotation.as_quat(),
        )
    });
    let is_limited =
        |freedom: &Freedom| !freedom.is_locked() && (freedom.least.is_finite() || freedom.most.is_finite());
    if attached.joint.freedoms.iter().any(is_limited) && !attached.joint.is_span() {
        joint.softness.natural_frequency = LIMIT_FREQUENCY / model.time_scale();
        joint.softness.damping_ratio = LIMIT_DAMPING;
    } else if model.has_branches {
        joint.softness.natural_frequency = BRANCH_FREQUENCY / model.time_scale();
        joint.softness.damping_ratio = BRANCH_DAMPING;
    }
    joint.contacts_enabled = attached.joint.collides;
    joint
}

/// Gives a part the limit or the motor that stands for one row.
fn set_row(
    joint: &mut GenericJoint,
    model: &Model,
    attached: &AttachedJoint,
    state: &JointState,
    row: &Row,
    feedforward: f64,
) {
    let axis = axis_of(row.coordinate);
    let freedom = attached.joint[row.coordinate];
    let value = state.values[row.coordinate as usize];
    let bit = JointAxesMask::from_bits_retain(1 << axis);
    let wraps = (3..6).contains(&(row.coordinate as usize));
    // From the present angle, which is first brought within one turn so that it keeps its precision.
    let turns = if wraps { (value / std::f64::consts::TAU).round() * std::f64::consts::TAU } else { 0.0 };
    let here = (value - turns) as f32;
    let window = if wraps { WINDOW } else { f32::MAX };
    let near = |angle: f32| ((f64::from(angle) - turns) as f32).clamp(here - window, here + window);
    joint.coupled_axes |= match row.coordinate {
        Coordinate::Distance => JointAxesMask::LIN_AXES,
        Coordinate::Swing => JointAxesMask::ANG_Y | JointAxesMask::ANG_Z,
        _ => JointAxesMask::empty(),
    };
    if let Law::Limit { .. } = row.law {
        let least = if row.coordinate == Coordinate::Swing { 0.0 } else { near(freedom.least) };
        joint.limit_axes |= bit;
        joint.limits[axis].min = least;
        joint.limits[axis].max = near(freedom.most);
        return;
    }
    joint.motor_axes |= bit;
    let motor = &mut joint.motors[axis];
    motor.model = MotorModel::ForceBased;
    match row.law {
        Law::Drive { speed, strength, .. } => {
            motor.target_vel = speed as f32;
            motor.damping = RIGID;
            motor.max_force = ((strength - feedforward.abs()) as f32).min(f32::MAX);
        }
        Law::Spring { .. } => {
            // A spring wound past the window is made stiffer to pull as hard.
            let stretch = ((value as f32 - freedom.rest).abs() / window).max(1.0);
            motor.target_pos = near(freedom.rest);
            motor.stiffness = stretch * freedom.stiffness;
            motor.damping = freedom.damping;
        }
        _ => {
            let rate = std::f32::consts::TAU * LIMIT_FREQUENCY / model.time_scale();
            motor.model = MotorModel::AccelerationBased;
            motor.target_pos = freedom.most;
            motor.stiffness = rate * rate;
            motor.damping = 2.0 * LIMIT_DAMPING * rate;
        }
    }
}
