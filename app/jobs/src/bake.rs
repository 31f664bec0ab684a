//! Simulating into the cache, and recording the take.

use std::path::PathBuf;

use flotsam_graph::{Bake, Diagnostic, Label, Purpose, Retention, Role, RunStats, Take};

use crate::FrameContext;
use crate::probes::{Readings, Table};
use crate::product::{EachFrame, Product};
use crate::study::RunResult;
use crate::{Job, Listener};

/// What a bake does besides filling the cache.
#[derive(Clone, Debug, Default)]
pub struct BakeOptions {
    /// Whether to read the probes in each frame, for [`Baked::readings`].
    pub reads_probes: bool,
    /// A CSV file for the probes, which are then read in any case.
    pub probes_file: Option<PathBuf>,
    /// Whether to mesh each frame's surfaces as rendering would, to see what that costs.
    pub meshes_surfaces: bool,
    /// An empty name leaves the take's name as it is.
    pub take_name: String,
    /// Whether to keep the take from being pruned.
    pub pins_take: bool,
}

/// The result of a bake.
#[derive(Clone)]
pub struct Baked {
    /// The hash of the last frame's exact state. Those of several simulations are joined by `-`.
    pub state_hash: String,
    /// The number of particles in the last frame.
    pub particles: u64,
    /// It has no probes unless the options ask for them.
    pub readings: Readings,
    pub stats: RunStats,
    /// `None` if there is no cache, or if it can only be read.
    pub take: Option<Take>,
}

impl Job {
    /// Simulates the frames that the cache lacks, and keeps them as a take.
    pub fn bake(&mut self, options: &BakeOptions, listener: &mut dyn Listener) -> Result<Baked, Diagnostic> {
        if self.project.cache.takes().is_none() && (options.pins_take || !options.take_name.is_empty()) {
            return Err(Diagnostic::error(
                "a take is kept in the cache, so --take and --pin do not go with --no-cache",
            ));
        }
        let mut table = match &options.probes_file {
            Some(path) => self.probes_product()?.writing_to(path, &self.project.gate)?,
            None if options.reads_probes => self.probes_product()?,
            None => Table::new(self.program.plan(), Vec::new(), self.frames()),
        };
        let views = if options.meshes_surfaces { self.views()? } else { Vec::new() };
        let mut meshing = EachFrame {
            frames: self.frames(),
            visit: |context: &mut FrameContext| {
                views.iter().try_for_each(|&view| context.shot(view).map(drop))
            },
        };
        let label = Label { name: options.take_name.clone(), is_pinned: options.pins_take, project: None };
        let (result, take) = self.bake_take(label, vec![&mut meshing, &mut table], listener)?;
        Ok(Baked {
            state_hash: result.state_hash,
            particles: result.particles,
            readings: table.readings(),
            stats: self.runner.stats,
            take,
        })
    }

    /// Whether the cache holds each of the job's frames as part of a bake, by whichever maker.
    pub fn is_baked(&self) -> Result<bool, Diagnostic> {
        let retention = self.program.retention_of(&self.simulations()?, &self.project.cache, self.frames());
        Ok(retention.iter().all(|frame| *frame == Some(Retention::Baked)))
    }

    /// Each render node, or if there is none, `None` for the default picture.
    fn views(&self) -> Result<Vec<Option<usize>>, Diagnostic> {
        let nodes = self.outputs(Role::Picture)?;
        Ok(if nodes.is_empty() { vec![None] } else { nodes.into_iter().map(Some).collect() })
    }

    /// Gives `products` their frames, and sums up the run. The result has no readings.
    pub(crate) fn summarise(
        &mut self,
        purpose: Purpose,
        verb: &'static str,
        products: Vec<&mut dyn Product>,
        listener: &mut dyn Listener,
    ) -> Result<RunResult, Diagnostic> {
        let mut result = RunResult::default();
        let mut summary = EachFrame {
            frames: self.frames(),
            visit: |context: &mut FrameContext| {
                let records = || context.records.iter().map(|(_, record)| record);
                result.particles = records().map(|record| record.particles()).sum();
                result.state_hash = records().map(|record| record.state_hash()).collect::<Vec<_>>().join("-");
                Ok(())
            },
        };
        // Collecting anew shortens the lifetime of the trait objects to that of `summary`.
        let mut products: Vec<&mut dyn Product> = products.into_iter().map(|product| product as _).collect();
        products.push(&mut summary);
        self.produce(purpose, verb, products, listener)?;

        let stats = self.runner.stats;
        let frames_from_start = (self.frames.end() - self.program.plan().timeline.start + 1) as u64;
        if stats.frames_simulated == frames_from_start * self.simulations()?.len() as u64 {
            result.seconds = Some(stats.seconds);
        }
        Ok(result)
    }

    /// Bakes while it gives `products` their frames, and records a take if there is a cache.
    pub(crate) fn bake_take(
        &mut self,
        label: Label,
        products: Vec<&mut dyn Product>,
        listener: &mut dyn Listener,
    ) -> Result<(RunResult, Option<Take>), Diagnostic> {
        let simulations = self.simulations()?;
        let label = Label { project: Some(self.project.path.clone()), ..label };
        let mut recording = None;
        if let Some(takes) = self.project.cache.takes() {
            let bake = Bake {
                program: &self.program,
                simulations: &simulations,
                last_frame: *self.frames.end(),
                document: &self.project.document,
                registry: &self.project.registry,
            };
            match takes.begin(bake, &label) {
                Ok(baking) => recording = Some((takes, baking)),
                // A cache that is only read may have all that is asked for.
                Err(_) if label.name.is_empty() && !label.is_pinned && self.is_baked()? => {}
                Err(error) => return Err(error),
            }
        }
        let mut result = self.summarise(Purpose::Bake, "baking", products, listener)?;
        let Some((takes, baking)) = recording else { return Ok((result, None)) };
        if !self.is_baked()? {
            let why = "some frames vanished from the cache during the bake. Bake again to make those";
            return Err(Diagnostic::error(why).in_file(Some(takes.path()), None));
        }
        let (take, warnings) = baking.finish(&self.program, &self.project.registry)?;
        for warning in warnings {
            listener.diagnostic(warning);
        }
        if take.frames().end() == self.frames.end() {
            match result.seconds {
                Some(seconds) => takes.time(&take, seconds)?,
                None => result.seconds = take.seconds,
            }
        }
        Ok((result, Some(take)))
    }
}
