//! The `impulse` method outside crowds. Bodies that can reach each other within a step form a group, which takes its
//! own substeps. All of a group's contacts and joints are solved together as an [`Island`], so mass ratios do no harm.

mod impacts;
mod pace;
mod rattle;
mod split;

use glam::DVec3;

use super::Stepped;
use super::contact::CachedContact;
use crate::rigid::Coordinate;
use crate::rigid::attached_joint::JointState;
use crate::rigid::collision::{DPose, ManifoldPoint};
use crate::rigid::engine::{BodyMass, Engine, Mode, Model};
use crate::rigid::groups::{Group, MARGIN, REBOUND, Sighting, find_groups};
use crate::rigid::island::{End, Island};
use crate::rigid::rows::{DTwist, Jacobian, Row, SolverBody};
use crate::rigid::touch::Touch;

/// In sizes: a gap that counts as closed, and an overlap that is left as it is.
const SLOP: f64 = 2e-5;
/// The last force of each coordinate's two limits, its friction and its motor, as a guess of the next.
pub(super) type RowForces = [[f64; 4]; Coordinate::COUNT];

/// One group's work in one step. Lists by body end with the world.
struct Stepper<'a> {
    model: &'a Model,
    masses: &'a [BodyMass],
    solver_bodies: &'a mut [SolverBody],
    states: &'a [JointState],
    row_forces: &'a mut [RowForces],
    group: &'a Group,
    gravity: DVec3,
    /// The speed that a failed try at this substep came to, or else 0.
    unforeseen_speed: f64,
    /// As of the last substep, in the order of their pairs.
    contacts: Vec<CachedContact>,
    /// Where its bodies were struck in this step.
    blows: Vec<CachedContact>,
    /// The sum of the impulses of each of the group's joints.
    joint_impulses: Vec<Jacobian>,
}

impl Stepped {
    /// Returns the pairs of bodies that must sleep together.
    pub(super) fn step_groups(
        &mut self,
        model: &Model,
        dt: f64,
        gravity: DVec3,
        held: &[usize],
        states: &mut [JointState],
    ) -> Vec<[usize; 2]> {
        let mut pairs = Vec::new();
        let sighting = |body: usize| {
            let mode = self.persistent.modes[body];
            (mode != Mode::Absent).then(|| Sighting {
                bounds: model.colliders.bounds(body, self.place(body)),
                speed: self.speed(model, body),
                is_free: mode == Mode::Free,
            })
        };
        let sightings: Vec<_> = (0..model.bodies.len()).map(sighting).collect();
        let groups = find_groups(model, &sightings, states, dt, gravity.length());
        let earlier = self.share_contacts(&groups);
        for (group, contacts) in groups.into_iter().zip(earlier) {
            let is_stirred = group.members.iter().any(|&body| self.is_awake(body))
                || group.neighbours.iter().any(|&body| self.speed(model, body) > 0.0);
            if !is_stirred {
                self.persistent.contacts.extend(contacts);
                continue;
            }
            for &body in &group.members {
                if !self.is_awake(body) {
                    self.wake(body);
                }
            }
            pairs.extend(group.members.iter().chain(&group.neighbours).map(|&body| [group.members[0], body]));

            let persistent = &mut self.persistent;
            let starts: Vec<_> =
                group.neighbours.iter().map(|&body| persistent.solver_bodies[body]).collect();
            let mut stepper = Stepper {
                model,
                masses: &persistent.masses,
                solver_bodies: &mut persistent.solver_bodies,
                states,
                row_forces: &mut persistent.row_forces,
                group: &group,
                gravity,
                contacts,
                unforeseen_speed: 0.0,
                blows: Vec::new(),
                joint_impulses: vec![Jacobian::default(); group.joints.len()],
            };
            stepper.step(dt, self.substeps);
            let Stepper { contacts, mut blows, joint_impulses, .. } = stepper;

            let pressing: Vec<_> = contacts.iter().filter(|old| old.presses).map(|old| old.pair).collect();
            blows.retain(|blow| pressing.binary_search(&blow.pair).is_err());
            persistent.contacts.extend(contacts.into_iter().chain(blows));
            for (&joint, Jacobian([_, on_second])) in group.joints.iter().zip(joint_impulses) {
                states[joint].force = (on_second.force / dt).as_vec3();
                states[joint].torque = (on_second.torque / dt).as_vec3();
            }
            // The next group must find them where the step began.
            for (&body, start) in group.neighbours.iter().zip(starts) {
                persistent.solver_bodies[body] = start;
            }
        }
        for &body in held {
            let solver_body = &mut self.persistent.solver_bodies[body];
            *solver_body = solver_body.drifted(&model.inertias[body], dt, false);
        }
        self.persistent.contacts.sort_by_key(|contact| contact.pair);
        pairs
    }

    /// Takes out the cached contacts, each for the group of one of its bodies.
    fn share_contacts(&mut self, groups: &[Group]) -> Vec<Vec<CachedContact>> {
        let mut owners = vec![None; self.persistent.modes.len()];
        for (number, group) in groups.iter().enumerate() {
            group.members.iter().for_each(|&body| owners[body] = Some(number));
        }
        let mut shares = vec![Vec::new(); groups.len()];
        for contact in self.persistent.contacts.drain(..) {
            if let Some(owner) = contact.pair.iter().find_map(|&body| *owners.get(body)?) {
                shares[owner].push(contact);
            }
        }
        shares
    }
}

impl Stepper<'_> {
    fn step(&mut self, dt: f64, least_substeps: u32) {
        let mut left = dt;
        while left > 0.0 && self.top_speed().is_finite() {
            let longest = self.longest_substep(dt, least_substeps);
            let touches = self.find_contacts(longest.min(left), dt - left);
            let window = self.impact_window(longest);
            let mut wanted = longest;
            if self.resolve_impacts(&touches, window) {
                wanted = wanted.min(self.longest_substep(dt, least_substeps));
            }
            wanted = wanted.min(self.time_to_impact(&touches).max(0.5 * window));
            let h = left / pace::count(left / wanted);
            if self.try_substep(h, &touches) {
                left -= h;
            }
        }
    }

    /// The contacts that a substep of `h` may close, `elapsed` seconds into the step.
    fn find_contacts(&self, h: f64, elapsed: f64) -> Vec<Touch> {
        let Self { model, group, .. } = self;
        let count = model.bodies.len();
        if group.is_alone() && model.colliders.walls.is_empty() {
            return Vec::new();
        }
        let mut places = vec![None; count];
        for &body in group.members.iter().chain(&group.neighbours) {
            places[body] = Some(DPose::of(&self.solver_bodies[body], &self.masses[body].inertia));
        }
        let margin = h * self.foreseen_speed(h);
        let points = model.colliders.find_contacts(&places, &vec![margin; count], true, |pair| {
            let is_joined = model.colliders.is_joined(pair, |joint| self.states[joint].is_active);
            (pair.iter().any(|&body| self.group.member(body).is_some()) && !is_joined).then_some(margin)
        });
        let touch = |mut point: ManifoldPoint| {
            // A collider that deforms has the shape that it began the step with.
            point.gap += elapsed * point.deformation_velocity.dot(point.normal);
            Touch::new(model, point, self.solver_bodies)
        };
        points.into_iter().map(touch).collect()
    }

    /// The most that a substep of `h` should bring two surfaces together at.
    fn foreseen_speed(&self, h: f64) -> f64 {
        MARGIN * f64::from(self.model.size) / h + REBOUND * self.top_speed() + h * self.gravity.length()
    }

    fn set_twists(&mut self, twists: Vec<DTwist>) {
        for (&body, twist) in self.group.members.iter().zip(twists) {
            self.solver_bodies[body].twist = twist;
        }
    }

    fn ends(&self, bodies: [usize; 2]) -> [End; 2] {
        bodies.map(|body| {
            self.group.member(body).map_or(End::Driven(self.solver_bodies[body].twist), End::Member)
        })
    }

    fn slop(&self) -> f64 {
        SLOP * f64::from(self.model.size)
    }

    /// The velocity that gravity gives a member in `seconds`.
    fn kick(&self, body: usize, seconds: f64) -> DVec3 {
        let kick = seconds * f64::from(self.masses[body].feels_gravity) * self.gravity;
        if self.model.is_flat { kick.with_z(0.0) } else { kick }
    }

    /// An island of the members as they are, with no rows yet. Gravity acts on it for `seconds`.
    fn island(&self, seconds: f64) -> Island {
        let mut island = Island::new(self.model.is_flat);
        for &body in &self.group.members {
            island.add_member(
                body,
                &self.masses[body].inertia,
                &self.solver_bodies[body],
                self.kick(body, seconds),
            );
        }
        island
    }

    /// The rows of the group's joints, each with its joint's place in the group.
    fn joint_rows(&self, solver_body: impl Fn(usize) -> SolverBody) -> Vec<(usize, Row)> {
        let mut all = Vec::new();
        let mut rows = Vec::new();
        for (place, &joint) in self.group.joints.iter().enumerate() {
            let attached = &self.model.attached_joints[joint];
            attached
                .kinematics(attached.bodies.map(&solver_body).each_ref())
                .rows(&self.states[joint], &mut rows);
            all.extend(rows.iter().map(|&row| (place, row)));
        }
        all
    }

    fn note_joint_impulse(&mut self, place: usize, row: &Row, impulse: f64) {
        self.joint_impulses[place] = self.joint_impulses[place].plus(impulse, &row.raw_jacobian);
    }
}
