//! Finds connected regions of cells that have no Dirichlet term, such as liquid that touches no air.

use fearless_simd::prelude::*;

use super::{EDGE, Field, Seam, Tiles};
use crate::sets::Sets;
use crate::simd::vectorised;

/// The sorted cells of each sealed region.
pub(super) fn sealed_regions(tiles: &Tiles, weights: &[Field; 3], dirichlet: &Field) -> Vec<Vec<usize>> {
    let (mut vented, covered) = vent_columns(tiles, weights, dirichlet);
    let mut seen = vec![0u8; vented.len()];
    let mut regions = Vec::new();
    for first in covered {
        if has(&seen, first) {
            continue;
        }
        mark(&mut seen, first);
        let mut region = vec![first];
        let mut next = 0;
        let mut sealed = true;
        while let Some(&cell) = region.get(next) {
            next += 1;
            for (axis, weights) in weights.iter().enumerate() {
                let above = tiles.step(cell, axis, true);
                for (other, weight) in
                    [(tiles.step(cell, axis, false), weights[cell]), (above, weights[above])]
                {
                    if weight > 0.0 && has(&vented, other) {
                        sealed = false;
                    } else if weight > 0.0 && !has(&seen, other) {
                        mark(&mut seen, other);
                        region.push(other);
                    }
                }
            }
        }
        if sealed {
            region.sort_unstable();
            regions.push(region);
        } else {
            region.iter().for_each(|&cell| mark(&mut vented, cell));
        }
    }
    regions
}

/// The regions that are still sealed once `seams` join them to each other, or to the rest.
pub(super) fn joined(regions: Vec<Vec<usize>>, seams: &[Seam]) -> Vec<Vec<usize>> {
    // Set 0 is all that is not sealed.
    let mut sets = Sets::new(regions.len() + 1);
    let mut joined = vec![Vec::new(); regions.len() + 1];
    let set_of = |cell: usize| {
        regions.iter().position(|region| region.binary_search(&cell).is_ok()).map_or(0, |at| at + 1)
    };
    seams.iter().for_each(|seam| sets.join(set_of(seam.cells[0]), set_of(seam.cells[1])));
    (1..).zip(regions).for_each(|(set, region)| joined[sets.find(set)].extend(region));
    joined.iter_mut().for_each(|region| region.sort());
    joined.into_iter().skip(1).filter(|region| !region.is_empty()).collect()
}

fn has(rows: &[u8], cell: usize) -> bool {
    rows[cell / EDGE] >> (cell % EDGE) & 1 == 1
}

fn mark(rows: &mut [u8], cell: usize) {
    rows[cell / EDGE] |= 1 << (cell % EDGE);
}

/// Most cells have a Dirichlet term straight above them, which one pass from the top finds a row at a time.
/// Returns a bit for each such cell, and the other cells that have a weight.
fn vent_columns(tiles: &Tiles, weights: &[Field; 3], dirichlet: &Field) -> (Vec<u8>, Vec<usize>) {
    // A byte for each row: its cells that have a Dirichlet term, a weight downward, and any weight.
    let mut rows = tiles.update([], |tile, []| {
        let mut rows = [[0u8; 3]; EDGE * EDGE];
        let [dirichlet, x, y, z] =
            [dirichlet, &weights[0], &weights[1], &weights[2]].map(|field| field.tile(tile));
        vectorised!(|simd| {
            for (i, pair) in rows.as_chunks_mut::<2>().0.iter_mut().take(dirichlet.len()).enumerate() {
                let dirichlet = dirichlet[i].load(simd);
                let y = y[i].load(simd);
                let any = x[i].load(simd).max(y).max(z[i].load(simd));
                for (kind, values) in [dirichlet, y, any].into_iter().enumerate() {
                    [pair[0][kind], pair[1][kind]] = (values.simd_gt(0.0).to_bitmask() as u16).to_le_bytes();
                }
            }
        });
        rows
    });
    rows.push([[0; 3]; EDGE * EDGE]);
    let per_tile = tiles.cells_per_tile() / EDGE;
    let mut vented = vec![0u8; rows.len() * per_tile];
    let mut covered = Vec::new();
    for tile in (0..tiles.count()).rev() {
        let over = tiles.beside(tile, 1, true);
        for row in (0..per_tile).rev() {
            let (top, above) = if row % EDGE == EDGE - 1 { (over, row + 1 - EDGE) } else { (tile, row + 1) };
            let [tied, _, linked] = rows[tile][row];
            let first = EDGE * (tile * per_tile + row);
            let open = tied | (vented[top * per_tile + above] & rows[top][above][1]);
            vented[first / EDGE] = open;
            // A region of two or more cells has a weight, and so a cell that stores it.
            if linked & !open != 0 {
                covered.extend((0..EDGE).filter(|x| (linked & !open) >> x & 1 == 1).map(|x| first + x));
            }
        }
    }
    (vented, covered)
}
