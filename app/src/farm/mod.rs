//! A job for a scheduler: `OUT/job/` holds the project as it was submitted, and what each task is to do.
//!
//! A task is `flotsam task job.json STEP NUMBER`, so no name of the user's is in any script. It writes each
//! file in one step and goes on from the cache, so it can be killed and run again.

pub mod open_job;
mod requirements;
pub mod slurm;

use std::ops::RangeInclusive;
use std::path::Path;

use clap::ValueEnum;
use flotsam_graph::{Diagnostic, Files};
use flotsam_jobs::gate::Gate;
use flotsam_jobs::study::{Outputs, Wedge};
pub use requirements::Estimate;
use requirements::Requirements;
use serde::{Deserialize, Serialize};

use crate::cli::Options;

pub const FOLDER: &str = "job";
pub const MANIFEST: &str = "job.json";
const VERSION: u32 = 1;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Step {
    /// Simulates one variant
    Bake,
    /// Meshes, renders and exports some of its frames
    Frames,
    /// Writes its files that hold all frames, and its picture
    Whole,
    /// Writes a wedge's contact sheet and tables
    Gather,
}

impl Step {
    fn word(self) -> &'static str {
        match self {
            Self::Bake => "bake",
            Self::Frames => "frames",
            Self::Whole => "whole",
            Self::Gather => "gather",
        }
    }

    /// What one of its tasks makes of a variant.
    pub fn outputs(self) -> Outputs {
        Outputs { bake: self == Self::Bake, numbered: self == Self::Frames, whole: self == Self::Whole }
    }
}

/// The work of one task of [`Step::Frames`].
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "StoredChunk", into = "StoredChunk")]
pub struct Chunk {
    pub variant: usize,
    pub frames: RangeInclusive<i32>,
}

/// In `job.json`, a chunk is `[variant, [first, last]]`.
type StoredChunk = (usize, [i32; 2]);

impl From<StoredChunk> for Chunk {
    fn from(stored: StoredChunk) -> Self {
        let (variant, [first, last]) = stored;
        Self { variant, frames: first..=last }
    }
}

impl From<Chunk> for StoredChunk {
    fn from(chunk: Chunk) -> Self {
        (chunk.variant, [*chunk.frames.start(), *chunk.frames.end()])
    }
}

/// The contents of `job.json`.
#[derive(Serialize, Deserialize)]
pub struct Manifest {
    version: u32,
    pub wedge: Wedge,
    pub options: Options,
    /// They are in the order of their variants.
    pub chunks: Vec<Chunk>,
    /// The files of the project that was submitted. The tasks know only their copies, and must spare these
    /// too.
    #[serde(default)]
    pub spared: Vec<String>,
}

impl Manifest {
    pub fn new(wedge: Wedge, options: Options, chunks: Vec<Chunk>, gate: &Gate) -> Self {
        let mut spared: Vec<String> = gate.spared().map(|file| file.to_string_lossy().into_owned()).collect();
        spared.sort();
        Self { version: VERSION, wedge, options, chunks, spared }
    }

    pub fn load(path: &Path) -> Result<Self, Diagnostic> {
        let refuse = |why: String| Diagnostic::error(why).in_file(Some(path), None);
        let manifest: Self = serde_json::from_slice(&Files::read(path)?)
            .map_err(|error| refuse(format!("this is not a job that `flotsam submit` wrote: {error}")))?;
        if manifest.version > VERSION {
            return Err(refuse("the job comes from a newer Flotsam".into()));
        }
        manifest.wedge.check().map(|()| manifest).map_err(|error| error.in_file(Some(path), None))
    }

    pub fn tasks(&self, step: Step) -> usize {
        match step {
            Step::Bake => self.wedge.sweep.count(),
            Step::Frames => self.chunks.len(),
            Step::Whole if self.wedge.has_whole_files() => self.wedge.sweep.count(),
            Step::Gather if !self.wedge.sweep.axes.is_empty() => 1,
            Step::Whole | Step::Gather => 0,
        }
    }

    /// The name of a variant's project in the job's folder.
    pub fn project(variant: usize) -> String {
        format!("variant-{:03}.ron", variant + 1)
    }
}
