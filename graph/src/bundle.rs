//! A project with every file that it names, laid out to stand alone in one folder.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use crate::compile::{Files, computed_paths};
use crate::diagnostic::Diagnostic;
use crate::document::Document;
use crate::filesystem::{normal_path, real_path};
use crate::param::{Kind, ParamSpec};
use crate::registry::Registry;
use crate::relocate::PathKind;
use crate::sequence::Sequence;

/// What a mesh file may bring along. A stranger's mesh could name any file, and that must not be passed on.
const COMPANIONS: &[&str] = &["mtl", "bin", "glbin", "glbuf"];

pub enum Entry {
    /// A project or an asset, with its paths rewritten.
    Written(Vec<u8>),
    /// A file that is copied as it is, by its real path.
    Copied(PathBuf),
}

/// Files in the project's folder keep their places. Each other folder becomes `files/N`.
#[derive(Default)]
pub struct Bundle {
    /// The files by their paths in the bundle, with `/`.
    pub(crate) entries: BTreeMap<String, Entry>,
    pub warnings: Vec<Diagnostic>,
    /// The project's folder. An unsaved project has none.
    home: Option<PathBuf>,
    folders: HashMap<PathBuf, String>,
    outside: BTreeSet<PathBuf>,
    /// The real paths of files that are taken whatever their names end in.
    trusted: HashSet<PathBuf>,
    /// What an expression gives, and where that file is in the bundle, if the two differ.
    moves: Vec<(String, String)>,
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|known| found.eq_ignore_ascii_case(known)))
}

fn slashed(path: &Path) -> String {
    path.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
}

impl Bundle {
    /// The project's own file in it.
    pub const PROJECT: &str = "project.ron";
    /// Where a pack keeps its bake.
    pub const BAKE: &str = "baked";

    /// It has what is behind switches and bypassed nodes too. A file that is not there is left out, with a warning.
    pub fn of(document: &Document, registry: &Registry) -> Self {
        Self::of_several([(Self::PROJECT.to_owned(), document)], registry)
    }

    /// Variants of one project, each under a name of its own, which share their files.
    pub fn of_several<'a>(
        projects: impl IntoIterator<Item = (String, &'a Document)>,
        registry: &Registry,
    ) -> Self {
        let mut bundle = Self::default();
        projects.into_iter().for_each(|(name, document)| bundle.add_project(document, name, registry));
        bundle
    }

    /// For the user's own keeping, so it has the `needed` files whatever their types.
    pub(crate) fn for_take(document: &Document, registry: &Registry, needed: HashSet<PathBuf>) -> Self {
        let mut bundle = Self { trusted: needed, ..Self::default() };
        bundle.add_project(document, Self::PROJECT.to_owned(), registry);
        bundle
    }

    fn add_project(&mut self, document: &Document, name: String, registry: &Registry) {
        self.home = document.path().map(|_| normal_path(document.folder()));
        self.moves.clear();
        for (written, spec) in computed_paths(document, registry) {
            let file = document.resolve(&written);
            if !file.starts_with(Registry::BUILT_IN) {
                let place = self.add_value(&normal_path(&file), &spec, registry);
                self.moves.extend((place != written).then_some((written, place)));
            }
        }
        self.add_document(document, name, registry);
    }

    fn place(&mut self, file: &Path) -> String {
        let is_free = |inside: &&Path| {
            *inside != Path::new(Self::PROJECT)
                && !inside.starts_with(Self::BAKE)
                && inside.components().all(|part| matches!(part, Component::Normal(_)))
                && !slashed(inside).contains([':', '\\'])
        };
        let home = self.home.as_deref();
        if let Some(inside) = home.and_then(|home| file.strip_prefix(home).ok()).filter(is_free) {
            return slashed(inside);
        }
        let is_unused = |folder: &String| {
            !home.is_some_and(|home| home.join(folder).exists())
                && self.folders.values().all(|taken| taken != folder)
        };
        let unused = (1..).map(|number| format!("files/{number}")).find(is_unused).unwrap_or_default();
        let folder = self.folders.entry(file.parent().unwrap_or(file).to_owned()).or_insert(unused);
        let name = file.file_name().unwrap_or_default().to_string_lossy().replace([':', '\\'], "_");
        format!("{folder}/{name}")
    }

    fn leave_out(&mut self, file: &Path, why: &str) {
        let warning = Diagnostic::warning(format!("this is left out: {why}")).in_file(Some(file), None);
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Returns the real path of a file that goes in, and notes it if the user could not expect it to.
    fn admit(&mut self, file: &Path) -> PathBuf {
        let source = real_path(file).unwrap_or_else(|_| file.to_owned());
        let is_at_home = self.home.as_ref().is_some_and(|home| source.starts_with(home));
        let lowered = |path: &Path| path.extension().map(|extension| extension.to_ascii_lowercase());
        // A link can give any file the name of a mesh.
        if !is_at_home || lowered(&source) != lowered(file) {
            self.outside.insert(source.clone());
        }
        source
    }

    fn add_document(&mut self, document: &Document, place: String, registry: &Registry) {
        // An asset that contains itself finds itself here.
        self.entries.insert(place.clone(), Entry::Written(Vec::new()));
        let to_top = "../".repeat(place.matches('/').count());
        let rewritten = document.with_paths(registry, &mut |file, named| {
            if file.starts_with(Registry::BUILT_IN) {
                return document.relative(file);
            }
            let place = match named {
                PathKind::Asset => self.add_asset(&normal_path(file), registry),
                PathKind::File(spec) => self.add_value(&normal_path(file), spec, registry),
            };
            format!("{to_top}{place}")
        });
        let rewritten = rewritten.with_computed_paths_moved(document, registry, &self.moves);
        self.entries.insert(place, Entry::Written(rewritten.to_bytes()));
    }

    /// Returns the path in the bundle that the project should name, as [`Self::add_value`] does.
    fn add_asset(&mut self, file: &Path, registry: &Registry) -> String {
        let place = self.place(file);
        if !self.entries.contains_key(&place) {
            match registry.asset(file) {
                Ok(asset) => {
                    self.admit(file);
                    self.add_document(&asset, place.clone(), registry);
                }
                Err(error) => self.leave_out(file, error.message()),
            }
        }
        place
    }

    fn add_value(&mut self, file: &Path, spec: &ParamSpec, registry: &Registry) -> String {
        let place = self.place(file);
        if spec.shift.is_none() {
            self.add_file(file, &place, spec, registry);
            return place;
        }
        match Sequence::list(file) {
            Ok(members) => {
                for (_, member) in members {
                    let beside = Path::new(&place).with_file_name(member.file_name().unwrap_or_default());
                    self.add_file(&member, &slashed(&beside), spec, registry);
                }
            }
            Err(why) => self.leave_out(file, &why),
        }
        place
    }

    /// Whether a file of this type may go in. If it may not, a warning says why.
    fn takes_type(&mut self, file: &Path, extensions: &[&str]) -> bool {
        let is_taken = has_extension(file, extensions)
            || real_path(file).is_ok_and(|source| self.trusted.contains(&source));
        if !is_taken {
            self.leave_out(file, &format!("its name does not end in {}", extensions.join(", ")));
        }
        is_taken
    }

    fn add_file(&mut self, file: &Path, place: &str, spec: &ParamSpec, registry: &Registry) {
        let Kind::Path(extensions) = spec.kind else { return };
        if !self.takes_type(file, extensions) {
            return;
        }
        if !file.is_file() {
            return self.leave_out(file, "there is no such file");
        }
        let source = self.admit(file);
        self.entries.insert(place.to_owned(), Entry::Copied(source));
        let reader = registry.iter().find(|reader| reader.params.iter().any(|other| **other == *spec));
        let listed = reader.and_then(|reader| Some(reader.companions?(file, &Files::read(file).ok()?)));
        for name in listed.into_iter().flatten().map(|companion| companion.name.replace('\\', "/")) {
            let found = Files::beside(file, &name);
            let written = Path::new(&name);
            let is_below =
                !name.contains(':') && written.components().all(|part| matches!(part, Component::Normal(_)));
            let beside = if is_below { written } else { Path::new(written.file_name().unwrap_or_default()) };
            if self.takes_type(&found, COMPANIONS) && found.is_file() {
                let place = slashed(&Path::new(place).with_file_name("").join(beside));
                let source = self.admit(&found);
                self.entries.insert(place, Entry::Copied(source));
            }
        }
    }

    /// The real path of each file in it, assets too, that is not in the project's folder or that a link passes off as
    /// another type. A project may be a stranger's, so the user must see these before they go anywhere.
    pub fn outside(&self) -> Vec<PathBuf> {
        self.outside.iter().cloned().collect()
    }

    /// Takes out the [outside](Self::outside) files that are not `needed`.
    pub fn drop_outside_files_but(&mut self, needed: &[PathBuf]) {
        let needed: HashSet<PathBuf> = needed.iter().filter_map(|file| real_path(file).ok()).collect();
        let is_dropped = |source: &PathBuf| self.outside.contains(source) && !needed.contains(source);
        self.entries.retain(|_, entry| !matches!(entry, Entry::Copied(source) if is_dropped(source)));
    }

    /// Each entry with its path in the bundle.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Entry)> {
        self.entries.iter().map(|(name, entry)| (name.as_str(), entry))
    }
}
