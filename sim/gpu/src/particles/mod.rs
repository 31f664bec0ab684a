//! SPH's work on pairs of particles, on a device. The lists never leave it. A pressure solve does so for its coarse-grid
//! corrections. In its other iterations only the impulses on bodies and their answer cross.

mod batches;

use std::sync::atomic::AtomicBool;

use bytemuck::Pod;
use flotsam_sim::device::{
    self, Cloud, Fits, Iterate, Kernels, NeighbourSums, PairVector, PressureSystem, ROW_STEPS, Rows,
    SweepResidual,
};
use flotsam_sim::{Error, Report, Stage};
use glam::{IVec3, Vec4};

use self::batches::Batches;
use crate::Gpu;
use crate::blocks::scan::Scan;
use crate::runtime::{Bindings, Buffer, LANES, Launch, Work};

/// No wait is long, and the solves look for a cancellation between them.
static NEVER_CANCELLED: AtomicBool = AtomicBool::new(false);
pub(crate) const PAIR_BYTES: usize = 12;

shared_struct! {
    SmoothingKernel in "search" {
        outer: [f32; 4], outer_slope: [f32; 4],
        radius: f32, inner: f32, reach: f32, is_viscous: u32,
        span: IVec3, _after_span: u32,
    }
}

shared_struct! {
    Row in "sweeps" { inverse_diagonal: f32, source: f32, wall_rate: f32, least: f32, direction: f32 }
}

shared_struct! {
    Fit in "pair_fits" { gradient: [f32; 4], error: [f32; 4], stretch: [f32; 4], shear: [f32; 4] }
}

struct Lists {
    kernel: SmoothingKernel,
    starts: Buffer,
    batches: Batches,
}

pub(crate) struct GpuKernels {
    work: Work,
    scan: Scan,
    count: usize,
    /// The most pairs in one buffer.
    pub batch_pairs: usize,
    /// One for each kind of [`PairVector`].
    lists: [Lists; 3],
    keys: Buffer,
    positions: Buffer,
    sums: Buffer,
    parted: Buffer,
    velocities: Buffer,
    attracted: Buffer,
    fits: Buffer,
    residuals: Buffer,
    results: Buffer,
    gradients: Buffer,
    impulses: Buffer,
    rows: Buffer,
    boundary: Buffer,
    boundary_values: Buffer,
    totals: Buffer,
}

fn send<T: Pod>(work: &mut Work, buffer: &mut Buffer, values: &[T]) -> Result<(), Error> {
    buffer.fit(values.len())?;
    work.upload(buffer, 0, values);
    Ok(())
}

fn fetch<T: Pod>(work: &mut Work, buffer: &Buffer, items: std::ops::Range<usize>) -> Result<Vec<T>, Error> {
    if items.is_empty() {
        Ok(Vec::new())
    } else {
        Ok(work.wait(&[(buffer, items)], &NEVER_CANCELLED)?.0.items(0))
    }
}

/// The first `count` items of two arrays, in one wait.
fn fetch_both<A: Pod, B: Pod>(
    work: &mut Work,
    arrays: [&Buffer; 2],
    count: usize,
) -> Result<(Vec<A>, Vec<B>), Error> {
    if count == 0 {
        return Ok(Default::default());
    }
    let (received, _) = work.wait(&arrays.map(|array| (array, 0..count)), &NEVER_CANCELLED)?;
    Ok((received.items(0), received.items(1)))
}

impl GpuKernels {
    pub fn new(gpu: &Gpu) -> Result<Self, Error> {
        let work = Work::new(gpu)?;
        let array = |stride: usize| work.array("particles", stride);
        let lists = || {
            Ok::<_, Error>(Lists {
                kernel: SmoothingKernel::default(),
                starts: array(4)?,
                batches: Batches::default(),
            })
        };
        Ok(Self {
            scan: Scan::default(),
            count: 0,
            batch_pairs: batches::most_pairs(&gpu.device().limits()),
            lists: [lists()?, lists()?, lists()?],
            keys: array(8)?,
            positions: array(16)?,
            sums: array(size_of::<NeighbourSums>())?,
            parted: array(8)?,
            velocities: array(16)?,
            attracted: array(8)?,
            fits: array(size_of::<Fit>())?,
            residuals: array(4)?,
            results: array(16)?,
            gradients: array(16)?,
            impulses: array(4)?,
            rows: array(size_of::<Row>())?,
            boundary: array(4)?,
            boundary_values: array(4)?,
            totals: array(8)?,
            work,
        })
    }

    fn sum_pairs(
        &mut self,
        kernel: &'static str,
        lists: PairVector,
        more: Bindings,
        out: &mut [Vec4],
    ) -> Result<(), Error> {
        self.run_on_pairs(kernel, lists, more);
        out.copy_from_slice(&fetch(&mut self.work, &self.results, 0..self.count)?);
        Ok(())
    }

    /// Runs a kernel that reads no pairs, for `items`.
    fn run(&mut self, kernel: &'static str, items: usize, lists: PairVector, more: Bindings) {
        let all = self.bindings(lists);
        self.work.run(kernel, Launch::items(items), &[&more, &bind![batch_start: 0u32], &all]);
    }

    /// Runs a kernel for every particle, with its pairs.
    fn run_on_pairs(&mut self, kernel: &'static str, lists: PairVector, more: Bindings) {
        let all = [more, self.bindings(lists)].concat();
        self.lists[lists as usize].batches.run(&mut self.work, kernel, &all);
    }

    /// Every array under its name.
    fn bindings(&self, lists: PairVector) -> Bindings {
        let Lists { starts, kernel: shape, .. } = &self.lists[lists as usize];
        let Self {
            keys,
            positions,
            sums,
            velocities,
            attracted,
            fits,
            residuals,
            results,
            gradients,
            impulses,
            rows,
            boundary,
            boundary_values,
            totals,
            ..
        } = self;
        bind![
            count: self.count as u32, kernel: shape, starts: starts, keys: keys, positions: positions,
            sums: sums, velocities: velocities, attracted: attracted, fits: fits, results: results,
            gradients: gradients, impulses: impulses, rows: rows, boundary: boundary,
            boundary_values: boundary_values, totals: totals, residuals: residuals,
        ]
    }
}

impl Kernels for GpuKernels {
    fn search(
        &mut self,
        rows: &Rows,
        cloud: &Cloud,
        kernel: device::SmoothingKernel,
        vector: PairVector,
        sums: &mut Vec<NeighbourSums>,
    ) -> Result<(), Error> {
        let count = cloud.count();
        let lists = vector as usize;
        self.count = count;
        send(&mut self.work, &mut self.keys, &rows.keys)?;
        send(&mut self.work, &mut self.positions, &cloud.positions)?;
        self.sums.fit(count)?;
        self.results.fit(count)?;
        self.lists[lists].starts.fit(count + 1)?;
        let device::SmoothingKernel { outer, radius, inner, reach, .. } = kernel;
        let far = rows.span(kernel.reach) as i32;
        self.lists[lists].kernel = SmoothingKernel {
            outer,
            outer_slope: kernel.outer_slope(),
            radius,
            inner,
            reach,
            is_viscous: (vector == PairVector::Viscous).into(),
            span: IVec3::new((reach * ROW_STEPS).ceil() as i32, far, if kernel.is_flat { 0 } else { far }),
            _after_span: 0,
        };
        self.run("search.count_neighbours", count, vector, Vec::new());
        self.scan.run(&mut self.work, &self.lists[lists].starts, count)?;
        let starts = fetch(&mut self.work, &self.lists[lists].starts, 0..count + 1)?;
        self.lists[lists].batches.divide(&self.work, &starts, self.batch_pairs)?;
        self.run_on_pairs("search.list_neighbours", vector, Vec::new());
        *sums = fetch(&mut self.work, &self.sums, 0..count)?;
        Ok(())
    }

    fn part(&mut self, lists: PairVector, pairs: &[[u32; 2]]) -> Result<(), Error> {
        if !pairs.is_empty() {
            send(&mut self.work, &mut self.parted, pairs)?;
            self.run_on_pairs(
                "search.part",
                lists,
                bind![parted: self.parted, parted_count: pairs.len() as u32],
            );
        }
        Ok(())
    }

    fn viscous_laplacian(
        &mut self,
        lists: PairVector,
        varies: bool,
        velocities: &[Vec4],
        out: &mut [Vec4],
    ) -> Result<(), Error> {
        send(&mut self.work, &mut self.velocities, velocities)?;
        self.sum_pairs("pair_forces.viscous_laplacian", lists, bind![varies: u32::from(varies)], out)
    }

    /// The last search has told whether the tank is flat.
    fn fit(&mut self, values: &[Vec4], spared: f32, _: bool, fits: &mut Fits) -> Result<(), Error> {
        send(&mut self.work, &mut self.velocities, values)?;
        self.fits.fit(self.count)?;
        self.run_on_pairs("pair_fits.fit", PairVector::Gradient, bind![spared: spared]);
        self.run_on_pairs("pair_fits.noise", PairVector::Gradient, Vec::new());
        let (fitted, noise): (Vec<Fit>, _) =
            fetch_both(&mut self.work, [&self.fits, &self.results], self.count)?;
        let (gradients, errors) =
            fitted.iter().map(|fit| (Vec4::from(fit.gradient), Vec4::from(fit.error))).unzip();
        *fits =
            Fits { gradients, errors, noise, dilatancies: fitted.iter().map(|fit| fit.stretch[3]).collect() };
        Ok(())
    }

    fn cohesion(&mut self, attracted: &[[f32; 2]], out: &mut [Vec4]) -> Result<(), Error> {
        send(&mut self.work, &mut self.attracted, attracted)?;
        self.sum_pairs("pair_forces.cohesion", PairVector::Cohesive, Vec::new(), out)
    }

    fn begin(&mut self, system: &PressureSystem, velocities: &[Vec4], impulses: &[f32]) -> Result<(), Error> {
        let row = |at: usize| Row {
            inverse_diagonal: system.inverse_diagonals[at],
            source: system.sources[at],
            least: system.floors[at],
            ..Row::default()
        };
        send(&mut self.work, &mut self.rows, &(0..self.count).map(row).collect::<Vec<_>>())?;
        self.residuals.fit(self.count)?;
        send(&mut self.work, &mut self.gradients, &system.gradients)?;
        send(&mut self.work, &mut self.boundary, &system.boundary)?;
        send(&mut self.work, &mut self.velocities, velocities)?;
        send(&mut self.work, &mut self.impulses, impulses)?;
        self.boundary_values.fit(system.boundary.len())?;
        self.totals.fit(self.count.div_ceil(LANES))
    }

    fn apply_pressure(
        &mut self,
        PressureSystem { boundary, .. }: &PressureSystem,
        _: &[Vec4],
    ) -> Result<Vec<f32>, Error> {
        self.run_on_pairs("sweeps.apply_pressure", PairVector::Gradient, Vec::new());
        self.run(
            "sweeps.read_boundary",
            boundary.len(),
            PairVector::Gradient,
            bind![boundary_count: boundary.len() as u32],
        );
        fetch(&mut self.work, &self.boundary_values, 0..boundary.len())
    }

    fn sweep(&mut self, system: &PressureSystem, wall_rates: &[f32]) -> Result<SweepResidual, Error> {
        send(&mut self.work, &mut self.boundary_values, wall_rates)?;
        self.run(
            "sweeps.move_walls",
            wall_rates.len(),
            PairVector::Gradient,
            bind![boundary_count: wall_rates.len() as u32],
        );
        self.run_on_pairs("sweeps.sweep", PairVector::Gradient, bind![compliance: system.compliance]);
        Ok(fetch::<SweepResidual>(&mut self.work, &self.totals, 0..self.count.div_ceil(LANES))?
            .into_iter()
            .sum())
    }

    fn advance(&mut self, _: &PressureSystem, momentum: f32) {
        self.run("sweeps.advance", self.count, PairVector::Gradient, bind![momentum: momentum]);
    }

    fn iterate(&mut self) -> Result<Iterate<'_>, Error> {
        let (impulses, residuals) =
            fetch_both(&mut self.work, [&self.impulses, &self.residuals], self.count)?;
        Ok(Iterate { impulses: impulses.into(), residuals: residuals.into() })
    }

    fn restart(&mut self, impulses: &[f32]) -> Result<(), Error> {
        send(&mut self.work, &mut self.impulses, impulses)?;
        self.run("sweeps.forget_directions", self.count, PairVector::Gradient, Vec::new());
        Ok(())
    }

    fn end(&mut self, velocities: &mut Vec<Vec4>, impulses: &mut Vec<f32>) -> Result<(), Error> {
        (*velocities, *impulses) = fetch_both(&mut self.work, [&self.results, &self.impulses], self.count)?;
        Ok(())
    }

    /// Every stage ends with a wait, so the host's clock times it, transfers and all.
    fn lap(&mut self, stage: Stage, report: &mut Report) {
        self.work.spans.clear();
        report.lap(stage);
        if let Some(span) = report.spans.last_mut() {
            span.on_gpu = true;
        }
    }
}
