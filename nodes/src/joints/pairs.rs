//! Fixed, ball, hinge and slider.

use flotsam_graph::{Choice, Context, Descriptor, Gizmo, ParamSpec};
use flotsam_sim::rigid::{Coordinate, Joint};

use super::freedom::{FreedomParams, ParamNames, Travel};
use super::{RigidJoint, axis, breakable, two_body_node};
use crate::{SinglePrecision, warn_unused};

const ANGULAR: FreedomParams =
    FreedomParams { names: ParamNames::UNPREFIXED, is_angle: true, is_vector: false };
const LINEAR: FreedomParams = FreedomParams { is_angle: false, ..ANGULAR };

const RANGE: Choice<Travel> = Choice::new("range", &[("free", Travel::Free), ("limited", Travel::Limited)]);

fn range() -> ParamSpec {
    ParamSpec::choice(RANGE, "Whether it stops at `least` and `most`.")
}

pub fn fixed_descriptor() -> Descriptor {
    let run = |context: &Context| {
        RigidJoint::between_inputs(context, Joint::fixed(None, 0, context.vec3("anchor")))?.into_joints()
    };
    breakable(two_body_node("fixed_joint", "Fixed Joint", run, "Welds two bodies until it breaks."), false)
}

pub fn ball_descriptor() -> Descriptor {
    let run = |context: &Context| {
        let mut joint = Joint::ball(None, 0, context.vec3("anchor"), axis(context)?);
        if context.is_set("swing") {
            joint[Coordinate::Swing].most = context.f32("swing").to_radians();
        } else if !context.is_set("twist") {
            warn_unused(context, &["axis"], "without a limit to `swing` or `twist`");
        }
        if context.is_set("twist") {
            let twist = context.f32("twist").to_radians();
            joint[Coordinate::TurnX].least = -twist;
            joint[Coordinate::TurnX].most = twist;
        }
        set_turning_friction(context, &mut joint);
        RigidJoint::between_inputs(context, joint)?.into_joints()
    };
    let descriptor = two_body_node(
        "ball_joint",
        "Ball Joint",
        run,
        "Holds a point, and lets the body turn any way about it.",
    )
    .param(
        ParamSpec::vector("axis", [0.0, -1.0, 0.0], "", "The centre line of the cone that it may swing in.")
            .gizmo(Gizmo::Direction),
    )
    .param(
        ParamSpec::number("swing", 180.0, "°", "How far it may lean from the axis. 180 is no limit.")
            .range(0.01, 180.0),
    )
    .param(
        ParamSpec::number("twist", 180.0, "°", "How far it may turn about the axis. 180 is no limit.")
            .range(0.01, 180.0),
    );
    breakable(with_turning_friction(descriptor), false)
}

pub(super) fn with_turning_friction(descriptor: Descriptor) -> Descriptor {
    descriptor
        .param(
            ParamSpec::number(
                "friction",
                0.0,
                "N·m",
                "The torque that is needed to turn it about each axis.",
            )
            .at_least(0.0),
        )
        .param(
            ParamSpec::number("damping", 0.0, "N·m·s/rad", "Resists turning in proportion to speed.")
                .at_least(0.0),
        )
}

pub(super) fn set_turning_friction(context: &Context, joint: &mut Joint) {
    for freedom in joint.freedoms[Coordinate::TurnX as usize..=Coordinate::TurnZ as usize]
        .iter_mut()
        .filter(|freedom| !freedom.is_locked())
    {
        freedom.friction = context.f32("friction");
        freedom.damping = context.f32("damping");
    }
}

pub fn hinge_descriptor() -> Descriptor {
    let run = |context: &Context| {
        let mut rigid_joint = RigidJoint::between_inputs(
            context,
            Joint::hinge(None, 0, context.vec3("anchor"), axis(context)?),
        )?;
        rigid_joint.start_angle = context.number("start_angle");
        ANGULAR.apply(context, &mut rigid_joint, &[(Coordinate::TurnX, context.choice(RANGE))])?;
        rigid_joint.into_joints()
    };
    let descriptor = two_body_node("hinge", "Hinge", run, "Lets a body turn about one axis.")
        .param(
            ParamSpec::vector(
                "axis",
                [0.0, 0.0, 1.0],
                "",
                "The hinge's axis. Angles go anticlockwise, seen from its tip.",
            )
            .gizmo(Gizmo::Direction),
        )
        .param(
            ParamSpec::number("start_angle", 0.0, "°", "The angle that the hinge reads at the start.")
                .advanced(),
        )
        .param(range());
    breakable(ANGULAR.add_to(descriptor), false)
}

pub fn slider_descriptor() -> Descriptor {
    let run = |context: &Context| {
        let mut rigid_joint = RigidJoint::between_inputs(
            context,
            Joint::slider(None, 0, context.vec3("anchor"), axis(context)?),
        )?;
        LINEAR.apply(context, &mut rigid_joint, &[(Coordinate::X, context.choice(RANGE))])?;
        rigid_joint.into_joints()
    };
    let descriptor =
        two_body_node("slider", "Slider", run, "Lets a body move along one axis, from 0 at the start.")
            .param(
                ParamSpec::vector("axis", [1.0, 0.0, 0.0], "", "The direction that it slides in.")
                    .gizmo(Gizmo::Direction),
            )
            .param(range());
    breakable(LINEAR.add_to(descriptor), false)
}
