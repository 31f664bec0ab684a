use std::sync::Arc;

use flotsam_graph::{Context, Descriptor, Diagnostic, Gizmo, Operation, ParamSpec};

use super::{Bodies, CATEGORY, RigidBody};
use crate::geometry::{MeshSequence, TREAT_AS, units};
use crate::{SinglePrecision, ports, warn_unused};

/// In frames. Files that start later than this after the first frame probably need a `shift`.
const LATEST_PLAUSIBLE_START: i32 = 500;

pub fn descriptor() -> Descriptor {
    let help = "A body that takes its shape from a numbered file in each frame, and pushes fluids and \
        bodies at the speed of its surface.";
    let path = "A pattern such as `swimmer.####.obj`, or any one of the files. `$F4` and `%04d` work too. \
        Missing frames are interpolated.";
    let treat_as = "A solid has its holes closed. A shell stays open. `auto` goes by the first frame's mesh.";
    let descriptor = Descriptor::new(
        "deforming_collider",
        "Deforming Collider",
        CATEGORY,
        Operation::once(run, "body", ports::BODY),
        help,
    )
    .param(ParamSpec::path("path", &["obj", "ply", "stl", "glb"], path).sequence("shift"))
    .param(ParamSpec::integer("shift", 0, "Added to a file's number to give its frame.").range(-1e7, 1e7));
    units::with_units(descriptor)
        .version(2)
        .param(ParamSpec::vector("translate", [0.0; 3], "m", "Moves all its frames.").gizmo(Gizmo::Position))
        .param(ParamSpec::choice(TREAT_AS, treat_as))
        .param(
            ParamSpec::number(
                "thickness",
                0.0,
                "m",
                "A shell's thickness. 0 is a hundredth of its longest side.",
            )
            .range(0.0, 1e4),
        )
        .param(
            ParamSpec::number(
                "friction",
                0.5,
                "",
                "Coulomb's coefficient. A contact takes the mean of its two bodies.",
            )
            .range(0.0, 10.0),
        )
        .param(
            ParamSpec::number("bounce", 0.1, "", "The share of its speed that a collision gives back.")
                .range(0.0, 1.0),
        )
}

fn run(context: &Context) -> Result<Bodies, Diagnostic> {
    let (meshes, placed) = MeshSequence::open(context)?;
    if placed.shape.thickness().is_none() {
        warn_unused(context, &["thickness"], "on a solid");
    }
    let sequence = context.sequence("path");
    let first = sequence.files()[0].frame;
    let last = sequence.files()[sequence.files().len() - 1].frame;
    if last <= context.frame || first - context.frame > LATEST_PLAUSIBLE_START {
        let message = format!(
            "its files are frames {first} to {last}, and the timeline starts at {}, so it stands still there",
            context.frame
        );
        context.warn(Diagnostic::warning(message).on_field("shift"));
    }
    let mut collider = RigidBody::keyframed(context, placed)?;
    collider.body.deforms = true;
    collider.body.friction = context.f32("friction");
    collider.body.bounce = context.f32("bounce");
    collider.meshes = Some(Arc::new(meshes));
    Ok(Bodies(vec![Arc::new(collider)]))
}
