//! Flow maps on the faces: marching them, and carrying a covector along them.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use glam::Vec3A;

use super::spline::Splines;
use super::vectors::{fields, load};
use crate::constants::TRUSTED_STRETCH;
use crate::simd::vectorised;
use crate::smoke::kernels::Order;
use crate::smoke::lattice::{Kind, Lattice};

/// A place, and its derivative.
type Entry = [[f32; 3]; 2];

fn entries(field: &[f32]) -> &[Entry] {
    bytemuck::cast_slice(field)
}

pub(super) fn stretch(map: &[f32]) -> f32 {
    entries(map).iter().map(|[_, way]| Vec3A::from(*way).length_squared()).fold(0.0, f32::max).sqrt()
}

pub(super) fn identity(lattice: &Lattice, axis: usize) -> Vec<f32> {
    let mut map = vec![0.0; 6 * lattice.length];
    let offset = Kind::Velocity(axis).offset();
    let along = Vec3A::AXES[axis].to_array();
    lattice.each(bytemuck::cast_slice_mut(&mut map), |_, cell, own: &mut Entry| {
        *own = [(cell.as_vec3() + offset).into(), along];
    });
    map
}

pub(super) fn march<const D: usize>(
    lattice: &Lattice,
    map: &mut [f32],
    velocity: &[Vec<f32>],
    span: f32,
    order: Order,
) {
    let splines = Splines::<D>::new(lattice);
    let width = lattice.cells.x as usize;
    // For each stage: its weight, and how far along its rate the next is taken.
    let stages: &[[f32; 2]] = match order {
        Order::Second => &[[0.0, 0.5], [1.0, 0.0]],
        Order::Fourth => &[[1.0 / 6.0, 0.5], [1.0 / 3.0, 0.5], [1.0 / 3.0, 1.0], [1.0 / 6.0, 0.0]],
    };
    lattice.bands([bytemuck::cast_slice_mut::<f32, Entry>(map)], |range, [out]| {
        // A stage at a time along a row, so that the processor can work on several faces at once.
        let mut work = vec![[Vec3A::ZERO; 4]; width];
        vectorised!(|_| {
            for (start, _) in lattice.rows(range.clone()) {
                let row = &mut out[start - range.start..][..width];
                for (work, &[place, way]) in work.iter_mut().zip(&*row) {
                    *work = [place.into(), way.into(), place.into(), way.into()];
                }
                for &[weight, ahead] in stages {
                    for ([place, way, end, turned], &[from, first]) in work.iter_mut().zip(&*row) {
                        let [speed, turn] = splines.along(velocity, *place, *way);
                        (*end, *turned) = (*end + weight * span * speed, *turned + weight * span * turn);
                        (*place, *way) = (
                            Vec3A::from(from) + ahead * span * speed,
                            Vec3A::from(first) + ahead * span * turn,
                        );
                    }
                }
                for (own, &[_, _, end, turned]) in row.iter_mut().zip(&work) {
                    *own = [end.into(), turned.into()];
                }
            }
        });
    });
}

pub(super) fn pull<const D: usize>(lattice: &Lattice, map: &[f32], source: &[Vec<f32>]) -> Vec<f32> {
    let splines = Splines::<D>::new(lattice);
    let map = entries(map);
    let mut pulled = vec![0.0; lattice.length];
    lattice.bands([&mut pulled], |range, [out]| {
        vectorised!(|_| {
            for (start, _) in lattice.rows(range.clone()) {
                let row = &mut out[start - range.start..][..lattice.cells.x as usize];
                for (own, &[place, way]) in row.iter_mut().zip(&map[start..]) {
                    *own = splines.value(source, place.into()).dot(way.into());
                }
            }
        });
    });
    pulled
}

pub(super) fn correct(lattice: &Lattice, field: &[f32], error: &[f32]) -> Vec<f32> {
    let [corrected] = fields!(lattice, |simd, at, _| {
        let own = load(simd, field, at);
        let (mut least, mut most) = (own, own);
        for stride in lattice.strides {
            let [low, high] = [load(simd, field, at - stride), load(simd, field, at + stride)];
            (least, most) = (least.min(low.min(high)), most.max(low.max(high)));
        }
        [(own - load(simd, error, at)).max(least).min(most)]
    }; 1);
    corrected
}

pub(super) fn mend(lattice: &Lattice, field: &mut [f32], map: &[f32], plain: &[f32]) {
    let [low, high] = lattice.open_bounds().map(Vec3A::from);
    let map = entries(map);
    lattice.each(field, |at, _, own| {
        let [place, way] = map[at].map(Vec3A::from);
        let inside = (place - low).min(high - place).min_element();
        let trust = inside.min(TRUSTED_STRETCH + 1.0 - way.length()).min(1.0);
        *own =
            if trust > 0.0 && way.is_finite() { plain[at] + trust * (*own - plain[at]) } else { plain[at] };
    });
}
