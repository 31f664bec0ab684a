//! `flotsam pack`.

use std::path::{Path, PathBuf};

use flotsam_graph::{Bundle, Diagnostic, Label, Unpacked};
use serde_json::json;

use super::arguments::Project;
use super::job::Job;
use super::site::{INTERRUPTED, Site};
use super::terminal::Terminal;
use super::{Failure, Outcome, bake};
use crate::{outputs, units};

pub(super) fn run(
    project: &Project,
    out: Option<&Path>,
    with_bake: bool,
    terminal: &mut Terminal,
) -> Result<Outcome, Failure> {
    let path: PathBuf = out.map_or_else(|| project.path.with_extension("zip"), Path::to_owned);
    if !Unpacked::is_pack(&path) {
        return Err(Diagnostic::error("a pack's name must end in .zip").in_file(Some(&path), None).into());
    }
    let (site, document) = Site::open(&project.path, &project.options)?;
    let (mut bundle, mut frames) = (Bundle::of(&document, &site.registry)?, 0);
    let inputs: Vec<PathBuf> = bundle.sources().map(Path::to_owned).chain([project.path.clone()]).collect();
    outputs::prepare(&path, &inputs)?;
    if !with_bake {
        if project.options.frames.is_some() || project.node.is_some() {
            terminal.say(Diagnostic::warning("--frames and --node have no effect without --bake"));
        }
        Job::plan(&document, &site, terminal)?;
    } else if site.cache.takes().is_none() {
        return Err(Diagnostic::error(
            "a bake is packed from the cache, so --bake does not go with --no-cache",
        )
        .into());
    } else {
        let mut job = Job::new(&site, document, (project.options.frames, project.node.as_deref()), terminal)?;
        let (simulations, wanted) = (job.simulations()?, job.frames.clone().count());
        // Any maker's bake will do, as it does for playing.
        let held = job.program.held_of(&simulations, &site.cache, job.frames.clone());
        let is_whole =
            |frame: i32| simulations.iter().all(|&own| job.program.cached(&site.cache, own, frame).is_some());
        if held.iter().any(|own| *own != Some(flotsam_graph::Held::Baked))
            || !job.frames.clone().all(is_whole)
        {
            bake::bake(&mut job, Label::default(), Vec::new(), terminal)?;
        }
        bundle.add_bake(&job.program, &site.cache, job.frames.clone());
        frames = wanted;
    }
    bundle.warnings.iter().for_each(|warning| terminal.say(warning.clone()));
    bundle.write_pack(&path, &INTERRUPTED)?;
    let files: Vec<&str> = bundle.names().filter(|name| !name.starts_with("baked/")).collect();
    let bytes = path.metadata().map_or(0, |own| own.len());
    let lines: String = files.iter().map(|name| format!("  {name}\n")).collect();
    let baked = if with_bake { format!("  and {frames} baked frames\n") } else { String::new() };
    Ok(Outcome {
        text: format!("Wrote {}, {}\n{lines}{baked}", path.display(), units::bytes(bytes)),
        json: json!({ "file": path.to_string_lossy(), "files": files, "frames": frames, "bytes": bytes }),
    })
}
