//! Which of a simulation's fluids a node reads, and the plan for reading it.

use flotsam_graph::{Context, Diagnostic, Phase, Placement, Stage};

use super::{FluidFrame, FluidSetup, Matter, Setup, Simulated};
use crate::inputs;

pub const FLUID_HELP: &str =
    "Which of the simulation's fluids. Without one, the only fluid that this node can read.";

/// The fluid that is wired to `fluid`, if any is.
pub fn wired<'a>(context: &Context, setup: &'a Setup) -> Result<Option<&'a FluidSetup>, Diagnostic> {
    let Some(medium) = context.optional(inputs::FLUID) else { return Ok(None) };
    match setup.fluids.iter().find(|fluid| fluid.medium.node == medium.node) {
        Some(fluid) => Ok(Some(fluid)),
        None => {
            let message = format!("`{}` is not wired into `{}`", medium.node, setup.node);
            Err(Diagnostic::error(message).on_field("fluid"))
        }
    }
}

/// The error for a `fluid` input that is not wired, where these nodes' fluids would each do.
pub fn several<'a>(simulation: &str, nodes: impl Iterator<Item = &'a str>) -> Diagnostic {
    let mut names: Vec<String> = nodes.map(|node| format!("`{node}`")).collect();
    let last = names.pop().unwrap_or_default();
    let message = format!(
        "`{simulation}` has several fluids to choose from: {} and {last}. Wire one to `fluid`",
        names.join(", ")
    );
    Diagnostic::error(message).on_field("fluid")
}

/// The fluid that a node is to read. The inner error says that the simulation has nothing that it can read.
fn choose<'a>(
    context: &Context,
    setup: &'a Setup,
    any_of: &[Matter],
) -> Result<Result<&'a FluidSetup, Diagnostic>, Diagnostic> {
    let is_readable =
        |fluid: &&FluidSetup| fluid.medium.matter().is_some_and(|matter| any_of.contains(&matter));
    let needed = any_of[0].name();
    if let Some(fluid) = wired(context, setup)? {
        let unreadable =
            || Diagnostic::error(format!("`{}` simulates no {needed}", fluid.medium.node)).on_field("fluid");
        return Ok(Some(fluid).filter(is_readable).ok_or_else(unreadable));
    }
    match setup.fluids.iter().filter(is_readable).collect::<Vec<_>>()[..] {
        [] => {
            Ok(Err(Diagnostic::error(format!("`{}` simulates no {needed}", setup.node)).on_field("frames")))
        }
        [only] => Ok(Ok(only)),
        ref all => Err(several(&setup.node, all.iter().map(|fluid| &*fluid.medium.node))),
    }
}

/// For a planner: the fluid that the node will read. If there is none, that is only a warning until the
/// node's result is asked for, so a project may switch between fluids and keep the probes of each.
pub fn planned<'a>(
    context: &Context,
    setup: &'a Setup,
    any_of: &[Matter],
) -> Result<Option<&'a FluidSetup>, Diagnostic> {
    Ok(match choose(context, setup, any_of)? {
        Ok(fluid) => Some(fluid),
        Err(lack) => {
            context.warn(Diagnostic::warning(lack.message()).on_field(lack.field().unwrap_or("frames")));
            None
        }
    })
}

/// For a run: the fluid that the node reads.
pub fn chosen<'a>(
    context: &Context,
    simulated: &'a Simulated,
    any_of: &[Matter],
) -> Result<FluidFrame<'a>, Diagnostic> {
    Ok(FluidFrame { simulated, setup: choose(context, &simulated.setup, any_of)?? })
}

/// The stage of a node that reads the bodies and these fluids.
pub fn stage<'a>(
    context: &Context,
    name: &str,
    placement: Placement,
    fluids: impl IntoIterator<Item = &'a FluidSetup>,
) -> Stage {
    let stage = Stage::new(name, context.name(), Phase::Frame, placement)
        .reading(&context.outline(inputs::FRAMES).node);
    fluids.into_iter().fold(stage, |stage, fluid| stage.reading(fluid.buffer())).writing(context.name(), 0)
}

/// Plans a node that reads one fluid in main memory.
pub fn reads(context: &Context, name: &str, any_of: &[Matter]) -> Result<Stage, Diagnostic> {
    let setup = context.outline(inputs::FRAMES);
    Ok(stage(context, name, Placement::without_kernel(), planned(context, &setup, any_of)?))
}
