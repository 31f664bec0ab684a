//! Files for other programs, for `flotsam export`, the farm and the editor alike.

mod files;
mod format;

use std::ops::RangeInclusive;
use std::path::{Component, Path, PathBuf};

use files::Files;
use flotsam_formats::export::Span;
use flotsam_graph::{Diagnostic, Plan, Role, Value};
pub use format::{EXTENSIONS, Format};

use crate::names::Pattern;
use crate::outputs;
use crate::probes::Table;
use crate::product::{Product, with_lead_in};
use crate::shot::Moment;

/// One node's files, or with no node, those of all the simulations.
struct Part {
    node: Option<usize>,
    files: Files,
}

pub struct Export {
    parts: Vec<Part>,
    tables: Vec<Table>,
    frames: RangeInclusive<i32>,
    needed: RangeInclusive<i32>,
    /// How many of the parts have the present frame.
    done: usize,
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
    /// The project's own files.
    pub inputs: &'a [PathBuf],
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

    /// A project may be a stranger's, so the path that it gives must stay in its folder.
    fn own_pattern(&self, node: Option<usize>) -> Result<Pattern, Diagnostic> {
        let Some(task) =
            node.map(|node| &self.plan.tasks[node]).filter(|own| own.descriptor.role == Some(Role::Export))
        else {
            return Err(Diagnostic::error(
                "say where to write with --out, or add an export node with a `path`",
            ));
        };
        let refuse = |why: &str| Diagnostic::error(why).on_node(&task.name).on_field("path");
        let written = match task.value("path", self.plan.timeline.start) {
            Some(Value::Text(written)) if !written.is_empty() => PathBuf::from(written.replace('\\', "/")),
            _ => return Err(refuse("it is empty. Fill it in, or say where to write with --out")),
        };
        let (folder, path) = (Path::new(".").join(self.folder), self.folder.join(&written));
        let existing = Path::new(".").join(&path).ancestors().skip(1).find_map(|own| own.canonicalize().ok());
        let stays = written.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
            && existing.zip(folder.canonicalize().ok()).is_some_and(|(own, folder)| own.starts_with(folder));
        match stays {
            true => Ok(Pattern::new(&path.to_string_lossy())),
            false => {
                Err(refuse("it leads out of the project's folder. To write there, give the place with --out"))
            }
        }
    }
}

impl Export {
    /// Refuses what could not be written, or would replace one of the project's files.
    pub fn new(order: Order) -> Result<Self, Diagnostic> {
        let (nodes, plan, frames) = (order.nodes(), order.plan, order.frames.clone());
        let needed = with_lead_in(plan, &nodes.iter().flatten().copied().collect::<Vec<_>>(), &frames);
        let (mut export, mut taken) =
            (Self { parts: Vec::new(), tables: Vec::new(), frames, needed, done: 0 }, Vec::new());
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
                false => outputs::prepare(&path, order.inputs)?,
            }
            if format == Format::Csv {
                let simulations = order.picked.map(|own| plan.simulations_for(&[own]));
                let is_served = |&probe: &usize| {
                    simulations
                        .as_ref()
                        .is_none_or(|all| plan.simulations_for(&[probe]).iter().all(|own| all.contains(own)))
                };
                let probes = plan.with_role(Role::Probe).into_iter().filter(is_served).collect();
                export.tables.push(Table::new(plan, probes, order.frames.clone(), Some(&path)));
            } else {
                let span =
                    Span { first: *order.frames.start(), last: *order.frames.end(), fps: plan.timeline.fps };
                let is_projects = order.pattern.is_none();
                export.parts.push(Part {
                    node,
                    files: Files::new(format, pattern, span, (order.inputs, is_projects)),
                });
            }
            taken.push(path);
        }
        Ok(export)
    }

    /// Those that are named before any frame is known.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        let tables = self.tables.iter().filter_map(|own| own.path.clone());
        self.parts
            .iter()
            .flat_map(|part| self.frames.clone().map(|frame| part.files.pattern.path(frame)))
            .chain(tables)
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
            let (cargo, space, left_out) = moment.cargo(*node, files.holds())?;
            let name = node.map(|node| &moment.program.plan().tasks[node].name);
            let named = |own: Diagnostic| name.into_iter().fold(own, |own, name| own.on_node(name));
            let warnings = files.add(&cargo, space, left_out).map_err(named)?;
            moment.warnings.extend(warnings.into_iter().map(Diagnostic::warning).map(named));
            self.done += 1;
        }
        while let Some(table) = self.tables.get_mut(self.done - self.parts.len()) {
            table.add(moment)?;
            self.done += 1;
        }
        self.done = 0;
        Ok(())
    }

    fn finish(&mut self) -> Result<Vec<PathBuf>, Diagnostic> {
        let parts = self.parts.iter_mut().map(|part| Ok(std::mem::take(&mut part.files.written)));
        Ok(parts.chain(self.tables.iter_mut().map(Table::finish)).collect::<Result<Vec<_>, _>>()?.concat())
    }
}
