use flotsam_graph::{Context, Descriptor, Diagnostic, Operation, ParamSpec, Value};
use flotsam_sim::geometry::Pose;
use glam::{DVec3, Quat, dvec3};

use super::placed::Move;
use super::{CATEGORY, Shapes, reserve_copies};
use crate::{inputs, ports};

pub fn descriptor() -> Descriptor {
    let help = "Copies shapes in a row or a lattice. Expressions for `shift`, `axis` and `angle` may use \
        `index`, which counts copies from 0: along X, then Z, then Y.";
    Descriptor::new("array", "Array", CATEGORY, Operation::once(run, "shape", ports::SHAPE), help)
        .input(inputs::SHAPES, "The shapes in each copy.")
        .param(
            ParamSpec::vector("count", [5.0, 1.0, 1.0], "", "The number of copies along each axis.")
                .range(1.0, 1e5),
        )
        .param(ParamSpec::vector("spacing", [0.3; 3], "m", "The distance between copies along each axis."))
        .param(ParamSpec::vector("shift", [0.0; 3], "m", "An extra offset for each copy.").per_copy())
        .param(
            ParamSpec::vector(
                "axis",
                [0.0, 1.0, 0.0],
                "",
                "The axis through the origin that each copy turns about, before it moves.",
            )
            .per_copy(),
        )
        .param(ParamSpec::number("angle", 0.0, "°", "How far each copy turns.").per_copy())
}

fn run(context: &Context) -> Result<Shapes, Diagnostic> {
    let shapes = Shapes::wired(context, inputs::SHAPES);
    let count = DVec3::from(context.vector("count"));
    if count.round() != count {
        return Err(Diagnostic::error("these must be whole numbers").on_field("count"));
    }
    let total = Shapes::check_count(count.element_product() * shapes.len() as f64)
        .map_err(|error| error.on_field("count"))?;
    reserve_copies(context, total)?;
    if !context.is_set("angle") {
        crate::warn_unused(context, &["axis"], "without an `angle`");
    }
    let shifts = context.signal("shift");
    let axes = context.signal("axis");
    let angles = context.signal("angle");
    let mut copies = Vec::new();
    for index in 0..total / shapes.len() {
        let Value::Vector(shift) = shifts.for_copy(index)? else { unreachable!("`shift` is a vector") };
        let Value::Vector(axis) = axes.for_copy(index)? else { unreachable!("`axis` is a vector") };
        let Value::Number(angle) = angles.for_copy(index)? else { unreachable!("`angle` is a number") };
        // Copies count along X first, then Z, then Y.
        let cell = (index as f64 / dvec3(1.0, count.x * count.z, count.x)).floor() % count;
        let axis = DVec3::from(axis).try_normalize().or((angle == 0.0).then_some(DVec3::Y));
        let axis = axis.ok_or_else(|| {
            Diagnostic::error(format!("for copy {index}, this has no direction")).on_field("axis")
        })?;
        let pose = Pose {
            position: (cell * DVec3::from(context.vector("spacing")) + DVec3::from(shift)).as_vec3(),
            rotation: Quat::from_axis_angle(axis.as_vec3(), (angle % 360.0).to_radians() as f32),
        };
        copies.extend(shapes.iter().map(|placed| placed.moved(Move::Fixed(pose))));
    }
    Ok(Shapes(copies))
}
