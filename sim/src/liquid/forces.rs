//! Force fields on the particles. They are sampled once for each cell, at its centre.

use glam::{IVec3, Vec3};

use super::Liquid;
use crate::constants::{
    SPRAY_WINDAGE, SPRAY_WINDAGE_SLOPE, SURFACE_WINDAGE, SURFACE_WINDAGE_ONSET, SURFACE_WINDAGE_SLOPE,
};
use crate::crew;
use crate::forces::{ForceField, Pull};
use crate::markers::Occupancy;
use crate::markers::particles::{Particles, VELOCITY};

/// In m²/kg: the area that the air acts on, in a cell with this volume fraction. A cell at the surface takes
/// a little of the wind, and spray takes all of it.
pub(super) fn windage(liquid: &Liquid, volume_fraction: f32) -> f32 {
    let share = SURFACE_WINDAGE
        * (SURFACE_WINDAGE_SLOPE * (SURFACE_WINDAGE_ONSET - volume_fraction)).clamp(0.0, 1.0)
        + SPRAY_WINDAGE * (1.0 - SPRAY_WINDAGE_SLOPE * volume_fraction).max(0.0);
    share / (liquid.density * liquid.cell)
}

/// Wind needs the `occupancy`, since it reaches only what is near the air.
pub(super) fn apply_forces(
    liquid: &Liquid,
    particles: &mut Particles,
    force_fields: &[ForceField],
    span: f32,
    occupancy: Option<&Occupancy>,
) {
    let domain = liquid.domain();
    let channels = particles.channels();
    let plane = if domain.is_flat() { Vec3::ONE.with_z(0.0) } else { Vec3::ONE };
    crew::map(particles.buckets_mut(), 1, |_, (bucket, data)| {
        let mut by_cell: Vec<Option<(Pull, f32)>> = vec![None; domain.tile_size().element_product() as usize];
        for i in 0..bucket.count {
            let cell = bucket.cell(data, i);
            let (pull, windage) = *by_cell[cell].get_or_insert_with(|| {
                let at = bucket.key * domain.tile_size()
                    + IVec3::new(cell as i32 % 8, cell as i32 / 8 % 8, cell as i32 / 64);
                let volume_fraction = occupancy
                    .map_or(1.0, |occupancy| occupancy.level.volume_fraction[occupancy.tiles.cell_at(at)]);
                (Pull::at(force_fields, domain.world(at.as_vec3() + 0.5)), windage(liquid, volume_fraction))
            });
            let velocity = pull.apply(bucket.get(data, VELOCITY, i) * domain.cell(), windage, span);
            bucket.set(data, VELOCITY, i, plane * velocity / domain.cell());
        }
        bucket.update_bounds(data, channels);
    });
}
