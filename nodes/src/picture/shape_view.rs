use flotsam_formats::{Material, Prop, Shot};
use flotsam_graph::{Context, Descriptor, Diagnostic, ManyInput, Operation, Role};

use super::CATEGORY;
use super::stage::PALETTE;
use crate::bodies::Bodies;
use crate::geometry::Shapes;
use crate::{inputs, ports};

const SHAPES: ManyInput<Shapes> = ports::SHAPE.many("shapes");

pub fn descriptor() -> Descriptor {
    let help = "A plain picture of shapes and bodies where they are placed, with no simulation.";
    Descriptor::new("shape_view", "Shape View", CATEGORY, Operation::sink(run, Role::Picture), help)
        .input(SHAPES, "They follow their animation.")
        .input(inputs::BODIES, "Drawn as their shapes.")
}

fn run(context: &Context) -> Result<Shot, Diagnostic> {
    let bodies = Bodies::wired(context, inputs::BODIES)
        .into_iter()
        .map(|body| (body.placed.clone(), Some(body.id.clone())));
    let mut shot = Shot::default();
    for ((placed, owner), colour) in Shapes::wired(context, SHAPES)
        .into_iter()
        .map(|placed| (placed, None))
        .chain(bodies)
        .zip(PALETTE.iter().cycle())
    {
        let mut prop = Prop::new(&placed.shape, placed.pose(context.frame.into())?, Material::default());
        prop.material.colour = (*colour).into();
        prop.owner = owner;
        shot.props.push(prop);
    }
    Ok(shot)
}
