//! Sizes and times, as the plan and the Pipeline panel show them.

pub fn bytes(count: u64) -> String {
    match count {
        0..1000 => format!("{count} B"),
        1000..1_000_000 => format!("{:.0} KB", count as f64 / 1e3),
        1_000_000..10_000_000 => format!("{:.1} MB", count as f64 / 1e6),
        10_000_000..10_000_000_000 => format!("{:.0} MB", count as f64 / 1e6),
        _ => format!("{:.0} GB", count as f64 / 1e9),
    }
}

pub fn milliseconds(seconds: f64) -> String {
    format!("{:.*} ms", if seconds < 0.01 { 2 } else { usize::from(seconds < 1.0) }, 1e3 * seconds)
}

pub fn share(fraction: f64) -> String {
    if fraction >= 0.01 { format!("{:.0}%", 100.0 * fraction) } else { "<1%".into() }
}

pub fn duration(seconds: f64) -> String {
    match seconds {
        ..90.0 => format!("{:.0} s", seconds.max(1.0)),
        ..5400.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}
