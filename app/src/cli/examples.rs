//! `flotsam examples`.

use std::path::Path;

use flotsam_graph::{Diagnostic, Files, Registry};
use flotsam_jobs::gate::{Gate, Kind};
use serde_json::json;

use super::{Failure, Outcome};

pub(super) fn run(folder: &Path) -> Result<Outcome, Failure> {
    let registry = flotsam_nodes::registry();
    let place = |inside: std::path::PathBuf| {
        Some((folder.join(inside.strip_prefix(Registry::BUILT_IN).ok()?), registry.built_in(&inside)?))
    };
    let files: Vec<_> = registry.files().filter_map(place).collect();
    let gate = Gate::default();
    for (path, bytes) in &files {
        if !path.exists() {
            gate.check(path, Kind::Copy)?;
        } else if Files::read(path).ok().as_deref() != Some(bytes) {
            let message =
                "this differs from the example of its name, so nothing is written. Name another folder";
            return Err(Diagnostic::error(message).in_file(Some(path), None).into());
        }
    }
    let mut missing = files.iter().filter(|(path, _)| !path.exists());
    missing.try_for_each(|(path, bytes)| gate.write(path, Kind::Copy, bytes))?;
    Ok(Outcome {
        text: format!("Wrote {} files. Try: flotsam {}", files.len(), folder.join("duck.ron").display()),
        json: json!({ "files": files.iter().map(|(path, _)| path.to_string_lossy()).collect::<Vec<_>>() }),
    })
}
