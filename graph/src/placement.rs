//! Which device a stage runs on, and why.

use std::any::Any;
use std::sync::Arc;

use crate::cache::Cache;
use crate::device::{Device, Lane, Placement};
use crate::diagnostic::Diagnostic;
use crate::trace::Trace;

/// What placement knows of a GPU.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Adapter {
    pub name: String,
    /// All that could change the last bits of a result, such as the driver's version.
    pub driver: String,
    /// Whether the CPU only pretends to be a GPU.
    pub is_software: bool,
    /// Without timestamp queries, the GPU's stages can only be timed all together.
    pub has_timestamps: bool,
    /// In bytes; 0 if it cannot run kernels at all.
    pub largest_buffer: u64,
    /// The bytes that stages may use, if that is known.
    pub memory: Option<u64>,
}

/// A machine's GPU. Nodes know its real type.
pub trait Accelerator: Any + Send + Sync {
    /// Asked only when the answer matters, since loading a driver takes time and memory.
    fn adapter(&self) -> Option<Adapter>;

    /// What `demand` takes on this machine. An adapter that has not been tested yet is tested now, which takes seconds.
    /// An error means that this was cancelled.
    fn assess(&self, demand: &Demand) -> Result<Assessment, Diagnostic> {
        Ok(Assessment::assumed(demand))
    }

    /// How the adapter failed an earlier test, if it did. It starts no test.
    fn known_failure(&self) -> Option<String> {
        None
    }
}

/// What testing an adapter found, for one piece of work.
#[derive(Clone, Debug)]
pub struct Assessment {
    pub test: AdapterTest,
    /// Anything else that the user should know.
    pub warning: Option<Diagnostic>,
}

#[derive(Clone, Debug)]
pub enum AdapterTest {
    Passed {
        cpu_seconds: f64,
        gpu_seconds: f64,
    },
    /// A clause that follows the adapter's name, such as "failed its self-test".
    Failed(String),
}

impl Assessment {
    /// Takes the adapter on trust, and the demand's own times as true.
    pub fn assumed(&Demand { cpu_seconds, gpu_seconds, .. }: &Demand) -> Self {
        Self { test: AdapterTest::Passed { cpu_seconds, gpu_seconds }, warning: None }
    }
}

/// What a program may use.
#[derive(Clone)]
pub struct Resources {
    /// The most bytes of main memory that simulations may take.
    pub memory_budget: u64,
    /// Unless it is `Auto`, it overrides every node.
    pub device: Device,
    pub accelerator: Option<Arc<dyn Accelerator>>,
    pub trace: Arc<Trace>,
    /// Where a simulation may [keep](Cache::put_derived) what is slow to work out.
    pub cache: Option<Arc<Cache>>,
}

impl Resources {
    /// Resources with no GPU and no cache.
    pub fn new(memory_budget: u64) -> Self {
        Self { memory_budget, device: Device::Auto, accelerator: None, trace: Arc::default(), cache: None }
    }

    pub fn adapter(&self) -> Option<Adapter> {
        self.accelerator.as_ref()?.adapter()
    }
}

/// What some work that has GPU kernels would take.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    /// Which of the accelerator's measured costs applies, and to how many items.
    pub workload: &'static str,
    pub items: f64,
    /// Rough times on a desktop with a fast GPU, each with the transfers that its device would need. Work that would not
    /// gain even there stays on the CPU, and no driver is loaded for it.
    pub cpu_seconds: f64,
    pub gpu_seconds: f64,
    /// Bytes on the GPU, in all and in one piece.
    pub memory: u64,
    pub largest_buffer: u64,
    /// Whether what it reads is on the GPU already.
    pub is_resident: bool,
}

/// Places work whose node asks for `requested`, and that may have `share` of the GPU's memory. Also returns any warning.
pub(crate) fn place(
    resources: &Resources,
    requested: Device,
    share: f64,
    demand: Demand,
) -> Result<(Placement, Option<Diagnostic>), Diagnostic> {
    let gpu =
        |reason: &str, may_fall_back| Placement { lane: Lane::Gpu, reason: reason.into(), may_fall_back };
    let (device, asked) = match resources.device {
        Device::Auto => (requested, "the node's `device` asks for it"),
        forced => (forced, "`--device` asks for it"),
    };
    let overridden = (requested != Device::Auto && requested != device)
        .then(|| Diagnostic::warning("`--device` overrides it").on_field("device"));
    match device {
        Device::Cpu => return Ok((Placement::cpu(asked), overridden)),
        Device::Auto if !demand.is_resident && demand.cpu_seconds <= demand.gpu_seconds => {
            return Ok((Placement::cpu("it is too small to repay a GPU's waits and transfers"), None));
        }
        _ => {}
    }
    let adapter = resources.adapter();
    let obstacle = adapter.as_ref().map_or(Some("no graphics adapter was found".into()), |adapter| {
        exceeded_limit(adapter, share, demand)
    });
    Ok(match (device, obstacle, adapter) {
        (Device::Gpu, Some(why), _) => {
            return Err(Diagnostic::error(format!(
                "it cannot run on the GPU, though {asked}: {why}. Use `auto` or `cpu`"
            )));
        }
        (Device::Gpu, _, adapter) => {
            let failure = resources.accelerator.as_ref().and_then(|accelerator| accelerator.known_failure());
            let warning = adapter.zip(failure).map(|(adapter, why)| {
                Diagnostic::warning(format!("its results may be wrong: {} {why}", adapter.name))
            });
            (gpu(asked, false), warning.or(overridden))
        }
        (.., Some(adapter)) if adapter.is_software && !demand.is_resident => (
            Placement::cpu(format!("{} is a software adapter, which is slower than the CPU", adapter.name)),
            None,
        ),
        (_, Some(why), adapter) => {
            let warning = adapter.map(|_| Diagnostic::warning(format!("it runs on the CPU: {why}")));
            (Placement::cpu(why), warning)
        }
        _ if demand.is_resident => (gpu("what it reads is on the GPU already", true), None),
        (.., adapter) => {
            let accelerator = resources.accelerator.as_ref().expect("it has an adapter");
            let Assessment { test, warning } = accelerator.assess(&demand)?;
            match reason_against(test) {
                None => (gpu("it is large enough to be faster there", true), warning),
                Some(why) => {
                    let why = format!("{} {why}", adapter.unwrap_or_default().name);
                    let also =
                        warning.map_or_else(String::new, |other| format!(". Also, {}", other.message()));
                    let warning = Diagnostic::warning(format!("it runs on the CPU: {why}{also}"));
                    (Placement::cpu(why), Some(warning))
                }
            }
        }
    })
}

fn reason_against(test: AdapterTest) -> Option<String> {
    match test {
        AdapterTest::Failed(why) => Some(why),
        AdapterTest::Passed { cpu_seconds, gpu_seconds } if gpu_seconds < cpu_seconds => None,
        AdapterTest::Passed { cpu_seconds, gpu_seconds } => Some(format!(
            "is slower than the CPU at this size (about {:.1} ms against {:.1} ms, \
             as `flotsam selftest` last measured)",
            1e3 * gpu_seconds,
            1e3 * cpu_seconds
        )),
    }
}

fn exceeded_limit(adapter: &Adapter, share: f64, demand: Demand) -> Option<String> {
    let name = &adapter.name;
    let megabytes = |bytes: u64| format!("{:.0} MB", bytes as f64 / 1e6);
    if adapter.largest_buffer == 0 {
        Some(format!("{name} lacks WebGPU's compute shaders"))
    } else if demand.largest_buffer > adapter.largest_buffer {
        let needed = megabytes(demand.largest_buffer);
        let allowed = megabytes(adapter.largest_buffer);
        Some(format!("it needs a buffer of {needed}, and {name} allows {allowed}"))
    } else {
        let allowed = megabytes(
            adapter
                .memory
                .map(|memory| (memory as f64 * share) as u64)
                .filter(|&memory| demand.memory > memory)?,
        );
        Some(format!("it needs about {} of GPU memory, and may use {allowed}", megabytes(demand.memory)))
    }
}
