//! A step's forces, as the kernel reads them.

use flotsam_sim::device::{self, Obstacle};
use flotsam_sim::rigid::Motion;
use flotsam_sim::{Effect, Error, ForceState};
use glam::Vec3;

use super::solids::Solids;
use crate::runtime::Work;

shared_struct! {
    ForceField in "force_fields" {
        centre: Vec3, strength: f32,
        vector: Vec3, radius: f32,
        effect: u32, mask: u32, gain: f32, _after_gain: u32,
    }
}

/// Lists the force fields for the kernels, and places their masks as the `solids`.
pub(crate) fn describe(
    work: &mut Work,
    solids: &mut Solids,
    force_fields: &[device::ForceField],
) -> Result<Vec<ForceField>, Error> {
    let mut list = Vec::new();
    let mut masks = Vec::new();
    for device::ForceField { effect, state: ForceState { strength, centre, vector, radius, .. }, mask } in
        force_fields.iter().cloned()
    {
        let effect = match effect {
            Effect::Wind => 0,
            Effect::Vortex => 1,
            Effect::Turbulence { .. } => 2,
            Effect::Drag => 3,
            Effect::Attractor => 4,
            Effect::Paddle => 5,
        };
        let (number, gain) = mask.as_ref().map_or((u32::MAX, 0.0), |(_, gain)| (masks.len() as u32, *gain));
        masks.extend(mask.map(|(solid, _)| Obstacle::at_rest(0, Motion::Static, solid)));
        list.push(ForceField {
            centre,
            strength,
            vector,
            radius,
            effect,
            mask: number,
            gain,
            _after_gain: 0,
        });
    }
    solids.place(work, &[], &masks)?;
    Ok(list)
}
