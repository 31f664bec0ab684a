//! Motion that the gas starts with.

use std::f32::consts::{FRAC_2_SQRT_PI, PI, TAU};

use glam::{Vec3, Vec3Swizzles};

use crate::geometry::Bounds;

/// The straight segments that stand for a ring.
const RING_SEGMENTS: usize = 96;
/// In core radii. Farther from a ring's segment, its core makes no difference in single precision.
const SMOOTHED_REACH: f32 = 4.0;
/// In core radii: how far from a ring its vorticity reaches.
const CORE_REACH: f32 = 2.0;
/// In core radii. Nearer to a vortex, its velocity grows linearly, and rounding would spoil the exact form.
const LEAST_DISTANCE: f32 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Current {
    /// A vortex ring that travels along the unit vector `direction`, with a `circulation` in m²/s. In a flat
    /// tank it is the two vortices where it meets the plane. Their vorticity is Gaussian, and `1/e` of its
    /// peak at `core`.
    Ring { centre: Vec3, direction: Vec3, radius: f32, core: f32, circulation: f32 },
    /// Taylor and Green's chequerboard of eddies in the XY plane, each `size` across, on top of a uniform
    /// `drift`.
    Eddies { corner: Vec3, size: f32, speed: f32, drift: Vec3 },
}

impl Current {
    /// The box around a ring's vorticity. Eddies are in no one place.
    pub(super) fn bounds(&self) -> Bounds {
        let Self::Ring { centre, direction, radius, core, .. } = *self else { return Bounds::EMPTY };
        let half = radius * (1.0 - direction * direction).max(Vec3::ZERO).map(f32::sqrt);
        Bounds::new(centre - half, centre + half).grown(CORE_REACH * core)
    }

    /// Its velocity as a function of position, in SI units.
    pub(super) fn field(self, is_flat: bool) -> Box<dyn Fn(Vec3) -> Vec3 + Sync> {
        match self {
            Self::Eddies { corner, size, speed, drift } => Box::new(move |point| {
                let [(sin_x, cos_x), (sin_y, cos_y)] =
                    ((point - corner).xy() * PI / size).to_array().map(f32::sin_cos);
                drift + speed * Vec3::new(sin_x * cos_y, -cos_x * sin_y, 0.0)
            }),
            Self::Ring { centre, direction, radius, core, circulation } if is_flat => {
                // Two Lamb-Oseen vortices: `u = Γ (1 − exp(−r² / core²)) / (2π r)` at the distance `r`.
                Box::new(move |point| {
                    let vortex = |side: f32| {
                        let offset =
                            (point - centre).xy() - side * radius * direction.xy().normalize_or_zero().perp();
                        let square = offset.length_squared().max((LEAST_DISTANCE * core).powi(2));
                        side * offset.perp() * -(-square / (core * core)).exp_m1() / square
                    };
                    (circulation / TAU * (vortex(1.0) + vortex(-1.0))).extend(0.0)
                })
            }
            Self::Ring { centre, direction, radius, core, circulation } => {
                let across = direction.any_orthonormal_vector();
                let mut segments = Vec::new();
                for (sin, cos) in
                    (0..RING_SEGMENTS).map(|segment| (TAU * segment as f32 / RING_SEGMENTS as f32).sin_cos())
                {
                    let outward = cos * across + sin * direction.cross(across);
                    let tangent = direction.cross(outward) * TAU * radius / RING_SEGMENTS as f32;
                    segments.push((centre + radius * outward, tangent));
                }
                // Biot and Savart's law for Gaussian blobs: `u = Γ / 4π Σ (t × r) q(|r| / core) / |r|³`, for a segment `t` at
                // the offset `r`, where `q(s) = erf s − 2 s exp(−s²) / √π`.
                Box::new(move |point| {
                    let induced = |&(middle, tangent): &(Vec3, Vec3)| {
                        let distance = point.distance(middle).max(LEAST_DISTANCE * core);
                        let s = distance / core;
                        let share = if s < SMOOTHED_REACH {
                            libm::erff(s) - FRAC_2_SQRT_PI * s * (-s * s).exp()
                        } else {
                            1.0
                        };
                        tangent.cross(point - middle) * share / distance.powi(3)
                    };
                    circulation / (2.0 * TAU) * segments.iter().map(induced).sum::<Vec3>()
                })
            }
        }
    }
}
