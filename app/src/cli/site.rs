//! What a process has for all its runs: threads, devices, the cache and the gate.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use flotsam_graph::{Cache, Diagnostic, Document, Registry, Resources, Unpacked};
use flotsam_nodes::Graphics;

use super::arguments::Options;
pub use super::signals::INTERRUPTED;
use crate::gate::Gate;
use crate::machine;

pub struct Site {
    pub registry: Registry,
    pub resources: Resources,
    pub graphics: Arc<Graphics>,
    pub cache: Arc<Cache>,
    /// The file that the user named, which may be a pack.
    pub path: PathBuf,
    /// It spares the files that the project names, with the overrides and without.
    pub gate: Gate,
    _pack: Option<Unpacked>,
}

impl Site {
    /// Also returns the project at `path`, with the options' overrides.
    pub fn open(path: &Path, options: &Options) -> Result<(Arc<Self>, Document), Diagnostic> {
        options.prepare()?;
        let registry = flotsam_nodes::registry();
        let folder = options.cache_folder();
        let pack = Unpacked::is_pack(path)
            .then(|| Unpacked::open(path, folder.as_deref(), &INTERRUPTED))
            .transpose()?;
        let mut document = Document::load(pack.as_ref().map_or(path, Unpacked::project))?;
        let mut gate = Gate::default().sparing([path]).sparing_project(&document, &registry);
        if options.has_overrides() {
            options.apply(&mut document, &registry)?;
            gate = gate.sparing_project(&document, &registry);
        }
        let (mut resources, graphics) =
            machine::resources(options.memory_budget(), options.device(), options.gpu_memory());
        // Frames are used once and in order, so keeping them in memory would gain nothing.
        let cache = Arc::new(Cache::in_folders(0, folder.as_deref().map(machine::open_cache)));
        cache.borrow(pack.as_ref().map(Unpacked::folder).filter(|_| folder.is_some()));
        resources.cache = Some(cache.clone());
        Ok((
            Arc::new(Self { registry, resources, graphics, cache, path: path.to_owned(), gate, _pack: pack }),
            document,
        ))
    }

    /// Of the project's file, without its extension.
    pub fn title(&self) -> String {
        self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }
}
