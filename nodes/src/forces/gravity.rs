use std::sync::Arc;

use flotsam_graph::{Behaviour, Context, Data, Descriptor, Diagnostic, ParamSpec};

use super::{CATEGORY, Force, Kind};
use crate::ports::FORCE;

pub fn descriptor() -> Descriptor {
    Descriptor::new(
        "gravity",
        "Gravity",
        CATEGORY,
        Behaviour::Once(run),
        "Accelerates bodies and liquid alike. Several add up.",
    )
    .output("force", FORCE)
    .param(
        ParamSpec::vector("acceleration", [0.0, -9.81, 0.0], "m/s²", "Its direction and strength.")
            .animated(),
    )
}

fn run(context: &Context) -> Result<Data, Diagnostic> {
    Ok(Arc::new(Force {
        node: context.name().to_owned(),
        kind: Kind::Gravity(context.signal("acceleration")),
    }))
}
