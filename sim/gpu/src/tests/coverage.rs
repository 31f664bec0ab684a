//! The short self-test reaches every kernel, and would miss any one that did nothing.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use super::gpu_or_skip;
use crate::Gpu;
use crate::runtime::shaders::{FILES, check, kernels_in, source};
use crate::selftest::{Check, Depth, Subject};

/// These only save time. Without the second, `extend_through_films` finds the same layers; without the others,
/// the preconditioner is worse and the solve's answer the same.
const SHORTCUTS: [&str; 3] = ["bottom.clear", "level_set.extend", "multigrid.clear_level"];

/// Sees every dispatch that is recorded for a device.
#[derive(Default)]
pub(crate) struct DispatchLog {
    kernels: Mutex<BTreeSet<&'static str>>,
    dispatches: AtomicUsize,
    omission: OnceLock<Omission>,
}

#[derive(Debug)]
struct Omission {
    kernel: String,
    /// Without the kernel, the host may redo a stage for ever. That counts as a failure, as a hang does in
    /// the program.
    most_dispatches: usize,
}

impl DispatchLog {
    pub fn lets_run(&self, kernel: &'static str) -> bool {
        self.kernels.lock().unwrap().insert(kernel);
        let count = self.dispatches.fetch_add(1, Ordering::Relaxed);
        let Some(omission) = self.omission.get() else { return true };
        assert!(count < omission.most_dispatches, "without {} the check does not end", omission.kernel);
        omission.kernel != kernel
    }
}

/// What a subject runs.
struct Reach {
    subject: Subject,
    kernels: BTreeSet<&'static str>,
    dispatches: usize,
}

fn all_kernels() -> BTreeSet<String> {
    let listed: BTreeSet<String> = FILES.iter().flat_map(|(file, _)| kernels_in(file)).collect();
    for (file, _) in FILES {
        for entry in check(&source(file)).unwrap().0.entry_points {
            assert!(listed.iter().any(|name| name.ends_with(&format!(".{}", entry.name))), "{}", entry.name);
        }
    }
    listed
}

/// Of each subject of the short form, the quickest first.
fn reaches(gpu: &Gpu) -> Vec<Reach> {
    crate::selftest::compile(gpu, |_| {}).unwrap();
    let reach = |subject: Subject| {
        let watched = gpu.twin();
        assert!(subject.check(&watched).iter().all(Check::has_passed), "{}", subject.name);
        let kernels = watched.dispatch_log().kernels.lock().unwrap().clone();
        let dispatches = watched.dispatch_log().dispatches.load(Ordering::Relaxed);
        println!("{}: {dispatches} dispatches, {} waits", subject.name, watched.traffic().waits);
        Reach { subject, kernels, dispatches }
    };
    let mut reaches: Vec<_> = Subject::all(Depth::Short).unwrap().into_iter().map(reach).collect();
    reaches.sort_by_key(|reach| reach.dispatches);
    reaches
}

#[test]
fn the_short_form_runs_every_kernel() {
    let Some(gpu) = gpu_or_skip() else { return };
    let reached: BTreeSet<_> =
        reaches(&gpu).into_iter().flat_map(|reach| reach.kernels).map(String::from).collect();
    assert_eq!(all_kernels().difference(&reached).collect::<Vec<_>>(), [""; 0]);
}

#[test]
#[ignore = "it takes minutes on a software adapter"]
fn the_short_form_fails_without_any_one_kernel() {
    let Some(gpu) = gpu_or_skip() else { return };
    let reaches = reaches(&gpu);
    let mut unmissed = all_kernels();
    unmissed.retain(|kernel| {
        let noticer = reaches.iter().filter(|reach| reach.kernels.contains(kernel.as_str())).find(|reach| {
            let lacking = gpu.twin();
            let omission = Omission { kernel: kernel.clone(), most_dispatches: 10 * reach.dispatches };
            lacking.dispatch_log().omission.set(omission).unwrap();
            !reach.subject.check(&lacking).iter().all(Check::has_passed)
        });
        println!("{kernel}: {:?}", noticer.map(|reach| reach.subject.name));
        noticer.is_none()
    });
    assert_eq!(Vec::from_iter(unmissed), SHORTCUTS);
}
