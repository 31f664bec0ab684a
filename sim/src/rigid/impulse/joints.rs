//! Our joints as rapier's. One of those has one motor on an axis, so friction, motors and springs each get
//! a joint of their own. Its angles wrap, so limits and springs are restated near the present angle at each step.

use glam::Vec3;
use rapier3d::prelude::{self as rapier, GenericJoint, JointAxesMask, MotorModel};
use serde::{Deserialize, Serialize};

use super::Impulse;
use crate::rigid::engine::{Engine, Mode, Model};
use crate::rigid::linkage::{JointState, Linkage};
use crate::rigid::rows::{Handle, Jacobian, Law, Mover, Row};
use crate::rigid::{Coordinate, Freedom, Joint, Motion};
use crate::sets::Sets;

/// How far to either side of the present angle rapier is told of, in radians.
const WINDOW: f32 = 1.5;
/// A motor that moves this many times more inertia through its joint's locks than by itself gets help.
const LEVERED: f64 = 1.5;
/// In Hz at the reference size. A rigid limit or rod chatters between substeps, so its force could not be read.
const LIMIT_FREQUENCY: f32 = 300.0;
/// The frequency and the damping ratio of locks among branches: stiff, but closing their errors over several substeps.
const BRANCH_SOFTNESS: [f32; 2] = [3000.0, 50.0];
/// Stands for infinite stiffness and damping.
const RIGID: f32 = 1e15;

/// Rapier's motors creep, so friction takes back up to this much slip, in metres or radians, at this share a step.
const MOST_SLIP: f64 = 1e-4;
const SLIP_GAIN: f64 = 0.2;

/// Locks and limits; springs; friction; motors. And where friction last held each coordinate.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Parts([Option<rapier::ImpulseJointHandle>; 4], [f64; Coordinate::COUNT]);

/// A joint's rows, each with the force that is applied outside rapier.
type Helped = Vec<(Row, f64)>;

fn part_of(row: &Row) -> usize {
    match row.law {
        Law::Lock if row.coordinate == Coordinate::Distance => 1,
        Law::Lock | Law::Limit { .. } => 0,
        Law::Spring { .. } => 1,
        Law::Drive { is_friction: true, .. } => 2,
        Law::Drive { .. } => 3,
    }
}

/// Coupled axes go by their first.
fn axis_of(coordinate: Coordinate) -> usize {
    match coordinate {
        Coordinate::Distance => 0,
        Coordinate::Swing => 4,
        plain => plain as usize,
    }
}

/// How many times the usual substeps joined bodies get. Rapier starts joints afresh in each, so a chain stretches
/// with its length, with the ratio of its masses, and with the square of the substep.
pub(super) fn substep_factor(model: &Model) -> u32 {
    let is_dynamic =
        |body: &usize| model.bodies.get(*body).is_some_and(|body| body.motion == Motion::Dynamic);
    let mut sets = Sets::new(model.bodies.len());
    let pairs =
        model.linkages.iter().map(|linkage| linkage.bodies).filter(|bodies| bodies.iter().all(is_dynamic));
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
    (0.3 * hardest.sqrt()).clamp(4.0, 32.0) as u32
}

impl Impulse {
    fn mover(&self, model: &Model, body: usize) -> Mover {
        self.loads.get(body).map_or(Mover::WORLD, |load| {
            self.state(body).mover(&load.inertia, self.modes[body], model.is_flat)
        })
    }

    pub(super) fn prepare_joints(&mut self, model: &Model, states: &[JointState]) -> Vec<Helped> {
        let mut all = Vec::new();
        for (index, (linkage, state)) in model.linkages.iter().zip(states).enumerate() {
            let movers = linkage.bodies.map(|body| self.mover(model, body));
            let mut rows = Vec::new();
            if state.is_active {
                linkage.stance(movers.each_ref()).rows(state, &mut rows);
            }
            for row in &mut rows {
                if let Law::Drive { speed, is_friction: true, .. } = &mut row.law {
                    let value = state.values[row.coordinate as usize];
                    let anchor = &mut self.joints[index].1[row.coordinate as usize];
                    *anchor = anchor.clamp(value - MOST_SLIP, value + MOST_SLIP);
                    *speed =
                        SLIP_GAIN * (*anchor - value) / f64::from(self.physics.integration_parameters.dt);
                }
            }
            let helped: Helped = rows.into_iter().map(|row| (row, self.help(&row, &movers))).collect();
            for part in 0..4 {
                let is_needed = if part == 0 {
                    state.is_active
                } else {
                    helped.iter().any(|(row, _)| part_of(row) == part)
                };
                match self.joints[index].0[part] {
                    None if is_needed => {
                        let [first, second] = linkage.bodies.map(|body| self.handles[body]);
                        self.joints[index].0[part] = Some(self.physics.insert_impulse_joint(
                            first,
                            second,
                            blank(model, linkage, part),
                        ));
                    }
                    Some(handle) if !is_needed => {
                        self.joints[index].0[part] = self.physics.remove_impulse_joint(handle).and(None)
                    }
                    _ => {}
                }
            }
            for (row, help) in helped
                .iter()
                .filter(|(row, _)| row.law != Law::Lock || row.coordinate == Coordinate::Distance)
            {
                if let Some(joint) = self.joints[index].0[part_of(row)]
                    .and_then(|handle| self.physics.impulse_joints.get_mut(handle, false))
                {
                    restate(&mut joint.data, model, linkage, state, (row, *help));
                }
            }
            all.push(helped);
        }
        for (row, help) in all.iter().flatten().filter(|(_, help)| *help != 0.0) {
            for (body, [force, torque]) in row.handle.bodies.into_iter().zip(row.handle.jacobian.0) {
                self.body(body).add_force((*help * force).as_vec3(), false);
                self.body(body).add_torque((*help * torque).as_vec3(), false);
            }
        }
        all
    }

    /// Rapier solves a motor as if its joint had no locks, so one on a long lever would take thousands of
    /// iterations. This is the force that such a motor needs, as far as that is known before the step.
    fn help(&self, row: &Row, movers: &[Mover; 2]) -> f64 {
        let Law::Drive { speed, strength, .. } = row.law else { return 0.0 };
        if Handle::new(row.handle.bodies, row.plain, movers.each_ref()).mobility()
            < LEVERED * row.handle.mobility()
        {
            return 0.0;
        }
        let dt = f64::from(self.physics.integration_parameters.dt);
        let coasting = [0, 1].map(|side| {
            let mover = &movers[side];
            let [velocity, spin] = movers[side].twist;
            let Some(load) = self.loads.get(row.handle.bodies[side]) else { return mover.twist };
            let force = self.physics.gravity * load.inertia.mass * f32::from(load.feels_gravity);
            [velocity + dt * mover.inverse_mass * force.as_dvec3(), spin]
        });
        ((speed - row.handle.jacobian.dot(coasting.each_ref())) / (dt * row.handle.mobility()))
            .clamp(-strength, strength)
    }

    pub(super) fn read_joints(&mut self, model: &Model, states: &mut [JointState], all: &[Helped]) {
        let per_impulse =
            f64::from(self.substeps_with_joints as f32 / self.physics.integration_parameters.dt);
        for ((parts, state), helped) in self.joints.iter().zip(states).zip(all) {
            let mut sum = Jacobian::default();
            for (row, help) in helped {
                let Some(joint) =
                    parts.0[part_of(row)].and_then(|handle| self.physics.impulse_joints.get(handle))
                else {
                    continue;
                };
                let axis = axis_of(row.coordinate);
                // Its impulses act on the first body, along rows that it has made orthogonal just as ours are.
                let (impulse, jacobian) = match row.law {
                    Law::Lock if part_of(row) == 0 => {
                        (joint.impulses[axis] * if axis < 3 { 1.0 } else { 0.5 }, &row.handle.jacobian)
                    }
                    Law::Limit { is_upper } => (
                        -(joint.data.limits[axis].impulse * if is_upper { 1.0 } else { -1.0 }).max(0.0),
                        &row.handle.jacobian,
                    ),
                    _ => (joint.data.motors[axis].impulse, &row.plain),
                };
                sum = sum.plus(-f64::from(impulse) * per_impulse, jacobian).plus(*help, &row.handle.jacobian);
            }
            [state.force, state.torque] = sum.0[1].map(|part| part.as_vec3());
        }
        let helped =
            all.iter().flatten().filter(|(_, help)| *help != 0.0).flat_map(|(row, _)| row.handle.bodies);
        for body in helped.filter(|&body| body < model.bodies.len() && self.modes[body] == Mode::Free) {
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
    while let Some(&(axis, held)) =
        left.iter().filter(|own| own.1.length() > 1e-3).max_by(|a, b| a.1.length().total_cmp(&b.1.length()))
    {
        left.iter_mut().for_each(|own| own.1 = own.1.reject_from(held));
        bits |= 1 << axis;
    }
    bits
}

fn blank(model: &Model, linkage: &Linkage, part: usize) -> GenericJoint {
    let locked = if part == 0 { locks(model, &linkage.joint) } else { 0 };
    let mut joint = GenericJoint::new(JointAxesMask::from_bits_retain(locked));
    [joint.local_frame1, joint.local_frame2] = [0, 1].map(|side| {
        let (anchor, rotation) = linkage.frames[side];
        let inertia = model.inertias.get(linkage.bodies[side]);
        rapier::Pose::from_parts(
            anchor.as_vec3() + inertia.map_or(Vec3::ZERO, |inertia| inertia.centre),
            rotation.as_quat(),
        )
    });
    let is_limited =
        |freedom: &Freedom| !freedom.is_locked() && (freedom.least.is_finite() || freedom.most.is_finite());
    if linkage.joint.freedoms.iter().any(is_limited) && !linkage.joint.is_span() {
        joint.softness.natural_frequency = LIMIT_FREQUENCY / model.slowness();
        joint.softness.damping_ratio = 2.0;
    } else if model.has_branches {
        joint.softness.natural_frequency = BRANCH_SOFTNESS[0] / model.slowness();
        joint.softness.damping_ratio = BRANCH_SOFTNESS[1];
    }
    joint.contacts_enabled = linkage.joint.collides;
    joint
}

fn restate(
    joint: &mut GenericJoint,
    model: &Model,
    linkage: &Linkage,
    state: &JointState,
    (row, help): (&Row, f64),
) {
    let axis = axis_of(row.coordinate);
    let freedom = linkage.joint[row.coordinate];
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
            motor.max_force = ((strength - help.abs()) as f32).min(f32::MAX);
        }
        Law::Spring { .. } => {
            // A spring wound past the window is made stiffer to pull as hard.
            let stretch = ((value as f32 - freedom.rest).abs() / window).max(1.0);
            motor.target_pos = near(freedom.rest);
            motor.stiffness = stretch * freedom.stiffness;
            motor.damping = freedom.damping;
        }
        _ => {
            let rate = std::f32::consts::TAU * LIMIT_FREQUENCY / model.slowness();
            motor.model = MotorModel::AccelerationBased;
            motor.target_pos = freedom.most;
            motor.stiffness = rate * rate;
            motor.damping = 4.0 * rate;
        }
    }
}
