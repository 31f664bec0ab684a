//! How much work each stage that has GPU kernels is. The costs here stand for a desktop with eight cores and a fast GPU. They
//! only rule out scenes too small to load a driver for; for the others, `auto` goes by what the self-test measured.

use flotsam_gpu::selftest::Workload;
use flotsam_graph::{Choice, Context, Demand, Device, Diagnostic, Placement};
use flotsam_sim::liquid::Liquid;
use flotsam_sim::smoke::{Method, Smoke};
use flotsam_sim::surface::SurfaceSettings;
use flotsam_sim::waves::{OpenWater, Waves};

/// Of a playback frame's particle.
pub const PACKED_BYTES: f64 = 8.0;
const BUS_BYTES_PER_SECOND: f64 = 4e9;

/// Seconds whatever the size, and seconds for each particle or cell.
struct Cost(f64, f64);

const CPU_STEP: Cost = Cost(0.0, 20e-9);
/// A step is several hundred dispatches and up to two waits.
const GPU_STEP: Cost = Cost(3e-3, 2e-9);
const CPU_PARTICLE_STEP: Cost = Cost(0.0, 70e-9);
/// Each iteration waits twice, and the CPU still sorts and moves the particles.
const GPU_PARTICLE_STEP: Cost = Cost(6e-3, 45e-9);
const CPU_SMOKE_STEP: Cost = Cost(0.0, 15e-9);
const GPU_SMOKE_STEP: Cost = Cost(4e-3, 1e-9);
/// For each sample of a spectrum's tiles. A cell of ripples is a quarter of that in a frame.
const CPU_WAVES: Cost = Cost(0.0, 8e-9);
const GPU_WAVES: Cost = Cost(2e-3, 0.5e-9);
const CPU_MESH: Cost = Cost(0.0, 20e-9);
const GPU_MESH: Cost = Cost(3e-3, 2e-9);

impl Cost {
    fn of(&self, particles: f64) -> f64 {
        self.0 + self.1 * particles
    }
}

/// By cost, unless there is a reason why it `needs_cpu`.
pub fn place(context: &Context, needs_cpu: Option<&str>, demand: Demand) -> Result<Placement, Diagnostic> {
    let Some(reason) = needs_cpu else { return context.place(demand) };
    if context.choice(Choice::DEVICE) == Device::Gpu {
        context.warn(Diagnostic::warning(format!("it runs on the CPU, since {reason}")).on_field("device"));
    }
    Ok(Placement::cpu(reason))
}

/// With an inflow, as if it had filled a quarter of the tank.
fn typical_particles(liquid: &Liquid) -> f64 {
    let full = liquid.domain().extent.as_dvec3().element_product() * f64::from(liquid.particles_per_cell());
    liquid.estimated_particles().max(if liquid.inflows.is_empty() { 0.0 } else { 0.25 * full })
}

/// One step, and a frame's way back to the cache.
pub fn stepping(liquid: &Liquid) -> Demand {
    let particles = typical_particles(liquid);
    let buffers = flotsam_gpu::Demand::of(liquid);
    Demand {
        workload: Workload::Liquid.name(),
        items: particles,
        cpu_seconds: CPU_STEP.of(particles),
        gpu_seconds: GPU_STEP.of(particles) + particles * PACKED_BYTES / BUS_BYTES_PER_SECOND,
        memory: buffers.total,
        largest_buffer: buffers.largest_buffer,
        ..Demand::default()
    }
}

/// `is_resident` says that the liquid is stepped on the GPU.
pub fn meshing(liquid: &Liquid, settings: SurfaceSettings, is_resident: bool) -> Demand {
    let particles = typical_particles(liquid);
    let buffers = flotsam_gpu::Demand::of_surface(liquid, settings);
    let mut demand = Demand::default();
    let work = particles * (f64::from(settings.detail) / 2.0).powi(3);
    demand.workload = Workload::Mesh.name();
    demand.items = work;
    demand.cpu_seconds = CPU_MESH.of(work);
    demand.gpu_seconds = GPU_MESH.of(work) + particles * PACKED_BYTES / BUS_BYTES_PER_SECOND;
    demand.memory = buffers.total;
    demand.largest_buffer = buffers.largest_buffer;
    demand.is_resident = is_resident;
    demand
}

/// One step of SPH, whose particles go to the GPU and back.
pub fn particle_stepping(liquid: &Liquid) -> Demand {
    let particles = typical_particles(liquid);
    let mut demand = Demand {
        workload: Workload::Particles.name(),
        items: particles,
        cpu_seconds: CPU_PARTICLE_STEP.of(particles),
        gpu_seconds: GPU_PARTICLE_STEP.of(particles),
        ..Demand::default()
    };
    let buffers = flotsam_gpu::Demand::of(liquid);
    demand.memory = buffers.total;
    demand.largest_buffer = buffers.largest_buffer;
    demand
}

/// One step of smoke. Its frames come back whole.
pub fn smoke_stepping(smoke: &Smoke) -> Demand {
    let cells = smoke.cell_count();
    let mut demand = Demand::default();
    let work = cells * if matches!(smoke.method, Method::Leapfrog { .. }) { 4.0 } else { 1.0 };
    demand.workload = Workload::Smoke.name();
    demand.items = work;
    demand.cpu_seconds = CPU_SMOKE_STEP.of(work);
    demand.gpu_seconds = GPU_SMOKE_STEP.of(work) + cells * 24.0 / BUS_BYTES_PER_SECOND;
    // A flow map has six numbers for each face, and a field is up to twice its cells with its ghosts.
    demand.memory = smoke.estimated_bytes();
    demand.largest_buffer = (32.0 * cells) as u64;
    demand
}

/// One frame of open water, whose tiles and ripples come back whole.
pub fn waves(water: &OpenWater) -> Demand {
    let tiles = water
        .waves
        .iter()
        .filter_map(|waves| if let Waves::Spectrum(own) = waves { Some(own) } else { None });
    let samples: f64 = tiles.map(|own| f64::from(own.resolution.pow(2) * own.cascades)).sum();
    let cells = water.ripples.map_or(0.0, |own| own.patch().cells.as_dvec2().element_product());
    let mut demand = Demand::default();
    let work = samples + 0.25 * cells;
    let bytes = 16.0 * samples + 4.0 * cells;
    demand.workload = Workload::Waves.name();
    demand.items = work;
    demand.cpu_seconds = CPU_WAVES.of(work);
    demand.gpu_seconds = GPU_WAVES.of(work) + bytes / BUS_BYTES_PER_SECOND;
    demand.memory = 4 * bytes as u64;
    demand.largest_buffer = (16.0 * samples).max(4.0 * cells) as u64;
    demand
}
