//! The particles on bodies, and which of them are near another body or the tank.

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
use crate::rigid::Bodies;
use crate::{Coupling, CouplingMethod};

/// Gissler's `γ`.
const OWN_DENSITY: f32 = 0.7;
/// In spacings: how far from a layer of particles the spline's sum over it makes up the rest.
const LAYER_DEPTH: f32 = 0.7551;
/// In spacings: particles this near count as touching, beyond how far they move in the step. Deeper ones are left to
/// the contact method.
const MARGIN: f32 = 0.1;
const DEEPEST: f32 = 0.4;
/// The side, in spacings, of the patches of particles that are tested together.
const PATCH: f32 = 4.0;

/// A body's particle near something else.
#[derive(Clone, Copy)]
pub(super) struct Touch {
    /// Its body, the other, and its number. The tank comes after the bodies.
    pub key: [u32; 3],
    pub point: Vec3,
    /// Out of the other.
    pub normal: Vec3,
    /// Its artificial density, and how that rises on average on the way to touching.
    pub density: f32,
    pub slope: f32,
    pub friction: f32,
    pub bounce: f32,
    pub is_monolithic: bool,
}

/// A shape's particles in patches, each with its middle and its radius.
type Patches = Vec<(Vec3, f32, Vec<Vec3>)>;

/// Made when they are first needed, since many bodies never touch under water.
struct Forms {
    shape: Arc<Shape>,
    patches: OnceLock<Patches>,
    solid: OnceLock<Solid>,
}

pub(super) struct Hulls {
    scale: Scale,
    /// By body: what it collides as, and where that is on it.
    forms: Vec<(Arc<Forms>, Pose)>,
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

/// Whether its contacts are the particles' business.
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

impl Hulls {
    pub fn new(scale: Scale, bodies: &[LinkedBody]) -> Self {
        let mut made = FxHashMap::default();
        let form = |body: &LinkedBody| {
            let (shape, place) = body.proxy.clone().unwrap_or((body.shape.clone(), Pose::IDENTITY));
            let forms = made.entry(Arc::as_ptr(&shape));
            let new = || Arc::new(Forms { shape, patches: OnceLock::new(), solid: OnceLock::new() });
            (forms.or_insert_with(new).clone(), place)
        };
        Self { scale, forms: bodies.iter().map(form).collect() }
    }

    /// Makes what is needed to touch a body, and if it `moves`, for it to touch.
    fn prepare(&self, body: usize, moves: bool, cancel: &AtomicBool) -> Result<(), Error> {
        let Forms { shape, patches, solid } = &*self.forms[body].0;
        let spacing = self.scale.spacing;
        if solid.get().is_none() {
            _ = solid.set(shape.solid(FIELD_CELL * spacing, cancel)?);
        }
        if moves && patches.get().is_none() {
            let mut samples = on_surface(shape, spacing, cancel)?;
            let patch = |point: &Vec3| (point / (PATCH * spacing)).floor().as_ivec3().to_array();
            samples.sort_by_key(patch);
            let bounded = |points: &[Vec3]| {
                let bounds = Bounds::around(points.iter().copied());
                (bounds.centre(), 0.5 * bounds.size().length(), points.to_vec())
            };
            _ = patches.set(samples.chunk_by(|a, b| patch(a) == patch(b)).map(bounded).collect());
        }
        Ok(())
    }

    /// The touches of the bodies in `members`, which gains the free bodies that they lead to.
    pub fn touches(
        &self,
        members: &mut Vec<usize>,
        (described, bodies, movers): (&[LinkedBody], &Bodies, &Movers),
        (dt, fall): (f32, f32),
        cancel: &AtomicBool,
    ) -> Result<Vec<Touch>, Error> {
        let spacing = self.scale.spacing;
        let tank = described.len();
        let place = |body: usize| bodies.body(body).pose.after(self.forms[body].1);
        let travel = |body: usize| {
            let twist = movers.all[body].twist;
            let reach = described.get(body).map_or(0.0, |own| own.shape.reach());
            dt * (spacing * twist.linear.length() + 2.0 * reach * twist.angular.length())
                + fall
                + 0.5 * MARGIN * spacing
        };
        let reached = |body: usize| self.forms[body].0.shape.bounds().moved(place(body)).grown(travel(body));
        let bounds: Vec<Bounds> = (0..tank).filter(|_| !members.is_empty()).map(reached).collect();
        let mut is_member = vec![false; tank];
        let mut touches = Vec::new();
        let mut searched = 0;
        members.iter().for_each(|&body| is_member[body] = true);
        while searched < members.len() {
            let mut pairs = Vec::new();
            for &body in &members[searched..] {
                self.prepare(body, true, cancel)?;
                let is_near =
                    |other: &usize| *other != body && !bounds[body].intersection(bounds[*other]).is_empty();
                for other in (0..tank).filter(is_near).filter(|&other| bodies.may_touch([body, other])) {
                    if !described[other].deforms && (!bodies.is_free(other) || is_sampled(&described[other]))
                    {
                        self.prepare(other, false, cancel)?;
                        let solid = self.forms[other].0.solid.get().map(|solid| solid.at(place(other)));
                        pairs.extend(solid.map(|solid| (body, other, 0, Obstacle::Solid(solid))));
                    }
                }
                for (number, wall) in bodies.walls(body) {
                    pairs.push((body, tank, number as u32, Obstacle::Plane(wall.normal, wall.point)));
                }
            }
            searched = members.len();
            let jobs: Vec<_> =
                pairs.iter().map(|pair| (pair, place(pair.0), travel(pair.0) + travel(pair.1))).collect();
            let found = jobs.into_par_iter().flat_map_iter(|((body, other, wall, obstacle), pose, reach)| {
                let [own, theirs] = [&described[*body], described.get(*other).unwrap_or(&described[*body])];
                let is_monolithic = |body: &LinkedBody| body.link.method == CouplingMethod::Monolithic;
                let touch = move |(number, point, normal, distance): (u32, Vec3, Vec3, f32)| {
                    let density = |distance: f32| OWN_DENSITY * (1.0 + layer(distance + LAYER_DEPTH));
                    let away = if distance.abs() < 0.01 { 0.01 } else { distance };
                    let slope = (density(0.0) - density(away)) / away;
                    Touch {
                        key: [*body as u32, *other as u32, number | wall << 24],
                        point: self.scale.local(point),
                        normal,
                        density: 1.0 - slope * distance,
                        slope,
                        friction: 0.5 * (own.friction + theirs.friction),
                        bounce: 0.5 * (own.bounce + theirs.bounce),
                        is_monolithic: is_monolithic(own),
                    }
                };
                self.near(*body, pose, obstacle, reach).into_iter().map(touch)
            });
            for touch in found.collect::<Vec<_>>() {
                let other = touch.key[1] as usize;
                if bodies.is_free(other) && !std::mem::replace(&mut is_member[other], true) {
                    members.push(other);
                }
                touches.push(touch);
            }
        }
        Ok(touches)
    }

    /// The particles of a body at `pose` within `reach` metres: number, point, normal, and distance in spacings.
    fn near(&self, body: usize, pose: Pose, obstacle: &Obstacle, reach: f32) -> Vec<(u32, Vec3, Vec3, f32)> {
        let Forms { shape, patches, .. } = &*self.forms[body].0;
        let spacing = self.scale.spacing;
        let mut found = Vec::new();
        let mut first = 0;
        if obstacle.distance(pose.position) > shape.reach() + reach {
            return found;
        }
        for (middle, radius, points) in patches.get().into_iter().flatten() {
            let numbers = first..;
            first += points.len() as u32;
            if obstacle.distance(pose.apply(*middle)) > 1.1 * radius + reach + 0.2 * spacing {
                continue;
            }
            for (number, &own) in numbers.zip(points) {
                if obstacle.distance(pose.apply(own)) < reach + 0.2 * spacing {
                    let normal = obstacle.normal(pose.apply(own), 0.1 * spacing);
                    let point = pose.apply(rolled(shape, own, pose.rotation.inverse() * -normal, spacing));
                    let distance = obstacle.distance(point);
                    let normal = self.scale.in_plane(normal);
                    if (-DEEPEST * spacing..reach).contains(&distance) && normal.length_squared() > 0.5 {
                        found.push((number, point, normal.normalize(), distance / spacing));
                    }
                }
            }
        }
        found
    }
}

/// On a ball or a cylinder, the particles near the point that reaches farthest `toward` something stand in for it. It
/// then rolls without bumps.
fn rolled(shape: &Shape, point: Vec3, toward: Vec3, spacing: f32) -> Vec3 {
    let farthest = match shape.as_primitive() {
        Some(Primitive::Sphere { radius }) => radius * toward,
        Some(Primitive::Cylinder { radius, .. }) if toward.y.abs() < 0.95 => {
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
        assert!((OWN_DENSITY * (1.0 + layer(LAYER_DEPTH)) - 1.0).abs() < 1e-3, "{}", layer(LAYER_DEPTH));
    }
}
