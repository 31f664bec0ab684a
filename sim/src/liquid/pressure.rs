//! The variational pressure equation on cut cells (Batty, Bertails and Bridson 2007), with a ghost-fluid free
//! surface (Gibou et al. 2002). For each wet cell `c`,
//!
//! `Σ_f (w_f / θ_f) (p_c − p_n) = −Σ_f w_f u*_f`,
//!
//! where face `f` leads to the neighbour `n`, `w_f` is its weight, and `u*_f` its outward velocity before the
//! pressure. A dry neighbour has `p_n = 0`, and then `θ_f = φ_c / (φ_c − φ_n)` is the share of the way to it
//! that is liquid, by the level set `φ`. Between wet cells, `θ_f = 1`.
//!
//! `p` is the pressure times `span / (ρ cell²)`, so that its difference across a face is a change in
//! velocity.

use fearless_simd::prelude::*;
use glam::Vec3;

use crate::constants::MIN_FACE_WEIGHT;
use crate::markers::level_set::LevelSet;

use crate::cut_cells::Boundary;
use crate::grid::{Field, Poisson, Space, Tiles};
use crate::simd::{splat, vectorised};

/// The coefficients on the faces across each axis.
pub(crate) struct Faces {
    /// `w`: the liquid volume that a face's velocity stands for.
    pub weight: [Field; 3],
    /// The rest of the face inside the tank, which moves with a body.
    pub solid: [Field; 3],
    /// The ghost-fluid `1 / θ`, which multiplies a difference in pressure: 1 in liquid, more at the surface,
    /// and 0 on the faces that the solve does not reach. It is the weight over the mass, so drag lowers it.
    pub inverse_theta: [Field; 3],
}

/// The pressure equation without the bodies.
pub(super) struct Equation {
    /// The Dirichlet part of the diagonal: `Σ w / θ` over a cell's faces to the air.
    pub dirichlet: Field,
    pub rhs: Field,
    /// Positive in wet cells that have a solid face.
    pub touched: Field,
}

impl Faces {
    /// Gives each face its `density` over the liquid's own, if the liquid has several.
    pub fn weigh(&mut self, tiles: &Tiles, density: Option<&[Field; 3]>) {
        if let Some(density) = density {
            self.inverse_theta =
                tiles.map(|face| [0, 1, 2].map(|axis| self.inverse_theta[axis][face] / density[axis][face]));
        }
    }

    pub fn new(tiles: &Tiles, boundary: &Boundary, level: &LevelSet, min_theta: f32) -> Self {
        let [x, y, z] = [0, 1, 2].map(|axis| {
            tiles.compute(|tile, [weight, solid, inverse_theta]| {
                let wet = level.wet.around(tiles, tile);
                let distance = level.distance.around(tiles, tile);
                let open = boundary.open[axis].tile(tile);
                let inside = boundary.inside[axis].tile(tile);
                let surplus = boundary.surplus[axis].around(tiles, tile);
                vectorised!(|simd| {
                    for (i, open) in open.iter().enumerate() {
                        let here = wet.at(simd, i);
                        let below = wet.below(simd, axis, i);
                        let zero = splat(simd, 0.0);
                        let volume = open.load(simd)
                            * (here * surplus.at(simd, i) + below * surplus.below(simd, axis, i) + 1.0);
                        weight[i].store(volume);
                        solid[i].store(inside[i].load(simd) - volume);

                        let a = distance.at(simd, i);
                        let b = distance.below(simd, axis, i);
                        let theta = (a.min(b) / (a.min(b) - a.max(b)).min(-1e-12)).max(min_theta).min(1.0);
                        let reached = (volume * (here + below)).simd_gt(0.0);
                        inverse_theta[i].store(reached.select(theta.recip(), zero));
                    }
                });
            })
        });
        let [weight_x, solid_x, inverse_theta_x] = x;
        let [weight_y, solid_y, inverse_theta_y] = y;
        let [weight_z, solid_z, inverse_theta_z] = z;
        Self {
            weight: [weight_x, weight_y, weight_z],
            solid: [solid_x, solid_y, solid_z],
            inverse_theta: [inverse_theta_x, inverse_theta_y, inverse_theta_z],
        }
    }

    /// `w / θ` on the faces between wet cells: the matrix's off-diagonal entries, without their minus sign.
    pub(super) fn off_diagonals(&self, tiles: &Tiles, level: &LevelSet) -> [Field; 3] {
        tiles.compute(|tile, off_diagonals| {
            let wet = level.wet.around(tiles, tile);
            vectorised!(|simd| {
                for (axis, off_diagonals) in off_diagonals.into_iter().enumerate() {
                    let weight = self.weight[axis].tile(tile);
                    let inverse_theta = self.inverse_theta[axis].tile(tile);
                    for (i, entry) in off_diagonals.iter_mut().enumerate() {
                        let both = wet.at(simd, i) * wet.below(simd, axis, i);
                        entry.store(weight[i].load(simd) * inverse_theta[i].load(simd) * both);
                    }
                }
            });
        })
    }

    /// `1 / (θ w)`, and zero on the faces that the solve does not reach.
    pub(super) fn inverse_mass(&self, tiles: &Tiles) -> [Field; 3] {
        tiles.map(|face| {
            [0, 1, 2]
                .map(|axis| self.inverse_theta[axis][face] / self.weight[axis][face].max(MIN_FACE_WEIGHT))
        })
    }

    /// The matrix with every body held still.
    pub(super) fn liquid_alone(&self, tiles: &Tiles, level: &LevelSet) -> Poisson {
        // Only the right side depends on the velocity, so any fields will do.
        let dirichlet = self.equation(tiles, level, &self.weight, Vec3::ZERO).dirichlet;
        Poisson::new(tiles, self.off_diagonals(tiles, level), dirichlet, &[], |_| false)
    }

    /// Sets `out` to the volume that `velocity` takes out of each wet cell.
    pub(super) fn divergence(
        &self,
        space @ Space { tiles, .. }: Space,
        level: &LevelSet,
        velocity: &[Field; 3],
        out: &mut Field,
    ) {
        space.update([out], |tile, [out]| {
            let weight = self.weight.each_ref().map(|weight| weight.around(tiles, tile));
            let speed = velocity.each_ref().map(|speed| speed.around(tiles, tile));
            vectorised!(|simd| {
                for (i, out) in out.iter_mut().enumerate() {
                    let mut sum = splat(simd, 0.0);
                    for axis in 0..3 {
                        sum += weight[axis].above(simd, axis, i) * speed[axis].above(simd, axis, i)
                            - weight[axis].at(simd, i) * speed[axis].at(simd, i);
                    }
                    out.store(sum * level.wet.tile(tile)[i].load(simd));
                }
            });
        });
    }

    /// The equation that makes `velocity` plus `gravity_step` free of divergence.
    pub(super) fn equation(
        &self,
        tiles: &Tiles,
        level: &LevelSet,
        velocity: &[Field; 3],
        gravity_step: Vec3,
    ) -> Equation {
        let [dirichlet, rhs, touched] = tiles.compute(|tile, [dirichlet, rhs, touched]| {
            let wet = level.wet.around(tiles, tile);
            for axis in 0..3 {
                let weight = self.weight[axis].around(tiles, tile);
                let solid = self.solid[axis].around(tiles, tile);
                let inverse_theta = self.inverse_theta[axis].around(tiles, tile);
                let speed = velocity[axis].around(tiles, tile);
                vectorised!(|simd| {
                    for (i, rhs) in rhs.iter_mut().enumerate() {
                        let here = wet.at(simd, i);
                        let low = weight.at(simd, i);
                        let high = weight.above(simd, axis, i);
                        let inflow = low * (speed.at(simd, i) + gravity_step[axis])
                            - high * (speed.above(simd, axis, i) + gravity_step[axis]);
                        rhs.store(here.mul_add(inflow, rhs.load(simd)));

                        let to_air = low * inverse_theta.at(simd, i) * (1.0 - wet.below(simd, axis, i))
                            + high * inverse_theta.above(simd, axis, i) * (1.0 - wet.above(simd, axis, i));
                        dirichlet[i].store(here.mul_add(to_air, dirichlet[i].load(simd)));

                        let held = solid.at(simd, i).abs() + solid.above(simd, axis, i).abs();
                        touched[i].store(here.mul_add(held, touched[i].load(simd)));
                    }
                });
            }
        });
        Equation { dirichlet, rhs, touched }
    }
}
