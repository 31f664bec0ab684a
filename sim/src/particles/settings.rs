//! What a liquid of particles has besides its [`Liquid`].

use std::sync::Arc;

use crate::geometry::{Bounds, Pose, Shape};
use crate::liquid::Liquid;

/// The particles twice over while they are sorted, the solves' arrays and a frame.
const BYTES_PER_PARTICLE: f64 = 480.0;
/// Of a neighbour in a list.
const BYTES_PER_PAIR: f64 = 4.5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// Divergence-free smoothed particle hydrodynamics (Bender and Koschier 2017).
    Sph,
    /// Moving particle hydrodynamics (Kondo 2021). They are in Pa and in Pa·s; `None` picks one to suit the scene.
    Mph { bulk_modulus: Option<f32>, bulk_viscosity: Option<f32> },
}

/// What a [`Change`] does. Temperatures are in °C.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Process {
    /// Liquid at or below the state's temperature becomes solid, and swells by this share of its volume.
    Freeze { swelling: f32 },
    /// Solid at or above it becomes liquid.
    Melt,
    /// Closes the gap to it at this rate, in 1/s. With no region, it reaches only what the air does.
    Heat { rate: f32 },
}

/// Something that freezes, melts or heats the particles.
#[derive(Clone)]
pub struct Change {
    pub process: Process,
    /// `None` is everywhere.
    pub region: Option<Arc<Shape>>,
    pub start: ChangeState,
}

impl Change {
    /// Active, and at any temperature.
    pub fn new(process: Process, region: Option<(Arc<Shape>, Pose)>) -> Self {
        let (region, pose) = region.unzip();
        let start = ChangeState { pose: pose.unwrap_or(Pose::IDENTITY), is_active: true, temperature: None };
        Self { process, region, start }
    }
}

/// A change at one instant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ChangeState {
    /// Of its region.
    pub pose: Pose,
    pub is_active: bool,
    pub temperature: Option<f32>,
}

#[derive(Clone)]
pub struct Settings {
    pub method: Method,
    /// Without a tank the liquid goes anywhere, and [`Liquid::tank`] only bounds its fills.
    pub has_tank: bool,
    /// In seconds. Gravity, pressure and speed may shorten a step further.
    pub longest_step: Option<f32>,
    /// A viscosity that calms the particles' noise and does not cling to walls, in units of
    /// `√(9.81 spacing³ + spacing × tension / density)`.
    pub damping: f32,
    /// Whether particles reach three spacings, with four times the neighbours, so that weak forces move them too. In a
    /// flat tank they always do.
    pub is_wide: bool,
    pub most_iterations: u32,
    /// In radians, where the surface meets a wall: 0 wets it fully.
    pub contact_angle: f32,
    /// Of heat, in m²/s.
    pub diffusivity: f32,
    pub changes: Vec<Change>,
}

impl Liquid {
    /// A liquid as dense as water, of particles `spacing` metres apart. Its `cell` is two spacings, and its
    /// `tolerance` is the mean error of density.
    pub fn of_particles(tank: Bounds, spacing: f32, method: Method) -> Self {
        let settings = Settings {
            method,
            has_tank: true,
            longest_step: None,
            damping: 0.05,
            is_wide: false,
            most_iterations: 100,
            contact_angle: std::f32::consts::FRAC_PI_2,
            diffusivity: 1.4e-7,
            changes: Vec::new(),
        };
        Self { particles: Some(settings), cfl: 0.2, max_substeps: 2000, ..Self::new(tank, 2.0 * spacing) }
    }

    /// Between particles at rest, in metres.
    pub fn spacing(&self) -> f32 {
        0.5 * self.cell
    }

    /// The cell, in metres, that thin walls are made watertight for. They become 1.75 times as thick.
    pub fn barrier_cell(&self) -> f32 {
        if self.particles.is_some() {
            super::walls::barrier_cell(self.is_wide()) * self.spacing()
        } else {
            self.cell
        }
    }

    pub(crate) fn is_wide(&self) -> bool {
        self.particles.as_ref().is_some_and(|settings| settings.is_wide || self.is_flat())
    }

    /// About how many neighbours a particle has for pressure, and for viscosity.
    #[doc(hidden)]
    pub fn neighbours(&self) -> [f64; 2] {
        let own = if self.is_wide() && !self.is_flat() { 100.0 } else { 32.0 };
        let links = if self.bulk_modulus().is_some() && !self.is_flat() { 180.0 } else { own };
        [own, links * f64::from(self.is_viscous())]
    }

    /// For a liquid of particles.
    pub(crate) fn bytes_per_particle(&self) -> f64 {
        BYTES_PER_PARTICLE + BYTES_PER_PAIR * self.neighbours().iter().sum::<f64>()
    }

    /// Whether a tank holds it.
    pub fn has_tank(&self) -> bool {
        self.particles.as_ref().is_none_or(|settings| settings.has_tank)
    }
}
