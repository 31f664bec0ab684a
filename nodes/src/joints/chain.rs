use std::sync::Arc;

use flotsam_graph::{Context, Data, Descriptor, Diagnostic, Input, ParamSpec};
use flotsam_sim::rigid::{Freedom, Joint};
use glam::Vec3;

use super::pairs::{resist_turning, with_resistance};
use super::{Joints, Tie, axis, bare, breakable};
use crate::bodies::Bodies;
use crate::ports::BODY;
use crate::warn_unused;

pub fn descriptor() -> Descriptor {
    let own = bare(
        "chain",
        "Chain",
        run,
        "Joins each body to the next, midway between them. Make the links with an Array.",
    )
    .input(Input::one_or_more("links", BODY, "Two or more, in order."))
    .input(Input::optional("start", BODY, "What the first link hangs on, in place of the world."))
    .input(Input::optional("end", BODY, "What the last link is joined to, in place of the world."))
    .param(ParamSpec::choice(
        "kind",
        &["ball", "hinge", "fixed", "rope"],
        "Of its joints. Ropes run from centre to centre.",
    ))
    .param(ParamSpec::vector("axis", [0.0, 0.0, 1.0], "", "Of the hinges.").only_if("kind", "hinge"))
    .param(ParamSpec::choice(
        "pinned",
        &["start", "both", "end", "neither"],
        "The ends that are fixed to the world, where no body is wired to them.",
    ));
    breakable(with_resistance(own), false)
}

fn run(context: &Context) -> Result<Data, Diagnostic> {
    let links = Bodies::wired(context, "links");
    let kind = context.text("kind");
    let axis = axis(context)?;
    let middles: Vec<Vec3> =
        links.iter().map(|link| link.body.pose.apply(link.body.shape.bounds().centre())).collect();
    let (&[first, second, ..], &[.., last_but_one, last]) = (&middles[..], &middles[..]) else {
        return Err(Diagnostic::error("a chain needs at least two links").on_field("links"));
    };
    if matches!(kind, "fixed" | "rope") {
        warn_unused(context, &["friction", "damping"], "on this kind of joint");
    }
    let mut pairs: Vec<_> =
        (1..links.len()).map(|link| (Some(links[link - 1].clone()), link, middles[link - 1])).collect();
    for (end, link, beyond, place) in [
        ("start", 0, 2.0 * first - second, 0),
        ("end", links.len() - 1, 2.0 * last - last_but_one, usize::MAX),
    ] {
        let holder = Bodies::single(context, end)?;
        if holder.is_some() || [end, "both"].contains(&context.text("pinned")) {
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
            "hinge" => Joint::hinge(None, 0, anchor, axis),
            "fixed" => Joint::fixed(None, 0, anchor),
            "rope" => {
                Joint::span(None, 0, [from, to], Freedom::between(f32::NEG_INFINITY, from.distance(to)))
            }
            _ => Joint::ball(None, 0, anchor, along),
        };
        if kind != "rope" {
            resist_turning(context, &mut joint);
        }
        Tie::new(context, index, holder, links[link].clone(), joint).map(Arc::new)
    };
    Ok(Arc::new(Joints(pairs.into_iter().enumerate().map(tie).collect::<Result<_, _>>()?)))
}
