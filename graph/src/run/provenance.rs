//! Which maker makes each of a simulation's frames: its own device, or the CPU once that has failed.

use std::sync::{Arc, OnceLock};

use crate::cache::{Cache, Content, Retention, RunId};
use crate::compile::{KeyChain, Plan};
use crate::key::Key;
use crate::simulation::Simulation;

/// A simulation's exact state at a frame.
#[derive(Clone)]
pub(super) struct Checkpoint {
    pub frame: i32,
    pub state: Arc<Vec<u8>>,
}

/// A [maker](Simulation::maker) at work: a simulation on one device, and the run that its frames are filed under.
#[derive(Clone)]
pub(super) struct Maker {
    pub simulation: Arc<dyn Simulation>,
    pub run: RunId,
    /// The checkpoint that this maker took over from, if it did not start at the first frame.
    pub origin: Option<Checkpoint>,
}

/// The CPU's frames after a fault. They are marked as a branch, since neither device alone would make them.
pub(super) struct Branch {
    taken_over: Maker,
    /// Remakes, on the CPU, the earlier frames that have left the cache.
    from_the_start: Maker,
}

/// The keys of one simulation's frames, and who makes which.
pub(super) struct Provenance {
    pub chain: KeyChain,
    /// The maker on the device that the simulation was placed on.
    pub primary: Maker,
    /// The end of its makers' names: the nodes' versions, and any [variant](Plan::variant).
    revision: String,
    /// Shared with later programs for as long as the simulation is the same.
    branch: Arc<OnceLock<Branch>>,
    /// The frame where a branch that an earlier run left in the cache starts, once that has been looked for.
    adopted: OnceLock<Option<i32>>,
}

impl Provenance {
    pub fn new(
        plan: &Plan,
        task: usize,
        simulation: Arc<dyn Simulation>,
        branch: Arc<OnceLock<Branch>>,
    ) -> Self {
        let chain = KeyChain::new(plan, task);
        let versions: u32 =
            chain.members.iter().map(|&member| plan.tasks[member].descriptor.version - 1).sum();
        let variant =
            plan.variant(&[task]).map(|variant| format!("{}{:.12}", RunId::VARIANT, variant.to_string()));
        let revision = format!("r{versions}{}", variant.unwrap_or_default());
        Self {
            primary: maker(simulation, chain.run(), &revision),
            chain,
            revision,
            branch,
            adopted: OnceLock::new(),
        }
    }

    /// What the CPU would be asked to run after a fault.
    pub fn fallback(&self) -> Option<Arc<dyn Simulation>> {
        self.primary.simulation.fallback().filter(|_| !self.has_fallen_back())
    }

    pub fn has_fallen_back(&self) -> bool {
        self.branch.get().is_some()
    }

    /// The first frame that differs since the CPU took over.
    pub fn branch_start(&self) -> Option<i32> {
        Some(self.branch.get()?.taken_over.origin.as_ref().map_or(i32::MIN, |origin| origin.frame + 1))
    }

    /// `origin` is the last checkpoint that the simulation's own device made.
    pub fn fall_back(&self, simulation: Arc<dyn Simulation>, origin: Option<Checkpoint>) {
        let from_the_start = maker(simulation, self.chain.run(), &self.revision);
        let mut taken_over = from_the_start.clone();
        if let Some(Checkpoint { frame, .. }) = origin {
            taken_over.run.maker = format!("{}{frame}", self.branch_prefix(&from_the_start));
            taken_over.origin = origin;
        }
        self.branch.get_or_init(|| Branch { taken_over, from_the_start });
    }

    fn branch_prefix(&self, on_cpu: &Maker) -> String {
        format!("{}-from-{}-at-", on_cpu.run.maker, self.primary.run.maker)
    }

    /// Follows the branch of an earlier bake, so that it counts as finished and plays without a jump.
    /// Returns the frame that it starts from.
    pub fn adopt_branch(&self, cache: &Cache) -> Option<i32> {
        *self.adopted.get_or_init(|| {
            let on_cpu = maker(self.fallback()?, self.chain.run(), &self.revision);
            let prefix = self.branch_prefix(&on_cpu);
            let run = self.chain.run();
            let origin = |maker: String| {
                let frame: i32 =
                    maker.strip_prefix(&prefix)?.parse().ok().filter(|&frame| self.chain.covers(frame))?;
                // It may have been made before an edit that changes these frames.
                cache
                    .get(
                        &RunId { key: run, maker },
                        self.chain.key(frame + 1),
                        Content::Frame,
                        Retention::Cached,
                    )
                    .ok()??;
                let key = self.chain.key(frame);
                let state =
                    cache.get(&self.primary.run, key, Content::Checkpoint, Retention::Cached).ok()??;
                Some(Checkpoint { frame, state })
            };
            let origins = cache.baked_makers(&self.primary.run).into_iter().filter_map(origin);
            let latest = origins.max_by_key(|origin| origin.frame)?;
            let frame = latest.frame;
            self.fall_back(on_cpu.simulation, Some(latest));
            Some(frame)
        })
    }

    /// The makers whose `frame` counts as ours, the best first. The last makes the frame if none has it.
    pub fn makers(&self, frame: i32) -> Vec<&Maker> {
        match self.branch.get() {
            None => vec![&self.primary],
            Some(branch) if branch.taken_over.origin.as_ref().is_none_or(|origin| frame > origin.frame) => {
                vec![&branch.taken_over]
            }
            Some(branch) => vec![&self.primary, &branch.from_the_start],
        }
    }

    pub fn maker(&self, frame: i32) -> &Maker {
        self.makers(frame).pop().unwrap_or(&self.primary)
    }

    /// The maker of new frames now.
    pub fn latest(&self) -> &Maker {
        self.maker(i32::MAX)
    }
}

fn maker(simulation: Arc<dyn Simulation>, key: Key, revision: &str) -> Maker {
    Maker {
        run: RunId { key, maker: format!("{}-{revision}", simulation.maker()) },
        simulation,
        origin: None,
    }
}
