//! MPH's pressure: `p = λ × the rate of compression + κ × the compression` (Kondo 2021), in the solver's units.

use super::{Method, ParticleLiquid};
use crate::Coupling;
use crate::constants::STANDARD_GRAVITY;
use crate::coupling::LinkedBody;
use crate::emit::Emitter;
use crate::rigid::Motion;

/// Without a bulk modulus, the deepest liquid is compressed by about this share.
const COMPRESSION: f32 = 0.003;
/// In spacings: the least depth that this bulk modulus is chosen for.
const MIN_HEAD: f32 = 10.0;
/// The pressure that tension makes inside a liquid, in tensions over a spacing.
const COHESIVE_PRESSURE: f32 = 3.0;
/// `λ` is at least this many times `κ` times the step. Under 1, the explicit part of the pressure would add energy.
const MIN_BULK_VISCOSITY: f32 = 1.5;
/// Without a bulk viscosity, a load that rests on held liquid has this many times critical damping.
const DAMPING_RATIO: f32 = 16.0;
/// The same where tension holds it. Any less, and it would yield to the pressure of cohesion, which takes a drop's swing.
const CAPILLARY_DAMPING_RATIO: f32 = 2000.0;

#[derive(Clone, Copy)]
pub(super) struct PressureLaw {
    /// `κ`.
    pub stiffness: f32,
    least_viscosity: f32,
}

impl PressureLaw {
    /// `λ`, in a step of `dt`.
    pub fn bulk_viscosity(&self, dt: f32) -> f32 {
        self.least_viscosity.max(MIN_BULK_VISCOSITY * self.stiffness * dt)
    }
}

pub(super) fn is_moved(body: &LinkedBody) -> bool {
    (body.motion, body.link.direction) == (Motion::Dynamic, Coupling::TwoWay) && body.link.strength > 0.0
}

impl ParticleLiquid {
    /// Whether it is stepped by MPH as published. Unless that is asked for, it is so only while no tank, held body or tension
    /// gives it a lasting pressure, under which its particles would lock together and lodge between those of a body.
    pub fn is_published_mph(&self, bodies: &[LinkedBody]) -> bool {
        let holds = |body: &LinkedBody| body.link.is_obstacle() && body.motion != Motion::Dynamic;
        let is_held = self.has_tank || self.is_carried || self.has_tension() || bodies.iter().any(holds);
        self.method != Method::Sph && (self.is_as_published || !is_held)
    }

    /// `None` under SPH. Unless `κ` was given, it bears the deepest liquid with all the free `bodies` on that.
    pub(super) fn pressure_law(&self, bodies: &[LinkedBody], is_capillary: bool) -> Option<PressureLaw> {
        let Method::Mph { bulk_modulus, bulk_viscosity } = self.method else { return None };
        let domain = self.lattice();
        let head = |emitter: &Emitter| {
            let top = emitter.shape.bounds().moved(emitter.pose).intersection(self.tank).max.y;
            let speed = emitter.velocity.length() + emitter.outward_speed(emitter.flow, &domain);
            top - self.tank.min.y + speed * speed / (2.0 * STANDARD_GRAVITY)
        };
        let head = self.fills.iter().chain(&self.inflows).map(head).fold(MIN_HEAD * self.spacing, f32::max);
        let load: f32 = bodies.iter().filter(|body| is_moved(body)).map(|body| body.mass()).sum();
        let floor = self.tank.size().x * self.tank.size().z;
        let column = self.density * head + if self.has_tank || self.is_carried { load / floor } else { 0.0 };
        let pressure = STANDARD_GRAVITY * column + COHESIVE_PRESSURE * self.most_tension() / self.spacing;
        let stiffness = bulk_modulus.unwrap_or(pressure / COMPRESSION);
        // A load that sags by `δ` swings at `√(g / δ)`, and `λ / κ = 2 √(δ / g)` damps it critically.
        let ratio = if is_capillary { CAPILLARY_DAMPING_RATIO } else { DAMPING_RATIO };
        let ratio = if self.is_published_mph(bodies) { 0.0 } else { ratio };
        let damped = 2.0 * ratio * stiffness * (COMPRESSION * head / STANDARD_GRAVITY).sqrt();
        let unit = self.density * self.spacing.powi(2);
        Some(PressureLaw {
            stiffness: stiffness / unit,
            least_viscosity: bulk_viscosity.unwrap_or(damped) / unit,
        })
    }
}
