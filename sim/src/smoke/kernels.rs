//! The work on whole fields, which any device may do. The solver and its schemes are written in these terms alone.

use std::sync::atomic::AtomicBool;

use bytemuck::{Pod, Zeroable};
use glam::{IVec3, Vec3};

use super::lattice::Kind;
use super::{Fire, Pressure};
use crate::coupling::MobilityBlock;
use crate::error::Error;
use crate::forces::ForceField;
use crate::report::{Report, Stage};
use crate::rigid::Wrench;

/// A field for each axis.
pub type Vector<K> = Vec<<K as Kernels>::Field>;

/// One value becomes `keep × itself + add`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Stamp {
    pub at: u32,
    pub keep: f32,
    pub add: f32,
}

/// A face that solids close some of.
#[derive(Clone, Copy, Debug)]
pub struct Cut {
    /// It is this cell's low face.
    pub cell: IVec3,
    pub axis: usize,
    pub open: f32,
    pub body: usize,
    /// From that body's centre to the face's.
    pub lever: Vec3,
}

/// What a unit of pressure in a cell does to a body.
#[derive(Clone, Copy, Debug)]
pub struct Touch {
    pub cell: IVec3,
    pub body: usize,
    pub push: Wrench,
}

/// The bodies that give way to pressure within its solve. A block's obstacles are bodies' numbers.
#[derive(Clone, Copy)]
pub struct Yielding<'a> {
    pub touches: &'a [Touch],
    pub blocks: &'a [MobilityBlock],
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Measure {
    /// Infinite if any velocity is not finite.
    pub top_speed: f32,
    /// The sum of the squares of all faces' velocities.
    pub squares: f64,
}

/// How a flow map is marched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Second,
    Fourth,
}

/// A device that fails may go on answering with anything, and report it at the next call that has a `Result`.
/// Each call leaves the ghosts of what it writes filled, unless it says otherwise.
pub trait Kernels: Send + 'static {
    /// An array of numbers. Most have one for each place in the lattice.
    type Field: Send;

    fn zeros(&mut self) -> Self::Field;
    fn upload(&mut self, values: Vec<f32>) -> Self::Field;
    fn copy(&mut self, field: &Self::Field) -> Self::Field;
    /// Hands `take` all the values.
    fn read<R>(&mut self, field: &Self::Field, take: impl FnOnce(&[f32]) -> R) -> Result<R, Error>;
    fn pick(&mut self, field: &Self::Field, places: &[u32]) -> Result<Vec<f32>, Error>;

    fn close(&mut self, field: &mut Self::Field, kind: Kind);
    /// No two stamps have one place. It leaves the ghosts as they are.
    fn stamp(&mut self, field: &mut Self::Field, stamps: &[Stamp]);
    fn scale(&mut self, field: &mut Self::Field, factor: f32);
    /// `own = keep × own + share × other`, ghosts too.
    fn mix(&mut self, own: &mut Self::Field, keep: f32, other: &Self::Field, share: f32);
    /// Brings each value within `±most`. What is not a number becomes 0.
    fn limit(&mut self, field: &mut Self::Field, most: f32);
    fn measure(&mut self, velocity: &[Self::Field]) -> Result<Measure, Error>;

    /// How far the path through each cell's centre bends from a straight line in `span` seconds.
    fn bend(&mut self, velocity: &[Self::Field], span: f32) -> Vector<Self>;
    /// The field `span` seconds on, along the paths of a velocity and its bend. It is MacCormack's if `is_corrected`.
    fn advect(
        &mut self,
        field: (&Self::Field, Kind),
        path: [&[Self::Field]; 2],
        span: f32,
        is_corrected: bool,
    ) -> Self::Field;
    /// Moves points, whose coordinates are three arrays, along a velocity.
    fn carry(&mut self, points: &mut [Self::Field], velocity: &[Self::Field], span: f32);

    /// Adds `vector × field` to the velocity.
    fn lift(&mut self, velocity: &mut [Self::Field], field: &Self::Field, vector: Vec3);
    /// Adds `share × N × ω`, where `N` points to stronger vorticity `ω`.
    fn confine(&mut self, velocity: &mut [Self::Field], share: f32);
    /// Slows gas that enters by an open side by `share` of the `kinetic` energy beside it, at most to a stop.
    fn throttle(&mut self, velocity: &mut [Self::Field], kinetic: &Self::Field, share: f32);
    fn stir(&mut self, velocity: &mut [Self::Field], force_fields: &[ForceField], span: f32);
    /// Returns the fuel that burns in `span` seconds.
    fn burn(&mut self, fuel: &Self::Field, heat: &Self::Field, fire: Fire, span: f32) -> Self::Field;
    /// One sweep toward the `x` with `x − spread × ∇²x = start`: `earlier + weight × (Jacobi(latest) − earlier)`.
    /// It leaves the ghosts unfilled.
    fn diffuse(&mut self, fields: [&Self::Field; 3], spread: f32, weight: f32) -> Self::Field;

    /// Half the square of the speed at the centres.
    fn kinetic(&mut self, velocity: &[Self::Field]) -> Self::Field;
    /// Adds `share × ∇field`, on the faces of open sides too.
    fn slope(&mut self, velocity: &mut [Self::Field], field: &Self::Field, share: f32);
    /// What flows into each cell. It leaves the ghosts unfilled.
    fn convergence(&mut self, flux: &[Self::Field]) -> Self::Field;
    /// Sets the faces that later solves take as closed.
    fn open(&mut self, cuts: &[Cut]);
    /// The pressure that drives `excess` out of each cell, and the iterations, and whether they were enough. An error
    /// counts as small beside the sum of `squares`.
    fn solve(
        &mut self,
        excess: &Self::Field,
        yielding: Yielding,
        limits: (Pressure, f64),
        cancel: &AtomicBool,
    ) -> Result<(Self::Field, u32, bool), Error>;

    /// The flow map that goes nowhere. For each face it has a place, and that place's derivative along the face's axis.
    fn identity(&mut self) -> Vector<Self>;
    /// Moves a map's places along a velocity. A negative `span` goes back.
    fn march(&mut self, map: &mut [Self::Field], velocity: &[Self::Field], span: f32, order: Order);
    /// The covector `Jᵀ source(place)`, as a velocity or as a change.
    fn pull(&mut self, map: &[Self::Field], source: &[Self::Field], kind: fn(usize) -> Kind) -> Vector<Self>;
    /// Subtracts `error`, as far as that leaves each value within the range of its neighbours.
    fn correct(&mut self, velocity: &mut [Self::Field], error: &[Self::Field]);
    /// Takes `plain` where a backward map has left by an open side, or is too stretched to trust.
    fn mend(&mut self, velocity: &mut [Self::Field], map: &[Self::Field], plain: &[Self::Field]);

    /// Puts the time since the last lap down to a stage.
    fn lap(&mut self, stage: Stage, report: &mut Report) {
        report.lap(stage);
    }
}

/// What follows from those.
pub(super) trait Vectors: Kernels + Sized {
    fn copies(&mut self, vector: &[Self::Field]) -> Vector<Self> {
        vector.iter().map(|field| self.copy(field)).collect()
    }

    fn zeros_like(&mut self, vector: &[Self::Field]) -> Vector<Self> {
        vector.iter().map(|_| self.zeros()).collect()
    }

    fn mix_all(&mut self, own: &mut [Self::Field], keep: f32, other: &[Self::Field], share: f32) {
        own.iter_mut().zip(other).for_each(|(own, other)| self.mix(own, keep, other, share));
    }

    fn close_all(&mut self, vector: &mut [Self::Field], kind: fn(usize) -> Kind) {
        vector.iter_mut().enumerate().for_each(|(axis, field)| self.close(field, kind(axis)));
    }

    fn advect_all(
        &mut self,
        vector: &[Self::Field],
        path: [&[Self::Field]; 2],
        span: f32,
        is_corrected: bool,
    ) -> Vector<Self> {
        let advect = |(axis, field)| self.advect((field, Kind::Velocity(axis)), path, span, is_corrected);
        vector.iter().enumerate().map(advect).collect()
    }

    /// By MacCormack's scheme.
    fn transport(&mut self, vector: &[Self::Field], by: &[Self::Field], span: f32) -> Vector<Self> {
        let bend = self.bend(by, span);
        self.advect_all(vector, [by, &bend], span, true)
    }
}

impl<K: Kernels> Vectors for K {}
