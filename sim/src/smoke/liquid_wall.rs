//! A liquid as a moving wall to the gas: the faces that it closes, and the smoke that it must not swallow.

use glam::{IVec3, Vec3};
use rayon::prelude::*;

use super::Side;
use super::kernels::{CutFace, Kernels};
use super::lattice::{Kind, Lattice};
use super::solids::{cells_near, is_inner_face, open_fraction};
use crate::error::Error;
use crate::geometry::Bounds;
use crate::grid::{Domain, keys_between};
use crate::solver::{FlowField, FlowSample};

/// What leaves by the open sides in a step is known only to within this share of its first-order estimate.
const OUTFLOW_DOUBT: f64 = 0.5;
/// A step's total is put right by at most this factor, either way.
const MOST_CORRECTION: f64 = 1.25;
/// A field counts as having one sign if its sum is this share of the sum of its magnitudes.
const ONE_SIGN: f64 = 0.99;

/// The fullest of the liquids at a point.
pub(super) fn sample(liquids: &[Box<dyn FlowField>], point: Vec3) -> FlowSample {
    let fuller = |a: FlowSample, b: FlowSample| if b.occupancy > a.occupancy { b } else { a };
    liquids.iter().map(|liquid| liquid.at(point)).fold(FlowSample::default(), fuller)
}

/// The faces that the `liquids` close, as cuts by the body numbered `wall`.
pub(super) fn cuts(
    lattice: &Lattice,
    domain: &Domain,
    liquids: &[Box<dyn FlowField>],
    wall: usize,
) -> Vec<CutFace> {
    let around_gas = domain.bounds().grown(domain.cell());
    let within = liquids.iter().map(|liquid| liquid.bounds().intersection(around_gas));
    let bounds = within.filter(|bounds| !bounds.is_empty()).fold(Bounds::EMPTY, |all, more| all.union(more));
    if bounds.is_empty() {
        return Vec::new();
    }
    let (first, last) = cells_near(domain, bounds, 1.0);
    let is_flat = domain.is_flat();
    let size = last - first + IVec3::new(2, 2, if is_flat { 1 } else { 2 });
    // It is negative in the liquid, as a body's distance is in the body.
    let level = |at: i32| {
        let corner =
            (first + IVec3::new(at % size.x, at / size.x % size.y, at / (size.x * size.y))).as_vec3();
        0.5 - sample(liquids, domain.world(if is_flat { corner.with_z(0.5) } else { corner })).occupancy
    };
    let levels: Vec<f32> =
        (0..size.element_product()).into_par_iter().with_min_len(1024).map(level).collect();
    let strides = [1, size.x, if is_flat { 0 } else { size.x * size.y }];
    let in_layer = |z: i32| {
        let mut cuts = Vec::new();
        for cell in keys_between((first.with_z(z), last.with_z(z))) {
            let at = (cell - first).dot(strides.into());
            for axis in lattice.axes().filter(|&axis| is_inner_face(lattice, cell, axis)) {
                let [u, v] = [1, 2].map(|turn| strides[(axis + turn) % 3]);
                let open = open_fraction([0, u, v, u + v].map(|step| levels[(at + step) as usize]));
                cuts.extend(open.map(|open| CutFace { cell, axis, open, body: wall, lever: Vec3::ZERO }));
            }
        }
        cuts
    };
    (first.z..=last.z).into_par_iter().flat_map_iter(in_layer).collect()
}

/// The amount of something that the gas carries, before a step moves it. Advection keeps no total by itself,
/// and beside a wall that moves it would lose whatever it leaves in the cells that the wall takes.
pub(super) struct Budget {
    total: f64,
    /// `Σ c u dt` over the faces of the open sides by which gas leaves.
    outflow: f64,
    has_one_sign: bool,
}

/// The cells beside the open sides, each with the share of it that leaves in a step.
pub(super) struct Outlets(Vec<(usize, f32)>);

impl Outlets {
    pub fn new<K: Kernels>(
        kernels: &mut K,
        lattice: &Lattice,
        velocity: &[K::Field],
        dt: f32,
    ) -> Result<Self, Error> {
        let mut outlets = Vec::new();
        for axis in lattice.axes() {
            for end in (0..2).filter(|&end| lattice.sides[axis][end] == Side::Open) {
                let along = IVec3::AXES[axis];
                let (layer, outward) = if end == 0 { (0, -1.0) } else { (lattice.cells[axis] - 1, 1.0) };
                let cells: Vec<IVec3> =
                    keys_between((layer * along, (lattice.cells - 1) * (1 - along) + layer * along))
                        .collect();
                let faces: Vec<u32> =
                    cells.iter().map(|&cell| lattice.index(cell + end as i32 * along) as u32).collect();
                for (cell, speed) in cells.into_iter().zip(kernels.gather(&velocity[axis], &faces)?) {
                    outlets.push((lattice.index(cell), (outward * speed * dt).max(0.0)));
                }
            }
        }
        Ok(Self(outlets))
    }

    fn outflow(&self, values: &[f32]) -> f64 {
        self.0.iter().map(|&(cell, share)| f64::from(share * values[cell])).sum()
    }
}

fn total(lattice: &Lattice, values: &[f32], of: impl Fn(f32) -> f32) -> f64 {
    lattice.interior_rows(values).map(|row| f64::from(row.iter().map(|&value| of(value)).sum::<f32>())).sum()
}

impl Budget {
    pub fn of(lattice: &Lattice, outlets: &Outlets, values: &[f32]) -> Self {
        let sum = total(lattice, values, |value| value);
        let has_one_sign = sum.abs() > ONE_SIGN * total(lattice, values, f32::abs);
        Self { total: sum, outflow: outlets.outflow(values), has_one_sign }
    }

    /// Scales the moved `field` to the nearest total that the outflow can explain. In a closed tank that is
    /// the one before.
    pub fn restore<K: Kernels>(
        &self,
        kernels: &mut K,
        lattice: &Lattice,
        outlets: &Outlets,
        field: &mut K::Field,
    ) -> Result<(), Error> {
        if !self.has_one_sign {
            return Ok(());
        }
        let after = kernels.read(field, |values| Self::of(lattice, outlets, values))?;
        let [least_out, most_out] =
            [self.outflow.abs().min(after.outflow.abs()), self.outflow.abs().max(after.outflow.abs())];
        let least = self.total.abs() - (1.0 + OUTFLOW_DOUBT) * most_out;
        let most = (self.total.abs() - (1.0 - OUTFLOW_DOUBT) * least_out).max(least);
        if after.has_one_sign {
            let factor = after.total.abs().clamp(least, most) / after.total.abs();
            kernels.scale(field, factor.clamp(MOST_CORRECTION.recip(), MOST_CORRECTION) as f32);
            kernels.fill_ghosts(field, Kind::Scalar);
        }
        Ok(())
    }
}
