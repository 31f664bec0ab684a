//! A thin-walled shape's own triangles, and where paths meet them. Lengths are in metres, along the shape's axes.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use glam::Vec3;

use super::barrier::WATERTIGHT;
use super::bvh::Bvh;
use super::{Bounds, Derived, Shape};
use crate::error::Error;

/// In cells: a wall that is thinner than this may leak through cut cells, since one cell could reach through it.
const THIN: f32 = 2.0 * WATERTIGHT;
/// A wall has an area, on both sides, of at least so many times its thickness squared. A cube has 54, by its mean thickness.
const LEAST_AREA: f32 = 200.0;
/// In cells: a shell or a plate that is thinner than this is a wall however small it is.
const FOIL: f32 = 0.75;

#[derive(Clone)]
pub struct Sheet {
    derived: Arc<Derived>,
    /// How far a shell reaches to each side of its triangles. A solid has none.
    pub half_thickness: Option<f32>,
}

/// A place on a path.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Crossing {
    /// From 0 at the path's start to 1 at its end.
    pub share: f32,
    /// It faces the start.
    pub normal: Vec3,
}

/// What a path's end must get clear of.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Obstruction {
    pub normal: Vec3,
    /// Of the end, over the triangle's plane. It is not positive if the path crosses it.
    pub height: f32,
}

impl Shape {
    /// Whether it is mostly walls that are too thin for the cut cells of a grid of `cell` metres.
    pub fn is_thin_walled(&self, cell: f32, is_flat: bool) -> bool {
        let area = self.area() as f32;
        let is_wall =
            |thickness: f32, area: f32| thickness < THIN * cell && area >= LEAST_AREA * thickness * thickness;
        let is_thin = match (self.as_primitive(), self.thickness()) {
            (Some(_), _) => {
                let mut sides = self.bounds().size().to_array();
                sides.sort_by(f32::total_cmp);
                // A rod holds no water.
                sides[1] >= THIN * cell && (sides[0] < FOIL * cell || is_wall(sides[0], area))
            }
            (None, Some(thickness)) => thickness < FOIL * cell || is_wall(thickness, 2.0 * area),
            (None, None) => is_wall(2.0 * self.mass().volume as f32 / area, area),
        };
        is_thin && self.resolved_share(cell, is_flat) >= 1.0
    }

    pub(crate) fn sheet(&self, cancel: &AtomicBool) -> Result<Sheet, Error> {
        self.derived().bvh(cancel)?;
        Ok(Sheet {
            derived: self.derived().clone(),
            half_thickness: self.thickness().map(|whole| 0.5 * whole),
        })
    }
}

impl Sheet {
    fn tree(&self) -> &Bvh {
        self.derived.bvh(&AtomicBool::new(false)).expect("it was built with the sheet")
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.derived, &other.derived)
    }

    /// Its tree of boxes, for a device to walk with no stack.
    pub fn flattened(&self) -> Vec<[f32; 4]> {
        self.tree().flattened()
    }

    pub(crate) fn bounds(&self) -> Bounds {
        self.tree().bounds()
    }

    /// The first and the last place where a path crosses it.
    pub(crate) fn crossings(&self, from: Vec3, to: Vec3) -> Option<[Crossing; 2]> {
        let mut found: Option<[Crossing; 2]> = None;
        self.tree().visit(Bounds::new(from.min(to), from.max(to)), |corners| {
            if let Some(crossing) = crossing(corners, from, to) {
                let [first, last] = found.get_or_insert([crossing; 2]);
                *first = if crossing.share < first.share { crossing } else { *first };
                *last = if crossing.share > last.share { crossing } else { *last };
            }
        });
        found
    }

    /// The first triangle that a path crosses, or else the nearest that it ends within `margin` over.
    pub(crate) fn obstruction(&self, from: Vec3, to: Vec3, margin: f32) -> Option<Obstruction> {
        let mut found = None;
        let mut soonest = f32::INFINITY;
        let region = Bounds::new(from.min(to - margin), from.max(to + margin));
        self.tree().visit(region, |corners @ &[a, b, c]| {
            let (order, normal) = match crossing(corners, from, to) {
                Some(Crossing { share, normal }) => (share, normal),
                None => {
                    let normal = (b - a).cross(c - a);
                    let height = normal.dot(to - a);
                    let is_near = height * height < margin * margin * normal.length_squared();
                    if !(is_near && is_pierced(corners, to, normal)) {
                        return;
                    }
                    let normal = normal.normalize() * height.signum();
                    (1.0 + normal.dot(to - a) / margin, normal)
                }
            };
            if order < soonest {
                soonest = order;
                found = Some(Obstruction { normal, height: normal.dot(to - a) });
            }
        });
        found
    }

    /// Calls `visit` on every triangle in `region`, and on some others.
    pub(crate) fn visit(&self, region: Bounds, visit: impl FnMut(&[Vec3; 3])) {
        self.tree().visit(region, visit);
    }

    /// The nearest point of its triangles, if there is one within `limit`.
    pub(crate) fn nearest(&self, point: Vec3, limit: f32) -> Option<Vec3> {
        self.tree().nearest_within(point, limit)
    }

    /// Whether a point is within a solid.
    pub(crate) fn encloses(&self, point: Vec3) -> bool {
        self.half_thickness.is_none() && self.tree().winding(point) > 0.5
    }
}

fn crossing(corners @ &[a, b, c]: &[Vec3; 3], from: Vec3, to: Vec3) -> Option<Crossing> {
    let normal = (b - a).cross(c - a);
    let before = normal.dot(from - a);
    let after = normal.dot(to - a);
    let straddles = before.min(after) <= 0.0 && before.max(after) >= 0.0 && before != after;
    (straddles && is_pierced(corners, from, to - from)).then(|| Crossing {
        share: before / (before - after),
        normal: normal.normalize_or_zero() * (before - after).signum(),
    })
}

/// Whether a line passes through a triangle. Two triangles get exactly opposite signs for the edge that they share, so no line
/// slips between them.
fn is_pierced(corners: &[Vec3; 3], point: Vec3, direction: Vec3) -> bool {
    let [a, b, c] = corners.map(|corner| corner - point);
    let turns = Vec3::new(a.cross(b).dot(direction), b.cross(c).dot(direction), c.cross(a).dot(direction));
    turns.min_element() >= 0.0 || turns.max_element() <= 0.0
}
