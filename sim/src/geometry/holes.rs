//! The holes in a mesh: caps for them, and whether they were meant.

use glam::{Quat, Vec3};
use rustc_hash::FxHashMap;

use super::Mesh;
use super::edges::{Edges, ends};
use super::rays::Rays;

/// A mesh is a shell if this share of what is seen of it, from above and from the sides, is its inside.
const INSIDE_SEEN: f64 = 0.03;
/// The rays along each side of a view.
const VIEW_RAYS: u32 = 64;
/// In radians: the views are from the sides, from halfway up, and from above. None is square to the axes.
const VIEW_PITCHES: [f32; 3] = [-0.05, -0.9, -1.55];
/// It is a sheet if its caps have this share of its area.
const SHEET: f64 = 0.6;

/// The rims, each running the way that its cap must. With caps, every edge is used equally in both directions.
fn rims(mesh: &Mesh) -> Vec<Vec<u32>> {
    // From each vertex: where a cap's edge goes, and the face that it borders.
    let mut leaving: FxHashMap<u32, Vec<(u32, u32)>> = FxHashMap::default();
    let mut starts = Vec::new();
    for sharing in Edges::of(&mesh.triangles, mesh.positions.len()).each() {
        let rises = |side: &&(u32, u32)| ends(&mesh.triangles, side.1).1 == side.0;
        let surplus = 2 * sharing.iter().filter(rises).count() as isize - sharing.len() as isize;
        for &(_, side) in
            sharing.iter().filter(|side| rises(side) == (surplus > 0)).take(surplus.unsigned_abs())
        {
            let (to, from) = ends(&mesh.triangles, side);
            leaving.entry(from).or_default().push((to, side / 3));
            starts.push(from);
        }
    }
    let mut rims = Vec::new();
    // Missing triangles first: where holes touch at corners, a walk could pair their edges wrongly.
    for &a in &starts {
        let onward = |from: u32| leaving[&from].iter().copied().take(8);
        let closes = |(b, first): (u32, u32)| {
            onward(b)
                .find(|&(c, second)| first != second && onward(c).any(|(end, _)| end == a))
                .map(|(c, _)| [a, b, c])
        };
        if let Some([a, b, c]) = onward(a).find_map(closes) {
            for (from, to) in [(a, b), (b, c), (c, a)] {
                if let Some(edges) = leaving.get_mut(&from)
                    && let Some(at) = edges.iter().position(|edge| edge.0 == to)
                {
                    edges.swap_remove(at);
                }
            }
            rims.push(vec![a, b, c]);
        }
    }
    for start in starts {
        let mut path = vec![start];
        let mut places = FxHashMap::from_iter([(start, 0)]);
        while let Some((next, _)) = leaving.get_mut(&path[path.len() - 1]).and_then(Vec::pop) {
            if let Some(&place) = places.get(&next) {
                rims.push(path.split_off(place));
                for vertex in &rims[rims.len() - 1] {
                    places.remove(vertex);
                }
            }
            places.insert(next, path.len());
            path.push(next);
        }
    }
    rims
}

/// Fans over the rims, and whether each triangle is a whole hole. Those of a flat hole add up to it even if it is concave.
pub(crate) fn caps(mesh: &Mesh) -> Vec<([Vec3; 3], bool)> {
    let mut caps = Vec::new();
    for rim in rims(mesh) {
        let points: Vec<Vec3> = rim.iter().map(|&vertex| mesh.positions[vertex as usize]).collect();
        let middle = (points.iter().map(|point| point.as_dvec3()).sum::<glam::DVec3>() / points.len() as f64)
            .as_vec3();
        match points[..] {
            [a, b, c] => caps.push(([a, b, c], true)),
            _ => caps.extend(
                (0..points.len()).map(|i| ([middle, points[i], points[(i + 1) % points.len()]], false)),
            ),
        }
    }
    caps
}

/// The triangles that would close a mesh's holes.
pub fn lid(mesh: &Mesh) -> Mesh {
    let positions: Vec<Vec3> = caps(mesh).into_iter().flat_map(|(corners, _)| corners).collect();
    let triangles =
        (0..positions.len() as u32).step_by(3).map(|first| [first, first + 1, first + 2]).collect();
    Mesh::new(positions, triangles)
}

/// Whether an open mesh is a sheet or a vessel, and not a solid with faces missing. Y is up: a cup is
/// open at the top, and a statue at the bottom.
pub fn looks_like_a_shell(mesh: &Mesh) -> bool {
    let caps = caps(mesh);
    let area = |([a, b, c], _): &([Vec3; 3], bool)| 0.5 * f64::from((b - a).cross(c - a).length());
    if caps.iter().map(area).sum::<f64>() > SHEET * mesh.area() {
        return true;
    }
    let whole_holes: Vec<[Vec3; 3]> =
        caps.iter().filter(|(_, is_whole)| *is_whole).map(|(corners, _)| *corners).collect();
    let around = |pitch: f32| {
        (0..4).map(move |side| {
            Quat::from_rotation_x(pitch)
                * Quat::from_rotation_y(0.1 + side as f32 * std::f32::consts::FRAC_PI_2)
        })
    };
    let [level, raised, overhead] = VIEW_PITCHES;
    let views = around(level).chain(around(raised)).chain([Quat::from_rotation_x(overhead)]);
    let mut inside = 0.0;
    let mut seen = 0.0;
    for view in views.filter(|_| whole_holes.len() < caps.len()) {
        let rays = Rays::cast(mesh, &whole_holes, view, VIEW_RAYS);
        for crossings in rays.each() {
            seen += rays.area;
            inside += if crossings[0].enters { 0.0 } else { rays.area };
        }
    }
    inside > INSIDE_SEEN * seen
}
