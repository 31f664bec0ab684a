//! Sparse voxels, in blocks of eight a side.

use std::collections::BTreeMap;

use glam::{IVec3, Vec3};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GridClass {
    /// An amount of something, which is 0 where there is none.
    Fog,
    /// Signed distances in metres.
    LevelSet,
    /// Vectors in m/s.
    Velocity,
    /// Linear red, green and blue.
    Colour,
}

impl GridClass {
    /// The numbers in a voxel.
    pub fn components(self) -> usize {
        match self {
            Self::Fog | Self::LevelSet => 1,
            Self::Velocity | Self::Colour => 3,
        }
    }
}

/// Voxel `i` has its centre at `corner + (i + ½) voxel_size`.
pub struct Grid {
    pub name: &'static str,
    pub class: GridClass,
    pub corner: Vec3,
    pub voxel_size: Vec3,
    /// The value of every voxel that is in no block.
    pub background: f32,
    /// Each block's values by its first voxel, Z first. A block that lies deep inside a level set has none.
    pub blocks: BTreeMap<[i32; 3], Vec<f32>>,
}

/// The grids of one fluid.
pub struct Grids {
    pub grids: Vec<Grid>,
    /// If all the grids fill one box that starts at voxel 0: its voxels along each side.
    pub cells: Option<IVec3>,
}

impl Grid {
    pub const BLOCK_SIDE: i32 = 8;
    pub const BLOCK_VOXELS: usize = 512;

    /// A grid that is 0 everywhere.
    pub fn new(name: &'static str, class: GridClass, corner: Vec3, voxel_size: Vec3) -> Self {
        Self { name, class, corner, voxel_size, background: 0.0, blocks: BTreeMap::new() }
    }

    /// The first voxel of the block that a voxel is in.
    #[inline]
    pub fn block_of(voxel: IVec3) -> IVec3 {
        voxel & !(Self::BLOCK_SIDE - 1)
    }

    /// A voxel's index within its block.
    #[inline]
    pub fn index_in_block(voxel: IVec3) -> usize {
        const SIDE: i32 = Grid::BLOCK_SIDE;
        (voxel & (SIDE - 1)).dot(IVec3::new(SIDE * SIDE, SIDE, 1)) as usize
    }

    /// The voxel with an index in the block that starts at `first`.
    #[inline]
    pub fn voxel_in_block(first: IVec3, index: usize) -> IVec3 {
        const SIDE: i32 = Grid::BLOCK_SIDE;
        let index = index as i32;
        first + IVec3::new(index / (SIDE * SIDE), index / SIDE % SIDE, index % SIDE)
    }

    /// The voxels of the block that starts at `first`, in their order.
    #[inline]
    pub fn voxels(first: IVec3) -> impl Iterator<Item = IVec3> {
        (0..Self::BLOCK_VOXELS).map(move |index| Self::voxel_in_block(first, index))
    }

    /// Adds a block, unless it is all 0.
    pub fn insert(&mut self, first: IVec3, values: Vec<f32>) {
        assert_eq!(values.len(), Self::BLOCK_VOXELS * self.class.components());
        if values.iter().any(|&value| value != 0.0) {
            self.blocks.insert(first.to_array(), values);
        }
    }

    /// One voxel's numbers. The grid must not be a level set.
    #[inline]
    pub fn value(&self, voxel: IVec3) -> &[f32] {
        let components = self.class.components();
        match self.blocks.get(&Self::block_of(voxel).to_array()) {
            Some(block) => &block[Self::index_in_block(voxel) * components..][..components],
            None => &[0.0; 3][..components],
        }
    }
}
