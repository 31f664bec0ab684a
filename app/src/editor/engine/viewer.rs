//! Makes the picture and the probe values of the latest frame up to the playhead, and measures the others when idle.

use std::sync::Arc;

use flotsam_graph::{Diagnostic, Evaluator, Program, Record, Role};
use flotsam_jobs::FrameContext;
use flotsam_scene::Shot;

use super::shared::{Shared, catch_panic};
use super::state::State;
use super::status::{View, ViewOptions};

/// How many frames apart a frame's size on disk is measured.
const SIZE_INTERVAL: i32 = 48;

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Show,
    /// The first frame is also wanted while the playhead is elsewhere.
    FirstShot,
    Measure,
}

#[derive(Clone)]
struct ViewRequest {
    program: Arc<Program>,
    epoch: u32,
    frame: i32,
    options: ViewOptions,
    purpose: Purpose,
    /// The records of a live preview's frame. Other frames are in the cache.
    records: Option<Vec<Record>>,
}

/// An evaluator remembers earlier frames, so each series of frames has its own.
#[derive(Default)]
struct Evaluators {
    shown: Evaluator,
    measured: Evaluator,
    preview: Evaluator,
}

pub(super) fn run(shared: &Shared) {
    let mut evaluators = Evaluators::default();
    let mut last = None;
    let mut epoch = 0;
    while let Some(request) =
        shared.wait_for_work(&shared.cancel_view, |state| choose_work(state, Option::as_ref(&last)))
    {
        let Some(records) = records(&request, shared) else { continue };
        let ViewRequest { program, frame, .. } = &request;
        if std::mem::replace(&mut epoch, request.epoch) != request.epoch {
            evaluators = Evaluators::default();
        }
        if request.records.is_none() {
            evaluators.preview = Evaluator::default();
        }
        let evaluator = match request.purpose {
            _ if request.records.is_some() => &mut evaluators.preview,
            Purpose::Measure => &mut evaluators.measured,
            Purpose::Show | Purpose::FirstShot => &mut evaluators.shown,
        };
        let mut diagnostics: Vec<_> =
            records.iter().flat_map(|(task, record)| program.frame_warnings(*task, *frame, record)).collect();
        let mut context = FrameContext {
            program,
            evaluator,
            frame: *frame,
            records: &records,
            cancel: &shared.cancel_view,
            warnings: &mut diagnostics,
        };
        let probes = catch_panic(|| Ok(measure(&mut context))).unwrap_or_default();
        shared.update(|state| {
            if state.status.is_running(program) && state.faults.epoch == epoch && request.records.is_none() {
                Arc::make_mut(&mut state.status.readings)
                    .insert(*frame, probes.iter().map(|(_, value)| *value).collect());
            }
        });
        if request.purpose != Purpose::Measure {
            let view = catch_panic(|| make_view(&request, &mut context, probes));
            publish(&request, view, diagnostics, shared);
            measure_frame_bytes(&request, &records, shared);
            last = Some(request);
        }
    }
}

fn records(
    ViewRequest { program, frame, records, .. }: &ViewRequest,
    shared: &Shared,
) -> Option<Vec<(usize, Record)>> {
    let simulations = program.plan().with_role(Role::Simulation).into_iter();
    if let Some(records) = records {
        return Some(simulations.zip(records.iter().cloned()).collect());
    }
    let found: Option<_> = simulations
        .map(|simulation| Some((simulation, program.cached(&shared.cache, simulation, *frame)?)))
        .collect();
    if found.is_none() {
        // The frame has left the cache, or its file is damaged: the simulator makes it again.
        shared.update(|state| {
            let index = (frame - program.plan().timeline.start) as usize;
            let is_current = state.status.is_running(program);
            if is_current && let Some(retention) = Arc::make_mut(&mut state.status.retention).get_mut(index) {
                *retention = None;
            }
        });
    }
    found
}

fn publish(
    request: &ViewRequest,
    view: Result<View, Diagnostic>,
    mut diagnostics: Vec<Diagnostic>,
    shared: &Shared,
) {
    let is_first = request.frame == request.program.plan().timeline.start;
    let first_shot = view.as_ref().ok().filter(|_| is_first).map(|view| in_main_memory(&view.shot));
    shared.update_timings(&request.program);
    shared.update(|state| {
        if first_shot.is_some() && state.status.is_running(&request.program) {
            state.status.first_shot = first_shot;
        }
        match view {
            Ok(view) if request.purpose == Purpose::Show => state.status.view = Some(Arc::new(view)),
            Ok(_) => {}
            Err(error) => diagnostics.push(error),
        }
        diagnostics.retain(|new| !state.status.run_diagnostics.iter().any(|known| known.repeats(new)));
        state.status.view_diagnostics = diagnostics;
    });
}

/// Measures the size on disk now and then, since frames grow as liquid is poured and smoke spreads.
fn measure_frame_bytes(request: &ViewRequest, records: &[(usize, Record)], shared: &Shared) {
    if request.records.is_none()
        && (shared.state().status.frame_bytes.is_none() || request.frame % SIZE_INTERVAL == 0)
    {
        let bytes = records
            .iter()
            .filter_map(|(task, record)| request.program.stored_bytes(*task, record).ok())
            .sum();
        shared.update(|state| {
            if state.status.is_running(&request.program) {
                state.status.frame_bytes = state.status.frame_bytes.max(Some(bytes));
            }
        });
    }
}

/// Fetches the water from the GPU, so that the window can look at its water without waiting.
fn in_main_memory(shot: &Shot) -> Arc<Shot> {
    let mut shot = shot.clone();
    shot.fetch_waters();
    Arc::new(shot)
}

fn choose_work(state: &State, last: Option<&ViewRequest>) -> Option<ViewRequest> {
    let status = &state.status;
    let start = state.status.timeline().start;
    let program = status.program.clone()?;
    let playhead = state.playhead.max(start);
    let has_tried =
        last.is_some_and(|last| Arc::ptr_eq(&last.program, &program) && last.epoch == state.faults.epoch);
    let request = |frame, purpose, records| ViewRequest {
        program: program.clone(),
        epoch: state.faults.epoch,
        frame,
        options: state.options.clone(),
        purpose,
        records,
    };
    let is_new = |new: &ViewRequest| {
        let is_same = |last: &ViewRequest| {
            last.purpose == new.purpose
                && last.frame == new.frame
                && last.options == new.options
                && last.records.is_some() == new.records.is_some()
        };
        !(has_tried && last.is_some_and(is_same))
    };
    if let Some(live) = &state.live {
        let (frame, records) = live.frames.iter().rfind(|(frame, _)| *frame <= playhead)?;
        return Some(request(*frame, Purpose::Show, Some(records.clone()))).filter(is_new);
    }
    let shown = status.last_cached(playhead)?;
    if status.first_shot.is_none() && status.retention_at(start).is_some() && !has_tried && shown != start {
        return Some(request(start, Purpose::FirstShot, None));
    }
    Some(request(shown, Purpose::Show, None)).filter(is_new).or_else(|| {
        let frames = (start..).zip(status.retention.iter()).take_while(|_| state.options.plots);
        let mut unread =
            frames.filter(|(frame, retention)| retention.is_some() && !status.readings.contains_key(frame));
        unread.next().map(|(frame, _)| request(frame, Purpose::Measure, None))
    })
}

fn measure(context: &mut FrameContext) -> Vec<(String, f64)> {
    let plan = context.program.plan();
    let read = |probe: usize| {
        (
            plan.tasks[probe].name.clone(),
            context.probe(probe).map_err(|error| context.warnings.push(error)).unwrap_or(f64::NAN),
        )
    };
    plan.with_role(Role::Probe).into_iter().map(read).collect()
}

fn make_view(
    ViewRequest { options, records: live, .. }: &ViewRequest,
    context: &mut FrameContext,
    probes: Vec<(String, f64)>,
) -> Result<View, Diagnostic> {
    let plan = context.program.plan();
    let records = context.records;
    let cancel = context.cancel;
    let pictures = plan.with_role(Role::Picture);
    let picked = pictures.iter().find(|&&task| Some(&plan.tasks[task].name) == options.picture.as_ref());
    let shot = context.shot(picked.or(pictures.first()).copied())?;
    let frames = context.frames()?;
    let shot = options.view_mode.apply(shot, &frames, cancel)?;
    let ledger = |((task, _), frame): (&(usize, Record), _)| {
        Some((plan.tasks[*task].name.clone(), flotsam_nodes::litres(frame, cancel)?))
    };
    Ok(View {
        frame: context.frame,
        shot: options.section.map_or_else(|| shot.clone(), |section| Arc::new(section.apply(&shot))),
        probes,
        particles: records.iter().map(|(_, record)| record.particles()).sum(),
        foreign_maker: records.iter().find_map(|(_, record)| record.foreign_maker().map(str::to_owned)),
        is_preview: live.is_some(),
        ledgers: records.iter().zip(&frames).filter(|_| options.ledgers).filter_map(ledger).collect(),
    })
}
