//! The two pressure solves of DFSPH (Bender and Koschier 2017), with the bodies inside them.
//!
//! Each iteration hands the liquid's pressures to the bodies, sweeps their contacts, and updates the pressures against
//! the velocities that result (Gissler et al. 2019). Monolithic contacts are instead unknowns of the liquid's own sweep
//! (Probst and Teschner 2023). Nonsmooth nonlinear conjugate gradients (Silcowitz-Hansen et al. 2010) speed both up.

use std::sync::atomic::AtomicBool;

use glam::Vec4;

use super::ParticleSolver;
use super::cloud::{CHUNK, for_each_particle};
use super::conjugate_gradient::Convergence;
use super::contacts::Contacts;
use super::kernels::SweepResidual;
use super::neighbourhood::Neighbourhood;
use super::walls::WallNeighbour;
use crate::coupling::Movers;
use crate::crew;
use crate::error::{Error, check_cancel};
use crate::rigid::{Twist, Wrench};

/// The Jacobi relaxation times the matrix's spectral radius. Past 2 sweeps would diverge, and walls raise the radius.
const RELAXATION: f32 = 1.35;
/// The share of an excess of density that a step removes, as in Baumgarte's stabilisation.
const BAUMGARTE: f32 = 0.5;
/// The share of its last pressure that a solve starts from. Past `1 / (1 + BAUMGARTE)`, pressure would lag density
/// and waves would grow.
const WARM_START: f32 = 0.6;
/// The most of its last direction that an iteration keeps. Near 1 it overshoots, and has to start afresh.
const MAX_MOMENTUM: f32 = 0.92;
/// A step removes no more excess than this, or than `LARGE_EXCESS_SHARE` of a large one. So particles that start too
/// close ease apart.
const MAX_CORRECTION: f32 = 0.02;
const LARGE_EXCESS_SHARE: f32 = 0.15;
/// The share of the tolerance that the density solve aims for. The rest is for the error that a linear step cannot
/// predict. Where the last step left more than this share, the next aims lower, by at most `MIN_TARGET_SCALE`.
const TARGET_SHARE: f32 = 0.75;
const MIN_TARGET_SCALE: f32 = 0.7;
/// A solve counts as converged within this many times its target.
const CONVERGED_RATIO: f32 = 2.5;
/// A converged solve stops early if `STALL_ITERATIONS` iterations leave over this share of its error.
const STALL_SHARE: f32 = 0.9;
const STALL_ITERATIONS: usize = 6;
/// Below this excess of density the divergence solve leaves a particle alone: it is spray, or a surface that is closing.
const MIN_DIVERGENCE_EXCESS: f32 = -0.05;
/// The density solve has no such limit. No particle can lack this much.
const MIN_DENSITY_EXCESS: f32 = -9.0;
/// A particle whose diagonal is under this, for a unit of inverse mass, has no neighbours to press on.
const MIN_DIAGONAL: f32 = 1e-6;
/// Monolithic contacts are few and their errors add up as creep, so they are held to this share of the tolerance.
const CONTACT_TOLERANCE_SHARE: f32 = 0.1;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Goal {
    /// No particle is being compressed.
    Divergence,
    /// No particle is over its rest density at the end of the step.
    Density,
}

/// The row of the Jacobian that couples a particle's pressure to a moving wall.
pub(super) struct WallTerm {
    /// The particle's index in the system's `boundary`.
    pub slot: usize,
    pub body: usize,
    /// What a unit of the particle's impulse does to the body.
    pub jacobian: Wrench,
    /// What a change of shape adds to the `jacobian` times the body's twist.
    pub deformation_rate: f32,
}

impl Neighbourhood {
    /// The terms of the walls that move. It also lists their particles as the system's `boundary`.
    pub fn wall_terms(&mut self, positions: &[Vec4], movers: &Movers) -> Vec<WallTerm> {
        let boundary = &mut self.system.boundary;
        boundary.clear();
        let mut terms = Vec::new();
        for &WallNeighbour { particle, body, gradient, flex, .. } in &self.wall_neighbours {
            let mover = &movers.all[body as usize];
            if mover.island.is_none() && mover.twist == Twist::default() && flex == glam::Vec3::ZERO {
                continue;
            }
            if boundary.last() != Some(&particle) {
                boundary.push(particle);
            }
            let lever = positions[particle as usize].truncate() - mover.centre;
            terms.push(WallTerm {
                slot: boundary.len() - 1,
                body: body as usize,
                jacobian: Wrench::at(lever, gradient),
                deformation_rate: gradient.dot(flex),
            });
        }
        terms
    }

    /// How fast the walls compress each boundary particle.
    fn wall_rates(&self, terms: &[WallTerm], movers: &Movers) -> Vec<f32> {
        let mut rates = vec![0.0; self.system.boundary.len()];
        for term in terms {
            rates[term.slot] -= term.jacobian.power(movers.all[term.body].twist) + term.deformation_rate;
        }
        rates
    }

    /// Adds what the particles' impulses do to every wall, the still ones too.
    pub fn load_bodies(&self, positions: &[Vec4], impulses: &[f32], movers: &mut Movers) {
        movers.all.iter_mut().for_each(|mover| mover.liquid = Wrench::default());
        let tank = movers.all.len() as u32 - 1;
        for wall in self.wall_neighbours.iter().filter(|wall| wall.body < tank) {
            let mover = &mut movers.all[wall.body as usize];
            let at = wall.particle as usize;
            let jacobian = Wrench::at(positions[at].truncate() - mover.centre, wall.gradient);
            mover.liquid = mover.liquid.plus(impulses[at], jacobian);
        }
        movers.take();
    }

    /// Sets the system's sources and inverse diagonals. The diagonal is `|∇ρᵢ|² / mᵢ + Σ |∇Wᵢⱼ|² / m`, where `m` is the
    /// lightest material's mass. All the particles on an island move it together, so each adds the mobility of them all.
    fn assemble(&mut self, goal: Goal, dt: f32, max_inverse_mass: f32, terms: &[WallTerm], movers: &Movers) {
        let relaxation = RELAXATION / self.spectral_radius;
        let Self { sums, excesses, system, .. } = self;

        let source = |&excess: &f32| match goal {
            Goal::Divergence => 0.0,
            Goal::Density => {
                excess.min(BAUMGARTE * excess).min(MAX_CORRECTION.max(LARGE_EXCESS_SHARE * excess)) / dt
            }
        };
        system.sources = for_each_particle(sums.len(), |at| source(&excesses[at]));
        let min_excess = if goal == Goal::Divergence { MIN_DIVERGENCE_EXCESS } else { MIN_DENSITY_EXCESS };
        system.inverse_diagonals = for_each_particle(sums.len(), |at| {
            let gradient = system.gradients[at];
            let diagonal =
                gradient.truncate().length_squared() * gradient.w + sums[at].squares * max_inverse_mass;
            let takes_pressure = diagonal > MIN_DIAGONAL * max_inverse_mass && excesses[at] > min_excess;
            if takes_pressure { relaxation / diagonal } else { 0.0 }
        });

        let island_of = |term: &WallTerm| {
            let mover = &movers.all[term.body];
            mover.island.filter(|_| mover.is_linked)
        };
        let mut mobilities = vec![0.0; movers.islands.len()];
        for term in terms {
            if let Some(island) = island_of(term) {
                let mover = &movers.all[term.body];
                mobilities[island] += mover.gain * mover.yielding(term.jacobian);
            }
        }
        for term in terms {
            if let Some(island) = island_of(term) {
                let inverse = &mut system.inverse_diagonals[system.boundary[term.slot] as usize];
                *inverse /= 1.0 + *inverse * mobilities[island];
            }
        }
    }
}

impl ParticleSolver {
    /// Projects the velocities of the particles and the bodies onto those that meet the `goal`.
    pub(super) fn project(
        &mut self,
        goal: Goal,
        dt: f32,
        movers: &mut Movers,
        contacts: &mut Contacts,
        cancel: &AtomicBool,
    ) -> Result<Convergence, Error> {
        let Self { neighbourhood, kernels, state, .. } = self;
        let impulses = &mut self.scratch.impulses;
        let cloud = &mut state.cloud;
        let tolerance = self.liquid.tolerance;
        let terms = neighbourhood.wall_terms(&cloud.positions, movers);
        let max_inverse_mass =
            self.materials.iter().map(|material| material.mass.recip()).fold(0.0, f32::max);
        neighbourhood.assemble(goal, dt, max_inverse_mass, &terms, movers);
        // One sweep from nothing is enough for most divergence solves, and saves a pass.
        let warm_start = if goal == Goal::Density || state.warm_starts_divergence { WARM_START } else { 0.0 };
        *impulses = for_each_particle(cloud.count(), |at| {
            let tag = &cloud.tags[at];
            let share = if neighbourhood.system.inverse_diagonals[at] > 0.0 { warm_start } else { 0.0 };
            share * dt * if goal == Goal::Density { tag.pressure } else { tag.divergence_pressure }
        });
        kernels.begin(&neighbourhood.system, &cloud.velocities, impulses)?;

        let target_scale =
            (TARGET_SHARE * tolerance / neighbourhood.density_error.max(1e-9)).clamp(MIN_TARGET_SCALE, 1.0);
        let target = match goal {
            Goal::Density => TARGET_SHARE * target_scale * BAUMGARTE * tolerance,
            Goal::Divergence => tolerance,
        };
        let min_iterations = if goal == Goal::Density { 2 } else { 1 };
        let is_monolithic = contacts.is_monolithic();
        let mut iterations = 0;
        let mut last_norm = 0.0;
        let mut is_done = false;
        let mut has_converged = false;
        let mut history = [f32::INFINITY; STALL_ITERATIONS];
        loop {
            check_cancel(cancel)?;
            let boundary_impulses = kernels.apply_pressure(&neighbourhood.system, &cloud.velocities)?;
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
                kernels.sweep(&neighbourhood.system, &neighbourhood.wall_rates(&terms, movers))?;
            iterations += 1;
            // What is left may be noise between neighbours, which more iterations would only stir up.
            let error_ratio = error * dt / (target * cloud.count().max(1) as f32);
            let has_stalled = error_ratio
                > STALL_SHARE
                    * std::mem::replace(&mut history[iterations as usize % STALL_ITERATIONS], error_ratio);
            has_converged = error_ratio <= CONVERGED_RATIO;
            let is_enough = error_ratio <= 1.0 || (has_converged && has_stalled);
            let contacts_hold = contact_residual.error
                <= tolerance * if is_monolithic { CONTACT_TOLERANCE_SHARE } else { 1.0 };
            is_done = (iterations >= min_iterations && is_enough && contacts_hold)
                || iterations >= self.liquid.most_iterations;
            // Fletcher and Reeves's β, with a restart whenever the residual grows.
            let ratio = (norm + contact_residual.norm)
                / std::mem::replace(&mut last_norm, norm + contact_residual.norm);
            let momentum =
                if ratio <= 1.0 && !(is_done && is_monolithic) { ratio.min(MAX_MOMENTUM) } else { 0.0 };
            kernels.advance(momentum);
            if is_monolithic {
                contacts.advance(momentum);
            }
        }
        kernels.end(&mut cloud.velocities, impulses)?;
        if goal == Goal::Divergence {
            state.warm_starts_divergence = iterations > 1;
        }
        neighbourhood.load_bodies(&cloud.positions, impulses, movers);
        crew::map(cloud.tags.chunks_mut(CHUNK).zip(impulses.chunks(CHUNK)), 1, |_, (tags, impulses)| {
            for (tag, impulse) in tags.iter_mut().zip(impulses) {
                *(if goal == Goal::Density { &mut tag.pressure } else { &mut tag.divergence_pressure }) =
                    impulse / dt;
            }
        });
        Ok(Convergence { iterations, has_converged })
    }
}
