//! The projection on the CPU: from the particles' velocities on the faces, through the known forces, to the
//! solve.

use std::sync::atomic::AtomicBool;

use glam::{Vec2, Vec3};

use super::backend::Step;
use super::matrix::{Constraints, CoupledMatrix, Preconditioner};
use super::pressure::Equation;
use super::viscosity::{self, Stress};
use super::{Faces, Liquid, tension};
use crate::constants::{
    MAX_VISCOUS_ITERATIONS, MIN_THETA, MIN_VISCOUS_THETA, MOST_ITERATIONS, SEPARATION_PASSES,
};
use crate::coupling::{MobilityBlock, SolveResult};
use crate::cut_cells::{Boundary, Obstacle};
use crate::emit::Stream;
use crate::error::Error;
use crate::grid::{ConjugateGradient, Field, Limits, Space, Unknowns};
use crate::liquid::bodies::{BodyTerms, RigidFluid, SubgridDrag};
use crate::markers::{Occupancy, Particles};
use crate::report::Report;
use crate::rigid::Twist;

/// A sub-grid body's drag is tiny beside the weight of the liquid, which the error is measured against. So a
/// solve with any has this share of the tolerance, down to a floor near the precision of `f32`.
const SUBGRID_TOLERANCE_SHARE: f32 = 0.1;
const MIN_SUBGRID_TOLERANCE: f32 = 1e-6;

pub(super) struct Projection {
    pub step: Step,
    pub constraints: Constraints,
    /// The velocity as it came from the particles.
    pub velocity: [Field; 3],
    /// The velocity after the explicit forces, if those are more than gravity.
    explicit: Option<[Field; 3]>,
    /// The velocity after the last solve's stresses and drags too, if there are any.
    stressed: Option<[Field; 3]>,
    /// The liquid without the rigid-fluid bodies, if the solve has any.
    pub liquid_only: Option<Occupancy>,
    rigid_fluid: RigidFluid,
    equation: Equation,
    /// The volume that deforming bodies push out of some cells in a second.
    deformation_flux: Vec<(usize, f32)>,
    /// The wet cells at a wall or a body, if the liquid may separate from those.
    wall_cells: Vec<usize>,
    /// Whether nothing can ask for a second solve.
    is_solved_once: bool,
    pub preconditioner: Option<Preconditioner>,
    solver: ConjugateGradient,
}

/// A copy, or the field itself if this is its last use.
fn lend(field: &mut Field, is_last: bool) -> Field {
    if is_last { std::mem::take(field) } else { field.clone() }
}

pub(super) struct ProjectionInput<'a> {
    pub liquid: &'a Liquid,
    pub particles: &'a Particles,
    pub occupancy: Occupancy,
    /// The boundary without the rigid-fluid bodies, if there are any.
    pub without_rigid_fluid: Option<Boundary>,
    pub velocity: [Field; 3],
    /// What the impulse liquid's `m − u` adds to the velocity.
    pub impulse_velocity: Option<&'a [Field; 3]>,
    pub step: Step,
    pub obstacles: &'a [Obstacle],
    pub streams: &'a [Stream],
}

/// The wet cells that have a face which a wall or a body cuts.
fn wall_cells(occupancy: &Occupancy, is_flat: bool) -> Vec<usize> {
    let Occupancy { tiles, boundary, level, .. } = occupancy;
    let is_at_wall = |&cell: &usize| {
        let is_cut =
            |axis: usize| boundary.open[axis][cell] + boundary.open[axis][tiles.step(cell, axis, true)] < 2.0;
        level.wet[cell] > 0.0 && (0..if is_flat { 2 } else { 3 }).any(is_cut)
    };
    (0..tiles.count() * tiles.cells_per_tile()).filter(is_at_wall).collect()
}

impl Projection {
    pub fn new(input: ProjectionInput) -> Self {
        let ProjectionInput {
            liquid,
            particles,
            mut occupancy,
            without_rigid_fluid,
            velocity,
            impulse_velocity,
            step,
            obstacles,
            streams,
        } = input;
        let liquid_only = without_rigid_fluid.map(|boundary| {
            let filled = RigidFluid::fill(&occupancy, boundary);
            std::mem::replace(&mut occupancy, filled)
        });
        let domain = liquid.domain();
        let is_viscous = liquid.is_viscous();
        let gravity_step = step.dt * step.gravity;
        let Occupancy { tiles, boundary, level, .. } = &occupancy;
        let min_theta = if is_viscous { MIN_VISCOUS_THETA } else { MIN_THETA };
        let mut faces = Faces::new(tiles, boundary, level, min_theta);
        let mut equation = faces.equation(tiles, level, &velocity, gravity_step);
        let mut bodies =
            BodyTerms::new(tiles, boundary, obstacles, &faces.solid, &equation.touched, step.ends_frame);
        let deformation_flux =
            BodyTerms::deformation_flux(tiles, boundary, obstacles, &faces.solid, &equation.touched);

        let has_subgrid = obstacles.iter().any(|obstacle| obstacle.subgrid.is_some());
        let mut explicit = None;
        let mut stress = None;
        let mut inverse_mass = None;
        let mut subgrid_drag = SubgridDrag::default();
        let mut rigid_fluid = RigidFluid::default();
        if is_viscous
            || has_subgrid
            || impulse_velocity.is_some()
            || liquid_only.is_some()
            || liquid.surface_tension > 0.0
        {
            let mut forced = tiles.map(|face| {
                [0, 1, 2].map(|axis| {
                    let more = impulse_velocity
                        .map_or(gravity_step[axis], |added| gravity_step[axis] + added[axis][face]);
                    (velocity[axis][face] + more) * f32::from(faces.inverse_theta[axis][face] > 0.0)
                })
            });
            if let Some(liquid) = &liquid_only {
                rigid_fluid = RigidFluid::new(liquid, &occupancy, &faces, obstacles);
                rigid_fluid.make_rigid(obstacles, &faces, gravity_step, &mut forced);
            }
            if liquid.surface_tension > 0.0 {
                tension::apply(
                    liquid,
                    step.span,
                    liquid_only.as_ref().unwrap_or(&occupancy),
                    &faces,
                    &mut forced,
                );
            }
            subgrid_drag =
                SubgridDrag::new(liquid, &occupancy, &mut faces, &mut bodies, obstacles, &velocity, step);
            if is_viscous {
                let viscosity = viscosity::viscosities(liquid, particles, tiles, step.span);
                let slip = liquid.wall_slip / domain.cell();
                viscosity::add_boundary_drag(
                    &domain,
                    tiles,
                    &viscosity,
                    slip,
                    streams,
                    &mut faces,
                    &mut forced,
                );
                let inverse_mass = inverse_mass.insert(faces.inverse_mass(tiles));
                stress = Some(Stress::new(&occupancy, inverse_mass, &viscosity, slip, obstacles));
            } else if subgrid_drag.count() > 0 {
                inverse_mass = Some(faces.inverse_mass(tiles));
            }
            equation = faces.equation(tiles, level, &forced, Vec3::ZERO);
            explicit = Some(forced);
        }
        let wall_cells = if liquid.separates { wall_cells(&occupancy, domain.is_flat()) } else { Vec::new() };
        let mut constraints =
            Constraints { occupancy, faces, bodies, stress, subgrid_drag, inverse_mass, live: Vec::new() };
        if constraints.inverse_mass.is_some() {
            constraints.find_active_tiles();
        }
        Self {
            wall_cells,
            step,
            constraints,
            velocity,
            explicit,
            stressed: None,
            liquid_only,
            rigid_fluid,
            equation,
            deformation_flux,
            is_solved_once: obstacles.is_empty() && !liquid.separates,
            preconditioner: None,
            solver: ConjugateGradient::default(),
        }
    }

    pub fn are_wet(&self) -> Vec<bool> {
        let mut are_wet: Vec<bool> =
            self.constraints.bodies.rows.iter().map(|rows| !rows.is_empty()).collect();
        if let Some(stress) = &self.constraints.stress {
            stress.find_wet(&mut are_wet);
        }
        if let Some(liquid) = &self.liquid_only {
            self.rigid_fluid.find_wet(&liquid.density, &mut are_wet);
        }
        are_wet
    }

    /// Separation asks for `p ≥ 0` in the wall cells. Policy iteration finds that: each pass holds `p` near
    /// zero in the cells where the last pass left it negative.
    pub fn solve(
        &mut self,
        obstacles: &[Obstacle],
        blocks: &[MobilityBlock],
        tolerance: f32,
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<SolveResult, Error> {
        let mut separated = Vec::new();
        for pass in 0.. {
            let known = self
                .preconditioner
                .take()
                .filter(|known| known.blocks == blocks && known.separated == separated);
            let preconditioner = known.unwrap_or_else(|| {
                let dirichlet = lend(&mut self.equation.dirichlet, self.is_solved_once);
                Preconditioner::new(&self.constraints, dirichlet, blocks, separated.clone())
            });
            self.solve_linear(preconditioner, obstacles, tolerance, report, cancel)?;
            let pulling: Vec<usize> =
                self.wall_cells.iter().copied().filter(|&cell| self.pressure()[cell] < 0.0).collect();
            if pass == SEPARATION_PASSES || std::mem::replace(&mut separated, pulling) == separated {
                break;
            }
        }
        let constraints = &self.constraints;
        let x = self.solver.x.as_ref().expect("a solve leaves a solution");
        self.stressed = constraints.inverse_mass.as_ref().and_then(|_| self.explicit.clone());
        if let Some(velocity) = &mut self.stressed {
            constraints.apply_to_faces(x, velocity);
        }
        let mut impulses = constraints.impulses(x, 0..obstacles.len());
        let change = |axis: usize, face: usize| {
            let [new, _] = self.solved(axis, face);
            self.explicit.as_ref().map_or(0.0, |explicit| new - explicit[axis][face])
        };
        self.rigid_fluid.add_body_impulses(change, &mut impulses);
        let sealed = self.preconditioner.iter().flat_map(|known| &known.poisson.floating);
        Ok(SolveResult {
            impulses,
            sealed: sealed.map(|region| constraints.bodies.net_impulses(region)).collect(),
        })
    }

    /// Starts from the last solution, if there is one.
    fn solve_linear(
        &mut self,
        preconditioner: Preconditioner,
        obstacles: &[Obstacle],
        tolerance: f32,
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        let constraints = &self.constraints;
        let tiles = &self.constraints.occupancy.tiles;
        let preconditioner = self.preconditioner.insert(preconditioner);
        let twists: Vec<Twist> = obstacles.iter().map(Obstacle::twist).collect();
        let mut rhs =
            Unknowns { fields: vec![lend(&mut self.equation.rhs, self.is_solved_once)], extra: Vec::new() };
        let mut live = preconditioner.poisson.live();
        let mut velocity = constraints.inverse_mass.as_ref().and_then(|_| self.explicit.clone());
        if let Some(velocity) = &mut velocity {
            rhs.fields.resize(if constraints.stress.is_some() { 7 } else { 1 }, Field::zeros(tiles));
            constraints.evaluate(velocity, &twists, None, &mut rhs);
            live.clone_from(&constraints.live);
            let measured = rhs.clone();
            Space { tiles, live: &live }.blend(&mut rhs, 0.0, &measured, -1.0);
        } else {
            constraints.add_body_flux(&twists, -1.0, &mut rhs.fields[0]);
        }
        self.deformation_flux.iter().for_each(|&(cell, swept)| rhs.fields[0][cell] -= swept);
        preconditioner.poisson.balance(&mut rhs.fields[0]);

        let most = if constraints.stress.is_some() { MAX_VISCOUS_ITERATIONS } else { MOST_ITERATIONS };
        let tolerance = if constraints.subgrid_drag.count() > 0 {
            (SUBGRID_TOLERANCE_SHARE * tolerance).max(MIN_SUBGRID_TOLERANCE)
        } else {
            tolerance
        };
        let space = Space { tiles, live: &live };
        let mut matrix = CoupledMatrix { constraints, preconditioner, space, velocity };
        let limits = Limits { tolerance, most_iterations: most };
        let (iterations, has_converged) = self.solver.solve(&mut matrix, space, rhs, limits, cancel)?;
        report.solved(iterations, has_converged);
        Ok(())
    }

    pub fn pressure(&self) -> &Field {
        &self.solver.x.as_ref().expect("a solve comes first").fields[0]
    }

    /// `u*`, the faces' velocities after all forces but the pressure; `None` if gravity is the only one.
    pub fn intermediate(&self) -> Option<&[Field; 3]> {
        self.stressed.as_ref().or(self.explicit.as_ref())
    }

    /// A face's new velocity, and the part of it that the pressure gave.
    pub fn solved(&self, axis: usize, face: usize) -> [f32; 2] {
        let Constraints { occupancy: Occupancy { tiles, .. }, faces, .. } = &self.constraints;
        let push = faces.inverse_theta[axis][face]
            * (self.pressure()[tiles.step(face, axis, false)] - self.pressure()[face]);
        let falling = || self.velocity[axis][face] + self.step.dt * self.step.gravity[axis];
        [push + self.intermediate().map_or_else(falling, |intermediate| intermediate[axis][face]), push]
    }

    /// Interpolates [`Self::solved`] at a point, from the faces around it that the solve reaches.
    pub fn flow_at(&self, point: Vec3) -> [Vec3; 2] {
        let Constraints { occupancy: Occupancy { tiles, .. }, faces, .. } = &self.constraints;
        let along = |axis: usize| {
            let around = tiles.around(point, 0.5 * (Vec3::ONE - Vec3::AXES[axis]));
            let mut sum = Vec2::ZERO;
            let mut total = 0f32;
            for (face, weight) in around.filter(|(face, _)| faces.inverse_theta[axis][*face] > 0.0) {
                sum += weight * Vec2::from(self.solved(axis, face));
                total += weight;
            }
            sum / total.max(1e-9)
        };
        let [x, y, z] = [0, 1, 2].map(along);
        [0, 1].map(|part| Vec3::new(x[part], y[part], z[part]))
    }
}
