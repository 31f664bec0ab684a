//! A stable sort by small whole keys, such as cells.

use flotsam_sim::Error;

use super::scan::{Scan, clear};
use crate::runtime::{Buffer, Launch, Work};

pub(crate) struct Sort {
    /// The caller writes each item's bin here.
    pub keys: Buffer,
    /// The items, from the first bin's to the last's.
    pub order: Buffer,
    /// Where each bin starts in `order`, and where the last ends.
    pub starts: Buffer,
    members: Buffer,
    scan: Scan,
}

impl Sort {
    pub fn new(work: &Work) -> Result<Self, Error> {
        let array = || work.array("sorting keys", 4);
        Ok(Self {
            keys: array()?,
            order: array()?,
            starts: array()?,
            members: array()?,
            scan: Scan::default(),
        })
    }

    /// The last sort's `starts` are kept.
    pub fn reserve(&mut self, work: &mut Work, items: usize, bins: usize) -> Result<(), Error> {
        [&mut self.keys, &mut self.order, &mut self.members]
            .into_iter()
            .try_for_each(|buffer| buffer.fit(items))?;
        work.grow(&mut self.starts, bins + 1)
    }

    /// Sorts as many items as the first word of `item_count` says, which is at most `items`.
    pub fn run(
        &mut self,
        work: &mut Work,
        item_count: &Buffer,
        items: usize,
        bins: usize,
    ) -> Result<(), Error> {
        let Self { keys, order, starts, members, scan } = self;
        let bindings = bind![
            item_count: item_count, keys: keys, counts: starts, starts: starts, order: order,
            members: members,
        ];
        clear(work, starts, bins);
        work.run("sort.count", Launch::items(items), &[&bindings]);
        scan.run(work, starts, bins)?;
        work.run("sort.fill_bins", Launch::items(items), &[&bindings]);
        work.run("sort.rank", Launch::items(items), &[&bindings]);
        Ok(())
    }
}
