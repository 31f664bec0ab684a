//! A cascade at one instant, by inverse FFTs (Tessendorf 2001).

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

/// A device that makes tiles.
pub trait Transform: Send {
    #[doc(hidden)]
    fn tiles(&mut self, cascades: &[Cascade], ticks: u32) -> Result<Vec<Tile>, Error>;

    fn is_on_gpu(&self) -> bool {
        false
    }
}

/// The CPU's.
#[derive(Clone, Copy, Default)]
pub struct Fourier;

impl Transform for Fourier {
    fn tiles(&mut self, cascades: &[Cascade], ticks: u32) -> Result<Vec<Tile>, Error> {
        Ok(cascades.par_iter().map(|cascade| tile(cascade, ticks)).collect())
    }
}

/// `e^(i angle)`, from the nearest of 1,024 known ones.
#[inline]
fn phasor(known: &[Complex32], angle: u32) -> Complex32 {
    let rest = (angle & 0x3f_ffff) as f32 * (TAU / 4_294_967_296.0);
    known[(angle >> 22) as usize] * Complex32::new(1.0 - 0.5 * rest * rest, rest)
}

fn tile(cascade: &Cascade, ticks: u32) -> Tile {
    static KNOWN: LazyLock<Vec<Complex32>> =
        LazyLock::new(|| (0..1024).map(|at| Complex32::cis(TAU * at as f32 / 1024.0)).collect());
    let side = cascade.side as usize;
    let reach = cascade.reach as usize;
    let known = &KNOWN[..];
    // Only the rows within reach have any wave. Each grid holds two real fields, as its real and its imaginary part.
    let rows: Vec<usize> = (0..=reach).chain(side - reach..side).collect();
    let packed = |place: u32| {
        place as usize - if place as usize / side > reach { (side - rows.len()) * side } else { 0 }
    };
    let mut grids = [(); 2].map(|()| vec![Complex32::ZERO; rows.len() * side]);
    for pair in &cascade.pairs {
        let [now, earlier] = [ticks, ticks.wrapping_sub(cascade.foam_lag)].map(|ticks| {
            let wave = |way: usize| {
                0.5 * pair.amplitudes[way]
                    * phasor(known, pair.phases[way].wrapping_sub(pair.rate.wrapping_mul(ticks)))
            };
            wave(0) + wave(1).conj()
        });
        let fields = [
            [Complex32::I * pair.push.x * now, now],
            [Complex32::I * pair.push.y * now, pair.fold * earlier],
        ];
        for (grid, [real, imaginary]) in grids.iter_mut().zip(fields) {
            grid[packed(pair.places[0])] = real + Complex32::I * imaginary;
            grid[packed(pair.places[1])] = real.conj() + Complex32::I * imaginary.conj();
        }
    }
    let fft = FftPlanner::new().plan_fft_inverse(side);
    grids.par_iter_mut().for_each(|grid| fft.process(grid));
    let columns = |first: usize| {
        grids.each_ref().map(|grid| {
            let mut columns = vec![Complex32::ZERO; BATCH * side];
            for (values, &z) in grid.chunks_exact(side).zip(&rows) {
                values[first..first + BATCH]
                    .iter()
                    .enumerate()
                    .for_each(|(x, &own)| columns[x * side + z] = own);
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
