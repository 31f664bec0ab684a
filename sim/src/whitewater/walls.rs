//! Thin walls between two frames. A distance field cannot tell on which side of one a speck is, so its path is traced.

use std::sync::atomic::AtomicBool;

use glam::Vec3;

use super::Moment;
use crate::error::Error;
use crate::geometry::{Pose, Sheet};

struct MovingSheet {
    sheet: Sheet,
    /// From the world to the shape, in the frame before and in this one.
    inward: [Pose; 2],
}

pub(super) struct Walls(Vec<MovingSheet>);

impl Walls {
    pub fn new(moment: &Moment, cancel: &AtomicBool) -> Result<Self, Error> {
        let domain = moment.liquid.domain();
        let mut sheets = Vec::new();
        for (index, &(shape, pose)) in moment.solids.iter().enumerate() {
            if shape.is_thin_walled(domain.cell(), domain.is_flat()) {
                // In the frame in which a body is born, the lists do not match.
                let is_known = moment.poses_before.len() == moment.solids.len();
                let before = if is_known { moment.poses_before[index] } else { pose };
                sheets.push(MovingSheet {
                    sheet: shape.sheet(cancel)?,
                    inward: [before.inverse(), pose.inverse()],
                });
            }
        }
        Ok(Self(sheets))
    }

    /// Whether a speck that went from `start` to `end` since the frame before has passed one.
    pub fn were_crossed(&self, start: Vec3, end: Vec3) -> bool {
        self.0.iter().any(|wall| wall.is_between(wall.inward[0].apply(start), end))
    }

    /// Where a wall that stopped such a speck has carried it, unless that is through another.
    pub fn stopped(&self, start: Vec3, end: Vec3) -> Option<Vec3> {
        let wall = self.0.iter().find(|wall| wall.is_between(wall.inward[0].apply(start), end))?;
        let carried = wall.inward[1].inverse().apply(wall.inward[0].apply(start));
        (!self.were_crossed(start, carried)).then_some(carried)
    }

    /// Whether one is between two points now.
    pub fn part(&self, first: Vec3, second: Vec3) -> bool {
        self.0.iter().any(|wall| wall.is_between(wall.inward[1].apply(first), second))
    }
}

impl MovingSheet {
    fn is_between(&self, in_shape: Vec3, in_world: Vec3) -> bool {
        self.sheet.crossings(in_shape, self.inward[1].apply(in_world)).is_some()
    }
}
