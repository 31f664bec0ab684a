//! How a field lies in memory, and what its ghost cells hold.
//!
//! A field is one dense array, with one ghost layer below the box and two above. A cell stores its centre's value or
//! that of a low face, so the last faces are in the first ghost layer.

use std::ops::Range;

use glam::{IVec3, Vec3};

use super::{Side, Smoke};
use crate::arrays::in_pieces;
use crate::crew;

/// The cells that a kernel takes at once along X.
pub(super) const RUN: usize = 8;
/// About how many values a thread takes at a time.
const BAND: usize = 2048;

/// What a field is, which decides where it is sampled and what it does at each side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Velocity along an axis. At an open side it is that of the next face in.
    Velocity(usize),
    /// The same once pressure has acted, when the faces of an open side have their own values.
    Projected(usize),
    /// A difference of velocities.
    Change(usize),
    /// Smoke, heat and the like. There is none outside an open side.
    Carried,
    /// Zero on an open side.
    Pressure,
    /// With no slope across any side.
    Even,
}

impl Kind {
    pub fn axis(self) -> Option<usize> {
        match self {
            Self::Velocity(axis) | Self::Projected(axis) | Self::Change(axis) => Some(axis),
            _ => None,
        }
    }

    /// Where in its cell a value is.
    pub fn offset(self) -> Vec3 {
        self.axis().map_or(Vec3::splat(0.5), |axis| 0.5 - 0.5 * Vec3::AXES[axis])
    }
}

/// A layer across an axis becomes `factor × the layer at source + offset`.
#[derive(Clone, Copy, Debug)]
pub struct Mirror {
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
    /// Of the cell at the origin.
    pub first: usize,
    pub length: usize,
}

impl Lattice {
    pub fn of(smoke: &Smoke) -> Self {
        let cells = smoke.cells();
        let dimensions = smoke.dimensions();
        let [x, y, z] = cells.to_array().map(|count| count as usize);
        let row = x.next_multiple_of(RUN).max(x + 2) + 1;
        let (layer, layers) = if dimensions == 3 { (row * (y + 3), z + 3) } else { (0, 1) };
        let in_cells = |side| if let Side::Stick(own) = side { Side::Stick(own / smoke.cell) } else { side };
        Self {
            cells,
            dimensions,
            sides: smoke.sides.map(|sides| sides.map(in_cells)),
            strides: [1, row, layer],
            first: 1 + row + layer,
            // A last row lets the last vector be read whole.
            length: row * ((y + 3) * layers + 1) + RUN,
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

    pub fn is_periodic(&self, axis: usize) -> bool {
        axis < self.dimensions && self.sides[axis][0] == Side::Periodic
    }

    /// The box's size along the axes that wrap, and 0 along the others.
    pub fn periods(&self) -> Vec3 {
        self.cells.as_vec3() * Vec3::from_array([0, 1, 2].map(|axis| f32::from(self.is_periodic(axis))))
    }

    /// The corners of the space that gas can be in without having left through an open side.
    pub fn open_bounds(&self) -> [Vec3; 2] {
        [0, 1].map(|end| {
            Vec3::from_array([0, 1, 2].map(|axis| {
                match axis < self.dimensions && self.sides[axis][end] == Side::Open {
                    true => (end as i32 * self.cells[axis]) as f32,
                    false => [-1e9, 1e9][end],
                }
            }))
        })
    }

    /// What sets the layers -1, 0, the last face and the one after it, along an axis.
    pub fn mirrors(&self, kind: Kind, axis: usize) -> [Mirror; 4] {
        let count = self.cells[axis];
        let mirror = |layer, source, factor, offset| Mirror { layer, source, factor, offset };
        let kept = |layer| mirror(layer, layer, 1.0, 0.0);
        if self.is_periodic(axis) {
            return [-1, 0, count, count + 1].map(|layer| mirror(layer, layer.rem_euclid(count), 1.0, 0.0));
        }
        if kind.axis() == Some(axis) {
            let side = |end: usize, face: i32, inward: i32| match (self.sides[axis][end], kind) {
                (Side::Open, Kind::Projected(_)) => [kept(face), mirror(face - inward, face, 1.0, 0.0)],
                (Side::Open, _) => [face, face - inward].map(|layer| mirror(layer, face + inward, 1.0, 0.0)),
                _ => [mirror(face, face + inward, 0.0, 0.0), mirror(face - inward, face + inward, -1.0, 0.0)],
            };
            let [low, below] = side(0, 0, 1);
            let [high, above] = side(1, count, -1);
            return [below, low, high, above];
        }
        let ghost = |end: usize, layer: i32, source: i32| match (self.sides[axis][end], kind) {
            (Side::Stick(wall), Kind::Velocity(along) | Kind::Projected(along)) => {
                mirror(layer, source, -1.0, 2.0 * wall[along])
            }
            (Side::Stick(_), Kind::Change(_)) | (Side::Open, Kind::Pressure) => {
                mirror(layer, source, -1.0, 0.0)
            }
            (Side::Open, Kind::Carried) => mirror(layer, source, 0.0, 0.0),
            _ => mirror(layer, source, 1.0, 0.0),
        };
        [ghost(0, -1, 0), kept(0), ghost(1, count, count - 1), ghost(1, count + 1, count - 2)]
    }

    /// Fills the ghosts.
    pub fn close(&self, field: &mut [f32], kind: Kind) {
        let [_, row, layer] = self.strides;
        let width = self.cells.x as usize + 3;
        let along_x = self.mirrors(kind, 0);
        let along_y = self.mirrors(kind, 1);
        let across = |values: &mut [f32], stride: usize, mirrors: [Mirror; 4]| {
            for Mirror { layer, source, factor, offset } in
                mirrors.into_iter().filter(|own| own.layer != own.source)
            {
                let [to, from] =
                    [layer, source].map(|own| (own + 1) as usize * stride..(own + 2) as usize * stride);
                let [to, from] = values.get_disjoint_mut([to, from]).expect("two layers of the field");
                to.iter_mut().zip(from).for_each(|(to, from)| *to = factor * *from + offset);
            }
        };
        let slice = row * (self.cells.y as usize + 3);
        crew::map(field.chunks_exact_mut(slice), BAND / slice, |_, slice| {
            for Mirror { layer, source, factor, offset } in
                along_x.into_iter().filter(|own| own.layer != own.source)
            {
                let [to, from] = [layer, source].map(|own| (own + 1) as usize);
                slice.chunks_exact_mut(row).for_each(|values| values[to] = factor * values[from] + offset);
            }
            for padding in width..row {
                slice.chunks_exact_mut(row).for_each(|values| values[padding] = 0.0);
            }
            across(slice, row, along_y);
        });
        if self.dimensions == 3 {
            across(field, layer, self.mirrors(kind, 2));
        }
    }

    /// The first cell of each row of the box within a range of a field, by index and by place.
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
    pub fn inside<'a>(&self, field: &'a [f32]) -> impl Iterator<Item = &'a [f32]> + use<'a> {
        let width = self.cells.x as usize;
        self.rows(0..self.length).map(move |(start, _)| &field[start..start + width])
    }

    /// How many values a task takes: whole rows.
    pub(super) fn band(&self) -> usize {
        BAND.next_multiple_of(self.strides[1])
    }

    /// Runs `kernel` in parallel on stretches of whole rows of some fields. Results come back in order.
    pub(super) fn bands<const N: usize, T: Send, R: Send>(
        &self,
        fields: [&mut [T]; N],
        kernel: impl Fn(Range<usize>, [&mut [T]; N]) -> R + Sync,
    ) -> Vec<R> {
        let band = self.band();
        let mut chunks = fields.map(|field| field.chunks_mut(band));
        let work = (0..self.length)
            .step_by(band)
            .map(|start| (start, chunks.each_mut().map(|chunks| chunks.next().unwrap_or_default())));
        crew::map(work, 1, |_, (start, out)| kernel(start..(start + band).min(self.length), out))
    }

    /// New fields, which start at zero and which `kernel` fills in the same way.
    pub(super) fn made<const N: usize>(
        &self,
        kernel: impl Fn(Range<usize>, [&mut [f32]; N]) + Sync,
    ) -> [Vec<f32>; N] {
        let band = self.band();
        let lengths: Vec<usize> =
            (0..self.length).step_by(band).map(|start| band.min(self.length - start)).collect();
        in_pieces(&lengths, 1.into(), |piece, out| kernel(piece * band..piece * band + lengths[piece], out)).0
    }

    /// Changes the value of each cell in the box, given its index and its place.
    pub(super) fn each<T: Send>(&self, field: &mut [T], change: impl Fn(usize, IVec3, &mut T) + Sync) {
        self.bands([field], |range, [out]| {
            for (start, cell) in self.rows(range.clone()) {
                let row = &mut out[start - range.start..][..self.cells.x as usize];
                row.iter_mut().enumerate().for_each(|(x, own)| change(start + x, cell.with_x(x as i32), own));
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
