//! The two pressure solves of DFSPH (Bender and Koschier 2017), with the bodies inside them. The density solve
//! only moves particles, so that the pressure in the other is the physical one.
//!
//! Each iteration hands the liquid's pressures to the bodies, sweeps their contacts, and updates the pressures against
//! the velocities that result (Gissler et al. 2019). Monolithic contacts are instead unknowns of the liquid's own sweep
//! (Probst and Teschner 2023). Nonsmooth nonlinear conjugate gradients (Silcowitz-Hansen et al. 2010) speed both up.

use std::sync::atomic::AtomicBool;

use glam::Vec4;

use super::ParticleSolver;
use super::cloud::{CHUNK, for_each_particle};
use super::coarse::CoarseGrid;
use super::conjugate_gradient::Convergence;
use super::contacts::Contacts;
use super::kernels::SweepResidual;
use super::pressure_system::{Goal, Problem};
use super::solver::State;
use crate::coupling::Movers;
use crate::crew;
use crate::error::{Error, check_cancel};
use crate::rigid::Wrench;

/// The most of its last direction that an iteration keeps. Near 1 it overshoots, and has to start afresh.
const MAX_MOMENTUM: f32 = 0.92;
/// A small error that is spread over all the liquid still decides how bodies move, so this solve always starts with a
/// coarse-grid correction.
const DIVERGENCE_SCHEDULE: Schedule =
    Schedule { target_share: 0.3, min_iterations: 2, max_iterations: u32::MAX, first_coarse: 1 };
/// That can wait in a [brief](ParticleSolver::is_brief) step, unless a wall moves.
const BRIEF_SCHEDULE: Schedule = Schedule { min_iterations: 1, first_coarse: 3, ..DIVERGENCE_SCHEDULE };
/// This one goes on in the next step, so it may stop early.
const DENSITY_SCHEDULE: Schedule =
    Schedule { target_share: 0.5, min_iterations: 1, max_iterations: 3, first_coarse: 2 };
/// The iterations from one coarse-grid correction to the next.
const COARSE_INTERVAL: u32 = 8;
/// The corrections end once one leaves over this share of the error. What is left is then not smooth.
const COARSE_PROGRESS: f32 = 0.7;
/// A sealed liquid goes on to this share of its target. In short steps, even a small error is a speed of its piston.
const SEALED_AIM: f32 = 0.1;
/// A solve counts as converged within this many times its target.
const CONVERGED_RATIO: f32 = 2.5;
/// A converged solve stops early if `STALL_ITERATIONS` iterations leave over this share of its error.
const STALL_SHARE: f32 = 0.9;
const STALL_ITERATIONS: usize = 6;
/// Monolithic contacts are few and their errors add up as creep, so they are held to this share of the tolerance.
const CONTACT_TOLERANCE_SHARE: f32 = 0.1;

/// How long a solve goes on.
struct Schedule {
    /// The share of the tolerance that it aims for. The rest is for the error that a linear step cannot predict.
    target_share: f32,
    min_iterations: u32,
    max_iterations: u32,
    /// The iteration of its first coarse-grid correction.
    first_coarse: u32,
}

impl ParticleSolver {
    /// What the last step's pressure would add to each particle's velocity. It acts on the bodies too, until
    /// [`Self::project`] starts. With it, viscosity acts on what is nearly the final velocity.
    pub(super) fn foresee_pressure(&mut self, dt: f32, movers: &mut Movers) -> Result<Vec<Vec4>, Error> {
        let Self { neighbourhood, kernels, state: State { cloud, .. }, .. } = self;
        let mut impulses = for_each_particle(cloud.count(), |at| dt * cloud.tags[at].pressure);
        let mut changes = vec![Vec4::ZERO; cloud.count()];
        for term in neighbourhood.wall_terms(&cloud.positions, movers) {
            let mover = &mut movers.all[term.body];
            mover.liquid =
                mover.liquid.plus(impulses[neighbourhood.system.boundary[term.slot] as usize], term.jacobian);
        }
        movers.respond();
        kernels.begin(&neighbourhood.system, &changes, &impulses)?;
        kernels.apply_pressure(&neighbourhood.system, &changes)?;
        kernels.end(&mut changes, &mut impulses)?;
        neighbourhood.floes.make_rigid(&cloud.positions, &mut changes);
        Ok(changes)
    }

    /// Projects the velocities of the particles and the bodies onto those that meet the `goal`.
    pub(super) fn project(
        &mut self,
        goal: Goal,
        dt: f32,
        movers: &mut Movers,
        contacts: &mut Contacts,
        cancel: &AtomicBool,
    ) -> Result<Convergence, Error> {
        let law = self.pressure_law;
        let is_brief = self.is_brief(dt);
        let is_sealed = !self.is_capillary && self.is_pressed_all_over();
        let Self { neighbourhood, kernels, state, .. } = self;
        let impulses = &mut self.scratch.impulses;
        let cloud = &mut state.cloud;
        let tolerance = self.liquid.tolerance;
        neighbourhood.system.boundary.clear();
        // The velocities alone make way for a wall that moves.
        let terms = if goal == Goal::Density {
            Vec::new()
        } else {
            neighbourhood.wall_terms(&cloud.positions, movers)
        };
        let max_inverse_mass =
            self.materials.iter().map(|material| material.mass.recip()).fold(0.0, f32::max);
        *impulses =
            neighbourhood.assemble(Problem { goal, dt, tags: &cloud.tags, law, max_inverse_mass, is_sealed });
        neighbourhood.add_mobilities(&terms, movers);
        let system = &neighbourhood.system;
        kernels.begin(system, &cloud.velocities, impulses)?;

        let schedule = match goal {
            Goal::Divergence => {
                let schedule =
                    if is_brief && terms.is_empty() { BRIEF_SCHEDULE } else { DIVERGENCE_SCHEDULE };
                Schedule { max_iterations: self.liquid.most_iterations, ..schedule }
            }
            Goal::Density => DENSITY_SCHEDULE,
        };
        let Schedule { target_share, min_iterations, max_iterations, first_coarse } = schedule;
        let target = target_share * tolerance;
        let aim = if is_sealed && goal == Goal::Divergence { SEALED_AIM } else { 1.0 };
        let is_monolithic = contacts.is_monolithic();
        let mut iterations = 0;
        let mut last_norm = 0.0;
        let mut coarse_error = f32::INFINITY;
        let mut is_done = false;
        let mut has_converged = false;
        let mut history = [f32::INFINITY; STALL_ITERATIONS];
        loop {
            check_cancel(cancel)?;
            let boundary_impulses = kernels.apply_pressure(system, &cloud.velocities)?;
            if let Some(cpu) = kernels.on_cpu().filter(|_| !neighbourhood.floes.is_empty()) {
                cpu.amend(|velocities| neighbourhood.floes.make_rigid(&cloud.positions, velocities));
            }
            for term in &terms {
                movers.all[term.body].liquid = Wrench::default();
            }
            for term in &terms {
                let mover = &mut movers.all[term.body];
                mover.liquid = mover.liquid.plus(boundary_impulses[term.slot], term.jacobian);
            }
            contacts.apply(movers);
            movers.respond();
            if is_done {
                break;
            }
            let mut contact_residual = contacts.sweep(movers);
            if !is_monolithic && contact_residual.norm > 0.0 {
                contacts.advance(0.0);
                contacts.apply(movers);
                movers.respond();
                contact_residual.norm = 0.0;
            }
            let SweepResidual { error, norm } =
                kernels.sweep(system, &neighbourhood.wall_rates(&terms, movers))?;
            iterations += 1;
            // What is left may be noise between neighbours, which more iterations would only stir up.
            let error_ratio = error * dt / (target * cloud.count().max(1) as f32);
            let has_stalled = error_ratio
                > STALL_SHARE
                    * std::mem::replace(&mut history[iterations as usize % STALL_ITERATIONS], error_ratio);
            has_converged = error_ratio <= CONVERGED_RATIO;
            let is_enough = error_ratio <= aim || (has_converged && has_stalled);
            let contacts_hold = contact_residual.error
                <= tolerance * if is_monolithic { CONTACT_TOLERANCE_SHARE } else { 1.0 };
            is_done =
                (iterations >= min_iterations && is_enough && contacts_hold) || iterations >= max_iterations;
            let is_due = !is_done && cloud.count() > 0 && iterations % COARSE_INTERVAL == first_coarse;
            if is_due && error_ratio >= COARSE_PROGRESS * coarse_error {
                coarse_error = 0.0;
            } else if is_due {
                coarse_error = error_ratio;
                let iterate = kernels.iterate()?;
                let grid = CoarseGrid::new(&cloud.positions, neighbourhood, &iterate);
                let corrected = grid.correct(system, &iterate, &terms, movers, contacts);
                kernels.restart(&corrected)?;
                last_norm = 0.0;
                continue;
            }
            // Fletcher and Reeves's β, with a restart whenever the residual grows.
            let ratio = (norm + contact_residual.norm)
                / std::mem::replace(&mut last_norm, norm + contact_residual.norm);
            let momentum =
                if ratio <= 1.0 && !(is_done && is_monolithic) { ratio.min(MAX_MOMENTUM) } else { 0.0 };
            kernels.advance(system, momentum);

            if is_monolithic {
                contacts.advance(momentum);
            }
        }
        kernels.end(&mut cloud.velocities, impulses)?;
        if goal == Goal::Divergence {
            neighbourhood.load_bodies(&cloud.positions, impulses, movers);
            let hardening = law.map_or(0.0, |law| law.stiffness * dt / law.bulk_viscosity(dt));
            crew::map(cloud.tags.chunks_mut(CHUNK).zip(impulses.chunks(CHUNK)), 1, |_, (tags, impulses)| {
                for (tag, impulse) in tags.iter_mut().zip(impulses) {
                    tag.pressure = impulse / dt;
                    tag.elastic_pressure += hardening * (tag.pressure - tag.elastic_pressure);
                }
            });
        }
        Ok(Convergence { iterations, has_converged })
    }
}
