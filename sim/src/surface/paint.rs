//! Carries the particles' sources, and their colours, to the surface.

use glam::{Vec3, Vec4};
use rayon::prelude::*;

use super::Surface;
use crate::grid::Tiles;
use crate::liquid::LiquidFrame;

impl Surface {
    /// Blends the colours that `palette` has for the sources of the particles near each vertex. It does nothing if all
    /// come from one.
    pub fn paint(&mut self, liquid: &LiquidFrame, palette: &[Vec3]) {
        let (domain, colour_of) =
            (liquid.domain, |source: u8| palette.get(usize::from(source)).copied().unwrap_or(Vec3::ONE));
        if liquid.sources().is_empty() {
            return;
        }
        let tiles =
            Tiles::new(liquid.codes().1.iter().map(|(key, _)| *key).collect(), domain.tile_size().z as usize);
        // For each cell: the sum of its colours and their count, and its commonest source with its lead.
        let mut cells = vec![(Vec4::ZERO, 0u8, 0u32); (tiles.count() + 1) * tiles.cells_per_tile()];
        for (position, &source) in liquid.positions().zip(liquid.sources()) {
            let (sum, commonest, lead) = &mut cells[tiles.cell_at(domain.local(position).as_ivec3())];
            *sum += colour_of(source).extend(1.0);
            *commonest = if *lead == 0 { source } else { *commonest };
            *lead = if *commonest == source { *lead + 1 } else { *lead - 1 };
        }
        let at_vertex = |(position, normal): (&Vec3, &Vec3)| {
            let point = domain.local(*position);
            let near = [0.0, 0.5]
                .into_iter()
                .flat_map(|depth| tiles.around(point - depth * normal, Vec3::splat(0.5)));
            let (mut sum, mut best) = (Vec4::ZERO, (0.0, 0));
            for (cell, weight) in near.filter(|(cell, _)| tiles.split(*cell).0 < tiles.count()) {
                let (own, source, _) = cells[cell];
                sum += (weight + 1e-3) * own;
                best = if weight * own.w > best.0 { (weight * own.w, source) } else { best };
            }
            (if sum.w > 0.0 { sum.truncate() / sum.w } else { colour_of(0) }, best.1)
        };
        (self.colours, self.sources) = self.positions.par_iter().zip(&self.normals).map(at_vertex).unzip();
    }
}
