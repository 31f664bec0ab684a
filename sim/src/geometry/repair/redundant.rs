//! Faces that add nothing to a solid: those with no area, repeats, and walls between solids that touch.

use glam::DVec3;
use rayon::prelude::*;

use crate::geometry::edges::{Edges, by_vertex};
use crate::geometry::mesh::gather;
use crate::sets::Sets;

/// In welding tolerances: a triangle that is no higher has no area.
const DEGENERATE_HEIGHT: f64 = 1e-3;

/// Returns the places that the remaining triangles had.
pub(super) fn drop_redundant(
    positions: &[DVec3],
    triangles: &mut Vec<[u32; 3]>,
    tolerance: f64,
    repairs: &mut Vec<String>,
) -> Vec<u32> {
    let mut sources: Vec<u32> = (0..triangles.len() as u32).collect();
    let mut remove = |what: &str, triangles: &mut Vec<[u32; 3]>, is_redundant: &[bool]| {
        let before = triangles.len();
        keep_unless(triangles, is_redundant);
        keep_unless(&mut sources, is_redundant);
        if triangles.len() < before {
            repairs.push(format!("{} {what} were dropped", before - triangles.len()));
        }
    };
    let is_degenerate = |triangle: &[u32; 3]| {
        let [a, b, c] = gather(positions, *triangle);
        (b - a).cross(c - a).length_squared()
            <= (DEGENERATE_HEIGHT * tolerance).powi(2) * a.distance_squared(b).max(a.distance_squared(c))
    };
    let degenerate: Vec<bool> = triangles.par_iter().map(is_degenerate).collect();
    remove("faces with no area", triangles, &degenerate);

    let (is_repeat, mut is_repeated) = repeats(triangles, positions.len());
    if is_repeat.contains(&true) {
        remove("repeated faces", triangles, &is_repeat);
        keep_unless(&mut is_repeated, &is_repeat);
        let is_wall = walls(triangles, positions.len(), &is_repeated);
        remove("inner walls", triangles, &is_wall);
    }
    sources
}

fn keep_unless<T>(items: &mut Vec<T>, is_redundant: &[bool]) {
    let mut flags = is_redundant.iter();
    items.retain(|_| flags.next() == Some(&false));
}

/// Whether each face has the corners of an earlier one, and whether a later one has its own.
fn repeats(triangles: &[[u32; 3]], vertices: usize) -> (Vec<bool>, Vec<bool>) {
    let sorted = |(&[a, b, c], face): (&[u32; 3], u32)| {
        let low = a.min(b).min(c);
        let high = a.max(b).max(c);
        (low, (a ^ b ^ c ^ low ^ high, high, face))
    };
    let (starts, faces) = by_vertex(vertices, || triangles.iter().zip(0..).map(sorted));
    let mut is_repeat = vec![false; triangles.len()];
    let mut is_repeated = vec![false; triangles.len()];
    for around in starts.windows(2).map(|pair| &faces[pair[0] as usize..pair[1] as usize]) {
        for pair in around.windows(2).filter(|pair| (pair[0].0, pair[0].1) == (pair[1].0, pair[1].1)) {
            is_repeated[pair[0].2 as usize] = true;
            is_repeat[pair[1].2 as usize] = true;
        }
    }
    (is_repeat, is_repeated)
}

/// A patch of faces that were written twice is a wall if the other faces close up without it all round its rim.
fn walls(triangles: &[[u32; 3]], vertices: usize, is_repeated: &[bool]) -> Vec<bool> {
    let edges = Edges::of(triangles, vertices);
    let mut patches = Sets::new(triangles.len());
    let repeated = |sharing: &[(u32, u32)]| {
        sharing
            .iter()
            .map(|(_, side)| *side as usize / 3)
            .filter(|&face| is_repeated[face])
            .collect::<Vec<_>>()
    };
    edges
        .each()
        .for_each(|sharing| repeated(sharing).windows(2).for_each(|pair| patches.join(pair[0], pair[1])));
    let mut has_rim = vec![false; triangles.len()];
    let mut is_needed = vec![false; triangles.len()];
    for sharing in edges.each() {
        if let faces @ [first, ..] = &repeated(sharing)[..] {
            let patch = patches.find(*first);
            let others = sharing.len() - faces.len();
            has_rim[patch] |= others > 0;
            is_needed[patch] |= others % 2 == 1;
        }
    }
    (0..triangles.len()).map(|face| has_rim[patches.find(face)] && !is_needed[patches.find(face)]).collect()
}
