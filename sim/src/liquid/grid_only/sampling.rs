//! Reads a sparse field at any point within a tile's length of a tile.

use glam::{IVec3, Vec3};

use crate::grid::{Domain, EDGE, Field, SLOTS, Tiles};

/// Points are in cells from the tile's corner. Beyond the tank's walls, the last sample goes on.
pub(super) struct Sampler {
    /// The first cell of each neighbour.
    starts: [usize; SLOTS],
    /// The cells that may be read.
    first: IVec3,
    last: IVec3,
    is_flat: bool,
}

impl Sampler {
    /// About the tile `key`, which `tiles` need not have.
    pub fn new(domain: &Domain, tiles: &Tiles, key: IVec3) -> Self {
        let size = tiles.size();
        let corner = key * tiles.size();
        let start = |slot| tiles.find(key + crate::grid::slot_offset(slot)).unwrap_or(tiles.count());
        Self {
            starts: std::array::from_fn(|slot| start(slot) * tiles.cells_per_tile()),
            first: (-corner).max(-size),
            last: (domain.cells() - 1 - corner).min(2 * size - 1),
            is_flat: domain.is_flat(),
        }
    }

    /// For `N` samples along an axis from `low`: their parts of a neighbour's slot, and of a place in it.
    #[inline(always)]
    fn taps<const N: usize>(&self, axis: usize, low: i32, is_face: bool) -> [(usize, usize); N] {
        // The far wall is a face too, and is never written, so it reads zero.
        let last = (self.last[axis] + i32::from(is_face)).min(2 * EDGE as i32 - 1);
        std::array::from_fn(|i| {
            let at = ((low + i as i32).clamp(self.first[axis], last) + EDGE as i32) as usize;
            (at / EDGE * [1, 3, 9][axis], at % EDGE * [1, EDGE, EDGE * EDGE][axis])
        })
    }

    /// The weighted sum over `N` samples each way, and the range of the nearest two each way.
    #[inline(always)]
    fn sum<const N: usize>(
        &self,
        field: &Field,
        face: Option<usize>,
        point: Vec3,
        weights: impl Fn(f32) -> [f32; N],
    ) -> [f32; 3] {
        let at = point - 0.5 + face.map_or(Vec3::ZERO, |axis| 0.5 * Vec3::AXES[axis]);
        let whole = at.floor();
        let nearest = N / 2 - 1..=N / 2;
        let [x, y, z] = [0, 1, 2]
            .map(|axis| self.taps::<N>(axis, whole[axis] as i32 + 1 - N as i32 / 2, face == Some(axis)));
        let [by_x, by_y, by_z] = (at - whole).to_array().map(weights);
        let mut sum = 0.0;
        let mut least = f32::MAX;
        let mut most = f32::MIN;
        for k in if self.is_flat { N / 2..N / 2 + 1 } else { 0..N } {
            let (z, weight) = if self.is_flat { ((9, 0), 1.0) } else { (z[k], by_z[k]) };
            for j in 0..N {
                let row = x.map(|x| field[self.starts[x.0 + y[j].0 + z.0] + x.1 + y[j].1 + z.1]);
                sum += weight
                    * by_y[j]
                    * row.iter().zip(by_x).map(|(value, weight)| value * weight).sum::<f32>();
                if nearest.contains(&j) && nearest.contains(&k) {
                    let a = row[N / 2 - 1];
                    let b = row[N / 2];
                    least = least.min(a.min(b));
                    most = most.max(a.max(b));
                }
            }
        }
        [sum, least, most]
    }

    /// Interpolates a field that is at the centres, or on the faces across the axis `face`.
    #[inline(always)]
    pub fn linear(&self, field: &Field, face: Option<usize>, point: Vec3) -> f32 {
        self.sum(field, face, point, |t| [1.0 - t, t])[0]
    }

    /// Lagrange's cubic, held within `slack` of the nearest samples' range.
    #[inline(always)]
    pub fn cubic(&self, field: &Field, face: Option<usize>, point: Vec3, slack: f32) -> f32 {
        let [sum, least, most] = self.sum(field, face, point, |t| {
            let inner = t * (t - 1.0) / 6.0;
            let outer = (t + 1.0) * (t - 2.0) / 2.0;
            [-inner * (t - 2.0), outer * (t - 1.0), -outer * t, inner * (t + 1.0)]
        });
        sum.max(least - slack).min(most + slack)
    }

    #[inline(always)]
    pub fn vector(&self, faces: &[Field; 3], point: Vec3) -> Vec3 {
        let along = |axis: usize| self.linear(&faces[axis], Some(axis), point);
        Vec3::new(along(0), along(1), if self.is_flat { 0.0 } else { along(2) })
    }
}
