//! How a field lies in memory, and what its ghost cells hold.
//!
//! A field is one dense array, with one ghost layer below the box and two above. A cell stores its centre's
//! value or that of a low face, so the last faces are in the first ghost layer.

use std::ops::Range;

use glam::{IVec3, Vec3};

use super::{Side, Smoke};
use crate::arrays::in_pieces;
use crate::crew;

/// The cells that a kernel takes at once along X.
pub(super) const SIMD_WIDTH: usize = 8;
/// About how many values a thread takes at a time.
const VALUES_PER_TASK: usize = 2048;
/// In cells: a bound that nothing reaches.
const UNBOUNDED: f32 = 1e9;

/// What a field is, which decides where it is sampled and its boundary conditions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Velocity along an axis. At an open side it is that of the next face in.
    Velocity(usize),
    /// The same once pressure has acted, when the faces of an open side have their own values.
    Projected(usize),
    /// A difference of velocities.
    Increment(usize),
    /// An advected scalar, such as smoke or heat. It is zero outside an open side.
    Scalar,
    /// Zero on an open side.
    Pressure,
    /// Its normal derivative is zero on every side.
    Neumann,
}

impl Kind {
    pub fn axis(self) -> Option<usize> {
        match self {
            Self::Velocity(axis) | Self::Projected(axis) | Self::Increment(axis) => Some(axis),
            _ => None,
        }
    }

    /// Where in its cell a value is.
    pub fn offset(self) -> Vec3 {
        self.axis().map_or(Vec3::splat(0.5), |axis| 0.5 - 0.5 * Vec3::AXES[axis])
    }
}

/// A boundary condition: a layer across an axis becomes `factor × the layer at source + offset`.
#[derive(Clone, Copy, Debug)]
pub struct GhostRule {
    pub layer: i32,
    pub source: i32,
    pub factor: f32,
    pub offset: f32,
}

#[derive(Clone, Copy, Debug)]
pub struct Lattice {
    pub cells: IVec3,
    pub dimensions: usize,
    /// With velocities in cells a second.
    pub sides: [[Side; 2]; 3],
    /// In a flat grid the last is 0, so that every cell is its own neighbour in Z.
    pub strides: [usize; 3],
    /// The index of the cell at the origin.
    pub first: usize,
    pub length: usize,
}

impl Lattice {
    pub fn of(smoke: &Smoke) -> Self {
        let cells = smoke.cells();
        let dimensions = smoke.dimensions();
        let [x, y, z] = cells.to_array().map(|count| count as usize);
        let row = x.next_multiple_of(SIMD_WIDTH).max(x + 2) + 1;
        let (layer, layers) = if dimensions == 3 { (row * (y + 3), z + 3) } else { (0, 1) };
        let in_cells = |side| match side {
            Side::Stick(velocity) => Side::Stick(velocity / smoke.cell),
            _ => side,
        };
        Self {
            cells,
            dimensions,
            sides: smoke.sides.map(|sides| sides.map(in_cells)),
            strides: [1, row, layer],
            first: 1 + row + layer,
            // A last row lets the last vector be read whole.
            length: row * ((y + 3) * layers + 1) + SIMD_WIDTH,
        }
    }

    pub fn axes(&self) -> Range<usize> {
        0..self.dimensions
    }

    #[inline(always)]
    pub fn index(&self, cell: IVec3) -> usize {
        let [_, row, layer] = self.strides.map(|stride| stride as isize);
        (self.first as isize + cell.x as isize + row * cell.y as isize + layer * cell.z as isize) as usize
    }

    /// The cell of the box that has this index.
    pub(super) fn cell_at(&self, index: u32) -> IVec3 {
        let [_, row, layer] = self.strides;
        let index = index as usize - self.first;
        let z = index.checked_div(layer).unwrap_or(0);
        IVec3::new((index % row) as i32, ((index - z * layer) / row) as i32, z as i32)
    }

    pub(super) fn contains(&self, cell: IVec3) -> bool {
        cell.min_element() >= 0 && cell.cmplt(self.cells).all()
    }

    pub fn is_periodic(&self, axis: usize) -> bool {
        axis < self.dimensions && self.sides[axis][0] == Side::Periodic
    }

    /// The box's size along the axes that wrap, and 0 along the others.
    pub fn periods(&self) -> Vec3 {
        Vec3::select([0, 1, 2].map(|axis| self.is_periodic(axis)).into(), self.cells.as_vec3(), Vec3::ZERO)
    }

    /// The corners of the space that gas can be in without having left through an open side.
    pub fn open_bounds(&self) -> [Vec3; 2] {
        [0, 1].map(|end| {
            Vec3::from_array([0, 1, 2].map(|axis| {
                let is_open = axis < self.dimensions && self.sides[axis][end] == Side::Open;
                if is_open { [0.0, self.cells[axis] as f32][end] } else { [-UNBOUNDED, UNBOUNDED][end] }
            }))
        })
    }

    /// The rules for the layers -1, 0, the last face and the one after it, along an axis.
    pub fn ghost_rules(&self, kind: Kind, axis: usize) -> [GhostRule; 4] {
        let count = self.cells[axis];
        let rule = |layer, source, factor, offset| GhostRule { layer, source, factor, offset };
        let unchanged = |layer| rule(layer, layer, 1.0, 0.0);
        if self.is_periodic(axis) {
            return [-1, 0, count, count + 1].map(|layer| rule(layer, layer.rem_euclid(count), 1.0, 0.0));
        }
        if kind.axis() == Some(axis) {
            let side = |end: usize, face: i32, inward: i32| match (self.sides[axis][end], kind) {
                (Side::Open, Kind::Projected(_)) => [unchanged(face), rule(face - inward, face, 1.0, 0.0)],
                (Side::Open, _) => [face, face - inward].map(|layer| rule(layer, face + inward, 1.0, 0.0)),
                _ => [rule(face, face + inward, 0.0, 0.0), rule(face - inward, face + inward, -1.0, 0.0)],
            };
            let [low, below] = side(0, 0, 1);
            let [high, above] = side(1, count, -1);
            return [below, low, high, above];
        }
        let ghost = |end: usize, layer: i32, source: i32| match (self.sides[axis][end], kind) {
            (Side::Stick(wall), Kind::Velocity(along) | Kind::Projected(along)) => {
                rule(layer, source, -1.0, 2.0 * wall[along])
            }
            (Side::Stick(_), Kind::Increment(_)) | (Side::Open, Kind::Pressure) => {
                rule(layer, source, -1.0, 0.0)
            }
            (Side::Open, Kind::Scalar) => rule(layer, source, 0.0, 0.0),
            _ => rule(layer, source, 1.0, 0.0),
        };
        [ghost(0, -1, 0), unchanged(0), ghost(1, count, count - 1), ghost(1, count + 1, count - 2)]
    }

    /// Applies the boundary conditions of a `kind` of field.
    pub fn fill_ghosts(&self, field: &mut [f32], kind: Kind) {
        let [_, row, layer] = self.strides;
        let width = self.cells.x as usize + 3;
        let along_x = self.ghost_rules(kind, 0);
        let along_y = self.ghost_rules(kind, 1);
        let is_active = |rule: &GhostRule| rule.layer != rule.source;
        let fill_layers = |values: &mut [f32], stride: usize, rules: [GhostRule; 4]| {
            let range_of = |layer: i32| (layer + 1) as usize * stride..(layer + 2) as usize * stride;
            for GhostRule { layer, source, factor, offset } in rules.into_iter().filter(is_active) {
                let ranges = [layer, source].map(range_of);
                let [to, from] = values.get_disjoint_mut(ranges).expect("two layers of the field");
                to.iter_mut().zip(from).for_each(|(to, from)| *to = factor * *from + offset);
            }
        };
        let slice = row * (self.cells.y as usize + 3);
        crew::map(field.chunks_exact_mut(slice), VALUES_PER_TASK / slice, |_, slice| {
            for GhostRule { layer, source, factor, offset } in along_x.into_iter().filter(is_active) {
                let [to, from] = [layer, source].map(|x| (x + 1) as usize);
                slice.chunks_exact_mut(row).for_each(|values| values[to] = factor * values[from] + offset);
            }
            for padding in width..row {
                slice.chunks_exact_mut(row).for_each(|values| values[padding] = 0.0);
            }
            fill_layers(slice, row, along_y);
        });
        if self.dimensions == 3 {
            fill_layers(field, layer, self.ghost_rules(kind, 2));
        }
    }

    /// The first cell of each row of the box within a range of a field, as its index and its coordinates.
    #[inline(always)]
    pub(super) fn rows(&self, range: Range<usize>) -> impl Iterator<Item = (usize, IVec3)> + use<> {
        let row = self.strides[1];
        let cells = self.cells;
        let numbers = range.start / row..range.end / row;
        let height = cells.y + 3;
        let first = IVec3::new(
            0,
            numbers.start as i32 % height - 1,
            numbers.start as i32 / height + 2 - self.dimensions as i32,
        );
        Rows { numbers, row, next: first, cells }
    }

    /// A field's values in the box, a row at a time.
    pub fn interior_rows<'a>(&self, field: &'a [f32]) -> impl Iterator<Item = &'a [f32]> + use<'a> {
        let width = self.cells.x as usize;
        self.rows(0..self.length).map(move |(start, _)| &field[start..start + width])
    }

    /// How many values a task takes: whole rows.
    pub(super) fn band_length(&self) -> usize {
        VALUES_PER_TASK.next_multiple_of(self.strides[1])
    }

    /// Runs `kernel` in parallel on bands of whole rows of some fields. Results come back in order.
    pub(super) fn par_bands<const N: usize, T: Send, R: Send>(
        &self,
        fields: [&mut [T]; N],
        kernel: impl Fn(Range<usize>, [&mut [T]; N]) -> R + Sync,
    ) -> Vec<R> {
        let band = self.band_length();
        let mut chunks = fields.map(|field| field.chunks_mut(band));
        let work = (0..self.length)
            .step_by(band)
            .map(|start| (start, chunks.each_mut().map(|chunks| chunks.next().unwrap_or_default())));
        crew::map(work, 1, |_, (start, out)| kernel(start..(start + band).min(self.length), out))
    }

    /// New fields, which start at zero and which `kernel` fills in the same way.
    pub(super) fn make_fields<const N: usize>(
        &self,
        kernel: impl Fn(Range<usize>, [&mut [f32]; N]) + Sync,
    ) -> [Vec<f32>; N] {
        self.make_fields_by(self.band_length(), kernel)
    }

    /// The same, in bands of so many values. Those must be whole rows.
    pub(super) fn make_fields_by<const N: usize>(
        &self,
        band: usize,
        kernel: impl Fn(Range<usize>, [&mut [f32]; N]) + Sync,
    ) -> [Vec<f32>; N] {
        let lengths: Vec<usize> =
            (0..self.length).step_by(band).map(|start| band.min(self.length - start)).collect();
        in_pieces(&lengths, 1.into(), |piece, out| kernel(piece * band..piece * band + lengths[piece], out)).0
    }

    /// Changes the value of each cell in the box, given its index and its coordinates.
    pub(super) fn for_each_cell<T: Send>(
        &self,
        field: &mut [T],
        change: impl Fn(usize, IVec3, &mut T) + Sync,
    ) {
        self.par_bands([field], |range, [out]| {
            for (start, cell) in self.rows(range.clone()) {
                let row = &mut out[start - range.start..][..self.cells.x as usize];
                for (x, value) in row.iter_mut().enumerate() {
                    change(start + x, cell.with_x(x as i32), value);
                }
            }
        });
    }
}

/// See [`Lattice::rows`]. It counts, since dividing would cost as much as a short row's work.
struct Rows {
    numbers: Range<usize>,
    row: usize,
    next: IVec3,
    cells: IVec3,
}

impl Iterator for Rows {
    type Item = (usize, IVec3);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let number = self.numbers.next()?;
            let cell = self.next;
            self.next = if cell.y > self.cells.y { IVec3::new(0, -1, cell.z + 1) } else { cell + IVec3::Y };
            if (0..self.cells.y).contains(&cell.y) && (0..self.cells.z).contains(&cell.z) {
                return Some((number * self.row + 1, cell));
            }
        }
    }
}
