//! The stages of a step on the thread pool.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use glam::{IVec3, Vec3};

use super::advect::{push_out, remove};
use super::backend::{Backend, Margin, PendingParticles, Statistics, Step, Wetting, margins};
use super::extrapolate::Update;
use super::impulse::Gauge;
use super::projection::Projection;
use super::to_particles::Flow;
use super::{Faces, Liquid, Transfer, stirring};
use crate::constants::{
    FULL_AGE, LEAST_IMMERSION, SETTLING_PASSES, SPREADING_ITERATIONS, SPREADING_TOLERANCE,
};
use crate::coupling::{MobilityBlock, SolveResult};
use crate::crew::{self, Schedule};
use crate::cut_cells::{Boundary, Obstacle, StaticCuts};
use crate::emit::Stream;
use crate::emit::Traffic;
use crate::error::{Error, check_cancel};
use crate::forces::ForceField;
use crate::grid::{Domain, Field, Tiles, keys_between};
use crate::liquid::bodies::BodyTerms;
use crate::markers::Occupancy;
use crate::markers::particles::{GAUGE, Particles, VELOCITY};
use crate::markers::pressure_map::PressureMap;
use crate::markers::to_grid::{splat_all, splat_density, splat_vector};
use crate::markers::{HeldLiquid, LiquidFrame};
use crate::report::{Report, Stage};
use crate::simd::floats_mut;

const SPREADING: (f32, u32) = (SPREADING_TOLERANCE, SPREADING_ITERATIONS);
/// The same when it also takes out the divergence that making dissolved bodies rigid again has left.
const MENDING: (f32, u32) = (0.003, 30);

/// The grids of the last projection, for comparing another device's with.
#[derive(Clone, Default)]
pub struct Taps {
    pub keys: Vec<IVec3>,
    /// The components of each field, cell by cell.
    pub fields: BTreeMap<&'static str, Vec<Vec<f32>>>,
}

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
    /// Filled if it is there.
    pub taps: Option<Taps>,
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
            taps: None,
        }
    }

    fn tap<'a>(&mut self, name: &'static str, components: impl IntoIterator<Item = &'a Field>) {
        if let Some(taps) = &mut self.taps {
            taps.fields.insert(name, components.into_iter().map(|field| field.values().to_vec()).collect());
        }
    }

    /// The tiles that the particles reach, and the margins of the bodies near them.
    fn allocate(&self, obstacles: &[Obstacle], report: &mut Report) -> Result<Tiles, Error> {
        let domain = &self.domain;
        let particles = &self.particles;
        let [below, above] = self.settings.reach();
        let mut keys = particles.tiles_near(domain.tile_size(), domain.last_tile(), below, above);
        for Margin { watched: (first, last), wanted } in margins(domain, obstacles) {
            if particles.runs().iter().any(|run| first.cmple(run.key).all() && run.key.cmple(last).all()) {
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

    /// The flow of a solved step.
    fn flow(
        &mut self,
        mut solved: Projection,
        obstacles: &[Obstacle],
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<Flow, Error> {
        let mut poisson = solved.preconditioner.take().expect("a solve comes first").poisson;
        let Occupancy { tiles, boundary, level, density, .. } = &solved.constraints.occupancy;
        let crowding = solved.constraints.occupancy.crowding(self.settings.volume_correction);
        let (spreading, _) = poisson.solve(tiles, crowding, SPREADING, cancel)?;
        drop(poisson);
        report.lap(Stage::VolumeCorrection);
        let update = Update {
            steepness: &solved.constraints.faces.steepness,
            velocity: &solved.velocity,
            unpressed: solved.unpressed(),
            pressure: solved.pressure(),
            spreading: &spreading,
            step: solved.step,
        };
        let flow = update.flow(&self.domain, &solved.constraints.occupancy, obstacles);
        self.taps.iter_mut().for_each(|taps| taps.keys = tiles.keys().to_vec());
        self.tap("velocities", solved.velocity.iter().chain([density]));
        self.tap("openings", boundary.open.iter().chain([&boundary.capacity]));
        self.tap("surpluses", &boundary.surplus);
        self.tap("fullness", [&level.fullness]);
        self.tap("unpressed", solved.unpressed().unwrap_or(&solved.velocity));
        self.tap("pressure", [solved.pressure()]);
        self.tap("spreading", [&spreading]);
        self.tap("flow", flow.faces.iter().flatten().chain(&flow.fullness));
        Ok(flow)
    }

    /// The same where bodies were dissolved in the solve, around those bodies as the rigid things that they are.
    fn flow_around_dissolved(
        &self,
        (solved, liquid): (&Projection, &Occupancy),
        obstacles: &[Obstacle],
        cancel: &AtomicBool,
    ) -> Result<Flow, Error> {
        let Occupancy { tiles, boundary, level, .. } = liquid;
        let step = solved.step;
        let faces = Faces::new(tiles, boundary, level, LEAST_IMMERSION);
        let fresh = tiles.map(|face| [0, 1, 2].map(|axis| solved.solved(axis, face)[0]));
        let mut equation = faces.equation(tiles, level, &fresh, Vec3::ZERO);
        let bodies = BodyTerms::new(tiles, boundary, obstacles, (&faces.solid, &equation.touched), false);
        for (index, obstacle) in obstacles.iter().enumerate() {
            bodies.sweep(index, obstacle.twist().times(-1.0), &mut equation.rhs);
        }
        let flexing = BodyTerms::flexing(tiles, boundary, obstacles, (&faces.solid, &equation.touched));
        flexing.into_iter().for_each(|(cell, swept)| equation.rhs[cell] -= swept);
        let crowding = liquid.crowding(self.settings.volume_correction);
        let [excess] = tiles.map(|cell| [crowding[cell] + step.dt * equation.rhs[cell]]);
        let update = Update {
            steepness: &faces.steepness,
            velocity: &solved.velocity,
            unpressed: Some(&fresh),
            pressure: &Field::zeros(tiles),
            spreading: &faces.liquid_alone(tiles, level).solve(tiles, excess, MENDING, cancel)?.0,
            step,
        };
        Ok(update.flow(&self.domain, liquid, obstacles))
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

    fn stir(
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
        stirring::stir(
            &self.settings,
            Arc::make_mut(&mut self.particles),
            (force_fields, span),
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
        gauges: &[Vec3],
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<Wetting, Error> {
        let tiles = self.allocate(obstacles, report)?;
        let (velocity, density) = splat_all(&self.particles, &self.domain, &tiles);
        check_cancel(cancel)?;
        let occupancy = self.occupy(tiles, density, obstacles, report);
        check_cancel(cancel)?;
        let wetness = gauges.iter().map(|&point| occupancy.wetness(&self.domain, point)).collect();
        if let Transfer::Impulse { blend, .. } = self.settings.transfer {
            let carried = splat_vector(&self.particles, &self.domain, &occupancy.tiles, GAUGE);
            self.gauge =
                Some(Gauge::new((&self.settings, blend), &occupancy, (carried, &velocity), step, cancel)?);
        }
        let without_dissolved =
            Boundary::without_dissolved(&self.domain, &occupancy.tiles, obstacles, &mut self.static_cuts);
        let leftover = self.gauge.as_ref().map(|gauge| &gauge.leftover);
        let liquid = (&self.settings, &*self.particles);
        let projection = Projection::new(
            liquid,
            (occupancy, without_dissolved),
            (velocity, leftover, step),
            obstacles,
            streams,
        );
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
        projection
            .solve(obstacles, (blocks, tolerance), report, cancel)
            .inspect(|_| report.lap(Stage::Pressure))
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
        if solved.step.weighs_static {
            let keys = solved.constraints.occupancy.tiles.keys();
            self.pressure = PressureMap::new(
                &self.settings.domain(),
                self.settings.density,
                solved.step.span,
                keys,
                solved.pressure().values(),
            );
        }
        let gauge = self.gauge.take().map(|gauge| gauge.gains(&solved));
        let flow = match &solved.undissolved {
            Some(liquid) => {
                let flow = self.flow_around_dissolved((&solved, liquid), obstacles, cancel)?;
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
    ) -> Result<[usize; 2], Error> {
        let domain = self.domain;
        let flow = self.flow.take().expect("a projection comes first");
        let materials = self.settings.viscosities();
        let turns = self.particles.turns();
        let moved = crew::map_with(
            Arc::make_mut(&mut self.particles).runs_mut(),
            Schedule::listed(&turns, 1),
            || (bytemuck::zeroed_box(), Vec::new()),
            |(blocks, starts), _, (run, data)| {
                starts.clear();
                starts
                    .extend_from_slice(&data[..VELOCITY * run.lanes() * usize::from(!obstacles.is_empty())]);
                flow.carry(&domain, run, data, blocks);
                if !obstacles.is_empty() {
                    push_out(&domain, (obstacles, flow.dt), run, starts, data);
                }
                traffic.streams.iter().for_each(|stream| stream.steer(&domain, run, data));
                let tags = run.tags(data);
                for tag in &mut floats_mut(data)[tags] {
                    *tag =
                        (*tag + FULL_AGE * flow.dt * materials[*tag as usize][2]).min(tag.floor() + FULL_AGE);
                }
                check_cancel(cancel)?;
                Ok(if traffic.sinks.is_empty() { [0; 2] } else { remove(&domain, &traffic.sinks, run, data) })
            },
        );
        let gone = moved.into_iter().try_fold([0; 2], |all, own: Result<_, Error>| {
            own.map(|own| [all[0] + own[0], all[1] + own[1]])
        })?;
        drop(flow);
        report.lap(Stage::ToParticles);
        let spawned = traffic.emit(&self.settings, self.particles.count(), self.budget, obstacles)?;
        if !(traffic.streams.is_empty() && traffic.spawned.is_empty() && traffic.sinks.is_empty()) {
            report.lap(Stage::Emission);
        }
        self.particles = Arc::new(self.particles.resorted(domain.tile_size(), &spawned));
        report.lap(Stage::Binning);
        Ok(gone)
    }

    fn settle(
        &mut self,
        enough: f64,
        obstacles: &[Obstacle],
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<bool, Error> {
        for _ in 0..SETTLING_PASSES {
            let tiles = self.allocate(obstacles, report)?;
            let density = splat_density(&self.particles, &self.domain, &tiles);
            let occupancy = self.occupy(tiles, density, obstacles, report);
            if occupancy.volume() >= enough {
                return Ok(true);
            }
            let Occupancy { tiles, boundary, level, .. } = &occupancy;
            let faces = Faces::new(tiles, boundary, level, LEAST_IMMERSION);
            let crowding = occupancy.crowding(self.settings.volume_correction);
            let still = std::array::from_fn(|_| Field::zeros(tiles));
            let (spreading, _) =
                faces.liquid_alone(tiles, level).solve(tiles, crowding, SPREADING, cancel)?;
            report.lap(Stage::VolumeCorrection);
            let update = Update {
                steepness: &faces.steepness,
                velocity: &still,
                unpressed: None,
                pressure: &still[0],
                spreading: &spreading,
                step: Step::SETTLING,
            };
            self.flow = Some(update.flow(&self.domain, &occupancy, obstacles));
            self.advect(obstacles, &Traffic::default(), report, cancel)?;
        }
        Ok(false)
    }

    fn digest(&self, digest: &mut dyn FnMut(&[u8])) {
        for run in self.particles.runs() {
            digest(bytemuck::bytes_of(&run.key.extend(run.count as i32)));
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
