//! How work tells its caller of warnings and progress.

use std::sync::Arc;

use flotsam_graph::{Diagnostic, Document, Trace};

/// It is called on the thread that started the work.
pub trait Listener {
    /// A warning, or an error that the work goes on after. The same one may come with every frame.
    fn diagnostic(&mut self, diagnostic: Diagnostic);

    fn progress(&mut self, _progress: Progress) {}
}

#[derive(Clone, Copy)]
pub enum Progress<'a> {
    /// One run of a wedge or a comparison begins.
    Variant { title: &'a str },
    /// Meshes and solvers are being set up. Another thread can ask the trace for its
    /// [`activity`](Trace::activity).
    Preparing(&'a Arc<Trace>),
    /// A pass over so many frames begins, counted from the timeline's first. `verb` is such as "baking".
    Started { verb: &'static str, frames: u64 },
    /// A simulation has so many of those frames.
    Simulated { frames: u64 },
    /// This frame is about to be measured, drawn or written.
    Frame(i32),
}

/// Collects each diagnostic once, and ignores progress.
impl Listener for Vec<Diagnostic> {
    fn diagnostic(&mut self, diagnostic: Diagnostic) {
        if !self.iter().any(|earlier| earlier.repeats(&diagnostic)) {
            self.push(diagnostic);
        }
    }
}

/// Adds the file, line and column to each diagnostic on its way to `listener`.
pub(crate) struct Locating<'a> {
    pub document: &'a Document,
    pub listener: &'a mut dyn Listener,
}

impl Listener for Locating<'_> {
    fn diagnostic(&mut self, diagnostic: Diagnostic) {
        self.listener.diagnostic(self.document.locate(diagnostic));
    }

    fn progress(&mut self, progress: Progress) {
        self.listener.progress(progress);
    }
}

/// Keeps a copy of each diagnostic on its way to `listener`.
pub(crate) struct Recording<'a> {
    pub diagnostics: Vec<Diagnostic>,
    pub listener: &'a mut dyn Listener,
}

impl Listener for Recording<'_> {
    fn diagnostic(&mut self, diagnostic: Diagnostic) {
        self.diagnostics.diagnostic(diagnostic.clone());
        self.listener.diagnostic(diagnostic);
    }

    fn progress(&mut self, progress: Progress) {
        self.listener.progress(progress);
    }
}
