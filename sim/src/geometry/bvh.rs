//! A tree over triangles, for distances and for fast winding numbers (Barill et al. 2018, with
//! dipoles only).

use std::f32::consts::PI;

use glam::Vec3;
use rapier3d::parry::query::PointQuery;
use rapier3d::parry::shape::Triangle;

use super::{Bounds, Mesh};

const LEAF: usize = 4;
/// A branch this many of its radii away counts as one dipole.
const FAR: f32 = 2.0;

struct Node {
    bounds: Bounds,
    centre: Vec3,
    /// The sum of the triangles' normals times their areas.
    dipole: Vec3,
    far_squared: f32,
    triangles: std::ops::Range<u32>,
    /// The first child follows its parent; this is the second, or 0 in a leaf.
    second: u32,
}

pub(crate) struct Bvh {
    nodes: Vec<Node>,
    triangles: Vec<[Vec3; 3]>,
}

impl Bvh {
    pub fn new(mut triangles: Vec<[Vec3; 3]>) -> Self {
        let mut nodes = Vec::with_capacity(triangles.len());
        build(&mut nodes, &mut triangles, 0);
        Self { nodes, triangles }
    }

    pub fn of(mesh: &Mesh) -> Self {
        Self::new(mesh.triangles.iter().map(|&triangle| mesh.corners(triangle)).collect())
    }

    /// Where a ray from a point on the surface first leaves the solid, within `limit`: the distance, and the normal there.
    pub fn exit(&self, from: Vec3, direction: Vec3, limit: f32) -> Option<(f32, Vec3)> {
        let (mut best, mut open) = (None, vec![0]);
        let middle = from + 0.5 * limit * direction;
        while let Some(at) = open.pop() {
            let node = &self.nodes[at];
            if node.bounds.distance_squared(middle) > (0.51 * limit).powi(2) {
                continue;
            } else if node.second != 0 {
                open.extend([at + 1, node.second as usize]);
                continue;
            }
            for corners in self.leaf(node) {
                let [a, b, c] = corners.map(|corner| corner - from);
                let normal = (b - a).cross(c - a).normalize_or_zero();
                let depth = a.dot(normal) / direction.dot(normal);
                let is_within =
                    [[a, b], [b, c], [c, a]].iter().all(|[p, q]| p.cross(*q).dot(direction) >= 0.0);
                // A wall may have no thickness at all.
                if is_within && depth > -1e-3 * limit && depth < best.map_or(limit, |(depth, _)| depth) {
                    best = Some((depth.max(0.0), normal));
                }
            }
        }
        best
    }

    /// About 1 inside a closed mesh and 0 outside; it fades smoothly across holes.
    pub fn winding(&self, point: Vec3) -> f32 {
        self.solid_angle(0, point) / (4.0 * PI)
    }

    fn solid_angle(&self, at: usize, point: Vec3) -> f32 {
        let node = &self.nodes[at];
        let offset = node.centre - point;
        let squared = offset.length_squared();
        if squared > node.far_squared {
            offset.dot(node.dipole) / (squared * squared.sqrt())
        } else if node.second == 0 {
            self.leaf(node).iter().map(|corners| triangle_angle(corners.map(|corner| corner - point))).sum()
        } else {
            self.solid_angle(at + 1, point) + self.solid_angle(node.second as usize, point)
        }
    }

    /// The distance to the nearest triangle, if there is one within `limit`.
    pub fn distance_within(&self, point: Vec3, limit: f32) -> Option<f32> {
        let mut best = limit * limit;
        self.nearest(0, point, &mut best);
        (best < limit * limit).then(|| best.sqrt())
    }

    fn nearest(&self, at: usize, point: Vec3, best: &mut f32) {
        let node = &self.nodes[at];
        if node.second == 0 {
            for &[a, b, c] in self.leaf(node) {
                *best = best.min(
                    Triangle::new(a, b, c).project_local_point(point, true).point.distance_squared(point),
                );
            }
            return;
        }
        let [a, b] = [at + 1, node.second as usize]
            .map(|child| (self.nodes[child].bounds.distance_squared(point), child));
        for (squared, child) in if a.0 <= b.0 { [a, b] } else { [b, a] } {
            if squared < *best {
                self.nearest(child, point, best);
            }
        }
    }

    fn leaf(&self, node: &Node) -> &[[Vec3; 3]] {
        &self.triangles[node.triangles.start as usize..node.triangles.end as usize]
    }
}

fn build(nodes: &mut Vec<Node>, triangles: &mut [[Vec3; 3]], start: usize) {
    let bounds = Bounds::around(triangles.iter().flatten().copied());
    let (mut dipole, mut weighted, mut area) = (Vec3::ZERO, Vec3::ZERO, 0.0);
    for &[a, b, c] in triangles.iter() {
        let normal = 0.5 * (b - a).cross(c - a);
        dipole += normal;
        area += normal.length();
        weighted += normal.length() * (a + b + c) / 3.0;
    }
    let centre = if area > 0.0 { weighted / area } else { bounds.centre() };
    let radius = (bounds.max - centre).max(centre - bounds.min).length();
    let at = nodes.len();
    let range = start as u32..(start + triangles.len()) as u32;
    nodes.push(Node {
        bounds,
        centre,
        dipole,
        far_squared: (FAR * radius).powi(2),
        triangles: range,
        second: 0,
    });
    if triangles.len() > LEAF {
        let (axis, middle) = (bounds.size().max_position(), triangles.len() / 2);
        let along = |[a, b, c]: &[Vec3; 3]| a[axis] + b[axis] + c[axis];
        triangles.select_nth_unstable_by(middle, |a, b| along(a).total_cmp(&along(b)));
        let (first, second) = triangles.split_at_mut(middle);
        build(nodes, first, start);
        nodes[at].second = nodes.len() as u32;
        build(nodes, second, start + middle);
    }
}

/// The solid angle of a triangle seen from the origin (Van Oosterom and Strackee 1983).
fn triangle_angle([a, b, c]: [Vec3; 3]) -> f32 {
    let [la, lb, lc] = [a, b, c].map(Vec3::length);
    2.0 * a.dot(b.cross(c)).atan2(la * lb * lc + a.dot(b) * lc + b.dot(c) * la + c.dot(a) * lb)
}
