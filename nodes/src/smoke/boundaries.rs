//! The boundary conditions at the sides of a smoke's tank.

use std::sync::Arc;

use flotsam_graph::{Context, Diagnostic};
use flotsam_sim::Fluid;
use flotsam_sim::smoke::{Current, Side, Smoke};
use glam::Vec3;

use super::solver_params::{CURRENTS, WALLS};
use crate::liquid::source::Source;
use crate::liquid::tank::{SIDES, Tank};
use crate::{SinglePrecision, warn_unused};

/// By axis, the low side and the high.
pub fn sides(context: &Context, tank: &Tank, smoke: &Smoke) -> Result<[[Side; 2]; 3], Diagnostic> {
    let wall =
        if context.flag("no_slip") && smoke.viscosity > 0.0 { Side::Stick(Vec3::ZERO) } else { Side::Slip };
    let mut sides = tank.open_sides.map(|ends| ends.map(|is_open| if is_open { Side::Open } else { wall }));
    let axes = if smoke.is_flat() { &["x", "y"][..] } else { &["x", "y", "z"] };
    for word in context.text("periodic").split([',', ' ']).filter(|word| !word.is_empty()) {
        let error = |message: String| Diagnostic::error(message).on_field("periodic");
        let axis = axes.iter().position(|axis| *axis == word);
        let axis = axis.ok_or_else(|| {
            error(format!("{word:?} is not an axis of this tank. They are {}", axes.join(", ")))
        })?;
        if sides[axis].contains(&Side::Open) {
            return Err(error(format!("the tank is open along {word}, so it cannot be periodic too")));
        }
        sides[axis] = [Side::Periodic; 2];
    }
    for moving in context.inputs(WALLS) {
        let side = &mut sides[moving.side / 2][moving.side % 2];
        if *side != wall || moving.side / 2 >= axes.len() {
            let message = format!("the tank has no still wall at {}", SIDES[moving.side]);
            return Err(Diagnostic::error(message).on_field("side").on_node(&moving.node));
        }
        if smoke.viscosity == 0.0 {
            context.warn(
                Diagnostic::warning("it drags nothing while the solver has no `viscosity`")
                    .on_node(&moving.node),
            );
        } else {
            *side = Side::Stick(moving.velocity);
        }
    }
    if tank.sea_level.is_finite() {
        context.warn(Diagnostic::warning("the tank's `sea_depth` has no effect on smoke").on_field("tank"));
    }
    Ok(sides)
}

/// The gas in a tank that a body carries.
pub fn carried(context: &Context, smoke: Smoke) -> Result<Smoke, Diagnostic> {
    if smoke.sides.as_flattened().contains(&Side::Periodic) {
        return Err(
            Diagnostic::error("a carried tank cannot be periodic, since it may turn").on_field("periodic")
        );
    }
    if !context.inputs(WALLS).is_empty() {
        return Err(
            Diagnostic::error("the walls of a carried tank move only with its parent").on_field("walls")
        );
    }
    if smoke.viscosity > 0.0 {
        warn_unused(context, &["no_slip"], "in a carried tank, whose walls are part of a body");
    }
    Ok(smoke.carried())
}

/// A gas with no tank, around the first of its `sources`.
pub fn open_air<'a>(
    context: &Context,
    sources: impl Iterator<Item = &'a Arc<Source>>,
) -> Result<Smoke, Diagnostic> {
    let needs_tank = |what: &str| Diagnostic::error(format!("{what} a tank, and none is wired"));
    let mut centre = None;
    for source in sources {
        if source.level.is_some() {
            return Err(needs_tank("a Fill to Level needs").on_node(&source.node));
        }
        centre.get_or_insert(source.emitter.pose.position);
    }
    if !context.text("periodic").is_empty() {
        return Err(needs_tank("periodic sides need").on_field("periodic"));
    }
    if !context.inputs(WALLS).is_empty() {
        return Err(needs_tank("moving walls need").on_field(WALLS.name));
    }
    for current in context.inputs(CURRENTS) {
        let Current::Ring { centre: of_ring, .. } = *current else {
            return Err(needs_tank("eddies need").on_field(CURRENTS.name));
        };
        centre.get_or_insert(of_ring);
    }
    if context.f32("viscosity") > 0.0 {
        warn_unused(context, &["no_slip"], "without a tank");
    }
    Ok(Smoke::unbounded(centre.unwrap_or_default(), context.f32("cell")))
}
