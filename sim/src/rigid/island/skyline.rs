//! A symmetric positive definite matrix of 6 by 6 blocks whose rows start at different columns, and its factors.

use rapier3d::na::Matrix6;

use super::SpatialVector;

/// The share of a number that rounding to 64 bits leaves uncertain.
const ROUNDING: f64 = 1e-15;

/// The lower triangle. The factor has no block left of a row's first either, so a chain costs what its length does.
pub(super) struct Skyline {
    /// Each row's first column, and its blocks from there to the diagonal.
    rows: Vec<(usize, Vec<Matrix6<f64>>)>,
}

impl Skyline {
    /// Zeros, in rows that start at the columns `firsts`.
    pub fn new(firsts: &[usize]) -> Self {
        let row = |(row, &first): (usize, &usize)| (first, vec![Matrix6::zeros(); row + 1 - first]);
        Self { rows: firsts.iter().enumerate().map(row).collect() }
    }

    /// Adds to a block on or below the diagonal.
    pub fn add(&mut self, [row, column]: [usize; 2], block: Matrix6<f64>) {
        let (first, blocks) = &mut self.rows[row];
        blocks[column - *first] += block;
    }

    /// Replaces `A` by Cholesky's factor `L`, with `A = L Lᵀ`. The blocks on its diagonal are stored
    /// inverted.
    pub fn factor(&mut self) {
        for i in 0..self.rows.len() {
            let (done, [(first, row), ..]) = self.rows.split_at_mut(i) else { return };
            for j in *first..i {
                let (other_first, other) = &done[j];
                let shared = (*first).max(*other_first);
                let known = product(&row[shared - *first..j - *first], &other[shared - other_first..]);
                row[j - *first] = (row[j - *first] - known) * other[j - other_first].transpose();
            }
            let diagonal = row[i - *first];
            let before = &row[..i - *first];
            row[i - *first] = inverse_factor(diagonal - product(before, before), &diagonal.diagonal());
        }
    }

    /// Replaces `values` by the inverse of the factored matrix times them.
    pub fn solve(&self, values: &mut [SpatialVector]) {
        for (i, (first, row)) in self.rows.iter().enumerate() {
            let known: SpatialVector =
                row.iter().zip(&values[*first..i]).map(|(block, value)| block * value).sum();
            values[i] = row[i - first] * (values[i] - known);
        }
        for (i, (first, row)) in self.rows.iter().enumerate().rev() {
            let solved = row[i - first].tr_mul(&values[i]);
            values[*first..i].iter_mut().zip(row).for_each(|(value, block)| *value -= block.tr_mul(&solved));
            values[i] = solved;
        }
    }
}

/// One row times the transpose of another. Most blocks are empty, since a body touches few others.
fn product(a: &[Matrix6<f64>], b: &[Matrix6<f64>]) -> Matrix6<f64> {
    let is_filled = |block: &Matrix6<f64>| block.iter().any(|&entry| entry != 0.0);
    a.iter().zip(b).filter(|(a, b)| is_filled(a) && is_filled(b)).map(|(a, b)| a * b.transpose()).sum()
}

/// The inverse of one block's Cholesky factor. No pivot falls below what rounding leaves of the `original`
/// diagonal.
fn inverse_factor(mut block: Matrix6<f64>, original: &SpatialVector) -> Matrix6<f64> {
    for j in 0..6 {
        block[(j, j)] = block[(j, j)].max(ROUNDING * original[j]).sqrt();
        for i in j + 1..6 {
            block[(i, j)] /= block[(j, j)];
            (j + 1..=i).for_each(|k| block[(i, k)] -= block[(i, j)] * block[(k, j)]);
        }
    }
    block.solve_lower_triangular(&Matrix6::identity()).unwrap_or_default()
}
