//! The drag on a body that is too small for its liquid to resolve. Lengths are in cells or spacings, and masses in those
//! of liquid.

use std::f32::consts::PI;

use glam::Vec3;

use super::drift::ADDED_MASS;

/// The velocity that a unit force gives the very faces that it is spread on, at unit viscosity: the grid's
/// Stokeslet, averaged with the quadratic weights on both ends. It varies by 8% with the place in a cell. SPH's spline is
/// about as wide.
const SELF_MOBILITY: f32 = 0.066;
/// How fast that fades with the cell's Reynolds number, by Oseen's correction.
const OSEEN: f32 = 0.35;
/// The Reynolds number at which the drag law is cut off, below a sphere's drag crisis.
const MAX_REYNOLDS: f32 = 1e5;
/// Fixed-point iterations for the slip that the drag is linear about.
const SLIP_ITERATIONS: u32 = 8;
/// Taking off the flow that a body induces leaves at least this share of the drag law's compliance.
const MIN_COMPLIANCE_SHARE: f32 = 0.05;

/// A body, as the sphere of its volume.
pub(crate) struct Sphere {
    pub volume: f32,
    /// Over the liquid's.
    pub density: f32,
    /// The liquid's velocity, less its own.
    pub slip: Vec3,
    /// The liquid's kinematic viscosity.
    pub viscosity: f32,
    /// Whether its reaction drives a viscous flow around it.
    pub is_disturbing: bool,
}

/// A compliance is the slip for a unit impulse.
pub(crate) struct SphereDrag {
    /// By the drag law alone.
    pub free_compliance: f32,
    /// The liquid around it moves with it, so the slip that a solver sees is less than the one that drag goes by.
    pub compliance: f32,
    /// From 1 in creeping flow to 0 where inertia rules.
    pub creeping: f32,
}

impl Sphere {
    /// The impulse for a unit of `speed` over `span`, by Clift and Gauvin's (1970) fit:
    ///
    /// `C_d = 24 / Re × (1 + 0.15 Re^0.687) + 0.42 / (1 + 42500 Re^−1.16)`.
    fn resistance(&self, speed: f32, span: f32) -> f32 {
        let radius = (0.75 * self.volume / PI).cbrt();
        let reynolds = (2.0 * radius * speed / self.viscosity.max(1e-20)).min(MAX_REYNOLDS);
        let viscous = 6.0 * PI * self.viscosity * radius * (1.0 + 0.15 * reynolds.powf(0.687));
        span * (viscous + 0.21 * PI * radius * radius * speed / (1.0 + 42_500.0 * reynolds.powf(-1.16)))
    }

    /// Over `span`, in which `gravity` acts for `dt`. It is linear about the slip that the step would end with in still liquid.
    pub fn drag(&self, gravity: Vec3, dt: f32, span: f32) -> SphereDrag {
        let Self { volume, density, slip, viscosity, is_disturbing } = *self;
        let mass = (density + ADDED_MASS) * volume;
        let momentum = (mass * slip + (1.0 - density) * volume * dt * gravity).length();
        let refine = |speed: f32| (speed * momentum / (mass + self.resistance(speed, span))).sqrt();
        let speed = (0..SLIP_ITERATIONS).fold(momentum / mass, |speed, _| refine(speed));
        let free_compliance = self.resistance(speed, span).max(1e-20).recip();
        let creeping =
            if is_disturbing && viscosity > 0.0 { viscosity / (viscosity + OSEEN * speed) } else { 0.0 };
        let self_induced = SELF_MOBILITY * creeping / (span * viscosity.max(1e-20));
        let compliance = (free_compliance - self_induced).max(MIN_COMPLIANCE_SHARE * free_compliance);
        SphereDrag { free_compliance, compliance, creeping }
    }
}
