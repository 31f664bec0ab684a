//! A fluid's linear solve, as the coupling methods see it.

use crate::error::Error;
use crate::rigid::{Twist, Wrench};

/// A fluid that can be solved many times in one substep, for other motions of its obstacles. All is in its own units.
pub(crate) trait FluidSystem {
    /// Its impulses on obstacles that move as they are set to, but for what `blocks` let those do. `precision` is a
    /// share of its usual tolerance.
    fn solve(&mut self, blocks: &[MobilityBlock], precision: f32) -> Result<SolveResult, Error>;

    fn twist(&self, obstacle: usize) -> Twist;

    fn set_twist(&mut self, obstacle: usize, twist: Twist);

    /// The fluid and the bodies agree once their surfaces' speeds differ by less than this.
    fn speed_tolerance(&self) -> f64;

    /// Whether the step fails if those speeds still differ by so much at the end.
    fn fails_at(&self, _speed: f32) -> bool {
        false
    }

    /// Notes by how much those speeds still differ at the end.
    fn report_residual(&mut self, speed: f32);
}

/// How some obstacles' twists change with impulses on them.
#[derive(Clone, PartialEq)]
pub struct MobilityBlock {
    pub obstacles: Vec<usize>,
    /// Symmetric, with six rows for each of them.
    pub matrix: Vec<f32>,
}

impl MobilityBlock {
    /// The change in the twist of the block's obstacle `to`, for an impulse on its obstacle `from`.
    pub(crate) fn response(&self, to: usize, from: usize, impulse: Wrench) -> Twist {
        let row = |row: usize| &self.matrix[(6 * to + row) * 6 * self.obstacles.len() + 6 * from..][..6];
        Twist::from_array(std::array::from_fn(|at| {
            row(at).iter().zip(impulse.to_array()).map(|(a, b)| a * b).sum()
        }))
    }

    /// Each obstacle with the change in its twist, given the `impulse` on each.
    pub(crate) fn respond(&self, impulse: impl Fn(usize) -> Wrench) -> impl Iterator<Item = (usize, Twist)> {
        let impulses: Vec<Wrench> = self.obstacles.iter().map(|&obstacle| impulse(obstacle)).collect();
        self.obstacles.iter().enumerate().map(move |(to, &obstacle)| {
            let parts = impulses.iter().enumerate().map(|(from, impulse)| self.response(to, from, *impulse));
            (obstacle, parts.fold(Twist::default(), |sum, part| sum.plus(1.0, part)))
        })
    }
}

pub struct SolveResult {
    /// The impulse on each obstacle. Without blocks, a device may leave them zero until a frame is to show them.
    pub impulses: Vec<Wrench>,
    /// For each sealed region whose pressure was left free, the impulse on each obstacle of a unit more of it.
    pub sealed: Vec<Vec<Wrench>>,
}
