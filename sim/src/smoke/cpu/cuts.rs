//! How far a solid closes the faces around it.

use glam::{IVec3, Vec3};
use rayon::prelude::*;

use crate::constants::{GAS_CUT_REACH, GAS_SURFACE_BIAS};
use crate::grid::{Domain, keys_between};
use crate::smoke::cuts::{SAMPLES_PER_TASK, open_fraction};
use crate::smoke::kernels::Cutter;

pub(super) fn open_fractions(domain: &Domain, Cutter { solid, first, size }: &Cutter) -> Vec<[f32; 3]> {
    let is_flat = domain.is_flat();
    let corners = size + IVec3::new(1, 1, i32::from(!is_flat));
    let in_plane = |point: Vec3| if is_flat { point.with_z(0.5) } else { point };
    let distance = |at: i32| {
        let corner =
            first + IVec3::new(at % corners.x, at / corners.x % corners.y, at / (corners.x * corners.y));
        solid.distance(domain.world(in_plane(corner.as_vec3()))) / domain.cell() - GAS_SURFACE_BIAS
    };
    let distances: Vec<f32> =
        (0..corners.element_product()).into_par_iter().with_min_len(SAMPLES_PER_TASK).map(distance).collect();
    let strides = [1, corners.x, if is_flat { 0 } else { corners.x * corners.y }];
    let of_cell = |cell: IVec3| {
        let at = cell.dot(strides.into());
        if distances[at as usize] >= GAS_CUT_REACH {
            return [1.0; 3];
        }
        [0, 1, 2].map(|axis| {
            let [u, v] = [1, 2].map(|turn| strides[(axis + turn) % 3]);
            open_fraction([0, u, v, u + v].map(|step| distances[(at + step) as usize])).unwrap_or(1.0)
        })
    };
    keys_between((IVec3::ZERO, size - 1)).map(of_cell).collect()
}
