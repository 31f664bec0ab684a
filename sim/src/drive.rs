//! What steers a run from outside.

use glam::Vec3;

use crate::emit::{Emitter, EmitterState};
use crate::forces::ForceState;
use crate::geometry::{Morphing, Pose};
use flotsam_core::SolverId;

/// How many coordinates a joint can limit or drive.
pub(crate) const JOINT_COORDINATES: usize = 8;
/// A move is a jump if it is this many times as long as those before and after it, and over this share of its shape's reach.
const JUMP_RATIO: f32 = 8.0;
const LEAST_JUMP: f32 = 0.1;
/// In samples. A substep that ends on a sample must not fall a rounding error short of it.
const SAMPLE_ROUNDING: f64 = 1e-12;

/// The animated inputs at one instant.
#[derive(Clone, Debug, PartialEq)]
pub struct Drive {
    pub gravity: Vec3,
    /// A pose for each of the scene's bodies. Keyframed and held bodies follow it.
    pub poses: Vec<Pose>,
    /// How firmly each dynamic body is held to its pose: 0 is free, 1 is keyframed, and between them it is on a spring.
    pub holds: Vec<f32>,
    /// For each joint and coordinate, the speed or the position that its motor is after.
    pub goals: Vec<[f32; JOINT_COORDINATES]>,
    /// The state of each of the scene's forces.
    pub forces: Vec<ForceState>,
    /// The inputs of each of the scene's fluids.
    pub fluids: Vec<FluidDrive>,
    /// The shapes of the bodies that deform. All samples of one interval have the same morphs.
    pub morphs: Vec<Morphing>,
}

/// One fluid's animated inputs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FluidDrive {
    /// The state of each of its inflows.
    pub emitters: Vec<EmitterState>,
    /// The state of each region that freezes, melts or heats it.
    pub changes: Vec<ChangeState>,
    /// How a parent has moved its tank since the start. The world sets this.
    pub tank_motion: Pose,
}

/// A region that freezes, melts or heats, at one instant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ChangeState {
    pub pose: Pose,
    pub is_active: bool,
    /// In °C.
    pub temperature: Option<f32>,
}

impl FluidDrive {
    pub fn of_inflows(inflows: &[Emitter]) -> Self {
        Self { emitters: inflows.iter().map(Emitter::initial_state).collect(), ..Self::default() }
    }

    fn lerp(&self, next: &Self, along: f32) -> Self {
        let emitters = self.emitters.iter().zip(&next.emitters).map(|(from, to)| from.lerp(to, along));
        Self { emitters: emitters.collect(), changes: self.changes.clone(), ..*self }
    }
}

impl Drive {
    /// Whether an inflow is somewhere else all at once after sample `at`, as a stepped key puts it.
    pub(crate) fn jumps(samples: &[Self], fluid: SolverId, inflow: usize, reach: f32, at: usize) -> bool {
        let pose = |at: usize| Some(samples.get(at)?.fluids[fluid.0].emitters[inflow].pose);
        let travel = |at: usize| Some(pose(at)?.travel_to(pose(at + 1)?, reach));
        let beside = [at.wrapping_sub(1), at + 1].into_iter().filter_map(travel).reduce(f32::max);
        let is_jump = |(travel, beside): (f32, f32)| travel > (JUMP_RATIO * beside).max(LEAST_JUMP * reach);
        travel(at).zip(beside).is_some_and(is_jump)
    }

    pub(crate) fn morphs_toward(&self, other: &Self, share: f32) -> Vec<Morphing> {
        let between = |(from, to): (&Morphing, &Morphing)| Morphing {
            along: from.along + (to.along - from.along) * share,
            ..from.clone()
        };
        self.morphs.iter().zip(&other.morphs).map(between).collect()
    }

    /// The drive `fraction` of the way through evenly spaced `samples`.
    pub(crate) fn sample(samples: &[Self], fraction: f64) -> Self {
        let place = fraction * (samples.len() - 1) as f64 + SAMPLE_ROUNDING;
        let before = &samples[place as usize];
        let Some(after) = samples.get(place as usize + 1) else { return before.clone() };
        let along = place.fract() as f32;
        let goals = before.goals.iter().zip(&after.goals);
        Self {
            gravity: before.gravity + (after.gravity - before.gravity) * along,
            poses: before.poses.iter().zip(&after.poses).map(|(from, to)| from.lerp(*to, along)).collect(),
            holds: before.holds.clone(),
            goals: goals
                .map(|(from, to)| std::array::from_fn(|at| from[at] + (to[at] - from[at]) * along))
                .collect(),
            forces: before.forces.iter().zip(&after.forces).map(|(from, to)| from.lerp(to, along)).collect(),
            fluids: before.fluids.iter().zip(&after.fluids).map(|(from, to)| from.lerp(to, along)).collect(),
            morphs: before.morphs_toward(after, along),
        }
    }
}
