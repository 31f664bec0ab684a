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
    /// Whether any liquid is within its reach.
    is_wet: bool,
}

#[derive(Default)]
pub(super) struct Floes(Vec<Floe>);

/// A floe as a rigid body that impulses change.
pub(super) struct FloeMotion {
    centre: Vec3,
    inverse_mass: f32,
    inverse_inertia: DMat3,
    momenta: Momenta,
}

impl FloeMotion {
    pub fn velocity_at(&self, point: Vec3) -> Vec3 {
        self.momenta.velocity
            + (self.inverse_inertia * self.momenta.angular).as_vec3().cross(point - self.centre)
    }

    /// The speed that a unit of impulse `along` a direction gives the `point` that it acts at.
    pub fn mobility(&self, point: Vec3, along: Vec3) -> f32 {
        let moment = (point - self.centre).cross(along).as_dvec3();
        self.inverse_mass + moment.dot(self.inverse_inertia * moment) as f32
    }

    /// A `point`, moved along a `normal` to the level of the centre. A push across that normal there does not tip the floe.
    pub fn level(&self, point: Vec3, normal: Vec3) -> Vec3 {
        self.centre + (point - self.centre).reject_from_normalized(normal)
    }

    pub fn push(&mut self, point: Vec3, impulse: Vec3) {
        self.momenta.velocity += self.inverse_mass * impulse;
        self.momenta.angular += (point - self.centre).cross(impulse).as_dvec3();
    }
}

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
        Self { members, mass, centre: centre.as_vec3(), inverse_inertia: inertia.inverse(), is_wet: false }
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

    pub fn motions(&self, positions: &[Vec4], velocities: &[Vec4]) -> Vec<FloeMotion> {
        let motion = |floe: &Floe| FloeMotion {
            centre: floe.centre,
            inverse_mass: floe.mass.recip() as f32,
            inverse_inertia: floe.inverse_inertia,
            momenta: floe.momenta(positions, velocities),
        };
        self.0.iter().map(motion).collect()
    }

    pub fn set_motions(&self, motions: &[FloeMotion], positions: &[Vec4], velocities: &mut [Vec4]) {
        for (floe, motion) in self.0.iter().zip(motions) {
            floe.set_momenta(motion.momenta, positions, velocities);
        }
    }

    /// For each of `count` particles, the place of its floe among [`Self::motions`].
    pub fn by_particle(&self, count: usize) -> Vec<Option<usize>> {
        let mut floes = vec![None; count];
        for (number, floe) in self.0.iter().enumerate() {
            floe.members.iter().for_each(|&(at, _)| floes[at] = Some(number));
        }
        floes
    }

    pub fn find_wet(&mut self, cloud: &Cloud, lists: &Neighbours) {
        for floe in &mut self.0 {
            floe.is_wet =
                floe.members.iter().any(|&(at, _)| lists.of(at).any(|other| cloud.tags[other].solid == 0));
        }
    }

    pub fn dry_members(&self) -> impl Iterator<Item = usize> {
        self.0.iter().filter(|floe| !floe.is_wet).flat_map(|floe| &floe.members).map(|&(at, _)| at)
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
