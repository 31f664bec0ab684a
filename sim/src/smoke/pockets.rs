//! Gas that a piston traps.
//!
//! The projection lets a sealed region shrink or swell evenly. Such a pocket has a uniform pressure `P` besides, by the
//! adiabatic law `dP = −K dV` with `K = γ (P₀ + P) / V`. That spring is stiff, so bodies meet it by a backward Euler step.

use std::collections::BTreeMap;

use glam::{IVec3, Vec3};
use rapier3d::na::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use super::Smoke;
use super::bodies::{is_pushed, scale};
use super::cuts::is_wall;
use super::kernels::{JacobianEntry, Stamp};
use super::lattice::Lattice;
use super::regions::Regions;
use super::solids::Solids;
use super::sources::Emission;
use crate::coupling::Movers;
use crate::geometry::Pose;
use crate::rigid::{Twist, Wrench};
use crate::solver::Substep;

/// `γ`, of air.
const ADIABATIC_INDEX: f64 = 1.4;
/// `P₀`, in pascals.
const ATMOSPHERE: f64 = 101_325.0;
/// A pocket keeps at least this share of that pressure.
const BEST_VACUUM: f64 = 1e-3;
/// In cells: no pocket is smaller.
const LEAST_VOLUME: f64 = 0.5;
/// In faces: the least area with which a body is a piston.
const LEAST_PISTON: f32 = 1.0;
/// In layers of cells under its pistons: how far a pocket's volume may be from the count of its cells.
const VOLUME_SLACK: f32 = 2.0;
/// A seal slides if less than this share of the walls around it faces the piston.
const MOST_FACING: f32 = 0.5;

#[derive(Clone, Serialize, Deserialize)]
struct Pocket {
    /// The first cell and the length of each of its runs along X.
    runs: Vec<(IVec3, i32)>,
    /// In cells. It follows the bodies' motion, where a count of the cells would jump.
    volume: f64,
    /// `P` and `K`, over the density.
    pressure: f64,
    stiffness: f64,
    /// What a unit of its pressure does to each body around it.
    walls: Vec<(usize, Wrench)>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Pockets {
    all: Vec<Pocket>,
    /// Each body's centre and rotation when the last step began.
    poses: Vec<Pose>,
}

/// Whether a body slides along the walls that close a pocket with it, given its `entries` there and its `way` out.
///
/// The rim of a cup that is upside down on a floor lifts off instead. The grid cannot see that gap, but gas gets through.
fn has_sliding_seal(solids: &Solids, entries: &[&JacobianEntry], way: Vec3) -> bool {
    let mut area = 0.0;
    let mut facing = 0.0;
    for entry in entries {
        for (axis, end) in solids.lattice.axes().flat_map(|axis| [(axis, 0), (axis, 1)]) {
            let face = entry.cell + end * IVec3::AXES[axis];
            let of_other = solids.cut_at(face, axis).filter(|cut| cut.body != entry.body);
            let closed = if is_wall(&solids.lattice, axis, face[axis]) {
                1.0
            } else {
                of_other.map_or(0.0, |cut| 1.0 - cut.open)
            };
            area += closed;
            facing += closed * (1 - 2 * end) as f32 * way[axis];
        }
    }
    facing.abs() < MOST_FACING * area
}

impl Pockets {
    /// For a grid whose first cell has moved on by some `cells`.
    pub fn shift(&mut self, cells: IVec3) {
        self.all.iter_mut().flat_map(|pocket| &mut pocket.runs).for_each(|(first, _)| *first -= cells);
    }

    /// Finds the pockets of a step, and their pressures from how the bodies have moved.
    pub fn update(&mut self, smoke: &Smoke, solids: &Solids, emissions: &[Emission], step: &Substep) {
        let earlier = std::mem::take(self);
        let bordering = solids.bordering_cells();
        if !(0..bordering.len()).any(|body| is_pushed(step, body, &bordering)) {
            return;
        }
        let lattice = &solids.lattice;
        let regions = Regions::new(lattice, &solids.cuts);
        let frames = (0..bordering.len()).map(|body| step.bodies.body(body));
        self.poses = frames.map(|frame| Pose { position: frame.centre, ..frame.pose }).collect();
        let moved = |body: usize| {
            let now = self.poses[body];
            let then = earlier.poses.get(body).copied().unwrap_or(now);
            Twist { linear: scale(smoke).vector(now.position - then.position), angular: then.turn_to(now) }
        };

        let mut entries = BTreeMap::<usize, BTreeMap<usize, Vec<&JacobianEntry>>>::new();
        for entry in &solids.jacobian {
            if let Some(region) = regions.sealed_at(lattice, entry.cell) {
                entries.entry(region).or_default().entry(entry.body).or_default().push(entry);
            }
        }
        let atmosphere = ATMOSPHERE / f64::from(smoke.density * smoke.cell * smoke.cell);
        for (region, by_body) in entries {
            let sum = |entries: &[&JacobianEntry]| {
                entries.iter().fold(Wrench::default(), |sum, entry| sum.plus(1.0, entry.wrench))
            };
            let walls: Vec<(usize, Wrench)> =
                by_body.iter().map(|(&body, entries)| (body, sum(entries))).collect();
            let is_piston = |&(body, Wrench { linear, .. }): &(usize, Wrench)| {
                is_pushed(step, body, &bordering)
                    && linear.length() > LEAST_PISTON
                    && has_sliding_seal(solids, &by_body[&body], linear.normalize())
            };
            if !walls.iter().any(is_piston) {
                continue;
            }
            let is_within = |cell: IVec3| regions.sealed_at(lattice, cell) == Some(region);
            let own = regions.runs.iter().zip(&regions.sealed).filter(|(_, sealed)| **sealed == Some(region));
            let runs: Vec<_> =
                own.map(|(run, _)| (lattice.cell_at(run.start as u32), run.len() as i32)).collect();
            let counted: f64 = runs.iter().map(|&(_, length)| f64::from(length)).sum();
            let old = earlier.all.iter().find(|old| old.is_mostly(is_within));
            let slack =
                f64::from(VOLUME_SLACK * walls.iter().map(|(_, wrench)| wrench.linear.length()).sum::<f32>());
            let before = old.map_or(counted, |old| old.volume.clamp(counted - slack, counted + slack));
            let pressure = old.map_or(0.0, |old| old.pressure);

            let sources = emissions.iter().flat_map(|emission| &emission.volumes);
            let blown: f32 =
                sources.filter(|stamp| is_within(lattice.cell_at(stamp.index))).map(|stamp| stamp.add).sum();
            let swelling: f32 = walls.iter().map(|&(body, wrench)| wrench.power(moved(body))).sum();
            // Until it was sealed, gas left as the bodies moved.
            let volume = (before + old.map_or(0.0, |_| f64::from(swelling))).max(LEAST_VOLUME);
            let squeezing =
                ((before + f64::from(step.dt * blown)).max(LEAST_VOLUME) / volume).powf(ADIABATIC_INDEX);
            let absolute = ((atmosphere + pressure) * squeezing).max(BEST_VACUUM * atmosphere);
            self.all.push(Pocket {
                runs,
                volume,
                pressure: absolute - atmosphere,
                stiffness: ADIABATIC_INDEX * absolute / volume,
                walls,
            });
        }
    }

    /// Pushes the bodies with the pressures `p` that the step ends with. For the walls `W` and the twists `v`,
    /// `p = P − K dt W (v + dt M⁻¹ Wᵀ p)`.
    pub fn resist(&self, movers: &mut Movers, dt: f32) {
        if self.all.is_empty() {
            return;
        }
        let answer = |pocket: &Pocket| {
            let mut impulses = vec![Wrench::default(); movers.all.len()];
            pocket.walls.iter().for_each(|&(body, wrench)| impulses[body] = wrench.times(dt));
            movers.answers(&impulses)
        };
        let answers: Vec<Vec<Twist>> = self.all.iter().map(answer).collect();
        let twists: Vec<Twist> = movers.all.iter().map(|mover| mover.twist).collect();
        let compliance = |pocket: usize| (self.all[pocket].stiffness * f64::from(dt)).recip();
        let count = self.all.len();
        let matrix = DMatrix::from_fn(count, count, |row, column| {
            self.all[row].swelling(&answers[column]) + if row == column { compliance(row) } else { 0.0 }
        });
        let rhs = DVector::from_fn(count, |row, _| {
            self.all[row].pressure * compliance(row) - self.all[row].swelling(&twists)
        });
        for (pocket, &pressure) in self.all.iter().zip(matrix.lu().solve(&rhs).iter().flatten()) {
            for &(body, wrench) in &pocket.walls {
                movers.all[body].taken = movers.all[body].taken.plus(dt * pressure as f32, wrench);
            }
        }
        movers.respond();
    }

    /// Stamps that add each pocket's pressure to its cells.
    pub fn pressures(&self, lattice: &Lattice) -> Vec<Stamp> {
        let mut stamps = Vec::new();
        for pocket in &self.all {
            let cells = pocket
                .runs
                .iter()
                .flat_map(|&(first, length)| (0..length).map(move |x| first + x * IVec3::X));
            let stamp =
                |cell| Stamp { index: lattice.index(cell) as u32, keep: 1.0, add: pocket.pressure as f32 };
            stamps.extend(cells.filter(|&cell| lattice.contains(cell)).map(stamp));
        }
        stamps
    }
}

impl Pocket {
    /// `dV/dt`, for bodies with these twists.
    fn swelling(&self, twists: &[Twist]) -> f64 {
        self.walls.iter().map(|&(body, wrench)| f64::from(wrench.power(twists[body]))).sum()
    }

    fn is_mostly(&self, is_within: impl Fn(IVec3) -> bool) -> bool {
        let vote = |&(first, length): &(IVec3, i32)| {
            if is_within(first + length / 2 * IVec3::X) { length } else { -length }
        };
        self.runs.iter().map(vote).sum::<i32>() > 0
    }
}
