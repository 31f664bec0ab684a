//! Finds the bodies that the liquid's impulses reach in a step, and the rows that tie them.

use glam::{DVec3, Vec3};
use rapier3d::na::Matrix6;

use super::{CachedContact, Constraint, Island, Role, SpatialVector};
use crate::geometry::Pose;
use crate::rigid::Bodies;
use crate::rigid::collision::Touch;
use crate::rigid::engine::Mode;
use crate::rigid::rows::{DTwist, Jacobian, Law, Mover};
use crate::sets::Sets;

/// Contacts that would make an island larger than this are left to the contact method.
const MOST_MEMBERS: usize = 64;
/// Likewise those that would bring in more dry bodies than this, in all.
const MOST_DRY: usize = 256;
/// In sizes: how far a point of contact may move and still be the same one.
const SAME_POINT: f64 = 0.1;

/// A free body that a fluid pushes.
#[derive(Clone, Copy)]
pub struct CoupledBody {
    pub body: usize,
    /// The contacts of a body that is smaller than a cell with other free bodies are left to the contact method: there may be thousands.
    pub is_subgrid: bool,
}

fn six([linear, angular]: DTwist) -> SpatialVector {
    SpatialVector::from_iterator(linear.to_array().into_iter().chain(angular.to_array()))
}

/// One step's islands while they are built.
struct Builder<'a> {
    bodies: &'a Bodies,
    dt: f64,
    /// The bodies', and then the world's.
    movers: Vec<Mover>,
    /// Each body's island, and its place in that.
    places: Vec<Option<(usize, usize)>>,
    islands: Vec<Island>,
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
        let mover = |body: usize| {
            let mut mover = self.mover(body);
            if self.ledger.modes.get(body) == Some(&Mode::Held) {
                let from = self.engine.state(body).pose;
                let to = targets[body];
                let shift =
                    to.apply(self.model.inertias[body].centre) - from.apply(self.model.inertias[body].centre);
                mover.twist = [shift, from.turn_to(to)].map(|change| (change / dt).as_dvec3());
            }
            mover
        };
        let movers: Vec<Mover> = (0..=count).map(mover).collect();
        let (members, touches) = self.reach_from(coupled_bodies, &movers, dt.into(), slack.map(f64::from));

        let mut sets = Sets::new(count);
        let mut sizes = vec![1; count];
        let joints = self.active_joints().map(|joint| (self.model.linkages[joint].bodies, usize::MAX));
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
            movers,
            places: vec![None; count + 1],
            islands: Vec::new(),
        };
        let mut numbers = vec![None; count];
        for (order, &body) in members.iter().enumerate() {
            let number = &mut numbers[sets.find(body)];
            // Bathers come first, so a set with no island by its first dry body has no bather.
            if number.is_none() && order < coupled_bodies.len() {
                *number = Some(builder.islands.len());
                builder.islands.push(Island { is_flat: self.model.is_flat, ..Island::default() });
            }
        }
        let mut sorted = members;
        sorted.sort_unstable();
        for body in sorted {
            numbers[sets.find(body)].inspect(|&island| builder.add_member(island, body, gravity));
        }
        self.active_joints().for_each(|joint| builder.add_joint(joint));
        touches.iter().for_each(|touch| builder.add_contact(touch));
        builder.islands
    }

    fn active_joints(&self) -> impl Iterator<Item = usize> {
        (0..self.model.linkages.len()).filter(|&joint| self.ledger.joints[joint].is_active)
    }

    pub fn is_free(&self, body: usize) -> bool {
        self.ledger.modes.get(body) == Some(&Mode::Free)
    }

    /// The free bodies that joints and contacts lead to, bathers first, and those contacts.
    fn reach_from(
        &self,
        coupled_bodies: &[CoupledBody],
        movers: &[Mover],
        dt: f64,
        slack: Option<f64>,
    ) -> (Vec<usize>, Vec<Touch>) {
        let count = self.model.bodies.len();
        let has_contacts = slack.is_some();
        let slack = slack.unwrap_or(0.0);
        let place = |body: usize| {
            let Pose { position, rotation } = self.engine.state(body).pose;
            self.motion(body).map(|_| (position.as_dvec3(), rotation.as_dquat().normalize()))
        };
        let places: Vec<_> = (0..count).map(place).collect();
        let reach = |body: usize| {
            let own = f64::from(self.model.inertias[body].reach);
            let [velocity, spin] = movers[body].twist;
            let speed = velocity.length() + spin.length() * own + self.model.colliders.flexing(body);
            (0.5 * slack).min(own) + dt * speed
        };
        let reaches: Vec<f64> = (0..count).map(reach).collect();
        let mut rounds = vec![None; count];
        let mut is_subgrid = vec![false; count];
        for bather in coupled_bodies {
            rounds[bather.body] = Some(0);
            is_subgrid[bather.body] = bather.is_subgrid;
        }
        let mut members: Vec<usize> = coupled_bodies.iter().map(|bather| bather.body).collect();
        let mut touches = Vec::new();
        let mut searched = 0;
        let Self { model, ledger, .. } = self;
        for round in 0.. {
            if searched == members.len() {
                break;
            }
            searched = members.len();
            let margin = |pair @ [first, second]: [usize; 2]| {
                let earliest = pair.iter().filter_map(|&body| *rounds.get(body)?).min();
                let is_left = pair.iter().all(|&body| ledger.modes.get(body) == Some(&Mode::Free))
                    && (is_subgrid[first] || is_subgrid[second]);
                let is_joined = model.colliders.is_joined(pair, |joint| ledger.joints[joint].is_active);
                (earliest == Some(round) && !is_left && !is_joined)
                    .then(|| reaches[first] + reaches.get(second).unwrap_or(&slack))
            };
            let found = if has_contacts {
                self.model.colliders.touches(&places, &reaches, true, margin)
            } else {
                Vec::new()
            };
            let has_room = members.len() < coupled_bodies.len() + MOST_DRY;
            let pairs = found.iter().filter(|_| has_room).map(|touch| touch.bodies);
            let mut pairs: Vec<_> = pairs.collect();
            pairs.extend(self.active_joints().map(|joint| self.model.linkages[joint].bodies));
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

impl Builder<'_> {
    fn add_member(&mut self, number: usize, body: usize, gravity: Vec3) {
        let island = &mut self.islands[number];
        let inertia = &self.bodies.model.inertias[body];
        self.places[body] = Some((number, island.members.len()));
        let tensor = inertia.tensor(self.movers[body].rotation.as_quat());
        let mass = Matrix6::from_fn(|row, column| match (row, column) {
            (3.., 3..) => f64::from(tensor.col(column - 3)[row - 3]),
            _ => f64::from(inertia.mass) * f64::from(row == column),
        });
        let twist = six(self.movers[body].twist);
        island.members.push(body);
        island.twists.push(twist);
        island.start_twists.push(twist);
        island.momenta.push(mass * (twist + six([self.dt * gravity.as_dvec3(), DVec3::ZERO])));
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
        (island, bodies): (usize, [usize; 2]),
        jacobian: Jacobian,
        (mut goal, bounds): (f64, [f64; 2]),
        role: Role,
    ) -> Option<&mut Constraint> {
        let island = &mut self.islands[island];
        let mut ends = Vec::new();
        let mut whole = 0.0;
        for (body, slope) in bodies.into_iter().zip(jacobian.0.map(six)) {
            whole += slope.norm();
            match self.places[body] {
                Some((_, member)) => ends.push((member, island.in_plane(slope))),
                None => goal -= slope.dot(&six(self.movers[body].twist)),
            }
        }
        if ends.iter().map(|(_, slope)| slope.norm()).sum::<f64>() <= 1e-5 * whole {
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

    /// Errors of position are left to the contact method, which moves the bodies.
    fn add_joint(&mut self, joint: usize) {
        const ANY: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];
        let linkage = &self.bodies.model.linkages[joint];
        let dt = self.dt;
        let mut rows = Vec::new();
        let Some(island) = self.island_of(linkage.bodies) else { return };
        let stance = linkage.stance(linkage.bodies.map(|body| &self.movers[body]));
        stance.rows(&self.bodies.ledger.joints[joint], &mut rows);
        // A pull turns a body back like a spring, which would be too stiff for the step if the body is light. It gets
        // just enough more inertia (after Tournier et al. 2015).
        let stiffening = 0.5 * dt * dt * f64::from(self.bodies.ledger.joints[joint].force.length());
        for (&body, (lever, _)) in linkage.bodies.iter().zip(linkage.frames) {
            if let Some((_, member)) = self.places[body] {
                self.islands[island].add_inertia(
                    member,
                    stiffening * lever.length(),
                    self.movers[body].twist[1],
                );
            }
        }
        for row in rows {
            let (wish, stiffness) = match row.law {
                Law::Lock => ((0.0, ANY), f64::INFINITY),
                Law::Limit { .. } => ((-row.error.max(0.0) / dt, [0.0, f64::INFINITY]), f64::INFINITY),
                Law::Drive { speed, strength, .. } => {
                    ((speed, [-strength * dt, strength * dt]), f64::INFINITY)
                }
                Law::Spring { stiffness, damping } => {
                    // Half implicit: the least that is stable at any stiffness.
                    let drag = 0.5 * dt * stiffness + damping;
                    ((-stiffness * row.error / drag, ANY), dt * drag)
                }
            };
            let role = Role::Joint(joint, six(row.plain.0[1]));
            if let Some(added) = self.add_row((island, linkage.bodies), row.plain, wish, role) {
                added.stiffness = stiffness;
            }
        }
    }

    fn add_contact(&mut self, touch: &Touch) {
        let model = &self.bodies.model;
        let dt = self.dt;
        let bodies = touch.bodies.map(|body| body.min(model.bodies.len()));
        let Some(island) = self.island_of(bodies) else { return };
        let grips = &self.bodies.ledger.grips;
        let same = grips[grips.partition_point(|old| old.pair < touch.bodies)..]
            .iter()
            .take_while(|old| old.pair == touch.bodies)
            .filter(|old| old.normal.dot(touch.normal) > 0.9)
            .map(|old| (old, old.point.distance(touch.points[0])));
        let old = same.min_by(|a, b| a.1.total_cmp(&b.1));
        let force = old.filter(|(_, distance)| *distance < SAME_POINT * f64::from(model.size));
        let force = force.map_or(DVec3::ZERO, |(old, _)| old.force);

        let pair = bodies.map(|body| self.movers[body]);
        let levers = [0, 1].map(|side| touch.points[side] - pair[side].centre);
        let [from, to] = [0, 1].map(|side| pair[side].twist[0] + pair[side].twist[1].cross(levers[side]));
        let [first, second] =
            [&model.bodies[bodies[0]], model.bodies.get(bodies[1]).unwrap_or(&model.bodies[bodies[0]])];
        // A step that closes a gap stops there. The bounce follows in the next, from the speed before that.
        let approach = (from - to - touch.drift).dot(touch.normal);
        let struck = old
            .filter(|(old, _)| old.force != DVec3::ZERO)
            .map_or(approach, |(old, _)| approach.max(old.approach));
        let has_struck = struck > f64::from(model.impact_speed())
            && touch.gap < 0.1 * struck * dt
            && approach > -0.01 * struck;
        let bounce = 0.5 * f64::from(first.bounce + second.bounce);
        let goal = if has_struck && bounce > 0.0 { bounce * struck } else { -touch.gap.max(0.0) / dt };

        let grip = self.islands[island].grips.len();
        let press = self.islands[island].rows.len();
        let normal = touch.normal;
        let along = |direction| Jacobian::along(direction, levers);
        let Some(row) = self.add_row(
            (island, bodies),
            along(normal),
            (goal - touch.drift.dot(normal), [0.0, f64::INFINITY]),
            Role::NormalRow(grip, normal),
        ) else {
            return;
        };
        row.impulse = force.dot(normal).max(0.0) * dt;
        let pressed = row.impulse;
        let friction = 0.5 * f64::from(first.friction + second.friction);
        let approach = if has_struck { 0.0 } else { approach };
        self.islands[island].grips.push(CachedContact {
            pair: touch.bodies,
            point: touch.points[0],
            normal,
            force: DVec3::ZERO,
            approach,
        });
        let in_plane = normal.cross(DVec3::Z).try_normalize().filter(|_| model.is_flat);
        let tangent = in_plane.unwrap_or_else(|| normal.any_orthonormal_vector());
        for direction in [tangent, normal.cross(tangent)].into_iter().filter(|_| friction > 0.0) {
            let most = friction * pressed;
            let role = Role::FrictionRow(grip, direction, press, friction);
            let wish = (-touch.drift.dot(direction), [-most, most]);
            if let Some(row) = self.add_row((island, bodies), along(direction), wish, role) {
                row.impulse = (force.dot(direction) * dt).clamp(-most, most);
            }
        }
    }
}
