//! How many substeps a frame needs: the CFL condition, `speed × dt ≤ travel`, for each cause of motion.

use crate::coupling::LinkedBody;
use crate::drive::Drive;
use crate::emit::{Emitter, EmitterKind, EmitterState};
use crate::error::{Error, Part};
use crate::forces::{Effect, Force};
use crate::grid::Domain;
use crate::rigid::{Bodies, Motion};
use flotsam_core::SolverId;

/// What deforms is followed less exactly between substeps, so its speed counts this many times.
const DEFORMING_MARGIN: f32 = 1.5;

/// The substeps a second that each cause of motion asks of one solver.
pub struct Pace<'a> {
    pub fluid: SolverId,
    /// Evenly spaced over a frame of `duration` seconds.
    pub drives: &'a [Drive],
    pub duration: f32,
    pub linked: &'a [LinkedBody],
    pub bodies: &'a Bodies,
    pub forces: &'a [Force],
    pub(crate) rates: Vec<(Part, f32)>,
}

impl Pace<'_> {
    /// Asks for at least `rate` substeps a second, because of `part`.
    pub fn require(&mut self, part: Part, rate: f32) {
        self.rates.push((part, rate));
    }

    /// The strongest in the frame, in m/s².
    pub fn gravity(&self) -> f32 {
        self.drives.iter().map(|drive| drive.gravity.length()).fold(0.0, f32::max)
    }

    /// The highest of a speed, given each sample's number, that sample and the next.
    fn fastest(&self, speed: impl Fn(usize, &Drive, &Drive) -> f32) -> f32 {
        let next = |at: usize| self.drives.get(at + 1).unwrap_or(&self.drives[at]);
        (0..self.drives.len()).map(|at| speed(at, &self.drives[at], next(at))).fold(0.0, f32::max)
    }

    fn samples_a_second(&self) -> f32 {
        (self.drives.len() - 1) as f32 / self.duration
    }

    /// Keeps the surface of each of the `followed` bodies from going more than `travel` metres in a substep.
    pub fn follow_bodies(&mut self, followed: impl Iterator<Item = usize>, travel: f32) {
        for body in followed {
            let reach = self.linked[body].shape.reach();
            let per_second = self.samples_a_second();
            let keyed =
                || self.fastest(|_, from, to| from.poses[body].travel_to(to.poses[body], reach) * per_second);
            let is_unguided = || self.drives.iter().all(|drive| drive.holds[body] == 0.0);
            let speed = match self.bodies.motion(body) {
                None | Some(Motion::Static) => continue,
                Some(Motion::Dynamic) if is_unguided() => self.bodies.surface_speed(body),
                Some(Motion::Dynamic) => self.bodies.surface_speed(body).max(keyed()),
                Some(Motion::Keyframed) => keyed(),
            };
            let morphs = self.drives[0].morphs.iter().filter(|morphing| morphing.body == body);
            let deforming: f32 = morphs.map(|morphing| DEFORMING_MARGIN * morphing.morph.top_speed()).sum();
            self.require(Part::Body(body), (speed + deforming) / travel);
        }
    }

    fn emitter(&self, drive: &Drive, inflow: usize) -> EmitterState {
        drive.fluids[self.fluid.0].emitters[inflow]
    }

    /// The speed of an inflow's surface from sample `at` to the next. A jump is no motion.
    fn emitter_speed(&self, inflow: usize, reach: f32, at: usize) -> f32 {
        let Some(next) = self.drives.get(at + 1) else { return 0.0 };
        if Drive::jumps(self.drives, self.fluid, inflow, reach, at) {
            return 0.0;
        }
        let from = self.emitter(&self.drives[at], inflow).pose;
        from.travel_to(self.emitter(next, inflow).pose, reach) * self.samples_a_second()
    }

    /// Keeps what the inflows give off from going more than `travel` metres in a substep.
    pub fn follow_jets(&mut self, inflows: &[Emitter], domain: &Domain, travel: f32) {
        for (index, inflow) in inflows.iter().enumerate() {
            let speed = self.fastest(|at, drive, _| {
                let state = self.emitter(drive, index);
                if !state.open || inflow.kind == EmitterKind::Drain {
                    return 0.0;
                }
                inflow.outward_speed(state.flow, domain)
                    + state.velocity.length()
                    + self.emitter_speed(index, inflow.shape.reach(), at)
            });
            self.require(Part::Inflow(index), speed / travel);
        }
    }

    /// Keeps the shape of each open inflow from going more than `travel` metres in a substep.
    pub fn follow_emitters(&mut self, inflows: &[Emitter], travel: f32) {
        for (index, inflow) in inflows.iter().enumerate() {
            let speed = self.fastest(|at, drive, _| match self.emitter(drive, index).open {
                true => self.emitter_speed(index, inflow.shape.reach(), at),
                false => 0.0,
            });
            self.require(Part::Inflow(index), speed / travel);
        }
    }

    /// Keeps each paddle from going more than `travel` metres in a substep. One that is too fast for `cap` substeps skips.
    pub fn follow_paddles(&mut self, travel: f32, cap: u32) {
        for (index, force) in self.forces.iter().enumerate() {
            if force.effect == Effect::Paddle && self.drives[0].forces[index].strength > 0.0 {
                let speed = self.fastest(|_, from, to| {
                    from.forces[index].centre.distance(to.forces[index].centre) * self.samples_a_second()
                });
                self.require(Part::Fluid, (speed / travel).min(self.rate_of(cap)));
            }
        }
    }

    /// The rate at which the frame takes so many substeps.
    pub fn rate_of(&self, substeps: u32) -> f32 {
        substeps as f32 / self.duration
    }

    /// The highest rate that was required, unless that would take more than `cap` substeps in the frame.
    pub fn highest(&self, cap: u32) -> Result<f32, Error> {
        match self.rates.iter().find(|(_, rate)| *rate > self.rate_of(cap) || rate.is_nan()) {
            Some(&(part, rate)) => {
                Err(Error::TooFast { part, needed: (rate * self.duration).floor() + 1.0, cap })
            }
            None => Ok(self.rates.iter().map(|(_, rate)| *rate).fold(0.0, f32::max)),
        }
    }
}
