//! Simulates up to the playhead and a little beyond, or bakes. It takes one frame at a time, so it
//! always works towards what the user wants now.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use flotsam_graph::{
    Baking, Cache, Diagnostic, Event, Lane, Program, Purpose, Registry, Request, Retention, Role, Runner,
};

use super::previewer::Previewer;
use super::shared::{Shared, catch_panic};
use super::state::{PendingTake, PreviewStep, State};
use super::status::{Bake, Status};

const FRAMES_AHEAD: i32 = 12;
/// Frames leave the cache, and other processes add to it.
const SCAN_INTERVAL: Duration = Duration::from_secs(1);
const SCAN_INTERVAL_DURING_OTHER_BAKE: Duration = Duration::from_millis(200);

enum Work {
    ScanCache,
    Frame(i32, Purpose),
    Preview(PreviewStep),
}

pub(super) fn run(shared: &Shared, registry: &Registry) {
    let mut runner = Runner::new(shared.cache.clone());
    let mut last_scan = Instant::now();
    let mut previewer = Previewer::default();
    let mut baking = None;
    while let Some((program, work)) = shared.wait_for_work(&shared.cancel_run, |state| {
        Some((state.status.program.clone()?, choose_work(state, last_scan)?))
    }) {
        // Whatever made this work pointless has set the flag by the time that the state is locked again.
        let update = |change: &mut dyn FnMut(&mut Status)| {
            shared.update(|state| {
                if !shared.cancel_run.load(Ordering::Relaxed) {
                    change(&mut state.status);
                }
            });
        };
        let timeline = program.plan().timeline;
        baking.take_if(|_| {
            !matches!(work, Work::Frame(_, Purpose::Bake))
                && !matches!(shared.state().status.bake, Bake::Running(_))
        });
        if let Work::Preview(step) = work {
            previewer.step(step, &program, &mut runner, shared);
            continue;
        }
        let Work::Frame(frame, purpose) = work else {
            let retention = Arc::new(program.retention(&shared.cache, timeline.start..=timeline.end));
            let last_pending_frame =
                shared.cache.takes().and_then(|takes| takes.last_pending_frame(&program));
            last_scan = Instant::now();
            let is_known = |status: &Status| {
                status.retention == retention && status.last_pending_frame == last_pending_frame
            };
            if !is_known(&shared.state().status) {
                update(&mut |status| {
                    status.retention = retention.clone();
                    status.last_pending_frame = last_pending_frame;
                });
            }
            continue;
        };
        let stages_on_gpu = gpu_stages(&program, &shared.cache);
        let result = catch_panic(|| {
            if purpose == Purpose::Bake && frame == timeline.start {
                baking = begin_take(&program, shared, registry)?;
            }
            let mut warnings = simulate(&mut runner, &program, frame, purpose, shared)?;
            if let Some(ended) = baking.take_if(|_| purpose == Purpose::Bake && frame == timeline.end) {
                warnings.extend(ended.finish(&program, registry)?.1);
            }
            Ok(warnings)
        });
        let has_fallen_back = stages_on_gpu > 0 && gpu_stages(&program, &shared.cache) < stages_on_gpu;
        let mut should_retry = false;
        // All under one lock, so that a new device finds a fault either recorded or still to come.
        shared.update(|state| {
            if has_fallen_back {
                state.forget_frames();
            }
            should_retry =
                result.as_ref().is_err_and(Diagnostic::is_device_fault) && state.should_retry_after_fault();
            if !should_retry && !shared.cancel_run.load(Ordering::Relaxed) {
                record(&mut state.status, frame, purpose, &result);
            }
        });
        baking.take_if(|_| !should_retry && (result.is_err() || frame == timeline.end));
        shared.update_timings(&program);
    }
}

fn begin_take(program: &Program, shared: &Shared, registry: &Registry) -> Result<Option<Baking>, Diagnostic> {
    let plan = program.plan();
    let take = shared.state().take.clone();
    let Some((takes, PendingTake { document, label })) = shared.cache.takes().zip(take) else {
        return Ok(None);
    };
    let simulations = &plan.with_role(Role::Simulation);
    let last_frame = plan.timeline.end;
    let bake = flotsam_graph::Bake { program, simulations, last_frame, document: &document, registry };
    takes.begin(bake, &label).map(Some)
}

fn choose_work(state: &State, last_scan: Instant) -> Option<Work> {
    let status = &state.status;
    let timeline = state.status.timeline();
    let is_awaited = status.last_pending_frame.is_some() && !matches!(status.bake, Bake::Running(_));
    let interval = if is_awaited { SCAN_INTERVAL_DURING_OTHER_BAKE } else { SCAN_INTERVAL };
    if state.live.is_none() && (status.retention.is_empty() || last_scan.elapsed() > interval) {
        return Some(Work::ScanCache);
    }
    if state.live.is_some() {
        return state.next_step().map(Work::Preview);
    }
    if let Bake::Running(frame) = status.bake {
        return Some(Work::Frame(frame, Purpose::Bake));
    }
    let playhead = state.playhead.clamp(timeline.start, timeline.end);
    let next = status.last_cached(playhead).map_or(timeline.start, |retention| retention + 1);
    let last = state
        .horizon
        .unwrap_or(playhead + FRAMES_AHEAD)
        .min(status.failed_at.map_or(timeline.end, |failed| failed - 1));
    (next..=last)
        .find(|&frame| status.retention_at(frame).is_none())
        // What another process is about to bake is not simulated twice.
        .filter(|&frame| {
            status.last_pending_frame.is_none_or(|last_pending_frame| frame > last_pending_frame)
        })
        .map(|frame| Work::Frame(frame, Purpose::Play))
}

/// Simulates one frame, and returns the warnings.
fn simulate(
    runner: &mut Runner,
    program: &Program,
    frame: i32,
    purpose: Purpose,
    shared: &Shared,
) -> Result<Vec<Diagnostic>, Diagnostic> {
    let mut warnings = Vec::new();
    let plan = program.plan();
    let mut request = Request::new(plan.with_role(Role::Simulation), frame..=frame, purpose);
    request.is_final = frame == plan.timeline.end;
    runner.run(program, &request, &shared.cancel_run, &mut |event| {
        if let Event::Warning(warning) = event {
            warnings.push(warning);
        }
        Ok(())
    })?;
    Ok(warnings)
}

fn record(status: &mut Status, frame: i32, purpose: Purpose, result: &Result<Vec<Diagnostic>, Diagnostic>) {
    let timeline = status.timeline();
    for diagnostic in result.as_ref().map_or_else(std::slice::from_ref, Vec::as_slice) {
        if !status.run_diagnostics.iter().any(|known| known.repeats(diagnostic)) {
            status.run_diagnostics.push(diagnostic.clone());
        }
    }
    if result.is_err() {
        status.failed_at = Some(frame);
    } else if let Some(retention) =
        Arc::make_mut(&mut status.retention).get_mut((frame - timeline.start) as usize)
    {
        *retention = (*retention).max(Some(if purpose == Purpose::Bake {
            Retention::Baked
        } else {
            Retention::Cached
        }));
    }
    if purpose == Purpose::Bake {
        status.bake = match result {
            Err(_) => Bake::Stopped,
            Ok(_) if frame == timeline.end => Bake::Finished,
            Ok(_) => Bake::Running(frame + 1),
        };
    }
}

/// How many stages run on the GPU. The count drops when a simulation falls back to the CPU.
fn gpu_stages(program: &Program, cache: &Cache) -> usize {
    program.pipeline(None, cache).stages.iter().filter(|stage| stage.placement.lane == Lane::Gpu).count()
}
