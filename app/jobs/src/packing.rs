//! Bundles on their way through the gate, for the command line and the editor alike.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use flotsam_graph::{Bundle, Diagnostic, Entry};

use crate::gate::{Gate, Kind};

/// Writes `bundle` as one zip file.
pub fn write(bundle: &Bundle, path: &Path, gate: &Gate, cancel: &AtomicBool) -> Result<(), Diagnostic> {
    let (draft, file) = gate.start(path, Kind::Pack)?;
    bundle.write_pack(&file, cancel).map_err(|error| {
        Diagnostic::error(format!("cannot write the pack: {error}")).in_file(Some(path), None)
    })?;
    drop(file);
    draft.finish()
}

/// Writes `bundle` as files in a folder. Nothing is written unless each may be.
pub fn write_folder(bundle: &Bundle, folder: &Path, gate: &Gate) -> Result<(), Diagnostic> {
    bundle.entries().try_for_each(|(name, _)| gate.check(&folder.join(name), Kind::Copy).map(drop))?;
    bundle.entries().try_for_each(|(name, entry)| match entry {
        Entry::Written(bytes) => gate.write(&folder.join(name), Kind::Copy, bytes),
        Entry::Copied(source) => gate.copy(source, &folder.join(name)),
    })
}

/// A path as one line. A line break in a stranger's file name must not hide the rest of the path.
pub fn shown(file: &Path) -> String {
    file.to_string_lossy().replace(char::is_control, "\u{fffd}")
}

/// An indented line for each file.
pub fn list(files: &[PathBuf]) -> String {
    files.iter().map(|file| format!("  {}\n", shown(file))).collect()
}
