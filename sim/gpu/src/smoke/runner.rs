//! Fields on the device, and dispatches over them.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};

use bytemuck::Pod;
use flotsam_sim::Error;
use flotsam_sim::device::smoke::{self, Kind};
use glam::{IVec3, UVec3, Vec3};

use crate::Gpu;
use crate::runtime::{Bindings, Buffer, Launch, Work};

/// No wait is long, and the solves check for a cancellation between them.
static NEVER_CANCELLED: AtomicBool = AtomicBool::new(false);
/// Stands for the centres where a kernel expects the axis of some faces.
pub(super) const CENTRE: u32 = 3;
/// In 32-bit words. Shorter lists share buffers of this length.
const MIN_LIST_LENGTH: usize = 1024;

shared_struct! {
    Lattice in "lattice" {
        cells: IVec3, dimensions: u32,
        strides: UVec3, first: u32,
        low: Vec3, length: u32,
        high: Vec3, _after_high: u32,
    }
}

shared_struct! {
    GhostRules in "fields" { layers: [[i32; 4]; 3], sources: [[i32; 4]; 3], factors: [[f32; 4]; 3], offsets: [[f32; 4]; 3] }
}

/// Buffers that no field has now, with their lengths. A step makes and drops dozens.
type BufferPool = Arc<Mutex<Vec<(usize, Buffer)>>>;

pub(crate) struct Field {
    pub buffer: Buffer,
    pub length: usize,
    pool: BufferPool,
}

impl Drop for Field {
    fn drop(&mut self) {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner).push((self.length, self.buffer.clone()));
    }
}

pub(super) struct Runner {
    pub work: Work,
    pub lattice: smoke::Lattice,
    common: Bindings,
    pool: BufferPool,
    /// It stands in for a buffer that could not be made. Nothing runs after that.
    placeholder: Buffer,
    failure: Option<Error>,
}

impl Runner {
    pub fn new(gpu: &Gpu, lattice: smoke::Lattice) -> Result<Self, Error> {
        let work = Work::new(gpu)?;
        let [low, high] = lattice.open_bounds();
        let described = Lattice {
            cells: lattice.cells,
            dimensions: lattice.dimensions as u32,
            strides: lattice.strides.map(|stride| stride as u32).into(),
            first: lattice.first as u32,
            length: lattice.length as u32,
            low,
            high,
            _after_high: 0,
        };
        let placeholder = work.array("the smoke's fields", 4)?;
        Ok(Self {
            work,
            lattice,
            common: bind![lattice: described],
            pool: BufferPool::default(),
            placeholder,
            failure: None,
        })
    }

    /// Keeps the first failure.
    pub fn note(&mut self, outcome: Result<(), Error>) {
        self.failure = self.failure.take().or(outcome.err());
    }

    pub fn check(&self) -> Result<(), Error> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// With whatever was in its buffer.
    pub fn allocate(&mut self, length: usize) -> Field {
        let mut pool = self.pool.lock().unwrap_or_else(PoisonError::into_inner);
        let spare =
            pool.iter().rposition(|(pooled, _)| *pooled == length).map(|index| pool.swap_remove(index).1);
        drop(pool);
        let made = spare.map_or_else(|| Buffer::untyped(&self.work.gpu, "the smoke's fields", length), Ok);
        self.note(made.as_ref().map(drop).map_err(Error::clone));
        Field { buffer: made.unwrap_or_else(|_| self.placeholder.clone()), length, pool: self.pool.clone() }
    }

    pub fn filled(&mut self, value: f32) -> Field {
        let field = self.allocate(self.lattice.length);
        self.change("fields.fill", &field, bind![value: value]);
        field
    }

    pub fn run(&mut self, kernel: &'static str, items: usize, bindings: Bindings) {
        if self.failure.is_none() {
            self.work.run(
                kernel,
                Launch::items(items),
                &[&bindings, &bind![count: items as u32], &self.common],
            );
        }
    }

    /// Runs a kernel for each value of the field that is its `result`.
    pub fn change(&mut self, kernel: &'static str, field: &Field, bindings: Bindings) {
        self.run(kernel, field.length, [bindings, bind![result: field.buffer]].concat());
    }

    /// A new field from a kernel that writes the box's values, with the ghosts of a `kind`.
    pub fn make(&mut self, kernel: &'static str, kind: Option<Kind>, bindings: Bindings) -> Field {
        let field = self.filled(0.0);
        self.change(kernel, &field, bindings);
        if let Some(kind) = kind {
            self.fill_ghosts(&field, kind);
        }
        field
    }

    pub fn fill_ghosts(&mut self, field: &Field, kind: Kind) {
        let all = [0, 1, 2].map(|axis| self.lattice.ghost_rules(kind, axis));
        let ghost_rules = GhostRules {
            layers: all.map(|rules| rules.map(|rule| rule.layer)),
            sources: all.map(|rules| rules.map(|rule| rule.source)),
            factors: all.map(|rules| rules.map(|rule| rule.factor)),
            offsets: all.map(|rules| rules.map(|rule| rule.offset)),
        };
        self.change("fields.fill_ghosts", field, bind![ghost_rules: ghost_rules]);
    }

    /// A list for the kernels that follow. Its capacity is a power of two, so that few sizes are kept.
    pub fn list<T: Pod>(&mut self, items: &[T]) -> Field {
        let field = self.allocate((size_of_val(items) / 4).next_power_of_two().max(MIN_LIST_LENGTH));
        self.write(&field, items);
        field
    }

    pub fn write<T: Pod>(&mut self, field: &Field, items: &[T]) {
        if self.failure.is_none() {
            self.work.upload(&field.buffer, 0, items);
        }
    }

    /// The first `count` items of a buffer, once all that has been recorded has run.
    pub fn fetch<T: Pod>(&mut self, buffer: &Buffer, count: usize) -> Result<Vec<T>, Error> {
        self.check()?;
        Ok(self.work.wait(&[(buffer, 0..count)], &NEVER_CANCELLED)?.0.items(0))
    }
}

/// A vector field, as the kernels name it.
pub(super) fn vector(fields: &[Field]) -> Bindings {
    bind![along_x: fields[0].buffer, along_y: fields[1].buffer, along_z: fields[fields.len() - 1].buffer]
}
