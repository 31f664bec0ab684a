//! The liquid at a point, and how it carries the bodies that it does not feel.

use std::sync::atomic::AtomicBool;

use glam::{Vec3, Vec4};

use super::ParticleLiquid;
use super::ParticleSolver;
use super::walls::FIELD_CELL;
use crate::coupling::drift::{Drift, PointMass, WetPoint};
use crate::coupling::{Coupling, LinkedBody};
use crate::error::Error;
use crate::geometry::{Bounds, Solid};
use crate::rigid::{Bodies, Motion};
use crate::solver::{Fluid, Substep};

/// A point is dry up to this density of liquid around it, and wholly wet at `WETTING_RANGE` more.
const DRY_DENSITY: f32 = 0.1;
const WETTING_RANGE: f32 = 0.7;

/// The liquid around a point.
pub(super) struct Sample {
    /// From 0 in the air to 1 in the liquid.
    pub wetness: f32,
    /// The Shepard mean of some value of the particles.
    pub mean: Vec3,
}

/// What the liquid's impulses on a body are multiplied by. In a flat tank, that makes the liquid as deep as the body.
pub(super) fn impulse_gain(
    body: &LinkedBody,
    liquid: &ParticleLiquid,
    cancel: &AtomicBool,
) -> Result<f32, Error> {
    let mut gain = if body.link.direction == Coupling::TwoWay { body.link.strength } else { 0.0 };
    if liquid.is_flat() && body.motion == Motion::Dynamic {
        // A thin wall's distance field is thicker than the wall, so its section says nothing.
        let depth = if liquid.is_thin_wall(body) {
            body.shape.bounds().moved(body.pose).size().z
        } else {
            let solid = body.shape.solid(FIELD_CELL * liquid.spacing, cancel)?.at(body.pose);
            body.shape.mass().volume as f32 / section(&solid, liquid.tank.centre().z)
        };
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
    /// The liquid's particles around a point in metres, each with its weight there.
    pub(super) fn kernel_weights(&self, point: Vec3) -> impl Iterator<Item = (usize, f32)> {
        let point = self.scale.local(point);
        let cloud = &self.state.cloud;
        let radius = self.kernel.radius;
        let walls = self.solids.walls.thin_in(Bounds::new(point - radius, point + radius));
        let is_seen = move |position: Vec3| {
            position.distance(point) < radius
                && !walls.iter().any(|(_, wall)| wall.is_between(point, position))
        };
        let near = self.neighbourhood.rows.within(point, radius, self.scale.is_flat);
        let liquid = near
            .filter(move |&at| cloud.tags[at].body().is_none() && is_seen(cloud.positions[at].truncate()));
        liquid.map(move |at| (at, self.kernel.weight(cloud.positions[at].truncate().distance(point))))
    }

    /// Samples the particles' `values` at a point in metres.
    pub(super) fn sample(&self, point: Vec3, values: &[Vec4]) -> Sample {
        let sum: Vec4 = self.kernel_weights(point).map(|(at, weight)| values[at].with_w(1.0) * weight).sum();
        Sample {
            wetness: ((sum.w - DRY_DENSITY) / WETTING_RANGE).clamp(0.0, 1.0),
            mean: sum.truncate() / sum.w.max(1e-9),
        }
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
