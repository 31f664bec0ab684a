//! What the cache files a frame or a checkpoint under, besides its key.

use crate::key::Key;

/// How long a frame is kept, from least to most lasting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Retention {
    /// In memory, or on disk until newer scratch needs the room.
    Cached,
    Baked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Content {
    Frame,
    Checkpoint,
}

/// Names one simulation's run by one [maker](crate::Simulation::maker). The frames of a run share a folder.
#[derive(Clone)]
pub(crate) struct RunId {
    pub key: Key,
    pub maker: String,
}

impl RunId {
    pub(super) fn derived(recipe: &[u8]) -> Self {
        Self { key: Key::of(|hasher| hasher.bytes(recipe)), maker: "derived".into() }
    }

    /// In a maker's name, this comes before the simulation's variant.
    pub const VARIANT: &str = "-variant";

    /// Whether `maker` has made the same shot, and not another variant of it.
    pub(super) fn is_same_shot_as(&self, maker: &str) -> bool {
        let [ours, theirs] =
            [&self.maker, maker].map(|name| name.split_once(Self::VARIANT)?.1.split('-').next());
        variants_agree(ours, theirs)
    }

    /// The key in memory, which tells this maker's frame from another's of the same `key`.
    pub(super) fn memory_key(&self, key: Key) -> Key {
        Key::of(|hasher| [&key.0, self.maker.as_bytes()].into_iter().for_each(|part| hasher.bytes(part)))
    }
}

/// Release 0.1.0 recorded no variant, so its bakes agree with any.
pub(crate) fn variants_agree<T: PartialEq>(ours: Option<T>, theirs: Option<T>) -> bool {
    ours.zip(theirs).is_none_or(|(ours, theirs)| ours == theirs)
}

/// If a maker's name is a branch's: the maker that it took over from, and the last frame that they share.
pub(crate) fn branch_origin(maker: &str) -> Option<(&str, i32)> {
    let (parent, frame) = maker.split_once("-from-")?.1.rsplit_once("-at-")?;
    Some((parent, frame.parse().ok()?))
}
