//! The centres and faces that a particle near thin walls trades with.
//!
//! A particle lies in a cube of eight centres, and sees those on its side of the walls. Every face in its stencil has an end in
//! that cube, and counts if that end is seen. The weights that are left are scaled to sum to 1, so that a particle always counts
//! in full. The particles that see the same centres of one cube share a *nook*.

use glam::{BVec4A, IVec3, Vec3, Vec4};

use super::Side;
use crate::constants::LEAST_SIDED_WEIGHT;
use crate::grid::{Field, Tiles};

pub(super) const CORNERS: usize = 8;

/// Bit `a` of a corner's number says whether it is high along axis `a`.
pub(super) fn corner_offset(corner: usize) -> IVec3 {
    IVec3::splat(corner as i32) >> IVec3::new(0, 1, 2) & 1
}

/// The low corner of one of a cube's four lines along `axis`.
fn start_of_line(axis: usize, line: usize) -> usize {
    (line & 1) << ((axis + 1) % 3) | (line >> 1) << ((axis + 2) % 3)
}

/// A cube of eight centres. Sets of its corners are bits.
#[derive(Clone, Copy)]
pub(super) struct Cube {
    pub cells: [u32; CORNERS],
    /// By corner: the set of its cell's closed sides.
    pub closed: [u8; CORNERS],
    pub in_tank: u8,
}

impl Cube {
    fn is_closed(&self, corner: usize, axis: usize, is_high: bool) -> bool {
        self.closed[corner] & Side::bit(axis, is_high) != 0
    }

    /// The corners that open links join to one.
    pub fn group_of(&self, corner: usize) -> u8 {
        let mut group = 1u8 << corner;
        let mut waiting = group;
        while waiting != 0 {
            let from = waiting.trailing_zeros() as usize;
            let open = (0..3).filter(|&axis| !self.is_closed(from, axis, from >> axis & 1 == 0));
            let reached = open.fold(0, |reached, axis| reached | 1 << (from ^ 1 << axis)) & self.in_tank;
            waiting = (waiting & (waiting - 1)) | (reached & !group);
            group |= reached;
        }
        group
    }
}

/// A number for each face across one axis. The three layers are before, in and after the cube, and each has its four lines.
pub(crate) type Layers = [Vec4; 3];

#[derive(Clone, Copy)]
pub(crate) struct Nook {
    cells: [u32; CORNERS],
    seen: u8,
    /// By axis, layer and line.
    faces: [[[u32; 4]; 3]; 3],
    /// By axis and layer: the sets of the lines whose faces are seen.
    open: [[u8; 3]; 3],
    closed: [[u8; 3]; 3],
}

/// 1 for each of four lines that is in a set.
#[inline(always)]
fn ones(set: u8) -> Vec4 {
    Vec4::select(BVec4A::new(set & 1 != 0, set & 2 != 0, set & 4 != 0, set & 8 != 0), Vec4::ONE, Vec4::ZERO)
}

/// The bilinear weights of a cube's lines along `axis`. Past the outermost centres, the liquid is mirrored.
#[inline(always)]
fn across(offset: Vec3, axis: usize) -> Vec4 {
    let [u, v] =
        [1, 2].map(|turn| offset[(axis + turn) % 3].clamp(LEAST_SIDED_WEIGHT, 1.0 - LEAST_SIDED_WEIGHT));
    Vec4::new(1.0 - u, u, 1.0 - u, u) * Vec4::new(1.0 - v, 1.0 - v, v, v)
}

impl Nook {
    pub(super) fn new(tiles: &Tiles, cube: &Cube, seen: u8) -> Self {
        let mut nook =
            Self { cells: cube.cells, seen, faces: [[[0; 4]; 3]; 3], open: [[0; 3]; 3], closed: [[0; 3]; 3] };
        for axis in 0..3 {
            for line in 0..4 {
                let low = start_of_line(axis, line);
                let high = low | 1 << axis;
                let beyond = tiles.step(cube.cells[high] as usize, axis, true) as u32;
                for (layer, face) in [cube.cells[low], cube.cells[high], beyond].into_iter().enumerate() {
                    let (corner, is_high) = nook.end_of(axis, layer, line);
                    let sets =
                        if cube.is_closed(corner, axis, is_high) { &mut nook.closed } else { &mut nook.open };
                    sets[axis][layer] |= (seen >> corner & 1) << line;
                    nook.faces[axis][layer][line] = face;
                }
            }
        }
        nook
    }

    /// The corner that a face is seen from, and whether it is that cell's high side.
    #[inline(always)]
    fn end_of(&self, axis: usize, layer: usize, line: usize) -> (usize, bool) {
        let low = start_of_line(axis, line);
        match layer {
            0 => (low, false),
            1 if self.seen >> low & 1 == 1 => (low, true),
            _ => (low | 1 << axis, layer == 2),
        }
    }

    /// Whether a particle at `offset` from the lowest centre has a closed face in its stencil.
    pub(super) fn reaches_closed(&self, offset: Vec3) -> bool {
        (0..3)
            .any(|axis| self.closed[axis][1] | self.closed[axis][if offset[axis] > 0.5 { 2 } else { 0 }] != 0)
    }

    /// One of the closed faces of a layer, as a cell and whether it is that cell's high side.
    pub fn closed_side(&self, axis: usize, layer: usize) -> Option<(usize, bool)> {
        let set = self.closed[axis][layer];
        let (corner, is_high) =
            (set != 0).then(|| self.end_of(axis, layer, set.trailing_zeros() as usize))?;
        Some((self.cells[corner] as usize, is_high))
    }

    /// A particle's weights for the low and the high four centres along Z. They sum to 1, if it sees any.
    #[inline(always)]
    pub fn centre_weights(&self, offset: Vec3) -> [Vec4; 2] {
        let along = offset.z.clamp(LEAST_SIDED_WEIGHT, 1.0 - LEAST_SIDED_WEIGHT);
        let low = across(offset, 2) * ones(self.seen) * (1.0 - along);
        let high = across(offset, 2) * ones(self.seen >> 4) * along;
        let scale = (low + high).element_sum().max(f32::MIN_POSITIVE).recip();
        [scale * low, scale * high]
    }

    /// A particle's weights for the open faces, which sum to 1 if there are any. Also each layer's closed faces' share of all
    /// the weight.
    #[inline(always)]
    pub fn face_weights(&self, offset: Vec3, axis: usize) -> (Layers, Vec3) {
        let tents =
            (1.0 - (offset[axis] - Vec3::new(-0.5, 0.5, 1.5)).abs()).max(Vec3::splat(LEAST_SIDED_WEIGHT));
        let across = across(offset, axis);
        let of = |sets: [u8; 3], layer: usize| across * ones(sets[layer]) * tents[layer];
        let open = [of(self.open[axis], 0), of(self.open[axis], 1), of(self.open[axis], 2)];
        let open_sum = (open[0] + open[1] + open[2]).element_sum().max(f32::MIN_POSITIVE);
        let mut closed = Vec3::ZERO;
        if self.closed[axis] != [0; 3] {
            closed = Vec3::from_array([0, 1, 2].map(|layer| of(self.closed[axis], layer).element_sum()));
            closed /= open_sum + closed.element_sum();
        }
        let scale = open_sum.recip();
        ([scale * open[0], scale * open[1], scale * open[2]], closed)
    }

    pub fn has_open_faces(&self, axis: usize) -> bool {
        self.open[axis] != [0; 3]
    }

    /// The faces' offsets from a particle, along each axis of the grid.
    pub fn face_offsets(offset: Vec3, axis: usize) -> [Layers; 3] {
        let mut offsets = [[Vec4::ZERO; 3]; 3];
        offsets[axis] = [-0.5, 0.5, 1.5].map(Vec4::splat);
        offsets[(axis + 1) % 3] = [Vec4::new(0.0, 1.0, 0.0, 1.0); 3];
        offsets[(axis + 2) % 3] = [Vec4::new(0.0, 0.0, 1.0, 1.0); 3];
        [0, 1, 2].map(|along| offsets[along].map(|places| places - offset[along]))
    }

    pub fn read_centres(&self, field: &Field) -> [Vec4; 2] {
        let values = self.cells.map(|cell| field[cell as usize]);
        [Vec4::from_slice(&values[..4]), Vec4::from_slice(&values[4..])]
    }

    pub fn read_faces(&self, field: &Field, axis: usize) -> Layers {
        self.faces[axis].map(|faces| Vec4::from_array(faces.map(|face| field[face as usize])))
    }

    pub fn add_to_centres(&self, tiles: &Tiles, field: &mut Field, values: [Vec4; 2]) {
        add(tiles, field, &self.cells, values.map(|four| four.to_array()).as_flattened());
    }

    pub fn add_to_faces(&self, tiles: &Tiles, field: &mut Field, axis: usize, values: Layers) {
        add(tiles, field, self.faces[axis].as_flattened(), values.map(|four| four.to_array()).as_flattened());
    }
}

fn add(tiles: &Tiles, field: &mut Field, cells: &[u32], values: &[f32]) {
    for (&cell, value) in cells.iter().zip(values).filter(|(cell, _)| !tiles.is_void(**cell as usize)) {
        field[cell as usize] += value;
    }
}
