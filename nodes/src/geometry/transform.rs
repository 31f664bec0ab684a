use std::collections::HashMap;
use std::sync::Arc;

use flotsam_graph::{Context, Descriptor, Diagnostic, Gizmo, Operation, ParamSpec};

use glam::{DAffine3, Vec3};

use super::memory::reserve_stretched;
use super::placed::Share;
use super::{CATEGORY, Move, Placed, Shapes, check_size};
use crate::{SinglePrecision, inputs, ports};

/// The least ratio of the smallest scale factor to the largest.
const FLATTEST: f32 = 1e-6;

pub fn descriptor() -> Descriptor {
    Descriptor::new(
        "transform",
        "Transform",
        CATEGORY,
        Operation::once(run, "shape", ports::SHAPE),
        "Scales a shape, turns it about the origin, then moves it.",
    )
    .input(inputs::SHAPES, "The shapes to move.")
    .param(
        ParamSpec::vector("translate", [0.0; 3], "m", "How far it moves.")
            .animated()
            .not_live()
            .gizmo(Gizmo::Position),
    )
    .param(
        ParamSpec::vector("rotate", [0.0; 3], "°", "Turns about X, then Y, then Z.")
            .animated()
            .not_live()
            .gizmo(Gizmo::Rotation),
    )
    .param(
        ParamSpec::vector(
            "scale",
            [1.0; 3],
            "",
            "Stretches it along its own axes, where it is. A negative factor mirrors.",
        )
        .gizmo(Gizmo::Scale),
    )
}

fn run(context: &Context) -> Result<Shapes, Diagnostic> {
    let mut shapes = Shapes::wired(context, inputs::SHAPES);
    if context.is_set("scale") {
        reserve_stretched(context, &shapes)?;
        stretch(&mut shapes, context.vec3("scale")).map_err(|error| error.on_field("scale"))?;
    }
    let step =
        Move::Parameters { translate: context.signal("translate"), rotate: Some(context.signal("rotate")) };
    for placed in &mut shapes {
        placed.moves = placed.moves.then(step.clone());
    }
    Ok(Shapes(shapes))
}

fn stretch(shapes: &mut [Placed], scale: Vec3) -> Result<(), Diagnostic> {
    if scale.abs().min_element() <= FLATTEST * scale.abs().max_element() {
        return Err(Diagnostic::error("this would flatten the shape to nothing"));
    }
    // Copies go on sharing their shape. The old one is kept, so that its address stays its own.
    let mut made = HashMap::new();
    let mut stretch_one = |placed: &mut Placed| {
        check_size((placed.shape.bounds().size() * scale).abs().max_element().into())?;
        let (_, scaled) = made
            .entry(Arc::as_ptr(&placed.shape))
            .or_insert_with(|| (placed.shape.clone(), Arc::new(placed.shape.scaled(scale))));
        placed.shape = scaled.clone();
        placed.offset *= scale;
        placed.pivot.position *= scale;
        if let Some(clip) = placed.clip.as_mut().map(Arc::make_mut) {
            clip.to_world = DAffine3::from_scale(scale.as_dvec3()) * clip.to_world;
        }
        Ok::<_, Diagnostic>(())
    };
    for placed in shapes {
        stretch_one(placed)?;
        if let Share::Largest(whole) = &mut placed.share {
            stretch_one(Arc::make_mut(whole))?;
        }
    }
    Ok(())
}
