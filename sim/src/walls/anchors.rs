//! Films under thin walls.
//!
//! Where a wall lies on something, there may be no centre between the two. No pressure could then get under it, and a boat
//! would stay on the bed of a filling pool. So the wall sees the nearest layer of centres as just inside its support. The
//! place where it sees a centre is that cell's *anchor*.

use glam::Vec3;

use super::Wall;
use crate::cut_cells::Obstacle;
use crate::grid::Domain;
use crate::rigid::Motion;

/// How deep an anchor is in a support. Bodies in contact overlap by less.
pub(super) const ANCHOR_DEPTH: f32 = 0.25;
/// The layer that is anchored in a solid starts this deep in it, where a cell is still a tenth open.
const LAYER_DEPTH: f32 = 0.4;
/// A layer of cells that are joined by their faces is at most this thick.
const THICKEST_LAYER: f32 = 1.74;

/// What a wall may lie on, or what may lie on it.
pub(super) struct Supports<'a> {
    domain: &'a Domain,
    /// Whether the tank's floor and sides count.
    has_tank: bool,
    bodies: Vec<&'a Obstacle>,
    /// The wall's centre of mass, which says on which side of a thin support it lies.
    hub: Vec3,
}

impl<'a> Supports<'a> {
    pub fn of(wall: &Obstacle, domain: &'a Domain, near: impl Iterator<Item = &'a Obstacle>) -> Self {
        let keeps_film = |other: &&Obstacle| match other.sheet {
            // Of two loose walls, the upper lies on the lower.
            Some(_) => wall.has_film() && (other.motion != Motion::Dynamic || other.centre.y < wall.centre.y),
            None => wall.has_film() || other.has_film(),
        };
        let bodies = near.filter(|other| !(wall.bars_film || other.bars_film)).filter(keeps_film).collect();
        Self { domain, has_tank: wall.has_film(), bodies, hub: wall.centre }
    }

    /// Whether any centre from `first` to `last` may have an anchor.
    pub fn reach(&self, first: Vec3, last: Vec3) -> bool {
        let is_at_tank = (first.cmplt(Vec3::ONE) | last.cmpgt(self.domain.extent - 1.0)).any();
        (self.has_tank && is_at_tank) || !self.bodies.is_empty()
    }

    /// `None` if it is the centre itself.
    pub fn anchor(&self, centre: Vec3) -> Option<Vec3> {
        let mut anchor = centre;
        for body in &self.bodies {
            anchor += self.way_into(body, centre).unwrap_or_default();
        }
        for axis in (0..if self.domain.is_flat() { 2 } else { 3 }).filter(|_| self.has_tank) {
            let extent = self.domain.extent[axis];
            if centre[axis] < 1.0 - LAYER_DEPTH {
                anchor[axis] = anchor[axis].min(-ANCHOR_DEPTH);
            } else if axis != 1 && extent - centre[axis] < 1.0 - LAYER_DEPTH {
                anchor[axis] = anchor[axis].max(extent + ANCHOR_DEPTH);
            }
        }
        (anchor != centre).then_some(anchor)
    }

    fn way_into(&self, support: &Obstacle, centre: Vec3) -> Option<Vec3> {
        let envelope = support.envelope_distance(self.domain, centre);
        if envelope > THICKEST_LAYER {
            return None;
        }
        let (distance, normal, depth) = match Wall::of(support, self.domain) {
            Some(wall) => {
                let is_on_side =
                    |&(distance, away): &(f32, Vec3)| away.dot(self.hub - centre) + distance > 0.0;
                let (distance, away) = wall.offset(centre, THICKEST_LAYER).filter(is_on_side)?;
                (distance, away, 0.0)
            }
            None => (envelope, support.normal(self.domain, centre), LAYER_DEPTH),
        };
        let is_in_layer = distance + depth < normal.abs().element_sum();
        (is_in_layer && distance > -ANCHOR_DEPTH).then(|| -(distance + ANCHOR_DEPTH) * normal)
    }
}
