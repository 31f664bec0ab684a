//! Fills islands with their members' masses, and with the rows of their joints and contacts.

use glam::{DVec3, Vec3};

use super::{Demand, End, Island};
use crate::rigid::Bodies;
use crate::rigid::collision::ManifoldPoint;
use crate::rigid::engine::SAME_POINT;
use crate::rigid::rows::{Law, SolverBody};
use crate::rigid::touch::Touch;

/// An impact bounces once its gap is under this share of a step's travel at the speed of the impact.
const BOUNCE_GAP: f64 = 0.1;
/// It does not bounce if the bodies already part at more than this share of that speed.
const BOUNCE_PARTING: f64 = 0.01;

/// One step's islands while they are built.
pub(super) struct Builder<'a> {
    pub bodies: &'a Bodies,
    pub dt: f64,
    /// One for each body, and then one for the world.
    pub solver_bodies: Vec<SolverBody>,
    /// Each body's island, and its place in that.
    pub places: Vec<Option<(usize, usize)>>,
    pub islands: Vec<Island>,
}

impl Builder<'_> {
    pub fn add_member(&mut self, number: usize, body: usize, gravity: Vec3) {
        let island = &mut self.islands[number];
        let inertia = &self.bodies.model.inertias[body];
        self.places[body] = Some((number, island.members.len()));
        island.add_member(body, inertia, &self.solver_bodies[body], self.dt * gravity.as_dvec3());
    }

    /// The island that a row between two bodies belongs to, if all of them that are free are in one.
    fn island_of(&self, bodies: [usize; 2]) -> Option<usize> {
        let mut numbers = bodies
            .into_iter()
            .filter(|&body| self.bodies.is_free(body))
            .map(|body| self.places[body].map(|(island, _)| island));
        let first = numbers.next()??;
        numbers.all(|other| other == Some(first)).then_some(first)
    }

    fn ends(&self, bodies: [usize; 2]) -> [End; 2] {
        bodies.map(|body| {
            self.places[body]
                .map_or(End::Driven(self.solver_bodies[body].twist), |(_, member)| End::Member(member))
        })
    }

    /// Adds a joint's rows. Errors of position are left to the contact method, which moves the bodies.
    pub fn add_joint(&mut self, joint: usize) {
        let attached = &self.bodies.model.attached_joints[joint];
        let dt = self.dt;
        let mut rows = Vec::new();
        let Some(island) = self.island_of(attached.bodies) else { return };
        let kinematics = attached.kinematics(attached.bodies.map(|body| &self.solver_bodies[body]));
        kinematics.rows(&self.bodies.persistent.joints[joint], &mut rows);
        // A pull turns a body back like a spring, which would be too stiff for the step if the body is light. It gets
        // just enough more inertia (after Tournier et al. 2015).
        let stiffening = 0.5 * dt * dt * f64::from(self.bodies.persistent.joints[joint].force.length());
        for (&body, frame) in attached.bodies.iter().zip(attached.frames) {
            if let Some((_, member)) = self.places[body] {
                self.islands[island].add_inertia(
                    member,
                    stiffening * frame.anchor.length(),
                    self.solver_bodies[body].twist.angular,
                );
            }
        }
        let ends = self.ends(attached.bodies);
        for row in rows {
            let demand = match row.law {
                Law::Lock => Demand::rigid(0.0, Demand::UNBOUNDED),
                Law::Limit { .. } => Demand::rigid(-row.error.max(0.0) / dt, Demand::PUSHING),
                Law::Drive { speed, strength, .. } => Demand::rigid(speed, [-strength * dt, strength * dt]),
                Law::Spring { stiffness, damping } => {
                    // Half implicit: the least that is stable at any stiffness.
                    let drag = 0.5 * dt * stiffness + damping;
                    Demand::soft(-stiffness * row.error / drag, dt * drag)
                }
            };
            self.islands[island].add_joint_row(ends, joint, row.raw_jacobian, demand);
        }
    }

    /// Adds a point's rows, warm-started from the last step's force there.
    pub fn add_contact(&mut self, point: &ManifoldPoint) {
        let model = &self.bodies.model;
        let dt = self.dt;
        let touch = Touch::new(model, *point, &self.solver_bodies);
        let Some(island) = self.island_of(touch.bodies) else { return };
        let cache = &self.bodies.persistent.island_contacts;
        let earlier = cache[cache.partition_point(|old| old.pair < point.bodies)..]
            .iter()
            .take_while(|old| old.pair == point.bodies);
        let old = touch.nearest(earlier, |old| (old.point, old.normal));
        let force = old.filter(|(_, distance)| *distance < SAME_POINT * f64::from(model.size));
        let force = force.map_or(DVec3::ZERO, |(old, _)| old.force);

        // A step that closes a gap stops there. The bounce follows in the next, from the speed before that.
        let approach = touch.approach(&self.solver_bodies);
        let closing_speed = old
            .filter(|(old, _)| old.force != DVec3::ZERO)
            .map_or(approach, |(old, _)| approach.max(old.approach));
        let has_struck = closing_speed > f64::from(model.impact_speed())
            && point.gap < BOUNCE_GAP * closing_speed * dt
            && approach > -BOUNCE_PARTING * closing_speed;
        let bounces = has_struck && touch.bounce > 0.0;
        let parting = if bounces { touch.bounce * closing_speed } else { -point.gap.max(0.0) / dt };

        let ends = self.ends(touch.bodies);
        let island = &mut self.islands[island];
        if let Some(contact) = island.add_contact(ends, &touch, parting, force * dt) {
            island.contacts[contact].approach = if has_struck { 0.0 } else { approach };
        }
    }
}
