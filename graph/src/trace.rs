//! Where the time goes, and what is being prepared now.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::time::{Duration, Instant};

use crate::device::Lane;

/// A stage's time is its mean over about this many of the latest frames.
const FRAMES_AVERAGED: u32 = 30;
/// About 100 MB. A longer run's trace ends early.
const MAX_SPANS: usize = 500_000;

/// One stretch of a stage's work.
#[derive(Clone, Debug)]
pub struct Span {
    pub node: String,
    pub stage: String,
    pub lane: Lane,
    pub start: Instant,
    pub duration: Duration,
    pub frame: i32,
    /// What did the work. Spans of one worker and lane nest or follow each other.
    pub worker: String,
}

impl Span {
    /// The executor adds the frame and the worker.
    pub fn new(node: &str, stage: &str, lane: Lane, start: Instant, duration: Duration) -> Self {
        Self {
            node: node.into(),
            stage: stage.into(),
            lane,
            start,
            duration,
            frame: 0,
            worker: String::new(),
        }
    }

    /// On the CPU, until now.
    pub fn since(node: &str, stage: &str, start: Instant) -> Self {
        Self::new(node, stage, Lane::Cpu, start, start.elapsed())
    }
}

/// A stage's running mean of seconds a frame.
#[derive(Default)]
struct Mean {
    seconds: f64,
    frames: u32,
}

#[derive(Default)]
struct Log {
    /// By node, stage and lane.
    means: HashMap<(String, String, Lane), Mean>,
    spans: Option<Vec<Span>>,
    /// The activities in the order that they began. The pointer to one that has ended is dead.
    activities: Vec<Weak<Activity>>,
}

/// Some preparation that is going on, such as reading a mesh.
struct Activity {
    text: String,
    began: Instant,
}

/// Keeps each stage's mean time, and if asked, every span.
#[derive(Default)]
pub struct Trace {
    log: Mutex<Log>,
    listener: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

impl Trace {
    /// Notes that `node` is doing `what`, until the result is dropped.
    pub fn begin(&self, node: &str, what: &str) -> impl Sized + use<> {
        let activity = Arc::new(Activity { text: format!("{node}: {what}"), began: Instant::now() });
        {
            let activities = &mut self.log().activities;
            activities.retain(|earlier| earlier.strong_count() > 0);
            activities.push(Arc::downgrade(&activity));
        }
        if let Some(listener) = self.listener.get() {
            listener();
        }
        activity
    }

    /// The latest of what has [begun](Self::begin) and not ended, in words for the user, and for how long the earliest
    /// has gone on.
    pub fn activity(&self) -> Option<(String, Duration)> {
        let going: Vec<_> = self.log().activities.iter().filter_map(Weak::upgrade).collect();
        Some((going.last()?.text.clone(), going.first()?.began.elapsed()))
    }

    /// Has `listener` called whenever an activity begins, unless there is a listener already.
    pub fn listen(&self, listener: impl Fn() + Send + Sync + 'static) {
        self.listener.get_or_init(|| Box::new(listener));
    }

    pub fn keep_spans(&self) {
        self.log().spans.get_or_insert_default();
    }

    /// The spans that were kept, and whether that is all of them.
    pub fn spans(&self) -> (Vec<Span>, bool) {
        let spans = self.log().spans.clone().unwrap_or_default();
        let is_whole = spans.len() < MAX_SPANS;
        (spans, is_whole)
    }

    fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds all that `worker` did for `frame`.
    pub fn record(&self, worker: &str, frame: i32, spans: Vec<Span>) {
        let mut sums: HashMap<_, f64> = HashMap::new();
        for span in &spans {
            *sums.entry((span.node.as_str(), span.stage.as_str(), span.lane)).or_default() +=
                span.duration.as_secs_f64();
        }
        let mut log = self.log();
        for ((node, stage, lane), seconds) in sums {
            let mean = log.means.entry((node.into(), stage.into(), lane)).or_default();
            mean.frames = (mean.frames + 1).min(FRAMES_AVERAGED);
            mean.seconds += (seconds - mean.seconds) / f64::from(mean.frames);
        }
        if let Some(kept) = log.spans.as_mut().filter(|kept| kept.len() < MAX_SPANS) {
            kept.extend(spans.into_iter().map(|span| Span { frame, worker: worker.into(), ..span }));
        }
    }

    pub(crate) fn mean(&self, node: &str, stage: &str, lane: Lane) -> Option<f64> {
        self.log().means.get(&(node.into(), stage.into(), lane)).map(|mean| mean.seconds)
    }

    /// Drops the mean times of a node that has changed, since they would mislead.
    pub(crate) fn forget(&self, node: &str) {
        self.log().means.retain(|(timed, ..), _| timed != node);
    }
}
