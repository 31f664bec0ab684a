//! Finds each group's neighbours among the rows around it, and weighs them.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, f32x8, i32x8, i64x8, mask32x8, u32x8};
use glam::Vec4;

use super::cloud::{ROW_STEPS, Rows};
use super::kernel::SmoothingKernel;
use super::neighbours::{Block, Couple, GROUP, NeighbourSums, PairVector, Triple};
use super::pair_sums::{add_scaled, dot};
use crate::constants::{MIN_PAIR_DISTANCE, PAIR_WEIGHT_UNIT};
use crate::crew;

/// The longest stretch of a row whose particles are searched around together, in places.
const MAX_SHARED_SPAN: i64 = 24;
/// A group with more neighbours than this is in a heap that is many times too dense. It meets only some of them.
const MAX_NEIGHBOURS: usize = 4096;
/// In spacings: where the padding is, out of every particle's reach.
const FAR: f32 = 1e8;
/// In square spacings. The quick test of reach is this much wider, so that its rounding loses no neighbour.
const REACH_MARGIN: f32 = 1e-3;

/// For each set of eight lanes, those in it, moved to the front.
static PACKED: [[u32; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut set = 0;
    while set < 256 {
        let mut lane = 0;
        let mut count = 0;
        while lane < 8 {
            table[set][count] = lane;
            count += (set >> lane) & 1;
            lane += 1;
        }
        set += 1;
    }
    table
};

/// The sorted particles, with an array for each axis. Far points pad it, so that a vector can start at any particle.
#[derive(Default)]
pub(super) struct Axes([Vec<f32>; 3]);

impl Axes {
    pub fn set(&mut self, positions: &[Vec4]) {
        const CHUNK: usize = 4096;
        for values in &mut self.0 {
            values.resize(positions.len() + GROUP, FAR);
            values[positions.len()..].fill(FAR);
        }
        let [x, y, z] = self.0.each_mut().map(|values| values.chunks_mut(CHUNK));
        crew::map(x.zip(y).zip(z).zip(positions.chunks(CHUNK)), 1, |_, (((x, y), z), positions)| {
            for (((x, y), z), position) in x.iter_mut().zip(y).zip(z).zip(positions) {
                (*x, *y, *z) = position.truncate().into();
            }
        });
    }

    /// Without the padding.
    #[inline(always)]
    pub fn real(&self) -> [&[f32]; 3] {
        let [x, y, z] = &self.0;
        let count = self.0[0].len() - GROUP;
        [&x[..count], &y[..count], &z[..count]]
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, first: usize) -> Triple<S> {
        let [x, y, z] = &self.0;
        let range = first..first + GROUP;
        let x = f32x8::from_slice(simd, &x[range.clone()]);
        let y = f32x8::from_slice(simd, &y[range.clone()]);
        [x, y, f32x8::from_slice(simd, &z[range])]
    }
}

/// What a search looks through, and what it stores for each pair.
#[derive(Clone, Copy)]
pub(super) struct Query<'a> {
    pub rows: &'a Rows,
    pub axes: &'a Axes,
    pub kernel: SmoothingKernel,
    pub vector: PairVector,
    /// What turns a stored weight into a real one.
    pub unit: f32,
}

/// One thread's scratch: the neighbours that it has picked, and how far each is from the group's particles.
pub(super) struct Search {
    picked: Box<[u32; MAX_NEIGHBOURS + GROUP]>,
    count: usize,
    distances: Vec<[f32; GROUP]>,
}

/// The parts of eight particles' [`NeighbourSums`]. The vector and the squares are in units.
struct Totals<S: Simd> {
    vector: Triple<S>,
    weight: f32x8<S>,
    squares: f32x8<S>,
    count: f32x8<S>,
}

/// A particle at `p` reaches `c` where `c² < 2 p·c + reach² − p²`, which takes half the arithmetic of a distance.
struct ReachTest {
    /// One of the particles, so that little is lost to rounding.
    origin: [f32; 3],
    slopes: [[f32; GROUP]; 3],
    margins: [f32; GROUP],
}

impl ReachTest {
    /// The test for the lanes that are `active`, of which `first` is the lowest. It errs on the side of more neighbours.
    #[inline(always)]
    fn new<S: Simd>(positions: Triple<S>, active: mask32x8<S>, first: usize, reach: f32) -> Self {
        let origin = [positions[0][first], positions[1][first], positions[2][first]];
        let zero = f32x8::splat(positions[0].simd, 0.0);
        let mut places = positions;
        let mut slopes = [[0.0; GROUP]; 3];
        for axis in 0..3 {
            places[axis] = active.select(positions[axis] - origin[axis], zero);
            slopes[axis] = (places[axis] * 2.0).to_array();
        }
        Self { origin, slopes, margins: (reach * reach + REACH_MARGIN - dot(places, places)).to_array() }
    }
}

impl Search {
    pub fn new() -> Self {
        Self { picked: Box::new([0; MAX_NEIGHBOURS + GROUP]), count: 0, distances: Vec::new() }
    }

    /// Lists the neighbours of the particles from `first` on, one for each of `sums`.
    #[inline(always)]
    pub fn fill<S: Simd>(
        &mut self,
        simd: S,
        query: Query,
        first: usize,
        block: &mut Block,
        sums: &mut [NeighbourSums],
    ) {
        let Query { rows, axes, kernel, unit, .. } = query;
        let keys = &rows.keys[..];
        let along = (kernel.reach * ROW_STEPS).ceil() as i64;
        let start = |row: i64| (row, [keys.partition_point(|&key| key < keys[first] + row - along); 2]);
        let mut windows: Vec<(i64, [usize; 2])> =
            rows.around(kernel.reach, kernel.is_flat).map(start).collect();
        let lanes = u32x8::load_array(simd, PACKED[255]);
        let zero = f32x8::splat(simd, 0.0);
        block.clear();
        for (number, sums) in sums.chunks_mut(GROUP).enumerate() {
            let group = first + number * GROUP;
            let mut totals = Totals { vector: [zero; 3], weight: zero, squares: zero, count: zero };
            // A group may straddle a gap, or the end of a row.
            let mut near = group;
            while near < group + sums.len() {
                let next =
                    skip_to(simd, keys, near, keys[near] + MAX_SHARED_SPAN + 1).min(group + sums.len());
                let is_near = lanes.simd_ge((near - group) as u32) & lanes.simd_lt((next - group) as u32);
                let mut positions = axes.load(simd, group);
                positions[0] = is_near.select(positions[0], zero - FAR);
                let reach_test = ReachTest::new(positions, is_near, near - group, kernel.reach);
                self.count = 0;
                for (row, [from, to]) in &mut windows {
                    *from = skip_to(simd, keys, *from, keys[near] + *row - along);
                    *to = skip_to(simd, keys, *to, keys[next - 1] + *row + along + 1);
                    self.pick(simd, axes, *from..*to, &reach_test);
                }
                self.weigh(query, positions, block, &mut totals);
                near = next;
            }
            block.end_group();
            for (lane, sums) in sums.iter_mut().enumerate() {
                *sums = NeighbourSums {
                    vector: [0, 1, 2].map(|axis| unit * totals.vector[axis][lane]),
                    weight: totals.weight[lane],
                    squares: PAIR_WEIGHT_UNIT * PAIR_WEIGHT_UNIT * totals.squares[lane],
                    count: totals.count[lane] as u32,
                };
            }
        }
    }

    /// Notes the candidates that any of eight particles reaches.
    #[inline(always)]
    fn pick<S: Simd>(
        &mut self,
        simd: S,
        axes: &Axes,
        candidates: std::ops::Range<usize>,
        ReachTest { origin, slopes, margins }: &ReachTest,
    ) {
        let mut from = candidates.start;
        let mut count = self.count;
        while from < candidates.end && count < MAX_NEIGHBOURS - GROUP {
            let [x, y, z] = axes.load(simd, from);
            let offsets @ [x, y, z] = [x - origin[0], y - origin[1], z - origin[2]];
            let mut bounds = [x; GROUP];
            for (lane, bound) in bounds.iter_mut().enumerate() {
                let margin = z.mul_add(slopes[2][lane], margins[lane]);
                *bound = x.mul_add(slopes[0][lane], y.mul_add(slopes[1][lane], margin));
            }
            let [a, b, c, d, e, f, g, h] = bounds;
            let most = a.max(b).max(c.max(d)).max(e.max(f).max(g.max(h)));
            let set = dot(offsets, offsets).simd_lt(most).to_bitmask()
                & ((1 << (candidates.end - from).min(GROUP)) - 1);
            let packed = u32x8::load_array_ref(simd, &PACKED[usize::from(set as u8)]) + from as u32;
            packed.store_slice(&mut self.picked[count..][..GROUP]);
            count += set.count_ones() as usize;
            from += GROUP;
        }
        self.count = count;
    }

    /// Appends what it has picked to the block.
    #[inline(always)]
    fn weigh<S: Simd>(
        &mut self,
        query: Query,
        positions: Triple<S>,
        block: &mut Block,
        totals: &mut Totals<S>,
    ) {
        let Query { axes, kernel, vector, .. } = query;
        let simd = positions[0].simd;
        let [x, y, z] = axes.real();
        let zero = f32x8::splat(simd, 0.0);
        let couples = block.extend(self.count.div_ceil(2));
        self.picked[self.count] = self.picked[0];
        self.distances.resize(self.distances.len().max(self.count + 1), [0.0; GROUP]);
        let picked = &self.picked[..2 * couples.len()];
        let distances = &mut self.distances[..2 * couples.len()];
        // In one loop, each neighbour's chain of results would be too long to overlap with the next's.
        let mut count = totals.count;
        for (lane_distances, &other) in distances.iter_mut().zip(&picked[..self.count]) {
            let other = other as usize;
            let offsets = [positions[0] - x[other], positions[1] - y[other], positions[2] - z[other]];
            let squared = dot(offsets, offsets);
            // A particle at the very place does not count.
            let counts = squared.simd_lt(kernel.reach * kernel.reach) & squared.simd_gt(0.0);
            *lane_distances = counts.select(squared.sqrt(), zero + kernel.radius).to_array();
            count += counts.select(zero + 1.0, zero);
        }
        distances[self.count..].fill([kernel.radius; GROUP]);
        totals.count = count;
        match (vector, kernel.outer) {
            (PairVector::Gradient, [.., 0.0, 0.0]) => {
                quantise_weights::<S, 2, false>(simd, kernel, distances, totals)
            }
            (PairVector::Gradient | PairVector::Cohesive, _) => {
                quantise_weights::<S, 4, false>(simd, kernel, distances, totals)
            }
            (PairVector::Viscous, _) => quantise_weights::<S, 4, true>(simd, kernel, distances, totals),
        }
        let mut sums = [totals.vector, [zero; 3]];
        let pairs = picked.as_chunks::<2>().0.iter().zip(distances.as_chunks::<2>().0);
        for (couple, (&others, units)) in couples.iter_mut().zip(pairs) {
            let mut codes = [i32x8::splat(simd, 0); 2];
            for half in 0..2 {
                let other = others[half] as usize;
                let units = f32x8::load_array_ref(simd, &units[half]);
                add_scaled(
                    &mut sums[half],
                    [positions[0] - x[other], positions[1] - y[other], positions[2] - z[other]],
                    units,
                );
                codes[half] = units.to_int();
            }
            *couple =
                Couple { others, weights: (codes[0] | codes[1] << 16).bitcast::<u32x8<S>>().to_array() };
        }
        let [even, odd] = sums;
        totals.vector = [even[0] + odd[0], even[1] + odd[1], even[2] + odd[2]];
    }
}

/// Turns distances into weights in whole units, for a kernel whose outer polynomial has so many `TERMS`.
#[inline(always)]
fn quantise_weights<S: Simd, const TERMS: usize, const VISCOUS: bool>(
    simd: S,
    kernel: SmoothingKernel,
    distances: &mut [[f32; GROUP]],
    totals: &mut Totals<S>,
) {
    let mut weights = totals.weight;
    let mut squares = totals.squares;
    for lane_distances in distances {
        let distance = f32x8::load_array_ref(simd, lane_distances);
        let [weight, negated_slope] = kernel.weights_and_negated_slopes::<S, TERMS>(distance);
        let length = if VISCOUS {
            (negated_slope.abs() / distance.max(MIN_PAIR_DISTANCE)).sqrt()
        } else {
            negated_slope
        };
        let code: i32x8<S> =
            length.mul_add(PAIR_WEIGHT_UNIT.recip() / distance, 0.5).min(f32::from(u16::MAX)).to_int();
        let units: f32x8<S> = code.to_float();
        weights += weight;
        squares = (units * distance).mul_add(units * distance, squares);
        units.store_array(lane_distances);
    }
    totals.weight = weights;
    totals.squares = squares;
}

/// The first place from `at` on whose key is at least `bound`. Counting a few at a time needs no guess at a branch.
#[inline(always)]
fn skip_to<S: Simd>(simd: S, keys: &[i64], mut at: usize, bound: i64) -> usize {
    while let Some(next) = keys[at..].first_chunk::<16>() {
        let low = i64x8::from_slice(simd, &next[..8]).simd_lt(bound).to_bitmask();
        let high = i64x8::from_slice(simd, &next[8..]).simd_lt(bound).to_bitmask();
        let passed = (low | high << 8).count_ones() as usize;
        at += passed;
        if passed < 16 {
            return at;
        }
    }
    at + keys[at..].partition_point(|&key| key < bound)
}
