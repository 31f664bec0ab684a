//! Features on four sparse grids, linear in space and cubic in time.

use fearless_simd::Simd;
use fearless_simd::prelude::*;
use glam::{IVec3, Vec3};

use super::decoder::FEATURES;
use crate::grid::keys_between;
use crate::simd::{Lanes, splat};
use crate::smoke::lattice::Lattice;

pub(super) const LEVELS: usize = 4;
/// A level has features where the velocity changes by this share of the top speed across one of its cells.
const ACTIVATION_THRESHOLD: f32 = 0.045;

/// The Lagrange weight of each of a node's sixteen numbers at a time from 0 to 1: four features at four
/// anchors.
pub(super) fn anchors(time: f32) -> Lanes {
    let lagrange = |anchor: usize| -> f32 {
        let others = (0..4).filter(|&other| other != anchor);
        others.map(|other| (3.0 * time - other as f32) / (anchor as f32 - other as f32)).product()
    };
    Lanes(std::array::from_fn(|lane| lagrange(lane / 4)))
}

#[derive(Clone)]
pub(super) struct Level {
    /// In cells.
    spacing: i32,
    counts: IVec3,
    /// Each node's index among the features. Index 0 is for all that have none, and stays zero.
    pub slots: Vec<u32>,
    pub nodes: Vec<Lanes>,
}

impl Level {
    /// With no features yet.
    pub fn new(lattice: &Lattice, level: usize) -> Self {
        let spacing = 1 << (LEVELS - 1 - level);
        let counts = lattice.cells / spacing + IVec3::new(2, 2, 2);
        let counts = if lattice.dimensions == 2 { counts.with_z(1) } else { counts };
        Self {
            spacing,
            counts,
            slots: vec![0; counts.element_product() as usize],
            nodes: vec![Lanes::default()],
        }
    }

    /// Gives features to the corners of the cells that `sizing` asks for, or of all. Unless it `keeps` them,
    /// the others lose theirs.
    pub fn activate(&mut self, lattice: &Lattice, sizing: Option<&[f32]>, keeps: bool) {
        let mut is_wanted: Vec<bool> = self.slots.iter().map(|&slot| keeps && slot > 0).collect();
        let far = (self.counts - 1).min(IVec3::ONE);
        for cell in keys_between((IVec3::ZERO, lattice.cells - 1)) {
            if sizing
                .is_none_or(|sizing| sizing[lattice.index(cell)] * self.spacing as f32 > ACTIVATION_THRESHOLD)
            {
                let corner = cell / self.spacing;
                for node in keys_between((corner, corner + far)) {
                    is_wanted[self.number(node)] = true;
                }
            }
        }
        let mut nodes = vec![Lanes::default()];
        for (slot, is_wanted) in self.slots.iter_mut().zip(is_wanted) {
            if is_wanted {
                nodes.push(self.nodes[*slot as usize]);
                *slot = nodes.len() as u32 - 1;
            } else {
                *slot = 0;
            }
        }
        self.nodes = nodes;
    }

    #[inline(always)]
    fn number(&self, node: IVec3) -> usize {
        (node.x + self.counts.x * (node.y + self.counts.y * node.z)) as usize
    }

    /// The slots around a position, with their weights. Only the first four count in a flat grid.
    #[inline(always)]
    pub fn corners<const D: usize>(&self, position: Vec3) -> [(u32, f32); 8] {
        let position = position / self.spacing as f32;
        let low = if D == 2 { position.as_ivec3().with_z(0) } else { position.as_ivec3() };
        let first = self.number(low);
        let fraction = position - low.as_vec3();
        let mut corners = [(0, 0.0); 8];
        for (number, corner) in corners.iter_mut().enumerate().take(1 << D) {
            let step = IVec3::new(number as i32 & 1, number as i32 >> 1 & 1, number as i32 >> 2);
            let weight = |axis: usize| if step[axis] == 1 { fraction[axis] } else { 1.0 - fraction[axis] };
            *corner = (
                self.slots[first + self.number(step)],
                weight(0) * weight(1) * if D == 3 { weight(2) } else { 1.0 },
            );
        }
        corners
    }
}

#[inline(always)]
pub(super) fn features<S: Simd, const D: usize>(
    simd: S,
    levels: &[Level; LEVELS],
    position: Vec3,
    anchors: &Lanes,
) -> [f32; FEATURES] {
    let mut features = [0.0; FEATURES];
    for (level, out) in levels.iter().zip(features.as_chunks_mut::<4>().0) {
        let mut sum = splat(simd, 0.0);
        for &(slot, weight) in &level.corners::<D>(position)[..1 << D] {
            sum = level.nodes[slot as usize].load(simd).mul_add(weight, sum);
        }
        let (low, high) = (sum * anchors.load(simd)).split();
        let (low, high) = (low + high).split();
        *out = (low + high).to_array();
    }
    features
}
