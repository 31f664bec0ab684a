//! Müller, Macklin, Chentanez, Jeschke and Kim, "Detailed rigid body simulation with extended position based
//! dynamics" (2020).
//!
//! A substep of `h` seconds moves the bodies freely, and then projects each constraint `C` once. A correction
//! of position is kept as the impulse that would make it, `λ = −C / (h w)`, where `w` is the row's mobility.
//! The twists that those impulses give are the `corrections`.

use glam::DQuat;

use super::substep::{Substeps, spring_impulse};
use crate::rigid::rows::{DTwist, Law};

pub(super) const SUBSTEPS: u32 = 16;

pub(super) fn substep(work: &mut Substeps) {
    work.contacts.iter_mut().for_each(|contact| contact.start_substep(&work.twists));
    work.apply_forces();
    work.advance();

    let mut corrections: Vec<DTwist> = vec![Default::default(); work.twists.len()];
    solve_joints(work, &mut corrections);
    solve_contacts(work, &mut corrections);
    for &body in &work.free {
        let solver_body = &mut work.solver_bodies[body];
        let displacement = work.h * corrections[body];
        solver_body.centre += displacement.linear;
        solver_body.rotation =
            (DQuat::from_scaled_axis(displacement.angular) * solver_body.rotation).normalize();
        work.moved[body] = work.moved[body] + displacement;
        work.twists[body] = work.twists[body] + corrections[body];
    }
    for joint in &mut work.joints {
        for row in joint.rows.clone() {
            if let Law::Drive { speed, .. } = row.law {
                *joint.lag(&row) += work.h * (row.axis.rate(&work.twists) - speed);
            }
        }
    }

    // The velocity pass gives bounce, and takes back the speed that pushing bodies apart has given them.
    let impact_speed = f64::from(work.model.impact_speed());
    for pair in work.contacts.chunk_by_mut(|a, b| a.normal.bodies == b.normal.bodies) {
        let is_impact =
            pair.iter().any(|contact| contact.normal_impulse > 0.0 && contact.approach < -impact_speed);
        let mut touching: Vec<_> = pair.iter_mut().filter(|contact| contact.normal_impulse > 0.0).collect();
        for _ in 0..if is_impact { super::IMPACT_PASSES } else { 1 } {
            touching.iter_mut().for_each(|contact| contact.resolve_impact(impact_speed, &mut work.twists));
        }
        touching.iter().for_each(|contact| contact.resist_rolling(&mut work.twists));
    }
}

fn solve_joints(work: &mut Substeps, corrections: &mut [DTwist]) {
    work.update_joint_rows();
    let h = work.h;
    for joint in &mut work.joints {
        for row in joint.rows.clone() {
            let corrected_rate = row.axis.rate(corrections);
            let mobility = row.axis.mobility();
            let error = row.error + h * corrected_rate;
            let rate = row.axis.rate(&work.twists) + corrected_rate;
            let impulse = match row.law {
                Law::Lock => -error / (h * mobility),
                Law::Limit { .. } => -error.min(0.0) / (h * mobility),
                Law::Spring { stiffness, damping } => {
                    spring_impulse(&row, stiffness, damping, error, rate, h)
                }
                Law::Drive { speed, strength, .. } => {
                    let behind = *joint.lag(&row) + h * (rate - speed);
                    let impulse = (-behind / (h * mobility)).clamp(-strength * h, strength * h);
                    *joint.lag(&row) -= behind + impulse * h * mobility;
                    impulse
                }
            };
            joint.apply_impulse(&row, impulse, corrections);
        }
    }
    // The way back makes the sweep symmetric.
    for joint in work.joints.iter_mut().rev().filter(|_| work.model.has_branches) {
        for row in joint.rows.clone().iter().filter(|row| row.law == Law::Lock) {
            let error = row.error + h * row.axis.rate(corrections);
            joint.apply_impulse(row, -error / (h * row.axis.mobility()), corrections);
        }
    }
}

fn solve_contacts(work: &mut Substeps, corrections: &mut [DTwist]) {
    let h = work.h;
    for pair in work.contacts.chunk_by_mut(|a, b| a.normal.bodies == b.normal.bodies) {
        // One pass would leave the load on the first point of a flat face.
        for _ in 0..if pair.len() > 1 { 2 } else { 1 } {
            for contact in pair.iter_mut() {
                let gap = contact.gap(&work.moved, work.elapsed) + h * contact.normal.rate(corrections);
                let gap = contact.give_way(gap, h);
                if gap < 0.0 || contact.normal_impulse > 0.0 {
                    contact.add_normal_impulse(-gap / (h * contact.normal.mobility()), corrections);
                }
            }
        }
        for contact in pair {
            let slip = contact.slip(&work.moved, work.elapsed) + h * contact.sliding(corrections);
            let excess = if contact.normal_impulse > 0.0 {
                contact.add_friction_impulse(-slip / (h * contact.tangent_mobility()), corrections)
            } else {
                1.0
            };
            contact.drag_anchor(excess * slip);
        }
    }
}
