//! The open fraction of each half-cell of a tile, and weighted sums over those.
//!
//! With φ the signed distance at a half-cell's centre, interpolated trilinearly from the nodes, its open
//! fraction is `clamp(½ + 2φ, 0, 1)`. That is exact for a plane along the axes.

use super::cut_tile::NODES;
use crate::grid::EDGE;

/// Half-cells along a side: those of the tile, and one more at each end.
const HALVES: usize = 2 * EDGE + 2;
/// The weights along an axis that give a cell's capacity. They integrate the particles' linear kernel.
pub(super) const TENT: [f32; 4] = [0.125, 0.375, 0.375, 0.125];
/// The weights along an axis that give a cell's open volume.
pub(super) const BOX: [f32; 4] = [0.0, 0.5, 0.5, 0.0];

pub(super) struct HalfCells {
    open: [[f32; HALVES]; HALVES * HALVES],
    depth: usize,
}

impl HalfCells {
    pub fn new(depth: usize) -> Self {
        Self { open: [[0.0; HALVES]; _], depth }
    }

    /// Sets the open fractions from the distances at the nodes.
    #[inline(always)]
    pub fn measure(&mut self, distances: &[f32]) {
        let between = |half: usize| (half.div_ceil(2), if half.is_multiple_of(2) { 0.75 } else { 0.25 });
        let mut rows = [[0.0; HALVES]; NODES * NODES];
        for (row, nodes) in rows.iter_mut().zip(distances.chunks_exact(NODES)) {
            for (node, pair) in row.chunks_exact_mut(2).enumerate() {
                pair[0] = 0.25 * nodes[node] + 0.75 * nodes[node + 1];
                pair[1] = 0.75 * nodes[node + 1] + 0.25 * nodes[node + 2];
            }
        }
        for z in 0..2 * self.depth + 2 {
            for y in 0..HALVES {
                let (j, along_y) = between(y);
                let (k, along_z) = between(z);
                let [a, b, c, d] = [0, 1, NODES, NODES + 1].map(|step| &rows[j + NODES * k + step]);
                for (x, open) in self.open[y + HALVES * z].iter_mut().enumerate() {
                    let front = a[x] + along_y * (b[x] - a[x]);
                    let back = c[x] + along_y * (d[x] - c[x]);
                    *open = (0.5 + 2.0 * (front + along_z * (back - front))).clamp(0.0, 1.0);
                }
            }
        }
    }

    /// Sets each cell of `out` to the weighted sum over the 4³ half-cells in and around it.
    #[inline(always)]
    pub fn sum(&self, weights @ [a, b, c, d]: [f32; 4], out: &mut [f32]) {
        for (row, out) in out.chunks_exact_mut(EDGE).take(EDGE * self.depth).enumerate() {
            let mut sums = [0.0; HALVES];
            for (dy, dz) in
                (0..16).map(|i| (i % 4, i / 4)).filter(|&(dy, dz)| weights[dy] * weights[dz] > 0.0)
            {
                let source = &self.open[2 * (row % EDGE) + dy + HALVES * (2 * (row / EDGE) + dz)];
                sums.iter_mut().zip(source).for_each(|(sum, open)| *sum += weights[dy] * weights[dz] * open);
            }
            for (x, out) in out.iter_mut().enumerate() {
                *out = (a * sums[2 * x] + b * sums[2 * x + 1]) + (c * sums[2 * x + 2] + d * sums[2 * x + 3]);
            }
        }
    }
}
