//! The matrix of a step, applied in factors:
//!
//! `(B M⁻¹ Bᵀ + C) x = −B u*`.
//!
//! The unknowns `x` are impulses: the pressure, any six viscous stresses, and any drags on sub-grid bodies.
//! `u*` is the velocity of the faces and the bodies before them, and `M` is their mass. `B` measures what the
//! impulses resist: divergence, strain rate and slip. `Bᵀ` applies the impulses, and the diagonal `C` is
//! their compliance.

use super::Faces;
use super::air::Pockets;
use super::viscosity::Stress;
use crate::constants::SEPARATION_PENALTY;
use crate::coupling::MobilityBlock;
use crate::grid::{Field, Matrix, Poisson, Space, Unknowns};
use crate::liquid::bodies::{BodyTerms, SubgridDrag};
use crate::markers::Occupancy;
use crate::rigid::{Twist, Wrench};
use crate::simd::{floats, vectorised};

/// The parts of `B`.
pub(super) struct Constraints {
    pub occupancy: Occupancy,
    pub faces: Faces,
    pub pockets: Pockets,
    pub bodies: BodyTerms,
    pub stress: Option<Stress>,
    pub subgrid_drag: SubgridDrag,
    /// The faces' inverse masses, if the pressure is not the only unknown.
    pub inverse_mass: Option<[Field; 3]>,
    /// With those, the tiles that have an unknown or a face that the solve reaches.
    pub live: Vec<u32>,
}

impl Constraints {
    pub fn find_active_tiles(&mut self) {
        let stresses = self.stress.iter().flat_map(|stress| &stress.compliance);
        let fields: Vec<_> =
            self.faces.inverse_theta.iter().chain([&self.occupancy.level.wet]).chain(stresses).collect();
        let is_live =
            |tile| fields.iter().any(|field| floats(field.tile(tile)).iter().any(|&value| value > 0.0));
        let tiles = &self.occupancy.tiles;
        let mut are_live = tiles.update([], |tile, []| is_live(tile));
        self.pockets.cells.iter().flatten().for_each(|&cell| are_live[tiles.split(cell).0] = true);
        self.live = tiles.chosen(&are_live);
    }

    fn space(&self) -> Space<'_> {
        Space { tiles: &self.occupancy.tiles, live: &self.live }
    }

    /// The impulse of `x` on each obstacle that is `wanted`. The others may get only a part of theirs.
    pub fn impulses(&self, x: &Unknowns, wanted: impl Iterator<Item = usize>) -> Vec<Wrench> {
        let mut impulses = vec![Wrench::default(); self.bodies.rows.len()];
        wanted.for_each(|obstacle| impulses[obstacle] = self.bodies.impulse(obstacle, &x.fields[0]));
        if let Some(stress) = &self.stress {
            stress.add_body_impulses(&self.occupancy.tiles, &x.fields[1..], &mut impulses);
        }
        self.subgrid_drag.add_body_impulses(&x.extra, &mut impulses);
        impulses
    }

    /// Adds what all but the pressure does to the faces.
    pub fn apply_to_faces(&self, x: &Unknowns, velocity: &mut [Field; 3]) {
        let Some(inverse_mass) = &self.inverse_mass else { return };
        if self.stress.is_some() {
            Stress::apply_to_faces(self.space(), &x.fields[1..], inverse_mass, velocity);
        }
        self.subgrid_drag.apply_to_faces(&x.extra, inverse_mass, velocity);
    }

    /// Sets `out` to what the pressure does to the faces.
    pub fn apply_pressure(&self, pressure: &Field, out: &mut [Field; 3]) {
        let tiles = &self.occupancy.tiles;
        self.space().update(out.each_mut(), |tile, out| {
            let pressure = pressure.around(tiles, tile);
            vectorised!(|simd| {
                for (axis, out) in out.into_iter().enumerate() {
                    for (i, inverse_theta) in self.faces.inverse_theta[axis].tile(tile).iter().enumerate() {
                        out[i].store(
                            inverse_theta.load(simd) * (pressure.below(simd, axis, i) - pressure.at(simd, i)),
                        );
                    }
                }
            });
        });
    }

    /// Sets `out` to `B` times the velocities, plus `C` times any `x`.
    pub fn evaluate(
        &self,
        velocity: &mut [Field; 3],
        twists: &[Twist],
        x: Option<&Unknowns>,
        out: &mut Unknowns,
    ) {
        self.faces.divergence(self.space(), &self.occupancy.level, velocity, &mut out.fields[0]);
        self.pockets.add_divergence(&self.faces, velocity, &mut out.fields[0]);
        self.add_body_flux(twists, 1.0, &mut out.fields[0]);
        out.extra = self.subgrid_drag.slips(velocity, twists, x.map(|x| &x.extra[..]));
        if let Some(stress) = &self.stress {
            stress.strain(self.space(), velocity, twists, x.map(|x| &x.fields[1..]), &mut out.fields[1..]);
        }
    }

    /// Adds `share` of `J` times the `twists` to `out`.
    pub fn add_body_flux(&self, twists: &[Twist], share: f32, out: &mut Field) {
        let moving = twists.iter().enumerate().filter(|(_, twist)| **twist != Twist::default());
        moving.for_each(|(obstacle, twist)| self.bodies.add_flux(obstacle, twist.times(share), out));
    }
}

/// What depends on which contacts hold: of bodies, and of the liquid with walls.
pub(super) struct Preconditioner {
    pub blocks: Vec<MobilityBlock>,
    /// The cells in which the liquid separates from a wall.
    pub separated: Vec<usize>,
    /// The liquid's part of the pressure's rows, and the diagonal of the bodies'.
    pub poisson: Poisson,
    /// The diagonal of `J M⁻¹ Jᵀ` by cell, which `poisson` includes.
    diagonal: Vec<(usize, f32)>,
    /// The diagonal of the sub-grid drag's rows.
    drags: Vec<f32>,
}

impl Preconditioner {
    pub fn new(
        constraints: &Constraints,
        mut dirichlet: Field,
        blocks: &[MobilityBlock],
        separated: Vec<usize>,
    ) -> Self {
        separated.iter().for_each(|&cell| dirichlet[cell] += SEPARATION_PENALTY);
        let Constraints {
            occupancy: Occupancy { tiles, level, .. },
            faces,
            pockets,
            bodies,
            subgrid_drag,
            ..
        } = constraints;
        let diagonal = bodies.diagonal(blocks);
        let mut mobility = vec![glam::Vec3::ZERO; bodies.rows.len()];
        for block in blocks.iter().filter(|_| subgrid_drag.count() > 0) {
            let size = 6 * block.obstacles.len();
            for (place, &obstacle) in block.obstacles.iter().enumerate() {
                mobility[obstacle] =
                    [0, 1, 2].map(|axis| block.matrix[(6 * place + axis) * (size + 1)]).into();
            }
        }
        let is_held = |region: &[usize]| bodies.yield_to(region, blocks);
        let mut off_diagonals = faces.off_diagonals(tiles, level);
        pockets.add_off_diagonals(faces, &mut off_diagonals);
        let mut poisson = Poisson::new(tiles, off_diagonals, dirichlet, &diagonal, is_held);
        poisson.tied.clone_from(&pockets.cells);
        Self {
            blocks: blocks.to_vec(),
            separated,
            poisson,
            diagonal,
            drags: constraints
                .inverse_mass
                .as_ref()
                .map_or(Vec::new(), |inverse| subgrid_drag.diagonal(inverse, &mobility)),
        }
    }
}

pub(super) struct CoupledMatrix<'a> {
    pub constraints: &'a Constraints,
    pub preconditioner: &'a mut Preconditioner,
    pub space: Space<'a>,
    /// Room for the faces' velocities, if there is more than pressure.
    pub velocity: Option<[Field; 3]>,
}

impl Matrix for CoupledMatrix<'_> {
    fn precondition(&mut self, residual: &mut Unknowns, out: &mut Unknowns) {
        self.preconditioner.poisson.precondition(residual, out);
        if let Some(stress) = &self.constraints.stress {
            stress.precondition(self.space, &residual.fields[1..], &mut out.fields[1..]);
        }
        out.extra = residual
            .extra
            .iter()
            .zip(&self.preconditioner.drags)
            .map(|(residual, entry)| residual / entry)
            .collect();
    }

    fn multiply(&mut self, x: &Unknowns, out: &mut Unknowns) -> f64 {
        let Preconditioner { blocks, separated, poisson, diagonal, .. } = self.preconditioner;
        let impulses =
            self.constraints.impulses(x, blocks.iter().flat_map(|block| block.obstacles.iter().copied()));
        let mut twists = vec![Twist::default(); impulses.len()];
        let responses = blocks.iter().flat_map(|block| block.respond(|obstacle| impulses[obstacle]));
        responses.for_each(|(obstacle, twist)| twists[obstacle] = twist);
        let pressure = &x.fields[0];
        if let Some(velocity) = &mut self.velocity {
            self.constraints.apply_pressure(pressure, velocity);
            self.constraints.apply_to_faces(x, velocity);
            self.constraints.evaluate(velocity, &twists, Some(x), out);
            poisson
                .floating
                .iter()
                .filter_map(|region| region.last())
                .for_each(|&pin| out.fields[0][pin] += pressure[pin]);
            separated.iter().for_each(|&cell| out.fields[0][cell] += SEPARATION_PENALTY * pressure[cell]);
            return self.space.dot(x, out);
        }
        let mut sum = poisson.multiply(x, out);
        self.constraints.add_body_flux(&twists, 1.0, &mut out.fields[0]);
        for &(cell, entry) in diagonal.iter() {
            out.fields[0][cell] -= entry * pressure[cell];
            sum -= f64::from(entry * pressure[cell] * pressure[cell]);
        }
        sum + twists
            .iter()
            .zip(impulses)
            .map(|(twist, impulse)| f64::from(impulse.power(*twist)))
            .sum::<f64>()
    }
}
