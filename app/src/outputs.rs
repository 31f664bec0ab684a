//! Checks on the files that the user asks for, before any work goes into them.

use std::fs::{self, OpenOptions};
use std::path::{Path, PathBuf};

use flotsam_graph::Diagnostic;

/// Refuses an output that is one of the project's `inputs` or cannot be replaced.
pub fn check(path: &Path, inputs: &[PathBuf]) -> Result<(), Diagnostic> {
    let Ok(real) = path.canonicalize() else { return Ok(()) };
    let refuse = |why: &str| Err(Diagnostic::error(why).in_file(Some(path), None));
    if inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == real)) {
        return refuse("the project is made of this file, so it is not overwritten");
    }
    if path.is_dir() {
        return refuse("this is a folder; name a file");
    }
    if path.is_file() {
        OpenOptions::new().append(true).open(path).map_err(|error| cannot_write(path, &error))?;
    }
    Ok(())
}

/// The same, and makes its folder, and tries it out.
pub fn prepare(path: &Path, inputs: &[PathBuf]) -> Result<(), Diagnostic> {
    check(path, inputs)?;
    let try_out = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        if path.symlink_metadata().is_ok() {
            Ok(())
        } else {
            fs::File::create_new(path).map(drop).and_then(|()| fs::remove_file(path))
        }
    };
    try_out().map_err(|error| cannot_write(path, &error))
}

pub fn cannot_write(path: &Path, error: &std::io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot write the file: {error}")).in_file(Some(path), None)
}
