//! The order of a step's stages, and its waits. A liquid alone waits once, for the particles' statistics. With bodies, it
//! also waits for the kinds of its cells, after each solve, for how wet any padding is, for the liquid on any thin walls,
//! and for the volumes of any pockets.
//!
//! The host guesses how many iterations and tiles a step needs. If it guesses too few, the device halts
//! with the particles intact, and the work is redone with more. So a guess never shows in the result.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use flotsam_sim::device::constants::REDISTRIBUTION_PASSES;
use flotsam_sim::device::{
    self, AirPlan, Assembly, Backend, ForceField, MobilityBlock, Moments, Obstacle, Particles,
    PendingParticles, PlanAir, Removed, SolveResult, Step, TileRange, Traffic, Wetting, margins,
};
use flotsam_sim::liquid::{HeldLiquid, Liquid};
use flotsam_sim::{Error, Report};
use glam::{IVec3, Vec4};

use super::body_terms::Response;
use super::frame::{DeviceFrame, KeptPressure};
use super::inflow::Streams;
use super::openings::PlacedOpenings;
use super::particles::Statistics;
use super::stages::Stages;
use crate::Gpu;
use crate::blocks::poisson::Progress;
use crate::blocks::tiles::{Keys, TileSet};

/// The iterations to record for the first solve.
const FIRST_ROUNDS: u32 = 24;
/// Rounds past the last solve's iterations; one of them only finds that it has converged.
const SPARE_ROUNDS: u32 = 4;
/// A solve that ran out of rounds is redone with this many times as many.
pub(crate) const ROUNDS_GROWTH: u32 = 4;

pub(crate) struct GpuBackend {
    pub stages: Stages,
    budget: u64,
    /// As of the last wait.
    statistics: Statistics,
    pub tile_set: TileSet,
    top_speed: f32,
    pub rounds: u32,
    /// The tolerance of a solve without bodies. Nobody has waited for it, and it may have to be redone.
    unchecked: Option<f32>,
    air: AirPlan,
    reserved: Vec<TileRange>,
    /// As of the last wait.
    moments: [Vec4; 2],
    /// The cells that the particles take up, if that has been measured since they last moved.
    volume: Option<f32>,
    /// Of the last whole frame, and of this one so far.
    pressure: Option<KeptPressure>,
    pressure_so_far: KeptPressure,
    /// The particles that drains and exits took, as of the last wait.
    removed: [u32; 2],
}

impl GpuBackend {
    pub fn new(gpu: &Gpu, settings: &Liquid, budget: u64) -> Result<Self, Error> {
        let stages = Stages::new(gpu, settings)?;
        Ok(Self {
            air: AirPlan::default(),
            reserved: Vec::new(),
            moments: [Vec4::ZERO; 2],
            volume: None,
            stages,
            budget,
            statistics: Statistics::default(),
            tile_set: TileSet::default(),
            top_speed: 0.0,
            rounds: FIRST_ROUNDS,
            unchecked: None,
            pressure: None,
            pressure_so_far: KeptPressure::new(settings),
            removed: [0; 2],
        })
    }

    fn count(&self) -> usize {
        self.statistics.count as usize
    }

    /// Sets the margins, and returns the box for the next tiles, if particles stay in `keys` or `reach` tiles
    /// from it.
    fn window(&mut self, keys: Keys, reach: i32, obstacles: &[Obstacle]) -> Result<Keys, Error> {
        let Stages { work, particles, domain, .. } = &mut self.stages;
        let reached = keys.grown(reach + 1).within(Keys(IVec3::ZERO, domain.last_tile()));
        particles.set_margins(work, &margins(domain, obstacles, &self.reserved), reached)
    }

    /// Keeps a margin of free tiles, so that a step seldom halts for want of them.
    fn reserve_tiles(&mut self, tiles: usize) -> Result<(), Error> {
        let Stages { work, tiles: set, domain, settings, .. } = &mut self.stages;
        settings.afford(self.statistics.count as usize, set.cells_for(tiles), self.budget)?;
        let whole_tank = Keys(IVec3::ZERO, domain.last_tile()).count();
        if (tiles + tiles / 8 + 4).min(whole_tank) > set.capacity() {
            set.reserve(work, (tiles + tiles / 3 + 16).min(whole_tank))?;
        }
        match set.capacity() {
            most if tiles > most => {
                Err(Error::Device(format!("the liquid needs {tiles} tiles, and a GPU can work on {most}")))
            }
            _ => Ok(()),
        }
    }

    /// Waits for the sort of at most `count` particles within `window`, and redoes it if it ran out of tiles.
    /// Returns the last pressure solve's progress, and whether something else halted the work.
    fn collect(
        &mut self,
        window: Keys,
        count: usize,
        cancel: &AtomicBool,
    ) -> Result<(Progress, bool), Error> {
        let mut has_halted = false;
        loop {
            let Stages { work, particles, tiles, pressure, emission, moments, volume, .. } = &mut self.stages;
            let parts = [
                (&particles.statistics, 0..1),
                tiles.header(),
                (&pressure.progress, 0..1),
                (&emission.removed, 0..1),
                (&*moments, 0..1),
                (&*volume, 0..1),
            ];
            let (received, halted) = work.wait(&parts, cancel)?;
            if halted {
                work.resume();
            }
            self.statistics = received.first(0);
            self.tile_set = received.first(1);
            self.removed = received.first(3);
            self.moments = received.first(4);
            self.volume = Some(received.first(5)).filter(|_| !halted && !has_halted);
            has_halted |= halted;
            self.top_speed = if self.statistics.fastest.is_finite() {
                self.statistics.fastest.sqrt()
            } else {
                f32::INFINITY
            };
            self.reserve_tiles(self.tile_set.count as usize)?;
            if self.tile_set.count <= self.tile_set.window.capacity {
                return Ok((received.first(2), halted));
            }
            self.stages.bin(window, count)?;
        }
    }

    /// Records the stages as far as the level set.
    fn occupy(&mut self, obstacles: &[Obstacle], openings: PlacedOpenings) -> Result<(), Error> {
        let stages = &mut self.stages;
        let keys = self.tile_set.keys();
        stages.solids.place(&mut stages.work, obstacles, &openings.shapes)?;
        stages.openings = openings;
        stages.occupy(keys, obstacles)
    }

    /// Records a measure of the volume of the particles, which are within `window`. It halts the work if that is `enough`.
    fn measure_volume(&mut self, window: Keys, obstacles: &[Obstacle], enough: f32) -> Result<(), Error> {
        let stages = &mut self.stages;
        stages.solids.place(&mut stages.work, obstacles, &[])?;
        let step = std::mem::replace(&mut stages.step, Step::REDISTRIBUTION);
        let openings = std::mem::take(&mut stages.openings);
        stages.occupy(window, obstacles)?;
        stages.measure_volume(enough);
        (stages.step, stages.openings) = (step, openings);
        Ok(())
    }

    /// Notes a solve, and guesses the next. Returns whether it must be redone with more rounds.
    fn must_redo_solve(&mut self, progress: Progress, report: &mut Report) -> bool {
        let must_redo = progress.is_unfinished() && self.rounds < self.stages.max_rounds();
        if must_redo {
            self.rounds = (ROUNDS_GROWTH * self.rounds).min(self.stages.max_rounds());
        } else {
            report.solved(progress.iterations, progress.has_converged());
            self.rounds =
                (progress.iterations + progress.iterations / 4 + SPARE_ROUNDS).min(self.stages.max_rounds());
        }
        must_redo
    }
}

impl Backend for GpuBackend {
    fn uses_threads(&self) -> bool {
        false
    }

    fn load(
        &mut self,
        particles: Particles,
        obstacles: &[Obstacle],
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        let (keys, occupied) = self.stages.particles.upload(&mut self.stages.work, &particles)?;
        self.stages.work.resume();
        self.stages.has_thin_walls = obstacles.iter().any(Obstacle::is_thin_walled);
        self.reserve_tiles(occupied)?;
        let window = self.window(keys, 0, obstacles)?;
        self.stages.bin(window, particles.count())?;
        self.collect(window, particles.count(), cancel)?;
        self.stages.work.spans.clear();
        self.unchecked = None;
        self.volume = None;
        self.pressure = None;
        self.pressure_so_far = KeptPressure::new(&self.stages.settings);
        Ok(())
    }

    fn statistics(&self) -> device::Statistics {
        device::Statistics { count: self.count(), top_speed: self.top_speed }
    }

    fn moments(&mut self, _: &AtomicBool) -> Result<Moments, Error> {
        let sums = self.moments[0].as_dvec4();
        Ok(Moments { mass: self.count() as f64, position: sums.truncate(), speed_squared: sums.w })
    }

    fn reserve(&mut self, ranges: &[TileRange]) {
        self.reserved = ranges.to_vec();
    }

    fn apply_forces(
        &mut self,
        force_fields: &[ForceField],
        span: f32,
        obstacles: &[Obstacle],
        _: &mut Report,
    ) -> Result<(), Error> {
        self.stages.step = Step { span, ..Step::REDISTRIBUTION };
        if force_fields.iter().any(ForceField::is_wind) {
            self.occupy(obstacles, PlacedOpenings::default())?;
        }
        self.stages.apply_forces(force_fields)
    }

    fn assemble(
        &mut self,
        assembly: Assembly,
        plan_air: &mut PlanAir,
        _: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<Wetting, Error> {
        let Assembly { step, obstacles, openings, sample_points } = assembly;
        self.stages.step = step;
        self.occupy(
            obstacles,
            PlacedOpenings::new(openings, obstacles.len(), self.stages.settings.is_viscous()),
        )?;
        self.air = AirPlan::default();
        if self.stages.settings.has_air_on_gpu(!obstacles.is_empty()) {
            let cells = self.stages.read_cells(self.tile_set.count as usize, cancel)?;
            self.air = plan_air(&cells, &mut |cells| self.stages.read_vacancies(cells, cancel))?;
        }
        self.stages.fill_voids(&self.air)?;
        let wetness = if sample_points.is_empty() {
            Vec::new()
        } else {
            self.stages.sample_wetness(sample_points, cancel)?
        };
        let attached = self.stages.read_attached(obstacles, &self.air, cancel)?;
        self.stages.prepare_faces();
        self.stages.trap_air(&self.air)?;
        // Knowing which bodies are wet would take a wait, so all that are among the tiles count.
        let is_near = |body: &Obstacle| {
            let range = self.stages.domain.tile_range(body.solid.bounds);
            range.is_some_and(|(first, last)| !Keys(first, last).within(self.tile_set.keys()).is_empty())
        };
        Ok(Wetting { are_wet: obstacles.iter().map(is_near).collect(), wetness, attached })
    }

    fn solve(
        &mut self,
        obstacles: &[Obstacle],
        blocks: &[MobilityBlock],
        tolerance: f32,
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<SolveResult, Error> {
        self.stages.solids.place(&mut self.stages.work, obstacles, &self.stages.openings.shapes)?;
        let impulses = loop {
            self.stages.solve_pressure(obstacles, blocks, tolerance, self.rounds, cancel)?;

            if obstacles.is_empty() {
                self.unchecked = Some(tolerance);
                break Vec::new();
            }
            self.stages.find_impulses(obstacles);
            let Stages { work, responses, pressure, .. } = &mut self.stages;
            let (received, _) =
                work.wait(&[(responses, 0..obstacles.len()), (&pressure.progress, 0..1)], cancel)?;
            if !self.must_redo_solve(received.first(1), report) {
                break received.items(0).iter().map(Response::wrench).collect();
            }
            self.stages.work.resume();
        };
        self.stages.has_separated = true;
        Ok(SolveResult { impulses, sealed: Vec::new() })
    }

    fn finish(&mut self, obstacles: &[Obstacle], _: &mut Report, _: &AtomicBool) -> Result<(), Error> {
        let stages = &mut self.stages;
        stages.apply_stress();
        self.pressure_so_far.add(stages, self.tile_set.count as usize)?;
        stages.solve_correction();
        stages.solids.place(&mut stages.work, obstacles, &[])?;
        stages.extend_flow(!obstacles.is_empty());
        if obstacles.is_empty() {
            return Ok(());
        }
        // The device gets on with it while the bodies move.
        stages.work.flush()
    }

    fn advect(
        &mut self,
        obstacles: &[Obstacle],
        traffic: &Traffic,
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<Removed, Error> {
        let count = self.count();
        self.stages.has_thin_walls = obstacles.iter().any(Obstacle::is_thin_walled);
        let lattices = match self.stages.has_thin_walls {
            // Only the host knows which side of a thin wall an inflow's lattice is on.
            true => {
                let spawned = traffic.emit(&self.stages.settings, count, self.budget, obstacles)?;
                let made = Traffic { spawned, streams: Vec::new(), ..traffic.clone() };
                Streams::new(&self.stages.domain, &made, obstacles.len())
            }
            false => Streams::new(&self.stages.domain, traffic, obstacles.len()),
        };
        let most = self.count().saturating_add(lattices.sites());
        self.stages.settings.afford(count, lattices.keys.count().min(lattices.sites()), self.budget)?;
        let window = self.window(self.tile_set.keys().union(lattices.keys), 1, obstacles)?;
        loop {
            let stages = &mut self.stages;
            stages.particles.reserve(&mut stages.work, most)?;
            stages.solids.place(&mut stages.work, obstacles, &lattices.places)?;
            stages.move_particles(obstacles, count);
            stages.emit(&lattices, count)?;
            stages.bin(window, most)?;
            // Most frames need no evening out, and this wait can tell.
            let is_measured = stages.step.ends_frame;
            if is_measured {
                self.measure_volume(window, obstacles, f32::MAX)?;
            }
            let (progress, _) = self.collect(window, most, cancel)?;
            self.volume = self.volume.filter(|_| is_measured);
            let Some(tolerance) = self.unchecked.take().filter(|_| self.must_redo_solve(progress, report))
            else {
                break;
            };
            self.pressure_so_far.take_back();
            self.occupy(&[], self.stages.openings.clone())?;
            self.stages.fill_voids(&self.air)?;
            self.stages.prepare_faces();
            self.stages.trap_air(&self.air)?;
            self.solve(&[], &[], tolerance, report, cancel)?;
            self.finish(&[], report, cancel)?;
        }
        report.spans.append(&mut self.stages.work.spans);
        if self.stages.step.ends_frame {
            self.pressure =
                Some(std::mem::replace(&mut self.pressure_so_far, KeptPressure::new(&self.stages.settings)));
        }
        // Without sinks, the device has not cleared the counts of an earlier step.
        let [drained, escaped] = self.removed.map(|count| count as usize);
        Ok(if traffic.sinks.is_empty() { Removed::default() } else { Removed { drained, escaped } })
    }

    fn redistribute(
        &mut self,
        enough: f64,
        obstacles: &[Obstacle],
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<bool, Error> {
        let count = self.count();
        if self.volume.take().is_some_and(|volume| volume >= enough as f32) {
            return Ok(true);
        }
        self.stages.step = Step::REDISTRIBUTION;
        self.stages.openings = PlacedOpenings::default();
        let last_sort = self.statistics.sorts.wrapping_add(REDISTRIBUTION_PASSES);
        let window = self.window(self.tile_set.keys(), REDISTRIBUTION_PASSES as i32, obstacles)?;
        let mut has_expanded = false;
        while !has_expanded && self.statistics.sorts != last_sort {
            for _ in 0..last_sort.wrapping_sub(self.statistics.sorts) {
                self.measure_volume(window, obstacles, enough as f32)?;
                let stages = &mut self.stages;
                stages.assemble_liquid_alone();
                stages.solve_correction();
                stages.extend_flow(!obstacles.is_empty());
                stages.move_particles(obstacles, count);
                stages.bin(window, count)?;
            }
            has_expanded = self.collect(window, count, cancel)?.1;
        }
        self.volume = None;
        report.spans.append(&mut self.stages.work.spans);
        Ok(has_expanded)
    }

    fn digest(&self, digest: &mut dyn FnMut(&[u8])) {
        digest(bytemuck::bytes_of(&self.statistics.count));
        digest(bytemuck::bytes_of(&self.statistics.digest));
    }

    fn particles(&mut self) -> Result<PendingParticles, Error> {
        self.stages.particles.download(&mut self.stages.work, self.statistics.count as usize)
    }

    fn frame(&mut self) -> Result<Arc<dyn HeldLiquid>, Error> {
        let statistics = self.statistics();
        let mean_velocity = self.moments[1].truncate() / statistics.count.max(1) as f32;
        let pressure = self.pressure.clone();
        Ok(Arc::new(DeviceFrame::pack(
            &mut self.stages,
            statistics,
            mean_velocity,
            &self.tile_set,
            pressure,
        )?))
    }
}
