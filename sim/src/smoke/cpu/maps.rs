//! Flow maps on the faces: marching them, and pulling a covector back through them.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use glam::Vec3A;

use super::spline::Splines;
use super::vectors::{fields, load};
use crate::constants::TRUSTED_STRETCH;
use crate::simd::vectorised;
use crate::smoke::kernels::{MAP_ENTRY_LENGTH, Order};
use crate::smoke::lattice::{Kind, Lattice};

/// `φ`, and the column of `F = ∇φ` for the face's axis.
type Entry = [[f32; 3]; 2];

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

/// An entry during a march.
#[derive(Clone, Copy, Default)]
struct MapState {
    position: Vec3A,
    column: Vec3A,
}

fn entries(field: &[f32]) -> &[Entry] {
    bytemuck::cast_slice(field)
}

pub(super) fn max_stretch(map: &[f32]) -> f32 {
    entries(map).iter().map(|[_, column]| Vec3A::from(*column).length_squared()).fold(0.0, f32::max).sqrt()
}

pub(super) fn identity(lattice: &Lattice, axis: usize) -> Vec<f32> {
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
    let splines = Splines::<D>::new(lattice);
    let width = lattice.cells.x as usize;
    let stages: &[RungeKuttaStage] = match order {
        Order::Second => &MIDPOINT,
        Order::Fourth => &RK4,
    };
    lattice.par_bands([bytemuck::cast_slice_mut::<f32, Entry>(map)], |range, [out]| {
        // A stage at a time along a row, so that the processor can work on several faces at once.
        let mut work = vec![[MapState::default(); 2]; width];
        vectorised!(|_| {
            for (start, _) in lattice.rows(range.clone()) {
                let row = &mut out[start - range.start..][..width];
                for (work, &[position, column]) in work.iter_mut().zip(&*row) {
                    *work = [MapState { position: position.into(), column: column.into() }; 2];
                }
                for &RungeKuttaStage { weight, next } in stages {
                    for ([trial, end], &[position, column]) in work.iter_mut().zip(&*row) {
                        let [position_rate, column_rate] =
                            splines.with_derivative(velocity, trial.position, trial.column);
                        end.position += weight * dt * position_rate;
                        end.column += weight * dt * column_rate;
                        trial.position = Vec3A::from(position) + next * dt * position_rate;
                        trial.column = Vec3A::from(column) + next * dt * column_rate;
                    }
                }
                for (entry, [_, end]) in row.iter_mut().zip(&work) {
                    *entry = [end.position.into(), end.column.into()];
                }
            }
        });
    });
}

pub(super) fn pull_back<const D: usize>(lattice: &Lattice, map: &[f32], source: &[Vec<f32>]) -> Vec<f32> {
    let splines = Splines::<D>::new(lattice);
    let map = entries(map);
    let mut pulled = vec![0.0; lattice.length];
    lattice.par_bands([&mut pulled], |range, [out]| {
        vectorised!(|_| {
            for (start, _) in lattice.rows(range.clone()) {
                let row = &mut out[start - range.start..][..lattice.cells.x as usize];
                for (value, &[position, column]) in row.iter_mut().zip(&map[start..]) {
                    *value = splines.value(source, position.into()).dot(column.into());
                }
            }
        });
    });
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

pub(super) fn blend_fallback(lattice: &Lattice, field: &mut [f32], map: &[f32], fallback: &[f32]) {
    let [low, high] = lattice.open_bounds().map(Vec3A::from);
    let map = entries(map);
    lattice.for_each_cell(field, |index, _, value| {
        let [position, column] = map[index].map(Vec3A::from);
        let clearance = (position - low).min(high - position).min_element();
        let trust = clearance.min(TRUSTED_STRETCH + 1.0 - column.length()).min(1.0);
        *value = if trust > 0.0 && column.is_finite() {
            fallback[index] + trust * (*value - fallback[index])
        } else {
            fallback[index]
        };
    });
}
