//! Files for other programs, for `flotsam export`, the farm and the editor alike.

mod files;
mod format;

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use files::Files;
use flotsam_formats::export::FrameRange;
use flotsam_graph::{Diagnostic, Plan, Role, Value};
pub use format::{EXTENSIONS, Format};

use crate::gate::{self, Draft, Gate, Kind, finish_together};
use crate::names::Pattern;
use crate::probes::Table;
use crate::product::{Product, with_lead_in};
use crate::shot::Moment;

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
    /// Those that have taken their places.
    written: Vec<PathBuf>,
}

/// What is to be exported.
pub struct Order<'a> {
    pub plan: &'a Plan,
    /// The export, render or simulate node that was asked for, if only one was.
    pub picked: Option<usize>,
    /// Without it, each export node writes to its own path in `folder`.
    pub pattern: Option<&'a str>,
    pub folder: &'a Path,
    pub frames: RangeInclusive<i32>,
    pub gate: &'a Gate,
}

impl Order<'_> {
    /// The export nodes, or else the render nodes.
    fn nodes(&self) -> Vec<Option<usize>> {
        let is_simulation = |&task: &usize| self.plan.tasks[task].descriptor.role == Some(Role::Simulation);
        if let Some(picked) = self.picked {
            return vec![Some(picked).filter(|own| !is_simulation(own))];
        }
        let mut pictures = self.plan.with_role(Role::Picture);
        pictures.retain(|&own| self.plan.tasks[own].descriptor.find_input("frames").is_some());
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

    fn own_pattern(&self, node: Option<usize>) -> Result<Pattern, Diagnostic> {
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
        let has_own_path = |node: usize| self.written_path(node).is_some();
        match self.pattern {
            None => gate.confined_to(self.folder),
            Some(_) if self.plan.with_role(Role::Export).into_iter().any(has_own_path) => {
                gate.noting_in(self.folder)
            }
            Some(_) => Ok(gate),
        }
    }
}

impl Export {
    /// Refuses, before any work, each file that it can name and that the gate would not let through.
    pub fn new(order: Order) -> Result<Self, Diagnostic> {
        let nodes = order.nodes();
        let plan = order.plan;
        let frames = order.frames.clone();
        let needed = with_lead_in(plan, &nodes.iter().flatten().copied().collect::<Vec<_>>(), &frames);
        let gate = order.gate()?;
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
            let is_shared = order.pattern.is_some_and(|own| Pattern::new(own).extension() == "csv");
            let pattern =
                match (order.pattern.map(Pattern::new), node.filter(|_| nodes.len() > 1 && !is_shared)) {
                    (Some(pattern), Some(node)) => pattern.of_node(&plan.tasks[node].name),
                    (Some(pattern), None) => pattern,
                    (None, _) => order.own_pattern(node)?,
                };
            let path = pattern.path(*order.frames.start());
            let refuse = |why: &str| Diagnostic::error(why).in_file(Some(&path), None);
            let format = Format::of(&pattern, &order.frames).map_err(refuse)?;
            match taken.contains(&path) {
                true if is_shared => continue,
                true => return Err(refuse("two export nodes would write this file")),
                false => {}
            }
            let blame = |error: Diagnostic| match node.filter(|_| order.pattern.is_none()) {
                Some(node) => error.on_node(&plan.tasks[node].name).on_field("path"),
                None => error,
            };
            let check = |path: PathBuf| gate.check(&path, Kind::Export).map(drop);
            pattern.paths(order.frames.clone()).try_for_each(check).map_err(blame)?;
            gate.prepare(&path, Kind::Export).map_err(blame)?;
            if format == Format::Csv {
                let simulations = order.picked.map(|own| plan.simulations_for(&[own]));
                let is_served = |&probe: &usize| {
                    simulations
                        .as_ref()
                        .is_none_or(|all| plan.simulations_for(&[probe]).iter().all(|own| all.contains(own)))
                };
                let probes = plan.with_role(Role::Probe).into_iter().filter(is_served).collect();
                export.tables.push(Table::new(plan, probes, order.frames.clone()).writing_to(&path, &gate)?);
            } else {
                let range = FrameRange {
                    first: *order.frames.start(),
                    last: *order.frames.end(),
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

    /// Those that are named before any frame is known.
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

    fn add(&mut self, moment: &mut Moment) -> Result<(), Diagnostic> {
        if moment.frame < *self.frames.start() {
            return self.parts.iter().filter_map(|part| part.node).try_for_each(|node| moment.lead_in(node));
        }
        while let Some(Part { node, files }) = self.parts.get_mut(self.done) {
            let selection = moment.export(*node, files.capabilities())?;
            let name = node.map(|node| &moment.program.plan().tasks[node].name);
            let named = |own: Diagnostic| name.into_iter().fold(own, |own, name| own.on_node(name));
            let warnings = files.add(moment.frame, &selection).map_err(named)?;
            moment.warnings.extend(warnings.into_iter().map(Diagnostic::warning).map(named));
            self.done += 1;
        }
        while let Some(table) = self.tables.get_mut(self.done - self.parts.len()) {
            table.add(moment)?;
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
