//! Merges long, thin triangles that lie side by side, as CAD programs make them for a cylinder or an extrusion.
//!
//! A tree cannot tell such triangles apart, since their boxes overlap and none is small beside its distance, so each query
//! visits most of them. Their short edges are collapsed by vertex clustering (Rossignac and Borrel 1993). Here a cluster
//! must also be connected and face one way, which keeps creases, tight curves and the two sides of a thin wall.

use glam::Vec3;

use super::{Bounds, Mesh};
use crate::sets::Sets;

/// A sliver has an edge longer than the first of these, in voxels, and one shorter than the second.
const LONG_EDGE: f32 = 2.0;
const SHORT_EDGE: f32 = 0.25;
/// Up to so many slivers cost less than a second.
const FEW: usize = 2000;
/// In radians, between a cluster's normals. A surface that turns by an angle `a` over a length `l`
/// leaves its chord by `a l / 8`, which across one voxel is then under 0.03 voxels.
const MOST_TURN: f32 = 0.1;

/// The same surface to within a small share of a `voxel`, or `None` if the mesh has few slivers.
pub(crate) fn merge_slivers(mesh: &Mesh, voxel: f32) -> Option<Mesh> {
    let is_sliver = |triangle: &&[u32; 3]| {
        let [a, b, c] = mesh.corners(**triangle);
        let sides = Vec3::new(a.distance(b), b.distance(c), c.distance(a));
        sides.max_element() > LONG_EDGE * voxel && sides.min_element() < SHORT_EDGE * voxel
    };
    let slivers: Vec<&[u32; 3]> = mesh.triangles.iter().filter(is_sliver).collect();
    if slivers.len() <= FEW {
        return None;
    }
    let cell = |vertex: u32| (mesh.positions[vertex as usize] / voxel).floor();
    // For the lowest vertex of each cluster, the box around all its normals.
    let mut spreads: Vec<Bounds> =
        vertex_normals(mesh).into_iter().map(|normal| Bounds::around([normal])).collect();
    let mut clusters = Sets::new(mesh.positions.len());
    let edges = slivers.into_iter().flat_map(|&[a, b, c]| [[a, b], [b, c], [c, a]]);
    for ends in edges.filter(|&[from, to]| cell(from) == cell(to)) {
        let [a, b] = ends.map(|vertex| clusters.find(vertex as usize));
        let spread = Bounds::around([spreads[a].min, spreads[a].max, spreads[b].min, spreads[b].max]);
        if spread.size().length() < MOST_TURN {
            clusters.join(a, b);
            spreads[a.min(b)] = spread;
        }
    }
    let merged =
        mesh.triangles.iter().map(|triangle| triangle.map(|vertex| clusters.find(vertex as usize) as u32));
    let triangles = merged.filter(|[a, b, c]| a != b && b != c && c != a).collect();
    Some(Mesh::new(mesh.positions.clone(), triangles))
}

/// Weighted by the faces' angles, so they do not depend on how a flat face was cut into triangles (Thürmer and Wüthrich 1998).
fn vertex_normals(mesh: &Mesh) -> Vec<Vec3> {
    let mut sums = vec![Vec3::ZERO; mesh.positions.len()];
    for &triangle in &mesh.triangles {
        // In single precision, a sliver's cross product would be mostly rounding.
        let corners = mesh.corners(triangle).map(|corner| corner.as_dvec3());
        let doubled_area = (corners[1] - corners[0]).cross(corners[2] - corners[0]);
        let normal = doubled_area.normalize_or_zero().as_vec3();
        let sine = doubled_area.length() as f32;
        for at in 0..3 {
            let cosine = (corners[(at + 1) % 3] - corners[at]).dot(corners[(at + 2) % 3] - corners[at]);
            sums[triangle[at] as usize] += sine.atan2(cosine as f32) * normal;
        }
    }
    sums.into_iter().map(Vec3::normalize_or_zero).collect()
}

#[cfg(test)]
mod tests {
    use std::f32::consts::TAU;

    use super::*;

    /// A tube along Y of length 1, in which every triangle of the walls is a sliver.
    fn tube(radius: f32, wall: f32, segments: u32) -> Mesh {
        let profile = [[radius, 0.0], [radius, 1.0], [radius - wall, 1.0], [radius - wall, 0.0]];
        let ring = |segment: u32| {
            let angle = TAU * segment as f32 / segments as f32;
            profile.map(|[out, up]| Vec3::new(out * angle.sin(), up, out * angle.cos()))
        };
        let quad = |at: u32| {
            let up = at - at % 4 + (at + 1) % 4;
            let [across, diagonal] = [at, up].map(|vertex| (vertex + 4) % (4 * segments));
            [[at, across, diagonal], [at, diagonal, up]]
        };
        Mesh::new((0..segments).flat_map(ring).collect(), (0..4 * segments).flat_map(quad).collect())
    }

    fn volume(mesh: &Mesh) -> f64 {
        let cone = |&triangle: &[u32; 3]| {
            let [a, b, c] = mesh.corners(triangle).map(|corner| corner.as_dvec3());
            a.dot(b.cross(c)) / 6.0
        };
        mesh.triangles.iter().map(cone).sum()
    }

    #[test]
    fn a_tube_keeps_its_volume_in_a_bounded_number_of_triangles_however_thin_its_wall_or_bore() {
        const VOXEL: f32 = 1.0 / 64.0;
        for [radius, wall] in [[0.5, 0.2], [0.5, 0.1 * VOXEL], [0.5 * VOXEL, 0.2 * VOXEL]] {
            for segments in [5000, 100_000] {
                let merged = merge_slivers(&tube(radius, wall, segments), VOXEL).unwrap();
                let exact = std::f64::consts::PI * f64::from(radius.powi(2) - (radius - wall).powi(2));
                assert!(merged.triangles.len() < 4000, "{radius} {wall} {}", merged.triangles.len());
                assert!((volume(&merged) / exact - 1.0).abs() < 0.005, "{radius} {wall} {}", volume(&merged));
            }
        }
        assert!(merge_slivers(&tube(0.5, 0.2, 100), VOXEL).is_none());
    }
}
