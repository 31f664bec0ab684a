//! Flow maps on the faces: marching them, and pulling a covector back through them.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, f32x8};
use glam::Vec3A;

use super::vectors::{Vector8, fields, load};
use super::wide_spline::WideSplines;
use crate::constants::TRUSTED_STRETCH;
use crate::simd::vectorised;
use crate::smoke::kernels::{MAP_ENTRY_LENGTH, Order};
use crate::smoke::lattice::{Kind, Lattice, SIMD_WIDTH};

/// `φ`, and the column of `F = ∇φ` for the face's axis.
pub(super) type Entry = [[f32; 3]; 2];

/// A stage of an explicit Runge-Kutta rule in which each stage depends only on the one before.
#[derive(Clone, Copy)]
pub struct RungeKuttaStage {
    /// Of its derivative in the result.
    pub weight: f32,
    /// The fraction of the step, along its derivative, at which the next stage is evaluated.
    pub next: f32,
}

const MIDPOINT: [RungeKuttaStage; 2] =
    [RungeKuttaStage { weight: 0.0, next: 0.5 }, RungeKuttaStage { weight: 1.0, next: 0.0 }];
pub const RK4: [RungeKuttaStage; 4] = [
    RungeKuttaStage { weight: 1.0 / 6.0, next: 0.5 },
    RungeKuttaStage { weight: 1.0 / 3.0, next: 0.5 },
    RungeKuttaStage { weight: 1.0 / 3.0, next: 1.0 },
    RungeKuttaStage { weight: 1.0 / 6.0, next: 0.0 },
];

pub(super) fn entries(field: &[f32]) -> &[Entry] {
    bytemuck::cast_slice(field)
}

pub(super) fn max_stretch(map: &[f32]) -> f32 {
    entries(map).iter().map(|[_, column]| Vec3A::from(*column).length_squared()).fold(0.0, f32::max).sqrt()
}

pub fn identity(lattice: &Lattice, axis: usize) -> Vec<f32> {
    let mut map = vec![0.0; MAP_ENTRY_LENGTH * lattice.length];
    let offset = Kind::Velocity(axis).offset();
    let along = Vec3A::AXES[axis].to_array();
    lattice.for_each_cell(bytemuck::cast_slice_mut(&mut map), |_, cell, entry: &mut Entry| {
        *entry = [(cell.as_vec3() + offset).into(), along];
    });
    map
}

pub(super) fn march<const D: usize>(
    lattice: &Lattice,
    map: &mut [f32],
    velocity: &[Vec<f32>],
    dt: f32,
    order: Order,
) {
    let splines = WideSplines::<D>::new(lattice);
    let width = lattice.cells.x as usize;
    let stages: &[RungeKuttaStage] = match order {
        Order::Second => &MIDPOINT,
        Order::Fourth => &RK4,
    };
    lattice.par_bands([bytemuck::cast_slice_mut::<f32, Entry>(map)], |range, [out]| {
        vectorised!(|simd| {
            for (start, _) in lattice.rows(range.clone()) {
                for entries in out[start - range.start..][..width].chunks_mut(SIMD_WIDTH) {
                    let begun = side_by_side(simd, entries);
                    let mut trial = begun;
                    let mut end = begun;
                    for &RungeKuttaStage { weight, next } in stages {
                        let rates = splines.with_derivative(simd, velocity, trial[0], trial[1]);
                        for part in 0..2 {
                            for axis in 0..D {
                                end[part][axis] = rates[part][axis].mul_add(weight * dt, end[part][axis]);
                                trial[part][axis] = rates[part][axis].mul_add(next * dt, begun[part][axis]);
                            }
                        }
                    }
                    for (number, values) in end.as_flattened().iter().enumerate() {
                        for (entry, value) in entries.iter_mut().zip(values.to_array()) {
                            entry.as_flattened_mut()[number] = value;
                        }
                    }
                }
            }
        });
    });
}

/// Up to eight entries, as a vector for each of their numbers. The last entry fills any spare lanes.
#[inline(always)]
fn side_by_side<S: Simd>(simd: S, entries: &[Entry]) -> [Vector8<S>; 2] {
    let mut numbers = [[0.0; SIMD_WIDTH]; MAP_ENTRY_LENGTH];
    for lane in 0..SIMD_WIDTH {
        for (lanes, &value) in numbers.iter_mut().zip(entries[lane.min(entries.len() - 1)].as_flattened()) {
            lanes[lane] = value;
        }
    }
    let mut vectors = [[f32x8::splat(simd, 0.0); 3]; 2];
    for (vector, lanes) in vectors.as_flattened_mut().iter_mut().zip(numbers) {
        *vector = f32x8::load_array(simd, lanes);
    }
    vectors
}

pub(super) fn pull_back<const D: usize>(lattice: &Lattice, map: &[f32], source: &[Vec<f32>]) -> Vec<f32> {
    let splines = WideSplines::<D>::new(lattice);
    let map = entries(map);
    let [pulled] = fields!(lattice, |simd, index, [x, ..]| {
        let count = SIMD_WIDTH.min(lattice.cells.x as usize - x.to_array()[0] as usize);
        let [positions, column] = side_by_side(simd, &map[index..index + count]);
        let [values, _] = splines.with_derivative(simd, source, positions, column);
        [values[0].mul_add(column[0], values[1].mul_add(column[1], values[2] * column[2]))]
    }; 1);
    pulled
}

pub(super) fn subtract_error(lattice: &Lattice, field: &[f32], error: &[f32]) -> Vec<f32> {
    let [corrected] = fields!(lattice, |simd, index, _| {
        let value = load(simd, field, index);
        let mut min = value;
        let mut max = value;
        for stride in lattice.strides {
            let low = load(simd, field, index - stride);
            let high = load(simd, field, index + stride);
            min = min.min(low.min(high));
            max = max.max(low.max(high));
        }
        [(value - load(simd, error, index)).max(min).min(max)]
    }; 1);
    corrected
}

/// From 0, where a backward map has left the open `bounds` or is too stretched, to 1.
pub(super) fn trust([low, high]: [Vec3A; 2], position: Vec3A, column: Vec3A) -> f32 {
    let clearance = (position - low).min(high - position).min_element();
    if column.is_finite() {
        clearance.min(TRUSTED_STRETCH + 1.0 - column.length()).clamp(0.0, 1.0)
    } else {
        0.0
    }
}

pub(super) fn blend_fallback(lattice: &Lattice, field: &mut [f32], map: &[f32], fallback: &[f32]) {
    let bounds = lattice.open_bounds().map(Vec3A::from);
    let map = entries(map);
    lattice.for_each_cell(field, |index, _, value| {
        let [position, column] = map[index].map(Vec3A::from);
        let trust = trust(bounds, position, column);
        *value =
            if trust > 0.0 { fallback[index] + trust * (*value - fallback[index]) } else { fallback[index] };
    });
}
