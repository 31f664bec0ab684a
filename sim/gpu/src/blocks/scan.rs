//! Exclusive prefix sums of any length.

use flotsam_sim::Error;

use crate::runtime::{Buffer, LANES, Launch, Work};

const BLOCK: usize = 16 * LANES;

/// Keeps the totals of blocks, of blocks of those, and so on.
#[derive(Default)]
pub(crate) struct Scan(Vec<Buffer>);

pub(crate) fn clear(work: &mut Work, values: &Buffer, count: usize) {
    work.run("scan.clear", Launch::items(count), &[&bind![values: values, count: count as u32]]);
}

impl Scan {
    /// Replaces each of the first `count` values by the sum of those before it. The one after them gets the
    /// total.
    pub fn run(&mut self, work: &mut Work, values: &Buffer, count: usize) -> Result<(), Error> {
        self.level(work, values, count + 1, 0)
    }

    fn level(&mut self, work: &mut Work, values: &Buffer, count: usize, depth: usize) -> Result<(), Error> {
        if depth == self.0.len() {
            self.0.push(work.array("partial sums", 4)?);
        }
        let blocks = count.div_ceil(BLOCK);
        self.0[depth].fit(blocks)?;
        let totals = self.0[depth].clone();
        let bindings = bind![values: values, totals: totals, count: count as u32];
        work.run("scan.within_blocks", Launch::Groups(blocks), &[&bindings]);
        if blocks > 1 {
            self.level(work, &totals, blocks, depth + 1)?;
            work.run("scan.add_totals", Launch::items(count), &[&bindings]);
        }
        Ok(())
    }
}
