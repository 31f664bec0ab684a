//! Heat, freezing and melting.

use std::sync::atomic::AtomicBool;

use glam::{DMat3, Vec3};
use rayon::prelude::*;

use super::cloud::{BLOCK, Cloud, OF_BODY, Tag};
use super::samples::within;
use super::walls::FIELD_CELL;
use super::{Change, ChangeState, ParticleSolver, Process};
use crate::error::Error;
use crate::geometry::{Solid, outer};
use crate::sets::Sets;
use crate::solver::Substep;

/// In spacings: a particle that freezes sticks to the solid ones this near.
const BOND_DISTANCE: f32 = 1.35;
/// Marks a particle that has just frozen. No floe has so high a number.
const UNBOUND: u32 = OF_BODY - 1;
/// The largest `α Δt / spacing²` for the diffusivity `α`. It keeps explicit conduction stable.
const MAX_FOURIER_NUMBER: f32 = 0.12;
/// In spacings. Conduction takes a pair to be at least this far apart.
const MIN_CONDUCTION_DISTANCE: f32 = 0.5;
/// In square spacings: the inertia that each particle has of itself, so that a line of them has an inverse.
const PARTICLE_INERTIA: f32 = 1e-6;
/// A lattice with too few points is made finer by this factor, at most so many times.
const REFINEMENT: f32 = 0.98;
const MAX_REFINEMENTS: i32 = 40;

/// The regions of a liquid's changes.
pub(super) fn regions(
    changes: &[Change],
    spacing: f32,
    cancel: &AtomicBool,
) -> Result<Vec<Option<Solid>>, Error> {
    changes
        .iter()
        .map(|change| change.region.as_ref().map(|shape| shape.solid(2.0 * spacing, cancel)).transpose())
        .collect()
}

/// A change that acts now.
struct ActiveChange {
    process: Process,
    region: Option<Solid>,
    temperature: Option<f32>,
}

impl ActiveChange {
    fn reaches(&self, point: Vec3) -> bool {
        self.region
            .as_ref()
            .is_none_or(|region| region.bounds.contains(point) && region.distance(point) < 0.0)
    }
}

impl Tag {
    /// The enthalpy method. Heat past the temperature `limit` is stored, and the phase changes once there are `latent` kelvins
    /// of it. `sign` is 1 for melting and −1 for freezing.
    fn changes_at(&mut self, limit: f32, sign: f32, latent: f32) -> bool {
        let surplus = self.latent + sign * (self.temperature - limit);
        self.latent = surplus.clamp(0.0, latent);
        self.temperature = limit + sign * (surplus - self.latent);
        surplus >= latent
    }
}

impl ParticleSolver {
    fn active_changes(&self, states: &[ChangeState]) -> Vec<ActiveChange> {
        let all =
            self.liquid.changes.iter().zip(&self.regions).zip(states).filter(|(_, state)| state.is_active);
        all.map(|((change, region), state)| ActiveChange {
            process: change.process,
            region: region.as_ref().map(|region| region.at(state.pose)),
            temperature: state.temperature,
        })
        .collect()
    }

    /// Replaces each body that a melting reaches by a floe with its mass and momenta, which then melts bit by bit.
    pub(super) fn dissolve(&mut self, step: &Substep) -> Result<Vec<usize>, Error> {
        let Substep { linked, bodies, cancel, .. } = *step;
        let mut dissolved = Vec::new();
        let mut melts = self.active_changes(step.changes());
        melts.retain(|change| change.process == Process::Melt);
        for (index, body) in linked.iter().enumerate().filter(|_| !melts.is_empty()) {
            let Some(temperature) = body.link.melts_from.filter(|_| bodies.is_free(index)) else { continue };
            let frame = bodies.body(index);
            let scale = self.scale;
            let corners = body.shape.mesh().positions.iter().map(|&corner| frame.pose.apply(corner));
            let is_near = |change: &ActiveChange| {
                let bounds = body.shape.bounds().moved(frame.pose);
                change.region.as_ref().is_none_or(|region| region.nears(bounds))
            };
            if !melts.iter().any(is_near) {
                continue;
            }
            let volume_ratio = self.materials[0].mass * self.liquid.density / body.density;
            let spacing = scale.spacing * volume_ratio.powf(self.kernel.dimensions().recip());
            let solid = body.shape.solid(FIELD_CELL * scale.spacing, cancel)?;
            let middle =
                scale.is_flat.then(|| frame.pose.inverse().apply(frame.centre.with_z(scale.origin.z)).z);
            let mut points = within(&body.shape, &solid, spacing, middle);
            if !scale.is_flat {
                let wanted = (body.mass() / (scale.mass * self.materials[0].mass)).round() as usize;
                points = lattice_of_count(
                    wanted,
                    spacing,
                    |spacing| within(&body.shape, &solid, spacing, None),
                    &solid,
                );
            }
            points.iter_mut().for_each(|point| *point = frame.pose.apply(*point));
            let is_reached = |point: Vec3| melts.iter().any(|change| change.reaches(point));
            if !points.iter().copied().chain(corners).any(is_reached) {
                continue;
            }

            // A lattice's centre and inertia are a little off the body's, so its momenta are matched instead of its spin.
            let count = points.len() as f32;
            let mean = points.iter().sum::<Vec3>() / points.len() as f32;
            let inertia = points.iter().fold(
                DMat3::IDENTITY * f64::from(PARTICLE_INERTIA * spacing * spacing),
                |inertia, point| {
                    let lever = (point - mean).as_dvec3();
                    inertia + DMat3::IDENTITY * lever.length_squared() - outer(lever)
                },
            );
            let rotation = DMat3::from_quat(frame.pose.rotation.as_dquat());
            let angular_momentum = rotation * body.inertia() * rotation.transpose() * frame.spin.as_dvec3();
            let spin = (inertia.inverse() * angular_momentum * (f64::from(count) / f64::from(body.mass())))
                .as_vec3();
            let frozen = self.state.cloud.tags.iter().filter(|tag| tag.is_frozen());
            let number = 1 + frozen.fold(0, |highest, tag| tag.solid.max(highest));
            for point in &points {
                let position = frame.centre + (point - mean);
                let velocity = frame.velocity + spin.cross(point - mean);
                let tag =
                    Tag { solid: number, temperature, swollen: volume_ratio.ln().max(0.0), ..Tag::default() };
                self.state.spawn(scale.local(position), scale.vector(velocity), tag);
            }
            self.state.ledger.emitted += points.len() as f64 * self.liquid.particle_volume();
            dissolved.push(index);
            self.neighbourhood.is_fresh = false;
        }
        Ok(dissolved)
    }

    /// Heats, freezes and melts the particles. It needs a fresh neighbourhood, and leaves one.
    pub(super) fn apply_changes(&mut self, states: &[ChangeState], dt: f32) {
        let active_changes = self.active_changes(states);
        if states.iter().any(|state| state.temperature.is_some()) {
            self.conduct(dt);
        }
        let Cloud { positions, tags, .. } = &mut self.state.cloud;
        let scale = self.scale;
        let latent = self.liquid.latent_heat / self.liquid.heat_capacity;
        let particles = tags.par_iter_mut().zip(&*positions).enumerate().with_min_len(BLOCK);
        let changed = particles.filter(|(_, (tag, _))| tag.body().is_none()).map(|(at, (tag, position))| {
            let before = *tag;
            let point = scale.world(position.truncate());
            for change in active_changes.iter().filter(|change| change.reaches(point)) {
                match (change.process, change.temperature) {
                    (Process::Heat { rate }, Some(goal)) => {
                        let share =
                            if change.region.is_some() { 1.0 } else { self.neighbourhood.exposure(at) };
                        tag.temperature += (goal - tag.temperature) * (1.0 - (-share * rate * dt).exp());
                    }
                    (Process::Freeze { swelling }, limit)
                        if tag.solid == 0
                            && limit.is_none_or(|limit| tag.changes_at(limit, -1.0, latent)) =>
                    {
                        let was_liquid = before.solid == 0;
                        tag.solid = if was_liquid { UNBOUND } else { before.solid };
                        tag.swelling = if was_liquid { swelling.ln_1p() } else { before.swelling };
                        tag.latent = 0.0;
                    }
                    (Process::Melt, limit)
                        if tag.solid != 0 && limit.is_none_or(|limit| tag.changes_at(limit, 1.0, latent)) =>
                    {
                        tag.solid = 0;
                        tag.swelling = 0.0;
                        tag.latent = 0.0;
                    }
                    _ => {}
                }
            }
            tag.swollen *= if tag.solid == 0 { 0.0 } else { 1.0 };
            usize::from(tag.solid != before.solid)
        });
        if !active_changes.is_empty() && changed.sum::<usize>() > 0 {
            self.label_floes();
            self.update_densities();
            self.neighbourhood
                .floes
                .make_rigid(&self.state.cloud.positions, &mut self.state.cloud.velocities);
        }
    }

    /// Numbers the floes anew: those that melting has cut fall apart, and what has just frozen joins what it touches.
    fn label_floes(&mut self) {
        let Some(cpu) = self.kernels.on_cpu() else { return };
        let Cloud { positions, tags, .. } = &mut self.state.cloud;
        let mut sets = Sets::new(tags.len());
        let frozen = |at: &usize| tags[*at].is_frozen();
        for at in (0..tags.len()).filter(frozen) {
            for other in cpu.gradients.of(at).filter(|other| *other < at).filter(frozen) {
                let is_joined = match tags[at].solid == UNBOUND || tags[other].solid == UNBOUND {
                    true => positions[at].distance(positions[other]) < BOND_DISTANCE,
                    false => tags[at].solid == tags[other].solid,
                };
                if is_joined {
                    sets.join(at, other);
                }
            }
        }
        for (at, tag) in tags.iter_mut().enumerate().filter(|(_, tag)| tag.is_frozen()) {
            tag.solid = 1 + sets.find(at) as u32;
        }
    }

    /// Conduction by Brookshaw's Laplacian (1985), explicitly: `Tᵢ += α Δt Σ 2 (Tᵢ − Tⱼ) W′ / r`. Heat spreads by at most
    /// about a spacing in a step.
    fn conduct(&mut self, dt: f32) {
        let Some(cpu) = self.kernels.on_cpu() else { return };
        let Cloud { positions, tags, .. } = &mut self.state.cloud;
        let kernel = self.kernel;
        let fourier_number =
            (dt * self.liquid.diffusivity / self.scale.spacing.powi(2)).min(MAX_FOURIER_NUMBER);
        let gain = |at: usize| {
            let others = cpu.gradients.of(at).filter(|&other| tags[other].body().is_none());
            let flows = others.map(|other| {
                let distance = positions[at].distance(positions[other]).max(MIN_CONDUCTION_DISTANCE);
                (tags[at].temperature - tags[other].temperature) * 2.0 * kernel.slope(distance) / distance
            });
            fourier_number * flows.sum::<f32>()
        };
        let gains: Vec<f32> = (0..tags.len()).into_par_iter().with_min_len(BLOCK).map(gain).collect();
        tags.iter_mut().zip(gains).for_each(|(tag, gain)| tag.temperature += gain);
    }
}

/// `wanted` points of a lattice that is as coarse as has that many. The outermost of any more are left out.
fn lattice_of_count(
    wanted: usize,
    spacing: f32,
    lattice: impl Fn(f32) -> Vec<Vec3>,
    solid: &Solid,
) -> Vec<Vec3> {
    let tried = (0..MAX_REFINEMENTS)
        .map(|finer| lattice(spacing * REFINEMENT.powi(finer)))
        .find(|points| points.len() >= wanted);
    let mut points = tried.unwrap_or_default();
    let middle = solid.bounds.centre();
    points.sort_by(|a, b| a.distance_squared(middle).total_cmp(&b.distance_squared(middle)));
    points.truncate(wanted);
    points
}
