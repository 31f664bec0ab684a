//! Liquid that streams in.
//!
//! Think of all space as full of particles that drift at the inflow's velocity. Those that enter its
//! shape become real, so the flow is its cross-section times its speed, at any cell size and step.
//! Only the part of the shape in the tank and outside bodies counts, so a nozzle may stick out of either.

use glam::{DVec3, IVec3, Vec3};
use rayon::prelude::*;

use super::fill::{scatter, site_size};
use super::{Emitter, EmitterState, SpawnedParticle, SpawnedParticles};
use crate::cut_cells::Obstacle;
use crate::geometry::{Bounds, Solid};
use crate::grid::Domain;
use crate::walls::blocks;

/// How far, in cells, a particle drifts between checks; it could slip through a thinner shape.
const STRIDE: f32 = 0.2;

/// An open inflow during one step.
#[derive(Clone)]
pub struct Stream {
    /// The shape at even times from the step's start to its end.
    pub places: Vec<Solid>,
    /// In cells a second.
    pub velocity: Vec3,
    /// How far the particles drift in this step, and how far in all by its end.
    pub drift: Vec3,
    pub drifted: DVec3,
    pub seed: u32,
    pub source: u8,
    /// At the mouth of a nozzle, and where the host makes the particles, it only steers.
    pub emits: bool,
    /// Whether it forces its volume into the liquid. In a tank that is nearly full, that would shoot it into the last gaps.
    pub pumps: bool,
}

impl Stream {
    pub(super) fn new(
        domain: &Domain,
        solid: &Solid,
        emitter: &Emitter,
        [before, after]: [EmitterState; 2],
        dt: f32,
    ) -> Self {
        let reach = emitter.shape.reach();
        let inherit = emitter.inherit;
        let relative = Self::relative_velocity([before, after]);
        let carried = (after.pose.position - before.pose.position) / dt;
        let mut velocity = (relative + inherit * carried) / domain.cell();
        let through_shape = relative + (inherit - 1.0) * carried;
        if domain.is_flat() {
            // A product, so that the zero keeps its sign.
            velocity.z *= 0.0;
        }
        let passing =
            (through_shape.length() * dt + reach * before.pose.turn_to(after.pose).length()) / domain.cell();
        let strides = (passing / STRIDE).ceil().max(1.0);
        let places = (0..=strides as u32)
            .map(|i| solid.at(before.pose.lerp(after.pose, i as f32 / strides)))
            .collect();
        Self {
            places,
            velocity,
            drift: velocity * dt,
            drifted: DVec3::ZERO,
            seed: 0,
            source: 0,
            emits: true,
            pumps: true,
        }
    }

    /// In m/s: of the liquid in a step, besides what it inherits.
    pub(super) fn relative_velocity([before, after]: [EmitterState; 2]) -> Vec3 {
        0.5 * (before.pose.rotation * before.velocity + after.pose.rotation * after.velocity)
    }

    pub fn shape(&self) -> &Solid {
        &self.places[self.places.len() - 1]
    }

    /// Where particles may appear.
    pub fn bounds(&self, domain: &Domain) -> Bounds {
        self.shape().bounds.grown(self.reach(domain))
    }

    /// How far from the shape, in metres, a particle that entered it can be by the step's end.
    pub fn reach(&self, domain: &Domain) -> f32 {
        STRIDE * self.places.len() as f32 * domain.cell()
    }

    /// The particles that entered during the step. Each is up to the share `jitter` of its space off a
    /// lattice.
    pub(crate) fn emit(&self, domain: &Domain, obstacles: &[Obstacle], jitter: f32) -> Vec<SpawnedParticles> {
        let site = site_size(domain);
        let size = domain.tile_size().as_vec3();
        let emit_in = |key: IVec3| {
            let corner = domain.corner(key);
            let region =
                Bounds::new(domain.world(corner), domain.world(corner + size)).grown(self.reach(domain));
            let mut particles = Vec::new();
            if !self.shape().nears(region) {
                return (key, particles);
            }
            let behind = (corner.as_dvec3() - self.drifted) / site.as_dvec3();
            let first = behind.floor();
            let start = -behind.fract_gl().as_vec3() * site;
            let sites = (size / site).as_ivec3() + 1;
            for index in 0..sites.element_product() {
                let place =
                    IVec3::new(index % sites.x, index / sites.x % sites.y, index / (sites.x * sites.y));
                let mut stray = scatter(first.as_i64vec3().as_ivec3().wrapping_add(place), self.seed)
                    * jitter
                    + 0.5 * (1.0 - jitter);
                if domain.is_flat() {
                    stray.z = 0.5;
                }
                let position = start + (place.as_vec3() + stray) * site;
                let at = corner + position;
                let in_tile = position.min_element() >= 0.0 && position.cmplt(size).all();
                if in_tile && self.entered(domain, obstacles, at) {
                    particles.push(SpawnedParticle {
                        position,
                        velocity: self.velocity,
                        source: self.source,
                    });
                }
            }
            (key, particles)
        };
        domain.tiles_in(self.bounds(domain)).collect::<Vec<_>>().into_par_iter().map(emit_in).collect()
    }

    /// Whether the particle now `at` was outside the free part of the shape at the step's start, and in it
    /// later.
    fn entered(&self, domain: &Domain, obstacles: &[Obstacle], at: Vec3) -> bool {
        let strides = self.places.len() - 1;
        let place = |i: usize| at - self.drift * (1.0 - i as f32 / strides as f32);
        let distance = |i: usize| self.places[i].distance(domain.world(place(i)));
        let within = |i: usize| distance(i) < 0.0 && is_free(domain, obstacles, place(i));
        distance(0) < self.reach(domain)
            && !within(0)
            && (1..=strides).any(|i| within(i) && !blocks(domain, obstacles, place(i), at))
            && is_free(domain, obstacles, at)
    }
}

pub(crate) fn is_free(domain: &Domain, obstacles: &[Obstacle], at: Vec3) -> bool {
    let holds = |obstacle: &Obstacle| {
        obstacle.is_resolved()
            && obstacle.solid.bounds.contains(domain.world(at))
            && obstacle.distance(domain, at) < 0.0
    };
    at.min_element() > 0.0 && at.cmplt(domain.extent).all() && !obstacles.iter().any(holds)
}
