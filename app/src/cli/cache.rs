//! `flotsam cache`.

use std::path::Path;
use std::time::Duration;

use clap::{Args, Subcommand};
use flotsam_graph::{Diagnostic, Inventory, PruneOptions, Pruned, Selection, Take, Takes};
use flotsam_jobs::{INTERRUPT, Listener, machine, units};
use serde_json::{Value, json};

use super::arguments::MEGABYTE;
use super::terminal::Terminal;
use super::{Failure, Outcome, consent};

#[derive(Subcommand)]
pub enum CacheCommand {
    /// Show the takes and the space that the cache uses; the default
    List,
    /// Read every file, or those of some takes, and name what is damaged or missing
    Verify {
        #[arg(value_name = "TAKE")]
        takes: Vec<String>,
    },
    /// Remove the scratch and the takes with no name or pin, or only some takes
    Prune(PruneArgs),
    /// Keep a take from being pruned
    Pin { take: String },
    /// Let a take be pruned again
    Unpin { take: String },
    /// Give a take a name, or with "" none
    Name { take: String, name: String },
}

#[derive(Args)]
pub struct PruneArgs {
    #[arg(value_name = "TAKE", conflicts_with = "scratch")]
    takes: Vec<String>,
    /// Remove only what nobody baked
    #[arg(long)]
    scratch: bool,
    /// Remove only what is older than this
    #[arg(long, value_name = "DAYS", value_parser = days)]
    older_than: Option<Duration>,
    /// Keep the newest takes that fit in this, named and pinned ones included
    #[arg(long, value_name = "MB", conflicts_with = "scratch")]
    keep: Option<u32>,
    /// Say what would go, and remove nothing
    #[arg(long)]
    dry_run: bool,
    /// Delete bakes without asking
    #[arg(long, short)]
    yes: bool,
}

fn days(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse::<f64>().ok().and_then(|days| Duration::try_from_secs_f64(86_400.0 * days).ok());
    seconds.ok_or("expected a number of days, 0 or more")
}

pub(super) fn run(
    folder: &Path,
    command: Option<&CacheCommand>,
    terminal: &mut Terminal,
) -> Result<Outcome, Failure> {
    if folder.is_file() {
        return Err(Diagnostic::error("this is a file; a cache is a folder")
            .in_file(Some(folder), None)
            .into());
    }
    let takes = Takes::new(machine::open_cache(folder));
    let mut label = |title: &str, name: Option<&str>, is_pinned: Option<bool>| {
        let (take, warnings) = takes.label(title, name, is_pinned, &flotsam_nodes::registry())?;
        for warning in warnings {
            terminal.diagnostic(warning);
        }
        let called =
            if take.name.is_empty() { "has no name".to_owned() } else { format!("is called {}", take.name) };
        let state = if take.is_pinned { "pinned" } else { "not pinned" };
        Ok(Outcome {
            text: format!("Take {} {called}, and is {state}", take.id),
            json: json!({ "take": describe(&takes, &mut takes.inventory(), &take) }),
        })
    };
    match command.unwrap_or(&CacheCommand::List) {
        CacheCommand::Pin { take } => label(&takes.find(take)?.id, None, Some(true)),
        CacheCommand::Unpin { take } => label(&takes.find(take)?.id, None, Some(false)),
        CacheCommand::Name { take, name } => label(&takes.find(take)?.id, Some(name), None),
        CacheCommand::List => Ok(list(&takes, terminal)),
        CacheCommand::Verify { takes: titles } => verify(&takes, &takes.find_each(titles)?, terminal),
        CacheCommand::Prune(args) => Ok(prune(&takes, args, terminal)?),
    }
}

fn prune(takes: &Takes, args: &PruneArgs, terminal: &mut Terminal) -> Result<Outcome, Diagnostic> {
    let chosen = takes.find_each(&args.takes)?;
    if let Some(take) = chosen.iter().find(|take| take.is_pinned || takes.is_busy(take)) {
        let why = if take.is_pinned { "is pinned. Unpin it first" } else { "is being baked" };
        return Err(Diagnostic::error(format!("the take `{}` {why}", take.title())));
    }
    let mut pruning = PruneOptions {
        scratch: chosen.is_empty(),
        older_than: args.older_than,
        room: args.keep.map(|megabytes| u64::from(megabytes) * MEGABYTE),
        is_dry_run: args.dry_run,
        ..PruneOptions::default()
    };
    let is_bare = args.older_than.is_none() && args.keep.is_none();
    pruning.takes = match &chosen[..] {
        [_, ..] => Selection::These(chosen.into_iter().map(|take| take.id).collect()),
        [] if args.scratch => Selection::None,
        [] if is_bare && !args.yes && !args.dry_run => agreed_takes(takes, terminal)?,
        [] => Selection::Unnamed,
    };
    let Pruned { takes: gone, files, bytes, .. } = takes.prune(&pruning)?;
    let verb = if args.dry_run { "Would remove" } else { "Removed" };
    let lines: String = gone.iter().map(|take| format!("{verb} take {}\n", take.title())).collect();
    let ids: Value = gone.iter().map(|take| &*take.id).collect();
    Ok(Outcome {
        text: format!("{lines}{verb} {files} files, {}", units::bytes(bytes)),
        json: json!({ "takes": ids, "files": files, "bytes": bytes }),
    })
}

/// The takes with no name or pin, if the user has seen them and agrees that they go.
fn agreed_takes(takes: &Takes, terminal: &mut Terminal) -> Result<Selection, Diagnostic> {
    let dry_run = PruneOptions { takes: Selection::Unnamed, is_dry_run: true, ..PruneOptions::default() };
    let found = takes.prune(&dry_run)?;
    if found.takes.is_empty() {
        return Ok(Selection::None);
    }
    let line = |take: &Take| {
        format!(
            "  {}  frames {}..{}  {}\n",
            take.id,
            take.frames().start(),
            take.frames().end(),
            take.project
        )
    };
    let lines: String = found.takes.iter().map(line).collect();
    let size = units::bytes(found.bytes);
    let answer =
        consent::ask(&format!("These takes have no name or pin:\n{lines}Delete their bakes, {size} in all?"));
    if answer.is_none() {
        let count = found.takes.len();
        terminal.diagnostic(Diagnostic::warning(format!(
            "no bake is deleted unasked. To delete the takes with no name or pin ({count}, {size}), add --yes"
        )));
    }
    Ok(match answer {
        Some(true) => Selection::These(found.takes.into_iter().map(|take| take.id).collect()),
        _ => Selection::None,
    })
}

fn describe(takes: &Takes, inventory: &mut Inventory, take: &Take) -> Value {
    let contents = inventory.contents(take);
    json!({
        "id": take.id,
        "name": take.name,
        "pinned": take.is_pinned,
        "baking": takes.is_busy(take),
        "project": take.project,
        "first_frame": take.frames().start(),
        "last_frame": take.frames().end(),
        "frames_on_disk": contents.frames_on_disk,
        "bytes": contents.bytes,
        "age_seconds": age_seconds(take),
    })
}

fn age_seconds(take: &Take) -> u64 {
    take.made().elapsed().unwrap_or_default().as_secs()
}

fn row(takes: &Takes, inventory: &mut Inventory, take: &Take) -> [String; 7] {
    let contents = inventory.contents(take);
    let mut frames = format!("{}..{}", take.frames().start(), take.frames().end());
    if contents.frames_on_disk < take.frames().count() {
        frames += &format!(" ({} there)", contents.frames_on_disk);
    }
    let states = [take.is_pinned.then_some("pinned"), takes.is_busy(take).then_some("baking")];
    [
        take.id.clone(),
        take.name.clone(),
        states.into_iter().flatten().collect::<Vec<_>>().join(" "),
        frames,
        units::bytes(contents.bytes),
        units::duration(age_seconds(take) as f64),
        take.project.clone(),
    ]
}

fn list(takes: &Takes, terminal: &mut Terminal) -> Outcome {
    let (all, damaged) = takes.list();
    let usage = takes.usage();
    for warning in damaged {
        terminal.diagnostic(warning);
    }
    let mut inventory = takes.inventory();
    let described: Vec<Value> = all.iter().map(|take| describe(takes, &mut inventory, take)).collect();
    let heading = ["Take", "Name", "", "Frames", "Size", "Age", "Project"].map(String::from);
    let mut rows: Vec<_> = all.iter().map(|take| row(takes, &mut inventory, take)).collect();
    if !rows.is_empty() {
        rows.insert(0, heading);
    }
    let widths: [usize; 7] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; 7]| {
        row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>()
    };
    let table: String = rows.iter().map(|row| line(row).trim_end().to_owned() + "\n").collect();
    let [baked, scratch, packs] = [usage.baked, usage.scratch, usage.packs].map(units::bytes);
    Outcome {
        text: format!(
            "{table}{}: {baked} baked\n{}: {scratch} of scratch, {packs} of opened packs",
            takes.path().display(),
            takes.folders().scratch.display()
        ),
        json: json!({
            "folder": takes.path().to_string_lossy(),
            "scratch_folder": takes.folders().scratch.to_string_lossy(),
            "takes": described,
            "baked_bytes": usage.baked,
            "scratch_bytes": usage.scratch,
            "pack_bytes": usage.packs,
        }),
    }
}

fn verify(takes: &Takes, chosen: &[Take], terminal: &mut Terminal) -> Result<Outcome, Failure> {
    let verified = takes.verify(chosen, INTERRUPT.flag())?;
    let files = verified.files;
    let (mut errors, warnings): (Vec<_>, Vec<_>) =
        verified.findings.into_iter().partition(Diagnostic::is_error);
    for warning in warnings {
        terminal.diagnostic(warning);
    }
    if !errors.is_empty() {
        errors.push(Diagnostic::error("the cache is not whole. A bake makes lost frames again"));
        return Err(Failure(errors));
    }
    Ok(Outcome { text: format!("All {files} files are whole"), json: json!({ "files": files }) })
}
