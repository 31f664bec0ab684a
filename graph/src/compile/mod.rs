//! From a document to a plan, in small passes: groups, values, wires, switches and bypasses, order, keys.

mod clock;
mod computed;
mod expand;
mod files;
mod keys;
mod order;
mod plan;
mod resolve;
mod values;
mod wires;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use crate::diagnostic::Diagnostic;
use crate::document::Document;
use crate::expression::Term;
use crate::registry::Registry;
use crate::signal::Signal;
use crate::value::Value;

pub(crate) use computed::computed_paths;
pub use files::Files;
pub(crate) use keys::KeyChain;
pub use plan::{Plan, Task};
pub(crate) use wires::has_cycle;
pub use wires::{output_type, wire_problem};

pub struct Compiled {
    /// `None` if there is any error.
    pub plan: Option<Plan>,
    /// Errors first, each kind in the order of the file.
    pub diagnostics: Vec<Diagnostic>,
    /// Every file that the plan needs, found or not.
    pub files: Vec<PathBuf>,
    signals: HashMap<String, Vec<Signal>>,
    controls: HashMap<String, Arc<Term>>,
}

impl Compiled {
    /// A control's value. Those of a group node `a` are called `a/…`.
    pub fn control(&self, name: &str, frame: f64) -> Option<Value> {
        self.controls.get(name)?.at(frame).ok()
    }

    /// A parameter of any node whose values are sound, even one that the plan does not need.
    pub fn signal(&self, node: &str, param: &str) -> Option<&Signal> {
        self.signals.get(node)?.iter().find(|signal| signal.spec.name == param)
    }
}

pub fn compile(document: &Document, registry: &Registry, files: &mut Files) -> Compiled {
    let mut diagnostics = Vec::new();
    let mut paths = Vec::new();
    let (flat, scopes) = expand::groups(document, registry, &mut paths, &mut diagnostics);
    let document = &*flat;
    let values::Values { timeline, signals, controls } =
        values::check(document, &scopes, registry, &mut diagnostics);
    wires::check(document, registry, &mut diagnostics);
    let is_valid = |diagnostics: &[Diagnostic]| !diagnostics.iter().any(Diagnostic::is_error);

    let mut plan = None;
    if is_valid(&diagnostics) {
        let inputs = resolve::inputs(document, registry, &signals, &mut diagnostics);
        let mut tasks = order::needed_tasks(document, registry, &inputs, &signals, &mut diagnostics);
        paths.extend(files.attach(document, registry, &mut tasks, &mut diagnostics));
        keys::identify(&mut tasks, timeline);
        plan = is_valid(&diagnostics).then_some(Plan { timeline, tasks });
    }
    let mut diagnostics: Vec<_> =
        diagnostics.into_iter().map(|diagnostic| document.locate(diagnostic)).collect();
    diagnostics.sort_by_key(|diagnostic| (!diagnostic.is_error(), diagnostic.position()));
    paths.retain(|path| registry.built_in(path).is_none());
    Compiled { plan, diagnostics, files: paths, signals, controls }
}
