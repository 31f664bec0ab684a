//! Turns triangles as a file gives them into a welded, outward-facing mesh near the origin. Every pass
//! takes about linear time.

mod orient;
mod redundant;
mod weld;

use glam::{DVec3, Vec3};

use super::Mesh;
use super::edges::Edges;

/// Vertices closer than this share of the bounding box's diagonal are one.
const WELD: f64 = 1e-6;

#[derive(Debug)]
pub struct Repaired {
    /// Centred on its bounding box, so that far-away coordinates keep their precision.
    pub mesh: Mesh,
    /// Where that centre was.
    pub centre: DVec3,
    /// For each triangle, the place of the given one that it came from.
    pub sources: Vec<u32>,
    /// Edges that do not have exactly two faces. A mesh with none is closed.
    pub open_edges: usize,
    /// What was changed, in words for the user.
    pub repairs: Vec<String>,
}

/// Welds, drops repeated and zero-area faces, and turns faces outward.
///
/// Every index must be in range and every position in use finite. `colours` is empty or matches `positions`.
pub fn repair(positions: &[DVec3], colours: &[Vec3], triangles: &[[u32; 3]]) -> Repaired {
    let mut is_used = vec![false; positions.len()];
    triangles.iter().flatten().for_each(|&corner| is_used[corner as usize] = true);
    let used =
        || positions.iter().zip(&is_used).filter(|(_, is_used)| **is_used).map(|(position, _)| *position);
    let low = used().fold(DVec3::INFINITY, DVec3::min);
    let high = used().fold(DVec3::NEG_INFINITY, DVec3::max);
    let centre = 0.5 * (low + high);
    let tolerance = (WELD * low.distance(high)).max(f64::MIN_POSITIVE);

    let welded = weld::weld(positions, &is_used, centre, tolerance);
    let mut triangles: Vec<[u32; 3]> =
        triangles.iter().map(|triangle| triangle.map(|corner| welded[corner as usize])).collect();
    let mut repairs = Vec::new();
    let sources = redundant::drop_redundant(positions, &mut triangles, tolerance, &mut repairs);

    let mut mesh = Mesh::default();
    let mut renumbered = welded;
    renumbered.fill(u32::MAX);
    for corner in triangles.iter_mut().flatten() {
        let old = *corner as usize;
        if renumbered[old] == u32::MAX {
            renumbered[old] = mesh.positions.len() as u32;
            mesh.positions.push((positions[old] - centre).as_vec3());
            mesh.colours.extend(colours.get(old));
        }
        *corner = renumbered[old];
    }
    mesh.triangles = triangles;

    let (across, open_edges) = Edges::of(&mesh.triangles, mesh.positions.len()).across();
    match orient::orient(&mut mesh, &across) {
        0 => {}
        turned => {
            repairs.push(format!("{turned} of {} faces pointed inward and were turned", mesh.triangles.len()))
        }
    }
    Repaired { mesh, centre, sources, open_edges, repairs }
}
