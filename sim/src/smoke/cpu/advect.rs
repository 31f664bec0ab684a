//! Semi-Lagrangian advection along second-order paths, and MacCormack's correction of it (Selle et al. 2008).

use fearless_simd::prelude::*;
use fearless_simd::{Simd, f32x8};

use super::vectors::{Linear, Places, both, centred, fields, load};
use crate::smoke::lattice::{Kind, Lattice};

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
    velocity: [&'a [f32]; D],
    bend: [&'a [f32]; D],
    strides: [usize; 3],
    axis: Option<usize>,
    offset: [f32; 3],
}

impl<const D: usize> Path<'_, D> {
    #[inline(always)]
    fn end<S: Simd>(&self, simd: S, at: usize, corner: Places<S>, span: f32) -> Places<S> {
        let mut end = corner;
        for axis in 0..D {
            let (field, bend, stride) = (self.velocity[axis], self.bend[axis], self.strides[axis]);
            let start = corner[axis] + self.offset[axis];
            end[axis] = match self.axis {
                None => both(simd, field, at, stride).mul_add(0.5 * span, load(simd, bend, at) + start),
                Some(own) => {
                    let back = self.strides[own];
                    let bent = both(simd, bend, at - back, back).mul_add(0.5, start);
                    match own == axis {
                        true => load(simd, field, at).mul_add(span, bent),
                        false => (both(simd, field, at, stride) + both(simd, field, at - back, stride))
                            .mul_add(0.25 * span, bent),
                    }
                }
            };
        }
        end
    }
}

pub(super) fn advect<const D: usize>(
    lattice: &Lattice,
    (field, kind): (&[f32], Kind),
    [velocity, bend]: [&[Vec<f32>]; 2],
    span: f32,
    is_corrected: bool,
) -> Vec<f32> {
    let path = Path::<D> {
        velocity: std::array::from_fn(|axis| &velocity[axis][..]),
        bend: std::array::from_fn(|axis| &bend[axis][..]),
        strides: lattice.strides,
        axis: kind.axis(),
        offset: kind.offset().into(),
    };
    let source = Linear::new(lattice, field, kind.offset());
    if !is_corrected {
        let [mut plain] = fields!(lattice, |simd, at, corner| [source.at::<_, D>(simd, path.end(simd, at, corner, -span))[0]]; 1);
        lattice.close(&mut plain, kind);
        return plain;
    }
    let [mut plain, least, most] =
        fields!(lattice, |simd, at, corner| source.at::<_, D>(simd, path.end(simd, at, corner, -span)); 3);
    lattice.close(&mut plain, kind);
    let ahead = Linear::new(lattice, &plain, kind.offset());
    let [mut corrected] = fields!(lattice, |simd, at, corner| {
        let (least, most) = (load(simd, &least, at), load(simd, &most, at));
        if least.simd_eq(most).all_true() {
            [least]
        } else {
            let error = load(simd, field, at) - ahead.at::<_, D>(simd, path.end(simd, at, corner, span))[0];
            [error.mul_add(0.5, load(simd, &plain, at)).max(least).min(most)]
}
}; 1);
    lattice.close(&mut corrected, kind);
    corrected
}
