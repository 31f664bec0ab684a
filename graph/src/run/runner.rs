//! Runs simulations ahead of whoever uses their frames: each one on a thread of its own,
//! behind a short queue.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel, sync_channel};
use std::time::Duration;

use super::driver::{Driver, DriverState, Progress, RunContext};
use super::preview::Preview;
use super::program::Program;
use super::request::{Event, Purpose, Request, RunStats};
use crate::cache::{Cache, Record};
use crate::descriptor::Role;
use crate::diagnostic::Diagnostic;
use crate::timeline::Timeline;

/// The finished frames of one simulation that may wait for the caller.
const QUEUE_LENGTH: usize = 2;
/// How often a caller that waits for a frame hears of progress and looks at `cancel`.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

type Listener<'a> = &'a mut dyn FnMut(Event) -> Result<(), Diagnostic>;
/// Carries one simulation's frames, each with the simulation's task.
type Queue = Receiver<Result<(usize, Record), Diagnostic>>;

pub struct Runner {
    cache: Arc<Cache>,
    /// By simulate node.
    states: HashMap<String, DriverState>,
    pub stats: RunStats,
}

impl Runner {
    pub fn new(cache: Arc<Cache>) -> Self {
        Self { cache, states: HashMap::new(), stats: RunStats::default() }
    }

    pub fn cache(&self) -> &Cache {
        &self.cache
    }

    /// A preview that goes on from exactly what `program` has at `frame`.
    pub fn preview(
        &mut self,
        program: &Program,
        frame: i32,
        cancel: &AtomicBool,
    ) -> Result<Preview, Diagnostic> {
        let request = Request { is_final: false, ..Request::new(Vec::new(), frame..=frame, Purpose::Play) };
        let context =
            RunContext { program, request: &request, cache: &self.cache, cancel, progress: channel().0 };
        let state = |simulation: usize| {
            let name = &program.plan().tasks[simulation].name;
            let mut driver =
                Driver::new(self.states.entry(name.clone()).or_default(), simulation, context.clone());
            Ok((name.clone(), driver.state(frame).map_err(|error| error.on_node(name))?))
        };
        let saved: Result<Vec<_>, Diagnostic> =
            program.plan().with_role(Role::Simulation).into_iter().map(state).collect();
        Ok(Preview::new(frame, saved?))
    }

    /// Gives `listen` the frames in order, on this thread, while later ones are stepped. Finished frames are
    /// in the cache even after an error.
    pub fn run(
        &mut self,
        program: &Program,
        request: &Request,
        cancel: &AtomicBool,
        listen: Listener,
    ) -> Result<(), Diagnostic> {
        let plan = program.plan();
        let (first, last) = request.frames.clone().into_inner();
        let start = plan.timeline.start;
        let limit = Timeline::LONGEST;
        if let Some(frame) = [first, last].into_iter().find(|frame| !(start..start + limit).contains(frame)) {
            return Err(Diagnostic::error(format!(
                "frame {frame} is not within {limit} frames from the first, {start}"
            )));
        }
        let stop = AtomicBool::new(false);
        let (sender, progress) = channel();
        self.states.retain(|name, _| plan.tasks.iter().any(|task| task.name == *name));
        for &task in &request.simulations {
            self.states.entry(plan.tasks[task].name.clone()).or_default();
        }
        let mut states: HashMap<&str, &mut DriverState> =
            self.states.iter_mut().map(|(name, state)| (name.as_str(), state)).collect();
        let context = RunContext { program, request, cache: &self.cache, cancel: &stop, progress: sender };
        let driver = |&simulation: &usize| {
            let state = states.remove(plan.tasks[simulation].name.as_str());
            Driver::new(state.expect("each simulation is asked for once"), simulation, context.clone())
        };
        let mut drivers: Vec<Driver> = request.simulations.iter().map(driver).collect();

        let mut stream =
            FrameStream { request, next: first, retried: None, cancel, stop: &stop, progress, listen };
        let outcome = stream.run(&mut drivers);
        if outcome.is_err() {
            for unwritten in drivers.iter_mut().filter_map(|driver| driver.flush().err()) {
                let warning =
                    Diagnostic::warning(format!("the last frames were not kept: {}", unwritten.message()));
                (stream.listen)(Event::Warning(warning)).ok();
            }
        }
        for Driver { stats, .. } in &drivers {
            self.stats.frames_simulated += stats.frames_simulated;
            self.stats.frames_reused += stats.frames_reused;
            self.stats.steps += stats.steps;
            self.stats.iterations += stats.iterations;
        }
        self.stats.seconds += drivers.iter().map(|driver| driver.stats.seconds).fold(0.0, f64::max);
        outcome
    }
}

/// Who met a fault of the GPU's.
enum Fault {
    Simulation(Diagnostic),
    Listener(Diagnostic),
}

/// The caller's end of one run.
struct FrameStream<'a> {
    request: &'a Request,
    /// The first frame that the caller has yet to get.
    next: i32,
    /// The last frame that came again although no simulation had to be moved for it.
    retried: Option<i32>,
    cancel: &'a AtomicBool,
    /// Cancels the workers.
    stop: &'a AtomicBool,
    progress: Receiver<Progress>,
    listen: Listener<'a>,
}

impl FrameStream<'_> {
    fn run(&mut self, drivers: &mut [Driver]) -> Result<(), Diagnostic> {
        loop {
            self.stop.store(false, Ordering::Relaxed);
            let frames = self.next..=*self.request.frames.end();
            let is_final = self.request.is_final;
            let mut fault = None;
            std::thread::scope(|scope| {
                let start = |driver| {
                    let (queue, received) = sync_channel(QUEUE_LENGTH);
                    let frames = frames.clone();
                    scope.spawn(move || {
                        for made in step(driver, frames, is_final) {
                            let has_failed = made.is_err();
                            if queue.send(made).is_err() || has_failed {
                                break;
                            }
                        }
                    });
                    received
                };
                let queues: Vec<Queue> = drivers.iter_mut().map(start).collect();
                let outcome = self.deliver(&queues).map(|found| fault = found);
                self.stop.store(true, Ordering::Relaxed);
                outcome
            })?;
            let Some(fault) = fault else { return Ok(()) };
            self.recover(fault, drivers)?;
        }
    }

    /// Readies the next pass after a fault of the GPU's, or fails with it if the CPU cannot take over.
    fn recover(&mut self, fault: Fault, drivers: &mut [Driver]) -> Result<(), Diagnostic> {
        if let Fault::Listener(error) = &fault {
            drivers.iter_mut().try_for_each(|driver| driver.fall_back(self.next, error).map(drop))?;
        }
        let Some(branch_start) = drivers.iter_mut().filter_map(|driver| driver.join_branch()).min() else {
            // The listener may have held something of a device that the simulations had left already.
            let has_left =
                drivers.iter().any(|driver| driver.program.provenance(driver.simulation).has_fallen_back());
            return match fault {
                Fault::Listener(_) if has_left && self.may_retry() => Ok(()),
                Fault::Listener(error) | Fault::Simulation(error) => Err(error),
            };
        };
        let first = *self.request.frames.start();
        if branch_start.max(first) < self.next {
            self.next = first;
            (self.listen)(Event::Restart)?;
        }
        Ok(())
    }

    fn may_retry(&mut self) -> bool {
        self.retried.replace(self.next) != Some(self.next)
    }

    /// Gives the listener frames until it has them all, or there is a device fault.
    fn deliver(&mut self, queues: &[Queue]) -> Result<Option<Fault>, Diagnostic> {
        while self.request.frames.contains(&self.next) {
            let mut records =
                match queues.iter().map(|queue| self.receive(queue)).collect::<Result<Vec<_>, _>>() {
                    Err(fault) if fault.is_device_fault() => return Ok(Some(Fault::Simulation(fault))),
                    received => received?,
                };
            records.sort_by_key(|(simulation, _)| *simulation);
            match (self.listen)(Event::Frame(self.next, &records)) {
                Err(fault) if fault.is_device_fault() => return Ok(Some(Fault::Listener(fault))),
                handled => handled?,
            }
            self.next += 1;
        }
        Ok(None)
    }

    fn receive(&mut self, queue: &Queue) -> Result<(usize, Record), Diagnostic> {
        loop {
            let received = queue.recv_timeout(POLL_INTERVAL);
            for progress in self.progress.try_iter() {
                (self.listen)(match progress {
                    Progress::Simulated(frame) => Event::Reached(frame),
                    Progress::Warning(warning) => Event::Warning(warning),
                })?;
            }
            match received {
                _ if self.cancel.load(Ordering::Relaxed) => return Err(Diagnostic::error("cancelled")),
                Ok(made) => return made,
                Err(RecvTimeoutError::Timeout) => {}
                // The worker has panicked, and the scope passes that on.
                Err(RecvTimeoutError::Disconnected) => return Err(Diagnostic::error("a simulation stopped")),
            }
        }
    }
}

/// Each frame of a simulation, made when it is asked for.
fn step(
    driver: &mut Driver,
    frames: RangeInclusive<i32>,
    is_final: bool,
) -> impl Iterator<Item = Result<(usize, Record), Diagnostic>> {
    let last = *frames.end();
    frames.map(move |frame| Ok((driver.simulation, driver.frame(frame, is_final && frame == last)?)))
}
