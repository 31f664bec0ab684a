//! What a process has for all its runs: threads, devices, the cache, and an ear for Ctrl-C.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use flotsam_graph::{Cache, Diagnostic, Document, Registry, Resources, Unpacked};
use flotsam_nodes::Graphics;

use super::arguments::Options;
use super::terminal;
use crate::machine;

pub static INTERRUPTED: AtomicBool = AtomicBool::new(false);
pub const CANCELLED: &str = "cancelled; finished frames are kept";
/// After Ctrl-C, work that has not stopped by itself in this long is cut off. No file is ever left half written.
const GRACE: Duration = Duration::from_millis(750);

pub fn listen_for_ctrl_c(as_json: bool) {
    ctrlc::set_handler(move || {
        INTERRUPTED.store(true, Ordering::Relaxed);
        std::thread::sleep(GRACE);
        terminal::give_up(CANCELLED, as_json);
    })
    .ok();
}

pub struct Site {
    pub registry: Registry,
    pub resources: Resources,
    pub graphics: Arc<Graphics>,
    pub cache: Arc<Cache>,
    /// The file that the user named, which may be a pack.
    pub path: PathBuf,
    _pack: Option<Unpacked>,
}

impl Site {
    /// Also returns the project at `path`, with the options' overrides.
    pub fn open(path: &Path, options: &Options) -> Result<(Arc<Self>, Document), Diagnostic> {
        options.prepare()?;
        let (registry, folder) = (flotsam_nodes::registry(), options.cache_folder());
        let pack = Unpacked::is_pack(path)
            .then(|| Unpacked::open(path, folder.as_deref(), &INTERRUPTED))
            .transpose()?;
        let mut document = Document::load(pack.as_ref().map_or(path, Unpacked::project))?;
        options.apply(&mut document, &registry)?;
        let (mut resources, graphics) =
            machine::resources(options.memory_budget(), options.device(), options.gpu_memory());
        // Frames are used once and in order, so keeping them in memory would gain nothing.
        let cache = Arc::new(Cache::new(0, folder.clone()));
        cache.borrow(pack.as_ref().map(Unpacked::folder).filter(|_| folder.is_some()));
        resources.cache = Some(cache.clone());
        Ok((
            Arc::new(Self { registry, resources, graphics, cache, path: path.to_owned(), _pack: pack }),
            document,
        ))
    }

    /// Of the project's file, without its extension.
    pub fn title(&self) -> String {
        self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }
}
