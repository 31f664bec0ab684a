//! Where two surfaces touch, or soon may: a corner on a face, or a ridge across a ridge.
//!
//! A pair of features counts only where the distance between the solids has a local minimum, or nearly. That is so if
//! the normal leads away from every edge and face that the features belong to.

use glam::{DMat3, DVec3, Mat3, Vec3};
use rapier3d::parry::partitioning::BvhNode;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Corner, Indexed, Ridge, Surface};
use crate::rigid::collision::DPose;

/// The sine of the angle by which a feature may miss being the nearest. It covers a substep's turn.
const CONE_SLACK: f64 = 0.1;
/// The sine of the least angle between two ridges that cross. Corners hold those that are more nearly parallel.
const LEAST_CROSSING: f64 = 1e-3;
/// As shares of the smaller surface's diagonal: the gap that contacts keep, so that a corner slides over a seam,
const SKIN: f64 = 1e-4;
/// how far past its rim a feature still counts,
const RIM: f64 = 0.25 * SKIN;
/// and the depth to which a contact is believed without its ridges going through the other surface.
const SHALLOW: f64 = 1e-3;

/// A point of contact, along the first surface's axes.
#[derive(Clone, Copy)]
pub(in crate::rigid::collision) struct Touch {
    /// From the first to the second.
    pub normal: DVec3,
    pub points: [DVec3; 2],
    pub gap: f64,
}

/// One surface as another sees it.
struct View<'a> {
    own: &'a Surface,
    other: &'a Surface,
    /// From the other's axes to its own.
    rotation: DMat3,
    shift: DVec3,
    rim: f64,
}

/// A feature of the first or the second surface.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Feature {
    Vertex(usize, u32),
    Ridge(usize, usize),
}

impl Corner {
    fn is_foremost(&self, direction: DVec3) -> bool {
        self.spokes.iter().all(|spoke| spoke.dot(direction) <= CONE_SLACK)
    }
}

impl Ridge {
    fn is_foremost(&self, direction: DVec3) -> bool {
        self.outward.dot(direction) > 0.0
            && self.slopes.iter().all(|slope| slope.dot(direction) <= CONE_SLACK)
    }
}

impl<'a> View<'a> {
    fn new(own: &'a Surface, other: &'a Surface, [from, to]: [DPose; 2], rim: f64) -> Self {
        let inward = from.rotation.inverse();
        let rotation = DMat3::from_quat(inward * to.rotation);
        Self { own, other, rotation, shift: inward * (to.origin - from.origin), rim }
    }

    fn place(&self, point: DVec3) -> DVec3 {
        self.rotation * point + self.shift
    }

    /// The pairs of its own and the other's features whose boxes are within `reach`.
    fn near<'b, A, B>(
        &self,
        own: &'b Indexed<A>,
        other: &'b Indexed<B>,
        reach: f64,
    ) -> impl Iterator<Item = (usize, usize)> + use<'b, A, B> {
        let rotation = self.rotation.as_mat3();
        let spread = Mat3::from_cols(rotation.x_axis.abs(), rotation.y_axis.abs(), rotation.z_axis.abs());
        let shift = self.shift.as_vec3();
        let reach = Vec3::splat((reach + self.rim) as f32);
        let are_near = move |own: &BvhNode, other: &BvhNode| {
            let [own, other] = [own.aabb(), other.aabb()];
            let apart = (rotation * other.center() + shift - own.center()).abs();
            apart.cmple(own.half_extents() + spread * other.half_extents() + reach).all()
        };
        own.tree.leaf_pairs(&other.tree, are_near).map(|(own, other)| (own as usize, other as usize))
    }

    /// The other's ridges that go through its faces, each with its two ends. `side` is the other's.
    fn crossed(&self, side: usize) -> Vec<[Feature; 3]> {
        let mut crossed = Vec::new();
        for (face, index) in self.near(&self.own.faces, &self.other.ridges, 0.0) {
            let face = &self.own.faces.items[face];
            let ridge = &self.other.ridges.items[index];
            let ends = [ridge.start, ridge.start + ridge.span].map(|end| self.place(end));
            let [from, to] = ends.map(|end| face.height_of(end));
            let straddles = from.min(to) < -self.rim && from.max(to) > self.rim;
            if straddles && face.covers(ends[0].lerp(ends[1], from / (from - to)), 0.0) {
                let [start, end] = ridge.vertices.map(|vertex| Feature::Vertex(side, vertex));
                crossed.push([Feature::Ridge(side, index), start, end]);
            }
        }
        crossed
    }

    /// The other's corners over its faces, each with its vertex.
    fn corners_on_faces(&self, reach: f64) -> impl Iterator<Item = (Touch, u32)> {
        self.near(&self.own.faces, &self.other.corners, reach).filter_map(|(face, corner)| {
            let face = &self.own.faces.items[face];
            let corner = &self.other.corners.items[corner];
            let point = self.place(corner.point);
            let gap = face.height_of(point);
            let touch = Touch { normal: face.normal, points: [point - gap * face.normal, point], gap };
            (face.covers(point, self.rim) && corner.is_foremost(self.rotation.transpose() * -face.normal))
                .then_some((touch, corner.vertex))
        })
    }

    /// The nearest points of two ridges, if those are within both and the ridges face each other.
    fn ridge_on_ridge(&self, own: &Ridge, other: &Ridge) -> Option<Touch> {
        let span = self.rotation * other.span;
        let across = own.span.cross(span);
        let lengths = [own.span.length(), span.length()];
        let area = across.length();
        if area <= LEAST_CROSSING * lengths[0] * lengths[1] {
            return None;
        }
        let start = self.place(other.start);
        let between = start - own.start;
        let shares = [span, own.span].map(|line| between.cross(line).dot(across) / (area * area));
        let is_within = |side: usize| (shares[side] - 0.5).abs() <= 0.5 + self.rim / lengths[side];
        let normal = across / area.copysign(across.dot(own.outward));
        let counts = is_within(0)
            && is_within(1)
            && own.is_foremost(normal)
            && other.is_foremost(self.rotation.transpose() * -normal);
        let points = [own.start + shares[0] * own.span, start + shares[1] * span];
        counts.then(|| Touch { normal, points, gap: between.dot(normal) })
    }
}

/// For each of the `crossed` ridges, the shallowest overlap of it or its ends. They are places in `found`.
fn shortest_ways_out(found: &[(Touch, [Feature; 2])], crossed: &[[Feature; 3]]) -> FxHashSet<usize> {
    let by_gap = |a: &usize, b: &usize| found[*a].0.gap.total_cmp(&found[*b].0.gap);
    let mut shallowest = FxHashMap::default();
    for (index, (_, features)) in found.iter().enumerate().filter(|(_, (touch, _))| touch.gap < 0.0) {
        for feature in features {
            let known = shallowest.entry(feature).or_insert(index);
            *known = std::cmp::max_by(*known, index, by_gap);
        }
    }
    let way_out = |features: &[Feature; 3]| {
        features.iter().filter_map(|feature| shallowest.get(feature).copied()).max_by(by_gap)
    };
    crossed.iter().filter_map(way_out).collect()
}

impl Surface {
    fn diagonal(&self) -> f64 {
        self.bounds.extents().length().into()
    }

    /// The contacts within `margin`. `None` if the two are too deep in each other to tell the way out.
    pub(in crate::rigid::collision) fn touches(
        &self,
        other: &Self,
        places @ [first, second]: [DPose; 2],
        margin: f64,
    ) -> Option<Vec<Touch>> {
        let size = self.diagonal().min(other.diagonal());
        let view = View::new(self, other, places, RIM * size);
        let reverse = View::new(other, self, [second, first], RIM * size);
        let crossed = [reverse.crossed(0), view.crossed(1)].concat();
        let do_cross = !crossed.is_empty();
        let sight = self.sight.max(other.sight);
        let deep = 0.5 * sight.min(self.thickness).min(other.thickness);
        let shallow = deep.min(SHALLOW * size);
        let margin = margin.min(sight) + SKIN * size;
        let reach = margin.max(if do_cross { deep } else { shallow });

        let on_first =
            view.corners_on_faces(reach).map(|(touch, vertex)| (touch, [Feature::Vertex(1, vertex); 2]));
        let on_second = reverse.corners_on_faces(reach).map(|(Touch { normal, points, gap }, vertex)| {
            let points = [points[1], points[0]].map(|point| view.place(point));
            (Touch { normal: view.rotation * -normal, points, gap }, [Feature::Vertex(0, vertex); 2])
        });
        let across = view.near(&self.ridges, &other.ridges, reach).filter_map(|(own, others)| {
            let touch = view.ridge_on_ridge(&self.ridges.items[own], &other.ridges.items[others])?;
            Some((touch, [Feature::Ridge(0, own), Feature::Ridge(1, others)]))
        });
        let found = on_first.chain(on_second).chain(across);
        let found: Vec<_> = found.filter(|(touch, _)| (-deep..=margin).contains(&touch.gap)).collect();
        let ways_out = shortest_ways_out(&found, &crossed);
        // Features that face away from each other, across a thin part, would also seem to overlap.
        let counts = |index: &usize| found[*index].0.gap >= -shallow || ways_out.contains(index);
        let mut touches: Vec<Touch> = (0..found.len()).filter(counts).map(|index| found[index].0).collect();
        touches.iter_mut().for_each(|touch| touch.gap -= SKIN * size);
        (!do_cross || touches.iter().any(|touch| touch.gap < 0.0)).then_some(touches)
    }

    /// Its corners within `margin` of a wall through `point`, toward which `normal` leads.
    pub(in crate::rigid::collision) fn touches_wall(
        &self,
        point: DVec3,
        normal: DVec3,
        margin: f64,
    ) -> Vec<Touch> {
        let is_near = |node: &BvhNode| {
            let bounds = node.aabb();
            let clearance = normal.dot(point - bounds.center().as_dvec3());
            clearance - normal.abs().dot(bounds.half_extents().as_dvec3()) <= margin
        };
        let near = self.corners.tree.leaves(is_near).map(|corner| &self.corners.items[corner as usize]);
        let touch = |corner: &Corner| {
            let gap = normal.dot(point - corner.point);
            Touch { normal, points: [corner.point, corner.point + gap * normal], gap }
        };
        near.filter(|corner| corner.is_foremost(normal))
            .map(touch)
            .filter(|touch| touch.gap <= margin)
            .collect()
    }
}
