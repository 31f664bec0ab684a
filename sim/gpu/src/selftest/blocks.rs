//! The building blocks, against known answers.

use flotsam_sim::Error;
use glam::IVec3;

use super::comparison::{Comparison, relative_error, timed};
use super::{Depth, Subject, read};
use crate::Gpu;
use crate::blocks::poisson::{Poisson, Progress, Solution};
use crate::blocks::scan::Scan;
use crate::blocks::sort::Sort;
use crate::blocks::tiles::{Keys, Tiles};
use crate::runtime::{Buffer, Work};

/// A sound multigrid solves a cube of any size in fewer iterations than this.
const CUBE_ROUNDS: u32 = 16;

#[derive(Clone, Copy)]
struct Sorting {
    items: usize,
    bins: u32,
}

pub(super) fn subjects(depth: Depth) -> Vec<Subject> {
    // A block has 1,024 values, so the last takes three levels.
    let lengths = [0, 1, 1023, 1024, 1025, 1_100_000];
    let sortings = [(1, 1), (3000, 2), (50_000, 9000)].map(|(items, bins)| Sorting { items, bins });
    vec![
        Subject::new("prefix sums", lengths, scan),
        Subject::new("stable sort", sortings, sort).shortened(depth, 2),
        // The first cube has one coarse level on tiles, and the second has two.
        Subject::new("multigrid", [4, 7], multigrid).shortened(depth, 1),
    ]
}

fn scan(gpu: &Gpu, &count: &usize) -> Result<Vec<Comparison>, Error> {
    let mut random = fastrand::Rng::with_seed(1);
    let values: Vec<u32> = (0..count).map(|_| random.u32(..100)).collect();
    let mut work = Work::new(gpu)?;
    let buffer = Buffer::new(gpu, "numbers", 4, count + 1)?;
    work.upload(&buffer, 0, &values);

    let mut comparison = Comparison::default();
    let expected: Vec<u32> = timed(&mut comparison.cpu_time, || {
        values.iter().chain([&0]).scan(0, |sum, value| Some(std::mem::replace(sum, *sum + value))).collect()
    });
    let found: Vec<u32> = timed(&mut comparison.gpu_time, || {
        Scan::default().run(&mut work, &buffer, count)?;
        read(&mut work, &buffer, 0..count + 1)
    })?;
    comparison.error = f32::from(found != expected);
    Ok(vec![comparison])
}

fn sort(gpu: &Gpu, &Sorting { items, bins }: &Sorting) -> Result<Vec<Comparison>, Error> {
    let mut random = fastrand::Rng::with_seed(2);
    let keys: Vec<u32> = (0..items).map(|_| random.u32(..bins)).collect();
    let mut work = Work::new(gpu)?;
    let mut sort = Sort::new(&work)?;
    let item_count = work.array("a count", 4)?;
    sort.reserve(&mut work, items, bins as usize)?;
    work.upload(&sort.keys, 0, &keys);
    work.upload(&item_count, 0, &[items as u32]);

    let mut comparison = Comparison::default();
    let mut expected: Vec<u32> = (0..items as u32).collect();
    timed(&mut comparison.cpu_time, || expected.sort_by_key(|&item| keys[item as usize]));
    let found: Vec<u32> = timed(&mut comparison.gpu_time, || {
        sort.run(&mut work, &item_count, items, bins as usize)?;
        read(&mut work, &sort.order, 0..items)
    })?;
    comparison.error = f32::from(found != expected);
    Ok(vec![comparison])
}

/// Under an open top, the pressure is the depth.
fn multigrid(gpu: &Gpu, &side: &i32) -> Result<Vec<Comparison>, Error> {
    let mut comparison = Comparison { tolerance: 1e-3, ..Comparison::default() };
    let height = 8 * side;
    let expected: Vec<f32> =
        timed(&mut comparison.cpu_time, || (0..height).map(|y| (height - y) as f32).collect());
    let (found, iterations) = timed(&mut comparison.gpu_time, || column(gpu, side, true))?;
    comparison.error = if iterations.is_some() { relative_error(&found, &expected) } else { 1.0 };
    Ok(vec![comparison])
}

/// Feeds a cube of `side` tiles from the bottom. Returns the solution up one column, and the iterations if it converged.
pub(crate) fn column(gpu: &Gpu, side: i32, is_open: bool) -> Result<(Vec<f32>, Option<u32>), Error> {
    let mut work = Work::new(gpu)?;
    let keys = Keys(IVec3::ZERO, IVec3::splat(side - 1));
    let mut tiles = Tiles::new(&mut work, 8)?;
    tiles.fill(&mut work, keys)?;
    let mut poisson = Poisson::new(&work)?;
    let mut solution = Solution::new(&work)?;
    poisson.arrange(&mut work, &tiles, keys)?;
    solution.values.fit(tiles.cells_for(keys.count()))?;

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
    work.upload(poisson.rhs(), 512, &layer(0));
    poisson.prepare(&mut work, &tiles, None);
    poisson.solve(&mut work, &tiles, None, 1e-5, CUBE_ROUNDS, &solution);

    let progress: Progress = read(&mut work, &solution.progress, 0..1)?[0];
    let values: Vec<f32> = read(&mut work, &solution.values, 512..512 + cells.len())?;
    let in_column = cells.iter().zip(values).filter(|(cell, _)| (cell.x, cell.z) == (3, 5));
    Ok((in_column.map(|(_, value)| value).collect(), progress.has_converged().then_some(progress.iterations)))
}
