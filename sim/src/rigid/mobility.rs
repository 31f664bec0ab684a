//! The degrees of freedom that joints leave, from the rank of their locks.

use std::collections::BTreeMap;

use glam::DVec3;

use super::Motion;
use super::attached_joint::AttachedJoint;
use super::rows::{DWrench, SolverBody};
use crate::frame::Frame;
use crate::rigid::Assembly;
use crate::sets::Sets;

/// Smaller entries of a lock's row are rounding in the 32-bit poses.
const NEGLIGIBLE_ENTRY: f64 = 1e-6;
/// Entries under this share of a row's largest are dropped after elimination, to keep the row sparse.
const NEGLIGIBLE_SHARE: f64 = 1e-9;
/// What is left of a lock after the others have been taken out, as a share of it, for it to count.
const INDEPENDENT: f64 = 1e-3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mobility {
    /// The dynamic bodies in the mechanism.
    pub bodies: usize,
    /// The ways that it can move, those as a whole included.
    pub freedoms: usize,
    /// Locks that only repeat others. They fight if the joints do not line up exactly.
    pub redundant: usize,
}

type SparseRow = BTreeMap<usize, f64>;

impl Mobility {
    /// The mobility of all that joints tie to `bodies`, at `frame` or else at the start. Limits, springs and motors take
    /// no freedom away.
    pub fn of(assembly: &Assembly, bodies: &[usize], frame: Option<&Frame>) -> Self {
        let is_dynamic =
            |body: usize| assembly.bodies.get(body).is_some_and(|body| body.motion == Motion::Dynamic);
        let holds = |(index, _): &(usize, _)| {
            frame.and_then(|frame| frame.joints.get(*index)).is_none_or(|joint| !joint.is_broken)
        };
        let attached_joints: Vec<AttachedJoint> = assembly
            .joints
            .iter()
            .enumerate()
            .filter(holds)
            .map(|(_, joint)| AttachedJoint::new(joint, assembly))
            .collect();
        let mut sets = Sets::new(assembly.bodies.len());
        attached_joints
            .iter()
            .filter(|attached| attached.bodies.into_iter().all(is_dynamic))
            .for_each(|attached| sets.join(attached.bodies[0], attached.bodies[1]));
        let wanted: std::collections::BTreeSet<usize> = bodies.iter().map(|&body| sets.find(body)).collect();
        let is_member: Vec<bool> = (0..=assembly.bodies.len())
            .map(|body| is_dynamic(body) && wanted.contains(&sets.find(body)))
            .collect();

        let solver_body = |index: usize| {
            let Some(body) = assembly.bodies.get(index) else { return SolverBody::WORLD };
            let pose = frame.map_or(body.pose, |frame| frame.bodies[index].pose);
            SolverBody {
                centre: pose.apply(body.centre()).as_dvec3(),
                rotation: pose.rotation.as_dquat(),
                ..SolverBody::WORLD
            }
        };
        // In a flat tank, bodies move along X and Y and turn about Z.
        let is_flat = assembly.is_flat;
        let columns = if is_flat { &[0, 1, 5][..] } else { &[0, 1, 2, 3, 4, 5] };
        let mut pivots = Vec::new();
        let mut locks = 0;
        for attached in
            attached_joints.iter().filter(|attached| attached.bodies.iter().any(|&body| is_member[body]))
        {
            let solver_bodies = attached.bodies.map(solver_body);
            let kinematics = attached.kinematics(solver_bodies.each_ref());
            let held = kinematics.locked().map(|coordinate| kinematics.lock(coordinate));
            for (_, jacobian) in held.chain(kinematics.meshing(&Default::default())) {
                let mut row = SparseRow::new();
                for (&body, DWrench { force, torque }) in
                    attached.bodies.iter().zip(jacobian.0).filter(|(body, _)| is_member[**body])
                {
                    let parts: [DVec3; 2] = [force, torque / f64::from(assembly.bodies[body].shape.reach())];
                    row.extend(
                        columns.iter().map(|&column| (6 * body + column, parts[column / 3][column % 3])),
                    );
                }
                row.retain(|_, value| value.abs() > NEGLIGIBLE_ENTRY);
                if !row.is_empty() {
                    locks += 1;
                    eliminate(row, &mut pivots);
                }
            }
        }
        let members = is_member.iter().filter(|is_member| **is_member).count();
        Self {
            bodies: members,
            freedoms: columns.len() * members - pivots.len(),
            redundant: locks - pivots.len(),
        }
    }
}

/// Gaussian elimination, a row at a time. Each pivot is a column, and a row that is 1 there.
fn eliminate(mut row: SparseRow, pivots: &mut Vec<(usize, SparseRow)>) {
    let largest = |row: &SparseRow| {
        row.iter().map(|(column, value)| (*column, *value)).max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))
    };
    let size = largest(&row).map_or(0.0, |(_, value)| value.abs());
    for (column, pivot) in pivots.iter() {
        if let Some(share) = row.remove(column) {
            pivot.iter().for_each(|(other, value)| *row.entry(*other).or_default() -= share * value);
        }
    }
    row.retain(|_, value| value.abs() > NEGLIGIBLE_SHARE * size);
    if let Some((column, value)) = largest(&row).filter(|(_, value)| value.abs() > INDEPENDENT * size) {
        row.remove(&column);
        row.values_mut().for_each(|other| *other /= value);
        pivots.push((column, row));
    }
}
