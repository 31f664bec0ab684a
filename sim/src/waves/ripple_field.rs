//! The patch of ripples in a run: bodies, strokes and rain disturb it, and then it is stepped.

use std::sync::atomic::AtomicBool;

use glam::Vec2;

use super::ripples::{Basin, CFL, CellHeight, Kernels, VerletStep};
use super::{OpenWater, Patch, Ripples, bed, wake};
use crate::coupling::LinkedBody;
use crate::error::{Error, Part, check_cancel};

/// The most steps of the ripples in one step of the bodies.
const MAX_SUBSTEPS: u32 = 100_000;

pub(super) struct RippleField {
    settings: Ripples,
    pub basin: Basin,
    /// For each cell, how far the top of whatever covers it is above calm water. Rain lands where that is 0.
    cover: Vec<f32>,
    /// The speed of the fastest ripples, in cells a second.
    top_speed: f32,
    pub kernels: Box<dyn Kernels>,
}

/// The ripples' present heights.
#[derive(Clone, Copy)]
pub(super) struct Heights<'a> {
    pub patch: Patch,
    pub values: &'a [f32],
}

impl Heights<'_> {
    /// At a place along X and Z.
    pub fn at(&self, place: Vec2) -> f32 {
        self.patch.sample(place, |cell| self.values[cell])
    }
}

impl RippleField {
    /// Calm water among the static `bodies`.
    pub fn new(
        water: &OpenWater,
        settings: Ripples,
        bodies: &[LinkedBody],
        mut kernels: Box<dyn Kernels>,
    ) -> Result<Self, Error> {
        let (basin, tops) = bed::rasterise(water, &settings, bodies);
        kernels.load(&basin, [(); 2].map(|()| vec![0.0; basin.patch.count()]))?;
        let cover = tops.into_iter().map(|top| top - water.level).collect();
        let top_speed = basin.stiffness.iter().fold(0.0, |most, square| square.max(most)).sqrt();
        Ok(Self { settings, basin, cover, top_speed, kernels })
    }

    pub fn heights(&mut self) -> Result<Heights<'_>, Error> {
        Ok(Heights { patch: self.basin.patch, values: self.kernels.heights(0)? })
    }

    /// Adds the `rises`, and the rain that lands after the time `from` and up to `to`.
    pub fn disturb(&mut self, mut rises: Vec<CellHeight>, from: f64, to: f64) -> Result<(), Error> {
        for drop in self.settings.drops(from, to) {
            if self.basin.patch.sample(drop.place, |cell| self.cover[cell]) <= 0.0 {
                rises.extend(self.settings.splash(&drop));
            }
        }
        rises.retain(|rise| self.basin.stiffness[rise.cell as usize] > 0.0);
        self.kernels.raise(&wake::merged(rises))
    }

    /// Steps by `dt`, in as many parts as the CFL limit needs. `last_dt` is the length of the last such part.
    pub fn advance(&mut self, dt: f32, last_dt: &mut Option<f32>, cancel: &AtomicBool) -> Result<(), Error> {
        let substeps = (dt * self.top_speed / CFL).ceil().max(1.0);
        if substeps > MAX_SUBSTEPS as f32 {
            let why = "the ripples would cross too many cells in a step. Use a larger cell, or a lower speed";
            return Err(Error::Invalid(Part::Fluid, why.into()));
        }
        let dt = dt / substeps;
        for _ in 0..substeps as u32 {
            check_cancel(cancel)?;
            let ratio = dt / last_dt.replace(dt).unwrap_or(dt);
            self.kernels.step(&self.basin, VerletStep { dt, ratio });
        }
        Ok(())
    }
}
