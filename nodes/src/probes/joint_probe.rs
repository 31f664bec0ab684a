use std::sync::Arc;

use flotsam_graph::{Context, Data, Descriptor, Diagnostic, Input, ParamSpec};
use flotsam_sim::rigid::Coordinate;

use super::{probe, without_axis};
use crate::joints::Joints;
use crate::ports::JOINT;
use crate::simulation::Simulated;

pub fn descriptor() -> Descriptor {
    let help = "Its angle with whole turns (°) and its spin (°/s); its position, or a rope's length (m), and its speed (m/s); the force that it carries (N), and the torque about the axis (N·m); how far it has come apart (m); or 1 once it has broken.";
    probe("joint_probe", "Joint Probe", run, "Measures one joint.")
        .input(Input::one("joint", JOINT, "Which of the simulation's joints."))
        .param(ParamSpec::choice(
            "quantity",
            &["angle", "spin", "position", "speed", "force", "torque", "opening", "broken"],
            help,
        ))
        .param(ParamSpec::choice(
            "axis",
            &["x", "y", "z"],
            "Of the joint's own. X is a hinge's or a slider's.",
        ))
        .param(ParamSpec::integer("which", 0, "Of a chain's joints, from 0. −1 is the last."))
}

fn run(context: &Context) -> Result<Data, Diagnostic> {
    let simulated: Arc<Simulated> = context.input("frames");
    let ties = Joints::wired(context, "joint");
    let tie = &ties[crate::place_among(context, "which", ties.len())?];
    let joint =
        simulated.frame.joints[simulated.setup.place_of(&tie.id).map_err(|error| error.on_field("joint"))?];
    let axis = ["x", "y", "z"].iter().position(|name| *name == context.text("axis")).unwrap_or(0);
    let turn = Coordinate::TurnX as usize + axis;
    let along = |values: [f32; Coordinate::COUNT]| match tie.joint.is_span() {
        true => without_axis(context, values[Coordinate::Distance as usize].into()),
        false => values[axis].into(),
    };
    let turned = |first: &Arc<crate::bodies::RigidBody>| {
        simulated
            .setup
            .place_of(&first.id)
            .map(|place| simulated.frame.bodies[place].pose.rotation * first.body.pose.rotation.inverse())
    };
    let frame = tie.first.as_ref().map(turned).transpose()?.unwrap_or_default() * tie.joint.rotation;
    let value: f64 = match context.text("quantity") {
        "spin" => f64::from(joint.speeds[turn]).to_degrees(),
        "position" => along(joint.values),
        "speed" => along(joint.speeds),
        "force" => without_axis(context, joint.force.length().into()),
        "torque" => (frame.inverse() * joint.torque)[axis].into(),
        "opening" => without_axis(context, joint.opening.into()),
        "broken" => without_axis(context, joint.is_broken.into()),
        _ => f64::from(joint.values[turn]).to_degrees() + if axis == 0 { tie.start_angle } else { 0.0 },
    };
    Ok(Arc::new(value))
}
