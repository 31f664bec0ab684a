//! One frame's picture and probe values, for the editor and the command line alike.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use flotsam_formats::Shot;
use flotsam_formats::export::{Cargo, Space};
use flotsam_graph::{Data, Diagnostic, Evaluator, Program, Record, Span};
use flotsam_nodes::{Holds, Loading};

/// One frame of a program's simulations, and what can be worked out from it.
pub struct Moment<'a> {
    pub program: &'a Program,
    pub evaluator: &'a mut Evaluator,
    pub frame: i32,
    pub records: &'a [(usize, Record)],
    pub cancel: &'a AtomicBool,
    pub warnings: &'a mut Vec<Diagnostic>,
}

impl Moment<'_> {
    fn evaluate(&mut self, task: usize) -> Result<Data, Diagnostic> {
        self.evaluator.evaluate(self.program, task, self.frame, self.records, self.cancel, self.warnings)
    }

    /// What each simulate node gives.
    pub fn frames(&mut self) -> Result<Vec<Data>, Diagnostic> {
        self.records.iter().map(|(simulation, _)| self.evaluate(*simulation)).collect()
    }

    /// The picture of a render node; with none, a plain one of every simulation.
    pub fn shot(&mut self, render: Option<usize>) -> Result<Arc<Shot>, Diagnostic> {
        if let Some(render) = render {
            return Ok(self.evaluate(render)?.downcast().expect("a picture node gives a shot"));
        }
        let frames = self.frames()?;
        let resources = self.program.resources();
        let began = Instant::now();
        let shot = flotsam_nodes::default_shot(&frames, resources, self.cancel)?;
        resources.trace.record(
            Evaluator::WORKER,
            self.frame,
            vec![Span::since("default picture", "mesh", began)],
        );
        Ok(Arc::new(shot))
    }

    /// What an export or a render node has for other programs, or with none, every simulation; the space to write it in;
    /// and the names of what is left out because it is not of a kind that the format `holds`.
    pub fn cargo(
        &mut self,
        node: Option<usize>,
        holds: Holds,
    ) -> Result<(Cargo, Space, Vec<String>), Diagnostic> {
        let simulations: Vec<usize> = self.records.iter().map(|(simulation, _)| *simulation).collect();
        let program = self.program;
        let frame = self.frame;
        let cancel = self.cancel;
        let evaluate = &mut |task| self.evaluate(task);
        let loading = Loading { program, node, simulations: &simulations, frame, evaluate, cancel };
        loading.load(holds).map_err(|error| error.at_frame(frame))
    }

    /// Shows a frame before the first picture to the nodes that remember it.
    pub fn lead_in(&mut self, render: usize) -> Result<(), Diagnostic> {
        self.evaluator.lead_in(self.program, render, self.frame, self.records, self.cancel)
    }

    /// Not a number where there is nothing to measure.
    pub fn probe(&mut self, probe: usize) -> Result<f64, Diagnostic> {
        Ok(*self.evaluate(probe)?.downcast_ref().expect("a probe gives a number"))
    }
}
