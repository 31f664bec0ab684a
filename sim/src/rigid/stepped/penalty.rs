//! Drumwright, "A fast and stable penalty method for rigid body simulation" (2008): resting contact by a
//! proportional, integral and derivative force at every point, and impacts by impulses.
//!
//! In a substep of `h` seconds, a point at the depth `d` gets the impulse `λ = m (kₚ (d + S) / h − k_d u)`. `u` is the
//! speed at which the bodies part, and `m` the point's share of the effective mass. The integral `S = ∫ d dt / τ` comes
//! to bear the whole load, so that bodies rest at no depth.

use super::substep::{Substeps, spring_impulse};
use crate::rigid::rows::{ConstraintAxis, DTwist, Law};

pub(super) const SUBSTEPS: u32 = 48;
/// The gains, for a mass and a substep of one. Explicit steps are stable while the first and twice the
/// second, times the three rows of a point, stay under 4.
const PROPORTIONAL: f64 = 0.4;
const DERIVATIVE: f64 = 0.35;
/// `τ`, in seconds at the reference size. The integral lags, so a faster one would feed the swaying of a stack.
const INTEGRAL_TIME: f64 = 0.6;

/// Mass splitting: how many share each body. Each gets that part of its mass, which keeps their sum stable.
pub(super) struct SplitCounts {
    /// Points and joints.
    for_contacts: Vec<f64>,
    /// Joints alone. A stiffness that changed as points come and go would pump energy into a stretched joint.
    for_joints: Vec<f64>,
}

pub(super) fn split_counts(work: &Substeps) -> SplitCounts {
    let mut for_joints = vec![0.0; work.twists.len()];
    let joined = work.joints.iter().flat_map(|joint| work.model.attached_joints[joint.index].bodies);
    joined.for_each(|body| for_joints[body] += 1.0);
    let mut for_contacts = for_joints.clone();
    work.contacts.iter().flat_map(|contact| contact.normal.bodies).for_each(|body| for_contacts[body] += 1.0);
    SplitCounts { for_contacts, for_joints }
}

/// The points of a pair share one integral, of the mean depth of those that press. So it cannot tilt them.
fn integrate_depths(work: &mut Substeps) {
    let share = work.h / (INTEGRAL_TIME * f64::from(work.model.time_scale()));
    for pair in work.contacts.chunk_by_mut(|a, b| a.normal.bodies == b.normal.bodies) {
        let integral = pair.iter().map(|contact| contact.integral).fold(0.0, f64::max);
        let depths = pair.iter().map(|contact| -contact.gap(&work.moved, work.elapsed));
        let pressing = depths.filter(|depth| depth + integral > 0.0);
        let (count, sum) = pressing.fold((0.0, 0.0), |(count, sum), depth| (count + 1.0, sum + depth));
        let integral = if count > 0.0 { (integral + share * sum / count).max(0.0) } else { 0.0 };
        pair.iter_mut().for_each(|contact| contact.integral = integral);
    }
}

pub(super) fn substep(work: &mut Substeps, split_counts: &SplitCounts) {
    let h = work.h;
    let impact_speed = f64::from(work.model.impact_speed());
    let split_mass = |axis: &ConstraintAxis, counts: &[f64]| {
        1.0 / (counts[axis.bodies[0]] * axis.mobilities[0] + counts[axis.bodies[1]] * axis.mobilities[1])
    };
    let mass = |axis: &ConstraintAxis| split_mass(axis, &split_counts.for_contacts);
    work.contacts.iter_mut().for_each(|contact| contact.start_substep(&work.twists));
    let is_due = |contact: &super::contact::Contact| {
        contact.approach < -impact_speed
            && contact.gap(&work.moved, work.elapsed) + h * contact.approach < 0.0
    };
    let mut impacts: Vec<_> = work.contacts.iter_mut().filter(|contact| is_due(contact)).collect();
    for _ in 0..super::IMPACT_PASSES {
        impacts.iter_mut().for_each(|contact| contact.resolve_impact(impact_speed, &mut work.twists));
    }

    integrate_depths(work);

    // Every force is from the same state, as in any explicit step.
    let before: Vec<DTwist> = work.twists.clone();
    for contact in &mut work.contacts {
        let depth = contact.integral - contact.gap(&work.moved, work.elapsed);
        let slip = contact.slip(&work.moved, work.elapsed);
        if depth <= 0.0 || contact.normal_impulse > 0.0 {
            contact.drag_anchor(slip);
            continue;
        }
        let push = PROPORTIONAL * depth / h - DERIVATIVE * contact.separation_speed(&before);
        contact.add_normal_impulse(mass(&contact.normal) * push, &mut work.twists);
        // Friction is a spring to an anchor, which is dragged along once the spring passes Coulomb's limit.
        let tangent_mass = mass(&contact.tangents[0]).min(mass(&contact.tangents[1]));
        let spring = tangent_mass * PROPORTIONAL / h * slip;
        contact
            .drag_anchor(slip * (1.0 - contact.friction * contact.normal_impulse / spring.length()).max(0.0));
        contact.add_friction_impulse(
            -spring - tangent_mass * DERIVATIVE * contact.slip_velocity(&before),
            &mut work.twists,
        );
        contact.resist_rolling(&mut work.twists);
    }
    work.update_joint_rows();
    for joint in &mut work.joints {
        for row in joint.rows.clone() {
            let rate = row.axis.rate(&before);
            let mass = split_mass(&row.axis, &split_counts.for_joints);
            let restoring = |error: f64, rate: f64| -mass * (PROPORTIONAL * error / h + DERIVATIVE * rate);
            let impulse = match row.law {
                Law::Lock => restoring(row.error, rate),
                // Fully damped on the way in, so that a limit stops a body and does not throw it back.
                Law::Limit { .. } if row.error < 0.0 => {
                    (restoring(row.error, rate) - mass * (1.0 - DERIVATIVE) * rate).max(0.0)
                }
                Law::Limit { .. } => 0.0,
                Law::Spring { stiffness, damping } => {
                    spring_impulse(&row, stiffness, damping, row.error + h * rate, rate, h)
                }
                Law::Drive { speed, strength, .. } => {
                    let most = strength * h;
                    let lag = joint.lag(&row);
                    let farthest = most * h / (mass * PROPORTIONAL);
                    *lag = (*lag + h * (rate - speed)).clamp(-farthest, farthest);
                    restoring(*lag, rate - speed).clamp(-most, most)
                }
            };
            joint.apply_impulse(&row, impulse, &mut work.twists);
        }
    }
    work.apply_forces();
    work.advance();
}
