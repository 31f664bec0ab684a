//! What inflows and drains do on the grid.
//!
//! An inflow steers the faces inside it, and never the particles. FLIP would give the particles beside steered ones the same
//! correction in every step, until they were tens of times too fast.

use glam::Vec3;

use super::Faces;
use super::backend::Step;
use crate::constants::{DRAINED_FRACTION, INFLOW_DRAG, SOURCE_REACH};
use crate::cut_cells::Boundary;
use crate::emit::{Outlet, Stream};
use crate::grid::{Domain, Field, Tiles};
use crate::markers::Occupancy;

/// The inflows that steer the liquid in a step, and the drains.
#[derive(Clone, Default)]
pub struct Openings {
    pub streams: Vec<Stream>,
    pub outlets: Vec<Outlet>,
}

impl Openings {
    pub fn is_empty(&self) -> bool {
        self.streams.is_empty() && self.outlets.is_empty()
    }

    /// Lowers the density in the drains to what a flat surface at their own would leave: `(1 − depth)² / 2`.
    pub(super) fn empty_drains(
        &self,
        domain: &Domain,
        tiles: &Tiles,
        boundary: &Boundary,
        density: &mut Field,
    ) {
        for (cell, depth) in self.outlets.iter().flat_map(|outlet| outlet.cells_inside(domain, tiles)) {
            let most = DRAINED_FRACTION * (1.0 - depth).max(0.0).powi(2);
            density[cell] = density[cell].min(most * boundary.capacity[cell]);
        }
    }

    /// Gives the faces in each inflow its velocity. Viscous stress would undo that, so there they also get heavy.
    /// They keep their weight, or a slow inflow under water would rise like a bubble.
    pub(super) fn steer(
        &self,
        domain: &Domain,
        tiles: &Tiles,
        is_viscous: bool,
        gravity_step: Vec3,
        faces: &mut Faces,
        velocity: &mut [Field; 3],
    ) {
        let weight = if is_viscous { 1.0 + INFLOW_DRAG } else { 1.0 };
        for stream in &self.streams {
            for (face, at) in domain.cells_in(tiles, stream.shape().bounds.grown(domain.cell())) {
                for (axis, velocity) in velocity.iter_mut().enumerate() {
                    let centre = at.as_vec3() + 0.5 * (Vec3::ONE - Vec3::AXES[axis]);
                    let inverse_theta = &mut faces.inverse_theta[axis][face];
                    if *inverse_theta > 0.0 && stream.shape().distance(domain.world(centre)) < 0.0 {
                        velocity[face] = stream.velocity[axis] + gravity_step[axis] / weight;
                        *inverse_theta /= weight;
                    }
                }
            }
        }
    }

    /// The wet cells in which an inflow makes liquid, each with the most volume that it makes in a second. That much may
    /// flow out of the cell, or an inflow at a wall would suck on the liquid around it.
    pub(super) fn sources(
        &self,
        domain: &Domain,
        Occupancy { tiles, level, .. }: &Occupancy,
    ) -> Vec<(usize, f32)> {
        let mut sources = Vec::new();
        for stream in self.streams.iter().filter(|stream| stream.pumps) {
            let ahead = 0.5 * stream.velocity.normalize_or_zero();
            for (cell, at) in domain.cells_in(tiles, stream.shape().bounds.grown(domain.cell())) {
                let distance = || stream.shape().distance(domain.world(at.as_vec3() + 0.5 + ahead));
                if level.wet[cell] > 0.0 && distance() < SOURCE_REACH * domain.cell() {
                    sources.push((cell, stream.velocity.abs().element_sum()));
                }
            }
        }
        sources
    }

    /// Makes the faces that lead into each drain lose its head. The drag is implicit, about the velocity before the step:
    ///
    /// `θ ← θ + k` and `u* ← u* θ / (θ + k)`, with `k = K |u₀| span / 2`.
    pub(super) fn resist(
        &self,
        domain: &Domain,
        tiles: &Tiles,
        step: Step,
        before: &[Field; 3],
        faces: &mut Faces,
        velocity: &mut [Field; 3],
    ) {
        for outlet in self.outlets.iter().filter(|outlet| outlet.head_loss > 0.0) {
            let bounds = outlet.solid.bounds.grown((outlet.swelling + 1.0) * domain.cell());
            for (face, at) in domain.cells_in(tiles, bounds) {
                let is_inside = |offset: Vec3| outlet.distance(domain, at.as_vec3() + 0.5 - offset) < 0.0;
                for axis in (0..3).filter(|&axis| is_inside(Vec3::ZERO) != is_inside(Vec3::AXES[axis])) {
                    let length = 0.5 * outlet.head_loss * before[axis][face].abs() * step.span;
                    let kept = (1.0 + length * faces.inverse_theta[axis][face]).recip();
                    faces.inverse_theta[axis][face] *= kept;
                    velocity[axis][face] *= kept;
                }
            }
        }
    }
}
