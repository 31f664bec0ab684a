//! Motion that the gas starts with.

use std::f32::consts::{PI, TAU};

use glam::{Vec3, Vec3Swizzles};

/// The straight segments that stand for a ring.
const RING_SEGMENTS: usize = 96;
/// The squared smoothing radius of a ring's segments, in squared core radii. It fits the Gaussian core.
const RING_SMOOTHING: f32 = 1.7;
/// The floor of a squared distance from a vortex, in squared core radii. It keeps the centre finite.
const MIN_SQUARED_DISTANCE: f32 = 1e-12;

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
                        let square = offset.length_squared().max(MIN_SQUARED_DISTANCE * core * core);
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
                // Biot and Savart's law, with the algebraic smoothing of Winckelmans and Leonard:
                // `u = Γ / 4π Σ (t × r) (r² + 5σ² / 2) / (r² + σ²)^(5/2)`, for a segment `t` at the offset
                // `r`.
                let sigma_squared = RING_SMOOTHING * core * core;
                Box::new(move |point| {
                    let induced = |&(middle, tangent): &(Vec3, Vec3)| {
                        let square = point.distance_squared(middle) + sigma_squared;
                        tangent.cross(point - middle) * (square + 1.5 * sigma_squared)
                            / (square * square * square.sqrt())
                    };
                    circulation / (2.0 * TAU) * segments.iter().map(induced).sum::<Vec3>()
                })
            }
        }
    }
}
