//! Nodes that measure one number in each frame. `bake --probes` writes a column for each.

pub mod balance_probe;
pub mod body_probe;
pub mod joint_probe;
pub mod liquid_probe;
pub mod litres;
pub mod mechanism;
pub mod overlap_probe;
pub mod point_probe;
mod reading;
pub mod smoke_probe;
pub mod wave_probe;

use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, NodeFn, Operation, ParamSpec, Stage};
use flotsam_sim::geometry::Pose;
use glam::Vec3;

use crate::inputs;
use crate::parent::{self, PARENT, PARENT_HELP};
use crate::simulation::{Matter, readers};

const AXIS: Choice<Vec3> = Choice::new("axis", &[("y", Vec3::Y), ("x", Vec3::X), ("z", Vec3::Z)]);

fn probe(id: &'static str, title: &'static str, run: NodeFn<f64>, help: &'static str) -> Descriptor {
    Descriptor::new(id, title, "Probes", Operation::probe(run), help)
        .input(inputs::FRAMES, "What to measure.")
}

/// A probe that measures one of the simulation's fluids.
fn fluid_probe(id: &'static str, title: &'static str, run: NodeFn<f64>, help: &'static str) -> Descriptor {
    probe(id, title, run, help).input(inputs::FLUID, readers::FLUID_HELP)
}

/// A probe that measures a fluid at a place, which a body may carry.
fn carried_probe(id: &'static str, title: &'static str, run: NodeFn<f64>, help: &'static str) -> Descriptor {
    fluid_probe(id, title, run, help).input(PARENT, PARENT_HELP)
}

/// For a planner: refuses a parent that is not in the simulation.
fn check_parent(context: &Context) -> Result<(), Diagnostic> {
    if let Some(parent) = parent::wired(context)? {
        context.outline(inputs::FRAMES).place_of(&parent.id).map_err(|error| error.on_field(PARENT.name))?;
    }
    Ok(())
}

/// How its parent has moved a probe, or `None` while that body is not present.
fn motion(context: &Context) -> Result<Option<Pose>, Diagnostic> {
    match parent::wired(context)? {
        Some(parent) => context.input(inputs::FRAMES).motion_of(&parent.id),
        None => Ok(Some(Pose::IDENTITY)),
    }
}

/// The name of the stage of a probe that reads a fluid.
const STAGE: &str = "liquid_probe";

fn probes(context: &Context, any_of: &[Matter]) -> Result<Stage, Diagnostic> {
    readers::reads(context, STAGE, any_of)
}

fn axis_param() -> ParamSpec {
    ParamSpec::choice(AXIS, "The axis that it is measured along or about.")
}

fn axis(context: &Context) -> Vec3 {
    context.choice(AXIS)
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
