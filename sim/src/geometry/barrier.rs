//! A shape as a liquid meets it. A wall thinner than the grid can hold is padded on both sides.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use glam::{DVec3, Vec3};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::bvh::Bvh;
use super::solid::{Distance, Solid};
use super::{Form, Mesh, Primitive, Shape};
use crate::error::{Error, check_cancel};

/// A wall reaches at least this many cells to both sides. Thinner than a cell's diagonal, one cell could reach through it.
pub(super) const WATERTIGHT: f32 = 0.875;
/// In cells: the grid does not see the shape of a body of this size at all.
const UNRESOLVED_SIZE: f32 = 1.2;
/// In cells: it sees all of a body of this size.
const RESOLVED_SIZE: f32 = 2.4;
/// A body's size is at least this share of its length, so that a long, thin one is still resolved.
const LENGTH_SHARE: f32 = 0.6;
/// In voxels of its distance field: the least that a wall reaches to both sides.
const LEAST_HALF_VOXELS: f32 = 1.2;
/// The cosine between two faces' normals below which they are the sides of a wall, and not of a corner.
const OPPOSITE: f32 = -0.8;
/// The most patches that stand for the padding of one shape.
const MOST_PATCHES: usize = 256;
/// Patches are merged on a lattice with this many boxes along the shape, whose boxes grow by the factor that
/// follows until there are few enough.
const FINEST_LATTICE: f32 = 40.0;
const LATTICE_GROWTH: f32 = 1.25;
/// About the most pieces that triangles are cut into to measure their walls.
const MOST_PIECES: f64 = 1e6;

/// A piece of the middle of a thin wall, in its shape's own coordinates.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Patch {
    pub centre: Vec3,
    pub normal: Vec3,
    /// The volume of the padding on both sides.
    pub volume: f32,
}

pub(crate) struct Barrier {
    pub solid: Solid,
    /// They stand for all of the padding.
    pub patches: Arc<[Patch]>,
}

/// Triangles in the middle of thin walls, each with the volume of padding that it stands for.
pub(super) type Walls = Vec<([Vec3; 3], f32)>;

impl Shape {
    /// How much of it a grid of `cell` metres resolves: 0 for a sub-grid body, and 1 for a body of a few
    /// cells.
    ///
    /// Its size is the larger of a share of its length and the diameter of a ball of its volume. In a flat
    /// grid, its longest side is taken to be the depth and does not count.
    pub fn resolved_share(&self, cell: f32, is_flat: bool) -> f32 {
        let size = self.bounds().size();
        let length = if is_flat {
            size.min_element().max(LENGTH_SHARE * middle(size))
        } else {
            let diameter = (6.0 * self.mass().volume as f32 / std::f32::consts::PI).cbrt();
            (LENGTH_SHARE * size.max_element()).max(diameter)
        };
        ((length / cell - UNRESOLVED_SIZE) / (RESOLVED_SIZE - UNRESOLVED_SIZE)).clamp(0.0, 1.0)
    }

    /// Its signed distance at the origin, with thin walls padded for a grid of `cell` metres.
    pub(crate) fn barrier(&self, cell: f32, is_flat: bool, cancel: &AtomicBool) -> Result<Barrier, Error> {
        let half = WATERTIGHT * cell;
        let plain = || Ok(Barrier { solid: self.solid(cell, cancel)?, patches: Arc::default() });
        if self.resolved_share(cell, is_flat) < 1.0 {
            return plain();
        }
        match self.form() {
            Form::Primitive(primitive) => {
                let Some(thick) = thickened(*primitive, 2.0 * half) else { return plain() };
                let bvh = Bvh::of(self.mesh(), cancel)?;
                Ok(Barrier {
                    solid: Solid::new(Distance::Primitive(thick), thick.mesh().bounds()),
                    patches: patches(&thin_walls(self.mesh(), &bvh, None, half, cancel)?),
                })
            }
            Form::Mesh { derived, scale } => {
                let resolution = self.resolution(cell, half);
                // The voxels of a very large mesh are coarser than the grid.
                let half =
                    half.max(LEAST_HALF_VOXELS * self.bounds().size().max_element() / resolution as f32);
                let thickness = self.thickness().map(|thickness| thickness / scale);
                let (field, unscaled) = derived.padded(resolution, thickness, half / scale, cancel)?;
                let scaled = |patch: &Patch| Patch {
                    centre: patch.centre * *scale,
                    volume: patch.volume * scale.powi(3),
                    ..*patch
                };
                let bounds = self.bounds().grown(if unscaled.is_empty() { 0.0 } else { half });
                Ok(Barrier {
                    solid: Solid::new(Distance::Field(field, *scale), bounds),
                    patches: unscaled.iter().map(scaled).collect(),
                })
            }
        }
    }
}

/// The side that is neither the longest nor the shortest.
fn middle(size: Vec3) -> f32 {
    size.element_sum() - size.min_element() - size.max_element()
}

/// A plate or a disc that is thinner than `least`, made that thick. A rod holds no water, and is left alone.
fn thickened(primitive: Primitive, least: f32) -> Option<Primitive> {
    match primitive {
        Primitive::Box { size } if size.min_element() < least && middle(size) >= least => {
            Some(Primitive::Box { size: size.max(Vec3::splat(least)) })
        }
        Primitive::Cylinder { radius, height } if height < least && 2.0 * radius >= least => {
            Some(Primitive::Cylinder { radius, height: least })
        }
        _ => None,
    }
}

/// The parts of a mesh that reach less than `half` to both sides. `thickness` is a shell's; a solid's walls are measured.
pub(super) fn thin_walls(
    mesh: &Mesh,
    tree: &Bvh,
    thickness: Option<f32>,
    half: f32,
    cancel: &AtomicBool,
) -> Result<Walls, Error> {
    let longest = (2.0 * half).max((8.0 * mesh.area() / MOST_PIECES).sqrt() as f32);
    let measure = |corners @ [a, b, c]: [Vec3; 3]| {
        let doubled = (b - a).cross(c - a);
        let normal = doubled.try_normalize()?;
        let area = 0.5 * doubled.length();
        if let Some(thickness) = thickness {
            return (thickness < 2.0 * half).then_some((corners, area * (2.0 * half - thickness)));
        }
        let (depth, far_side) = tree.exit((a + b + c) / 3.0, -normal, 2.0 * half)?;
        (far_side.dot(normal) < OPPOSITE)
            .then(|| (corners.map(|corner| corner - 0.5 * depth * normal), area * (half - 0.5 * depth)))
    };
    let of_chunk = |triangles: &[[Vec3; 3]]| {
        let mut open = triangles.to_vec();
        let mut walls = Walls::new();
        while let Some(mut corners) = open.pop() {
            check_cancel(cancel)?;
            let sides = Vec3::from_array([0, 1, 2].map(|i| corners[i].distance(corners[(i + 1) % 3])));
            if sides.max_element() <= longest {
                walls.extend(measure(corners));
                continue;
            }
            corners.rotate_left(sides.max_position());
            let [a, b, c] = corners;
            open.extend([[a, a.midpoint(b), c], [a.midpoint(b), b, c]]);
        }
        Ok(walls)
    };
    Ok(tree.triangles().par_chunks(64).map(of_chunk).collect::<Result<Vec<_>, Error>>()?.concat())
}

/// Merges walls into a few patches: those in one box of a lattice, and facing about the same way.
pub(super) fn patches(walls: &Walls) -> Arc<[Patch]> {
    let each = |&([a, b, c], volume): &([Vec3; 3], f32)| {
        let normal = (b - a).cross(c - a).normalize_or_zero();
        Patch {
            centre: (a + b + c) / 3.0,
            normal: normal * normal[normal.abs().max_position()].signum(),
            volume,
        }
    };
    let all: Vec<Patch> = walls.iter().filter(|(_, volume)| *volume > 0.0).map(each).collect();
    if all.len() <= MOST_PATCHES {
        return all.into();
    }
    let key = |patch: &Patch, spacing: f32| {
        ((patch.centre / spacing).floor().as_ivec3().to_array(), patch.normal.abs().max_position())
    };
    let is_too_fine = |spacing: f32| {
        let mut groups = FxHashSet::default();
        all.iter().any(|patch| groups.insert(key(patch, spacing)) && groups.len() > MOST_PATCHES)
    };
    let mut spacing =
        super::Bounds::around(all.iter().map(|patch| patch.centre)).size().max_element() / FINEST_LATTICE;
    while is_too_fine(spacing) {
        spacing *= LATTICE_GROWTH;
    }
    let mut groups: BTreeMap<_, Vec<Patch>> = BTreeMap::new();
    all.into_iter().for_each(|patch| groups.entry(key(&patch, spacing)).or_default().push(patch));
    groups.values().filter_map(|group| merged(group)).collect()
}

/// A mean of a curved wall's points is off the wall, so the piece nearest to the mean stands for them all.
fn merged(group: &[Patch]) -> Option<Patch> {
    let volume: f64 = group.iter().map(|patch| f64::from(patch.volume)).sum();
    let moment: DVec3 = group.iter().map(|patch| patch.centre.as_dvec3() * f64::from(patch.volume)).sum();
    let mean = (moment / volume).as_vec3();
    let nearest = group.iter().min_by(|a, b| a.centre.distance(mean).total_cmp(&b.centre.distance(mean)))?;
    let centre = nearest.centre + (mean - nearest.centre).reject_from(nearest.normal);
    Some(Patch { centre, volume: volume as f32, ..*nearest })
}
