//! Semi-Lagrangian advection along second-order paths, and MacCormack's correction of it (Selle et al. 2008).

use std::cell::Cell;

use fearless_simd::prelude::*;
use fearless_simd::{Simd, f32x8};

use super::vectors::{Sampler, Vector8, centred, fields, load};
use crate::simd::vectorised;
use crate::smoke::kernels::{Advection, Characteristics};
use crate::smoke::lattice::{Kind, Lattice, SIMD_WIDTH};

pub(super) fn midpoint_correction<const D: usize>(
    lattice: &Lattice,
    velocity: &[Vec<f32>],
    dt: f32,
) -> Vec<Vec<f32>> {
    let samplers: [Sampler; D] =
        std::array::from_fn(|axis| Sampler::new(lattice, &velocity[axis], Kind::Velocity(axis).offset()));
    let corrections = fields!(lattice, |simd, index, corner| {
        let here = centred(simd, lattice, velocity, index);
        let mut middle = corner;
        for axis in 0..D {
            middle[axis] = here[axis].mul_add(-0.5 * dt, corner[axis] + 0.5);
        }
        let mut corrections = here;
        for axis in 0..D {
            corrections[axis] = (here[axis] - samplers[axis].sample::<_, D>(simd, middle)[0]) * dt;
        }
        corrections
    }; 3);
    let mut corrections: Vec<_> = corrections.into_iter().take(D).collect();
    corrections.iter_mut().for_each(|field| lattice.fill_ghosts(field, Kind::Neumann));
    corrections
}

/// The characteristics through the sample points of one kind of field.
#[derive(Clone, Copy)]
struct Path<'a, const D: usize> {
    /// For each axis, the field shifted to each of the samples whose mean is wanted. Where they are fewer,
    /// they repeat.
    velocity: [[&'a [f32]; 4]; D],
    correction: [[&'a [f32]; 2]; D],
    /// The index that those begin at.
    first: usize,
    offset: [f32; 3],
}

impl<'a, const D: usize> Path<'a, D> {
    fn new(lattice: &Lattice, kind: Kind, paths: &Characteristics<'a, Vec<f32>>) -> Self {
        let first = lattice.first;
        let back = kind.axis().map_or(0, |axis| lattice.strides[axis]);
        let velocity = std::array::from_fn(|axis| {
            if kind.axis() == Some(axis) {
                return [&paths.velocity[axis][first..]; 4];
            }
            let ahead = lattice.strides[axis];
            [first, first + ahead, first - back, first + ahead - back]
                .map(|from| &paths.velocity[axis][from..])
        });
        let correction =
            std::array::from_fn(|axis| [first - back, first].map(|from| &paths.correction[axis][from..]));
        Self { velocity, correction, first, offset: kind.offset().into() }
    }

    /// The same, but the compiler knows that all have one length, and checks each index once.
    #[inline(always)]
    fn with_equal_lengths(mut self) -> Self {
        let length = self.velocity[D - 1][1].len().min(self.velocity[D - 2][1].len());
        for axis in 0..D {
            let [a, b, c, d] = self.velocity[axis];
            let [behind, here] = self.correction[axis];
            self.velocity[axis] = [&a[..length], &b[..length], &c[..length], &d[..length]];
            self.correction[axis] = [&behind[..length], &here[..length]];
        }
        self
    }

    #[inline(always)]
    fn end<S: Simd>(&self, simd: S, index: usize, corner: Vector8<S>, dt: f32) -> Vector8<S> {
        let index = index - self.first;
        let mut end = corner;
        for axis in 0..D {
            let [a, b, c, d] = self.velocity[axis];
            let [behind, here] = self.correction[axis];
            let corrections = load(simd, behind, index) + load(simd, here, index);
            let speeds =
                (load(simd, a, index) + load(simd, b, index)) + (load(simd, c, index) + load(simd, d, index));
            end[axis] = speeds.mul_add(0.25 * dt, corrections.mul_add(0.5, corner[axis] + self.offset[axis]));
        }
        end
    }
}

pub(super) fn advect<const D: usize>(
    lattice: &Lattice,
    field: &[f32],
    kind: Kind,
    paths: &Characteristics<Vec<f32>>,
    dt: f32,
    advection: Advection,
) -> Vec<f32> {
    let path = Path::<D>::new(lattice, kind, paths);
    let source = Sampler::new(lattice, field, kind.offset());
    if advection == Advection::SemiLagrangian {
        let [mut predicted] = backtrace(lattice, &source, &path, dt);
        lattice.fill_ghosts(&mut predicted, kind);
        return predicted;
    }
    let [mut predicted, mut min, max] = backtrace(lattice, &source, &path, dt);
    lattice.fill_ghosts(&mut predicted, kind);
    let predicted_sampler = Sampler::new(lattice, &predicted, kind.offset());
    // The result replaces its lower bound, which it equals wherever the field is uniform.
    lattice.par_bands([&mut min], |range, [out]| {
        let out = Cell::from_mut(out).as_slice_of_cells();
        let first = range.start;
        vectorised!(|simd| {
            let path = path.with_equal_lengths();
            let sampler = predicted_sampler;
            sampler.over::<_, D>(
                simd,
                lattice,
                range,
                #[inline(always)]
                |index, corner| {
                    let is_uniform =
                        load_cells(simd, out, index - first).simd_eq(load(simd, &max, index)).all_true();
                    if is_uniform { None } else { Some(path.end(simd, index, corner, dt)) }
                },
                #[inline(always)]
                |index, [reversed, ..]| {
                    let corrected =
                        (load(simd, field, index) - reversed).mul_add(0.5, load(simd, &predicted, index));
                    let bounded =
                        corrected.max(load_cells(simd, out, index - first)).min(load(simd, &max, index));
                    out[index - first..][..SIMD_WIDTH]
                        .iter()
                        .zip(bounded.to_array())
                        .for_each(|(out, value)| out.set(value));
                },
            );
        });
    });
    lattice.fill_ghosts(&mut min, kind);
    min
}

#[inline(always)]
fn load_cells<S: Simd>(simd: S, field: &[Cell<f32>], index: usize) -> f32x8<S> {
    let run = &field[index..index + SIMD_WIDTH];
    f32x8::load_array(simd, std::array::from_fn(|lane| run[lane].get()))
}

/// The first `N` of: the value where each path starts, and the minimum and maximum that it is interpolated
/// from.
fn backtrace<const D: usize, const N: usize>(
    lattice: &Lattice,
    source: &Sampler,
    path: &Path<D>,
    dt: f32,
) -> [Vec<f32>; N] {
    lattice.make_fields(|range, mut out| {
        vectorised!(|simd| {
            let path = path.with_equal_lengths();
            let source = *source;
            let first = range.start;
            source.over::<_, D>(
                simd,
                lattice,
                range,
                #[inline(always)]
                |index, corner| Some(path.end(simd, index, corner, -dt)),
                #[inline(always)]
                |index, values| {
                    for (out, values) in out.iter_mut().zip(values) {
                        values.store_slice(&mut out[index - first..][..SIMD_WIDTH]);
                    }
                },
            );
        });
    })
}
