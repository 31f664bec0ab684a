//! Forces on the particles. Each is worked out once for a cell.

use glam::{IVec3, Vec3};

use super::Liquid;
use crate::constants::{SPRAY_WINDAGE, SURFACE_WINDAGE};
use crate::crew;
use crate::forces::{ForceField, Pull};
use crate::markers::Occupancy;
use crate::markers::particles::{Particles, VELOCITY};

/// The area that the air acts on for each kilogram, in a cell that is so full.
pub(super) fn windage(liquid: &Liquid, fullness: f32) -> f32 {
    let share = SURFACE_WINDAGE * (8.0 * (0.9 - fullness)).clamp(0.0, 1.0)
        + SPRAY_WINDAGE * (1.0 - 3.0 * fullness).max(0.0);
    share / (liquid.density * liquid.cell)
}

/// Wind needs the `occupancy`, since it reaches only what is near the air.
pub(super) fn stir(
    liquid: &Liquid,
    particles: &mut Particles,
    (force_fields, span): (&[ForceField], f32),
    occupancy: Option<&Occupancy>,
) {
    let domain = liquid.domain();
    let channels = particles.channels();
    let plane = Vec3::ONE.with_z(f32::from(!domain.is_flat()));
    crew::map(particles.runs_mut(), 1, |_, (run, data)| {
        let mut pulls: Vec<Option<(Pull, f32)>> = vec![None; domain.tile_size().element_product() as usize];
        for i in 0..run.count {
            let cell = run.cell(data, i);
            let (pull, windage) = *pulls[cell].get_or_insert_with(|| {
                let at = run.key * domain.tile_size()
                    + IVec3::new(cell as i32 % 8, cell as i32 / 8 % 8, cell as i32 / 64);
                let fullness = occupancy.map_or(1.0, |own| own.level.fullness[own.tiles.cell_at(at)]);
                (Pull::at(force_fields, domain.world(at.as_vec3() + 0.5)), windage(liquid, fullness))
            });
            let velocity = pull.apply(run.get(data, VELOCITY, i) * domain.cell(), windage, span);
            run.set(data, VELOCITY, i, plane * velocity / domain.cell());
        }
        run.survey(data, channels);
    });
}
