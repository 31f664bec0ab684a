//! A report on a program, for `flotsam plan` and the memory budget: its stages, their devices, and the
//! transfers that they make themselves or that follow from the buffers which they read and write. Nothing is run
//! from it.

use std::collections::HashMap;

use super::writer::WRITE_FRAME;
use crate::context::CACHE_BUFFERS;
use crate::device::{Lane, Placement};
use crate::stage::{Crossing, Phase, Stage};

/// The bytes of a process that has no project.
const PROGRAM_BYTES: u64 = 20_000_000;
/// The allocator holds on to freed memory for a while: about this share of what is in use, up to so many bytes.
const SLACK_SHARE: f64 = 0.8;
const MAX_SLACK: u64 = 20_000_000;
/// A graphics driver with its compiled kernels.
const DRIVER_BYTES: u64 = 150_000_000;

/// A buffer that crosses between the devices.
#[derive(Clone, Debug)]
pub struct Transfer {
    pub buffer: String,
    pub to: Lane,
    pub bytes: u64,
    /// How often it crosses.
    pub phase: Phase,
    /// Whether it crosses in every iteration of a solve, and not just once in its phase.
    pub is_per_iteration: bool,
    /// The index of the first stage that needs it there.
    pub before: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    /// In running order: once, each step, each frame.
    pub stages: Vec<Stage>,
    pub transfers: Vec<Transfer>,
    /// The bytes of main memory that the program itself takes, with any graphics driver. The budget does not pay for them.
    pub overhead: u64,
    /// The bytes that reading a mesh takes for a moment, beyond all else.
    pub scratch: u64,
    /// The bytes that simulations gain by the end of the timeline.
    pub growth: u64,
}

impl Pipeline {
    pub(crate) fn new(mut stages: Vec<Stage>) -> Self {
        stages.sort_by_key(|stage| stage.phase);
        let mut writers: HashMap<&str, Vec<(&Stage, u64)>> = HashMap::new();
        for stage in &stages {
            for (buffer, bytes) in &stage.writes {
                writers.entry(buffer).or_default().push((stage, *bytes));
            }
        }
        let mut transfers: Vec<Transfer> = Vec::new();
        for (before, reader) in stages.iter().enumerate() {
            let to = reader.placement.lane;
            for buffer in &reader.reads {
                let far = writers
                    .get(buffer.as_str())
                    .into_iter()
                    .flatten()
                    .filter(|(writer, bytes)| writer.placement.lane != to && *bytes > 0);
                for &(writer, bytes) in far {
                    // What is written once crosses once, and what is read once a frame crosses no more often.
                    let phase = if writer.phase == Phase::Once {
                        Phase::Once
                    } else {
                        writer.phase.max(reader.phase)
                    };
                    if !transfers
                        .iter()
                        .any(|known| (&known.buffer, known.to, known.phase) == (buffer, to, phase))
                    {
                        transfers.push(Transfer {
                            buffer: buffer.clone(),
                            to,
                            bytes,
                            phase,
                            is_per_iteration: false,
                            before,
                        });
                    }
                }
            }
            for Crossing { buffer, to, bytes, is_per_iteration } in reader.crossings.iter().cloned() {
                // What a stage sends away arrives before the next one.
                let before =
                    if to == reader.placement.lane { before } else { (before + 1).min(stages.len() - 1) };
                transfers.push(Transfer { buffer, to, bytes, phase: reader.phase, is_per_iteration, before });
            }
        }
        Self { stages, transfers, overhead: 0, scratch: 0, growth: 0 }
    }

    /// `scratch` is the most that a once-only task needs while it runs. A software adapter's memory is main memory.
    pub(super) fn count_overhead(&mut self, scratch: u64, is_software: impl FnOnce() -> bool) {
        let repeated = self.stages.iter().filter(|stage| stage.phase != Phase::Once);
        let running = total(repeated.filter(|stage| stage.placement.lane == Lane::Cpu));
        let slack = MAX_SLACK
            .min((SLACK_SHARE * self.of_stages(Lane::Cpu).saturating_add(self.growth) as f64) as u64);
        let driver = match self.stages.iter().any(|stage| stage.placement.lane == Lane::Gpu) {
            true if is_software() => DRIVER_BYTES.saturating_add(self.of_stages(Lane::Gpu)),
            true => DRIVER_BYTES,
            false => 0,
        };
        self.overhead = (PROGRAM_BYTES + slack).saturating_add(driver);
        // The scratch is free again before the first step.
        self.scratch = scratch.saturating_sub(running);
    }

    /// What the budget pays for at the start.
    pub(super) fn charged_bytes(&self) -> u64 {
        let writing = total(self.stages.iter().filter(|stage| stage.name == WRITE_FRAME));
        self.of_stages(Lane::Cpu).saturating_add(self.scratch) - writing.min(CACHE_BUFFERS)
    }

    /// Each placement of the stages that repeat, with the nodes that have it. A node that has several is
    /// listed by its stages.
    pub fn reasons(&self) -> Vec<(&Placement, Vec<String>)> {
        let repeated = || self.stages.iter().filter(|stage| stage.phase != Phase::Once);
        let mut reasons: Vec<(&Placement, Vec<String>)> = Vec::new();
        for stage in repeated() {
            let is_split =
                repeated().any(|other| other.node == stage.node && other.placement != stage.placement);
            let name = if is_split { format!("{} ({})", stage.node, stage.name) } else { stage.node.clone() };
            match reasons.iter_mut().find(|(placement, _)| **placement == stage.placement) {
                Some((_, names)) if names.contains(&name) => {}
                Some((_, names)) => names.push(name),
                None => reasons.push((&stage.placement, vec![name])),
            }
        }
        reasons
    }

    /// On the CPU, the peak of the whole process over the timeline. On the GPU, what it starts with.
    pub fn bytes_on(&self, lane: Lane) -> u64 {
        let besides = if lane == Lane::Cpu {
            [self.overhead, self.scratch, self.growth].into_iter().fold(0, u64::saturating_add)
        } else {
            0
        };
        self.of_stages(lane).saturating_add(besides)
    }

    fn of_stages(&self, lane: Lane) -> u64 {
        total(self.stages.iter().filter(|stage| stage.placement.lane == lane))
    }

    /// The measured seconds of work in a frame, on both devices, of one node or of all.
    pub fn frame_seconds(&self, node: Option<&str>) -> f64 {
        let counts =
            |stage: &&Stage| stage.phase != Phase::Once && node.is_none_or(|node| stage.node == node);
        self.stages.iter().filter(counts).filter_map(|stage| stage.seconds).sum()
    }

    /// A node's share of the measured work in a frame; `None` if it has none.
    pub fn share(&self, node: &str) -> Option<f64> {
        Some(self.frame_seconds(Some(node)))
            .filter(|&seconds| seconds > 0.0)
            .map(|seconds| seconds / self.frame_seconds(None))
    }
}

fn total<'a>(stages: impl Iterator<Item = &'a Stage>) -> u64 {
    stages.map(|stage| stage.bytes).fold(0, u64::saturating_add)
}
