//! Sub-grid bodies, which are about a cell in size or smaller (Hyde and Fedkiw 2019).
//!
//! Each takes its volume out of the faces around it, and so feels the pressure. An implicit drag couples it
//! to the liquid, as one more row of the solve for each axis:
//!
//! `Σ_f w_f u_f − v + λ / (R + m_a) = s₀ m_a / (R + m_a)`.
//!
//! Here `w_f` are quadratic B-spline weights, `u_f` the faces' new velocities, `v` the body's, and `λ` the
//! impulse that it gives to the liquid. `R` is the drag's impulse for a unit of slip, `m_a` the added mass,
//! and `s₀` the slip before the step.

use glam::{IVec3, Vec3};

use super::BodyTerms;
use crate::coupling::drift::ADDED_MASS;
use crate::coupling::sphere::{Sphere, SphereDrag};
use crate::coupling::{Coupling, LinkedBody};
use crate::cut_cells::{Obstacle, SubgridBody};
use crate::grid::{Domain, Field, keys_between};
use crate::liquid::Liquid;
use crate::liquid::backend::Step;
use crate::liquid::pressure::Faces;
use crate::markers::Occupancy;
use crate::rigid::{Motion, Twist, Wrench};
use crate::solver::Fluid;

/// In creeping flow, a body that also cuts cells gets at most this share of the drag law's compliance on top
/// of it. It is fitted to Stokes' drag on spheres of 1.3 to 5 cells.
const MAX_EXTRA_COMPLIANCE: f32 = 0.15;
/// In cells: a body with this volume or this length gets all of its viscous drag from the grid.
const MAX_DRAG_VOLUME: f32 = 50.0;
const MAX_DRAG_LENGTH: f32 = 8.0;
/// The most of a face that sub-grid bodies may hold.
const MAX_PACKING: f32 = 0.7;
/// An axis has no drag if the liquid has less than this of its weights.
const MIN_WET_WEIGHT: f32 = 1e-4;

/// The drag on one body along one axis. Its impulse is an unknown of the solve.
struct DragRow {
    obstacle: usize,
    axis: usize,
    /// Faces and their weights, which sum to 1.
    weights: Vec<(usize, f32)>,
    /// The slip for a unit impulse.
    compliance: f32,
    /// The slip at which there is no impulse.
    slip_offset: f32,
}

#[derive(Default)]
pub(crate) struct SubgridDrag(Vec<DragRow>);

/// Whether a body gets sub-grid drag even if it cuts cells, since too few faces are inside it to feel its
/// viscous drag.
pub(crate) fn needs_drag(body: &LinkedBody, liquid: &Liquid) -> bool {
    body.motion == Motion::Dynamic
        && body.link.direction == Coupling::TwoWay
        && body.link.method.is_in_matrix()
        && (body.shape.mass().volume as f32) < MAX_DRAG_VOLUME * liquid.cell.powi(3)
        && body.shape.bounds().size().max_element() < MAX_DRAG_LENGTH * liquid.cell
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

impl SubgridDrag {
    /// Takes the sub-grid bodies' volume out of `faces`, and adds their rows to `terms`.
    pub fn new(
        liquid: &Liquid,
        occupancy: &Occupancy,
        faces: &mut Faces,
        terms: &mut BodyTerms,
        obstacles: &[Obstacle],
        velocity: &[Field; 3],
        step: Step,
    ) -> Self {
        let domain = &liquid.domain();
        // In cells² a second.
        let viscosity = liquid.materials[0].viscosity / (liquid.density * domain.cell().powi(2));
        let Occupancy { tiles, boundary, level, .. } = occupancy;
        let mut rows = Vec::new();
        for (index, obstacle) in obstacles.iter().enumerate() {
            let Some(SubgridBody { volume, share, density }) = obstacle.subgrid else { continue };
            let mut wet_axes = Vec::new();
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
                    if faces.inverse_theta[axis][face] > 0.0 && weight > 0.0 {
                        weights.push((face, weight));
                    }
                }
                for &(face, weight) in &weights {
                    let spare = faces.weight[axis][face] - (1.0 - MAX_PACKING) * boundary.open[axis][face];
                    let held = (share * volume * weight / room).min(spare).max(0.0);
                    faces.weight[axis][face] -= held;
                    for (cell, sign) in [(face, -1.0), (tiles.step(face, axis, false), 1.0)] {
                        let row = Wrench::at(Vec3::ZERO, Vec3::AXES[axis] * sign * held);
                        if level.wet[cell] > 0.0 {
                            terms.rows[index].push((cell, row));
                        }
                    }
                }
                weights
                    .iter_mut()
                    .for_each(|(face, weight)| *weight /= faces.inverse_theta[axis][*face].max(1.0));
                let wet: f32 = weights.iter().map(|(_, weight)| weight).sum();
                if wet > MIN_WET_WEIGHT {
                    weights.iter_mut().for_each(|(_, weight)| *weight /= wet);
                    let flow: f32 = weights.iter().map(|&(face, weight)| weight * velocity[axis][face]).sum();
                    slip[axis] = flow - obstacle.velocity[axis];
                    wet_axes.push((axis, weights, wet / room));
                }
            }

            let is_disturbing = liquid.is_viscous() && !domain.is_flat();
            let sphere = Sphere { volume, density, slip, viscosity, is_disturbing };
            let SphereDrag { free_compliance, compliance, creeping } =
                sphere.drag(step.gravity, step.dt, step.span);
            // What cuts cells gets its drag from the grid, but for the creeping flow past so few faces.
            let extra_compliance = ((1.0 - share) / share).min(MAX_EXTRA_COMPLIANCE / (creeping * creeping));
            let resistance = (compliance + free_compliance * extra_compliance).recip();
            let added = ADDED_MASS * share * volume;
            rows.extend(wet_axes.into_iter().map(|(axis, weights, wet)| DragRow {
                obstacle: index,
                axis,
                weights,
                compliance: (wet * (resistance + added)).max(1e-20).recip(),
                slip_offset: slip[axis] * added / (resistance + added).max(1e-20),
            }));
        }
        Self(rows)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Adds what the drag `impulses` do to the faces' velocities.
    pub fn apply_to_faces(&self, impulses: &[f32], inverse_mass: &[Field; 3], velocity: &mut [Field; 3]) {
        for (DragRow { axis, weights, .. }, impulse) in self.0.iter().zip(impulses) {
            for &(face, weight) in weights {
                velocity[*axis][face] += inverse_mass[*axis][face] * weight * impulse;
            }
        }
    }

    /// Adds the reactions of the drag `impulses` to each obstacle's impulse.
    pub fn add_body_impulses(&self, impulses: &[f32], by_obstacle: &mut [Wrench]) {
        self.0
            .iter()
            .zip(impulses)
            .for_each(|(row, impulse)| by_obstacle[row.obstacle].linear[row.axis] -= impulse);
    }

    /// Each row's slip. With `impulses` it is the matrix's product, and has the compliance's term. Without,
    /// it is the residual before the solve, and has the offset.
    pub fn slips(&self, velocity: &[Field; 3], twists: &[Twist], impulses: Option<&[f32]>) -> Vec<f32> {
        let slip = |(at, row): (usize, &DragRow)| {
            let flow: f32 = row.weights.iter().map(|&(face, weight)| weight * velocity[row.axis][face]).sum();
            flow - twists[row.obstacle].linear[row.axis]
                + impulses.map_or(-row.slip_offset, |impulses| row.compliance * impulses[at])
        };
        self.0.iter().enumerate().map(slip).collect()
    }

    /// The matrix's diagonal in these rows, given each obstacle's inverse mass along each axis.
    pub fn diagonal(&self, inverse_mass: &[Field; 3], mobility: &[Vec3]) -> Vec<f32> {
        let entry = |DragRow { obstacle, axis, weights, compliance, .. }: &DragRow| {
            let liquid: f32 =
                weights.iter().map(|&(face, weight)| weight * weight * inverse_mass[*axis][face]).sum();
            compliance + liquid + mobility[*obstacle][*axis]
        };
        self.0.iter().map(entry).collect()
    }
}
