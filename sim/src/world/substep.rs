//! The order of one substep.

use std::sync::atomic::AtomicBool;

use glam::Vec3;

use super::{RunningFluid, World, islands, liquids_for};
use crate::coupling::LinkedBody;
use crate::drive::Drive;
use crate::error::Error;
use crate::forces::ForceField;
use crate::report::{Report, Stage};
use crate::rigid::{Bodies, Island, Motion, Twist, Wrench};
use crate::solver::{Substep, WetBodies};
use flotsam_core::SolverId;

/// The part of a [`Substep`] that is the same for every solver.
struct Inputs<'a> {
    dt: f32,
    gravity: Vec3,
    is_last: bool,
    force_fields: Vec<ForceField>,
    drives: [&'a Drive; 2],
    cancel: &'a AtomicBool,
}

impl Inputs<'_> {
    fn for_solver<'a>(
        &'a self,
        fluid: SolverId,
        linked: &'a [LinkedBody],
        bodies: &'a Bodies,
    ) -> Substep<'a> {
        let Self { dt, gravity, is_last, drives: [before, after], cancel, .. } = *self;
        let force_fields = &self.force_fields;
        Substep {
            fluid,
            dt,
            gravity,
            is_last,
            force_fields,
            before,
            after,
            linked,
            bodies,
            liquids: &[],
            cancel,
        }
    }
}

impl World {
    /// The `drives` have their children carried. The `keyed_end` is the second before that, if any body carries one.
    pub(super) fn substep(
        &mut self,
        dt: f32,
        drives: [&Drive; 2],
        mut keyed_end: Option<Drive>,
        is_last: bool,
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        let [before, after] = drives;
        let gravity = 0.5 * (before.gravity + after.gravity);
        let force_fields =
            self.forces.force_fields(&before.forces, self.bodies.time(), |force| force.moves_fluids);
        let inputs = Inputs { dt, gravity, is_last, force_fields, drives, cancel };

        self.drive_bodies(&inputs);
        let wet = self.prepare_fluids(&inputs, report)?;
        let islands = islands::build(&mut self.bodies, &wet, dt, gravity, drives);
        let islands = self.solve_fluids(&inputs, &wet, islands, report)?;
        if report.fault.is_some() {
            // The guard will go back. Bodies must not be stepped at whatever speeds a failed solve gave them.
            return Ok(());
        }
        self.bodies.step(dt, gravity, drives, &islands, cancel)?;
        self.note_work(dt);
        report.lap(Stage::Bodies);
        if let Some(end) = &mut keyed_end {
            self.carry(end);
        }
        let inputs = Inputs { drives: [before, keyed_end.as_ref().unwrap_or(after)], ..inputs };
        for RunningFluid { id, solver, linked, .. } in &mut self.fluids {
            let step = inputs.for_solver(*id, linked, &self.bodies);
            report.of_fluid(*id, |report| solver.advect(&step, report))?;
        }
        self.recoil(dt);
        Ok(())
    }

    /// Notes the work that the bodies have done on each fluid in a substep of `dt`, at their new velocities.
    fn note_work(&mut self, dt: f32) {
        for RunningFluid { solver, supplied, .. } in &mut self.fluids {
            for body in 0..self.scene.bodies.len() {
                let load = solver.load_on(body);
                if load != Wrench::default() || self.bodies.motion(body) == Some(Motion::Keyframed) {
                    let now = self.bodies.body(body);
                    let power = load.power(Twist { linear: now.velocity, angular: now.spin });
                    supplied.add(-power * dt, self.bodies.surface_speed(body));
                }
            }
            for &parent in self.scene.parents.values() {
                supplied.parent_speed = supplied.parent_speed.max(self.bodies.surface_speed(parent).into());
            }
        }
    }

    /// Lets keys, force fields and motors act on the bodies, before any fluid sees them.
    fn drive_bodies(&mut self, inputs: &Inputs) {
        let Inputs { dt, gravity, drives: [before, after], .. } = *inputs;
        self.bodies.steer(dt, before, after);
        if !self.scene.forces.is_empty() {
            let span = self.fluids.iter().find_map(|fluid| fluid.solver.force_span(dt)).unwrap_or(dt);
            let dry_share = |body: usize| {
                let immersed =
                    |fluid: &RunningFluid| fluid.solver.immersed_share(body, &fluid.linked[body], gravity);
                1.0 - self.fluids.iter().map(immersed).fold(0.0, f32::max)
            };
            self.forces.push(&mut self.bodies, &before.forces, span, dry_share);
        }
        // The islands hold the joints for the whole substep. Without a fluid there are none.
        if !self.fluids.is_empty() {
            self.bodies.steer_joints(dt, [before, after], [0.0, 1.0]);
        }
    }

    fn prepare_fluids(&mut self, inputs: &Inputs, report: &mut Report) -> Result<Vec<WetBodies>, Error> {
        for RunningFluid { id, solver, linked, .. } in &mut self.fluids {
            let absorbed = solver.absorb_bodies(&inputs.for_solver(*id, linked, &self.bodies));
            for body in absorbed.map_err(|error| error.in_fluid(*id))? {
                self.bodies.remove(body);
            }
        }
        let mut all_liquids = Vec::new();
        for turn in 0..self.fluids.len() {
            let id = self.fluids[turn].id;
            let fluid = &*self.scene.fluids[id.0];
            let tank_motion = inputs.drives[0].fluids[id.0].tank_motion;
            all_liquids.push(liquids_for(fluid, tank_motion, &mut self.fluids[..turn], &self.bodies)?);
        }
        if self.scene.has_liquid_walls() {
            report.lap(Stage::LiquidWalls);
        }
        let mut all_wet = Vec::new();
        for (RunningFluid { id, solver, linked, .. }, liquids) in self.fluids.iter_mut().zip(&all_liquids) {
            let step = Substep { liquids, ..inputs.for_solver(*id, linked, &self.bodies) };
            all_wet.push(report.of_fluid(*id, |report| solver.prepare(&step, report))?);
        }
        for &(body, change) in all_wet.iter().flat_map(|wet| &wet.kicks) {
            self.bodies.add_velocity(body, change);
        }
        Ok(all_wet)
    }

    /// One warm-started sweep of block Gauss-Seidel over the fluids. Each solves with the impulses that earlier fluids
    /// have just given the islands, and with those that later ones gave in the last substep. The islands end up
    /// responding to the sum of the new impulses alone, so the guesses add no momentum.
    fn solve_fluids(
        &mut self,
        inputs: &Inputs,
        wet: &[WetBodies],
        mut islands: Vec<Island>,
        report: &mut Report,
    ) -> Result<Vec<Island>, Error> {
        let guess = |(fluid, wet): (&RunningFluid, &WetBodies)| {
            let impulse =
                |body: usize| fluid.solver.load_on(body).times(inputs.dt * fluid.linked[body].link.strength);
            wet.bodies.iter().map(|coupled| (coupled.body, impulse(coupled.body))).collect::<Vec<_>>()
        };
        let guesses: Vec<_> = self.fluids.iter().zip(wet).skip(1).map(guess).collect();
        let count = self.scene.bodies.len();
        for guess in &guesses {
            islands::add_impulses(&mut islands, guess, 1.0, count);
        }
        for (turn, RunningFluid { id, solver, linked, .. }) in self.fluids.iter_mut().enumerate() {
            let mut touched = islands::take_touched(&mut islands, &wet[turn], count);
            if turn > 0 {
                touched.iter_mut().for_each(Island::keep_response);
                islands::add_impulses(&mut touched, &guesses[turn - 1], -1.0, count);
            }
            let step = inputs.for_solver(*id, linked, &self.bodies);
            report.of_fluid(*id, |report| solver.solve(&step, &mut touched, report))?;
            islands.append(&mut touched);
        }
        islands.iter_mut().for_each(Island::respond_if_untouched);
        Ok(islands)
    }
}
