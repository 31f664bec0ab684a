//! The one way by which a command or the editor writes a file for the user.
//!
//! The gate follows links, checks the extension, and spares every file that the project is made of. A path
//! that the project chose, and not the user, must also stay in the project's folder and replace only what
//! Flotsam wrote there. What passes is written as a hidden [`Draft`], which takes the file's place once it is
//! whole.

mod draft;
mod written;

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use draft::{Draft, abandon_drafts, finish_together};
use flotsam_graph::{Diagnostic, Document, Inputs, Registry, real_path};
use written::Written;

const WRITE_BUFFER_BYTES: usize = 1 << 16;

/// What a file is to hold, which decides what its name may end in.
#[derive(Clone, Copy)]
pub enum Kind {
    Project,
    /// The open project, saved to the file that it came from.
    OpenProject,
    Pack,
    Table,
    Json,
    Page,
    Script,
    /// A picture or a movie.
    Picture,
    Export,
    /// Another file's bytes, under that file's name.
    Copy,
}

impl Kind {
    fn extensions(self) -> Option<&'static [&'static str]> {
        Some(match self {
            Self::Project => &["ron"],
            Self::Pack => &["zip"],
            Self::Table => &["csv"],
            Self::Json => &["json"],
            Self::Page => &["html", "htm"],
            Self::Script => &["sh"],
            Self::Picture => crate::render::EXTENSIONS,
            Self::Export => crate::export::EXTENSIONS,
            Self::OpenProject | Self::Copy => return None,
        })
    }
}

#[derive(Clone, Default)]
pub struct Gate {
    inputs: Arc<Inputs>,
    /// The record of the project's folder, if what is written there is to be noted.
    written: Option<Arc<Written>>,
    /// Whether the project chooses the paths.
    is_confined: bool,
}

pub fn cannot_write(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot write the file: {error}")).in_file(Some(path), None)
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// A pipe or a device, such as standard output. It holds nothing that could be lost.
fn is_stream(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// Removes a file that has passed the gate, and that this run is going to write again.
pub fn withdraw(path: &Path) {
    if let Some(real) = real_path(path).ok().filter(|real| real.is_file()) {
        fs::remove_file(real).ok();
    }
}

impl Gate {
    /// Also spares all that `document` names.
    pub fn sparing_project(mut self, document: &Document, registry: &Registry) -> Self {
        Arc::make_mut(&mut self.inputs).add_project(document, registry);
        self
    }

    pub fn sparing(mut self, files: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        Arc::make_mut(&mut self.inputs).add_files(files);
        self
    }

    /// The real paths of the files that it spares.
    pub fn spared(&self) -> impl Iterator<Item = &Path> {
        self.inputs.files()
    }

    /// Also notes what it writes in the project's `folder`, so that a path of the project's own may replace
    /// that later.
    pub fn noting_in(self, folder: &Path) -> Result<Self, Diagnostic> {
        Ok(Self { written: Some(Arc::new(Written::open(folder)?)), ..self })
    }

    /// For the paths that the project in `folder` chooses. It may be a stranger's.
    pub fn confined_to(self, folder: &Path) -> Result<Self, Diagnostic> {
        Ok(Self { is_confined: true, ..self.noting_in(folder)? })
    }

    /// Returns the file that `path` leads to, unless that must not or cannot be written. It changes nothing.
    pub fn check(&self, path: &Path, kind: Kind) -> Result<PathBuf, Diagnostic> {
        let refuse = |why: String| Err(Diagnostic::error(why).in_file(Some(path), None));
        if is_stream(path) && !self.is_confined {
            return Ok(path.to_owned());
        }
        let real = real_path(path).map_err(|error| cannot_write(path, &error))?;
        let confinement = self.written.as_ref().filter(|_| self.is_confined);
        let subject = match path.is_symlink() {
            true => format!("this is a link to {}, which", real.display()),
            false => "this".to_owned(),
        };
        if confinement.is_some_and(|written| !real.starts_with(written.folder())) {
            return refuse(format!(
                "{subject} leads out of the project's folder. To write there, give the place with --out"
            ));
        }
        if self.inputs.contains(&real) {
            return refuse(format!(
                "{subject} is a file that the project is made of, so it is not overwritten"
            ));
        }
        if real.is_dir() {
            return refuse(format!("{subject} is a folder; name a file"));
        }
        if let Some(allowed) = kind.extensions().filter(|allowed| !allowed.contains(&&*extension(path))) {
            return refuse(format!("the name must end in .{}", allowed.join(" or .")));
        }
        if extension(&real) != extension(path) && !matches!(kind, Kind::OpenProject) {
            return refuse(format!("{subject} is another type of file, so it is not overwritten"));
        }
        let Ok(existing) = real.metadata() else { return Ok(real) };
        if confinement.is_some_and(|written| !existing.is_file() || !written.has(&real)) {
            return refuse(format!(
                "{subject} is not as an export of Flotsam's left it, so the project's own path \
                 does not replace it. Move it away, or give the place with --out"
            ));
        }
        if existing.permissions().readonly() {
            return refuse(format!("{subject} is read-only"));
        }
        OpenOptions::new().append(true).open(&real).map_err(|error| cannot_write(path, &error))?;
        Ok(real)
    }

    /// Checks `path`, makes its folder and tries that out, so that no work goes into a file that cannot be
    /// written.
    pub fn prepare(&self, path: &Path, kind: Kind) -> Result<(), Diagnostic> {
        if is_stream(path) {
            return self.check(path, kind).map(drop);
        }
        let real = self.check(path, kind)?;
        // Only the file system knows which names it takes.
        real.symlink_metadata()
            .map(drop)
            .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
            .map_err(|error| cannot_write(path, &error))?;
        self.start(path, kind).map(drop)
    }

    /// An empty draft, to be written bit by bit.
    pub fn start(&self, path: &Path, kind: Kind) -> Result<(Draft, File), Diagnostic> {
        let real = self.check(path, kind)?;
        Draft::start(self.clone(), path, real, kind).map_err(|error| cannot_write(path, &error))
    }

    /// A whole draft, which has not replaced anything yet.
    pub fn draft(
        &self,
        path: &Path,
        kind: Kind,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<Draft, Diagnostic> {
        let (draft, file) = self.start(path, kind)?;
        let mut out = BufWriter::with_capacity(WRITE_BUFFER_BYTES, file);
        write(&mut out).and_then(|()| out.flush()).map_err(|error| cannot_write(path, &error))?;
        Ok(draft)
    }

    pub fn write(&self, path: &Path, kind: Kind, bytes: &[u8]) -> Result<(), Diagnostic> {
        self.draft(path, kind, |out| out.write_all(bytes))?.finish()
    }

    /// The copy is no more open to others than the `source` is.
    pub fn copy(&self, source: &Path, path: &Path) -> Result<(), Diagnostic> {
        let (draft, mut file) = self.start(path, Kind::Copy)?;
        let mut copy = || {
            let mut original = File::open(source)?;
            file.set_permissions(writable(original.metadata()?.permissions()))?;
            io::copy(&mut original, &mut file)
        };
        copy().map_err(|error| {
            Diagnostic::error(format!("cannot copy {}: {error}", source.display())).in_file(Some(path), None)
        })?;
        drop(file);
        draft.finish()
    }
}

/// Lets the owner write.
#[cfg(unix)]
fn writable(permissions: fs::Permissions) -> fs::Permissions {
    use std::os::unix::fs::PermissionsExt;
    fs::Permissions::from_mode(permissions.mode() & 0o777 | 0o200)
}

#[cfg(not(unix))]
#[expect(clippy::permissions_set_readonly_false, reason = "only on Unix does that let everyone write")]
fn writable(mut permissions: fs::Permissions) -> fs::Permissions {
    permissions.set_readonly(false);
    permissions
}
