//! The one loop that hands a program's frames to products, for jobs and the editor alike.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;

use flotsam_graph::{Diagnostic, Evaluator, Event, Program, Purpose, Record, Request, Runner};

use crate::FrameContext;
use crate::listener::{Listener, Progress};
use crate::product::{Product, ProductSet};

/// One run over the frames of some simulations. It is all that a caller needs who has a program already.
pub struct Pass<'a> {
    pub program: &'a Program,
    pub runner: &'a mut Runner,
    pub simulations: Vec<usize>,
    pub purpose: Purpose,
    /// What the listener is told that it does, such as "rendering".
    pub verb: &'static str,
    pub cancel: &'a AtomicBool,
}

impl Pass<'_> {
    /// Gives `product` its frames and finishes it. Returns the files that it has written.
    pub fn write(
        self,
        product: &mut dyn Product,
        listener: &mut dyn Listener,
    ) -> Result<Vec<PathBuf>, Diagnostic> {
        let mut products = ProductSet::new(vec![product]);
        self.feed(&mut products, listener)?;
        products.finish()
    }

    /// Gives each product the frames that it needs, and leaves them unfinished.
    pub(crate) fn feed(
        self,
        products: &mut ProductSet,
        listener: &mut dyn Listener,
    ) -> Result<(), Diagnostic> {
        let Self { program, runner, simulations, purpose, verb, cancel } = self;
        let Some(frames) = products.needed() else { return Ok(()) };
        let count_up_to = |frame: i32| (frame - program.plan().timeline.start + 1) as u64;
        listener.progress(Progress::Started { verb, frames: count_up_to(*frames.end()) });
        let mut evaluator = Evaluator::default();
        runner.run(program, &Request::new(simulations, frames, purpose), cancel, &mut |event| {
            match event {
                Event::Reached(frame) => {
                    listener.progress(Progress::Simulated { frames: count_up_to(frame) })
                }
                Event::Warning(warning) => listener.diagnostic(warning),
                Event::Frame(frame, records) => {
                    listener.progress(Progress::Frame(frame));
                    let mut warnings = foreign_bake_warnings(program, records);
                    let added = products.add(&mut FrameContext {
                        program,
                        evaluator: &mut evaluator,
                        frame,
                        records,
                        cancel,
                        warnings: &mut warnings,
                    });
                    if added.is_err() {
                        // What it remembers may be on a device that has failed.
                        evaluator = Evaluator::default();
                        return added;
                    }
                    for warning in warnings {
                        listener.diagnostic(warning);
                    }
                }
                Event::Restart => {
                    evaluator = Evaluator::default();
                    products.restart();
                }
            }
            Ok(())
        })
    }
}

fn foreign_bake_warnings(program: &Program, records: &[(usize, Record)]) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for (simulation, record) in records {
        if let Some(maker) = record.foreign_maker() {
            let message = format!("using frames that another release, device or machine baked ({maker})");
            warnings.push(Diagnostic::warning(message).on_node(&program.plan().tasks[*simulation].name));
        }
    }
    warnings
}
