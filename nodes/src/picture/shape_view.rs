use flotsam_graph::{Context, Descriptor, Diagnostic, ManyInput, Operation, Role};
use flotsam_scene::{Content, Material, Prop, Shot};

use super::CATEGORY;
use super::bodies::PALETTE;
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
    let shapes = Shapes::wired(context, SHAPES).into_iter().map(|placed| (placed, None));
    let bodies = Bodies::wired(context, inputs::BODIES).into_iter();
    let bodies = bodies.map(|body| (body.placed.clone(), Some(body.id.clone())));
    let mut shot = Shot::default();
    for ((placed, owner), &colour) in shapes.chain(bodies).zip(PALETTE.iter().cycle()) {
        let material = Material { colour: colour.into(), ..Material::default() };
        let pose = placed.pose(context.frame.into())?;
        let prop = Prop::with_bounds(placed.shape.mesh().clone(), placed.shape.bounds(), pose, material);
        shot.add(&*placed.name, Content::Prop(Prop { owner, ..prop }));
    }
    Ok(shot)
}
