//! Moving particle hydrodynamics (Kondo 2021), with passively moving solids (Negishi et al. 2024), [as
//! published](ParticleLiquid::is_published_mph).
//!
//! Pressure is `λ × the rate of compression + κ × the compression`. The first part and viscosity are implicit, in one
//! symmetric system. The particles that fill a body take part in it, and are made rigid again in every iteration: after
//! the last alone, they would jump back into the liquid, and that compression would be new energy.
//!
//! A body that is not filled meets the liquid through its distance field, and its twist is an unknown of the same system.

use std::sync::atomic::AtomicBool;

use glam::{DVec3, Vec3, Vec4};
use rayon::prelude::*;

use super::ParticleLiquid;
use super::ParticleSolver;
use super::cloud::{BLOCK, Cloud, OF_BODY, Rows, Tag};
use super::conjugate_gradient::{self, Convergence, Terms, combine};
use super::kernel::{SmoothingKernel, WallWeight};
use super::neighbours::{GROUP, Neighbours, PairVector, for_each_group};
use super::pressure_law::is_moved;
use super::samples::within;
use super::specks::is_speck;
use super::walls::{FIELD_CELL, REST_DISTANCE};
use crate::coupling::{LinkedBody, Movers, Scale};
use crate::error::Error;
use crate::rigid::{Bodies, Twist, Wrench};

/// The radii of the kernels for pressure and for viscosity, in spacings.
pub(super) const PRESSURE_RADIUS: f32 = 1.75;
pub(super) const VISCOUS_RADIUS: f32 = 3.5;
/// A particle that fills a part of a body.
struct InteriorParticle {
    /// In metres, in the body's axes.
    point: Vec3,
    /// See [`Tag::density_offset`].
    density_offset: f32,
}

/// The bodies that are made of particles.
pub(super) struct Interiors {
    scale: Scale,
    /// The particles of each body that is filled.
    all: Vec<Option<Vec<InteriorParticle>>>,
}

impl Interiors {
    pub fn new(
        liquid: &ParticleLiquid,
        kernel: &SmoothingKernel,
        bodies: &[LinkedBody],
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        let scale = liquid.scale();
        let wall = WallWeight::new(kernel);
        let interior = |body: &LinkedBody| {
            let is_filled = liquid.is_published_mph(bodies) && !is_speck(body, scale.spacing);
            if !(is_filled && is_moved(body) && body.shape.thickness().is_none()) {
                return Ok(None);
            }
            let solid = body.shape.solid(FIELD_CELL * scale.spacing, cancel)?;
            let middle =
                scale.is_flat.then(|| body.pose.inverse().apply(body.pose.position.with_z(scale.origin.z)).z);
            let mut cloud = Cloud::default();
            let mut rows = Rows::new(kernel.radius);
            let mut sums = Vec::new();
            for point in within(&body.shape, &solid, scale.spacing, middle) {
                cloud.push(point / scale.spacing, Vec3::ZERO, Tag::default());
            }
            rows.sort(&mut cloud);
            Neighbours::default().find(&rows, &cloud.positions, *kernel, PairVector::Gradient, &mut sums);
            // With liquid in its place outside, each particle is then just at rest.
            let particles = cloud.positions.iter().zip(sums).map(|(point, sums)| {
                let point = point.truncate() * scale.spacing;
                let outside = wall.at((-solid.distance(point) / scale.spacing).max(REST_DISTANCE))[0];
                InteriorParticle { point, density_offset: (sums.weight + outside - kernel.rest()).max(0.0) }
            });
            Ok((cloud.count() > 0).then(|| particles.collect()))
        };
        Ok(Self { scale, all: bodies.iter().map(interior).collect::<Result<_, Error>>()? })
    }

    pub fn has(&self, body: usize) -> bool {
        self.all[body].is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.all.iter().all(Option::is_none)
    }

    pub fn remove(&self, cloud: &mut Cloud) {
        if !self.is_empty() {
            cloud.retain(|_, tag| tag.body().is_none());
        }
    }

    /// Puts the particles where the bodies are.
    pub fn place(&self, cloud: &mut Cloud, bodies: &Bodies) {
        self.remove(cloud);
        for (body, interior) in self.all.iter().enumerate().filter(|(body, _)| bodies.motion(*body).is_some())
        {
            let pose = bodies.body(body).pose;
            for &InteriorParticle { point, density_offset } in interior.iter().flatten() {
                let tag = Tag { density_offset, solid: OF_BODY | body as u32, ..Tag::default() };
                cloud.push(self.scale.local(pose.apply(point)), Vec3::ZERO, tag);
            }
        }
    }
}

impl ParticleSolver {
    /// Gives the particles of bodies the velocities that those would end the step with if they were dry.
    pub(super) fn move_interiors(&mut self, movers: &Movers) {
        if self.solids.interiors.is_empty() {
            return;
        }
        let mut all = movers.all.clone();
        for (body, twist) in movers.released() {
            all[body].twist = twist;
        }
        let Cloud { positions, velocities, tags } = &mut self.state.cloud;
        for (at, body) in tags.iter().enumerate().filter_map(|(at, tag)| Some((at, tag.body()?))) {
            velocities[at] = all[body].velocity_at(positions[at].truncate()).extend(0.0);
        }
    }

    /// Solves for the step's pressure and viscosity, with `qᵢ = Δt (λ dρᵢ/dt + κ max(ρᵢ − 1, 0))`. Velocities end within
    /// `speed_tolerance` of the solution.
    pub(super) fn solve_mph(
        &mut self,
        dt: f32,
        speed_tolerance: f32,
        movers: &mut Movers,
        cancel: &AtomicBool,
    ) -> Result<Convergence, Error> {
        let mut viscosity = self.viscosity(dt, movers)?;
        let law = self.pressure_law.expect("the liquid is stepped by MPH");
        let bulk_viscosity = dt * law.bulk_viscosity(dt);
        let Self { neighbourhood, state, .. } = self;
        let impulses = &mut self.scratch.impulses;
        let Cloud { positions, velocities, tags } = &mut state.cloud;
        let Some(cpu) = self.kernels.on_cpu() else {
            return Err(Error::Device("no GPU kernel steps MPH".into()));
        };
        let wall_terms = neighbourhood.wall_terms(positions, movers);
        let elastic: Vec<f32> =
            neighbourhood.excesses.iter().map(|excess| dt * law.stiffness * excess.max(0.0)).collect();
        // After the particles' velocities come two entries for each body's twist.
        let count = velocities.len();
        let mut twists = movers.all.iter().map(|mover| mover.twist).collect::<Vec<_>>();
        for (body, twist) in movers.released() {
            twists[body] = twist;
        }
        velocities.extend(twists.into_iter().flat_map(|twist| entries(twist.linear, twist.angular)));
        let boundary_terms =
            || wall_terms.iter().map(|term| (neighbourhood.system.boundary[term.slot] as usize, term));
        let gradients = &neighbourhood.system.gradients[..];
        let find_pressures = |lists: &Neighbours, velocities: &[Vec4], terms: Terms, impulses: &mut [f32]| {
            for_each_group!(lists, impulses, |simd, group| {
                let sums = <[f32; GROUP]>::from(group.dotted(velocities));
                (group.first..count).zip(sums).map(|(at, sum)| {
                    let compression_rate = gradients[at].dot(velocities[at]) - sum;
                    bulk_viscosity * compression_rate + terms.constant_factor() * elastic[at]
                })
            });
            for (at, term) in boundary_terms() {
                let rate = term.jacobian.power(twist_in(&velocities[count..], term.body));
                impulses[at] -= bulk_viscosity * (rate + terms.constant_factor() * term.deformation_rate);
            }
        };
        let pressure_resistance = |lists: &Neighbours, impulses: &[f32], out: &mut [Vec4]| {
            let (out, on_bodies) = out.split_at_mut(count);
            lists.scale(impulses, out, |at, sum| sum + impulses[at] * gradients[at].with_w(0.0));
            on_bodies.fill(Vec4::ZERO);
            for (at, term) in boundary_terms() {
                let impulse = term.jacobian.times(impulses[at]);
                let parts = entries(impulse.linear, impulse.angular);
                for (entry, part) in on_bodies[2 * term.body..].iter_mut().zip(parts) {
                    *entry -= part;
                }
            }
        };

        // The guess is what the last step's pressure would do.
        tags.par_iter().with_min_len(4 * BLOCK).map(|tag| dt * tag.pressure).collect_into_vec(impulses);
        let mut gained = vec![Vec4::ZERO; velocities.len()];
        let mut spare = vec![Vec4::ZERO; velocities.len()];
        pressure_resistance(&cpu.gradients, impulses, &mut spare);
        combine(&mut gained, &spare, |_, resisted| -resisted);
        let lever = |(at, tag): (usize, &Tag)| {
            tag.body().map(|body| (at, body, positions[at].truncate() - movers.all[body].centre))
        };
        let interior_particles: Vec<(usize, usize, Vec3)> =
            tags.iter().enumerate().filter_map(lever).collect();
        let impulses_on_bodies = |impulses: &[Vec4]| {
            let mut sums: Vec<[DVec3; 2]> = impulses[count..]
                .as_chunks()
                .0
                .iter()
                .map(|entries| entries.map(|entry| entry.truncate().as_dvec3()))
                .collect();
            for &(at, body, lever) in &interior_particles {
                let Wrench { linear, angular } = Wrench::at(lever, impulses[at].truncate());
                sums[body] = [sums[body][0] + linear.as_dvec3(), sums[body][1] + angular.as_dvec3()];
            }
            sums.into_iter()
                .map(|[linear, angular]| Wrench { linear: linear.as_vec3(), angular: angular.as_vec3() })
                .collect::<Vec<_>>()
        };
        let inverse_mass = |impulses: &[Vec4], out: &mut [Vec4]| {
            neighbourhood.apply_inverse_mass(positions, &impulses[..count], &mut out[..count]);
            let twists = movers.answers(&impulses_on_bodies(impulses));
            for (out, twist) in out[count..].as_chunks_mut().0.iter_mut().zip(&twists) {
                *out = entries(twist.linear, twist.angular);
            }
            for &(at, body, lever) in &interior_particles {
                out[at] = (twists[body].linear + twists[body].angular.cross(lever)).extend(0.0);
            }
        };
        let resistance = |velocities: &[Vec4], terms: Terms, out: &mut [Vec4]| {
            find_pressures(&cpu.gradients, velocities, terms, impulses);
            pressure_resistance(&cpu.gradients, impulses, out);
            if let Some(viscosity) = &mut viscosity {
                viscosity.resistance(cpu, &velocities[..count], terms, &mut spare[..count])?;
                combine(&mut out[..count], &spare[..count], |pressure, viscous| pressure + viscous);
            }
            Ok(())
        };
        let outcome = conjugate_gradient::solve(
            velocities,
            &mut gained,
            inverse_mass,
            resistance,
            speed_tolerance,
            cancel,
        );
        let gained = impulses_on_bodies(&gained);

        find_pressures(&cpu.gradients, velocities, Terms::All, impulses);
        tags.iter_mut().zip(&*impulses).for_each(|(tag, impulse)| tag.pressure = impulse / dt);
        velocities.truncate(count);
        if let Some(viscosity) = &viscosity {
            viscosity.load_bodies(velocities, movers);
        }
        let before: Vec<Wrench> = movers.all.iter().map(|mover| mover.taken).collect();
        neighbourhood.load_bodies(positions, impulses, movers);
        // A body in the solve takes exactly what the liquid lost, and not what the last pressures would give it.
        for ((mover, before), gained) in movers.all.iter_mut().zip(before).zip(gained) {
            if mover.island.is_some() {
                mover.taken = before.plus(1.0, gained);
            }
        }
        outcome
    }
}

/// A body's twist or impulse, as two entries of the system's vectors.
fn entries(linear: Vec3, angular: Vec3) -> [Vec4; 2] {
    [linear.extend(0.0), angular.extend(0.0)]
}

fn twist_in(entries: &[Vec4], body: usize) -> Twist {
    Twist { linear: entries[2 * body].truncate(), angular: entries[2 * body + 1].truncate() }
}
