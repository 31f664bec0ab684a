//! Finds each group's neighbours among the rows around it, and weighs them.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, f32x8, i32x8, i64x8, mask32x8, u32x8};
use glam::Vec4;

use super::cloud::{ROW_STEPS, Rows};
use super::kernel::SmoothingKernel;
use super::neighbours::{Block, Couple, GROUP, NeighbourSums, PairVector, Triple, add_scaled, dot};
use crate::constants::{MIN_PAIR_DISTANCE, PAIR_WEIGHT_UNIT};
use crate::crew;

/// The longest stretch of a row whose particles are searched around together, in places.
const SHARED: i64 = 24;
/// A group with more neighbours than this is in a heap that is many times too dense. It meets only some of them.
const MOST_NEIGHBOURS: usize = 4096;
const FAR: f32 = 1e8;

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
        const STRETCH: usize = 4096;
        for values in &mut self.0 {
            values.resize(positions.len() + GROUP, FAR);
            values[positions.len()..].fill(FAR);
        }
        let [x, y, z] = self.0.each_mut().map(|values| values.chunks_mut(STRETCH));
        crew::map(x.zip(y).zip(z).zip(positions.chunks(STRETCH)), 1, |_, (((x, y), z), positions)| {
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

/// One thread's scratch: the neighbours that it has picked, and how far each is from the group's particles.
pub(super) struct Search {
    picked: Box<[u32; MOST_NEIGHBOURS + GROUP]>,
    count: usize,
    spans: Vec<[f32; GROUP]>,
}

/// The parts of eight particles' [`NeighbourSums`]. The vector and the squares are in units.
struct Totals<S: Simd> {
    vector: Triple<S>,
    weight: f32x8<S>,
    squares: f32x8<S>,
    count: f32x8<S>,
}

/// A particle at `p` reaches `c` where `c² < 2 p·c + reach² − p²`, which takes half the arithmetic of a distance.
struct Reaches {
    /// One of the particles, so that little is lost to rounding.
    origin: [f32; 3],
    slopes: [[f32; GROUP]; 3],
    margins: [f32; GROUP],
}

impl Reaches {
    /// Of the particles that `count`, from the `first` on. It errs on the side of more.
    #[inline(always)]
    fn new<S: Simd>(own: Triple<S>, (count, first): (mask32x8<S>, usize), reach: f32) -> Self {
        let origin = [own[0][first], own[1][first], own[2][first]];
        let zero = f32x8::splat(own[0].simd, 0.0);
        let mut places = own;
        let mut slopes = [[0.0; GROUP]; 3];
        for axis in 0..3 {
            places[axis] = count.select(own[axis] - origin[axis], zero);
            slopes[axis] = (places[axis] * 2.0).to_array();
        }
        Self { origin, slopes, margins: (reach * reach + 1e-3 - dot(places, places)).to_array() }
    }
}

impl Search {
    pub fn new() -> Self {
        Self { picked: Box::new([0; MOST_NEIGHBOURS + GROUP]), count: 0, spans: Vec::new() }
    }

    /// Lists the neighbours of the particles from `first` on, one for each of `sums`.
    #[inline(always)]
    pub fn fill<S: Simd>(
        &mut self,
        simd: S,
        (rows, axes, unit): (&Rows, &Axes, f32),
        pairs @ (kernel, _): (SmoothingKernel, PairVector),
        (first, block, sums): (usize, &mut Block, &mut [NeighbourSums]),
    ) {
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
                let next = advance(simd, keys, near, keys[near] + SHARED + 1).min(group + sums.len());
                let is_near = lanes.simd_ge((near - group) as u32) & lanes.simd_lt((next - group) as u32);
                let mut own = axes.load(simd, group);
                own[0] = is_near.select(own[0], zero - FAR);
                let reaches = Reaches::new(own, (is_near, near - group), kernel.reach);
                self.count = 0;
                for (row, [from, to]) in &mut windows {
                    *from = advance(simd, keys, *from, keys[near] + *row - along);
                    *to = advance(simd, keys, *to, keys[next - 1] + *row + along + 1);
                    self.pick(simd, (axes, *from..*to), &reaches);
                }
                self.weigh(axes, own, pairs, block, &mut totals);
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
        (axes, candidates): (&Axes, std::ops::Range<usize>),
        Reaches { origin, slopes, margins }: &Reaches,
    ) {
        let mut from = candidates.start;
        let mut count = self.count;
        while from < candidates.end && count < MOST_NEIGHBOURS - GROUP {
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
        axes: &Axes,
        own: Triple<S>,
        (kernel, vectors): (SmoothingKernel, PairVector),
        block: &mut Block,
        totals: &mut Totals<S>,
    ) {
        let simd = own[0].simd;
        let [x, y, z] = axes.real();
        let zero = f32x8::splat(simd, 0.0);
        let couples = block.extend(self.count.div_ceil(2));
        self.picked[self.count] = self.picked[0];
        self.spans.resize(self.spans.len().max(self.count + 1), [0.0; GROUP]);
        let picked = &self.picked[..2 * couples.len()];
        let spans = &mut self.spans[..2 * couples.len()];
        // In one loop, each neighbour's chain of results would be too long to overlap with the next's.
        let mut count = totals.count;
        for (span, &other) in spans.iter_mut().zip(&picked[..self.count]) {
            let other = other as usize;
            let offsets = [own[0] - x[other], own[1] - y[other], own[2] - z[other]];
            let squared = dot(offsets, offsets);
            // A particle at the very place does not count.
            let counts = squared.simd_lt(kernel.reach * kernel.reach) & squared.simd_gt(0.0);
            *span = counts.select(squared.sqrt(), zero + kernel.radius).to_array();
            count += counts.select(zero + 1.0, zero);
        }
        spans[self.count..].fill([kernel.radius; GROUP]);
        totals.count = count;
        match (vectors, kernel.outer) {
            (PairVector::Gradient, [.., 0.0, 0.0]) => weigh_spans::<S, 2, false>(simd, kernel, spans, totals),
            (PairVector::Gradient, _) => weigh_spans::<S, 4, false>(simd, kernel, spans, totals),
            (PairVector::Viscous, _) => weigh_spans::<S, 4, true>(simd, kernel, spans, totals),
        }
        let mut sums = [totals.vector, [zero; 3]];
        let pairs = picked.as_chunks::<2>().0.iter().zip(spans.as_chunks::<2>().0);
        for (couple, (&others, units)) in couples.iter_mut().zip(pairs) {
            let mut codes = [i32x8::splat(simd, 0); 2];
            for half in 0..2 {
                let other = others[half] as usize;
                let units = f32x8::load_array_ref(simd, &units[half]);
                add_scaled(&mut sums[half], [own[0] - x[other], own[1] - y[other], own[2] - z[other]], units);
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
fn weigh_spans<S: Simd, const TERMS: usize, const LINKS: bool>(
    simd: S,
    kernel: SmoothingKernel,
    spans: &mut [[f32; GROUP]],
    totals: &mut Totals<S>,
) {
    let mut weights = totals.weight;
    let mut squares = totals.squares;
    for span in spans {
        let distance = f32x8::load_array_ref(simd, span);
        let [weight, fall] = kernel.weights_and_falls::<S, TERMS>(distance);
        let length = if LINKS { (fall.abs() / distance.max(MIN_PAIR_DISTANCE)).sqrt() } else { fall };
        let code: i32x8<S> =
            length.mul_add(PAIR_WEIGHT_UNIT.recip() / distance, 0.5).min(f32::from(u16::MAX)).to_int();
        let units: f32x8<S> = code.to_float();
        weights += weight;
        squares = (units * distance).mul_add(units * distance, squares);
        units.store_array(span);
    }
    totals.weight = weights;
    totals.squares = squares;
}

/// The first place from `at` on whose key is at least `bound`. Counting a few at a time needs no guess at a branch.
#[inline(always)]
fn advance<S: Simd>(simd: S, keys: &[i64], mut at: usize, bound: i64) -> usize {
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
