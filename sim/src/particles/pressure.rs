//! The two pressure solves of DFSPH (Bender and Koschier 2017), with the bodies inside them.
//!
//! Each iteration hands the liquid's pressures to the bodies, sweeps their contacts, and updates the pressures against
//! the velocities that result (Gissler et al. 2019). Monolithic contacts are instead unknowns of the liquid's own sweep
//! (Probst and Teschner 2023). Nonsmooth nonlinear conjugate gradients (Silcowitz-Hansen et al. 2010) speed both up.

use std::sync::atomic::AtomicBool;

use glam::Vec4;

use super::ParticleSolver;
use super::cloud::{STRETCH, Tag, for_each_particle};
use super::contacts::Contacts;
use super::kernels::SweepResidual;
use super::survey::Neighbourhood;
use super::walls::Wet;
use crate::coupling::Movers;
use crate::crew;
use crate::error::{Error, check_cancel};
use crate::rigid::{Twist, Wrench};

/// How much of the stiffest error a sweep removes. Past 2 it would diverge, and walls stiffen it further.
const OVERSHOOT: f32 = 1.35;
/// The share of an excess of density that a step removes, and the share of its last pressure that a solve starts from.
/// Past `1 / (1 + RECOVERY)`, pressure would lag density and waves would grow.
const RECOVERY: f32 = 0.5;
const WARM_START: f32 = 0.6;
/// Of its last step, that an iteration repeats. Near 1 it overshoots, and has to start afresh.
const MOST_MOMENTUM: f32 = 0.92;
/// A step removes no more excess than the first, or than the second share of a large one. So particles
/// that start too close ease apart.
const MILD_EXCESS: f32 = 0.02;
const EASING: f32 = 0.15;
/// The share of the tolerance that the solve aims for. The rest is for the error that a linear step cannot foresee;
/// where the last step left more than this share, the next aims lower.
const FORESEEN: f32 = 0.75;
/// A solve within this many times its aim stops once it keeps this share of its error through so many iterations.
const LENIENCE: f32 = 2.5;
const STALLED: f32 = 0.9;
const PATIENCE: usize = 6;
/// Thinner liquid than this may converge: it is spray, or a surface that is closing.
const THIN: f32 = -0.05;
/// Contacts are few and their errors add up as creep, so they are held to this share of the tolerance.
const CONTACT_PRECISION: f32 = 0.1;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Goal {
    /// No particle is being compressed.
    Divergence,
    /// None is over its rest density at the end of the step.
    Density,
}

/// A particle beside a wall that moves.
pub(super) struct Link {
    /// Its place among the wet particles of the system.
    pub wet: usize,
    pub body: usize,
    /// What a unit of its impulse does to the body.
    pub push: Wrench,
    /// What a change of shape adds to `push` times the body's twist.
    pub flex: f32,
}

impl Neighbourhood {
    /// Also lists the wet particles.
    pub fn links(&mut self, positions: &[Vec4], movers: &Movers) -> Vec<Link> {
        let wet = &mut self.system.wet;
        wet.clear();
        let moves = |wet: &&Wet| {
            let mover = &movers.all[wet.body as usize];
            mover.island.is_some() || mover.twist != Twist::default() || wet.flex != glam::Vec3::ZERO
        };
        let link = |&Wet { particle, body, gradient, flex, .. }: &Wet| {
            wet.extend((wet.last() != Some(&particle)).then_some(particle));
            let lever = positions[particle as usize].truncate() - movers.all[body as usize].centre;
            Link {
                wet: wet.len() - 1,
                body: body as usize,
                push: Wrench::at(lever, gradient),
                flex: gradient.dot(flex),
            }
        };
        self.wets.iter().filter(moves).map(link).collect()
    }

    /// How fast the walls compress each wet particle.
    fn wall_rates(&self, links: &[Link], movers: &Movers) -> Vec<f32> {
        let mut rates = vec![0.0; self.system.wet.len()];
        links
            .iter()
            .for_each(|link| rates[link.wet] -= link.push.power(movers.all[link.body].twist) + link.flex);
        rates
    }

    /// Adds what the particles' impulses do to every wall, the still ones too.
    pub fn load(&self, positions: &[Vec4], impulses: &[f32], movers: &mut Movers) {
        movers.all.iter_mut().for_each(|mover| mover.liquid = Wrench::default());
        let tank = movers.all.len() as u32 - 1;
        for wet in self.wets.iter().filter(|wet| wet.body < tank) {
            let mover = &mut movers.all[wet.body as usize];
            let at = wet.particle as usize;
            let push = Wrench::at(positions[at].truncate() - mover.centre, wet.gradient);
            mover.liquid = mover.liquid.plus(impulses[at], push);
        }
        movers.take();
    }

    /// Sets the gains and the sources, given the inverse mass of the `lightest` particle.
    /// All the particles on a light body move it together, so each counts them all.
    fn pose(&mut self, (goal, dt): (Goal, f32), lightest: f32, (links, movers): (&[Link], &Movers)) {
        let relaxation = OVERSHOOT / self.stiffest;
        let Self { sums, excesses, system, .. } = self;

        let source = |&excess: &f32| match goal {
            Goal::Divergence => 0.0,
            Goal::Density => excess.min(RECOVERY * excess).min(MILD_EXCESS.max(EASING * excess)) / dt,
        };
        system.sources = for_each_particle(sums.len(), |at| source(&excesses[at]));
        system.gains = for_each_particle(sums.len(), |at| {
            let sums = &sums[at];
            let own = system.gradients[at];
            let excess = excesses[at];
            let diagonal = own.truncate().length_squared() * own.w + sums.squares * lightest;
            let is_held =
                diagonal > 1e-6 * lightest && excess > if goal == Goal::Divergence { THIN } else { -9.0 };
            if is_held { relaxation / diagonal } else { 0.0 }
        });

        let mut yields = vec![0.0; movers.islands.len()];
        let linked =
            || links.iter().map(|link| (link, &movers.all[link.body])).filter(|(_, mover)| mover.is_linked);
        for (link, mover) in linked() {
            mover.island.inspect(|&island| yields[island] += mover.gain * mover.yielding(link.push));
        }
        for (link, island) in linked().filter_map(|(link, mover)| Some((link, mover.island?))) {
            let gain = &mut system.gains[system.wet[link.wet] as usize];
            *gain /= 1.0 + *gain * yields[island];
        }
    }
}

impl ParticleSolver {
    /// Changes the velocities of the particles and the movers. Returns the iterations, and whether they were enough.
    pub(super) fn project(
        &mut self,
        (goal, dt): (Goal, f32),
        movers: &mut Movers,
        contacts: &mut Contacts,
        cancel: &AtomicBool,
    ) -> Result<(u32, bool), Error> {
        let Self { survey, kernels, state, impulses, .. } = self;
        let cloud = &mut state.cloud;
        let tolerance = self.liquid.tolerance;
        let links = survey.links(&cloud.positions, movers);
        survey.pose(
            (goal, dt),
            self.stuffs.iter().map(|stuff| stuff.mass.recip()).fold(0.0, f32::max),
            (&links, movers),
        );
        // One sweep from nothing is enough for most divergence solves, and saves a pass.
        let warm_start = WARM_START * f32::from(goal == Goal::Density || state.braked_hard);
        let warm = |tag: &Tag, gain: f32| {
            f32::from(gain > 0.0)
                * warm_start
                * dt
                * if goal == Goal::Density { tag.pressure } else { tag.braking }
        };
        *impulses = for_each_particle(cloud.count(), |at| warm(&cloud.tags[at], survey.system.gains[at]));
        kernels.begin(&survey.system, &cloud.velocities, impulses)?;

        let foreseen = FORESEEN * (FORESEEN * tolerance / survey.density_error.max(1e-9)).clamp(0.7, 1.0);
        let (least, allowed) =
            if goal == Goal::Density { (2, foreseen * RECOVERY * tolerance) } else { (1, tolerance) };
        let is_monolithic = contacts.is_monolithic();
        let mut iterations = 0;
        let mut last_norm = 0.0;
        let mut is_done = false;
        let mut has_converged = false;
        let mut history = [f32::INFINITY; PATIENCE];
        loop {
            check_cancel(cancel)?;
            let wet = kernels.push(&survey.system, &cloud.velocities)?;
            if let Some(cpu) = kernels.on_cpu().filter(|_| !survey.floes.is_empty()) {
                cpu.amend(|pushed| survey.floes.stiffen(&cloud.positions, pushed));
            }
            links.iter().for_each(|link| movers.all[link.body].liquid = Wrench::default());
            for link in &links {
                movers.all[link.body].liquid = movers.all[link.body].liquid.plus(wet[link.wet], link.push);
            }
            contacts.push(movers);
            movers.respond();
            if is_done {
                break;
            }
            let mut pressed = contacts.sweep(movers);
            if !is_monolithic && pressed.norm > 0.0 {
                contacts.advance(0.0);
                contacts.push(movers);
                movers.respond();
                pressed.norm = 0.0;
            }
            let SweepResidual { error, norm } =
                kernels.sweep(&survey.system, &survey.wall_rates(&links, movers))?;
            iterations += 1;
            // What is left may be noise between neighbours, which more iterations would only stir up.
            let left = error * dt / (allowed * cloud.count().max(1) as f32);
            let has_stalled =
                left > STALLED * std::mem::replace(&mut history[iterations as usize % PATIENCE], left);
            has_converged = left <= LENIENCE;
            let is_enough = left <= 1.0 || (has_converged && has_stalled);
            let is_held = pressed.error <= tolerance * if is_monolithic { CONTACT_PRECISION } else { 1.0 };
            is_done =
                (iterations >= least && is_enough && is_held) || iterations >= self.liquid.most_iterations;
            let ratio = (norm + pressed.norm) / std::mem::replace(&mut last_norm, norm + pressed.norm);
            let momentum =
                if ratio <= 1.0 && !(is_done && is_monolithic) { ratio.min(MOST_MOMENTUM) } else { 0.0 };
            kernels.advance(momentum);
            if is_monolithic {
                contacts.advance(momentum);
            }
        }
        kernels.end(&mut cloud.velocities, impulses)?;
        state.braked_hard = if goal == Goal::Divergence { iterations > 1 } else { state.braked_hard };
        survey.load(&cloud.positions, impulses, movers);
        crew::map(cloud.tags.chunks_mut(STRETCH).zip(impulses.chunks(STRETCH)), 1, |_, (tags, impulses)| {
            for (tag, impulse) in tags.iter_mut().zip(impulses) {
                *(if goal == Goal::Density { &mut tag.pressure } else { &mut tag.braking }) = impulse / dt;
            }
        });
        Ok((iterations, has_converged))
    }
}
