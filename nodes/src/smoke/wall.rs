use std::sync::Arc;

use flotsam_graph::{Behaviour, Context, Data, Descriptor, Diagnostic, ParamSpec};
use glam::Vec3;

use super::CATEGORY;
use crate::Single;
use crate::liquid::tank::SIDES;
use crate::ports::WALL;

pub struct Wall {
    pub node: String,
    /// Its place among [`SIDES`].
    pub side: usize,
    pub velocity: Vec3,
}

pub fn descriptor() -> Descriptor {
    let help =
        "A side of a smoke's tank that slides along itself, like a belt. It drags gas that has a viscosity.";
    Descriptor::new("moving_wall", "Moving Wall", CATEGORY, Behaviour::Once(run), help)
        .output("wall", WALL)
        .param(ParamSpec::choice("side", &["+y", "-y", "-x", "+x", "-z", "+z"], "`+y` is the lid."))
        .param(ParamSpec::vector("velocity", [1.0, 0.0, 0.0], "m/s", "Along the wall.").range(-1e6, 1e6))
}

fn run(context: &Context) -> Result<Data, Diagnostic> {
    let side = SIDES.iter().position(|side| *side == context.text("side")).unwrap_or(0);
    let velocity = context.vec3("velocity");
    if velocity[side / 2] != 0.0 {
        return Err(Diagnostic::error("a wall moves only along itself. For a piston, use a body")
            .on_field("velocity"));
    }
    Ok(Arc::new(Wall { node: context.name().to_owned(), side, velocity }))
}
