//! Compiles documents and imports their meshes. One with errors leaves the last good program running.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use flotsam_graph::{
    Command, Diagnostic, Document, Files, Memo, Plan, Program, Registry, Resources, compile,
};

use super::shared::{Shared, catch_panic};
use super::state::State;
use super::status::Bake;

/// How often to leave out the nodes that have errors and try again, when no program is running.
const MAX_ATTEMPTS: usize = 12;

struct Builder<'a> {
    shared: &'a Shared,
    registry: &'a Registry,
    resources: &'a Resources,
    files: Files,
    memo: Memo,
}

pub(super) fn run(shared: &Shared, registry: &Registry, resources: &Resources) {
    let mut builder = Builder { shared, registry, resources, files: Files::default(), memo: Memo::default() };
    let take = |state: &mut State| {
        Some((state.document.take()?, state.status.program.clone(), state.status.is_partial))
    };
    while let Some((document, running, was_partial)) = shared.wait_for_work(&shared.cancel_build, take) {
        let mut compiled = compile(&document, registry, &mut builder.files);
        let mut diagnostics = compiled.diagnostics.clone();
        let mut program = match compiled.plan.take().map(|plan| builder.build(plan, running.as_ref())) {
            Some(Err(_)) if shared.cancel_build.load(Ordering::Relaxed) => continue,
            Some(Err(error)) => {
                diagnostics.insert(0, document.locate(error));
                None
            }
            built => built.and_then(Result::ok),
        };
        let is_partial = program.is_none() && (running.is_none() || was_partial);
        diagnostics.extend(
            program
                .iter()
                .flat_map(|program| program.warnings())
                .map(|warning| document.locate(warning.clone())),
        );
        if is_partial {
            program = builder.build_partial(&document, diagnostics.clone(), running.as_ref());
        }
        shared.update(|state| {
            let status = &mut state.status;
            status.compiled = Some(Arc::new(compiled));
            status.build_diagnostics = diagnostics;
            status.building = state.document.is_some();
            if let Some(program) = &program {
                status.is_partial = is_partial;
                install(shared, state, program.clone());
            }
        });
        if let Some(program) = program.as_ref() {
            shared.update_timings(program);
        }
    }
}

impl Builder<'_> {
    fn build(&mut self, plan: Plan, running: Option<&Arc<Program>>) -> Result<Arc<Program>, Diagnostic> {
        match running.filter(|running| running.plan().is_same(&plan)) {
            Some(running) => Ok(running.clone()),
            None => catch_panic(|| {
                Program::new(plan, &mut self.memo, self.resources, &self.shared.cancel_build).map(Arc::new)
            }),
        }
    }

    /// Builds what can run without the nodes that have errors.
    fn build_partial(
        &mut self,
        whole: &Document,
        mut problems: Vec<Diagnostic>,
        running: Option<&Arc<Program>>,
    ) -> Option<Arc<Program>> {
        let mut document = whole.clone();
        for _ in 0..MAX_ATTEMPTS {
            let before = document.nodes().len();
            for node in problems.iter().filter(|problem| problem.is_error()).filter_map(Diagnostic::node) {
                for name in [node, node.split('/').next().unwrap_or(node)] {
                    Command::RemoveNode { name: name.to_owned() }.apply(&mut document, self.registry).ok();
                }
            }
            if document.nodes().len() == before {
                break;
            }
            let compiled = compile(&document, self.registry, &mut self.files);
            problems = match compiled.plan.map(|plan| self.build(plan, running)) {
                Some(Ok(program)) => return Some(program),
                Some(Err(error)) => vec![error],
                None => compiled.diagnostics,
            };
        }
        None
    }
}

/// Work on the old program is cancelled only if the new one would simulate something else.
fn install(shared: &Shared, state: &mut State, program: Arc<Program>) {
    let old = state.status.program.clone();
    if !old.as_ref().is_some_and(|old| old.plan().simulates_as(program.plan())) {
        let continues = old.as_ref().is_some_and(|old| program.plan().continues(old.plan()));
        if !(continues && state.is_tweaked && (state.live.is_some() || state.begin_preview())) {
            state.end_preview();
        }
        let status = &mut state.status;
        let frames = (status.timeline().start..)
            .zip(status.retention.iter())
            .filter(|(_, retention)| retention.is_some());
        let cached: Vec<i32> = frames.map(|(frame, _)| frame).collect();
        Arc::make_mut(&mut status.stale).extend(cached);
        status.retention = Arc::default();
        status.in_memory = Arc::default();
        status.last_pending_frame = None;
        status.failed_at = None;
        status.first_shot = None;
        status.run_diagnostics.clear();
        status.frame_bytes = None;
        status.bake = if matches!(status.bake, Bake::Running(_)) { Bake::Stopped } else { Bake::Idle };
        shared.cancel_run.store(true, Ordering::Relaxed);
    }
    if !old.is_some_and(|old| Arc::ptr_eq(&old, &program)) {
        state.status.readings = Arc::default();
    }
    state.status.program = Some(program);
}
