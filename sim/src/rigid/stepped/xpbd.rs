//! Müller, Macklin, Chentanez, Jeschke and Kim, "Detailed rigid body simulation with extended position based
//! dynamics" (2020). A correction of position over a substep is kept as the impulse that would make it.

use glam::DQuat;

use super::substep::{Substeps, spring_impulse};
use crate::rigid::rows::{DTwist, Law};

pub(super) const SUBSTEPS: u32 = 16;

pub(super) fn substep(work: &mut Substeps) {
    work.contacts.iter_mut().for_each(|contact| contact.start_substep(&work.twists));
    work.apply_forces();
    work.advance();

    let mut kicks: Vec<DTwist> = vec![Default::default(); work.twists.len()];
    solve_joints(work, &mut kicks);
    solve_contacts(work, &mut kicks);
    for &body in &work.free {
        let mover = &mut work.movers[body];
        let [shift, turn] = kicks[body].map(|kick| work.h * kick);
        mover.centre += shift;
        mover.rotation = (DQuat::from_scaled_axis(turn) * mover.rotation).normalize();
        work.moved[body] = [work.moved[body][0] + shift, work.moved[body][1] + turn];
        work.twists[body] = [0, 1].map(|part| work.twists[body][part] + kicks[body][part]);
    }
    for joint in &mut work.joints {
        for row in joint.rows.clone() {
            if let Law::Drive { speed, .. } = row.law {
                *joint.lag(&row) += work.h * (row.handle.rate(&work.twists) - speed);
            }
        }
    }

    // The velocity pass gives bounce, and takes back the speed that pushing bodies apart has given them.
    let impact_speed = f64::from(work.model.impact_speed());
    for pair in work.contacts.chunk_by_mut(|a, b| a.normal.bodies == b.normal.bodies) {
        let is_impact = pair.iter().any(|contact| contact.pressed > 0.0 && contact.approach < -impact_speed);
        let mut touching: Vec<_> = pair.iter_mut().filter(|contact| contact.pressed > 0.0).collect();
        for _ in 0..if is_impact { super::IMPACT_PASSES } else { 1 } {
            touching.iter_mut().for_each(|contact| contact.collide(impact_speed, &mut work.twists));
        }
    }
}

fn solve_joints(work: &mut Substeps, kicks: &mut [DTwist]) {
    work.update_joint_rows();
    let h = work.h;
    for joint in &mut work.joints {
        for row in joint.rows.clone() {
            let kicked = row.handle.rate(kicks);
            let mobility = row.handle.mobility();
            let error = row.error + h * kicked;
            let rate = row.handle.rate(&work.twists) + kicked;
            let impulse = match row.law {
                Law::Lock => -error / (h * mobility),
                Law::Limit { .. } => -error.min(0.0) / (h * mobility),
                Law::Spring { stiffness, damping } => {
                    spring_impulse(&row, (stiffness, damping), error, rate, h)
                }
                Law::Drive { speed, strength, .. } => {
                    let behind = *joint.lag(&row) + h * (rate - speed);
                    let impulse = (-behind / (h * mobility)).clamp(-strength * h, strength * h);
                    *joint.lag(&row) -= behind + impulse * h * mobility;
                    impulse
                }
            };
            joint.push(&row, impulse, kicks);
        }
    }
    // The way back makes the sweep symmetric.
    for joint in work.joints.iter_mut().rev().filter(|_| work.model.has_branches) {
        for row in joint.rows.clone().iter().filter(|row| row.law == Law::Lock) {
            let error = row.error + h * row.handle.rate(kicks);
            joint.push(row, -error / (h * row.handle.mobility()), kicks);
        }
    }
}

fn solve_contacts(work: &mut Substeps, kicks: &mut [DTwist]) {
    let h = work.h;
    for pair in work.contacts.chunk_by_mut(|a, b| a.normal.bodies == b.normal.bodies) {
        // One pass would leave the load on the first point of a flat face.
        for _ in 0..if pair.len() > 1 { 2 } else { 1 } {
            for contact in pair.iter_mut() {
                let gap = contact.gap(&work.moved, work.elapsed) + h * contact.normal.rate(kicks);
                if gap < 0.0 || contact.pressed > 0.0 {
                    contact.press(-gap / (h * contact.normal.mobility()), kicks);
                }
            }
        }
        for contact in pair {
            let slip = contact.slip(&work.moved, work.elapsed) + h * contact.sliding(kicks);
            let excess = if contact.pressed > 0.0 {
                contact.rub(-slip / (h * contact.mobility_across()), kicks)
            } else {
                1.0
            };
            contact.give_way(excess * slip);
        }
    }
}
