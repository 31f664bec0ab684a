//! Gear, rack and pulley: joints that keep a ratio between two motions, with no teeth to model.

use flotsam_graph::{Context, Descriptor, Diagnostic, Gizmo, OneInput, ParamSpec};
use flotsam_sim::rigid::Joint;
use glam::Vec3;

use super::{FIRST, Joints, RigidJoint, SECOND, axis, breakable, joint_node};
use crate::bodies::Bodies;
use crate::{SinglePrecision, ports};

const REQUIRED_FIRST: OneInput<Bodies> = ports::BODY.one("first");

/// A gear's ratio is at least this, either way.
const LEAST_RATIO: f32 = 1e-4;

fn offset(name: &'static str, help: &'static str) -> ParamSpec {
    ParamSpec::vector(name, [0.0; 3], "m", help)
}

fn axis_param(help: &'static str) -> ParamSpec {
    ParamSpec::vector("axis", [0.0, 0.0, 1.0], "", help).gizmo(Gizmo::Direction)
}

/// The point that is a parameter's offset from a body's centre of mass, at the start.
fn point_on(context: &Context, input: OneInput<Bodies>, offset: &str) -> Result<Vec3, Diagnostic> {
    let body = &Bodies::single(context, input)?.body;
    Ok(body.pose.apply(body.centre()) + context.vec3(offset))
}

fn both_points(context: &Context) -> Result<[Vec3; 2], Diagnostic> {
    Ok([point_on(context, REQUIRED_FIRST, "first_offset")?, point_on(context, SECOND, "second_offset")?])
}

fn between_both(context: &Context, joint: Joint) -> Result<Joints, Diagnostic> {
    let first = Bodies::single(context, REQUIRED_FIRST)?;
    RigidJoint::new(context, 0, Some(first), Bodies::single(context, SECOND)?, joint)?.into_joints()
}

pub fn gear_descriptor() -> Descriptor {
    let help = "Makes two bodies turn as if their teeth meshed. Each still needs a hinge of its own.";
    let descriptor = joint_node("gear_joint", "Gear Joint", gear, help)
        .input(REQUIRED_FIRST, "One gear.")
        .input(SECOND, "The other gear.")
        .param(
            ParamSpec::number(
                "ratio",
                1.0,
                "",
                "The second's teeth over the first's. They turn opposite ways, or the same way if it is negative, as with a belt.",
            )
            .range(-1e4, 1e4),
        )
        .param(axis_param("The direction of the first gear's axle."))
        .param(ParamSpec::vector("second_axis", [0.0; 3], "", "That of the second's, for bevel and worm gears. At 0, it is `axis`."))
        .param(offset("first_offset", "From the first's centre of mass to the middle of its gear, at the start.").advanced())
        .param(offset("second_offset", "The same for the second.").advanced());
    breakable(descriptor, false)
}

fn gear(context: &Context) -> Result<Joints, Diagnostic> {
    let ratio = context.f32("ratio");
    if ratio.abs() < LEAST_RATIO {
        return Err(
            Diagnostic::error(format!("this must be at least {LEAST_RATIO}, either way")).on_field("ratio")
        );
    }
    let first_axis = axis(context)?;
    let axes = [first_axis, context.vec3("second_axis").normalize_or(first_axis)];
    let joint = Joint::gear([0; 2], both_points(context)?, axes, ratio).ok_or_else(|| {
        Diagnostic::error(
            "one gear is on the other's axle, so they cannot mesh. Check the axes and the offsets",
        )
        .on_field("axis")
    })?;
    between_both(context, joint)
}

pub fn rack_descriptor() -> Descriptor {
    let help =
        "Makes a pinion roll along a rack without slipping. A hinge and a slider must still guide them.";
    let descriptor = joint_node("rack_joint", "Rack Joint", rack, help)
        .input(FIRST, "The rack. Without one, it is fixed to the world.")
        .input(SECOND, "The pinion.")
        .param(axis_param("The direction of the pinion's axle."))
        .param(ParamSpec::vector(
            "radius",
            [0.0, -0.1, 0.0],
            "m",
            "From the pinion's axle to where it meets the rack, at the start. The rack runs across this.",
        ))
        .param(
            offset("second_offset", "From the pinion's centre of mass to its axle, at the start.").advanced(),
        );
    breakable(descriptor, false)
}

fn rack(context: &Context) -> Result<Joints, Diagnostic> {
    let centre = point_on(context, SECOND, "second_offset")?;
    let joint = Joint::rack(None, 0, centre, axis(context)?, centre + context.vec3("radius"))
        .ok_or_else(|| Diagnostic::error("this must lead away from the axle").on_field("radius"))?;
    RigidJoint::between_inputs(context, joint)?.into_joints()
}

pub fn pulley_descriptor() -> Descriptor {
    let wheel = |name, x: f64, help| ParamSpec::vector(name, [x, 1.0, 0.0], "m", help);
    let help = "Hangs two bodies from one rope over two fixed wheels. The rope starts taut, and has no weight. Its \
        force is that on the second body: the tension times `ratio`.";
    let descriptor = joint_node("pulley_joint", "Pulley Joint", pulley, help)
        .input(REQUIRED_FIRST, "The body at one end of the rope.")
        .input(SECOND, "The body at its other end.")
        .param(
            wheel("first_wheel", -0.25, "Where the rope from the first body turns.").gizmo(Gizmo::Position),
        )
        .param(wheel("second_wheel", 0.25, "Where the rope from the second body turns.").gizmo(Gizmo::Point))
        .param(
            ParamSpec::number(
                "ratio",
                1.0,
                "",
                "The falls of rope that hold the second body, as in a block and tackle.",
            )
            .range(0.01, 100.0),
        )
        .param(offset(
            "first_offset",
            "From the first's centre of mass to where the rope is tied, at the start.",
        ))
        .param(offset("second_offset", "The same for the second."));
    breakable(descriptor, true)
}

fn pulley(context: &Context) -> Result<Joints, Diagnostic> {
    let wheels = ["first_wheel", "second_wheel"].map(|name| context.vec3(name));
    between_both(context, Joint::pulley([0; 2], both_points(context)?, wheels, context.f32("ratio")))
}
