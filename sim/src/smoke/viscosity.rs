//! A backward Euler step of viscosity, `u − ν dt ∇²u = u₀`, with no slip on bodies.
//!
//! Jacobi sweeps solve it, with Chebyshev acceleration. For their spectral radius `r`, each sweep's weight is
//! `1 / (1 − r² w / 4)` of the weight `w` before it.

use glam::Vec3;

use super::flow::{Flow, Step};
use super::kernels::Kernels;
use super::lattice::Kind;
use crate::error::{Error, check_cancel};
use crate::rigid::Wrench;

/// The sweeps reduce the error by this factor.
const ERROR_REDUCTION: f32 = 100.0;

/// The share of a sweep's result that a cut face keeps, where the rest is the body's velocity.
///
/// A face whose centre is `δ` cells outside a body has the surface for a neighbour, which adds `ν dt (1 / δ − 1)` to its
/// diagonal (Gibou et al. 2002). Other cut faces move with their bodies, and so do the open ones along a thin wall.
fn kept_share(open: f32, diffusion: f32, diagonal: f32) -> f32 {
    let gap = if open < 1.0 { (open - 0.5).max(0.0) } else { 0.0 };
    gap * diagonal / (gap * diagonal + (1.0 - gap) * diffusion).max(f32::MIN_POSITIVE)
}

impl<K: Kernels> Flow<K> {
    /// Bodies take `impulse_scale` times the viscous impulse.
    pub fn diffuse(
        &mut self,
        velocity: &mut [K::Field],
        dt: f32,
        impulse_scale: f32,
        step: &mut Step,
    ) -> Result<(), Error> {
        // At the cap, momentum has diffused across the whole box.
        let diffusion = (dt * self.kinematic_viscosity()).min(self.lattice.cells.as_vec3().length_squared());
        let Self { kernels, solids, lattice, .. } = self;
        let twists = step.twists();
        let diagonal = 1.0 + 2.0 * lattice.dimensions as f32 * diffusion;
        let radius = 1.0 - f64::from(diagonal).recip();
        let sweeps = (f64::from(ERROR_REDUCTION).acosh() / radius.recip().acosh()).ceil().max(1.0) as u32;
        for (axis, field) in velocity.iter_mut().enumerate() {
            // The share is adjusted for a sweep's weight, so that all sweeps have one solution.
            let constrain = |kernels: &mut K, mut field: K::Field, weight: f32| {
                let keeps = |open: f32| {
                    let share = kept_share(open, diffusion, diagonal);
                    Some(if share > 0.0 { share / (share + weight * (1.0 - share)) } else { 0.0 })
                };
                kernels.stamp(&mut field, &solids.stamps(axis, &twists, keeps));
                kernels.fill_ghosts(&mut field, Kind::Velocity(axis));
                field
            };
            let no_slip = solids.stamps(axis, &twists, |_| (impulse_scale > 0.0).then_some(0.0));
            let loaded: Vec<u32> = no_slip.iter().map(|stamp| stamp.index).collect();
            let before = kernels.gather(field, &loaded)?;
            let copy = kernels.copy(field);
            let rhs = constrain(kernels, copy, 0.0);
            let first = kernels.diffuse(&rhs, &rhs, &rhs, diffusion, 1.0);
            let mut latest = constrain(kernels, first, 1.0);
            let mut earlier = None;
            let mut weight = 2.0;
            for _ in 1..sweeps {
                check_cancel(step.cancel)?;
                weight = 1.0 / (1.0 - 0.25 * radius * radius * weight);
                let next = kernels.diffuse(
                    &rhs,
                    &latest,
                    earlier.as_ref().unwrap_or(&rhs),
                    diffusion,
                    weight as f32,
                );
                earlier = Some(std::mem::replace(&mut latest, constrain(kernels, next, weight as f32)));
            }
            if !loaded.is_empty() {
                // The body takes what its faces would have gained if they were free.
                let unconstrained = kernels.diffuse(&rhs, &latest, &latest, diffusion, 1.0);
                let free = kernels.gather(&unconstrained, &loaded)?;
                for (face, cut) in solids.cuts.iter().filter(|cut| cut.axis == axis).enumerate() {
                    let wall_speed = no_slip[face].add;
                    let share = kept_share(cut.open, diffusion, diagonal);
                    let stopped = if share > 0.0 { 0.0 } else { cut.open * (before[face] - wall_speed) };
                    let impulse = (1.0 - share) * diagonal * (free[face] - wall_speed) + stopped;
                    let taken = &mut step.movers.all[cut.body].taken;
                    *taken = taken.plus(impulse_scale, Wrench::at(cut.lever, impulse * Vec3::AXES[axis]));
                }
            }
            *field = latest;
        }
        Ok(())
    }
}
