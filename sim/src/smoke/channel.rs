//! One field of a playback frame, in 16 bits a value.

use std::sync::Arc;

use flotsam_core::Attributes;
use glam::IVec3;

use super::lattice::Lattice;
use crate::arrays::in_pieces;
use crate::crew;
use crate::frame::grid::round_to_i16;
use crate::simd::largest;

/// A field with no value as large as this is stored as all zero.
const MIN_PEAK: f32 = 1e-30;

/// A quantised field: the box's cells and a layer of ghost cells around them, X first. It is empty if all are
/// zero.
#[derive(Clone, Default)]
pub(super) struct Channel {
    /// The value that a code of 1 stands for.
    pub unit: f32,
    pub codes: Arc<Vec<i16>>,
    /// The value outside the box and its ghosts.
    pub beyond: f32,
}

impl Channel {
    /// `scale` turns the field's values into SI units.
    pub fn quantise(lattice: &Lattice, field: &[f32], scale: f32) -> Self {
        let ghost = ghost_cells(lattice.cells);
        let width = lattice.cells.x as usize + 2;
        let row = |y: i32, z: i32| &field[lattice.index(IVec3::new(-1, y, z))..][..width];
        let rows = -1..=lattice.cells.y;
        let layers = -ghost.z..lattice.cells.z + ghost.z;
        let layer_peak = |_, z: i32| rows.clone().map(|y| largest(row(y, z))).fold(0.0, f32::max);
        let peak = crew::map(layers.clone(), 2, layer_peak).into_iter().fold(0.0, f32::max);
        if peak < MIN_PEAK {
            return Self::default();
        }
        let gain = f32::from(i16::MAX) / peak;
        let lengths = vec![width * rows.clone().count(); layers.len()];
        let ([codes], _) = in_pieces(&lengths, 2.into(), |layer, [codes]| {
            for (codes, y) in codes.chunks_exact_mut(width).zip(-1..) {
                for (code, value) in codes.iter_mut().zip(row(y, layer as i32 - ghost.z)) {
                    *code = round_to_i16(value * gain);
                }
            }
        });
        Self { unit: scale / gain, codes: Arc::new(codes), beyond: 0.0 }
    }

    /// The value in a `cell` of a box of `cells`.
    #[inline]
    pub fn at(&self, cell: IVec3, cells: IVec3) -> f32 {
        let ghost = ghost_cells(cells);
        let size = (cells + 2 * ghost).as_usizevec3();
        let padded = cell.saturating_add(ghost).as_usizevec3();
        if !padded.cmplt(size).all() {
            return self.beyond;
        }
        self.codes
            .get(padded.x + size.x * (padded.y + size.y * padded.z))
            .map_or(0.0, |&code| self.unit * f32::from(code))
    }

    pub fn add_to(&self, attributes: &mut Attributes, name: &str) {
        if !self.codes.is_empty() {
            attributes.insert(format!("{name}_code"), self.codes.clone());
            attributes.insert(format!("{name}_unit"), vec![self.unit]);
        }
        if self.beyond != 0.0 {
            attributes.insert(format!("{name}_beyond"), vec![self.beyond]);
        }
    }

    /// `None` if it does not fit a box of `cells`.
    pub fn from_attributes(attributes: &Attributes, name: &str, cells: IVec3) -> Option<Self> {
        let Some(codes) = attributes.shared(&format!("{name}_code")).filter(|codes| !codes.is_empty()) else {
            return Some(Self::default());
        };
        let size = (cells + 2 * ghost_cells(cells)).as_usizevec3();
        let count = size.x.checked_mul(size.y)?.checked_mul(size.z)?;
        let unit = attributes.value(&format!("{name}_unit"))?;
        let beyond = attributes.value(&format!("{name}_beyond")).unwrap_or_default();
        (codes.len() == count).then_some(Self { unit, codes, beyond })
    }
}

/// How many ghost cells lie on each side of the box, along each axis. A flat box has none along Z.
pub(super) fn ghost_cells(cells: IVec3) -> IVec3 {
    IVec3::new(1, 1, if cells.z > 1 { 1 } else { 0 })
}
