//! The damped wave equation on a height field, `∂²h/∂t² + 2 γ ∂h/∂t = ∇ · (c² ∇h)`, by Verlet's rule.
//!
//! With `Δt′` the step before, and `ℓ = min(γ Δt, 1)`, a step is
//!
//! `h₊ = h + ((1 − ℓ) (Δt / Δt′) (h − h₋) + ½ Δt (Δt + Δt′) ∇ · (c² ∇h)) / (1 + ℓ)`.
//!
//! The nine-point stencil weighs the four nearest cells by 2/3 and the diagonal ones by 1/6, which keeps rings round.
//! Between two cells `c²` is the smaller of theirs, so volume is kept and land is a wall.

use flotsam_core::waves::Patch;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::simd::vectorised;

/// The most cells that a ripple may cross in a step. The nine-point stencil is stable up to 0.866.
pub(super) const CFL: f32 = 0.7;
/// The cells that one task steps, about.
const BLOCK: usize = 16_384;
/// In metres. Smaller heights become 0, since subnormal numbers would slow the processor severalfold.
const MIN_HEIGHT: f32 = 1e-20;

/// A height in metres, or a change of it, in one cell of the patch.
#[derive(Clone, Copy, Serialize, Deserialize, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct CellHeight {
    pub cell: u32,
    pub height: f32,
}

/// What does not change in a run. There is a value for each cell.
pub struct Basin {
    pub patch: Patch,
    /// `c²`: the square of the ripples' speed, in cells a second. It is 0 on land.
    pub stiffness: Vec<f32>,
    /// `γ`, in 1/s.
    pub damping: Vec<f32>,
}

/// A step's length, and what it is as a share of the one before.
#[derive(Clone, Copy)]
pub struct VerletStep {
    pub dt: f32,
    pub ratio: f32,
}

/// A device that holds the heights of now and of a step ago.
pub trait Kernels: Send {
    fn load(&mut self, basin: &Basin, heights: [Vec<f32>; 2]) -> Result<(), Error>;
    /// Adds to some cells at both instants, which gives them no speed. No cell is listed twice.
    fn raise(&mut self, cells: &[CellHeight]) -> Result<(), Error>;
    fn step(&mut self, basin: &Basin, step: VerletStep);
    /// `age` is 0 for now.
    fn heights(&mut self, age: usize) -> Result<&[f32], Error>;
}

#[derive(Default)]
pub struct Cpu([Vec<f32>; 2]);

impl Kernels for Cpu {
    fn load(&mut self, _: &Basin, heights: [Vec<f32>; 2]) -> Result<(), Error> {
        self.0 = heights;
        Ok(())
    }

    fn raise(&mut self, cells: &[CellHeight]) -> Result<(), Error> {
        for heights in &mut self.0 {
            for rise in cells {
                heights[rise.cell as usize] += rise.height;
            }
        }
        Ok(())
    }

    fn step(&mut self, basin: &Basin, step: VerletStep) {
        let [now, before] = &mut self.0;
        let width = basin.patch.cells.x as usize;
        let rows = BLOCK.div_ceil(width);
        let inside = width..now.len() - width;
        before[inside].par_chunks_mut(rows * width).enumerate().for_each(|(block, before)| {
            vectorised!(|_| {
                for (row, before) in before.chunks_exact_mut(width).enumerate() {
                    let first = (1 + block * rows + row) * width + 1;
                    step_row(basin, now, first, &mut before[1..width - 1], step);
                }
            });
        });
        self.0.swap(0, 1);
    }

    fn heights(&mut self, age: usize) -> Result<&[f32], Error> {
        Ok(&self.0[age])
    }
}

/// Replaces the earlier heights of the cells from `first` on with the next.
#[inline(always)]
fn step_row(
    basin: &Basin,
    now: &[f32],
    first: usize,
    before: &mut [f32],
    VerletStep { dt, ratio }: VerletStep,
) {
    let width = basin.patch.cells.x as usize;
    let count = before.len();
    let kick = 0.5 * dt * (dt + dt / ratio);
    let rows = |offset: usize| {
        (&now[first + offset - width - 1..][..count], &basin.stiffness[first + offset - width - 1..][..count])
    };
    let [a, b, c, d, centre, e, f, g, h] = [
        rows(0),
        rows(1),
        rows(2),
        rows(width),
        rows(width + 1),
        rows(width + 2),
        rows(2 * width),
        rows(2 * width + 1),
        rows(2 * width + 2),
    ];
    let damping = &basin.damping[first..][..count];
    for at in 0..count {
        let height = centre.0[at];
        let stiffness = centre.1[at];
        // Plain comparisons vectorise to one instruction, which `min` does not.
        let flow = |other: (&[f32], &[f32])| {
            (other.0[at] - height) * if other.1[at] < stiffness { other.1[at] } else { stiffness }
        };
        let inflow = (flow(b) + flow(d) + flow(e) + flow(g)) * (2.0 / 3.0)
            + (flow(a) + flow(c) + flow(f) + flow(h)) * (1.0 / 6.0);
        let loss = if damping[at] * dt < 1.0 { damping[at] * dt } else { 1.0 };
        let next = height + ((1.0 - loss) * ratio * (height - before[at]) + kick * inflow) / (1.0 + loss);

        before[at] = if next.abs() < MIN_HEIGHT { 0.0 } else { next };
    }
}
