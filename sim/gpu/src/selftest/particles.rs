//! SPH's kernels, from the same input as their twins at every call of a real run.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytemuck::Pod;
use flotsam_sim::device::{
    Cloud, CpuKernels, Fits, Iterate, Kernels, NeighbourSums, PairVector, PressureSystem, Rows,
    SmoothingKernel, SweepResidual,
};
use flotsam_sim::particles::ParticleLiquid;
use flotsam_sim::{Drive, Error, Scene};
use glam::Vec4;

use super::comparison::{Comparison, largest, largest_difference, timed};
use super::{GO, Subject, scenes};
use crate::Gpu;
use crate::particles::GpuKernels;

const TOLERANCE: f32 = 5e-3;
/// Results smaller than this are rounding, so errors are a share of at least this.
const LEAST_SCALE: f32 = 1e-3;
/// Errors of noise are a share of at least this much of the top speed.
const NOISE_SCALE: f32 = 0.01;
const RESULTS: [&str; 9] = [
    "neighbours",
    "viscosity",
    "damping",
    "fitted pressure",
    "tension",
    "impulses on walls",
    "sweep",
    "velocities",
    "pressure",
];
/// So few that the list is cut into batches, as a large scene's is.
const BATCH_PAIRS: usize = 12_000;

pub(super) fn subject() -> Subject {
    Subject::new("SPH", [false, true].map(scenes::oil_on_water), compare)
}

fn compare(gpu: &Gpu, scene: &Scene) -> Result<Vec<Comparison>, Error> {
    let mut on_gpu = GpuKernels::new(gpu)?;
    on_gpu.batch_pairs = BATCH_PAIRS;
    let log = Arc::default();
    let twins = Twins {
        cpu: CpuKernels::default(),
        gpu: on_gpu,
        cpu_time: Duration::ZERO,
        gpu_time: Duration::ZERO,
        log: Arc::clone(&log),
    };
    let twins = std::cell::Cell::new(Some(twins));
    let mut world = scenes::world_with(scene, |liquid: &ParticleLiquid, start| {
        liquid.start_with(Box::new(twins.take().expect("there is one liquid")), start)
    })?;
    world.advance(0.05, &[Drive::still(scene)], &GO)?;
    let log = log.lock().unwrap_or_else(PoisonError::into_inner).clone();
    match RESULTS.iter().find(|&&result| log.iter().all(|comparison| comparison.part != result)) {
        Some(missing) => Err(Error::Device(format!("the run never worked out the {missing}"))),
        None => Ok(log),
    }
}

/// Calls both, and goes on from the CPU's results.
struct Twins {
    cpu: CpuKernels,
    gpu: GpuKernels,
    /// Since the last comparison.
    cpu_time: Duration,
    gpu_time: Duration,
    log: Arc<Mutex<Vec<Comparison>>>,
}

impl Twins {
    fn compare<T: Pod>(&mut self, part: &'static str, found: &[T], expected: &[T]) {
        let [found, expected]: [&[f32]; 2] = [found, expected].map(bytemuck::cast_slice);
        self.log.lock().unwrap_or_else(PoisonError::into_inner).push(Comparison {
            part,
            error: largest_difference(found, expected) / largest(expected).max(LEAST_SCALE),
            tolerance: TOLERANCE,
            cpu_time: std::mem::take(&mut self.cpu_time),
            gpu_time: std::mem::take(&mut self.gpu_time),
        });
    }

    /// For a result that came back together with the last, so that their time is in both.
    fn repeat_times(&mut self) {
        if let Some(last) = self.log.lock().unwrap_or_else(PoisonError::into_inner).last() {
            self.cpu_time = last.cpu_time;
            self.gpu_time = last.gpu_time;
        }
    }

    /// Returns the GPU's result and the CPU's.
    fn call<T>(&mut self, call: impl Fn(&mut dyn Kernels) -> Result<T, Error>) -> Result<[T; 2], Error> {
        let expected = timed(&mut self.cpu_time, || call(&mut self.cpu))?;
        let found = timed(&mut self.gpu_time, || call(&mut self.gpu))?;
        Ok([found, expected])
    }

    /// For a kernel that writes a vector for each particle.
    fn sum_pairs(
        &mut self,
        part: &'static str,
        out: &mut [Vec4],
        call: impl Fn(&mut dyn Kernels, &mut [Vec4]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut found = out.to_vec();
        timed(&mut self.cpu_time, || call(&mut self.cpu, out))?;
        timed(&mut self.gpu_time, || call(&mut self.gpu, &mut found))?;
        self.compare(part, &found, out);
        Ok(())
    }
}

impl Kernels for Twins {
    fn search(
        &mut self,
        rows: &Rows,
        cloud: &Cloud,
        kernel: SmoothingKernel,
        vector: PairVector,
        sums: &mut Vec<NeighbourSums>,
    ) -> Result<(), Error> {
        let mut found = Vec::new();
        timed(&mut self.cpu_time, || self.cpu.search(rows, cloud, kernel, vector, sums))?;
        timed(&mut self.gpu_time, || self.gpu.search(rows, cloud, kernel, vector, &mut found))?;
        self.compare("neighbours", &found, sums);
        Ok(())
    }

    fn part(&mut self, vector: PairVector, pairs: &[[u32; 2]]) -> Result<(), Error> {
        self.call(|kernels| kernels.part(vector, pairs)).map(drop)
    }

    fn viscous_laplacian(
        &mut self,
        vector: PairVector,
        varies: bool,
        velocities: &[Vec4],
        out: &mut [Vec4],
    ) -> Result<(), Error> {
        self.sum_pairs("viscosity", out, |kernels, out| {
            kernels.viscous_laplacian(vector, varies, velocities, out)
        })
    }

    fn fit(&mut self, values: &[Vec4], spared: f32, is_flat: bool, fits: &mut Fits) -> Result<(), Error> {
        let mut found = Fits::default();
        timed(&mut self.cpu_time, || self.cpu.fit(values, spared, is_flat, fits))?;
        timed(&mut self.gpu_time, || self.gpu.fit(values, spared, is_flat, &mut found))?;
        let pressure = |fits: &Fits| [&fits.gradients[..], &fits.errors].concat();
        self.compare("fitted pressure", &pressure(&found), &pressure(fits));
        self.repeat_times();
        // Smooth flow leaves no noise but rounding, which grows with the velocities.
        let with_velocities = |fits: &Fits| {
            fits.noise
                .iter()
                .zip(values)
                .map(|(noise, value)| noise.with_w(NOISE_SCALE * value.truncate().length()))
                .collect::<Vec<_>>()
        };
        self.compare("damping", &with_velocities(&found), &with_velocities(fits));
        let scale = NOISE_SCALE * values.iter().map(|value| value.truncate().length()).fold(0.0, f32::max);
        let dilatancies = |fits: &Fits| [&fits.dilatancies[..], &[scale]].concat();
        self.compare("damping", &dilatancies(&found), &dilatancies(fits));
        Ok(())
    }

    fn cohesion(&mut self, attracted: &[[f32; 2]], out: &mut [Vec4]) -> Result<(), Error> {
        self.sum_pairs("tension", out, |kernels, out| kernels.cohesion(attracted, out))
    }

    fn begin(&mut self, system: &PressureSystem, velocities: &[Vec4], impulses: &[f32]) -> Result<(), Error> {
        self.call(|kernels| kernels.begin(system, velocities, impulses)).map(drop)
    }

    fn apply_pressure(&mut self, system: &PressureSystem, velocities: &[Vec4]) -> Result<Vec<f32>, Error> {
        let [found, expected] = self.call(|kernels| kernels.apply_pressure(system, velocities))?;
        self.compare("impulses on walls", &found, &expected);
        Ok(expected)
    }

    fn sweep(&mut self, system: &PressureSystem, wall_rates: &[f32]) -> Result<SweepResidual, Error> {
        let [found, expected] = self.call(|kernels| kernels.sweep(system, wall_rates))?;
        self.compare("sweep", &[found], &[expected]);
        Ok(expected)
    }

    fn advance(&mut self, system: &PressureSystem, momentum: f32) {
        timed(&mut self.cpu_time, || self.cpu.advance(system, momentum));
        timed(&mut self.gpu_time, || self.gpu.advance(system, momentum));
    }

    fn iterate(&mut self) -> Result<Iterate<'_>, Error> {
        let [found, expected] = self.call(|kernels| {
            let Iterate { impulses, residuals } = kernels.iterate()?;
            Ok([impulses, residuals].concat())
        })?;
        self.compare("sweep", &found, &expected);
        self.cpu.iterate()
    }

    fn restart(&mut self, impulses: &[f32]) -> Result<(), Error> {
        self.call(|kernels| kernels.restart(impulses)).map(drop)
    }

    fn end(&mut self, velocities: &mut Vec<Vec4>, impulses: &mut Vec<f32>) -> Result<(), Error> {
        let mut found_velocities = Vec::new();
        let mut found_impulses = Vec::new();
        timed(&mut self.cpu_time, || self.cpu.end(velocities, impulses))?;
        timed(&mut self.gpu_time, || self.gpu.end(&mut found_velocities, &mut found_impulses))?;
        self.compare("velocities", &found_velocities, velocities);
        self.repeat_times();
        self.compare("pressure", &found_impulses, impulses);
        Ok(())
    }
}
