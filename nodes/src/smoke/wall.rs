use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, Operation, ParamSpec};
use glam::Vec3;

use super::CATEGORY;
use crate::{SinglePrecision, ports};

/// The values are places among the tank's [`SIDES`](crate::liquid::tank::SIDES).
const SIDE: Choice<usize> =
    Choice::new("side", &[("+y", 3), ("-y", 2), ("-x", 0), ("+x", 1), ("-z", 4), ("+z", 5)]);

pub struct Wall {
    pub node: String,
    /// Its place among the tank's sides.
    pub side: usize,
    pub velocity: Vec3,
}

pub fn descriptor() -> Descriptor {
    let help =
        "A side of a smoke's tank that slides along itself, like a belt. It drags gas that has a viscosity.";
    Descriptor::new("moving_wall", "Moving Wall", CATEGORY, Operation::once(run, "wall", ports::WALL), help)
        .param(ParamSpec::choice(SIDE, "The side that moves. `+y` is the lid."))
        .param(
            ParamSpec::vector("velocity", [1.0, 0.0, 0.0], "m/s", "The wall's velocity along itself.")
                .range(-1e6, 1e6),
        )
}

fn run(context: &Context) -> Result<Wall, Diagnostic> {
    let side = context.choice(SIDE);
    let velocity = context.vec3("velocity");
    if velocity[side / 2] != 0.0 {
        return Err(Diagnostic::error("a wall moves only along itself. For a piston, use a body")
            .on_field("velocity"));
    }
    Ok(Wall { node: context.name().to_owned(), side, velocity })
}
