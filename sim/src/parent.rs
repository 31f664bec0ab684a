//! What a body can carry. A child keeps the place on its parent that the scene gives it, on top of its own animation:
//!
//! `child(t) = parent(t) ∘ parent(start)⁻¹ ∘ keyed(t)`,
//!
//! where `parent(start)` is the body's pose in the scene, before any pre-roll.

use flotsam_core::SolverId;

use crate::geometry::Pose;
use crate::rigid::Body;

/// A part of a [`Scene`](crate::Scene) that a body may carry, by its place in the scene's lists. It acts only while that
/// body is present.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Child {
    /// An emitter or a drain.
    Inflow(SolverId, usize),
    /// A region that freezes, melts or heats.
    Change(SolverId, usize),
    /// It does not act on its parent.
    Force(usize),
    /// See [`Scene::carry_tank`](crate::Scene::carry_tank).
    Tank(SolverId),
}

impl Body {
    /// The motion that takes what it carries from where the scene puts that to where it is when the body is at `pose`.
    pub fn motion_to(&self, pose: Pose) -> Pose {
        // Rounding must not move the children of a body that has not moved.
        if pose == self.pose { Pose::IDENTITY } else { pose.after(self.pose.inverse()) }
    }
}
