//! The air beyond a grid's far sides, on coarse panels.
//!
//! That air has no vorticity, so its velocity is `∇φ`. If `φ` stayed zero on the sides, they would act as mirrors, and
//! squeeze a vortex ring that flies toward one. Green's identity gives the `φ` of unbounded air instead:
//!
//! `φ(x) = ∮ (φ ∂G/∂n − G u · n) dS`, where `G = 1 / (4π r)` and `n` points out of the grid.
//!
//! The right side depends only on what is inside the grid. Each step evaluates it, and a pressure on the sides makes up
//! the difference. A side of the tank that the grid touches adds the panels' mirror image.

use std::f32::consts::PI;

use glam::{IVec3, Vec3};
use rayon::prelude::*;

use super::Side;
use super::active::Block;
use super::kernels::{Kernels, Stamp};
use super::lattice::Lattice;
use crate::error::Error;
use crate::grid::keys_between;

/// A panel is at least so many cells across, and the grid's longest side has at most so many panels.
const LEAST_PANEL: f32 = 8.0;
const MOST_PANELS: f32 = 10.0;
/// `∫ dS / r` over a unit square, from its centre: `4 ln(1 + √2)`.
const OWN_INTEGRAL: f32 = 3.5255;

#[derive(Clone, Copy)]
struct Panel {
    centre: Vec3,
    normal: Vec3,
    area: f32,
    /// The number of the real panel that it is or mirrors, and what that one's values are multiplied by.
    original: usize,
    sign: f32,
}

struct FarSide {
    axis: usize,
    /// 0 for the low side and 1 for the high.
    end: i32,
    /// The number of its first panel.
    first: usize,
}

#[derive(Default)]
pub(super) struct FarField {
    sides: Vec<FarSide>,
    /// Along each axis.
    counts: IVec3,
    /// The real ones come first.
    panels: Vec<Panel>,
    /// `φ` on each real panel.
    pub potentials: Vec<f32>,
    /// What this step's change of `φ` adds to the velocity on the far sides.
    pub kicks: [Vec<Stamp>; 3],
}

impl FarField {
    /// For the `lattice` of a `block` of a `tank`. It has no panels if that spans the tank along an axis, where the
    /// mirror images have no end.
    pub fn new(lattice: &Lattice, block: Block, tank: IVec3) -> Self {
        let is_far = [block.first.cmpgt(IVec3::ZERO), block.end.cmplt(tank)];
        let mut field = Self::default();
        if !(is_far[0] | is_far[1]).all() {
            return field;
        }
        let size = lattice.cells.as_vec3();
        field.counts = (size / LEAST_PANEL.max(size.max_element() / MOST_PANELS))
            .round()
            .as_ivec3()
            .max(IVec3::splat(2));
        let spacing = size / field.counts.as_vec3();
        let all_sides = || (0..3).flat_map(|axis| [(axis, 0), (axis, 1)]);
        for (axis, end) in all_sides().filter(|&(axis, end)| is_far[end].test(axis)) {
            field.sides.push(FarSide { axis, end: end as i32, first: field.panels.len() });
            let [u, v] = [1, 2].map(|turn| (axis + turn) % 3);
            for number in 0..field.counts[u] * field.counts[v] {
                let mut centre = end as f32 * size;
                centre[u] = ((number % field.counts[u]) as f32 + 0.5) * spacing[u];
                centre[v] = ((number / field.counts[u]) as f32 + 0.5) * spacing[v];
                let normal = (2.0 * end as f32 - 1.0) * Vec3::AXES[axis];
                let original = field.panels.len();
                field.panels.push(Panel {
                    centre,
                    normal,
                    area: spacing[u] * spacing[v],
                    original,
                    sign: 1.0,
                });
            }
        }
        field.potentials = vec![0.0; field.panels.len()];
        for (axis, end) in all_sides().filter(|&(axis, end)| !is_far[end].test(axis)) {
            let sign = if lattice.sides[axis][end] == Side::Open { -1.0 } else { 1.0 };
            for mut panel in field.panels.clone() {
                panel.centre[axis] = 2.0 * end as f32 * size[axis] - panel.centre[axis];
                panel.normal[axis] = -panel.normal[axis];
                field.panels.push(Panel { sign: sign * panel.sign, ..panel });
            }
        }
        field
    }

    /// Brings the potentials up to date with a projected `velocity`, and makes the kicks for that.
    pub fn update<K: Kernels>(
        &mut self,
        kernels: &mut K,
        lattice: &Lattice,
        velocity: &[K::Field],
    ) -> Result<(), Error> {
        let mut outflows = Vec::new();
        for (axis, field) in velocity.iter().enumerate() {
            let across =
                self.panels[..self.potentials.len()].iter().filter(|panel| panel.normal[axis] != 0.0);
            let faces: Vec<u32> =
                across.clone().map(|panel| lattice.index(panel.centre.as_ivec3()) as u32).collect();
            outflows.extend(
                kernels
                    .gather(field, &faces)?
                    .iter()
                    .zip(across)
                    .map(|(speed, panel)| speed * panel.normal[axis]),
            );
        }
        let change = |number: usize| self.unbounded_potential(number, &outflows) - self.potentials[number];
        let changes: Vec<f32> = (0..outflows.len()).into_par_iter().map(change).collect();
        self.potentials.iter_mut().zip(&changes).for_each(|(potential, change)| *potential += change);
        let mut kicks: [Vec<Stamp>; 3] = Default::default();
        let per_cell = self.counts.as_vec3() / lattice.cells.as_vec3();
        for side in &self.sides {
            let along = IVec3::AXES[side.axis];
            let first = side.end * lattice.cells * along;
            let outward = (2 * side.end - 1) as f32;
            // The change acts over half a cell.
            let kick = |face: IVec3| {
                let change =
                    self.joined(side, (face.as_vec3() + 0.5 - 0.5 * along.as_vec3()) * per_cell, &changes);
                Stamp { index: lattice.index(face) as u32, keep: 1.0, add: 2.0 * outward * change }
            };
            kicks[side.axis]
                .extend(keys_between((first, first + (lattice.cells - 1) * (1 - along))).map(kick));
        }
        self.kicks = kicks;
        Ok(())
    }

    /// The panels' `values` at a `place` on a side, in panels. They are bilinear between the panels' centres.
    fn interpolated(&self, side: &FarSide, place: Vec3, values: &[f32]) -> f32 {
        let [u, v] = [1, 2].map(|turn| (side.axis + turn) % 3);
        let low = (place - 0.5).as_ivec3().min(self.counts - 2);
        let t = place - 0.5 - low.as_vec3();
        let row = |row: i32| {
            let pair = &values[side.first + (low[u] + self.counts[u] * row) as usize..];
            pair[0] + t[u] * (pair[1] - pair[0])
        };
        row(low[v]) + t[v] * (row(low[v] + 1) - row(low[v]))
    }

    /// The same, but two sides meet halfway at their edge. A jump in `φ` there would be a vortex.
    fn joined(&self, side: &FarSide, place: Vec3, values: &[f32]) -> f32 {
        let mut value = self.interpolated(side, place, values);
        for other in self.sides.iter().filter(|other| other.axis != side.axis) {
            let mut on_edge = place;
            on_edge[other.axis] = (other.end * self.counts[other.axis]) as f32;
            let nearness = 1.0 - (on_edge[other.axis] - place[other.axis]).abs();
            if nearness > 0.0 {
                let [own, beside] = [side, other].map(|side| self.interpolated(side, on_edge, values));
                value += 0.5 * nearness * (beside - own);
            }
        }
        value
    }

    /// A uniform `φ` adds nothing to the integral, so the panel's own is taken from all. That tames its neighbours' terms.
    fn unbounded_potential(&self, number: usize, outflows: &[f32]) -> f32 {
        let own = self.panels[number];
        let mut sum = -OWN_INTEGRAL * own.area.sqrt() * outflows[number];
        for panel in self.panels[..number].iter().chain(&self.panels[number + 1..]) {
            let offset = own.centre - panel.centre;
            let nearness = offset.length_recip();
            let excess = panel.sign * self.potentials[panel.original] - self.potentials[number];
            let dipoles = excess * panel.normal.dot(offset) * nearness * nearness;
            sum += panel.area * nearness * (dipoles - panel.sign * outflows[panel.original]);
        }
        sum / (4.0 * PI)
    }
}
