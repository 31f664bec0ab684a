//! How many steps a frame needs.

use crate::error::{Error, Part};
use crate::forces::Effect;
use crate::liquid::{Emitter, EmitterKind, Liquid};
use crate::rigid::{Bodies, Motion};
use crate::scene::{Drive, Scene};

/// The steps a second that each cause of motion asks for.
pub(crate) struct Pace<'a> {
    pub rates: Vec<(Part, f32)>,
    /// Evenly spaced over a frame of this many seconds.
    pub drives: &'a [Drive],
    pub duration: f32,
}

impl Pace<'_> {
    /// The most of a speed, given each sample's number, that sample and the next.
    fn fastest(&self, speed: impl Fn(usize, &Drive, &Drive) -> f32) -> f32 {
        let next = |at: usize| self.drives.get(at + 1).unwrap_or(&self.drives[at]);
        (0..self.drives.len()).map(|at| speed(at, &self.drives[at], next(at))).fold(0.0, f32::max)
    }

    fn samples_a_second(&self) -> f32 {
        (self.drives.len() - 1) as f32 / self.duration
    }

    /// So that no surface of `these` bodies goes more than `travel` metres in a step.
    pub fn follow_bodies(
        &mut self,
        (scene, bodies): (&Scene, &Bodies),
        these: impl Iterator<Item = usize>,
        travel: f32,
    ) {
        for index in these {
            let reach = scene.bodies[index].shape.reach();
            let per_second = self.samples_a_second();
            let keyed =
                || self.fastest(|_, a, b| a.poses[index].travel_to(b.poses[index], reach) * per_second);
            let speed = match bodies.motion(index) {
                None | Some(Motion::Static) => continue,
                Some(Motion::Dynamic) if self.drives.iter().all(|drive| drive.holds[index] == 0.0) => {
                    bodies.surface_speed(index)
                }
                Some(Motion::Dynamic) => bodies.surface_speed(index).max(keyed()),
                Some(Motion::Keyframed) => keyed(),
            };
            // What deforms is followed less exactly between steps, so they are shorter.
            let morphs = self.drives[0].morphs.iter().filter(|own| own.body == index);
            let flexing: f32 = morphs.map(|own| 1.5 * own.morph.top_speed()).sum();
            self.rates.push((Part::Body(index), (speed + flexing) / travel));
        }
    }

    /// Follows a liquid's inflows and the paddles too. Returns the highest rate, and the most that is allowed.
    pub fn with_sources(mut self, scene: &Scene, liquid: &Liquid) -> Result<(f32, f32), Error> {
        self.follow_inflows(liquid);
        self.follow_paddles(scene, liquid.cfl * liquid.cell, liquid.max_substeps);
        Ok((self.highest(liquid.max_substeps)?, liquid.max_substeps as f32 / self.duration))
    }

    fn follow_inflows(&mut self, liquid: &Liquid) {
        for (index, inflow) in liquid.inflows.iter().enumerate() {
            let speed = self.fastest(|at, a, b| {
                let moves = f32::from(!Drive::jumps(self.drives, index, inflow.shape.reach(), at));
                let a = a.emitter_states[index];
                let b = b.emitter_states[index];
                let outward = inflow.outward_speed(a.flow, &liquid.domain());
                f32::from(a.open && inflow.kind != EmitterKind::Drain)
                    * (outward
                        + a.velocity.length()
                        + moves * a.pose.travel_to(b.pose, inflow.shape.reach()) * self.samples_a_second())
            });
            self.rates.push((Part::Inflow(index), speed / (liquid.cfl * liquid.cell)));
        }
    }

    /// So that no inflow's shape goes more than `travel` metres in a step.
    pub fn follow_emitters(&mut self, inflows: &[Emitter], travel: f32) {
        for (index, reach) in inflows.iter().map(|inflow| inflow.shape.reach()).enumerate() {
            let speed = self.fastest(|at, a, b| {
                let moves = a.emitter_states[index].open && !Drive::jumps(self.drives, index, reach, at);
                f32::from(moves)
                    * a.emitter_states[index].pose.travel_to(b.emitter_states[index].pose, reach)
                    * self.samples_a_second()
            });
            self.rates.push((Part::Inflow(index), speed / travel));
        }
    }

    /// The same for paddles. One that is too fast for `cap` steps only skips.
    pub fn follow_paddles(&mut self, scene: &Scene, travel: f32, cap: u32) {
        for (index, _) in scene.forces.iter().enumerate().filter(|(index, force)| {
            force.effect == Effect::Paddle && self.drives[0].forces[*index].strength > 0.0
        }) {
            let speed = self.fastest(|_, a, b| {
                a.forces[index].centre.distance(b.forces[index].centre) * self.samples_a_second()
            });
            self.rates.push((Part::Liquid, (speed / travel).min(cap as f32 / self.duration)));
        }
    }

    /// The highest rate, unless that would take more than `cap` steps in the frame.
    pub fn highest(&self, cap: u32) -> Result<f32, Error> {
        match self.rates.iter().find(|(_, rate)| *rate > cap as f32 / self.duration || rate.is_nan()) {
            Some(&(part, rate)) => {
                Err(Error::TooFast { part, needed: (rate * self.duration).floor() + 1.0, cap })
            }
            None => Ok(self.rates.iter().map(|(_, rate)| *rate).fold(0.0, f32::max)),
        }
    }
}
