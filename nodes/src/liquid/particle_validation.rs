//! What will go wrong between bodies and a liquid of particles, as far as that shows before the run.

use std::ops::Range;

use flotsam_sim::particles::{Method, ParticleLiquid};
use flotsam_sim::rigid::Motion;
use flotsam_sim::{Coupling, CouplingMethod, LinkedBody};

use super::validation::rounded;

/// Over the liquid's density: a body that is any denser swells visibly when it becomes particles.
const DENSEST_MELTING_BODY: f32 = 1.1;
/// In spacings: a body in this range of sizes is no speck, and has too few particles around it for a smooth force.
const ROUGH_SIZES: Range<f32> = 1.5..2.0;
/// The spacing that a warning suggests, as a share of the body's size.
const SUGGESTED_SPACING: f32 = 0.25;

fn is_solved(body: &LinkedBody) -> bool {
    body.motion == Motion::Dynamic && body.link.direction == Coupling::TwoWay
}

pub fn of_size(body: &LinkedBody, liquid: &ParticleLiquid) -> Option<String> {
    let across = body.shape.bounds().size().max_element();
    if body.link.melts_from.is_some() && body.density > DENSEST_MELTING_BODY * liquid.density {
        let message = "it is denser than the liquid that it melts into, so it will swell at once when it \
            starts to melt";
        return Some(message.into());
    }
    (is_solved(body) && ROUGH_SIZES.contains(&(across / liquid.spacing))).then(|| {
        format!(
            "it is about as small as a particle, so its buoyancy and drag will be rough. Use a `spacing` of \
             {} m, or couple it by `fluid_moves_bodies`",
            rounded(SUGGESTED_SPACING * across)
        )
    })
}

pub fn of_method(body: &LinkedBody, liquid: &ParticleLiquid) -> Option<String> {
    let is_light =
        body.density < CouplingMethod::Partitioned.least_density() * body.link.strength * liquid.density;
    let is_mph = liquid.method != Method::Sph;
    let message = match (is_mph, body.link.method) {
        _ if body.link.seals => {
            "`seal` has no effect on particles, which pass no gap under about a spacing wide"
        }
        _ if !is_solved(body) => return None,
        (true, CouplingMethod::Monolithic) => return None,
        (true, _) => "its coupling method has no effect: MPH has one of its own",
        (false, CouplingMethod::Iterated | CouplingMethod::RigidFluid | CouplingMethod::TakahashiLin) => {
            "SPH does not have its coupling method, so `interlinked` is used"
        }
        (false, CouplingMethod::Partitioned) if is_light => {
            "it may shake or fly off: this coupling method needs it at least half as dense as the liquid. \
             Use `interlinked`"
        }
        _ => return None,
    };
    Some(message.into())
}
