//! Makes the velocity on a new grid.
//!
//! New cells start at rest, so any flow along a far side would become a vortex sheet. That flow is the gradient of a
//! potential `χ`, and taking a gradient away changes no vorticity. The projection on the new grid then gives the flow back.

use std::sync::atomic::AtomicBool;

use glam::{IVec3, Vec3};
use rustc_hash::FxHashMap;

use super::Pressure;
use super::active::Block;
use super::flow::{Flow, Step};
use super::kernels::Kernels;
use super::sources::Emission;
use crate::coupling::Movers;
use crate::error::Error;
use crate::grid::keys_between;
use crate::report::Report;

/// The share of its first residual at which the solve for `χ` stops, and the most iterations.
const TOLERANCE: f32 = 1e-3;
const MOST_ITERATIONS: usize = 1000;

/// Of the projection on a new grid, which starts far from its answer.
const SETTLING_TOLERANCE: f32 = 1e-4;

/// A face between two cells of the outermost layer.
struct Link {
    /// The numbers of its low and its high cell.
    cells: [usize; 2],
    open: f32,
    speed: f32,
}

/// The `χ` with the least `Σ open (Δχ − speed)²`, by conjugate gradients.
fn fitted_potential(count: usize, links: &[Link]) -> Vec<f32> {
    let spread = |along: &dyn Fn(&Link) -> f32| {
        let mut sums = vec![0.0; count];
        for link in links {
            let flow = link.open * along(link);
            sums[link.cells[0]] -= flow;
            sums[link.cells[1]] += flow;
        }
        sums
    };
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| f64::from(a * b)).sum::<f64>();
    let mut potential = vec![0.0; count];
    let mut residual = spread(&|link| link.speed);
    let mut direction = residual.clone();
    let mut energy = dot(&residual, &residual);
    let goal = f64::from(TOLERANCE * TOLERANCE) * energy;
    for _ in 0..MOST_ITERATIONS {
        let product = spread(&|link| direction[link.cells[1]] - direction[link.cells[0]]);
        let curvature = dot(&direction, &product);
        if energy <= goal || curvature <= 0.0 {
            break;
        }
        let length = (energy / curvature) as f32;
        potential.iter_mut().zip(&direction).for_each(|(value, step)| *value += length * step);
        residual.iter_mut().zip(&product).for_each(|(value, step)| *value -= length * step);
        let earlier = std::mem::replace(&mut energy, dot(&residual, &residual));
        let kept = (energy / earlier) as f32;
        direction.iter_mut().zip(&residual).for_each(|(value, left)| *value = kept * *value + left);
    }
    potential
}

impl<K: Kernels> Flow<K> {
    /// Keeps the vorticity of the `inner` cells, and leaves only the far air's velocity outside them. `kept` has one more
    /// layer on each far side. The velocity then needs a projection.
    pub fn still_far_sides(&mut self, kept: Block, inner: Block) -> Result<(), Error> {
        let Self { kernels, lattice, solids, velocity, far_velocity, .. } = self;
        let layer: Vec<IVec3> =
            keys_between((kept.first, kept.end - 1)).filter(|&cell| !inner.contains(cell)).collect();
        let numbers: FxHashMap<IVec3, usize> = layer.iter().copied().zip(0..).collect();
        let old = velocity
            .iter()
            .map(|field| kernels.read(field, <[f32]>::to_vec))
            .collect::<Result<Vec<_>, _>>()?;
        let mut links = Vec::new();
        for (high, &cell) in layer.iter().enumerate() {
            for axis in lattice.axes() {
                if let Some(&low) = numbers.get(&(cell - IVec3::AXES[axis])) {
                    let open = solids.cut_at(cell, axis).map_or(1.0, |cut| cut.open);
                    links.push(Link {
                        cells: [low, high],
                        open,
                        speed: old[axis][lattice.index(cell)] - far_velocity[axis],
                    });
                }
            }
        }
        let potential = fitted_potential(layer.len(), &links);
        for (axis, field) in velocity.iter_mut().enumerate() {
            let along = IVec3::AXES[axis];
            let mut values = vec![far_velocity[axis]; lattice.length];
            for cell in keys_between((inner.first, inner.end - 1 + along)) {
                values[lattice.index(cell)] = old[axis][lattice.index(cell)];
            }
            for (&cell, potential) in layer.iter().zip(&potential) {
                if inner.contains(cell + along) {
                    values[lattice.index(cell + along)] += potential;
                } else if inner.contains(cell - along) {
                    values[lattice.index(cell)] -= potential;
                }
            }
            *field = kernels.upload(values);
        }
        Ok(())
    }

    /// Makes the velocity one that the walls, the bodies, the `emissions` and the far air allow. No body feels that.
    pub fn settle(
        &mut self,
        movers: &mut Movers,
        emissions: &[Emission],
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        let mut step = Step {
            dt: 1.0,
            gravity: Vec3::ZERO,
            force_fields: &[],
            emissions,
            movers,
            report: &mut Report::default(),
            cancel,
        };
        let method = std::mem::replace(
            &mut self.smoke.pressure,
            Pressure::Multigrid { tolerance: SETTLING_TOLERANCE },
        );
        let mut velocity = std::mem::take(&mut self.velocity);
        self.project(&mut velocity, &mut step)?;
        if self.follow_far_air(&velocity)? {
            self.kick_far_sides(&mut velocity, 1.0);
            self.project(&mut velocity, &mut step)?;
        }
        self.smoke.pressure = method;
        self.norms = self.kernels.norms(&velocity)?;
        self.velocity = velocity;
        Ok(())
    }

    /// Finds the far field's kicks, and returns whether it has any. A wind carries the potential past the sides instead.
    pub fn follow_far_air(&mut self, velocity: &[K::Field]) -> Result<bool, Error> {
        self.far_field.kicks = Default::default();
        let has_kicks = !self.far_field.potentials.is_empty() && self.far_velocity == Vec3::ZERO;
        if has_kicks {
            self.far_field.update(&mut self.kernels, &self.lattice, velocity)?;
        }
        Ok(has_kicks)
    }
}
