//! The projection on the CPU: from the particles' velocities on the faces, through the known forces, to the
//! solve.

use std::sync::atomic::AtomicBool;

use glam::{Vec2, Vec3};

use super::air::{AirPlan, Pockets};
use super::backend::{Assembly, Step};
use super::matrix::{Constraints, CoupledMatrix, Preconditioner};
use super::pressure::Equation;
use super::viscosity::{self, Stress};
use super::walls::Friction;
use super::{Faces, Liquid, tension, walls};
use crate::constants::{
    MAX_VISCOUS_ITERATIONS, MIN_THETA, MIN_VISCOUS_THETA, MOST_ITERATIONS, SEPARATION_HEAD,
    SEPARATION_PASSES, SEPARATION_PENALTY, SEPARATION_SLACK,
};
use crate::coupling::{MobilityBlock, SolveResult};
use crate::cut_cells::{Boundary, Obstacle};
use crate::error::Error;
use crate::grid::{ConjugateGradient, Field, Limits, Space, Unknowns};
use crate::liquid::bodies::{BodyTerms, RigidFluid, SubgridDrag};
use crate::markers::pressure_map::PressureMap;
use crate::markers::pressure_record::PressureRecord;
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
    pub rigid_fluid: RigidFluid,
    pub friction: Friction,
    equation: Equation,
    /// The volume that leaves some cells in a second, as bodies deform and as the liquid slips along thin walls.
    known_flux: Vec<(usize, f32)>,
    /// The cells in which inflows make liquid, each with the most volume that it makes in a second.
    sources: Vec<(usize, f32)>,
    /// The wet cells in which the liquid may part from a wall or a body, until the first solve has found where it does.
    separable: Vec<u32>,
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
    /// The faces' densities over the liquid's own, if it has several.
    pub density: Option<[Field; 3]>,
    pub assembly: Assembly<'a>,
    pub air: AirPlan,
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
            density,
            assembly: Assembly { step, obstacles, openings, .. },
            air,
        } = input;
        let liquid_only = without_rigid_fluid.map(|boundary| {
            let mut filled = RigidFluid::fill(&occupancy, boundary);
            filled.fill_voids(&air.voids);
            std::mem::replace(&mut occupancy, filled)
        });
        let domain = liquid.domain();
        let is_viscous = liquid.is_viscous();
        let gravity_step = step.dt * step.gravity;
        let Occupancy { tiles, boundary, level, .. } = &occupancy;
        let min_theta = if is_viscous { MIN_VISCOUS_THETA } else { MIN_THETA };
        let mut faces = Faces::new(tiles, boundary, level, min_theta);
        faces.weigh(tiles, density.as_ref());
        let pockets = Pockets::new(&air, &occupancy);
        let equation_for = |faces: &Faces, velocity: &[Field; 3], gravity_step: Vec3| {
            let mut equation = faces.equation(tiles, level, velocity, gravity_step);
            pockets.add_rows(
                &occupancy,
                faces,
                |axis, face| velocity[axis][face] + gravity_step[axis],
                &mut equation,
            );
            equation
        };
        let mut equation = equation_for(&faces, &velocity, gravity_step);
        let mut bodies = BodyTerms::new(tiles, boundary, obstacles, &faces.solid, &equation.touched);
        let has_pressure = |cell: usize| level.wet[cell] > 0.0 || pockets.holds(cell);
        walls::add_rows(&occupancy, obstacles, has_pressure, &mut bodies);
        let mut known_flux =
            BodyTerms::deformation_flux(tiles, boundary, obstacles, &faces.solid, &equation.touched);
        known_flux.extend(walls::slip_flux(&occupancy, obstacles, &faces, &velocity));

        let has_subgrid = obstacles.iter().any(|obstacle| obstacle.subgrid.is_some());
        let mut explicit = None;
        let mut stress = None;
        let mut friction = Friction::default();
        let mut inverse_mass = None;
        let mut subgrid_drag = SubgridDrag::default();
        let mut rigid_fluid = RigidFluid::default();
        if is_viscous
            || has_subgrid
            || !openings.is_empty()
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
            openings.resist(&domain, tiles, step, &velocity, &mut faces, &mut forced);
            openings.steer(&domain, tiles, is_viscous, gravity_step, &mut faces, &mut forced);
            subgrid_drag =
                SubgridDrag::new(liquid, &occupancy, &mut faces, &mut bodies, obstacles, &velocity, step);
            if is_viscous {
                let viscosity = viscosity::viscosities(liquid, particles, tiles, step.span);
                let slip = liquid.wall_slip / domain.cell();
                viscosity::add_wall_drag(&domain, tiles, &viscosity, slip, &mut faces, &mut forced);
                friction = Friction::new(&occupancy, obstacles, &viscosity, slip, &mut faces, &mut forced);
                friction.add_rows(&occupancy, has_pressure, &mut bodies);
                let inverse_mass = inverse_mass.insert(faces.inverse_mass(tiles));
                stress = Some(Stress::new(
                    &occupancy,
                    inverse_mass,
                    &viscosity,
                    slip,
                    obstacles,
                    friction.solid_faces(),
                ));
            } else if subgrid_drag.count() > 0 {
                inverse_mass = Some(faces.inverse_mass(tiles));
            }
            equation = equation_for(&faces, &forced, Vec3::ZERO);
            explicit = Some(forced);
        }
        let sources = openings.sources(&domain, &occupancy);
        let mut constraints = Constraints {
            occupancy,
            faces,
            pockets,
            bodies,
            stress,
            subgrid_drag,
            inverse_mass,
            live: Vec::new(),
        };
        if constraints.inverse_mass.is_some() {
            constraints.find_active_tiles();
        }
        Self {
            sources,
            step,
            constraints,
            velocity,
            explicit,
            stressed: None,
            liquid_only,
            rigid_fluid,
            friction,
            equation,
            known_flux,
            is_solved_once: obstacles.is_empty() && air.separable.is_empty(),
            separable: air.separable,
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

    /// Separation asks for `p ≥ 0` in the separable cells. Policy iteration finds that: each pass holds `p` near
    /// zero in the cells where the last pass left it negative. It must go on until no held cell swallows
    /// liquid, which would implode. Later solves of the step keep those cells.
    pub fn solve(
        &mut self,
        obstacles: &[Obstacle],
        blocks: &[MobilityBlock],
        tolerance: f32,
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<SolveResult, Error> {
        let separable = std::mem::take(&mut self.separable);
        let mut separated = self.preconditioner.as_ref().map_or(Vec::new(), |known| known.separated.clone());
        let borne = SEPARATION_SLACK + SEPARATION_HEAD * self.step.gravity.length() * self.step.dt.powi(2);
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
            let parts = |&cell: &usize| {
                let displacement = self.pressure()[cell] * self.step.dt;
                match separated.binary_search(&cell) {
                    Ok(_) => SEPARATION_PENALTY * displacement < SEPARATION_SLACK,
                    Err(_) => displacement < -borne,
                }
            };
            let parting: Vec<usize> = separable.iter().map(|&cell| cell as usize).filter(parts).collect();
            if separable.is_empty() || pass == SEPARATION_PASSES || parting == separated {
                break;
            }
            separated = parting;
        }
        let constraints = &self.constraints;
        let x = self.solver.x.as_ref().expect("a solve leaves a solution");
        self.stressed = constraints.inverse_mass.as_ref().and_then(|_| self.explicit.clone());
        if let Some(velocity) = &mut self.stressed {
            constraints.apply_to_faces(x, velocity);
        }
        let mut impulses = constraints.impulses(x, 0..obstacles.len());
        self.rigid_fluid.add_body_impulses(|axis, face| self.solved(axis, face)[0], &mut impulses);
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
        self.known_flux.iter().for_each(|&(cell, swept)| rhs.fields[0][cell] -= swept);
        for &(cell, most) in &self.sources {
            rhs.fields[0][cell] += (-rhs.fields[0][cell]).clamp(0.0, most);
        }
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

    /// Completes the velocity of the faces that thin walls drag on, with the obstacles moving as they finally do.
    pub fn add_wall_motion(&mut self, obstacles: &[Obstacle]) {
        if let Some(velocity) = &mut self.stressed {
            self.friction.add_wall_motion(obstacles, velocity);
        }
    }

    pub fn pressure(&self) -> &Field {
        &self.solver.x.as_ref().expect("a solve comes first").fields[0]
    }

    pub fn record_pressure(&self, liquid: &Liquid, record: &mut PressureRecord) {
        let keys = self.constraints.occupancy.tiles.keys();
        record.add(&liquid.domain(), liquid.density, self.step.span, keys, self.pressure().values());
        if self.step.ends_frame {
            record.end_frame(
                &liquid.domain(),
                PressureMap::new(
                    &liquid.domain(),
                    liquid.density,
                    self.step.span,
                    keys,
                    self.pressure().values(),
                ),
            );
        }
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
