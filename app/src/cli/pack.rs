//! `flotsam pack`.

use std::path::{Path, PathBuf};

use clap::Args;
use flotsam_graph::{Bundle, Diagnostic, Unpacked};
use flotsam_jobs::gate::Kind;
use flotsam_jobs::{BakeOptions, INTERRUPT, Job, Listener, Project, Scope, packing, units};
use serde_json::json;

use super::arguments::ProjectArgs;
use super::terminal::Terminal;
use super::{Failure, Outcome, consent};

#[derive(Args)]
pub struct PackArgs {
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

pub(super) fn run(
    source: &ProjectArgs,
    args: &PackArgs,
    terminal: &mut Terminal,
) -> Result<Outcome, Failure> {
    let path = args.out.clone().unwrap_or_else(|| source.path.with_extension("zip"));
    let project = source.open()?;
    let (_, inputs) = project.compile(terminal)?;
    let gate = project.gate().clone().sparing(inputs);
    gate.check(&path, Kind::Pack)?;
    if args.out.is_none() && (path.is_symlink() || (path.exists() && !Unpacked::holds_a_project(&path))) {
        let why = "this is not a pack, so it is not overwritten. Say where to write with --out";
        return Err(Diagnostic::error(why).in_file(Some(&path), None).into());
    }
    let mut bundle = Bundle::of(project.document(), project.registry());
    let outside = bundle.outside();
    if !outside.is_empty() && !args.include_outside {
        ask_for(&outside, &source.path)?;
    }
    gate.prepare(&path, Kind::Pack)?;
    let mut frames = 0;
    if args.bake {
        frames = add_bake(&mut bundle, &project, &source.scope(), terminal)?;
    } else if source.options.frames.is_some() || source.node.is_some() {
        terminal.diagnostic(Diagnostic::warning("--frames and --node have no effect without --bake"));
    }
    for warning in &bundle.warnings {
        terminal.diagnostic(warning.clone());
    }
    packing::write(&bundle, &path, &gate, INTERRUPT.flag())?;

    let names = bundle.entries().map(|(name, _)| name);
    let files: Vec<&str> = names.filter(|name| !Path::new(name).starts_with(Bundle::BAKE)).collect();
    let bytes = path.metadata().map_or(0, |metadata| metadata.len());
    let mut text = format!("Wrote {}, {}\n", path.display(), units::bytes(bytes));
    text.extend(files.iter().map(|name| format!("  {name}\n")));
    if args.bake {
        text += &format!("  and {frames} baked frames\n");
    }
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

/// Fails unless the user agrees to pack the files from `outside` the project's folder.
fn ask_for(outside: &[PathBuf], project: &Path) -> Result<(), Diagnostic> {
    let listed = format!("the project names files outside its folder:\n{}", packing::list(outside));
    let why = match consent::ask(&format!("{}: {listed}Put them into the pack?", project.display())) {
        Some(true) => return Ok(()),
        Some(false) => "nothing is packed".to_owned(),
        None => format!("{listed}If they may go into the pack, add --include-outside"),
    };
    Err(Diagnostic::error(why).in_file(Some(project), None))
}

/// Bakes what the cache lacks, and adds the frames to `bundle`. Returns their number.
fn add_bake(
    bundle: &mut Bundle,
    project: &Project,
    scope: &Scope,
    terminal: &mut Terminal,
) -> Result<usize, Failure> {
    let cache = project.cache();
    if cache.takes().is_none() {
        let why = "a bake is packed from the cache, so --bake does not go with --no-cache";
        return Err(Diagnostic::error(why).into());
    }
    let mut job = Job::new(project, scope, terminal)?;
    let simulations = job.simulations()?;
    // Any maker's bake will do, as it does for playing.
    let is_readable =
        |frame: i32| simulations.iter().all(|&task| job.program().cached(cache, task, frame).is_some());
    if !(job.is_baked()? && job.frames().all(is_readable)) {
        job.bake(&BakeOptions::default(), terminal)?;
    }
    bundle.add_bake(job.program(), cache, job.frames());
    Ok(job.frames().count())
}
