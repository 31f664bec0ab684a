//! What the liquid does to bodies besides pressing on their walls: it carries those that it does not feel, and fills
//! the padding of thin ones.

use std::sync::atomic::AtomicBool;

use glam::{Vec3, Vec4};

use super::ParticleLiquid;
use super::ParticleSolver;
use super::walls::FIELD_CELL;
use crate::coupling::drift::{Drift, PointMass, WetPoint};
use crate::coupling::{Coupling, LinkedBody};
use crate::error::Error;
use crate::geometry::Solid;
use crate::rigid::{Bodies, Motion};
use crate::solver::{Fluid, Substep};

/// In spacings: how far from a thin wall its wetness is read.
const SAMPLE_DISTANCE: f32 = 0.6;
/// In wall cells: half the thickness that a thin wall is padded to.
const PADDED_HALF_THICKNESS: f32 = 0.875;
/// A point is dry up to this density of liquid around it, and wholly wet at `WETTING_RANGE` more.
const DRY_DENSITY: f32 = 0.1;
const WETTING_RANGE: f32 = 0.7;
/// In spacings. A thin wall that faces out from farther than this from its body's middle is a vessel's.
const MIN_VESSEL_RADIUS: f32 = 2.0;

/// The liquid around a point.
struct Sample {
    /// From 0 in the air to 1 in the liquid.
    wetness: f32,
    /// The Shepard mean of some value of the particles.
    mean: Vec3,
}

/// What the liquid's impulses on a body are multiplied by. In a flat tank, that makes the liquid as deep as the body.
pub(super) fn impulse_gain(
    body: &LinkedBody,
    liquid: &ParticleLiquid,
    cancel: &AtomicBool,
) -> Result<f32, Error> {
    let mut gain = if body.link.direction == Coupling::TwoWay { body.link.strength } else { 0.0 };
    if liquid.is_flat() && body.motion == Motion::Dynamic {
        let solid = body.shape.solid(FIELD_CELL * liquid.spacing, cancel)?.at(body.pose);
        let depth = body.shape.mass().volume as f32 / section(&solid, liquid.tank.centre().z);
        gain *= if depth.is_finite() { depth / liquid.tank.size().z } else { 1.0 };
    }
    Ok(gain)
}

/// The area of a solid in the plane at `z`.
fn section(solid: &Solid, z: f32) -> f32 {
    const SIDE: u32 = 96;
    let step = solid.bounds.size() / SIDE as f32;
    let point = |at: u32| {
        (solid.bounds.min + (glam::uvec3(at % SIDE, at / SIDE, 0).as_vec3() + 0.5) * step).with_z(z)
    };
    (0..SIDE * SIDE).filter(|&at| solid.distance(point(at)) < 0.0).count() as f32 * step.x * step.y
}

impl ParticleSolver {
    /// Samples the particles' `values` at a point in metres.
    fn sample(&self, point: Vec3, values: &[Vec4]) -> Sample {
        let point = self.scale.local(point);
        let cloud = &self.state.cloud;
        let near = self
            .neighbourhood
            .rows
            .near(point, self.scale.is_flat)
            .filter(|&at| cloud.tags[at].body().is_none());
        let weighed = near.map(|at| {
            values[at].with_w(1.0) * self.kernel.weight(cloud.positions[at].truncate().distance(point))
        });
        let sum: Vec4 = weighed.sum();
        Sample {
            wetness: ((sum.w - DRY_DENSITY) / WETTING_RANGE).clamp(0.0, 1.0),
            mean: sum.truncate() / sum.w.max(1e-9),
        }
    }

    /// The liquid that the padding of thin walls stands for. That inside a vessel counts only as far as the outside is
    /// wet too, so that the liquid in a cup weighs no more than it does.
    pub(super) fn padding(&self, linked: &[LinkedBody], bodies: &Bodies) -> Vec<WetPoint> {
        let mut points = Vec::new();
        let spacing = self.scale.spacing;
        for (body, barrier) in self
            .solids
            .walls
            .placed
            .iter()
            .filter(|(body, _)| bodies.is_free(*body) && !self.solids.interiors.has(*body))
        {
            let frame = bodies.body(*body);
            let linked_body = &linked[*body];
            let body_centre = frame.pose.apply(linked_body.shape.bounds().centre());
            for patch in barrier.patches.iter().filter(|_| linked_body.link.direction == Coupling::TwoWay) {
                let middle = frame.pose.apply(patch.centre);
                let normal = frame.pose.rotation * patch.normal;
                let outward = if (middle - body_centre).dot(normal) < 0.0 { -normal } else { normal };
                let distance = PADDED_HALF_THICKNESS * self.liquid.wall_cell() + SAMPLE_DISTANCE * spacing;
                let [outer, inner] = [outward, -outward]
                    .map(|side| self.sample(middle + distance * side, &self.state.cloud.velocities).wetness);
                let is_vessel = (middle - body_centre).dot(outward) > MIN_VESSEL_RADIUS * spacing;
                let wetness = 0.5 * (outer + if is_vessel { inner.min(outer) } else { inner });
                let mass = wetness * patch.volume * self.liquid.density * linked_body.link.strength;
                if mass > 0.0 {
                    points.push(WetPoint { body: *body, lever: middle - frame.centre, mass });
                }
            }
        }
        points
    }

    /// The wet parts of the bodies that only drift.
    pub(super) fn drifting_points(&self, bodies: &Bodies) -> Vec<WetPoint> {
        let mut wet = Vec::new();
        for drifter in self.solids.drifters.iter().filter(|drifter| bodies.is_free(drifter.body)) {
            let frame = bodies.body(drifter.body);
            for point in drifter.points.iter().map(|&point| frame.pose.apply(point)) {
                let Sample { wetness, .. } = self.sample(point, &self.state.cloud.velocities);
                let mass = wetness * drifter.displaced_mass / drifter.points.len() as f32;
                if mass > 0.0 {
                    wet.push(WetPoint { body: drifter.body, lever: point - frame.centre, mass });
                }
            }
        }
        wet
    }

    /// What the solved liquid does to those `points`. `before` has the velocities that the particles started the step with.
    pub(super) fn carry(&self, points: &[WetPoint], before: &[Vec4], step: &Substep) -> Vec<PointMass> {
        let fall = step.dt * step.gravity;
        let viscosity = self.liquid.materials[0].viscosity / self.liquid.density;
        let carried = |&point: &WetPoint| {
            let frame = step.bodies.body(point.body);
            let [old, flow] = [before, &self.state.cloud.velocities]
                .map(|values| self.sample(frame.centre + point.lever, values).mean * self.scale.spacing);
            Drift::new(&step.linked[point.body], &frame, viscosity, step.dt, fall).carry(
                point,
                flow,
                flow - old - fall,
            )
        };
        points.iter().map(carried).collect()
    }
}

/// Padding moves with its body and has weight, which cancels its buoyancy.
pub(super) fn with_momenta(padding: Vec<WetPoint>, bodies: &Bodies, fall: Vec3) -> Vec<PointMass> {
    let moving = |point: WetPoint| {
        let frame = bodies.body(point.body);
        PointMass { point, momentum: point.mass * (frame.velocity + frame.spin.cross(point.lever) + fall) }
    };
    padding.into_iter().map(moving).collect()
}
