//! Reads a scalar through a flow map, by cubic interpolation.

use glam::{IVec3, Vec3A};

use super::maps::{entries, trust};
use crate::smoke::kernels::MappedScalar;
use crate::smoke::lattice::Lattice;

/// Lagrange's weights for four values in a row, at the fraction `t` between the middle two.
fn cubic_weights(t: f32) -> [f32; 4] {
    let [a, b, c, d] = [t + 1.0, t, t - 1.0, t - 2.0];
    [-b * c * d / 6.0, a * c * d / 2.0, -a * b * d / 2.0, a * b * c / 6.0]
}

/// The value at a position, within the range of the cells nearest to that.
fn sample<const D: usize>(lattice: &Lattice, field: &[f32], position: Vec3A) -> f32 {
    let mut offsets = [[0; 4]; 3];
    let mut weights = [[0.0, 1.0, 0.0, 0.0]; 3];
    for axis in 0..D {
        let count = lattice.cells[axis];
        let place =
            if lattice.is_periodic(axis) { position[axis] } else { position[axis].clamp(0.0, count as f32) }
                - 0.5;
        let low = place.floor();
        weights[axis] = cubic_weights(place - low);
        offsets[axis] = [-1, 0, 1, 2].map(|step| {
            let cell = (low as i32).saturating_add(step);
            let cell =
                if lattice.is_periodic(axis) { cell.rem_euclid(count) } else { cell.clamp(0, count - 1) };
            cell as usize * lattice.strides[axis]
        });
    }
    let first = lattice.index(IVec3::ZERO);
    let row = |j: usize, k: usize| offsets[0].map(|x| field[first + x + offsets[1][j] + offsets[2][k]]);
    let nearest = [row(1, 1), row(2, 1), row(1, 2), row(2, 2)];
    let least = nearest.iter().fold(f32::MAX, |least, row| least.min(row[1]).min(row[2]));
    let most = nearest.iter().fold(f32::MIN, |most, row| most.max(row[1]).max(row[2]));
    let mut sum = 0.0;
    for k in if D == 3 { 0..4 } else { 1..2 } {
        for j in (0..4).filter(|_| least < most) {
            let along: f32 = row(j, k).iter().zip(weights[0]).map(|(value, weight)| value * weight).sum();
            sum += along * weights[1][j] * weights[2][k];
        }
    }
    sum.max(least).min(most)
}

pub(super) fn unblur<const D: usize>(
    lattice: &Lattice,
    map: &[f32],
    scalar: MappedScalar<Vec<f32>>,
) -> Vec<f32> {
    let bounds = lattice.open_bounds().map(Vec3A::from);
    let map = entries(map);
    let mut changes = vec![0.0; lattice.length];
    lattice.for_each_cell(&mut changes, |index, _, change| {
        let value = scalar.field[index];
        let transported = scalar.transported[index];
        let [face, column] = map[index].map(Vec3A::from);
        let centre = face + 0.5 * column;
        if value * transported > 0.0 {
            let share = (value / transported).min(1.0);
            let mapped = share * sample::<D>(lattice, scalar.start, centre);
            let sharp = (value + mapped - share * transported).max(value.min(mapped)).min(value.max(mapped));
            *change = trust(bounds, centre, column) * (sharp - value);
        }
    });
    changes
}
