//! Frozen particles that move as one rigid body. A floe keeps nothing but its particles, so its mass, inertia and
//! momenta are theirs whenever it forms, grows, breaks or melts.

use glam::{DMat3, DVec3, Quat, Vec3, Vec4};

use super::cloud::{Cloud, Tag};
use super::kernel::SmoothingKernel;
use super::neighbours::Neighbours;
use crate::geometry::outer;

/// The most that a floe's volume grows by in a step.
const MAX_SWELLING: f32 = 0.002;
/// A floe stops swelling while it presses on something so hard that one of its sides has this excess of density.
const JAMMED_EXCESS: f32 = 0.02;
/// In square spacings: the inertia that each unit of mass has of itself. A line of particles has no other about itself.
const PARTICLE_INERTIA: f64 = 1e-6;
/// A floe's own particles leave each other at least this far under the rest density.
const DENSITY_MARGIN: f32 = 0.01;

#[derive(Clone, Copy)]
struct Momenta {
    /// The velocity of the centre of mass.
    velocity: Vec3,
    /// The angular momentum about that centre.
    angular: DVec3,
}

struct Floe {
    /// Each particle's index and mass.
    members: Vec<(usize, f32)>,
    mass: f64,
    centre: Vec3,
    inverse_inertia: DMat3,
}

#[derive(Default)]
pub(super) struct Floes(Vec<Floe>);

impl Floe {
    fn new(members: Vec<(usize, f32)>, positions: &[Vec4]) -> Self {
        let points =
            || members.iter().map(|&(at, mass)| (positions[at].truncate().as_dvec3(), f64::from(mass)));
        let mass: f64 = points().map(|(_, mass)| mass).sum();
        let centre = points().map(|(point, mass)| point * mass).sum::<DVec3>() / mass;

        let inertia = points().fold(DMat3::IDENTITY * (PARTICLE_INERTIA * mass), |inertia, (point, mass)| {
            let lever = point - centre;
            inertia + (DMat3::IDENTITY * lever.length_squared() - outer(lever)) * mass
        });
        Self { members, mass, centre: centre.as_vec3(), inverse_inertia: inertia.inverse() }
    }

    fn momenta(&self, positions: &[Vec4], velocities: &[Vec4]) -> Momenta {
        let mut linear = DVec3::ZERO;
        let mut angular = DVec3::ZERO;
        for &(at, mass) in &self.members {
            let momentum = velocities[at].truncate() * mass;
            linear += momentum.as_dvec3();
            angular += (positions[at].truncate() - self.centre).cross(momentum).as_dvec3();
        }
        Momenta { velocity: (linear / self.mass).as_vec3(), angular }
    }

    fn set_momenta(
        &self,
        Momenta { velocity, angular }: Momenta,
        positions: &[Vec4],
        velocities: &mut [Vec4],
    ) {
        let spin = (self.inverse_inertia * angular).as_vec3();
        for &(at, _) in &self.members {
            velocities[at] = (velocity + spin.cross(positions[at].truncate() - self.centre)).extend(0.0);
        }
    }
}

impl Floes {
    /// The fourth part of each of `gradients` is an inverse mass.
    pub fn new(cloud: &Cloud, gradients: &[Vec4]) -> Self {
        let mut frozen = cloud.find(|_, tag| tag.is_frozen());
        frozen.sort_by_key(|&at| cloud.tags[at].solid);
        let floe = |members: &[usize]| {
            Floe::new(members.iter().map(|&at| (at, gradients[at].w.recip())).collect(), &cloud.positions)
        };
        Self(frozen.chunk_by(|&a, &b| cloud.tags[a].solid == cloud.tags[b].solid).map(floe).collect())
    }

    /// A swollen floe's particles are farther apart and larger, so they weigh as they did before. Otherwise liquid would
    /// close in by as much as it swelled. A floe cannot relieve its own density, so that counts only up to rest.
    pub fn correct_densities(
        &self,
        cloud: &Cloud,
        lists: &Neighbours,
        kernel: &SmoothingKernel,
        excesses: &mut [f32],
    ) {
        let rest = kernel.rest();
        for &(at, _) in self.0.iter().flat_map(|floe| &floe.members) {
            let Tag { solid, swollen, .. } = cloud.tags[at];
            let shrinkage = (-swollen / kernel.dimensions()).exp();
            let extra_volume = swollen.exp_m1();
            let mut internal_density = 0.0;
            for other in lists.of(at) {
                let distance = cloud.positions[at].distance(cloud.positions[other]);
                if cloud.tags[other].solid == solid {
                    internal_density += kernel.weight(shrinkage * distance);
                    excesses[at] -= kernel.weight(distance);
                } else {
                    excesses[other] += extra_volume * kernel.weight(distance);
                }
            }
            excesses[at] += internal_density.min(rest - DENSITY_MARGIN);
        }
    }

    /// Leaves each floe's particles only their rigid motion, which has both of their momenta.
    pub fn make_rigid(&self, positions: &[Vec4], velocities: &mut [Vec4]) {
        for floe in &self.0 {
            floe.set_momenta(floe.momenta(positions, velocities), positions, velocities);
        }
    }

    pub fn members(&self) -> impl Iterator<Item = usize> {
        self.0.iter().flat_map(|floe| &floe.members).map(|&(at, _)| at)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Turns each floe exactly, and lets it swell. It carries its angular momentum across, and not its spin.
    pub fn advance(&mut self, cloud: &mut Cloud, excesses: &[f32], dt: f32, dimensions: f32) {
        for floe in &mut self.0 {
            let momenta @ Momenta { velocity, angular } = floe.momenta(&cloud.positions, &cloud.velocities);
            let turn = Quat::from_scaled_axis(dt * (floe.inverse_inertia * angular).as_vec3());
            let pending = floe.members.iter().map(|&(at, _)| cloud.tags[at].swelling).sum::<f32>()
                / floe.members.len() as f32;
            let compression: f32 = floe.members.iter().map(|&(at, _)| excesses[at].max(0.0)).sum();
            let is_free = pending != 0.0
                && compression < JAMMED_EXCESS * (floe.members.len() as f32).powf(1.0 - 1.0 / dimensions);
            let share = if is_free { (MAX_SWELLING / pending.abs()).min(1.0) } else { 0.0 };
            let growth = (share * pending / dimensions).exp();
            let centre = floe.centre + dt * velocity;
            for &(at, _) in &floe.members {
                let lever = cloud.positions[at].truncate() - floe.centre;
                cloud.positions[at] = (centre + turn * lever * growth).extend(0.0);
                cloud.tags[at].swelling *= 1.0 - share;
                cloud.tags[at].swollen += share * pending;
            }
            *floe = Floe::new(std::mem::take(&mut floe.members), &cloud.positions);
            floe.set_momenta(momenta, &cloud.positions, &mut cloud.velocities);
        }
    }
}
