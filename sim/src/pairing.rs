//! Which fluids can share a scene, and how they share its memory.

use crate::scene::Scene;
use crate::solver::{Fluid, Phase};
use flotsam_core::SolverId;

/// Two fluids that cannot be in one scene.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Conflict {
    pub fluids: [SolverId; 2],
    /// With what to do about it.
    pub reason: &'static str,
}

/// Tanks that overlap by less than this many metres only touch.
const TOUCHING: f32 = 1e-4;

fn is_endless(fluid: &dyn Fluid) -> bool {
    !fluid.extent().max.is_finite()
}

fn has_tank(fluid: &dyn Fluid) -> bool {
    fluid.enclosure().is_some() || fluid.carried_tank().is_some()
}

fn reason_against(first: &dyn Fluid, second: &dyn Fluid, is_kept_apart: bool) -> Option<&'static str> {
    if first.is_flat() != second.is_flat() {
        return Some(
            "one is flat and the other is not, and bodies cannot be both. Make both tanks flat, or neither",
        );
    }
    let shared = first.extent().intersection(second.extent());
    let overlap = !is_kept_apart && (shared.max - shared.min).min_element() > TOUCHING;
    match (first.phase(), second.phase()) {
        (Phase::Liquid, Phase::Liquid) if overlap && (is_endless(first) || is_endless(second)) => Some(
            "open water has no edge, so two liquid solvers would pass through each other. Lift the other's tank out \
             of it, carry that tank inside a floating parent, or give each a Simulate node",
        ),
        (Phase::Liquid, Phase::Liquid) if overlap => Some(
            "they can reach the same space, where two liquid solvers would pass through each other. Give them tanks \
             that lie apart, or use one solver with several materials",
        ),
        (Phase::Liquid, Phase::Gas) | (Phase::Gas, Phase::Liquid)
            if !has_tank(first)
                && !has_tank(second)
                && first.field_request().or(second.field_request()).is_some() =>
        {
            Some(
                "neither has a tank, so there is no end to the space in which they may meet. Give one of them a tank",
            )
        }
        (Phase::Gas, Phase::Gas) if overlap => Some(
            "their tanks overlap, where two gases would pass through each other. Give them tanks that lie apart, or \
             use one solver with several materials",
        ),
        _ => None,
    }
}

impl Scene {
    /// The first pair of its fluids that cannot work together.
    pub fn conflict(&self) -> Option<Conflict> {
        self.each_fluid().find_map(|(second_id, second)| {
            self.each_fluid().take(second_id.0).find_map(|(first_id, first)| {
                let is_kept_apart = self.is_aboard(first_id) != self.is_aboard(second_id);
                Some(Conflict {
                    fluids: [first_id, second_id],
                    reason: reason_against(first, second, is_kept_apart)?,
                })
            })
        })
    }

    /// The bytes that one fluid may take: its own need at the start, and an equal part of what all leave spare.
    pub(crate) fn budget_of(&self, id: SolverId) -> u64 {
        let need = |fluid: &dyn Fluid| fluid.memory(0.0).at_start;
        let others = self.each_fluid().filter(|(other, _)| *other != id).map(|(_, fluid)| need(fluid));
        let left = others.fold(self.memory_budget, u64::saturating_sub);
        let at_start = need(&*self.fluids[id.0]).min(left);
        at_start + (left - at_start) / self.fluids.len() as u64
    }
}
