//! The `parent` input: a body that carries a node's place along, from where both stand on the first frame.

use std::sync::Arc;

use flotsam_graph::{Context, Diagnostic, OptionalInput, Program, Signal, Task};
use flotsam_sim::geometry::Pose;
use glam::{Quat, Vec3};

use crate::bodies::{Bodies, Id, RigidBody};
use crate::geometry::Placed;
use crate::{ports, vec3};

pub const PARENT: OptionalInput<Bodies> = ports::BODY.optional("parent");
pub const PARENT_HELP: &str = "A body that carries it, from where it stands on the first frame.";

/// The body that is wired to `parent`, if any is.
pub fn wired(context: &Context) -> Result<Option<Arc<RigidBody>>, Diagnostic> {
    match Bodies::optional(context, PARENT)? {
        Some(parent) if parent.body.deforms => {
            let message = format!("`{}` deforms, so it has no one motion to carry things by", parent.id.0);
            Err(Diagnostic::error(message).on_field(PARENT.name))
        }
        parent => Ok(parent),
    }
}

/// The same, for something that must be there from the start. `what` says why.
pub fn wired_from_start(context: &Context, what: &str) -> Result<Option<Arc<RigidBody>>, Diagnostic> {
    match wired(context)? {
        Some(parent) if parent.body.birth > 0.0 => {
            let message = format!("`{}` appears later, and {what}", parent.id.0);
            Err(Diagnostic::error(message).on_field(PARENT.name))
        }
        parent => Ok(parent),
    }
}

/// The body that is wired to a task's `parent`, by its node and its place among what that node made.
pub fn parent_of(program: &Program, task: &Task) -> Option<Id> {
    let wired = program.description(*task.wired_to(PARENT.name).first()?)?;
    Some(wired.downcast_ref::<Bodies>()?.0.first()?.id.clone())
}

/// Where something is over time by its own keys, before a parent carries it.
pub enum Track {
    Still(Pose),
    Shape(Placed),
    /// Its Y axis points along `direction`.
    Aimed {
        position: Signal,
        direction: Signal,
        first_direction: Vec3,
    },
}

impl Track {
    /// That of a wired shape. The keys of the parent's own shape move the parent, and must not count a second
    /// time.
    pub fn of_shape(
        context: &Context,
        placed: Placed,
        parent: Option<&RigidBody>,
    ) -> Result<Self, Diagnostic> {
        let first = placed.pose(context.timeline.start.into())?;
        let is_parents = parent.is_some_and(|parent| {
            Arc::ptr_eq(&parent.placed.shape, &placed.shape) && parent.body.pose == first
        });
        Ok(if is_parents { Self::Still(first) } else { Self::Shape(placed) })
    }

    pub fn pose(&self, frame: f64) -> Result<Pose, Diagnostic> {
        match self {
            Self::Still(pose) => Ok(*pose),
            Self::Shape(placed) => placed.pose(frame),
            Self::Aimed { position, direction, first_direction } => {
                let direction = vec3(direction.vector(frame)?).normalize_or(*first_direction);
                let turn = Quat::from_rotation_arc(*first_direction, direction);
                Ok(Pose {
                    position: vec3(position.vector(frame)?),
                    rotation: turn * Quat::from_rotation_arc(Vec3::Y, *first_direction),
                })
            }
        }
    }
}
