//! Nodes that make shapes into bodies.

pub mod deforming;
pub mod rigid_body;
pub mod rigid_world;
pub mod select;

use std::sync::Arc;

use flotsam_graph::{Context, Diagnostic, InputPort, OneInput, OptionalInput, Signal};
use flotsam_sim::rigid::{Body, Motion};

use crate::geometry::{MeshSequence, Placed};

const CATEGORY: &str = "Bodies";

/// What a body wire carries. It is never empty.
pub struct Bodies(pub Vec<Arc<RigidBody>>);

impl Bodies {
    /// All that is wired to an input, in order.
    pub fn wired<Count>(context: &Context, input: InputPort<Self, Count>) -> Vec<Arc<RigidBody>> {
        context.inputs(input).iter().flat_map(|bodies| bodies.0.iter().cloned()).collect()
    }

    /// For an input that takes just one body.
    pub fn single(context: &Context, input: OneInput<Self>) -> Result<Arc<RigidBody>, Diagnostic> {
        context.input(input).only(input.name)
    }

    /// For an input that takes at most one body.
    pub fn optional(
        context: &Context,
        input: OptionalInput<Self>,
    ) -> Result<Option<Arc<RigidBody>>, Diagnostic> {
        context.optional(input).map(|bodies| bodies.only(input.name)).transpose()
    }

    fn only(&self, input: &str) -> Result<Arc<RigidBody>, Diagnostic> {
        if let [body] = &self.0[..] {
            return Ok(body.clone());
        }
        let message =
            format!("this takes one body, and is given {}. Pick one with Select Bodies", self.0.len());
        Err(Diagnostic::error(message).on_field(input))
    }
}

/// The node that made something, and its place among what that node made.
pub type Id = (Arc<str>, usize);

/// A body, with the node and the shape that it came from.
pub struct RigidBody {
    pub id: Id,
    pub body: Body,
    pub placed: Placed,
    /// `None` unless it is a dynamic body that follows its shape's animation at times.
    guide: Option<Guide>,
    /// The meshes of a body that deforms.
    pub meshes: Option<Arc<MeshSequence>>,
}

/// Draws a dynamic body toward its shape's animation.
#[derive(Clone)]
struct Guide {
    strength: Signal,
    /// Before this frame, the strength is 1.
    release: Option<f64>,
}

impl RigidBody {
    /// A node's one body, which follows its shape.
    pub fn keyframed(context: &Context, placed: Placed) -> Result<Self, Diagnostic> {
        let mut body = Body::new(placed.shape.clone(), placed.pose(context.frame.into())?);
        body.motion = Motion::Keyframed;
        Ok(Self { id: (context.name().into(), 0), body, placed, guide: None, meshes: None })
    }

    /// Whether it ever follows its shape's animation as a dynamic body.
    pub fn is_guided(&self) -> bool {
        self.guide.is_some()
    }

    /// How firmly it follows its shape's animation at a frame, from 0 to 1.
    pub fn hold(&self, frame: f64) -> Result<f32, Diagnostic> {
        self.guide.as_ref().map_or(Ok(0.0), |guide| guide.strength_at(frame))
    }
}

impl Guide {
    fn strength_at(&self, frame: f64) -> Result<f32, Diagnostic> {
        if self.release.is_some_and(|release| frame < release) {
            Ok(1.0)
        } else {
            Ok(self.strength.number(frame)? as f32)
        }
    }
}
