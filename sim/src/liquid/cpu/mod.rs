//! The stages of a step on the thread pool.

mod flow;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use flow::FieldCapture;
use glam::Vec3;

use super::advect::{push_out, remove};
use super::air::GridCells;
use super::backend::{
    Assembly, Backend, Margin, Moments, PendingParticles, PlanAir, Removed, Statistics, Step, TileRange,
    Wetting, margins,
};
use super::extrapolate::Update;
use super::impulse::Gauge;
use super::openings::Openings;
use super::projection::{Projection, ProjectionInput};
use super::to_particles::Flow;
use super::{Faces, Liquid, Transfer, densities, forces, roughness, walls};
use crate::constants::{
    CORRECTION_ITERATIONS, CORRECTION_TOLERANCE, FULL_AGE, MIN_THETA, REDISTRIBUTION_PASSES,
};
use crate::coupling::{MobilityBlock, SolveResult};
use crate::crew::{self, Schedule};
use crate::cut_cells::{Boundary, Obstacle, StaticCuts};
use crate::emit::Traffic;
use crate::error::{Error, check_cancel};
use crate::forces::ForceField;
use crate::grid::{Domain, Field, Limits, Tiles, keys_between};

use crate::markers::Occupancy;
use crate::markers::particles::{GAUGE, Particles, VELOCITY};
use crate::markers::pressure_record::PressureRecord;
use crate::markers::to_grid::{Splat, ToGrid};
use crate::markers::{HeldLiquid, LiquidFrame};
use crate::report::{Report, Stage};
use crate::rigid::Wrench;
use crate::simd::floats_mut;
use crate::walls::{Parting, Sidings, StaticPartings};

/// The tolerance and the most iterations of the volume correction's solve.
const CORRECTION_LIMITS: Limits =
    Limits { tolerance: CORRECTION_TOLERANCE, most_iterations: CORRECTION_ITERATIONS };

pub struct CpuBackend {
    settings: Liquid,
    domain: Domain,
    budget: u64,
    static_cuts: StaticCuts,
    static_partings: StaticPartings,
    /// The thin walls on the latest tiles, until the boundary takes them.
    parting: Parting,
    /// As of the latest tiles.
    sidings: Sidings,
    has_thin_walls: bool,
    reserved: Vec<TileRange>,
    /// Shared with a checkpoint that has yet to be written.
    particles: Arc<Particles>,
    projection: Option<Projection>,
    /// What the particles weigh on the faces, in a step that has bodies.
    face_masses: Option<[Field; 3]>,
    flow: Option<Flow>,
    gauge: Option<Gauge>,
    pressure: PressureRecord,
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
            static_partings: StaticPartings::default(),
            parting: Parting::default(),
            sidings: Sidings::default(),
            has_thin_walls: false,
            reserved: Vec::new(),
            particles: Arc::new(Particles::new(settings.channels())),
            projection: None,
            face_masses: None,
            flow: None,
            gauge: None,
            pressure: PressureRecord::default(),
            capture: None,
        }
    }

    /// The tiles that the particles reach, and the margins of the bodies near them. Also finds what thin walls part on those.
    fn allocate(&mut self, obstacles: &[Obstacle], report: &mut Report) -> Result<Tiles, Error> {
        let domain = &self.domain;
        let particles = &self.particles;
        let [below, above] = self.settings.reach();
        let mut keys = particles.tiles_near(domain.tile_size(), domain.last_tile(), below, above);
        for Margin { watched: (first, last), wanted } in margins(domain, obstacles, &self.reserved) {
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
        self.parting = Parting::new(domain, &tiles, obstacles, &mut self.static_partings);
        self.sidings = Sidings::new(domain, &tiles, &self.parting, obstacles, particles);
        if !self.parting.is_empty() {
            report.lap(Stage::CutCells);
        }
        Ok(tiles)
    }

    fn to_grid<'a>(&'a self, tiles: &'a Tiles) -> ToGrid<'a> {
        ToGrid { particles: &self.particles, domain: &self.domain, tiles, sidings: &self.sidings }
    }

    fn occupy(
        &mut self,
        tiles: Tiles,
        mut density: Field,
        obstacles: &[Obstacle],
        openings: &Openings,
        report: &mut Report,
    ) -> Occupancy {
        report.lap(Stage::ToGrid);
        let boundary = Boundary::new(&self.domain, &tiles, obstacles, &mut self.static_cuts);
        let boundary = boundary.parted(&self.domain, &tiles, std::mem::take(&mut self.parting));
        report.lap(Stage::CutCells);
        openings.empty_drains(&self.domain, &tiles, &boundary, &mut density);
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

    fn load(&mut self, particles: Particles, obstacles: &[Obstacle], _: &AtomicBool) -> Result<(), Error> {
        self.has_thin_walls = obstacles.iter().any(|obstacle| obstacle.sheet.is_some());
        self.particles = Arc::new(particles);
        self.pressure = PressureRecord::default();
        Ok(())
    }

    fn statistics(&self) -> Statistics {
        Statistics { count: self.particles.count(), top_speed: self.particles.top_speed() }
    }

    fn moments(&mut self, _: &AtomicBool) -> Result<Moments, Error> {
        if let Some(densities) = self.settings.relative_densities() {
            return Ok(densities::moments(&self.particles, &densities, &self.domain));
        }
        let (position, speed_squared) = self.particles.moments(self.domain.tile_size());
        Ok(Moments { mass: self.particles.count() as f64, position, speed_squared })
    }

    fn reserve(&mut self, ranges: &[TileRange]) {
        self.reserved = ranges.to_vec();
    }

    fn drag_on_walls(&mut self, obstacles: &[Obstacle], span: f32) -> Result<Vec<Wrench>, Error> {
        Ok(roughness::drag(&self.settings, Arc::make_mut(&mut self.particles), obstacles, span))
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
            let density = self.to_grid(&tiles).density();
            occupancy = Some(self.occupy(tiles, density, obstacles, &Openings::default(), report));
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
        assembly: Assembly,
        plan_air: &mut PlanAir,
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<Wetting, Error> {
        let Assembly { step, obstacles, openings, sample_points } = assembly;
        let tiles = self.allocate(obstacles, report)?;
        let (velocity, face_density, density) = match self.settings.relative_densities() {
            Some(densities) => {
                let [velocity, face_density] = densities::splat(self.to_grid(&tiles), &densities);
                (velocity, Some(face_density), self.to_grid(&tiles).density())
            }
            None => {
                let Splat { velocity, face_masses, density } = self.to_grid(&tiles).all();
                self.face_masses = (!obstacles.is_empty()).then_some(face_masses);
                (velocity, None, density)
            }
        };
        check_cancel(cancel)?;
        let mut occupancy = self.occupy(tiles, density, obstacles, openings, report);
        if let Some(capture) = &mut self.capture {
            capture.fields.insert("volume_fraction", vec![occupancy.level.volume_fraction.values().to_vec()]);
        }
        let cells = GridCells::of(&occupancy);
        let air = plan_air(&cells, &mut |cells| Ok(occupancy.vacancies(cells)))?;
        occupancy.fill_voids(&air.voids);
        report.lap(Stage::Air);
        check_cancel(cancel)?;
        let wetness = sample_points.iter().map(|&point| occupancy.wetness(&self.domain, point)).collect();
        if let Transfer::Impulse { blend, .. } = self.settings.transfer {
            let carried = self.to_grid(&occupancy.tiles).vector(GAUGE);
            self.gauge = Some(Gauge::new(
                &self.settings,
                blend,
                &occupancy,
                carried,
                face_density.as_ref(),
                step,
                cancel,
            )?);
        }
        let mut attached = walls::attached_liquid(&occupancy, obstacles, &air.separable);
        let without_rigid_fluid =
            Boundary::without_rigid_fluid(&self.domain, &occupancy.tiles, obstacles, &mut self.static_cuts);
        let projection = Projection::new(ProjectionInput {
            liquid: &self.settings,
            particles: &self.particles,
            occupancy,
            without_rigid_fluid,
            velocity,
            impulse_velocity: self.gauge.as_ref().map(|gauge| &gauge.solenoidal),
            density: face_density,
            assembly,
            air,
        });
        attached.extend(projection.friction.attached());
        report.lap(Stage::Pressure);
        Ok(Wetting { are_wet: self.projection.insert(projection).are_wet(), wetness, attached })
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
        let mut solved = self.projection.take().expect("assembling comes first");
        solved.add_wall_motion(obstacles);
        solved.record_pressure(&self.settings, &mut self.pressure);
        let gauge = self.gauge.take().map(|gauge| gauge.update(&solved));
        let flow = match &solved.liquid_only {
            Some(liquid) => {
                let flow = self.flow_around_rigid_fluid(&solved, liquid, obstacles, cancel)?;
                report.lap(Stage::VolumeCorrection);
                flow
            }
            None => self.flow(solved, obstacles, report, cancel)?,
        };
        self.face_masses = None;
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
        let sidings = std::mem::take(&mut self.sidings);
        self.has_thin_walls = obstacles.iter().any(|obstacle| obstacle.sheet.is_some());
        let materials = self.settings.viscosities();
        let work_order = self.particles.work_order();
        let moved: Vec<Result<Removed, Error>> = crew::map_with(
            Arc::make_mut(&mut self.particles).buckets_mut(),
            Schedule::listed(&work_order, 1),
            || (bytemuck::zeroed_box(), Vec::new()),
            |(blocks, starts), index, (bucket, data)| {
                starts.clear();
                if !obstacles.is_empty() {
                    starts.extend_from_slice(&data[..VELOCITY * bucket.lanes()]);
                }
                let sided = flow.move_sided(&domain, bucket, data, sidings.of_bucket(index));
                flow.transfer_and_advect(&domain, bucket, data, blocks);
                sided.iter().for_each(|moved| moved.write(bucket, data));
                if !obstacles.is_empty() {
                    push_out(&domain, obstacles, flow.dt, bucket, starts, data);
                    walls::keep_sides(&domain, obstacles, flow.dt, bucket, starts, data);
                }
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
            let density = self.to_grid(&tiles).density();
            let occupancy = self.occupy(tiles, density, obstacles, &Openings::default(), report);
            if occupancy.volume() >= enough {
                return Ok(true);
            }
            let Occupancy { tiles, boundary, level, .. } = &occupancy;
            let faces = Faces::new(tiles, boundary, level, MIN_THETA);
            let density_error = occupancy.density_error(self.settings.volume_correction);
            let still = std::array::from_fn(|_| Field::zeros(tiles));
            let update = Update {
                faces: &faces,
                velocity: &still,
                intermediate: None,
                pressure: &still[0],
                masses: None,
                step: Step::REDISTRIBUTION,
                is_impulse: self.is_impulse(),
            };
            self.flow = Some(update.flow(&self.domain, &occupancy, obstacles, density_error, |excess| {
                let (correction, _) =
                    faces.liquid_alone(tiles, level).solve(tiles, excess, CORRECTION_LIMITS, cancel)?;
                report.lap(Stage::VolumeCorrection);
                Ok(correction)
            })?);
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
        let frame = LiquidFrame::new(self.domain, &self.particles, self.pressure.map.clone());
        Ok(Arc::new(frame.with_ids(self.particles.ids().0).with_thin_walls(self.has_thin_walls)))
    }
}
