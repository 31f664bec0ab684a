//! Finds contacts by the particles on bodies' surfaces: those that are near another body or the tank.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use glam::Vec3;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::samples::on_surface;
use super::walls::FIELD_CELL;
use crate::coupling::LinkedBody;
use crate::coupling::Movers;
use crate::coupling::Scale;
use crate::error::Error;
use crate::geometry::{Bounds, Pose, Primitive, Shape, Solid};
use crate::solver::Substep;
use crate::{Coupling, CouplingMethod};

/// Gissler's `γ`: the artificial density that a particle has from its own body.
const SELF_DENSITY: f32 = 0.7;
/// In spacings: how far from a layer of particles the spline's sum over it makes up the rest of the density.
const LAYER_DEPTH: f32 = 0.7551;
/// In spacings: particles this near count as touching, beyond how far they move in the step.
const MARGIN: f32 = 0.1;
/// In spacings. Particles that are deeper in something are left to the contact method.
const MAX_DEPTH: f32 = 0.4;
/// The side, in spacings, of the patches of particles that are tested together.
const PATCH_SIDE: f32 = 4.0;
/// A patch is tested as a sphere this many times as large as its own.
const PATCH_GROWTH: f32 = 1.1;
/// In spacings: what the early tests add to the reach, so that they drop no particle that the exact test would keep.
const CULL_MARGIN: f32 = 0.2;
/// In spacings: the step of the differences that give a normal.
const NORMAL_STEP: f32 = 0.1;
/// In spacings: the shortest distance over which the density's slope is taken.
const MIN_SLOPE_DISTANCE: f32 = 0.01;
/// In a flat tank, a normal with less than this of its square in the plane makes no contact.
const MIN_PLANAR_NORMAL: f32 = 0.5;
/// A cylinder whose axis has a larger cosine with the normal stands on its end, and does not roll.
const MAX_ROLLING_TILT: f32 = 0.95;
/// In a contact's key, the number of the tank's wall is above the particle's by this many bits.
const WALL_SHIFT: u32 = 24;

/// A body's particle near something else.
#[derive(Clone, Copy)]
pub(super) struct ContactPoint {
    /// The particle's body, the other body, and the particle's number. The tank comes after the bodies.
    pub key: [u32; 3],
    pub point: Vec3,
    /// It points out of the other body.
    pub normal: Vec3,
    /// The particle's artificial density.
    pub density: f32,
    /// How fast that density rises, on average, on the way to touching.
    pub slope: f32,
    pub friction: f32,
    pub bounce: f32,
    pub is_monolithic: bool,
}

/// Particles that are near each other on a shape, with a sphere around them. Lengths are in metres.
struct Patch {
    centre: Vec3,
    radius: f32,
    points: Vec<Vec3>,
}

/// A shape's particles and distance field. They are made when first needed, since many bodies never touch under water.
struct Forms {
    shape: Arc<Shape>,
    patches: OnceLock<Vec<Patch>>,
    solid: OnceLock<Solid>,
}

/// What a body collides as.
struct Collider {
    forms: Arc<Forms>,
    /// Where that shape is on the body.
    offset: Pose,
}

/// A body, and something that its particles may touch.
struct Candidate {
    body: usize,
    other: usize,
    /// The number of the tank's wall, if `other` is the tank.
    wall: u32,
    obstacle: Obstacle,
}

/// A particle within reach of an obstacle.
struct NearParticle {
    number: u32,
    /// In metres.
    point: Vec3,
    normal: Vec3,
    /// In spacings.
    distance: f32,
}

pub(super) struct ContactSearch {
    scale: Scale,
    /// One for each body.
    colliders: Vec<Collider>,
}

/// A plane as its normal and a point, or a solid.
enum Obstacle {
    Plane(Vec3, Vec3),
    Solid(Solid),
}

impl Obstacle {
    fn distance(&self, point: Vec3) -> f32 {
        match self {
            Self::Plane(normal, on) => (point - on).dot(*normal),
            Self::Solid(solid) => solid.distance(point),
        }
    }

    /// Far from the origin, differences are taken in the solid's own axes, where they lose no digits.
    fn normal(&self, point: Vec3, step: f32) -> Vec3 {
        match self {
            Self::Plane(normal, _) => *normal,
            Self::Solid(solid) => {
                solid.inward.rotation.inverse()
                    * solid.at(Pose::IDENTITY).normal(solid.inward.apply(point), step)
            }
        }
    }
}

/// Whether the body's contacts are found by its particles, and solved with the liquid's pressure.
pub(super) fn is_sampled(body: &LinkedBody) -> bool {
    let method = body.link.method;
    body.link.direction == Coupling::TwoWay && method != CouplingMethod::Partitioned
}

/// The sum of the spline over a layer of particles `distance` away, as a share of its sum within the layer.
fn layer(distance: f32) -> f32 {
    let outer = (2.0 - distance).max(0.0);
    let inner = (1.0 - distance).max(0.0);
    (outer.powi(4) * (1.0 + 2.0 * distance) - 2.0 * inner.powi(4) * (1.0 + 4.0 * distance)) / 14.0
}

impl ContactSearch {
    pub fn new(scale: Scale, bodies: &[LinkedBody]) -> Self {
        let mut made = FxHashMap::default();
        let collider = |body: &LinkedBody| {
            let (shape, place) = body.proxy.clone().unwrap_or((body.shape.clone(), Pose::IDENTITY));
            let forms = made.entry(Arc::as_ptr(&shape));
            let new = || Arc::new(Forms { shape, patches: OnceLock::new(), solid: OnceLock::new() });
            Collider { forms: forms.or_insert_with(new).clone(), offset: place }
        };
        Self { scale, colliders: bodies.iter().map(collider).collect() }
    }

    /// Makes a body's distance field, and its particles if it `moves`.
    fn prepare(&self, body: usize, moves: bool, cancel: &AtomicBool) -> Result<(), Error> {
        let Forms { shape, patches, solid } = &*self.colliders[body].forms;
        let spacing = self.scale.spacing;
        if solid.get().is_none() {
            _ = solid.set(shape.solid(FIELD_CELL * spacing, cancel)?);
        }
        if moves && patches.get().is_none() {
            let mut samples = on_surface(shape, spacing, cancel)?;
            let patch = |point: &Vec3| (point / (PATCH_SIDE * spacing)).floor().as_ivec3().to_array();
            samples.sort_by_key(patch);
            let bounded = |points: &[Vec3]| {
                let bounds = Bounds::around(points.iter().copied());
                Patch {
                    centre: bounds.centre(),
                    radius: 0.5 * bounds.size().length(),
                    points: points.to_vec(),
                }
            };
            _ = patches.set(samples.chunk_by(|a, b| patch(a) == patch(b)).map(bounded).collect());
        }
        Ok(())
    }

    /// The contacts of the bodies in `members`, which gains the free bodies that they lead to.
    pub fn find(
        &self,
        members: &mut Vec<usize>,
        step: &Substep,
        movers: &Movers,
    ) -> Result<Vec<ContactPoint>, Error> {
        let Substep { dt, gravity, linked, bodies, cancel, .. } = *step;
        let fall = dt * dt * gravity.length();
        let spacing = self.scale.spacing;
        let tank = linked.len();
        let place = |body: usize| bodies.body(body).pose.after(self.colliders[body].offset);
        let travel = |body: usize| {
            let twist = movers.all[body].twist;
            let reach = linked.get(body).map_or(0.0, |body| body.shape.reach());
            dt * (spacing * twist.linear.length() + 2.0 * reach * twist.angular.length())
                + fall
                + 0.5 * MARGIN * spacing
        };
        let reached =
            |body: usize| self.colliders[body].forms.shape.bounds().moved(place(body)).grown(travel(body));
        let bounds: Vec<Bounds> = (0..tank).filter(|_| !members.is_empty()).map(reached).collect();
        let mut is_member = vec![false; tank];
        let mut contact_points = Vec::new();
        let mut searched = 0;
        for &body in members.iter() {
            is_member[body] = true;
        }
        while searched < members.len() {
            let mut pairs = Vec::new();
            for &body in &members[searched..] {
                self.prepare(body, true, cancel)?;
                let is_near =
                    |other: &usize| *other != body && !bounds[body].intersection(bounds[*other]).is_empty();
                for other in (0..tank).filter(is_near).filter(|&other| bodies.may_touch([body, other])) {
                    if !linked[other].deforms && (!bodies.is_free(other) || is_sampled(&linked[other])) {
                        self.prepare(other, false, cancel)?;
                        let solid =
                            self.colliders[other].forms.solid.get().map(|solid| solid.at(place(other)));
                        pairs.extend(solid.map(|solid| Candidate {
                            body,
                            other,
                            wall: 0,
                            obstacle: Obstacle::Solid(solid),
                        }));
                    }
                }
                for (number, wall) in bodies.walls(body) {
                    pairs.push(Candidate {
                        body,
                        other: tank,
                        wall: number as u32,
                        obstacle: Obstacle::Plane(wall.normal, wall.point),
                    });
                }
            }
            searched = members.len();
            let jobs: Vec<_> = pairs
                .iter()
                .map(|pair| (pair, place(pair.body), travel(pair.body) + travel(pair.other)))
                .collect();
            let found = jobs.into_par_iter().flat_map_iter(|(pair, pose, reach)| {
                let near = self.near(pair.body, pose, &pair.obstacle, reach);
                near.into_iter().map(move |particle| self.contact(pair, particle, linked))
            });
            for contact in found.collect::<Vec<_>>() {
                let other = contact.key[1] as usize;
                if bodies.is_free(other) && !std::mem::replace(&mut is_member[other], true) {
                    members.push(other);
                }
                contact_points.push(contact);
            }
        }
        Ok(contact_points)
    }

    /// The density is taken as linear in the distance, along the secant from here to where the particle touches.
    fn contact(&self, pair: &Candidate, particle: NearParticle, linked: &[LinkedBody]) -> ContactPoint {
        let NearParticle { number, point, normal, distance } = particle;
        let body = &linked[pair.body];
        let other = linked.get(pair.other).unwrap_or(body);
        let density = |distance: f32| SELF_DENSITY * (1.0 + layer(distance + LAYER_DEPTH));
        let away = if distance.abs() < MIN_SLOPE_DISTANCE { MIN_SLOPE_DISTANCE } else { distance };
        let slope = (density(0.0) - density(away)) / away;
        ContactPoint {
            key: [pair.body as u32, pair.other as u32, number | pair.wall << WALL_SHIFT],
            point: self.scale.local(point),
            normal,
            density: 1.0 - slope * distance,
            slope,
            friction: 0.5 * (body.friction + other.friction),
            bounce: 0.5 * (body.bounce + other.bounce),
            is_monolithic: body.link.method == CouplingMethod::Monolithic,
        }
    }

    /// The particles of a body at `pose` that are within `reach` metres of the obstacle.
    fn near(&self, body: usize, pose: Pose, obstacle: &Obstacle, reach: f32) -> Vec<NearParticle> {
        let Forms { shape, patches, .. } = &*self.colliders[body].forms;
        let spacing = self.scale.spacing;
        let mut found = Vec::new();
        let mut first = 0;
        if obstacle.distance(pose.position) > shape.reach() + reach {
            return found;
        }
        for Patch { centre, radius, points } in patches.get().into_iter().flatten() {
            let numbers = first..;
            first += points.len() as u32;
            if obstacle.distance(pose.apply(*centre)) > PATCH_GROWTH * radius + reach + CULL_MARGIN * spacing
            {
                continue;
            }
            for (number, &sample) in numbers.zip(points) {
                if obstacle.distance(pose.apply(sample)) < reach + CULL_MARGIN * spacing {
                    let normal = obstacle.normal(pose.apply(sample), NORMAL_STEP * spacing);
                    let point =
                        pose.apply(rolling_point(shape, sample, pose.rotation.inverse() * -normal, spacing));
                    let distance = obstacle.distance(point);
                    let normal = self.scale.in_plane(normal);
                    if (-MAX_DEPTH * spacing..reach).contains(&distance)
                        && normal.length_squared() > MIN_PLANAR_NORMAL
                    {
                        found.push(NearParticle {
                            number,
                            point,
                            normal: normal.normalize(),
                            distance: distance / spacing,
                        });
                    }
                }
            }
        }
        found
    }
}

/// On a ball or a cylinder, the particles near the point that reaches farthest `toward` something stand in for it. It
/// then rolls without bumps.
fn rolling_point(shape: &Shape, point: Vec3, toward: Vec3, spacing: f32) -> Vec3 {
    let farthest = match shape.as_primitive() {
        Some(Primitive::Sphere { radius }) => radius * toward,
        Some(Primitive::Cylinder { radius, .. }) if toward.y.abs() < MAX_ROLLING_TILT => {
            (radius * toward.with_y(0.0).normalize()).with_y(point.y)
        }
        _ => point,
    };
    if farthest.distance(point) < spacing { farthest } else { point }
}

#[cfg(test)]
mod tests {
    use super::super::kernel::SmoothingKernel;
    use super::*;

    #[test]
    fn a_particle_has_its_rest_density_where_it_touches() {
        let kernel = SmoothingKernel::SPLINE;
        for distance in [0.3, LAYER_DEPTH, 1.4] {
            assert!((layer(distance) - kernel.layer(distance)[0] / kernel.layer(0.0)[0]).abs() < 0.01);
        }
        assert!((SELF_DENSITY * (1.0 + layer(LAYER_DEPTH)) - 1.0).abs() < 1e-3, "{}", layer(LAYER_DEPTH));
    }
}
