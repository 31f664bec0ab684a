//! A liquid of particles behind the world's [`Solver`] trait: the order of one substep.

use std::sync::atomic::AtomicBool;

use glam::{Vec3, Vec4};
use rayon::prelude::*;

use super::cloud::{BLOCK, Cloud, STRETCH};
use super::contacts::Contacts;
use super::hulls::{Touch, is_sampled};
use super::neighbours::PairVector;
use super::pressure::Goal;
use super::{Method, ParticleSolver, implicit, wading};
use crate::constants::{SPRAY_WINDAGE, SURFACE_WINDAGE};
use crate::coupling::drift::{PointMass, WetPoint};
use crate::coupling::{CouplingMethod, LinkedBody, Mover, Movers};
use crate::crew;
use crate::emit::{Stream, SupplyStep};
use crate::error::{Error, Part};
use crate::forces::{ForceField, Pull};
use crate::frame::{Contact, Layer};
use crate::report::{Report, Stage};
use crate::rigid::{Bodies, CoupledBody, Island, Wrench};
use crate::solver::{
    self, FieldRequest, FlowField, Fluid, Pace, ParticleField, PendingState, Solver, Substep, WetBodies,
    restored, saved,
};

/// In spacings: whatever a solve makes of it, no particle goes farther in a step. It could pass through a wall.
const FARTHEST_TRAVEL: f32 = 1.1;
/// The most of its neighbours' motion that damping gives a particle in a step. More would overshoot.
const MOST_DAMPING: f32 = 2.5;
/// A mean error of density that shows as lost volume. Each solve may converge and still leave it.
const CRUSHED: f32 = 0.05;
/// The share of the pressure that shortened one step that still counts for the next.
const PRESSURE_MEMORY: f32 = 0.8;

/// What one part of a substep hands on to the next.
pub(super) struct Prepared {
    movers: Movers,
    touches: Vec<Touch>,
    padding: Vec<PointMass>,
    drifting: Vec<WetPoint>,
    streams: Vec<Stream>,
}

impl Solver for ParticleSolver {
    fn start_frame(&mut self) {
        self.state.errors = [0.0; 2];
    }

    fn substep_rate(&mut self, mut pace: Pace, report: &mut Report) -> Result<f64, Error> {
        let cap = self.liquid.max_substeps;
        let travel = self.liquid.cfl * self.liquid.spacing;
        for (part, rate) in self.rates(pace.gravity()) {
            pace.require(part, rate);
        }
        let linked = pace.linked;
        pace.follow_bodies((0..linked.len()).filter(|&body| linked[body].link.is_obstacle()), travel);
        pace.follow_jets(&self.liquid.inflows, &self.liquid.lattice(), travel);
        pace.follow_paddles(travel, cap);
        let rate = pace.highest(cap)?;
        if self.limit_rate(pace.rate_of(cap)) {
            report.slowed("liquid");
        }
        Ok(rate.max(self.flow_rate()).into())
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
        let mut field = ParticleField::new(request, self.liquid.extent(), self.liquid.lattice_cell());
        let Cloud { positions, velocities, tags } = &self.state.cloud;
        let liquid = (0..tags.len()).filter(|&at| tags[at].body().is_none());
        let in_metres =
            |at: usize| (scale.world(positions[at].truncate()), velocities[at].truncate() * scale.spacing);
        field.add(liquid.map(in_metres), self.liquid.particle_volume());
        self.walls.place(bodies);
        for (_, barrier) in &self.walls.placed {
            field.extend_into(&barrier.solid);
        }
        Ok(Some(Box::new(field)))
    }

    fn absorb_bodies(&mut self, step: &Substep) -> Result<Vec<usize>, Error> {
        self.dissolve(step)
    }

    fn prepare(&mut self, step: &Substep, report: &mut Report) -> Result<WetBodies, Error> {
        let Substep { dt, gravity, linked, bodies, cancel, .. } = *step;
        self.survey.is_fresh &=
            !self.walls.reshape(&step.before.morphs, (linked, self.liquid.wall_cell()), cancel)?;
        self.survey(bodies, report)?;
        self.change(step.changes(), dt);
        self.state.errors =
            [self.state.errors[0] + f64::from(self.survey.density_error), self.state.errors[1] + 1.0];
        if self.survey.density_error > CRUSHED.max(2.0 * self.liquid.tolerance) {
            report.warn(Part::Fluid, "the liquid is squeezed by over a twentieth: bodies may be crushing it, or sources may overlap. The FLIP solver holds trapped liquid better");
        }

        let mut movers = Movers::new(self.scale, bodies, &step.after.poses, dt);
        let padding = wading::with_momenta(self.padding(linked, bodies), bodies, dt * gravity);
        let drifting = self.drifting_points(bodies);
        let [mut sampled, others] = self.wet_bodies(step, &mut movers, &drifting);
        let fall = dt * dt * gravity.length();
        let touches = self.hulls.touches(&mut sampled, (linked, bodies, &movers), (dt, fall), cancel)?;
        self.prepared = Some(Prepared { movers, touches, padding, drifting, streams: Vec::new() });
        report.lap(Stage::Bodies);
        let bodies = sampled.into_iter().chain(others).map(|body| CoupledBody { body, is_subgrid: false });
        Ok(WetBodies {
            bodies: bodies.collect(),
            contacts: solver::Contacts::InSolver,
            ..WetBodies::default()
        })
    }

    fn solve(&mut self, step: &Substep, islands: &mut Vec<Island>, report: &mut Report) -> Result<(), Error> {
        let Substep { dt, gravity, cancel, .. } = *step;
        let mut prepared = self.prepared.take().expect("the substep was prepared");
        let Prepared { movers, touches, padding, drifting, streams } = &mut prepared;
        for island in islands.iter_mut() {
            PointMass::attach_all(padding, island);
        }
        let units = movers.in_metres(Wrench { linear: Vec3::ONE, angular: Vec3::ONE });
        movers.join(std::mem::take(islands), |body| {
            let Wrench { linear, angular } = self.state.forces[body].times(dt);
            Wrench { linear: linear / units.linear, angular: angular / units.angular }
        });
        let impact_speed = step.bodies.impact_speed() / self.scale.spacing;
        let mut contacts =
            Contacts::new(std::mem::take(touches), &self.state.grips, movers, (dt, impact_speed));
        let starts = if drifting.is_empty() { Vec::new() } else { self.state.cloud.velocities.clone() };
        report.lap(Stage::Bodies);

        if self.liquid.method == Method::Sph {
            let (iterations, _) =
                self.project((Goal::Divergence, dt), movers, &mut Contacts::default(), cancel)?;
            report.pressure_iterations += iterations;
            self.kernels.lap(Stage::Divergence, report);
        }
        movers.release();
        let states = step.emitters();
        let domain = &self.inflow_domain(states[1]);
        *streams = self.supply.streams(SupplyStep { domain, states, dt, count: self.state.cloud.count() });

        self.accelerate(dt, gravity, step.force_fields)?;
        self.steer(streams);
        self.move_interiors(movers);
        self.cohere(dt, movers)?;
        self.survey.floes.stiffen(&self.state.cloud.positions, &mut self.state.cloud.velocities);
        self.kernels.lap(Stage::Forces, report);
        self.solve_implicit(dt, gravity, movers, &mut contacts, report, cancel)?;

        let carried = self.carry(drifting, &starts, step);
        for island in &mut movers.islands {
            PointMass::attach_all(&carried, island);
        }
        *islands = movers.finish();
        self.note_forces(step, movers, islands, [padding, &carried]);
        self.state.grips = contacts.grips();
        self.prepared = Some(prepared);
        Ok(())
    }

    fn advect(&mut self, step: &Substep, report: &mut Report) -> Result<(), Error> {
        let Prepared { movers, streams, .. } = self.prepared.take().expect("the substep was prepared");
        self.walls.reshape(&step.after.morphs, (step.linked, self.liquid.wall_cell()), step.cancel)?;
        self.move_particles(step.dt, step.bodies, &movers);
        self.exchange(streams, step.emitters(), step.dt, report)?;
        report.lap(Stage::Advection);
        if self.state.top_speed.is_finite() { Ok(()) } else { Err(Error::NotFinite(Part::Fluid)) }
    }

    /// Sorts the particles, as a frame does, so that whether one was taken changes nothing.
    fn end_frame(&mut self, bodies: &Bodies, report: &mut Report, _cancel: &AtomicBool) -> Result<(), Error> {
        self.survey(bodies, report)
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

    /// Of liquid, frozen or not.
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

impl ParticleSolver {
    /// The free bodies that take part in this substep: those whose contacts it resolves itself, and the others.
    fn wet_bodies(&self, step: &Substep, movers: &mut Movers, drifting: &[WetPoint]) -> [Vec<usize>; 2] {
        let is_sph = self.liquid.method == Method::Sph;
        let mut is_wet = vec![false; step.linked.len() + 1];
        self.survey.wets.iter().for_each(|wet| is_wet[wet.body as usize] = true);
        let mut sampled = Vec::new();
        let mut others = Vec::new();
        for (index, body) in step.linked.iter().enumerate().filter(|(index, _)| step.bodies.is_free(*index)) {
            let mover = &mut movers.all[index];
            mover.gain = self.gains[index];
            mover.is_linked = is_sph && is_sampled(body);
            let is_pushed = (is_wet[index] && mover.gain > 0.0) || self.interiors.has(index);
            if mover.is_linked && (is_pushed || body.link.method == CouplingMethod::Monolithic) {
                sampled.push(index);
            } else if is_pushed || drifting.binary_search_by_key(&index, |point| point.body).is_ok() {
                others.push(index);
            }
        }
        [sampled, others]
    }

    /// Works out the liquid's force on each body: through its walls, and through the masses that were `attached`.
    fn note_forces(
        &mut self,
        step: &Substep,
        movers: &Movers,
        islands: &[Island],
        attached: [&[PointMass]; 2],
    ) {
        let felt = |(body, mover): (&LinkedBody, &Mover)| {
            let depth_gain = if mover.gain > 0.0 { mover.gain / body.link.strength } else { 1.0 };
            movers.in_metres(mover.taken).times(depth_gain)
        };
        let mut impulses: Vec<Wrench> = step.linked.iter().zip(&movers.all).map(felt).collect();
        for masses in attached {
            for (body, impulse) in islands.iter().flat_map(|island| PointMass::impulses(masses, island)) {
                impulses[body] = impulses[body].plus(1.0, impulse);
            }
        }
        self.state.forces = impulses.into_iter().map(|impulse| impulse.times(step.dt.recip())).collect();
    }

    /// Damping, gravity and the scene's forces.
    fn accelerate(&mut self, dt: f32, gravity: Vec3, force_fields: &[ForceField]) -> Result<(), Error> {
        let cloud = &mut self.state.cloud;
        let scale = self.scale;
        let kernel = self.kernel;
        let thin = if self.viscous_kernel.is_some() { 0.0 } else { self.stuffs[0].viscosity(0.0) };
        let tension = self.stuffs.iter().map(|stuff| stuff.tension).fold(0.0, f32::max);
        let viscosity = self.liquid.damping * (9.81 / scale.spacing + tension).sqrt() + thin;
        let spread = kernel.over_lattice(|distance| (kernel.slope(distance) * distance).powi(2));
        let lightest = self.stuffs.iter().map(|stuff| stuff.mass).fold(1.0, f32::min);
        let damping = lightest
            * (dt * viscosity * 2.0 * kernel.dimensions() * (kernel.dimensions() + 2.0) / spread)
                .min(MOST_DAMPING);
        self.spare.resize(cloud.count(), Vec4::ZERO);
        // The particles of bodies have no velocities yet, and walls take no part in damping.
        if self.interiors.is_empty() {
            self.kernels.rub(PairVector::Gradient, false, &cloud.velocities, &mut self.spare)?;
        } else {
            let marked = cloud
                .velocities
                .iter()
                .zip(&cloud.tags)
                .map(|(own, tag)| own.with_w(if tag.body().is_none() { 1.0 } else { 1e-12 }));
            self.kernels.rub(PairVector::Gradient, true, &marked.collect::<Vec<_>>(), &mut self.spare)?;
        }

        let fall = scale.vector(dt * gravity).extend(0.0);
        let survey = &self.survey;
        let particles = cloud.velocities.par_iter_mut().zip(&self.spare).enumerate().with_min_len(BLOCK);
        particles.for_each(|(at, (velocity, rubbed))| {
            *velocity += fall + rubbed * (damping * survey.inverse_mass(at));
            if !force_fields.is_empty() {
                let lack = -survey.excesses[at];
                let windage =
                    SURFACE_WINDAGE * survey.exposure(at) + SPRAY_WINDAGE * (3.0 * lack - 1.0).max(0.0);
                let windage = windage * survey.inverse_mass(at) / (self.liquid.density * scale.spacing);
                let pull = Pull::at(force_fields, scale.world(cloud.positions[at].truncate()));
                *velocity =
                    scale.vector(pull.apply(velocity.truncate() * scale.spacing, windage, dt)).extend(0.0);
            }
        });
        Ok(())
    }

    /// Viscosity, pressure and contact.
    fn solve_implicit(
        &mut self,
        dt: f32,
        gravity: Vec3,
        movers: &mut Movers,
        contacts: &mut Contacts,
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        let typical =
            (self.scale.vector(gravity).length() * dt).max(0.002 * self.state.top_speed).max(1e-4 / dt);
        let slack = 10.0 * self.liquid.tolerance * typical;
        if self.liquid.method != Method::Sph {
            let (iterations, has_converged) = self.compress((dt, slack), movers, cancel)?;
            report.solved(iterations, has_converged);
            report.lap(Stage::Pressure);
            return Ok(());
        }
        if let Some(mut viscosity) = self.viscosity(dt, movers)? {
            let Cloud { positions, velocities, .. } = &mut self.state.cloud;
            let kernels = &mut *self.kernels;
            let respond = |impulses: &[Vec4], out: &mut [Vec4]| self.survey.respond(positions, impulses, out);
            self.spare.fill(Vec4::ZERO);
            let resist = |own: &[Vec4], is_whole: bool, out: &mut [Vec4]| {
                viscosity.resist(kernels, (own, is_whole), out)
            };
            let (_, has_converged) =
                implicit::solve((velocities, &mut self.spare), respond, resist, slack, cancel)?;
            viscosity.load(velocities, movers);
            report.solved(0, has_converged);
            self.kernels.lap(Stage::Viscosity, report);
        }
        let (iterations, has_converged) = self.project((Goal::Density, dt), movers, contacts, cancel)?;
        contacts.rub(movers);
        report.solved(iterations, has_converged);
        self.kernels.lap(Stage::Pressure, report);
        Ok(())
    }

    /// Moves the particles, after the bodies.
    fn move_particles(&mut self, dt: f32, bodies: &Bodies, movers: &Movers) {
        let cloud = &mut self.state.cloud;
        let fastest = FARTHEST_TRAVEL / dt;
        self.survey.floes.advance(cloud, &self.survey.excesses, (dt, self.kernel.dimensions()));
        self.state.top_speed = Some(cloud.top_speed())
            .filter(|own| own.is_finite())
            .map_or(f32::INFINITY, |own| own.min(fastest));
        let motions = cloud.positions.chunks_mut(STRETCH).zip(cloud.velocities.chunks_mut(STRETCH));
        let squares = crew::map(
            motions.zip(cloud.tags.chunks_mut(STRETCH)),
            1,
            |_, ((positions, velocities), tags)| {
                let mut squares = 0.0;
                for ((position, velocity), tag) in positions.iter_mut().zip(velocities).zip(tags) {
                    tag.age += dt;
                    squares += tag.pressure.max(0.0).powi(2);
                    if tag.solid == 0 {
                        *velocity = velocity.clamp_length_max(fastest);
                        *position += dt * *velocity;
                    }
                }
                squares
            },
        );
        let pressure = (squares.iter().sum::<f32>() / cloud.count().max(1) as f32).sqrt();
        self.state.pressure = pressure.max(PRESSURE_MEMORY * self.state.pressure);
        self.interiors.remove(cloud);
        self.walls.place(bodies);
        self.walls.confine(
            cloud,
            |body| !self.interiors.has(body),
            |body, point| movers.all[body].velocity_at(point),
        );
        self.survey.is_fresh = false;
    }
}
