//! Where the tank and the bodies leave room for liquid, over a whole grid.

use std::sync::Arc;

use glam::{IVec3, Vec3};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Obstacle;
use super::cut_tile::CutTile;
use crate::constants::REACH;
use crate::crew;
use crate::geometry::Bounds;
use crate::grid::{Domain, Field, Tiles};
use crate::rigid::Motion;
use crate::simd::floats_mut;

/// The cuts of tiles that only static bodies came near in the last step. They need no redoing.
#[derive(Default)]
pub(crate) struct StaticCuts(FxHashMap<IVec3, Option<Arc<CutTile>>>);

pub(crate) struct Boundary {
    /// The share of each face that is inside the tank.
    pub inside: [Field; 3],
    /// The share of each face that is inside the tank and outside all bodies.
    pub open: [Field; 3],
    /// By how much a cut cell adds more than a half to the weights of its faces across each axis.
    pub surplus: [Field; 3],
    /// The density that a cell receives when all the room around it is full of liquid.
    pub capacity: Field,
    cuts: Vec<Option<Arc<CutTile>>>,
}

impl Boundary {
    pub fn new(domain: &Domain, tiles: &Tiles, obstacles: &[Obstacle], kept: &mut StaticCuts) -> Self {
        Self::of_some(domain, tiles, obstacles, |_| true, kept)
    }

    /// Without the obstacles that are dissolved, if there are any.
    pub fn without_dissolved(
        domain: &Domain,
        tiles: &Tiles,
        obstacles: &[Obstacle],
        kept: &mut StaticCuts,
    ) -> Option<Self> {
        let has_any = obstacles.iter().any(|obstacle| obstacle.is_dissolved);
        has_any.then(|| Self::of_some(domain, tiles, obstacles, |own| !own.is_dissolved, kept))
    }

    /// With only the obstacles that `counts`, which must take all that are static.
    fn of_some(
        domain: &Domain,
        tiles: &Tiles,
        obstacles: &[Obstacle],
        counts: fn(&Obstacle) -> bool,
        kept: &mut StaticCuts,
    ) -> Self {
        let counted: Vec<usize> = (0..obstacles.len())
            .filter(|&index| obstacles[index].is_resolved() && counts(&obstacles[index]))
            .collect();
        let cut = |&key: &IVec3| {
            let corner = domain.corner(key);
            let size = domain.tile_size().as_vec3();
            let region =
                Bounds::new(domain.world(corner), domain.world(corner + size)).grown(REACH * domain.cell());
            let near: Vec<usize> =
                counted.iter().copied().filter(|&index| obstacles[index].solid.nears(region)).collect();
            let lasting =
                !near.is_empty() && near.iter().all(|&index| obstacles[index].motion == Motion::Static);
            match kept.0.get(&key) {
                _ if near.is_empty() => (None, false),
                Some(cut) if lasting => (cut.clone(), true),
                _ => (CutTile::new(domain, key, obstacles, &near).map(Arc::from), lasting),
            }
        };
        let (cuts, lasting): (Vec<Option<Arc<CutTile>>>, Vec<bool>) =
            crew::map(tiles.keys().iter(), 4, |_, key| cut(key)).into_iter().unzip();
        kept.0 = (0..tiles.count())
            .filter(|&tile| lasting[tile])
            .map(|tile| (tiles.key(tile), cuts[tile].clone()))
            .collect();

        let inside = [0, 1, 2].map(|axis| domain.open_faces(tiles, axis));
        let mut open = inside.each_ref().map(|own| own.copied(tiles));
        let mut capacity = domain.capacity(tiles);
        let mut surplus: [Field; 3] = tiles.compute(|_, _| {});
        let [open_x, open_y, open_z] = &mut open;
        let [x, y, z] = &mut surplus;
        tiles.update([open_x, open_y, open_z, &mut capacity, x, y, z], |tile, mut out| {
            if let Some(cut) = &cuts[tile] {
                let (scaled, copied) = out.split_at_mut(4);
                for (out, share) in scaled.iter_mut().zip(cut.area.iter().chain([&cut.capacity])) {
                    floats_mut(out).iter_mut().zip(share).for_each(|(out, share)| *out *= share);
                }
                for (out, surplus) in copied.iter_mut().zip(&cut.surplus) {
                    floats_mut(out).copy_from_slice(&surplus[..tiles.cells_per_tile()]);
                }
            }
        });
        Self { inside, open, surplus, capacity, cuts }
    }

    /// What `find` makes of each cell in the tiles that bodies cut, in order.
    pub fn search<T: Send>(&self, tiles: &Tiles, find: impl Fn(usize, &mut Vec<T>) + Sync) -> Vec<T> {
        let in_tile = |&tile: &usize| {
            let mut found = Vec::new();
            tiles.cells_of(tile).for_each(|cell| find(cell, &mut found));
            found
        };
        self.cut_tiles().collect::<Vec<_>>().par_iter().flat_map_iter(in_tile).collect()
    }

    fn cut_tiles(&self) -> impl Iterator<Item = usize> {
        (0..self.cuts.len()).filter(|&tile| self.cuts[tile].is_some())
    }

    /// The obstacle nearest to a cell's low face across `axis`, and the face's centre.
    pub fn owner(&self, tiles: &Tiles, cell: usize, axis: usize) -> Option<(usize, Vec3)> {
        let cut = self.cuts.get(tiles.split(cell).0)?.as_ref()?;
        let centre = tiles.coordinates(cell).as_vec3() + 0.5 * (Vec3::ONE - Vec3::AXES[axis]);
        Some((cut.owner(tiles.offset(cell), axis), centre))
    }
}
