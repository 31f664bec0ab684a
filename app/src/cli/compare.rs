//! `flotsam compare`.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use clap::Args;
use flotsam_graph::{Diagnostic, Document, Label, Purpose, Role, Runner, Take};
use serde_json::{Value, json};

use super::arguments::Project;
use super::bake::{self, Each};
use super::job::Job;
use super::site::{INTERRUPTED, Site};
use super::terminal::Terminal;
use super::{Failure, Outcome};
use crate::gate::Kind;
use crate::probes::Table;
use crate::product::Product;
use crate::shot::Moment;
use crate::study::page::{self, Entry};
use crate::study::{Axis, Finding, Sweep};

const MOST_RUNS: usize = 64;
const PICTURES: i32 = 4;

#[derive(Args)]
#[command(group = clap::ArgGroup::new("runs").required(true).multiple(true))]
pub struct Rivals {
    /// A control or NODE.PARAM, and its values: NAME=A,B,C or NAME=FROM..TO:COUNT; repeatable
    #[arg(long, value_name = "NAME=VALUES", value_parser = Axis::parse, group = "runs")]
    vary: Vec<Axis>,
    /// Short for --vary method=…
    #[arg(long, value_name = "A,B,…", value_parser = |list: &str| Axis::of("method", list), group = "runs")]
    methods: Option<Axis>,
    /// Short for --vary cell=…
    #[arg(long, value_name = "A,B,…", value_parser = |list: &str| Axis::of("cell", list), group = "runs")]
    cells: Option<Axis>,
    /// A take to show as well, as it was baked; repeatable
    #[arg(long, value_name = "TAKE", group = "runs")]
    take: Vec<String>,
    /// The page to write
    #[arg(long, value_name = "FILE.html")]
    out: PathBuf,
}

/// Its title, its project, and the take if it is one.
type Run = (String, Document, Option<Take>);

fn runs(site: &Site, base: &Document, rivals: &Rivals) -> Result<Vec<Run>, Diagnostic> {
    let sweep =
        Sweep::new(rivals.methods.iter().chain(&rivals.vary).chain(&rivals.cells).cloned().collect())?;
    if sweep.count() + rivals.take.len() > MOST_RUNS {
        return Err(Diagnostic::error(format!(
            "a page has at most {MOST_RUNS} runs. `flotsam wedge` takes more"
        )));
    }
    let mut runs = Vec::new();
    for title in &rivals.take {
        let takes = site
            .cache
            .takes()
            .ok_or(Diagnostic::error("takes are in the cache, so --take does not go with --no-cache"))?;
        let take = takes.find(title)?;
        runs.push((format!("take {}", take.title()), takes.document(&take, &site.registry)?, Some(take)));
    }
    // One take alone is compared with the project as it is now.
    if !sweep.axes.is_empty() || runs.len() == 1 {
        let title = |variant| {
            Some(sweep.captions(variant).join(", ")).filter(|own| !own.is_empty()).unwrap_or("now".into())
        };
        runs.extend(
            sweep
                .documents(base, &site.registry)?
                .into_iter()
                .enumerate()
                .map(|(variant, own)| (title(variant), own, None)),
        );
    }
    Ok(runs)
}

fn fill(
    entry: &mut Entry,
    (site, project): (&Arc<Site>, &Project),
    (_, document, take): Run,
    terminal: &mut Terminal,
) -> Result<(), Failure> {
    let frames = project.options.frames.or(take.as_ref().map(|own| own.frames().into_inner()));
    let mut job = Job::new(site, document, (frames, project.node.as_deref()), terminal)?;
    if let Some(take) = &take {
        if take.shared_with(&job.program) < take.frames().count() {
            let why = format!(
                "a file that it was baked from has changed, and it has no copy. `flotsam cache pin {}` names the file",
                take.id
            );
            return Err(Diagnostic::error(why).into());
        }
        job.runner = Runner::new(Arc::new(site.cache.of_take(take, 0)));
    }
    let simulations = job.simulations()?;
    let (first, last) = job.frames.clone().into_inner();
    let mut shown: Vec<i32> = (1..=PICTURES).map(|part| first + (last - first) * part / PICTURES).collect();
    shown.dedup();
    let mut stills = job.stills(shown, terminal);
    let mut table =
        Table::new(job.program.plan(), job.outputs(Role::Probe, &simulations), job.frames.clone());
    let mut losses = Each(job.frames.clone(), |moment: &mut Moment| {
        let ledgers =
            moment.frames()?.into_iter().filter_map(|frame| flotsam_nodes::litres(&frame, moment.cancel));
        let (held, lost) =
            ledgers.fold((0.0, 0.0), |(held, lost), [.., own, less]| (held + own, lost + less));
        let time = moment.program.plan().timeline.time(moment.frame);
        // After a fault of the GPU's, the frames come again.
        entry.losses.truncate(entry.losses.partition_point(|(earlier, _)| *earlier < time));
        entry.losses.extend((held + lost > 0.0).then(|| (time, (100.0 * lost / (held + lost)) as f32)));
        Ok(())
    });
    let mut products: Vec<&mut dyn Product> = vec![&mut table, &mut losses];
    products.extend(stills.as_mut().map(|own| own as &mut dyn Product));
    let found = match &take {
        Some(take) => bake::follow(&mut job, (Purpose::Play, "reading"), products, terminal)
            .map(|own| Finding { seconds: take.seconds.filter(|_| *take.frames().end() == last), ..own }),
        // Drawing beside the solver would slow it down, so it is timed alone first.
        None if site.cache.takes().is_some() => bake::bake(&mut job, Label::default(), Vec::new(), terminal)
            .and_then(|(own, _)| {
                job.produce((Purpose::Play, "reading"), &mut products, terminal).map(|_| own)
            }),
        None => bake::follow(&mut job, (Purpose::Play, "simulating"), products, terminal),
    };
    entry.pictures = stills.map_or_else(Vec::new, |stills| stills.pictures);
    entry.finding.readings = table.readings();
    entry.finding = Finding { readings: std::mem::take(&mut entry.finding.readings), ..found? };
    Ok(())
}

pub(super) fn run(project: &Project, rivals: &Rivals, terminal: &mut Terminal) -> Result<Outcome, Failure> {
    let (site, base) = Site::open(&project.path, &project.options)?;
    let runs = runs(&site, &base, rivals)?;
    let mut entries = Vec::new();
    let mut gate = site.gate.clone();
    for (_, document, _) in runs.iter().filter(|(.., take)| take.is_none()) {
        gate = gate.sparing(Job::plan(document, &site, terminal)?.1);
    }
    gate.prepare(&rivals.out, Kind::Page)?;
    for run in runs {
        terminal.note(&run.0);
        let (finding, warnings, pictures, losses) = Default::default();
        let mut entry = Entry { title: run.0.clone(), finding, warnings, pictures, losses };
        terminal.take_recent();
        match fill(&mut entry, (&site, project), run, terminal) {
            Err(failure) if INTERRUPTED.load(Ordering::Relaxed) => return Err(failure),
            // That a method fails on a scene is what the page is there to show.
            Err(Failure(errors)) => {
                entry.finding.error = errors.first().map(|own| own.clone().brief().to_string())
            }
            Ok(()) => {}
        }
        entry.warnings = terminal.take_recent().into_iter().map(|own| own.brief().to_string()).collect();
        entry
            .finding
            .error
            .iter()
            .for_each(|why| terminal.say(Diagnostic::warning(format!("{} failed: {why}", entry.title))));
        entries.push(entry);
    }
    gate.write(&rivals.out, Kind::Page, page::write(&site.title(), &entries).as_bytes())?;
    if entries.iter().all(|own| own.finding.error.is_some()) {
        return Err(Diagnostic::error("every run failed").in_file(Some(&rivals.out), None).into());
    }
    let describe = |entry: &Entry| {
        let Finding { error, state_hash, particles, seconds, readings } = &entry.finding;
        let last = |name: &String| (name.clone(), json!(readings.series(name).last().map(|own| own.1)));
        json!({
            "title": entry.title,
            "failure": error,
            "state_hash": state_hash,
            "particles": particles,
            "solver_seconds": seconds,
            "volume_lost": entry.loss().map(|[last, _]| last / 100.0),
            "probes": readings.names.iter().map(last).collect::<serde_json::Map<_, _>>(),
        })
    };
    Ok(Outcome {
        text: format!("Wrote {}", rivals.out.display()),
        json: json!({ "file": rivals.out.to_string_lossy(), "runs": entries.iter().map(describe).collect::<Value>() }),
    })
}
