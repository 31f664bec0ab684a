//! Compiles documents and imports their meshes. One with errors leaves the last good program running.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use flotsam_graph::{
    Command, Diagnostic, Document, Files, Memo, Plan, Program, Registry, Resources, compile,
};

use super::{Bake, Board, Shared, guarded};

/// How often to leave out the nodes that have errors and try again, when no program is running.
const MOST_TRIES: usize = 12;

struct Builder<'a> {
    shared: &'a Shared,
    registry: &'a Registry,
    resources: &'a Resources,
    files: Files,
    memo: Memo,
}

pub(super) fn run(shared: &Shared, registry: &Registry, resources: &Resources) {
    let mut builder = Builder { shared, registry, resources, files: Files::default(), memo: Memo::default() };
    let take = |board: &mut Board| {
        Some((board.document.take()?, board.status.program.clone(), board.status.is_salvaged))
    };
    while let Some((document, running, was_salvaged)) = shared.next(&shared.cancel_build, take) {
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
        let is_salvaged = program.is_none() && (running.is_none() || was_salvaged);
        diagnostics.extend(
            program.iter().flat_map(|own| own.warnings()).map(|warning| document.locate(warning.clone())),
        );
        if is_salvaged {
            program = builder.salvage(&document, diagnostics.clone(), running.as_ref());
        }
        shared.post(|board| {
            let status = &mut board.status;
            status.compiled = Some(Arc::new(compiled));
            status.build_diagnostics = diagnostics;
            status.building = board.document.is_some();
            if let Some(program) = &program {
                status.is_salvaged = is_salvaged;
                install(shared, board, program.clone());
            }
        });
        program.iter().for_each(|program| shared.post_times(program));
    }
}

impl Builder<'_> {
    fn build(&mut self, plan: Plan, running: Option<&Arc<Program>>) -> Result<Arc<Program>, Diagnostic> {
        match running.filter(|running| running.plan().is_same(&plan)) {
            Some(running) => Ok(running.clone()),
            None => guarded(|| {
                Program::new(plan, &mut self.memo, self.resources, &self.shared.cancel_build).map(Arc::new)
            }),
        }
    }

    /// What can run without the nodes that have errors.
    fn salvage(
        &mut self,
        whole: &Document,
        mut problems: Vec<Diagnostic>,
        running: Option<&Arc<Program>>,
    ) -> Option<Arc<Program>> {
        let mut document = whole.clone();
        for _ in 0..MOST_TRIES {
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
fn install(shared: &Shared, board: &mut Board, program: Arc<Program>) {
    let old = board.status.program.clone();
    if !old.as_ref().is_some_and(|old| old.plan().simulates_as(program.plan())) {
        let continues = old.as_ref().is_some_and(|old| program.plan().continues(old.plan()));
        if !(continues && board.is_tweaked && (board.live.is_some() || board.begin_preview())) {
            board.end_preview();
        }
        let status = &mut board.status;
        let held = (status.timeline().start..).zip(status.held.iter()).filter(|(_, held)| held.is_some());
        let held: Vec<i32> = held.map(|(frame, _)| frame).collect();
        Arc::make_mut(&mut status.outdated).extend(held);
        (status.in_memory, status.coming) = Default::default();
        (status.held, status.failed_at, status.first_shot, status.run_diagnostics, status.frame_bytes) =
            Default::default();
        status.bake = if matches!(status.bake, Bake::Running(_)) { Bake::Stopped } else { Bake::Idle };
        shared.cancel_run.store(true, Ordering::Relaxed);
    }
    if !old.is_some_and(|old| Arc::ptr_eq(&old, &program)) {
        board.status.readings = Arc::default();
    }
    board.status.program = Some(program);
}
