//! A project with every file that it names, laid out to stand alone in one folder.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use super::paths::{Named, real};
use crate::compile::{Files, Sequence, compile};
use crate::diagnostic::Diagnostic;
use crate::document::Document;
use crate::param::{Kind, ParamSpec};
use crate::registry::Registry;

/// What a mesh file may bring along. A stranger's mesh could name any file, and that must not be passed on.
const COMPANIONS: &[&str] = &["mtl", "bin", "glbin", "glbuf"];

pub(crate) enum Entry {
    Written(Vec<u8>),
    Copied(PathBuf),
}

/// Files in the project's folder keep their places. Each other folder becomes `files/N`.
pub struct Bundle {
    /// By their paths in it, with `/`.
    pub(crate) entries: BTreeMap<String, Entry>,
    pub warnings: Vec<Diagnostic>,
    home: PathBuf,
    folders: HashMap<PathBuf, String>,
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|known| own.eq_ignore_ascii_case(known)))
}

fn slashed(path: &Path) -> String {
    path.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
}

impl Bundle {
    /// The project's own file in it.
    pub const PROJECT: &str = "project.ron";
    /// Where a pack keeps its bake.
    pub(crate) const BAKE: &str = "baked";

    /// It has what is behind switches and bypassed nodes too. Only a file that the project needs now must be there.
    pub fn of(document: &Document, registry: &Registry) -> Result<Self, Diagnostic> {
        Self::of_several([(Self::PROJECT.to_owned(), document)], registry)
    }

    /// Variants of one project, each under a name of its own, which share their files.
    pub fn of_several<'a>(
        projects: impl IntoIterator<Item = (String, &'a Document)>,
        registry: &Registry,
    ) -> Result<Self, Diagnostic> {
        let (entries, warnings, home, folders) = Default::default();
        let (mut bundle, mut files) = (Self { entries, warnings, home, folders }, Files::default());
        for (name, document) in projects {
            bundle.home = real(document.folder());
            bundle.add_document(document, name, registry);
            bundle.add_the_rest(&compile(document, registry, &mut files).files, registry)?;
        }
        Ok(bundle)
    }

    /// An expression's path cannot be rewritten, so its file must keep its place.
    fn add_the_rest(&mut self, needed: &[PathBuf], registry: &Registry) -> Result<(), Diagnostic> {
        let known: HashSet<PathBuf> = self.sources().map(real).collect();
        for file in needed.iter().map(|own| real(own)).filter(|own| own.is_file() && !known.contains(own)) {
            let takes_it = |spec: &ParamSpec| matches!(spec.kind, Kind::Path(extensions) if has_extension(&file, extensions));
            let Some(spec) = registry.iter().flat_map(|own| &own.params).find(|spec| takes_it(spec)) else {
                continue;
            };
            if !file.starts_with(&self.home) {
                let why = "an expression names this file, so it can only be packed from the project's folder";
                return Err(Diagnostic::error(why).in_file(Some(&file), None));
            }
            let place = self.place(&file);
            self.add_file(&file, &place, spec, registry);
        }
        Ok(())
    }

    fn place(&mut self, file: &Path) -> String {
        let is_free = |inside: &&Path| {
            *inside != Path::new(Self::PROJECT)
                && !inside.starts_with(Self::BAKE)
                && !slashed(inside).contains([':', '\\'])
        };
        if let Some(inside) = file.strip_prefix(&self.home).ok().filter(is_free) {
            return slashed(inside);
        }
        let mut unused = (1..).map(|number| format!("files/{number}"));
        let new = unused
            .find(|own| !self.home.join(own).exists() && self.folders.values().all(|taken| taken != own));
        let folder =
            self.folders.entry(file.parent().unwrap_or(file).to_owned()).or_insert(new.unwrap_or_default());
        format!(
            "{folder}/{}",
            file.file_name().unwrap_or_default().to_string_lossy().replace([':', '\\'], "_")
        )
    }

    fn leave_out(&mut self, file: &Path, why: &str) {
        self.warnings.push(Diagnostic::warning(format!("this is left out: {why}")).in_file(Some(file), None));
    }

    fn add_document(&mut self, document: &Document, own_place: String, registry: &Registry) {
        // An asset that contains itself finds itself here.
        self.entries.insert(own_place.clone(), Entry::Written(Vec::new()));
        let (own, _) = own_place.rsplit_once('/').unwrap_or_default();
        let rewritten = document.with_paths(registry, &mut |file, named| {
            if file.starts_with(Registry::BUILT_IN) {
                return document.relative(file);
            }
            let (file, place) = (real(file), self.place(&real(file)));
            match named {
                Named::Asset if self.entries.contains_key(&place) => {}
                Named::Asset => match registry.asset(&file) {
                    Ok(asset) => self.add_document(&asset, place.clone(), registry),
                    Err(error) => self.leave_out(&file, error.message()),
                },
                Named::File(spec) if spec.shift.is_some() => match Sequence::list(&file) {
                    Ok(files) => files.iter().for_each(|(_, own)| {
                        let beside = Path::new(&place).with_file_name(own.file_name().unwrap_or_default());
                        self.add_file(own, &slashed(&beside), spec, registry)
                    }),
                    Err(why) => self.leave_out(&file, &why),
                },
                Named::File(spec) => self.add_file(&file, &place, spec, registry),
            }
            let up = own.split('/').filter(|part| !part.is_empty()).map(|_| "../");
            up.chain([place.as_str()]).collect()
        });
        self.entries.insert(own_place, Entry::Written(rewritten.to_bytes()));
    }

    fn add_file(&mut self, file: &Path, place: &str, spec: &ParamSpec, registry: &Registry) {
        let Kind::Path(extensions) = spec.kind else { return };
        if !has_extension(file, extensions) {
            return self.leave_out(file, &format!("its name does not end in {}", extensions.join(", ")));
        }
        if !file.is_file() {
            return self.leave_out(file, "there is no such file");
        }
        self.entries.insert(place.to_owned(), Entry::Copied(file.to_owned()));
        let reader = registry.iter().find(|own| own.params.iter().any(|other| **other == *spec));
        let listed = reader.and_then(|own| Some(own.companions?(file, &Files::read(file).ok()?)));
        for name in listed.into_iter().flatten().map(|companion| companion.name.replace('\\', "/")) {
            let (found, written) = (Files::beside(file, &name), Path::new(&name));
            let is_below =
                !name.contains(':') && written.components().all(|part| matches!(part, Component::Normal(_)));
            let beside = if is_below { written } else { Path::new(written.file_name().unwrap_or_default()) };
            if !has_extension(&found, COMPANIONS) {
                self.leave_out(&found, &format!("its name does not end in {}", COMPANIONS.join(", ")));
            } else if found.is_file() {
                let place = slashed(&Path::new(place).with_file_name("").join(beside));
                self.entries.insert(place, Entry::Copied(real(&found)));
            }
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    /// The files that are copied into it.
    pub fn sources(&self) -> impl Iterator<Item = &Path> {
        self.entries
            .values()
            .filter_map(|entry| if let Entry::Copied(own) = entry { Some(&**own) } else { None })
    }

    pub fn write_to(&self, folder: &Path) -> Result<(), Diagnostic> {
        self.entries.iter().try_for_each(|(name, entry)| {
            let path = folder.join(name);
            let written = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| match entry {
                Entry::Written(bytes) => std::fs::write(&path, bytes),
                Entry::Copied(source) => std::fs::copy(source, &path).map(drop),
            });
            written.map_err(|error| {
                Diagnostic::error(format!("cannot write the file: {error}")).in_file(Some(&path), None)
            })
        })
    }
}
