//! Reads the files that tasks name, since their bytes are part of the keys.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use super::plan::Task;
use crate::diagnostic::Diagnostic;
use crate::document::Document;
use crate::filesystem::{MAX_INPUT_BYTES, read_limited};
use crate::input_file::File;
use crate::key::Key;
use crate::param::Kind;
use crate::registry::Registry;
use crate::sequence::{Hashes, Sequence};
use crate::value::Value;

/// The files of the last compilation, kept so that an edit does not read them all again.
#[derive(Default)]
pub struct Files {
    read: HashMap<PathBuf, Arc<File>>,
    hashes: Hashes,
}

impl Files {
    /// The bytes of a file that a project could name, or why it could not.
    pub fn read(path: &Path) -> Result<Vec<u8>, Diagnostic> {
        read_limited(path, MAX_INPUT_BYTES).map_err(|why| Diagnostic::error(why).in_file(Some(path), None))
    }

    /// Where the file that `file` calls `name` is. Exporters write paths of their own machines, so it may
    /// just be in the same folder.
    pub fn beside(file: &Path, name: &str) -> PathBuf {
        let folder = file.parent().unwrap_or(Path::new(""));
        let name = name.replace('\\', "/");
        let bare = folder.join(name.rsplit('/').next().unwrap_or_default());
        Some(folder.join(name)).filter(|written| written.is_file() || !bare.is_file()).unwrap_or(bare)
    }

    /// Gives each task its files, and returns all their paths.
    pub(super) fn attach(
        &mut self,
        document: &Document,
        registry: &Registry,
        tasks: &mut [Task],
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for task in tasks {
            for signal in task.signals.iter().filter(|signal| matches!(signal.spec.kind, Kind::Path(_))) {
                let file = match signal.at(0.0) {
                    Ok(Value::Text(written)) if !written.is_empty() && signal.spec.shift.is_some() => {
                        let shift =
                            task.signals.iter().find(|other| Some(other.spec.name) == signal.spec.shift);
                        let shift = shift.and_then(|shift| shift.number(0.0).ok()).unwrap_or(0.0) as i32;
                        paths.push(document.resolve(&written));
                        match Sequence::read(&paths[paths.len() - 1], shift, &mut self.hashes) {
                            Ok(sequence) => {
                                paths.extend(sequence.files().iter().map(|file| file.path.clone()));
                                task.sequences.push((signal.spec.name, Arc::new(sequence)));
                                continue;
                            }
                            Err(why) => Err(why),
                        }
                    }
                    Ok(Value::Text(written)) if !written.is_empty() => {
                        paths.push(document.resolve(&written));
                        self.current(&paths[paths.len() - 1], registry)
                    }
                    _ => Err("no file is chosen".to_owned()),
                };
                match file {
                    Ok(file) => {
                        let list = || {
                            task.descriptor
                                .companions
                                .map_or_else(Vec::new, |list| list(&file.path, &file.bytes))
                        };
                        for companion in file.companions.get_or_init(list) {
                            paths.push(Self::beside(&file.path, &companion.name));
                            task.companions.extend(
                                self.current(&paths[paths.len() - 1], registry)
                                    .map(|found| (companion.clone(), found)),
                            );
                        }
                        task.files.push((signal.spec.name, file));
                    }
                    Err(why) => diagnostics
                        .push(Diagnostic::error(why).on_node(&task.name).on_field(signal.spec.name)),
                }
            }
        }
        let named: std::collections::HashSet<&PathBuf> = paths.iter().collect();
        self.read.retain(|path, _| named.contains(path));
        self.hashes.retain(|path, _| named.contains(path));
        paths
    }

    fn current(&mut self, path: &Path, registry: &Registry) -> Result<Arc<File>, String> {
        let metadata = std::fs::metadata(path).ok();
        let built_in = registry.built_in(path);
        let modified = metadata.as_ref().and_then(|metadata| metadata.modified().ok());
        let unchanged = |file: &&Arc<File>| {
            file.modified == modified
                && (built_in.is_some()
                    || metadata.as_ref().is_some_and(|now| now.len() == file.bytes.len() as u64))
        };
        if let Some(file) = self.read.get(path).filter(unchanged) {
            return Ok(file.clone());
        }
        let bytes = built_in
            .map_or_else(|| read_limited(path, MAX_INPUT_BYTES), |bytes| Ok(bytes.to_vec()))
            .map_err(|why| format!("{}: {why}", path.display()))?;
        let file = Arc::new(File {
            path: path.to_owned(),
            hash: Key::of_file(&bytes),
            bytes,
            modified,
            companions: OnceLock::new(),
            clip: Mutex::default(),
        });
        self.read.insert(path.to_owned(), file.clone());
        Ok(file)
    }
}
