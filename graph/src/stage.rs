//! What a task or a solver says of its work, for the plan, the trace and the memory budget.

use crate::device::{Lane, Placement};

/// How often something runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Once,
    Step,
    Frame,
}

/// Data that a stage itself moves between the devices, each time that it runs.
#[derive(Clone, Debug)]
pub struct Crossing {
    pub buffer: String,
    pub to: Lane,
    pub bytes: u64,
    /// Whether it crosses in every iteration of the stage's solve.
    pub is_per_iteration: bool,
}

/// A piece of work, where it runs, and what it touches.
#[derive(Clone, Debug)]
pub struct Stage {
    pub name: String,
    pub node: String,
    pub phase: Phase,
    pub placement: Placement,
    pub reads: Vec<String>,
    /// Each buffer that it writes, with the bytes that a stage on the other device would need of it.
    pub writes: Vec<(String, u64)>,
    pub crossings: Vec<Crossing>,
    /// About how much memory it adds on its device.
    pub bytes: u64,
    /// Seconds a frame, or in all for a stage that runs once; `None` until it has run.
    pub seconds: Option<f64>,
}

impl Stage {
    pub fn new(name: &str, node: &str, phase: Phase, placement: Placement) -> Self {
        let name = name.into();
        let node = node.into();
        Self {
            name,
            node,
            phase,
            placement,
            reads: Vec::new(),
            writes: Vec::new(),
            crossings: Vec::new(),
            bytes: 0,
            seconds: None,
        }
    }

    pub fn reading(mut self, buffer: impl Into<String>) -> Self {
        self.reads.push(buffer.into());
        self
    }

    pub fn writing(mut self, buffer: impl Into<String>, bytes: u64) -> Self {
        self.writes.push((buffer.into(), bytes));
        self
    }
}
