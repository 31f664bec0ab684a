//! A file's animation, on the shot's clock.

use std::sync::Arc;

use flotsam_formats::{MODELLED_AT, Rig, Source, clip_of};
use flotsam_graph::{Context, Descriptor, Diagnostic, ParamSpec};
use flotsam_sim::geometry::Pose;
use glam::DAffine3;

const OFFSET: &str = "frame_offset";
/// A key that is nearer than this many frames to a whole frame was meant for it.
const FRAME_SNAP: f64 = 0.02;

/// For a node that plays the animation of its file.
pub fn with_clock(descriptor: Descriptor) -> Descriptor {
    let help = "Plays the file's animation this much later. At 0, frame N is N / fps seconds into the file, \
                and a clip that lies wholly outside the timeline starts at the timeline's first frame.";
    descriptor
        .clip(|path, bytes, companions| clip_of(&Source { path, bytes, companions, cancel: &false.into() }))
        .param(ParamSpec::number(OFFSET, 0.0, "frames", help).range(-1e7, 1e7))
}

/// Turns the shot's frames into a file's seconds: `time = (frame − offset) / fps`, whatever the time scale.
#[derive(Clone, Copy)]
pub struct Clock {
    fps: f64,
    /// The frame at which the file's time is 0.
    offset: f64,
}

impl Clock {
    /// Tells the user if it moves the clip. `is_played` says whether the node shows anything that is
    /// animated.
    pub fn new(context: &Context, rig: Option<&Rig>, is_played: bool) -> Self {
        let timeline = context.timeline;
        let as_set = Self { fps: timeline.fps, offset: context.number(OFFSET) };
        let Some(clip) = rig.and_then(Rig::clip).filter(|_| is_played) else {
            crate::warn_unused(context, &[OFFSET], "where nothing is animated");
            return as_set;
        };
        if context.is_set(OFFSET) || !timeline.misses(clip) {
            return as_set;
        }
        let [first, last] = clip.map(|time| (as_set.frame(time) * 100.0).round() / 100.0);
        let message = format!(
            "the file's animation is on frames {first} to {last}, wholly outside the timeline, so it \
             starts at frame {}. Set this to put it elsewhere",
            timeline.start
        );
        context.warn(Diagnostic::warning(message).on_field(OFFSET));
        Self { offset: f64::from(timeline.start) - as_set.frame(clip[0]), ..as_set }
    }

    pub fn time(self, frame: f64) -> f64 {
        (frame - self.offset) / self.fps
    }

    /// The frame of a key. Its time has only 32 bits, so a frame that is nearly whole is rounded.
    pub fn frame(self, time: f64) -> f64 {
        let frame = time * self.fps;
        self.offset + if (frame - frame.round()).abs() < FRAME_SNAP { frame.round() } else { frame }
    }
}

/// How a node of a file moves from the pose that its mesh was read in.
#[derive(Clone)]
pub(super) struct Clip {
    pub rig: Arc<Rig>,
    pub node: usize,
    /// From the file's space to the world.
    pub to_world: DAffine3,
    pub clock: Clock,
}

impl Clip {
    pub fn at(&self, frame: f64) -> Result<Pose, Diagnostic> {
        let [modelled, now] = [MODELLED_AT, self.clock.time(frame)]
            .map(|time| self.to_world * self.rig.transform(self.node, time));
        let moved = now * modelled.inverse();
        if !(moved.is_finite() && moved.matrix3.determinant().is_normal()) {
            let error = Diagnostic::error("the file's animation flattens the shape to nothing");
            return Err(error.at_frame(frame.ceil() as i32));
        }
        // A rigid shape cannot change its size, but its origin still follows the node's.
        let rotation = moved.to_scale_rotation_translation().1.normalize();
        let position = now.translation - rotation * modelled.translation;
        Ok(Pose { position: position.as_vec3(), rotation: rotation.as_quat() })
    }
}
