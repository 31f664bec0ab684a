//! How the timeline lines up with the animation in files.
//!
//! A file's frame N is at N / fps seconds, so its part in a simulation depends on the timeline's start and rate. The keys
//! of frames have neither, and must not change. So the clock goes into the name of a run's maker, and into its takes.

use std::sync::PoisonError;

use super::{Plan, Task};
use crate::input_file::KnownClip;
use crate::key::{Hasher, Key};
use crate::timeline::Timeline;

impl Task {
    /// The times of the first and last keys of its file.
    fn clip(&self) -> Option<[f64; 2]> {
        let read = self.descriptor.clip?;
        let (_, file) = self.files.first()?;
        let companions: Vec<Key> = self.companions.iter().map(|(_, file)| file.hash).collect();
        let mut known = file.clip.lock().unwrap_or_else(PoisonError::into_inner);
        known.take_if(|known| known.companions != companions);
        let find = || {
            let named =
                self.companions.iter().map(|(companion, file)| (companion.name.as_str(), &file.bytes[..]));
            KnownClip { companions, clip: read(&file.path, &file.bytes, named.collect()) }
        };
        known.get_or_insert_with(find).clip
    }

    /// A hash of how its file's animation lines up with `timeline`; `None` if it has no animated file.
    pub(super) fn clock(&self, timeline: Timeline) -> Option<Key> {
        let numbers = [timeline.start.into(), timeline.fps, timeline.misses(self.clip()?).into()];
        Some(Key::of(|hasher| numbers.map(f64::to_le_bytes).iter().for_each(|bytes| hasher.bytes(bytes))))
    }
}

impl Plan {
    /// What the keys of `simulations` leave out because release 0.1.0 did, if there is anything: the clocks of animated files,
    /// and which parameters have their [former defaults](crate::ParamSpec::former_default).
    pub(crate) fn variant(&self, simulations: &[usize]) -> Option<Key> {
        let members: Vec<&Task> = simulations
            .iter()
            .flat_map(|&simulation| self.upstream(simulation))
            .map(|task| &self.tasks[task])
            .collect();
        let clocks: Vec<Key> = members.iter().filter_map(|task| task.clock(self.timeline)).collect();
        let renewed = members
            .iter()
            .flat_map(|task| &task.signals)
            .filter(|signal| signal.spec.former_default.is_some());
        let are_former: Vec<bool> = renewed
            .map(|signal| signal.at(self.timeline.start.into()).ok() == signal.spec.former_default)
            .collect();
        let hash = |hasher: &mut Hasher| {
            clocks.iter().for_each(|clock| hasher.bytes(&clock.0));
            let former = (0u64..).zip(&are_former).filter(|(_, is_former)| **is_former);
            former.for_each(|(number, _)| hasher.bytes(&number.to_le_bytes()));
        };
        (!clocks.is_empty() || !are_former.is_empty()).then(|| Key::of(hash))
    }
}
