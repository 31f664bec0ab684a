//! Impacts, by Newton's law of restitution. They are taken in rounds, so that a blow passes along a row of bodies.
//!
//! A round solves the pairs that strike, with all joints, and with the contacts against what cannot move. Other contacts
//! wait for a later round. Newton's law can add energy where there is friction, so a round that would is scaled back.

use glam::DVec3;

use super::Stepper;
use super::split::{Solution, Wanted};
use crate::rigid::island::Demand;
use crate::rigid::rows::{DTwist, Law};
use crate::rigid::stepped::contact::CachedContact;
use crate::rigid::touch::Touch;

/// A substep has this many rounds, and one more for each member. What still closes after those does not bounce.
const SPARE_ROUNDS: usize = 4;
/// An impact is taken at once if it is due within this share of a substep. Substeps end at those that are further off.
const WINDOW: f64 = 0.125;
/// A group with more members has so many impacts that its window is [`BUSY_WINDOW`].
const FEW_MEMBERS: usize = 8;
const BUSY_WINDOW: f64 = 1.0;
/// A substep ends this share of the way to an impact, since gravity may bring that on sooner.
const LEAD: f64 = 0.95;

/// What a round of impacts comes to.
struct Round {
    twists: Vec<DTwist>,
    /// Of each row of the joints.
    impulses: Vec<f64>,
    /// In joules: the kinetic energy that it adds, besides the work of held bodies.
    gain: f64,
}

impl Stepper<'_> {
    /// In seconds.
    pub(super) fn impact_window(&self, substep: f64) -> f64 {
        substep * if self.group.members.len() > FEW_MEMBERS { BUSY_WINDOW } else { WINDOW }
    }

    /// How fast a point closes, if that is fast enough to bounce.
    fn striking_speed(&self, touch: &Touch) -> Option<f64> {
        let approach = touch.approach(self.solver_bodies);
        (touch.bounce > 0.0 && approach > f64::from(self.model.impact_speed())).then_some(approach)
    }

    pub(super) fn time_to_impact(&self, touches: &[Touch]) -> f64 {
        let time = |touch: &Touch| Some(LEAD * touch.point.gap / self.striking_speed(touch)?);
        touches.iter().filter_map(time).fold(f64::INFINITY, f64::min)
    }

    /// Takes the impacts that are due within `window` seconds. Returns whether there were any.
    pub(super) fn resolve_impacts(&mut self, touches: &[Touch], window: f64) -> bool {
        for round in 0..SPARE_ROUNDS + self.group.members.len() {
            let is_near = |touch: &&Touch| {
                touch.point.gap <= self.slop() + window * touch.approach(self.solver_bodies).max(0.0)
            };
            let near = || touches.iter().filter(is_near);
            let striking: Vec<&Touch> = near().filter(|touch| self.striking_speed(touch).is_some()).collect();
            if striking.is_empty() {
                return round > 0;
            }
            let mut struck: Vec<[usize; 2]> = striking.iter().map(|touch| touch.point.bodies).collect();
            struck.dedup();
            let is_stirred =
                |body: usize| !self.group.joints.is_empty() || struck.iter().any(|pair| pair.contains(&body));
            let takes_part = |touch: &&Touch| match touch.bodies.map(|body| self.group.member(body).is_some())
            {
                [true, true] => struck.contains(&touch.point.bodies),
                [true, false] => is_stirred(touch.bodies[0]),
                [false, _] => is_stirred(touch.bodies[1]),
            };
            let involved: Vec<&Touch> = near().filter(takes_part).collect();
            self.blows.extend(striking.iter().map(|touch| CachedContact::struck(&touch.point)));
            self.take_round(&involved);
        }
        true
    }

    fn take_round(&mut self, touches: &[&Touch]) {
        let mut rows = self.joint_rows(|body| self.solver_bodies[body]);
        // Only what can bear any force has a part in an impact.
        rows.retain(|(_, row)| match row.law {
            Law::Lock => true,
            Law::Limit { .. } => row.raw_error <= self.slop(),
            Law::Drive { strength, .. } => strength.is_infinite(),
            Law::Spring { .. } => false,
        });
        let solve = |bounces: bool| {
            let mut island = self.island(0.0);
            let mut numbers = Vec::new();
            for (place, row) in &rows {
                let demand = match row.law {
                    Law::Limit { .. } => Demand::rigid(0.0, Demand::PUSHING),
                    Law::Drive { speed, .. } => Demand::rigid(speed, Demand::UNBOUNDED),
                    _ => Demand::rigid(0.0, Demand::UNBOUNDED),
                };
                numbers.push(island.add_joint_row(
                    self.ends(row.axis.bodies),
                    *place,
                    row.raw_jacobian,
                    demand,
                ));
            }
            let want = |&touch| {
                let speed = self.striking_speed(touch).filter(|_| bounces);
                Wanted { touch, parting: speed.map_or(0.0, |speed| touch.bounce * speed), guess: DVec3::ZERO }
            };
            let wanted: Vec<Wanted> = touches.iter().map(want).collect();
            let Solution { twists, impulses } = self.solve_contacts(&mut island, &wanted);
            let mut after = self.solver_bodies.to_vec();
            self.group.members.iter().zip(&twists).for_each(|(&body, &twist)| after[body].twist = twist);
            // An impulse `P` does the work `P · (u⁻ + u⁺) / 2`, for the velocities before and after it.
            let work = |(touch, impulse): (&&Touch, DVec3)| {
                0.5 * impulse.dot(touch.velocity(self.solver_bodies) + touch.velocity(&after))
            };
            Round {
                gain: touches.iter().zip(impulses).map(work).sum(),
                twists,
                impulses: numbers.iter().map(|row| row.map_or(0.0, |row| island.row_impulse(row))).collect(),
            }
        };
        let mut round = solve(true);
        if round.gain > 0.0 {
            // Energy is convex in the velocities, so this mean of the two has no gain.
            let dead = solve(false);
            let share = -dead.gain.min(0.0) / (round.gain - dead.gain.min(0.0));
            for (twist, dead) in round.twists.iter_mut().zip(dead.twists) {
                *twist = share * *twist + (1.0 - share) * dead;
            }
            for (impulse, dead) in round.impulses.iter_mut().zip(dead.impulses) {
                *impulse = share * *impulse + (1.0 - share) * dead;
            }
        }
        self.set_twists(round.twists);
        for ((place, row), impulse) in rows.iter().zip(round.impulses) {
            self.note_joint_impulse(*place, row, impulse);
        }
    }
}
