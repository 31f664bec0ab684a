use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, Gizmo, ParamSpec};
use flotsam_sim::rigid::{Coordinate, Joint};
use glam::{EulerRot, Quat};

use super::freedom::{FreedomParams, ParamNames, Travel};
use super::{Joints, RigidJoint, breakable, two_body_node};
use crate::SinglePrecision;

const AXES: [[&str; 3]; 2] = [["shift_x", "shift_y", "shift_z"], ["turn_x", "turn_y", "turn_z"]];
const FREEDOMS: [FreedomParams; 2] = [
    FreedomParams {
        names: ParamNames {
            least: "shift_least",
            most: "shift_most",
            friction: "shift_friction",
            stiffness: "shift_stiffness",
            damping: "shift_damping",
            rest: "shift_rest",
            motor: "shift_motor",
            speed: "shift_speed",
            target: "shift_target",
            strength: "shift_strength",
            top_speed: "shift_top_speed",
        },
        is_angle: false,
        is_vector: true,
    },
    FreedomParams {
        names: ParamNames {
            least: "turn_least",
            most: "turn_most",
            friction: "turn_friction",
            stiffness: "turn_stiffness",
            damping: "turn_damping",
            rest: "turn_rest",
            motor: "turn_motor",
            speed: "turn_speed",
            target: "turn_target",
            strength: "turn_strength",
            top_speed: "turn_top_speed",
        },
        is_angle: true,
        is_vector: true,
    },
];

fn travel_choice(name: &'static str) -> Choice<Travel> {
    Choice::new(name, &[("locked", Travel::Locked), ("free", Travel::Free), ("limited", Travel::Limited)])
}

pub fn descriptor() -> Descriptor {
    let mut descriptor = two_body_node(
        "six_axis_joint",
        "Six-Axis Joint",
        run,
        "Locks, frees or limits each of the six ways that a body can move.",
    )
    .param(
        ParamSpec::vector(
            "rotate",
            [0.0; 3],
            "°",
            "Turns its axes from the world's: about X, then Y, then Z.",
        )
        .gizmo(Gizmo::Rotation),
    );
    for (axes, params) in AXES.into_iter().zip(FREEDOMS) {
        let range = |name| ParamSpec::choice(travel_choice(name), "How it may move.");
        descriptor = params.add_to(axes.into_iter().map(range).fold(descriptor, Descriptor::param));
    }
    breakable(descriptor, false)
}

fn run(context: &Context) -> Result<Joints, Diagnostic> {
    let mut joint = Joint::fixed(None, 0, context.vec3("anchor"));
    let turn = context.vec3("rotate").map(f32::to_radians);
    joint.rotation = Quat::from_euler(EulerRot::ZYX, turn.z, turn.y, turn.x);
    let mut rigid_joint = RigidJoint::between_inputs(context, joint)?;
    for ((axes, params), coordinates) in AXES.into_iter().zip(FREEDOMS).zip(Coordinate::ALL.chunks(3)) {
        params.apply(
            context,
            &mut rigid_joint,
            &[0, 1, 2].map(|axis| (coordinates[axis], context.choice(travel_choice(axes[axis])))),
        )?;
    }
    rigid_joint.into_joints()
}
