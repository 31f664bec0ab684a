//! The signed distance to a mesh's solid, on voxels. Inside is where the winding number exceeds a
//! half, so holes close and buried faces vanish.

use std::ops::Range;
use std::sync::atomic::AtomicBool;

use glam::{IVec3, Vec3};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Bounds;
use super::bvh::Bvh;
use crate::error::{Error, check_cancel};

/// The voxels beyond the bounds on each side.
const PADDING: f32 = 3.0;
/// About the most voxels in a field.
pub(super) const MOST_VOXELS: f32 = 6e6;
/// The most voxels along a field's longest side.
pub(super) const MOST_RESOLUTION: u32 = 384;
/// The fewest along that of a field that samples a function.
const LEAST_SAMPLED_RESOLUTION: f32 = 16.0;
/// A brick whose centre has a winding number in this range may be near a hole, so its voxels are tested
/// singly.
const UNSURE_WINDING: Range<f32> = 0.15..0.85;
/// Voxels along the side of a brick, which is tested as a whole when no triangle is near it.
const BRICK: i32 = 4;

#[derive(Serialize, Deserialize)]
pub struct DistanceField {
    pub origin: Vec3,
    pub voxel: f32,
    pub counts: IVec3,
    /// In voxels; negative inside.
    pub values: Vec<f32>,
}

impl DistanceField {
    /// A field with no values yet, and `resolution` voxels along the longest side of `bounds`.
    fn blank(bounds: Bounds, resolution: u32) -> Self {
        let voxel = bounds.size().max_element() / resolution as f32;
        let counts = (bounds.size() / voxel + 2.0 * PADDING).ceil().as_ivec3() + 1;
        // An odd offset keeps the samples off the flat faces that modelled shapes have.
        Self { origin: bounds.min - (PADDING - 0.463) * voxel, voxel, counts, values: Vec::new() }
    }

    /// Samples a `distance` in metres, on voxels of about that size.
    pub(super) fn sampled(
        bounds: Bounds,
        voxel: f32,
        cancel: &AtomicBool,
        distance: impl Fn(Vec3) -> f32 + Sync,
    ) -> Result<Self, Error> {
        let finest =
            (bounds.volume() / MOST_VOXELS).cbrt().max(bounds.size().max_element() / MOST_RESOLUTION as f32);
        let mut field = Self::blank(
            bounds,
            (bounds.size().max_element() / voxel.max(finest)).max(LEAST_SAMPLED_RESOLUTION) as u32,
        );
        field.values = cancellable(field.counts.element_product() as usize, cancel, |at| {
            distance(field.point(field.voxel_at(at))) / field.voxel
        })?;
        Ok(field)
    }

    /// The distance to all that is within `half_thickness` of the triangles, which lie in `bounds`.
    pub(super) fn of_shell(
        bvh: &Bvh,
        bounds: Bounds,
        half_thickness: f32,
        resolution: u32,
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        let mut field = Self::blank(bounds.grown(half_thickness), resolution);
        let near = half_thickness.min(3.0 * field.voxel) + 1.5 * field.voxel;
        let mut distances = cancellable(field.counts.element_product() as usize, cancel, |at| {
            bvh.distance_within(field.point(field.voxel_at(at)), near)
                .map_or(f32::INFINITY, |metres| metres / field.voxel)
        })?;
        field.sweep(&mut distances, cancel)?;
        field.values = distances.iter().map(|distance| distance - half_thickness / field.voxel).collect();
        Ok(field)
    }

    pub(super) fn of_solid(
        bvh: &Bvh,
        bounds: Bounds,
        resolution: u32,
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        let mut field = Self::blank(bounds, resolution);
        let inside = field.classify(bvh, cancel)?;
        let mut distances = field.measure_boundary(bvh, &inside, cancel)?;
        field.sweep(&mut distances, cancel)?;
        field.values =
            distances.iter().zip(&inside).map(|(&d, &inside)| if inside { -d } else { d }).collect();
        Ok(field)
    }

    /// The signed distance in metres, by trilinear interpolation.
    #[inline(always)]
    pub fn distance(&self, point: Vec3) -> f32 {
        let unclamped = (point - self.origin) / self.voxel;
        let clamped = unclamped.max(Vec3::ZERO).min(self.counts.as_vec3() - 1.001);
        let base = clamped.as_ivec3();
        let along = clamped - base.as_vec3();
        let row = self.counts.x as usize;
        let layer = (self.counts.x * self.counts.y) as usize;
        let values = &self.values[self.index(base)..][..layer + row + 2];
        let lerp = |a: f32, b: f32, fraction: f32| a + (b - a) * fraction;
        let in_row = |at: usize| lerp(values[at], values[at + 1], along.x);
        let in_layer = |at: usize| lerp(in_row(at), in_row(at + row), along.y);
        let within = lerp(in_layer(0), in_layer(layer), along.z);
        // Beyond the voxels this is a lower bound, which is what culling needs.
        let beyond = unclamped.distance_squared(clamped);
        self.voxel * if beyond > 0.0 { (within * within + beyond).sqrt() } else { within }
    }

    #[inline(always)]
    pub(crate) fn index(&self, voxel: IVec3) -> usize {
        (voxel.x + self.counts.x * (voxel.y + self.counts.y * voxel.z)) as usize
    }

    pub(crate) fn voxel_at(&self, index: usize) -> IVec3 {
        unflatten(index, self.counts)
    }

    pub(crate) fn point(&self, voxel: IVec3) -> Vec3 {
        self.origin + self.voxel * voxel.as_vec3()
    }

    /// Whether each voxel is inside.
    fn classify(&self, bvh: &Bvh, cancel: &AtomicBool) -> Result<Vec<bool>, Error> {
        let bricks = (self.counts + BRICK - 1) / BRICK;
        let half = 0.5 * (BRICK - 1) as f32 * self.voxel;
        let whole = cancellable(bricks.element_product() as usize, cancel, |brick| {
            let centre = self.point(unflatten(brick, bricks) * BRICK) + half;
            if bvh.distance_within(centre, 1.2 * 3f32.sqrt() * half).is_some() {
                return None;
            }
            let winding = bvh.winding(centre);
            (!UNSURE_WINDING.contains(&winding)).then_some(winding > 0.5)
        })?;
        cancellable(self.counts.element_product() as usize, cancel, |at| {
            let voxel = self.voxel_at(at);
            let brick = voxel / BRICK;
            let rim = voxel.min_element() == 0 || (voxel + 1).cmpeq(self.counts).any();
            let known = whole[(brick.x + bricks.x * (brick.y + bricks.y * brick.z)) as usize];
            !rim && known.unwrap_or_else(|| bvh.winding(self.point(voxel)) > 0.5)
        })
    }

    /// Distances at the voxels beside the boundary, and infinity elsewhere.
    fn measure_boundary(&self, bvh: &Bvh, inside: &[bool], cancel: &AtomicBool) -> Result<Vec<f32>, Error> {
        cancellable(inside.len(), cancel, |at| {
            let voxel = self.voxel_at(at);
            let differs = |step: IVec3| {
                inside[self.index((voxel + step).clamp(IVec3::ZERO, self.counts - 1))] != inside[at]
            };
            if !IVec3::AXES.iter().any(|&axis| differs(axis) || differs(-axis)) {
                return f32::INFINITY;
            }
            // Across a hole there is no triangle to measure to.
            bvh.distance_within(self.point(voxel), 1.001 * self.voxel)
                .map_or(0.5, |metres| metres / self.voxel)
        })
    }

    /// Fills in the other distances by fast sweeping (Zhao 2005). A voxel is visited again only when a neighbour has come
    /// nearer (Bak, McLaughlin and Renzi 2010).
    pub(crate) fn sweep(&self, distances: &mut [f32], cancel: &AtomicBool) -> Result<(), Error> {
        let measured: Vec<bool> = distances.iter().map(|distance| distance.is_finite()).collect();
        let mut is_due: Vec<bool> = measured.iter().map(|measured| !measured).collect();
        let far = self.counts.as_vec3().length();
        distances.iter_mut().for_each(|distance| *distance = distance.min(far));
        let [nx, ny, nz] = self.counts.to_array().map(|count| count as usize);
        for direction in 0..8 {
            let ordered = |i: usize, count: usize, bit: usize| {
                if direction >> bit & 1 == 0 { i } else { count - 1 - i }
            };
            for z in (0..nz).map(|z| ordered(z, nz, 2)) {
                check_cancel(cancel)?;
                for y in (0..ny).map(|y| ordered(y, ny, 1)) {
                    for x in (0..nx).map(|x| ordered(x, nx, 0)) {
                        let at = x + nx * (y + ny * z);
                        if !std::mem::take(&mut is_due[at]) {
                            continue;
                        }
                        let nearer = |i: usize, count: usize, stride: usize| {
                            let low = if i > 0 { distances[at - stride] } else { far };
                            if i + 1 < count { low.min(distances[at + stride]) } else { low }
                        };
                        let solved =
                            eikonal(Vec3::new(nearer(x, nx, 1), nearer(y, ny, nx), nearer(z, nz, nx * ny)));
                        if solved < distances[at] {
                            distances[at] = solved;
                            for stride in [1, nx, nx * ny] {
                                for next in [at.wrapping_sub(stride), at + stride] {
                                    if let Some(is_due) = is_due.get_mut(next) {
                                        *is_due |= !measured[next] & (distances[next] > solved);
                                    }
                                }
                            }
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

/// The distance `d` of a voxel whose nearer neighbours along the axes are at the distances `aᵢ`.
///
/// It solves the upwind form of `|∇d| = 1`, which is `Σ max(d − aᵢ, 0)² = 1`, with one, two or three terms.
fn eikonal(around: Vec3) -> f32 {
    let low = around.min_element();
    let high = around.max_element();
    let middle = around.element_sum() - low - high;
    if low + 1.0 <= middle {
        return low + 1.0;
    }
    let two = 0.5 * (low + middle + (2.0 - (middle - low).powi(2)).sqrt());
    if two <= high {
        return two;
    }
    let spread = (middle - low).powi(2) + (high - middle).powi(2) + (high - low).powi(2);
    (around.element_sum() + (3.0 - spread).max(0.0).sqrt()) / 3.0
}

fn unflatten(index: usize, counts: IVec3) -> IVec3 {
    let index = index as i32;
    IVec3::new(index % counts.x, index / counts.x % counts.y, index / (counts.x * counts.y))
}

fn cancellable<T: Send + Default + Clone>(
    count: usize,
    cancel: &AtomicBool,
    value: impl Fn(usize) -> T + Sync,
) -> Result<Vec<T>, Error> {
    const CHUNK: usize = 1024;
    let mut values = vec![T::default(); count];
    values.par_chunks_mut(CHUNK).enumerate().try_for_each(|(chunk, out)| {
        check_cancel(cancel)?;
        out.iter_mut().enumerate().for_each(|(i, out)| *out = value(chunk * CHUNK + i));
        Ok(())
    })?;
    Ok(values)
}
