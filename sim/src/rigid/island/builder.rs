//! Fills islands with their members' masses, and with the rows of their joints and contacts.

use glam::{DVec3, Vec3};
use rapier3d::na::Matrix6;

use super::{CachedContact, Constraint, Island, Role, SpatialVector};
use crate::rigid::Bodies;
use crate::rigid::collision::ManifoldPoint;
use crate::rigid::engine::{SAME_NORMAL, SAME_POINT};
use crate::rigid::rows::{DTwist, Jacobian, Law, SolverBody};

/// A row is left out if less than this share of its Jacobian acts on motions that the members are free to make.
const LEAST_MOVABLE_SHARE: f64 = 1e-5;
/// An impact bounces once its gap is under this share of a step's travel at the speed of the impact.
const BOUNCE_GAP: f64 = 0.1;
/// It does not bounce if the bodies already part at more than this share of that speed.
const BOUNCE_PARTING: f64 = 0.01;

fn column(linear: DVec3, angular: DVec3) -> SpatialVector {
    SpatialVector::from_iterator(linear.to_array().into_iter().chain(angular.to_array()))
}

fn twist_column(twist: DTwist) -> SpatialVector {
    column(twist.linear, twist.angular)
}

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
        let tensor = inertia.tensor(self.solver_bodies[body].rotation.as_quat());
        let mass = Matrix6::from_fn(|i, j| match (i, j) {
            (3.., 3..) => f64::from(tensor.col(j - 3)[i - 3]),
            _ if i == j => f64::from(inertia.mass),
            _ => 0.0,
        });
        let twist = twist_column(self.solver_bodies[body].twist);
        island.members.push(body);
        island.twists.push(twist);
        island.start_twists.push(twist);
        island.momenta.push(mass * (twist + column(self.dt * gravity.as_dvec3(), DVec3::ZERO)));
        island.masses.push(mass);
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

    /// A rigid row that is after the rate `goal`. One that cannot move anything is left out.
    fn add_row(
        &mut self,
        island: usize,
        bodies: [usize; 2],
        jacobian: Jacobian,
        mut goal: f64,
        bounds: [f64; 2],
        role: Role,
    ) -> Option<&mut Constraint> {
        let island = &mut self.islands[island];
        let mut ends = Vec::new();
        let mut whole = 0.0;
        for (body, gradient) in bodies.into_iter().zip(jacobian.0.map(|part| column(part.force, part.torque)))
        {
            whole += gradient.norm();
            match self.places[body] {
                Some((_, member)) => ends.push((member, island.in_plane(gradient))),
                None => goal -= gradient.dot(&twist_column(self.solver_bodies[body].twist)),
            }
        }
        if ends.iter().map(|(_, gradient)| gradient.norm()).sum::<f64>() <= LEAST_MOVABLE_SHARE * whole {
            return None;
        }
        island.rows.push(Constraint {
            ends,
            goal,
            stiffness: f64::INFINITY,
            bounds,
            multiplier: None,
            impulse: 0.0,
            role,
        });
        island.rows.last_mut()
    }

    /// Adds a joint's rows. Errors of position are left to the contact method, which moves the bodies.
    pub fn add_joint(&mut self, joint: usize) {
        const ANY: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];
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
        for row in rows {
            let mut stiffness = f64::INFINITY;
            let (goal, bounds) = match row.law {
                Law::Lock => (0.0, ANY),
                Law::Limit { .. } => (-row.error.max(0.0) / dt, [0.0, f64::INFINITY]),
                Law::Drive { speed, strength, .. } => (speed, [-strength * dt, strength * dt]),
                Law::Spring { stiffness: spring, damping } => {
                    // Half implicit: the least that is stable at any stiffness.
                    let drag = 0.5 * dt * spring + damping;
                    stiffness = dt * drag;
                    (-spring * row.error / drag, ANY)
                }
            };
            let on_second = row.raw_jacobian.0[1];
            let role = Role::Joint { joint, unit: column(on_second.force, on_second.torque) };
            if let Some(added) = self.add_row(island, attached.bodies, row.raw_jacobian, goal, bounds, role) {
                added.stiffness = stiffness;
            }
        }
    }

    /// Adds a point's normal row and its two friction rows, warm-started from the last step's force there.
    pub fn add_contact(&mut self, touch: &ManifoldPoint) {
        let model = &self.bodies.model;
        let dt = self.dt;
        let bodies = touch.bodies.map(|body| body.min(model.bodies.len()));
        let Some(island) = self.island_of(bodies) else { return };
        let cache = &self.bodies.persistent.island_contacts;
        let same = cache[cache.partition_point(|old| old.pair < touch.bodies)..]
            .iter()
            .take_while(|old| old.pair == touch.bodies)
            .filter(|old| old.normal.dot(touch.normal) > SAME_NORMAL)
            .map(|old| (old, old.point.distance(touch.points[0])));
        let old = same.min_by(|a, b| a.1.total_cmp(&b.1));
        let force = old.filter(|(_, distance)| *distance < SAME_POINT * f64::from(model.size));
        let force = force.map_or(DVec3::ZERO, |(old, _)| old.force);

        let pair = bodies.map(|body| self.solver_bodies[body]);
        let levers = [0, 1].map(|side| touch.points[side] - pair[side].centre);
        let [from, to] = [0, 1].map(|side| pair[side].twist.velocity_at(levers[side]));
        let [first, second] =
            [&model.bodies[bodies[0]], model.bodies.get(bodies[1]).unwrap_or(&model.bodies[bodies[0]])];
        // A step that closes a gap stops there. The bounce follows in the next, from the speed before that.
        let approach = (from - to - touch.deformation_velocity).dot(touch.normal);
        let closing_speed = old
            .filter(|(old, _)| old.force != DVec3::ZERO)
            .map_or(approach, |(old, _)| approach.max(old.approach));
        let has_struck = closing_speed > f64::from(model.impact_speed())
            && touch.gap < BOUNCE_GAP * closing_speed * dt
            && approach > -BOUNCE_PARTING * closing_speed;
        let bounce = 0.5 * f64::from(first.bounce + second.bounce);
        let goal = if has_struck && bounce > 0.0 { bounce * closing_speed } else { -touch.gap.max(0.0) / dt };

        let contact = self.islands[island].contacts.len();
        let normal_row = self.islands[island].rows.len();
        let normal = touch.normal;
        let along = |direction| Jacobian::along(direction, levers);
        let Some(row) = self.add_row(
            island,
            bodies,
            along(normal),
            goal - touch.deformation_velocity.dot(normal),
            [0.0, f64::INFINITY],
            Role::Normal { contact, direction: normal },
        ) else {
            return;
        };
        row.impulse = force.dot(normal).max(0.0) * dt;
        let normal_impulse = row.impulse;
        let friction = 0.5 * f64::from(first.friction + second.friction);
        let approach = if has_struck { 0.0 } else { approach };
        self.islands[island].contacts.push(CachedContact {
            pair: touch.bodies,
            point: touch.points[0],
            normal,
            force: DVec3::ZERO,
            approach,
        });
        let in_plane = normal.cross(DVec3::Z).try_normalize().filter(|_| model.is_flat);
        let tangent = in_plane.unwrap_or_else(|| normal.any_orthonormal_vector());
        for direction in [tangent, normal.cross(tangent)].into_iter().filter(|_| friction > 0.0) {
            let most = friction * normal_impulse;
            let role = Role::Friction { contact, direction, normal_row, coefficient: friction };
            let goal = -touch.deformation_velocity.dot(direction);
            if let Some(row) = self.add_row(island, bodies, along(direction), goal, [-most, most], role) {
                row.impulse = (force.dot(direction) * dt).clamp(-most, most);
            }
        }
    }
}
