//! Spans in the Trace Event format, which Perfetto and Chrome open.

use std::io::Write;
use std::time::Instant;

use flotsam_graph::{Lane, Span};
use serde_json::{Value, json};

/// Threads are numbered past the processes, whose numbers would mark a thread as the main one.
const FIRST_THREAD: usize = 3;

fn process_id(lane: Lane) -> usize {
    match lane {
        Lane::Cpu => 1,
        Lane::Gpu => 2,
    }
}

fn process_name(lane: Lane) -> Value {
    let name = lane.name().to_uppercase();
    json!({ "ph": "M", "name": "process_name", "pid": process_id(lane), "args": { "name": name } })
}

/// Each device is a process, and each of its workers a thread.
pub fn write(file: &mut dyn Write, mut spans: Vec<Span>) -> std::io::Result<()> {
    writeln!(file, r#"{{"displayTimeUnit":"ms","traceEvents":["#)?;
    write!(file, "{},\n{}", process_name(Lane::Cpu), process_name(Lane::Gpu))?;

    spans.sort_by_key(|span| (span.start, std::cmp::Reverse(span.duration)));
    let mut threads: Vec<(Lane, &str)> = Vec::new();
    for span in &spans {
        let worker = (span.lane, span.worker.as_str());
        let pid = process_id(span.lane);
        let known = threads.iter().position(|known| *known == worker);
        let tid = FIRST_THREAD + known.unwrap_or(threads.len());
        if known.is_none() {
            threads.push(worker);
            let args = json!({ "name": span.worker });
            let event = json!({ "ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": args });
            write!(file, ",\n{event}")?;
        }
        // Both ends are rounded alike, so that spans which nest still do.
        let microseconds = |instant: Instant| (instant - spans[0].start).as_micros() as u64;
        let start = microseconds(span.start);
        let end = microseconds(span.start + span.duration);
        let event = json!({
            "ph": "X",
            "name": span.stage,
            "cat": span.lane.name(),
            "pid": pid,
            "tid": tid,
            "ts": start,
            "dur": end - start,
            "args": { "node": span.node, "frame": span.frame },
        });
        write!(file, ",\n{event}")?;
    }
    writeln!(file, "\n]}}")
}
