//! Small values in the slots of a buffer. Most are the same at every step, so each is sent only once.

use rustc_hash::FxHashMap;

use super::{Buffer, Gpu};

pub(super) struct SlotCache {
    pub buffer: Buffer,
    /// The buffer's items that are the cache's.
    slots: std::ops::Range<u32>,
    known: FxHashMap<Vec<u8>, u32>,
    /// The last slots that were taken, end to end.
    unsent: Vec<u8>,
}

impl SlotCache {
    pub fn new(buffer: Buffer, first_slot: u32) -> Self {
        Self {
            slots: first_slot..buffer.capacity() as u32,
            buffer,
            known: FxHashMap::default(),
            unsent: Vec::new(),
        }
    }

    pub fn has_room_for(&self, count: usize) -> bool {
        self.known.len() + count <= self.slots.len()
    }

    /// Call it only once all work that uses the present values has been submitted.
    pub fn clear(&mut self) {
        self.known.clear();
        self.unsent.clear();
    }

    pub fn slot_of(&mut self, value: &[u8]) -> u32 {
        self.known.get(value).copied().unwrap_or_else(|| {
            let slot = self.slots.start + self.known.len() as u32;
            self.known.insert(value.to_vec(), slot);
            self.unsent.extend_from_slice(value);
            self.unsent.resize(self.unsent.len().next_multiple_of(self.buffer.stride()), 0);
            slot
        })
    }

    pub fn send(&mut self, gpu: &Gpu) {
        let bytes = self.unsent.len() as u64;
        if bytes > 0 {
            gpu.count(|traffic| {
                traffic.bytes_written += bytes;
                traffic.control_bytes_written += bytes;
            });
            let end = (self.slots.start as usize + self.known.len()) * self.buffer.stride();
            gpu.queue().write_buffer(self.buffer.raw(), end as u64 - bytes, &self.unsent);
            self.unsent.clear();
        }
    }
}
