//! The operations on whole fields, which each device implements. The solver and its schemes use only these.
//!
//! In the equations, `u` is the velocity, `x` a position, and `dt` a time in seconds.

use std::sync::atomic::AtomicBool;

use bytemuck::{Pod, Zeroable};
use glam::{IVec3, Vec3};

use super::lattice::Kind;
use super::{Fire, Pressure, Smoke};
use crate::coupling::MobilityBlock;
use crate::error::Error;
use crate::forces::ForceField;
use crate::geometry::Solid;
use crate::report::{Report, Stage};
use crate::rigid::Wrench;

/// The numbers that a flow map stores for a face: a position, and one column of the map's Jacobian.
pub const MAP_ENTRY_LENGTH: usize = 6;

/// A field for each axis.
pub type Vector<K> = Vec<<K as Kernels>::Field>;

/// A sparse update: the value at `index` becomes `keep × value + add`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Stamp {
    pub index: u32,
    pub keep: f32,
    pub add: f32,
}

/// A face that solids close wholly or partly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CutFace {
    /// It is this cell's low face.
    pub cell: IVec3,
    pub axis: usize,
    /// The fraction of its area that is open.
    pub open: f32,
    pub body: usize,
    /// From that body's centre to the face's.
    pub lever: Vec3,
}

/// An entry of `J`, which maps pressures to forces on bodies (Batty, Bertails and Bridson 2007).
#[derive(Clone, Copy, Debug)]
pub struct JacobianEntry {
    pub cell: IVec3,
    pub body: usize,
    /// What a unit of pressure in the cell does to the body.
    pub wrench: Wrench,
}

/// The factors of `Jᵀ M⁻¹ J`, which couples bodies into the pressure solve.
#[derive(Clone, Copy)]
pub struct BodyTerms<'a> {
    pub jacobian: &'a [JacobianEntry],
    /// The blocks of `M⁻¹`. A block's obstacles are bodies' numbers.
    pub blocks: &'a [MobilityBlock],
}

/// `(L + Jᵀ M⁻¹ J) p = rhs`, where `L` is the negative Laplacian with each face weighted by its open
/// fraction. The potential `p` is the pressure times `dt / ρ`, so its gradient is a change of velocity.
pub struct PressureSystem<'a, F> {
    /// The net inflow of each cell.
    pub rhs: &'a F,
    pub bodies: BodyTerms<'a>,
    pub method: Pressure,
    /// The tolerance is relative to at least this sum of squared velocities.
    pub reference_energy: f64,
}

pub struct PressureSolution<F> {
    pub potential: F,
    pub iterations: u32,
    pub has_converged: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct VelocityNorms {
    /// Infinite if any velocity is not finite.
    pub top_speed: f32,
    /// Over all faces.
    pub sum_of_squares: f64,
}

impl VelocityNorms {
    /// From the largest squared speed and the sum of the squared speeds in each part of the grid.
    pub fn from_parts(parts: &[[f32; 2]]) -> Self {
        let mut max_square = 0.0f32;
        let mut sum_of_squares = 0.0f64;
        for &[max, sum] in parts {
            max_square = max_square.max(max);
            sum_of_squares += f64::from(sum);
        }
        let top_speed = if sum_of_squares.is_finite() { max_square.sqrt() } else { f32::INFINITY };
        Self { top_speed, sum_of_squares }
    }
}

/// Over the cells of the box.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sums {
    pub total: f64,
    /// The sum of the magnitudes, and the largest of them.
    pub magnitude: f64,
    pub peak: f32,
}

impl Sums {
    /// From those three in each part of the grid.
    pub fn from_parts(parts: &[[f32; 3]]) -> Self {
        parts.iter().fold(Self::default(), |sums, &[total, magnitude, peak]| Self {
            total: sums.total + f64::from(total),
            magnitude: sums.magnitude + f64::from(magnitude),
            peak: sums.peak.max(peak),
        })
    }
}

/// The part of a step of [transport](Kernels::transport) that is along one axis.
pub struct Sweep<'a, F> {
    pub axis: usize,
    /// `c`: the volume that crosses each face.
    pub courant: &'a F,
    /// `V`: the volume of gas that earlier sweeps have left in each cell.
    pub volume: &'a F,
    /// 1 where a cell ends with the volume that its faces leave it, and 0 where that is squeezed back to one cell.
    pub yields: &'a F,
}

/// A scalar that a flow map carries. See [`Kernels::unblur`].
pub struct MappedScalar<'a, F> {
    /// `q₀`, as it was when the map began.
    pub start: &'a F,
    /// `p`, which transport has made of that.
    pub transported: &'a F,
    /// `q`, which has had its sources and its losses too.
    pub field: &'a F,
}

/// A body, and the box of cells whose low faces it may cut.
pub struct Cutter {
    pub solid: Solid,
    pub first: IVec3,
    pub size: IVec3,
}

/// The paths of a step. The one through `x` starts at `x − dt u + c` and ends at `x + dt u + c`.
pub struct Characteristics<'a, F> {
    pub velocity: &'a [F],
    /// `c`, from [`Kernels::midpoint_correction`].
    pub correction: &'a [F],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Advection {
    /// Stam 1999.
    SemiLagrangian,
    /// Selle et al. 2008.
    MacCormack,
}

/// The order of the Runge-Kutta rule that marches a flow map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Second,
    Fourth,
}

/// Two hashes of a value and its place, with the multipliers of MurmurHash3.
#[inline(always)]
pub fn hash_of(index: u32, value: f32) -> [u32; 2] {
    let first = (value.to_bits() ^ index.wrapping_mul(0x9e37_79b9)).wrapping_mul(0x85eb_ca6b);
    let second = (first ^ (first >> 13)).wrapping_mul(0xc2b2_ae35);
    [first ^ (first >> 16), second ^ (second >> 16)]
}

/// After a failure a device may return any values, and reports the failure at the next call that has a
/// `Result`. Each call fills the ghost cells of what it writes, unless it says otherwise.
pub trait Kernels: Send + Sized + 'static {
    /// An array of numbers. Most have one for each cell of the lattice.
    type Field: Send;

    /// The kernels of the same device for another grid. They cannot use this one's fields.
    fn for_grid(&self, smoke: &Smoke) -> Result<Self, Error>;

    fn filled(&mut self, value: f32) -> Self::Field;
    fn zeros(&mut self) -> Self::Field {
        self.filled(0.0)
    }
    fn upload(&mut self, values: Vec<f32>) -> Self::Field;
    fn copy(&mut self, field: &Self::Field) -> Self::Field;
    /// Hands `take` all the values.
    fn read<R>(&mut self, field: &Self::Field, take: impl FnOnce(&[f32]) -> R) -> Result<R, Error>;
    fn gather(&mut self, field: &Self::Field, indices: &[u32]) -> Result<Vec<f32>, Error>;

    fn fill_ghosts(&mut self, field: &mut Self::Field, kind: Kind);
    /// No two stamps have the same index. It leaves the ghost cells as they are.
    fn stamp(&mut self, field: &mut Self::Field, stamps: &[Stamp]);
    fn scale(&mut self, field: &mut Self::Field, factor: f32);
    /// `target = keep × target + factor × source`, in the ghost cells too.
    fn scale_add(&mut self, target: &mut Self::Field, keep: f32, source: &Self::Field, factor: f32);
    /// Brings each value within `±limit`. NaN becomes 0.
    fn clamp(&mut self, field: &mut Self::Field, limit: f32);
    /// `max(field, 0)`.
    fn positive_part(&mut self, field: &Self::Field) -> Self::Field;
    fn norms(&mut self, velocity: &[Self::Field]) -> Result<VelocityNorms, Error>;
    fn sums(&mut self, field: &Self::Field) -> Result<Sums, Error>;
    /// The first and the last cell of the box around the values whose magnitude is over `threshold`. It leaves
    /// out so many `layers` at each side.
    fn cells_over(
        &mut self,
        field: &Self::Field,
        threshold: f32,
        layers: i32,
    ) -> Result<Option<[IVec3; 2]>, Error>;
    /// The sums of [`hash_of`] over all values.
    fn digest(&mut self, field: &Self::Field) -> Result<[u32; 2], Error>;

    /// The most that a cell can have lost by the end of any sweep: its flows out along one axis, and any net losses along
    /// the others. It leaves the ghost cells unfilled.
    fn outflow(&mut self, flows: &[Self::Field]) -> Self::Field;
    /// `V + c(low face) − c(high face)`.
    fn swept_volume(&mut self, volume: &Self::Field, courant: &Self::Field, axis: usize) -> Self::Field;
    /// Takes a concentration `q` through the `sweeps`, `repeats` times. Returns the amount that leaves by open sides.
    ///
    /// A cell gains `c q*` at its low face and loses it at its high one. The face's value `q*` is QUICKEST's
    /// (Leonard 1979): `q + (1 − n) ((2 − n) d + (1 + n) e) / 6`. Here `q` is the donor cell's, `n = |c| / V`, and
    /// `e` and `d` are the rises into that cell and out of it. The term added to `q` is at most `(1 − n) e` and `d`. It is
    /// zero unless `e` and `d` have one sign and the gas flows through the donor, so nothing is read across a wall.
    fn transport(
        &mut self,
        field: &mut Self::Field,
        sweeps: &[Sweep<Self::Field>],
        repeats: u32,
    ) -> Result<f64, Error>;

    /// `c = dt (u(x) − u(x − dt u / 2))` at the centres: the midpoint rule's departure from Euler's. It is
    /// the same forward and back to second order, and smooth, so one field of it serves every face and
    /// centre.
    fn midpoint_correction(&mut self, velocity: &[Self::Field], dt: f32) -> Vector<Self>;
    /// The field `q` after `dt`. Semi-Lagrangian advection gives `q̂ = q(start)`. MacCormack's gives
    /// `q̂ + (q − q̂(end)) / 2`, clamped to the range of the values that `q̂` was interpolated from.
    fn advect(
        &mut self,
        field: &Self::Field,
        kind: Kind,
        paths: &Characteristics<Self::Field>,
        dt: f32,
        advection: Advection,
    ) -> Self::Field;
    /// `x += dt u(x + dt u / 2)` for points whose coordinates are three arrays.
    fn advect_points(&mut self, points: &mut [Self::Field], velocity: &[Self::Field], dt: f32);

    /// `u += direction × scalar`.
    fn add_buoyancy(&mut self, velocity: &mut [Self::Field], scalar: &Self::Field, direction: Vec3);
    /// `|∇ × u|` at the centres.
    fn vorticity_magnitude(&mut self, velocity: &[Self::Field]) -> Self::Field;
    /// `u += factor (N × ω)`, where `ω = ∇ × u` and `N = ∇|ω| / |∇|ω||` (Fedkiw, Stam and Jensen 2001).
    fn confine_vorticity(&mut self, velocity: &mut [Self::Field], factor: f32);
    /// Slows gas that enters by an open side by `factor` times the kinetic `energy` beside it, at most to a
    /// stop.
    fn apply_inlet_pressure(&mut self, velocity: &mut [Self::Field], energy: &Self::Field, factor: f32);
    fn apply_force_fields(&mut self, velocity: &mut [Self::Field], force_fields: &[ForceField], dt: f32);
    /// Returns the fuel that burns: `fuel (1 − exp(−rate dt))` where the heat has reached ignition.
    fn burn(&mut self, fuel: &Self::Field, heat: &Self::Field, fire: Fire, dt: f32) -> Self::Field;
    /// One sweep toward the `q` with `q − diffusion ∇²q = rhs`:
    /// `earlier + weight (Jacobi(latest) − earlier)`. It leaves the ghost cells unfilled.
    fn diffuse(
        &mut self,
        rhs: &Self::Field,
        latest: &Self::Field,
        earlier: &Self::Field,
        diffusion: f32,
        weight: f32,
    ) -> Self::Field;
    /// `min(factor |∇²q|, limit) ∇²q`. It leaves the ghost cells unfilled.
    fn weighted_laplacian(&mut self, field: &Self::Field, factor: f32, limit: f32) -> Self::Field;
    /// `field −= ∇²source`. It leaves the ghost cells unfilled.
    fn subtract_laplacian(&mut self, field: &mut Self::Field, source: &Self::Field);

    /// `|u|² / 2` at the centres.
    fn kinetic_energy(&mut self, velocity: &[Self::Field]) -> Self::Field;
    /// `u += factor ∇field`, on the faces of open sides too.
    fn add_gradient(&mut self, velocity: &mut [Self::Field], field: &Self::Field, factor: f32);
    /// `−∇ · flux`. It leaves the ghost cells unfilled.
    fn convergence(&mut self, flux: &[Self::Field]) -> Self::Field;
    /// For each cutter, along X, then Z, then Y: the open fractions of its cells' low faces. For the signed distances `φ` at a face's
    /// corners, that is `1 − Σ max(−φ, 0) / Σ |φ|`.
    fn open_fractions(&mut self, cutters: &[Cutter]) -> Result<Vec<Vec<[f32; 3]>>, Error>;
    /// Sets the open fractions that later solves use.
    fn set_cut_faces(&mut self, cuts: &[CutFace]);
    fn solve_pressure(
        &mut self,
        system: PressureSystem<Self::Field>,
        cancel: &AtomicBool,
    ) -> Result<PressureSolution<Self::Field>, Error>;

    /// The flow map `φ(x) = x`. Each face stores `φ`, and the column of `F = ∇φ` for the face's axis.
    fn identity_map(&mut self) -> Vector<Self>;
    /// Integrates `dφ/dt = u(φ)` and `dF/dt = ∇u(φ) F` (Deng et al. 2023). A negative `dt` goes back.
    fn march(&mut self, map: &mut [Self::Field], velocity: &[Self::Field], dt: f32, order: Order);
    /// The covector `Fᵀ source(φ)`, with the boundary conditions of a `kind`.
    fn pull_back(
        &mut self,
        map: &[Self::Field],
        source: &[Self::Field],
        kind: fn(usize) -> Kind,
    ) -> Vector<Self>;
    /// Subtracts `error`, as far as that leaves each value within the range of its neighbours.
    fn subtract_error(&mut self, velocity: &mut [Self::Field], error: &[Self::Field]);
    /// Blends to `fallback` where a backward map has left by an open side, or is too stretched to trust.
    fn blend_fallback(&mut self, velocity: &mut [Self::Field], map: &[Self::Field], fallback: &[Self::Field]);
    /// What takes transport's blur out of `q`: `s (q₀(ψ) − p)`, for the backward `map` `ψ` of the faces across X and the
    /// share `s = min(q / p, 1)` that is left. The result stays between `q` and `s q₀(ψ)`. It leaves the ghosts unfilled.
    fn unblur(&mut self, map: &Self::Field, scalar: MappedScalar<Self::Field>) -> Self::Field;

    /// Counts the time since the last lap toward a stage.
    fn lap(&mut self, stage: Stage, report: &mut Report) {
        report.lap(stage);
    }
}

/// The kernels applied to each component of a vector field.
pub(super) trait VectorKernels: Kernels {
    fn copy_all(&mut self, vector: &[Self::Field]) -> Vector<Self> {
        vector.iter().map(|field| self.copy(field)).collect()
    }

    fn zeros_like(&mut self, vector: &[Self::Field]) -> Vector<Self> {
        vector.iter().map(|_| self.zeros()).collect()
    }

    fn scale_add_all(&mut self, target: &mut [Self::Field], keep: f32, source: &[Self::Field], factor: f32) {
        for (target, source) in target.iter_mut().zip(source) {
            self.scale_add(target, keep, source, factor);
        }
    }

    fn clamp_all(&mut self, vector: &mut [Self::Field], limit: f32) {
        for field in vector {
            self.clamp(field, limit);
        }
    }

    fn fill_all_ghosts(&mut self, vector: &mut [Self::Field], kind: fn(usize) -> Kind) {
        for (axis, field) in vector.iter_mut().enumerate() {
            self.fill_ghosts(field, kind(axis));
        }
    }

    fn advect_all(
        &mut self,
        vector: &[Self::Field],
        paths: &Characteristics<Self::Field>,
        dt: f32,
        advection: Advection,
    ) -> Vector<Self> {
        let advect = |(axis, field)| self.advect(field, Kind::Velocity(axis), paths, dt, advection);
        vector.iter().enumerate().map(advect).collect()
    }

    fn advect_maccormack(
        &mut self,
        vector: &[Self::Field],
        velocity: &[Self::Field],
        dt: f32,
    ) -> Vector<Self> {
        let correction = &self.midpoint_correction(velocity, dt);
        self.advect_all(vector, &Characteristics { velocity, correction }, dt, Advection::MacCormack)
    }
}

impl<K: Kernels> VectorKernels for K {}
