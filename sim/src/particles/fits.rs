//! Linear fits of velocity and pressure around each particle, and the noise that they leave.
//!
//! With `M = Σ (xⱼ − xᵢ) ⊗ ∇Wᵢⱼ`, the gradient `M⁻¹ Σ (fⱼ − fᵢ) ∇Wᵢⱼ` is exact for any linear `f`, however the particles lie
//! (Randles and Libersky 1996).

use fearless_simd::prelude::*;
use fearless_simd::{Simd, f32x8};
use glam::{Vec3, Vec4};

use super::cloud::{BLOCK, Tag, for_each_particle};
use super::columns::{Columns, store_columns};
use super::neighbours::{GROUP, Neighbours, Triple, for_each_group};
use super::pair_sums::{Group, add_scaled, dot, separate};
use crate::constants::{FIT_DETERMINANT_RANGE, MIN_FIT_DETERMINANT};
use crate::crew;
use crate::simd::vectorised;

/// What [`Kernels::fit`](super::kernels::Kernels::fit) finds for each particle. All of it is multiplied by the fit's *trust*,
/// which falls from 1 to 0 as the neighbours come to lie in a plane.
#[derive(Clone, Default)]
pub struct Fits {
    /// `∇p`, and then how far the neighbours' mean pressure, carried here along that, is over the particle's own.
    pub gradients: Vec<Vec4>,
    /// `Σ (pⱼ − pᵢ) ∇Wᵢⱼ − ∇p`, and then the trust itself.
    pub errors: Vec<Vec4>,
    /// `Σ ∇Wᵢⱼ (∇Wᵢⱼ · (vⱼ − vᵢ − ½ s (∇vᵢ + ∇vⱼ) (xⱼ − xᵢ)))`, for the share `s` of the strain that is spared.
    pub noise: Vec<Vec4>,
    /// `Σ (vⱼ − vᵢ) · ∇Wᵢⱼ − ∇ · v`: how fast shear alone lowers the summed density.
    pub dilatancies: Vec<f32>,
}

impl Fits {
    /// Of the particle with this tag, wherever it has been sorted to since. It is zero for one that has come since.
    #[inline]
    pub(super) fn pressure_gradient(&self, tag: &Tag) -> Vec3 {
        self.gradients
            .get((tag.fit as usize).wrapping_sub(1))
            .map_or(Vec3::ZERO, |gradient| gradient.truncate())
    }

    /// The same for its error.
    #[inline]
    pub(super) fn error(&self, tag: &Tag) -> Vec3 {
        self.errors.get((tag.fit as usize).wrapping_sub(1)).map_or(Vec3::ZERO, |error| error.truncate())
    }
}

/// Each particle's `½ s ∇v`, as a quadratic form.
#[derive(Default)]
pub(super) struct Strains {
    /// The coefficients of `x²`, `y²` and `z²`, and then the dilatancy.
    stretches: Vec<Vec4>,
    /// Those of `x y`, `x z` and `y z`.
    shears: Vec<Vec4>,
}

impl Strains {
    /// `values` has each particle's velocity and pressure.
    pub fn fit(&mut self, lists: &Neighbours, values: &[Vec4], spared: f32, is_flat: bool, fits: &mut Fits) {
        let Fits { gradients, errors, noise, dilatancies } = fits;
        noise.resize(values.len(), Vec4::ZERO);
        let [gradients, errors, stretches, shears] =
            [gradients, errors, &mut self.stretches, &mut self.shears].map(|array| {
                array.resize(values.len(), Vec4::ZERO);
                array.chunks_mut(BLOCK)
            });
        let blocks = gradients.zip(errors).zip(stretches.zip(shears));
        crew::map(blocks, 1, |block, ((gradients, errors), (stretches, shears))| {
            vectorised!(|simd| {
                for first in (0..gradients.len()).step_by(GROUP) {
                    let fitted = lists.group(simd, block, first / GROUP).fit(values, spared, is_flat);
                    store_columns(fitted[0], &mut gradients[first..]);
                    store_columns(fitted[1], &mut errors[first..]);
                    store_columns(fitted[2], &mut stretches[first..]);
                    store_columns(fitted[3], &mut shears[first..]);
                }
            });
        });
        *dilatancies = for_each_particle(values.len(), |at| self.stretches[at].w);
        let strains = &*self;
        for_each_group!(lists, noise, |simd, group| group.noise(values, strains));
    }
}

/// A symmetric matrix: `xx`, `yy`, `zz`, `xy`, `xz` and `yz`.
type Symmetric<S> = [f32x8<S>; 6];

#[inline(always)]
fn times<S: Simd>([xx, yy, zz, xy, xz, yz]: Symmetric<S>, vector: Triple<S>) -> Triple<S> {
    [dot([xx, xy, xz], vector), dot([xy, yy, yz], vector), dot([xz, yz, zz], vector)]
}

/// `trust × M⁻¹`, and the trust.
#[inline(always)]
fn trusted_inverse<S: Simd>([xx, yy, zz, xy, xz, yz]: Symmetric<S>) -> (Symmetric<S>, f32x8<S>) {
    let mut cofactors = [
        yy * zz - yz * yz,
        xx * zz - xz * xz,
        xx * yy - xy * xy,
        xz * yz - xy * zz,
        xy * yz - xz * yy,
        xy * xz - xx * yz,
    ];
    let determinant = dot([xx, xy, xz], [cofactors[0], cofactors[3], cofactors[4]]);
    let trust = ((determinant - MIN_FIT_DETERMINANT) * FIT_DETERMINANT_RANGE.recip()).max(0.0).min(1.0);
    let scale = trust / determinant.max(MIN_FIT_DETERMINANT);
    for cofactor in &mut cofactors {
        *cofactor *= scale;
    }
    (cofactors, trust)
}

/// The six parts of `−M`, the three of `Σ ∇W`, and the sums of the weights and of the weighted pressures.
const SHAPE_SUMS: usize = 11;
/// `Σ fⱼ ∇W` for the velocity's three parts and the pressure.
const MOMENT_SUMS: usize = 12;

#[inline(always)]
fn add_shape<S: Simd>(sums: &mut [f32x8<S>], pressure: f32, [x, y, z]: Triple<S>, weights: f32x8<S>) {
    let vector = [x * weights, y * weights, z * weights];
    for (sum, (axis, offset)) in sums.iter_mut().zip([(0, x), (1, y), (2, z), (0, y), (0, z), (1, z)]) {
        *sum = vector[axis].mul_add(offset, *sum);
    }
    for axis in 0..3 {
        sums[6 + axis] += vector[axis];
    }
    sums[9] += weights;
    sums[10] = weights.mul_add(pressure, sums[10]);
}

#[inline(always)]
fn add_moments<S: Simd>(sums: &mut [f32x8<S>], values: &[f32; 4], [x, y, z]: Triple<S>, weights: f32x8<S>) {
    let vector = [x * weights, y * weights, z * weights];
    for (at, sum) in sums.iter_mut().enumerate() {
        *sum = vector[at % 3].mul_add(values[at / 3], *sum);
    }
}

impl<S: Simd> Group<'_, S> {
    /// The gradients, the errors, the stretches and the shears.
    #[inline(always)]
    fn fit(&self, values: &[Vec4], spared: f32, is_flat: bool) -> [Columns<S>; 4] {
        let own = self.group_vectors(values);
        let values = self.fitted(values);
        // All the sums fit only in the 32 registers of the widest vectors.
        let ([xx, yy, zz, xy, xz, yz, x, y, z, weight, pressure], moments) = if size_of::<S::f32s>()
            > size_of::<f32x8<S>>()
        {
            let sums = self.fold_narrow(
                #[inline(always)]
                |sums: &mut [f32x8<S>; SHAPE_SUMS + MOMENT_SUMS], other, offsets, weights| {
                    let (shape, moments) = sums.split_at_mut(SHAPE_SUMS);
                    add_shape(shape, values[other].w, offsets, weights);
                    add_moments(moments, values[other].as_ref(), offsets, weights);
                },
            );
            (*sums.first_chunk().expect("they come first"), *sums.last_chunk().expect("they come last"))
        } else {
            let shape = self.fold_narrow::<SHAPE_SUMS>(
                #[inline(always)]
                |sums, other, offsets, weights| add_shape(sums, values[other].w, offsets, weights),
            );
            let moments = self.fold_narrow::<MOMENT_SUMS>(
                #[inline(always)]
                |sums, other, offsets, weights| add_moments(sums, values[other].as_ref(), offsets, weights),
            );
            (shape, moments)
        };
        let zero = f32x8::splat(self.simd, 0.0);
        let (inverse, trust) =
            trusted_inverse([-xx, -yy, if is_flat { zero + 1.0 } else { -zz }, -xy, -xz, -yz]);
        let [mut plain, mut fitted] = [[[zero; 3]; 4]; 2];
        for part in 0..4 {
            let moment = &moments[3 * part..];
            plain[part] = [moment[0] - own[part] * x, moment[1] - own[part] * y, moment[2] - own[part] * z];
            fitted[part] = times(inverse, plain[part]);
        }
        let [u, v, w, gradient] = fitted;
        // The weights are negative.
        let rise =
            (trust * (pressure - own[3] * weight) + dot(gradient, [x, y, z])) / weight.min(-f32::EPSILON);
        let [plain_x, plain_y, plain_z] = plain[3];
        let dilatancy = trust * (plain[0][0] + plain[1][1] + plain[2][2]) - (u[0] + v[1] + w[2]);
        let half = 0.5 * spared;
        [
            [gradient[0], gradient[1], gradient[2], rise],
            [
                trust * plain_x - gradient[0],
                trust * plain_y - gradient[1],
                trust * plain_z - gradient[2],
                trust,
            ],
            [u[0] * half, v[1] * half, w[2] * half, dilatancy],
            [(u[1] + v[0]) * half, (u[2] + w[0]) * half, (v[2] + w[1]) * half, zero],
        ]
    }

    /// See [`Fits::noise`].
    #[inline(always)]
    fn noise(&self, values: &[Vec4], strains: &Strains) -> [Vec4; GROUP] {
        let [u, v, w, _] = self.group_vectors(values);
        let [xx, yy, zz, _] = self.group_vectors(&strains.stretches);
        let [xy, xz, yz, _] = self.group_vectors(&strains.shears);
        let values = self.fitted(values);
        let stretches = self.fitted(&strains.stretches);
        let shears = self.fitted(&strains.shears);
        let sums = self.fold_narrow(
            #[inline(always)]
            |sums, other, offsets @ [x, y, z], weights| {
                let velocity: &[f32; 4] = values[other].as_ref();
                let stretch: &[f32; 4] = stretches[other].as_ref();
                let shear: &[f32; 4] = shears[other].as_ref();
                let along_x = (xy + shear[0]).mul_add(y, (xz + shear[1]).mul_add(z, velocity[0] - u));
                let along_y = (yz + shear[2]).mul_add(z, velocity[1] - v);
                let rest = [
                    (xx + stretch[0]).mul_add(x, along_x),
                    (yy + stretch[1]).mul_add(y, along_y),
                    (zz + stretch[2]).mul_add(z, velocity[2] - w),
                ];
                add_scaled(sums, offsets, dot(offsets, rest) * (weights * weights));
            },
        );
        separate([sums[0] * self.unit, sums[1] * self.unit, sums[2] * self.unit])
    }
}
