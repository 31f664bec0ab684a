//! A device at the start of a recorded step, so that each stage gets the very inputs that its CPU twin had.

use std::time::{Duration, Instant};

use flotsam_sim::device::{Backend, CpuBackend, MobilityBlock, Obstacle, Particles};
use flotsam_sim::{Error, Stage};
use glam::Vec3;

use super::comparison::{mismatch, relative_error, timed};
use super::recording::{Recording, TOLERANCE};
use super::{GO, read};
use crate::Gpu;
use crate::blocks::poisson::Progress;
use crate::liquid::backend::{GpuBackend, ROUNDS_GROWTH};
use crate::liquid::openings::PlacedOpenings;
use crate::liquid::stages::Stages;
use crate::runtime::Buffer;

/// The iterations to record for a solve at first. Each costs the host time, even after the solve has
/// converged.
const FIRST_ROUNDS: u32 = 32;

pub(super) struct Bench<'a> {
    pub backend: GpuBackend,
    pub recording: &'a Recording,
    /// The times of the stage under test. Until one is timed, they are those of binning the particles.
    pub cpu_time: Duration,
    pub gpu_time: Duration,
}

impl<'a> Bench<'a> {
    pub fn new(gpu: &Gpu, recording: &'a Recording) -> Result<Self, Error> {
        let before = &recording.projection;
        let mut backend = GpuBackend::new(gpu, recording.liquid(), u64::MAX)?;
        backend.reserve(&before.reserved);
        let mut gpu_time = Duration::ZERO;
        timed(&mut gpu_time, || backend.load(Particles::clone(&before.particles), &before.obstacles, &GO))?;
        let keys = backend.tile_set.keys();
        let stages = &mut backend.stages;
        stages.step = before.step;
        stages.openings =
            PlacedOpenings::new(&before.openings, before.obstacles.len(), recording.liquid().is_viscous());
        stages.solids.place(&mut stages.work, &before.assembled, &stages.openings.shapes)?;
        stages.arrange(keys)?;
        stages.list_walls(keys, &before.obstacles)?;
        stages.cut_cells(true);
        Ok(Self { backend, recording, cpu_time: recording.time_of(&[Stage::Binning]), gpu_time })
    }

    pub fn stages(&mut self) -> &mut Stages {
        &mut self.backend.stages
    }

    /// Times `work` from an idle device to an idle device. The CPU's time is that of the recorded `twins`.
    pub fn time<T>(&mut self, twins: &[Stage], work: impl FnOnce(&mut Self) -> T) -> Result<T, Error> {
        self.stages().work.wait(&[], &GO)?;
        let began = Instant::now();
        let result = work(self);
        self.stages().work.wait(&[], &GO)?;
        self.gpu_time = began.elapsed();
        self.cpu_time = self.recording.time_of(twins);
        Ok(result)
    }

    /// Does and times `work` on each device, from the recorded particles. Returns the CPU, and the GPU's and
    /// CPU's results.
    pub fn on_both<T>(
        &mut self,
        work: impl Fn(&mut dyn Backend) -> Result<T, Error>,
    ) -> Result<(CpuBackend, [T; 2]), Error> {
        let mut cpu = CpuBackend::new(self.recording.liquid(), u64::MAX);
        cpu.reserve(&self.recording.projection.reserved);
        cpu.load(Particles::clone(&self.recording.projection.particles), &[], &GO)?;
        let found = self.time(&[], |bench| work(&mut bench.backend))??;
        let expected = timed(&mut self.cpu_time, || work(&mut cpu))?;
        Ok((cpu, [found, expected]))
    }

    /// The error in the particles after `work` on each device.
    pub fn error_after(
        &mut self,
        work: impl Fn(&mut dyn Backend) -> Result<(), Error>,
    ) -> Result<f32, Error> {
        let (mut cpu, _) = self.on_both(work)?;
        self.particle_error(&*cpu.particles()?()?)
    }

    fn buffer(&mut self, name: &str) -> Buffer {
        let Stages { fields, pressure, correction, .. } = self.stages();
        match name {
            "velocities" => fields.velocities.clone(),
            "openings" => fields.openings.clone(),
            "surpluses" => fields.surpluses.clone(),
            "volume_fraction" => fields.volume_fraction.clone(),
            "intermediate" => fields.intermediate.clone(),
            "pressure" => pressure.values.clone(),
            "correction" => correction.values.clone(),
            _ => fields.flow.clone(),
        }
    }

    /// The CPU's field, laid out as the device keeps it.
    fn expected(&mut self, name: &str) -> Vec<f32> {
        let width = self.buffer(name).stride() / 4;
        let parts = &self.recording.projection.capture.fields[name];
        (0..parts[0].len() * width)
            .map(|i| parts.get(i % width).map_or(0.0, |part| part[i / width]))
            .collect()
    }

    /// Puts the CPU's fields on the device.
    pub fn upload_expected(&mut self, names: &[&str]) {
        for name in names {
            let buffer = self.buffer(name);
            let values = self.expected(name);
            let first_cell = self.stages().tiles.cells_for(0);
            self.stages().work.upload(&buffer, first_cell, &values);
        }
    }

    pub fn error_in(&mut self, name: &str) -> Result<f32, Error> {
        Ok(relative_error(&self.found(name)?, &self.expected(name)))
    }

    /// A surplus is a quotient by an opening, which magnifies rounding in a sliver. The solve takes their product, and so does this.
    pub fn error_in_surpluses(&mut self) -> Result<f32, Error> {
        let openings = self.expected("openings");
        let [found, expected] = [self.found("surpluses")?, self.expected("surpluses")]
            .map(|all| all.iter().zip(&openings).map(|(surplus, open)| surplus * open).collect::<Vec<_>>());
        Ok(relative_error(&found, &expected))
    }

    fn found(&mut self, name: &str) -> Result<Vec<f32>, Error> {
        let buffer = self.buffer(name);
        let tiles = self.backend.tile_set.count as usize;
        let cells = self.stages().tiles.cells_for(0)..self.stages().tiles.cells_for(tiles);
        read(&mut self.stages().work, &buffer, cells)
    }

    /// Solves for the pressure from the CPU's fields, and times that.
    pub fn solve_pressure(&mut self) -> Result<(), Error> {
        let before = &self.recording.projection;
        self.upload_expected(&["velocities", "openings", "surpluses", "volume_fraction"]);
        self.time(&[Stage::Pressure], |bench| {
            let stages = bench.stages();
            stages.fill_voids(&before.air)?;
            stages.prepare_faces();
            stages.trap_air(&before.air)?;
            if let Some((obstacles, blocks)) = &before.first_solve {
                solve(stages, obstacles, blocks)?;
            }
            solve(stages, &before.obstacles, &before.blocks)
        })?
    }

    /// How far the device's particles are from `expected`, with positions in cells.
    pub fn particle_error(&mut self, expected: &Particles) -> Result<f32, Error> {
        let domain = self.stages().domain;
        let rows = |particles: &Particles| {
            let mut rows = Vec::new();
            particles.for_each(|key, values| {
                let position = domain.corner(key) + Vec3::from_slice(values);
                rows.push([&position.to_array(), &values[3..]].concat());
            });
            rows
        };
        Ok(mismatch(&rows(&*self.backend.particles()?()?), &rows(expected)))
    }
}

fn solve(stages: &mut Stages, obstacles: &[Obstacle], blocks: &[MobilityBlock]) -> Result<(), Error> {
    stages.solids.place(&mut stages.work, obstacles, &stages.openings.shapes)?;
    let mut rounds = FIRST_ROUNDS;
    loop {
        stages.solve_pressure(obstacles, blocks, TOLERANCE, rounds, &GO)?;
        let progress: Progress = read(&mut stages.work, &stages.pressure.progress, 0..1)?[0];
        if !progress.is_unfinished() || rounds >= stages.max_rounds() {
            stages.has_separated = true;
            return Ok(());
        }
        stages.work.resume();
        rounds = (ROUNDS_GROWTH * rounds).min(stages.max_rounds());
    }
}
