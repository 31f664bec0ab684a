//! Commands and flags.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::error::ErrorKind;
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};
use flotsam_graph::{Diagnostic, Document, Registry, apply_override};
use flotsam_jobs::machine::{self, GpuTrust};
use flotsam_jobs::{Failure, INTERRUPT, Job, Listener, Project, Scope, Settings};
use serde::{Deserialize, Serialize};

use super::cache::CacheCommand;
use super::compare::CompareArgs;
use super::pack::PackArgs;
use super::selftest::SelftestArgs;
use super::submit::FarmArgs;
use super::wedge::WedgeArgs;
use crate::farm::Step;

/// The bytes in the unit of the options that give a size.
pub const MEGABYTE: u64 = 1_000_000;

/// Rigid bodies and fluids that push each other, wired as a node graph.
#[derive(Parser)]
#[command(
    name = "flotsam",
    version,
    override_usage = "flotsam [PROJECT] [OPTIONS]\n       flotsam <COMMAND> …"
)]
pub struct Arguments {
    /// The project or the pack to edit; with none, an example plays
    pub project: Option<PathBuf>,
    #[command(flatten)]
    pub options: Options,
    /// Print one JSON object on standard output
    #[arg(long, global = true)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Report what is wrong with a project, without simulating
    Check(ProjectArgs),
    /// Show the stages that a project runs, where, and in how much memory
    Plan {
        #[command(flatten)]
        project: ProjectArgs,
        /// Run the first ten frames, or those of --frames, without the cache, and show each stage's time
        #[arg(long)]
        measure: bool,
    },
    /// Simulate into the cache; needs no display and no graphics driver
    Bake {
        #[command(flatten)]
        project: ProjectArgs,
        /// Write frame, time and a column for each probe node
        #[arg(long, value_name = "FILE.csv")]
        probes: Option<PathBuf>,
        /// Also mesh each frame's surfaces, as rendering would, to see what that costs
        #[arg(long)]
        mesh: bool,
        /// Write a trace of up to 500,000 timed spans, for Perfetto
        #[arg(long, value_name = "FILE.json")]
        trace: Option<PathBuf>,
        /// Name the take
        #[arg(long, value_name = "NAME")]
        take: Option<String>,
        /// Pin the take, so that no prune removes it
        #[arg(long)]
        pin: bool,
    },
    /// Write frames as PNG or EXR pictures, or as an MP4 movie
    Render {
        #[command(flatten)]
        project: ProjectArgs,
        /// Where to write; ####, $F4 or %04d becomes the frame number, as in shot.####.png.
        /// MP4 needs ffmpeg
        #[arg(long, value_name = "PATH")]
        out: String,
        /// Write a trace of up to 500,000 timed spans, for Perfetto
        #[arg(long, value_name = "FILE.json")]
        trace: Option<PathBuf>,
    },
    /// Write frames as USD, OpenVDB, glTF, PLY, OBJ or VTK, or probes as CSV
    Export {
        #[command(flatten)]
        project: ProjectArgs,
        /// Where to write, as in shot.usd or smoke.####.vdb [default: each export node's path]
        #[arg(long, value_name = "PATH")]
        out: Option<String>,
    },
    /// Show what the importer makes of a mesh, in the file's units
    Inspect { mesh: PathBuf },
    /// Describe every node type, or one
    Nodes {
        #[arg(value_name = "TYPE")]
        type_id: Option<String>,
    },
    /// Describe every command and option, as Markdown
    Commands,
    /// List, verify, pin and prune takes
    Cache {
        /// The cache folder to work on [default: the user's]
        #[arg(long = "cache", value_name = "DIR", global = true)]
        folder: Option<PathBuf>,
        #[command(subcommand)]
        command: Option<CacheCommand>,
    },
    /// Put a project and its files into one zip, which opens anywhere
    Pack {
        #[command(flatten)]
        project: ProjectArgs,
        #[command(flatten)]
        args: PackArgs,
    },
    /// Bake a sweep of values, for a contact sheet and a table of probes
    #[command(mut_arg("vary", |vary| vary.required(true)))]
    Wedge {
        #[command(flatten)]
        project: ProjectArgs,
        #[command(flatten)]
        args: WedgeArgs,
    },
    /// Run several methods or resolutions, for one page of pictures, plots and times
    Compare {
        #[command(flatten)]
        project: ProjectArgs,
        #[command(flatten)]
        args: CompareArgs,
    },
    /// Spread a bake or a wedge, and its renders and exports, over a farm
    Submit {
        #[command(flatten)]
        project: ProjectArgs,
        #[command(flatten)]
        wedge: WedgeArgs,
        #[command(flatten)]
        farm: FarmArgs,
    },
    /// Check and time this machine's GPU against its CPU
    Selftest(SelftestArgs),
    /// Write the examples and their meshes into a folder, unless a file there differs from one of them
    Examples {
        #[arg(value_name = "DIR", default_value = "flotsam-examples")]
        folder: PathBuf,
    },
    /// Print a script that completes commands and flags in a shell
    Completions { shell: clap_complete::Shell },
    /// Run one task of a submitted job, as a scheduler does
    Task {
        #[arg(value_name = "job.json")]
        job: PathBuf,
        step: Step,
        /// The task's number within its step, from 0
        number: usize,
    },
}

#[derive(Args)]
pub struct ProjectArgs {
    #[arg(value_name = "PROJECT")]
    pub path: PathBuf,
    /// Run only this simulate, render or export node
    #[arg(long, value_name = "NAME")]
    pub node: Option<String>,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Args, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Options {
    /// Set CONTROL=VALUE or NODE.PARAM=VALUE; repeatable
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = assignment)]
    overrides: Vec<(String, String)>,
    /// Frames A..B, inclusive, or one frame; earlier ones are simulated as needed
    #[arg(long, value_name = "A..B", value_parser = frame_range, allow_hyphen_values = true)]
    pub frames: Option<(i32, i32)>,
    /// Where to simulate and mesh; cpu and gpu override the nodes
    #[arg(long, value_enum, default_value_t)]
    device: Device,
    /// How many threads the solvers use [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Keep the whole cache in this folder [default: bakes go to the user's data folder, and the rest to the
    /// user's cache folder]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Neither read nor write the cache on disk
    #[arg(long)]
    no_cache: bool,
    /// The most memory that the project may take [default: 70% of what is free, or of the job's limit]
    #[arg(long, value_name = "MB", value_parser = clap::value_parser!(u32).range(1..))]
    memory: Option<u32>,
    /// The most GPU memory that simulations may take [default: all that the driver gives]
    #[arg(long, value_name = "MB", value_parser = clap::value_parser!(u32).range(1..))]
    gpu_memory: Option<u32>,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum, Serialize, Deserialize)]
enum Device {
    #[default]
    Auto,
    Cpu,
    Gpu,
}

impl Arguments {
    /// The process's arguments. A misspelt command is not taken for a project, nor are the editor's
    /// options ignored before a command.
    pub fn read() -> Result<Self, clap::Error> {
        let mut program = Self::command();
        let commands: Vec<String> =
            program.get_subcommands().map(|command| command.get_name().to_owned()).collect();
        let word = std::env::args_os()
            .nth(1)
            .and_then(|first| first.into_string().ok())
            .filter(|first| first.chars().all(char::is_alphabetic));
        if let Some(word) =
            word.filter(|word| word != "help" && !commands.contains(word) && !Path::new(word).exists())
        {
            return Err(program.error(
                ErrorKind::InvalidSubcommand,
                format!("there is no command `{word}`. Choose from {}", commands.join(", ")),
            ));
        }
        let arguments = Self::try_parse()?;
        let has_editor_arguments = arguments.project.is_some() || arguments.options != Options::default();
        if arguments.command.is_some() && has_editor_arguments {
            let why = "the project and its options go after the command";
            return Err(program.error(ErrorKind::ArgumentConflict, why));
        }
        Ok(arguments)
    }
}

impl ProjectArgs {
    pub fn open(&self) -> Result<Project, Diagnostic> {
        self.options.open(&self.path)
    }

    pub fn scope(&self) -> Scope {
        Scope { frames: self.options.frame_range(), node: self.node.clone() }
    }

    pub fn job(&self, listener: &mut dyn Listener) -> Result<Job, Failure> {
        Job::new(&self.open()?, &self.scope(), listener)
    }
}

impl Options {
    /// Sets the number of threads.
    pub fn prepare(&self) -> Result<(), Diagnostic> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads.map_or(0, usize::from));
        pool.build_global()
            .map_err(|error| Diagnostic::error(format!("cannot start the solvers' threads: {error}")))
    }

    /// The project at `path`, with the overrides. A process opens only one, since this starts its threads.
    pub fn open(&self, path: &Path) -> Result<Project, Diagnostic> {
        self.prepare()?;
        let settings = Settings {
            registry: Arc::new(flotsam_nodes::registry()),
            cache_folder: self.cache_folder(),
            device: self.device(),
            gpu_trust: GpuTrust::of_this_program(),
            memory_budget: self.memory_budget(),
            gpu_memory: self.gpu_memory(),
            cancel: INTERRUPT.clone(),
        };
        let mut project = Project::open(path, settings)?;
        for (target, value) in &self.overrides {
            project.set(target, value)?;
        }
        Ok(project)
    }

    pub fn frame_range(&self) -> Option<RangeInclusive<i32>> {
        self.frames.map(|(first, last)| first..=last)
    }

    pub fn apply(&self, document: &mut Document, registry: &Registry) -> Result<(), Diagnostic> {
        self.overrides
            .iter()
            .try_for_each(|(target, value)| apply_override(document, registry, target, value))
    }

    pub fn cache_folder(&self) -> Option<PathBuf> {
        (!self.no_cache).then(|| self.cache.clone().unwrap_or_else(machine::cache_folder))
    }

    /// The options for a farm's tasks, whose projects have the overrides already. `None` without a cache.
    pub fn for_workers(&self) -> Option<Self> {
        let cache = self.cache.as_ref().and_then(|folder| std::path::absolute(folder).ok());
        (!self.no_cache).then(|| Self { overrides: Vec::new(), cache, ..self.clone() })
    }

    /// Puts the cache in `folder`, unless the options name a place for it.
    pub fn with_cache_in(self, folder: &Path) -> Self {
        Self { cache: self.cache.or_else(|| Some(folder.join("cache"))), ..self }
    }

    pub fn device(&self) -> flotsam_graph::Device {
        match self.device {
            Device::Auto => flotsam_graph::Device::Auto,
            Device::Cpu => flotsam_graph::Device::Cpu,
            Device::Gpu => flotsam_graph::Device::Gpu,
        }
    }

    pub fn gpu_memory(&self) -> Option<u64> {
        self.gpu_memory.map(|megabytes| u64::from(megabytes) * MEGABYTE)
    }

    /// In bytes, if it is given.
    pub fn memory(&self) -> Option<u64> {
        self.memory.map(|megabytes| u64::from(megabytes) * MEGABYTE)
    }

    pub fn memory_budget(&self) -> u64 {
        self.memory().unwrap_or_else(machine::memory_budget)
    }

    pub fn threads(&self) -> Option<usize> {
        self.threads.map(usize::from)
    }

    /// Sets the number of threads, unless the options give one.
    pub fn with_threads(self, threads: Option<u16>) -> Self {
        Self { threads: self.threads.or(threads), ..self }
    }
}

fn assignment(text: &str) -> Result<(String, String), String> {
    let (target, value) = text.split_once('=').ok_or("expected CONTROL=VALUE or NODE.PARAM=VALUE")?;
    Ok((target.to_owned(), value.to_owned()))
}

fn frame_range(text: &str) -> Result<(i32, i32), String> {
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    match (first.trim().parse(), last.trim_start_matches('=').trim().parse()) {
        (Ok(first), Ok(last)) if first <= last => Ok((first, last)),
        (Ok(_), Ok(_)) => Err("the first frame is after the last".into()),
        _ => Err("expected whole frames, such as 1..48".into()),
    }
}
