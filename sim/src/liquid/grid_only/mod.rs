//! The level-set liquid, which has no particles (Foster and Fedkiw 2001). It shares FLIP's projection, and so
//! its bodies, viscosity and surface tension.

mod band;
mod markers;
mod reinitialise;
mod sampling;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use band::SavedBand;
use band::{BAND, Band, volume_fraction};
use glam::{IVec3, Vec3};

use super::air::GridCells;
use super::backend::{
    Assembly, Backend, Moments, PendingParticles, PlanAir, Removed, Statistics, TileRange, Wetting, margins,
};
use super::extrapolate::slide_along_solids;
use super::forces::windage;
use super::projection::{Projection, ProjectionInput};
use super::{HeldLiquid, Liquid, LiquidFrame};
use crate::coupling::{MobilityBlock, SolveResult};
use crate::cut_cells::{Boundary, Obstacle, StaticCuts};
use crate::emit::Stream;
use crate::emit::{Sink, Traffic};
use crate::error::Error;
use crate::forces::{ForceField, Pull};
use crate::geometry::Solid;
use crate::grid::{Domain, Field, Tiles, keys_between};
use crate::markers::pressure_record::PressureRecord;
use crate::markers::to_grid::{Splat, ToGrid};
use crate::markers::{Occupancy, Particles};
use crate::report::{Report, Stage};

/// In cells beyond the liquid: all that curvature and cubics read.
const REACH: f32 = BAND + 1.0;
/// In cells: how far into the air forces act.
const FORCE_REACH: f32 = 2.0;

pub(crate) struct LevelSetBackend {
    settings: Liquid,
    domain: Domain,
    budget: u64,
    static_cuts: StaticCuts,
    reserved: Vec<TileRange>,
    band: Band,
    /// The cells that the liquid should fill.
    volume: f64,
    top_speed: f32,
    projection: Option<Projection>,
    dt: f32,
    /// Where the last step left them, for a frame to keep clear of.
    obstacles: Vec<Obstacle>,
    pressure: PressureRecord,
}

impl LevelSetBackend {
    pub fn new(settings: &Liquid, budget: u64) -> Self {
        Self {
            settings: settings.clone(),
            domain: settings.domain(),
            budget,
            static_cuts: StaticCuts::default(),
            reserved: Vec::new(),
            band: Band::empty(&settings.domain()),
            volume: 0.0,
            top_speed: 0.0,
            projection: None,
            dt: 0.0,
            obstacles: Vec::new(),
            pressure: PressureRecord::default(),
        }
    }

    /// Keeps the tiles within `reach` of the liquid, and has `more` too.
    fn retile(&mut self, reach: f32, more: impl IntoIterator<Item = IVec3>) -> Result<(), Error> {
        let keys = self.band.keys_near(&self.domain, reach).into_iter().chain(more).collect();
        let tiles = Tiles::new(keys, self.band.tiles.depth());
        self.settings.afford(self.statistics().count, tiles.count() * tiles.cells_per_tile(), self.budget)?;
        self.band = self.band.retiled(tiles);
        Ok(())
    }

    fn boundary(&mut self, obstacles: &[Obstacle]) -> Boundary {
        Boundary::new(&self.domain, &self.band.tiles, obstacles, &mut self.static_cuts)
    }

    /// The cells near a solid, each with its centre.
    fn cells_near(&self, solid: &Solid) -> Vec<(usize, Vec3)> {
        let tiles = &self.band.tiles;
        let bounds = solid.bounds.grown(BAND * self.domain.cell());
        let found = self.domain.tiles_in(bounds).filter_map(|key| tiles.find(key));
        found
            .flat_map(|tile| tiles.cells_of(tile))
            .map(|cell| (cell, tiles.coordinates(cell).as_vec3() + 0.5))
            .collect()
    }

    fn steer(&mut self, stream: &Stream) {
        for (cell, centre) in self.cells_near(stream.shape()) {
            for axis in (0..3).filter(|&axis| self.domain.has_face(centre.as_ivec3(), axis)) {
                if stream.shape().distance(self.domain.world(centre - 0.5 * Vec3::AXES[axis])) < 0.0 {
                    self.band.velocity[axis][cell] = stream.velocity[axis];
                }
            }
        }
    }

    /// Cuts a sink out of the liquid, and returns by how many particles' worth that lowers the count.
    fn drain(&mut self, sink: &Sink, boundary: &Boundary) -> usize {
        let before = self.statistics().count;
        let mut taken = 0.0;
        for (cell, centre) in self.cells_near(&sink.solid) {
            let depth = self.band.depth(cell);
            let left = depth.min(sink.distance(self.domain.world(centre)) / self.domain.cell()).max(-BAND);
            taken += f64::from(boundary.capacity[cell] * (volume_fraction(depth) - volume_fraction(left)));
            self.band.level[cell] = BAND + left;
        }
        self.volume = (self.volume - taken).max(0.0);
        before - self.statistics().count
    }

    fn projection(&mut self) -> &mut Projection {
        self.projection.as_mut().expect("assembling comes first")
    }
}

impl Backend for LevelSetBackend {
    fn uses_threads(&self) -> bool {
        true
    }

    fn load(&mut self, points: Particles, obstacles: &[Obstacle], cancel: &AtomicBool) -> Result<(), Error> {
        self.volume = points.count() as f64 / f64::from(self.settings.particles_per_cell());
        self.band = Band::empty(&self.domain);
        self.retile(0.0, points.tiles_near(self.domain.tile_size(), self.domain.last_tile(), REACH, REACH))?;
        let Splat { velocity, density, .. } = ToGrid::new(&points, &self.domain, &self.band.tiles).all();
        let occupancy = Occupancy::new(self.band.tiles.clone(), density, self.boundary(obstacles));
        self.band.velocity = velocity;
        self.band.fill(&self.settings, &occupancy, cancel)?;
        self.band.extend_into_solids(&occupancy.boundary);
        self.band.redistance(&occupancy.boundary);
        self.top_speed = self.band.top_speed();
        self.obstacles = obstacles.to_vec();
        Ok(())
    }

    fn fields(&self) -> Option<Arc<SavedBand>> {
        Some(Arc::new(self.band.save(self.volume)))
    }

    fn load_fields(&mut self, fields: &SavedBand, obstacles: &[Obstacle]) -> Result<(), Error> {
        self.band = Band::restore(&self.domain, fields)?;
        self.volume = fields.volume;
        self.top_speed = self.band.top_speed();
        self.obstacles = obstacles.to_vec();
        self.pressure = PressureRecord::default();
        Ok(())
    }

    fn statistics(&self) -> Statistics {
        let count = (self.volume * f64::from(self.settings.particles_per_cell())).round() as usize;
        Statistics { count, top_speed: self.top_speed }
    }

    fn moments(&mut self, _: &AtomicBool) -> Result<Moments, Error> {
        let markers = self.band.markers(&self.settings, &self.obstacles);
        let (position, speed_squared) = markers.moments(self.domain.tile_size());
        Ok(Moments { mass: markers.count() as f64, position, speed_squared })
    }

    fn reserve(&mut self, ranges: &[TileRange]) {
        self.reserved = ranges.to_vec();
    }

    fn apply_forces(
        &mut self,
        force_fields: &[ForceField],
        span: f32,
        _: &[Obstacle],
        report: &mut Report,
    ) -> Result<(), Error> {
        let band = &self.band;
        let domain = &self.domain;
        self.band.velocity = band.tiles.map(|cell| {
            let at = band.tiles.coordinates(cell);
            let old = Vec3::from_array(band.velocity.each_ref().map(|component| component[cell]));
            if band.depth(cell) < -FORCE_REACH {
                return old.to_array();
            }
            let pull = Pull::at(force_fields, domain.world(at.as_vec3() + 0.5));
            // Air that the surface may reach by the next step is blown no harder than the surface.
            let windage = windage(&self.settings, volume_fraction(band.depth(cell)).max(0.5));
            let new = pull.apply(old * domain.cell(), windage, span) / domain.cell();
            [0, 1, 2].map(|axis| new[axis] * f32::from(domain.has_face(at, axis)))
        });
        self.top_speed = self.band.top_speed();
        report.lap(Stage::Forces);
        Ok(())
    }

    fn assemble(
        &mut self,
        assembly: Assembly,
        plan_air: &mut PlanAir,
        report: &mut Report,
        _: &AtomicBool,
    ) -> Result<Wetting, Error> {
        let Assembly { step, obstacles, openings, sample_points } = assembly;
        let is_wet = |range| keys_between(range).any(|key| self.band.tiles.find(key).is_some());
        let margins: Vec<_> = margins(&self.domain, obstacles, &self.reserved)
            .into_iter()
            .filter(|margin| is_wet(margin.watched))
            .collect();
        self.retile(
            REACH + self.top_speed * step.dt,
            margins.into_iter().flat_map(|margin| keys_between(margin.wanted)),
        )?;
        report.lap(Stage::Binning);
        let boundary = self.boundary(obstacles);
        let tiles = &self.band.tiles;
        report.lap(Stage::CutCells);
        let [mut density] =
            tiles.map(|cell| [boundary.capacity[cell] * volume_fraction(self.band.depth(cell))]);
        openings.empty_drains(&self.domain, tiles, &boundary, &mut density);
        let occupancy = Occupancy::new(tiles.clone(), density, boundary);
        report.lap(Stage::LevelSet);
        let cells = GridCells::of(&occupancy);
        let mut air = plan_air(&cells, &mut |cells| Ok(occupancy.vacancies(cells)))?;
        // A level set has no particles to close a void with, so there it must collapse.
        air.voids.clear();
        report.lap(Stage::Air);
        let wetness = sample_points.iter().map(|&point| occupancy.wetness(&self.domain, point)).collect();
        let without_rigid_fluid =
            Boundary::without_rigid_fluid(&self.domain, tiles, obstacles, &mut self.static_cuts);
        self.projection = Some(Projection::new(ProjectionInput {
            liquid: &self.settings,
            particles: &Particles::new(0),
            occupancy,
            without_rigid_fluid,
            velocity: self.band.velocity.clone(),
            impulse_velocity: None,
            density: None,
            assembly,
            air,
        }));
        report.lap(Stage::Pressure);
        Ok(Wetting { are_wet: self.projection().are_wet(), wetness, attached: Vec::new() })
    }

    fn solve(
        &mut self,
        obstacles: &[Obstacle],
        blocks: &[MobilityBlock],
        tolerance: f32,
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<SolveResult, Error> {
        report.lap(Stage::Bodies);
        let result = self.projection().solve(obstacles, blocks, tolerance, report, cancel)?;
        report.lap(Stage::Pressure);
        Ok(result)
    }

    fn flow_at(&self, point: Vec3) -> Result<[Vec3; 2], Error> {
        Ok(self.projection.as_ref().expect("assembling comes first").flow_at(point))
    }

    fn finish(&mut self, obstacles: &[Obstacle], report: &mut Report, _: &AtomicBool) -> Result<(), Error> {
        let solved = self.projection.take().expect("assembling comes first");
        let Occupancy { tiles, boundary, .. } = &solved.constraints.occupancy;
        let step = solved.step;
        solved.record_pressure(&self.settings, &mut self.pressure);
        let layers = (REACH + self.top_speed * step.dt).ceil() as usize;
        let mut faces = [0, 1, 2].map(|axis| {
            let [mut speed, mut known] = tiles.map(|face| {
                let is_reached = solved.constraints.faces.inverse_theta[axis][face] > 0.0;
                if is_reached { [solved.solved(axis, face)[0], 1.0] } else { [0.0; 2] }
            });
            reinitialise::extend(tiles, &mut speed, &mut known, &boundary.open[axis], layers);
            let [speed] = tiles.map(|face| [speed[face] * f32::from(boundary.inside[axis][face] > 0.0)]);
            [Field::default(), speed, known]
        });
        for (axis, face, speed) in slide_along_solids(&self.domain, tiles, boundary, obstacles, &faces, 1.0) {
            faces[axis][1][face] = speed;
        }
        self.band.velocity = faces.map(|[_, speed, _]| speed);
        self.dt = step.dt;
        report.lap(Stage::Advection);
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
        self.band =
            std::mem::replace(&mut self.band, Band::empty(&domain)).advected(&domain, self.dt, cancel)?;
        report.lap(Stage::Advection);
        let spawned = traffic.emit(&self.settings, self.statistics().count, self.budget, obstacles)?;
        let count: usize = spawned.iter().map(|(_, points)| points.len()).sum();
        if count > 0 {
            let around =
                |key: IVec3| keys_between(((key - 1).max(IVec3::ZERO), (key + 1).min(domain.last_tile())));
            self.retile(
                REACH,
                spawned.iter().filter(|(_, points)| !points.is_empty()).flat_map(|(key, _)| around(*key)),
            )?;
            self.band.add_points(&domain, &spawned);
            self.volume += count as f64 / f64::from(self.settings.particles_per_cell());
            report.lap(Stage::Emission);
        }
        traffic.streams.iter().for_each(|stream| self.steer(stream));
        let boundary = self.boundary(obstacles);

        report.lap(Stage::CutCells);
        self.band.extend_into_solids(&boundary);
        self.band.redistance(&boundary);
        report.lap(Stage::LevelSet);
        self.band.correct_volume(&boundary, self.volume, self.settings.volume_correction, self.dt);
        let mut removed = Removed::default();
        for sink in &traffic.sinks {
            removed.count_in(sink, self.drain(sink, &boundary));
        }
        report.lap(Stage::VolumeCorrection);
        self.top_speed = self.band.top_speed();
        self.obstacles = obstacles.to_vec();
        Ok(removed)
    }

    /// A level set has no particle density to correct.
    fn redistribute(
        &mut self,
        _: f64,
        _: &[Obstacle],
        _: &mut Report,
        _: &AtomicBool,
    ) -> Result<bool, Error> {
        Ok(true)
    }

    fn digest(&self, digest: &mut dyn FnMut(&[u8])) {
        digest(bytemuck::cast_slice(self.band.tiles.keys()));
        self.band.fields().for_each(|field| digest(bytemuck::cast_slice(field.values())));
    }

    fn particles(&mut self) -> Result<PendingParticles, Error> {
        let none = Arc::new(Particles::new(self.settings.channels()));
        Ok(Box::new(move || Ok(none)))
    }

    fn frame(&mut self) -> Result<Arc<dyn HeldLiquid>, Error> {
        let markers = self.band.markers(&self.settings, &self.obstacles);
        Ok(Arc::new(LiquidFrame::new(self.domain, &markers, self.pressure.map.clone())))
    }
}
