//! The smoke's kernels on the CPU. The [`Kernels`] trait states their equations.

mod advect;
mod cuts;
mod forces;
mod laplacian;
pub(super) mod maps;
mod pressure;
mod reductions;
pub(super) mod spline;
mod transport;
mod unblur;
mod vectors;
mod wide_spline;

use std::sync::atomic::AtomicBool;

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use glam::{IVec3, Vec3, Vec3A};
use rayon::prelude::*;

use self::pressure::PressureSolver;
use self::spline::Splines;
use self::vectors::{centred, fields, load};
use super::kernels::{
    Advection, Characteristics, CutFace, Cutter, Kernels, MappedScalar, Order, PressureSolution,
    PressureSystem, Stamp, Sums, Sweep, VelocityNorms,
};
use super::lattice::{Kind, Lattice};
use super::{Fire, Smoke};
use crate::crew;
use crate::error::Error;
use crate::forces::ForceField;
use crate::grid::Domain;

/// Values for a thread at a time, in the passes that only add and multiply.
const VALUES_PER_TASK: usize = 8192;
/// The fewest points that a thread takes at a time.
const POINTS_PER_TASK: usize = 1024;
/// Scaling flushes smaller values to zero, since arithmetic on subnormal numbers is many times slower.
const FLUSH_TO_ZERO: f32 = 1e-20;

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
    pressure: Option<PressureSolver>,
}

impl Cpu {
    pub fn new(smoke: &Smoke) -> Self {
        Self { lattice: Lattice::of(smoke), domain: smoke.domain(), pressure: None }
    }

    /// The greatest length of a column of a map's Jacobian.
    pub(super) fn max_stretch(map: &[Vec<f32>]) -> f32 {
        map.iter().map(|entries| maps::max_stretch(entries)).fold(0.0, f32::max)
    }
}

fn advect_points<const D: usize>(lattice: &Lattice, points: &mut [Vec<f32>], velocity: &[Vec<f32>], dt: f32) {
    let [x, y, z] = points else { return };
    let splines = Splines::<D>::new(lattice);
    (x, y, z).into_par_iter().with_min_len(POINTS_PER_TASK).for_each(|(x, y, z)| {
        let from = Vec3A::new(*x, *y, *z);
        let middle = from + 0.5 * dt * splines.value(velocity, from);
        [*x, *y, *z] = splines.wrap_and_clamp(from + dt * splines.value(velocity, middle)).into();
    });
}

impl Kernels for Cpu {
    type Field = Vec<f32>;

    fn for_grid(&self, smoke: &Smoke) -> Result<Self, Error> {
        Ok(Self::new(smoke))
    }

    fn filled(&mut self, value: f32) -> Vec<f32> {
        vec![value; self.lattice.length]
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

    fn gather(&mut self, field: &Vec<f32>, indices: &[u32]) -> Result<Vec<f32>, Error> {
        Ok(indices.iter().map(|&index| field[index as usize]).collect())
    }

    fn fill_ghosts(&mut self, field: &mut Vec<f32>, kind: Kind) {
        self.lattice.fill_ghosts(field, kind);
    }

    fn stamp(&mut self, field: &mut Vec<f32>, stamps: &[Stamp]) {
        for &Stamp { index, keep, add } in stamps {
            field[index as usize] = keep * field[index as usize] + add;
        }
    }

    fn scale(&mut self, field: &mut Vec<f32>, factor: f32) {
        let scaled = |value: f32| if value.abs() > FLUSH_TO_ZERO { factor * value } else { 0.0 };
        crew::map(field.chunks_mut(VALUES_PER_TASK), 1, |_, chunk| {
            chunk.iter_mut().for_each(|value| *value = scaled(*value))
        });
    }

    fn scale_add(&mut self, target: &mut Vec<f32>, keep: f32, source: &Vec<f32>, factor: f32) {
        crew::map(
            target.chunks_mut(VALUES_PER_TASK).zip(source.chunks(VALUES_PER_TASK)),
            1,
            |_, (target, source)| {
                target
                    .iter_mut()
                    .zip(source)
                    .for_each(|(target, source)| *target = keep * *target + factor * source);
            },
        );
    }

    fn clamp(&mut self, field: &mut Vec<f32>, limit: f32) {
        let clamped = |value: f32| if value.is_nan() { 0.0 } else { value.clamp(-limit, limit) };
        crew::map(field.chunks_mut(VALUES_PER_TASK), 1, |_, chunk| {
            let is_within = chunk.iter().fold(true, |all, value| all & (value.abs() <= limit));
            if !is_within {
                chunk.iter_mut().for_each(|value| *value = clamped(*value));
            }
        });
    }

    fn positive_part(&mut self, field: &Vec<f32>) -> Vec<f32> {
        field.iter().map(|value| value.max(0.0)).collect()
    }

    fn norms(&mut self, velocity: &[Vec<f32>]) -> Result<VelocityNorms, Error> {
        Ok(reductions::norms(&self.lattice, velocity))
    }

    fn sums(&mut self, field: &Vec<f32>) -> Result<Sums, Error> {
        Ok(reductions::sums(&self.lattice, field))
    }

    fn cells_over(
        &mut self,
        field: &Vec<f32>,
        threshold: f32,
        layers: i32,
    ) -> Result<Option<[IVec3; 2]>, Error> {
        Ok(reductions::cells_over(&self.lattice, field, threshold, layers))
    }

    fn digest(&mut self, field: &Vec<f32>) -> Result<[u32; 2], Error> {
        Ok(reductions::digest(field))
    }

    fn outflow(&mut self, flows: &[Vec<f32>]) -> Vec<f32> {
        let lattice = &self.lattice;
        let [outflow] = fields!(lattice, |simd, index, _| {
            let [mut net, mut most_replaced] = [f32x8::splat(simd, 0.0); 2];
            for (field, stride) in flows.iter().zip(lattice.strides) {
                let [low, high] = [load(simd, field, index), load(simd, field, index + stride)];
                let lost = (high - low).max(0.0);
                net += lost;
                most_replaced = most_replaced.max(high.max(0.0) - low.min(0.0) - lost);
            }
            [net + most_replaced]
        }; 1);
        outflow
    }

    fn swept_volume(&mut self, volume: &Vec<f32>, courant: &Vec<f32>, axis: usize) -> Vec<f32> {
        let stride = self.lattice.strides[axis];
        let [mut swept] = fields!(&self.lattice, |simd, index, _| {
            [load(simd, volume, index) + load(simd, courant, index) - load(simd, courant, index + stride)]
        }; 1);
        self.lattice.fill_ghosts(&mut swept, Kind::Neumann);
        swept
    }

    fn transport(
        &mut self,
        field: &mut Vec<f32>,
        sweeps: &[Sweep<Vec<f32>>],
        repeats: u32,
    ) -> Result<f64, Error> {
        let mut escaped = 0.0;
        for sweep in (0..repeats).flat_map(|_| sweeps) {
            escaped += transport::prepare_sides(&self.lattice, field, sweep);
            *field = transport::sweep(&self.lattice, field, sweep);
        }
        self.lattice.fill_ghosts(field, Kind::Scalar);
        Ok(escaped)
    }

    fn midpoint_correction(&mut self, velocity: &[Vec<f32>], dt: f32) -> Vec<Vec<f32>> {
        by_dimensions!(&self.lattice, advect::midpoint_correction(velocity, dt))
    }

    fn advect(
        &mut self,
        field: &Vec<f32>,
        kind: Kind,
        paths: &Characteristics<Vec<f32>>,
        dt: f32,
        advection: Advection,
    ) -> Vec<f32> {
        by_dimensions!(&self.lattice, advect::advect(field, kind, paths, dt, advection))
    }

    fn advect_points(&mut self, points: &mut [Vec<f32>], velocity: &[Vec<f32>], dt: f32) {
        by_dimensions!(&self.lattice, advect_points(points, velocity, dt));
    }

    fn add_buoyancy(&mut self, velocity: &mut [Vec<f32>], scalar: &Vec<f32>, direction: Vec3) {
        for (axis, field) in velocity.iter_mut().enumerate().filter(|(axis, _)| direction[*axis] != 0.0) {
            forces::add_centred(&self.lattice, field, axis, scalar, direction[axis]);
        }
    }

    fn apply_inlet_pressure(&mut self, velocity: &mut [Vec<f32>], energy: &Vec<f32>, factor: f32) {
        forces::apply_inlet_pressure(&self.lattice, velocity, energy, factor);
    }

    fn vorticity_magnitude(&mut self, velocity: &[Vec<f32>]) -> Vec<f32> {
        forces::vorticity_magnitude(&self.lattice, velocity)
    }

    fn confine_vorticity(&mut self, velocity: &mut [Vec<f32>], factor: f32) {
        forces::confine_vorticity(&self.lattice, velocity, factor);
    }

    fn apply_force_fields(&mut self, velocity: &mut [Vec<f32>], force_fields: &[ForceField], dt: f32) {
        forces::apply_force_fields(&self.lattice, &self.domain, velocity, force_fields, dt);
    }

    fn burn(&mut self, fuel: &Vec<f32>, heat: &Vec<f32>, fire: Fire, dt: f32) -> Vec<f32> {
        let fraction = -(-fire.rate * dt).exp_m1();
        let [mut burnt] = fields!(&self.lattice, |simd, index, _| {
            let is_alight = load(simd, heat, index).simd_ge(fire.ignition);
            [is_alight.select(load(simd, fuel, index) * fraction, f32x8::splat(simd, 0.0))]
        }; 1);
        self.lattice.fill_ghosts(&mut burnt, Kind::Scalar);
        burnt
    }

    fn diffuse(
        &mut self,
        rhs: &Vec<f32>,
        latest: &Vec<f32>,
        earlier: &Vec<f32>,
        diffusion: f32,
        weight: f32,
    ) -> Vec<f32> {
        laplacian::diffuse(&self.lattice, rhs, latest, earlier, diffusion, weight)
    }

    fn weighted_laplacian(&mut self, field: &Vec<f32>, factor: f32, limit: f32) -> Vec<f32> {
        laplacian::weighted(&self.lattice, field, factor, limit)
    }

    fn subtract_laplacian(&mut self, field: &mut Vec<f32>, source: &Vec<f32>) {
        *field = laplacian::subtracted(&self.lattice, field, source);
    }

    fn kinetic_energy(&mut self, velocity: &[Vec<f32>]) -> Vec<f32> {
        let lattice = &self.lattice;
        let [mut energy] = fields!(lattice, |simd, index, _| {
            let [x, y, z] = centred(simd, lattice, velocity, index);
            [(x * x + y * y + z * z) * 0.5]
        }; 1);
        lattice.fill_ghosts(&mut energy, Kind::Neumann);
        energy
    }

    fn add_gradient(&mut self, velocity: &mut [Vec<f32>], field: &Vec<f32>, factor: f32) {
        let lattice = &self.lattice;
        for (axis, component) in velocity.iter_mut().enumerate() {
            let stride = lattice.strides[axis];
            crew::map(component[stride..].chunks_mut(VALUES_PER_TASK), 1, |task, chunk| {
                let low = &field[task * VALUES_PER_TASK..];
                let high = &field[task * VALUES_PER_TASK + stride..];
                for (value, (low, high)) in chunk.iter_mut().zip(low.iter().zip(high)) {
                    *value += factor * (high - low);
                }
            });
            lattice.fill_ghosts(component, Kind::Projected(axis));
        }
    }

    fn convergence(&mut self, flux: &[Vec<f32>]) -> Vec<f32> {
        let lattice = &self.lattice;
        let [inflow] = fields!(lattice, |simd, index, _| {
            let mut sum = f32x8::splat(simd, 0.0);
            for (field, stride) in flux.iter().zip(lattice.strides) {
                sum += load(simd, field, index) - load(simd, field, index + stride);
            }
            [sum]
        }; 1);
        inflow
    }

    fn open_fractions(&mut self, cutters: &[Cutter]) -> Result<Vec<Vec<[f32; 3]>>, Error> {
        let domain = &self.domain;
        Ok(cutters.par_iter().map(|cutter| cuts::open_fractions(domain, cutter)).collect())
    }

    fn set_cut_faces(&mut self, cuts: &[CutFace]) {
        // The old solver goes first, so that the two never take memory together.
        self.pressure = None;
        self.pressure = Some(PressureSolver::new(&self.lattice, &self.domain, cuts));
    }

    fn solve_pressure(
        &mut self,
        system: PressureSystem<Vec<f32>>,
        cancel: &AtomicBool,
    ) -> Result<PressureSolution<Vec<f32>>, Error> {
        let solver =
            self.pressure.get_or_insert_with(|| PressureSolver::new(&self.lattice, &self.domain, &[]));
        solver.solve(system, cancel)
    }

    fn identity_map(&mut self) -> Vec<Vec<f32>> {
        self.lattice.axes().map(|axis| maps::identity(&self.lattice, axis)).collect()
    }

    fn march(&mut self, map: &mut [Vec<f32>], velocity: &[Vec<f32>], dt: f32, order: Order) {
        for entries in map {
            by_dimensions!(&self.lattice, maps::march(entries, velocity, dt, order));
        }
    }

    fn pull_back(&mut self, map: &[Vec<f32>], source: &[Vec<f32>], kind: fn(usize) -> Kind) -> Vec<Vec<f32>> {
        let component = |(axis, entries): (usize, &Vec<f32>)| {
            let mut pulled = by_dimensions!(&self.lattice, maps::pull_back(entries, source));
            self.lattice.fill_ghosts(&mut pulled, kind(axis));
            pulled
        };
        map.iter().enumerate().map(component).collect()
    }

    fn subtract_error(&mut self, velocity: &mut [Vec<f32>], error: &[Vec<f32>]) {
        for (axis, field) in velocity.iter_mut().enumerate() {
            *field = maps::subtract_error(&self.lattice, field, &error[axis]);
            self.lattice.fill_ghosts(field, Kind::Velocity(axis));
        }
    }

    fn unblur(&mut self, map: &Vec<f32>, scalar: MappedScalar<Vec<f32>>) -> Vec<f32> {
        by_dimensions!(&self.lattice, unblur::unblur(map, scalar))
    }

    fn blend_fallback(&mut self, velocity: &mut [Vec<f32>], map: &[Vec<f32>], fallback: &[Vec<f32>]) {
        for (axis, field) in velocity.iter_mut().enumerate() {
            maps::blend_fallback(&self.lattice, field, &map[axis], &fallback[axis]);
            self.lattice.fill_ghosts(field, Kind::Velocity(axis));
        }
    }
}
