//! How much main memory this process may take.

/// The share of free memory that simulations may take. Frames, meshes and the window need the rest.
const SHARE: f64 = 0.7;

/// The most bytes that simulations may take, unless the user says otherwise.
pub fn memory_budget() -> u64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let limits = [
        Some(system.available_memory()),
        system.cgroup_limits().map(|limits| limits.total_memory),
        address_space_limit(),
    ];
    let free = limits.into_iter().flatten().filter(|&bytes| bytes > 0).min().unwrap_or(2 << 30);
    (free as f64 * SHARE) as u64
}

/// What `ulimit -v` allows, on Linux.
fn address_space_limit() -> Option<u64> {
    let limits = std::fs::read_to_string("/proc/self/limits").ok()?;
    limits
        .lines()
        .find_map(|line| line.strip_prefix("Max address space"))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()
}
