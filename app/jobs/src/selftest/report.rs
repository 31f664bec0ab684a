//! A self-test's results as Markdown tables, which read well in a terminal and in a bug report.

use std::collections::BTreeMap;

use flotsam_gpu::Demand;
use sysinfo::System;

use super::AdapterIdentity;
use super::benchmarks::Benchmark;
use super::identity::VERSION;
use super::worker::{CheckResult, CostModel};

fn table<const N: usize>(heading: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let escaped = |cell: String| cell.replace('|', "\\|").replace('\n', " ");
    let mut rows: Vec<_> =
        [heading.map(String::from)].into_iter().chain(rows).map(|row| row.map(escaped)).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).fold(3, usize::max));
    rows.insert(1, widths.map(|width| "-".repeat(width)));
    let line = |row: &[String; N]| {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        format!("| {} |\n", cells.join(" | "))
    };
    rows.iter().map(line).collect()
}

fn milliseconds(seconds: f64) -> String {
    format!("{:.3}", 1e3 * seconds)
}

fn megabytes(bytes: u64) -> String {
    format!("{:.0} MB", bytes as f64 / 1e6)
}

/// What a bug report needs to say about this machine, by name.
pub fn facts(adapter: &wgpu::Adapter, identity: &AdapterIdentity) -> Vec<(&'static str, String)> {
    let info = adapter.get_info();
    let limits = adapter.limits();
    let mut system = System::new();
    system.refresh_memory();
    let os = System::long_os_version().unwrap_or_else(|| std::env::consts::OS.into());
    let has_timestamps = adapter.features().contains(wgpu::Features::TIMESTAMP_QUERY);
    vec![
        ("version", format!("Flotsam {VERSION}")),
        ("os", format!("{os}, {}, {}", System::kernel_long_version(), std::env::consts::ARCH)),
        ("cpu", identity.cpu.clone()),
        ("memory", megabytes(system.total_memory())),
        (
            "adapter",
            format!("{} ({:04x}:{:04x}, {:?})", info.name, info.vendor, info.device, info.device_type),
        ),
        ("driver", identity.driver.clone()),
        ("largest_buffer", megabytes(limits.max_buffer_size)),
        ("largest_binding", megabytes(Demand::largest_allowed(&limits))),
        ("storage_buffers", limits.max_storage_buffers_per_shader_stage.to_string()),
        ("workgroup_threads", limits.max_compute_invocations_per_workgroup.to_string()),
        ("workgroup_bytes", limits.max_compute_workgroup_storage_size.to_string()),
        ("timestamps", if has_timestamps { "yes" } else { "no" }.into()),
    ]
}

pub fn machine(facts: &[(&str, String)]) -> String {
    table(["Machine", ""], facts.iter().map(|(name, value)| [name.replace('_', " "), value.clone()]))
}

pub fn checks(checks: &[CheckResult]) -> String {
    let row = |check: &CheckResult| {
        let result = match &check.fault {
            Some(fault) => format!("FAILED: {fault}"),
            None => if check.passed { "passed" } else { "FAILED" }.into(),
        };
        [
            check.name.clone(),
            result,
            check.difference.map_or("-".into(), |difference| format!("{difference:.1e}")),
            format!("{:.0e}", check.tolerance),
            milliseconds(check.cpu_seconds),
            milliseconds(check.gpu_seconds),
        ]
    };
    table(["Check", "Result", "Difference", "Tolerance", "CPU ms", "GPU ms"], checks.iter().map(row))
}

pub fn speeds(speeds: &BTreeMap<String, CostModel>) -> String {
    let cost =
        |fixed: f64, per_item: f64| format!("{:.1} ms + {:.1} ns an item", 1e3 * fixed, 1e9 * per_item);
    let row = |(workload, speeds): (&String, &CostModel)| {
        [
            workload.clone(),
            cost(speeds.cpu_fixed, speeds.cpu_per_item),
            cost(speeds.gpu_fixed, speeds.gpu_per_item),
            speeds.break_even().map_or("never".into(), |items| format!("from {items:.0} items")),
        ]
    };
    table(["A step of", "CPU", "GPU", "The GPU is faster"], speeds.iter().map(row))
}

pub fn benchmarks(benchmarks: &[Benchmark]) -> String {
    let (timed, skipped): (Vec<_>, Vec<_>) =
        benchmarks.iter().partition(|benchmark| benchmark.skipped.is_none());
    let row = |benchmark: &Benchmark| {
        let rate = |seconds: f64| format!("{:.2}", benchmark.frames as f64 / seconds);
        [
            benchmark.name.clone(),
            benchmark.particles.to_string(),
            benchmark.frames.to_string(),
            rate(benchmark.cpu_seconds),
            rate(benchmark.gpu_seconds),
            format!("{:.2}", benchmark.cpu_seconds / benchmark.gpu_seconds),
            megabytes(benchmark.gpu_bytes),
            format!("{:.0}", benchmark.dispatches),
            format!("{:.1}", benchmark.submissions),
            format!("{:.1}", benchmark.waits),
        ]
    };
    let heading = [
        "Benchmark",
        "Particles",
        "Frames",
        "CPU frames/s",
        "GPU frames/s",
        "Speed-up",
        "GPU memory",
        "Dispatches a step",
        "Submissions",
        "Waits",
    ];
    let note = |benchmark: &Benchmark| {
        format!("\n- {} was left out: {}.", benchmark.name, benchmark.skipped.as_deref().unwrap_or_default())
    };
    table(heading, timed.into_iter().map(row))
        + &skipped.into_iter().map(note).chain(["\n".into()]).collect::<String>()
}
