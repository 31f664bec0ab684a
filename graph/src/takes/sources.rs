//! The project that a take was baked from, and the very files.
//!
//! Beside a take's record are `project.ron`, whose paths lead to the files where they were; `files/`, a [`Bundle`] with
//! only its project and assets at first; and `sources.json`, which lists the rest. Those are copied in when the take is
//! named or pinned, each only if its bytes are still the ones that were baked.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Take, Takes, cannot_write, read_json, write_file, write_json};
use crate::bundle::{Bundle, Entry};
use crate::compile::{Files, KeyChain, Plan, compile};
use crate::descriptor::Role;
use crate::diagnostic::Diagnostic;
use crate::document::Document;
use crate::filesystem::real_path;
use crate::key::Key;
use crate::pack::Unpacked;
use crate::registry::Registry;

const FILES: &str = "files";
const SOURCES: &str = "sources.json";

#[derive(Serialize, Deserialize)]
struct Source {
    /// Its path in `files/`.
    place: String,
    path: String,
    /// The hash of the bytes that were baked. `None` if the bake did not need the file.
    hash: Option<Key>,
}

impl Source {
    fn accepts(&self, bytes: &[u8]) -> bool {
        self.hash.is_none_or(|hash| hash == Key::of_file(bytes))
    }

    fn is_kept_in(&self, folder: &Path) -> bool {
        Files::read(&folder.join(&self.place)).is_ok_and(|bytes| self.accepts(&bytes))
    }
}

/// The hash of every file that a plan has read, by its real path.
fn hashes(plan: &Plan) -> HashMap<PathBuf, Key> {
    let read = plan.tasks.iter().flat_map(|task| task.hashed_files());
    read.filter_map(|(path, hash)| Some((real_path(path).ok()?, hash))).collect()
}

/// Whether `document` makes just the take's frames.
fn makes(document: &Document, take: &Take, registry: &Registry) -> bool {
    let Some(plan) = compile(document, registry, &mut Files::default()).plan else { return false };
    let chains: Vec<KeyChain> = plan
        .with_role(Role::Simulation)
        .into_iter()
        .map(|simulation| KeyChain::new(&plan, simulation))
        .collect();
    let is_made = |keys: &Vec<Key>| {
        let last = plan.timeline.start.saturating_add(keys.len() as i32 - 1);
        chains.iter().any(|chain| chain.covers(last) && keys.last() == Some(&chain.key(last)))
    };
    take.chains.iter().all(is_made)
}

impl Takes {
    fn kept(&self, take: &Take) -> PathBuf {
        self.folder(&take.id).join(FILES)
    }

    /// `None` for a take of release 0.1.0, which recorded none.
    fn sources(&self, take: &Take) -> Option<Vec<Source>> {
        read_json(&self.folder(&take.id).join(SOURCES)).ok()
    }

    /// The files that the bake needed, and that the take has no copy of.
    fn missing_sources(&self, take: &Take) -> Vec<Source> {
        let kept = self.kept(take);
        let sources = self.sources(take).into_iter().flatten();
        sources.filter(|source| source.hash.is_some() && !kept.join(&source.place).is_file()).collect()
    }

    pub(super) fn has_its_files(&self, take: &Take) -> bool {
        self.kept(take).join(Bundle::PROJECT).is_file() && self.missing_sources(take).is_empty()
    }

    /// Whether the take has just this project on record, with these very files.
    pub(super) fn records(&self, take: &Take, document: &Document, plan: &Plan, registry: &Registry) -> bool {
        let text = |document: &Document| document.moved_to(None, registry).to_ron();
        let hashes: HashSet<Key> = hashes(plan).into_values().collect();
        let mut recorded = self.sources(take).into_iter().flatten().filter_map(|source| source.hash);
        self.settings(take).is_ok_and(|settings| text(&settings) == text(document))
            && recorded.all(|hash| hashes.contains(&hash))
    }

    /// An error for each file of its bake that a named or pinned take has no true copy of.
    pub(super) fn verify_sources(&self, take: &Take) -> Vec<Diagnostic> {
        let kept = self.kept(take);
        let sources = self.sources(take).filter(|_| take.is_named_or_pinned()).into_iter().flatten();
        let fault = |source: Source| {
            let message = format!(
                "the take `{}` has no true copy of {}. With that file as it was baked, pin the take again",
                take.title(),
                source.path
            );
            Diagnostic::error(message).in_file(Some(&kept.join(source.place)), None)
        };
        sources.filter(|source| source.hash.is_some() && !source.is_kept_in(&kept)).map(fault).collect()
    }

    /// Records the project and its sources, in place of any that were recorded before.
    pub(super) fn record_project(
        &self,
        take: &Take,
        document: &Document,
        plan: &Plan,
        registry: &Registry,
    ) -> Result<(), Diagnostic> {
        let settings = document.moved_to(None, registry).to_bytes();
        write_file(&self.folder(&take.id).join(Bundle::PROJECT), &settings)?;
        self.record_sources(take, document, &hashes(plan), registry)
    }

    fn record_sources(
        &self,
        take: &Take,
        document: &Document,
        hashes: &HashMap<PathBuf, Key>,
        registry: &Registry,
    ) -> Result<(), Diagnostic> {
        let kept = self.kept(take);
        if kept.exists() {
            std::fs::remove_dir_all(&kept).map_err(|error| cannot_write(&kept, error))?;
        }
        let bundle = Bundle::for_take(document, registry, hashes.keys().cloned().collect::<HashSet<_>>());
        let source = |(place, entry): (&str, &Entry)| match entry {
            Entry::Written(_) => None,
            Entry::Copied(path) => Some(Source {
                place: place.to_owned(),
                path: path.to_string_lossy().into_owned(),
                hash: hashes.get(path).copied(),
            }),
        };
        let sources: Vec<Source> = bundle.entries().filter_map(source).collect();
        write_json(&self.folder(&take.id).join(SOURCES), &sources)?;
        for (place, entry) in bundle.entries() {
            if let Entry::Written(bytes) = entry {
                write_file(&kept.join(place), bytes)?;
            }
        }
        Ok(())
    }

    /// Copies in each file that the take lacks. Returns a warning for each that is no longer as it was baked.
    pub(super) fn copy_sources(&self, take: &Take) -> Result<Vec<Diagnostic>, Diagnostic> {
        let kept = self.kept(take);
        let mut warnings = Vec::new();
        for source in self.sources(take).into_iter().flatten() {
            let path = Path::new(&source.path);
            if source.is_kept_in(&kept) {
                continue;
            }
            let why = match (Files::read(path), source.hash) {
                (Ok(bytes), _) if source.accepts(&bytes) => {
                    write_file(&kept.join(&source.place), &bytes)?;
                    continue;
                }
                (Err(_), None) => continue,
                (Err(error), Some(_)) => error.message().to_owned(),
                (Ok(_), _) => "it has changed since the bake".to_owned(),
            };
            let message = format!(
                "the take `{}` cannot keep this file: {why}. Put the file back as it was, \
                 and pin the take again",
                take.title()
            );
            warnings.push(Diagnostic::warning(message).in_file(Some(path), None));
        }
        Ok(warnings)
    }

    /// Gives a take its own copy of the files that it was baked from. The warnings say what it cannot have.
    pub(super) fn keep_files(&self, take: &Take, registry: &Registry) -> Result<Vec<Diagnostic>, Diagnostic> {
        let project = self.kept(take).join(Bundle::PROJECT);
        let is_right = || Document::load(&project).is_ok_and(|kept| makes(&kept, take, registry));
        if self.sources(take).is_none() && !is_right() {
            // With no hashes on record, only the frames' keys can tell whether the files are the same.
            let settings = self.settings(take)?;
            let compiled = compile(&settings, registry, &mut Files::default());
            let Some(plan) = compiled.plan.filter(|_| makes(&settings, take, registry)) else {
                let names: Vec<String> =
                    compiled.files.iter().map(|file| file.display().to_string()).collect();
                return Ok(vec![Diagnostic::warning(format!(
                    "the take `{}` cannot keep its files, since one has changed since the bake: {}",
                    take.title(),
                    names.join(" or ")
                ))]);
            };
            self.record_sources(take, &settings, &hashes(&plan), registry)?;
        }
        let mut warnings = self.copy_sources(take)?;
        if warnings.is_empty() && !is_right() {
            let message = format!("the files that the take `{}` keeps do not give its frames", take.title());
            warnings.push(Diagnostic::warning(message).in_file(Some(&project), None));
        }
        Ok(warnings)
    }

    /// The project's nodes and values as they were baked, with its files where they were then.
    pub fn settings(&self, take: &Take) -> Result<Document, Diagnostic> {
        let mut settings = Document::load(&self.folder(&take.id).join(Bundle::PROJECT))?;
        // Its plain paths are absolute, but those that expressions give start from the project's folder.
        let origin = Path::new(&take.project);
        if origin.is_absolute() && !Unpacked::is_pack(origin) {
            settings.path = Some(origin.to_owned());
        }
        Ok(settings)
    }

    /// The project as it was baked, with the take's own copies of its files, as far as it has them.
    pub fn document(&self, take: &Take, registry: &Registry) -> Result<Document, Diagnostic> {
        let kept = self.kept(take);
        let missing_sources = self.missing_sources(take);
        if !kept.join(Bundle::PROJECT).exists() || !(take.is_named_or_pinned() || missing_sources.is_empty())
        {
            return self.settings(take);
        }
        let document = Document::load(&kept.join(Bundle::PROJECT))?;
        Ok(document.with_paths(registry, &mut |file, _| {
            let original = missing_sources.iter().find(|source| kept.join(&source.place) == file);
            original.map_or_else(|| document.relative(file), |source| source.path.clone())
        }))
    }
}
