//! A take while it is baked. It is recorded before its first frame, and gets its name and pin only after its last.

use std::path::PathBuf;
use std::time::SystemTime;

use super::take::variant_of;
use super::{BUSY, RECORD, Take, Takes, cannot_write, checked_name, name_clashes};
use crate::diagnostic::Diagnostic;
use crate::document::Document;
use crate::filesystem::FileLock;
use crate::key::Key;
use crate::registry::Registry;
use crate::run::Program;

/// A bake that is about to start.
#[derive(Clone, Copy)]
pub struct Bake<'a> {
    pub program: &'a Program,
    /// The tasks to bake, from the timeline's first frame.
    pub simulations: &'a [usize],
    pub last_frame: i32,
    /// The project that `program` was compiled from.
    pub document: &'a Document,
    pub registry: &'a Registry,
}

/// What to call a bake.
#[derive(Clone, Debug, Default)]
pub struct Label {
    pub name: String,
    pub is_pinned: bool,
    pub project: Option<PathBuf>,
}

/// While it lasts, nothing prunes the take, and others know that its frames are coming. Dropped unfinished, it leaves
/// the other takes as they were.
pub struct Baking {
    takes: Takes,
    take: Take,
    /// The take with the name and the pin that were asked for.
    wanted: Take,
    simulations: Vec<usize>,
    outdated: Option<Diagnostic>,
    _busy: FileLock,
}

impl Takes {
    /// Records a bake before it starts. A bake with no name reuses any take that has its frames already.
    pub fn begin(&self, bake: Bake, label: &Label) -> Result<Baking, Diagnostic> {
        let Bake { program, simulations, last_frame, document, registry } = bake;
        let first_frame = program.plan().timeline.start;
        let chain = |&simulation: &usize| {
            (first_frame..=last_frame).map(|frame| program.frame_key(simulation, frame)).collect()
        };
        let project = label.project.as_deref().and_then(|path| std::path::absolute(path).ok());
        let mut wanted = Take {
            id: String::new(),
            name: checked_name(&label.name)?,
            is_pinned: label.is_pinned,
            is_unfinished: true,
            project: project.unwrap_or_default().to_string_lossy().into_owned(),
            made: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
            first_frame,
            seconds: None,
            chains: simulations.iter().map(chain).collect(),
            makers: simulations.iter().map(|&simulation| program.makers(simulation)[0].clone()).collect(),
            variant: variant_of(program),
        };
        let _lock = self.lock()?;
        let known = self.list().0;
        let existing = known.iter().filter(|take| can_record_as(take, &wanted));
        let mut take = match existing.max_by_key(|take| (!take.is_unfinished, take.name == wanted.name)) {
            Some(existing) => Take { made: wanted.made, ..existing.clone() },
            None => {
                let ends: Vec<Key> = wanted.chains.iter().filter_map(|chain| chain.last().copied()).collect();
                Take { id: self.free_id(&ends), name: String::new(), is_pinned: false, ..wanted.clone() }
            }
        };
        wanted.id = take.id.clone();
        // A name that cannot be had is refused before the work.
        let (_, others) = self.superseded_and_others(&wanted, known);
        name_clashes(&wanted, &others)?;

        let folder = self.folder(&take.id);
        let busy = std::fs::create_dir_all(&folder).and_then(|()| FileLock::shared(&folder.join(BUSY)));
        let busy = busy.map_err(|error| cannot_write(&folder, error))?;
        // Naming it again brings its look up to date, but a pinned take that is whole stays as it is.
        let is_remade = wanted.is_named_or_pinned() && !(take.is_pinned && self.has_its_files(&take));
        let is_outdated = wanted.is_named_or_pinned()
            && !is_remade
            && !self.records(&take, document, program.plan(), registry);
        if is_remade || !folder.join(RECORD).exists() {
            take.project = wanted.project.clone();
            self.record_project(&take, document, program.plan(), registry)?;
        }
        if wanted.is_named_or_pinned() {
            // The files may change during a long bake. What cannot be kept is reported when it ends.
            self.copy_sources(&take)?;
        }
        self.write(&take)?;
        let outdated = is_outdated.then(|| {
            Diagnostic::warning(format!(
                "the take `{}` has these frames, and keeps the project and the files that it was pinned \
                 with. To give it the present ones, unpin it first",
                take.title()
            ))
        });
        Ok(Baking {
            takes: self.clone(),
            take,
            wanted,
            simulations: simulations.to_vec(),
            outdated,
            _busy: busy,
        })
    }

    /// Splits `known` into the takes that `take` replaces, since it goes on from them, and the others.
    fn superseded_and_others(&self, take: &Take, known: Vec<Take>) -> (Vec<Take>, Vec<Take>) {
        known.into_iter().filter(|other| other.id != take.id).partition(|other| {
            take.starts_with(other)
                && (other.name == take.name || other.name.is_empty())
                && !self.is_busy(other)
        })
    }
}

/// Whether a bake of `wanted` can be recorded as `take`.
fn can_record_as(take: &Take, wanted: &Take) -> bool {
    let is_same = wanted.starts_with(take);
    let name_fits = take.name == wanted.name || wanted.name.is_empty() || (is_same && take.name.is_empty());
    take.starts_with(wanted) && name_fits && (is_same || !take.is_unfinished)
}

impl Baking {
    /// Call it once every frame is baked. The warnings say what the take could not keep, or took from another.
    pub fn finish(
        self,
        program: &Program,
        registry: &Registry,
    ) -> Result<(Take, Vec<Diagnostic>), Diagnostic> {
        let takes = &self.takes;
        let _lock = takes.lock()?;
        let mut take = takes.read(self.take.id.clone()).unwrap_or_else(|_| self.take.clone());
        if !self.wanted.name.is_empty() {
            take.name = self.wanted.name.clone();
        }
        for (run, maker) in self.simulations.iter().flat_map(|&simulation| program.makers(simulation)) {
            if !take.is_made_by(run, &maker) {
                take.makers.push((run, maker));
            }
        }
        let (superseded, others) = takes.superseded_and_others(&take, takes.list().0);
        let was_pinned = superseded.iter().any(|other| other.is_pinned);
        take.is_pinned |= self.wanted.is_pinned || was_pinned;
        take.is_unfinished = false;
        let name_clashes = name_clashes(&take, &others)?;
        let must_keep_files = self.wanted.is_pinned || was_pinned || !self.wanted.name.is_empty();
        let mut warnings = if must_keep_files { takes.keep_files(&take, registry)? } else { Vec::new() };
        warnings.extend(takes.write_with_name(&take, &name_clashes)?);
        warnings.extend(self.outdated);
        for other in superseded {
            std::fs::remove_dir_all(takes.folder(&other.id)).ok();
        }
        Ok((take, warnings))
    }
}
