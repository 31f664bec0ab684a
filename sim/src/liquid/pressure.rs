//! The pressure equation on cut cells, with a ghost-fluid free surface (Gibou et al. 2002).
//!
//! Pressure is scaled so that its difference across a face is that face's change in velocity.

use fearless_simd::prelude::*;
use glam::Vec3;

use crate::markers::level_set::LevelSet;

use crate::cut_cells::Boundary;
use crate::grid::{Field, Poisson, Space, Tiles};
use crate::simd::{splat, vectorised};

/// The coefficients on the faces across each axis.
pub(crate) struct Faces {
    /// The liquid volume that a face's velocity stands for.
    pub weight: [Field; 3],
    /// The rest of the face inside the tank, which moves with a body.
    pub solid: [Field; 3],
    /// What a difference in pressure is multiplied by: 1 in liquid, more at the surface, and 0 on the
    /// faces that the solve does not reach. It is the weight over the mass, so drag lowers it.
    pub steepness: [Field; 3],
}

/// The pressure equation without the bodies.
pub(super) struct Equation {
    pub anchor: Field,
    pub rhs: Field,
    /// Positive in wet cells that have a solid face.
    pub touched: Field,
}

impl Faces {
    pub fn new(tiles: &Tiles, boundary: &Boundary, level: &LevelSet, least_immersion: f32) -> Self {
        let [x, y, z] = [0, 1, 2].map(|axis| {
            tiles.compute(|tile, [weight, solid, steepness]| {
                let wet = level.wet.around(tiles, tile);
                let distance = level.distance.around(tiles, tile);
                let open = boundary.open[axis].tile(tile);
                let inside = boundary.inside[axis].tile(tile);
                let surplus = boundary.surplus[axis].around(tiles, tile);
                vectorised!(|simd| {
                    for (i, open) in open.iter().enumerate() {
                        let (here, below, zero) =
                            (wet.at(simd, i), wet.below(simd, axis, i), splat(simd, 0.0));
                        let volume = open.load(simd)
                            * (here * surplus.at(simd, i) + below * surplus.below(simd, axis, i) + 1.0);
                        weight[i].store(volume);
                        solid[i].store(inside[i].load(simd) - volume);

                        let (a, b) = (distance.at(simd, i), distance.below(simd, axis, i));
                        let immersion =
                            (a.min(b) / (a.min(b) - a.max(b)).min(-1e-12)).max(least_immersion).min(1.0);
                        let reached = (volume * (here + below)).simd_gt(0.0);
                        steepness[i].store(reached.select(immersion.recip(), zero));
                    }
                });
            })
        });
        let [weight_x, solid_x, steep_x] = x;
        let [weight_y, solid_y, steep_y] = y;
        let [weight_z, solid_z, steep_z] = z;
        Self {
            weight: [weight_x, weight_y, weight_z],
            solid: [solid_x, solid_y, solid_z],
            steepness: [steep_x, steep_y, steep_z],
        }
    }

    /// The matrix's off-diagonal entries.
    pub(super) fn links(&self, tiles: &Tiles, level: &LevelSet) -> [Field; 3] {
        tiles.compute(|tile, links| {
            let wet = level.wet.around(tiles, tile);
            vectorised!(|simd| {
                for (axis, links) in links.into_iter().enumerate() {
                    let (weight, steepness) = (self.weight[axis].tile(tile), self.steepness[axis].tile(tile));
                    for (i, link) in links.iter_mut().enumerate() {
                        let both = wet.at(simd, i) * wet.below(simd, axis, i);
                        link.store(weight[i].load(simd) * steepness[i].load(simd) * both);
                    }
                }
            });
        })
    }

    /// Zero on the faces that the solve does not reach.
    pub(super) fn inverse_mass(&self, tiles: &Tiles) -> [Field; 3] {
        tiles.map(|face| [0, 1, 2].map(|axis| self.steepness[axis][face] / self.weight[axis][face].max(1e-6)))
    }

    /// The matrix with every body held still.
    pub(super) fn liquid_alone(&self, tiles: &Tiles, level: &LevelSet) -> Poisson {
        // Only the right side depends on the velocity, so any fields will do.
        let anchor = self.equation(tiles, level, &self.weight, Vec3::ZERO).anchor;
        Poisson::new(tiles, self.links(tiles, level), anchor, &[], |_| false)
    }

    /// Sets `out` to the volume that `velocity` takes out of each wet cell.
    pub(super) fn outflow(
        &self,
        space @ Space(tiles, _): Space,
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

    /// The equation that makes `velocity` plus `kick` free of divergence.
    pub(super) fn equation(
        &self,
        tiles: &Tiles,
        level: &LevelSet,
        velocity: &[Field; 3],
        kick: Vec3,
    ) -> Equation {
        let [anchor, rhs, touched] = tiles.compute(|tile, [anchor, rhs, touched]| {
            let wet = level.wet.around(tiles, tile);
            for axis in 0..3 {
                let weight = self.weight[axis].around(tiles, tile);
                let solid = self.solid[axis].around(tiles, tile);
                let steepness = self.steepness[axis].around(tiles, tile);
                let speed = velocity[axis].around(tiles, tile);
                vectorised!(|simd| {
                    for (i, rhs) in rhs.iter_mut().enumerate() {
                        let (here, low, high) =
                            (wet.at(simd, i), weight.at(simd, i), weight.above(simd, axis, i));
                        let inflow = low * (speed.at(simd, i) + kick[axis])
                            - high * (speed.above(simd, axis, i) + kick[axis]);
                        rhs.store(here.mul_add(inflow, rhs.load(simd)));

                        let to_air = low * steepness.at(simd, i) * (1.0 - wet.below(simd, axis, i))
                            + high * steepness.above(simd, axis, i) * (1.0 - wet.above(simd, axis, i));
                        anchor[i].store(here.mul_add(to_air, anchor[i].load(simd)));

                        let held = solid.at(simd, i).abs() + solid.above(simd, axis, i).abs();
                        touched[i].store(here.mul_add(held, touched[i].load(simd)));
                    }
                });
            }
        });
        Equation { anchor, rhs, touched }
    }
}
