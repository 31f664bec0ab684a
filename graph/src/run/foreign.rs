//! Which maker's bake to play. Two makers' frames differ a little, so a shot should not change from one to the other.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use super::provenance::Provenance;
use crate::cache::{Cache, Retention, RunId, branch_origin};
use crate::key::Key;

/// One unbroken run by another maker.
pub(super) struct ForeignBake {
    run: RunId,
    /// If it is a branch: the run that it left, and the last frame that the two share.
    origin: Option<(RunId, i32)>,
}

impl ForeignBake {
    /// `None` if our own makers have all that are `wanted`, at least as lastingly as `retention`. Otherwise the bake that
    /// gets furthest through the whole `shot`, if that is further than ours get. So the parts of a shot that are
    /// made apart agree.
    pub fn longest(
        provenance: &Provenance,
        cache: &Cache,
        wanted: RangeInclusive<i32>,
        shot: RangeInclusive<i32>,
        retention: Retention,
    ) -> Option<Self> {
        let key = provenance.chain.run();
        let own_makers = [*shot.start(), *shot.end()].into_iter().flat_map(|frame| provenance.makers(frame));
        let own_names: HashSet<&str> = own_makers.map(|maker| maker.run.maker.as_str()).collect();
        let mut others = cache.baked_makers(&provenance.primary.run);
        others.retain(|maker| !own_names.contains(maker.as_str()));
        if others.is_empty() {
            return None;
        }
        let run_of = |maker: &str| RunId { key, maker: maker.to_owned() };
        let on_disk: HashSet<Key> =
            own_names.iter().flat_map(|maker| cache.frames_by(&run_of(maker), retention)).collect();
        let is_own = |frame: &i32| on_disk.contains(&provenance.chain.key(*frame));
        if wanted.into_iter().all(|frame| is_own(&frame)) {
            return None;
        }
        let own_length = shot.clone().take_while(is_own).count();
        let measured = |maker: String| {
            let origin = branch_origin(&maker).map(|(parent, frame)| (run_of(parent), frame));
            let bake = Self { run: run_of(&maker), origin };
            (bake.length(provenance, cache, shot.clone()), bake)
        };
        let longer = others.into_iter().map(measured).filter(|(length, _)| *length > own_length);
        longer.max_by_key(|(length, _)| *length).map(|(_, bake)| bake)
    }

    /// The run that `frame` is filed under.
    pub fn run_at(&self, frame: i32) -> &RunId {
        match &self.origin {
            Some((parent, last_shared)) if frame <= *last_shared => parent,
            _ => &self.run,
        }
    }

    /// How many of `frames` it has, from the first on.
    fn length(&self, provenance: &Provenance, cache: &Cache, frames: RangeInclusive<i32>) -> usize {
        let later = cache.frames_by(&self.run, Retention::Baked);
        let earlier =
            self.origin.as_ref().map(|(parent, last)| (cache.frames_by(parent, Retention::Baked), *last));
        let has = |frame: &i32| match &earlier {
            Some((keys, last_shared)) if frame <= last_shared => keys.contains(&provenance.chain.key(*frame)),
            _ => later.contains(&provenance.chain.key(*frame)),
        };
        frames.take_while(has).count()
    }
}
