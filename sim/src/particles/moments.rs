//! The two sums of a pressure solve, without the offsets.
//!
//! `Σ w (xᵢ − xⱼ) pⱼ` is `xᵢ Σ w pⱼ − Σ w xⱼ pⱼ`, which takes half the arithmetic if each particle brings its moment `xⱼ pⱼ`.
//! That cancels badly far from the origin. So places are measured from the centre of a zone, and a group that reaches
//! into another zone uses offsets.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, f32x8};
use glam::Vec4;

use super::columns::Columns;
use super::neighbours::Triple;
use super::pair_sums::{Group, dot};

/// A zone's side in spacings. At its edge, rounding costs about as much as it does in a pair's weight.
const ZONE: f32 = 128.0;
/// In spacings. No kernel reaches farther.
const MARGIN: f32 = 4.0;

/// Eight places, each from the centre of its zone. No rounding is needed for that.
#[inline(always)]
pub(super) fn in_zone<S: Simd>(mut places: Triple<S>) -> Triple<S> {
    for place in &mut places {
        *place -= (*place * ZONE.recip()).round_ties_even() * ZONE;
    }
    places
}

/// The moments `(x q, q)` of particles at these places in their zones, for [`Group::pressure_sum`].
#[inline(always)]
pub(super) fn of_impulses<S: Simd>([x, y, z]: Triple<S>, impulses: f32x8<S>) -> Columns<S> {
    [x * impulses, y * impulses, z * impulses, impulses]
}

/// The moments `(v, x · v)`, for [`Group::velocity_sum`].
#[inline(always)]
pub(super) fn of_velocities<S: Simd>(places: Triple<S>, velocities @ [x, y, z]: Triple<S>) -> Columns<S> {
    [x, y, z, dot(places, velocities)]
}

impl<S: Simd> Group<'_, S> {
    /// `Σ qⱼ ∇Wᵢⱼ`. `places` are the group's positions in their zones.
    #[inline(always)]
    pub fn pressure_sum(&self, places: Triple<S>, moments: &[Vec4]) -> Triple<S> {
        if !stays_in_zone(places) {
            return self.scaled(moments, |moment| moment.w);
        }
        let [x, y, z, total] = self.weighted(moments);
        [places[0].mul_sub(total, x), places[1].mul_sub(total, y), places[2].mul_sub(total, z)]
    }

    /// `Σ ∇Wᵢⱼ · vⱼ`.
    #[inline(always)]
    pub fn velocity_sum(&self, places: Triple<S>, moments: &[Vec4]) -> f32x8<S> {
        if !stays_in_zone(places) {
            return self.dotted(moments);
        }
        let [x, y, z, total] = self.weighted(moments);
        dot(places, [x, y, z]) - total
    }
}

#[inline(always)]
fn stays_in_zone<S: Simd>([x, y, z]: Triple<S>) -> bool {
    x.abs().max(y.abs()).max(z.abs()).simd_lt(0.5 * ZONE - MARGIN).all_true()
}

#[cfg(test)]
mod tests {
    use glam::{Vec3, Vec4Swizzles};

    use super::super::cloud::{BLOCK, Cloud, Rows, Tag};
    use super::super::kernel::SmoothingKernel;
    use super::super::neighbours::{GROUP, Neighbours, PairVector};
    use super::*;
    use crate::simd::vectorised;

    #[test]
    fn moments_give_what_offsets_do_within_zones_across_them_and_far_away() {
        let mut random = fastrand::Rng::with_seed(11);
        let mut vector = move || Vec3::new(random.f32(), random.f32(), random.f32()) - 0.5;
        for centre in [Vec3::splat(50.0), Vec3::new(64.0, 0.0, 0.0), Vec3::splat(-64.0), Vec3::splat(2e5)] {
            let mut cloud = Cloud::default();
            let mut rows = Rows::new(2.0);
            let mut lists = Neighbours::default();
            (0..4 * BLOCK).for_each(|_| cloud.push(centre + 10.0 * vector(), vector(), Tag::default()));
            rows.sort(&mut cloud);
            lists.find(
                &rows,
                &cloud.positions,
                SmoothingKernel::SPLINE,
                PairVector::Gradient,
                &mut Vec::new(),
            );
            let places = cloud
                .positions
                .iter()
                .map(|position| position.xyz() - (position.xyz() / ZONE).map(f32::round_ties_even) * ZONE);
            let moments = |(place, velocity): (Vec3, &Vec4)| {
                (velocity.x * place.extend(1.0), velocity.with_w(place.dot(velocity.xyz())))
            };
            let (pressing, moving): (Vec<_>, Vec<_>) = places.zip(&cloud.velocities).map(moments).unzip();
            for first in (0..cloud.count()).step_by(GROUP) {
                let worst = vectorised!(|simd| {
                    let group = lists.group(simd, first / BLOCK, first % BLOCK / GROUP);
                    let places = in_zone(group.positions);
                    let exact = group.scaled(&cloud.velocities, |velocity| velocity.x);
                    let mut worst =
                        (group.velocity_sum(places, &moving) - group.dotted(&cloud.velocities)).abs();
                    for (found, exact) in group.pressure_sum(places, &pressing).into_iter().zip(exact) {
                        worst = worst.max((found - exact).abs());
                    }
                    worst.reduce_max()
                });
                assert!(worst < 1e-4, "{worst} around {centre}");
            }
        }
    }
}
