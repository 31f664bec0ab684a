//! Bodies that the liquid moves and does not feel. Each part of one gets the pressure's push on the liquid that is
//! in its place, with a sphere's added mass and drag.

use glam::Vec3;

use super::party::CoupledIsland;
use super::{CouplingContext, Gauge, Memory};
use crate::coupling::Immersion;
use crate::error::Error;
use crate::liquid::Liquid;
use crate::rigid::{Bodies, Body, Motion, Wrench};

const ADDED_MASS: f32 = 0.5;
const DRAG_COEFFICIENT: f32 = 0.8;
/// It makes no waves to carry its bobbing away, so that dies down at this share of `√(gravity / size)` instead.
const WAVE_DAMPING: f32 = 0.4;

/// How a liquid carries a body through one step.
pub(crate) struct Drift {
    span: f32,
    fall: Vec3,
    size: f32,
    /// The part of its drag, in 1/s, that does not grow with speed.
    steady: f32,
}

impl Drift {
    /// Gravity adds `fall` to a velocity in those `span` seconds.
    pub fn new(body: &Body, liquid: &Liquid, span: f32, fall: Vec3) -> Self {
        let size = (1.91 * body.shape.mass().volume as f32).cbrt();
        let viscosity = liquid.materials[0].viscosity / liquid.density;
        let steady = 18.0 * viscosity / (size * size) + WAVE_DAMPING * (fall.length() / span / size).sqrt();
        Self { span, fall, size, steady }
    }

    /// The mass and the momentum to attach to a part that moves at `own`, in the place of a `mass` of liquid that pressure
    /// has `pushed` to `flow`.
    pub fn of(&self, mass: f32, own: Vec3, flow: Vec3, pushed: Vec3) -> (f32, Vec3) {
        let drag = self.span * (self.steady + 0.75 * DRAG_COEFFICIENT * flow.distance(own) / self.size);
        (mass * (ADDED_MASS + drag), mass * (pushed + drag * flow + ADDED_MASS * (own + pushed + self.fall)))
    }
}

pub(super) fn gauges(immersion: &Immersion, described: &[Body], bodies: &Bodies, density: f32) -> Vec<Gauge> {
    let mut gauges = Vec::new();
    for drifter in
        immersion.drifters.iter().filter(|drifter| bodies.motion(drifter.body) == Some(Motion::Dynamic))
    {
        let own = &described[drifter.body];
        let frame = bodies.body(drifter.body);
        let mass =
            own.coupling_strength * density * own.shape.mass().volume as f32 / drifter.points.len() as f32;
        gauges.extend(drifter.points.iter().map(|&point| frame.pose.apply(point)).map(|point| Gauge {
            is_inner: false,
            body: drifter.body,
            lever: point - frame.centre,
            mass,
            point: immersion.domain.local(point),
        }));
    }
    gauges
}

/// After the liquid's solve. Each of `drifters` has the gauges of one body, with the masses that are wet.
pub(super) fn push(
    meeting: &CouplingContext,
    (described, bodies): (&[Body], &Bodies),
    drifters: &[&[Gauge]],
    parties: &mut [CoupledIsland],
    memories: &mut [Memory],
) -> Result<(), Error> {
    let liquid = meeting.liquid.settings();
    let step = meeting.step;
    let mut gauges_of = vec![&[][..]; described.len()];
    let fall = step.dt * liquid.cell * step.gravity;
    drifters.iter().for_each(|gauges| gauges_of[gauges[0].body] = gauges);
    for party in parties.iter_mut().filter(|_| !drifters.is_empty()) {
        let mut added = Vec::new();
        for (member, body) in party.island.members.clone().into_iter().enumerate() {
            let frame = bodies.body(body);
            let drift = Drift::new(&described[body], liquid, step.span, fall);
            for gauge @ Gauge { lever, mass, .. } in gauges_of[body].iter().filter(|gauge| gauge.mass > 0.0) {
                let [flow, pushed] =
                    meeting.liquid.backend.flow_at(gauge.point)?.map(|part| part * liquid.cell);
                let own = frame.velocity + frame.spin.cross(*lever);
                let (mass, momentum) = drift.of(*mass, own, flow, pushed);
                party.island.attach(member, *lever, mass, momentum);
                added.push((member, *lever, mass, momentum));
            }
        }
        if !added.is_empty() {
            party.respond();
        }
        for (member, lever, mass, momentum) in added {
            let Wrench { linear, angular } = Wrench::narrow(&party.island.twists[member]);
            let force = &mut memories[party.island.members[member]].force;
            *force = force.plus(
                step.span.recip(),
                Wrench::at(lever, momentum - mass * (linear + angular.cross(lever))),
            );
        }
    }
    Ok(())
}
