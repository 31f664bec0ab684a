//! The pressure solver on its own, against known answers.

use super::gpu_or_skip;
use crate::selftest::blocks::column;

#[test]
fn pressure_is_linear_in_depth_and_iterations_hardly_grow_with_size() {
    let Some(gpu) = gpu_or_skip() else { return };
    for side in [1, 5] {
        let (pressure, iterations) = column(&gpu, side, true).unwrap();
        for (y, pressure) in pressure.iter().enumerate() {
            assert!(
                (pressure - (8 * side - y as i32) as f32).abs() < 1e-2,
                "{pressure} at {y} in {side} tiles"
            );
        }
        assert!(iterations.is_some_and(|count| count <= 14), "{iterations:?} iterations for {side} tiles");
    }
}

#[test]
fn a_sealed_region_spreads_its_net_source_evenly() {
    let Some(gpu) = gpu_or_skip() else { return };
    for (y, pair) in column(&gpu, 2, false).unwrap().0.windows(2).enumerate() {
        assert!((pair[0] - pair[1] - (1.0 - (y + 1) as f32 / 16.0)).abs() < 1e-3, "{pair:?} at {y}");
    }
}
