//! Fetches, compresses and stores one simulation's frames on a thread of its own, while the next are stepped.

use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;
use std::time::Instant;

use crate::cache::{Cache, Content, Retention, RunId};
use crate::diagnostic::Diagnostic;
use crate::key::Key;
use crate::simulation::Saving;
use crate::trace::{Span, Trace};

pub(super) const WRITE_FRAME: &str = "write cache";
/// With more jobs than this waiting, the simulation waits too.
const QUEUE_LENGTH: usize = 2;

pub(super) struct Job {
    pub run: RunId,
    pub key: Key,
    pub content: Content,
    pub retention: Retention,
    pub bytes: Saving,
    /// For the trace and for errors.
    pub node: String,
    pub frame: i32,
    pub trace: Arc<Trace>,
}

impl Job {
    fn write(self, cache: &Cache) -> Result<(), Diagnostic> {
        let began = Instant::now();
        let bytes = (self.bytes)().map_err(|error| error.on_node(&self.node).at_frame(self.frame))?;
        cache.put(&self.run, self.key, self.content, Arc::new(bytes), self.retention)?;
        let stage = if self.content == Content::Frame { WRITE_FRAME } else { "write checkpoint" };
        self.trace.record(
            &format!("{}: cache", self.node),
            self.frame,
            vec![Span::since(&self.node, stage, began)],
        );
        Ok(())
    }
}

struct Worker {
    queue: SyncSender<Job>,
    thread: JoinHandle<Result<(), Diagnostic>>,
}

/// Jobs are done in order, and none after one that fails. So a checkpoint's frames are all there before it is.
#[derive(Default)]
pub(super) struct Writer(Option<Worker>);

impl Writer {
    /// Fails if an earlier job has.
    pub fn send(&mut self, cache: &Arc<Cache>, job: Job) -> Result<(), Diagnostic> {
        let Worker { queue, .. } = self.0.get_or_insert_with(|| {
            let (queue, jobs) = sync_channel::<Job>(QUEUE_LENGTH);
            let cache = cache.clone();
            let thread = std::thread::spawn(move || jobs.into_iter().try_for_each(|job| job.write(&cache)));
            Worker { queue, thread }
        });
        queue.send(job).or_else(|_| self.flush())
    }

    /// Waits until all is written.
    pub fn flush(&mut self) -> Result<(), Diagnostic> {
        let Some(Worker { queue, thread }) = self.0.take() else { return Ok(()) };
        drop(queue);
        thread.join().unwrap_or_else(|_| {
            Err(Diagnostic::error("Flotsam hit a bug of its own while writing the cache"))
        })
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.flush().ok();
    }
}
