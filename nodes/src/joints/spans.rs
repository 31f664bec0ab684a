//! Distance, rope and spring: joints between two points.

use flotsam_graph::{Context, Descriptor, Diagnostic, Gizmo, NodeFn, ParamSpec};
use flotsam_sim::rigid::{Freedom, Joint};

use super::{Joints, RigidJoint, SECOND, breakable, two_body_node};
use crate::SinglePrecision;
use crate::bodies::Bodies;

/// In metres. A shorter joint has no direction to pull in.
const LEAST_LENGTH: f32 = 1e-6;
/// Ends that start further from the joint's limits than these factors get a warning.
const USUAL_STRETCH: [f32; 2] = [0.99, 1.01];

pub fn distance_descriptor() -> Descriptor {
    let run = |context: &Context| join(context, |length| Freedom::between(length, length));
    breakable(span("distance_joint", "Distance Joint", run, "A rod with a ball joint at each end."), true)
}

pub fn rope_descriptor() -> Descriptor {
    let run = |context: &Context| join(context, |length| Freedom::between(f32::NEG_INFINITY, length));
    breakable(
        span("rope", "Rope", run, "Keeps two points from parting further than its length. It has no weight."),
        true,
    )
}

pub fn spring_descriptor() -> Descriptor {
    let run = |context: &Context| {
        join(context, |length| Freedom {
            rest: length,
            stiffness: context.f32("stiffness"),
            damping: context.f32("damping"),
            ..Freedom::FREE
        })
    };
    let descriptor = span("spring", "Spring", run, "Pulls and pushes two points towards its length.")
        .param(
            ParamSpec::number("stiffness", 200.0, "N/m", "The force for each metre of stretch.")
                .at_least(0.0),
        )
        .param(ParamSpec::number("damping", 2.0, "N·s/m", "Resists in proportion to speed.").at_least(0.0));
    breakable(descriptor, true)
}

fn span(id: &'static str, title: &'static str, run: NodeFn<Joints>, help: &'static str) -> Descriptor {
    two_body_node(id, title, run, help)
        .param(
            ParamSpec::vector(
                "attach",
                [0.0; 3],
                "m",
                "The offset of the other end from the second body's centre of mass, at the start.",
            )
            .gizmo(Gizmo::Point),
        )
        .param(
            ParamSpec::number(
                "length",
                0.0,
                "m",
                "Its length. 0 is the distance between its ends at the start.",
            )
            .range(0.0, 1e6),
        )
}

fn join(context: &Context, freedom_for_length: impl Fn(f32) -> Freedom) -> Result<Joints, Diagnostic> {
    let second = &Bodies::wired(context, SECOND)[0].body;
    let ends = [context.vec3("anchor"), second.pose.apply(second.centre()) + context.vec3("attach")];
    let distance = ends[0].distance(ends[1]);
    let freedom = freedom_for_length(if context.is_set("length") { context.f32("length") } else { distance });
    if freedom.most < LEAST_LENGTH {
        return Err(Diagnostic::error("its two ends are at one place. Move one, or use a ball joint")
            .on_field("anchor"));
    }
    if !(USUAL_STRETCH[0] * freedom.least..=USUAL_STRETCH[1] * freedom.most).contains(&distance) {
        context.warn(
            Diagnostic::warning(format!("its ends start {distance} m apart, and will snap to this length"))
                .on_field("length"),
        );
    }
    RigidJoint::between_inputs(context, Joint::span(None, 0, ends, freedom))?.into_joints()
}
