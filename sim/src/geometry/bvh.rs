//! A tree over triangles, for distances and for fast winding numbers (Barill et al. 2018, with
//! dipoles only).

use std::f32::consts::PI;
use std::sync::atomic::AtomicBool;

use glam::{Vec3, Vec3A};
use rapier3d::parry::query::PointQuery;
use rapier3d::parry::shape::Triangle;

use super::{Bounds, Mesh};
use crate::error::{Error, check_cancel};

/// The most triangles in a leaf.
const LEAF: usize = 4;
/// A branch this many of its radii away counts as one dipole.
const FAR: f32 = 2.0;
/// A branch with more triangles than this is built on two threads.
const PARALLEL_BRANCH: usize = 8192;

/// Branches are halved, so no tree of 2³² triangles is deeper than this.
const MAX_DEPTH: usize = 32;

#[derive(Clone)]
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
    pub fn new(triangles: Vec<[Vec3; 3]>) -> Self {
        Self::cancellable(triangles, &AtomicBool::new(false)).expect("nothing cancels it")
    }

    pub fn cancellable(mut triangles: Vec<[Vec3; 3]>, cancel: &AtomicBool) -> Result<Self, Error> {
        let mut nodes = vec![Node::around(&[], 0); node_count(triangles.len())];
        build(&mut nodes, 0, &mut triangles, 0, cancel)?;
        Ok(Self { nodes, triangles })
    }

    pub fn of(mesh: &Mesh, cancel: &AtomicBool) -> Result<Self, Error> {
        Self::cancellable(mesh.triangles.iter().map(|&triangle| mesh.corners(triangle)).collect(), cancel)
    }

    /// The triangles, in an order that keeps neighbours together, so that queries made from each in turn find the tree in the cache.
    pub fn triangles(&self) -> &[[Vec3; 3]] {
        &self.triangles
    }

    pub fn bounds(&self) -> Bounds {
        self.nodes[0].bounds
    }

    /// Where a ray from a point on the surface first leaves the solid, within `limit`: the distance, and the normal there.
    pub fn exit(&self, from: Vec3, direction: Vec3, limit: f32) -> Option<(f32, Vec3)> {
        // A wall may have no thickness at all, so the ray starts a little early.
        let ray = Ray { from, direction, inverse: Vec3A::from(direction).recip(), slack: 1e-3 * limit };
        let mut hit = Hit { depth: limit, normal: None };
        self.trace(0, &ray, &mut hit);
        hit.normal.map(|normal| (hit.depth, normal))
    }

    fn trace(&self, at: usize, ray: &Ray, hit: &mut Hit) {
        let node = &self.nodes[at];
        if node.second == 0 {
            self.leaf(node).iter().for_each(|corners| ray.leave_through(corners, hit));
            return;
        }
        let [a, b] = [at + 1, node.second as usize].map(|child| (ray.entry(self.nodes[child].bounds), child));
        for (entry, child) in if a.0 <= b.0 { [a, b] } else { [b, a] } {
            if entry <= hit.depth {
                self.trace(child, ray, hit);
            }
        }
    }

    /// The winding number: the triangles' solid angle over `4π`. It is about 1 inside a closed mesh and 0
    /// outside, and fades smoothly across holes.
    ///
    /// A far branch at the offset `r` adds the solid angle `r · N / |r|³`, where `N` is its dipole.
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
        self.nearest_within(point, limit).map(|nearest| nearest.distance(point))
    }

    /// The nearest point of any triangle, if there is one within `limit`.
    pub fn nearest_within(&self, point: Vec3, limit: f32) -> Option<Vec3> {
        let mut best = Nearest { squared: limit * limit, point: None };
        self.nearest(0, point, &mut best);
        best.point
    }

    /// Calls `visit` on the triangles of every leaf that meets `region`.
    pub fn visit(&self, region: Bounds, mut visit: impl FnMut(&[Vec3; 3])) {
        let [low, high] = [region.min, region.max].map(Vec3A::from);
        let mut waiting = [0u32; MAX_DEPTH];
        let mut count = 1;
        while count > 0 {
            count -= 1;
            let at = waiting[count];
            let node = &self.nodes[at as usize];
            if !(Vec3A::from(node.bounds.min).cmple(high) & Vec3A::from(node.bounds.max).cmpge(low)).all() {
                continue;
            }
            if node.second == 0 {
                self.leaf(node).iter().for_each(&mut visit);
            } else {
                waiting[count..count + 2].copy_from_slice(&[node.second, at + 1]);
                count += 2;
            }
        }
    }

    /// The nodes from the root down, in rows of four numbers. A node has a row with its box's low corner and the count of its
    /// branch's rows, and one with the high corner and the count of its own triangles. Those follow, with a row for each corner.
    pub fn flattened(&self) -> Vec<[f32; 4]> {
        let mut rows = Vec::new();
        self.flatten(0, &mut rows);
        rows
    }

    fn flatten(&self, at: usize, rows: &mut Vec<[f32; 4]>) {
        let node = &self.nodes[at];
        let first = rows.len();
        let triangles = if node.second == 0 { self.leaf(node) } else { &[] };
        rows.extend([[0.0; 4], node.bounds.max.extend(triangles.len() as f32).to_array()]);
        rows.extend(triangles.as_flattened().iter().map(|corner| corner.extend(0.0).to_array()));
        if node.second != 0 {
            self.flatten(at + 1, rows);
            self.flatten(node.second as usize, rows);
        }
        rows[first] = node.bounds.min.extend((rows.len() - first) as f32).to_array();
    }

    fn nearest(&self, at: usize, point: Vec3, best: &mut Nearest) {
        let node = &self.nodes[at];
        if node.second == 0 {
            for &[a, b, c] in self.leaf(node) {
                let found = Triangle::new(a, b, c).project_local_point(point, true).point;
                if found.distance_squared(point) < best.squared {
                    *best = Nearest { squared: found.distance_squared(point), point: Some(found) };
                }
            }
            return;
        }
        let [a, b] = [at + 1, node.second as usize]
            .map(|child| (self.nodes[child].bounds.distance_squared(point), child));
        for (squared, child) in if a.0 <= b.0 { [a, b] } else { [b, a] } {
            if squared < best.squared {
                self.nearest(child, point, best);
            }
        }
    }

    fn leaf(&self, node: &Node) -> &[[Vec3; 3]] {
        &self.triangles[node.triangles.start as usize..node.triangles.end as usize]
    }
}

impl Node {
    /// A leaf of `triangles`, which are at `start` among all.
    fn around(triangles: &[[Vec3; 3]], start: usize) -> Self {
        let bounds = Bounds::around(triangles.iter().flatten().copied());
        let mut dipole = Vec3::ZERO;
        let mut weighted = Vec3::ZERO;
        let mut area = 0.0;
        for &[a, b, c] in triangles {
            let normal = 0.5 * (b - a).cross(c - a);
            dipole += normal;
            area += normal.length();
            weighted += normal.length() * (a + b + c) / 3.0;
        }
        let centre = if area > 0.0 { weighted / area } else { bounds.centre() };
        let radius = (bounds.max - centre).max(centre - bounds.min).length();
        let triangles = start as u32..(start + triangles.len()) as u32;
        Self { bounds, centre, dipole, far_squared: (FAR * radius).powi(2), triangles, second: 0 }
    }
}

/// The nodes of a tree whose branches are halved until none has more than [`LEAF`] triangles.
fn node_count(triangles: usize) -> usize {
    let mut branches = 1;
    while triangles / branches > LEAF {
        branches *= 2;
    }
    // The remainder goes one to a branch, and a branch that it overfills is halved once more.
    let overfull = if triangles / branches == LEAF { triangles % branches } else { 0 };
    2 * (branches + overfull) - 1
}

/// Fills the `nodes` of one branch. They are at `first_node` among all, and its triangles are at `start`.
fn build(
    nodes: &mut [Node],
    first_node: usize,
    triangles: &mut [[Vec3; 3]],
    start: usize,
    cancel: &AtomicBool,
) -> Result<(), Error> {
    nodes[0] = Node::around(triangles, start);
    let count = triangles.len();
    if count <= LEAF {
        return Ok(());
    }
    check_cancel(cancel)?;
    let axis = nodes[0].bounds.size().max_position();
    let middle = count / 2;
    let along = |[a, b, c]: &[Vec3; 3]| a[axis] + b[axis] + c[axis];
    triangles.select_nth_unstable_by(middle, |a, b| along(a).total_cmp(&along(b)));
    let second_node = first_node + 1 + node_count(middle);
    nodes[0].second = second_node as u32;
    let (low_nodes, high_nodes) = nodes[1..].split_at_mut(node_count(middle));
    let (low, high) = triangles.split_at_mut(middle);
    let mut build_low = || build(low_nodes, first_node + 1, low, start, cancel);
    let mut build_high = || build(high_nodes, second_node, high, start + middle, cancel);
    if count <= PARALLEL_BRANCH {
        return build_low().and_then(|()| build_high());
    }
    let (low_outcome, high_outcome) = rayon::join(build_low, build_high);
    low_outcome.and(high_outcome)
}

/// The nearest point so far, if there is one within the root of `squared`.
struct Nearest {
    squared: f32,
    point: Option<Vec3>,
}

struct Ray {
    from: Vec3,
    direction: Vec3,
    /// One over the direction.
    inverse: Vec3A,
    /// How far behind `from` it starts.
    slack: f32,
}

/// The nearest face so far, if there is one within `depth`.
struct Hit {
    depth: f32,
    normal: Option<Vec3>,
}

impl Ray {
    /// How far along it enters a box, by the slab test; infinity if it does not.
    fn entry(&self, bounds: Bounds) -> f32 {
        let from = Vec3A::from(self.from);
        let low = (Vec3A::from(bounds.min) - from - self.slack) * self.inverse;
        let high = (Vec3A::from(bounds.max) - from + self.slack) * self.inverse;
        let entry = low.min(high).max_element().max(0.0);
        if entry <= low.max(high).min_element() { entry } else { f32::INFINITY }
    }

    /// Takes a triangle for the hit if the ray passes through it from behind, and sooner.
    fn leave_through(&self, corners: &[Vec3; 3], hit: &mut Hit) {
        let [a, b, c] = corners.map(|corner| corner - self.from);
        if [[a, b], [b, c], [c, a]].iter().all(|[p, q]| p.cross(*q).dot(self.direction) >= 0.0) {
            let normal = (b - a).cross(c - a).normalize_or_zero();
            let depth = a.dot(normal) / self.direction.dot(normal);
            if depth > -self.slack && depth < hit.depth {
                *hit = Hit { depth: depth.max(0.0), normal: Some(normal) };
            }
        }
    }
}

/// The solid angle of a triangle seen from the origin (Van Oosterom and Strackee 1983).
fn triangle_angle([a, b, c]: [Vec3; 3]) -> f32 {
    let [la, lb, lc] = [a, b, c].map(Vec3::length);
    2.0 * a.dot(b.cross(c)).atan2(la * lb * lc + a.dot(b) * lc + b.dot(c) * la + c.dot(a) * lb)
}
