//! What a frame's steps did, and where their time went.

use std::time::{Duration, Instant};

use crate::error::{Error, Fault, Part, Warning};
use flotsam_core::SolverId;

/// In cells. If a liquid and a body differ by more on where a step takes the body, the step has failed.
pub(crate) const MAX_DISAGREEMENT: f32 = 0.25;

/// A part of a step. They are the same on every device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Forces,
    ToGrid,
    LiquidWalls,
    CutCells,
    LevelSet,
    Air,
    Pressure,
    VolumeCorrection,
    Bodies,
    ToParticles,
    Emission,
    Binning,
    Neighbours,
    Walls,
    Shifting,
    Viscosity,
    Advection,
    FlowMaps,
    Training,
    Waves,
    Buoyancy,
    Ripples,
    /// A GPU quantises a frame that stays there.
    PackFrame,
    /// Of a solver from outside this crate.
    Other(&'static str),
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Forces => "forces",
            Self::ToGrid => "particles to grid",
            Self::LiquidWalls => "liquid walls",
            Self::CutCells => "cut cells",
            Self::LevelSet => "level set",
            Self::Air => "air",
            Self::Pressure => "pressure",
            Self::VolumeCorrection => "volume correction",
            Self::Bodies => "rigid bodies",
            Self::ToParticles => "grid to particles",
            Self::Emission => "emission",
            Self::Binning => "binning",
            Self::Neighbours => "neighbours",
            Self::Walls => "walls",
            Self::Shifting => "shifting",
            Self::Viscosity => "viscosity",
            Self::Advection => "advection",
            Self::FlowMaps => "flow maps",
            Self::Training => "training",
            Self::Waves => "waves",
            Self::Buoyancy => "buoyancy",
            Self::Ripples => "ripples",
            Self::PackFrame => "pack frame",
            Self::Other(name) => name,
        }
    }
}

/// One stretch of work.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub name: &'static str,
    /// `None` for the work of the world itself.
    pub fluid: Option<SolverId>,
    pub on_gpu: bool,
    pub start: Instant,
    pub duration: Duration,
}

/// What one call of [`World::advance`](crate::World::advance) did.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub steps: u32,
    pub pressure_iterations: u32,
    /// How often the frame was taken again, in shorter steps.
    pub retakes: u32,
    pub warnings: Vec<Warning>,
    pub spans: Vec<Span>,
    /// The first thing that went wrong, and in which fluid.
    pub(crate) fault: Option<(SolverId, Fault)>,
    last_lap: Option<Instant>,
    /// The one whose solver is at work.
    fluid: Option<SolverId>,
}

impl Report {
    /// Puts the warnings, the spans and any error of some `work` down to one fluid.
    pub(crate) fn of_fluid<T>(
        &mut self,
        fluid: SolverId,
        work: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let first_span = self.spans.len();
        self.fluid = Some(fluid);
        let result = work(self);
        self.fluid = None;
        for span in self.spans[first_span..].iter_mut().filter(|span| span.name != Stage::Bodies.name()) {
            span.fluid = Some(fluid);
        }
        result.map_err(|error| error.in_fluid(fluid))
    }

    pub fn warn(&mut self, part: Part, message: &str) {
        let warning = Warning { part, fluid: self.fluid, message: message.into() };
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Notes how a pressure solve ended.
    pub fn solved(&mut self, iterations: u32, converged: bool) {
        self.pressure_iterations += iterations;
        if !converged {
            self.fail(Fault::Unconverged);
        }
    }

    /// Notes by how many cells the liquid and the bodies still differed on where the step takes those.
    pub(crate) fn agreed(&mut self, difference: f32) {
        if difference > MAX_DISAGREEMENT {
            self.fail(Fault::Disagreement);
        }
    }

    pub(crate) fn fail(&mut self, fault: Fault) {
        self.fault = self.fault.or(self.fluid.map(|fluid| (fluid, fault)));
    }

    pub(crate) fn start_lap(&mut self) {
        self.last_lap = Some(Instant::now());
    }

    /// Puts the time since the last lap down to `stage`.
    pub fn lap(&mut self, stage: Stage) {
        self.lap_on(stage, false);
    }

    /// As [`Self::lap`], for a stage that may have waited for a GPU.
    pub fn lap_on(&mut self, stage: Stage, on_gpu: bool) {
        let now = Instant::now();
        if let Some(start) = self.last_lap.replace(now) {
            self.spans.push(Span { name: stage.name(), fluid: None, on_gpu, start, duration: now - start });
        }
    }
}
