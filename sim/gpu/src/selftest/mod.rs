//! Every kernel against its CPU twin, on small scenes that are built in, and the cost of each solver on both
//! devices.

mod bench;
pub(crate) mod blocks;
mod comparison;
mod costs;
mod liquid;
mod particles;
mod recording;
pub(crate) mod runs;
pub(crate) mod scenes;
pub(crate) mod smoke;
mod waves;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;

use bytemuck::Pod;
use flotsam_sim::Error;
use rayon::prelude::*;

use self::comparison::Comparison;
pub use self::costs::{Cost, Costs, Workload};
use crate::Gpu;
use crate::runtime::shaders::FILES;
use crate::runtime::{Buffer, Work};

/// A self-test is never cancelled: it runs in a process of its own, which can be ended.
pub(crate) static GO: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Every kernel, on the fewest scenes that reach them all.
    Short,
    Whole,
}

/// One stage on both devices, over all the scenes that it was tried on.
#[derive(Clone, Debug)]
pub struct Check {
    pub name: String,
    /// The worst difference. Unless the check says otherwise, it is a share of the largest value.
    pub error: f32,
    pub tolerance: f32,
    pub cpu_seconds: f64,
    pub gpu_seconds: f64,
    /// What stopped it, if it did not get as far as a result.
    pub fault: Option<String>,
}

impl Check {
    pub fn has_passed(&self) -> bool {
        self.error <= self.tolerance
    }

    fn stopped(name: &str, fault: String) -> Self {
        let fault = Some(fault);
        Self {
            name: name.into(),
            error: f32::INFINITY,
            tolerance: 0.0,
            cpu_seconds: 0.0,
            gpu_seconds: 0.0,
            fault,
        }
    }
}

/// Compares on one scene.
type Case = Box<dyn Fn(&Gpu) -> Result<Vec<Comparison>, Error> + Send + Sync>;

/// One check, or several that share a run.
pub struct Subject {
    pub name: &'static str,
    cases: Vec<Case>,
}

impl Subject {
    fn new<S: Send + Sync + 'static>(
        name: &'static str,
        scenes: impl IntoIterator<Item = S>,
        compare: impl Fn(&Gpu, &S) -> Result<Vec<Comparison>, Error> + Clone + Send + Sync + 'static,
    ) -> Self {
        let case = |scene: S| {
            let compare = compare.clone();
            Box::new(move |gpu: &Gpu| compare(gpu, &scene)) as Case
        };
        Self { name, cases: scenes.into_iter().map(case).collect() }
    }

    /// Leaves only the first `count` scenes in the short form.
    fn shortened(mut self, depth: Depth, count: usize) -> Self {
        if depth == Depth::Short {
            self.cases.truncate(count);
        }
        self
    }

    /// All of them, in the order that they build on each other. It records the CPU's steps, so it takes a
    /// moment.
    pub fn all(depth: Depth) -> Result<Vec<Self>, Error> {
        let mut all = blocks::subjects(depth);
        all.extend(liquid::subjects()?);
        all.push(runs::liquid().shortened(depth, 2));
        all.push(particles::subject().shortened(depth, 1));
        all.push(runs::particles().shortened(depth, 0));
        all.push(smoke::subject());
        all.push(runs::smoke().shortened(depth, 1));
        all.extend(waves::subjects());
        all.retain(|subject| !subject.cases.is_empty());
        Ok(all)
    }

    /// Stops after the first scene that fails.
    pub fn check(&self, gpu: &Gpu) -> Vec<Check> {
        let mut checks = Vec::new();
        for case in &self.cases {
            // A wrong kernel can hand the host counts and indices that make no sense.
            match catch_unwind(AssertUnwindSafe(|| case(gpu))) {
                Ok(Ok(comparisons)) => comparisons.iter().for_each(|one| one.add_to(self.name, &mut checks)),
                Ok(Err(error)) => return vec![Check::stopped(self.name, error.to_string())],
                Err(_) => return vec![Check::stopped(self.name, "the GPU's results make no sense".into())],
            }
            if !checks.iter().all(Check::has_passed) {
                break;
            }
        }
        checks
    }
}

/// Compiles every kernel, on all threads, so that no check's time has a compilation in it. `starting` hears
/// of each file.
pub fn compile(gpu: &Gpu, starting: impl Fn(&str) + Sync) -> Result<(), Error> {
    FILES.par_iter().try_for_each(|(file, _)| {
        starting(file);
        gpu.precompile(file)
    })
}

pub(crate) fn read<T: Pod>(
    work: &mut Work,
    buffer: &Buffer,
    items: std::ops::Range<usize>,
) -> Result<Vec<T>, Error> {
    Ok(work.wait(&[(buffer, items)], &GO)?.0.items(0))
}
