//! What a frame's steps did, and where their time went.

use std::time::{Duration, Instant};

use crate::error::{Part, Warning};

/// A part of a step. They are the same on every device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Forces,
    ToGrid,
    CutCells,
    LevelSet,
    Pressure,
    VolumeCorrection,
    Bodies,
    ToParticles,
    Emission,
    Binning,
    Neighbours,
    Walls,
    Divergence,
    Viscosity,
    Advection,
    FlowMaps,
    Training,
    Waves,
    Buoyancy,
    Ripples,
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Forces => "forces",
            Self::ToGrid => "particles to grid",
            Self::CutCells => "cut cells",
            Self::LevelSet => "level set",
            Self::Pressure => "pressure",
            Self::VolumeCorrection => "volume correction",
            Self::Bodies => "rigid bodies",
            Self::ToParticles => "grid to particles",
            Self::Emission => "emission",
            Self::Binning => "binning",
            Self::Neighbours => "neighbours",
            Self::Walls => "walls",
            Self::Divergence => "divergence",
            Self::Viscosity => "viscosity",
            Self::Advection => "advection",
            Self::FlowMaps => "flow maps",
            Self::Training => "training",
            Self::Waves => "waves",
            Self::Buoyancy => "buoyancy",
            Self::Ripples => "ripples",
        }
    }
}

/// One stretch of work.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub name: &'static str,
    pub on_gpu: bool,
    pub start: Instant,
    pub duration: Duration,
}

/// What one call of [`World::advance`](crate::World::advance) did.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub steps: u32,
    pub pressure_iterations: u32,
    pub warnings: Vec<Warning>,
    pub spans: Vec<Span>,
    last_lap: Option<Instant>,
}

impl Report {
    pub(crate) fn warn(&mut self, part: Part, message: &str) {
        let warning = Warning::new(part, message);
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Notes how a pressure solve ended.
    #[doc(hidden)]
    pub fn solved(&mut self, iterations: u32, converged: bool) {
        self.pressure_iterations += iterations;
        if !converged {
            self.warn(
                Part::Liquid,
                "the solve stopped short of `tolerance`: liquid may be trapped between bodies, or too viscous for its resolution",
            );
        }
    }

    /// Notes by how many cells the liquid and the bodies still differed on where the step takes those.
    pub(crate) fn agreed(&mut self, difference: f32) {
        if difference > 0.25 {
            self.warn(Part::Liquid, "the liquid and the bodies did not converge on a step: a body may be jammed, or far too light");
        }
    }

    pub(crate) fn start_lap(&mut self) {
        self.last_lap = Some(Instant::now());
    }

    /// Puts the time since the last lap down to `stage`.
    #[doc(hidden)]
    pub fn lap(&mut self, stage: Stage) {
        let now = Instant::now();
        if let Some(start) = self.last_lap.replace(now) {
            self.spans.push(Span { name: stage.name(), on_gpu: false, start, duration: now - start });
        }
    }
}
