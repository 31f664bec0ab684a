//! Nodes that join bodies.

pub mod chain;
mod freedom;
pub mod pairs;
pub mod six_axis;
pub mod spans;
pub mod transmissions;

use std::sync::Arc;

use flotsam_graph::{
    Context, Descriptor, Diagnostic, Gizmo, InputPort, NodeFn, OneInput, Operation, OptionalInput, ParamSpec,
};
use flotsam_sim::rigid::{Joint, Motion};
use glam::Vec3;

pub use freedom::MotorGoal;

use crate::bodies::{Bodies, Id, RigidBody};
use crate::{SinglePrecision, ports};

const FIRST: OptionalInput<Bodies> = ports::BODY.optional("first");
const SECOND: OneInput<Bodies> = ports::BODY.one("second");

/// What a joint wire carries. It is never empty.
pub struct Joints(pub Vec<Arc<RigidJoint>>);

impl Joints {
    pub fn wired<Count>(context: &Context, input: InputPort<Self, Count>) -> Vec<Arc<RigidJoint>> {
        context.inputs(input).iter().flat_map(|joints| joints.0.iter().cloned()).collect()
    }
}

/// A joint, with its node and the bodies that it joins.
pub struct RigidJoint {
    pub id: Id,
    /// `None` is the world.
    pub first: Option<Arc<RigidBody>>,
    pub second: Arc<RigidBody>,
    /// The simulation fills in its bodies.
    pub joint: Joint,
    pub goals: Vec<MotorGoal>,
    /// What the user calls its angle about X at the start, in degrees.
    pub start_angle: f64,
}

impl RigidJoint {
    fn new(
        context: &Context,
        index: usize,
        first: Option<Arc<RigidBody>>,
        second: Arc<RigidBody>,
        mut joint: Joint,
    ) -> Result<Self, Diagnostic> {
        context.reserve(size_of::<Self>() as u64, "its joints")?;
        if first.as_ref().is_some_and(|first| first.id == second.id) {
            return Err(Diagnostic::error("a body cannot be joined to itself"));
        }
        if first.iter().chain([&second]).all(|body| body.body.motion != Motion::Dynamic) {
            context.warn(Diagnostic::warning("neither side is a dynamic body, so this does nothing"));
        }
        joint.break_force = unlimited_if_zero(context.f32("break_force"));
        joint.break_torque = unlimited_if_zero(context.f32("break_torque"));

        joint.collides = context.flag("collide");
        if joint.is_span() {
            crate::warn_unused(context, &["break_torque"], "on a joint that only pulls or pushes");
        }
        Ok(Self {
            id: (context.name().into(), index),
            first,
            second,
            joint,
            goals: Vec::new(),
            start_angle: 0.0,
        })
    }

    /// Joins the bodies that are wired to `first` and `second`.
    fn between_inputs(context: &Context, joint: Joint) -> Result<Self, Diagnostic> {
        let second = Bodies::single(context, SECOND)?;
        Self::new(context, 0, Bodies::optional(context, FIRST)?, second, joint)
    }

    fn into_joints(self) -> Result<Joints, Diagnostic> {
        Ok(Joints(vec![Arc::new(self)]))
    }
}

fn joint_node(id: &'static str, title: &'static str, run: NodeFn<Joints>, help: &'static str) -> Descriptor {
    Descriptor::new(id, title, "Joints", Operation::once(run, "joint", ports::JOINT), help)
}

fn two_body_node(
    id: &'static str,
    title: &'static str,
    run: NodeFn<Joints>,
    help: &'static str,
) -> Descriptor {
    joint_node(id, title, run, help)
        .input(FIRST, "The body that the joint is fixed to. Without one, it is fixed to the world.")
        .input(SECOND, "The body that the joint holds.")
        .param(
            ParamSpec::vector("anchor", [0.0; 3], "m", "Where the joint is at the start.")
                .gizmo(Gizmo::Position),
        )
}

/// The parameters that every joint ends with.
fn breakable(descriptor: Descriptor, collides: bool) -> Descriptor {
    descriptor
        .param(
            ParamSpec::number(
                "break_force",
                0.0,
                "N",
                "The joint breaks when it carries more than this. At 0, it never breaks.",
            )
            .at_least(0.0)
            .advanced(),
        )
        .param(
            ParamSpec::number(
                "break_torque",
                0.0,
                "N·m",
                "The joint breaks when it carries more than this. At 0, it never breaks.",
            )
            .at_least(0.0)
            .advanced(),
        )
        .param(
            ParamSpec::flag("collide", collides, "Whether the bodies that it joins collide with each other.")
                .advanced(),
        )
}

fn unlimited_if_zero(number: f32) -> f32 {
    if number == 0.0 { f32::INFINITY } else { number }
}

fn axis(context: &Context) -> Result<Vec3, Diagnostic> {
    context
        .vec3("axis")
        .try_normalize()
        .ok_or_else(|| Diagnostic::error("this has no direction").on_field("axis"))
}
