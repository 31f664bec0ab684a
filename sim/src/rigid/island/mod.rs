//! Bodies that touch or are joined, as the liquid's solve sees them: their velocities at the end of a step as a
//! function of its impulses, and the slope of that function.
//!
//! The velocities minimise kinetic energy under the contacts and joints, each a row with a bounded impulse. Newton's
//! method finds them for an augmented Lagrangian. Friction's bounds come from the last normal impulses, and are
//! staggered with that solve until they settle (Takahashi and Batty 2020).

mod friction;
mod gather;
mod skyline;

use glam::{DVec3, Vec3};
use rapier3d::na::{DMatrix, Matrix3, Matrix6, Vector3};
use serde::{Deserialize, Serialize};

pub use gather::CoupledBody;
use skyline::Skyline;

use super::{SpatialVector, Twist, Wrench};

/// How many times harder it is to move a rigid row than the bodies that it holds.
const STIFFNESS: f64 = 1e6;
/// The same for a row with bounds, beside its multiplier. Any firmer, Newton's method would find one row at a time.
const FIRMNESS: f64 = 200.0;
const SWEEPS: u32 = 8;
const MOST_STAGGERS: u32 = 6;
const MOST_NEWTON_STEPS: u32 = 16;
/// The multipliers have settled once they change by less than this share of what would stop the bodies.
const HELD: f64 = 1e-5;

/// What a contact hands on to the next step's.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct CachedContact {
    pub pair: [usize; 2],
    pub point: DVec3,
    pub normal: DVec3,
    /// On the second body.
    pub force: DVec3,
    /// How fast the bodies closed before the solve.
    approach: f64,
}

#[derive(Clone, Copy)]
enum Role {
    /// With the force and torque on the joint's second body for a unit impulse.
    Joint(usize, SpatialVector),
    /// Of a grip, along a direction.
    NormalRow(usize, DVec3),
    /// Likewise, with the row that presses and Coulomb's coefficient.
    FrictionRow(usize, DVec3, usize, f64),
}

struct Constraint {
    /// The members that it acts on, and how its rate changes with their twists.
    ends: Vec<(usize, SpatialVector)>,
    /// The rate that it is after.
    goal: f64,
    /// The impulse for a unit of rate short of that; infinite for a rigid row, until the masses are known.
    stiffness: f64,
    bounds: [f64; 2],
    /// Of a rigid row with bounds: its impulse at the goal.
    multiplier: Option<f64>,
    impulse: f64,
    role: Role,
}

impl Constraint {
    fn rate(&self, twists: &[SpatialVector]) -> f64 {
        self.ends.iter().map(|(member, slope)| slope.dot(&twists[*member])).sum()
    }

    fn impulse_at(&self, rate: f64) -> f64 {
        (self.multiplier.unwrap_or(0.0) + self.stiffness * (self.goal - rate))
            .clamp(self.bounds[0], self.bounds[1])
    }

    /// Whether its impulse is off its bounds, so that it holds its rate.
    fn holds(&self) -> bool {
        self.bounds[0] < self.impulse && self.impulse < self.bounds[1]
    }
}

#[derive(Default)]
pub struct Island {
    /// By their places in the scene.
    pub members: Vec<usize>,
    /// As of the last response; before any, as they start the step.
    pub(crate) twists: Vec<SpatialVector>,
    start_twists: Vec<SpatialVector>,
    has_responded: bool,
    masses: Vec<Matrix6<f64>>,
    /// What they would end the step with, with no liquid, contact or joint.
    momenta: Vec<SpatialVector>,
    rows: Vec<Constraint>,
    grips: Vec<CachedContact>,
    is_flat: bool,
}

impl Island {
    /// A member's, as of the last response. Before any, it is the one that the member starts the step with.
    pub fn twist(&self, member: usize) -> Twist {
        Twist::from_column(&self.twists[member])
    }

    /// Sets the twists that the step ends with, given a fluid's whole impulse on each body. It may be called again.
    pub fn respond_to(&mut self, impulse_on: impl Fn(usize) -> Wrench) {
        let impulses: Vec<_> = self.members.iter().map(|&body| impulse_on(body).to_column()).collect();
        self.respond(&impulses);
    }

    /// Adds an impulse that every later response includes.
    pub(crate) fn add_impulse(&mut self, member: usize, impulse: Wrench) {
        self.momenta[member] += impulse.to_column();
    }

    /// Keeps what one fluid has done, so that the next one's impulses add to it: the momenta become `M v − Jᵀ λ`, for
    /// the twists `v` and the rows' impulses `λ` of the last response.
    pub(crate) fn keep_response(&mut self) {
        if !std::mem::take(&mut self.has_responded) {
            return;
        }
        self.momenta =
            self.masses_in_plane().iter().zip(&self.twists).map(|(mass, twist)| mass * twist).collect();
        for row in &self.rows {
            for (member, slope) in &row.ends {
                self.momenta[*member] -= slope * row.impulse;
            }
        }
        self.twists.clone_from(&self.start_twists);
    }

    /// Lets gravity, contacts and joints act, if the last fluid gave it no impulse after all.
    pub(crate) fn respond_if_untouched(&mut self) {
        if !self.has_responded {
            self.respond_to(|_| Wrench::default());
        }
    }

    /// Adds a point of `mass` at `lever` from a member's centre, which brings `momentum` with it.
    pub(crate) fn attach(&mut self, member: usize, lever: Vec3, mass: f32, momentum: Vec3) {
        let [lever, momentum] = [lever, momentum].map(|vector| Vector3::from(vector.as_dvec3().to_array()));
        let mut motion = rapier3d::na::Matrix3x6::zeros();
        motion.fixed_columns_mut::<3>(0).copy_from(&Matrix3::identity());
        motion.fixed_columns_mut::<3>(3).copy_from(&-lever.cross_matrix());
        self.masses[member] += motion.transpose() * motion * f64::from(mass);
        self.momenta[member] += motion.transpose() * momentum;
    }

    /// Adds `mass` that is spread as a member's own is, moving at `twist`.
    pub(crate) fn add_added_mass(&mut self, member: usize, mass: f32, twist: &SpatialVector) {
        let added = self.masses[member] * (f64::from(mass) / self.masses[member][(0, 0)]);
        self.masses[member] += added;
        self.momenta[member] += added * twist;
    }

    /// Adds a ball of `inertia` that turns at `spin`.
    pub(crate) fn add_inertia(&mut self, member: usize, inertia: f64, spin: DVec3) {
        for axis in 0..3 {
            self.masses[member][(3 + axis, 3 + axis)] += inertia;
            self.momenta[member][3 + axis] += inertia * spin[axis];
        }
    }

    pub(crate) fn is_constrained(&self) -> bool {
        !self.rows.is_empty()
    }

    pub(crate) fn is_pressed(&self) -> bool {
        self.rows.iter().any(|row| matches!(row.role, Role::NormalRow(..)) && row.impulse > 0.0)
    }

    /// A vector without the parts that a flat tank rules out.
    fn in_plane(&self, mut vector: SpatialVector) -> SpatialVector {
        if self.is_flat {
            vector.rows_mut(2, 3).fill(0.0);
        }
        vector
    }

    fn masses_in_plane(&self) -> Vec<Matrix6<f64>> {
        let free = self.in_plane(SpatialVector::repeat(1.0));
        let kept = free * free.transpose();
        let unit = Matrix6::from_diagonal(&free.map(|free| 1.0 - free));
        self.masses.iter().map(|mass| mass.component_mul(&kept) + unit).collect()
    }

    /// Sets the twists that the step ends with, given the liquid's impulse on each member.
    pub(crate) fn respond(&mut self, impulses: &[SpatialVector]) {
        self.has_responded = true;
        let momenta: Vec<SpatialVector> =
            self.momenta.iter().zip(impulses).map(|(own, more)| self.in_plane(own + more)).collect();
        let masses = self.masses_in_plane();
        let approach = if self.is_constrained() { self.sweep(&masses, &momenta) } else { 0.0 };
        for stagger in 1..=MOST_STAGGERS {
            self.rows.iter_mut().for_each(|row| row.multiplier = row.multiplier.map(|_| row.impulse));
            self.minimise(&masses, &momenta);
            let is_held = |row: &Constraint| {
                row.multiplier.is_none_or(|old| (row.impulse - old).abs() <= HELD * approach * row.stiffness)
            };
            if stagger == MOST_STAGGERS || self.rows.iter().all(is_held) & self.stagger(&self.twists.clone())
            {
                break;
            }
        }
    }

    /// Projected Gauss-Seidel, to guess which rows hold. Returns the fastest that any would be broken without that.
    fn sweep(&mut self, masses: &[Matrix6<f64>], momenta: &[SpatialVector]) -> f64 {
        let inverses: Vec<_> = masses.iter().map(|mass| mass.try_inverse().unwrap_or_default()).collect();
        let mut twists: Vec<SpatialVector> =
            inverses.iter().zip(momenta).map(|(inverse, own)| inverse * own).collect();
        let push = |twists: &mut [SpatialVector], row: &Constraint, impulse: f64| {
            row.ends
                .iter()
                .for_each(|(member, slope)| twists[*member] += inverses[*member] * slope * impulse);
        };
        let mobility = |row: &Constraint| -> f64 {
            row.ends.iter().map(|(member, slope)| slope.dot(&(inverses[*member] * slope))).sum()
        };
        let mobilities: Vec<f64> = self.rows.iter().map(|row| mobility(row).max(1e-300)).collect();
        let breach = |row: &Constraint| (row.goal - row.rate(&twists)).max(0.0);
        let approach = self.rows.iter().map(breach).fold(0.0, f64::max);
        // A joint's rows act on its bodies' whole mass, however easily they turn.
        let heaviest = masses.iter().map(|mass| mass[(0, 0)]).fold(0.0, f64::max);
        for (row, mobility) in self.rows.iter_mut().zip(&mobilities) {
            if row.stiffness == f64::INFINITY {
                let lightest =
                    row.ends.iter().map(|(member, _)| masses[*member][(0, 0)]).fold(heaviest, f64::min);
                row.multiplier = row.bounds[0].is_finite().then_some(0.0);
                let times = if row.multiplier.is_some() { FIRMNESS } else { STIFFNESS };
                row.stiffness = times * (heaviest / lightest).sqrt() / mobility;
            }
            push(&mut twists, row, row.impulse);
        }
        for at in (0..SWEEPS).flat_map(|_| 0..mobilities.len()) {
            self.limit_rubbing(at);
            let row = &mut self.rows[at];
            let give = if row.multiplier.is_some() { 0.0 } else { row.stiffness.recip() };
            let short = row.goal - row.rate(&twists) - row.impulse * give;
            let impulse = (row.impulse + short / (mobilities[at] + give)).clamp(row.bounds[0], row.bounds[1]);
            push(&mut twists, row, impulse - row.impulse);
            row.impulse = impulse;
        }
        self.stagger(&twists);
        approach
    }

    /// The factors of the masses and the rows that hold. Those that have a multiplier count `firming` times.
    fn factor(&self, masses: &[Matrix6<f64>], firming: f64) -> Skyline {
        let mut firsts: Vec<usize> = (0..masses.len()).collect();
        for row in self.rows.iter().filter(|row| row.holds()) {
            if let [(a, _), (b, _)] = row.ends[..] {
                firsts[a.max(b)] = firsts[a.max(b)].min(a.min(b));
            }
        }
        let mut matrix = Skyline::new(&firsts);
        masses.iter().enumerate().for_each(|(member, mass)| matrix.add([member; 2], *mass));
        for row in self.rows.iter().filter(|row| row.holds()) {
            let stiffness = row.stiffness * row.multiplier.map_or(1.0, |_| firming);
            for (member, slope) in &row.ends {
                for (other, other_slope) in row.ends.iter().filter(|(other, _)| other <= member) {
                    matrix.add([*member, *other], slope * stiffness * other_slope.transpose());
                }
            }
        }
        matrix.factor();
        matrix
    }

    /// The twists if the rows that hold keep holding, and the others keep their impulses.
    fn solve_linear(&self, masses: &[Matrix6<f64>], momenta: &[SpatialVector]) -> Vec<SpatialVector> {
        let mut known = momenta.to_vec();
        for row in &self.rows {
            let at_rest = row.multiplier.unwrap_or(0.0) + row.stiffness * row.goal;
            for (member, slope) in &row.ends {
                known[*member] += slope * if row.holds() { at_rest } else { row.impulse };
            }
        }
        self.factor(masses, 1.0).solve(&mut known);
        known
    }

    fn minimise(&mut self, masses: &[Matrix6<f64>], momenta: &[SpatialVector]) {
        for step in 0..MOST_NEWTON_STEPS {
            let full = self.solve_linear(masses, momenta);
            let is_unchanged = |row: &Constraint| {
                let impulse = row.impulse_at(row.rate(&full));
                if row.holds() {
                    row.bounds[0] < impulse && impulse < row.bounds[1]
                } else {
                    impulse == row.impulse
                }
            };
            let is_solved = self.rows.iter().all(is_unchanged);
            let share = if step == 0 || is_solved { 1.0 } else { self.best_share(masses, momenta, &full) };
            self.twists.iter_mut().zip(&full).for_each(|(own, full)| *own += (full - *own) * share);
            self.rows.iter_mut().for_each(|row| row.impulse = row.impulse_at(row.rate(&self.twists)));
            if is_solved {
                return;
            }
        }
    }

    /// How far toward the twists `full` the energy is least, by bisection on its slope.
    fn best_share(&self, masses: &[Matrix6<f64>], momenta: &[SpatialVector], full: &[SpatialVector]) -> f64 {
        let way: Vec<SpatialVector> = full.iter().zip(&self.twists).map(|(to, from)| to - from).collect();
        let mut start = 0.0;
        let mut curvature = 0.0;
        for member in 0..way.len() {
            start += way[member].dot(&(masses[member] * self.twists[member] - momenta[member]));
            curvature += way[member].dot(&(masses[member] * way[member]));
        }
        let rates: Vec<_> = self.rows.iter().map(|row| (row.rate(&self.twists), row.rate(&way))).collect();
        let slope = |share: f64| {
            let rows = self.rows.iter().zip(&rates);
            let pushed: f64 =
                rows.map(|(row, (rate, change))| change * row.impulse_at(rate + share * change)).sum();
            start + share * curvature - pushed
        };
        let mut low = 0.0;
        let mut high = 1.0;
        for _ in 0..20 {
            let middle = 0.5 * (low + high);
            (low, high) = if slope(middle) < 0.0 { (middle, high) } else { (low, middle) };
        }
        high
    }

    /// How the twists of `members` change with impulses on them, as of the last response.
    pub(crate) fn mobility(&self, members: &[usize]) -> DMatrix<f64> {
        let free = self.in_plane(SpatialVector::repeat(1.0));
        let size = 6 * members.len();
        let mut matrix = DMatrix::zeros(size, size);
        let factor = self.factor(&self.masses_in_plane(), STIFFNESS / FIRMNESS);
        for column in 0..size {
            let mut values = vec![SpatialVector::zeros(); self.members.len()];
            values[members[column / 6]][column % 6] = free[column % 6];
            factor.solve(&mut values);
            (0..size).for_each(|row| matrix[(row, column)] = values[members[row / 6]][row % 6]);
        }
        matrix
    }

    /// The contacts as of the last response, in a step of `dt`.
    pub(super) fn grips(&self, dt: f64) -> Vec<CachedContact> {
        let mut grips = self.grips.clone();
        for row in &self.rows {
            if let Role::NormalRow(grip, direction) | Role::FrictionRow(grip, direction, ..) = row.role {
                grips[grip].force += direction * row.impulse / dt;
            }
        }
        grips
    }

    /// Each row of a joint, with its impulse on the joint's second body.
    pub(super) fn joint_impulses(&self) -> impl Iterator<Item = (usize, SpatialVector)> {
        self.rows.iter().filter_map(|row| match row.role {
            Role::Joint(joint, unit) => Some((joint, unit * row.impulse)),
            _ => None,
        })
    }
}
