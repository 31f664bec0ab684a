//! A symmetric positive definite matrix whose rows start at different columns, and its Cholesky factor.

use rapier3d::na::Matrix6;

/// The lower triangle. The factor has no entry left of a row's first either, so a chain costs what its length does.
#[derive(Default)]
pub(super) struct Skyline {
    /// Each row's first column, and its entries from there to the diagonal.
    rows: Vec<(usize, Vec<f64>)>,
}

impl Skyline {
    /// Zeros, in blocks of six rows that start at the blocks `firsts`.
    pub fn new(firsts: &[usize]) -> Self {
        let row = |row: usize| (6 * firsts[row / 6], vec![0.0; row + 1 - 6 * firsts[row / 6]]);
        Self { rows: (0..6 * firsts.len()).map(row).collect() }
    }

    /// Adds a block; one above the diagonal is left out.
    pub fn add(&mut self, [row, column]: [usize; 2], block: &Matrix6<f64>) {
        for i in (0..6).filter(|_| column <= row) {
            let (first, entries) = &mut self.rows[6 * row + i];
            entries[6 * column - *first..].iter_mut().zip(&block.row(i)).for_each(|(own, more)| *own += more);
        }
    }

    pub fn factor(&mut self) {
        for i in 0..self.rows.len() {
            let (done, [(first, row), ..]) = self.rows.split_at_mut(i) else { return };
            for j in *first..i {
                let (other_first, other) = &done[j];
                let shared = (*first).max(*other_first);
                let known = dot(&row[shared - *first..j - *first], &other[shared - other_first..]);
                row[j - *first] = (row[j - *first] - known) / other[j - other_first];
            }
            let (own, before) = (row[i - *first], &row[..i - *first]);
            row[i - *first] = (own - dot(before, before)).max(1e-15 * own).sqrt();
        }
    }

    /// Replaces `values` by the inverse of the factored matrix times them.
    pub fn solve(&self, values: &mut [f64]) {
        for (i, (first, row)) in self.rows.iter().enumerate() {
            values[i] = (values[i] - dot(&values[*first..i], row)) / row[i - first];
        }
        for (i, (first, row)) in self.rows.iter().enumerate().rev() {
            values[i] /= row[i - first];
            let own = values[i];
            values[*first..i].iter_mut().zip(row).for_each(|(value, entry)| *value -= own * entry);
        }
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
