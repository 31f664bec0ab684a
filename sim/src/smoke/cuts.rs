//! The faces that one body closes.

use glam::{IVec3, Vec3};

use super::Side;
use super::kernels::{CutFace, Cutter, Stamp};
use super::lattice::{Kind, Lattice};
use super::solids::Solids;
use crate::cut_cells::Obstacle;
use crate::geometry::{Bounds, Solid};
use crate::grid::{Domain, keys_between};
use crate::walls::WallLister;

/// The fewest samples that a thread takes at a time.
pub(super) const SAMPLES_PER_TASK: usize = 1024;
/// In cells from a body: where an impulse starts to count, and where it is whole. It means nothing inside one.
const FADE_START: f32 = 1.5;
const FADE_END: f32 = 5.5;

/// The first and the last of the cells, and of the faces after them, that `bounds` comes within `margin`
/// cells of.
pub(super) fn cells_near(domain: &Domain, bounds: Bounds, margin: f32) -> (IVec3, IVec3) {
    let first = (domain.local(bounds.min) - margin).floor().as_ivec3().max(IVec3::ZERO);
    let last = (domain.local(bounds.max) + margin).floor().as_ivec3().min(domain.cells());
    if domain.is_flat() { (first.with_z(0), last.with_z(0)) } else { (first, last) }
}

pub(super) fn is_wall(lattice: &Lattice, axis: usize, face: i32) -> bool {
    let is_closed = |end: usize| matches!(lattice.sides[axis][end], Side::Slip | Side::Stick(_));
    (face == 0 && is_closed(0)) || (face == lattice.cells[axis] && is_closed(1))
}

/// Whether a cell's low face across `axis` is one that gas could cross.
pub(super) fn is_inner_face(lattice: &Lattice, cell: IVec3, axis: usize) -> bool {
    let beyond = lattice.cells + IVec3::AXES[axis] * i32::from(!lattice.is_periodic(axis));
    cell.cmplt(beyond).all() && !is_wall(lattice, axis, cell[axis])
}

/// `1 − Σ max(−φ, 0) / Σ |φ|` over the signed distances `φ` at a face's corners. `None` is wholly open.
pub(super) fn open_fraction(corners: [f32; 4]) -> Option<f32> {
    let inside: f32 = corners.iter().map(|distance| (-distance).max(0.0)).sum();
    (inside > 0.0).then(|| 1.0 - inside / corners.iter().map(|distance| distance.abs()).sum::<f32>())
}

impl Cutter {
    /// `None` if the solid is nowhere near the grid.
    pub(super) fn of(domain: &Domain, solid: Solid) -> Option<Self> {
        let (first, last) = cells_near(domain, solid.bounds, 1.0);
        first.cmple(last).all().then(|| Self { solid, first, size: last - first + 1 })
    }

    /// The faces whose open `fractions` are under 1.
    pub(super) fn cuts(
        &self,
        lattice: &Lattice,
        fractions: &[[f32; 3]],
        body: usize,
        centre: Vec3,
    ) -> Vec<CutFace> {
        let mut cuts = Vec::new();
        for (cell, fractions) in keys_between((self.first, self.first + self.size - 1)).zip(fractions) {
            for axis in
                lattice.axes().filter(|&axis| fractions[axis] < 1.0 && is_inner_face(lattice, cell, axis))
            {
                cuts.push(CutFace {
                    cell,
                    axis,
                    open: fractions[axis],
                    body,
                    lever: lever(lattice, cell, axis, centre),
                });
            }
        }
        cuts
    }
}

/// From a body's `centre` to that of a cell's low face.
fn lever(lattice: &Lattice, cell: IVec3, axis: usize, centre: Vec3) -> Vec3 {
    let lever = cell.as_vec3() + Kind::Velocity(axis).offset() - centre;
    if lattice.dimensions == 2 { lever.with_z(0.0) } else { lever }
}

/// The faces whose links cross a body's thin `walls`, which are wholly closed.
///
/// Viscous gas sticks to cut faces. It must stick along a wall too, so the other faces of the cells nearest to that are
/// listed as cuts that are wholly open.
pub(super) fn thin_wall_faces(
    lattice: &Lattice,
    domain: &Domain,
    walls: Obstacle,
    is_viscous: bool,
    body: usize,
    centre: Vec3,
) -> Vec<CutFace> {
    let mut cuts = Vec::new();
    let mut add = |cell: IVec3, axis: usize, open: f32| {
        if is_inner_face(lattice, cell, axis) {
            cuts.push(CutFace { cell, axis, open, body, lever: lever(lattice, cell, axis, centre) });
        }
    };
    WallLister::default().visit(domain, (IVec3::ZERO, domain.last_tile()), &[walls], |parted| {
        for side in parted.sides {
            add(parted.place + i32::from(side.is_high) * IVec3::AXES[side.axis], side.axis, 0.0);
            let faces_wall = side.normal.abs().max_position() == side.axis;
            if is_viscous && faces_wall && side.distance < 0.5 {
                for axis in lattice.axes().filter(|&axis| axis != side.axis) {
                    add(parted.place, axis, 1.0);
                    add(parted.place + IVec3::AXES[axis], axis, 1.0);
                }
            }
        }
    });
    cuts.sort_by_key(|cut| (lattice.index(cut.cell), cut.axis, cut.open > 0.0));
    cuts.dedup_by_key(|cut| (cut.cell, cut.axis));
    cuts
}

impl Solids {
    /// For each body, stamps that fade a field out toward it.
    pub fn fades(&self) -> impl Iterator<Item = Vec<Stamp>> {
        let Self { lattice, domain, .. } = self;
        self.placed().map(|solid| {
            let fade = |cell: IVec3| {
                let distance = solid.distance(domain.world(cell.as_vec3() + 0.5)) / domain.cell();
                let t = ((distance - FADE_START) / (FADE_END - FADE_START)).max(0.0);
                (t < 1.0).then(|| Stamp {
                    index: lattice.index(cell) as u32,
                    keep: t * t * (3.0 - 2.0 * t),
                    add: 0.0,
                })
            };
            keys_between(cells_near(domain, solid.bounds, FADE_END)).filter_map(fade).collect()
        })
    }
}
