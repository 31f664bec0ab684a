//! The solid boundary on a whole grid: the fractions of faces and cells that the tank and the bodies leave
//! open.

use std::sync::Arc;

use glam::{IVec3, Vec3};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Obstacle;
use super::cut_tile::CutTile;
use crate::constants::CRAMPED_SHARE;
use crate::crew;
use crate::grid::{Domain, Field, Tiles};
use crate::rigid::Motion;
use crate::simd::floats_mut;
use crate::walls::{Parting, WallFace};

/// A cache of the tiles that only static bodies came near in the last step, which need not be cut again.
#[derive(Default)]
pub(crate) struct StaticCuts(FxHashMap<IVec3, Option<Arc<CutTile>>>);

pub(crate) struct Boundary {
    /// The share of each face that is inside the tank.
    pub inside: [Field; 3],
    /// The share of each face that is inside the tank and outside all bodies.
    pub open: [Field; 3],
    /// `V / (A_low + A_high) − ½` across each axis, with `V` a cell's open volume and `A` its faces' open
    /// areas. It is zero in an uncut cell, and turns areas into the weights of the variational pressure
    /// solve.
    pub surplus: [Field; 3],
    /// The density that a cell receives when all the room around it is full of liquid.
    pub capacity: Field,
    cuts: Vec<Option<Arc<CutTile>>>,
    pub parting: Parting,
    /// The sides of cells that thin walls close. Those faces no longer count as `inside`.
    pub wall_faces: Vec<WallFace>,
}

impl Boundary {
    pub fn new(domain: &Domain, tiles: &Tiles, obstacles: &[Obstacle], cache: &mut StaticCuts) -> Self {
        Self::of_selected(domain, tiles, obstacles, |_| true, cache)
    }

    /// The boundary without the bodies that the rigid-fluid method treats as liquid; `None` if there are
    /// none.
    pub fn without_rigid_fluid(
        domain: &Domain,
        tiles: &Tiles,
        obstacles: &[Obstacle],
        cache: &mut StaticCuts,
    ) -> Option<Self> {
        let has_any = obstacles.iter().any(|obstacle| obstacle.is_rigid_fluid);
        has_any
            .then(|| Self::of_selected(domain, tiles, obstacles, |obstacle| !obstacle.is_rigid_fluid, cache))
    }

    /// The boundary of the obstacles for which `counts` holds. It must hold for all static ones.
    fn of_selected(
        domain: &Domain,
        tiles: &Tiles,
        obstacles: &[Obstacle],
        counts: fn(&Obstacle) -> bool,
        cache: &mut StaticCuts,
    ) -> Self {
        let cut = |&key: &IVec3| {
            let near = CutTile::near(domain, key, obstacles, counts);
            let is_static =
                !near.is_empty() && near.iter().all(|&index| obstacles[index].motion == Motion::Static);
            match cache.0.get(&key) {
                _ if near.is_empty() => (None, false),
                Some(cut) if is_static => (cut.clone(), true),
                _ => (CutTile::new(domain, key, obstacles, &near).map(Arc::from), is_static),
            }
        };
        let (cuts, is_static): (Vec<Option<Arc<CutTile>>>, Vec<bool>) =
            crew::map(tiles.keys().iter(), 4, |_, key| cut(key)).into_iter().unzip();
        cache.0 = (0..tiles.count())
            .filter(|&tile| is_static[tile])
            .map(|tile| (tiles.key(tile), cuts[tile].clone()))
            .collect();

        let inside = [0, 1, 2].map(|axis| domain.open_faces(tiles, axis));
        let mut open = inside.each_ref().map(|faces| faces.copied(tiles));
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
        Self { inside, open, surplus, capacity, cuts, parting: Parting::default(), wall_faces: Vec::new() }
    }

    /// Adds the thin walls.
    pub fn parted(mut self, domain: &Domain, tiles: &Tiles, parting: Parting) -> Self {
        let wall_faces = parting.apply(domain, tiles, &mut self);
        Self { parting, wall_faces, ..self }
    }

    /// Calls `find` on each cell of the tiles that bodies cut, and collects its results in cell order.
    pub fn search<T: Send>(&self, tiles: &Tiles, find: impl Fn(usize, &mut Vec<T>) + Sync) -> Vec<T> {
        let in_tile = |&tile: &usize| {
            let mut found = Vec::new();
            tiles.cells_of(tile).for_each(|cell| find(cell, &mut found));
            found
        };
        self.cut_tiles().collect::<Vec<_>>().par_iter().flat_map_iter(in_tile).collect()
    }

    /// By tile: whether solids close any part of its faces, or take room that its particles' weights reach.
    pub fn is_cut(&self, tiles: &Tiles) -> Vec<bool> {
        let is_closed = |face: usize| (0..3).any(|axis| self.open[axis][face] < self.inside[axis][face]);
        let is_cramped =
            |cut: &CutTile| cut.capacity[..tiles.cells_per_tile()].iter().any(|&share| share < CRAMPED_SHARE);
        let is_cut = |tile: usize, cut: &CutTile| is_cramped(cut) || tiles.cells_of(tile).any(is_closed);
        (0..tiles.count()).map(|tile| self.cuts[tile].as_ref().is_some_and(|cut| is_cut(tile, cut))).collect()
    }

    fn cut_tiles(&self) -> impl Iterator<Item = usize> {
        (0..self.cuts.len()).filter(|&tile| self.cuts[tile].is_some() || self.parting.is_near(tile))
    }

    /// The obstacle nearest to a cell's low face across `axis`, and the face's centre.
    pub fn owner(&self, tiles: &Tiles, cell: usize, axis: usize) -> Option<(usize, Vec3)> {
        let cut = self.cuts.get(tiles.split(cell).0)?.as_ref();
        let is_clear = self.open[axis][cell] == self.inside[axis][cell];
        let wall = is_clear.then(|| self.parting.owner(tiles, cell, axis)).flatten();
        let owner = wall.or_else(|| Some(cut?.owner(tiles.offset(cell), axis)))?;
        Some((owner, tiles.coordinates(cell).as_vec3() + 0.5 * (Vec3::ONE - Vec3::AXES[axis])))
    }
}
