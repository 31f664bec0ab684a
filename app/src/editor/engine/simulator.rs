//! Simulates up to the playhead and a little beyond, or bakes. It takes one frame at a time, so it
//! always works towards what the user wants now.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use flotsam_graph::{
    Baking, Diagnostic, Event, Program, Purpose, Registry, Request, Retention, Role, Runner,
};

use super::faults::gpu_stages;
use super::live::{Previewer, Step};
use super::{Bake, Board, Shared, Status, guarded};

const FRAMES_AHEAD: i32 = 12;
/// Frames leave the cache, and other processes add to it.
const SURVEY_INTERVAL: Duration = Duration::from_secs(1);
const SURVEY_WHILE_BAKED: Duration = Duration::from_millis(200);

enum Work {
    Survey,
    Frame(i32, Purpose),
    Preview(Step),
}

pub(super) fn run(shared: &Shared, registry: &Registry) {
    let mut runner = Runner::new(shared.cache.clone());
    let mut surveyed = Instant::now();
    let mut previewer = Previewer::default();
    let mut baking = None;
    while let Some((program, work)) = shared
        .next(&shared.cancel_run, |board| Some((board.status.program.clone()?, choose(board, surveyed)?)))
    {
        // Whatever made this work pointless has set the flag by the time that the board is locked again.
        let post = |change: &mut dyn FnMut(&mut Status)| {
            shared.post(|board| {
                if !shared.cancel_run.load(Ordering::Relaxed) {
                    change(&mut board.status);
                }
            });
        };
        let timeline = program.plan().timeline;
        baking.take_if(|_| {
            !matches!(work, Work::Frame(_, Purpose::Bake))
                && !matches!(shared.board().status.bake, Bake::Running(_))
        });
        if let Work::Preview(step) = work {
            previewer.step(step, &program, &mut runner, shared);
            continue;
        }
        let Work::Frame(frame, purpose) = work else {
            let held = Arc::new(program.retention(&shared.cache, timeline.start..=timeline.end));
            let coming = shared.cache.takes().and_then(|takes| takes.last_pending_frame(&program));
            surveyed = Instant::now();
            let is_known = |status: &Status| (&status.held, status.coming) == (&held, coming);
            if !is_known(&shared.board().status) {
                post(&mut |status| {
                    status.held = held.clone();
                    status.coming = coming;
                });
            }
            continue;
        };
        let stages_on_gpu = gpu_stages(&program, &shared.cache);
        let result = guarded(|| {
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
        let mut is_forgiven = false;
        // All under one lock, so that a new device finds a fault either recorded or still to come.
        shared.post(|board| {
            if has_fallen_back {
                board.forget_frames();
            }
            is_forgiven = result.as_ref().is_err_and(Diagnostic::is_device_fault) && board.forgives_fault();
            if !is_forgiven && !shared.cancel_run.load(Ordering::Relaxed) {
                record(&mut board.status, frame, purpose, &result);
            }
        });
        baking.take_if(|_| !is_forgiven && (result.is_err() || frame == timeline.end));
        shared.post_times(&program);
    }
}

fn begin_take(program: &Program, shared: &Shared, registry: &Registry) -> Result<Option<Baking>, Diagnostic> {
    let plan = program.plan();
    let take = shared.board().take.clone();
    let Some((takes, (document, label))) = shared.cache.takes().zip(take) else { return Ok(None) };
    let simulations = &plan.with_role(Role::Simulation);
    let last_frame = plan.timeline.end;
    let bake = flotsam_graph::Bake { program, simulations, last_frame, document: &document, registry };
    takes.begin(bake, &label).map(Some)
}

fn choose(board: &Board, surveyed: Instant) -> Option<Work> {
    let status = &board.status;
    let timeline = board.status.timeline();
    let is_awaited = status.coming.is_some() && !matches!(status.bake, Bake::Running(_));
    let interval = if is_awaited { SURVEY_WHILE_BAKED } else { SURVEY_INTERVAL };
    if board.live.is_none() && (status.held.is_empty() || surveyed.elapsed() > interval) {
        return Some(Work::Survey);
    }
    if board.live.is_some() {
        return board.next_step().map(Work::Preview);
    }
    if let Bake::Running(frame) = status.bake {
        return Some(Work::Frame(frame, Purpose::Bake));
    }
    let playhead = board.playhead.clamp(timeline.start, timeline.end);
    let next = status.last_held(playhead).map_or(timeline.start, |held| held + 1);
    let last = board
        .horizon
        .unwrap_or(playhead + FRAMES_AHEAD)
        .min(status.failed_at.map_or(timeline.end, |failed| failed - 1));
    (next..=last)
        .find(|&frame| status.held_at(frame).is_none())
        // What another process is about to bake is not simulated twice.
        .filter(|&frame| status.coming.is_none_or(|coming| frame > coming))
        .map(|frame| Work::Frame(frame, Purpose::Play))
}

/// Returns the warnings.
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
    } else if let Some(held) = Arc::make_mut(&mut status.held).get_mut((frame - timeline.start) as usize) {
        *held =
            (*held).max(Some(if purpose == Purpose::Bake { Retention::Baked } else { Retention::Cached }));
    }
    if purpose == Purpose::Bake {
        status.bake = match result {
            Err(_) => Bake::Stopped,
            Ok(_) if frame == timeline.end => Bake::Finished,
            Ok(_) => Bake::Running(frame + 1),
        };
    }
}
