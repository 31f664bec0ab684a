//! Sparse voxels, in blocks of eight a side.

use std::collections::BTreeMap;

use flotsam_sim::surface::LevelSet;
use glam::{IVec3, Vec3};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GridClass {
    /// An amount of something. It is 0 where there is none.
    Fog,
    /// Distances in metres.
    LevelSet,
    /// Three numbers in m/s.
    Velocity,
    /// Three linear ones.
    Colour,
}

/// Voxel `i` has its middle at `corner + (i + ½) voxel`.
pub struct Grid {
    pub(super) name: &'static str,
    pub(super) class: GridClass,
    pub(super) corner: Vec3,
    pub(super) voxel: Vec3,
    /// Of every voxel that no block has.
    pub(super) background: f32,
    /// By their first voxels. Each has its voxels' numbers, Z first; or none, if it lies deep inside a level set.
    pub(super) blocks: BTreeMap<[i32; 3], Vec<f32>>,
}

/// Those of one fluid.
pub struct Grids {
    pub name: String,
    pub grids: Vec<Grid>,
    /// If all are of one box that starts at voxel 0: its voxels along each side.
    pub cells: Option<IVec3>,
}

impl Grid {
    pub fn new(name: &'static str, class: GridClass, corner: Vec3, voxel: Vec3) -> Self {
        Self { name, class, corner, voxel, background: 0.0, blocks: BTreeMap::new() }
    }

    pub fn of_level_set(name: &'static str, set: LevelSet) -> Self {
        let sunken = set.sunken.into_iter().map(|first| (first, Vec::new()));
        let blocks = set.blocks.into_iter().chain(sunken).map(|(first, values)| (first.to_array(), values));
        Self {
            background: set.band,
            blocks: blocks.collect(),
            ..Self::new(name, GridClass::LevelSet, set.corner, Vec3::splat(set.voxel))
        }
    }

    /// The voxels of the block that starts at `first`, in their order.
    pub fn voxels(first: IVec3) -> impl Iterator<Item = IVec3> {
        (0..512).map(move |at| first + IVec3::new(at / 64, at / 8 % 8, at % 8))
    }

    /// Leaves out a block that is all 0.
    pub fn insert(&mut self, first: IVec3, values: Vec<f32>) {
        assert_eq!(values.len(), 512 * self.width());
        if values.iter().any(|&own| own != 0.0) {
            self.blocks.insert(first.to_array(), values);
        }
    }

    /// The numbers in a voxel.
    pub(super) fn width(&self) -> usize {
        if matches!(self.class, GridClass::Velocity | GridClass::Colour) { 3 } else { 1 }
    }

    /// For a grid that is not a level set.
    pub(super) fn at(&self, voxel: IVec3) -> &[f32] {
        let at = (voxel & 7).dot(IVec3::new(64, 8, 1)) as usize;
        &self.blocks.get(&(voxel & !7).to_array()).map_or(&[0.0; 3][..], |own| &own[at * self.width()..])
            [..self.width()]
    }
}
