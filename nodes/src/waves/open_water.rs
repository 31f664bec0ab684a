use std::sync::Arc;

use flotsam_graph::{Context, Descriptor, Diagnostic, Gizmo, ManyInput, Operation, ParamSpec};
use flotsam_sim::waves::{OpenWater, Sea, Waves};
use flotsam_sim::{Effect, Fluid};
use glam::Vec3;

use super::{CATEGORY, Kind, Layer};
use crate::forces::Force;
use crate::graphics::diagnose;
use crate::simulation::Medium;
use crate::{SinglePrecision, costs, ports};

const WAVES: ManyInput<Layer> = ports::WAVES.many("waves");

/// Real waves break before their significant height is this share of their length.
const STEEPEST: f32 = 0.11;
/// Scales a Gerstner wave's height for that limit, since a regular wave breaks only at a seventh of its
/// length.
const GERSTNER_HEIGHT_SCALE: f32 = 0.77;
/// In m/s². With less gravity than this, the waves keep their default, since they need some to move.
const LEAST_GRAVITY: f32 = 1e-6;
/// The sideways part of gravity, over its downward part, that gets no warning.
const MOST_GRAVITY_TILT: f32 = 0.01;

pub fn descriptor() -> Descriptor {
    let help = "A surface that reaches the horizon. It floats bodies of any size in no time, but cannot \
        splash or pour.";
    Descriptor::new("open_water", "Open Water", CATEGORY, Operation::once(run, "fluid", ports::FLUID), help)
        .input(WAVES, "The waves add up. Bodies leave wakes and rings only in a Ripple Solver's patch.")
        .param(
            ParamSpec::number("level", 0.0, "m", "The height of calm water.")
                .range(-1e5, 1e5)
                .gizmo(Gizmo::Level),
        )
        .param(
            ParamSpec::number("depth", 100.0, "m", "Waves are slower and shorter in shallow water.")
                .range(0.001, 1e5),
        )
        .param(ParamSpec::number("density", 1000.0, "kg/m³", "Sea water is 1025.").range(0.1, 1e5).live())
        .param(ParamSpec::number("drag", 1.0, "", "Multiplies the drag on bodies.").range(0.0, 100.0).live())
        .param(ParamSpec::device())
}

fn run(context: &Context) -> Result<Medium, Diagnostic> {
    let mut water = OpenWater {
        level: context.f32("level"),
        depth: context.f32("depth"),
        density: context.f32("density"),
        drag: context.f32("drag"),
        ..OpenWater::default()
    };
    let mut nodes = Vec::new();
    for layer in context.inputs(WAVES) {
        match layer.kind {
            Kind::Swell(waves) => {
                water.waves.push(waves);
                nodes.push(layer.node.clone());
            }
            Kind::Ripples(_) if water.ripples.is_some() => {
                return Err(Diagnostic::error(format!(
                    "`{}` is a second ripple solver, and there can be only one",
                    layer.node
                ))
                .on_field("waves"));
            }
            Kind::Ripples(ripples) => water.ripples = Some(ripples),
        }
    }
    water.check(context.memory_budget).map_err(|error| diagnose(&error).on_field("waves"))?;
    let placement = context.place(costs::waves(&water))?;
    Ok(Medium { placement, wave_nodes: nodes, ..Medium::new(context, water) })
}

/// The waves of an open water under the `gravity` of the first frame. It warns of what will go wrong with
/// them.
pub fn under_gravity(
    context: &Context,
    medium: &Medium,
    gravity: Vec3,
    forces: &[Arc<Force>],
) -> Result<Sea, Diagnostic> {
    let mut water = medium.downcast::<OpenWater>().expect("it is open water").clone();
    let warn = |node: &str, message: &str| context.warn(Diagnostic::warning(message).on_node(node));
    if gravity.y < -LEAST_GRAVITY {
        water.gravity = -gravity.y;
    }
    if gravity.with_y(0.0).length() > -MOST_GRAVITY_TILT * gravity.y {
        warn(&medium.node, "open water stays level, though gravity does not point straight down");
    }
    for force in forces {
        let Some(field) = force.field().map(|field| &field.force).filter(|force| force.moves_fluids) else {
            continue;
        };
        match (field.effect == Effect::Paddle, water.ripples) {
            (true, None) => warn(&force.node, "a stroke stirs open water only in a ripple solver's patch"),
            (false, _) if !field.moves_bodies => {
                warn(&force.node, "this has no effect: only a stroke moves open water")
            }
            _ => {}
        }
    }
    let sea = Sea::new(water.clone()).map_err(|error| diagnose(&error).on_node(&medium.node))?;
    for (waves, node) in water.waves.iter().zip(&medium.wave_nodes) {
        let length = water.wavelength(waves);
        let height = match waves {
            Waves::Spectrum(spectrum) => spectrum.height,
            Waves::Gerstner(gerstner) => Some(GERSTNER_HEIGHT_SCALE * gerstner.height),
            _ => None,
        };
        let size = if let Waves::Spectrum(spectrum) = waves { spectrum.size } else { None };
        if height.is_some_and(|height| height > STEEPEST * length) {
            warn(
                node,
                &format!(
                    "real waves {length:.3} m long would break before they were this high. Lower them, \
                         or lengthen them"
                ),
            );
        }
        if size.is_some_and(|size| size < 2.0 * length) {
            warn(
                node,
                &format!(
                    "the main waves are {length:.3} m long, and do not fit its `size`. Make that \
                         larger, or 0"
                ),
            );
        }
    }
    Ok(sea)
}
