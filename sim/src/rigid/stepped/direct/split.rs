//! Solves a group's contacts with its joints. Where a direct solve of all would cost too much, it takes the hard pairs
//! alone, and turns about with Gauss-Seidel sweeps over the rest.

use glam::{DVec2, DVec3};

use super::Stepper;
use crate::rigid::groups::HARD_MASS_RATIO;
use crate::rigid::island::Island;
use crate::rigid::rows::{ConstraintAxis, DTwist, DWrench, Jacobian, SolverBody};
use crate::rigid::touch::Touch;

/// The products of blocks that a factor may take. Some 40 bodies that all touch take as many.
const FACTOR_BUDGET: usize = 10_000;
/// How often the two solves take turns, and the sweeps in each turn.
const TURNS: u32 = 3;
const SWEEPS: u32 = 8;
/// A contact is taken in once the bodies would close this share of its gap. The last attempt takes all.
const DUE_SHARE: f64 = 0.3;
const MOST_ATTEMPTS: u32 = 4;

/// A contact whose surfaces are to part at `parting` or more. `guess` is of the impulse on its second body.
pub(super) struct Wanted<'a> {
    pub touch: &'a Touch,
    pub parting: f64,
    pub guess: DVec3,
}

impl Wanted<'_> {
    /// Whether it is closed or loaded, or bodies at these `twists` close over a `share` of its gap.
    fn is_due(&self, share: f64, twists: &[DTwist]) -> bool {
        let Touch { point, bodies, .. } = self.touch;
        let rate = self.touch.along(point.normal).dot(bodies.map(|body| &twists[body]));
        self.parting >= 0.0
            || self.guess != DVec3::ZERO
            || rate + point.deformation_velocity.dot(point.normal) < share * self.parting
    }
}

/// Which solve has a contact, and its number there.
#[derive(Clone, Copy)]
enum Place {
    Aside,
    /// It has no number if it can move nothing.
    Island(Option<usize>),
    Swept(usize),
}

pub(super) struct Solution {
    /// Of each member.
    pub twists: Vec<DTwist>,
    /// On the second body of each contact.
    pub impulses: Vec<DVec3>,
}

/// Two rows whose impulses lie in a disc, with a radius of `coefficient` times the normal impulse.
struct Disc {
    axes: [ConstraintAxis; 2],
    goal: DVec2,
    coefficient: f64,
    impulse: DVec2,
}

/// A contact that is left to the sweeps.
struct Swept {
    normal: ConstraintAxis,
    goal: f64,
    impulse: f64,
    /// Friction, and rolling resistance if it has any.
    discs: Vec<Disc>,
}

impl Swept {
    fn new(&Wanted { touch, parting, guess }: &Wanted, solver_bodies: &[SolverBody]) -> Self {
        let row = |jacobian| {
            ConstraintAxis::new(touch.bodies, jacobian, touch.bodies.map(|body| &solver_bodies[body]))
        };
        let normal = touch.point.normal;
        let tangents: [DVec3; 2] = normal.any_orthonormal_pair().into();
        let in_plane = |vector: DVec3| DVec2::from(tangents.map(|tangent| tangent.dot(vector)));
        let friction = Disc {
            axes: tangents.map(|tangent| row(touch.along(tangent))),
            goal: -in_plane(touch.point.deformation_velocity),
            coefficient: touch.friction,
            impulse: in_plane(guess),
        };
        let rolling = (touch.rolling_arm > 0.0).then(|| Disc {
            axes: tangents.map(|tangent| row(Jacobian::about(tangent))),
            goal: DVec2::ZERO,
            coefficient: touch.rolling_arm,
            impulse: DVec2::ZERO,
        });
        Self {
            normal: row(touch.along(normal)),
            goal: parting - touch.point.deformation_velocity.dot(normal),
            impulse: guess.dot(normal).max(0.0),
            discs: [friction].into_iter().chain(rolling).collect(),
        }
    }

    fn relax(&mut self, twists: &mut [DTwist]) {
        let short = self.goal - self.normal.rate(twists);
        if (short <= 0.0 && self.impulse == 0.0) || self.normal.mobility() == 0.0 {
            return;
        }
        let impulse = (self.impulse + short / self.normal.mobility()).max(0.0);
        self.normal.apply_impulse(impulse - self.impulse, twists);
        self.impulse = impulse;
        for Disc { axes, goal, coefficient, impulse } in &mut self.discs {
            let mobility = axes[0].mobility().max(axes[1].mobility()).max(f64::MIN_POSITIVE);
            let short = *goal - DVec2::from(axes.each_ref().map(|axis| axis.rate(twists)));
            let next = (*impulse + short / mobility).clamp_length_max(*coefficient * self.impulse);
            axes[0].apply_impulse(next.x - impulse.x, twists);
            axes[1].apply_impulse(next.y - impulse.y, twists);
            *impulse = next;
        }
    }

    /// Its whole impulse on each of its bodies.
    fn wrenches(&self) -> [DWrench; 2] {
        let of_discs = self.discs.iter().flat_map(|disc| disc.impulse.to_array().into_iter().zip(&disc.axes));
        let rows = of_discs.chain([(self.impulse, &self.normal)]);
        rows.fold(Jacobian::default(), |sum, (impulse, axis)| sum.plus(impulse, &axis.jacobian)).0
    }
}

impl Stepper<'_> {
    /// `island` has the members and the joints' rows.
    pub(super) fn solve_contacts(&self, island: &mut Island, wanted: &[Wanted]) -> Solution {
        let are_direct = self.are_direct(wanted);
        let mut by_body: Vec<DTwist> = self.solver_bodies.iter().map(|body| body.twist).collect();
        let mut places = vec![Place::Aside; wanted.len()];
        let mut swept = Vec::new();
        let mut twists = Vec::new();
        // Most contacts that look ahead never close. Each is taken in only once a solution nearly closes it.
        for attempt in 1..=MOST_ATTEMPTS {
            let is_due = |index: usize, share: f64| {
                matches!(places[index], Place::Aside) && wanted[index].is_due(share, &by_body)
            };
            if attempt > 1 && !(0..wanted.len()).any(|index| is_due(index, 1.0)) {
                break;
            }
            let share = if attempt < MOST_ATTEMPTS { DUE_SHARE } else { f64::NEG_INFINITY };
            for index in (0..wanted.len()).filter(|&index| is_due(index, share)).collect::<Vec<_>>() {
                let Wanted { touch, parting, guess } = wanted[index];
                places[index] = if are_direct[index] {
                    Place::Island(island.add_contact(self.ends(touch.bodies), touch, parting, guess))
                } else {
                    swept.push(Swept::new(&wanted[index], self.solver_bodies));
                    Place::Swept(swept.len() - 1)
                };
            }
            for turn in 0..=if swept.is_empty() { 0 } else { TURNS } {
                for _ in 0..if turn > 0 { SWEEPS } else { 0 } {
                    swept.iter_mut().for_each(|contact| contact.relax(&mut by_body));
                }
                twists = island.solve_alone(&self.pushes(&swept));
                self.group.members.iter().zip(&twists).for_each(|(&body, &twist)| by_body[body] = twist);
            }
        }
        let direct = island.cached_contacts(1.0);
        let impulse = |place: Place| match place {
            Place::Aside | Place::Island(None) => DVec3::ZERO,
            Place::Island(Some(number)) => direct[number].force,
            Place::Swept(number) => swept[number].wrenches()[1].force,
        };
        Solution { twists, impulses: places.into_iter().map(impulse).collect() }
    }

    /// The sum of the impulses on each member.
    fn pushes(&self, swept: &[Swept]) -> Vec<DWrench> {
        let mut pushes = vec![DWrench::default(); self.group.members.len()];
        for contact in swept.iter().filter(|contact| contact.impulse > 0.0) {
            for (body, wrench) in contact.normal.bodies.into_iter().zip(contact.wrenches()) {
                if let Some(member) = self.group.member(body) {
                    pushes[member].force += wrench.force;
                    pushes[member].torque += wrench.torque;
                }
            }
        }
        pushes
    }

    /// Which contacts the direct solve takes.
    fn are_direct(&self, wanted: &[Wanted]) -> Vec<bool> {
        let Self { model, group, .. } = self;
        let joined = || group.joints.iter().map(|&joint| model.attached_joints[joint].bodies);
        let pairs = || wanted.iter().map(|wanted| wanted.touch.bodies);
        if group.can_factor(joined().chain(pairs()), FACTOR_BUDGET) {
            return vec![true; wanted.len()];
        }
        let is_between_members = |pair: &[usize; 2]| pair.iter().all(|&body| group.member(body).is_some());
        let is_hard = |&pair: &[usize; 2]| {
            model.mass_ratio(pair) > HARD_MASS_RATIO
                || pair.iter().all(|&body| model.colliders.is_concave(body))
        };
        let mut hard: Vec<[usize; 2]> = pairs().filter(is_between_members).filter(is_hard).collect();
        hard.dedup();
        // Pairs that are far apart in order cost the most, and a chain's links follow each other.
        let mut widest = model.bodies.len();
        while widest > 0 && !group.can_factor(joined().chain(hard.iter().copied()), FACTOR_BUDGET) {
            widest /= 2;
            hard.retain(|[first, second]| second - first <= widest);
        }
        hard.sort_unstable();
        let mut is_tied = vec![false; self.solver_bodies.len()];
        joined().chain(hard.iter().copied()).flatten().for_each(|body| is_tied[body] = true);
        let is_direct = |pair: [usize; 2]| match is_between_members(&pair) {
            true => hard.binary_search(&pair).is_ok(),
            false => pair.iter().any(|&body| is_tied[body] && group.member(body).is_some()),
        };
        pairs().map(is_direct).collect()
    }
}
