//! Finds the vertices that are as good as one.

use glam::DVec3;
use rayon::prelude::*;

/// No modelled plane lies across this, so few vertices are level along it.
const SWEEP: DVec3 = DVec3::new(0.524_163_713, 0.644_871_251, 0.556_231_497);
/// Bounds the work for a mesh whose vertices are level along it all the same.
const MOST_COMPARED: usize = 256;

/// For each vertex in use, one that stands for all within `tolerance` of it.
pub(super) fn weld(positions: &[DVec3], is_used: &[bool], centre: DVec3, tolerance: f64) -> Vec<u32> {
    // The mesh is a million tolerances across, so this many steps to each fit in 32 bits.
    const STEPS: f64 = 1024.0;
    let level = |vertex: usize| {
        ((positions[vertex] - centre).dot(SWEEP) / tolerance * STEPS + f64::from(1u32 << 31)) as u32
    };
    let mut order: Vec<u64> = (0..positions.len())
        .filter(|&vertex| is_used[vertex])
        .map(|vertex| u64::from(level(vertex)) << 32 | vertex as u64)
        .collect();
    order.par_sort_unstable();

    let mut welded: Vec<u32> = (0..positions.len() as u32).collect();
    let mut kept: Vec<(u32, u32, DVec3)> = Vec::new();
    for chunk in order.chunks(4096) {
        // Fetched together, so that their cache misses overlap.
        let points: Vec<DVec3> = chunk.iter().map(|&entry| positions[entry as u32 as usize]).collect();
        kept.drain(..kept.len().saturating_sub(MOST_COMPARED));
        for (&entry, point) in chunk.iter().zip(points) {
            let level = (entry >> 32) as u32;
            let vertex = entry as u32;
            let mut near = kept
                .iter()
                .rev()
                .take(MOST_COMPARED)
                .take_while(|(other, ..)| level - other <= STEPS as u32 + 2);
            match near.find(|(.., other)| other.distance_squared(point) <= tolerance * tolerance) {
                Some(&(_, twin, _)) => welded[vertex as usize] = twin,
                None => kept.push((level, vertex, point)),
            }
        }
    }
    welded
}
