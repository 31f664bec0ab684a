//! Finds each particle's neighbours. A few particles of a row share one list of candidates from the rows around.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, f32x4, f32x8, i16x16, i32x8, u16x8, u32x8};
use glam::Vec4;

use super::cloud::{ROW_STEPS, Rows};
use super::kernel::Kernel;
use super::neighbours::{Block, Quad, Sums, UNIT, Vectors};

/// The longest stretch of a row whose particles share candidates, in places.
const SHARED: i64 = 6;
/// A particle with more candidates than this is in a heap that is many times too dense. It meets only some of them.
const MOST_CANDIDATES: usize = 4096;
/// Candidates are copied this many at a time.
const STRIDE: usize = 32;
/// The candidate that pads a list: far from everything.
const NOBODY: u16 = MOST_CANDIDATES as u16 - 1;
const FAR: f32 = 1e8;

/// For each set of eight lanes, those in it, moved to the front.
static PACKED: [[u16; 8]; 256] = {
    let (mut table, mut set) = ([[0; 8]; 256], 0);
    while set < 256 {
        let (mut lane, mut count) = (0, 0);
        while lane < 8 {
            table[set][count] = lane;
            count += (set >> lane) & 1;
            lane += 1;
        }
        set += 1;
    }
    table
};

/// The sorted particles, with an array for each axis.
#[derive(Default)]
pub(super) struct Axes([Vec<f32>; 3]);

impl Axes {
    pub fn set(&mut self, positions: &[Vec4]) {
        use rayon::prelude::*;
        self.0.par_iter_mut().enumerate().for_each(|(axis, values)| {
            values.clear();
            values.extend(positions.iter().map(|position| position[axis]));
            values.extend([FAR; STRIDE]);
        });
    }
}

/// One thread's scratch.
pub(super) struct Search {
    axes: Box<[[f32; MOST_CANDIDATES]; 3]>,
    /// The same points, with each one's place in the cloud.
    places: Box<[u32; MOST_CANDIDATES]>,
    count: usize,
    picked: Box<[u16; MOST_CANDIDATES + 16]>,
}

impl Search {
    pub fn new() -> Self {
        Self {
            axes: Box::new([[FAR; MOST_CANDIDATES]; 3]),
            places: Box::new([0; MOST_CANDIDATES]),
            count: 0,
            picked: Box::new([0; MOST_CANDIDATES + 16]),
        }
    }

    /// Lists the neighbours of the particles from `first` on, one for each of `sums`.
    #[inline(always)]
    pub fn fill<S: Simd>(
        &mut self,
        simd: S,
        (rows, axes, positions): (&Rows, &Axes, &[Vec4]),
        (kernel, vectors): (Kernel, Vectors),
        (first, block, sums): (usize, &mut Block, &mut [Sums]),
    ) {
        let (keys, end) = (&rows.keys[..], first + sums.len());
        let along = (kernel.reach * ROW_STEPS).ceil() as i64;
        let start = |row: i64| (row, [keys.partition_point(|&key| key < keys[first] + row - along); 2]);
        let mut windows: Vec<(i64, [usize; 2])> =
            rows.around(kernel.reach, kernel.is_flat).map(start).collect();
        block.clear();
        let mut group = first;
        while group < end {
            let next = advance(keys, group, keys[group] + SHARED + 1).min(end);
            self.count = 0;
            for (row, [from, to]) in &mut windows {
                *from = advance(keys, *from, keys[group] + *row - along);
                *to = advance(keys, *to, keys[next - 1] + *row + along + 1);
                self.add(axes, *from, *to);
            }
            self.axes[0][self.count..][..8].fill(FAR);
            for at in group..next {
                let count = self.pick(simd, positions[at], kernel.reach);
                self.places[usize::from(NOBODY)] = at as u32;
                sums[at - first] = self.weigh(simd, (positions, at), count, (kernel, vectors), block);
            }
            group = next;
        }
    }

    #[inline(always)]
    fn add(&mut self, axes: &Axes, mut from: usize, to: usize) {
        while self.count + 2 * STRIDE < MOST_CANDIDATES {
            for (own, all) in self.axes.iter_mut().zip(&axes.0) {
                own[self.count..][..STRIDE].copy_from_slice(&all[from..][..STRIDE]);
            }
            let places: [u32; STRIDE] = std::array::from_fn(|more| from as u32 + more as u32);
            self.places[self.count..][..STRIDE].copy_from_slice(&places);
            self.count += (to - from).min(STRIDE);
            from += STRIDE;
            if from >= to {
                return;
            }
        }
    }

    /// Notes the candidates within `reach`, and returns how many there are. Those at the very place do not count.
    #[inline(always)]
    fn pick<S: Simd>(&mut self, simd: S, position: Vec4, reach: f32) -> usize {
        let [x, y, z] =
            [0, 1, 2].map(|axis| self.axes[axis][..self.count.next_multiple_of(8)].as_chunks::<8>().0);
        let (mut count, mut lanes, picked) = (0usize, u16x8::splat(simd, 0), &mut *self.picked);
        for ((x, y), z) in x.iter().zip(y).zip(z) {
            let x = f32x8::load_array_ref(simd, x) - position.x;
            let y = f32x8::load_array_ref(simd, y) - position.y;
            let z = f32x8::load_array_ref(simd, z) - position.z;
            let squared = x.mul_add(x, y.mul_add(y, z * z));
            let set = (squared.simd_lt(reach * reach) & squared.simd_gt(0.0)).to_bitmask() as u8;
            let packed = u16x8::load_array_ref(simd, &PACKED[usize::from(set)]) + lanes;
            packed.store_slice(&mut picked[count % MOST_CANDIDATES..][..8]);
            count += set.count_ones() as usize;
            lanes += 8;
        }
        picked[count..][..8].fill(NOBODY);
        count
    }

    /// Appends the picked candidates to the block.
    #[inline(always)]
    fn weigh<S: Simd>(
        &self,
        simd: S,
        (positions, at): (&[Vec4], usize),
        count: usize,
        (kernel, vectors): (Kernel, Vectors),
        block: &mut Block,
    ) -> Sums {
        let own = f32x4::load_array(simd, positions[at].to_array());
        let (own, zero) = (own.combine(own), f32x8::splat(simd, 0.0));
        let (mut weights, mut squares, mut sum) = (zero, zero, [i32x8::splat(simd, 0); 3]);
        let (quads, outer_slope) = (block.extend(count), kernel.outer_slope());
        for (picked, quads) in self.picked.as_chunks::<8>().0.iter().zip(quads.as_chunks_mut::<2>().0) {
            let mut others = [0; 8];
            for (other, picked) in others.iter_mut().zip(picked) {
                *other = self.places[usize::from(*picked) % MOST_CANDIDATES];
            }
            // Each vector has a neighbour of both quads, so that all shuffles stay within halves.
            let mut offsets = [zero; 4];
            for (lane, offset) in offsets.iter_mut().enumerate() {
                let low = f32x4::load_array(simd, positions[others[lane] as usize].to_array());
                *offset = own
                    - low.combine(f32x4::load_array(simd, positions[others[lane + 4] as usize].to_array()));
            }
            let [x, y, z] = transposed(offsets);
            let squared = x.mul_add(x, y.mul_add(y, z * z));
            let distance = squared.simd_gt(0.0).select(squared.sqrt(), zero + kernel.radius);
            let (outer, inner) = ((-distance + kernel.radius).max(0.0), (-distance + 1.0).max(0.0));
            let inner_squared = inner * inner * kernel.inner;
            weights += (outer * outer).mul_sub(cubic(kernel.outer, outer), inner_squared * inner);
            let slope = inner_squared.mul_sub(3.0, outer * cubic(outer_slope, outer));
            let length = match vectors {
                Vectors::Gradients => slope,
                Vectors::Links => (slope.abs() / distance.max(0.3)).sqrt(),
            };
            squares = length.mul_add(length, squares);
            let (scale, mut codes) = (length / (distance * UNIT), sum);
            for ((code, sum), part) in codes.iter_mut().zip(&mut sum).zip([x, y, z]) {
                *code = (part * scale).round_ties_even().to_int();
                *sum += *code;
            }
            let (low, high) = ((codes[0] & 0xffff) | codes[1] << 16).interleave(codes[2] & 0xffff);
            let others = u32x8::load_array(simd, others).split();
            for ((quad, codes), others) in quads.iter_mut().zip([low, high]).zip([others.0, others.1]) {
                *quad = Quad { others: others.to_array(), vectors: codes.bitcast::<i16x16<S>>().to_array() };
            }
        }
        block.end(count);
        let vector =
            [sum[0].reduce_sum(), sum[1].reduce_sum(), sum[2].reduce_sum()].map(|own| own as f32 * UNIT);
        Sums { vector, weight: weights.reduce_sum(), squares: squares.reduce_sum(), count: count as u32 }
    }
}

#[inline(always)]
fn cubic<S: Simd>([a, b, c, d]: [f32; 4], at: f32x8<S>) -> f32x8<S> {
    at.mul_add(at.mul_add(at.mul_add(d, c), b), a)
}

/// The X, Y and Z of four points in each half.
#[inline(always)]
fn transposed<S: Simd>([a, b, c, d]: [f32x8<S>; 4]) -> [f32x8<S>; 3] {
    let mut out = [a; 3];
    let [a, b, c, d] = [a.to_array(), b.to_array(), c.to_array(), d.to_array()];
    for (axis, out) in out.iter_mut().enumerate() {
        let next = axis + 4;
        *out = f32x8::load_array(
            out.simd,
            [a[axis], b[axis], c[axis], d[axis], a[next], b[next], c[next], d[next]],
        );
    }
    out
}

/// The first place from `at` on whose key is at least `bound`. Counting a few at a time needs no guess at a branch.
#[inline(always)]
fn advance(keys: &[i64], mut at: usize, bound: i64) -> usize {
    while let Some(next) = keys[at..].first_chunk::<16>() {
        let passed = next.iter().map(|&key| usize::from(key < bound)).sum::<usize>();
        at += passed;
        if passed < 16 {
            return at;
        }
    }
    at + keys[at..].partition_point(|&key| key < bound)
}
