//! Coulomb's disc, as two bounded rows that are turned to face the way it pushes.

use super::{Constraint, FIRMNESS, Island, Role, SpatialVector};

/// Friction has settled once its impulses change by less than this share of their bounds.
const SETTLED: f64 = 0.01;

impl Island {
    /// Sets a friction row's bounds from its contact's impulse. Returns the bound, and by how much it changed if that matters.
    pub(super) fn limit_rubbing(&mut self, at: usize) -> (f64, f64) {
        let Role::FrictionRow(.., press, friction) = self.rows[at].role else { return (0.0, 0.0) };
        let most = friction * self.rows[press].impulse;
        let row = &mut self.rows[at];
        let change = if row.holds() && row.impulse.abs() < most { 0.0 } else { (most - row.bounds[1]).abs() };
        if !row.holds() {
            row.impulse = most.copysign(row.impulse) * f64::from(row.bounds[1] > 0.0);
        }
        row.bounds = [-most, most];
        row.impulse = row.impulse.clamp(-most, most);
        (most, change)
    }

    /// Updates all friction for bodies that move at `twists`. Returns whether it has settled.
    pub(super) fn stagger(&mut self, twists: &[SpatialVector]) -> bool {
        let limits: Vec<_> = (0..self.rows.len()).map(|at| self.limit_rubbing(at)).collect();
        let is_pair = |a: &Constraint, b: &Constraint| matches!((a.role, b.role), (Role::FrictionRow(first, ..), Role::FrictionRow(second, ..)) if first == second);
        let turned = self.rows.chunk_by_mut(is_pair).map(|rows| match rows {
            [along, across] => face([along, across], twists),
            _ => 0.0,
        });
        turned.sum::<f64>() + limits.iter().map(|(most, change)| change - SETTLED * most).sum::<f64>() <= 0.0
    }
}

/// Turns the first row toward the impulse, or against the slip. Returns how far the impulse was from the disc's.
fn face([along, across]: [&mut Constraint; 2], twists: &[SpatialVector]) -> f64 {
    let most = along.bounds[1];
    let impulse = glam::dvec2(along.impulse, across.impulse);
    let slip = glam::dvec2(along.goal - along.rate(twists), across.goal - across.rate(twists));
    let wanted = impulse + slip * along.stiffness / FIRMNESS;
    let Some(way) = wanted.try_normalize() else { return 0.0 };
    let cos = way.x;
    let sin = way.y;
    for ((_, a), (_, b)) in along.ends.iter_mut().zip(&mut across.ends) {
        (*a, *b) = (*a * cos + *b * sin, *b * cos - *a * sin);
    }
    if let (Role::FrictionRow(_, a, ..), Role::FrictionRow(_, b, ..)) = (&mut along.role, &mut across.role) {
        (*a, *b) = (*a * cos + *b * sin, *b * cos - *a * sin);
    }
    (along.goal, across.goal) = (along.goal * cos + across.goal * sin, across.goal * cos - along.goal * sin);
    // A contact that slides resists a change of direction only as much as that turns its friction.
    let slides = wanted.length() > most && slip.dot(way) > 0.0;
    let speed = slip.dot(way);
    across.stiffness =
        along.stiffness * if slides { (most / speed / along.stiffness).clamp(1e-12, 1.0) } else { 1.0 };
    across.multiplier = (across.stiffness == along.stiffness).then_some(0.0);
    along.impulse = if slides { most } else { impulse.dot(way).clamp(-most, most) };
    across.impulse = 0.0;
    if slides { impulse.distance(most * way) } else { 0.0 }
}
