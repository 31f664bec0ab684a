//! Bodies smaller than a cell (Hyde and Fedkiw 2019). Each holds a share of the faces around it and keeps a
//! velocity of its own there, and an implicit drag ties the two together.

use std::f32::consts::PI;

use glam::{IVec3, Vec3};

use super::BodyTerms;
use crate::coupling::{Coupling, CouplingMethod, LinkedBody};
use crate::cut_cells::{Obstacle, Speck};
use crate::grid::{Domain, Field, keys_between};
use crate::liquid::Liquid;
use crate::liquid::backend::Step;
use crate::liquid::pressure::Faces;
use crate::markers::Occupancy;
use crate::rigid::{Motion, Twist, Wrench};
use crate::solver::Fluid;

/// The velocity that a unit force gives the very faces that it is spread on, at unit viscosity: the grid's
/// Stokeslet, averaged with the quadratic weights on both ends. It varies by 8% with the place in a cell.
const SELF_MOBILITY: f32 = 0.066;
/// How fast that fades with the cell's Reynolds number, by Oseen's correction.
const OSEEN: f32 = 0.35;
/// In creeping flow a tie gives way at most this much more than the drag law does. It is fitted to Stokes' drag on
/// spheres of 1.3 to 5 cells.
const LOOSEST: f32 = 0.15;
/// In cells: the volume and the length at which a tie no longer adds to that drag.
const TIED_SIZE: [f32; 2] = [50.0, 8.0];
/// The most of a face that specks may hold.
const PACKED: f32 = 0.7;

/// The drag on one speck along one axis: an unknown of the solve.
struct Tie {
    obstacle: usize,
    axis: usize,
    /// They sum to 1.
    weights: Vec<(usize, f32)>,
    /// The slip for a unit impulse, and the slip at which there is none.
    compliance: f32,
    coasting: f32,
}

#[derive(Default)]
pub(crate) struct Specks(Vec<Tie>);

/// Whether a body is tied like a speck even if it cuts cells, since too few faces are inside it to feel its viscous drag.
pub(crate) fn needs_drag(body: &LinkedBody, liquid: &Liquid) -> bool {
    let kind = (body.motion, body.link.direction, body.link.method);
    kind == (Motion::Dynamic, Coupling::TwoWay, CouplingMethod::Monolithic)
        && (body.shape.mass().volume as f32) < TIED_SIZE[0] * liquid.cell.powi(3)
        && body.shape.bounds().size().max_element() < TIED_SIZE[1] * liquid.cell
        && liquid.is_viscous()
        && !liquid.is_flat()
}

/// The faces across `axis` around a point, with the weights of a quadratic B-spline.
fn stencil(domain: &Domain, point: Vec3, axis: usize) -> impl Iterator<Item = (IVec3, f32)> + use<> {
    let at = point - 0.5 * (Vec3::ONE - Vec3::AXES[axis]);
    let nearest = at.round().as_ivec3();
    let reach = IVec3::new(1, 1, i32::from(!domain.is_flat()));
    let spline = |off: f32| if off < 0.5 { 0.75 - off * off } else { 0.5 * (1.5 - off).powi(2) };
    keys_between((nearest - reach, nearest + reach))
        .map(move |face| (face, (face.as_vec3() - at).abs().map(spline).element_product()))
}

/// The impulse for a unit of slip over `span` on a sphere, by Clift and Gauvin's (1970) fit to its drag.
fn drag(radius: f32, slip: f32, viscosity: f32, span: f32) -> f32 {
    let reynolds = (2.0 * radius * slip / viscosity.max(1e-20)).min(1e5);
    let viscous = 6.0 * PI * viscosity * radius * (1.0 + 0.15 * reynolds.powf(0.687));
    span * (viscous + 0.21 * PI * radius * radius * slip / (1.0 + 42_500.0 * reynolds.powf(-1.16)))
}

impl Specks {
    /// Takes the specks' room out of `faces`, and adds their rows to `terms`. `viscosity` is in cells² a second,
    /// and `is_viscous` says whether the grid has it.
    pub fn new(
        (domain, occupancy): (&Domain, &Occupancy),
        (faces, terms): (&mut Faces, &mut BodyTerms),
        obstacles: &[Obstacle],
        (velocity, step): (&[Field; 3], Step),
        (viscosity, is_viscous): (f32, bool),
    ) -> Self {
        let Occupancy { tiles, boundary, level, .. } = occupancy;
        let mut ties = Vec::new();
        for (index, obstacle) in obstacles.iter().enumerate() {
            let Some(Speck { volume, share, density }) = obstacle.speck else { continue };
            let mut own = Vec::new();
            let mut slip = Vec3::ZERO;
            for axis in 0..3 {
                let around = stencil(domain, obstacle.centre, axis)
                    .map(|(at, weight)| (at, tiles.cell_at(at), weight));
                let mut weights = Vec::new();
                let mut room = 0.0;
                for (at, face, weight) in around {
                    let is_missing = tiles.split(face).0 == tiles.count() && domain.has_face(at, axis);
                    let weight = weight * if is_missing { 1.0 } else { boundary.open[axis][face] };
                    room += weight;
                    weights.extend(
                        (faces.steepness[axis][face] > 0.0 && weight > 0.0).then_some((face, weight)),
                    );
                }
                for &(face, weight) in &weights {
                    let spare = faces.weight[axis][face] - (1.0 - PACKED) * boundary.open[axis][face];
                    let held = (share * volume * weight / room).min(spare).max(0.0);
                    faces.weight[axis][face] -= held;
                    for (cell, sign) in [(face, -1.0), (tiles.step(face, axis, false), 1.0)] {
                        let row = Wrench::at(Vec3::ZERO, Vec3::AXES[axis] * sign * held);
                        terms.rows[index].extend((level.wet[cell] > 0.0).then_some((cell, row)));
                    }
                }
                weights
                    .iter_mut()
                    .for_each(|(face, weight)| *weight /= faces.steepness[axis][*face].max(1.0));
                let wet: f32 = weights.iter().map(|(_, weight)| weight).sum();
                if wet > 1e-4 {
                    weights.iter_mut().for_each(|(_, weight)| *weight /= wet);
                    let flow: f32 = weights.iter().map(|&(face, weight)| weight * velocity[axis][face]).sum();
                    slip[axis] = flow - obstacle.velocity[axis];
                    own.push((axis, weights, wet / room));
                }
            }

            // The drag is linear about the slip that the step would end with in still liquid.
            let radius = (0.75 * volume / PI).cbrt();
            let mass = (density + 0.5) * volume;
            let momentum = (mass * slip + (1.0 - density) * volume * step.dt * step.gravity).length();
            let settle =
                |speed: f32| (speed * momentum / (mass + drag(radius, speed, viscosity, step.span))).sqrt();
            let speed = (0..8).fold(momentum / mass, |speed, _| settle(speed));
            let alone = drag(radius, speed, viscosity, step.span).max(1e-20).recip();
            // The liquid around it moves with it, so the slip on the grid is less than the slip that drag goes by.
            let is_disturbed = is_viscous && !domain.is_flat() && viscosity > 0.0;
            let creeping = if is_disturbed { viscosity / (viscosity + OSEEN * speed) } else { 0.0 };
            let own_flow = SELF_MOBILITY * creeping / (step.span * viscosity.max(1e-20));
            // What cuts cells gets its drag from the grid, but for the creeping flow past so few faces.
            let looseness = ((1.0 - share) / share).min(LOOSEST / (creeping * creeping));
            let resistance = ((alone - own_flow).max(0.05 * alone) + alone * looseness).recip();
            let added = 0.5 * share * volume;
            ties.extend(own.into_iter().map(|(axis, weights, wet)| Tie {
                obstacle: index,
                axis,
                weights,
                compliance: (wet * (resistance + added)).max(1e-20).recip(),
                coasting: slip[axis] * added / (resistance + added).max(1e-20),
            }));
        }
        Self(ties)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Adds what the drags `impulses` do to the faces.
    pub fn push_liquid(&self, impulses: &[f32], inverse_mass: &[Field; 3], velocity: &mut [Field; 3]) {
        for (Tie { axis, weights, .. }, impulse) in self.0.iter().zip(impulses) {
            for &(face, weight) in weights {
                velocity[*axis][face] += inverse_mass[*axis][face] * weight * impulse;
            }
        }
    }

    /// Likewise to each obstacle's impulse.
    pub fn push_bodies(&self, impulses: &[f32], by_obstacle: &mut [Wrench]) {
        self.0
            .iter()
            .zip(impulses)
            .for_each(|(tie, impulse)| by_obstacle[tie.obstacle].linear[tie.axis] -= impulse);
    }

    /// Each tie's slip, less what its drag allows if `impulses` are given, and else less what coasts.
    pub fn slips(&self, velocity: &[Field; 3], twists: &[Twist], impulses: Option<&[f32]>) -> Vec<f32> {
        let slip = |(at, tie): (usize, &Tie)| {
            let flow: f32 = tie.weights.iter().map(|&(face, weight)| weight * velocity[tie.axis][face]).sum();
            flow - twists[tie.obstacle].linear[tie.axis]
                + impulses.map_or(-tie.coasting, |impulses| tie.compliance * impulses[at])
        };
        self.0.iter().enumerate().map(slip).collect()
    }

    /// Of the matrix, given each obstacle's inverse mass along an axis.
    pub fn diagonal(&self, inverse_mass: &[Field; 3], mobility: &[Vec3]) -> Vec<f32> {
        let entry = |Tie { obstacle, axis, weights, compliance, .. }: &Tie| {
            let liquid: f32 =
                weights.iter().map(|&(face, weight)| weight * weight * inverse_mass[*axis][face]).sum();
            compliance + liquid + mobility[*obstacle][*axis]
        };
        self.0.iter().map(entry).collect()
    }
}
