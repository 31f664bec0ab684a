//! A liquid of particles behind the world's [`Solver`] trait: the order of one substep.

use std::sync::atomic::AtomicBool;

use glam::{Vec3, Vec4};

use super::cloud::Cloud;
use super::conjugate_gradient::{self, Terms, combine};
use super::contact_search::{ContactPoint, is_sampled};
use super::contacts::Contacts;
use super::solver::DensityErrors;

use super::ParticleSolver;
use super::pressure_system::Goal;

use crate::coupling::drift::{PointMass, WetPoint};
use crate::coupling::{CouplingMethod, LinkedBody, Mover, Movers};

use crate::emit::{Discharge, Stream, SupplyStep};
use crate::error::{Error, Fault, Part};

use crate::frame::{Contact, Layer};
use crate::report::{Report, Stage};
use crate::rigid::{Bodies, CoupledBody, Island, IslandContacts, Wrench};
use crate::solver::{
    self, FieldRequest, FlowField, Fluid, Pace, ParticleField, PendingState, Solver, Substep, WetBodies,
    restored, saved,
};

/// A mean error of density that shows as lost volume. Each solve may converge and still leave it.
const VISIBLE_COMPRESSION: f32 = 0.05;
/// An implicit solve may leave velocities wrong by this many times the tolerance, as a share of a typical speed.
const SPEED_TOLERANCE_FACTOR: f32 = 10.0;
/// That typical speed is what gravity adds in a step, and at least this share of the top speed.
const TYPICAL_SPEED_SHARE: f32 = 0.002;
/// It is also at least this many spacings a step, so that still, weightless liquid has a tolerance.
const MIN_TYPICAL_TRAVEL: f32 = 1e-4;
/// A blow cannot be foreseen. If its pressure would have asked for this many times the steps, the frame is taken again.
const MAX_PRESSURE_OVERSHOOT: f32 = 2.0;

/// What one part of a substep hands on to the next.
pub(super) struct Prepared {
    movers: Movers,
    contact_points: Vec<ContactPoint>,
    specks: Vec<WetPoint>,
    drifting: Vec<WetPoint>,
    streams: Vec<Stream>,
}

impl Solver for ParticleSolver {
    fn start_frame(&mut self) {
        self.state.density_errors = DensityErrors::default();
    }

    fn substep_rate(&mut self, mut pace: Pace, _: &mut Report) -> Result<f64, Error> {
        let cap = self.liquid.max_substeps;
        let travel = self.liquid.cfl * self.liquid.spacing;
        for (part, rate) in self.rates(pace.gravity()) {
            pace.require(part, rate);
        }
        let linked = pace.linked;
        pace.follow_bodies((0..linked.len()).filter(|&body| linked[body].link.is_obstacle()), travel);
        pace.follow_jets(&self.liquid.inflows, &self.liquid.lattice(), travel);
        pace.follow_paddles(travel, cap);
        pace.require(Part::Fluid, self.flow_rate());
        // A longer step under pressure only stirs the particles more, so this does not stop a run.
        pace.require(Part::Fluid, self.pressure_rate().min(pace.rate_of(cap)));
        let rate = pace.highest(cap)?;
        self.can_retake = pace.can_refine() && rate < pace.rate_of(cap);
        Ok(rate.into())
    }

    fn energy(&mut self, _: &AtomicBool) -> Result<Option<solver::Energy>, Error> {
        Ok(Some(self.liquid_energy()))
    }

    fn immersed_share(&self, body: usize, linked: &LinkedBody, gravity: Vec3) -> f32 {
        linked.borne_share(self.state.forces[body].linear, self.liquid.density, gravity)
    }

    fn field(
        &mut self,
        request: &FieldRequest,
        bodies: &Bodies,
    ) -> Result<Option<Box<dyn FlowField>>, Error> {
        let scale = self.scale;
        let extent = self.liquid.carried_tank().map_or(self.liquid.extent(), |tank| tank.range());
        let mut field = ParticleField::new(request, extent, self.liquid.lattice_cell());
        let Cloud { positions, velocities, tags } = &self.state.cloud;
        let liquid = (0..tags.len()).filter(|&at| tags[at].body().is_none());
        let in_metres =
            |at: usize| (scale.world(positions[at].truncate()), velocities[at].truncate() * scale.spacing);
        field.add(liquid.map(in_metres), self.liquid.particle_volume());
        self.solids.walls.place(bodies);
        for (_, barrier) in &self.solids.walls.placed {
            field.extend_into(&barrier.solid);
        }
        Ok(Some(Box::new(field)))
    }

    fn absorb_bodies(&mut self, step: &Substep) -> Result<Vec<usize>, Error> {
        self.dissolve(step)
    }

    fn prepare(&mut self, step: &Substep, report: &mut Report) -> Result<WetBodies, Error> {
        let Substep { dt, linked, bodies, cancel, .. } = *step;
        self.neighbourhood.is_fresh &=
            !self.solids.walls.reshape(&step.before.morphs, linked, self.liquid.wall_cell(), cancel)?;
        self.update_neighbourhood(bodies, report)?;
        if !std::mem::replace(&mut self.state.has_started, true) && !self.is_published_mph {
            self.settle(step)?;
        }
        self.apply_changes(step.changes(), dt);
        self.state.density_errors.sum +=
            f64::from(self.neighbourhood.density_error + self.neighbourhood.dilation);
        self.state.density_errors.substeps += 1.0;
        if self.neighbourhood.density_error > VISIBLE_COMPRESSION.max(2.0 * self.liquid.tolerance) {
            report.warn(
                Part::Fluid,
                "the liquid is squeezed by over a twentieth: bodies may be crushing it, or sources may \
                 overlap. The FLIP solver holds trapped liquid better",
            );
        }

        let mut movers = Movers::new(self.scale, bodies, &step.after.poses, dt);
        let specks = self.wet_specks(linked, bodies);
        let drifting = self.drifting_points(bodies);
        let [mut sampled, others] = self.wet_bodies(step, &mut movers, [&drifting, &specks]);
        let contact_points = self.solids.surfaces.find(&mut sampled, step, &movers)?;
        self.prepared = Some(Prepared { movers, contact_points, specks, drifting, streams: Vec::new() });
        report.lap(Stage::Bodies);
        let bodies =
            sampled.into_iter().chain(others).map(|body| CoupledBody { body, contacts: IslandContacts::All });
        Ok(WetBodies {
            bodies: bodies.collect(),
            contacts: solver::Contacts::InSolver,
            ..WetBodies::default()
        })
    }

    fn solve(&mut self, step: &Substep, islands: &mut Vec<Island>, report: &mut Report) -> Result<(), Error> {
        let Substep { dt, gravity, cancel, .. } = *step;
        let mut prepared = self.prepared.take().expect("the substep was prepared");
        let Prepared { movers, contact_points, specks, drifting, streams } = &mut prepared;
        let units = movers.in_metres(Wrench { linear: Vec3::ONE, angular: Vec3::ONE });
        movers.join(std::mem::take(islands), |body| {
            let Wrench { linear, angular } = self.state.forces[body].times(dt);
            Wrench { linear: linear / units.linear, angular: angular / units.angular }
        });
        let impact_speed = step.bodies.impact_speed() / self.scale.spacing;
        let mut contacts = Contacts::new(
            std::mem::take(contact_points),
            &self.state.cached_contacts,
            movers,
            dt,
            impact_speed,
        );
        let start_velocities = if drifting.is_empty() && specks.is_empty() {
            Vec::new()
        } else {
            self.state.cloud.velocities.clone()
        };
        report.lap(Stage::Bodies);

        movers.release();
        let states = step.emitters();
        let domain = &self.inflow_domain(states[1]);
        *streams = self.supply.streams(SupplyStep { domain, states, dt, count: self.state.cloud.count() });

        self.release_sealed(movers);
        let upkeep = self.upkeep(dt, gravity.length());
        self.apply_explicit_forces(dt, upkeep, gravity, step.force_fields)?;
        self.move_interiors(movers);
        self.apply_surface_tension(dt, movers)?;
        self.kernels.lap(Stage::Forces, report);
        let mut is_adrift = false;
        if !self.is_published_mph {
            self.scratch.shifts.clear();
            if upkeep.is_some() {
                report.pressure_iterations += self.find_shifts(dt, cancel)?;
            }
            self.kernels.lap(Stage::Shifting, report);
            self.state.gravity = self.scale.vector(gravity).length();
            is_adrift = !self.press_bodies(step, movers);
            report.lap(Stage::Bodies);
        }
        self.impose_streams(streams);
        self.neighbourhood.floes.make_rigid(&self.state.cloud.positions, &mut self.state.cloud.velocities);
        self.rub_floes(dt, step.linked, movers);
        self.solve_implicit(step, movers, &mut contacts, report)?;
        if is_adrift {
            self.take_back_shifts(dt);
        }

        let carried = self.carry(drifting, &start_velocities, step);
        let drag = self.drag_specks(specks, &start_velocities, step);
        for island in &mut movers.islands {
            PointMass::attach_all(&carried, island);
            PointMass::attach_all(&drag.masses, island);
        }
        *islands = movers.finish();
        self.push_back(&drag, islands, step);
        self.record_forces(step, movers, islands, [&drag.masses, &carried]);
        self.state.cached_contacts = contacts.cached_contacts();
        self.prepared = Some(prepared);
        Ok(())
    }

    fn advect(&mut self, step: &Substep, report: &mut Report) -> Result<(), Error> {
        let Prepared { movers, streams, .. } = self.prepared.take().expect("the substep was prepared");
        self.solids.walls.reshape(&step.after.morphs, step.linked, self.liquid.wall_cell(), step.cancel)?;
        self.move_particles(step.dt, step.bodies, &movers);
        if self.can_retake && self.pressure_rate() * step.dt > MAX_PRESSURE_OVERSHOOT {
            report.fail(Fault::Unconverged);
        }
        self.emit_and_drain(streams, step.emitters(), step.tank_motion(), step.dt, report)?;
        report.lap(Stage::Advection);
        if self.state.top_speed.is_finite() { Ok(()) } else { Err(Error::NotFinite(Part::Fluid)) }
    }

    /// Sorts the particles, as a frame does, so that whether one was taken changes nothing.
    fn end_frame(&mut self, bodies: &Bodies, report: &mut Report, _cancel: &AtomicBool) -> Result<(), Error> {
        self.update_neighbourhood(bodies, report)
    }

    fn discharges(&self) -> &[Discharge] {
        &self.supply.discharges
    }

    fn load_on(&self, body: usize) -> Wrench {
        self.state.forces[body]
    }

    fn publish(&mut self, bodies: &Bodies) -> Result<Vec<Layer>, Error> {
        self.layers(bodies)
    }

    fn contacts(&self) -> Vec<Contact> {
        self.shown_contacts().collect()
    }

    /// Counts the particles of liquid, frozen or not, and not those that fill bodies.
    fn particle_count(&self) -> usize {
        self.state.cloud.tags.iter().filter(|tag| tag.body().is_none()).count()
    }

    fn digest(&self, digest: &mut dyn FnMut(&[u8])) {
        let Cloud { positions, velocities, tags } = &self.state.cloud;
        digest(bytemuck::cast_slice(positions));
        digest(bytemuck::cast_slice(velocities));
        digest(bytemuck::cast_slice(tags));
    }

    fn save(&mut self) -> Result<PendingState, Error> {
        Ok(saved(self.checkpoint()))
    }

    fn restore(&mut self, saved: &[u8], _bodies: &Bodies, _cancel: &AtomicBool) -> Result<(), Error> {
        self.resume(restored(saved)?)
    }
}

/// Notes how a solve ended. One that stalls even in the shortest steps leaves the liquid only a little compressed.
fn note(report: &mut Report, iterations: u32, has_converged: bool, can_retake: bool) {
    report.solved(iterations, has_converged || !can_retake);
    if !(has_converged || can_retake) {
        report.warn(
            Part::Fluid,
            "the solve stopped short of `tolerance`: liquid may be trapped between bodies",
        );
    }
}

impl ParticleSolver {
    /// The free bodies that take part in this substep: those whose contacts it resolves itself, and the others.
    fn wet_bodies(&self, step: &Substep, movers: &mut Movers, carried: [&[WetPoint]; 2]) -> [Vec<usize>; 2] {
        let mut is_wet = vec![false; step.linked.len() + 1];
        for wall in self.neighbourhood.wall_neighbours.iter().take_while(|_| !step.linked.is_empty()) {
            is_wet[wall.body as usize] = true;
        }
        let mut sampled = Vec::new();
        let mut others = Vec::new();
        for (index, body) in step.linked.iter().enumerate().filter(|(index, _)| step.bodies.is_free(*index)) {
            let mover = &mut movers.all[index];
            mover.gain = self.solids.gains[index];
            mover.is_linked = !self.is_published_mph && is_sampled(body);
            let is_pushed = (is_wet[index] && mover.gain > 0.0) || self.solids.interiors.has(index);
            if mover.is_linked && (is_pushed || body.link.method == CouplingMethod::Monolithic) {
                sampled.push(index);
            } else if is_pushed
                || carried
                    .iter()
                    .any(|points| points.binary_search_by_key(&index, |point| point.body).is_ok())
            {
                others.push(index);
            }
        }
        [sampled, others]
    }

    /// Works out the liquid's force on each body: through its walls, and through the masses that were `attached`.
    fn record_forces(
        &mut self,
        step: &Substep,
        movers: &Movers,
        islands: &[Island],
        attached: [&[PointMass]; 2],
    ) {
        let impulse_on = |(body, mover): (&LinkedBody, &Mover)| {
            let depth_gain = if mover.gain > 0.0 { mover.gain / body.link.strength } else { 1.0 };
            movers.in_metres(mover.taken).times(depth_gain)
        };
        let mut impulses: Vec<Wrench> = step.linked.iter().zip(&movers.all).map(impulse_on).collect();
        for masses in attached {
            for (body, impulse) in islands.iter().flat_map(|island| PointMass::impulses(masses, island)) {
                impulses[body] = impulses[body].plus(1.0, impulse);
            }
        }
        self.state.forces = impulses.into_iter().map(|impulse| impulse.times(step.dt.recip())).collect();
    }

    /// Solves for viscosity, pressure and contact.
    fn solve_implicit(
        &mut self,
        step: &Substep,
        movers: &mut Movers,
        contacts: &mut Contacts,
        report: &mut Report,
    ) -> Result<(), Error> {
        let Substep { dt, gravity, cancel, .. } = *step;
        let typical_speed = (self.scale.vector(gravity).length() * dt)
            .max(TYPICAL_SPEED_SHARE * self.state.top_speed)
            .max(MIN_TYPICAL_TRAVEL / dt);
        let speed_tolerance = SPEED_TOLERANCE_FACTOR * self.liquid.tolerance * typical_speed;
        if self.is_published_mph {
            let solved = self.solve_mph(dt, speed_tolerance, movers, cancel)?;
            note(report, solved.iterations, solved.has_converged, self.can_retake);
            report.lap(Stage::Pressure);
            return Ok(());
        }
        let foreseen =
            if self.viscous_kernel.is_some() { self.foresee_pressure(dt, movers)? } else { Vec::new() };
        if let Some(mut viscosity) = self.viscosity(dt, movers)? {
            let Cloud { positions, velocities, .. } = &mut self.state.cloud;
            combine(velocities, &foreseen, |velocity, change| velocity + change);
            let kernels = &mut *self.kernels;
            let inverse_mass = |impulses: &[Vec4], out: &mut [Vec4]| {
                self.neighbourhood.apply_inverse_mass(positions, impulses, out)
            };
            let resistance = |velocities: &[Vec4], terms: Terms, out: &mut [Vec4]| {
                viscosity.resistance(kernels, velocities, terms, out)
            };
            let impulses = &mut vec![Vec4::ZERO; velocities.len()];
            let solved = conjugate_gradient::solve(
                velocities,
                impulses,
                inverse_mass,
                resistance,
                speed_tolerance,
                cancel,
            )?;
            viscosity.load_bodies(velocities, movers);
            combine(velocities, &foreseen, |velocity, change| velocity - change);
            note(report, 0, solved.has_converged, self.can_retake);
            self.kernels.lap(Stage::Viscosity, report);
        }
        let solved = self.project(Goal::Divergence, dt, movers, contacts, cancel)?;
        contacts.solve_friction(movers);
        note(report, solved.iterations, solved.has_converged, self.can_retake);
        self.kernels.lap(Stage::Pressure, report);
        Ok(())
    }
}
