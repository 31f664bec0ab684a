//! Semi-Lagrangian advection along second-order paths, and MacCormack's correction of it (Selle et al. 2008).

use std::cell::Cell;

use fearless_simd::prelude::*;
use fearless_simd::{Simd, f32x8};

use super::vectors::{Linear, Places, centred, fields, load};
use crate::simd::vectorised;
use crate::smoke::lattice::{Kind, Lattice, RUN};

/// The midpoint rule's departure from Euler's. It is the same forward and back to second order, and smooth, so one
/// field of it serves every face and centre.
pub(super) fn bend<const D: usize>(lattice: &Lattice, velocity: &[Vec<f32>], span: f32) -> Vec<Vec<f32>> {
    let samplers: [Linear; D] =
        std::array::from_fn(|axis| Linear::new(lattice, &velocity[axis], Kind::Velocity(axis).offset()));
    let bends = fields!(lattice, |simd, at, corner| {
        let (here, mut middle) = (centred(simd, lattice, velocity, at), corner);
        for axis in 0..D {
            middle[axis] = here[axis].mul_add(-0.5 * span, corner[axis] + 0.5);
        }
        let mut bends = here;
        for axis in 0..D {
            bends[axis] = (here[axis] - samplers[axis].at::<_, D>(simd, middle)[0]) * span;
        }
        bends
    }; 3);
    let mut bends: Vec<_> = bends.into_iter().take(D).collect();
    bends.iter_mut().for_each(|field| lattice.close(field, Kind::Even));
    bends
}

/// Where the values of one kind come from or go to.
#[derive(Clone, Copy)]
struct Path<'a, const D: usize> {
    /// For each axis, the field shifted to each of the samples whose mean is wanted. Where they are fewer, they repeat.
    velocity: [[&'a [f32]; 4]; D],
    bend: [[&'a [f32]; 2]; D],
    /// The index that those begin at.
    first: usize,
    offset: [f32; 3],
}

impl<'a, const D: usize> Path<'a, D> {
    fn new(lattice: &Lattice, kind: Kind, [velocity, bend]: [&'a [Vec<f32>]; 2]) -> Self {
        let first = lattice.first;
        let back = kind.axis().map_or(0, |own| lattice.strides[own]);
        let velocity = std::array::from_fn(|axis| {
            let (ahead, back) =
                if kind.axis() == Some(axis) { (0, 0) } else { (lattice.strides[axis], back) };
            [first, first + ahead, first - back, first + ahead - back].map(|from| &velocity[axis][from..])
        });
        let bend = std::array::from_fn(|axis| [first - back, first].map(|from| &bend[axis][from..]));
        Self { velocity, bend, first, offset: kind.offset().into() }
    }

    /// The same, but the compiler knows that all have one length, and checks each index once.
    #[inline(always)]
    fn evened(mut self) -> Self {
        let length = self.velocity[D - 1][1].len().min(self.velocity[D - 2][1].len());
        for axis in 0..D {
            let [a, b, c, d] = self.velocity[axis];
            let [behind, here] = self.bend[axis];
            self.velocity[axis] = [&a[..length], &b[..length], &c[..length], &d[..length]];
            self.bend[axis] = [&behind[..length], &here[..length]];
        }
        self
    }

    #[inline(always)]
    fn end<S: Simd>(&self, simd: S, at: usize, corner: Places<S>, span: f32) -> Places<S> {
        let at = at - self.first;
        let mut end = corner;
        for axis in 0..D {
            let [a, b, c, d] = self.velocity[axis];
            let [behind, here] = self.bend[axis];
            let bends = load(simd, behind, at) + load(simd, here, at);
            let speeds = (load(simd, a, at) + load(simd, b, at)) + (load(simd, c, at) + load(simd, d, at));
            end[axis] = speeds.mul_add(0.25 * span, bends.mul_add(0.5, corner[axis] + self.offset[axis]));
        }
        end
    }
}

pub(super) fn advect<const D: usize>(
    lattice: &Lattice,
    (field, kind): (&[f32], Kind),
    flow: [&[Vec<f32>]; 2],
    span: f32,
    is_corrected: bool,
) -> Vec<f32> {
    let path = Path::<D>::new(lattice, kind, flow);
    let source = Linear::new(lattice, field, kind.offset());
    if !is_corrected {
        let [mut plain] = upstream(lattice, &source, &path, span);
        lattice.close(&mut plain, kind);
        return plain;
    }
    let [mut plain, mut least, most] = upstream(lattice, &source, &path, span);
    lattice.close(&mut plain, kind);
    let ahead = Linear::new(lattice, &plain, kind.offset());
    // The result replaces its lower bound, which it equals wherever the field is level.
    lattice.bands([&mut least], |range, [out]| {
        let out = Cell::from_mut(out).as_slice_of_cells();
        let first = range.start;
        vectorised!(|simd| {
            let (path, ahead) = (path.evened(), ahead);
            ahead.over::<_, D>(
                simd,
                (lattice, range),
                #[inline(always)]
                |at, corner| {
                    let is_level = held(simd, out, at - first).simd_eq(load(simd, &most, at)).all_true();
                    if is_level { None } else { Some(path.end(simd, at, corner, span)) }
                },
                #[inline(always)]
                |at, [there, ..]| {
                    let corrected = (load(simd, field, at) - there).mul_add(0.5, load(simd, &plain, at));
                    let bounded = corrected.max(held(simd, out, at - first)).min(load(simd, &most, at));
                    out[at - first..][..RUN]
                        .iter()
                        .zip(bounded.to_array())
                        .for_each(|(out, own)| out.set(own));
                },
            );
        });
    });
    lattice.close(&mut least, kind);
    least
}

#[inline(always)]
fn held<S: Simd>(simd: S, field: &[Cell<f32>], at: usize) -> f32x8<S> {
    let run = &field[at..at + RUN];
    f32x8::load_array(simd, std::array::from_fn(|lane| run[lane].get()))
}

/// The first `N` of the value where each path begins, and the least and the most around there.
fn upstream<const D: usize, const N: usize>(
    lattice: &Lattice,
    source: &Linear,
    path: &Path<D>,
    span: f32,
) -> [Vec<f32>; N] {
    lattice.made(|range, mut out| {
        vectorised!(|simd| {
            let (path, source, first) = (path.evened(), *source, range.start);
            source.over::<_, D>(
                simd,
                (lattice, range),
                #[inline(always)]
                |at, corner| Some(path.end(simd, at, corner, -span)),
                #[inline(always)]
                |at, values| {
                    for (out, values) in out.iter_mut().zip(values) {
                        values.store_slice(&mut out[at - first..][..RUN]);
                    }
                },
            );
        });
    })
}
