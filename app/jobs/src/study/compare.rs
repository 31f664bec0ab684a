//! A comparison: a few variants and takes of a project, side by side on one page.

use std::path::Path;
use std::sync::Arc;

use flotsam_graph::{Diagnostic, Label, Purpose, Take};

use super::page::{self, ComparedRun};
use super::{RunResult, Sweep};
use crate::FrameContext;
use crate::gate::Kind;
use crate::listener::Recording;
use crate::product::{EachFrame, Product};
use crate::{Failure, Job, Listener, Progress, Project, Scope};

const MOST_RUNS: usize = 64;
/// How many frames of each run the page shows, evenly spaced up to the last.
const PICTURES: i32 = 4;

#[derive(Clone, Default)]
pub struct Comparison {
    pub sweep: Sweep,
    /// The names or ids of takes to show as they were baked. One take alone is compared with the project.
    pub takes: Vec<String>,
}

struct PlannedRun {
    title: String,
    project: Project,
    take: Option<Take>,
}

impl Comparison {
    /// Makes each run, and writes the page to `out`. A run that fails does not stop the others: its result
    /// has the error.
    pub fn run(
        &self,
        project: &Project,
        scope: &Scope,
        out: &Path,
        listener: &mut dyn Listener,
    ) -> Result<Vec<ComparedRun>, Failure> {
        let planned = self.plan(project)?;
        let mut gate = project.gate.clone();
        for variant in planned.iter().filter(|run| run.take.is_none()) {
            let (_, inputs) = variant.project.compile(listener)?;
            gate = gate.sparing(inputs);
        }
        gate.prepare(out, Kind::Page)?;

        let mut runs = Vec::new();
        for plan in planned {
            listener.progress(Progress::Variant { title: &plan.title });
            let mut run = ComparedRun { title: plan.title.clone(), ..ComparedRun::default() };
            let mut recording = Recording { diagnostics: Vec::new(), listener };
            match plan.measure(scope, &mut run, &mut recording) {
                Ok(()) => {}
                Err(failure) if project.cancel.is_set() => return Err(failure),
                // That a method fails on a scene is what the page is there to show.
                Err(failure) => run.result.error = failure.brief(),
            }
            run.warnings =
                recording.diagnostics.into_iter().map(|warning| warning.brief().to_string()).collect();
            if let Some(why) = &run.result.error {
                listener.diagnostic(Diagnostic::warning(format!("{} failed: {why}", run.title)));
            }
            runs.push(run);
        }
        gate.write(out, Kind::Page, page::write(&project.title(), &runs).as_bytes())?;
        Ok(runs)
    }

    fn plan(&self, base: &Project) -> Result<Vec<PlannedRun>, Diagnostic> {
        self.sweep.check()?;
        if self.sweep.count() + self.takes.len() > MOST_RUNS {
            return Err(Diagnostic::error(format!(
                "a page has at most {MOST_RUNS} runs. `flotsam wedge` takes more"
            )));
        }
        let mut runs = Vec::new();
        for title in &self.takes {
            let Some(takes) = base.cache.takes() else {
                return Err(Diagnostic::error(
                    "takes are in the cache, so --take does not go with --no-cache",
                ));
            };
            let take = takes.find(title)?;
            runs.push(PlannedRun {
                title: format!("take {}", take.title()),
                project: base.with_document(takes.document(&take, &base.registry)?),
                take: Some(take),
            });
        }
        if !self.sweep.axes.is_empty() || runs.len() <= 1 {
            for (index, project) in self.sweep.projects(base)?.into_iter().enumerate() {
                let captions = self.sweep.captions(index);
                let title = if captions.is_empty() { "now".to_owned() } else { captions.join(", ") };
                runs.push(PlannedRun { title, project, take: None });
            }
        }
        Ok(runs)
    }
}

impl PlannedRun {
    fn job(&self, scope: &Scope, listener: &mut dyn Listener) -> Result<Job, Failure> {
        let frames = scope.frames.clone().or(self.take.as_ref().map(Take::frames));
        let mut job = Job::new(&self.project, &Scope { frames, ..scope.clone() }, listener)?;
        if let Some(take) = &self.take {
            if take.shared_with(&job.program) < take.frames().count() {
                let why = format!(
                    "a file that it was baked from has changed, and it has no copy. \
                     `flotsam cache pin {}` names the file",
                    take.id
                );
                return Err(Diagnostic::error(why).into());
            }
            job.use_cache(Arc::new(self.project.cache.of_take(take, 0)));
        }
        Ok(job)
    }

    /// Fills in `run`, which keeps the frames before a failure.
    fn measure(
        &self,
        scope: &Scope,
        run: &mut ComparedRun,
        listener: &mut dyn Listener,
    ) -> Result<(), Failure> {
        let mut job = self.job(scope, listener)?;
        let mut table = job.probes_product()?;
        let (first, last) = job.frames().into_inner();
        let mut shown: Vec<i32> =
            (1..=PICTURES).map(|part| first + (last - first) * part / PICTURES).collect();
        shown.dedup();
        let mut stills = job.stills_product(shown, listener);
        let mut losses = EachFrame {
            frames: job.frames(),
            visit: |context: &mut FrameContext| record_loss(context, &mut run.losses),
        };
        let mut products: Vec<&mut dyn Product> = vec![&mut table, &mut losses];
        if let Some(stills) = &mut stills {
            products.push(stills);
        }
        let outcome = self.play(&mut job, products, listener);
        run.pictures = stills.map_or_else(Vec::new, |stills| stills.pictures);
        run.result = RunResult { readings: table.readings(), ..outcome.clone().unwrap_or_default() };
        Ok(outcome.map(drop)?)
    }

    fn play(
        &self,
        job: &mut Job,
        products: Vec<&mut dyn Product>,
        listener: &mut dyn Listener,
    ) -> Result<RunResult, Diagnostic> {
        if let Some(take) = &self.take {
            let result = job.summarise(Purpose::Play, "reading", products, listener)?;
            let seconds = take.seconds.filter(|_| take.frames().end() == job.frames.end());
            return Ok(RunResult { seconds, ..result });
        }
        if self.project.cache.takes().is_none() {
            return job.summarise(Purpose::Play, "simulating", products, listener);
        }
        // Drawing beside the solver would slow it down, so it is timed alone first.
        let (result, _) = job.bake_take(Label::default(), Vec::new(), listener)?;
        job.produce(Purpose::Play, "reading", products, listener)?;
        Ok(result)
    }
}

/// Adds the frame's time, and the percentage of its liquid's volume that is lost.
fn record_loss(context: &mut FrameContext, losses: &mut Vec<(f64, f32)>) -> Result<(), Diagnostic> {
    let mut held = 0.0;
    let mut lost = 0.0;
    for frame in context.frames()? {
        if let Some([.., litres_held, litres_lost]) = flotsam_nodes::litres(&frame, context.cancel) {
            held += litres_held;
            lost += litres_lost;
        }
    }
    let time = context.program.plan().timeline.time(context.frame);
    // After a fault of the GPU's, the frames come again.
    losses.truncate(losses.partition_point(|(earlier, _)| *earlier < time));
    if held + lost > 0.0 {
        losses.push((time, (100.0 * lost / (held + lost)) as f32));
    }
    Ok(())
}
