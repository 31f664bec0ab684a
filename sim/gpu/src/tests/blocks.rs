//! The pressure solver on its own, against known answers.

use glam::IVec3;

use super::gpu_or_skip;
use crate::Gpu;
use crate::blocks::multigrid::Multigrid;
use crate::blocks::poisson::{Poisson, Progress, Solution};
use crate::blocks::tiles::{Keys, Tiles};
use crate::runtime::Work;
use crate::selftest::read;

/// Feeds a cube of `side` tiles from the bottom. Returns the solution up one column, and the iterations.
fn column(gpu: &Gpu, side: i32, is_open: bool) -> (Vec<f32>, u32) {
    let mut work = Work::new(gpu).unwrap();
    let keys = Keys(IVec3::ZERO, IVec3::splat(side - 1));
    let mut tiles = Tiles::new(&mut work, 8).unwrap();
    tiles.fill(&mut work, keys).unwrap();
    let mut poisson = Poisson::new(&work).unwrap();
    let mut solution = Solution::new(&work).unwrap();
    poisson.arrange(&mut work, &tiles, keys, Multigrid::depth_for(keys)).unwrap();
    solution.values.fit(tiles.cells_for(keys.count())).unwrap();

    let cell = |i: i32| {
        8 * IVec3::new(i / 512 % side, i / 512 / side / side, i / 512 / side % side)
            + IVec3::new(i % 8, i / 8 % 8, i / 64 % 8)
    };
    let cells: Vec<IVec3> = (0..512 * side.pow(3)).map(cell).collect();
    let rows: Vec<[f32; 4]> =
        cells.iter().map(|cell| cell.signum().as_vec3().extend(0.0).to_array()).collect();
    let layer = |y: i32| cells.iter().map(|cell| f32::from(cell.y == y)).collect::<Vec<_>>();
    work.upload(&poisson.multigrid.finest.matrix, 512, &rows);
    work.upload(&poisson.dirichlet, 512, &layer(if is_open { 8 * side - 1 } else { -1 }));
    work.upload(&poisson.rhs, 512, &layer(0));
    poisson.prepare(&mut work, &tiles, None);
    poisson.solve(&mut work, &tiles, None, 1e-5, 40, &solution);

    let progress: Progress = read(&mut work, &solution.progress, 0..1).unwrap()[0];
    assert!(progress.has_converged(), "{progress:?}");
    let values: Vec<f32> = read(&mut work, &solution.values, 512..512 + cells.len()).unwrap();
    (
        cells
            .iter()
            .zip(values)
            .filter(|(cell, _)| (cell.x, cell.z) == (3, 5))
            .map(|(_, value)| value)
            .collect(),
        progress.iterations,
    )
}

#[test]
fn pressure_is_linear_in_depth_and_iterations_hardly_grow_with_size() {
    let Some(gpu) = gpu_or_skip() else { return };
    for side in [1, 5] {
        let (pressure, iterations) = column(&gpu, side, true);
        for (y, pressure) in pressure.iter().enumerate() {
            assert!(
                (pressure - (8 * side - y as i32) as f32).abs() < 1e-2,
                "{pressure} at {y} in {side} tiles"
            );
        }
        assert!(iterations <= 14, "{iterations} iterations for {side} tiles");
    }
}

#[test]
fn a_sealed_region_spreads_its_net_source_evenly() {
    let Some(gpu) = gpu_or_skip() else { return };
    for (y, pair) in column(&gpu, 2, false).0.windows(2).enumerate() {
        assert!((pair[0] - pair[1] - (1.0 - (y + 1) as f32 / 16.0)).abs() < 1e-3, "{pair:?} at {y}");
    }
}
