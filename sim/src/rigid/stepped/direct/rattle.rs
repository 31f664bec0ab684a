//! A substep by RATTLE (Andersen 1983), which keeps a mechanism's energy.
//!
//! The first solve finds the velocities at mid-step that take the bodies to where their joints hold and no gap is
//! negative. The second finds the velocities that they end with there. It starts again from the joints' impulses alone,
//! so a push that only mends an overlap leaves no speed behind.

use glam::DVec3;

use super::Stepper;
use super::split::{Solution, Wanted};
use crate::rigid::engine::{SAME_NORMAL, SAME_POINT};
use crate::rigid::island::{Demand, Island};
use crate::rigid::rows::{ConstraintAxis, Law, Row, SolverBody};
use crate::rigid::stepped::contact::CachedContact;
use crate::rigid::touch::Touch;

/// The share of an overlap that a substep mends.
const MENDING: f64 = 0.5;
/// A joint closes at most this many times as fast as an overlap is eased apart.
const JOINT_HASTE: f64 = 30.0;
/// The stiffness of a joint's rows with bounds, in units of their effective mass.
const BOUNDED_STIFFNESS: f64 = 1e4;
/// In m/s²: a contact starts from no more force than gives the whole group this. A crush would raise it without end.
const MOST_ACCELERATION: f64 = 1e3;

/// A row of a joint with what the first solve made of it.
struct Solved {
    place: usize,
    row: Row,
    impulse: f64,
}

fn is_same(row: &Row, other: &Row) -> bool {
    (row.coordinate, row.law) == (other.coordinate, other.law)
}

/// Its place among its coordinate's [forces](super::RowForces).
fn slot(law: Law) -> Option<usize> {
    match law {
        Law::Limit { is_upper } => Some(is_upper.into()),
        Law::Drive { is_friction, strength, .. } if strength.is_finite() => {
            Some(2 + usize::from(is_friction))
        }
        _ => None,
    }
}

impl Stepper<'_> {
    /// The first try fails and changes nothing if bodies get faster than the `touches` foresaw, as when a motor starts.
    pub(super) fn try_substep(&mut self, h: f64, touches: &[Touch]) -> bool {
        let members = &self.group.members;
        let mut coasting: Vec<_> = self.solver_bodies.iter().map(|solver_body| solver_body.twist).collect();
        members.iter().for_each(|&body| coasting[body].linear += self.kick(body, 0.5 * h));
        let mass: f64 = members.iter().map(|&body| f64::from(self.masses[body].inertia.mass)).sum();
        let mut forces = self.last_forces(touches);
        forces.iter_mut().for_each(|force| *force = force.clamp_length_max(MOST_ACCELERATION * mass));
        let Some(solved) = self.solve_foreseen(h, touches, &mut forces) else { return false };

        let is_closed = |(touch, force): (&Touch, &DVec3)| {
            *force != DVec3::ZERO || touch.point.gap - h * touch.approach(self.solver_bodies) <= self.slop()
        };
        let are_closed: Vec<bool> = touches.iter().zip(&forces).map(is_closed).collect();
        for Solved { row, impulse, .. } in &solved {
            self.raw_axis(row).apply_impulse(*impulse, &mut coasting);
        }
        for &body in members.iter().chain(&self.group.neighbours) {
            let start = SolverBody { twist: coasting[body], ..self.solver_bodies[body] };
            let mut end = self.drifted(body, self.solver_bodies[body], h);
            // The spin is that of free flight, turned with the body to where its contacts have left it.
            let free = self.drifted(body, start, h);
            end.twist = free.twist;
            if self.tumbles(body) {
                end.twist.angular = end.rotation * (free.rotation.inverse() * free.twist.angular);
            }
            self.solver_bodies[body] = end;
        }
        self.solve_velocities(h, touches, &are_closed, &solved, &mut forces);
        self.contacts = touches
            .iter()
            .zip(forces)
            .map(|(touch, force)| CachedContact::bearing(&touch.point, force))
            .collect();
        self.unforeseen_speed = 0.0;
        true
    }

    fn tumbles(&self, body: usize) -> bool {
        self.group.member(body).is_some() && self.model.bodies[body].gyroscopic && !self.model.is_flat
    }

    fn drifted(&self, body: usize, start: SolverBody, h: f64) -> SolverBody {
        let Some(body_mass) = self.masses.get(body) else { return start };
        let mut end = start.drifted(&body_mass.inertia, h, self.tumbles(body));
        if self.group.member(body).is_some() {
            end.inverse_inertia = body_mass.inertia.inverses(end.rotation, self.model.is_flat).1;
        }
        end
    }

    fn raw_axis(&self, row: &Row) -> ConstraintAxis {
        ConstraintAxis::new(
            row.axis.bodies,
            row.raw_jacobian,
            row.axis.bodies.map(|body| &self.solver_bodies[body]),
        )
    }

    /// Each force of the last substep goes to the nearest of its pair's new points.
    fn last_forces(&self, touches: &[Touch]) -> Vec<DVec3> {
        let mut forces = vec![DVec3::ZERO; touches.len()];
        for old in self.contacts.iter().filter(|old| old.presses) {
            let first = touches.partition_point(|touch| touch.point.bodies < old.pair);
            let of_pair = (first..touches.len()).take_while(|&index| touches[index].point.bodies == old.pair);
            let distance = |index: usize| {
                let point = &touches[index].point;
                let apart = point.points[0].distance(old.point) + point.gap.max(0.0);
                let is_same = point.normal.dot(old.normal) > SAME_NORMAL
                    && apart < SAME_POINT * f64::from(self.model.size);
                is_same.then_some((index, apart))
            };
            if let Some((index, _)) = of_pair.filter_map(distance).min_by(|a, b| a.1.total_cmp(&b.1)) {
                forces[index] += old.force;
            }
        }
        forces
    }

    /// A row that reaches `goal` within its `bounds`. Over `seconds`, its last force would give a guess of its impulse.
    fn reaching(&self, place: usize, row: &Row, goal: f64, bounds: [f64; 2], seconds: f64) -> Demand {
        let forces = &self.row_forces[self.group.joints[place]][row.coordinate as usize];
        match slot(row.law) {
            Some(slot) => {
                let stiffness = BOUNDED_STIFFNESS / row.axis.mobility();
                Demand { goal, bounds, stiffness, guess: Some(seconds * forces[slot]) }
            }
            None => Demand::rigid(goal, bounds),
        }
    }

    /// Solves with the contacts that have a speed to part at. Their `forces` act for `seconds`, and start as guesses.
    fn solve(
        &mut self,
        island: &mut Island,
        touches: &[Touch],
        parting: impl Fn(usize) -> Option<f64>,
        forces: &mut [DVec3],
        seconds: f64,
    ) {
        let want = |(index, touch)| {
            Some((index, Wanted { touch, parting: parting(index)?, guess: seconds * forces[index] }))
        };
        let (indices, wanted): (Vec<usize>, Vec<Wanted>) =
            touches.iter().enumerate().filter_map(want).unzip();
        let Solution { twists, impulses } = self.solve_contacts(island, &wanted);
        self.set_twists(twists);
        forces.fill(DVec3::ZERO);
        indices.into_iter().zip(impulses).for_each(|(index, impulse)| forces[index] = impulse / seconds);
    }

    /// Gives the members their velocities at mid-step. An overlap in a wedge takes a far greater speed to mend than its
    /// own, which the contacts have not foreseen. Then less is mended.
    fn solve_foreseen(&mut self, h: f64, touches: &[Touch], forces: &mut [DVec3]) -> Option<Vec<Solved>> {
        let starts: Vec<_> = self.group.members.iter().map(|&body| self.solver_bodies[body].twist).collect();
        let foreseen = self.foreseen_speed(h);
        let guesses = forces.to_vec();
        let mut solved = self.solve_positions(h, touches, forces, 1.0);
        let share = foreseen / self.top_speed();
        if share < 1.0 && touches.iter().any(|touch| touch.point.gap < -self.slop()) {
            self.set_twists(starts.clone());
            forces.copy_from_slice(&guesses);
            solved = self.solve_positions(h, touches, forces, share * share);
        }
        if self.top_speed() > foreseen && self.unforeseen_speed == 0.0 {
            self.unforeseen_speed = self.top_speed();
            self.set_twists(starts);
            return None;
        }
        Some(solved)
    }

    /// It mends a `share` of the usual overlap.
    fn solve_positions(
        &mut self,
        h: f64,
        touches: &[Touch],
        forces: &mut [DVec3],
        share: f64,
    ) -> Vec<Solved> {
        let half = 0.5 * h;
        let easing = self.model.depenetration_speed();
        let rows = self.joint_rows(|body| self.solver_bodies[body]);
        let ahead = self.joint_rows(|body| self.drifted(body, self.solver_bodies[body], h));
        let mut island = self.island(half);
        let mut numbers = Vec::new();
        for (place, row) in &rows {
            let error = row.raw_error;
            let rate = row.raw_jacobian.dot(row.axis.bodies.map(|body| &self.solver_bodies[body].twist));
            // What the curve of the joint's path adds to its mean rate over the substep.
            let mut of_joint = ahead[ahead.partition_point(|(other, _)| other < place)..]
                .iter()
                .take_while(|(other, _)| other == place);
            let curve = of_joint
                .find(|(_, other)| is_same(row, other))
                .map_or(0.0, |(_, ahead)| (ahead.raw_error - error) / h - rate);
            let closing = (-error / h).min(JOINT_HASTE * easing);
            let demand = match row.law {
                Law::Lock => Demand::rigid(closing.max(-JOINT_HASTE * easing) - curve, Demand::UNBOUNDED),
                Law::Limit { .. } => self.reaching(*place, row, closing - curve, Demand::PUSHING, half),
                Law::Drive { speed, strength, .. } => {
                    self.reaching(*place, row, speed, [-strength * half, strength * half], half)
                }
                Law::Spring { stiffness, damping } => {
                    // The implicit midpoint rule: `λ = −½h (k (C + ½h Ċ) + c Ċ)`.
                    let drag = half * stiffness + damping;
                    Demand::soft(-stiffness * (error + half * curve) / drag, half * drag)
                }
            };
            numbers.push(island.add_joint_row(self.ends(row.axis.bodies), *place, row.raw_jacobian, demand));
        }
        let slop = self.slop();
        let parting = |index: usize| {
            let gap = touches[index].point.gap;
            Some(if gap > 0.0 {
                -gap / h
            } else {
                share * (MENDING * (-gap - slop).max(0.0) / h).min(easing)
            })
        };
        self.solve(&mut island, touches, parting, forces, half);
        let solved = |((place, row), number): ((usize, Row), Option<usize>)| {
            Some(Solved { place, row, impulse: island.row_impulse(number?) })
        };
        rows.into_iter().zip(numbers).filter_map(solved).collect()
    }

    /// Gives the members the velocities that they end the substep with.
    fn solve_velocities(
        &mut self,
        h: f64,
        touches: &[Touch],
        are_closed: &[bool],
        solved: &[Solved],
        forces: &mut [DVec3],
    ) {
        let half = 0.5 * h;
        let mut twists: Vec<_> = self.solver_bodies.iter().map(|solver_body| solver_body.twist).collect();
        let mut demands = Vec::new();
        for (place, row) in self.joint_rows(|body| self.solver_bodies[body]) {
            let of_joint = solved[solved.partition_point(|first| first.place < place)..].iter();
            let first =
                of_joint.take_while(|first| first.place == place).find(|first| is_same(&first.row, &row));
            let spent = first.map_or(0.0, |first| first.impulse);
            let demand = match row.law {
                Law::Lock => Some(Demand::rigid(0.0, Demand::UNBOUNDED)),
                Law::Limit { .. } => (spent > 0.0 || row.raw_error <= 0.0)
                    .then(|| self.reaching(place, &row, 0.0, [-spent, f64::INFINITY], half)),
                Law::Drive { speed, strength, .. } => Some(self.reaching(
                    place,
                    &row,
                    speed,
                    [-strength * h - spent, strength * h - spent],
                    half,
                )),
                Law::Spring { stiffness, damping } => {
                    let middle =
                        0.5 * (row.raw_error + first.map_or(row.raw_error, |first| first.row.raw_error));
                    self.raw_axis(&row).apply_impulse(-half * stiffness * middle, &mut twists);
                    self.note_joint_impulse(place, &row, -half * stiffness * middle);
                    (damping > 0.0).then(|| Demand::soft(0.0, half * damping))
                }
            };
            demands.push((place, row, spent, demand));
        }
        self.group.members.iter().for_each(|&body| self.solver_bodies[body].twist = twists[body]);

        let mut island = self.island(half);
        let add = |(place, row, _, demand): &(usize, Row, f64, Option<Demand>)| {
            island.add_joint_row(self.ends(row.axis.bodies), *place, row.raw_jacobian, (*demand)?)
        };
        let numbers: Vec<Option<usize>> = demands.iter().map(add).collect();
        self.solve(&mut island, touches, |index| are_closed[index].then_some(0.0), forces, h);

        solved.iter().for_each(|first| self.note_joint_impulse(first.place, &first.row, first.impulse));
        for ((place, row, spent, _), number) in demands.into_iter().zip(numbers) {
            let impulse = number.map_or(0.0, |number| island.row_impulse(number));
            self.note_joint_impulse(place, &row, impulse);
            if let Some(slot) = slot(row.law) {
                self.row_forces[self.group.joints[place]][row.coordinate as usize][slot] =
                    (spent + impulse) / h;
            }
        }
    }
}
