//! Carries the particles' sources, colours and velocities to the surface.

use glam::{Vec3, Vec4};
use rayon::prelude::*;

use super::Surface;
use crate::grid::{Domain, Tiles};
use crate::markers::LiquidFrame;

/// In cells under a vertex: where the liquid is sampled.
const DEPTHS: [f32; 2] = [0.0, 0.5];
/// It is added to each weight, so that every cell that has particles counts a little.
const LEAST_WEIGHT: f32 = 1e-3;

/// For each cell that has particles, the sum of a value of theirs, and their count.
struct Means {
    domain: Domain,
    tiles: Tiles,
    cells: Vec<Vec4>,
}

impl Means {
    fn new(liquid: &LiquidFrame, values: impl Iterator<Item = Vec3>) -> Self {
        let domain = liquid.domain();
        let tiles = Tiles::new(liquid.tile_keys().to_vec(), domain.tile_size().z as usize);
        let mut means =
            Self { domain, cells: vec![Vec4::ZERO; (tiles.count() + 1) * tiles.cells_per_tile()], tiles };
        for (position, value) in liquid.positions().zip(values) {
            let cell = means.cell_at(position);
            means.cells[cell] += value.extend(1.0);
        }
        means
    }

    fn cell_at(&self, position: Vec3) -> usize {
        self.tiles.cell_at(self.domain.local(position).as_ivec3())
    }

    /// The cells at and under a vertex, each with a weight.
    fn near(&self, position: Vec3, normal: Vec3) -> impl Iterator<Item = (usize, f32)> {
        let point = self.domain.local(position);
        let cells = DEPTHS
            .into_iter()
            .flat_map(move |depth| self.tiles.around(point - depth * normal, Vec3::splat(0.5)));
        cells.filter(|(cell, _)| self.tiles.split(*cell).0 < self.tiles.count())
    }

    fn at(&self, position: Vec3, normal: Vec3) -> Option<Vec3> {
        let sum: Vec4 = self
            .near(position, normal)
            .map(|(cell, weight)| (weight + LEAST_WEIGHT) * self.cells[cell])
            .sum();
        (sum.w > 0.0).then(|| sum.truncate() / sum.w)
    }
}

impl LiquidFrame {
    /// Blends the colours that `palette` has for the sources of the particles near each vertex. It does nothing if all
    /// come from one.
    pub fn transfer_colours(&self, surface: &mut Surface, palette: &[Vec3]) {
        let colour_of = |source: u8| palette.get(usize::from(source)).copied().unwrap_or(Vec3::ONE);
        if self.sources().is_empty() {
            return;
        }
        let colours = Means::new(self, self.sources().iter().map(|&source| colour_of(source)));
        // Boyer and Moore's majority vote: each cell's commonest source, with its lead.
        let mut votes = vec![(0u8, 0u32); colours.cells.len()];
        for (position, &source) in self.positions().zip(self.sources()) {
            let (commonest, lead) = &mut votes[colours.cell_at(position)];
            *commonest = if *lead == 0 { source } else { *commonest };
            *lead = if *commonest == source { *lead + 1 } else { *lead - 1 };
        }
        let at_vertex = |(&position, &normal): (&Vec3, &Vec3)| {
            let voters = colours
                .near(position, normal)
                .map(|(cell, weight)| (weight * colours.cells[cell].w, votes[cell].0));
            let best = voters.fold((0.0, 0), |best, voter| if voter.0 > best.0 { voter } else { best });
            (colours.at(position, normal).unwrap_or(colour_of(0)), best.1)
        };
        (surface.colours, surface.sources) =
            surface.positions.par_iter().zip(&surface.normals).map(at_vertex).unzip();
    }

    /// Gives each vertex the velocity of the liquid that it was meshed from.
    pub fn transfer_velocities(&self, surface: &mut Surface) {
        let means = Means::new(self, self.velocities());
        let vertices = surface.positions.par_iter().zip(&surface.normals);
        surface.velocities =
            vertices.map(|(&position, &normal)| means.at(position, normal).unwrap_or_default()).collect();
    }
}
