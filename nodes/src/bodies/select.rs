use flotsam_graph::{Context, Descriptor, Diagnostic, ManyInput, Operation, ParamSpec};

use super::{Bodies, CATEGORY};
use crate::pattern::Pattern;
use crate::ports;

const BODIES: ManyInput<Bodies> = ports::BODY.one_or_more("bodies");

pub fn descriptor() -> Descriptor {
    let help = "Picks some bodies, for a joint, a probe or a material: by the names from their file, then \
        by their order.";
    Descriptor::new(
        "select_bodies",
        "Select Bodies",
        CATEGORY,
        Operation::once(run, "body", ports::BODY),
        help,
    )
    .input(BODIES, "The bodies to pick from.")
    .param(Pattern::param("names"))
    .param(ParamSpec::integer("first", 0, "The first to keep, from 0. −1 is the last."))
    .param(ParamSpec::integer("count", 0, "How many to keep. 0 is all the rest.").at_least(0.0))
}

fn run(context: &Context) -> Result<Bodies, Diagnostic> {
    let all = Bodies::wired(context, BODIES);
    let pattern = Pattern::new(context.text("names"));
    let named: Vec<_> = all.iter().filter(|body| pattern.matches(&[&body.placed.name])).collect();
    if named.is_empty() {
        return Err(Pattern::nothing_among(all.iter().map(|body| &*body.placed.name)).on_field("names"));
    }
    let first = crate::place_among(context, "first", named.len())?;
    let count = if context.is_set("count") { context.number("count") as usize } else { usize::MAX };
    Ok(Bodies(named.into_iter().skip(first).take(count).cloned().collect()))
}
