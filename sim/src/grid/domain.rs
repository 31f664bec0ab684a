//! The box that a grid covers, and how its walls cut the last layer of cells.

use glam::{IVec3, Vec3};
use serde::{Deserialize, Serialize};

use super::{EDGE, Field, Tiles, keys_between};
use crate::geometry::Bounds;
use crate::simd::floats_mut;

/// A last layer of cells thinner than this is dropped: it would hold no particles.
const THINNEST_LAYER: f32 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Domain {
    /// The low corner, in metres.
    pub origin: Vec3,
    /// A cell's sides in metres. They are equal, except that a flat grid's one layer is as deep as the box.
    pub spacing: Vec3,
    /// The box's size in cells; it need not be whole.
    pub extent: Vec3,
}

impl Domain {
    pub fn new(bounds: Bounds, cell: f32, flat: bool) -> Self {
        let size = bounds.size();
        let flat = flat || size.z < cell * (1.0 + THINNEST_LAYER);
        let spacing = Vec3::new(cell, cell, if flat { size.z } else { cell });
        let extent = size / spacing;
        Self { origin: bounds.min, spacing, extent: extent.min((extent - THINNEST_LAYER).ceil()) }
    }

    /// The same box in cells `factor` times smaller.
    pub fn refined(&self, factor: f32) -> Self {
        let size = self.extent * self.spacing;
        Self::new(Bounds::new(self.origin, self.origin + size), self.cell() / factor, self.is_flat())
    }

    pub fn bounds(&self) -> Bounds {
        Bounds::new(self.origin, self.world(self.extent))
    }

    pub fn cell(&self) -> f32 {
        self.spacing.x
    }

    pub fn cell_volume(&self) -> f32 {
        self.spacing.element_product()
    }

    /// A liquid starts with two particles along each axis of a cell.
    pub fn particles_per_cell(&self) -> f32 {
        if self.is_flat() { 4.0 } else { 8.0 }
    }

    /// The volume that each of those stands for, in m³.
    pub fn particle_volume(&self) -> f64 {
        f64::from(self.cell_volume() / self.particles_per_cell())
    }

    pub fn cells(&self) -> IVec3 {
        self.extent.ceil().as_ivec3()
    }

    pub fn is_flat(&self) -> bool {
        self.extent.z <= 1.0
    }

    /// A tile's size in cells.
    pub fn tile_size(&self) -> IVec3 {
        IVec3::new(EDGE as i32, EDGE as i32, if self.is_flat() { 1 } else { EDGE as i32 })
    }

    /// The key of the tile that holds the last cell.
    pub fn last_tile(&self) -> IVec3 {
        (self.cells() - 1) / self.tile_size()
    }

    /// The low corner of a tile, in cells.
    pub fn corner(&self, key: IVec3) -> Vec3 {
        (key * self.tile_size()).as_vec3()
    }

    pub fn world(&self, cells: Vec3) -> Vec3 {
        self.origin + cells * self.spacing
    }

    pub fn local(&self, metres: Vec3) -> Vec3 {
        (metres - self.origin) / self.spacing
    }

    /// The first and last key of the tiles that `bounds` reaches, or `None` if it is outside the box.
    pub fn tile_range(&self, bounds: Bounds) -> Option<(IVec3, IVec3)> {
        let size = self.tile_size().as_vec3();
        let first = (self.local(bounds.min) / size).floor().as_ivec3().max(IVec3::ZERO);
        let last = (self.local(bounds.max) / size).floor().as_ivec3().min(self.last_tile());
        first.cmple(last).all().then_some((first, last))
    }

    /// The keys of the tiles that `bounds` reaches.
    pub fn tiles_in(&self, bounds: Bounds) -> impl Iterator<Item = IVec3> + use<> {
        self.tile_range(bounds).into_iter().flat_map(keys_between)
    }

    /// The first and the last cell that `bounds` reaches within the box.
    pub(crate) fn cell_range(&self, bounds: Bounds) -> (IVec3, IVec3) {
        let [first, last] = [bounds.min, bounds.max].map(|corner| self.local(corner).floor().as_ivec3());
        (first.max(IVec3::ZERO), last.min(self.cells() - 1))
    }

    /// The cells of `tiles` that `bounds` reaches, each with its coordinates.
    pub(crate) fn cells_in(&self, tiles: &Tiles, bounds: Bounds) -> impl Iterator<Item = (usize, IVec3)> {
        let (first, last) = self.cell_range(bounds);
        let size = self.tile_size();
        tiles.keys().iter().enumerate().flat_map(move |(tile, key)| {
            let corner = key * size;
            let range @ (low, high) = (first.max(corner), last.min(corner + size - 1));
            let number = move |at: IVec3| {
                tile * tiles.cells_per_tile() + (at - corner).dot(IVec3::new(1, 8, 64)) as usize
            };
            low.cmple(high)
                .all()
                .then(|| keys_between(range))
                .into_iter()
                .flatten()
                .map(move |at| (number(at), at))
        })
    }

    /// Whether a cell's low face across `axis` is in the box, and not a wall.
    pub(crate) fn has_face(&self, cell: IVec3, axis: usize) -> bool {
        cell.cmpge(IVec3::AXES[axis]).all() && cell.cmplt(self.cells()).all()
    }

    /// How much of each face across `axis` lies inside the box. The walls themselves are closed.
    pub(crate) fn open_faces(&self, tiles: &Tiles, axis: usize) -> Field {
        let cells = self.cells();
        self.separable(tiles, |along, i| match along == axis {
            true => f32::from(0 < i && i < cells[along]),
            false => (self.extent[along] - i as f32).clamp(0.0, 1.0),
        })
    }

    /// The density that each cell would receive from a box full of particles.
    pub(crate) fn capacity(&self, tiles: &Tiles) -> Field {
        let cells = self.cells();
        self.separable(tiles, |along, i| {
            // Past the outermost centres, a particle gives all of its weight to that cell.
            let last = cells[along] - 1;
            let past_centre = self.extent[along] - (i as f32 + 0.5);
            let rising = if i == 0 { 0.5 } else { 0.5 * (past_centre + 1.0).clamp(0.0, 1.0).powi(2) };
            let falling = match i == last {
                true => past_centre.max(0.0),
                false => 0.5 - 0.5 * (1.0 - past_centre).clamp(0.0, 1.0).powi(2),
            };
            if i > last { 0.0 } else { rising + falling }
        })
    }

    /// The field whose value is the product of `factor(axis, cell)` over the three axes.
    pub(crate) fn separable(&self, tiles: &Tiles, factor: impl Fn(usize, i32) -> f32 + Sync) -> Field {
        let [field] = tiles.compute(|tile, [out]| {
            let corner = tiles.key(tile) * self.tile_size();
            let [x, y, z]: [[f32; EDGE]; 3] =
                std::array::from_fn(|axis| std::array::from_fn(|i| factor(axis, corner[axis] + i as i32)));
            for (row, out) in floats_mut(out).chunks_exact_mut(EDGE).enumerate() {
                let across = y[row % EDGE] * z[row / EDGE];
                out.copy_from_slice(&x.map(|x| x * across));
            }
        });
        field
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn capacity_sums_to_the_volume_of_a_box_that_ends_inside_a_cell() {
        for size in [Vec3::new(9.3, 8.0, 4.8), Vec3::new(16.0, 3.5, 1.0)] {
            let bounds = Bounds::new(Vec3::ZERO, size);
            let domain = Domain::new(bounds, 1.0, false);
            let tiles = Tiles::new(domain.tiles_in(bounds).collect(), domain.tile_size().z as usize);
            let total: f32 = domain.capacity(&tiles).values().iter().sum();
            assert!((total - size.element_product()).abs() < 1e-2, "{total} for {size}");
        }
    }
}
