//! Files for other programs, for `flotsam export`, the farm and the editor alike.

mod files;
mod format;

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use files::Files;
use flotsam_formats::export::FrameRange;
use flotsam_graph::{Diagnostic, Plan, Role, Value};
pub use format::{EXTENSIONS, Format};

use crate::FrameContext;
use crate::gate::{self, Draft, Gate, Kind, finish_together};
use crate::names::Pattern;
use crate::probes::Table;
use crate::product::{Product, with_lead_in};

/// One node's files, or with no node, those of all the simulations.
struct Part {
    node: Option<usize>,
    files: Files,
}

/// Its files take their places together, once all are whole. Only a sequence that replaces nothing appears
/// frame by frame, so that a run which stops keeps what it has made.
pub struct Export {
    parts: Vec<Part>,
    tables: Vec<Table>,
    frames: RangeInclusive<i32>,
    needed: RangeInclusive<i32>,
    /// How many of the parts have the present frame.
    done: usize,
    appears_by_frame: bool,
    /// The files that have taken their places.
    written: Vec<PathBuf>,
}

/// What is to be exported.
pub struct ExportRequest<'a> {
    pub plan: &'a Plan,
    /// The export, render or simulate node that was asked for, if only one was.
    pub picked: Option<usize>,
    /// Without it, each export node writes to its own path in `folder`.
    pub pattern: Option<&'a str>,
    pub folder: &'a Path,
    pub frames: RangeInclusive<i32>,
    pub gate: &'a Gate,
}

impl ExportRequest<'_> {
    /// The export nodes, or else the render nodes.
    fn nodes(&self) -> Vec<Option<usize>> {
        let is_simulation = |&task: &usize| self.plan.tasks[task].descriptor.role == Some(Role::Simulation);
        if let Some(picked) = self.picked {
            return vec![Some(picked).filter(|task| !is_simulation(task))];
        }
        let mut pictures = self.plan.with_role(Role::Picture);
        pictures.retain(|&task| self.plan.tasks[task].descriptor.find_input("frames").is_some());
        match (self.plan.with_role(Role::Export), pictures) {
            (exports, _) if !exports.is_empty() => exports.into_iter().map(Some).collect(),
            (_, pictures) if !pictures.is_empty() => pictures.into_iter().map(Some).collect(),
            _ => vec![None],
        }
    }

    /// The `path` of an export node, unless it is empty.
    fn written_path(&self, node: usize) -> Option<String> {
        match self.plan.tasks[node].value("path", self.plan.timeline.start)? {
            Value::Text(written) if !written.is_empty() => Some(written.replace('\\', "/")),
            _ => None,
        }
    }

    fn node_pattern(&self, node: Option<usize>) -> Result<Pattern, Diagnostic> {
        let Some(node) = node.filter(|&node| self.plan.tasks[node].descriptor.role == Some(Role::Export))
        else {
            return Err(Diagnostic::error(
                "say where to write with --out, or add an export node with a `path`",
            ));
        };
        let written = self.written_path(node).ok_or_else(|| {
            Diagnostic::error("it is empty. Fill it in, or say where to write with --out")
                .on_node(&self.plan.tasks[node].name)
                .on_field("path")
        })?;
        Ok(Pattern::new(&self.folder.join(written).to_string_lossy()))
    }

    fn gate(&self) -> Result<Gate, Diagnostic> {
        let gate = self.gate.clone();
        let has_path = |node: usize| self.written_path(node).is_some();
        match self.pattern {
            None => gate.confined_to(self.folder),
            Some(_) if self.plan.with_role(Role::Export).into_iter().any(has_path) => {
                gate.noting_in(self.folder)
            }
            Some(_) => Ok(gate),
        }
    }
}

impl Export {
    /// Refuses, before any work, each file that it can name and that the gate would not let through.
    pub fn new(request: ExportRequest) -> Result<Self, Diagnostic> {
        let nodes = request.nodes();
        let plan = request.plan;
        let frames = request.frames.clone();
        let needed = with_lead_in(plan, &nodes.iter().flatten().copied().collect::<Vec<_>>(), &frames);
        let gate = request.gate()?;
        let mut export = Self {
            parts: Vec::new(),
            tables: Vec::new(),
            frames,
            needed,
            done: 0,
            appears_by_frame: false,
            written: Vec::new(),
        };
        let mut taken = Vec::new();
        for &node in &nodes {
            let is_shared = request.pattern.is_some_and(|pattern| Pattern::new(pattern).extension() == "csv");
            let pattern =
                match (request.pattern.map(Pattern::new), node.filter(|_| nodes.len() > 1 && !is_shared)) {
                    (Some(pattern), Some(node)) => pattern.of_node(&plan.tasks[node].name),
                    (Some(pattern), None) => pattern,
                    (None, _) => request.node_pattern(node)?,
                };
            let path = pattern.path(*request.frames.start());
            let refuse = |why: &str| Diagnostic::error(why).in_file(Some(&path), None);
            let format = Format::of(&pattern, &request.frames).map_err(refuse)?;
            match taken.contains(&path) {
                true if is_shared => continue,
                true => return Err(refuse("two export nodes would write this file")),
                false => {}
            }
            let blame = |error: Diagnostic| match node.filter(|_| request.pattern.is_none()) {
                Some(node) => error.on_node(&plan.tasks[node].name).on_field("path"),
                None => error,
            };
            let check = |path: PathBuf| gate.check(&path, Kind::Export).map(drop);
            pattern.paths(request.frames.clone()).try_for_each(check).map_err(blame)?;
            gate.prepare(&path, Kind::Export).map_err(blame)?;
            if format == Format::Csv {
                let simulations = request.picked.map(|picked| plan.simulations_for(&[picked]));
                let is_served = |&probe: &usize| {
                    simulations.as_ref().is_none_or(|all| {
                        plan.simulations_for(&[probe]).iter().all(|task| all.contains(task))
                    })
                };
                let probes = plan.with_role(Role::Probe).into_iter().filter(is_served).collect();
                export
                    .tables
                    .push(Table::new(plan, probes, request.frames.clone()).writing_to(&path, &gate)?);
            } else {
                let range = FrameRange {
                    first: *request.frames.start(),
                    last: *request.frames.end(),
                    fps: plan.timeline.fps,
                };
                export.parts.push(Part { node, files: Files::new(format, pattern, range, gate.clone()) });
            }
            taken.push(path);
        }
        export.appears_by_frame = export.parts.iter().all(|part| part.files.pattern.is_numbered())
            && !export.paths().any(|path| path.exists());
        Ok(export)
    }

    /// The files that are named before any frame is known.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        let tables = self.tables.iter().filter_map(|table| table.path().map(Path::to_owned));
        self.parts.iter().flat_map(|part| part.files.pattern.paths(self.frames.clone())).chain(tables)
    }

    /// Puts the parts' whole files in their places, and then `more`.
    fn place_drafts(&mut self, more: Vec<Draft>) -> Result<(), Diagnostic> {
        let drafts: Vec<Draft> =
            self.parts.iter_mut().flat_map(|part| part.files.drafts.drain(..)).chain(more).collect();
        let paths: Vec<PathBuf> = drafts.iter().map(|draft| draft.path().to_owned()).collect();
        finish_together(drafts).map(|()| self.written.extend(paths))
    }
}

impl Product for Export {
    fn needed(&self) -> RangeInclusive<i32> {
        self.needed.clone()
    }

    fn add(&mut self, context: &mut FrameContext) -> Result<(), Diagnostic> {
        if context.frame < *self.frames.start() {
            return self.parts.iter().filter_map(|part| part.node).try_for_each(|node| context.lead_in(node));
        }
        while let Some(Part { node, files }) = self.parts.get_mut(self.done) {
            let selection = context.export(*node, files.capabilities())?;
            let name = node.map(|node| &context.program.plan().tasks[node].name);
            let named = |diagnostic: Diagnostic| match name {
                Some(name) => diagnostic.on_node(name),
                None => diagnostic,
            };
            let warnings = files.add(context.frame, &selection).map_err(named)?;
            context.warnings.extend(warnings.into_iter().map(Diagnostic::warning).map(named));
            self.done += 1;
        }
        while let Some(table) = self.tables.get_mut(self.done - self.parts.len()) {
            table.add(context)?;
            self.done += 1;
        }
        self.done = 0;
        // Files whose names come from the scene are only known now.
        let mut drafts = self.parts.iter().flat_map(|part| &part.files.drafts);
        self.appears_by_frame = self.appears_by_frame && !drafts.any(Draft::replaces_a_file);
        if self.appears_by_frame { self.place_drafts(Vec::new()) } else { Ok(()) }
    }

    fn restart(&mut self) {
        self.parts.iter_mut().for_each(|part| part.files.restart());
        self.tables.iter_mut().for_each(Table::restart);
        self.written.drain(..).for_each(|path| gate::withdraw(&path));
        self.done = 0;
    }

    fn finish(&mut self) -> Result<Vec<PathBuf>, Diagnostic> {
        let tables = self.tables.iter().filter_map(|table| table.draft().transpose());
        self.place_drafts(tables.collect::<Result<_, _>>()?)?;
        Ok(std::mem::take(&mut self.written))
    }
}
