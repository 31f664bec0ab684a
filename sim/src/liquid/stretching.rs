//! Stretches the impulse of the particles of an [impulse liquid](super::impulse).
//!
//! A step's displacement `d` deforms the liquid by `F = I + ∇d`. Kelvin's theorem holds if the impulse becomes `F⁻ᵀ m`.
//! For the part `d / dt` of `m`, that change is a gradient, which the gauge takes on the grid. The rest of `m` is
//! stretched here: `m − u`, and the slip `u − d / dt` between a particle's velocity and its motion. All of the change goes
//! into `m − u`, and the next step turns the part that is no gradient into velocity.

use fearless_simd::{Simd, f32x16, prelude::*};

use super::to_particles::{Block, Flow, grid_weight, sample};
use crate::grid::Domain;
use crate::markers::particles::{Bucket, GAUGE, VELOCITY};
use crate::markers::stencil::{CENTRES, Stencil};
use crate::simd::{Lanes, splat};

/// The bound on each entry of `∇d`. A step that strains the liquid more is too violent for the grid to follow.
const MAX_STRAIN: f32 = 0.7;
/// The least that `det F` is taken to be. It is 1 wherever the grid resolves the flow.
const MIN_VOLUME_RATIO: f32 = 0.5;
/// The most slip that is stretched, as a share of the particle's motion. A path that bends by a radian has this much.
const MAX_SLIP: f32 = 0.5;

type Vector<S> = [f32x16<S>; 3];

#[inline(always)]
fn dot<S: Simd>(a: Vector<S>, b: Vector<S>) -> f32x16<S> {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

#[inline(always)]
fn cross<S: Simd>(a: Vector<S>, b: Vector<S>) -> Vector<S> {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

/// `F⁻ᵀ m`, from the columns of `F`.
#[inline(always)]
fn stretched<S: Simd>([x, y, z]: [Vector<S>; 3], impulse: Vector<S>) -> Vector<S> {
    let [across_x, across_y, across_z] = [cross(y, z), cross(z, x), cross(x, y)];
    let per_volume = dot(x, across_x).max(MIN_VOLUME_RATIO).recip();
    let mut stretched = impulse;
    for (axis, part) in stretched.iter_mut().enumerate() {
        *part = dot([across_x[axis], across_y[axis], across_z[axis]], impulse) * per_volume;
    }
    stretched
}

/// The particles keep `flip_ratio` of their `m − u`, and add the change that the `blocks` hold.
#[inline(always)]
pub(super) fn blend_gauge<S: Simd>(
    simd: S,
    domain: &Domain,
    flip_ratio: f32,
    bucket: &Bucket,
    data: &mut [Lanes],
    blocks: &[Block; 4],
) {
    let lanes = bucket.lanes();
    for (axis, block) in blocks[..3].iter().enumerate() {
        let stencil = Stencil::new(domain, bucket.key, axis);
        for i in 0..lanes {
            let change = sample::<S, false>(simd, block, &stencil.place(simd, data, lanes, i)).first;
            let gauge = &mut data[(GAUGE + axis) * lanes + i];
            gauge.store(gauge.load(simd).mul_add(flip_ratio, change));
        }
    }
}

impl Flow {
    /// The `blocks` hold each axis's displacement and change of velocity. The particles have not had either yet.
    #[inline(always)]
    pub(super) fn stretch<S: Simd>(
        &self,
        simd: S,
        domain: &Domain,
        bucket: &Bucket,
        data: &mut [Lanes],
        blocks: &[Block; 4],
    ) {
        let stencils = [0, 1, 2, CENTRES].map(|set| Stencil::new(domain, bucket.key, set));
        let lanes = bucket.lanes();
        let zeros = [splat(simd, 0.0); 3];
        for i in 0..lanes {
            let [mut motion, mut slip, mut impulse] = [zeros; 3];
            let mut deformation = [zeros; 3];
            for axis in 0..3 {
                let faces =
                    sample::<S, true>(simd, &blocks[axis], &stencils[axis].place(simd, data, lanes, i));
                let velocity =
                    data[(VELOCITY + axis) * lanes + i].load(simd).mul_add(self.flip_ratio, faces.second);
                motion[axis] = faces.first * self.dt.recip();
                slip[axis] = velocity - motion[axis];
                for (along, column) in deformation.iter_mut().enumerate() {
                    let strain = faces.gradient[along].max(-MAX_STRAIN).min(MAX_STRAIN);
                    column[axis] = strain + f32::from(axis == along);
                }
            }
            let most_squared = dot(motion, motion) * MAX_SLIP.powi(2);
            let share = (most_squared / dot(slip, slip).max(f32::MIN_POSITIVE)).min(1.0).sqrt();
            for axis in 0..3 {
                slip[axis] *= share;
                impulse[axis] = slip[axis] + data[(GAUGE + axis) * lanes + i].load(simd);
            }
            let impulse = stretched(deformation, impulse);
            // Spray has no gauge.
            let in_liquid =
                grid_weight(simd, &blocks[CENTRES], &stencils[CENTRES].place(simd, data, lanes, i));
            for axis in 0..3 {
                data[(GAUGE + axis) * lanes + i].store(in_liquid * (impulse[axis] - slip[axis]));
            }
        }
    }
}
