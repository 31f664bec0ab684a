//! Coulomb's disc, as two bounded rows that are turned to face the way it pushes.

use std::ops::{Add, Mul, Sub};

use glam::DVec2;

use super::solve::BOUNDED_STIFFNESS;
use super::{Constraint, Island, Role, SpatialVector};

/// The row across a sliding contact keeps at least this share of its stiffness.
const LEAST_SIDE_STIFFNESS: f64 = 1e-12;
/// Friction has converged once its impulses change by less than this share of their bounds.
const FRICTION_TOLERANCE: f64 = 0.01;

impl Island {
    /// Sets a friction row's bounds from its contact's normal impulse. Returns the bound, and by how much it
    /// changed if that matters.
    pub(super) fn bound_friction(&mut self, at: usize) -> (f64, f64) {
        let Role::Friction { normal_row, coefficient, .. } = self.rows[at].role else { return (0.0, 0.0) };
        let most = coefficient * self.rows[normal_row].impulse;
        let row = &mut self.rows[at];
        let change =
            if row.is_active() && row.impulse.abs() < most { 0.0 } else { (most - row.bounds[1]).abs() };
        if !row.is_active() {
            row.impulse = most.copysign(row.impulse) * f64::from(row.bounds[1] > 0.0);
        }
        row.bounds = [-most, most];
        row.impulse = row.impulse.clamp(-most, most);
        (most, change)
    }

    /// Updates all friction for bodies that move at `twists`. Returns whether it has converged.
    pub(super) fn update_friction(&mut self, twists: &[SpatialVector]) -> bool {
        let limits: Vec<_> = (0..self.rows.len()).map(|at| self.bound_friction(at)).collect();
        let contact_of = |row: &Constraint| match row.role {
            Role::Friction { contact, is_torque, .. } => Some((contact, is_torque)),
            _ => None,
        };
        let is_pair =
            |a: &Constraint, b: &Constraint| contact_of(a).is_some() && contact_of(a) == contact_of(b);
        let turned = self.rows.chunk_by_mut(is_pair).map(|rows| match rows {
            [along, across] => align_tangents([along, across], twists),
            _ => 0.0,
        });
        turned.sum::<f64>()
            + limits.iter().map(|(most, change)| change - FRICTION_TOLERANCE * most).sum::<f64>()
            <= 0.0
    }
}

/// Turns the first row toward the impulse, or against the slip. Returns how far the impulse was from the disc's.
fn align_tangents([along, across]: [&mut Constraint; 2], twists: &[SpatialVector]) -> f64 {
    let most = along.bounds[1];
    let impulse = glam::dvec2(along.impulse, across.impulse);
    let slip = glam::dvec2(along.goal - along.rate(twists), across.goal - across.rate(twists));
    let wanted = impulse + slip * along.stiffness / BOUNDED_STIFFNESS;
    let Some(way) = wanted.try_normalize() else { return 0.0 };
    for ((_, a), (_, b)) in along.ends.iter_mut().zip(&mut across.ends) {
        rotate(a, b, way);
    }
    if let (Role::Friction { direction: a, .. }, Role::Friction { direction: b, .. }) =
        (&mut along.role, &mut across.role)
    {
        rotate(a, b, way);
    }
    rotate(&mut along.goal, &mut across.goal, way);
    // A contact that slides resists a change of direction only as much as that turns its friction.
    let slides = wanted.length() > most && slip.dot(way) > 0.0;
    let speed = slip.dot(way);
    across.stiffness = along.stiffness
        * if slides { (most / speed / along.stiffness).clamp(LEAST_SIDE_STIFFNESS, 1.0) } else { 1.0 };
    across.multiplier = (across.stiffness == along.stiffness).then_some(0.0);
    along.impulse = if slides { most } else { impulse.dot(way).clamp(-most, most) };
    across.impulse = 0.0;
    if slides { impulse.distance(most * way) } else { 0.0 }
}

/// Turns a pair of values that belong to two perpendicular rows, so that the first lies along the unit vector `way`.
fn rotate<T>(along: &mut T, across: &mut T, way: DVec2)
where
    T: Copy + Add<Output = T> + Sub<Output = T> + Mul<f64, Output = T>,
{
    let turned = *along * way.x + *across * way.y;
    *across = *across * way.x - *along * way.y;
    *along = turned;
}
