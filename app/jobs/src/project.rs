//! An open project, with the node types, devices and cache that its jobs share.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use flotsam_graph::{
    Cache, Device, Diagnostic, Document, Files, Plan, Registry, Resources, Unpacked, apply_override, compile,
};
use flotsam_nodes::Graphics;

use crate::gate::Gate;
use crate::machine::{self, GpuTrust};
use crate::{Cancel, Failure, Listener};

/// What a project's jobs may use.
#[derive(Clone)]
pub struct Settings {
    /// The node types. By default they are the built-in ones, to which [`Registry::with_nodes`] adds.
    pub registry: Arc<Registry>,
    /// By default it is the user's, as for the `flotsam` program. With `None`, no frame is read or kept.
    pub cache_folder: Option<PathBuf>,
    /// The default is the CPU, because `Auto` tests an adapter only if `gpu_trust` names a program to do so.
    pub device: Device,
    pub gpu_trust: GpuTrust,
    /// The most bytes of main memory that simulations may take. By default it is a share of what is free.
    pub memory_budget: u64,
    /// The most bytes that simulations may keep on the GPU. By default it is all that the driver gives.
    pub gpu_memory: Option<u64>,
    pub cancel: Arc<Cancel>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            registry: Arc::new(flotsam_nodes::registry()),
            cache_folder: Some(machine::cache_folder()),
            device: Device::Cpu,
            gpu_trust: GpuTrust::default(),
            memory_budget: machine::memory_budget(),
            gpu_memory: None,
            cancel: Arc::default(),
        }
    }
}

/// A clone has a document of its own, and shares the devices and the cache.
#[derive(Clone)]
pub struct Project {
    pub(crate) document: Document,
    /// The file that the user named, which may be a pack.
    pub(crate) path: PathBuf,
    pub(crate) gate: Gate,
    pub(crate) registry: Arc<Registry>,
    pub(crate) resources: Resources,
    pub(crate) graphics: Arc<Graphics>,
    pub(crate) cache: Arc<Cache>,
    pub(crate) cancel: Arc<Cancel>,
    /// Keeps a pack's files on disk.
    _pack: Option<Arc<Unpacked>>,
}

impl Project {
    /// Opens a project file or a pack.
    pub fn open(path: impl AsRef<Path>, settings: Settings) -> Result<Self, Diagnostic> {
        let path = path.as_ref();
        let Settings { registry, cache_folder, device, gpu_trust, memory_budget, gpu_memory, cancel } =
            settings;
        let pack = Unpacked::is_pack(path)
            .then(|| Unpacked::open(path, cache_folder.as_deref(), cancel.flag()))
            .transpose()?;
        let document = Document::load(pack.as_ref().map_or(path, Unpacked::project))?;
        let gate = Gate::default().sparing([path]).sparing_project(&document, &registry);
        let gpu_trust = GpuTrust { cancel: cancel.clone(), ..gpu_trust };
        let (mut resources, graphics) = gpu_trust.resources(memory_budget, device, gpu_memory);
        // Frames are used once and in order, so keeping them in memory would gain nothing.
        let cache = Arc::new(Cache::in_folders(0, cache_folder.as_deref().map(machine::open_cache)));
        cache.borrow(pack.as_ref().map(Unpacked::folder).filter(|_| cache_folder.is_some()));
        resources.cache = Some(cache.clone());
        Ok(Self {
            document,
            path: path.to_owned(),
            gate,
            registry,
            resources,
            graphics,
            cache,
            cancel,
            _pack: pack.map(Arc::new),
        })
    }

    /// Sets a control or a `NODE.PARAM` to a value that is written as for `--set`. The file is not changed.
    pub fn set(&mut self, target: &str, value: &str) -> Result<(), Diagnostic> {
        apply_override(&mut self.document, &self.registry, target, value)?;
        self.gate = std::mem::take(&mut self.gate).sparing_project(&self.document, &self.registry);
        Ok(())
    }

    /// A variant or a take of this project.
    pub(crate) fn with_document(&self, document: Document) -> Self {
        Self { document, ..self.clone() }
    }

    /// Also keeps its jobs from writing over `files`.
    pub fn sparing(mut self, files: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        self.gate = self.gate.sparing(files);
        self
    }

    /// Returns the plan, and the files that it reads. Nothing is loaded or simulated.
    pub fn compile(&self, listener: &mut dyn Listener) -> Result<(Plan, Vec<PathBuf>), Failure> {
        let compiled = compile(&self.document, &self.registry, &mut Files::default());
        let (errors, warnings): (Vec<_>, Vec<_>) =
            compiled.diagnostics.into_iter().partition(Diagnostic::is_error);
        for warning in warnings {
            listener.diagnostic(warning);
        }
        Ok((compiled.plan.ok_or(Failure(errors))?, compiled.files))
    }

    /// The name of its file, without the extension.
    pub fn title(&self) -> String {
        self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn document(&self) -> &Document {
        &self.document
    }

    /// It spares the files that the project names, before and after each value that was set.
    pub fn gate(&self) -> &Gate {
        &self.gate
    }

    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    pub fn cache(&self) -> &Arc<Cache> {
        &self.cache
    }

    pub fn device(&self) -> Device {
        self.resources.device
    }
}
