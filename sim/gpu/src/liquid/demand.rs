//! What a liquid will ask of a device, known before there is one.

use flotsam_sim::Fluid;
use flotsam_sim::device::Domain;
use flotsam_sim::liquid::Liquid;
use flotsam_sim::particles::ParticleLiquid;
use flotsam_sim::surface::SurfaceSettings;

/// Fields, the pressure's levels and the sort's bins.
const BYTES_PER_CELL: f64 = 366.0;
const VISCOUS_BYTES_PER_CELL: f64 = 212.0;
/// Of SPH, besides its neighbours.
const BYTES_PER_PARTICLE: f64 = 150.0;

/// About how many cells longer than a body of liquid its tiles are, along each axis.
const TILE_MARGIN: f64 = 10.0;
/// Buffers keep room to grow.
const SLACK: f64 = 1.5;
/// Uniforms, and the coarse levels that every pressure solve has.
const FIXED_BYTES: f64 = 1e6;

/// In bytes, at the start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Demand {
    pub total: u64,
    pub largest_buffer: u64,
}

impl Demand {
    pub fn of_particles(liquid: &ParticleLiquid) -> Self {
        let particles = liquid.estimated_particles();
        let lists =
            1.125 * particles * liquid.neighbours().iter().sum::<f64>() * crate::particles::PAIR_BYTES as f64;
        let total = FIXED_BYTES
            + particles * (BYTES_PER_PARTICLE + size_of::<crate::particles::Fit>() as f64)
            + lists;
        // The pairs are cut into batches that fit, so the largest buffer is that of the particles' fits.
        let largest_buffer = particles * size_of::<crate::particles::Fit>() as f64;
        Self { total: total as u64, largest_buffer: largest_buffer as u64 }
    }

    /// About how many cells the liquid's tiles have: as a square or a cube of it, with partly empty tiles around it.
    fn cells(liquid: &Liquid) -> f64 {
        let dimensions = if liquid.is_flat() { 2.0 } else { 3.0 };
        let wet = liquid.estimated_particles() / f64::from(liquid.particles_per_cell());
        (wet.powf(1.0 / dimensions) + TILE_MARGIN).powf(dimensions)
    }

    pub fn of(liquid: &Liquid) -> Self {
        let particles = liquid.estimated_particles();
        let cells = SLACK * Self::cells(liquid);
        let gradient = if liquid.channels() >= 15 { 36.0 } else { 0.0 };
        let per_cell = BYTES_PER_CELL + if liquid.is_viscous() { VISCOUS_BYTES_PER_CELL } else { 0.0 };
        // Particles exist twice and in the guard's saved state, and have three sorting keys and a packed frame.
        let total = FIXED_BYTES + particles * (3.0 * (40.0 + gradient) + 24.0) + cells * per_cell;
        Self { total: total as u64, largest_buffer: (particles * f64::max(32.0, gradient)) as u64 }
    }

    /// What meshing so many `particles` on their `lattice` needs.
    pub fn of_surface(lattice: &Domain, particles: f64, settings: SurfaceSettings) -> Self {
        let finer = f64::from(settings.detail).powi(if lattice.is_flat() { 2 } else { 3 });
        let cells = 1.5 * finer * particles / f64::from(lattice.particles_per_cell());
        // Two fields of two numbers, and two counts.
        Self { total: (24.0 * cells + 4.0 * particles) as u64, largest_buffer: (8.0 * cells) as u64 }
    }

    /// The largest buffer that kernels can use on a device with these limits; 0 if they cannot run at all.
    pub fn largest_allowed(limits: &wgpu::Limits) -> u64 {
        let core = wgpu::Limits::default();
        let can_run = limits.max_storage_buffers_per_shader_stage
            >= core.max_storage_buffers_per_shader_stage
            && limits.max_compute_invocations_per_workgroup >= core.max_compute_invocations_per_workgroup
            && limits.max_compute_workgroup_storage_size >= core.max_compute_workgroup_storage_size;
        // Kernels index with 32 bits.
        let largest = limits.max_buffer_size.min(limits.max_storage_buffer_binding_size).min(u32::MAX.into());
        if can_run { largest & !255 } else { 0 }
    }
}
