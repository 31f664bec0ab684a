//! `flotsam cache`.

use std::path::Path;
use std::time::Duration;

use clap::Subcommand;
use flotsam_graph::{Diagnostic, Pruning, Take, Takes};
use serde_json::{Value, json};

use super::site::INTERRUPTED;
use super::terminal::Terminal;
use super::{Failure, Outcome};
use crate::units;

#[derive(Subcommand)]
pub enum Chore {
    /// Show the takes and the space that the cache uses; the default
    List,
    /// Read every file, or those of some takes, and name the damaged ones
    Verify {
        #[arg(value_name = "TAKE")]
        takes: Vec<String>,
    },
    /// Remove all that is not pinned or being baked, or only some takes
    Prune {
        #[arg(value_name = "TAKE", conflicts_with = "scratch")]
        takes: Vec<String>,
        /// Remove only what nobody baked
        #[arg(long)]
        scratch: bool,
        /// Remove only what is older than this
        #[arg(long, value_name = "DAYS", value_parser = days)]
        older_than: Option<Duration>,
        /// Keep the newest takes that fit in this, pinned ones included
        #[arg(long, value_name = "MB", conflicts_with = "scratch")]
        keep: Option<u32>,
        /// Say what would go, and remove nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Keep a take from being pruned
    Pin { take: String },
    /// Let a take be pruned again
    Unpin { take: String },
    /// Give a take a name, or with "" none
    Name { take: String, name: String },
}

fn days(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse::<f64>().ok().and_then(|days| Duration::try_from_secs_f64(86_400.0 * days).ok());
    seconds.ok_or("expected a number of days, 0 or more")
}

pub(super) fn run(folder: &Path, chore: Option<&Chore>, terminal: &mut Terminal) -> Result<Outcome, Failure> {
    if folder.is_file() {
        return Err(Diagnostic::error("this is a file; a cache is a folder")
            .in_file(Some(folder), None)
            .into());
    }
    let takes = Takes::at(folder);
    let label = |title: &str, change| {
        let take = takes.label(&takes.find(title)?.id, change, &flotsam_nodes::registry())?;
        let state = if take.is_pinned { "pinned" } else { "not pinned" };
        Ok(Outcome {
            text: format!("Take {} is {state}", take.title()),
            json: json!({ "take": describe(&takes, &take) }),
        })
    };
    let find =
        |titles: &[String]| titles.iter().map(|title| takes.find(title)).collect::<Result<Vec<_>, _>>();
    match chore.unwrap_or(&Chore::List) {
        Chore::List => Ok(list(&takes, terminal)),
        Chore::Verify { takes: titles } => verify(&takes, find(titles)?, terminal),
        Chore::Prune { takes: titles, scratch, older_than, keep, dry_run } => {
            let (named, mut wish) = (find(titles)?, Pruning::default());
            if let Some(take) = named.iter().find(|take| take.is_pinned || takes.is_busy(take)) {
                let why = if take.is_pinned { "is pinned. Unpin it first" } else { "is being baked" };
                return Err(Diagnostic::error(format!("the take `{}` {why}", take.title())).into());
            }
            (wish.only, wish.room) =
                (named.into_iter().map(|take| take.id).collect(), keep.map(|own| u64::from(own) * 1_000_000));
            (wish.spares_takes, wish.older_than, wish.is_dry_run) = (*scratch, *older_than, *dry_run);
            let pruned = takes.prune(&wish)?;
            let verb = if *dry_run { "Would remove" } else { "Removed" };
            let lines: String =
                pruned.takes.iter().map(|take| format!("{verb} take {}\n", take.title())).collect();
            Ok(Outcome {
                text: format!("{lines}{verb} {} files, {}", pruned.files, units::bytes(pruned.bytes)),
                json: json!({ "takes": pruned.takes.iter().map(|take| &*take.id).collect::<Value>(), "files": pruned.files, "bytes": pruned.bytes }),
            })
        }
        Chore::Pin { take } => label(take, (None, Some(true))),
        Chore::Unpin { take } => label(take, (None, Some(false))),
        Chore::Name { take, name } => label(take, (Some(name), None)),
    }
}

fn describe(takes: &Takes, take: &Take) -> Value {
    let (present, bytes) = takes.measure(take);
    json!({
        "id": take.id,
        "name": take.name,
        "pinned": take.is_pinned,
        "baking": takes.is_busy(take),
        "project": take.project,
        "first_frame": take.frames().start(),
        "last_frame": take.frames().end(),
        "frames_on_disk": present,
        "bytes": bytes,
        "age_seconds": take.made().elapsed().unwrap_or_default().as_secs(),
    })
}

fn list(takes: &Takes, terminal: &mut Terminal) -> Outcome {
    let ((all, damaged), usage) = (takes.list(), takes.usage());
    damaged.into_iter().for_each(|warning| terminal.say(warning));
    let described: Vec<Value> = all.iter().map(|take| describe(takes, take)).collect();
    let row = |(take, own): (&Take, &Value)| {
        let number = |name: &str| own[name].as_u64().unwrap_or(0);
        let (frames, present) = (take.frames(), number("frames_on_disk") as usize);
        let part =
            if present < frames.clone().count() { format!(" ({present} there)") } else { String::new() };
        let state = [(take.is_pinned, "pinned"), (own["baking"] == true, "baking")]
            .map(|(is, word)| if is { word } else { "" });
        let (size, age) = (units::bytes(number("bytes")), units::duration(number("age_seconds") as f64));
        let frames = format!("{}..{}{part}", frames.start(), frames.end());
        [
            take.id.clone(),
            take.name.clone(),
            state.join(" ").trim().to_owned(),
            frames,
            size,
            age,
            take.project.clone(),
        ]
    };
    let heading = ["Take", "Name", "", "Frames", "Size", "Age", "Project"].map(String::from);
    let rows: Vec<_> = [heading]
        .into_iter()
        .filter(|_| !all.is_empty())
        .chain(all.iter().zip(&described).map(row))
        .collect();
    let widths: [usize; 7] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; 7]| {
        row.iter().zip(widths).map(|(own, width)| format!("{own:width$}  ")).collect::<String>()
    };
    let table: String = rows.iter().map(|row| line(row).trim_end().to_owned() + "\n").collect();
    let [baked, scratch, packs] = [usage.baked, usage.scratch, usage.packs].map(units::bytes);
    Outcome {
        text: format!(
            "{table}{}: {baked} baked, {scratch} of scratch, {packs} of opened packs",
            takes.path().display()
        ),
        json: json!({
            "folder": takes.path().to_string_lossy(),
            "takes": described,
            "baked_bytes": usage.baked,
            "scratch_bytes": usage.scratch,
            "pack_bytes": usage.packs,
        }),
    }
}

fn verify(takes: &Takes, named: Vec<Take>, terminal: &mut Terminal) -> Result<Outcome, Failure> {
    let ((files, mut damaged), (all, unread)) = (takes.verify(&named, &INTERRUPTED)?, takes.list());
    for take in if named.is_empty() { &all } else { &named } {
        let missing = take.frames().count() - takes.measure(take).0;
        if missing > 0 && !takes.is_busy(take) {
            terminal.say(Diagnostic::warning(format!(
                "the take `{}` lacks {missing} of its frames",
                take.title()
            )));
        }
    }
    let unread = unread.iter().filter(|_| named.is_empty());
    damaged.extend(unread.map(|own| Diagnostic::error(own.message()).in_file(own.file(), None)));
    if !damaged.is_empty() {
        damaged.push(Diagnostic::error(format!(
            "{} of {files} files are damaged. The next bake makes those frames again",
            damaged.len()
        )));
        return Err(Failure(damaged));
    }
    Ok(Outcome { text: format!("All {files} files are whole"), json: json!({ "files": files }) })
}
