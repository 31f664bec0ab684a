//! What the liquid does to bodies besides pressing on their walls: it carries those that it does not feel, and fills
//! the padding of thin ones.

use std::sync::atomic::AtomicBool;

use glam::{Vec3, Vec4};

use super::Solver;
use super::walls::FIELD_CELL;
use crate::Coupling;
use crate::coupling::Movers;
use crate::coupling::{Drift, drift_points};
use crate::error::Error;
use crate::geometry::Solid;
use crate::liquid::Liquid;
use crate::rigid::{Bodies, Body, Island, Motion, Wrench};

/// In spacings: how far from a thin wall its wetness is read.
const GAUGE_DISTANCE: f32 = 0.6;

/// How a body takes the liquid's impulses.
pub(super) struct SubgridBody {
    /// What they are multiplied by. In a flat tank, that makes the liquid as deep as the body.
    pub gain: f32,
    /// If only the liquid moves it, points that each stand for an equal part of it.
    pub points: Vec<Vec3>,
}

impl SubgridBody {
    pub fn new(body: &Body, liquid: &Liquid, cancel: &AtomicBool) -> Result<Self, Error> {
        let is_dynamic = body.motion == Motion::Dynamic;
        let is_drifter = is_dynamic && body.coupling == Coupling::LiquidMovesBody;
        let mut gain = body.coupling_strength * f32::from(body.coupling == Coupling::TwoWay);
        if liquid.is_flat() && is_dynamic {
            let solid = body.shape.solid(FIELD_CELL * liquid.spacing(), cancel)?.at(body.pose);
            let depth = body.shape.mass().volume as f32 / section(&solid, liquid.tank.centre().z);
            gain *= if depth.is_finite() { depth / liquid.tank.size().z } else { 1.0 };
        }
        Ok(Self {
            gain,
            points: if is_drifter { drift_points(body, liquid.cell, cancel)? } else { Vec::new() },
        })
    }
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

/// Wet liquid at a point of a body, in SI units.
pub(super) struct Gauge {
    pub body: usize,
    lever: Vec3,
    mass: f32,
}

impl Solver {
    /// How full of liquid it is around a point in metres, and the mean of `values` there.
    fn sample(&self, point: Vec3, values: &[Vec4]) -> (f32, Vec3) {
        let point = self.scale.local(point);
        let cloud = &self.state.cloud;
        let near =
            self.survey.rows.near(point, self.scale.is_flat).filter(|&at| cloud.tags[at].body().is_none());
        let weighed = near.map(|at| {
            values[at].with_w(1.0) * self.kernel.weight(cloud.positions[at].truncate().distance(point))
        });
        let sum: Vec4 = weighed.sum();
        (((sum.w - 0.1) / 0.7).clamp(0.0, 1.0), sum.truncate() / sum.w.max(1e-9))
    }

    /// The liquid that the padding of thin walls stands for. That inside a vessel counts only as far as the outside is
    /// wet too, so that the liquid in a cup weighs no more than it does.
    pub(super) fn padding(&self, described: &[Body], bodies: &Bodies) -> Vec<Gauge> {
        let mut gauges = Vec::new();
        let spacing = self.scale.spacing;
        for (body, barrier) in
            self.walls.placed.iter().filter(|(body, _)| bodies.is_free(*body) && !self.interiors.has(*body))
        {
            let frame = bodies.body(*body);
            let own = &described[*body];
            let hub = frame.pose.apply(own.shape.bounds().centre());
            for patch in barrier.patches.iter().filter(|_| own.coupling == Coupling::TwoWay) {
                let middle = frame.pose.apply(patch.centre);
                let normal = frame.pose.rotation * patch.normal;
                let outward = if (middle - hub).dot(normal) < 0.0 { -normal } else { normal };
                let [outer, inner] = [outward, -outward].map(|side| {
                    self.sample(
                        middle + (0.875 * self.liquid.barrier_cell() + GAUGE_DISTANCE * spacing) * side,
                        &self.state.cloud.velocities,
                    )
                    .0
                });
                let is_vessel = (middle - hub).dot(outward) > 2.0 * spacing;
                let wetness = 0.5 * (outer + if is_vessel { inner.min(outer) } else { inner });
                let mass = wetness * patch.volume * self.liquid.density * own.coupling_strength;
                gauges.extend((mass > 0.0).then_some(Gauge {
                    body: *body,
                    lever: middle - frame.centre,
                    mass,
                }));
            }
        }
        gauges
    }

    /// The wet parts of the bodies that only drift.
    pub(super) fn drifters(&self, described: &[Body], bodies: &Bodies) -> Vec<Gauge> {
        let mut gauges = Vec::new();
        for (body, SubgridBody { points, .. }) in
            self.waders.iter().enumerate().filter(|(body, _)| bodies.is_free(*body))
        {
            let frame = bodies.body(body);
            let own = &described[body];
            let whole = own.coupling_strength * self.liquid.density * own.shape.mass().volume as f32;
            for point in points.iter().map(|&point| frame.pose.apply(point)) {
                let mass = self.sample(point, &self.state.cloud.velocities).0 * whole / points.len() as f32;
                gauges.extend((mass > 0.0).then_some(Gauge { body, lever: point - frame.centre, mass }));
            }
        }
        gauges
    }

    /// After the solves. `before` has the velocities that the particles started the step with. Returns each gauge's
    /// added mass and its momentum.
    pub(super) fn carry(
        &self,
        (gauges, before): (&[Gauge], &[Vec4]),
        (described, bodies): (&[Body], &Bodies),
        (dt, gravity): (f32, Vec3),
    ) -> Vec<(Gauge, Vec3)> {
        let carried = |&Gauge { body, lever, mass }: &Gauge| {
            let frame = bodies.body(body);
            let drift = Drift::new(&described[body], &self.liquid, dt, dt * gravity);
            let [old, flow] = [before, &self.state.cloud.velocities]
                .map(|values| self.sample(frame.centre + lever, values).1 * self.scale.spacing);
            let own = frame.velocity + frame.spin.cross(lever);
            let (mass, momentum) = drift.of(mass, own, flow, flow - old - dt * gravity);
            (Gauge { body, lever, mass }, momentum)
        };
        gauges.iter().map(carried).collect()
    }
}

/// Adds each gauge's mass to its body, with a momentum. The gauges are in the order of their bodies.
pub(super) fn attach(islands: &mut [Island], gauges: &[(Gauge, Vec3)]) {
    for island in islands.iter_mut().filter(|_| !gauges.is_empty()) {
        for (member, body) in island.members.clone().into_iter().enumerate() {
            let own = gauges[gauges.partition_point(|(gauge, _)| gauge.body < body)..].iter();
            for (gauge, momentum) in own.take_while(|(gauge, _)| gauge.body == body) {
                island.attach(member, gauge.lever, gauge.mass, *momentum);
            }
        }
    }
}

/// Padding moves with its body and has weight, which cancels its buoyancy.
pub(super) fn with_momenta(padding: Vec<Gauge>, bodies: &Bodies, fall: Vec3) -> Vec<(Gauge, Vec3)> {
    let moving = |gauge: Gauge| {
        let frame = bodies.body(gauge.body);
        let momentum = gauge.mass * (frame.velocity + frame.spin.cross(gauge.lever) + fall);
        (gauge, momentum)
    };
    padding.into_iter().map(moving).collect()
}

/// Adds to `impulses`, by body, what the attached masses gave up once the islands have responded.
pub(super) fn note(movers: &Movers, gauges: &[(Gauge, Vec3)], impulses: &mut [Wrench]) {
    for (Gauge { body, lever, mass }, momentum) in gauges {
        let Some(island) = movers.all[*body].island.map(|island| &movers.islands[island]) else { continue };
        let Ok(member) = island.members.binary_search(body) else { continue };
        let Wrench { linear, angular } = Wrench::narrow(&island.twists[member]);
        let given = momentum - *mass * (linear + angular.cross(*lever));
        impulses[*body] = impulses[*body].plus(1.0, Wrench::at(*lever, given));
    }
}
