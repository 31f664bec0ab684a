//! The smoke's kernels on the CPU.

mod advect;
mod forces;
mod maps;
mod pressure;
pub(super) mod spline;
mod vectors;

use std::sync::atomic::AtomicBool;

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use glam::{Vec3, Vec3A};
use rayon::prelude::*;

use self::pressure::Equations;
use self::spline::Splines;
use self::vectors::{centred, fields, load};
use super::kernels::{Cut, Kernels, Measure, Order, Stamp, Yielding};
use super::lattice::{Kind, Lattice};
use super::{Fire, Pressure, Smoke};
use crate::crew;
use crate::error::Error;
use crate::forces::ForceField;
use crate::grid::Domain;
use crate::simd::vectorised;

/// Values for a thread at a time, in the passes that only add and multiply.
const STRETCH: usize = 8192;

/// Calls a function that is generic over the number of dimensions.
macro_rules! by_dimensions {
    ($lattice:expr, $($path:ident)::+($($argument:expr),*)) => {
        match $lattice.dimensions {
            2 => $($path)::+::<2>($lattice, $($argument),*),
            _ => $($path)::+::<3>($lattice, $($argument),*),
        }
    };
}
pub(super) use by_dimensions;

pub struct Cpu {
    lattice: Lattice,
    domain: Domain,
    equations: Option<Equations>,
}

impl Cpu {
    pub fn new(smoke: &Smoke) -> Self {
        Self { lattice: Lattice::of(smoke), domain: smoke.domain(), equations: None }
    }

    /// The most that a map draws any face's length out.
    pub(super) fn stretch(map: &[Vec<f32>]) -> f32 {
        map.iter().map(|own| maps::stretch(own)).fold(0.0, f32::max)
    }
}

fn carry<const D: usize>(lattice: &Lattice, points: &mut [Vec<f32>], velocity: &[Vec<f32>], span: f32) {
    let (splines, [x, y, z]) = (Splines::<D>::new(lattice), points) else { return };
    (x, y, z).into_par_iter().with_min_len(1024).for_each(|(x, y, z)| {
        let from = Vec3A::new(*x, *y, *z);
        let middle = from + 0.5 * span * splines.value(velocity, from);
        [*x, *y, *z] = splines.confine(from + span * splines.value(velocity, middle)).into();
    });
}

impl Kernels for Cpu {
    type Field = Vec<f32>;

    fn zeros(&mut self) -> Vec<f32> {
        vec![0.0; self.lattice.length]
    }

    fn upload(&mut self, values: Vec<f32>) -> Vec<f32> {
        values
    }

    fn copy(&mut self, field: &Vec<f32>) -> Vec<f32> {
        field.clone()
    }

    fn read<R>(&mut self, field: &Vec<f32>, take: impl FnOnce(&[f32]) -> R) -> Result<R, Error> {
        Ok(take(field))
    }

    fn pick(&mut self, field: &Vec<f32>, places: &[u32]) -> Result<Vec<f32>, Error> {
        Ok(places.iter().map(|&at| field[at as usize]).collect())
    }

    fn close(&mut self, field: &mut Vec<f32>, kind: Kind) {
        self.lattice.close(field, kind);
    }

    fn stamp(&mut self, field: &mut Vec<f32>, stamps: &[Stamp]) {
        for &Stamp { at, keep, add } in stamps {
            field[at as usize] = keep * field[at as usize] + add;
        }
    }

    fn scale(&mut self, field: &mut Vec<f32>, factor: f32) {
        // Arithmetic on numbers that have faded to almost nothing is many times slower.
        let scaled = |own: f32| if own.abs() > 1e-20 { factor * own } else { 0.0 };
        crew::map(field.chunks_mut(STRETCH), 1, |_, own| own.iter_mut().for_each(|own| *own = scaled(*own)));
    }

    fn mix(&mut self, own: &mut Vec<f32>, keep: f32, other: &Vec<f32>, share: f32) {
        crew::map(own.chunks_mut(STRETCH).zip(other.chunks(STRETCH)), 1, |_, (own, other)| {
            own.iter_mut().zip(other).for_each(|(own, other)| *own = keep * *own + share * other);
        });
    }

    fn limit(&mut self, field: &mut Vec<f32>, most: f32) {
        let limited = |own: f32| if own.is_nan() { 0.0 } else { own.clamp(-most, most) };
        crew::map(field.chunks_mut(STRETCH), 1, |_, own| {
            if !own.iter().fold(true, |all, own| all & (own.abs() <= most)) {
                own.iter_mut().for_each(|own| *own = limited(*own));
            }
        });
    }

    fn measure(&mut self, velocity: &[Vec<f32>]) -> Result<Measure, Error> {
        let lattice = &self.lattice;
        let parts = lattice.bands::<0, f32, _>([], |range, []| {
            vectorised!(|simd| {
                let lanes = f32x8::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
                let [zero, mut top, mut sum] = [f32x8::splat(simd, 0.0); 3];
                for (start, _) in lattice.rows(range.clone()) {
                    for x in (0..lattice.cells.x as usize).step_by(8) {
                        let mut square = zero;
                        for field in velocity {
                            let own = load(simd, field, start + x);
                            square = own.mul_add(own, square);
                        }
                        let square = (lanes + x as f32).simd_lt(lattice.cells.x as f32).select(square, zero);
                        (top, sum) = (top.max(square), sum + square);
                    }
                }
                (top.reduce_max(), f64::from(sum.reduce_sum()))
            })
        });
        let (top, squares) =
            parts.into_iter().fold((0.0f32, 0.0), |all, own| (all.0.max(own.0), all.1 + own.1));
        Ok(Measure { top_speed: if squares.is_finite() { top.sqrt() } else { f32::INFINITY }, squares })
    }

    fn bend(&mut self, velocity: &[Vec<f32>], span: f32) -> Vec<Vec<f32>> {
        by_dimensions!(&self.lattice, advect::bend(velocity, span))
    }

    fn advect(
        &mut self,
        (field, kind): (&Vec<f32>, Kind),
        path: [&[Vec<f32>]; 2],
        span: f32,
        is_corrected: bool,
    ) -> Vec<f32> {
        by_dimensions!(&self.lattice, advect::advect((field, kind), path, span, is_corrected))
    }

    fn carry(&mut self, points: &mut [Vec<f32>], velocity: &[Vec<f32>], span: f32) {
        by_dimensions!(&self.lattice, carry(points, velocity, span));
    }

    fn lift(&mut self, velocity: &mut [Vec<f32>], field: &Vec<f32>, vector: Vec3) {
        for (axis, own) in velocity.iter_mut().enumerate().filter(|(axis, _)| vector[*axis] != 0.0) {
            forces::add_centred(&self.lattice, (own, axis), field, vector[axis]);
        }
    }

    fn throttle(&mut self, velocity: &mut [Vec<f32>], kinetic: &Vec<f32>, share: f32) {
        forces::throttle(&self.lattice, velocity, kinetic, share);
    }

    fn confine(&mut self, velocity: &mut [Vec<f32>], share: f32) {
        forces::confine(&self.lattice, velocity, share);
    }

    fn stir(&mut self, velocity: &mut [Vec<f32>], force_fields: &[ForceField], span: f32) {
        forces::stir((&self.lattice, &self.domain), velocity, force_fields, span);
    }

    fn burn(&mut self, fuel: &Vec<f32>, heat: &Vec<f32>, fire: Fire, span: f32) -> Vec<f32> {
        let share = -(-fire.rate * span).exp_m1();
        let [mut burnt] = fields!(&self.lattice, |simd, at, _| {
            [load(simd, heat, at).simd_ge(fire.ignition).select(load(simd, fuel, at) * share, f32x8::splat(simd, 0.0))]
        }; 1);
        self.lattice.close(&mut burnt, Kind::Carried);
        burnt
    }

    fn diffuse(&mut self, [start, latest, earlier]: [&Vec<f32>; 3], spread: f32, weight: f32) -> Vec<f32> {
        let lattice = &self.lattice;
        let gain = (1.0 + 2.0 * lattice.dimensions as f32 * spread).recip();
        let [next] = fields!(lattice, |simd, at, _| {
            let (mut around, earlier) = (f32x8::splat(simd, 0.0), load(simd, earlier, at));
            for &stride in &lattice.strides[..lattice.dimensions] {
                around += load(simd, latest, at - stride) + load(simd, latest, at + stride);
            }
            [(around.mul_add(spread, load(simd, start, at)) * gain - earlier).mul_add(weight, earlier)]
        }; 1);
        next
    }

    fn kinetic(&mut self, velocity: &[Vec<f32>]) -> Vec<f32> {
        let lattice = &self.lattice;
        let [mut kinetic] = fields!(lattice, |simd, at, _| {
            let [x, y, z] = centred(simd, lattice, velocity, at);
            [(x * x + y * y + z * z) * 0.5]
        }; 1);
        lattice.close(&mut kinetic, Kind::Even);
        kinetic
    }

    fn slope(&mut self, velocity: &mut [Vec<f32>], field: &Vec<f32>, share: f32) {
        let lattice = &self.lattice;
        velocity.iter_mut().enumerate().for_each(|(axis, own)| {
            let stride = lattice.strides[axis];
            crew::map(own[stride..].chunks_mut(STRETCH), 1, |part, own| {
                let low = &field[part * STRETCH..];
                let high = &field[part * STRETCH + stride..];
                own.iter_mut()
                    .zip(low.iter().zip(high))
                    .for_each(|(own, (low, high))| *own += share * (high - low));
            });
            lattice.close(own, Kind::Projected(axis));
        });
    }

    fn convergence(&mut self, flux: &[Vec<f32>]) -> Vec<f32> {
        let lattice = &self.lattice;
        let [excess] = fields!(lattice, |simd, at, _| {
            let mut sum = f32x8::splat(simd, 0.0);
            for (field, stride) in flux.iter().zip(lattice.strides) {
                sum += load(simd, field, at) - load(simd, field, at + stride);
            }
            [sum]
        }; 1);
        excess
    }

    fn open(&mut self, cuts: &[Cut]) {
        // The old ones go first, so that the two never take memory together.
        self.equations = None;
        self.equations = Some(Equations::new(&self.lattice, &self.domain, cuts));
    }

    fn solve(
        &mut self,
        excess: &Vec<f32>,
        yielding: Yielding,
        limits: (Pressure, f64),
        cancel: &AtomicBool,
    ) -> Result<(Vec<f32>, u32, bool), Error> {
        let equations =
            self.equations.get_or_insert_with(|| Equations::new(&self.lattice, &self.domain, &[]));
        equations.solve(excess, yielding, limits, cancel)
    }

    fn identity(&mut self) -> Vec<Vec<f32>> {
        self.lattice.axes().map(|axis| maps::identity(&self.lattice, axis)).collect()
    }

    fn march(&mut self, map: &mut [Vec<f32>], velocity: &[Vec<f32>], span: f32, order: Order) {
        map.iter_mut().for_each(|map| by_dimensions!(&self.lattice, maps::march(map, velocity, span, order)));
    }

    fn pull(&mut self, map: &[Vec<f32>], source: &[Vec<f32>], kind: fn(usize) -> Kind) -> Vec<Vec<f32>> {
        let pull = |(axis, map): (usize, &Vec<f32>)| {
            let mut pulled = by_dimensions!(&self.lattice, maps::pull(map, source));
            self.lattice.close(&mut pulled, kind(axis));
            pulled
        };
        map.iter().enumerate().map(pull).collect()
    }

    fn correct(&mut self, velocity: &mut [Vec<f32>], error: &[Vec<f32>]) {
        for (axis, field) in velocity.iter_mut().enumerate() {
            *field = maps::correct(&self.lattice, field, &error[axis]);
            self.lattice.close(field, Kind::Velocity(axis));
        }
    }

    fn mend(&mut self, velocity: &mut [Vec<f32>], map: &[Vec<f32>], plain: &[Vec<f32>]) {
        for (axis, field) in velocity.iter_mut().enumerate() {
            maps::mend(&self.lattice, field, &map[axis], &plain[axis]);
            self.lattice.close(field, Kind::Velocity(axis));
        }
    }
}
