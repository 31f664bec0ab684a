//! Disjoint sets (union-find) of numbered items, with path halving.

/// Each item's parent. A root is its own parent.
pub struct Sets(Vec<u32>);

impl Sets {
    #[inline]
    pub fn new(count: usize) -> Self {
        Self((0..count as u32).collect())
    }

    /// The lowest member of the set that `item` is in.
    #[inline]
    pub fn find(&mut self, mut item: usize) -> usize {
        while self.0[item] as usize != item {
            self.0[item] = self.0[self.0[item] as usize];
            item = self.0[item] as usize;
        }
        item
    }

    #[inline]
    pub fn join(&mut self, a: usize, b: usize) {
        let a = self.find(a);
        let b = self.find(b);
        self.0[a.max(b)] = a.min(b) as u32;
    }
}
