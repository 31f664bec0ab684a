//! The two pressure solves of DFSPH (Bender and Koschier 2017), with the bodies inside them. The density solve
//! only moves particles, so that the pressure in the other is the physical one.
//!
//! Each iteration hands the liquid's pressures to the bodies, sweeps their contacts, and updates the pressures against
//! the velocities that result (Gissler et al. 2019). Monolithic contacts are instead unknowns of the liquid's own sweep
//! (Probst and Teschner 2023). Nonsmooth nonlinear conjugate gradients (Silcowitz-Hansen et al. 2010) speed both up.

use std::sync::atomic::AtomicBool;

use glam::Vec4;

use super::ParticleSolver;
use super::cloud::{CHUNK, Tag, for_each_particle};
use super::coarse::CoarseGrid;
use super::conjugate_gradient::Convergence;
use super::consistency::burial;
use super::contacts::Contacts;
use super::fits::Fits;
use super::kernels::SweepResidual;
use super::neighbourhood::Neighbourhood;
use super::pressure_law::PressureLaw;
use super::solver::State;
use super::walls::WallNeighbour;
use crate::coupling::Movers;
use crate::crew;
use crate::error::{Error, check_cancel};
use crate::rigid::{Twist, Wrench};

/// The Jacobi relaxation times the matrix's spectral radius. Past 2 sweeps would diverge, and walls raise the radius.
const RELAXATION: f32 = 1.35;
/// The share of an error of density that a step's velocities remove. Only this can move a body that traps liquid.
const DRIFT_GAIN: f32 = 0.05;
/// The share of its last pressure that a solve starts from. At 1, the pressure of a sealed liquid could grow for ever.
const WARM_START: f32 = 0.99;
/// A particle that lacks more density than this has a gap beside it, which closes before it takes pressure. The second is
/// for a buried one, whose density varies with the order of its neighbours.
const SLACK: [f32; 2] = [0.01, 0.08];
/// In square spacings: the most that a buried particle pulls with in the density solve, as `−q Δt`.
const MAX_PULL: f32 = 0.05;
/// The most of its last direction that an iteration keeps. Near 1 it overshoots, and has to start afresh.
const MAX_MOMENTUM: f32 = 0.92;
/// A step removes no more excess than this, or than `LARGE_EXCESS_SHARE` of a large one. So particles that start too
/// close ease apart.
const MAX_CORRECTION: f32 = 0.02;
const LARGE_EXCESS_SHARE: f32 = 0.15;
/// A small error that is spread over all the liquid still decides how bodies move, so this solve always starts with a
/// coarse-grid correction.
const DIVERGENCE_SCHEDULE: Schedule =
    Schedule { target_share: 0.3, min_iterations: 2, max_iterations: u32::MAX, first_coarse: 1 };
/// This one goes on in the next step, so it may stop early.
const DENSITY_SCHEDULE: Schedule =
    Schedule { target_share: 0.5, min_iterations: 1, max_iterations: 12, first_coarse: 3 };
/// The iterations from one coarse-grid correction to the next.
const COARSE_INTERVAL: u32 = 8;
/// The corrections end once one leaves over this share of the error. What is left is then not smooth.
const COARSE_PROGRESS: f32 = 0.7;
/// A solve counts as converged within this many times its target.
const CONVERGED_RATIO: f32 = 2.5;
/// A converged solve stops early if `STALL_ITERATIONS` iterations leave over this share of its error.
const STALL_SHARE: f32 = 0.9;
const STALL_ITERATIONS: usize = 6;
/// A particle whose diagonal is under this, for a unit of inverse mass, has no neighbours to press on.
const MIN_DIAGONAL: f32 = 1e-6;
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

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Goal {
    /// Velocities that compress no particle.
    Divergence,
    /// Shifts that bring the particles to their rest density.
    Density,
}

/// The density that a particle at this `depth` may lack and still take pressure.
fn slack(depth: f32) -> f32 {
    SLACK[0] + (SLACK[1] - SLACK[0]) * burial(depth)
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

    /// Sets the system's sources and floors. Under MPH's `law`, a particle yields at the rate `(p − the elastic pressure) / λ`,
    /// and its rest density rises with the elastic pressure.
    fn set_goal(&mut self, goal: Goal, dt: f32, tags: &[Tag], law: Option<PressureLaw>, fits: &Fits) {
        let compressibility = law.map_or(0.0, |law| law.stiffness.recip());
        let fluidity =
            law.filter(|_| goal == Goal::Divergence).map_or(0.0, |law| law.bulk_viscosity(dt).recip());
        let Self { excesses, system, sums, .. } = self;
        // The consistent force works against the true divergence. A solve that held the summed density instead would let
        // sheared liquid swell, and gain energy. Beside a wall, the fit lacks the wall's part.
        let swelling = |at: usize| {
            let is_clear = system.gradients[at].truncate() == sums[at].vector.into();
            if is_clear { dt * fits.dilatancies[at] * burial(tags[at].depth) } else { 0.0 }
        };
        let source = |at: usize| {
            let excess = excesses[at] - compressibility * tags[at].elastic_pressure;
            match goal {
                Goal::Divergence => (DRIFT_GAIN * excess.min(MAX_CORRECTION) + swelling(at))
                    .min(excess + slack(tags[at].depth)),
                Goal::Density => excess.min(MAX_CORRECTION.max(LARGE_EXCESS_SHARE * excess)),
            }
        };
        let floor = |at: usize| if goal == Goal::Density { -MAX_PULL * burial(tags[at].depth) } else { 0.0 };
        let rate = dt.recip();
        system.sources =
            for_each_particle(tags.len(), |at| rate * source(at) + fluidity * tags[at].elastic_pressure);
        system.compliance = rate * fluidity;
        system.floors = for_each_particle(tags.len(), |at| rate * floor(at));
    }

    /// Sets the system's inverse diagonals. The diagonal is `|∇ρᵢ|² / mᵢ + Σ |∇Wᵢⱼ|² / m`, where `m` is the lightest
    /// material's mass. All the particles on an island move it together, so each adds the mobility of them all.
    fn assemble(&mut self, max_inverse_mass: f32, terms: &[WallTerm], movers: &Movers) {
        let relaxation = RELAXATION / self.spectral_radius;
        let Self { sums, system, .. } = self;
        system.inverse_diagonals = for_each_particle(sums.len(), |at| {
            let gradient = system.gradients[at];
            let diagonal =
                gradient.truncate().length_squared() * gradient.w + sums[at].squares * max_inverse_mass;
            if diagonal > MIN_DIAGONAL * max_inverse_mass {
                relaxation / (diagonal + system.compliance)
            } else {
                0.0
            }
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
        let Self { neighbourhood, kernels, state, .. } = self;
        let impulses = &mut self.scratch.impulses;
        let cloud = &mut state.cloud;
        let tolerance = self.liquid.tolerance;
        let mut terms = neighbourhood.wall_terms(&cloud.positions, movers);
        if goal == Goal::Density {
            // The velocities alone make way for a wall that deforms.
            terms.clear();
        }
        let max_inverse_mass =
            self.materials.iter().map(|material| material.mass.recip()).fold(0.0, f32::max);
        neighbourhood.set_goal(goal, dt, &cloud.tags, law, &self.scratch.fits);
        neighbourhood.assemble(max_inverse_mass, &terms, movers);
        let system = &neighbourhood.system;
        let warm_start = if goal == Goal::Divergence { WARM_START * dt } else { 0.0 };
        *impulses = for_each_particle(cloud.count(), |at| {
            if system.inverse_diagonals[at] > 0.0 { warm_start * cloud.tags[at].pressure } else { 0.0 }
        });
        kernels.begin(system, &cloud.velocities, impulses)?;

        let schedule = match goal {
            Goal::Divergence => {
                Schedule { max_iterations: self.liquid.most_iterations, ..DIVERGENCE_SCHEDULE }
            }
            Goal::Density => DENSITY_SCHEDULE,
        };
        let Schedule { target_share, min_iterations, max_iterations, first_coarse } = schedule;
        let target = target_share * tolerance;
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
            let is_enough = error_ratio <= 1.0 || (has_converged && has_stalled);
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
