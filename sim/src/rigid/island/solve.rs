//! An island's response to impulses.
//!
//! The twists `v` and the rows' impulses `λ` solve
//!
//! ```text
//!   M v = p + Σ Jᵢᵀ λᵢ,    λᵢ = clamp(μᵢ + kᵢ (bᵢ − Jᵢ v), lowᵢ, highᵢ)
//! ```
//!
//! `M` is the mass matrix, and `p` the momenta with gravity's and the fluid's impulses. A row has the
//! Jacobian `J`, the goal `b`, the stiffness `k` and the multiplier `μ`. This is the least kinetic energy
//! under the contacts and joints, by an augmented Lagrangian. Newton's method finds `v`, and an outer loop
//! sets `μ ← λ`. Friction's bounds come from the last normal impulses, and are staggered with that solve
//! until they converge (Takahashi and Batty 2020).

use rapier3d::na::{DMatrix, Matrix6};

use super::skyline::Skyline;
use super::{Constraint, Island, SpatialVector};

/// The stiffness of a rigid row without bounds, in units of its effective mass.
const STIFFNESS: f64 = 1e6;
/// The stiffness of a rigid row with bounds, which has a multiplier too. Any stiffer, Newton's method would
/// find one active row at a time.
pub(super) const BOUNDED_STIFFNESS: f64 = 200.0;
/// The Gauss-Seidel sweeps that guess which rows are active.
const SWEEPS: u32 = 8;
const MOST_OUTER_ITERATIONS: u32 = 6;
const MOST_NEWTON_STEPS: u32 = 16;
/// The halvings of the line search.
const BISECTIONS: u32 = 20;
/// The multipliers have converged once they change by less than this share of what would stop the bodies.
const MULTIPLIER_TOLERANCE: f64 = 1e-5;

impl Island {
    /// Sets the twists that the step ends with, given a fluid's impulse on each member.
    pub(crate) fn respond(&mut self, impulses: &[SpatialVector]) {
        self.has_responded = true;
        let momenta: Vec<SpatialVector> = self
            .momenta
            .iter()
            .zip(impulses)
            .map(|(momentum, impulse)| self.in_plane(momentum + impulse))
            .collect();
        let masses = self.masses_in_plane();
        let approach = if self.is_constrained() { self.guess_active_rows(&masses, &momenta) } else { 0.0 };
        for iteration in 1..=MOST_OUTER_ITERATIONS {
            self.rows.iter_mut().for_each(|row| row.multiplier = row.multiplier.map(|_| row.impulse));
            self.minimise(&masses, &momenta);
            let has_converged = |row: &Constraint| {
                row.multiplier.is_none_or(|old| {
                    (row.impulse - old).abs() <= MULTIPLIER_TOLERANCE * approach * row.stiffness
                })
            };
            if iteration == MOST_OUTER_ITERATIONS
                || self.rows.iter().all(has_converged) & self.update_friction(&self.twists.clone())
            {
                break;
            }
        }
    }

    /// Projected Gauss-Seidel, to guess which rows are active. Returns the fastest that any would be broken without that.
    fn guess_active_rows(&mut self, masses: &[Matrix6<f64>], momenta: &[SpatialVector]) -> f64 {
        let inverses: Vec<_> = masses.iter().map(|mass| mass.try_inverse().unwrap_or_default()).collect();
        let mut twists: Vec<SpatialVector> =
            inverses.iter().zip(momenta).map(|(inverse, momentum)| inverse * momentum).collect();
        let push = |twists: &mut [SpatialVector], row: &Constraint, impulse: f64| {
            row.ends
                .iter()
                .for_each(|(member, gradient)| twists[*member] += inverses[*member] * gradient * impulse);
        };
        let mobility = |row: &Constraint| -> f64 {
            row.ends.iter().map(|(member, gradient)| gradient.dot(&(inverses[*member] * gradient))).sum()
        };
        let mobilities: Vec<f64> = self.rows.iter().map(|row| mobility(row).max(1e-300)).collect();
        let violation = |row: &Constraint| (row.goal - row.rate(&twists)).max(0.0);
        let approach = self.rows.iter().map(violation).fold(0.0, f64::max);
        // A joint's rows act on its bodies' whole mass, however easily they turn.
        let heaviest = masses.iter().map(|mass| mass[(0, 0)]).fold(0.0, f64::max);
        for (row, mobility) in self.rows.iter_mut().zip(&mobilities) {
            if row.stiffness == f64::INFINITY {
                let lightest =
                    row.ends.iter().map(|(member, _)| masses[*member][(0, 0)]).fold(heaviest, f64::min);
                row.multiplier = row.bounds[0].is_finite().then_some(0.0);
                let times = if row.multiplier.is_some() { BOUNDED_STIFFNESS } else { STIFFNESS };
                row.stiffness = times * (heaviest / lightest).sqrt() / mobility;
            }
            push(&mut twists, row, row.impulse);
        }
        for at in (0..SWEEPS).flat_map(|_| 0..mobilities.len()) {
            self.bound_friction(at);
            let row = &mut self.rows[at];
            let compliance = if row.multiplier.is_some() { 0.0 } else { row.stiffness.recip() };
            let short = row.goal - row.rate(&twists) - row.impulse * compliance;
            let impulse =
                (row.impulse + short / (mobilities[at] + compliance)).clamp(row.bounds[0], row.bounds[1]);
            push(&mut twists, row, impulse - row.impulse);
            row.impulse = impulse;
        }
        self.update_friction(&twists);
        approach
    }

    /// Factors `M + Σ k JᵀJ` over the active rows. The stiffness of those that have a multiplier is
    /// multiplied by `boost`.
    fn factor(&self, masses: &[Matrix6<f64>], boost: f64) -> Skyline {
        let mut firsts: Vec<usize> = (0..masses.len()).collect();
        for row in self.rows.iter().filter(|row| row.is_active()) {
            if let [(a, _), (b, _)] = row.ends[..] {
                firsts[a.max(b)] = firsts[a.max(b)].min(a.min(b));
            }
        }
        let mut matrix = Skyline::new(&firsts);
        masses.iter().enumerate().for_each(|(member, mass)| matrix.add([member; 2], *mass));
        for row in self.rows.iter().filter(|row| row.is_active()) {
            let stiffness = row.stiffness * row.multiplier.map_or(1.0, |_| boost);
            for (member, gradient) in &row.ends {
                for (other, other_gradient) in row.ends.iter().filter(|(other, _)| other <= member) {
                    matrix.add([*member, *other], gradient * stiffness * other_gradient.transpose());
                }
            }
        }
        matrix.factor();
        matrix
    }

    /// The twists if the active rows stay active, and the others keep their impulses.
    fn solve_linear(&self, masses: &[Matrix6<f64>], momenta: &[SpatialVector]) -> Vec<SpatialVector> {
        let mut known = momenta.to_vec();
        for row in &self.rows {
            let at_rest = row.multiplier.unwrap_or(0.0) + row.stiffness * row.goal;
            for (member, gradient) in &row.ends {
                known[*member] += gradient * if row.is_active() { at_rest } else { row.impulse };
            }
        }
        self.factor(masses, 1.0).solve(&mut known);
        known
    }

    /// Newton's method for the present multipliers and bounds. It ends once no row changes between active and
    /// bounded.
    fn minimise(&mut self, masses: &[Matrix6<f64>], momenta: &[SpatialVector]) {
        for step in 0..MOST_NEWTON_STEPS {
            let full = self.solve_linear(masses, momenta);
            let is_unchanged = |row: &Constraint| {
                let impulse = row.impulse_at(row.rate(&full));
                if row.is_active() {
                    row.bounds[0] < impulse && impulse < row.bounds[1]
                } else {
                    impulse == row.impulse
                }
            };
            let is_solved = self.rows.iter().all(is_unchanged);
            let share = if step == 0 || is_solved { 1.0 } else { self.line_search(masses, momenta, &full) };
            self.twists.iter_mut().zip(&full).for_each(|(twist, full)| *twist += (full - *twist) * share);
            self.rows.iter_mut().for_each(|row| row.impulse = row.impulse_at(row.rate(&self.twists)));
            if is_solved {
                return;
            }
        }
    }

    /// How far toward the twists `full` the energy is least, by bisection on its derivative.
    fn line_search(&self, masses: &[Matrix6<f64>], momenta: &[SpatialVector], full: &[SpatialVector]) -> f64 {
        let way: Vec<SpatialVector> = full.iter().zip(&self.twists).map(|(to, from)| to - from).collect();
        let mut start = 0.0;
        let mut curvature = 0.0;
        for member in 0..way.len() {
            start += way[member].dot(&(masses[member] * self.twists[member] - momenta[member]));
            curvature += way[member].dot(&(masses[member] * way[member]));
        }
        let rates: Vec<_> = self.rows.iter().map(|row| (row.rate(&self.twists), row.rate(&way))).collect();
        let derivative = |share: f64| {
            let rows = self.rows.iter().zip(&rates);
            let pushed: f64 =
                rows.map(|(row, (rate, change))| change * row.impulse_at(rate + share * change)).sum();
            start + share * curvature - pushed
        };
        let mut low = 0.0;
        let mut high = 1.0;
        for _ in 0..BISECTIONS {
            let middle = 0.5 * (low + high);
            if derivative(middle) < 0.0 {
                low = middle;
            } else {
                high = middle;
            }
        }
        high
    }

    /// How the twists of `members` change with impulses on them, as of the last response.
    pub(crate) fn mobility(&self, members: &[usize]) -> DMatrix<f64> {
        let free = self.in_plane(SpatialVector::repeat(1.0));
        let size = 6 * members.len();
        let mut matrix = DMatrix::zeros(size, size);
        let factor = self.factor(&self.masses_in_plane(), STIFFNESS / BOUNDED_STIFFNESS);
        for column in 0..size {
            let mut values = vec![SpatialVector::zeros(); self.members.len()];
            values[members[column / 6]][column % 6] = free[column % 6];
            factor.solve(&mut values);
            (0..size).for_each(|row| matrix[(row, column)] = values[members[row / 6]][row % 6]);
        }
        matrix
    }
}
