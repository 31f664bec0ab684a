//! One step's solve on the CPU, from the particles' velocities on the faces to the flow that moves them.

use std::sync::atomic::AtomicBool;

use glam::{Vec2, Vec3};

use super::backend::Step;
use super::matrix::{Constraints, Coupled, Preconditioner};
use super::pressure::Equation;
use super::viscosity::{self, Stress};
use super::{Faces, Liquid, tension};
use crate::constants::{
    LEAST_IMMERSION, LEAST_VISCOUS_IMMERSION, MOST_ITERATIONS, MOST_VISCOUS_ITERATIONS, RELEASE_PASSES,
};
use crate::coupling::{MobilityBlock, SolveResult};
use crate::cut_cells::{Boundary, Obstacle};
use crate::emit::Stream;
use crate::error::Error;
use crate::grid::{ConjugateGradient, Field, Space, Unknowns};
use crate::liquid::bodies::{BodyTerms, Dissolved, Specks};
use crate::markers::{Occupancy, Particles};
use crate::report::Report;
use crate::rigid::Twist;

pub(super) struct Projection {
    pub step: Step,
    pub constraints: Constraints,
    /// As it came from the particles.
    pub velocity: [Field; 3],
    /// After the forces that are known beforehand, if those are more than gravity.
    start: Option<[Field; 3]>,
    /// And after the last solve's stresses and drags, if there are any.
    stressed: Option<[Field; 3]>,
    /// The liquid by itself, if the solve has bodies dissolved in it.
    pub undissolved: Option<Occupancy>,
    dissolved: Dissolved,
    equation: Equation,
    /// What changes of shape sweep out of some cells.
    flexing: Vec<(usize, f32)>,
    /// The wet cells at a wall or a body, if the liquid may leave those.
    shore: Vec<usize>,
    /// Whether nothing can ask for a second solve.
    is_solved_once: bool,
    pub preconditioner: Option<Preconditioner>,
    descent: ConjugateGradient,
}

/// A copy, or the field itself if this is its last use.
fn lend(field: &mut Field, is_last: bool) -> Field {
    if is_last { std::mem::take(field) } else { field.clone() }
}

impl Projection {
    /// `without_dissolved` is the boundary that leaves those obstacles out, if there are any. `leftover` is what an
    /// impulse adds to the velocity.
    pub fn new(
        (liquid, particles): (&Liquid, &Particles),
        (mut occupancy, without_dissolved): (Occupancy, Option<Boundary>),
        (velocity, leftover, step): ([Field; 3], Option<&[Field; 3]>, Step),
        obstacles: &[Obstacle],
        streams: &[Stream],
    ) -> Self {
        let undissolved = without_dissolved.map(|boundary| {
            let filled = Dissolved::fill(&occupancy, boundary);
            std::mem::replace(&mut occupancy, filled)
        });
        let domain = liquid.domain();
        let is_viscous = liquid.is_viscous();
        let kick = step.dt * step.gravity;
        let Occupancy { tiles, boundary, level, .. } = &occupancy;
        let least_immersion = if is_viscous { LEAST_VISCOUS_IMMERSION } else { LEAST_IMMERSION };
        let mut faces = Faces::new(tiles, boundary, level, least_immersion);
        let mut equation = faces.equation(tiles, level, &velocity, kick);
        let mut bodies =
            BodyTerms::new(tiles, boundary, obstacles, (&faces.solid, &equation.touched), step.weighs_static);
        let flexing = BodyTerms::flexing(tiles, boundary, obstacles, (&faces.solid, &equation.touched));

        let has_specks = obstacles.iter().any(|obstacle| obstacle.speck.is_some());
        let mut start = None;
        let mut stress = None;
        let mut inverse_mass = None;
        let mut specks = Specks::default();
        let mut dissolved = Dissolved::default();
        if is_viscous
            || has_specks
            || leftover.is_some()
            || undissolved.is_some()
            || liquid.surface_tension > 0.0
        {
            let mut own = tiles.map(|face| {
                [0, 1, 2].map(|axis| {
                    let more = leftover.map_or(kick[axis], |own| kick[axis] + own[axis][face]);
                    (velocity[axis][face] + more) * f32::from(faces.steepness[axis][face] > 0.0)
                })
            });
            if let Some(liquid) = &undissolved {
                dissolved = Dissolved::new(liquid, &occupancy, &faces, obstacles);
                dissolved.make_rigid(obstacles, &faces, kick, &mut own);
            }
            if liquid.surface_tension > 0.0 {
                tension::pull(
                    (liquid, step.span),
                    undissolved.as_ref().unwrap_or(&occupancy),
                    &faces,
                    &mut own,
                );
            }
            let drag = (liquid.materials[0].viscosity / (liquid.density * domain.cell().powi(2)), is_viscous);
            specks = Specks::new(
                (&domain, &occupancy),
                (&mut faces, &mut bodies),
                obstacles,
                (&velocity, step),
                drag,
            );
            let viscosity = is_viscous.then(|| viscosity::viscosities(liquid, particles, tiles, step.span));
            let viscosity = viscosity.as_ref().map(|field| (field, liquid.wall_slip / domain.cell()));
            viscosity.inspect(|own_viscosity| {
                viscosity::grip((&domain, tiles), *own_viscosity, streams, &mut faces, &mut own)
            });
            inverse_mass = (is_viscous || specks.count() > 0).then(|| faces.inverse_mass(tiles));
            stress = viscosity
                .zip(inverse_mass.as_ref())
                .map(|(own, inverse)| Stress::new(&occupancy, inverse, own, obstacles));
            equation = faces.equation(tiles, level, &own, Vec3::ZERO);
            start = Some(own);
        }
        let is_shore = |&cell: &usize| {
            let is_cut = |axis: usize| {
                boundary.open[axis][cell] + boundary.open[axis][tiles.step(cell, axis, true)] < 2.0
            };
            level.wet[cell] > 0.0 && (0..if domain.is_flat() { 2 } else { 3 }).any(is_cut)
        };
        let cells = 0..tiles.count() * tiles.cells_per_tile() * usize::from(liquid.separates);
        let shore = cells.filter(is_shore).collect();
        let mut constraints =
            Constraints { occupancy, faces, bodies, stress, specks, inverse_mass, live: Vec::new() };
        if constraints.inverse_mass.is_some() {
            constraints.find_live();
        }
        Self {
            shore,
            step,
            constraints,
            velocity,
            start,
            stressed: None,
            undissolved,
            dissolved,
            equation,
            flexing,
            is_solved_once: obstacles.is_empty() && !liquid.separates,
            preconditioner: None,
            descent: ConjugateGradient::default(),
        }
    }

    pub fn are_wet(&self) -> Vec<bool> {
        let mut are_wet: Vec<bool> =
            self.constraints.bodies.rows.iter().map(|rows| !rows.is_empty()).collect();
        self.constraints.stress.iter().for_each(|stress| stress.find_wet(&mut are_wet));
        self.undissolved.iter().for_each(|liquid| self.dissolved.find_wet(&liquid.density, &mut are_wet));
        are_wet
    }

    /// Pressure at the shore is kept from pulling by policy iteration: each pass releases the cells that pulled in the last.
    pub fn solve(
        &mut self,
        obstacles: &[Obstacle],
        (blocks, tolerance): (&[MobilityBlock], f32),
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<SolveResult, Error> {
        let mut released = Vec::new();
        for pass in 0.. {
            let known = self
                .preconditioner
                .take()
                .filter(|known| known.blocks == blocks && known.released == released);
            let preconditioner = known.unwrap_or_else(|| {
                let anchor = lend(&mut self.equation.anchor, self.is_solved_once);
                Preconditioner::new(&self.constraints, anchor, blocks, released.clone())
            });
            self.solve_linear(preconditioner, obstacles, tolerance, report, cancel)?;
            let pulling: Vec<usize> =
                self.shore.iter().copied().filter(|&cell| self.pressure()[cell] < 0.0).collect();
            if pass == RELEASE_PASSES || std::mem::replace(&mut released, pulling) == released {
                break;
            }
        }
        let constraints = &self.constraints;
        let x = self.descent.x.as_ref().expect("a solve leaves a solution");
        self.stressed = constraints.inverse_mass.as_ref().and_then(|_| self.start.clone());
        self.stressed.iter_mut().for_each(|velocity| constraints.push_liquid(x, velocity));
        let mut impulses = constraints.impulses(x, 0..obstacles.len());
        let change = |axis: usize, face: usize| {
            let [new, _] = self.solved(axis, face);
            self.start.as_ref().map_or(0.0, |start| new - start[axis][face])
        };
        self.dissolved.push_bodies(change, &mut impulses);
        let sealed = self.preconditioner.iter().flat_map(|known| &known.poisson.floating);
        Ok(SolveResult {
            impulses,
            sealed: sealed.map(|region| constraints.bodies.pushes_of(region)).collect(),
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
        let mut velocity = constraints.inverse_mass.as_ref().and_then(|_| self.start.clone());
        if let Some(velocity) = &mut velocity {
            rhs.fields.resize(if constraints.stress.is_some() { 7 } else { 1 }, Field::zeros(tiles));
            constraints.measure(velocity, &twists, None, &mut rhs);
            live.clone_from(&constraints.live);
            let measured = rhs.clone();
            Space(tiles, &live).blend(&mut rhs, 0.0, &measured, -1.0);
        } else {
            constraints.sweep(&twists, -1.0, &mut rhs.fields[0]);
        }
        self.flexing.iter().for_each(|&(cell, swept)| rhs.fields[0][cell] -= swept);
        preconditioner.poisson.balance(&mut rhs.fields[0]);

        let most = if constraints.stress.is_some() { MOST_VISCOUS_ITERATIONS } else { MOST_ITERATIONS };
        // A speck's drag is tiny beside the weight of the liquid, which the error is measured against.
        let tolerance = if constraints.specks.count() > 0 { (0.1 * tolerance).max(1e-6) } else { tolerance };
        let space = Space(tiles, &live);
        let mut matrix = Coupled { constraints, preconditioner, space, velocity };
        let (iterations, has_converged) =
            self.descent.solve((&mut matrix, space), rhs, (tolerance, most), cancel)?;
        report.solved(iterations, has_converged);
        Ok(())
    }

    pub fn pressure(&self) -> &Field {
        &self.descent.x.as_ref().expect("a solve comes first").fields[0]
    }

    /// The faces' velocities after all but the pressure, if that is more than gravity.
    pub fn unpressed(&self) -> Option<&[Field; 3]> {
        self.stressed.as_ref().or(self.start.as_ref())
    }

    /// A face's new velocity, and the part of it that the pressure gave.
    pub fn solved(&self, axis: usize, face: usize) -> [f32; 2] {
        let Constraints { occupancy: Occupancy { tiles, .. }, faces, .. } = &self.constraints;
        let push = faces.steepness[axis][face]
            * (self.pressure()[tiles.step(face, axis, false)] - self.pressure()[face]);
        let falling = || self.velocity[axis][face] + self.step.dt * self.step.gravity[axis];
        [push + self.unpressed().map_or_else(falling, |unpressed| unpressed[axis][face]), push]
    }

    /// The same at a point, from the faces around it that the solve reaches.
    pub fn flow_at(&self, point: Vec3) -> [Vec3; 2] {
        let Constraints { occupancy: Occupancy { tiles, .. }, faces, .. } = &self.constraints;
        let along = |axis: usize| {
            let around = tiles.around(point, 0.5 * (Vec3::ONE - Vec3::AXES[axis]));
            let mut sum = Vec2::ZERO;
            let mut total = 0f32;
            for (face, weight) in around.filter(|(face, _)| faces.steepness[axis][*face] > 0.0) {
                sum += weight * Vec2::from(self.solved(axis, face));
                total += weight;
            }
            sum / total.max(1e-9)
        };
        let [x, y, z] = [0, 1, 2].map(along);
        [0, 1].map(|part| Vec3::new(x[part], y[part], z[part]))
    }
}
