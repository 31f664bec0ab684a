//! The building blocks that count. Their results must be exact.

use flotsam_sim::Error;

use super::comparison::{Comparison, timed};
use super::{Depth, Subject, read};
use crate::Gpu;
use crate::blocks::scan::Scan;
use crate::blocks::sort::Sort;
use crate::runtime::{Buffer, Work};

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
