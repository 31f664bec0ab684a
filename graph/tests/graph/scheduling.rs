//! What runs at once. Two things overlap if each can wait for the other to start, so no test is timed.

use std::collections::HashSet;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use flotsam_graph::*;

use crate::lab::*;

type Act = (String, String, i32);

/// What has started so far.
#[derive(Default)]
struct Log(Mutex<HashSet<Act>>, Condvar);

impl Log {
    fn start(&self, node: &str, doing: &str, frame: i32) {
        self.0.lock().unwrap().insert((node.into(), doing.into(), frame));
        self.1.notify_all();
    }

    fn has(&self, node: &str, doing: &str, frame: i32) -> bool {
        self.0.lock().unwrap().contains(&(node.into(), doing.into(), frame))
    }

    /// The time limit only turns a deadlock into a failure.
    fn wait_for(&self, node: &str, doing: &str, frame: i32) -> Result<(), Diagnostic> {
        let act = (node.into(), doing.into(), frame);
        let waited = self
            .1
            .wait_timeout_while(self.0.lock().unwrap(), Duration::from_secs(60), |log| !log.contains(&act));
        if waited.unwrap().1.timed_out() {
            Err(Diagnostic::error(format!("{act:?} never started")))
        } else {
            Ok(())
        }
    }
}

fn run(count: usize, hook: impl Fn(&Log, &str, &str, i32) -> Result<(), Diagnostic> + Send + Sync + 'static) {
    let log = Arc::new(Log::default());
    let folder = tempfile::tempdir().unwrap();
    let lab = Lab::new(move |node, doing, frame, _| {
        log.start(node, doing, frame);
        hook(&log, node, doing, frame)
    });
    let baked = bake(&lab.program(Device::Cpu, "").unwrap(), count, 30, Some(folder.path())).unwrap();
    assert_eq!(baked.readings.len(), 30);
}

#[test]
fn independent_simulations_step_side_by_side() {
    run(2, |log, node, doing, frame| match doing {
        "step" => log.wait_for(if node == "a" { "b" } else { "a" }, "step", frame),
        _ => Ok(()),
    });
}

#[test]
fn reading_and_writing_a_frame_overlap_the_next_step() {
    run(1, |log, _, doing, frame| match doing {
        "step" => log.wait_for("reader", "read", frame - 1).and(log.wait_for("a", "encode", frame - 1)),
        _ if frame < 30 => log.wait_for("a", "step", frame + 1),
        _ => Ok(()),
    });
}

#[test]
fn a_slow_reader_or_writer_holds_the_simulation_back() {
    for (node, slow) in [("reader", "read"), ("a", "encode")] {
        run(1, move |log, _, doing, frame| match doing {
            // It lets the simulation get ahead before each frame.
            _ if doing == slow && frame <= 27 => log.wait_for("a", "step", frame + 2),
            "step" if frame > 6 && !log.has(node, slow, frame - 5) => {
                Err(Diagnostic::error("the queue has no bound"))
            }
            _ => Ok(()),
        });
    }
}
