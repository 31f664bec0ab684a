use std::sync::Arc;

use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, ManyInput, OptionalInput, ParamSpec};
use flotsam_sim::rigid::{Freedom, Joint};
use glam::Vec3;

use super::pairs::{set_turning_friction, with_turning_friction};
use super::{Joints, RigidJoint, axis, breakable, joint_node};
use crate::bodies::{Bodies, RigidBody};
use crate::{ports, warn_unused};

const LINKS: ManyInput<Bodies> = ports::BODY.one_or_more("links");
const START: OptionalInput<Bodies> = ports::BODY.optional("start");
const END: OptionalInput<Bodies> = ports::BODY.optional("end");

/// Whether the start and the end are fixed to the world.
const PINNED: Choice<[bool; 2]> = Choice::new(
    "pinned",
    &[("start", [true, false]), ("both", [true, true]), ("end", [false, true]), ("neither", [false, false])],
);

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Ball,
    Hinge,
    Fixed,
    Rope,
}

const KIND: Choice<Kind> = Choice::new(
    "kind",
    &[("ball", Kind::Ball), ("hinge", Kind::Hinge), ("fixed", Kind::Fixed), ("rope", Kind::Rope)],
);

pub fn descriptor() -> Descriptor {
    let descriptor = joint_node(
        "chain",
        "Chain",
        run,
        "Joins each body to the next, midway between them. Make the links with an Array.",
    )
    .input(LINKS, "Two or more bodies, in order.")
    .input(START, "What the first link hangs on, in place of the world.")
    .input(END, "What the last link is joined to, in place of the world.")
    .param(ParamSpec::choice(KIND, "The kind of joint between links. Ropes run from centre to centre."))
    .param(ParamSpec::vector("axis", [0.0, 0.0, 1.0], "", "The hinges' axis.").only_if("kind", "hinge"))
    .param(ParamSpec::choice(
        PINNED,
        "The ends that are fixed to the world, where no body is wired to them.",
    ));
    breakable(with_turning_friction(descriptor), false)
}

/// Where one joint of the chain goes.
struct Connection {
    /// `None` is the world.
    holder: Option<Arc<RigidBody>>,
    link: usize,
    /// The centre of the neighbouring link. At an end of the chain, it is where a further link's would be.
    from: Vec3,
}

fn run(context: &Context) -> Result<Joints, Diagnostic> {
    let links = Bodies::wired(context, LINKS);
    let kind = context.choice(KIND);
    let axis = axis(context)?;
    let centres: Vec<Vec3> =
        links.iter().map(|link| link.body.pose.apply(link.body.shape.bounds().centre())).collect();
    if links.len() < 2 {
        return Err(Diagnostic::error("a chain needs at least two links").on_field("links"));
    }
    if matches!(kind, Kind::Fixed | Kind::Rope) {
        warn_unused(context, &["friction", "damping"], "on this kind of joint");
    }
    let last = links.len() - 1;
    let [pins_start, pins_end] = context.choice(PINNED);
    let start = Bodies::optional(context, START)?;
    let end = Bodies::optional(context, END)?;
    let mut connections = Vec::new();
    if start.is_some() || pins_start {
        connections.push(Connection { holder: start, link: 0, from: 2.0 * centres[0] - centres[1] });
    }
    for link in 1..=last {
        connections.push(Connection { holder: Some(links[link - 1].clone()), link, from: centres[link - 1] });
    }
    if end.is_some() || pins_end {
        connections.push(Connection {
            holder: end,
            link: last,
            from: 2.0 * centres[last] - centres[last - 1],
        });
    }
    let mut joints = Vec::new();
    for (index, Connection { holder, link, from }) in connections.into_iter().enumerate() {
        let to = centres[link];
        let anchor = from.midpoint(to);
        let along = (to - from).try_normalize().ok_or_else(|| {
            Diagnostic::error(format!("link {link} is at the same place as its neighbour")).on_field("links")
        })?;
        let mut joint = match kind {
            Kind::Hinge => Joint::hinge(None, 0, anchor, axis),
            Kind::Fixed => Joint::fixed(None, 0, anchor),
            Kind::Rope => {
                Joint::span(None, 0, [from, to], Freedom::between(f32::NEG_INFINITY, from.distance(to)))
            }
            Kind::Ball => Joint::ball(None, 0, anchor, along),
        };
        if kind != Kind::Rope {
            set_turning_friction(context, &mut joint);
        }
        joints.push(Arc::new(RigidJoint::new(context, index, holder, links[link].clone(), joint)?));
    }
    Ok(Joints(joints))
}
