//! Plans for the nodes that read a simulation's fluid.

use flotsam_graph::{Context, Diagnostic, Phase, Placement, Stage};

use super::Matter;
use crate::inputs;

/// Warns, before any step, if the simulation has none of what the node can read. It is no error until the node's
/// result is asked for, so a project may switch between fluids and keep the probes of each.
pub fn needs(context: &Context, any_of: &[Matter]) {
    let setup = context.outline(inputs::FRAMES);
    if let Some(&first) = any_of.first().filter(|_| !any_of.iter().any(|&own| setup.has(own))) {
        context.warn(Diagnostic::warning(setup.lack_of(first)).on_field("frames"));
    }
}

/// Plans a node that reads the fluid in main memory.
pub fn reads(context: &Context, stage: &str, any_of: &[Matter]) -> Result<Stage, Diagnostic> {
    needs(context, any_of);
    let setup = context.outline(inputs::FRAMES);
    let name = context.name();
    let stage = Stage::new(stage, name, Phase::Frame, Placement::without_kernel());
    Ok(stage.reading(&setup.node).reading(setup.liquid_buffer()).writing(name, 0))
}
