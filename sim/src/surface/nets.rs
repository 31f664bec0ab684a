//! Surface nets: a vertex in each cube of eight cell centres that the surface passes through, and a
//! quad around each edge that it crosses. Cells outside the tank are empty, which closes the mesh.

use glam::{IVec3, Vec3};
use rayon::prelude::*;

use super::Surface;
use super::field::Fullness;
use crate::constants::LEVEL;
use crate::grid::{BLOCK, BLOCK_EDGE, EDGE, block_index};

const STRIDES: [usize; 3] = [block_index(1, 0, 0), block_index(0, 1, 0), block_index(0, 0, 1)];

/// One tile's share of the mesh. A cube belongs to the cell at its highest corner.
#[derive(Default)]
struct Patch {
    positions: Vec<Vec3>,
    normals: Vec<Vec3>,
    /// The cell of each vertex, ascending.
    cells: Vec<u16>,
    /// Each crossed edge, as its high cell, its axis, and whether that cell is the liquid one.
    crossings: Vec<(u16, u8, bool)>,
}

pub(super) fn extract(field: &Fullness, surface: &mut Surface) {
    let tiles = &field.tiles;
    let patches: Vec<Patch> = (0..tiles.count()).into_par_iter().map(|tile| patch(field, tile)).collect();
    let mut firsts = Vec::new();
    for patch in &patches {
        firsts.push(surface.positions.len());
        surface.positions.extend(&patch.positions);
        surface.normals.extend(&patch.normals);
    }
    let vertex = |cell: usize| {
        let (tile, at) = tiles.split(cell);
        let place = patches.get(tile)?.cells.binary_search(&(at as u16)).ok()?;
        Some((firsts[tile] + place) as u32)
    };
    let positions = &surface.positions;
    let quads = |(tile, patch): (usize, &Patch)| {
        let quad = |&(at, axis, rising): &(u16, u8, bool)| {
            let cell = tile * tiles.cells_per_tile() + at as usize;
            let u = (axis as usize + 1) % 3;
            let v = (axis as usize + 2) % 3;
            let beside = tiles.step(cell, u, true);
            let [a, b, c, d] = [
                vertex(cell)?,
                vertex(beside)?,
                vertex(tiles.step(beside, v, true))?,
                vertex(tiles.step(cell, v, true))?,
            ];
            let (b, d) = if rising { (d, b) } else { (b, d) };
            let length =
                |from: u32, to: u32| positions[from as usize].distance_squared(positions[to as usize]);
            Some(if length(a, c) <= length(b, d) { [[a, b, c], [a, c, d]] } else { [[a, b, d], [b, c, d]] })
        };
        patch.crossings.iter().filter_map(quad).flatten().collect::<Vec<_>>()
    };
    surface.triangles = patches.par_iter().enumerate().map(quads).collect::<Vec<_>>().concat();
}

fn patch(field: &Fullness, tile: usize) -> Patch {
    let tiles = &field.tiles;
    let cells = field.domain.cells();
    let corner = tiles.key(tile) * tiles.size();
    let within = |axis: usize, i: usize| (0..cells[axis]).contains(&(corner[axis] + i as i32 - 1));
    let in_tank = (0..BLOCK_EDGE).fold(0u16, |bits, x| bits | u16::from(within(0, x)) << x);

    let mut values = [0.0; BLOCK];
    let mut liquid = [[0u16; BLOCK_EDGE]; BLOCK_EDGE];
    for (y, z) in (0..=tiles.depth()).flat_map(|z| (0..=EDGE).map(move |y| (y, z))) {
        if within(1, y) && within(2, z) {
            let row = field.values.block_row(tiles, tile, y, z);
            values[block_index(0, y, z)..][..BLOCK_EDGE].copy_from_slice(&row);
            liquid[z][y] = (0..BLOCK_EDGE).fold(0, |bits, x| bits | u16::from(row[x] > LEVEL) << x) & in_tank;
        }
    }

    let mut patch = Patch::default();
    for (y, z) in (0..tiles.depth()).flat_map(|z| (0..EDGE).map(move |y| (y, z))) {
        let rows = [liquid[z][y], liquid[z][y + 1], liquid[z + 1][y], liquid[z + 1][y + 1]];
        let any = rows[0] | rows[1] | rows[2] | rows[3];
        let all = rows[0] & rows[1] & rows[2] & rows[3];
        let mixed = (any | any >> 1) & !(all & all >> 1);
        for x in (0..EDGE).filter(|x| mixed >> x & 1 == 1) {
            let cell = (x + EDGE * (y + EDGE * z)) as u16;
            let (position, normal) = vertex(
                field,
                &values,
                block_index(x, y, z),
                corner + IVec3::new(x as i32, y as i32, z as i32),
            );
            patch.positions.push(position);
            patch.normals.push(normal);
            patch.cells.push(cell);
            let is_liquid = rows[3] >> (x + 1) & 1 == 1;
            for (axis, lower) in
                [rows[3] >> x, rows[2] >> (x + 1), rows[1] >> (x + 1)].into_iter().enumerate()
            {
                if (lower & 1 == 1) != is_liquid {
                    patch.crossings.push((cell, axis as u8, is_liquid));
                }
            }
        }
    }
    patch
}

/// The position and normal in the cube whose low corner is `base` in the block and whose high corner is
/// `cell`.
///
/// The vertex is the mean of the points where the cube's edges cross the level, and the normal is down the
/// field's gradient.
fn vertex(field: &Fullness, values: &[f32; BLOCK], mut base: usize, cell: IVec3) -> (Vec3, Vec3) {
    // A cube across a wall is flattened onto it, and sees only the values inside.
    let mut strides = STRIDES;
    let mut wall = Vec3::ZERO;
    for axis in 0..3 {
        if cell[axis] == 0 {
            base += STRIDES[axis];
            strides[axis] = 0;
            wall[axis] = -1.0;
        } else if cell[axis] == field.domain.cells()[axis] {
            strides[axis] = 0;
            wall[axis] = 1.0;
        }
    }
    let corners: [f32; 8] = std::array::from_fn(|i| {
        values[base + (i & 1) * strides[0] + (i >> 1 & 1) * strides[1] + (i >> 2) * strides[2]] - LEVEL
    });
    let mut sum = Vec3::ZERO;
    let mut count = 0.0;
    let mut slope = Vec3::ZERO;
    for axis in 0..3 {
        for low in (0..8).filter(|i| i >> axis & 1 == 0) {
            let a = corners[low];
            let b = corners[low | 1 << axis];
            slope[axis] += a - b;
            if (a > 0.0) != (b > 0.0) {
                sum += Vec3::new((low & 1) as f32, (low >> 1 & 1) as f32, (low >> 2) as f32)
                    + Vec3::AXES[axis] * (a / (a - b));
                count += 1.0;
            }
        }
    }
    let (along, normal) = if count > 0.0 { (sum / count, slope) } else { (Vec3::splat(0.5), wall) };
    let position = (cell.as_vec3() - 0.5 + along + 2.0 * wall).clamp(Vec3::ZERO, field.domain.extent);
    (field.domain.world(position), normal.normalize_or(Vec3::Y))
}
