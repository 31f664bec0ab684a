use std::sync::Arc;

use flotsam_graph::{Context, Data, Descriptor, Diagnostic, Input, ParamSpec};
use glam::{EulerRot, Vec3};

use super::{axis, axis_param, probe, without_axis};
use crate::bodies::Bodies;
use crate::ports::BODY;
use crate::simulation::Simulated;

pub fn descriptor() -> Descriptor {
    let help = "Along the axis: the centre of mass (m), its velocity (m/s), the rotation as Transform takes it (°), the spin (°/s), or the force (N) or torque (N·m) of all but gravity, or of the fluid alone, which a fixed body has too. With no axis: its speed (m/s), or how far it has tipped (°) or is from where it started (m).";
    let quantities = &[
        "position",
        "velocity",
        "speed",
        "tilt",
        "travel",
        "rotation",
        "spin",
        "force",
        "torque",
        "fluid_force",
        "fluid_torque",
    ];
    probe("body_probe", "Body Probe", run, "Measures one body.")
        .input(Input::one("body", BODY, "Which of the simulation's bodies."))
        .param(ParamSpec::choice("quantity", quantities, help))
        .param(axis_param())
}

fn run(context: &Context) -> Result<Data, Diagnostic> {
    let simulated: Arc<Simulated> = context.input("frames");
    let wanted = Bodies::single(context, "body")?.expect("the input is required");
    let body = simulated.frame.bodies
        [simulated.setup.place_of(&wanted.id).map_err(|error| error.on_field("body"))?];
    let up = body.pose.rotation * wanted.body.pose.rotation.inverse() * Vec3::Y;
    let along = |vector: Vec3| f64::from(vector.dot(axis(context)));
    let (z, y, x) = body.pose.rotation.to_euler(EulerRot::ZYX);
    let value = match context.text("quantity") {
        "velocity" => along(body.velocity),
        "speed" => without_axis(context, body.velocity.length().into()),
        "tilt" => without_axis(context, up.with_y(0.0).length().atan2(up.y).to_degrees().into()),
        "travel" => {
            without_axis(context, body.centre.distance(wanted.body.pose.apply(wanted.body.centre())).into())
        }
        "rotation" => along(Vec3::new(x, y, z)).to_degrees(),
        "spin" => along(body.spin).to_degrees(),
        "force" => along(body.force),
        "torque" => along(body.torque),
        "fluid_force" => along(body.liquid_force),
        "fluid_torque" => along(body.liquid_torque),
        _ => along(body.centre),
    };
    Ok(Arc::new(if body.is_present { value } else { f64::NAN }))
}
