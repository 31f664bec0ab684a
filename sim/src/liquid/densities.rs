//! Several densities in one liquid.
//!
//! A face's density is `ρ_f = Σ w_p ρ_p / Σ w_p`, and its velocity is `Σ w_p ρ_p v_p / Σ w_p ρ_p`, with the weights of
//! [`crate::markers::to_grid`]. The pressure then changes that velocity by `−Δp / (θ ρ_f)`. Densities here are shares of the
//! liquid's own.

use glam::{DVec3, Vec3};

use super::backend::Moments;
use crate::grid::{Domain, Field};
use crate::markers::Particles;
use crate::markers::ToGrid;
use crate::markers::particles::VELOCITY;
use crate::simd::{WIDTH, floats, floats_mut};

/// Particles at the same places, with `value` of a particle's density and of its own number in each other channel.
fn with_values(
    particles: &Particles,
    densities: &[f32],
    channels: usize,
    value: fn(f32, f32) -> f32,
) -> Particles {
    let counts: Vec<_> = particles.buckets().iter().map(|bucket| (bucket.key, bucket.count)).collect();
    Particles::from_fn(channels, &counts, |index, bucket, out| {
        let data = particles.data(&particles.buckets()[index]);
        let tags = &floats(data)[bucket.tags(data)];
        let stride = bucket.lanes() * WIDTH;
        let pairs = floats_mut(out).chunks_exact_mut(stride).zip(floats(data).chunks_exact(stride));
        for (channel, (out, known)) in pairs.enumerate() {
            for (i, &tag) in tags.iter().enumerate() {
                out[i] = if channel < VELOCITY { known[i] } else { value(densities[tag as usize], known[i]) };
            }
        }
    })
}

/// The faces' velocities and their densities. `densities` is by material.
pub(super) fn splat(to_grid @ ToGrid { particles, tiles, .. }: ToGrid, densities: &[f32]) -> [[Field; 3]; 2] {
    let transfer = |channels, value| {
        ToGrid { particles: &with_values(particles, densities, channels, value), ..to_grid }.vector(VELOCITY)
    };
    let density = transfer(VELOCITY + 3, |density, _| density);
    let momentum = transfer(particles.channels() - 1, |density, velocity| density * velocity);
    // A face that no particle reaches has the lightest.
    let lightest = densities.iter().copied().fold(f32::MAX, f32::min);
    let density = tiles.map(|face| [0, 1, 2].map(|axis| density[axis][face].max(lightest)));
    [tiles.map(|face| [0, 1, 2].map(|axis| momentum[axis][face] / density[axis][face])), density]
}

pub(super) fn moments(particles: &Particles, densities: &[f32], domain: &Domain) -> Moments {
    let mut moments = Moments::default();
    particles.for_each(|key, values| {
        let mass = f64::from(densities[values[values.len() - 1] as usize]);
        let position: DVec3 = domain.corner(key).as_dvec3() + Vec3::from_slice(values).as_dvec3();
        moments.mass += mass;
        moments.position += mass * position;
        moments.speed_squared += mass * f64::from(Vec3::from_slice(&values[VELOCITY..]).length_squared());
    });
    moments
}
