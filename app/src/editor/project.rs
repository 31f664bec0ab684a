//! The open document and its file. Neither the user's edits nor anyone else's are lost without asking.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use flotsam_graph::{Diagnostic, Document, History, Registry, Unpacked};

use super::unpacking;
use flotsam_jobs::gate::{Gate, Kind};

/// How the file differs from the last version that the editor took from it or gave it.
#[derive(Default)]
pub enum OnDisk {
    #[default]
    Same,
    /// The file changed while there were unsaved edits.
    Conflict(Box<Document>),
    Broken(Diagnostic),
}

/// The pack that a project came from.
struct SourcePack {
    path: PathBuf,
    unpacked: Unpacked,
}

pub struct Project {
    pub history: History,
    /// The last version that the editor loaded or saved.
    saved: Arc<Document>,
    pub on_disk: OnDisk,
    pack: Option<SourcePack>,
}

impl Project {
    pub fn from(document: Document) -> Self {
        let history = History::new(document);
        Self { saved: history.document().clone(), history, on_disk: OnDisk::Same, pack: None }
    }

    /// The project or the pack at `path`, or else the example that the editor starts with.
    pub fn at_startup(
        path: Option<&Path>,
        cache: Option<&Path>,
        registry: &Registry,
    ) -> Result<Self, Diagnostic> {
        match path {
            None => Ok(Self::example("duck", registry)),
            Some(path) if Unpacked::is_pack(path) => Self::unpack(path, cache, registry, &false.into()),
            Some(path) => Self::open(path),
        }
    }

    /// One of the built-in projects, unsaved.
    pub fn example(name: &str, registry: &Registry) -> Self {
        let built_in = registry.asset(Path::new(&format!("{}/{name}.ron", Registry::BUILT_IN)));
        Self::from(built_in.expect("the examples are built in, and sound").moved_to(None, registry))
    }

    /// Work that was never saved, as an edit to what its file has. If that has changed since it was `written`, the two conflict.
    pub fn recovered(document: Document, written: std::time::SystemTime) -> Self {
        let is_older = |path: &Path| {
            path.metadata().and_then(|metadata| metadata.modified()).is_ok_and(|at| at <= written)
        };
        let known = |path: &Path| {
            Document::load(path).ok().filter(|_| is_older(path)).unwrap_or_else(|| Document::empty_at(path))
        };
        let mut project = Self::from(document.path().map(known).unwrap_or_default());
        project.history.replace(document);
        if project.document().path().is_some_and(Path::exists) {
            project.reload();
        }
        project
    }

    /// A file that does not parse opens empty, with its error, and loads once it is mended.
    pub fn open(path: &Path) -> Result<Self, Diagnostic> {
        match Document::load(path) {
            Ok(document) => Ok(Self::from(document)),
            Err(error) if error.position().is_some() => {
                Ok(Self { on_disk: OnDisk::Broken(error), ..Self::from(Document::empty_at(path)) })
            }
            Err(error) => Err(error),
        }
    }

    /// Opens a pack. The project counts as untitled, since the pack is never written to.
    pub fn unpack(
        path: &Path,
        cache: Option<&Path>,
        registry: &Registry,
        cancel: &AtomicBool,
    ) -> Result<Self, Diagnostic> {
        let pack = Unpacked::open(path, cache, cancel)?;
        let document = Document::load(pack.project())?.detached(registry);
        Ok(Self { pack: Some(SourcePack { path: path.to_owned(), unpacked: pack }), ..Self::from(document) })
    }

    pub fn unpacked(&self) -> Option<&Path> {
        self.pack.as_ref().map(|pack| pack.unpacked.folder())
    }

    /// The project's file, or else its pack.
    pub fn file(&self) -> Option<&Path> {
        self.document().path().or(self.pack.as_ref().map(|pack| pack.path.as_path()))
    }

    pub fn document(&self) -> &Arc<Document> {
        self.history.document()
    }

    pub fn name(&self) -> String {
        self.file()
            .and_then(Path::file_name)
            .map_or("Untitled".into(), |name| name.to_string_lossy().into_owned())
    }

    pub fn has_unsaved_edits(&self) -> bool {
        !Arc::ptr_eq(self.document(), &self.saved) && **self.document() != *self.saved
    }

    /// Takes the file's changes, unless that would lose edits. Says whether it took any.
    pub fn reload(&mut self) -> bool {
        let Some(loaded) = self.document().path().map(Document::load) else { return false };
        self.on_disk = match loaded {
            Err(error) => OnDisk::Broken(error),
            Ok(document) if document == *self.saved => OnDisk::Same,
            Ok(document) => OnDisk::Conflict(Box::new(document)),
        };
        let OnDisk::Conflict(theirs) = &self.on_disk else { return false };
        let harmless = !self.has_unsaved_edits() || **theirs == **self.document();
        if harmless {
            self.resolve_conflict(true);
        }
        harmless
    }

    /// Taking the file can be undone. Keeping the edits lets the next save overwrite it.
    pub fn resolve_conflict(&mut self, take_file: bool) {
        if let OnDisk::Conflict(theirs) = std::mem::take(&mut self.on_disk) {
            if take_file {
                self.history.replace(Document::clone(&theirs));
            }
            self.saved = Arc::from(theirs);
        }
    }

    /// Whether saving to `path` would destroy something that the editor has not seen.
    pub fn would_overwrite(&self, path: &Path) -> bool {
        path.exists()
            && !(self.document().path() == Some(path)
                && Document::load(path).is_ok_and(|document| document == *self.saved))
    }

    /// The document with its paths relative to the file that it came from, even if that is in a pack.
    pub fn at_source_path(&self, registry: &Registry) -> Document {
        match &self.pack {
            Some(pack) if self.document().path().is_none() => {
                self.document().moved_to(Some(pack.unpacked.project()), registry)
            }
            _ => Document::clone(self.document()),
        }
    }

    /// A gate that protects the project, its pack and all that it names.
    pub fn gate(&self, registry: &Registry) -> Gate {
        Gate::default().sparing(self.file()).sparing_project(self.document(), registry)
    }

    /// The gate and the kind of file for saving as `path`. Its own file is saved again, whatever that is called.
    pub fn save_gate(&self, path: &Path, registry: &Registry) -> (Gate, Kind) {
        let real = |path: &Path| flotsam_graph::real_path(path).ok();
        if self.document().path().is_some_and(|file| real(file) == real(path)) {
            (Gate::default(), Kind::OpenProject)
        } else {
            (self.gate(registry), Kind::Project)
        }
    }

    pub fn save(&mut self, path: &Path, cache: Option<&Path>, registry: &Registry) -> Result<(), Diagnostic> {
        let (gate, kind) = self.save_gate(path, registry);
        gate.check(path, kind)?;
        let mut copies = Vec::new();
        for folder in unpacking::folders_of(&self.document().named_files(registry), self.unpacked(), cache) {
            let copy = unpacking::copy_beside(&folder, path)?;
            self.history.rewrite(|state| state.with_folder_moved(&folder, &copy, registry));
            copies.push((folder, copy));
        }
        let follow = |file: PathBuf| {
            let copied =
                copies.iter().find_map(|(folder, copy)| Some(copy.join(file.strip_prefix(folder).ok()?)));
            copied.unwrap_or(file)
        };
        let moves = self.document().computed_moves(path, registry, follow);
        let moved = |state: &Document| {
            let plain = state.moved_to(Some(path), registry);
            plain.clone().with_computed_paths_moved(&plain, registry, &moves)
        };
        gate.write(path, kind, &moved(self.document()).to_bytes())?;
        self.history.rewrite(moved);
        // Read back, the document knows its new lines, and is exactly what a reload will find.
        if let Ok(reread) = Document::load(path) {
            self.history.refresh(reread);
        }
        self.saved = self.document().clone();
        self.on_disk = OnDisk::Same;
        Ok(())
    }
}
