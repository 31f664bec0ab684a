use std::sync::Arc;

use flotsam_formats::{Material, Prop, Shot};
use flotsam_graph::{Behaviour, Context, Data, Descriptor, Diagnostic, Input, Role};

use super::CATEGORY;
use super::stage::PALETTE;
use crate::bodies::Bodies;
use crate::geometry::Shapes;
use crate::ports::{BODY, SHAPE};

pub fn descriptor() -> Descriptor {
    let help = "A plain picture of shapes and bodies where they are placed, with no simulation.";
    Descriptor::new("shape_view", "Shape View", CATEGORY, Behaviour::Frame(run), help)
        .input(Input::many("shapes", SHAPE, "They follow their animation."))
        .input(Input::many("bodies", BODY, "Drawn as their shapes."))
        .role(Role::Picture)
}

fn run(context: &Context) -> Result<Data, Diagnostic> {
    let bodies =
        Bodies::wired(context, "bodies").into_iter().map(|body| (body.placed.clone(), Some(body.id.clone())));
    let mut shot = Shot::default();
    for ((placed, owner), colour) in Shapes::wired(context, "shapes")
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
    Ok(Arc::new(shot))
}
