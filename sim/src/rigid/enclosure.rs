//! The floors and walls of tanks, and which of them each body meets.
//!
//! A wall is an infinite plane, so a body that met the walls of two tanks that lie apart would be crushed between
//! them. Each body meets only the tanks that it starts in or above.

use glam::Vec3;

use super::Body;
use crate::geometry::Bounds;

/// A tank's floor, and its walls, which go on upward.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Enclosure {
    pub bounds: Bounds,
    /// Whether bodies pass its low and its high side along each axis.
    pub open_sides: [[bool; 2]; 3],
}

/// A plane that keeps bodies on the side that its normal points to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wall {
    pub normal: Vec3,
    pub point: Vec3,
}

impl Enclosure {
    pub(super) fn closed(bounds: Bounds) -> Self {
        Self { bounds, open_sides: [[false; 2]; 3] }
    }

    /// Joins the enclosures of two fluids that are in one `tank`. A side is open only if it is open for both.
    /// Where a fluid has rounded the tank to its cells, the tank's true sides are used.
    pub(crate) fn shared_with(self, other: Self, tank: Bounds) -> Self {
        let is_open = |axis: usize, side: usize| self.open_sides[axis][side] && other.open_sides[axis][side];
        Self {
            bounds: if self.bounds == other.bounds { self.bounds } else { tank },
            open_sides: [0, 1, 2].map(|axis| [is_open(axis, 0), is_open(axis, 1)]),
        }
    }

    /// Whether the side that faces along `outward` is open.
    fn is_open(&self, outward: Vec3) -> bool {
        self.open_sides[outward.abs().max_position()][usize::from(outward.element_sum() > 0.0)]
    }

    /// Its floor and its walls, without those that are open. A flat scene has no walls across Z.
    pub(super) fn walls(self, is_flat: bool) -> impl Iterator<Item = Wall> {
        let Bounds { min, max } = self.bounds;
        [(Vec3::Y, min), (Vec3::X, min), (Vec3::NEG_X, max), (Vec3::Z, min), (Vec3::NEG_Z, max)]
            .into_iter()
            .take(if is_flat { 3 } else { 5 })
            .map(|(normal, point)| Wall { normal, point })
            .filter(move |wall| !self.is_open(-wall.normal))
    }

    /// The space in it and above it.
    fn column(&self, is_flat: bool) -> Bounds {
        let Bounds { mut min, mut max } = self.bounds;
        max.y = f32::INFINITY;
        if is_flat {
            min.z = f32::NEG_INFINITY;
            max.z = f32::INFINITY;
        }
        Bounds::new(min, max)
    }

    /// Whether its floor keeps a falling body out of the tank `below`.
    fn covers(&self, below: &Self) -> bool {
        !self.is_open(Vec3::NEG_Y) && self.bounds.min.y >= below.bounds.max.y
    }
}

/// Whether a body meets the walls of each of the `tanks`.
///
/// It meets those that its centre starts in or above, except one that lies beneath the floor of another of them.
/// A body that starts in none is treated as if it started at the nearest point of one.
pub(crate) fn tanks_met(body: &Body, tanks: &[Enclosure], is_flat: bool) -> Vec<bool> {
    if tanks.len() <= 1 {
        return vec![true; tanks.len()];
    }
    let centre = body.pose.apply(body.shape.bounds().centre());
    let start = tanks
        .iter()
        .map(|tank| tank.column(is_flat))
        .map(|column| centre.max(column.min).min(column.max))
        .min_by(|a, b| a.distance_squared(centre).total_cmp(&b.distance_squared(centre)))
        .unwrap_or(centre);
    let holds = |tank: &Enclosure| tank.column(is_flat).contains(start);
    let is_covered = |tank: &Enclosure| tanks.iter().any(|above| holds(above) && above.covers(tank));
    tanks.iter().map(|tank| holds(tank) && !is_covered(tank)).collect()
}
