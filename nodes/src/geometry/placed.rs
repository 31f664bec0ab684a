//! What a shape wire carries.

use std::sync::Arc;

use flotsam_graph::{Context, Diagnostic, InputPort, OneInput, OptionalInput};
use flotsam_sim::geometry::{Pose, Shape};
use glam::Vec3;

use super::clip::Clip;
pub use super::moves::Move;
use super::moves::Moves;

/// The list is never empty.
pub struct Shapes(pub Vec<Placed>);

impl Shapes {
    const MOST: usize = 100_000;

    pub fn one(placed: Placed) -> Self {
        Self(vec![placed])
    }

    /// All that is wired to an input, in order.
    pub fn wired<Count>(context: &Context, input: InputPort<Self, Count>) -> Vec<Placed> {
        context.inputs(input).iter().flat_map(|shapes| shapes.0.iter().cloned()).collect()
    }

    /// The same, with the parts of each unsplit file as one shape. That follows the largest part's animation.
    pub fn wired_whole<Count>(context: &Context, input: InputPort<Self, Count>) -> Vec<Placed> {
        let whole = |placed: Placed| match placed.share {
            Share::Whole => Some(placed),
            Share::Largest(whole) => Some(Placed { moves: placed.moves, ..Placed::clone(&whole) }),
            Share::Lesser => None,
        };
        Self::wired(context, input).into_iter().filter_map(whole).collect()
    }

    /// For an input that takes just one shape.
    pub fn single(context: &Context, input: OneInput<Self>) -> Result<Placed, Diagnostic> {
        context.input(input).only(input.name)
    }

    /// For an input that takes at most one shape.
    pub fn optional(context: &Context, input: OptionalInput<Self>) -> Result<Option<Placed>, Diagnostic> {
        context.optional(input).map(|shapes| shapes.only(input.name)).transpose()
    }

    fn only(&self, input: &str) -> Result<Placed, Diagnostic> {
        match &self.0[..] {
            [shape] => Ok(shape.clone()),
            all => Err(Diagnostic::error(format!("this takes one shape, and is given {}", all.len()))
                .on_field(input)),
        }
    }

    pub fn check_count(count: f64) -> Result<usize, Diagnostic> {
        if count <= Self::MOST as f64 {
            Ok(count as usize)
        } else {
            Err(Diagnostic::error(format!("that would make {count} shapes; the limit is {}", Self::MOST)))
        }
    }
}

/// A shape, and where it is over time.
#[derive(Clone)]
pub struct Placed {
    pub shape: Arc<Shape>,
    /// The name that its file gives it, or else empty.
    pub name: Arc<str>,
    /// From the origin that the user knows to the shape's own, which is near its middle.
    pub(super) offset: Vec3,
    /// Where the origin and the axes that it was modelled with are, on the shape.
    pub pivot: Pose,
    /// The animation from its file, which acts before its moves.
    pub(super) clip: Option<Arc<Clip>>,
    pub(super) moves: Moves,
    /// The simulated seconds before it appears.
    pub birth: f64,
    /// The velocity that an emitted copy is given.
    pub launch: Vec3,
    pub(super) share: Share,
}

/// What a shape is of a file that the user has not split, but whose parts move differently.
#[derive(Clone, Default)]
pub(super) enum Share {
    /// All of it, as with any other shape.
    #[default]
    Whole,
    /// The largest part, which has the whole with it.
    Largest(Arc<Placed>),
    Lesser,
}

impl Placed {
    /// Whether it moves as a wave maker does.
    pub fn strokes(&self) -> bool {
        self.moves.iter().any(|step| matches!(step, Move::Stroke { .. }))
    }

    /// Whether it has a file's animation, and is not there on the first frame.
    pub fn enters_later(&self) -> bool {
        self.clip.is_some() && self.birth > 0.0
    }

    /// `moves` has the innermost first.
    pub fn new(shape: Shape, offset: Vec3, moves: Vec<Move>) -> Self {
        Self {
            shape: Arc::new(shape),
            name: Arc::default(),
            offset,
            pivot: Pose::at(-offset),
            clip: None,
            moves: moves.into_iter().fold(Moves::default(), |inner, outer| inner.then(outer)),
            birth: 0.0,
            launch: Vec3::ZERO,
            share: Share::Whole,
        }
    }

    pub(super) fn moved(&self, by: Move) -> Self {
        Self { moves: self.moves.then(by), ..self.clone() }
    }

    pub fn pose(&self, frame: f64) -> Result<Pose, Diagnostic> {
        let modelled = Pose::at(self.offset);
        let in_file = self
            .clip
            .as_ref()
            .map_or(Ok(modelled), |clip| clip.at(frame).map(|moved| moved.after(modelled)))?;
        self.moves.apply(in_file, frame)
    }

    /// Warns with `remedy` if it is animated, for a node that cannot follow that.
    pub fn expect_still(&self, context: &Context, remedy: &str) {
        if self.clip.is_some() || self.moves.iter().any(Move::is_animated) {
            let message = format!("the shape is animated, but only its first frame counts. {remedy}");
            context.warn(Diagnostic::warning(message).on_field("shape"));
        }
    }

    /// Refuses an open surface, for a node that needs an inside.
    pub fn require_volume(&self) -> Result<(), Diagnostic> {
        if self.shape.has_volume() {
            Ok(())
        } else {
            Err(Diagnostic::error("the shape encloses no volume. Close it, or import it as a shell")
                .on_field("shape"))
        }
    }
}
