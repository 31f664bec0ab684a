//! Bodies that the liquid moves and does not feel. Each part of one gets the pressure's push on the liquid that is
//! in its place, with a sphere's added mass and drag.

use super::party::Party;
use super::{Gauge, Meeting, Memory};
use crate::coupling::Immersion;
use crate::error::Error;
use crate::rigid::{Bodies, Body, Motion, Wrench};

const ADDED_MASS: f32 = 0.5;
const DRAG_COEFFICIENT: f32 = 0.8;
/// It makes no waves to carry its bobbing away, so that dies down at this share of `√(gravity / size)` instead.
const WAVE_DAMPING: f32 = 0.4;

pub(super) fn gauges(immersion: &Immersion, described: &[Body], bodies: &Bodies, density: f32) -> Vec<Gauge> {
    let mut gauges = Vec::new();
    for drifter in
        immersion.drifters.iter().filter(|drifter| bodies.motion(drifter.body) == Some(Motion::Dynamic))
    {
        let (own, frame) = (&described[drifter.body], bodies.body(drifter.body));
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
    meeting: &Meeting,
    (described, bodies): (&[Body], &Bodies),
    drifters: &[&[Gauge]],
    parties: &mut [Party],
    memories: &mut [Memory],
) -> Result<(), Error> {
    let (liquid, step, mut gauges_of) =
        (meeting.liquid.settings(), meeting.step, vec![&[][..]; described.len()]);
    let (fall, viscosity) =
        (step.dt * liquid.cell * step.gravity, liquid.materials[0].viscosity / liquid.density);
    drifters.iter().for_each(|gauges| gauges_of[gauges[0].body] = gauges);
    for party in parties.iter_mut().filter(|_| !drifters.is_empty()) {
        let mut added = Vec::new();
        for (member, body) in party.island.members.clone().into_iter().enumerate() {
            let (frame, size) =
                (bodies.body(body), (1.91 * described[body].shape.mass().volume as f32).cbrt());
            let steady =
                18.0 * viscosity / (size * size) + WAVE_DAMPING * (fall.length() / step.span / size).sqrt();
            for gauge @ Gauge { lever, mass, .. } in gauges_of[body].iter().filter(|gauge| gauge.mass > 0.0) {
                let [flow, pushed] =
                    meeting.liquid.backend.flow_at(gauge.point)?.map(|part| part * liquid.cell);
                let own = frame.velocity + frame.spin.cross(*lever);
                let drag = step.span * (steady + 0.75 * DRAG_COEFFICIENT * flow.distance(own) / size);
                let momentum = *mass * (pushed + drag * flow + ADDED_MASS * (own + pushed + fall));
                party.island.attach(member, *lever, mass * (ADDED_MASS + drag), momentum);
                added.push((member, *lever, mass * (ADDED_MASS + drag), momentum));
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
