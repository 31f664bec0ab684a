//! What a shape wire carries.

use std::f64::consts::PI;
use std::sync::Arc;

use flotsam_formats::Rig;
use flotsam_graph::{Context, Data, Diagnostic, Signal, Timeline};
use flotsam_sim::geometry::{Pose, Shape};
use glam::{DAffine3, EulerRot, Quat, Vec3};

use crate::vec3;

/// Never empty.
pub struct Shapes(pub Vec<Placed>);

impl Shapes {
    const MOST: usize = 100_000;

    pub fn one(placed: Placed) -> Data {
        Arc::new(Self(vec![placed]))
    }

    /// All that is wired to an input, in order.
    pub fn wired(context: &Context, input: &str) -> Vec<Placed> {
        context.inputs::<Self>(input).iter().flat_map(|shapes| shapes.0.iter().cloned()).collect()
    }

    /// For an input that takes just one shape.
    pub fn single(context: &Context, input: &str) -> Result<Placed, Diagnostic> {
        <[Placed; 1]>::try_from(Self::wired(context, input)).map(|[one]| one).map_err(|all| {
            Diagnostic::error(format!("this takes one shape, and is given {}", all.len())).on_field(input)
        })
    }

    pub fn check_count(count: f64) -> Result<usize, Diagnostic> {
        match count <= Self::MOST as f64 {
            true => Ok(count as usize),
            false => {
                Err(Diagnostic::error(format!("that would make {count} shapes; the limit is {}", Self::MOST)))
            }
        }
    }
}

/// A shape, and where it is over time.
#[derive(Clone)]
pub struct Placed {
    pub shape: Arc<Shape>,
    /// From its file, or else empty.
    pub name: Arc<str>,
    /// From the origin that the user knows to the shape's own, which is near its middle.
    pub(super) offset: Vec3,
    /// Where the origin and the axes that it was modelled with are, on the shape.
    pub pivot: Pose,
    /// Innermost first.
    pub(super) moves: Vec<Move>,
    /// For an emitted copy, the seconds before it appears and the velocity that it is given.
    pub birth: f64,
    pub launch: Vec3,
}

#[derive(Clone)]
pub enum Move {
    Fixed(Pose),
    /// A translation, and a rotation in degrees or none.
    Typed(Signal, Option<Signal>),
    Clip(Box<Clip>),
    /// Out as far as `reach` and back once in so many `frames`, easing in from the frame `start`.
    Stroke {
        reach: Vec3,
        start: f64,
        frames: f64,
    },
}

/// How a node of a glTF file has moved since time 0.
#[derive(Clone)]
pub struct Clip {
    pub rig: Arc<Rig>,
    pub node: usize,
    /// From the file's space to the world.
    pub outward: DAffine3,
    pub timeline: Timeline,
}

impl Move {
    fn at(&self, frame: f64) -> Result<Pose, Diagnostic> {
        match self {
            Self::Fixed(pose) => Ok(*pose),
            Self::Typed(translate, rotate) => {
                let degrees = rotate.as_ref().map_or(Ok([0.0; 3]), |rotate| rotate.vector(frame))?;
                let [x, y, z] = degrees.map(|degrees| (degrees % 360.0).to_radians() as f32);
                Ok(Pose {
                    position: vec3(translate.vector(frame)?),
                    rotation: Quat::from_euler(EulerRot::ZYX, z, y, x),
                })
            }
            Self::Stroke { reach, start, frames } => {
                let cycles = ((frame - start) / frames).max(0.0);
                let ease = 0.5 - 0.5 * (PI * cycles.min(1.0)).cos();
                Ok(Pose::at(*reach * (ease * (0.5 - 0.5 * (2.0 * PI * cycles).cos())) as f32))
            }
            Self::Clip(clip) => {
                let time = (frame - f64::from(clip.timeline.start)) * clip.timeline.frame_seconds();
                let [start, now] = [0.0, time].map(|time| clip.outward * clip.rig.transform(clip.node, time));
                let moved = now * start.inverse();
                let is_sound = moved.is_finite() && moved.matrix3.determinant().is_normal();
                let (_, rotation, position) =
                    is_sound.then(|| moved.to_scale_rotation_translation()).ok_or_else(|| {
                        Diagnostic::error("the file's animation scales the shape to nothing")
                            .at_frame(frame.ceil() as i32)
                    })?;
                Ok(Pose { position: position.as_vec3(), rotation: rotation.normalize().as_quat() })
            }
        }
    }

    fn is_animated(&self) -> bool {
        match self {
            Self::Fixed(_) => false,
            Self::Typed(translate, rotate) => {
                translate.is_animated() || rotate.as_ref().is_some_and(Signal::is_animated)
            }
            Self::Clip(_) | Self::Stroke { .. } => true,
        }
    }
}

impl Placed {
    /// Whether it moves as a wave maker does.
    pub fn strokes(&self) -> bool {
        self.moves.iter().any(|own| matches!(own, Move::Stroke { .. }))
    }
    pub fn new(shape: Shape, offset: Vec3, moves: Vec<Move>) -> Self {
        Self {
            shape: Arc::new(shape),
            name: Arc::default(),
            offset,
            pivot: Pose::at(-offset),
            moves,
            birth: 0.0,
            launch: Vec3::ZERO,
        }
    }

    pub(super) fn moved(&self, by: Move) -> Self {
        let mut moved = self.clone();
        moved.moves.push(by);
        moved
    }

    pub fn pose(&self, frame: f64) -> Result<Pose, Diagnostic> {
        self.moves.iter().try_fold(Pose::at(self.offset), |inner, outer| Ok(outer.at(frame)?.after(inner)))
    }

    /// Warns with `remedy` if it is animated, for a node that cannot follow that.
    pub fn expect_still(&self, context: &Context, remedy: &str) {
        if self.moves.iter().any(Move::is_animated) {
            let message = format!("the shape is animated, but only its first frame counts. {remedy}");
            context.warn(Diagnostic::warning(message).on_field("shape"));
        }
    }

    /// Refuses a sheet, for a node that needs an inside.
    pub fn require_volume(&self) -> Result<(), Diagnostic> {
        match self.shape.has_volume() {
            true => Ok(()),
            false => {
                Err(Diagnostic::error("the shape encloses no volume. Close it, or import it as a shell")
                    .on_field("shape"))
            }
        }
    }
}
