//! The spectrum's inverse FFTs on a device.

use std::sync::atomic::AtomicBool;

use flotsam_sim::Error;
use flotsam_sim::device::waves::{Cascade, ModePair};
use flotsam_sim::waves::{Tile, Transform};
use glam::Vec4;

use crate::Gpu;
use crate::runtime::{Buffer, Launch, Work};

/// Makes a sea's tiles on the GPU, and reads them back.
pub struct GpuFourier {
    work: Work,
    pairs: Buffer,
    grids: [Buffer; 2],
}

impl GpuFourier {
    pub fn new(gpu: &Gpu) -> Result<Self, Error> {
        let work = Work::new(gpu)?;
        let grid = || work.array("the ocean's tiles", size_of::<Vec4>());
        Ok(Self {
            pairs: work.array("the ocean's waves", size_of::<ModePair>())?,
            grids: [grid()?, grid()?],
            work,
        })
    }

    fn tile(&mut self, cascade: &Cascade, ticks: u32) -> Result<Tile, Error> {
        let Self { work, pairs, grids } = self;
        let side = cascade.side;
        let count = cascade.side.pow(2) as usize;
        pairs.fit(cascade.pairs.len())?;
        grids.iter_mut().try_for_each(|grid| grid.fit(count))?;
        work.upload(pairs, 0, &cascade.pairs);
        let common = bind![
            side: side, count: cascade.pairs.len() as u32, pairs: *pairs, ticks: ticks, lag: cascade.foam_lag,
        ];
        work.run("fourier.clear", Launch::items(count), &[&bind![result: grids[0]], &common]);
        work.run("fourier.evolve", Launch::items(cascade.pairs.len()), &[&bind![result: grids[0]], &common]);
        for (axis, span) in (0..2u32).flat_map(|axis| (0..side.ilog2()).map(move |pass| (axis, 1u32 << pass)))
        {
            work.run(
                "fourier.butterfly",
                Launch::items(count / 2),
                &[&bind![source: grids[0], result: grids[1], axis: axis, span: span], &common],
            );
            grids.swap(0, 1);
        }
        let samples = work.wait(&[(&grids[0], 0..count)], &AtomicBool::new(false))?.0.items(0);
        work.spans.clear();
        Ok(Tile { size: cascade.size, side, samples })
    }
}

impl Transform for GpuFourier {
    fn tiles(&mut self, cascades: &[Cascade], ticks: u32) -> Result<Vec<Tile>, Error> {
        cascades.iter().map(|cascade| self.tile(cascade, ticks)).collect()
    }

    fn is_on_gpu(&self) -> bool {
        true
    }
}
