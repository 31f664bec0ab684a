//! Motion that the gas starts with.

use std::f32::consts::{PI, TAU};

use glam::{Vec3, Vec3Swizzles};

/// The straight pieces that stand for a ring.
const PIECES: usize = 96;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Current {
    /// A vortex ring that travels along the unit vector `direction`, with a `circulation` in m²/s. In a flat tank it is
    /// the two vortices where it meets the plane. Their vorticity is Gaussian, and `1/e` of its peak at `core`.
    Ring { centre: Vec3, direction: Vec3, radius: f32, core: f32, circulation: f32 },
    /// Taylor and Green's chequerboard of eddies in the XY plane, each `size` across, on top of a uniform `drift`.
    Eddies { corner: Vec3, size: f32, speed: f32, drift: Vec3 },
}

impl Current {
    /// Its velocity as a function of place, in SI units.
    pub(super) fn field(self, is_flat: bool) -> Box<dyn Fn(Vec3) -> Vec3 + Sync> {
        match self {
            Self::Eddies { corner, size, speed, drift } => Box::new(move |point| {
                let [(sin_x, cos_x), (sin_y, cos_y)] =
                    ((point - corner).xy() * PI / size).to_array().map(f32::sin_cos);
                drift + speed * Vec3::new(sin_x * cos_y, -cos_x * sin_y, 0.0)
            }),
            Self::Ring { centre, direction, radius, core, circulation } if is_flat => {
                Box::new(move |point| {
                    let vortex = |side: f32| {
                        let away =
                            (point - centre).xy() - side * radius * direction.xy().normalize_or_zero().perp();
                        let square = away.length_squared().max(1e-12 * core * core);
                        side * away.perp() * -(-square / (core * core)).exp_m1() / square
                    };
                    (circulation / TAU * (vortex(1.0) + vortex(-1.0))).extend(0.0)
                })
            }
            Self::Ring { centre, direction, radius, core, circulation } => {
                let across = direction.any_orthonormal_vector();
                let mut pieces = Vec::new();
                for (sin, cos) in (0..PIECES).map(|piece| (TAU * piece as f32 / PIECES as f32).sin_cos()) {
                    let outward = cos * across + sin * direction.cross(across);
                    pieces.push((
                        centre + radius * outward,
                        direction.cross(outward) * TAU * radius / PIECES as f32,
                    ));
                }
                // Biot and Savart's law, with the algebraic smoothing of Winckelmans and Leonard.
                let spread = 1.7 * core * core;
                Box::new(move |point| {
                    let of_piece = |&(middle, along): &(Vec3, Vec3)| {
                        let square = point.distance_squared(middle) + spread;
                        along.cross(point - middle) * (square + 1.5 * spread)
                            / (square * square * square.sqrt())
                    };
                    circulation / (2.0 * TAU) * pieces.iter().map(of_piece).sum::<Vec3>()
                })
            }
        }
    }
}
