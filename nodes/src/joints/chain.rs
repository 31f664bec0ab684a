use std::sync::Arc;

use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, ManyInput, OptionalInput, ParamSpec};
use flotsam_sim::rigid::{Freedom, Joint};
use glam::Vec3;

use super::pairs::{resist_turning, with_resistance};
use super::{Joints, Tie, axis, bare, breakable};
use crate::bodies::Bodies;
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
    let own = bare(
        "chain",
        "Chain",
        run,
        "Joins each body to the next, midway between them. Make the links with an Array.",
    )
    .input(LINKS, "Two or more, in order.")
    .input(START, "What the first link hangs on, in place of the world.")
    .input(END, "What the last link is joined to, in place of the world.")
    .param(ParamSpec::choice(KIND, "Of its joints. Ropes run from centre to centre."))
    .param(ParamSpec::vector("axis", [0.0, 0.0, 1.0], "", "Of the hinges.").only_if("kind", "hinge"))
    .param(ParamSpec::choice(
        PINNED,
        "The ends that are fixed to the world, where no body is wired to them.",
    ));
    breakable(with_resistance(own), false)
}

fn run(context: &Context) -> Result<Joints, Diagnostic> {
    let links = Bodies::wired(context, LINKS);
    let kind = context.choice(KIND);
    let axis = axis(context)?;
    let middles: Vec<Vec3> =
        links.iter().map(|link| link.body.pose.apply(link.body.shape.bounds().centre())).collect();
    let (&[first, second, ..], &[.., last_but_one, last]) = (&middles[..], &middles[..]) else {
        return Err(Diagnostic::error("a chain needs at least two links").on_field("links"));
    };
    if matches!(kind, Kind::Fixed | Kind::Rope) {
        warn_unused(context, &["friction", "damping"], "on this kind of joint");
    }
    let mut pairs: Vec<_> =
        (1..links.len()).map(|link| (Some(links[link - 1].clone()), link, middles[link - 1])).collect();
    let [pins_start, pins_end] = context.choice(PINNED);
    for (end, is_pinned, link, beyond, place) in [
        (START, pins_start, 0, 2.0 * first - second, 0),
        (END, pins_end, links.len() - 1, 2.0 * last - last_but_one, usize::MAX),
    ] {
        let holder = Bodies::optional(context, end)?;
        if holder.is_some() || is_pinned {
            pairs.insert(place.min(pairs.len()), (holder, link, beyond));
        }
    }
    let tie = |(index, (holder, link, from)): (usize, (_, usize, Vec3))| {
        let to = middles[link];
        let anchor = from.midpoint(middles[link]);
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
            resist_turning(context, &mut joint);
        }
        Tie::new(context, index, holder, links[link].clone(), joint).map(Arc::new)
    };
    Ok(Joints(pairs.into_iter().enumerate().map(tie).collect::<Result<_, _>>()?))
}
