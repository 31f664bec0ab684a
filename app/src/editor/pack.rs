//! A pack that has been gathered and waits to be written.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;

use flotsam_graph::{Bundle, Diagnostic};
use flotsam_jobs::gate::Gate;
use flotsam_jobs::packing;

pub struct Pack {
    pub bundle: Bundle,
    /// The real paths of its files that are not in the project's folder.
    pub outside: Vec<PathBuf>,
    /// How many frames are baked, if it has the bake.
    pub frames: Option<usize>,
    pub path: PathBuf,
    pub gate: Gate,
}

impl Pack {
    /// Returns the message for the status bar.
    pub fn write(&self, cancel: &AtomicBool) -> Result<String, Diagnostic> {
        packing::write(&self.bundle, &self.path, &self.gate, cancel)?;
        let baked = self.frames.map_or_else(String::new, |count| format!(" with {count} baked frames"));
        Ok(format!("Packed {}{baked}{}", self.path.display(), remarks(&self.bundle.warnings)))
    }
}

/// The warnings, as sentences to append to a message.
pub fn remarks(warnings: &[Diagnostic]) -> String {
    warnings.iter().map(|warning| format!(". {}", warning.clone().brief())).collect()
}
