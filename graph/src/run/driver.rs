//! Steps one simulation to the frames that are asked for, from the nearest state that is known.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::time::Instant;

use super::foreign::ForeignBake;
use super::program::Program;
use super::provenance::{Checkpoint, Maker, Provenance};
use super::request::{Purpose, Request, RunStats};
use super::writer::{Job, Writer};
use crate::cache::{Cache, Content, Header, Record, Retention};
use crate::compile::Task;
use crate::diagnostic::Diagnostic;
use crate::key::Key;
use crate::simulation::{Saving, Stepper};
use crate::trace::Span;

const FRAMES_PER_CHECKPOINT: i32 = 10;

/// A stepper, and the frame that it is at.
struct LiveStepper {
    stepper: Box<dyn Stepper>,
    frame: i32,
    key: Key,
    maker: String,
    /// The identity of the task that made the stepper, which holds that task's signals.
    identity: Key,
    /// How lastingly this very state has been saved.
    saved: Option<Retention>,
}

/// What one simulation keeps from one run to the next.
#[derive(Default)]
pub(super) struct DriverState {
    live: Option<LiveStepper>,
    writer: Writer,
}

/// What a simulation tells the caller while it works.
pub(super) enum Progress {
    Simulated(i32),
    Warning(Diagnostic),
}

/// Steps one simulation during one run.
pub(super) struct Driver<'a> {
    state: &'a mut DriverState,
    pub program: &'a Program,
    pub simulation: usize,
    cache: &'a Arc<Cache>,
    purpose: Purpose,
    /// The first frame that is asked for.
    first: i32,
    /// The last frame that has been counted as found or made.
    counted: i32,
    /// Whether the caller's frames are those of the CPU's branch.
    follows_branch: bool,
    foreign: Option<ForeignBake>,
    cancel: &'a AtomicBool,
    progress: Sender<Progress>,
    pub stats: RunStats,
}

/// What the drivers of one run share.
#[derive(Clone)]
pub(super) struct RunContext<'a> {
    pub program: &'a Program,
    pub request: &'a Request,
    pub cache: &'a Arc<Cache>,
    pub cancel: &'a AtomicBool,
    pub progress: Sender<Progress>,
}

impl<'a> Driver<'a> {
    pub fn new(state: &'a mut DriverState, simulation: usize, context: RunContext<'a>) -> Self {
        let RunContext { program, request, cache, cancel, progress } = context;
        let provenance = program.provenance(simulation);
        provenance.adopt_branch(cache);
        let timeline = program.plan().timeline;
        let shot = timeline.start..=timeline.end.max(*request.frames.end());
        let is_output = request.purpose == Purpose::Play && request.is_final;
        Self {
            state,
            program,
            simulation,
            cache,
            purpose: request.purpose,
            first: *request.frames.start(),
            counted: i32::MIN,
            follows_branch: provenance.has_fallen_back(),
            foreign: is_output
                .then(|| {
                    ForeignBake::longest(provenance, cache, request.frames.clone(), shot, Retention::Cached)
                })
                .flatten(),
            cancel,
            progress,
            stats: RunStats::default(),
        }
    }

    /// If the CPU has taken over since this was last asked: the first frame that is now another.
    pub fn join_branch(&mut self) -> Option<i32> {
        let start = self.provenance().branch_start().filter(|_| !self.follows_branch)?;
        self.follows_branch = true;
        Some(start)
    }

    fn task(&self) -> &'a Task {
        &self.program.plan().tasks[self.simulation]
    }

    fn provenance(&self) -> &'a Provenance {
        self.program.provenance(self.simulation)
    }

    fn report(&self, progress: Progress) {
        self.progress.send(progress).ok();
    }

    /// The frame, from the cache or by stepping. After the last, all is stored so that a later run goes on from here.
    /// When the CPU takes over, it fails with a device fault until the caller has [joined](Self::join_branch) that.
    pub fn frame(&mut self, frame: i32, is_last: bool) -> Result<Record, Diagnostic> {
        if let Some(at) = self.provenance().adopt_branch(self.cache).filter(|&at| frame > at) {
            let message =
                format!("the CPU goes on after frame {at}, as it did when the GPU failed in an earlier bake");
            self.report(Progress::Warning(Diagnostic::warning(message).on_node(&self.task().name)));
        }
        let made = self
            .find_or_make(frame)
            .and_then(|record| if is_last { self.finish().map(|()| record) } else { Ok(record) });
        for damage in self.cache.take_damage_warnings() {
            self.report(Progress::Warning(damage.on_node(&self.task().name)));
        }
        match made.map_err(|error| error.on_node(&self.task().name)) {
            Err(error) if error.is_device_fault() && !self.fall_back(frame, &error)? => Err(error
                .with_advice("Finished frames are kept. With the device on `auto`, the CPU would take over")),
            // Another run of the same program has met the fault.
            Ok(_) if self.provenance().has_fallen_back() && !self.follows_branch => {
                Err(Diagnostic::device_fault("the CPU has taken over from the GPU"))
            }
            made => made,
        }
    }

    /// Hands the simulation to the CPU from the last checkpoint before `frame`, if it allows that.
    pub fn fall_back(&mut self, frame: i32, fault: &Diagnostic) -> Result<bool, Diagnostic> {
        let provenance = self.provenance();
        let Some(simulation) = provenance.fallback() else { return Ok(false) };
        self.state.live = None;
        self.cache.forget_recent();
        // What the GPU could not hand over is made again.
        self.flush().or_else(|error| if error.is_device_fault() { Ok(()) } else { Err(error) })?;
        let origin = self.checkpoint(&provenance.primary, self.program.plan().timeline.start + 1..frame)?;
        // The caller gets its frames again, and the CPU cannot make those that lead up to the GPU's checkpoint.
        let on_disk = self.cache.frames_by(&provenance.primary.run, Retention::Cached);
        let is_held = |frame: i32| {
            let key = provenance.chain.key(frame);
            on_disk.contains(&key) || self.cache.is_in_memory(&provenance.primary.run, key)
        };
        let origin = origin.filter(|origin| (self.first..=origin.frame).all(is_held));
        let from = match &origin {
            Some(origin) => format!("the checkpoint at frame {}", origin.frame),
            None => "the first frame, as the cache has nothing to go on from".into(),
        };
        let warning = Diagnostic::warning(format!(
            "{}. Going on with the CPU from {from}; the frames since then are made again, \
             and will differ a little",
            fault.message()
        ));
        self.report(Progress::Warning(
            warning
                .on_node(fault.node().unwrap_or(&self.task().name))
                .at_frame(fault.frame().unwrap_or(frame)),
        ));
        provenance.fall_back(simulation, origin);
        Ok(true)
    }

    pub fn flush(&mut self) -> Result<(), Diagnostic> {
        self.state.writer.flush().inspect_err(|_| self.cache.forget_recent())
    }

    fn finish(&mut self) -> Result<(), Diagnostic> {
        if let Some(mut live) = self.state.live.take() {
            let maker = self.provenance().maker(live.frame);
            if live.identity == self.task().identity
                && live.maker == maker.run.maker
                && self.is_on_the_chain(&live)
            {
                self.save(maker, &mut live)?;
            }
            self.state.live = Some(live);
        }
        self.flush()
    }

    fn is_on_the_chain(&self, live: &LiveStepper) -> bool {
        live.frame >= self.program.plan().timeline.start
            && self.provenance().chain.key(live.frame) == live.key
    }

    fn find(&mut self, frame: i32) -> Result<Option<Record>, Diagnostic> {
        // A frame that is not ahead of the stepper may still be on its way to the cache.
        if self.state.live.as_ref().is_none_or(|live| frame <= live.frame) {
            self.flush()?;
        }
        if self.purpose == Purpose::Play {
            let key = self.provenance().chain.key(frame);
            let foreign = self.foreign.as_ref().and_then(|bake| self.cache.get_from(bake.run_at(frame), key));
            return Ok(foreign.or_else(|| self.program.cached(self.cache, self.simulation, frame)));
        }
        let makers = self.provenance().makers(frame);
        let key = self.provenance().chain.key(frame);
        makers
            .into_iter()
            .find_map(|maker| self.cache.frame(&maker.run, key, Retention::Baked).transpose())
            .transpose()
    }

    fn find_or_make(&mut self, frame: i32) -> Result<Record, Diagnostic> {
        let is_first_time = frame > self.counted;
        self.counted = self.counted.max(frame);
        if let Some(record) = self.find(frame)? {
            if is_first_time {
                self.stats.frames_reused += 1;
            }
            self.report_frame(frame, &record);
            return Ok(record);
        }
        // An error drops the stepper, whose state is then half a frame on.
        let maker = self.provenance().maker(frame);
        let (mut live, is_fresh) = self.resume(maker, frame)?;
        let mut made = None;
        if is_fresh {
            let warnings = live.stepper.pre_roll(self.cancel)?;
            made = Some(self.publish(maker, &mut live, &warnings)?);
        }
        loop {
            if let Some(record) = made.filter(|_| live.frame == frame) {
                self.state.live = Some(live);
                return Ok(record);
            }
            if self.cancel.load(Ordering::Relaxed) {
                return Err(Diagnostic::error("cancelled"));
            }
            made = Some(self.advance(maker, &mut live).map_err(|error| error.at_frame(live.frame))?);
        }
    }

    /// The exact state at `frame`.
    pub fn state(&mut self, frame: i32) -> Result<Vec<u8>, Diagnostic> {
        self.flush()?;
        let maker = self.provenance().maker(frame);
        let (mut live, is_fresh) = self.resume(maker, frame + 1)?;
        if is_fresh {
            live.stepper.pre_roll(self.cancel)?;
        }
        while live.frame < frame {
            self.advance(maker, &mut live)?;
        }
        let saving = live.stepper.save()?;
        self.state.live = Some(live);
        saving()
    }

    fn advance(&mut self, maker: &Maker, live: &mut LiveStepper) -> Result<Record, Diagnostic> {
        let chain = &self.provenance().chain;
        let began = Instant::now();
        live.key = chain.key(live.frame + 1);
        live.frame += 1;
        live.saved = None;
        let stepped = live.stepper.advance(chain.interval(live.frame), self.cancel)?;
        self.record_time("step", live.frame, began, stepped.spans);
        self.stats.steps += u64::from(stepped.steps);
        self.stats.iterations += u64::from(stepped.iterations);
        let record = self.publish(maker, live, &stepped.warnings)?;
        if (live.frame - self.program.plan().timeline.start) % FRAMES_PER_CHECKPOINT == 0 {
            self.save(maker, live)?;
        }
        Ok(record)
    }

    fn record_time(&mut self, stage: &str, frame: i32, began: Instant, mut spans: Vec<Span>) {
        let name = &self.task().name;
        spans.insert(0, Span::since(name, stage, began));
        self.stats.seconds += spans[0].duration.as_secs_f64();
        self.program.resources().trace.record(name, frame, spans);
    }

    /// The maker's latest checkpoint among `frames`.
    fn checkpoint(
        &self,
        maker: &Maker,
        frames: std::ops::Range<i32>,
    ) -> Result<Option<Checkpoint>, Diagnostic> {
        for frame in frames.rev() {
            if let Some(origin) = maker.origin.as_ref().filter(|origin| origin.frame == frame) {
                return Ok(Some(origin.clone()));
            }
            if let Some(state) = self.cache.get(
                &maker.run,
                self.provenance().chain.key(frame),
                Content::Checkpoint,
                self.purpose.retention(),
            )? {
                return Ok(Some(Checkpoint { frame, state }));
            }
        }
        Ok(None)
    }

    /// A stepper at the latest known state before `frame`, or else a fresh one at the first frame.
    fn resume(&mut self, maker: &Maker, frame: i32) -> Result<(LiveStepper, bool), Diagnostic> {
        let start = self.program.plan().timeline.start;
        let identity = self.task().identity;
        let before =
            self.state.live.take().filter(|live| {
                live.frame < frame && live.maker == maker.run.maker && self.is_on_the_chain(live)
            });
        let mut saved =
            self.checkpoint(maker, before.as_ref().map_or(start, |live| live.frame) + 1..frame)?;
        match before {
            Some(live) if saved.is_none() && live.identity == identity => return Ok((live, false)),
            // The plan changed, but not yet the frames: the state moves over to the new plan's stepper.
            Some(mut live) if saved.is_none() => {
                saved = Some(Checkpoint { frame: live.frame, state: Arc::new(live.stepper.save()?()?) })
            }
            _ => drop(before),
        }
        let began = Instant::now();
        let mut stepper = maker.simulation.start(self.cancel)?;
        if let Some(checkpoint) = &saved {
            stepper.restore(&checkpoint.state, self.cancel)?;
        }
        let at = saved.as_ref().map_or(start, |checkpoint| checkpoint.frame);
        self.record_time("start", at, began, Vec::new());
        let key = self.provenance().chain.key(at);
        let maker = maker.run.maker.clone();
        Ok((LiveStepper { stepper, frame: at, key, maker, identity, saved: None }, saved.is_none()))
    }

    fn publish(
        &mut self,
        maker: &Maker,
        live: &mut LiveStepper,
        warnings: &[Diagnostic],
    ) -> Result<Record, Diagnostic> {
        let began = Instant::now();
        let published = live.stepper.publish()?;
        self.record_time("publish", live.frame, began, Vec::new());
        let by_member = |warning: &Diagnostic| {
            let is_named =
                |&task: &usize| Some(self.program.plan().tasks[task].name.as_str()) == warning.node();
            (
                self.provenance().chain.members.iter().position(is_named).unwrap_or(0),
                warning.message().to_owned(),
            )
        };
        let header = Header {
            state_hash: published.state_hash,
            particles: published.particles,
            warnings: warnings.iter().map(by_member).collect(),
        };
        let record = Record::live(header, published.frame);
        self.cache.keep_recent(&maker.run, live.key, &record);
        let stored = record.clone();
        let simulation = maker.simulation.clone();
        self.store(maker, live, Content::Frame, Box::new(move || stored.to_bytes(&*simulation)))?;
        self.stats.frames_simulated += 1;
        self.report_frame(live.frame, &record);
        Ok(record)
    }

    fn report_frame(&self, frame: i32, record: &Record) {
        for warning in self.program.frame_warnings(self.simulation, frame, record) {
            self.report(Progress::Warning(warning));
        }
        self.report(Progress::Simulated(frame));
    }

    fn save(&mut self, maker: &Maker, live: &mut LiveStepper) -> Result<(), Diagnostic> {
        let retention = Some(self.purpose.retention());
        if self.cache.keeps_anything() && live.saved < retention {
            let saving = live.stepper.save()?;
            self.store(maker, live, Content::Checkpoint, saving)?;
            live.saved = retention;
        }
        Ok(())
    }

    fn store(
        &mut self,
        maker: &Maker,
        live: &LiveStepper,
        content: Content,
        bytes: Saving,
    ) -> Result<(), Diagnostic> {
        if !self.cache.keeps_anything() {
            return Ok(());
        }
        let node = self.task().name.clone();
        let trace = self.program.resources().trace.clone();
        let job = Job {
            run: maker.run.clone(),
            key: live.key,
            content,
            retention: self.purpose.retention(),
            bytes,
            node,
            frame: live.frame,
            trace,
        };
        self.state.writer.send(self.cache, job).inspect_err(|_| self.cache.forget_recent())
    }
}
