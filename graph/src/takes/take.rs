//! One take's record, as `take.json` stores it.

use std::ops::RangeInclusive;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::cache::{branch_origin, variants_agree};
use crate::descriptor::Role;
use crate::key::Key;
use crate::run::Program;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Take {
    #[serde(skip)]
    pub id: String,
    /// Empty if it has none.
    pub name: String,
    pub is_pinned: bool,
    /// Its bake is under way, or it failed or was stopped.
    #[serde(default)]
    pub is_unfinished: bool,
    /// The file that it was baked from; empty if that was not saved.
    pub project: String,
    /// When it was baked, in seconds since 1970.
    pub(super) made: u64,
    pub(super) first_frame: i32,
    /// The time spent in the solvers, if one run made all its frames.
    pub seconds: Option<f64>,
    /// For each simulation, the key of each frame. The first names the run.
    pub(super) chains: Vec<Vec<Key>>,
    /// Each run, with who made its frames. Another maker's bake has the same keys and other frames, so it is another take.
    #[serde(default)]
    pub(super) makers: Vec<(Key, String)>,
    /// The simulations' variant, which the frames' keys leave out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) variant: Option<Key>,
}

/// Release 0.1.0 recorded no makers. The names of its own all start with this.
const FIRST_RELEASE: &str = "solver11-";

impl Take {
    pub fn frames(&self) -> RangeInclusive<i32> {
        let count = self.chains.iter().map(Vec::len).min().unwrap_or(0);
        self.first_frame..=self.first_frame.saturating_add(count as i32 - 1)
    }

    pub fn made(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(self.made.min(1 << 40))
    }

    pub fn title(&self) -> &str {
        if self.name.is_empty() { &self.id } else { &self.name }
    }

    /// The CPU's branch of a run counts as that run.
    pub(super) fn is_made_by(&self, run: Key, maker: &str) -> bool {
        if self.makers.is_empty() {
            return maker.starts_with(FIRST_RELEASE);
        }
        let parent = branch_origin(maker).map(|(parent, _)| parent);
        self.makers.iter().any(|(key, ours)| *key == run && (ours == maker || Some(ours.as_str()) == parent))
    }

    /// Whether the two have a maker in common for each run of the `other`.
    fn is_made_as(&self, other: &Self) -> bool {
        let shares_maker = |run: Key| {
            let mut theirs = other.makers.iter().filter(|(key, _)| *key == run);
            theirs.any(|(_, maker)| !self.makers.is_empty() && self.is_made_by(run, maker))
        };
        other.chains.iter().filter_map(|chain| chain.first().copied()).all(shares_maker)
    }

    /// Whether the user has said that it matters, by naming or pinning it.
    pub(super) fn is_named_or_pinned(&self) -> bool {
        self.is_pinned || !self.name.is_empty()
    }

    /// How many of its frames, from the first on, are those that `program` would make.
    pub fn shared_with(&self, program: &Program) -> usize {
        let start = program.plan().timeline.start;
        if !variants_agree(self.variant, variant_of(program)) {
            return 0;
        }
        let of = |simulation: usize| {
            let is_shared =
                |chain: &[Key], at: usize| chain[at] == program.frame_key(simulation, start + at as i32);
            let shared = |chain: &Vec<Key>| (0..chain.len()).take_while(|&at| is_shared(chain, at)).count();
            self.chains.iter().map(shared).max().unwrap_or(0)
        };
        program.plan().with_role(Role::Simulation).into_iter().map(of).min().unwrap_or(0)
    }

    pub(super) fn starts_with(&self, other: &Self) -> bool {
        variants_agree(self.variant, other.variant)
            && self.is_made_as(other)
            && other.chains.iter().all(|theirs| self.chains.iter().any(|ours| ours.starts_with(theirs)))
    }
}

pub(super) fn variant_of(program: &Program) -> Option<Key> {
    program.plan().variant(&program.plan().with_role(Role::Simulation))
}
