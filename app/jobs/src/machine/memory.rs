//! How much main memory this process may take.

use std::path::Path;

/// The share of free memory that a project may be planned to take. An estimate may be short by about as much
/// as is left.
const SHARE: f64 = 0.7;
/// What is taken to be free where the system does not say.
const ASSUMED_FREE_BYTES: u64 = 2 << 30;
/// Slurm counts memory in this unit.
const MEBIBYTE: u64 = 1 << 20;

/// The most bytes that a project may take, unless the user says otherwise.
pub fn memory_budget() -> u64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let limits = [
        Some(system.available_memory()),
        cgroup_limit(Path::new("/")),
        slurm_limit(|name| std::env::var(name).ok()),
        address_space_limit(),
    ];
    let free = limits.into_iter().flatten().filter(|&bytes| bytes > 0).min().unwrap_or(ASSUMED_FREE_BYTES);
    (free as f64 * SHARE) as u64
}

/// The least limit of this process's control groups and all their ancestors, on Linux. `/proc` and the mounts
/// are looked for under `root`.
fn cgroup_limit(root: &Path) -> Option<u64> {
    let memberships = std::fs::read_to_string(root.join("proc/self/cgroup")).ok()?;
    let mounts = std::fs::read_to_string(root.join("proc/self/mountinfo")).ok()?;
    mounts.lines().filter_map(|mount| limit_under_mount(root, mount, &memberships)).min()
}

/// `mount` is a line of `mountinfo`: `id parent device top folder options… - type source super-options`. It
/// shows the groups from `top` down, which in a container is the container's own. A membership is
/// `id:controllers:group`.
fn limit_under_mount(root: &Path, mount: &str, memberships: &str) -> Option<u64> {
    let fields: Vec<&str> = mount.split(' ').collect();
    let [_, _, _, top, folder, .., "-", kind, _, options] = fields[..] else { return None };
    let has = |list: &str, word: &str| list.split(',').any(|listed| listed == word);
    let controller = match kind {
        // Version 2 has one hierarchy, whose membership lists no controller.
        "cgroup2" => "",
        "cgroup" if has(options, "memory") => "memory",
        _ => return None,
    };
    let group = memberships.lines().find_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        has(controllers, controller).then_some(group)
    })?;
    let unescaped = |path: &str| path.replace("\\040", " ").replace("\\134", "\\");
    let folder = root.join(unescaped(folder).trim_start_matches('/'));
    let below_top = Path::new(group).strip_prefix(unescaped(top)).ok()?;
    below_top.ancestors().filter_map(|ancestor| limit_of_group(&folder.join(ancestor))).min()
}

/// A group with no limit says `max` in version 2, and a huge number in version 1.
fn limit_of_group(folder: &Path) -> Option<u64> {
    let read = |name: &str| std::fs::read_to_string(folder.join(name)).unwrap_or_default();
    let limits = ["memory.max", "memory.high", "memory.limit_in_bytes"].map(read);
    // Version 1 also tells the limit of ancestors that are above the mount.
    let statistics = read("memory.stat");
    let inherited = statistics.lines().filter_map(|line| line.strip_prefix("hierarchical_memory_limit"));
    limits.iter().map(String::as_str).chain(inherited).filter_map(|text| text.trim().parse().ok()).min()
}

/// What Slurm gave the job on this node, by its environment. A cluster may enforce that without control
/// groups.
fn slurm_limit(variable: impl Fn(&str) -> Option<String>) -> Option<u64> {
    // A request of 0 is for all of the node's memory.
    let number = |name: &str| variable(name)?.parse::<u64>().ok().filter(|&number| number > 0);
    let cpus = number("SLURM_CPUS_ON_NODE").or_else(|| number("SLURM_CPUS_PER_TASK")).unwrap_or(1);
    let gpus = number("SLURM_GPUS_ON_NODE").unwrap_or(1);
    let mebibytes = number("SLURM_MEM_PER_NODE")
        .or_else(|| Some(number("SLURM_MEM_PER_CPU")?.saturating_mul(cpus)))
        .or_else(|| Some(number("SLURM_MEM_PER_GPU")?.saturating_mul(gpus)))?;
    Some(mebibytes.saturating_mul(MEBIBYTE))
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

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION_2: &str =
        "35 24 0:30 / /sys/fs/cgroup rw,nosuid shared:9 - cgroup2 cgroup2 rw,nsdelegate\n";
    const VERSION_1: &str = "30 24 0:26 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n\
        31 24 0:27 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu,cpuacct\n\
        32 24 0:28 / /sys/fs/cgroup/memory rw shared:15 - cgroup cgroup rw,memory\n";

    /// On a made-up machine, whose `files` are under `/sys/fs/cgroup`.
    fn limit(mounts: &str, memberships: &str, files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        let write = |path: String, text: &str| {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, format!("{text}\n")).unwrap();
        };
        write("proc/self/mountinfo".into(), &format!("24 1 8:1 / / rw - ext4 /dev/sda1 rw\n{mounts}"));
        write("proc/self/cgroup".into(), memberships);
        files.iter().for_each(|(name, text)| write(format!("sys/fs/cgroup/{name}"), text));
        cgroup_limit(root.path())
    }

    #[test]
    fn the_least_limit_of_a_jobs_group_and_its_ancestors_counts() {
        let mut files = vec![
            ("slurm/memory.max", "9000"),
            ("slurm/job_7/memory.max", "4000"),
            ("slurm/job_7/step_0/memory.max", "max"),
            ("slurm/job_8/memory.max", "1000"),
        ];
        assert_eq!(limit(VERSION_2, "0::/slurm/job_7/step_0", &files), Some(4000));
        assert_eq!(limit(VERSION_2, "0::/user/shell", &files), None);
        files.push(("slurm/job_7/step_0/memory.high", "3000"));
        assert_eq!(limit(VERSION_2, "0::/slurm/job_7/step_0", &files), Some(3000));

        let files = [
            ("memory/memory.limit_in_bytes", "9223372036854771712"),
            ("memory/slurm/job_7/memory.limit_in_bytes", "4000"),
            ("memory/slurm/job_7/step_0/memory.limit_in_bytes", "9223372036854771712"),
            ("memory/other/memory.limit_in_bytes", "1000"),
        ];
        let memberships =
            "5:cpu,cpuacct:/other\n4:memory:/slurm/job_7/step_0\n1:name=systemd:/other\n0::/other";
        assert_eq!(limit(VERSION_1, memberships, &files), Some(4000));
    }

    #[test]
    fn a_container_sees_its_own_group_at_the_top_of_the_mount() {
        assert_eq!(limit(VERSION_2, "0::/", &[("memory.max", "5000")]), Some(5000));
        let mount = "32 24 0:28 /pods/a\\040b /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory";
        let mut files = vec![("memory/memory.limit_in_bytes", "5000")];
        assert_eq!(limit(mount, "4:memory:/pods/a b", &files), Some(5000));
        files.push(("memory/memory.stat", "cache 10\nhierarchical_memory_limit 2000"));
        assert_eq!(limit(mount, "4:memory:/pods/a b", &files), Some(2000));
        assert_eq!(cgroup_limit(tempfile::tempdir().unwrap().path()), None);
    }

    #[test]
    fn slurms_request_counts_for_the_node_or_for_each_cpu() {
        let mebibytes = |variables: &[(&str, &str)]| {
            let variable =
                |name: &str| Some(variables.iter().find(|(known, _)| *known == name)?.1.to_owned());
            slurm_limit(variable).map(|bytes| bytes / MEBIBYTE)
        };
        assert_eq!(mebibytes(&[("SLURM_MEM_PER_NODE", "3000"), ("SLURM_CPUS_ON_NODE", "4")]), Some(3000));
        assert_eq!(mebibytes(&[("SLURM_MEM_PER_CPU", "500"), ("SLURM_CPUS_ON_NODE", "4")]), Some(2000));
        assert_eq!(mebibytes(&[("SLURM_MEM_PER_GPU", "800"), ("SLURM_GPUS_ON_NODE", "2")]), Some(1600));
        assert_eq!(mebibytes(&[("SLURM_MEM_PER_NODE", "0")]), None);
        assert_eq!(mebibytes(&[("SLURM_CPUS_ON_NODE", "4")]), None);
    }
}
