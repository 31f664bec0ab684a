use std::sync::Arc;

use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, OneInput, ParamSpec, Placement, Stage};
use flotsam_sim::rigid::Coordinate;
use glam::Vec3;

use super::reading::{self, Reading};
use super::{probe, without_axis};
use crate::joints::Joints;
use crate::simulation::readers;
use crate::{inputs, ports};

const JOINT: OneInput<Joints> = ports::JOINT.one("joint");

const AXIS: Choice<usize> = Choice::new("axis", &[("x", 0), ("y", 1), ("z", 2)]);

#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Angle,
    Spin,
    Position,
    Speed,
    Force,
    Torque,
    Opening,
    Broken,
}

const QUANTITY: Choice<Measure> = Choice::new(
    "quantity",
    &[
        ("angle", Measure::Angle),
        ("spin", Measure::Spin),
        ("position", Measure::Position),
        ("speed", Measure::Speed),
        ("force", Measure::Force),
        ("torque", Measure::Torque),
        ("opening", Measure::Opening),
        ("broken", Measure::Broken),
    ],
);

pub fn descriptor() -> Descriptor {
    let help = "Its angle with whole turns (°) and its spin (°/s); its position, or a rope's length (m), \
        and its speed (m/s); the force that it carries (N), and the torque about the axis (N·m); how far \
        it has come apart (m); or 1 once it has broken.";
    probe("joint_probe", "Joint Probe", run, "Measures one joint.")
        .input(JOINT, "Which of the simulation's joints.")
        .param(ParamSpec::choice(QUANTITY, help))
        .param(ParamSpec::choice(AXIS, "One of the joint's own axes. X is the axis of a hinge or a slider."))
        .param(ParamSpec::integer("which", 0, "Which of a chain's joints, from 0. −1 is the last."))
        .param(reading::param())
        .planner(plan)
}

fn plan(context: &Context) -> Result<Stage, Diagnostic> {
    reading::check(context, matches!(context.choice(QUANTITY), Measure::Force | Measure::Torque));
    Ok(readers::stage(context, "joint_probe", Placement::without_kernel(), None))
}

fn run(context: &Context) -> Result<f64, Diagnostic> {
    let simulated = context.input(inputs::FRAMES);
    let joints = Joints::wired(context, JOINT);
    let described = &joints[crate::place_among(context, "which", joints.len())?];
    let index = simulated.setup.place_of(&described.id).map_err(|error| error.on_field("joint"))?;
    let state = simulated.frame.joints[index];
    let axis = context.choice(AXIS);
    let turn = Coordinate::TurnX as usize + axis;
    let along = |values: [f32; Coordinate::COUNT]| match described.joint.is_span() {
        true => without_axis(context, values[Coordinate::Distance as usize].into()),
        false => values[axis].into(),
    };
    let turned = |first: &Arc<crate::bodies::RigidBody>| {
        simulated
            .setup
            .place_of(&first.id)
            .map(|place| simulated.frame.bodies[place].pose.rotation * first.body.pose.rotation.inverse())
    };
    let frame =
        described.first.as_ref().map(turned).transpose()?.unwrap_or_default() * described.joint.rotation;
    let peaks = simulated.frame.peaks();
    let read = |mean: Vec3, peaks: Option<&Arc<Vec<Vec3>>>, part: &dyn Fn(Vec3) -> f32| {
        Reading::chosen(context).of(
            context,
            part(mean),
            peaks.and_then(|peaks| peaks.get(index)).copied().map(part),
        )
    };
    let value: f64 = match context.choice(QUANTITY) {
        Measure::Spin => f64::from(state.speeds[turn]).to_degrees(),
        Measure::Position => along(state.values),
        Measure::Speed => along(state.speeds),
        Measure::Force => {
            without_axis(context, read(state.force, peaks.map(|peaks| &peaks.joint_forces), &Vec3::length))
        }
        Measure::Torque => read(state.torque, peaks.map(|peaks| &peaks.joint_torques), &|torque| {
            (frame.inverse() * torque)[axis]
        }),
        Measure::Opening => without_axis(context, state.opening.into()),
        Measure::Broken => without_axis(context, state.is_broken.into()),
        Measure::Angle => {
            f64::from(state.values[turn]).to_degrees() + if axis == 0 { described.start_angle } else { 0.0 }
        }
    };
    Ok(value)
}
