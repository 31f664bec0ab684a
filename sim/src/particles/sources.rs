//! Particles that come and go. Fills and inflows put them on an exact lattice.

use std::sync::atomic::AtomicBool;

use glam::{IVec3, Vec3};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::ParticleSolver;
use super::cloud::{BLOCK, MAX_COORDINATE, Tag};
use super::contacts::Contacts;
use super::pressure_system::Goal;
use super::samples::PoissonDisk;
use super::settings::SPACINGS_PER_CELL;
use crate::coupling::Movers;
use crate::cut_cells::Obstacle;
use crate::emit::{EmitterState, SpawnedParticle, SpawnedParticles, Stream, SupplyStep, fill, scatter};
use crate::error::Error;
use crate::geometry::{Bounds, Pose};
use crate::grid::Domain;
use crate::report::Report;
use crate::rigid::{Bodies, Motion};

/// In spacings: a stream adds no particle this near to another, since there is liquid there already.
const OCCUPIED: f32 = 0.8;
/// A metered particle must come, so one this near to another is moved aside.
const COINCIDENT: f32 = 0.3;
/// The inverse mass of a particle in a stream.
const STREAM_INVERSE_MASS: f32 = 0.05;
/// The most passes that move a fill's particles apart.
const MAX_RELAXATIONS: u32 = 40;
/// A particle that only starts too near a wall has left it after this many of those passes.
const RELAXATIONS_TO_ESCAPE: u32 = 6;
/// A fill counts as relaxed once no particle has this excess of density.
const RELAXED_EXCESS: f32 = 0.01;
/// In spacings: the farthest that one pass of it moves a particle.
const MAX_RELAXATION_MOVE: f32 = 0.2;
/// In cells of the lattice: the room around the emitters or the particles where there is no tank.
const DOMAIN_MARGIN: f32 = 4.0;

impl ParticleSolver {
    pub(super) fn obstacles(&self) -> Vec<Obstacle> {
        let placed = self.solids.walls.placed.iter();
        placed
            .map(|(body, barrier)| Obstacle {
                sheet: barrier.sheet.clone(),
                ..Obstacle::at_rest(*body, Motion::Static, barrier.solid.clone())
            })
            .collect()
    }

    /// The tank's grid; or with no tank, a part of the same lattice of tiles that holds `bounds`.
    pub(super) fn domain_around(&self, bounds: impl FnOnce() -> Bounds) -> Domain {
        let domain = self.liquid.lattice();
        let Some(bounds) = (!self.liquid.has_tank).then(bounds).filter(|bounds| !bounds.is_empty()) else {
            return domain;
        };
        let tile = domain.tile_size().as_vec3();
        let bounds = bounds.grown(DOMAIN_MARGIN * domain.cell());
        let mut low = (domain.local(bounds.min) / tile).floor();
        let mut high = (domain.local(bounds.max) / tile).ceil();
        if domain.is_flat() {
            low.z = 0.0;
            high.z = 1.0;
        }
        Domain { origin: domain.world(low * tile), extent: (high - low) * tile, ..domain }
    }

    pub(super) fn inflow_domain(&self, emitter_states: &[EmitterState]) -> Domain {
        let reached = self
            .liquid
            .inflows
            .iter()
            .zip(emitter_states)
            .map(|(inflow, state)| inflow.shape.bounds().moved(state.pose));
        self.domain_around(|| reached.fold(Bounds::EMPTY, |all, bounds| all.union(bounds)))
    }

    /// Each spawned particle with its position in the solver's units.
    fn arrivals(
        &self,
        domain: Domain,
        spawned: Vec<SpawnedParticles>,
    ) -> impl Iterator<Item = (Vec3, SpawnedParticle)> + use<> {
        let scale = self.scale;
        let shift = self.scale.local(domain.origin).round();
        spawned.into_iter().flat_map(move |(key, particles)| {
            particles.into_iter().map(move |particle| {
                let cells = domain.corner(key) + particle.position;
                (scale.in_plane(shift + SPACINGS_PER_CELL * cells), particle)
            })
        })
    }

    fn admit(&mut self, position: Vec3, new_particle: SpawnedParticle) {
        let source = usize::from(new_particle.source);
        let tag = Tag {
            source: source as u32,
            temperature: self.liquid.materials[source].temperature,
            ..Tag::default()
        };
        self.state.spawn(position, SPACINGS_PER_CELL * new_particle.velocity, tag);
        self.state.ledger.emitted += self.liquid.particle_volume();
    }

    /// Adds the liquid that is there at the start. Where a lattice does not fit its walls, particles are moved apart
    /// without gaining speed.
    pub fn fill(&mut self, bodies: &Bodies, cancel: &AtomicBool) -> Result<(), Error> {
        self.solids.walls.place(bodies);
        for (position, new_particle) in
            self.arrivals(self.liquid.lattice(), fill(&self.liquid.seeding(), &self.obstacles(), cancel)?)
        {
            self.admit(position, new_particle);
        }
        let mut movers = Movers::still(self.scale, self.solids.gains.len());
        for pass in 0..MAX_RELAXATIONS {
            self.update_neighbourhood(bodies, &mut Report::default())?;
            if pass >= RELAXATIONS_TO_ESCAPE {
                self.drop_crushed();
                self.update_neighbourhood(bodies, &mut Report::default())?;
            }
            let mut particles = self.neighbourhood.excesses.iter().zip(&self.state.cloud.tags);
            if particles.all(|(&excess, tag)| excess < RELAXED_EXCESS || tag.body().is_some()) {
                break;
            }
            let still = vec![glam::Vec4::ZERO; self.state.cloud.count()];
            let velocities = std::mem::replace(&mut self.state.cloud.velocities, still);
            self.project(Goal::Density, 1.0, &mut movers, &mut Contacts::default(), cancel)?;
            let cloud = &mut self.state.cloud;
            let moves = std::mem::replace(&mut cloud.velocities, velocities);
            let departure = self.solids.walls.departure(cloud);
            for (position, shift) in cloud.positions.iter_mut().zip(moves) {
                *position += shift.clamp_length_max(MAX_RELAXATION_MOVE);
            }
            let velocities = cloud.velocities.clone();
            self.solids.walls.confine(cloud, &departure, |_| true, |_, _| Vec3::ZERO);
            cloud.velocities = velocities;
            self.neighbourhood.is_fresh = false;
        }
        self.state.top_speed = self.state.cloud.top_speed();
        Ok(())
    }

    /// Takes back the particles of a fill that walls alone put over their density, as in a slit under a body. No pressure
    /// could relieve them, and trying would shorten every step.
    fn drop_crushed(&mut self) {
        let cloud = &mut self.state.cloud;
        let rest = self.kernel.rest();
        let walls = self.neighbourhood.wall_neighbours.chunk_by(|a, b| a.particle == b.particle);
        let crushed = walls.filter(|walls| walls.iter().map(|wall| wall.weight).sum::<f32>() > rest);
        let ids: FxHashSet<u32> = crushed.map(|walls| cloud.tags[walls[0].particle as usize].id).collect();
        if !ids.is_empty() {
            let gone = cloud.retain(|_, tag| tag.body().is_some() || !ids.contains(&tag.id));
            self.state.ledger.emitted -= gone as f64 * self.liquid.particle_volume();
            self.neighbourhood.is_fresh = false;
        }
    }

    /// Gives each stream's velocity to the particles inside it. In one that emits they count as heavier for the step, or
    /// the liquid ahead would hold them back and it would give too little.
    pub(super) fn impose_streams(&mut self, streams: &[Stream]) {
        let cloud = &mut self.state.cloud;
        let scale = self.scale;
        for stream in streams {
            let particles =
                cloud.velocities.par_iter_mut().zip(&cloud.positions).zip(&cloud.tags).with_min_len(BLOCK);
            particles.zip(&mut self.neighbourhood.system.gradients).for_each(
                |(((velocity, position), tag), gradient)| {
                    let point = scale.world(position.truncate());
                    if tag.solid == 0
                        && stream.shape().bounds.contains(point)
                        && stream.shape().distance(point) < 0.0
                    {
                        *velocity = (SPACINGS_PER_CELL * stream.velocity).extend(0.0);
                        if stream.emits {
                            gradient.w = gradient.w.min(STREAM_INVERSE_MASS);
                        }
                    }
                },
            );
        }
    }

    /// Adds and removes particles at the end of a step.
    pub(super) fn emit_and_drain(
        &mut self,
        streams: Vec<Stream>,
        emitter_states: [&[EmitterState]; 2],
        tank_motion: Pose,
        dt: f32,
        report: &mut Report,
    ) -> Result<(), Error> {
        let domain = self.inflow_domain(emitter_states[1]);
        let obstacles = self.obstacles();
        let scale = self.scale;
        let count = self.state.cloud.count();
        let volume = self.liquid.particle_volume();
        let step = SupplyStep { domain: &domain, states: emitter_states, dt, count };
        let traffic = self.supply.traffic(step, &obstacles, streams, report)?;
        let streamed = traffic
            .streams
            .iter()
            .filter(|stream| stream.emits)
            .map(|stream| stream.emit(&domain, &obstacles, 0.0));
        for (spawned, is_metered) in streamed.map(|spawned| (spawned, false)).chain([(traffic.spawned, true)])
        {
            let arrivals: Vec<_> = self.arrivals(domain, spawned).collect();
            let region = Bounds::around(arrivals.iter().map(|(position, _)| *position)).grown(OCCUPIED);
            let mut disks = PoissonDisk::new(if is_metered { COINCIDENT } else { OCCUPIED });
            let present = self
                .state
                .cloud
                .positions
                .iter()
                .map(|position| position.truncate())
                .filter(|_| !arrivals.is_empty());
            present.filter(|&position| region.contains(position)).for_each(|position| disks.insert(position));
            for (number, (position, new_particle)) in arrivals.into_iter().enumerate() {
                if disks.admit(position) {
                    self.admit(position, new_particle);
                } else if is_metered {
                    let aside = scatter(IVec3::new(number as i32, count as i32, 0), self.liquid.seed) - 0.5;
                    self.admit(position + 0.5 * scale.in_plane(aside).normalize_or_zero(), new_particle);
                }
            }
        }
        self.supply.afford(self.state.cloud.count())?;

        for sink in traffic.sinks.into_iter().chain(self.supply.carried_exits(tank_motion)) {
            let is_outside =
                |point: Vec3| !sink.solid.bounds.contains(point) || sink.solid.distance(point) > 0.0;
            let gone = self.state.cloud.retain(|position, _| is_outside(scale.world(position)));
            let ledger = &mut self.state.ledger;
            *(if sink.is_exit { &mut ledger.escaped } else { &mut ledger.drained }) += gone as f64 * volume;
        }
        let mut room = Bounds::new(Vec3::splat(-MAX_COORDINATE), Vec3::splat(MAX_COORDINATE));
        let size = scale.local(self.liquid.tank.max);
        for axis in (0..self.kernel.dimensions() as usize).filter(|_| self.liquid.has_tank) {
            let [low, high] = self.liquid.open_sides[axis];
            room.min[axis] = if low { 0.0 } else { -MAX_COORDINATE };
            room.max[axis] = if high { size[axis] } else { MAX_COORDINATE };
        }
        self.state.ledger.escaped +=
            self.state.cloud.retain(|position, _| room.contains(position)) as f64 * volume;
        Ok(())
    }
}
