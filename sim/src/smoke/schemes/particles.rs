//! Particle Flow Maps (Zhou et al. 2024): the particles' own paths are the map, so no velocity is stored.

use bytemuck::{Pod, Zeroable};
use glam::{IVec3, Mat3, Mat3A, Vec3, Vec3A, Vec4};
use rayon::prelude::*;

use super::{Archive, Scheme, Shelf};
use crate::constants::TRUSTED_STRETCH;
use crate::error::Error;
use crate::report::Stage;
use crate::simd::vectorised;
use crate::smoke::cpu::spline::Splines;
use crate::smoke::cpu::{Cpu, by_dimensions};
use crate::smoke::flow::{Flow, Step};
use crate::smoke::lattice::{Kind, Lattice};

/// Particles for a thread at a time.
const BLOCK: usize = 256;
/// The layers of cells that one task gathers from their particles.
const SLAB: usize = 8;
/// In cells' worth of particles: a face with less than the first takes the plain estimate, and from the second the map's.
const COVERED: [f32; 2] = [0.1, 0.5];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Particle {
    place: Vec3,
    /// As of the last short reset, with the long map and the path integrals folded in.
    impulse: Vec3,
    /// Of the grid's velocity then.
    gradient: Mat3,
    /// The short map's backward Jacobian.
    stretch: Mat3,
    /// 0 once it has left by an open side, or its map cannot be trusted.
    weight: f32,
}

pub(super) struct ParticleMaps {
    steps: u32,
    short_steps: u32,
    /// Steps since the long reset.
    taken: u32,
    particles: Vec<Particle>,
}

impl ParticleMaps {
    pub fn new(steps: u32, short_steps: u32) -> Self {
        Self { steps, short_steps, taken: 0, particles: Vec::new() }
    }
}

fn along_a_cell(lattice: &Lattice) -> IVec3 {
    if lattice.dimensions == 2 { IVec3::new(4, 4, 1) } else { IVec3::splat(2) }
}

fn each(particles: &mut [Particle], change: impl Fn(&mut Particle) + Sync) {
    particles
        .par_chunks_mut(BLOCK)
        .for_each(|block| block.iter_mut().filter(|own| own.weight > 0.0).for_each(&change));
}

fn seed<const D: usize>(lattice: &Lattice, particles: &mut Vec<Particle>, velocity: &[Vec<f32>]) {
    let splines = Splines::<D>::new(lattice);
    let within = along_a_cell(lattice);
    let counts = (lattice.cells * within).as_usizevec3();
    let particle = |at: usize| {
        let site = glam::usizevec3(at % counts.x, at / counts.x % counts.y, at / (counts.x * counts.y));
        let place = (site.as_vec3() + 0.5) / within.as_vec3();
        let (impulse, gradient) = splines.with_gradient(velocity, place.into());
        Particle {
            place,
            impulse: impulse.into(),
            gradient: gradient.into(),
            stretch: Mat3::IDENTITY,
            weight: 1.0,
        }
    };
    (0..counts.element_product())
        .into_par_iter()
        .with_min_len(BLOCK)
        .map(particle)
        .collect_into_vec(particles);
}

/// Folds the short map into the long one.
fn restart<const D: usize>(lattice: &Lattice, particles: &mut [Particle], velocity: &[Vec<f32>]) {
    let splines = Splines::<D>::new(lattice);
    each(particles, |own| {
        own.impulse = own.stretch.transpose() * own.impulse;
        own.gradient = splines.with_gradient(velocity, own.place.into()).1.into();
        own.stretch = Mat3::IDENTITY;
    });
}

/// Places and Jacobians together, by the classical Runge-Kutta rule.
fn march<const D: usize>(lattice: &Lattice, particles: &mut [Particle], velocity: &[Vec<f32>], dt: f32) {
    let splines = Splines::<D>::new(lattice);
    let [low, high] = lattice.open_bounds().map(Vec3A::from);
    let most = (TRUSTED_STRETCH * TRUSTED_STRETCH).powi(2);
    particles.par_chunks_mut(BLOCK).for_each(|block| {
        let start = |own: &Particle| (Vec3A::from(own.place), Mat3A::from(own.stretch));
        let mut work: Vec<_> = block.iter().map(|own| [start(own); 2]).collect();
        vectorised!(|_| {
            for [weight, ahead] in [[1.0 / 6.0, 0.5], [1.0 / 3.0, 0.5], [1.0 / 3.0, 1.0], [1.0 / 6.0, 0.0]] {
                for ([trial, end], own) in work.iter_mut().zip(&*block) {
                    let ((speed, gradient), from) = (splines.with_gradient(velocity, trial.0), start(own));
                    let turn = trial.1 * gradient;
                    *end = (end.0 + weight * dt * speed, end.1 - turn * (weight * dt));
                    *trial = (from.0 + ahead * dt * speed, from.1 - turn * (ahead * dt));
                }
            }
        });
        for (own, [_, (place, stretch)]) in block.iter_mut().zip(work) {
            let size = stretch.x_axis.length_squared()
                + stretch.y_axis.length_squared()
                + stretch.z_axis.length_squared();
            let is_inside = place.cmpge(low).all() && place.cmple(high).all();
            if own.weight > 0.0 && is_inside && size < most && stretch.determinant() > 0.1 {
                own.place = splines.confine(place).into();
                own.stretch = stretch.into();
            } else {
                own.weight = 0.0;
            }
        }
    });
}

/// Adds a change of velocity to the path integrals.
fn gain<const D: usize>(lattice: &Lattice, particles: &mut [Particle], change: &[Vec<f32>]) {
    let splines = Splines::<D>::new(lattice);
    each(particles, |own| {
        let (value, gradient) = splines.with_gradient(change, own.place.into());
        let forward = Mat3A::from(own.stretch).inverse();
        own.impulse += Vec3::from(forward.transpose() * value);
        own.gradient += Mat3::from(forward.transpose() * gradient * forward);
    });
}

/// For each axis, the weighted sum of the particles' impulses at each face, and the sum of the weights.
fn gather<const D: usize>(lattice: &Lattice, particles: &[Particle]) -> Vec<[Vec<f32>; 2]> {
    let splines = Splines::<D>::new(lattice);
    let [_, row, layer] = lattice.strides;
    let stride = lattice.strides[D - 1];
    let mut slabs = vec![Vec::new(); lattice.cells[D - 1] as usize / SLAB + 1];
    for (at, own) in particles.iter().enumerate().filter(|(_, own)| own.weight > 0.0) {
        slabs[own.place[D - 1] as usize / SLAB].push(at as u32);
    }
    let of_slab = |(slab, members): (usize, &Vec<u32>)| {
        let mut sums = vec![[(); 2].map(|()| vec![0.0f32; (SLAB + 3) * stride + 4]); D];
        vectorised!(|_| {
            for own in members.iter().map(|&at| &particles[at as usize]) {
                let (stencil, stretch) = (splines.stencil(own.place.into()), Mat3A::from(own.stretch));
                let impulse = stretch.transpose() * Vec3A::from(own.impulse);
                // Its columns are the gradients of the impulse's parts.
                let gradients = (stretch.transpose() * Mat3A::from(own.gradient) * stretch).transpose();
                for (axis, [values, weights]) in sums.iter_mut().enumerate() {
                    let ([x, y, z], gradient) = (stencil.of(axis), gradients.col(axis));
                    let start =
                        (x.first + row * y.first + layer * z.first).saturating_sub(slab * SLAB * stride);
                    let line = impulse[axis] + gradient.x * (Vec4::new(-1.0, 0.0, 1.0, 0.0) - x.offset);
                    for k in 0..2 * D - 3 {
                        let (deep, rise) = if D == 3 {
                            (z.weights[k], gradient.z * (k as f32 - 1.0 - z.offset))
                        } else {
                            (1.0, 0.0)
                        };
                        for j in 0..3 {
                            let (at, weight) =
                                (start + j * row + k * layer, x.weights * (y.weights[j] * deep));
                            let value = line + (rise + gradient.y * (j as f32 - 1.0 - y.offset));
                            (Vec4::from_slice(&values[at..]) + weight * value)
                                .write_to_slice(&mut values[at..]);
                            (Vec4::from_slice(&weights[at..]) + weight).write_to_slice(&mut weights[at..]);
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
    totals.as_flattened_mut().iter_mut().for_each(|total| fold(lattice, total));
    totals
}

/// Adds what fell on the ghosts of periodic sides to the cells that they stand for.
fn fold(lattice: &Lattice, field: &mut [f32]) {
    let (first, last) = if lattice.dimensions == 3 {
        (IVec3::NEG_ONE, lattice.cells + 1)
    } else {
        (IVec3::new(-1, -1, 0), (lattice.cells + 1).with_z(0))
    };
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
        if self.taken == 0 {
            by_dimensions!(lattice, seed(particles, &flow.velocity));
        } else if self.taken.is_multiple_of(self.short_steps) {
            by_dimensions!(lattice, restart(particles, &flow.velocity));
        }
        step.report.lap(Stage::FlowMaps);
        let middle = flow.midpoint(step)?;
        by_dimensions!(lattice, march(particles, &middle, step.dt));
        let sums = by_dimensions!(lattice, gather(particles));
        let full = along_a_cell(lattice).element_product() as f32;
        let impulse = |(axis, [values, weights]): (usize, &[Vec<f32>; 2])| {
            let mut field = middle[axis].clone();
            // Where no particle is near, the velocity stands in.
            lattice.each(&mut field, |at, _, own| *own = (values[at] + 1e-4 * *own) / (weights[at] + 1e-4));
            lattice.close(&mut field, Kind::Velocity(axis));
            field
        };
        let impulse = sums.iter().enumerate().map(impulse).collect();
        step.report.lap(Stage::FlowMaps);
        let mend = |_: &mut Cpu, velocity: &mut [Vec<f32>], plain: &[Vec<f32>]| {
            for (axis, field) in velocity.iter_mut().enumerate() {
                lattice.each(field, |at, _, own| {
                    let trust =
                        ((sums[axis][1][at] / full - COVERED[0]) / (COVERED[1] - COVERED[0])).clamp(0.0, 1.0);
                    *own = plain[axis][at] + trust * (*own - plain[axis][at]);
                });
                lattice.close(field, Kind::Velocity(axis));
            }
        };
        let gained = flow.arrive((impulse, middle), mend, step)?;
        self.taken = if gained.is_some() { (self.taken + 1) % self.steps } else { 0 };
        if let Some(gained) =
            gained.filter(|gained| self.taken > 0 && gained.iter().flatten().any(|&own| own != 0.0))
        {
            by_dimensions!(lattice, gain(particles, &gained));
            step.report.lap(Stage::FlowMaps);
        }
        Ok(())
    }

    fn forget(&mut self) {
        self.taken = 0;
    }

    fn save(&self, _: &mut Cpu, archive: &mut Archive) -> Result<(), Error> {
        archive.array(&[self.taken as f32]);
        archive.array(if self.taken == 0 { &[] } else { bytemuck::cast_slice(&self.particles) });
        Ok(())
    }

    fn restore(&mut self, _: &mut Cpu, shelf: &mut Shelf) -> Result<(), Error> {
        self.taken = shelf.array(1)?[0] as u32;
        let count = (shelf.lattice.cells * along_a_cell(&shelf.lattice)).as_usizevec3().element_product();
        let numbers = usize::from(self.taken > 0) * count * size_of::<Particle>() / 4;
        self.particles = bytemuck::pod_collect_to_vec(&shelf.array(numbers)?);
        Ok(())
    }
}
