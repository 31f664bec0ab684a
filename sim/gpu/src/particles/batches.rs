//! The list of all pairs, cut into batches of particles. A whole list can be larger than a driver lets one buffer be.

use std::ops::Range;

use flotsam_sim::Error;

use super::PAIR_BYTES;
use crate::Demand;
use crate::runtime::{Bindings, Buffer, LANES, Launch, Work};

/// The most pairs in a batch on a device with these limits.
pub(super) fn most_pairs(limits: &wgpu::Limits) -> usize {
    Demand::largest_allowed(limits) as usize / PAIR_BYTES
}

#[derive(Default)]
pub(super) struct Batches {
    /// Each starts on a whole workgroup, so that sums are taken in the same order however the list is cut.
    particles: Vec<Range<usize>>,
    /// One for each batch.
    pairs: Vec<Buffer>,
}

impl Batches {
    /// `starts` has the number of pairs before each particle and then the total, all modulo 2³².
    pub fn divide(&mut self, work: &Work, starts: &[u32], most_pairs: usize) -> Result<(), Error> {
        let count = starts.len() - 1;
        let pairs_in =
            |particles: &Range<usize>| starts[particles.end].wrapping_sub(starts[particles.start]) as usize;
        self.particles.clear();
        for group in (0..count).step_by(LANES).map(|first| first..count.min(first + LANES)) {
            match self.particles.last_mut() {
                Some(batch) if pairs_in(batch) + pairs_in(&group) <= most_pairs => batch.end = group.end,
                _ => self.particles.push(group),
            }
        }
        self.pairs.truncate(self.particles.len());
        while self.pairs.len() < self.particles.len() {
            self.pairs.push(work.array("neighbours", PAIR_BYTES)?);
        }
        self.pairs.iter_mut().zip(&self.particles).try_for_each(|(pairs, batch)| pairs.fit(pairs_in(batch)))
    }

    /// Runs `kernel` once for each batch.
    pub fn run(&self, work: &mut Work, kernel: &'static str, bindings: &Bindings) {
        for (particles, pairs) in self.particles.iter().zip(&self.pairs) {
            let batch = bind![batch_start: particles.start as u32, pairs: *pairs];
            work.run(kernel, Launch::items(particles.len()), &[&batch, bindings]);
        }
    }
}
