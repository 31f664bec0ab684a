//! What the executor needs from a simulation, without knowing what it simulates.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::diagnostic::Diagnostic;
use crate::stage::Stage;
use crate::timeline::Timeline;
use crate::trace::Span;

/// A node's result. The type of its port says what is inside.
pub type Data = Arc<dyn Any + Send + Sync>;

/// One stepping loop: a simulate node with all that is coupled in it.
pub trait Simulation: Send + Sync {
    /// The *maker* of its frames: a fingerprint of all besides the project that decides their last bits, such
    /// as the solver's version, the device and the instruction set.
    ///
    /// Two makers' frames have the same keys and differ a little. So the cache keeps them in a folder each, named
    /// by this text. Any maker's bake plays, but only its own maker continues it.
    fn maker(&self) -> String;

    /// Describes its stages in order, for the plan and the memory budget; the executor runs only
    /// [`Stepper::advance`]. The last ones write what frames are made of, which later steps never touch.
    fn stages(&self) -> Vec<Stage>;

    /// About how many bytes of main memory it gains by the end of `timeline`, over those of its stages.
    fn growth_bytes(&self, _timeline: Timeline) -> u64 {
        0
    }

    /// About how many bytes its frames and checkpoints take on their way to the cache, by the end of `timeline`.
    fn writing_bytes(&self, _timeline: Timeline) -> u64 {
        0
    }

    /// What the planners of downstream nodes get in place of a frame.
    fn outline(&self) -> Data;

    /// The same simulation on the CPU, if it should go on there when the GPU fails. It takes this one's checkpoints.
    fn fallback(&self) -> Option<Arc<dyn Simulation>> {
        None
    }

    /// The state at the first frame.
    fn start(&self, cancel: &AtomicBool) -> Result<Box<dyn Stepper>, Diagnostic>;

    /// A [`Published::frame`] for the cache. It is called on another thread, and may wait for a device.
    fn encode(&self, frame: &Data) -> Result<Vec<u8>, Diagnostic>;

    fn decode(&self, bytes: &[u8]) -> Result<Data, Diagnostic>;

    /// What downstream nodes get for the frame of that number, whether it is new or decoded.
    fn present_at(&self, frame: Data, _number: i32) -> Result<Data, Diagnostic> {
        Ok(frame)
    }
}

/// Gives a saved state later, on any thread, while the stepper goes on.
pub type Saving = Box<dyn FnOnce() -> Result<Vec<u8>, Diagnostic> + Send>;

pub trait Stepper: Send {
    /// Readies a new stepper for the first frame. It is not called on one that is restored. Returns any warnings.
    fn pre_roll(&mut self, _cancel: &AtomicBool) -> Result<Vec<Diagnostic>, Diagnostic> {
        Ok(Vec::new())
    }

    fn advance(&mut self, interval: Interval, cancel: &AtomicBool) -> Result<Stepped, Diagnostic>;

    fn publish(&mut self) -> Result<Published, Diagnostic>;

    /// Takes a checkpoint of all lasting state.
    fn save(&mut self) -> Result<Saving, Diagnostic>;

    /// Goes on from a saved state, exactly as the stepper that saved it would have.
    fn restore(&mut self, saved: &[u8], cancel: &AtomicBool) -> Result<(), Diagnostic>;

    /// Goes on from the state of a stepper whose live parameters had other values.
    fn take_over(&mut self, saved: &[u8], cancel: &AtomicBool) -> Result<(), Diagnostic> {
        self.restore(saved, cancel)
    }

    /// Lets the user's dragging in the viewport act on the next interval. Only a preview calls it.
    fn apply_interaction(&mut self, _interaction: &Data, _interval: Interval) {}
}

/// The time that leads up to a frame.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub frame: i32,
    pub seconds: f64,
}

impl Interval {
    const PARTS: u32 = 16;

    /// The only instants, as fractional frames, at which a stepper may read its signals. The frame's
    /// key is made from the values there, so it changes exactly when the frame could.
    pub fn instants(&self) -> impl Iterator<Item = f64> + use<> {
        let before = f64::from(self.frame - 1);
        (0..=Self::PARTS).map(move |part| before + f64::from(part) / f64::from(Self::PARTS))
    }
}

#[derive(Default)]
pub struct Stepped {
    pub steps: u32,
    /// The total iterations of its main solves.
    pub iterations: u32,
    pub warnings: Vec<Diagnostic>,
    pub spans: Vec<Span>,
}

/// A frame for playback.
pub struct Published {
    /// It never changes, and may be on either device.
    pub frame: Data,
    /// The hash of the exact state, though the frame may be quantised.
    pub state_hash: [u8; 32],
    pub particles: u64,
}
