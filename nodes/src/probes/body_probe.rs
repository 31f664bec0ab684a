use std::sync::Arc;

use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, OneInput, ParamSpec, Placement, Stage};
use glam::{EulerRot, Vec3};

use super::reading::{self, Reading};
use super::{axis, axis_param, probe, without_axis};
use crate::bodies::Bodies;
use crate::simulation::readers;
use crate::{inputs, ports};

const BODY: OneInput<Bodies> = ports::BODY.one("body");

#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Position,
    Velocity,
    Speed,
    Tilt,
    Travel,
    Rotation,
    Spin,
    Force,
    Torque,
    FluidForce,
    FluidTorque,
}

const QUANTITY: Choice<Measure> = Choice::new(
    "quantity",
    &[
        ("position", Measure::Position),
        ("velocity", Measure::Velocity),
        ("speed", Measure::Speed),
        ("tilt", Measure::Tilt),
        ("travel", Measure::Travel),
        ("rotation", Measure::Rotation),
        ("spin", Measure::Spin),
        ("force", Measure::Force),
        ("torque", Measure::Torque),
        ("fluid_force", Measure::FluidForce),
        ("fluid_torque", Measure::FluidTorque),
    ],
);

pub fn descriptor() -> Descriptor {
    let help = "The centre of mass (m), velocity (m/s), rotation (°, as Transform takes it), spin (°/s), \
        force (N) and torque (N·m) are along `axis`. Force and torque leave out gravity. `fluid_force` and \
        `fluid_torque` are the fluid's part, even on a fixed body. Speed (m/s), tilt (°) and distance from \
        the start (m) have no axis.";
    probe("body_probe", "Body Probe", run, "Measures one body.")
        .input(BODY, "Which of the simulation's bodies.")
        .input(
            inputs::FLUID,
            "The fluid whose force or torque is measured. Without one, all the fluids add up.",
        )
        .param(ParamSpec::choice(QUANTITY, help))
        .param(axis_param())
        .param(reading::param())
        .planner(plan)
}

fn plan(context: &Context) -> Result<Stage, Diagnostic> {
    let is_of_fluid = matches!(context.choice(QUANTITY), Measure::FluidForce | Measure::FluidTorque);
    if readers::wired(context, &context.outline(inputs::FRAMES))?.is_some() && !is_of_fluid {
        let message = format!("this has no effect on `{}`", context.text("quantity"));
        context.warn(Diagnostic::warning(message).on_field("fluid"));
    }
    reading::check(
        context,
        is_of_fluid || matches!(context.choice(QUANTITY), Measure::Force | Measure::Torque),
    );
    let setup = context.outline(inputs::FRAMES);
    let is_of_several = is_of_fluid && setup.fluids.len() > 1 && readers::wired(context, &setup)?.is_none();
    if is_of_several && Reading::chosen(context) == Reading::Peak {
        return Err(reading::several_peaks());
    }
    Ok(readers::stage(context, "body_probe", Placement::without_kernel(), None))
}

fn run(context: &Context) -> Result<f64, Diagnostic> {
    let simulated = context.input(inputs::FRAMES);
    let wanted = Bodies::single(context, BODY)?;
    let index = simulated.setup.place_of(&wanted.id).map_err(|error| error.on_field("body"))?;
    let mut body = simulated.frame.bodies[index];
    let wired = readers::wired(context, &simulated.setup)?;
    let loads = wired.or(simulated.setup.fluids.first()).and_then(|fluid| simulated.frame.loads(fluid.id));
    if let Some(loads) = loads.filter(|_| wired.is_some()) {
        body.fluid_force = loads.forces[index];
        body.fluid_torque = loads.torques[index];
    }
    let up = body.pose.rotation * wanted.body.pose.rotation.inverse() * Vec3::Y;
    let along = |vector: Vec3| f64::from(vector.dot(axis(context)));
    let peaks = simulated.frame.peaks();
    let read = |mean: Vec3, peaks: Option<&Arc<Vec<Vec3>>>| {
        let peak = peaks.and_then(|peaks| peaks.get(index)).map(|peak| peak.dot(axis(context)));
        Reading::chosen(context).of(context, mean.dot(axis(context)), peak)
    };
    let (z, y, x) = body.pose.rotation.to_euler(EulerRot::ZYX);
    let value = match context.choice(QUANTITY) {
        Measure::Velocity => along(body.velocity),
        Measure::Speed => without_axis(context, body.velocity.length().into()),
        Measure::Tilt => without_axis(context, up.with_y(0.0).length().atan2(up.y).to_degrees().into()),
        Measure::Travel => {
            without_axis(context, body.centre.distance(wanted.body.pose.apply(wanted.body.centre())).into())
        }
        Measure::Rotation => along(Vec3::new(x, y, z)).to_degrees(),
        Measure::Spin => along(body.spin).to_degrees(),
        Measure::Force => read(body.force, peaks.map(|peaks| &peaks.body_forces)),
        Measure::Torque => read(body.torque, peaks.map(|peaks| &peaks.body_torques)),
        Measure::FluidForce => read(body.fluid_force, loads.map(|loads| &loads.peak_forces)),
        Measure::FluidTorque => read(body.fluid_torque, loads.map(|loads| &loads.peak_torques)),
        Measure::Position => along(body.centre),
    };
    Ok(if body.is_present { value } else { f64::NAN })
}
