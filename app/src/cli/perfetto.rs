//! Spans in the Trace Event format, which Perfetto and Chrome open.

use std::io::Write;

use flotsam_graph::{Lane, Span};
use serde_json::json;

/// Each device is a process, and each of its workers a thread.
pub fn write(file: &mut dyn Write, mut spans: Vec<Span>) -> std::io::Result<()> {
    let process = |lane: Lane| 1 + usize::from(lane == Lane::Gpu);
    let name = |lane: Lane| json!({ "ph": "M", "name": "process_name", "pid": process(lane), "args": { "name": lane.name().to_uppercase() } });
    write!(
        file,
        "{{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n{},\n{}",
        name(Lane::Cpu),
        name(Lane::Gpu)
    )?;

    spans.sort_by_key(|span| (span.start, std::cmp::Reverse(span.duration)));
    let mut threads: Vec<(Lane, &str)> = Vec::new();
    for span in &spans {
        let worker = (span.lane, span.worker.as_str());
        let pid = process(span.lane);
        let known = threads.iter().position(|known| *known == worker);
        // Numbered past the processes, whose numbers would mark a thread as the main one.
        let tid = 3 + known.unwrap_or(threads.len());
        if known.is_none() {
            threads.push(worker);
            write!(
                file,
                ",\n{}",
                json!({ "ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": { "name": span.worker } })
            )?;
        }
        // Both ends are rounded alike, so that spans which nest still do.
        let [start, end] = [span.start, span.start + span.duration]
            .map(|instant| (instant - spans[0].start).as_micros() as u64);
        let event = json!({
            "ph": "X", "name": span.stage, "cat": span.lane.name(), "pid": pid, "tid": tid, "ts": start, "dur": end - start,
            "args": { "node": span.node, "frame": span.frame },
        });
        write!(file, ",\n{event}")?;
    }
    writeln!(file, "\n]}}")
}
