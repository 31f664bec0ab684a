//! The files that the user asks for: checked before any work goes into them, and written in one step.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Write};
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

/// A hidden file that takes the place of another once it is whole. Dropping it leaves that one as it was.
pub struct Draft {
    file: tempfile::TempPath,
    target: PathBuf,
}

impl Draft {
    pub fn start(path: &Path) -> io::Result<(Self, File)> {
        // Through a symbolic link.
        let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().unwrap_or(&target);
        fs::create_dir_all(folder)?;
        let made =
            tempfile::Builder::new().prefix(".flotsam-").make_in(folder, |own| File::create_new(own))?;
        let (out, file) = made.into_parts();
        Ok((Self { file, target }, out))
    }

    pub fn folder(&self) -> &Path {
        self.target.parent().unwrap_or(&self.target)
    }

    pub fn finish(self) -> io::Result<()> {
        Ok(self.file.persist(self.target)?)
    }
}

pub fn write_whole(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Diagnostic> {
    let attempt = || {
        // A pipe or a device cannot be replaced.
        let (draft, file) = match path.exists() && !path.is_file() {
            true => (None, File::create(path)?),
            false => Draft::start(path).map(|(draft, file)| (Some(draft), file))?,
        };
        let mut out = BufWriter::with_capacity(1 << 16, file);
        write(&mut out)?;
        drop(out.into_inner()?);
        draft.map_or(Ok(()), Draft::finish)
    };
    attempt().map_err(|error| cannot_write(path, &error))
}

pub fn write_bytes(path: &Path, bytes: &[u8]) -> Result<(), Diagnostic> {
    write_whole(path, |out| out.write_all(bytes))
}
