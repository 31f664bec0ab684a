//! Where particles fall among the samples of a tile's block, for trilinear transfers both ways.

use fearless_simd::{Simd, f32x16, i32x16, prelude::*, u32x16};
use glam::{IVec3, UVec3, Vec3};

use super::particles::Bucket;
use crate::grid::{BLOCK_EDGE, Domain};
use crate::simd::{Lanes, WIDTH, splat};

/// Just under a cell, so that a particle's lowest sample is never the block's last.
const UNDER_ONE_CELL: f32 = 0.9999;

/// The samples at cell centres. Sets 0 to 2 are those on the faces across each axis.
pub(crate) const CENTRES: usize = 3;

/// One set of samples around one tile.
pub(crate) struct Stencil {
    shift: Vec3,
    low: Vec3,
    high: Vec3,
}

/// For 16 particles: the block index of the lowest of their eight samples, and how far along they are.
pub(crate) struct Placement {
    pub base: [u32; WIDTH],
    pub along: [Lanes; 3],
}

impl Stencil {
    pub fn new(domain: &Domain, key: IVec3, set: usize) -> Self {
        let offset = Vec3::from_array(std::array::from_fn(|axis| if axis == set { 0.0 } else { 0.5 }));
        let corner = domain.corner(key);
        // Holding particles within the outermost samples mirrors the liquid at the walls: they are free-slip.
        let last = (domain.cells().as_vec3() - corner - 2.0 * offset + 1.0)
            .min(domain.tile_size().as_vec3() + UNDER_ONE_CELL);
        Self { shift: 1.0 - offset, low: (1.0 - corner).max(Vec3::ZERO), high: last }
    }

    /// The least and the greatest block coordinates of the lowest samples of a bucket's particles.
    pub fn span(&self, bucket: &Bucket) -> [UVec3; 2] {
        [bucket.low, bucket.high].map(|corner| (corner + self.shift).max(self.low).min(self.high).as_uvec3())
    }

    /// Places vector `i` of a bucket whose channels are `lanes` long.
    #[inline(always)]
    pub fn place<S: Simd>(&self, simd: S, data: &[Lanes], lanes: usize, i: usize) -> Placement {
        let mut along = [Lanes::default(); 3];
        let mut base: f32x16<S> = splat(simd, 0.0);
        for axis in (0..3).rev() {
            let at = (data[axis * lanes + i].load(simd) + self.shift[axis])
                .max(self.low[axis])
                .min(self.high[axis]);
            let whole = at.floor();
            along[axis].store(at - whole);
            base = base.mul_add(BLOCK_EDGE as f32, whole);
        }
        Placement { base: base.to_int::<i32x16<S>>().bitcast::<u32x16<S>>().to_array(), along }
    }
}
