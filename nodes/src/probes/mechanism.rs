use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, ParamSpec, Phase, Placement, Stage};
use flotsam_sim::Frame;
use flotsam_sim::rigid::Mobility;

use super::probe;
use crate::bodies::Bodies;
use crate::inputs;
use crate::simulation::Setup;

#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Freedoms,
    Redundant,
}

const QUANTITY: Choice<Measure> =
    Choice::new("quantity", &[("freedoms", Measure::Freedoms), ("redundant", Measure::Redundant)]);

pub fn descriptor() -> Descriptor {
    let help = "The ways that it can still move, or the constraints that only repeat others. Limits, \
        springs and motors do not count.";
    probe(
        "mechanism",
        "Mechanism",
        run,
        "Counts the degrees of freedom that joints leave, and warns of an over-constrained mechanism.",
    )
    .input(inputs::BODIES, "Any of the mechanism's bodies. With none, all bodies that have a joint count.")
    .param(ParamSpec::choice(QUANTITY, help))
    .planner(plan)
}

fn mobility(context: &Context, setup: &Setup, frame: Option<&Frame>) -> Result<Mobility, Diagnostic> {
    let wired = Bodies::wired(context, inputs::BODIES);
    let bodies = match wired.is_empty() {
        true => Ok(setup
            .scene
            .joints
            .iter()
            .flat_map(|joint| joint.first.into_iter().chain([joint.second]))
            .collect()),
        false => wired.iter().map(|body| setup.place_of(&body.id)).collect::<Result<Vec<_>, _>>(),
    };
    Ok(Mobility::of(&setup.scene.assembly(), &bodies.map_err(|error| error.on_field("bodies"))?, frame))
}

fn plan(context: &Context) -> Result<Stage, Diagnostic> {
    let setup = context.outline(inputs::FRAMES);
    if let Mobility { redundant: redundant @ 1.., freedoms, .. } = mobility(context, &setup, None)? {
        context.warn(Diagnostic::warning(format!(
            "the mechanism is over-constrained: {redundant} of its constraints repeat others, and \
             {freedoms} degrees of freedom are left. It jams unless its joints line up exactly. Make a \
             hinge in the loop a ball joint"
        )));
    }
    Ok(Stage::new("mechanism", context.name(), Phase::Frame, Placement::without_kernel())
        .reading(&setup.node)
        .writing(context.name(), 0))
}

fn run(context: &Context) -> Result<f64, Diagnostic> {
    let simulated = context.input(inputs::FRAMES);
    let mobility = mobility(context, &simulated.setup, Some(&simulated.frame))?;
    let count = match context.choice(QUANTITY) {
        Measure::Freedoms => mobility.freedoms,
        Measure::Redundant => mobility.redundant,
    };
    Ok(count as f64)
}
