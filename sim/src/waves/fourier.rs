//! A cascade at one instant, by inverse FFTs (Tessendorf 2001).
//!
//! The height's coefficient at the wavevector `k` is `h(k, t) = ½ a(k) e^(i (φ(k) − ω t)) + ½ a(−k) e^(−i (φ(−k) − ω t))`, for
//! the amplitudes `a` and the phases `φ`. The sideways displacement's is `i χ k̂ h`, where `χ` is the choppiness. That
//! compresses the surface by `χ |k| h`, which is taken a little earlier, to make foam.

use std::f32::consts::TAU;
use std::sync::LazyLock;

use flotsam_core::waves::Tile;
use glam::Vec4;
use rayon::prelude::*;
use rustfft::FftPlanner;
use rustfft::num_complex::Complex32;

use super::spectrum::Cascade;
use crate::error::Error;

/// Rows that one task transforms. Its columns then lie side by side in the cache.
const BATCH: usize = 16;
/// The high bits of an angle that index the table of phasors, and the low bits that are left.
const TABLE_BITS: u32 = 10;
const REST_BITS: u32 = u32::BITS - TABLE_BITS;
const TABLE_SIZE: u32 = 1 << TABLE_BITS;

/// A device that makes tiles.
pub trait Transform: Send {
    #[doc(hidden)]
    fn tiles(&mut self, cascades: &[Cascade], ticks: u32) -> Result<Vec<Tile>, Error>;

    fn is_on_gpu(&self) -> bool {
        false
    }
}

/// The CPU's transform.
#[derive(Clone, Copy, Default)]
pub struct Fourier;

impl Transform for Fourier {
    fn tiles(&mut self, cascades: &[Cascade], ticks: u32) -> Result<Vec<Tile>, Error> {
        Ok(cascades.par_iter().map(|cascade| tile(cascade, ticks)).collect())
    }
}

/// `e^(i angle)` for an angle in 2⁻³² of a turn, from a table and a short series.
#[inline]
fn phasor(table: &[Complex32], angle: u32) -> Complex32 {
    let rest = (angle & ((1 << REST_BITS) - 1)) as f32 * (TAU / 4_294_967_296.0);
    table[(angle >> REST_BITS) as usize] * Complex32::new(1.0 - 0.5 * rest * rest, rest)
}

fn tile(cascade: &Cascade, ticks: u32) -> Tile {
    static PHASORS: LazyLock<Vec<Complex32>> = LazyLock::new(|| {
        (0..TABLE_SIZE).map(|at| Complex32::cis(TAU * at as f32 / TABLE_SIZE as f32)).collect()
    });
    let side = cascade.side as usize;
    let reach = cascade.reach as usize;
    let table = &PHASORS[..];
    // Only the rows within reach have any wave. Each grid holds two real fields, as its real and its imaginary part.
    let rows: Vec<usize> = (0..=reach).chain(side - reach..side).collect();
    let packed = |index: u32| {
        index as usize - if index as usize / side > reach { (side - rows.len()) * side } else { 0 }
    };
    let mut grids = [(); 2].map(|()| vec![Complex32::ZERO; rows.len() * side]);
    for pair in &cascade.pairs {
        let [now, earlier] = [ticks, ticks.wrapping_sub(cascade.foam_lag)].map(|ticks| {
            let wave = |way: usize| {
                0.5 * pair.amplitudes[way]
                    * phasor(table, pair.phases[way].wrapping_sub(pair.rate.wrapping_mul(ticks)))
            };
            wave(0) + wave(1).conj()
        });
        let fields = [
            [Complex32::I * pair.displacement.x * now, now],
            [Complex32::I * pair.displacement.y * now, pair.compression * earlier],
        ];
        for (grid, [real, imaginary]) in grids.iter_mut().zip(fields) {
            grid[packed(pair.indices[0])] = real + Complex32::I * imaginary;
            grid[packed(pair.indices[1])] = real.conj() + Complex32::I * imaginary.conj();
        }
    }
    let fft = FftPlanner::new().plan_fft_inverse(side);
    grids.par_iter_mut().for_each(|grid| fft.process(grid));
    let columns = |first: usize| {
        grids.each_ref().map(|grid| {
            let mut columns = vec![Complex32::ZERO; BATCH * side];
            for (values, &z) in grid.chunks_exact(side).zip(&rows) {
                for (x, &value) in values[first..first + BATCH].iter().enumerate() {
                    columns[x * side + z] = value;
                }
            }
            fft.process(&mut columns);
            columns
        })
    };
    let batches: Vec<_> = (0..side / BATCH).into_par_iter().map(|batch| columns(BATCH * batch)).collect();
    let mut samples = Vec::with_capacity(side * side);
    for z in 0..side {
        for [first, second] in &batches {
            samples.extend(
                (0..BATCH)
                    .map(|x| x * side + z)
                    .map(|at| Vec4::new(first[at].re, first[at].im, second[at].re, second[at].im)),
            );
        }
    }
    Tile { size: cascade.size, side: cascade.side, samples }
}
