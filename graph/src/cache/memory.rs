//! An LRU cache of bytes by key, with a limit on their total.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::Content;
use crate::key::Key;

type Slot = (Key, Content);

struct Entry {
    last_used: u64,
    bytes: Arc<Vec<u8>>,
}

pub(super) struct Memory {
    limit: u64,
    size: u64,
    clock: u64,
    entries: HashMap<Slot, Entry>,
    by_use: BTreeMap<u64, Slot>,
}

impl Memory {
    pub fn new(limit: u64) -> Self {
        Self { limit, size: 0, clock: 0, entries: HashMap::new(), by_use: BTreeMap::new() }
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    pub fn has(&self, slot: Slot) -> bool {
        self.entries.contains_key(&slot)
    }

    pub fn get(&self, slot: Slot) -> Option<Arc<Vec<u8>>> {
        self.entries.get(&slot).map(|entry| entry.bytes.clone())
    }

    /// Also marks an entry that is there already as just used.
    pub fn put(&mut self, slot: Slot, bytes: Arc<Vec<u8>>) {
        self.remove(slot);
        self.clock += 1;
        self.size += bytes.capacity() as u64;
        self.entries.insert(slot, Entry { last_used: self.clock, bytes });
        self.by_use.insert(self.clock, slot);
        while let Some((_, &oldest)) = self.by_use.first_key_value().filter(|_| self.size > self.limit) {
            self.remove(oldest);
        }
    }

    fn remove(&mut self, slot: Slot) {
        if let Some(Entry { last_used, bytes }) = self.entries.remove(&slot) {
            self.size -= bytes.capacity() as u64;
            self.by_use.remove(&last_used);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_entry_used_longest_ago_goes_first() {
        let mut memory = Memory::new(30);
        let slot = |id: u8| (Key([id; 16]), Content::Frame);
        [0, 1, 2, 0, 3].into_iter().for_each(|id| memory.put(slot(id), Arc::new(vec![id; 10])));
        assert_eq!([0, 1, 2, 3].map(|id| memory.has(slot(id))), [true, false, true, true]);
    }
}
