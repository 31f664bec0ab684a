//! What each kind of work costs on each device: timed at two sizes, and joined by a straight line.

use std::time::Instant;

use flotsam_sim::SolverId;
use flotsam_sim::geometry::{Bounds, Pose, Primitive};
use flotsam_sim::liquid::Emitter;
use flotsam_sim::particles::ParticleLiquid;
use flotsam_sim::smoke::{self, Smoke};
use flotsam_sim::surface::SurfaceSettings;
use flotsam_sim::waves::{Fourier, Sea};
use flotsam_sim::{Drive, Error, Scene, World, particles};
use glam::{Vec3, vec3};

use super::GO;
use super::scenes::{pool, sea, shape};
use crate::{Gpu, GpuFourier, Mesher};

/// The first run makes the buffers. The quickest of the others counts, since other programs only ever add
/// time.
const RUNS: usize = 3;
/// On a fast GPU, noise can hide the growth between the two sizes. At least this share of the larger's time
/// counts as growth.
const LEAST_GROWTH: f64 = 0.1;
/// The larger size over the smaller, along an edge.
const EDGE_RATIO: f32 = 4.0;
/// About one step of each solver, at the sizes here.
const FRAME_SECONDS: f64 = 0.004;

/// Work that has GPU kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Workload {
    /// A step of the liquid on a grid, by its particles.
    Liquid,
    /// A step of SPH, by its particles.
    Particles,
    /// A step of smoke, by its cells.
    Smoke,
    /// A frame of a spectrum, by its samples.
    Waves,
    /// A liquid's mesh at the usual detail, by its particles.
    Mesh,
}

/// Seconds = `fixed` + `per_item` × items.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cost {
    pub fixed: f64,
    pub per_item: f64,
}

/// The GPU's includes fetching the result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Costs {
    pub cpu: Cost,
    pub gpu: Cost,
}

struct Sample {
    items: f64,
    cpu_seconds: f64,
    gpu_seconds: f64,
}

impl Cost {
    /// The line through the larger sample and, as nearly as makes sense, the smaller.
    fn fitted(items: [f64; 2], seconds: [f64; 2]) -> Self {
        let slope = (seconds[1] - seconds[0]) / (items[1] - items[0]);
        let steepest = seconds[1] / items[1];
        let per_item = slope.clamp(LEAST_GROWTH * steepest, steepest);
        Self { fixed: (seconds[1] - per_item * items[1]).max(0.0), per_item }
    }
}

impl Workload {
    pub const ALL: [Self; 5] = [Self::Liquid, Self::Particles, Self::Smoke, Self::Waves, Self::Mesh];

    pub fn name(self) -> &'static str {
        match self {
            Self::Liquid => "liquid",
            Self::Particles => "sph",
            Self::Smoke => "smoke",
            Self::Waves => "waves",
            Self::Mesh => "mesh",
        }
    }

    /// A software adapter gets an eighth of the items, since it takes some 30 times as long.
    pub fn measure(self, gpu: &Gpu, is_software: bool) -> Result<Costs, Error> {
        let scale = if is_software { 0.5 } else { 1.0 };
        let small = self.sample(gpu, scale / EDGE_RATIO)?;
        let large = self.sample(gpu, scale)?;
        let items = [small.items, large.items];
        Ok(Costs {
            cpu: Cost::fitted(items, [small.cpu_seconds, large.cpu_seconds]),
            gpu: Cost::fitted(items, [small.gpu_seconds, large.gpu_seconds]),
        })
    }

    /// At a `scale` of 1 there are about half a million items, or 110,000 particles of SPH.
    fn sample(self, gpu: &Gpu, scale: f32) -> Result<Sample, Error> {
        let dam = || pool(vec3(2.0, 1.5, 1.0), Vec3::ONE, 1.0 / (40.0 * scale));
        match self {
            Self::Liquid => stepping(gpu, &dam()),
            Self::Particles => stepping(gpu, &particle_dam(1.0 / (48.0 * scale))),
            Self::Smoke => stepping(gpu, &plume(1.0 / (80.0 * scale))),
            Self::Waves => transforming(gpu, &Sea::new(sea((512.0 * scale) as u32))?),
            Self::Mesh => meshing(gpu, dam()),
        }
    }
}

fn particle_dam(spacing: f32) -> Scene {
    let tank = Bounds::new(Vec3::ZERO, vec3(2.0, 1.5, 1.0));
    let mut liquid = ParticleLiquid::new(tank, spacing, particles::Method::Sph);
    liquid.fills.push(Emitter::new(
        shape(Primitive::Box { size: Vec3::ONE }),
        Pose::at(Vec3::splat(0.5)),
        Vec3::ZERO,
    ));
    Scene::of(liquid)
}

fn plume(cell: f32) -> Scene {
    let mut smoke = Smoke::new(Bounds::new(Vec3::ZERO, Vec3::ONE), cell);
    smoke.method = smoke::Method::MacCormack;
    smoke.inflows.push(Emitter::new(
        shape(Primitive::Sphere { radius: 0.15 }),
        Pose::at(vec3(0.5, 0.2, 0.5)),
        Vec3::Y,
    ));
    Scene::of(smoke)
}

/// The seconds for each of the steps that `run` says it took.
fn quickest(mut run: impl FnMut() -> Result<u32, Error>) -> Result<f64, Error> {
    run()?;
    (1..RUNS).try_fold(f64::INFINITY, |least, _| {
        let began = Instant::now();
        let steps = run()?;
        Ok(least.min(began.elapsed().as_secs_f64() / f64::from(steps)))
    })
}

fn stepping(gpu: &Gpu, scene: &Scene) -> Result<Sample, Error> {
    let time = |world: &mut World| {
        quickest(|| {
            let report = world.advance(FRAME_SECONDS, &[Drive::still(scene)], &GO)?;
            world.frame()?.liquid(SolverId(0))?;
            Ok(report.steps)
        })
    };
    let mut on_cpu = World::new(scene.clone(), &GO)?;
    Ok(Sample {
        items: scene.fluid::<Smoke>().map_or(on_cpu.particle_count() as f64, Smoke::cell_count),
        cpu_seconds: time(&mut on_cpu)?,
        gpu_seconds: time(&mut gpu.world(scene.clone(), &GO)?)?,
    })
}

fn transforming(gpu: &Gpu, sea: &Sea) -> Result<Sample, Error> {
    let mut fourier = GpuFourier::new(gpu)?;
    Ok(Sample {
        items: sea.samples() as f64,
        cpu_seconds: quickest(|| sea.at(1.0, &mut Fourier).map(|_| 1))?,
        gpu_seconds: quickest(|| sea.at(1.0, &mut fourier).map(|_| 1))?,
    })
}

fn meshing(gpu: &Gpu, scene: Scene) -> Result<Sample, Error> {
    let mut world = World::new(scene, &GO)?;
    let frame = world.frame()?;
    let liquid = frame.liquid(SolverId(0))?.expect("it has a liquid");
    let settings = SurfaceSettings::default();
    let mut mesher = Mesher::new(gpu)?;
    Ok(Sample {
        items: world.particle_count() as f64,
        cpu_seconds: quickest(|| liquid.surface(&[], settings, &GO).map(|_| 1))?,
        gpu_seconds: quickest(|| {
            mesher.mesh(liquid, &[], settings, &mut Vec::new(), &GO)?.fetch(&GO).map(|_| 1)
        })?,
    })
}

#[cfg(test)]
mod tests {
    use super::Cost;

    #[test]
    fn the_line_goes_through_both_samples_unless_noise_would_make_it_absurd() {
        let fitted = |seconds| Cost::fitted([100.0, 500.0], seconds);
        assert_eq!(fitted([400.0, 1200.0]), Cost { fixed: 200.0, per_item: 2.0 });
        assert_eq!(fitted([6000.0, 5000.0]), Cost { fixed: 4500.0, per_item: 1.0 });
        assert_eq!(fitted([1.0, 1000.0]), Cost { fixed: 0.0, per_item: 2.0 });
    }
}
