//! Finds the bodies that a fluid's impulses reach in a step, and sorts them into islands.

use glam::Vec3;

use super::Island;
use super::builder::Builder;
use crate::geometry::Pose;
use crate::rigid::Bodies;
use crate::rigid::collision::{DPose, ManifoldPoint};
use crate::rigid::engine::Mode;
use crate::rigid::rows::{DTwist, SolverBody};
use crate::sets::Sets;

/// Contacts that would make an island larger than this are left to the contact method.
const MOST_MEMBERS: usize = 64;
/// Contacts that would bring in more dry bodies than this, in all, are left to the contact method too.
const MOST_DRY: usize = 256;

/// A free body that a fluid pushes.
#[derive(Clone, Copy)]
pub struct CoupledBody {
    pub body: usize,
    pub contacts: IslandContacts,
}

/// Which of a body's contacts its island holds, from the fewest up. The contact method has the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum IslandContacts {
    None,
    /// Those with bodies that are not free. It suits bodies smaller than a cell, since there may be thousands.
    WithFixed,
    All,
}

impl Bodies {
    /// The islands of `coupled_bodies` for a step of `dt`, in which held bodies go to their `targets`. Bodies within
    /// `slack` metres of where they are heading count as touching. With no slack, the islands hold joints alone.
    pub(crate) fn islands(
        &self,
        coupled_bodies: &[CoupledBody],
        dt: f32,
        gravity: Vec3,
        targets: &[Pose],
        slack: Option<f32>,
    ) -> Vec<Island> {
        let count = self.model.bodies.len();
        let solver_body = |body: usize| {
            let mut solver_body = self.solver_body(body);
            if self.persistent.modes.get(body) == Some(&Mode::Held) {
                let from = self.engine.state(body).pose;
                let to = targets[body];
                let shift =
                    to.apply(self.model.inertias[body].centre) - from.apply(self.model.inertias[body].centre);
                solver_body.twist =
                    DTwist { linear: (shift / dt).as_dvec3(), angular: (from.turn_to(to) / dt).as_dvec3() };
            }
            solver_body
        };
        let solver_bodies: Vec<SolverBody> = (0..=count).map(solver_body).collect();
        let (members, touches) =
            self.flood_from(coupled_bodies, &solver_bodies, dt.into(), slack.map(f64::from));

        let mut sets = Sets::new(count);
        let mut sizes = vec![1; count];
        let joints = self.active_joints().map(|joint| (self.model.attached_joints[joint].bodies, usize::MAX));
        for ([a, b], most) in joints.chain(touches.iter().map(|touch| (touch.bodies, MOST_MEMBERS))) {
            if self.is_free(a) && self.is_free(b) {
                let a = sets.find(a);
                let b = sets.find(b);
                if a != b && sizes[a] + sizes[b] <= most {
                    sizes[a.min(b)] = sizes[a] + sizes[b];
                    sets.join(a, b);
                }
            }
        }
        let mut builder = Builder {
            bodies: self,
            dt: dt.into(),
            solver_bodies,
            places: vec![None; count + 1],
            islands: Vec::new(),
        };
        let mut numbers = vec![None; count];
        for (order, &body) in members.iter().enumerate() {
            let number = &mut numbers[sets.find(body)];
            // Coupled bodies come first, so a set that has no island by its first dry body needs none.
            if number.is_none() && order < coupled_bodies.len() {
                *number = Some(builder.islands.len());
                builder.islands.push(Island::new(self.model.is_flat));
            }
        }
        let mut sorted = members;
        sorted.sort_unstable();
        for body in sorted {
            if let Some(island) = numbers[sets.find(body)] {
                builder.add_member(island, body, gravity);
            }
        }
        self.active_joints().for_each(|joint| builder.add_joint(joint));
        touches.iter().for_each(|touch| builder.add_contact(touch));
        builder.islands
    }

    fn active_joints(&self) -> impl Iterator<Item = usize> {
        (0..self.model.attached_joints.len()).filter(|&joint| self.persistent.joints[joint].is_active)
    }

    pub fn is_free(&self, body: usize) -> bool {
        self.persistent.modes.get(body) == Some(&Mode::Free)
    }

    /// The free bodies that joints and contacts lead to, the coupled ones first, and those contacts.
    fn flood_from(
        &self,
        coupled_bodies: &[CoupledBody],
        solver_bodies: &[SolverBody],
        dt: f64,
        slack: Option<f64>,
    ) -> (Vec<usize>, Vec<ManifoldPoint>) {
        let count = self.model.bodies.len();
        let has_contacts = slack.is_some();
        let slack = slack.unwrap_or(0.0);
        let place = |body: usize| self.motion(body).map(|_| DPose::from(self.engine.state(body).pose));
        let places: Vec<_> = (0..count).map(place).collect();
        let reach = |body: usize| {
            let radius = f64::from(self.model.inertias[body].reach);
            let DTwist { linear: velocity, angular: spin } = solver_bodies[body].twist;
            let speed =
                velocity.length() + spin.length() * radius + self.model.colliders.deformation_speed(body);
            (0.5 * slack).min(radius) + dt * speed
        };
        let reaches: Vec<f64> = (0..count).map(reach).collect();
        let mut rounds = vec![None; count];
        let mut held_contacts = vec![IslandContacts::All; count + 1];
        for coupled in coupled_bodies {
            rounds[coupled.body] = Some(0);
            held_contacts[coupled.body] = coupled.contacts;
        }
        let mut members: Vec<usize> = coupled_bodies.iter().map(|coupled| coupled.body).collect();
        let mut touches = Vec::new();
        let mut searched = 0;
        let Self { model, persistent, .. } = self;
        for round in 0.. {
            if searched == members.len() {
                break;
            }
            searched = members.len();
            let margin = |pair @ [first, second]: [usize; 2]| {
                let earliest = pair.iter().filter_map(|&body| *rounds.get(body)?).min();
                let is_left_out = match held_contacts[first].min(held_contacts[second.min(count)]) {
                    IslandContacts::None => true,
                    IslandContacts::WithFixed => pair.iter().all(|&body| self.is_free(body)),
                    IslandContacts::All => false,
                };
                let is_joined = model.colliders.is_joined(pair, |joint| persistent.joints[joint].is_active);
                (earliest == Some(round) && !is_left_out && !is_joined)
                    .then(|| reaches[first] + reaches.get(second).unwrap_or(&slack))
            };
            let found = if has_contacts {
                self.model.colliders.find_contacts(&places, &reaches, true, margin)
            } else {
                Vec::new()
            };
            let has_room = members.len() < coupled_bodies.len() + MOST_DRY;
            let pairs = found.iter().filter(|_| has_room).map(|touch| touch.bodies);
            let mut pairs: Vec<_> = pairs.collect();
            pairs.extend(self.active_joints().map(|joint| self.model.attached_joints[joint].bodies));
            for [known, new] in pairs.into_iter().flat_map(|[a, b]| [[a, b], [b, a]]) {
                if self.is_free(new)
                    && rounds[new].is_none()
                    && rounds.get(known).is_some_and(Option::is_some)
                {
                    rounds[new] = Some(round + 1);
                    members.push(new);
                }
            }
            touches.extend(found);
        }
        touches
            .retain(|touch| touch.bodies.iter().all(|&body| !self.is_free(body) || rounds[body].is_some()));
        (members, touches)
    }
}
