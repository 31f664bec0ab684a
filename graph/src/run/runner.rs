//! Runs simulations ahead of whoever uses their frames: each one on a thread of its own,
//! behind a short queue.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel, sync_channel};
use std::time::Duration;

use super::preview::Preview;
use super::program::Program;
use super::request::{Event, Purpose, Request, RunStats};
use super::track::{Commission, Driver, News, Track};
use crate::cache::{Cache, Record};
use crate::descriptor::Role;
use crate::diagnostic::Diagnostic;
use crate::timeline::Timeline;

/// The finished frames of one simulation that may wait for the caller.
const QUEUE: usize = 2;
/// How often a caller that waits for a frame hears of progress and looks at `cancel`.
const ATTENTION: Duration = Duration::from_millis(20);

type Listener<'a> = &'a mut dyn FnMut(Event) -> Result<(), Diagnostic>;
/// Carries one simulation's frames, each with the simulation's task.
type Queue = Receiver<Result<(usize, Record), Diagnostic>>;

pub struct Runner {
    cache: Arc<Cache>,
    /// By simulate node.
    tracks: HashMap<String, Track>,
    pub stats: RunStats,
}

impl Runner {
    pub fn new(cache: Arc<Cache>) -> Self {
        Self { cache, tracks: HashMap::new(), stats: RunStats::default() }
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
        let commission =
            Commission { program, request: &request, cache: &self.cache, cancel, news: channel().0 };
        let state = |simulation: usize| {
            let name = &program.plan().tasks[simulation].name;
            let mut driver =
                Driver::new(self.tracks.entry(name.clone()).or_default(), simulation, commission.clone());
            Ok((name.clone(), driver.state(frame).map_err(|error| error.on_node(name))?))
        };
        let states: Result<Vec<_>, Diagnostic> =
            program.plan().with_role(Role::Simulation).into_iter().map(state).collect();
        Ok(Preview::new(frame, states?))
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
        let (news, heard) = channel();
        self.tracks.retain(|name, _| plan.tasks.iter().any(|task| task.name == *name));
        request
            .simulations
            .iter()
            .for_each(|&task| _ = self.tracks.entry(plan.tasks[task].name.clone()).or_default());
        let mut tracks: HashMap<&str, &mut Track> =
            self.tracks.iter_mut().map(|(name, track)| (name.as_str(), track)).collect();
        let commission = Commission { program, request, cache: &self.cache, cancel: &stop, news };
        let driver = |&simulation: &usize| {
            let track = tracks.remove(plan.tasks[simulation].name.as_str());
            Driver::new(track.expect("each simulation is asked for once"), simulation, commission.clone())
        };
        let mut drivers: Vec<Driver> = request.simulations.iter().map(driver).collect();

        let mut stream = Stream { request, next: first, retried: None, cancel, stop: &stop, heard, listen };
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
struct Stream<'a> {
    request: &'a Request,
    /// The first frame that the caller has yet to get.
    next: i32,
    /// The last frame that came again although no simulation had to be moved for it.
    retried: Option<i32>,
    cancel: &'a AtomicBool,
    /// Cancels the workers.
    stop: &'a AtomicBool,
    heard: Receiver<News>,
    listen: Listener<'a>,
}

impl Stream<'_> {
    fn run(&mut self, drivers: &mut [Driver]) -> Result<(), Diagnostic> {
        loop {
            self.stop.store(false, Ordering::Relaxed);
            let frames = self.next..=*self.request.frames.end();
            let is_final = self.request.is_final;
            let mut fault = None;
            std::thread::scope(|scope| {
                let start = |driver| {
                    let (queue, received) = sync_channel(QUEUE);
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
                drivers.iter().any(|driver| driver.program.stepped(driver.simulation).has_fallen_back());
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

    /// Until all are given, or there is a device fault.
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
            let received = queue.recv_timeout(ATTENTION);
            for news in self.heard.try_iter() {
                (self.listen)(match news {
                    News::Simulated(frame) => Event::Reached(frame),
                    News::Warning(warning) => Event::Warning(warning),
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
