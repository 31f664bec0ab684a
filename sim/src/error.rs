//! What can go wrong in a run, and which part of the scene is to blame.

use std::sync::atomic::{AtomicBool, Ordering};

use flotsam_core::SolverId;
use glam::Vec3;

/// A part of a [`Scene`](crate::Scene), by its place in the scene's lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Body(usize),
    Joint(usize),
    /// Among its fluid's.
    Inflow(usize),
    Gravity,
    /// The one that the error or the warning names.
    Fluid,
}

/// Why a frame cannot be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("the liquid's solve does not reach its `tolerance`")]
    Unconverged,
    #[error("the liquid and the bodies do not agree on how they move")]
    Disagreement,
    #[error("the liquid gains more energy than its sources and forces supply")]
    Energy,
    #[error("the liquid is too fast for `max_substeps`")]
    Speed,
    #[error("the liquid's motion is no longer a finite number")]
    NotFinite,
}

impl Fault {
    fn advice(self) -> &'static str {
        match self {
            Self::Unconverged => "Liquid may be trapped between bodies, or too viscous for its resolution",
            Self::Speed => "Slow it down, or raise the solver's `max_substeps`",
            Self::Disagreement | Self::Energy | Self::NotFinite => {
                "A body may be jammed, crushing the liquid, or too light for its coupling method"
            }
        }
    }
}

/// Why a run stopped.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("cancelled")]
    Cancelled,
    #[error(
        "it moves things too fast to follow: the frame would take {needed:.0} substeps, and the cap is \
         {cap}. Slow it down, or raise the solver's `max_substeps`"
    )]
    TooFast { part: Part, needed: f32, cap: u32 },
    #[error(
        "the liquid needs about {:.0} MB of memory, and the budget leaves it {:.0} MB. Use a larger cell or \
         spacing, or less liquid", *.needed as f64 / 1e6, *.budget as f64 / 1e6
    )]
    OutOfMemory { needed: u64, budget: u64 },
    #[error("its motion is no longer a finite number")]
    NotFinite(Part),
    /// The `part` is the body nearest to the `place`, where the liquid was fastest, or the fluid if none is near.
    #[error(
        "{fault}, even in shorter steps. It is fastest at ({:.3}, {:.3}, {:.3}) m{}. {}",
        .place.x, .place.y, .place.z, if *.part == Part::Fluid { "" } else { ", beside this body" }, .fault.advice()
    )]
    Unstable { fault: Fault, part: Part, place: Vec3 },
    #[error("{1}")]
    Invalid(Part, String),
    #[error("the checkpoint does not belong to this scene")]
    ForeignCheckpoint,
    /// The GPU is lost, full or too small. The CPU could go on.
    #[error("{0}")]
    Device(String),
    /// The world puts each error of a solver in this.
    #[error("{1}")]
    InFluid(SolverId, Box<Error>),
}

impl Error {
    /// The part of the scene to point the user to.
    pub fn part(&self) -> Option<Part> {
        match self {
            Self::TooFast { part, .. }
            | Self::Unstable { part, .. }
            | Self::NotFinite(part)
            | Self::Invalid(part, _) => Some(*part),
            Self::OutOfMemory { .. } | Self::Device(_) => Some(Part::Fluid),
            Self::InFluid(_, cause) => cause.part(),
            Self::Cancelled | Self::ForeignCheckpoint => None,
        }
    }

    /// The fluid whose solver met it.
    pub fn fluid(&self) -> Option<SolverId> {
        if let Self::InFluid(fluid, _) = self { Some(*fluid) } else { None }
    }

    /// What went wrong, whichever fluid it was in.
    pub fn cause(&self) -> &Self {
        if let Self::InFluid(_, cause) = self { cause } else { self }
    }

    /// An error that blames no part of the scene stays as it is.
    pub fn in_fluid(self, fluid: SolverId) -> Self {
        if self.part().is_some() && self.fluid().is_none() {
            Self::InFluid(fluid, Box::new(self))
        } else {
            self
        }
    }
}

/// Something that the user should know, though the run goes on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    pub part: Part,
    /// The fluid whose solver gave it.
    pub fluid: Option<SolverId>,
    pub message: String,
}

pub(crate) fn check_cancel(cancel: &AtomicBool) -> Result<(), Error> {
    if cancel.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
}
