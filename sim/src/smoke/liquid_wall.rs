//! A liquid as a moving wall to the gas.

use glam::{IVec3, Vec3};
use rayon::prelude::*;

use super::cuts::{cells_near, is_inner_face, open_fraction};
use super::kernels::CutFace;
use super::lattice::Lattice;
use crate::geometry::Bounds;
use crate::grid::{Domain, keys_between};
use crate::solver::{FlowField, FlowSample};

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
