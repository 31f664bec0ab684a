//! Implicit viscosity (Weiler et al. 2018; Kondo 2021).
//!
//! It acts along the line between each pair, so it does not brake rigid rotation. In `d` dimensions, the impulse is
//!
//! `2 (d + 2) Δt Σ νᵢⱼ |W′| / r × x̂ᵢⱼ (x̂ᵢⱼ · (vⱼ − vᵢ))`,
//!
//! where `νᵢⱼ` is the harmonic mean of the kinematic viscosities, and `x̂ᵢⱼ` the unit offset. A wall at the distance `y`
//! resists a particle's slip by `ν Δt / (y + b)`, where `b` is Navier's slip length.

use glam::{Vec3, Vec4};
use rapier3d::na::{Matrix6, Vector6};
use rayon::prelude::*;

use super::ParticleSolver;
use super::cloud::Tag;
use super::conjugate_gradient::{Terms, VECTOR_CHUNK};
use super::kernel::SmoothingKernel;
use super::kernels::Kernels;
use super::neighbours::PairVector;
use super::walls::{REST_DISTANCE, WallNeighbour};
use crate::coupling::{Mover, Movers};
use crate::error::Error;
use crate::rigid::{Twist, Wrench};

/// In spacings. Walls drag only the layer of particles that is nearer than this.
const DRAG_REACH: f32 = 1.0;
/// In spacings. A particle is taken to be at least this far from a wall, so that its drag stays finite.
const MIN_WALL_DISTANCE: f32 = 0.3;
/// The most that a wall counts for, as a share of a flat one beside a lattice at rest.
const MAX_WALL_SHARE: f32 = 1.2;

/// A particle that a wall drags.
struct WallDrag {
    particle: usize,
    body: usize,
    lever: Vec3,
    flex: Vec3,
    /// The impulse for a unit of slip.
    coefficient: f32,
}

/// The viscous impulses of one step.
pub(super) struct Viscosity {
    /// Each particle's viscosity, times the step and the Laplacian's normalisation.
    coefficients: Vec<f32>,
    is_uniform: bool,
    /// Scratch: velocities with those coefficients as their fourth parts.
    blended: Vec<Vec4>,
    drags: Vec<WallDrag>,
    /// Each body's twist before the viscous impulses.
    twists: Vec<Twist>,
    /// Each body's `(I + M⁻¹ C)⁻¹ M⁻¹`, where `C` is the drag of all its particles: its mobility with that drag implicit.
    mobilities: Vec<Matrix6<f32>>,
}

impl ParticleSolver {
    /// The step's viscous terms, or `None` if the liquid is too thin to need them.
    pub(super) fn viscosity(&mut self, dt: f32, movers: &Movers) -> Result<Option<Viscosity>, Error> {
        let Some(kernel) = self.viscous_kernel else { return Ok(None) };
        self.list_pairs(kernel, PairVector::Viscous)?;
        let cloud = &self.state.cloud;
        let materials = &self.materials;
        let diffusion = |tag: &Tag| dt * materials[tag.source as usize].viscosity(tag.age);
        let slip_length = self.liquid.wall_slip / self.scale.spacing;
        let rest_weight = self.solids.walls.weight.at(REST_DISTANCE)[0];
        let drag = |wall: &WallNeighbour| {
            let particle = wall.particle as usize;
            let body = wall.body as usize;
            let wall_share = if wall.distance < DRAG_REACH {
                (wall.weight / rest_weight).min(MAX_WALL_SHARE)
            } else {
                0.0
            };
            let coefficient = diffusion(&cloud.tags[particle]) * wall_share
                / (wall.distance.max(MIN_WALL_DISTANCE) + slip_length);
            WallDrag {
                particle,
                body,
                lever: cloud.positions[particle].truncate() - movers.all[body].centre,
                flex: wall.flex,
                coefficient,
            }
        };
        let drags: Vec<WallDrag> = self.neighbourhood.wall_neighbours.iter().map(drag).collect();
        let mut drag_matrices = vec![Matrix6::zeros(); movers.all.len()];
        for drag in drags.iter().filter(|drag| movers.all[drag.body].island.is_some()) {
            for along in Vec3::AXES.map(|axis| Vector6::from(Wrench::at(drag.lever, axis).to_array())) {
                drag_matrices[drag.body] += along * along.transpose() * drag.coefficient;
            }
        }
        let implicit_mobility = |(mover, drag_matrix): (&Mover, Matrix6<f32>)| {
            let mobility = (mover.mobility * mover.gain).cast::<f64>();
            let damped = (Matrix6::identity() + mobility * drag_matrix.cast::<f64>())
                .try_inverse()
                .unwrap_or_default();
            (damped * mobility).cast()
        };
        let scale = laplacian_scale(&kernel);
        let coefficients: Vec<f32> = cloud.tags.iter().map(|tag| scale * diffusion(tag)).collect();
        Ok(Some(Viscosity {
            is_uniform: coefficients.iter().all(|&value| value == coefficients[0]),
            coefficients,
            blended: Vec::new(),
            drags,
            twists: movers.all.iter().map(|mover| mover.twist).collect(),
            mobilities: movers.all.iter().zip(drag_matrices).map(implicit_mobility).collect(),
        }))
    }
}

/// `2 (d + 2)`, corrected for how far the kernel's sum over a lattice is from its integral.
fn laplacian_scale(kernel: &SmoothingKernel) -> f32 {
    let dimensions = kernel.dimensions();
    2.0 * (dimensions + 2.0) * dimensions / kernel.over_lattice(|distance| -kernel.slope(distance) * distance)
}

impl Viscosity {
    /// Sets `out` to the impulses that resist `velocities`.
    pub fn resistance(
        &mut self,
        kernels: &mut dyn Kernels,
        velocities: &[Vec4],
        terms: Terms,
        out: &mut [Vec4],
    ) -> Result<(), Error> {
        let scale = if self.is_uniform {
            kernels.viscous_laplacian(PairVector::Viscous, false, velocities, out)?;
            self.coefficients.first().copied().unwrap_or(0.0)
        } else {
            let blended = velocities.par_iter().zip(&self.coefficients).with_min_len(VECTOR_CHUNK);
            blended.map(|(velocity, &value)| velocity.with_w(value)).collect_into_vec(&mut self.blended);
            kernels.viscous_laplacian(PairVector::Viscous, true, &self.blended, out)?;
            1.0
        };
        out.par_iter_mut().with_min_len(VECTOR_CHUNK).for_each(|impulse| *impulse *= -scale);
        self.drag(velocities, terms, |drag, impulse| out[drag.particle] += impulse.extend(0.0));
        Ok(())
    }

    /// Hands `visit` each particle's impulse on its wall. The walls' own motion is the constant term.
    fn drag(&self, velocities: &[Vec4], terms: Terms, mut visit: impl FnMut(&WallDrag, Vec3)) {
        let drag_impulse = |twists: &[Twist], drag: &WallDrag| {
            let Twist { linear, angular } = twists[drag.body];
            let flex = drag.flex * terms.constant_factor();
            drag.coefficient
                * (velocities[drag.particle].truncate() - linear - angular.cross(drag.lever) - flex)
        };
        let mut twists: Vec<Twist> =
            self.twists.iter().map(|twist| twist.times(terms.constant_factor())).collect();
        let mut impulses = vec![Wrench::default(); twists.len()];
        for drag in self.drags.iter().filter(|drag| drag.body + 1 < twists.len()) {
            impulses[drag.body] =
                impulses[drag.body].plus(1.0, Wrench::at(drag.lever, drag_impulse(&twists, drag)));
        }
        for ((twist, implicit_mobility), impulse) in twists.iter_mut().zip(&self.mobilities).zip(impulses) {
            *twist = twist
                .plus(1.0, Twist::from_array((implicit_mobility * Vector6::from(impulse.to_array())).into()));
        }
        for drag in &self.drags {
            visit(drag, drag_impulse(&twists, drag));
        }
    }

    /// Hands the bodies their part, once the velocities are known.
    pub fn load_bodies(&self, velocities: &[Vec4], movers: &mut Movers) {
        self.drag(velocities, Terms::All, |drag, impulse| {
            let mover = &mut movers.all[drag.body];
            mover.taken = mover.taken.plus(1.0, Wrench::at(drag.lever, impulse));
        });
    }
}
