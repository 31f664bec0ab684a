//! A solid's signed distance at sixteen points at once.

use fearless_simd::{Simd, f32x16, prelude::*};
use glam::{Affine3A, Vec3};

use super::distance::DistanceField;
use super::solid::Distance;
use super::{Primitive, Solid};
use crate::simd::{Lanes, Points, WIDTH, length, splat, transformed};

/// Measures in the coordinates and the unit that its user works in.
pub(crate) struct SdfSampler<'a> {
    distance: &'a Distance,
    /// To the shape's own coordinates, or to its voxels.
    inward: Affine3A,
    per_unit: f32,
    offset: f32,
}

impl Solid {
    /// For points that `to_world` places. Distances are in `unit`s of a metre, less `swell`.
    pub(crate) fn sampler(&self, to_world: Affine3A, unit: f32, swell: f32) -> SdfSampler<'_> {
        let inward =
            Affine3A::from_rotation_translation(self.inward.rotation, self.inward.position) * to_world;
        let (inward, metres) = match &self.distance {
            Distance::Primitive(_) => (inward, 1.0),
            Distance::Field(field, scale) => {
                let shrink = Affine3A::from_scale(Vec3::splat((scale * field.voxel).recip()));
                (
                    Affine3A::from_translation(-field.origin / field.voxel) * shrink * inward,
                    scale * field.voxel,
                )
            }
        };
        SdfSampler { distance: &self.distance, inward, per_unit: metres / unit, offset: -swell }
    }
}

impl SdfSampler<'_> {
    #[inline(always)]
    pub fn distance<S: Simd>(&self, simd: S, points: Points<S>) -> f32x16<S> {
        let [x, y, z] = transformed(simd, &self.inward, points);
        let local = match self.distance {
            Distance::Primitive(Primitive::Box { size }) => {
                let half = 0.5 * size;
                outside([x.abs() - half.x, y.abs() - half.y, z.abs() - half.z])
            }
            Distance::Primitive(Primitive::Sphere { radius }) => length([x, y, z]) - *radius,
            Distance::Primitive(Primitive::Cylinder { radius, height }) => {
                outside([(x * x + z * z).sqrt() - *radius, y.abs() - 0.5 * height, splat(simd, f32::MIN)])
            }
            Distance::Field(field, _) => in_voxels(simd, field, [x, y, z]),
        };
        local.mul_add(self.per_unit, self.offset)
    }
}

/// The distance of points that are this far `past` a solid's sides.
#[inline(always)]
fn outside<S: Simd>([x, y, z]: Points<S>) -> f32x16<S> {
    length([x.max(0.0), y.max(0.0), z.max(0.0)]) + x.max(y).max(z).min(0.0)
}

/// [`DistanceField::distance`] in voxels, at sixteen points.
#[inline(always)]
fn in_voxels<S: Simd>(simd: S, field: &DistanceField, unclamped: Points<S>) -> f32x16<S> {
    let mut base = [Lanes::default(); 3];
    let mut along = unclamped;
    let mut beyond = splat(simd, 0.0);
    for axis in 0..3 {
        let clamped = unclamped[axis].max(0.0).min(field.counts[axis] as f32 - 1.001);
        base[axis].store(clamped.floor());
        along[axis] = clamped - clamped.floor();
        beyond += (unclamped[axis] - clamped) * (unclamped[axis] - clamped);
    }
    let row = field.counts.x as usize;
    let layer = (field.counts.x * field.counts.y) as usize;
    let mut corners = [[Lanes::default(); 2]; 4];
    for lane in 0..WIDTH {
        let first = field.index(Vec3::new(base[0].0[lane], base[1].0[lane], base[2].0[lane]).as_ivec3());
        let values = &field.values[first..][..layer + row + 2];
        for ([low, high], at) in corners.iter_mut().zip([0, row, layer, layer + row]) {
            low.0[lane] = values[at];
            high.0[lane] = values[at + 1];
        }
    }
    let mut rows = [beyond; 4];
    for (row, [low, high]) in rows.iter_mut().zip(&corners) {
        *row = (high.load(simd) - low.load(simd)).mul_add(along[0], low.load(simd));
    }
    let front = (rows[1] - rows[0]).mul_add(along[1], rows[0]);
    let within = ((rows[3] - rows[2]).mul_add(along[1], rows[2]) - front).mul_add(along[2], front);
    beyond.simd_gt(0.0).select(within.mul_add(within, beyond).sqrt(), within)
}
