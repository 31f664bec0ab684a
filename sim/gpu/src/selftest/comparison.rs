//! How far the GPU's result is from the CPU's, and how long each took.

use std::time::{Duration, Instant};

use super::Check;

/// Points farther apart than this along X, in cells, are not matched with each other.
const MATCHING_REACH: f32 = 0.1;

/// One result on one scene.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Comparison {
    /// Which of its subject's results it is. It is empty where there is only one.
    pub part: &'static str,
    pub error: f32,
    pub tolerance: f32,
    pub cpu_time: Duration,
    pub gpu_time: Duration,
}

impl Comparison {
    pub(super) fn add_to(&self, subject: &str, checks: &mut Vec<Check>) {
        let name = if self.part.is_empty() { subject.into() } else { format!("{subject}: {}", self.part) };
        let at = checks.iter().position(|check| check.name == name).unwrap_or_else(|| {
            let tolerance = self.tolerance;
            checks.push(Check {
                name,
                error: 0.0,
                tolerance,
                cpu_seconds: 0.0,
                gpu_seconds: 0.0,
                fault: None,
            });
            checks.len() - 1
        });
        let check = &mut checks[at];
        check.error = worst([check.error, self.error]);
        check.cpu_seconds += self.cpu_time.as_secs_f64();
        check.gpu_seconds += self.gpu_time.as_secs_f64();
    }
}

/// Adds the time that `work` takes to `total`.
pub(super) fn timed<T>(total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let began = Instant::now();
    let result = work();
    *total += began.elapsed();
    result
}

/// The largest. Unlike `f32::max`, it does not overlook a NaN.
pub(super) fn worst(errors: impl IntoIterator<Item = f32>) -> f32 {
    errors.into_iter().map(|error| if error.is_nan() { f32::INFINITY } else { error }).fold(0.0, f32::max)
}

pub(super) fn largest(values: &[f32]) -> f32 {
    worst(values.iter().map(|value| value.abs()))
}

pub(super) fn largest_difference(found: &[f32], expected: &[f32]) -> f32 {
    if found.len() != expected.len() {
        return f32::INFINITY;
    }
    worst(found.iter().zip(expected).map(|(found, expected)| (found - expected).abs()))
}

/// The largest difference over the largest value. If all is zero there is nothing to compare, and that fails
/// too.
pub(super) fn relative_error(found: &[f32], expected: &[f32]) -> f32 {
    worst([largest_difference(found, expected) / largest(expected)])
}

/// How far the points of one set are from their nearest in the other, and how much the values there differ.
/// Each row is a point and then its values, whose error is relative.
pub(super) fn mismatch(found: &[Vec<f32>], expected: &[Vec<f32>]) -> f32 {
    if found.len() != expected.len() {
        return f32::INFINITY;
    }
    let mut sorted: Vec<&Vec<f32>> = found.iter().collect();
    sorted.sort_by(|a, b| a[0].total_cmp(&b[0]));
    let scale = worst(expected.iter().map(|row| largest(&row[3..]))).max(f32::MIN_POSITIVE);
    let gap = |a: &[f32], b: &[f32]| {
        largest_difference(&a[..3], &b[..3]).max(largest_difference(&a[3..], &b[3..]) / scale)
    };
    let nearest = |row: &Vec<f32>| {
        let first = sorted.partition_point(|other| other[0] < row[0] - MATCHING_REACH);
        let candidates = sorted[first..].iter().take_while(|other| other[0] < row[0] + MATCHING_REACH);
        candidates.map(|other| gap(row, other)).fold(1.0, f32::min)
    };
    worst(expected.iter().map(nearest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_that_is_not_a_number_or_not_there_is_no_match() {
        let row = |value| [vec![0.5, 0.5, 0.5, value, 2.0]];
        assert_eq!([1.0, 1.5, f32::NAN].map(|value| mismatch(&row(value), &row(1.0))), [0.0, 0.25, 1.0]);
        assert_eq!(relative_error(&[1.0, 3.0], &[1.0, 4.0]), 0.25);
        for (found, expected) in
            [(&[f32::NAN, 1.0][..], &[1.0, 1.0][..]), (&[1.0], &[1.0, 1.0]), (&[0.0], &[0.0])]
        {
            assert_eq!(relative_error(found, expected), f32::INFINITY);
        }
    }
}
