//! A job for a scheduler: `OUT/job/` holds the project as it was submitted, and what each task is to do.
//!
//! A task is `flotsam task job.json STEP NUMBER`, so no name of the user's is in any script. It writes each file in one
//! step and goes on from the cache, so it can be killed and run again.

mod needs;
pub mod open_job;
pub mod slurm;

use std::path::Path;

use clap::ValueEnum;
use flotsam_graph::{Diagnostic, Files};
pub use needs::Estimate;
use needs::Needs;
use serde::{Deserialize, Serialize};

use crate::cli::{Options, Wedge};
use crate::gate::Gate;

pub const FOLDER: &str = "job";
pub const TICKET: &str = "job.json";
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
        ["bake", "frames", "whole", "gather"][self as usize]
    }
}

#[derive(Serialize, Deserialize)]
pub struct Ticket {
    version: u32,
    pub wedge: Wedge,
    pub options: Options,
    /// Of the tasks of [`Step::Frames`], in the order of their variants: the variant, and the first and last frame.
    pub chunks: Vec<(usize, [i32; 2])>,
    /// The files of the project that was submitted. The tasks know only their copies, and must spare these too.
    #[serde(default)]
    pub spared: Vec<String>,
}

impl Ticket {
    pub fn new(wedge: Wedge, options: Options, chunks: Vec<(usize, [i32; 2])>, gate: &Gate) -> Self {
        let mut spared: Vec<String> = gate.spared().map(|file| file.to_string_lossy().into_owned()).collect();
        spared.sort();
        Self { version: VERSION, wedge, options, chunks, spared }
    }

    pub fn load(path: &Path) -> Result<Self, Diagnostic> {
        let refuse = |why: String| Diagnostic::error(why).in_file(Some(path), None);
        let ticket: Self = serde_json::from_slice(&Files::read(path)?)
            .map_err(|error| refuse(format!("this is not a job that `flotsam submit` wrote: {error}")))?;
        if ticket.version > VERSION {
            return Err(refuse("the job comes from a newer Flotsam".into()));
        }
        ticket.wedge.check().map(|()| ticket).map_err(|error| error.in_file(Some(path), None))
    }

    pub fn tasks(&self, step: Step) -> usize {
        match step {
            Step::Bake => self.wedge.sweep.count(),
            Step::Frames => self.chunks.len(),
            Step::Whole => self.wedge.sweep.count() * usize::from(self.wedge.has_whole_files()),
            Step::Gather => usize::from(!self.wedge.sweep.axes.is_empty()),
        }
    }

    /// The name of a variant's project in the job's folder.
    pub fn project(variant: usize) -> String {
        format!("variant-{:03}.ron", variant + 1)
    }
}
