//! A tree of some bodies' boxes.

use rapier3d::parry::bounding_volume::Aabb;
use rapier3d::parry::partitioning::{Bvh, BvhBuildStrategy};

pub(in crate::rigid) struct BoxTree {
    /// Each body with its box. The tree numbers them by their places here, since parry allows no gaps in a small one.
    pub boxes: Vec<(usize, Aabb)>,
    tree: Bvh,
}

impl BoxTree {
    pub fn new(boxes: Vec<(usize, Aabb)>) -> Self {
        let tree =
            Bvh::from_iter(BvhBuildStrategy::Binned, boxes.iter().map(|(_, bounds)| *bounds).enumerate());
        Self { boxes, tree }
    }

    /// The bodies whose boxes meet `bounds`.
    pub fn near<'a>(&'a self, bounds: &'a Aabb) -> impl Iterator<Item = usize> {
        self.tree.intersect_aabb(bounds).map(|place| self.boxes[place as usize].0)
    }
}
