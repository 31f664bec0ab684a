//! The ripples' steps on a device.

use std::sync::atomic::AtomicBool;

use flotsam_sim::Error;
use flotsam_sim::device::waves::{Basin, Kernels, VerletStep};
use flotsam_sim::waves::CellHeight;

use crate::Gpu;
use crate::runtime::{Buffer, Launch, Work};

struct Fetched {
    age: usize,
    heights: Vec<f32>,
}

pub(crate) struct GpuRipples {
    work: Work,
    /// Of now, and of a step ago.
    heights: [Buffer; 2],
    stiffness: Buffer,
    damping: Buffer,
    rises: Buffer,
    count: usize,
    /// The heights of one age, while they are still those of the device.
    fetched: Option<Fetched>,
}

impl GpuRipples {
    pub fn new(gpu: &Gpu) -> Result<Self, Error> {
        let work = Work::new(gpu)?;
        let field = || work.array("the ripples", 4);
        let rises = work.array("what disturbs the ripples", size_of::<CellHeight>())?;
        Ok(Self {
            heights: [field()?, field()?],
            stiffness: field()?,
            damping: field()?,
            rises,
            count: 0,
            fetched: None,
            work,
        })
    }
}

impl Kernels for GpuRipples {
    fn load(&mut self, basin: &Basin, [now, before]: [Vec<f32>; 2]) -> Result<(), Error> {
        self.count = now.len();
        self.fetched = None;
        let buffers = self.heights.iter_mut().chain([&mut self.stiffness, &mut self.damping]);
        for (buffer, values) in buffers.zip([&now, &before, &basin.stiffness, &basin.damping]) {
            buffer.fit(values.len())?;
            self.work.upload(buffer, 0, values);
        }
        self.work.flush()
    }

    fn raise(&mut self, cells: &[CellHeight]) -> Result<(), Error> {
        if !cells.is_empty() {
            self.rises.fit(cells.len())?;
            self.work.upload(&self.rises, 0, cells);
            for heights in &self.heights {
                self.work.run(
                    "ripples.raise",
                    Launch::items(cells.len()),
                    &[&bind![rises: self.rises, result: *heights, count: cells.len() as u32]],
                );
            }
            self.fetched = None;
        }
        Ok(())
    }

    fn step(&mut self, basin: &Basin, VerletStep { dt, ratio }: VerletStep) {
        let heights = bind![now: self.heights[0], result: self.heights[1]];
        let fields = bind![stiffness: self.stiffness, damping: self.damping];
        let numbers = bind![count: self.count as u32, width: basin.patch.cells.x, dt: dt, ratio: ratio];
        self.work.run("ripples.verlet", Launch::items(self.count), &[&heights, &fields, &numbers]);
        self.heights.swap(0, 1);
        self.fetched = None;
    }

    fn heights(&mut self, age: usize) -> Result<&[f32], Error> {
        let heights = match self.fetched.take().filter(|fetched| fetched.age == age) {
            Some(fetched) => fetched.heights,
            None => {
                self.work.wait(&[(&self.heights[age], 0..self.count)], &AtomicBool::new(false))?.0.items(0)
            }
        };
        self.work.spans.clear();
        Ok(&self.fetched.insert(Fetched { age, heights }).heights)
    }
}
