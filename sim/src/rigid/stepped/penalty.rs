//! Drumwright, "A fast and stable penalty method for rigid body simulation" (2008): resting contact by a
//! proportional, integral and derivative force at every point, and impacts by impulses.

use super::substep::{Substeps, spring_impulse};
use crate::rigid::rows::{DTwist, Handle, Law};

pub(super) const SUBSTEPS: u32 = 48;
/// The gains, for a mass and a substep of one. Explicit steps are stable while the first and twice the
/// second, times the three rows of a point, stay under 4.
const PROPORTIONAL: f64 = 0.4;
const DERIVATIVE: f64 = 0.35;
/// The integral lags, which feeds slow swaying unless the derivative term outweighs it. So it forgets fast.
const INTEGRAL: f64 = 0.05;
const MEMORY: f64 = 0.5;

/// How many points and joints share each body. Each gets that part of its mass, which keeps their sum stable.
pub(super) fn sharers(work: &Substeps) -> Vec<f64> {
    let mut counts = vec![0.0; work.twists.len()];
    let joined = work.joints.iter().flat_map(|joint| work.model.linkages[joint.index].bodies);
    work.contacts
        .iter()
        .flat_map(|contact| contact.normal.bodies)
        .chain(joined)
        .for_each(|body| counts[body] += 1.0);
    counts
}

pub(super) fn substep(work: &mut Substeps, sharers: &[f64]) {
    let h = work.h;
    let impact_speed = f64::from(work.model.impact_speed());
    let mass = |handle: &Handle| {
        1.0 / (sharers[handle.bodies[0]] * handle.mobilities[0]
            + sharers[handle.bodies[1]] * handle.mobilities[1])
    };
    work.contacts.iter_mut().for_each(|contact| contact.start_substep(&work.twists));
    let is_due = |contact: &super::contact::Contact| {
        contact.approach < -impact_speed
            && contact.gap(&work.moved, work.elapsed) + h * contact.approach < 0.0
    };
    let mut impacts: Vec<_> = work.contacts.iter_mut().filter(|contact| is_due(contact)).collect();
    for _ in 0..super::IMPACT_PASSES {
        impacts.iter_mut().for_each(|contact| contact.collide(impact_speed, &mut work.twists));
    }

    // Every force is from the same state, as in any explicit step.
    let before: Vec<DTwist> = work.twists.clone();
    for contact in &mut work.contacts {
        let depth = -contact.gap(&work.moved, work.elapsed);
        let slip = contact.slip(&work.moved, work.elapsed);
        if depth <= 0.0 || contact.pressed > 0.0 {
            contact.integral = 0.0;
            contact.give_way(slip);
            continue;
        }
        contact.integral = MEMORY * contact.integral + depth;
        let push =
            (PROPORTIONAL * depth + INTEGRAL * contact.integral) / h - DERIVATIVE * contact.parting(&before);
        contact.press(mass(&contact.normal) * push, &mut work.twists);
        // Friction is a spring to an anchor, which is dragged along once the spring passes Coulomb's limit.
        let across = mass(&contact.across[0]).min(mass(&contact.across[1]));
        let spring = across * PROPORTIONAL / h * slip;
        contact.give_way(slip * (1.0 - contact.friction * contact.pressed / spring.length()).max(0.0));
        contact.rub(-spring - across * DERIVATIVE * contact.slipping(&before), &mut work.twists);
    }
    work.update_joint_rows();
    for joint in &mut work.joints {
        for row in joint.rows.clone() {
            let rate = row.handle.rate(&before);
            let mass = mass(&row.handle);
            let restoring = |error: f64, rate: f64| -mass * (PROPORTIONAL * error / h + DERIVATIVE * rate);
            let impulse = match row.law {
                Law::Lock => restoring(row.error, rate),
                // Fully damped on the way in, so that a limit stops a body and does not throw it back.
                Law::Limit { .. } if row.error < 0.0 => {
                    (restoring(row.error, rate) - mass * (1.0 - DERIVATIVE) * rate).max(0.0)
                }
                Law::Limit { .. } => 0.0,
                Law::Spring { stiffness, damping } => {
                    spring_impulse(&row, (stiffness, damping), row.error + h * rate, rate, h)
                }
                Law::Drive { speed, strength, .. } => {
                    let most = strength * h;
                    let lag = joint.lag(&row);
                    let farthest = most * h / (mass * PROPORTIONAL);
                    *lag = (*lag + h * (rate - speed)).clamp(-farthest, farthest);
                    restoring(*lag, rate - speed).clamp(-most, most)
                }
            };
            joint.push(&row, impulse, &mut work.twists);
        }
    }
    work.apply_forces();
    work.advance();
}
