use flotsam_graph::{Context, Descriptor, Diagnostic, Operation, ParamSpec};

use super::{CATEGORY, Force, Kind};
use crate::ports;

pub fn descriptor() -> Descriptor {
    Descriptor::new(
        "gravity",
        "Gravity",
        CATEGORY,
        Operation::once(run, "force", ports::FORCE),
        "Accelerates bodies and liquid alike. Several add up.",
    )
    .param(
        ParamSpec::vector("acceleration", [0.0, -9.81, 0.0], "m/s²", "Its direction and strength.")
            .animated(),
    )
    .preset("Earth", [("acceleration", [0.0, -9.81, 0.0])])
    .preset("Mars", [("acceleration", [0.0, -3.71, 0.0])])
    .preset("Moon", [("acceleration", [0.0, -1.62, 0.0])])
    .preset("Orbit", [("acceleration", [0.0, 0.0, 0.0])])
}

fn run(context: &Context) -> Result<Force, Diagnostic> {
    Ok(Force { node: context.name().to_owned(), kind: Kind::Gravity(context.signal("acceleration")) })
}
