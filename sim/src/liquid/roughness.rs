//! The drag of rough walls, by the law of the wall.
//!
//! Over a wall of sand roughness `k`, turbulent liquid moves at `u(y) = (u_τ / κ) ln(y / y₀)`, with `y₀ = k / 30`
//! (Nikuradse) and von Kármán's `κ`. The wall's stress is `ρ u_τ²`. The particles within `L` of the wall share that stress
//! by the weight `w(y) = 2 (1 − y / L) / L`. The mean of `ln(y / y₀)` under that weight is `ln(L / y₀) − 3/2`, so
//!
//! `dv/dt = −w C |v| v`, with `C = (κ / (ln(L / y₀) − 3/2))²`,
//!
//! where `v` is a particle's velocity along the wall, relative to it. Lengths are in cells.

use glam::Vec3;

use super::Liquid;
use super::advect::bucket_bounds;
use crate::crew::{self, Schedule};
use crate::cut_cells::Obstacle;
use crate::markers::Particles;
use crate::markers::particles::VELOCITY;
use crate::rigid::Wrench;
use crate::simd::floats;

const VON_KARMAN: f32 = 0.41;
/// `k / y₀`.
const ROUGHNESS_RATIO: f32 = 30.0;
/// `L`. It is as far as the particles that move the first layer of faces reach.
const LAYER: f32 = 1.5;
/// The floor of the mean logarithm. It holds once the roughness is about as high as the layer, where the law ends.
const MIN_LOGARITHM: f32 = 2.0;

/// `C`, for a roughness in cells.
fn coefficient(roughness: f32) -> f32 {
    (VON_KARMAN / ((ROUGHNESS_RATIO * LAYER / roughness).ln() - 1.5).max(MIN_LOGARITHM)).powi(2)
}

/// A wall as one particle sees it.
struct Wall {
    distance: f32,
    normal: Vec3,
    velocity: Vec3,
    coefficient: f32,
    /// Its area over its mass, if the drag can move it.
    area_per_mass: f32,
}

impl Wall {
    /// The change in a particle's `velocity` over `span`. It is implicit in the particle's slowing, and in the wall's.
    fn drag(&self, velocity: Vec3, span: f32) -> Vec3 {
        let slip = (velocity - self.velocity).reject_from_normalized(self.normal);
        let weight = 2.0 * (1.0 - self.distance / LAYER).clamp(0.0, 1.0) / LAYER;
        let rate = self.coefficient * slip.length() * span;
        -slip * rate * weight / (1.0 + rate * (weight + self.area_per_mass))
    }
}

/// Returns the impulse on each obstacle.
pub(super) fn drag(
    liquid: &Liquid,
    particles: &mut Particles,
    obstacles: &[Obstacle],
    span: f32,
) -> Vec<Wrench> {
    let domain = liquid.domain();
    let densities = liquid.relative_densities();
    let tank_coefficient = coefficient(liquid.tank_roughness / liquid.cell);
    let is_wall = |&(axis, side): &(usize, usize)| {
        liquid.tank_roughness > 0.0 && !liquid.open_sides[axis][side] && (axis < 2 || !domain.is_flat())
    };
    let tank_walls: Vec<_> = [(1, 0), (0, 0), (0, 1), (2, 0), (2, 1)].into_iter().filter(is_wall).collect();
    let work_order = particles.work_order();
    let parts = crew::map(particles.buckets_mut(), Schedule::listed(&work_order, 1), |_, (bucket, data)| {
        let corner = domain.corner(bucket.key);
        let region = bucket_bounds(&domain, bucket, data).grown(LAYER * domain.cell());
        let rough =
            (0..obstacles.len()).filter(|&at| obstacles[at].roughness > 0.0 && obstacles[at].nears(region));
        let mut impulses: Vec<(usize, Wrench)> = rough.map(|at| (at, Wrench::default())).collect();
        for i in 0..bucket.count {
            let point = corner + bucket.get(data, 0, i);
            let mut velocity = bucket.get(data, VELOCITY, i);
            for &(axis, side) in &tank_walls {
                let distance = if side == 0 { point[axis] } else { domain.extent[axis] - point[axis] };
                if distance < LAYER {
                    let normal = Vec3::AXES[axis];
                    let wall = Wall {
                        distance,
                        normal,
                        velocity: Vec3::ZERO,
                        coefficient: tank_coefficient,
                        area_per_mass: 0.0,
                    };
                    velocity += wall.drag(velocity, span);
                }
            }
            for (index, impulse) in &mut impulses {
                let obstacle = &obstacles[*index];
                let distance = obstacle.distance(&domain, point);
                let Some(normal) = (distance < LAYER).then(|| obstacle.normal(&domain, point)) else {
                    continue;
                };
                let wall = Wall {
                    distance,
                    normal: normal.normalize_or(Vec3::Y),
                    velocity: obstacle.velocity_at(point),
                    coefficient: coefficient(obstacle.roughness),
                    area_per_mass: obstacle.area_per_mass,
                };
                let change = wall.drag(velocity, span);
                velocity += change;
                let density =
                    densities.as_ref().map_or(1.0, |all| all[floats(data)[bucket.tags(data)][i] as usize]);
                *impulse = impulse.plus(
                    -density / domain.particles_per_cell(),
                    Wrench::at(point - obstacle.centre, change),
                );
            }
            bucket.set(data, VELOCITY, i, velocity);
        }
        impulses
    });
    let mut impulses = vec![Wrench::default(); obstacles.len()];
    for (index, impulse) in parts.into_iter().flatten() {
        impulses[index] = impulses[index].plus(1.0, impulse);
    }
    impulses
}
