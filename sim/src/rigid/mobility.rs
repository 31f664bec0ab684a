//! The degrees of freedom that joints leave, from the rank of their locks.

use std::collections::BTreeMap;

use glam::DVec3;

use super::Motion;
use super::linkage::Linkage;
use super::rows::Mover;
use crate::frame::Frame;
use crate::rigid::Assembly;
use crate::sets::Sets;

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
    /// Of all that joints tie to `bodies`, at `frame` or else at the start. Limits, springs and motors take
    /// no freedom away.
    pub fn of(assembly: &Assembly, bodies: &[usize], frame: Option<&Frame>) -> Self {
        let is_dynamic =
            |body: usize| assembly.bodies.get(body).is_some_and(|body| body.motion == Motion::Dynamic);
        let holds = |(index, _): &(usize, _)| {
            frame.and_then(|frame| frame.joints.get(*index)).is_none_or(|joint| !joint.is_broken)
        };
        let linkages: Vec<Linkage> = assembly
            .joints
            .iter()
            .enumerate()
            .filter(holds)
            .map(|(_, joint)| Linkage::new(joint, assembly))
            .collect();
        let mut sets = Sets::new(assembly.bodies.len());
        linkages
            .iter()
            .filter(|linkage| linkage.bodies.into_iter().all(is_dynamic))
            .for_each(|linkage| sets.join(linkage.bodies[0], linkage.bodies[1]));
        let wanted: std::collections::BTreeSet<usize> = bodies.iter().map(|&body| sets.find(body)).collect();
        let is_member: Vec<bool> = (0..=assembly.bodies.len())
            .map(|body| is_dynamic(body) && wanted.contains(&sets.find(body)))
            .collect();

        let mover = |index: usize| {
            let Some(body) = assembly.bodies.get(index) else { return Mover::WORLD };
            let pose = frame.map_or(body.pose, |frame| frame.bodies[index].pose);
            Mover {
                centre: pose.apply(body.centre()).as_dvec3(),
                rotation: pose.rotation.as_dquat(),
                ..Mover::WORLD
            }
        };
        // In a flat tank, bodies move along X and Y and turn about Z.
        let is_flat = assembly.is_flat;
        let columns = if is_flat { &[0, 1, 5][..] } else { &[0, 1, 2, 3, 4, 5] };
        let mut pivots = Vec::new();
        let mut locks = 0;
        for linkage in linkages.iter().filter(|linkage| linkage.bodies.iter().any(|&body| is_member[body])) {
            let movers = linkage.bodies.map(mover);
            let stance = linkage.stance(movers.each_ref());
            for coordinate in stance.locked() {
                let jacobian = stance.lock(coordinate).1;
                let mut row = SparseRow::new();
                for (&body, [shift, turn]) in
                    linkage.bodies.iter().zip(jacobian.0).filter(|(body, _)| is_member[**body])
                {
                    let parts: [DVec3; 2] = [shift, turn / f64::from(assembly.bodies[body].shape.reach())];
                    row.extend(
                        columns.iter().map(|&column| (6 * body + column, parts[column / 3][column % 3])),
                    );
                }
                row.retain(|_, value| value.abs() > 1e-6);
                locks += usize::from(!row.is_empty());
                eliminate(row, &mut pivots);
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
    row.retain(|_, value| value.abs() > 1e-9 * size);
    if let Some((column, value)) = largest(&row).filter(|(_, value)| value.abs() > INDEPENDENT * size) {
        row.remove(&column);
        row.values_mut().for_each(|other| *other /= value);
        pivots.push((column, row));
    }
}
