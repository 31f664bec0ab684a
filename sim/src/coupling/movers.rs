//! The bodies during one step, as the solves of particles and of smoke see them: velocities that answer to impulses, through any joints.

use glam::Vec3;
use rapier3d::na::{DMatrix, DVector, Matrix6};

use super::{MobilityBlock, Scale};
use crate::geometry::Pose;
use crate::rigid::{Bodies, Island, Motion, SpatialVector, Twist, Wrench};

#[derive(Clone, Copy, Default)]
pub(crate) struct Mover {
    pub centre: Vec3,
    pub twist: Twist,
    /// What the liquid's impulses on it are multiplied by; 0 if it does not feel them.
    pub gain: f32,
    /// Whether it answers to the liquid inside the solves, and not only after them.
    pub is_linked: bool,
    /// Its island, if it has one, and how its twist changes with an impulse on it.
    pub island: Option<usize>,
    pub mobility: Matrix6<f32>,
    /// The liquid's impulse in the parts of the step that are done, and in the solve that is under way.
    pub taken: Wrench,
    pub liquid: Wrench,
    /// That of its contacts.
    pub contact: Wrench,
}

impl Mover {
    #[inline]
    pub fn velocity_at(&self, point: Vec3) -> Vec3 {
        self.twist.linear + self.twist.angular.cross(point - self.centre)
    }

    /// How much a unit of this impulse changes the velocity that it acts along.
    pub fn yielding(&self, impulse: Wrench) -> f32 {
        let impulse = rapier3d::na::Vector6::from(impulse.to_array());
        impulse.dot(&(self.mobility * impulse))
    }

    /// How an impulse from the liquid would change its twist.
    pub fn answer(&self, impulse: Wrench) -> Twist {
        Twist::from_array(
            (self.mobility * rapier3d::na::Vector6::from(impulse.times(self.gain).to_array())).into(),
        )
    }

    /// Whether the liquid's impulses change its twist inside a solve.
    pub fn answers(&self) -> bool {
        self.is_linked && self.island.is_some() && self.gain > 0.0
    }

    fn felt(&self) -> SpatialVector {
        self.contact
            .plus(self.gain * f32::from(self.is_linked), self.taken.plus(1.0, self.liquid))
            .to_column()
    }
}

/// An island's twists are `unpushed + mobility × impulses`, while the rows of its joints keep holding as they do.
struct Response {
    /// Without gravity and motors at first, and then with them.
    unpushed: DVector<f64>,
    released: DVector<f64>,
    mobility: DMatrix<f64>,
}

pub(crate) struct Movers {
    scale: Scale,
    /// The bodies', and then the tank's.
    pub all: Vec<Mover>,
    pub islands: Vec<Island>,
    responses: Vec<Response>,
}

impl Movers {
    /// As they move now, with held bodies on their way to `targets`.
    pub fn new(scale: Scale, bodies: &Bodies, targets: &[Pose], dt: f32) -> Self {
        let mover = |(body, &target): (usize, &Pose)| {
            let frame = bodies.body(body);
            let (linear, angular) = match bodies.motion(body) {
                Some(Motion::Keyframed) => {
                    let centre = target.after(frame.pose.inverse()).apply(frame.centre);
                    let shift = if target == frame.pose { Vec3::ZERO } else { centre - frame.centre };
                    (shift / dt, frame.pose.turn_to(target) / dt)
                }
                _ => (frame.velocity, frame.spin),
            };
            let angular = if scale.is_flat { Vec3::Z * angular.z } else { angular };
            let twist = Twist { linear: scale.vector(linear), angular };
            Mover { centre: scale.local(frame.centre), twist, ..Mover::default() }
        };
        let all = targets.iter().enumerate().map(mover).chain([Mover::default()]).collect();
        Self { scale, all, islands: Vec::new(), responses: Vec::new() }
    }

    /// `count` bodies that do not move.
    pub fn still(scale: Scale, count: usize) -> Self {
        Self { scale, all: vec![Mover::default(); count + 1], islands: Vec::new(), responses: Vec::new() }
    }

    /// Metres, for each part of a twist that is in spacings.
    fn lengths(&self) -> SpatialVector {
        SpatialVector::from_fn(|part, _| if part < 3 { self.scale.spacing.into() } else { 1.0 })
    }

    /// An impulse in SI units.
    pub fn in_metres(&self, impulse: Wrench) -> Wrench {
        let Scale { mass, spacing, .. } = self.scale;
        Wrench {
            linear: impulse.linear * (mass * spacing),
            angular: impulse.angular * (mass * spacing * spacing),
        }
    }

    /// Takes on the islands, which expect `guess` of the liquid, by body. Gravity waits for [`Self::release`].
    pub fn join(&mut self, mut islands: Vec<Island>, guess: impl Fn(usize) -> Wrench) {
        let lengths = self.lengths();
        let unit = f64::from(self.scale.mass * self.scale.spacing.powi(2));
        for (number, island) in islands.iter_mut().enumerate() {
            let guesses: Vec<Wrench> =
                island.members.iter().map(|&body| guess(body).times(self.all[body].gain)).collect();
            island
                .respond(&guesses.iter().map(|&guess| self.in_metres(guess).to_column()).collect::<Vec<_>>());
            let mobility = island.mobility(&(0..island.members.len()).collect::<Vec<_>>());
            let mobility = mobility.map_with_location(|row, column, entry| {
                entry * unit / (lengths[row % 6] * lengths[column % 6])
            });
            for (member, &body) in island.members.iter().enumerate() {
                self.all[body].island = Some(number);
                self.all[body].mobility =
                    mobility.fixed_view::<6, 6>(6 * member, 6 * member).into_owned().cast();
            }
            let released = stacked(island.twists.iter().map(|twist| twist.component_div(&lengths)))
                - &mobility * stacked(guesses.iter().map(|guess| guess.to_column()));
            let unpushed = stacked(island.members.iter().map(|&body| self.all[body].twist.to_column()));
            self.responses.push(Response { unpushed, released, mobility });
        }
        self.islands = islands;
    }

    /// Lets gravity and motors act.
    pub fn release(&mut self) {
        self.responses.iter_mut().for_each(|response| response.unpushed.clone_from(&response.released));
        self.respond();
    }

    /// Updates the twists of the linked bodies.
    pub fn respond(&mut self) {
        for (island, Response { unpushed, mobility, .. }) in self.islands.iter().zip(&self.responses) {
            let twists =
                unpushed + mobility * stacked(island.members.iter().map(|&body| self.all[body].felt()));
            for (&body, twist) in island.members.iter().zip(twists.as_slice().chunks(6)) {
                if self.all[body].is_linked {
                    self.all[body].twist = Twist::from_column(&SpatialVector::from_column_slice(twist));
                }
            }
        }
    }

    /// How the twist of each body would change with these impulses from the liquid.
    pub fn answers(&self, impulses: &[Wrench]) -> Vec<Twist> {
        let mut answers = vec![Twist::default(); impulses.len()];
        for (island, response) in self.islands.iter().zip(&self.responses) {
            // One gain keeps the answer symmetric.
            let gain = island.members.iter().map(|&body| self.all[body].gain).fold(0.0, f32::max);
            let twists = &response.mobility
                * stacked(island.members.iter().map(|&body| impulses[body].times(gain).to_column()));
            for (&body, twist) in island.members.iter().zip(twists.as_slice().chunks(6)) {
                answers[body] = Twist::from_column(&SpatialVector::from_column_slice(twist));
            }
        }
        answers
    }

    /// The islands' mobilities, for impulses that count `share` times.
    pub fn blocks(&self, share: f32) -> Vec<MobilityBlock> {
        let block = |(island, response): (&Island, &Response)| {
            // Both bodies' gains keep the matrix symmetric.
            let gain = |row: usize| f64::from(share * self.all[island.members[row / 6]].gain).sqrt();
            let matrix = response
                .mobility
                .map_with_location(|row, column, entry| (entry * gain(row) * gain(column)) as f32);
            MobilityBlock { obstacles: island.members.clone(), matrix: matrix.as_slice().to_vec() }
        };
        self.islands.iter().zip(&self.responses).map(block).collect()
    }

    /// Ends a solve.
    pub fn take(&mut self) {
        for mover in &mut self.all {
            mover.taken = mover.taken.plus(1.0, std::mem::take(&mut mover.liquid));
        }
    }

    /// Gives the islands all of the step's impulses, and hands them back.
    pub fn finish(&mut self) -> Vec<Island> {
        let mut islands = std::mem::take(&mut self.islands);
        for island in &mut islands {
            let impulse =
                |mover: &Mover| self.in_metres(mover.contact.plus(mover.gain, mover.taken)).to_column();
            island.respond(&island.members.iter().map(|&body| impulse(&self.all[body])).collect::<Vec<_>>());
        }
        islands
    }

    /// The twists that [`Self::release`] gives all members, linked or not.
    pub fn released(&self) -> impl Iterator<Item = (usize, Twist)> {
        self.islands.iter().zip(&self.responses).flat_map(|(island, response)| {
            let twists = response.released.as_slice().chunks(6).map(SpatialVector::from_column_slice);
            island.members.iter().copied().zip(twists.map(|twist| Twist::from_column(&twist)))
        })
    }
}

fn stacked(parts: impl ExactSizeIterator<Item = SpatialVector>) -> DVector<f64> {
    DVector::from_iterator(6 * parts.len(), parts.flat_map(|part| part.data.0[0]))
}
