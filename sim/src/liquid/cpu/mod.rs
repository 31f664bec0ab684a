//! The stages of a step on the thread pool.

mod flow;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use flow::FieldCapture;
use glam::Vec3;

use super::advect::{push_out, remove};
use super::backend::{Backend, Margin, PendingParticles, Removed, Statistics, Step, Wetting, margins};
use super::extrapolate::Update;
use super::impulse::Gauge;
use super::projection::{Projection, ProjectionInput};
use super::to_particles::Flow;
use super::{Faces, Liquid, Transfer, forces};
use crate::constants::{
    CORRECTION_ITERATIONS, CORRECTION_TOLERANCE, FULL_AGE, MIN_THETA, REDISTRIBUTION_PASSES,
};
use crate::coupling::{MobilityBlock, SolveResult};
use crate::crew::{self, Schedule};
use crate::cut_cells::{Boundary, Obstacle, StaticCuts};
use crate::emit::Stream;
use crate::emit::Traffic;
use crate::error::{Error, check_cancel};
use crate::forces::ForceField;
use crate::grid::{Domain, Field, Limits, Tiles, keys_between};

use crate::markers::Occupancy;
use crate::markers::particles::{GAUGE, Particles, VELOCITY};
use crate::markers::pressure_map::PressureMap;
use crate::markers::to_grid::{splat_all, splat_density, splat_vector};
use crate::markers::{HeldLiquid, LiquidFrame};
use crate::report::{Report, Stage};
use crate::simd::floats_mut;

/// The tolerance and the most iterations of the volume correction's solve.
const CORRECTION_LIMITS: Limits =
    Limits { tolerance: CORRECTION_TOLERANCE, most_iterations: CORRECTION_ITERATIONS };

pub struct CpuBackend {
    settings: Liquid,
    domain: Domain,
    budget: u64,
    static_cuts: StaticCuts,
    /// Shared with a checkpoint that has yet to be written.
    particles: Arc<Particles>,
    projection: Option<Projection>,
    flow: Option<Flow>,
    gauge: Option<Gauge>,
    /// Of the last step before a frame.
    pressure: PressureMap,
    /// If this is set, each step copies its fields into it.
    pub capture: Option<FieldCapture>,
}

impl CpuBackend {
    pub fn new(settings: &Liquid, budget: u64) -> Self {
        Self {
            settings: settings.clone(),
            domain: settings.domain(),
            budget,
            static_cuts: StaticCuts::default(),
            particles: Arc::new(Particles::new(settings.channels())),
            projection: None,
            flow: None,
            gauge: None,
            pressure: PressureMap::default(),
            capture: None,
        }
    }

    /// The tiles that the particles reach, and the margins of the bodies near them.
    fn allocate(&self, obstacles: &[Obstacle], report: &mut Report) -> Result<Tiles, Error> {
        let domain = &self.domain;
        let particles = &self.particles;
        let [below, above] = self.settings.reach();
        let mut keys = particles.tiles_near(domain.tile_size(), domain.last_tile(), below, above);
        for Margin { watched: (first, last), wanted } in margins(domain, obstacles) {
            if particles
                .buckets()
                .iter()
                .any(|bucket| first.cmple(bucket.key).all() && bucket.key.cmple(last).all())
            {
                keys.extend(keys_between(wanted));
            }
        }
        let tiles = Tiles::new(keys, domain.tile_size().z as usize);
        self.afford(particles.count(), tiles.count() * tiles.cells_per_tile())?;
        report.lap(Stage::Binning);
        Ok(tiles)
    }

    fn occupy(
        &mut self,
        tiles: Tiles,
        density: Field,
        obstacles: &[Obstacle],
        report: &mut Report,
    ) -> Occupancy {
        report.lap(Stage::ToGrid);
        let boundary = Boundary::new(&self.domain, &tiles, obstacles, &mut self.static_cuts);
        report.lap(Stage::CutCells);
        let occupancy = Occupancy::new(tiles, density, boundary);
        report.lap(Stage::LevelSet);
        occupancy
    }

    fn projection(&self) -> &Projection {
        self.projection.as_ref().expect("assembling comes first")
    }

    fn afford(&self, particles: usize, cells: usize) -> Result<(), Error> {
        self.settings.afford(particles, cells, self.budget)
    }
}

impl Backend for CpuBackend {
    fn uses_threads(&self) -> bool {
        true
    }

    fn load(&mut self, particles: Particles, _: &[Obstacle], _: &AtomicBool) -> Result<(), Error> {
        self.particles = Arc::new(particles);
        self.pressure = PressureMap::default();
        Ok(())
    }

    fn statistics(&self) -> Statistics {
        Statistics { count: self.particles.count(), top_speed: self.particles.top_speed() }
    }

    fn limit_speed(&mut self, limit: f32) -> Result<(), Error> {
        Arc::make_mut(&mut self.particles).limit_speed(limit);
        Ok(())
    }

    fn apply_forces(
        &mut self,
        force_fields: &[ForceField],
        span: f32,
        obstacles: &[Obstacle],
        report: &mut Report,
    ) -> Result<(), Error> {
        let mut occupancy = None;
        if force_fields.iter().any(ForceField::is_wind) {
            let tiles = self.allocate(obstacles, report)?;
            let density = splat_density(&self.particles, &self.domain, &tiles);
            occupancy = Some(self.occupy(tiles, density, obstacles, report));
        }
        forces::apply_forces(
            &self.settings,
            Arc::make_mut(&mut self.particles),
            force_fields,
            span,
            occupancy.as_ref(),
        );
        report.lap(Stage::Forces);
        Ok(())
    }

    fn assemble(
        &mut self,
        step: Step,
        obstacles: &[Obstacle],
        streams: &[Stream],
        sample_points: &[Vec3],
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<Wetting, Error> {
        let tiles = self.allocate(obstacles, report)?;
        let (velocity, density) = splat_all(&self.particles, &self.domain, &tiles);
        check_cancel(cancel)?;
        let occupancy = self.occupy(tiles, density, obstacles, report);
        check_cancel(cancel)?;
        let wetness = sample_points.iter().map(|&point| occupancy.wetness(&self.domain, point)).collect();
        if let Transfer::Impulse { blend, .. } = self.settings.transfer {
            let carried = splat_vector(&self.particles, &self.domain, &occupancy.tiles, GAUGE);
            self.gauge =
                Some(Gauge::new(&self.settings, blend, &occupancy, carried, &velocity, step, cancel)?);
        }
        let without_rigid_fluid =
            Boundary::without_rigid_fluid(&self.domain, &occupancy.tiles, obstacles, &mut self.static_cuts);
        let projection = Projection::new(ProjectionInput {
            liquid: &self.settings,
            particles: &self.particles,
            occupancy,
            without_rigid_fluid,
            velocity,
            impulse_velocity: self.gauge.as_ref().map(|gauge| &gauge.solenoidal),
            step,
            obstacles,
            streams,
        });
        report.lap(Stage::Pressure);
        Ok(Wetting { are_wet: self.projection.insert(projection).are_wet(), wetness })
    }

    fn solve(
        &mut self,
        obstacles: &[Obstacle],
        blocks: &[MobilityBlock],
        tolerance: f32,
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<SolveResult, Error> {
        if !blocks.is_empty() {
            report.lap(Stage::Bodies);
        }
        let projection = self.projection.as_mut().expect("assembling comes first");
        let result = projection.solve(obstacles, blocks, tolerance, report, cancel)?;
        report.lap(Stage::Pressure);
        Ok(result)
    }

    fn flow_at(&self, point: Vec3) -> Result<[Vec3; 2], Error> {
        Ok(self.projection().flow_at(point))
    }

    fn finish(
        &mut self,
        obstacles: &[Obstacle],
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        let solved = self.projection.take().expect("assembling comes first");
        if solved.step.ends_frame {
            let keys = solved.constraints.occupancy.tiles.keys();
            self.pressure = PressureMap::new(
                &self.settings.domain(),
                self.settings.density,
                solved.step.span,
                keys,
                solved.pressure().values(),
            );
        }
        let gauge = self.gauge.take().map(|gauge| gauge.update(&solved));
        let flow = match &solved.liquid_only {
            Some(liquid) => {
                let flow = self.flow_around_rigid_fluid(&solved, liquid, obstacles, cancel)?;
                report.lap(Stage::VolumeCorrection);
                flow
            }
            None => self.flow(solved, obstacles, report, cancel)?,
        };
        self.flow = Some(Flow { gauge, ..flow });
        report.lap(Stage::ToParticles);
        Ok(())
    }

    fn advect(
        &mut self,
        obstacles: &[Obstacle],
        traffic: &Traffic,
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<Removed, Error> {
        let domain = self.domain;
        let flow = self.flow.take().expect("a projection comes first");
        let materials = self.settings.viscosities();
        let work_order = self.particles.work_order();
        let moved: Vec<Result<Removed, Error>> = crew::map_with(
            Arc::make_mut(&mut self.particles).buckets_mut(),
            Schedule::listed(&work_order, 1),
            || (bytemuck::zeroed_box(), Vec::new()),
            |(blocks, starts), _, (bucket, data)| {
                starts.clear();
                if !obstacles.is_empty() {
                    starts.extend_from_slice(&data[..VELOCITY * bucket.lanes()]);
                }
                flow.transfer_and_advect(&domain, bucket, data, blocks);
                if !obstacles.is_empty() {
                    push_out(&domain, obstacles, flow.dt, bucket, starts, data);
                }
                traffic.streams.iter().for_each(|stream| stream.steer(&domain, bucket, data));
                let tags = bucket.tags(data);
                for tag in &mut floats_mut(data)[tags] {
                    *tag =
                        (*tag + FULL_AGE * flow.dt * materials[*tag as usize][2]).min(tag.floor() + FULL_AGE);
                }
                check_cancel(cancel)?;
                Ok(if traffic.sinks.is_empty() {
                    Removed::default()
                } else {
                    remove(&domain, &traffic.sinks, bucket, data)
                })
            },
        );
        let mut removed = Removed::default();
        for in_bucket in moved {
            let Removed { drained, escaped } = in_bucket?;
            removed.drained += drained;
            removed.escaped += escaped;
        }
        drop(flow);
        report.lap(Stage::ToParticles);
        let spawned = traffic.emit(&self.settings, self.particles.count(), self.budget, obstacles)?;
        if !(traffic.streams.is_empty() && traffic.spawned.is_empty() && traffic.sinks.is_empty()) {
            report.lap(Stage::Emission);
        }
        self.particles = Arc::new(self.particles.resorted(domain.tile_size(), &spawned));
        report.lap(Stage::Binning);
        Ok(removed)
    }

    fn redistribute(
        &mut self,
        enough: f64,
        obstacles: &[Obstacle],
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<bool, Error> {
        for _ in 0..REDISTRIBUTION_PASSES {
            let tiles = self.allocate(obstacles, report)?;
            let density = splat_density(&self.particles, &self.domain, &tiles);
            let occupancy = self.occupy(tiles, density, obstacles, report);
            if occupancy.volume() >= enough {
                return Ok(true);
            }
            let Occupancy { tiles, boundary, level, .. } = &occupancy;
            let faces = Faces::new(tiles, boundary, level, MIN_THETA);
            let density_error = occupancy.density_error(self.settings.volume_correction);
            let still = std::array::from_fn(|_| Field::zeros(tiles));
            let (correction, _) =
                faces.liquid_alone(tiles, level).solve(tiles, density_error, CORRECTION_LIMITS, cancel)?;
            report.lap(Stage::VolumeCorrection);
            let update = Update {
                inverse_theta: &faces.inverse_theta,
                velocity: &still,
                intermediate: None,
                pressure: &still[0],
                correction: &correction,
                step: Step::REDISTRIBUTION,
            };
            self.flow = Some(update.flow(&self.domain, &occupancy, obstacles));
            self.advect(obstacles, &Traffic::default(), report, cancel)?;
        }
        Ok(false)
    }

    fn digest(&self, digest: &mut dyn FnMut(&[u8])) {
        for bucket in self.particles.buckets() {
            digest(bytemuck::bytes_of(&bucket.key.extend(bucket.count as i32)));
        }
        digest(self.particles.bytes());
    }

    fn particles(&mut self) -> Result<PendingParticles, Error> {
        let particles = self.particles.clone();
        Ok(Box::new(move || Ok(particles)))
    }

    fn frame(&mut self) -> Result<Arc<dyn HeldLiquid>, Error> {
        let frame = LiquidFrame::new(self.domain, &self.particles, self.pressure.clone());
        Ok(Arc::new(frame.with_ids(self.particles.ids().0)))
    }
}
