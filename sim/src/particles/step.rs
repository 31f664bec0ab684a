//! One step of the particles and the bodies.

use std::sync::atomic::AtomicBool;

use glam::{Vec3, Vec4};
use rayon::prelude::*;

use super::cloud::{BLOCK, Cloud, STRETCH};
use super::contacts::Contacts;
use super::hulls::is_sampled;
use super::neighbours::Vectors;
use super::pressure::Goal;
use super::wading::{self, Gauge};
use super::{Method, Solver, implicit};
use crate::CouplingMethod;
use crate::constants::{SPRAY_WINDAGE, SURFACE_WINDAGE};
use crate::coupling::Movers;
use crate::crew;
use crate::error::{Error, Part};
use crate::forces::{ForceField, Pull};
use crate::report::{Report, Stage};
use crate::rigid::{Bodies, Body, Wrench};
use crate::scene::{Drive, Scene};

/// In spacings: whatever a solve makes of it, no particle goes farther in a step. It could pass through a wall.
const FARTHEST_TRAVEL: f32 = 1.1;
/// The most of its neighbours' motion that damping gives a particle in a step. More would overshoot.
const MOST_DAMPING: f32 = 2.5;
/// A mean error of density that shows as lost volume. Each solve may converge and still leave it.
const CRUSHED: f32 = 0.05;
/// The share of the pressure that shortened one step that still counts for the next.
const PRESSURE_MEMORY: f32 = 0.8;

impl Solver {
    /// The share of a body that the liquid held up in the last step.
    pub fn wetness(&self, body: usize, described: &Body, gravity: Vec3) -> f32 {
        described.borne_share(self.state.forces[body].linear, self.liquid.density, gravity)
    }

    /// `force_fields` are the forces on the liquid.
    pub fn step(
        &mut self,
        (scene, bodies): (&Scene, &mut Bodies),
        (dt, gravity, force_fields): (f32, Vec3, &[ForceField]),
        [before, after]: [&Drive; 2],
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        let described = &scene.bodies[..];
        let emitter_states = [&before.emitter_states[..], &after.emitter_states];
        let barriers = (described, self.liquid.barrier_cell());
        self.survey.is_fresh &= !self.walls.reshape(&before.morphs, barriers, cancel)?;
        self.dissolve(&before.changes, (described, bodies), cancel)?;
        self.survey(bodies, report)?;
        self.change(&before.changes, dt);
        self.state.errors =
            [self.state.errors[0] + f64::from(self.survey.density_error), self.state.errors[1] + 1.0];
        if self.survey.density_error > CRUSHED.max(2.0 * self.liquid.tolerance) {
            report.warn(Part::Liquid, "the liquid is squeezed by over a twentieth: bodies may be crushing it, or sources may overlap. The FLIP solver holds trapped liquid better");
        }

        let mut movers = Movers::new(self.scale, bodies, &after.poses, dt);
        let padding = wading::with_momenta(self.padding(described, bodies), bodies, dt * gravity);
        let drifters = self.drifters(described, bodies);
        let mut contacts = self.enlist(
            (described, bodies),
            &mut movers,
            (&padding, &drifters),
            (dt, gravity, after),
            cancel,
        )?;
        let starts = if drifters.is_empty() { Vec::new() } else { self.state.cloud.velocities.clone() };
        report.lap(Stage::Bodies);

        if self.settings.method == Method::Sph {
            let (iterations, _) =
                self.project((Goal::Divergence, dt), &mut movers, &mut Contacts::default(), cancel)?;
            report.pressure_iterations += iterations;
            self.kernels.lap(Stage::Divergence, report);
        }
        movers.release();
        let streams = self.supply.streams(
            &self.inflow_domain(emitter_states[1]),
            (emitter_states, dt),
            self.state.cloud.count(),
        );

        self.accelerate(dt, gravity, force_fields)?;
        self.steer(&streams);
        self.move_interiors(&movers);
        self.cohere(dt, &mut movers)?;
        self.survey.floes.stiffen(&self.state.cloud.positions, &mut self.state.cloud.velocities);
        self.kernels.lap(Stage::Forces, report);
        self.solve((dt, gravity), &mut movers, &mut contacts, report, cancel)?;

        let carried = self.carry((&drifters, &starts), (described, bodies), (dt, gravity));
        wading::attach(&mut movers.islands, &carried);
        movers.finish();
        let felt = |(body, mover): (&Body, &crate::coupling::Mover)| {
            movers.in_metres(mover.taken).times(if mover.gain > 0.0 {
                mover.gain / body.coupling_strength
            } else {
                1.0
            })
        };
        let mut impulses: Vec<Wrench> = described.iter().zip(&movers.all).map(felt).collect();
        [&padding, &carried].into_iter().for_each(|gauges| wading::note(&movers, gauges, &mut impulses));
        self.state.forces = impulses.into_iter().map(|impulse| impulse.times(dt.recip())).collect();
        self.state.grips = contacts.grips();
        bodies.step(dt, gravity, [before, after], &movers.islands, cancel)?;
        report.lap(Stage::Bodies);

        self.walls.reshape(&after.morphs, barriers, cancel)?;
        self.advect(dt, bodies, &movers);
        self.exchange((streams, emitter_states), (dt, scene.memory_budget), report)?;
        report.lap(Stage::Advection);
        if self.state.top_speed.is_finite() { Ok(()) } else { Err(Error::NotFinite(Part::Liquid)) }
    }

    /// Gives the movers the islands of the bodies that take part in this step, and finds their contacts.
    fn enlist(
        &self,
        (described, bodies): (&[Body], &Bodies),
        movers: &mut Movers,
        (padding, drifters): (&[(Gauge, Vec3)], &[Gauge]),
        (dt, gravity, after): (f32, Vec3, &Drive),
        cancel: &AtomicBool,
    ) -> Result<Contacts, Error> {
        let is_sph = self.settings.method == Method::Sph;
        let mut is_wet = vec![false; described.len() + 1];
        self.survey.wets.iter().for_each(|wet| is_wet[wet.body as usize] = true);
        let mut sampled = Vec::new();
        let mut others = Vec::new();
        for (index, body) in described.iter().enumerate().filter(|(index, _)| bodies.is_free(*index)) {
            let mover = &mut movers.all[index];
            mover.gain = self.waders[index].gain;
            mover.is_linked = is_sph && is_sampled(body);
            let is_pushed = (is_wet[index] && mover.gain > 0.0) || self.interiors.has(index);
            if mover.is_linked && (is_pushed || body.coupling_method == CouplingMethod::Monolithic) {
                sampled.push(index);
            } else if is_pushed || drifters.binary_search_by_key(&index, |gauge| gauge.body).is_ok() {
                others.push(index);
            }
        }
        let touches = self.hulls.touches(
            &mut sampled,
            (described, bodies, movers),
            (dt, dt * dt * gravity.length()),
            cancel,
        )?;
        let mut islands = bodies.joined(&[sampled, others].concat(), dt, gravity, &after.poses);
        wading::attach(&mut islands, padding);
        let units = movers.in_metres(Wrench { linear: Vec3::ONE, angular: Vec3::ONE });
        movers.join(islands, |body| {
            let Wrench { linear, angular } = self.state.forces[body].times(dt);
            Wrench { linear: linear / units.linear, angular: angular / units.angular }
        });
        Ok(Contacts::new(
            touches,
            &self.state.grips,
            movers,
            (dt, bodies.impact_speed() / self.scale.spacing),
        ))
    }

    /// Damping, gravity and the scene's forces.
    fn accelerate(&mut self, dt: f32, gravity: Vec3, force_fields: &[ForceField]) -> Result<(), Error> {
        let cloud = &mut self.state.cloud;
        let scale = self.scale;
        let kernel = self.kernel;
        let thin = if self.viscous_kernel.is_some() { 0.0 } else { self.stuffs[0].viscosity(0.0) };
        let tension = self.stuffs.iter().map(|stuff| stuff.tension).fold(0.0, f32::max);
        let viscosity = self.settings.damping * (9.81 / scale.spacing + tension).sqrt() + thin;
        let spread = kernel.over_lattice(|distance| (kernel.slope(distance) * distance).powi(2));
        let lightest = self.stuffs.iter().map(|stuff| stuff.mass).fold(1.0, f32::min);
        let damping = lightest
            * (dt * viscosity * 2.0 * kernel.dimensions() * (kernel.dimensions() + 2.0) / spread)
                .min(MOST_DAMPING);
        self.spare.resize(cloud.count(), Vec4::ZERO);
        // The particles of bodies have no velocities yet, and walls take no part in damping.
        if self.interiors.is_empty() {
            self.kernels.rub(Vectors::Gradients, false, &cloud.velocities, &mut self.spare)?;
        } else {
            let marked = cloud
                .velocities
                .iter()
                .zip(&cloud.tags)
                .map(|(own, tag)| own.with_w(if tag.body().is_none() { 1.0 } else { 1e-12 }));
            self.kernels.rub(Vectors::Gradients, true, &marked.collect::<Vec<_>>(), &mut self.spare)?;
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
    fn solve(
        &mut self,
        (dt, gravity): (f32, Vec3),
        movers: &mut Movers,
        contacts: &mut Contacts,
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        let typical =
            (self.scale.vector(gravity).length() * dt).max(0.002 * self.state.top_speed).max(1e-4 / dt);
        let slack = 10.0 * self.liquid.tolerance * typical;
        if self.settings.method != Method::Sph {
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
    fn advect(&mut self, dt: f32, bodies: &Bodies, movers: &Movers) {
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
