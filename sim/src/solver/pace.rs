//! How many substeps a frame needs: the CFL condition, `speed × dt ≤ travel`, for each cause of motion.

use std::collections::BTreeMap;

use crate::coupling::LinkedBody;
use crate::drive::Drive;
use crate::emit::{Emitter, EmitterKind, EmitterState};
use crate::error::{Error, Part};
use crate::forces::{Effect, Force};
use crate::geometry::Bounds;
use crate::grid::Domain;
use crate::parent::Child;
use crate::rigid::{Bodies, Motion};
use flotsam_core::SolverId;

/// What deforms is followed less exactly between substeps, so its speed counts this many times.
const DEFORMING_MARGIN: f32 = 1.5;
/// The last try at a frame takes this many times the substeps.
pub(crate) const MOST_REFINEMENT: u32 = 16;

/// The substeps a second that each cause of motion asks of one solver.
pub struct Pace<'a> {
    pub fluid: SolverId,
    /// Evenly spaced over a frame of `duration` seconds.
    pub drives: &'a [Drive],
    pub duration: f32,
    pub linked: &'a [LinkedBody],
    pub bodies: &'a Bodies,
    pub forces: &'a [Force],
    pub(crate) parents: &'a BTreeMap<Child, usize>,
    /// The space that the fluid can reach.
    pub(crate) extent: Bounds,
    pub(crate) rates: Vec<(Part, f32)>,
    /// How many times as many substeps the frame takes, after it has failed with fewer.
    pub(crate) refinement: u32,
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
                Some(Motion::Dynamic) if is_unguided() && self.has_left(body) => continue,
                Some(Motion::Dynamic) if is_unguided() => self.bodies.surface_speed(body),
                Some(Motion::Dynamic) => self.bodies.surface_speed(body).max(keyed()),
                Some(Motion::Keyframed) => keyed(),
            };
            // The walls of a tank may reach farther than the body's own shape.
            let speed = match self.parents.get(&Child::Tank(self.fluid)) == Some(&body) {
                true => self.speed_on(
                    body,
                    self.linked[body].shape.bounds().moved(self.linked[body].pose),
                    travel,
                ),
                false => speed,
            };
            let morphs = self.drives[0].morphs.iter().filter(|morphing| morphing.body == body);
            let deforming: f32 = morphs.map(|morphing| DEFORMING_MARGIN * morphing.morph.top_speed()).sum();
            self.require(Part::Body(body), (speed + deforming) / travel);
        }
    }

    /// Whether a free body is too far from the fluid to reach it within the frame, as one that has fallen out of a tank is.
    fn has_left(&self, body: usize) -> bool {
        let bounds = self.linked[body].shape.bounds().moved(self.bodies.body(body).pose);
        let reach = (self.bodies.surface_speed(body) + self.gravity() * self.duration) * self.duration;
        !self.parents.contains_key(&Child::Tank(self.fluid))
            && bounds.grown(reach).intersection(self.extent).is_empty()
    }

    /// Keeps each of some bodies from turning by more than `angle` in a substep.
    pub fn follow_turns(&mut self, followed: impl Iterator<Item = usize>, angle: f32) {
        for body in followed {
            let per_second = self.samples_a_second();
            let spin = match self.bodies.motion(body) {
                None | Some(Motion::Static) => continue,
                Some(Motion::Dynamic) => self.bodies.body(body).spin.length(),
                Some(Motion::Keyframed) => {
                    self.fastest(|_, from, to| from.poses[body].turn_to(to.poses[body]).length() * per_second)
                }
            };
            self.require(Part::Body(body), spin / angle);
        }
    }

    /// A bound on the speed that a body gives to all within `region`, as the scene places that before it is carried.
    /// A free body may also start to fall, which counts as the mean speed over the first `travel` metres.
    fn speed_on(&self, parent: usize, region: Bounds, travel: f32) -> f32 {
        let body = &self.linked[parent];
        let reach_from = |point| region.centre().distance(point) + 0.5 * region.size().length();
        let reach = reach_from(body.pose.position);
        let keyed = self.fastest(|_, from, to| {
            from.poses[parent].travel_to(to.poses[parent], reach) * self.samples_a_second()
        });
        match self.bodies.motion(parent) {
            Some(Motion::Static) => 0.0,
            Some(Motion::Keyframed) if body.motion == Motion::Keyframed => keyed,
            // A body may be born or let go within the substep.
            _ => {
                let now = self.bodies.body(parent);
                let turning = now.spin.length() * reach_from(body.pose.apply(body.centre()));
                keyed.max(now.velocity.length() + turning) + (0.5 * self.gravity() * travel).sqrt()
            }
        }
    }

    /// The speed that its parent gives an inflow, if that can bring it to the fluid within the frame.
    fn carried_speed(&self, index: usize, inflow: &Emitter, drive: &Drive, travel: f32) -> f32 {
        let Some(&parent) = self.parents.get(&Child::Inflow(self.fluid, index)) else { return 0.0 };
        let region = inflow.shape.bounds().moved(self.emitter(drive, index).pose);
        let speed = self.speed_on(parent, region, travel);
        let now = region.moved(self.linked[parent].motion_to(self.bodies.body(parent).pose));
        let reach = speed * self.duration + 0.5 * self.gravity() * self.duration.powi(2);
        let is_out_of_reach = now.grown(reach).intersection(self.extent).is_empty();
        if is_out_of_reach && !self.parents.contains_key(&Child::Tank(self.fluid)) { 0.0 } else { speed }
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
                if !state.open {
                    return 0.0;
                }
                let carried = self.carried_speed(index, inflow, drive, travel);
                if inflow.kind == EmitterKind::Drain {
                    return carried;
                }
                inflow.outward_speed(state.flow, domain)
                    + state.velocity.length()
                    + self.emitter_speed(index, inflow.shape.reach(), at)
                    + carried
            });
            self.require(Part::Inflow(index), speed / travel);
        }
    }

    /// Keeps the shape of each open inflow from going more than `travel` metres in a substep.
    pub fn follow_emitters(&mut self, inflows: &[Emitter], travel: f32) {
        for (index, inflow) in inflows.iter().enumerate() {
            let speed = self.fastest(|at, drive, _| match self.emitter(drive, index).open {
                true => {
                    self.emitter_speed(index, inflow.shape.reach(), at)
                        + self.carried_speed(index, inflow, drive, travel)
                }
                false => 0.0,
            });
            self.require(Part::Inflow(index), speed / travel);
        }
    }

    /// Keeps each paddle and each carried force from going more than `travel` metres in a substep. One that is too fast
    /// for `cap` substeps skips.
    pub fn follow_paddles(&mut self, travel: f32, cap: u32) {
        for (index, force) in self.forces.iter().enumerate() {
            let first = self.drives[0].forces[index];
            let mut speed = 0.0;
            if force.effect == Effect::Paddle && first.strength > 0.0 {
                speed += self.fastest(|_, from, to| {
                    from.forces[index].centre.distance(to.forces[index].centre) * self.samples_a_second()
                });
            }
            if let Some(&parent) = self.parents.get(&Child::Force(index)).filter(|_| force.moves_fluids) {
                let region = match (&force.mask, force.effect) {
                    (Some(mask), _) => mask.shape.bounds().moved(first.mask_pose),
                    (None, Effect::Vortex | Effect::Attractor | Effect::Paddle) => {
                        Bounds::around([first.centre])
                    }
                    (None, _) => Bounds::around([self.linked[parent].pose.position]),
                };
                speed += self.speed_on(parent, region, travel);
            }
            self.require(Part::Fluid, (speed / travel).min(self.rate_of(cap)));
        }
    }

    /// Whether the frame could still be taken again in shorter steps.
    pub fn can_refine(&self) -> bool {
        self.refinement < MOST_REFINEMENT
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
            None => {
                let highest = self.rates.iter().map(|(_, rate)| *rate).fold(0.0, f32::max);
                let refined = highest.max(self.rate_of(1)) * self.refinement as f32;
                Ok(if self.refinement > 1 { refined.min(self.rate_of(cap)) } else { highest })
            }
        }
    }
}
