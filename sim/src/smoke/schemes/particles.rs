//! Particle Flow Maps (Zhou et al. 2024): the particles' own paths are the map, so no velocity is stored.
//!
//! A particle's impulse is `m = Tᵀ m₀`, and its gradient is taken as `∇m = Tᵀ ∇m₀ T`. The backward Jacobian
//! `T` of the short map obeys `dT/dt = −T ∇u`.

use bytemuck::{Pod, Zeroable};
use glam::{IVec3, Mat3, Mat3A, Vec3, Vec3A, Vec4};
use rayon::prelude::*;

use super::grid_maps::{StepHistory, StoredStep};
use super::{Archive, ArchiveReader, Scheme};
use crate::constants::TRUSTED_STRETCH;
use crate::error::Error;
use crate::report::Stage;
use crate::simd::vectorised;
use crate::smoke::cpu::maps::{self, RK4, RungeKuttaStage};
use crate::smoke::cpu::spline::Splines;
use crate::smoke::cpu::{Cpu, by_dimensions};
use crate::smoke::flow::{Flow, Step};
use crate::smoke::lattice::{Kind, Lattice};

/// Particles for a thread at a time.
const BLOCK: usize = 256;
/// The layers of cells that one task gathers from their particles.
const SLAB: usize = 8;
/// In cells' worth of particles: a face with less coverage takes plain advection's velocity.
const MIN_COVERAGE: f32 = 0.1;
/// From this coverage on, a face takes the map's velocity alone.
const FULL_COVERAGE: f32 = 0.5;
/// In particles: the weight of the grid's velocity on a face, which matters only where no particle is near.
const GRID_WEIGHT: f32 = 1e-4;
/// A particle is dropped if its Jacobian's determinant, which should stay 1, falls to this.
const MIN_DETERMINANT: f32 = 0.1;

/// The steps of the map that carries the scalars. It is on the grid, since a transfer from particles would blur them.
const SCALAR_MAP_STEPS: usize = 5;

/// What is integrated along a particle's path.
#[derive(Clone, Copy)]
struct MapState {
    position: Vec3A,
    jacobian: Mat3A,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Particle {
    position: Vec3,
    /// As of the last short reset, with the long map and the path integrals folded in.
    impulse: Vec3,
    /// Of the grid's velocity then.
    gradient: Mat3,
    /// The short map's backward Jacobian.
    jacobian: Mat3,
    /// 0 once it has left by an open side, or its map cannot be trusted.
    weight: f32,
}

pub(super) struct ParticleMaps {
    steps: u32,
    short_steps: u32,
    /// Steps since the long reset.
    steps_taken: u32,
    particles: Vec<Particle>,
    /// Since the scalars' map began.
    history: StepHistory<Cpu>,
}

impl ParticleMaps {
    pub fn new(steps: u32, short_steps: u32) -> Self {
        Self { steps, short_steps, steps_taken: 0, particles: Vec::new(), history: StepHistory::default() }
    }
}

fn particles_per_axis(lattice: &Lattice) -> IVec3 {
    if lattice.dimensions == 2 { IVec3::new(4, 4, 1) } else { IVec3::splat(2) }
}

fn for_each_live(particles: &mut [Particle], change: impl Fn(&mut Particle) + Sync) {
    particles
        .par_chunks_mut(BLOCK)
        .for_each(|block| block.iter_mut().filter(|particle| particle.weight > 0.0).for_each(&change));
}

fn seed<const D: usize>(lattice: &Lattice, particles: &mut Vec<Particle>, velocity: &[Vec<f32>]) {
    let splines = Splines::<D>::new(lattice);
    let per_axis = particles_per_axis(lattice);
    let counts = (lattice.cells * per_axis).as_usizevec3();
    let new_particle = |index: usize| {
        let site =
            glam::usizevec3(index % counts.x, index / counts.x % counts.y, index / (counts.x * counts.y));
        let position = (site.as_vec3() + 0.5) / per_axis.as_vec3();
        let (impulse, gradient) = splines.with_gradient(velocity, position.into());
        Particle {
            position,
            impulse: impulse.into(),
            gradient: gradient.into(),
            jacobian: Mat3::IDENTITY,
            weight: 1.0,
        }
    };
    (0..counts.element_product())
        .into_par_iter()
        .with_min_len(BLOCK)
        .map(new_particle)
        .collect_into_vec(particles);
}

/// Folds the short map into the long one.
fn reset_short_map<const D: usize>(lattice: &Lattice, particles: &mut [Particle], velocity: &[Vec<f32>]) {
    let splines = Splines::<D>::new(lattice);
    for_each_live(particles, |particle| {
        particle.impulse = particle.jacobian.transpose() * particle.impulse;
        particle.gradient = splines.with_gradient(velocity, particle.position.into()).1.into();
        particle.jacobian = Mat3::IDENTITY;
    });
}

/// Positions and Jacobians together, by the classical Runge-Kutta rule.
fn march<const D: usize>(lattice: &Lattice, particles: &mut [Particle], velocity: &[Vec<f32>], dt: f32) {
    let splines = Splines::<D>::new(lattice);
    let [low, high] = lattice.open_bounds().map(Vec3A::from);
    let max_squared_norm = (TRUSTED_STRETCH * TRUSTED_STRETCH).powi(2);
    particles.par_chunks_mut(BLOCK).for_each(|block| {
        let start = |particle: &Particle| MapState {
            position: particle.position.into(),
            jacobian: particle.jacobian.into(),
        };
        let mut work: Vec<_> = block.iter().map(|particle| [start(particle); 2]).collect();
        vectorised!(|_| {
            for RungeKuttaStage { weight, next } in RK4 {
                for ([trial, end], particle) in work.iter_mut().zip(&*block) {
                    let (position_rate, gradient) = splines.with_gradient(velocity, trial.position);
                    let from = start(particle);
                    let stretching = trial.jacobian * gradient;
                    end.position += weight * dt * position_rate;
                    end.jacobian -= stretching * (weight * dt);
                    trial.position = from.position + next * dt * position_rate;
                    trial.jacobian = from.jacobian - stretching * (next * dt);
                }
            }
        });
        for (particle, [_, MapState { position, jacobian }]) in block.iter_mut().zip(work) {
            let squared_norm = jacobian.x_axis.length_squared()
                + jacobian.y_axis.length_squared()
                + jacobian.z_axis.length_squared();
            let is_inside = position.cmpge(low).all() && position.cmple(high).all();
            if particle.weight > 0.0
                && is_inside
                && squared_norm < max_squared_norm
                && jacobian.determinant() > MIN_DETERMINANT
            {
                particle.position = splines.wrap_and_clamp(position).into();
                particle.jacobian = jacobian.into();
            } else {
                particle.weight = 0.0;
            }
        }
    });
}

/// Adds a change of velocity to the path integrals.
fn accumulate<const D: usize>(lattice: &Lattice, particles: &mut [Particle], change: &[Vec<f32>]) {
    let splines = Splines::<D>::new(lattice);
    for_each_live(particles, |particle| {
        let (value, gradient) = splines.with_gradient(change, particle.position.into());
        let forward = Mat3A::from(particle.jacobian).inverse();
        particle.impulse += Vec3::from(forward.transpose() * value);
        particle.gradient += Mat3::from(forward.transpose() * gradient * forward);
    });
}

/// The particle-to-grid transfer, which is affine. For each axis: the weighted sum of the particles' impulses
/// at each face, and the sum of the weights.
fn to_grid<const D: usize>(lattice: &Lattice, particles: &[Particle]) -> Vec<[Vec<f32>; 2]> {
    let splines = Splines::<D>::new(lattice);
    let [_, row, layer] = lattice.strides;
    let stride = lattice.strides[D - 1];
    let mut slabs = vec![Vec::new(); lattice.cells[D - 1] as usize / SLAB + 1];
    for (index, particle) in particles.iter().enumerate().filter(|(_, particle)| particle.weight > 0.0) {
        slabs[particle.position[D - 1] as usize / SLAB].push(index as u32);
    }
    let of_slab = |(slab, members): (usize, &Vec<u32>)| {
        let mut sums = vec![[(); 2].map(|()| vec![0.0f32; (SLAB + 3) * stride + 4]); D];
        vectorised!(|_| {
            for particle in members.iter().map(|&index| &particles[index as usize]) {
                let stencil = splines.stencil(particle.position.into());
                let jacobian = Mat3A::from(particle.jacobian);
                let impulse = jacobian.transpose() * Vec3A::from(particle.impulse);
                // Its columns are the gradients of the impulse's components.
                let gradients =
                    (jacobian.transpose() * Mat3A::from(particle.gradient) * jacobian).transpose();
                for (axis, [values, weights]) in sums.iter_mut().enumerate() {
                    let [x, y, z] = stencil.of(axis);
                    let gradient = gradients.col(axis);
                    let start =
                        (x.first + row * y.first + layer * z.first).saturating_sub(slab * SLAB * stride);
                    let line = impulse[axis] + gradient.x * (Vec4::new(-1.0, 0.0, 1.0, 0.0) - x.offset);
                    for k in 0..2 * D - 3 {
                        let z_weight = if D == 3 { z.weights[k] } else { 1.0 };
                        let z_term = if D == 3 { gradient.z * (k as f32 - 1.0 - z.offset) } else { 0.0 };
                        for j in 0..3 {
                            let index = start + j * row + k * layer;
                            let weight = x.weights * (y.weights[j] * z_weight);
                            let value = line + (z_term + gradient.y * (j as f32 - 1.0 - y.offset));
                            (Vec4::from_slice(&values[index..]) + weight * value)
                                .write_to_slice(&mut values[index..]);
                            (Vec4::from_slice(&weights[index..]) + weight)
                                .write_to_slice(&mut weights[index..]);
                        }
                    }
                }
            }
        });
        sums
    };
    let slabs: Vec<_> = slabs.par_iter().enumerate().map(of_slab).collect();
    let mut totals = vec![[(); 2].map(|()| vec![0.0f32; lattice.length]); D];
    for (slab, sums) in slabs.iter().enumerate() {
        for (total, part) in totals.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
            total[slab * SLAB * stride..].iter_mut().zip(part).for_each(|(total, part)| *total += part);
        }
    }
    totals.as_flattened_mut().iter_mut().for_each(|total| fold_periodic_ghosts(lattice, total));
    totals
}

/// Adds what fell on the ghosts of periodic sides to the cells that they stand for.
fn fold_periodic_ghosts(lattice: &Lattice, field: &mut [f32]) {
    let in_grid = |cell: IVec3| if lattice.dimensions == 3 { cell } else { cell.with_z(0) };
    let first = in_grid(IVec3::NEG_ONE);
    let last = in_grid(lattice.cells + 1);
    for axis in lattice.axes().filter(|&axis| lattice.is_periodic(axis)) {
        let along = IVec3::AXES[axis];
        let count = lattice.cells[axis];
        for cell in crate::grid::keys_between((first * (1 - along), last * (1 - along))) {
            for ghost in [-1, count, count + 1] {
                let [from, to] =
                    [ghost, ghost.rem_euclid(count)].map(|layer| lattice.index(cell + layer * along));
                field[to] += std::mem::take(&mut field[from]);
            }
        }
    }
}

impl Scheme<Cpu> for ParticleMaps {
    fn advance(&mut self, flow: &mut Flow<Cpu>, step: &mut Step) -> Result<(), Error> {
        let lattice = &flow.lattice.clone();
        let particles = &mut self.particles;
        if self.steps_taken == 0 {
            by_dimensions!(lattice, seed(particles, &flow.velocity));
        } else if self.steps_taken.is_multiple_of(self.short_steps) {
            by_dimensions!(lattice, reset_short_map(particles, &flow.velocity));
        }
        step.report.lap(Stage::FlowMaps);
        if self.history.0.is_empty() {
            flow.begin_scalar_map();
        }
        let midpoint = flow.midpoint_velocity(step)?;
        self.history.0.push(StoredStep { dt: step.dt, velocity: midpoint.clone() });
        if self.history.0.len() == SCALAR_MAP_STEPS {
            let mut backward = vec![maps::identity(lattice, 0)];
            std::mem::take(&mut self.history).march_back(&mut flow.kernels, &mut backward);
            flow.end_scalar_map(&backward[0])?;
        }
        by_dimensions!(lattice, march(particles, &midpoint, step.dt));
        let sums = by_dimensions!(lattice, to_grid(particles));
        let per_cell = particles_per_axis(lattice).element_product() as f32;
        let impulse = |(axis, [values, weights]): (usize, &[Vec<f32>; 2])| {
            let mut field = midpoint[axis].clone();
            lattice.for_each_cell(&mut field, |index, _, value| {
                *value = (values[index] + GRID_WEIGHT * *value) / (weights[index] + GRID_WEIGHT)
            });
            lattice.fill_ghosts(&mut field, Kind::Velocity(axis));
            field
        };
        let impulse = sums.iter().enumerate().map(impulse).collect();
        step.report.lap(Stage::FlowMaps);
        let blend_fallback = |_: &mut Cpu, velocity: &mut [Vec<f32>], fallback: &[Vec<f32>]| {
            for (axis, field) in velocity.iter_mut().enumerate() {
                let [_, weights] = &sums[axis];
                lattice.for_each_cell(field, |index, _, value| {
                    let coverage = weights[index] / per_cell;
                    let trust = ((coverage - MIN_COVERAGE) / (FULL_COVERAGE - MIN_COVERAGE)).clamp(0.0, 1.0);
                    *value = fallback[axis][index] + trust * (*value - fallback[axis][index]);
                });
                lattice.fill_ghosts(field, Kind::Velocity(axis));
            }
        };
        let increment = flow.finish_step(impulse, midpoint, blend_fallback, step)?;
        self.steps_taken = if increment.is_some() { (self.steps_taken + 1) % self.steps } else { 0 };
        if let Some(increment) = increment
            .filter(|increment| self.steps_taken > 0 && increment.iter().flatten().any(|&value| value != 0.0))
        {
            by_dimensions!(lattice, accumulate(particles, &increment));
            step.report.lap(Stage::FlowMaps);
        }
        Ok(())
    }

    fn reset(&mut self) {
        self.steps_taken = 0;
        self.history.0.clear();
    }

    fn save(&self, kernels: &mut Cpu, archive: &mut Archive) -> Result<(), Error> {
        archive.array(&[self.steps_taken as f32]);
        archive.array(if self.steps_taken == 0 { &[] } else { bytemuck::cast_slice(&self.particles) });
        self.history.save(kernels, archive)
    }

    fn restore(&mut self, kernels: &mut Cpu, reader: &mut ArchiveReader) -> Result<(), Error> {
        self.steps_taken = reader.array(1)?[0] as u32;
        let count =
            (reader.lattice.cells * particles_per_axis(&reader.lattice)).as_usizevec3().element_product();
        let numbers = if self.steps_taken > 0 { count * size_of::<Particle>() / size_of::<f32>() } else { 0 };
        self.particles = bytemuck::pod_collect_to_vec(&reader.array(numbers)?);
        self.history = StepHistory::restore(kernels, reader)?;
        Ok(())
    }
}
