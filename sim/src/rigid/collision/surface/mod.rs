//! A closed mesh as its corners, ridges and faces, so that it collides as the very solid that it bounds.

mod contacts;

use glam::DVec3;
use rapier3d::parry::bounding_volume::Aabb;
use rapier3d::parry::partitioning::{Bvh, BvhBuildStrategy, BvhNode};
use rapier3d::parry::query::{Ray, RayCast};
use rustc_hash::FxHashMap;

use crate::geometry::{Mesh, Pose};

/// The sine of the least bend between two faces that makes their edge a ridge.
const LEAST_BEND: f64 = 1e-4;
/// The sine of the least bend inward that makes a solid concave.
const VALLEY_BEND: f64 = 0.05;
/// The cosine between the normals of two faces that are folded onto each other.
const FOLDED: f64 = -0.9999;
/// In median ridges: how far a surface looks for contacts. The pairs to try grow with the square of that.
const SIGHT: f64 = 2.0;

/// A vertex at which a ridge ends.
struct Corner {
    vertex: u32,
    point: DVec3,
    /// Unit vectors along its edges.
    spokes: Vec<DVec3>,
}

/// A convex edge.
struct Ridge {
    vertices: [u32; 2],
    start: DVec3,
    /// From its start to its end.
    span: DVec3,
    /// Unit vectors across it, into its two faces.
    slopes: [DVec3; 2],
    /// The sum of those faces' normals.
    outward: DVec3,
}

#[derive(Clone, Copy)]
struct Face {
    corners: [DVec3; 3],
    normal: DVec3,
    /// For the edge from each corner to the next: the unit vector across it, into the face.
    inward: [DVec3; 3],
}

/// Features with a tree of their boxes.
struct Indexed<T> {
    items: Vec<T>,
    tree: Bvh,
}

impl<T> Indexed<T> {
    fn new<const N: usize>(items: Vec<T>, points: impl Fn(&T) -> [DVec3; N]) -> Self {
        let around = |item| Aabb::from_points(points(item).map(|point| point.as_vec3()));
        let tree = Bvh::from_iter(BvhBuildStrategy::Binned, items.iter().map(around).enumerate());
        Self { items, tree }
    }
}

/// It is along its body's own axes, and in metres.
pub(super) struct Surface {
    corners: Indexed<Corner>,
    ridges: Indexed<Ridge>,
    faces: Indexed<Face>,
    pub bounds: Aabb,
    pub has_valleys: bool,
    /// `2 V / A`, which is the thickness of a plate and the radius of a rod.
    thickness: f64,
    sight: f64,
}

impl Face {
    fn new(corners @ [a, b, c]: [DVec3; 3]) -> Self {
        let normal = (b - a).cross(c - a).normalize_or_zero();
        let inward = [b - a, c - b, a - c].map(|edge| normal.cross(edge).normalize_or_zero());
        Self { corners, normal, inward }
    }

    /// Whether `point` is straight over or under the face, or within `tolerance` of that.
    fn covers(&self, point: DVec3, tolerance: f64) -> bool {
        (0..3).all(|edge| self.inward[edge].dot(point - self.corners[edge]) >= -tolerance)
    }

    fn height_of(&self, point: DVec3) -> f64 {
        self.normal.dot(point - self.corners[0])
    }
}

impl Indexed<Face> {
    /// Without the faces that look into the solid, as those of a fan do where it folds over a concave outline.
    fn facing_out(self, thickness: f64) -> Self {
        /// In thicknesses: how far off a face its outside is sampled.
        const LIFT: f64 = 1e-3;
        /// It runs along no edge of a regular mesh.
        const WAY: DVec3 = DVec3::new(0.531_7, 0.722_9, 0.441_3);
        let winding_number = |point: DVec3| {
            let ray = Ray::new(point.as_vec3(), WAY.as_vec3());
            let is_hit = |node: &BvhNode| node.aabb().intersects_local_ray(&ray, f32::MAX);
            let crossing = |face: u32| {
                let face = &self.items[face as usize];
                let along = -face.height_of(point) / face.normal.dot(WAY);
                (along > 0.0 && face.covers(point + along * WAY, 0.0)).then(|| face.normal.dot(WAY).signum())
            };
            self.tree.leaves(is_hit).filter_map(crossing).sum::<f64>()
        };
        let looks_out = |face: &&Face| {
            let middle = face.corners.iter().sum::<DVec3>() / 3.0;
            winding_number(middle + LIFT * thickness * face.normal) < 0.5
        };
        Self::new(self.items.iter().filter(looks_out).copied().collect(), |face| face.corners)
    }
}

impl Surface {
    /// Of a mesh that sits at `place` on its body. `None` unless it faces outward and each edge joins just two faces.
    pub fn new(mesh: &Mesh, place: Pose) -> Option<Self> {
        let points: Vec<DVec3> = mesh.positions.iter().map(|&point| place.apply(point).as_dvec3()).collect();
        let face = |triangle: &[u32; 3]| Face::new(triangle.map(|vertex| points[vertex as usize]));
        let mut faces: Vec<Face> = mesh.triangles.iter().map(face).collect();
        let edges = || {
            let of_face = |(face, triangle): (usize, &[u32; 3])| {
                [0, 1, 2].map(|edge| ([triangle[edge], triangle[(edge + 1) % 3]], (face, edge)))
            };
            mesh.triangles.iter().enumerate().flat_map(of_face)
        };
        let owners: FxHashMap<[u32; 2], (usize, usize)> = edges().collect();
        if owners.len() != 3 * faces.len() {
            return None;
        }

        let mut spokes = vec![Vec::new(); points.len()];
        let mut is_corner = vec![false; points.len()];
        let mut ridges = Vec::new();
        let mut has_valleys = false;
        let mut has_folds = false;
        for (vertices @ [from, to], (face, edge)) in edges() {
            let &(twin, twin_edge) = owners.get(&[to, from])?;
            let start = points[from as usize];
            let span = points[to as usize] - start;
            spokes[from as usize].push(span.normalize_or_zero());
            let slopes = [faces[face].inward[edge], faces[twin].inward[twin_edge]];
            let normals = [faces[face].normal, faces[twin].normal];
            let bend = -normals[0].dot(slopes[1]);
            has_valleys |= bend < -VALLEY_BEND;
            let is_fold = normals[0].dot(normals[1]) < FOLDED;
            has_folds |= is_fold;
            // A face with no area tells nothing of the bend.
            if from < to && !is_fold && (bend > LEAST_BEND || normals.contains(&DVec3::ZERO)) {
                is_corner[from as usize] = true;
                is_corner[to as usize] = true;
                ridges.push(Ridge { vertices, start, span, slopes, outward: normals[0] + normals[1] });
            }
        }
        let corners = (0..).zip(spokes).filter(|(vertex, _)| is_corner[*vertex as usize]);
        let corners =
            corners.map(|(vertex, spokes)| Corner { vertex, point: points[vertex as usize], spokes });

        let cone = |&Face { corners: [a, b, c], .. }: &Face| a.cross(b).dot(c) / 6.0;
        let thickness = 2.0 * faces.iter().map(cone).sum::<f64>() / mesh.area();
        let mut lengths: Vec<f64> = ridges.iter().map(|ridge| ridge.span.length()).collect();
        lengths.sort_by(f64::total_cmp);
        let sight = SIGHT * lengths.get(lengths.len() / 2)?;
        faces.retain(|face| face.normal != DVec3::ZERO);
        let faces = Indexed::new(faces, |face| face.corners);
        (thickness > 0.0 && sight > 0.0).then(|| Self {
            corners: Indexed::new(corners.collect(), |corner| [corner.point]),
            ridges: Indexed::new(ridges, |ridge| [ridge.start, ridge.start + ridge.span]),
            faces: if has_folds { faces.facing_out(thickness) } else { faces },
            bounds: Aabb::from_points(points.iter().map(|point| point.as_vec3())),
            has_valleys,
            thickness,
            sight,
        })
    }

    /// How far it may move between two searches for contacts.
    pub fn stride(&self) -> f64 {
        0.5 * self.thickness.min(self.sight)
    }
}
