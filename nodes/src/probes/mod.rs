//! Nodes that measure one number in each frame. `bake --probes` writes a column for each.

pub mod balance_probe;
pub mod body_probe;
pub mod joint_probe;
pub mod liquid_probe;
pub mod litres;
pub mod mechanism;
pub mod overlap_probe;
pub mod point_probe;
pub mod smoke_probe;
pub mod wave_probe;

use flotsam_graph::{Behaviour, Context, Data, Descriptor, Diagnostic, Input, ParamSpec, Role, Stage};
use glam::Vec3;

use crate::ports::FRAMES;
use crate::simulation::Matter;
use crate::simulation::readers::reads;

fn probe(
    id: &'static str,
    title: &'static str,
    run: fn(&Context) -> Result<Data, Diagnostic>,
    help: &'static str,
) -> Descriptor {
    Descriptor::new(id, title, "Probes", Behaviour::Frame(run), help).role(Role::Probe).input(Input::one(
        "frames",
        FRAMES,
        "What to measure.",
    ))
}

fn probes(context: &Context, any_of: &[Matter]) -> Result<Stage, Diagnostic> {
    reads(context, "liquid_probe", any_of)
}

fn axis_param() -> ParamSpec {
    ParamSpec::choice("axis", &["y", "x", "z"], "The axis that it is measured along or about.")
}

fn axis(context: &Context) -> Vec3 {
    match context.text("axis") {
        "x" => Vec3::X,
        "z" => Vec3::Z,
        _ => Vec3::Y,
    }
}

/// Warns of an axis on a quantity that has none.
fn without_axis(context: &Context, value: f64) -> f64 {
    if context.is_set("axis") {
        context.warn(
            Diagnostic::warning(format!("`{}` has no axis", context.text("quantity"))).on_field("axis"),
        );
    }
    value
}
