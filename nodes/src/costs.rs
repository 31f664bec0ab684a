//! How much work each stage that has GPU kernels is. The costs here stand for a desktop with eight cores and
//! a fast GPU. They only rule out scenes too small to load a driver for; for the others, `auto` goes by what
//! the self-test measured.

use flotsam_gpu::selftest::Workload;
use flotsam_graph::{Choice, Context, Demand, Device, Diagnostic, Placement};
use flotsam_sim::liquid::Liquid;
use flotsam_sim::particles::ParticleLiquid;
use flotsam_sim::smoke::{Method, Smoke};
use flotsam_sim::solver::CpuOnly;
use flotsam_sim::surface::SurfaceSettings;
use flotsam_sim::waves::{OpenWater, Waves};

use crate::liquid::fluid::LiquidOutline;

/// What one particle takes in a playback frame.
const PACKED_BYTES: f64 = 8.0;
const BUS_BYTES_PER_SECOND: f64 = 4e9;

/// In seconds.
struct Cost {
    fixed: f64,
    /// For each particle, cell or sample.
    per_item: f64,
}

const CPU_STEP: Cost = Cost { fixed: 0.0, per_item: 20e-9 };
/// A step is several hundred dispatches and up to two waits.
const GPU_STEP: Cost = Cost { fixed: 3e-3, per_item: 2e-9 };
const CPU_PARTICLE_STEP: Cost = Cost { fixed: 0.0, per_item: 70e-9 };
/// Each iteration waits twice, and the CPU still sorts and moves the particles.
const GPU_PARTICLE_STEP: Cost = Cost { fixed: 6e-3, per_item: 45e-9 };
const CPU_SMOKE_STEP: Cost = Cost { fixed: 0.0, per_item: 15e-9 };
const GPU_SMOKE_STEP: Cost = Cost { fixed: 4e-3, per_item: 1e-9 };
/// For each sample of a spectrum's tiles. A cell of ripples is a quarter of that in a frame.
const CPU_WAVES: Cost = Cost { fixed: 0.0, per_item: 8e-9 };
const GPU_WAVES: Cost = Cost { fixed: 2e-3, per_item: 0.5e-9 };
const CPU_MESH: Cost = Cost { fixed: 0.0, per_item: 20e-9 };
const GPU_MESH: Cost = Cost { fixed: 3e-3, per_item: 2e-9 };

impl Cost {
    fn of(&self, items: f64) -> f64 {
        self.fixed + self.per_item * items
    }
}

/// Places a stage by its cost, unless there is a reason why it `needs_cpu`.
pub fn place(context: &Context, needs_cpu: Option<CpuOnly>, demand: Demand) -> Result<Placement, Diagnostic> {
    let Some(CpuOnly { reason, .. }) = needs_cpu else { return context.place(demand) };
    if context.choice(Choice::DEVICE) == Device::Gpu {
        context.warn(Diagnostic::warning(format!("it runs on the CPU, since {reason}")).on_field("device"));
    }
    Ok(Placement::cpu(reason))
}

/// The particles to plan for. An inflow counts as if it had filled a quarter of the tank.
fn typical_particles(liquid: &LiquidOutline) -> f64 {
    let full =
        liquid.lattice.extent.as_dvec3().element_product() * f64::from(liquid.lattice.particles_per_cell());
    liquid.particles.max(if liquid.has_inflows { 0.25 * full } else { 0.0 })
}

/// One step, and a frame's way back to the cache.
pub fn stepping(liquid: &Liquid) -> Demand {
    let particles = typical_particles(&LiquidOutline::on_grid(liquid));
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
pub fn meshing(liquid: &LiquidOutline, settings: SurfaceSettings, is_resident: bool) -> Demand {
    let particles = typical_particles(liquid);
    let buffers = flotsam_gpu::Demand::of_surface(&liquid.lattice, liquid.particles, settings);
    let work = particles * (f64::from(settings.detail) / 2.0).powi(3);
    Demand {
        workload: Workload::Mesh.name(),
        items: work,
        cpu_seconds: CPU_MESH.of(work),
        gpu_seconds: GPU_MESH.of(work) + particles * PACKED_BYTES / BUS_BYTES_PER_SECOND,
        memory: buffers.total,
        largest_buffer: buffers.largest_buffer,
        is_resident,
    }
}

/// One step of SPH, whose particles go to the GPU and back.
pub fn particle_stepping(liquid: &ParticleLiquid) -> Demand {
    let particles = typical_particles(&LiquidOutline::of_particles(liquid));
    let buffers = flotsam_gpu::Demand::of_particles(liquid);
    Demand {
        workload: Workload::Particles.name(),
        items: particles,
        cpu_seconds: CPU_PARTICLE_STEP.of(particles),
        gpu_seconds: GPU_PARTICLE_STEP.of(particles),
        memory: buffers.total,
        largest_buffer: buffers.largest_buffer,
        ..Demand::default()
    }
}

/// One step of smoke. Its frames come back whole.
pub fn smoke_stepping(smoke: &Smoke) -> Demand {
    let smoke = &smoke.likely_grid();
    let cells = smoke.cell_count();
    let work = cells
        * match smoke.method {
            Method::Leapfrog { .. } => 4.0,
            Method::Reflection => 2.0,
            _ => 1.0,
        };
    Demand {
        workload: Workload::Smoke.name(),
        items: work,
        cpu_seconds: CPU_SMOKE_STEP.of(work),
        gpu_seconds: GPU_SMOKE_STEP.of(work) + cells * 24.0 / BUS_BYTES_PER_SECOND,
        // A flow map has six numbers for each face, and a field is up to twice its cells with its ghosts.
        memory: smoke.estimated_bytes(),
        largest_buffer: (32.0 * cells) as u64,
        ..Demand::default()
    }
}

/// One frame of open water, whose tiles and ripples come back whole.
pub fn waves(water: &OpenWater) -> Demand {
    let tiles = water
        .waves
        .iter()
        .filter_map(|waves| if let Waves::Spectrum(spectrum) = waves { Some(spectrum) } else { None });
    let samples: f64 = tiles.map(|spectrum| f64::from(spectrum.resolution.pow(2) * spectrum.cascades)).sum();
    let cells = water.ripples.map_or(0.0, |ripples| ripples.patch().cells.as_dvec2().element_product());
    let work = samples + 0.25 * cells;
    let bytes = 16.0 * samples + 4.0 * cells;
    Demand {
        workload: Workload::Waves.name(),
        items: work,
        cpu_seconds: CPU_WAVES.of(work),
        gpu_seconds: GPU_WAVES.of(work) + bytes / BUS_BYTES_PER_SECOND,
        memory: 4 * bytes as u64,
        largest_buffer: (16.0 * samples).max(4.0 * cells) as u64,
        ..Demand::default()
    }
}
