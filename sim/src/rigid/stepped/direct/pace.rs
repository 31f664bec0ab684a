//! How long a group's substeps may be, by its speeds, its thinnest part, its loads and its springs.

use glam::DVec3;

use super::Stepper;
use crate::rigid::rows::Law;

/// The most substeps in a step for the sake of travel. Past that, contacts that look ahead must do.
const MOST_FOR_TRAVEL: f64 = 256.0;
/// The most for the sake of turning, or of swaying under a load.
const MOST_FOR_TURNING: f64 = 32.0;
/// The most for the sake of a spring, which is stable at any length.
const MOST_FOR_SPRINGS: f64 = 8.0;
/// In radians: how far a body may turn in a substep.
const TURN: f64 = 0.1;
/// In radians of its phase: how far a body's sway under its load, or a spring's swing, may get in a substep.
const SWAY_PHASE: f64 = 0.7;
const SPRING_PHASE: f64 = 0.1;
/// However thin it is, a convex body may move this share of its reach in a substep.
const LEAST_STRIDE: f64 = 0.1;
/// Rounding adds no substep.
const SLACK: f64 = 1e-6;

/// The whole number of substeps for a time that is `ratio` times the longest.
pub(super) fn count(ratio: f64) -> f64 {
    (ratio - SLACK).ceil().max(1.0)
}

impl Stepper<'_> {
    fn involved(&self) -> impl Iterator<Item = usize> {
        self.group.members.iter().chain(&self.group.neighbours).copied()
    }

    /// A bound on the speed of any point of the group or its neighbours. It is not finite if one has blown up.
    pub(super) fn top_speed(&self) -> f64 {
        let speed = |body: usize| {
            self.solver_bodies[body].surface_speed(&self.masses[body].inertia)
                + self.model.colliders.deformation_speed(body)
        };
        self.involved()
            .map(speed)
            .fold(self.unforeseen_speed, |a, b| std::cmp::max_by(a, b, |a, b| a.abs().total_cmp(&b.abs())))
    }

    pub(super) fn longest_substep(&self, dt: f64, least_substeps: u32) -> f64 {
        let Self { model, group, .. } = self;
        let mut substeps = f64::from(least_substeps);
        let mut ask = |rate: f64, most: f64| substeps = substeps.max((dt * rate).min(most));
        if !group.is_alone() {
            let stride = |&body: &usize| {
                let thinness = f64::from(model.colliders.shapes[body].ccd_thickness());
                let of_convex = thinness.max(LEAST_STRIDE * f64::from(self.masses[body].inertia.reach));
                model.colliders.stride(body).unwrap_or(of_convex)
            };
            ask(
                self.top_speed() / group.members.iter().map(stride).fold(f64::INFINITY, f64::min),
                MOST_FOR_TRAVEL,
            );
        }
        if !group.is_alone() || !group.joints.is_empty() || !model.colliders.walls.is_empty() {
            for body in self.involved() {
                ask(self.solver_bodies[body].twist.angular.length() / TURN, MOST_FOR_TURNING);
            }
        }
        ask(self.sway_frequency() / SWAY_PHASE, MOST_FOR_TURNING);
        for (_, row) in self.joint_rows(|body| self.solver_bodies[body]) {
            if let Law::Spring { stiffness, .. } = row.law {
                ask((stiffness * row.axis.mobility()).sqrt() / SPRING_PHASE, MOST_FOR_SPRINGS);
            }
        }
        dt / count(substeps)
    }

    /// In rad/s. A force `F` at a lever `r` turns a body back like a spring, so that `ω² = Σ F r / I` about each axis.
    /// A light link between heavy loads sways fastest.
    fn sway_frequency(&self) -> f64 {
        let mut stiffnesses = vec![DVec3::ZERO; self.group.members.len()];
        let mut load = |body: usize, lever: DVec3, force: f64| {
            if let Some(member) = self.group.member(body) {
                let lever = self.masses[body].inertia.axes.as_dquat().normalize().inverse() * lever;
                stiffnesses[member] += force * (lever.length_squared() - lever * lever).abs().map(f64::sqrt);
            }
        };
        for contact in self.contacts.iter().filter(|contact| contact.presses) {
            for body in contact.pair.into_iter().filter(|&body| body < self.masses.len()) {
                let solver_body = &self.solver_bodies[body];
                load(
                    body,
                    solver_body.rotation.inverse() * (contact.point - solver_body.centre),
                    contact.force.length(),
                );
            }
        }
        for &joint in &self.group.joints {
            let attached = &self.model.attached_joints[joint];
            for (body, frame) in attached.bodies.into_iter().zip(attached.frames) {
                load(body, frame.anchor, self.states[joint].force.length().into());
            }
        }
        let squared = |(&body, stiffness): (&usize, DVec3)| {
            (stiffness / self.masses[body].inertia.moments.as_dvec3()).max_element()
        };
        self.group.members.iter().zip(stiffnesses).map(squared).fold(0.0, f64::max).sqrt()
    }
}
