use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, Gizmo, ParamSpec};
use flotsam_sim::rigid::{Coordinate, Joint};
use glam::{EulerRot, Quat};

use super::freedom::{Dials, Range};
use super::{Joints, Tie, breakable, pair};
use crate::Single;

const AXES: [[&str; 3]; 2] = [["shift_x", "shift_y", "shift_z"], ["turn_x", "turn_y", "turn_z"]];
const DIALS: [Dials; 2] = [
    Dials {
        names: [
            "shift_least",
            "shift_most",
            "shift_friction",
            "shift_stiffness",
            "shift_damping",
            "shift_rest",
            "shift_motor",
            "shift_speed",
            "shift_target",
            "shift_strength",
            "shift_top_speed",
        ],
        is_angle: false,
        is_vector: true,
    },
    Dials {
        names: [
            "turn_least",
            "turn_most",
            "turn_friction",
            "turn_stiffness",
            "turn_damping",
            "turn_rest",
            "turn_motor",
            "turn_speed",
            "turn_target",
            "turn_strength",
            "turn_top_speed",
        ],
        is_angle: true,
        is_vector: true,
    },
];

fn range_choice(name: &'static str) -> Choice<Range> {
    Choice::new(name, &[("locked", Range::Locked), ("free", Range::Free), ("limited", Range::Limited)])
}

pub fn descriptor() -> Descriptor {
    let mut own = pair(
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
    for (axes, dials) in AXES.into_iter().zip(DIALS) {
        let range = |name| ParamSpec::choice(range_choice(name), "How it may move.");
        own = dials.add_to(axes.into_iter().map(range).fold(own, Descriptor::param));
    }
    breakable(own, false)
}

fn run(context: &Context) -> Result<Joints, Diagnostic> {
    let mut joint = Joint::fixed(None, 0, context.vec3("anchor"));
    let turn = context.vec3("rotate").map(f32::to_radians);
    joint.rotation = Quat::from_euler(EulerRot::ZYX, turn.z, turn.y, turn.x);
    let mut tie = Tie::of_pair(context, joint)?;
    for ((axes, dials), coordinates) in AXES.into_iter().zip(DIALS).zip(Coordinate::ALL.chunks(3)) {
        dials.apply(
            context,
            &mut tie,
            &[0, 1, 2].map(|axis| (coordinates[axis], context.choice(range_choice(axes[axis])))),
        )?;
    }
    tie.done()
}
