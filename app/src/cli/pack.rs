//! `flotsam pack`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use flotsam_graph::{Bundle, Diagnostic, Document, Label, Retention, Unpacked};
use serde_json::json;

use super::arguments::Project;
use super::job::Job;
use super::signals::INTERRUPTED;
use super::site::Site;
use super::terminal::Terminal;
use super::{Failure, Outcome, bake, consent};
use crate::gate::Kind;
use crate::{packing, units};

#[derive(Args)]
pub struct Wish {
    /// Where to write [default: beside the project]
    #[arg(long, value_name = "FILE.zip")]
    out: Option<PathBuf>,
    /// Pack its bake too, and first bake what that lacks
    #[arg(long)]
    bake: bool,
    /// Take the files from outside the project's folder too, without asking
    #[arg(long)]
    include_outside: bool,
}

pub(super) fn run(project: &Project, wish: &Wish, terminal: &mut Terminal) -> Result<Outcome, Failure> {
    let path = wish.out.clone().unwrap_or_else(|| project.path.with_extension("zip"));
    let (site, document) = Site::open(&project.path, &project.options)?;
    let gate = site.gate.clone().sparing(Job::plan(&document, &site, terminal)?.1);
    gate.check(&path, Kind::Pack)?;
    if wish.out.is_none() && (path.is_symlink() || (path.exists() && !Unpacked::holds_a_project(&path))) {
        let why = "this is not a pack, so it is not overwritten. Say where to write with --out";
        return Err(Diagnostic::error(why).in_file(Some(&path), None).into());
    }
    let mut bundle = Bundle::of(&document, &site.registry);
    let outside = bundle.outside();
    if !outside.is_empty() && !wish.include_outside {
        ask_for(&outside, &project.path)?;
    }
    gate.prepare(&path, Kind::Pack)?;
    let mut frames = 0;
    if wish.bake {
        frames = add_bake(&mut bundle, &site, document, project, terminal)?;
    } else if project.options.frames.is_some() || project.node.is_some() {
        terminal.say(Diagnostic::warning("--frames and --node have no effect without --bake"));
    }
    bundle.warnings.iter().for_each(|warning| terminal.say(warning.clone()));
    packing::write(&bundle, &path, &gate, &INTERRUPTED)?;

    let names = bundle.entries().map(|(name, _)| name);
    let files: Vec<&str> = names.filter(|name| !Path::new(name).starts_with(Bundle::BAKE)).collect();
    let bytes = path.metadata().map_or(0, |about| about.len());
    let mut text = format!("Wrote {}, {}\n", path.display(), units::bytes(bytes));
    text.extend(files.iter().map(|name| format!("  {name}\n")));
    text.extend(wish.bake.then(|| format!("  and {frames} baked frames\n")));
    if !outside.is_empty() {
        text += &format!("From outside the project's folder:\n{}", packing::list(&outside));
    }
    let outside: Vec<_> = outside.iter().map(|file| file.to_string_lossy()).collect();
    let file = path.to_string_lossy();
    Ok(Outcome {
        text,
        json: json!({ "file": file, "files": files, "outside": outside, "frames": frames, "bytes": bytes }),
    })
}

/// Fails unless the user agrees to pack these.
fn ask_for(outside: &[PathBuf], project: &Path) -> Result<(), Diagnostic> {
    let listed = format!("the project names files outside its folder:\n{}", packing::list(outside));
    let why = match consent::ask(&format!("{}: {listed}Put them into the pack?", project.display())) {
        Some(true) => return Ok(()),
        Some(false) => "nothing is packed".to_owned(),
        None => format!("{listed}If they may go into the pack, add --include-outside"),
    };
    Err(Diagnostic::error(why).in_file(Some(project), None))
}

/// Returns the number of frames.
fn add_bake(
    bundle: &mut Bundle,
    site: &Arc<Site>,
    document: Document,
    project: &Project,
    terminal: &mut Terminal,
) -> Result<usize, Failure> {
    if site.cache.takes().is_none() {
        let why = "a bake is packed from the cache, so --bake does not go with --no-cache";
        return Err(Diagnostic::error(why).into());
    }
    let mut job = Job::new(site, document, (project.options.frames, project.node.as_deref()), terminal)?;
    let simulations = job.simulations()?;
    // Any maker's bake will do, as it does for playing.
    let held = job.program.retention_of(&simulations, &site.cache, job.frames.clone());
    let is_whole =
        |frame: i32| simulations.iter().all(|&task| job.program.cached(&site.cache, task, frame).is_some());
    if held.iter().any(|frame| *frame != Some(Retention::Baked)) || !job.frames.clone().all(is_whole) {
        bake::bake(&mut job, Label::default(), Vec::new(), terminal)?;
    }
    bundle.add_bake(&job.program, &site.cache, job.frames.clone());
    Ok(job.frames.count())
}
