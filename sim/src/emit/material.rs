//! What a liquid's emitters give off.

use crate::constants::{LEAST_VISCOSITY, STANDARD_GRAVITY};

/// Viscosity is solved for if it spreads momentum over more than this share of a cell's area in `√(cell / g)`.
const NOTICEABLE: f32 = 1e-3;
/// A material that sets thickens by equal factors, so neither end may be under this share of the other.
const LEAST_VISCOSITY_RATIO: f32 = 1e-4;

/// What may differ between the parts of one liquid.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Material {
    /// In Pa·s, when it is emitted.
    pub viscosity: f32,
    /// The viscosity that it ends with, and the seconds that it takes to get there by equal factors.
    pub setting: Option<(f32, f32)>,
    /// In place of the liquid's own.
    pub density: Option<f32>,
    /// In place of the liquid's own. A liquid on a grid has only its own.
    pub surface_tension: Option<f32>,
    /// In °C, when it is emitted.
    pub temperature: f32,
}

impl Default for Material {
    fn default() -> Self {
        Self { viscosity: 0.0, setting: None, density: None, surface_tension: None, temperature: 20.0 }
    }
}

impl Material {
    /// In one liquid.
    pub const MOST: usize = 64;

    /// Its kinematic viscosity in cells² a second when it is fresh and when it has set, and the share of the way that
    /// it goes in a second.
    pub(crate) fn viscosities(&self, density: f32, cell: f32) -> [f32; 3] {
        let (set, seconds) = self.setting.unwrap_or((self.viscosity, f32::INFINITY));
        let [fresh, set] = [self.viscosity, set].map(|viscosity| viscosity / (density * cell * cell));
        let least = (LEAST_VISCOSITY_RATIO * fresh.max(set)).max(LEAST_VISCOSITY);
        [fresh.max(least), set.max(least), seconds.recip()]
    }

    /// Whether it is ever viscous enough to show on cells of this size.
    pub(crate) fn is_viscous(&self, density: f32, cell: f32) -> bool {
        let [fresh, set, _] = self.viscosities(density, cell);
        fresh.max(set) * (cell / STANDARD_GRAVITY).sqrt() > NOTICEABLE
    }
}
