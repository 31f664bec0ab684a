//! The description of open water. Directions are in radians round Y from +Z toward +X, and say where waves go.

use std::f32::consts::{FRAC_PI_2, TAU};

use glam::{Vec2, Vec3};

use super::{Fourier, Patch, Swell, ripples};
use crate::coupling::LinkedBody;
use crate::error::{Error, Part};
use crate::geometry::Bounds;
use crate::solver::{CpuOnly, Fluid, Memory, Phase, Solver, Stages, Start, Surroundings};
use crate::versions::{Component, Version};

/// The fewest and the most cells along a side of the ripples' patch.
const MIN_CELLS: u32 = 8;
const MAX_CELLS: u32 = 8192;
/// The fixed-point iterations that solve the dispersion relation for a wavenumber.
const DISPERSION_ITERATIONS: u32 = 24;
/// Heights at two instants, the bed, the damping, and a frame.
const BYTES_PER_CELL: u64 = 22;
/// The heights now and a step before.
const SAVED_BYTES_PER_CELL: u64 = 8;
/// For each sample of a spectrum: its amplitudes, and its tiles at the instants that floating bodies are between.
const BYTES_PER_SAMPLE: u64 = 4;
const FELT_BYTES_PER_SAMPLE: u64 = 58;

/// A wind sea by the JONSWAP spectrum (Hasselmann et al. 1973).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spectrum {
    /// In m/s, and the metres of water that it has blown over.
    pub wind: f32,
    pub fetch: f32,
    pub direction: f32,
    /// The significant height, if it is not to follow from those.
    pub height: Option<f32>,
    /// Mitsuyasu's `s` at the peak: more gives longer crests.
    pub alignment: f32,
    /// The share of its true sideways motion that the water has.
    pub choppiness: f32,
    /// The side of the largest tile, in metres. `None` suits it to the waves.
    pub size: Option<f32>,
    /// Samples along a tile's side, which is a power of two, and how many ever smaller tiles there are.
    pub resolution: u32,
    pub cascades: u32,
    pub seed: u32,
}

impl Default for Spectrum {
    fn default() -> Self {
        Self {
            wind: 8.0,
            fetch: 50_000.0,
            direction: FRAC_PI_2,
            height: None,
            alignment: 10.0,
            choppiness: 1.0,
            size: None,
            resolution: 256,
            cascades: 3,
            seed: 0,
        }
    }
}

/// Octaves of gradient noise, each drifting at the speed of waves of its size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Noise {
    /// Four times the root of its mean square, and the length of its largest bumps.
    pub height: f32,
    pub wavelength: f32,
    pub octaves: u32,
    /// The height of each octave as a share of the one before.
    pub gain: f32,
    /// What the drift is multiplied by.
    pub speed: f32,
    pub seed: u32,
}

impl Default for Noise {
    fn default() -> Self {
        Self { height: 0.03, wavelength: 1.5, octaves: 4, gain: 0.4, speed: 0.5, seed: 0 }
    }
}

/// A sum of trochoidal waves, each shorter and lower than the one before.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gerstner {
    /// From trough to crest, of one wave with the energy of them all.
    pub height: f32,
    /// The length of the first wave.
    pub wavelength: f32,
    pub count: u32,
    pub direction: f32,
    /// The most that a later one turns from that.
    pub spread: f32,
    pub choppiness: f32,
    pub seed: u32,
}

impl Default for Gerstner {
    fn default() -> Self {
        Self {
            height: 0.3,
            wavelength: 8.0,
            count: 6,
            direction: FRAC_PI_2,
            spread: 0.7,
            choppiness: 1.0,
            seed: 0,
        }
    }
}

/// Waves that nothing disturbs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Waves {
    Spectrum(Spectrum),
    Noise(Noise),
    Gerstner(Gerstner),
}

/// A height field that bodies, rain and strokes disturb. Static bodies are its shores and obstacles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ripples {
    /// Along X and Z.
    pub centre: Vec2,
    pub size: Vec2,
    pub cell: f32,
    /// Over the full depth, in m/s. `None` is that of long waves, √(gravity × depth).
    pub speed: Option<f32>,
    /// The rate at which their height dies away, in 1/s.
    pub damping: f32,
    /// Whether the patch's edges send ripples back. Otherwise they soak them up.
    pub reflects: bool,
    /// Drops on a square metre in a second, and the depth of the dent that each makes.
    pub rain: f32,
    pub dent: f32,
    pub seed: u32,
}

impl Ripples {
    pub fn new(size: Vec2, cell: f32) -> Self {
        Self {
            centre: Vec2::ZERO,
            size,
            cell,
            speed: Some(0.6),
            damping: 0.5,
            reflects: false,
            rain: 0.0,
            dent: 0.006,
            seed: 0,
        }
    }

    pub fn patch(&self) -> Patch {
        let cells = (self.size / self.cell).round().as_uvec2();
        Patch { corner: self.centre - 0.5 * self.cell * cells.as_vec2(), cell: self.cell, cells }
    }

    pub fn estimated_bytes(&self) -> u64 {
        self.patch().cells.as_u64vec2().element_product().saturating_mul(BYTES_PER_CELL)
    }

    /// How large a checkpoint is.
    pub fn saved_bytes(&self) -> u64 {
        self.patch().cells.as_u64vec2().element_product().saturating_mul(SAVED_BYTES_PER_CELL)
    }

    /// Refuses a patch that is too coarse, too fine, or that needs more than `budget` bytes.
    pub fn check(&self, budget: u64) -> Result<(), Error> {
        let cells = self.patch().cells;
        let needed = self.estimated_bytes();
        if cells.min_element() < MIN_CELLS || cells.max_element() > MAX_CELLS {
            let why = format!(
                "the patch would be {} × {} cells, and a side must have from {MIN_CELLS} to {MAX_CELLS}",
                cells.x, cells.y
            );
            return Err(Error::Invalid(Part::Fluid, why));
        }
        if needed > budget { Err(Error::OutOfMemory { needed, budget }) } else { Ok(()) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct OpenWater {
    /// The height of calm water, and how far under that the bed is.
    pub level: f32,
    pub depth: f32,
    pub density: f32,
    /// The acceleration that sets the waves' speed.
    pub gravity: f32,
    /// What the drag on bodies is multiplied by.
    pub drag: f32,
    /// They add up, and the ripples add to them.
    pub waves: Vec<Waves>,
    pub ripples: Option<Ripples>,
}

impl Default for OpenWater {
    fn default() -> Self {
        Self {
            level: 0.0,
            depth: 100.0,
            density: 1000.0,
            gravity: 9.81,
            drag: 1.0,
            waves: Vec::new(),
            ripples: None,
        }
    }
}

impl OpenWater {
    /// The most cascades of all spectra together; and the most Gerstner waves and layers of noise together, of which an octave has two.
    pub const MOST_TILES: u32 = Swell::MOST_TILES;
    pub const MOST_TERMS: u32 = Swell::MOST_TERMS;

    /// The dispersion relation, `ω = √(g k tanh(k d))`, in radians a second.
    pub(super) fn frequency(&self, wavenumber: f32) -> f32 {
        (self.gravity * wavenumber * (wavenumber * self.depth).tanh()).sqrt()
    }

    /// The length of the waves that have the most energy.
    pub fn wavelength(&self, waves: &Waves) -> f32 {
        match waves {
            Waves::Spectrum(spectrum) => {
                let squared = spectrum.peak(self.gravity).powi(2);
                let mut wavenumber = 0.0f32;
                for round in 0..DISPERSION_ITERATIONS {
                    let shoaling = if round == 0 { 1.0 } else { (wavenumber * self.depth).tanh() };
                    let next = squared / (self.gravity * shoaling);
                    wavenumber = if round == 0 { next } else { (wavenumber * next).sqrt() };
                }
                TAU / wavenumber
            }
            Waves::Noise(Noise { wavelength, .. }) | Waves::Gerstner(Gerstner { wavelength, .. }) => {
                *wavelength
            }
        }
    }

    /// About how many bytes its spectra need. They are stepped only if bodies feel them.
    pub fn spectrum_bytes(&self, is_felt: bool) -> u64 {
        let samples = |waves: &Waves| match waves {
            Waves::Spectrum(spectrum) => u64::from(spectrum.resolution).pow(2) * u64::from(spectrum.cascades),
            _ => 0,
        };
        self.waves.iter().map(samples).sum::<u64>()
            * if is_felt { FELT_BYTES_PER_SAMPLE } else { BYTES_PER_SAMPLE }
    }
}

impl Fluid for OpenWater {
    fn start(&self, start: &Start) -> Result<Box<dyn Solver>, Error> {
        self.start_with(Box::new(Fourier), Box::<ripples::Cpu>::default(), start)
    }

    fn version(&self) -> Version {
        Component::OpenWater.version()
    }

    fn kernel_version(&self) -> Option<Version> {
        Some(Component::OpenWaterKernels.version())
    }

    fn needs_cpu(&self, _bodies: &[LinkedBody]) -> Option<CpuOnly> {
        None
    }

    fn stages(&self, surroundings: Surroundings) -> Stages {
        super::stages::list(self, surroundings)
    }

    fn phase(&self) -> Phase {
        Phase::Liquid
    }

    /// All that is under calm water.
    fn extent(&self) -> Bounds {
        Bounds::new(Vec3::NEG_INFINITY, Vec3::INFINITY.with_y(self.level))
    }

    fn memory(&self, _added_volume: f64) -> Memory {
        let Some(ripples) = &self.ripples else { return Memory::default() };
        let bytes = ripples.estimated_bytes();
        Memory { at_start: bytes, running: bytes, checkpoint: ripples.saved_bytes() }
    }

    /// Refuses more waves than can be drawn, and what needs more than `budget` bytes.
    fn check(&self, budget: u64) -> Result<(), Error> {
        let mut tiles = 0u32;
        let mut terms = 0u32;
        let invalid = |why: String| Err(Error::Invalid(Part::Fluid, why));
        for waves in &self.waves {
            match waves {
                Waves::Spectrum(spectrum)
                    if !spectrum.resolution.is_power_of_two()
                        || !(64..=1024).contains(&spectrum.resolution) =>
                {
                    return invalid("a spectrum's resolution must be 64, 128, 256, 512 or 1024".into());
                }
                Waves::Spectrum(spectrum) => tiles = tiles.saturating_add(spectrum.cascades),
                Waves::Noise(noise) => terms = terms.saturating_add(noise.octaves.saturating_mul(2)),
                Waves::Gerstner(gerstner) => terms = terms.saturating_add(gerstner.count),
            }
        }
        if tiles > Self::MOST_TILES {
            return invalid(format!(
                "the spectra have {tiles} cascades, and the limit is {}",
                Self::MOST_TILES
            ));
        }
        if terms > Self::MOST_TERMS {
            return invalid(format!(
                "there are {terms} Gerstner waves and half octaves of noise, and the limit is {}",
                Self::MOST_TERMS
            ));
        }
        self.ripples.map_or(Ok(()), |ripples| ripples.check(budget))
    }
}
