//! Particles meet a thin-walled body by its own triangles, so its walls are as thin as they are. A pair with such a wall
//! between it is struck from the neighbour lists, and the wall takes its place in the density.

use glam::Vec3;

use super::ParticleSolver;
use super::cloud::BLOCK;
use super::kernel::SmoothingKernel;
use super::neighbours::PairVector;
use super::walls::WallNeighbour;
use crate::coupling::Scale;
use crate::crew;
use crate::error::Error;
use crate::geometry::{Pose, Sheet, Solid};

/// How far a thin wall may be outside its envelope.
const ENVELOPE_SLACK: f32 = 0.25;
/// The most faces of one body that a particle meets, as in the corner of a box.
const MAX_FACES: usize = 3;
/// A further face is sought within this share of the reach, so that the last one is not found again.
const FURTHER_REACH: f32 = 0.98;

/// A thin-walled body in its place. Lengths are in spacings.
#[derive(Clone, Copy)]
pub(super) struct ThinWall<'a> {
    pub sheet: &'a Sheet,
    /// A distance field around it.
    pub envelope: &'a Solid,
    /// From the world to its shape.
    pub inward: Pose,
    pub scale: Scale,
}

/// A wall's surface, as seen from a point.
pub(super) struct Face {
    pub distance: f32,
    /// It points away from the wall.
    pub normal: Vec3,
}

impl ThinWall<'_> {
    /// How far a shell reaches to each side of its triangles.
    pub fn half_thickness(&self) -> f32 {
        self.sheet.half_thickness.unwrap_or(0.0) / self.scale.spacing
    }

    /// In metres.
    pub fn in_shape(&self, point: Vec3) -> Vec3 {
        self.inward.apply(self.scale.world(point))
    }

    /// A quick test, which errs on the side of yes.
    pub fn may_be_within(&self, point: Vec3, reach: f32) -> bool {
        let point = self.scale.world(point);
        let reach = (reach + ENVELOPE_SLACK) * self.scale.spacing;
        self.envelope.bounds.grown(reach).contains(point) && self.envelope.distance(point) < reach
    }

    /// From the nearest of its triangles to a point, if that is within `limit`.
    fn offset(&self, point: Vec3, limit: f32) -> Option<Vec3> {
        let point = self.in_shape(point);
        let away = point - self.sheet.nearest(point, limit * self.scale.spacing)?;
        Some(self.scale.vector(self.inward.rotation.inverse() * away))
    }

    /// Hands `visit` its faces within `reach` of a point. Once one is found, the search moves out of that one's reach, and so
    /// finds the next side of a corner.
    pub fn faces(&self, point: Vec3, reach: f32, mut visit: impl FnMut(Face)) {
        if !self.may_be_within(point, reach) {
            return;
        }
        let reach = reach + self.half_thickness();
        let mut probe = point;
        for found in 0..MAX_FACES {
            let limit = if found == 0 { reach } else { FURTHER_REACH * reach };
            let Some(away) = self.offset(probe, limit) else { return };
            let from_foot = point - probe + away;
            let Some(normal) = away.try_normalize() else { return };
            let normal = normal * from_foot.dot(normal).signum();
            let distance = from_foot.dot(normal);
            if distance >= reach {
                return;
            }
            visit(Face { distance: distance - self.half_thickness(), normal });
            probe += (reach - away.dot(normal)) * normal;
        }
    }

    pub fn is_between(&self, first: Vec3, second: Vec3) -> bool {
        self.sheet.crossings(self.in_shape(first), self.in_shape(second)).is_some()
    }
}

impl ParticleSolver {
    /// Lists the pairs of a kernel other than the pressure's.
    pub(super) fn list_pairs(&mut self, kernel: SmoothingKernel, vector: PairVector) -> Result<(), Error> {
        let cloud = &self.state.cloud;
        self.kernels.search(&self.neighbourhood.rows, cloud, kernel, vector, &mut Vec::new())?;
        let walls = &self.solids.walls;
        if !walls.has_thin() {
            return Ok(());
        }
        let near = walls.within(cloud, 0.5 * kernel.reach, |body| walls.thin(body).is_some());
        self.kernels.part(vector, &self.parted_pairs(&near, kernel.reach))
    }

    /// Strikes the pairs that thin walls part from the pressure's lists and from their sums.
    pub(super) fn part_neighbours(&mut self) -> Result<(), Error> {
        if !self.solids.walls.has_thin() {
            return Ok(());
        }
        let pairs = self.parted_pairs(&self.neighbourhood.wall_neighbours, self.kernel.reach);
        let positions = &self.state.cloud.positions;
        for &[at, other] in &pairs {
            let offset = (positions[at as usize] - positions[other as usize]).truncate();
            let slope = self.kernel.slope(offset.length());
            let sums = &mut self.neighbourhood.sums[at as usize];
            sums.vector = (Vec3::from(sums.vector) - slope * offset.normalize_or_zero()).into();
            sums.weight -= self.kernel.weight(offset.length());
            sums.squares = (sums.squares - slope * slope).max(0.0);
        }
        self.kernels.part(PairVector::Gradient, &pairs)
    }

    /// The pairs within `reach` that a thin wall parts, both ways round and in rising order. One of each pair is within half
    /// of that of the wall, so it is among those `near` one.
    fn parted_pairs(&self, near: &[WallNeighbour], reach: f32) -> Vec<[u32; 2]> {
        let positions = &self.state.cloud.positions;
        let of_block = |_, near: &[WallNeighbour]| {
            let mut pairs = Vec::new();
            for &WallNeighbour { particle, body, distance, normal, .. } in near {
                let Some(wall) = self.solids.walls.thin(body as usize) else { continue };
                let here = positions[particle as usize].truncate();
                self.neighbourhood.rows.within(here, reach, self.scale.is_flat).for_each(|other| {
                    let there = positions[other].truncate();
                    let is_behind = (here - there).dot(normal) > distance;
                    if is_behind
                        && here.distance_squared(there) < reach * reach
                        && wall.is_between(here, there)
                    {
                        pairs.extend([[particle, other as u32], [other as u32, particle]]);
                    }
                });
            }
            pairs
        };
        let mut pairs = crew::map(near.chunks(BLOCK), 1, of_block).concat();
        pairs.sort_unstable();
        pairs.dedup();
        pairs
    }
}
