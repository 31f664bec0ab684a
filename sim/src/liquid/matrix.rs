//! The matrix of a step, `B M⁻¹ Bᵀ + C`, applied in factors. Its unknowns are impulses: the pressure, any six
//! stresses, and any drags on specks. `Bᵀ` takes them to the faces and the bodies, and `B` measures what they resist.

use super::Faces;
use super::viscosity::Stress;
use crate::constants::RELEASE;
use crate::coupling::MobilityBlock;
use crate::grid::{Field, Matrix, Poisson, Space, Unknowns};
use crate::liquid::bodies::{BodyTerms, Specks};
use crate::markers::Occupancy;
use crate::rigid::{Twist, Wrench};
use crate::simd::{floats, vectorised};

/// The parts of `B`.
pub(super) struct Constraints {
    pub occupancy: Occupancy,
    pub faces: Faces,
    pub bodies: BodyTerms,
    pub stress: Option<Stress>,
    pub specks: Specks,
    /// Of the faces, if there is more than pressure.
    pub inverse_mass: Option<[Field; 3]>,
    /// Likewise, the tiles that have an unknown or a face that the solve reaches.
    pub live: Vec<u32>,
}

impl Constraints {
    pub fn find_live(&mut self) {
        let stresses = self.stress.iter().flat_map(|stress| &stress.compliance);
        let fields: Vec<_> =
            self.faces.steepness.iter().chain([&self.occupancy.level.wet]).chain(stresses).collect();
        let is_live = |tile| fields.iter().any(|field| floats(field.tile(tile)).iter().any(|&own| own > 0.0));
        let tiles = &self.occupancy.tiles;
        self.live = tiles.chosen(&tiles.update([], |tile, []| is_live(tile)));
    }

    fn space(&self) -> Space<'_> {
        Space(&self.occupancy.tiles, &self.live)
    }

    /// On each obstacle that is `wanted`, and perhaps a part of it on the others.
    pub fn impulses(&self, x: &Unknowns, wanted: impl Iterator<Item = usize>) -> Vec<Wrench> {
        let mut impulses = vec![Wrench::default(); self.bodies.rows.len()];
        wanted.for_each(|obstacle| impulses[obstacle] = self.bodies.impulse(obstacle, &x.fields[0]));
        self.stress
            .iter()
            .for_each(|stress| stress.push_bodies(&self.occupancy.tiles, &x.fields[1..], &mut impulses));
        self.specks.push_bodies(&x.extra, &mut impulses);
        impulses
    }

    /// Adds what all but the pressure does to the faces.
    pub fn push_liquid(&self, x: &Unknowns, velocity: &mut [Field; 3]) {
        let Some(inverse_mass) = &self.inverse_mass else { return };
        if self.stress.is_some() {
            Stress::push_liquid(self.space(), &x.fields[1..], inverse_mass, velocity);
        }
        self.specks.push_liquid(&x.extra, inverse_mass, velocity);
    }

    /// Sets `out` to what the pressure does to the faces.
    pub fn press(&self, pressure: &Field, out: &mut [Field; 3]) {
        let tiles = &self.occupancy.tiles;
        self.space().update(out.each_mut(), |tile, out| {
            let pressure = pressure.around(tiles, tile);
            vectorised!(|simd| {
                for (axis, out) in out.into_iter().enumerate() {
                    for (i, steepness) in self.faces.steepness[axis].tile(tile).iter().enumerate() {
                        out[i].store(
                            steepness.load(simd) * (pressure.below(simd, axis, i) - pressure.at(simd, i)),
                        );
                    }
                }
            });
        });
    }

    /// Sets `out` to `B` times the velocities, plus `C` times any `x`.
    pub fn measure(
        &self,
        velocity: &mut [Field; 3],
        twists: &[Twist],
        x: Option<&Unknowns>,
        out: &mut Unknowns,
    ) {
        self.faces.outflow(self.space(), &self.occupancy.level, velocity, &mut out.fields[0]);
        self.sweep(twists, 1.0, &mut out.fields[0]);
        out.extra = self.specks.slips(velocity, twists, x.map(|x| &x.extra[..]));
        if let Some(stress) = &self.stress {
            stress.strain(self.space(), (velocity, twists), x.map(|x| &x.fields[1..]), &mut out.fields[1..]);
        }
    }

    /// Adds `share` of what the obstacles sweep out of each cell.
    pub fn sweep(&self, twists: &[Twist], share: f32, out: &mut Field) {
        let moving = twists.iter().enumerate().filter(|(_, twist)| **twist != Twist::default());
        moving.for_each(|(obstacle, twist)| self.bodies.sweep(obstacle, twist.times(share), out));
    }
}

/// What depends on which contacts hold: of bodies, and of the liquid with walls.
pub(super) struct Preconditioner {
    pub blocks: Vec<MobilityBlock>,
    /// The cells in which the liquid leaves a wall.
    pub released: Vec<usize>,
    /// The liquid's part of the pressure's rows, and the diagonal of the bodies'.
    pub poisson: Poisson,
    diagonal: Vec<(usize, f32)>,
    drags: Vec<f32>,
}

impl Preconditioner {
    pub fn new(
        constraints: &Constraints,
        mut anchor: Field,
        blocks: &[MobilityBlock],
        released: Vec<usize>,
    ) -> Self {
        released.iter().for_each(|&cell| anchor[cell] += RELEASE);
        let Constraints { occupancy: Occupancy { tiles, level, .. }, faces, bodies, specks, .. } =
            constraints;
        let diagonal = bodies.diagonal(blocks);
        let mut mobility = vec![glam::Vec3::ZERO; bodies.rows.len()];
        for block in blocks.iter().filter(|_| specks.count() > 0) {
            let size = 6 * block.obstacles.len();
            for (place, &obstacle) in block.obstacles.iter().enumerate() {
                mobility[obstacle] =
                    [0, 1, 2].map(|axis| block.matrix[(6 * place + axis) * (size + 1)]).into();
            }
        }
        let is_held = |region: &[usize]| bodies.give_way_to(region, blocks);
        Self {
            blocks: blocks.to_vec(),
            released,
            poisson: Poisson::new(tiles, faces.links(tiles, level), anchor, &diagonal, is_held),
            diagonal,
            drags: constraints
                .inverse_mass
                .as_ref()
                .map_or(Vec::new(), |inverse| specks.diagonal(inverse, &mobility)),
        }
    }
}

pub(super) struct Coupled<'a> {
    pub constraints: &'a Constraints,
    pub preconditioner: &'a mut Preconditioner,
    pub space: Space<'a>,
    /// Room for the faces' velocities, if there is more than pressure.
    pub velocity: Option<[Field; 3]>,
}

impl Matrix for Coupled<'_> {
    fn precondition(&mut self, residual: &Unknowns, out: &mut Unknowns) {
        self.preconditioner.poisson.precondition(residual, out);
        if let Some(stress) = &self.constraints.stress {
            stress.precondition(self.space, &residual.fields[1..], &mut out.fields[1..]);
        }
        out.extra =
            residual.extra.iter().zip(&self.preconditioner.drags).map(|(own, entry)| own / entry).collect();
    }

    fn multiply(&mut self, x: &Unknowns, out: &mut Unknowns) -> f64 {
        let Preconditioner { blocks, released, poisson, diagonal, .. } = self.preconditioner;
        let impulses =
            self.constraints.impulses(x, blocks.iter().flat_map(|block| block.obstacles.iter().copied()));
        let mut twists = vec![Twist::default(); impulses.len()];
        let responses = blocks.iter().flat_map(|block| block.respond(|obstacle| impulses[obstacle]));
        responses.for_each(|(obstacle, twist)| twists[obstacle] = twist);
        let pressure = &x.fields[0];
        if let Some(velocity) = &mut self.velocity {
            self.constraints.press(pressure, velocity);
            self.constraints.push_liquid(x, velocity);
            self.constraints.measure(velocity, &twists, Some(x), out);
            poisson
                .floating
                .iter()
                .filter_map(|region| region.last())
                .for_each(|&pin| out.fields[0][pin] += pressure[pin]);
            released.iter().for_each(|&cell| out.fields[0][cell] += RELEASE * pressure[cell]);
            return self.space.dot(x, out);
        }
        let mut sum = poisson.multiply(x, out);
        self.constraints.sweep(&twists, 1.0, &mut out.fields[0]);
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
