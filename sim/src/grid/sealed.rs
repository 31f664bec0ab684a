//! Finds groups of linked cells that nothing anchors, such as liquid that touches no air.

use super::{EDGE, Field, Seam, Tiles};
use crate::sets::Sets;

/// The sorted cells of each sealed region.
pub(super) fn sealed_regions(tiles: &Tiles, links: &[Field; 3], anchor: &Field) -> Vec<Vec<usize>> {
    let (mut vented, covered) = vent_columns(tiles, links, anchor);
    let mut seen = vec![0u8; vented.len()];
    let mut regions = Vec::new();
    for first in covered {
        if has(&seen, first) {
            continue;
        }
        mark(&mut seen, first);
        let (mut region, mut next, mut sealed) = (vec![first], 0, true);
        while let Some(&cell) = region.get(next) {
            next += 1;
            for (axis, links) in links.iter().enumerate() {
                let above = tiles.step(cell, axis, true);
                for (other, link) in [(tiles.step(cell, axis, false), links[cell]), (above, links[above])] {
                    if link > 0.0 && has(&vented, other) {
                        sealed = false;
                    } else if link > 0.0 && !has(&seen, other) {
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
    let (mut sets, mut joined) = (Sets::new(regions.len() + 1), vec![Vec::new(); regions.len() + 1]);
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

/// Most cells have an anchor straight above them, which one pass from the top finds a row at a time.
/// Returns a bit for each such cell, and the other cells that have a link.
fn vent_columns(tiles: &Tiles, links: &[Field; 3], anchor: &Field) -> (Vec<u8>, Vec<usize>) {
    let positive = |field: &Field, start: usize| {
        let row = field.values().get(start..start + EDGE).unwrap_or(&[0.0; EDGE]);
        (0..EDGE).fold(0u8, |bits, x| bits | u8::from(row[x] > 0.0) << x)
    };
    let cells = tiles.count() * tiles.cells_per_tile();
    let mut vented = vec![0u8; (cells + tiles.cells_per_tile()) / EDGE];
    let mut covered = Vec::new();
    for start in (0..cells).step_by(EDGE).rev() {
        let above = tiles.step(start, 1, true);
        let open = positive(anchor, start) | (vented[above / EDGE] & positive(&links[1], above));
        vented[start / EDGE] = open;
        if open != u8::MAX {
            // A region of two or more cells has a link, and so a cell that stores it.
            let linked = links.iter().fold(0, |bits, links| bits | positive(links, start)) & !open;
            covered.extend((0..EDGE).filter(|x| linked >> x & 1 == 1).map(|x| start + x));
        }
    }
    (vented, covered)
}
