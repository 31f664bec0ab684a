//! Finds contacts by the particles on bodies' surfaces: those that are near another body or the tank.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use glam::Vec3;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::artificial_density::{Density, LAYER_DEPTH, Layer, density_over_plane};
use super::samples::on_surface;
use super::walls::FIELD_CELL;
use crate::coupling::LinkedBody;
use crate::coupling::Movers;
use crate::coupling::Scale;
use crate::error::Error;
use crate::geometry::{Bounds, Pose, Primitive, Shape, Sheet, Solid};
use crate::solver::Substep;
use crate::{Coupling, CouplingMethod};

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
/// In spacings: how far inside a body a thin wall is sought from, and how far around.
const SET_BACK: f32 = 0.15;
const SHEET_REACH: f32 = 1.5;
/// In spacings: the step of the differences that give a normal.
const NORMAL_STEP: f32 = 0.1;
/// In spacings: how uneven a summed density is. Bodies meet so much early, or the contact method would meet them first.
const BUMP_HEIGHT: f32 = 0.07;
/// An artificial density that changes by less than this in a spacing shows no way out.
const MIN_DENSITY_SLOPE: f32 = 0.05;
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
    /// How far it may go on against the normal. It is negative in an overlap.
    pub gap: f32,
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
    /// If it is thin-walled. Its distance field is then too thick to touch.
    sheet: OnceLock<Sheet>,
    layer: OnceLock<Layer>,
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
    /// Whether contacts come from the [artificial density](super::artificial_density), and not from distances.
    is_by_density: bool,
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

impl ContactSearch {
    pub fn new(scale: Scale, bodies: &[LinkedBody], is_by_density: bool) -> Self {
        let mut made = FxHashMap::default();
        let collider = |body: &LinkedBody| {
            let (shape, place) = body.proxy.clone().unwrap_or((body.shape.clone(), Pose::IDENTITY));
            let forms = made.entry(Arc::as_ptr(&shape));
            let new = || {
                Arc::new(Forms {
                    shape,
                    patches: OnceLock::new(),
                    solid: OnceLock::new(),
                    sheet: OnceLock::new(),
                    layer: OnceLock::new(),
                })
            };
            Collider { forms: forms.or_insert_with(new).clone(), offset: place }
        };
        Self { scale, colliders: bodies.iter().map(collider).collect(), is_by_density }
    }

    /// Makes a body's distance field, and its particles if it `moves` or they are to be summed.
    fn prepare(&self, body: usize, moves: bool, cancel: &AtomicBool) -> Result<(), Error> {
        let Forms { shape, patches, solid, sheet, layer } = &*self.colliders[body].forms;
        let spacing = self.scale.spacing;
        if solid.get().is_none() {
            if shape.as_primitive().is_none() && shape.is_thin_walled(spacing, self.scale.is_flat) {
                _ = sheet.set(shape.sheet(cancel)?);
            }
            _ = solid.set(shape.solid(FIELD_CELL * spacing, cancel)?);
        }
        if self.is_by_density && !moves && layer.get().is_none() {
            let samples = on_surface(shape, spacing, cancel)?;
            _ = layer.set(Layer::new(&samples.iter().map(|sample| sample / spacing).collect::<Vec<_>>()));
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
                let near = self.near(pair, pose, reach);
                near.into_iter().filter_map(move |particle| self.contact(pair, particle, linked))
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

    /// The artificial density of a particle, from what it is near.
    fn density_of(&self, particle: &NearParticle, pair: &Candidate) -> Option<Density> {
        let Obstacle::Solid(solid) = &pair.obstacle else {
            return Some(density_over_plane(particle.distance + LAYER_DEPTH, particle.normal));
        };
        let spacing = self.scale.spacing;
        let set_back =
            solid.inward.apply(particle.point + (LAYER_DEPTH - BUMP_HEIGHT) * spacing * particle.normal)
                / spacing;
        let density = self.colliders[pair.other].forms.layer.get()?.density_at(set_back);
        Some(Density {
            gradient: self.scale.in_plane(solid.inward.rotation.inverse() * density.gradient),
            ..density
        })
    }

    fn contact(
        &self,
        pair: &Candidate,
        particle: NearParticle,
        linked: &[LinkedBody],
    ) -> Option<ContactPoint> {
        let body = &linked[pair.body];
        let other = linked.get(pair.other).unwrap_or(body);
        let (gap, normal) = if self.is_by_density {
            let Density { value, gradient } = self.density_of(&particle, pair)?;
            let slope = Some(gradient.length()).filter(|&slope| slope > MIN_DENSITY_SLOPE)?;
            ((1.0 - value) / slope, -gradient / slope)
        } else {
            (particle.distance, particle.normal)
        };
        Some(ContactPoint {
            key: [pair.body as u32, pair.other as u32, particle.number | pair.wall << WALL_SHIFT],
            point: self.scale.local(particle.point),
            normal,
            gap,
            friction: 0.5 * (body.friction + other.friction),
            bounce: 0.5 * (body.bounce + other.bounce),
            is_monolithic: body.link.method == CouplingMethod::Monolithic,
        })
    }

    /// How far a `sample` of a body at `pose` is from the obstacle, in metres, and the normal there.
    ///
    /// A thin wall has no inside, so it is sought from a point a little way inside the body. Two thin walls are left to the
    /// contact method.
    fn approach(&self, pair: &Candidate, pose: Pose, sample: Vec3) -> Option<(f32, Vec3)> {
        let spacing = self.scale.spacing;
        let point = pose.apply(sample);
        let sheet = self.colliders.get(pair.other).and_then(|other| other.forms.sheet.get());
        let (Some(sheet), Obstacle::Solid(Solid { inward, .. })) = (sheet, &pair.obstacle) else {
            return Some((pair.obstacle.distance(point), pair.obstacle.normal(point, NORMAL_STEP * spacing)));
        };
        let own = &self.colliders[pair.body].forms;
        let solid = own.solid.get().filter(|_| own.sheet.get().is_none())?;
        let inner =
            inward.apply(pose.apply(sample - SET_BACK * spacing * solid.normal(sample, SET_BACK * spacing)));
        let foot = sheet.nearest(inner, SHEET_REACH * spacing)?;
        let normal = (inner - foot).try_normalize()?;
        let distance = (inward.apply(point) - foot).dot(normal) - sheet.half_thickness.unwrap_or(0.0);
        Some((distance, inward.rotation.inverse() * normal))
    }

    /// The particles of a body at `pose` that are within `reach` metres of the obstacle.
    fn near(&self, pair: &Candidate, pose: Pose, reach: f32) -> Vec<NearParticle> {
        let Forms { shape, patches, .. } = &*self.colliders[pair.body].forms;
        let obstacle = &pair.obstacle;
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
                    let Some((distance, normal)) = self.approach(pair, pose, sample) else { continue };
                    let rolling = rolling_point(shape, sample, pose.rotation.inverse() * -normal, spacing);
                    let approach = if rolling == sample { None } else { self.approach(pair, pose, rolling) };
                    let distance = approach.map_or(distance, |(distance, _)| distance);
                    let point = pose.apply(rolling);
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
