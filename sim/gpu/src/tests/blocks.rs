//! The building blocks, on their own.

use glam::IVec3;

use super::{gpu_or_skip, read};
use crate::Gpu;
use crate::blocks::multigrid::Multigrid;
use crate::blocks::poisson::{Poisson, Progress, Solution};
use crate::blocks::scan::Scan;
use crate::blocks::sort::Sort;
use crate::blocks::tiles::{Keys, Tiles};
use crate::runtime::{Buffer, Work};

#[test]
fn scans_of_any_length_are_exact() {
    let Some(gpu) = gpu_or_skip() else { return };
    let is_exact = |gpu: &Gpu, count: usize| {
        let (mut work, mut random) = (Work::new(gpu).unwrap(), fastrand::Rng::with_seed(1));
        let values: Vec<u32> = (0..count).map(|_| random.u32(..100)).collect();
        let buffer = Buffer::new(gpu, "numbers", 4, count + 1).unwrap();
        work.upload(&buffer, 0, &values);
        Scan::default().run(&mut work, &buffer, count).unwrap();
        let sums = values.iter().chain([&0]).scan(0, |sum, value| Some(std::mem::replace(sum, *sum + value)));
        read::<u32>(&mut work, &buffer, 0..count + 1) == sums.collect::<Vec<_>>()
    };
    for count in [0, 1, 1023, 1024, 1025, 1_100_000] {
        assert!(is_exact(&gpu, count), "{count} values");
    }
    assert!(!is_exact(&gpu.sabotaged("scan", "lane < at.lane", "lane <= at.lane"), 1025));
}

#[test]
fn the_sort_is_stable() {
    let Some(gpu) = gpu_or_skip() else { return };
    let is_stable = |gpu: &Gpu, count: usize, bins: u32| {
        let (mut work, mut random) = (Work::new(gpu).unwrap(), fastrand::Rng::with_seed(2));
        let keys: Vec<u32> = (0..count).map(|_| random.u32(..bins)).collect();
        let (mut sort, item_count) = (Sort::new(&work).unwrap(), work.array("a count", 4).unwrap());
        sort.reserve(&mut work, count, bins as usize).unwrap();
        work.upload(&sort.keys, 0, &keys);
        work.upload(&item_count, 0, &[count as u32]);
        sort.run(&mut work, &item_count, count, bins as usize).unwrap();
        let mut expected: Vec<u32> = (0..count as u32).collect();
        expected.sort_by_key(|&item| keys[item as usize]);
        read::<u32>(&mut work, &sort.order, 0..count) == expected
    };
    for (count, bins) in [(1, 1), (3000, 2), (50_000, 9000)] {
        assert!(is_stable(&gpu, count, bins), "{count} items in {bins} bins");
    }
    assert!(!is_stable(&gpu.sabotaged("sort", "members[i] < item", "members[i] > item"), 3000, 50));
}

/// Feeds a cube of `side` tiles from the bottom. Returns the solution up one column, and the iterations.
fn column(gpu: &Gpu, side: i32, is_open: bool) -> (Vec<f32>, u32) {
    let (mut work, keys) = (Work::new(gpu).unwrap(), Keys(IVec3::ZERO, IVec3::splat(side - 1)));
    let mut tiles = Tiles::new(&mut work, 8).unwrap();
    tiles.fill(&mut work, keys).unwrap();
    let (mut poisson, mut solution) = (Poisson::new(&work).unwrap(), Solution::new(&work).unwrap());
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
    work.upload(&poisson.vents, 512, &layer(if is_open { 8 * side - 1 } else { -1 }));
    work.upload(&poisson.rhs, 512, &layer(0));
    poisson.prepare(&mut work, &tiles, None);
    poisson.solve(&mut work, &tiles, None, (1e-5, 40), &solution);

    let progress: Progress = read(&mut work, &solution.progress, 0..1)[0];
    assert!(progress.has_converged(), "{progress:?}");
    let values: Vec<f32> = read(&mut work, &solution.values, 512..512 + cells.len());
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
