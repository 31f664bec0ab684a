//! Box, sphere and cylinder.

use flotsam_graph::{Context, Descriptor, Diagnostic, Gizmo, NodeFn, Operation, ParamSpec};
use flotsam_sim::geometry::{Primitive, Shape};
use glam::Vec3;

use super::placed::Move;
use super::{CATEGORY, Placed, Shapes};
use crate::{SinglePrecision, ports};

pub fn box_descriptor() -> Descriptor {
    let run = |context: &Context| place(context, Primitive::Box { size: context.vec3("size") });
    primitive("box", "Box", run, "A box.").param(
        ParamSpec::vector("size", [0.2; 3], "m", "The lengths of its sides.")
            .range(1e-5, 1e5)
            .gizmo(Gizmo::CentredSize),
    )
}

pub fn sphere_descriptor() -> Descriptor {
    let run = |context: &Context| place(context, Primitive::Sphere { radius: context.f32("radius") });
    primitive("sphere", "Sphere", run, "A ball.")
        .param(length("radius", 0.1, "Its radius.").gizmo(Gizmo::Size))
}

pub fn cylinder_descriptor() -> Descriptor {
    let run = |context: &Context| {
        place(context, Primitive::Cylinder { radius: context.f32("radius"), height: context.f32("height") })
    };
    primitive("cylinder", "Cylinder", run, "An upright cylinder.")
        .param(length("radius", 0.1, "Its radius.").gizmo(Gizmo::Size))
        .param(length("height", 0.2, "Its length along Y.").gizmo(Gizmo::Height))
}

fn length(name: &'static str, default: f64, help: &'static str) -> ParamSpec {
    ParamSpec::number(name, default, "m", help).range(1e-5, 1e5)
}

fn primitive(id: &'static str, title: &'static str, run: NodeFn<Shapes>, help: &'static str) -> Descriptor {
    Descriptor::new(id, title, CATEGORY, Operation::once(run, "shape", ports::SHAPE), help).param(
        ParamSpec::vector("position", [0.0; 3], "m", "Where its centre is.")
            .animated()
            .not_live()
            .gizmo(Gizmo::Position),
    )
}

fn place(context: &Context, primitive: Primitive) -> Result<Shapes, Diagnostic> {
    let moves = vec![Move::Parameters { translate: context.signal("position"), rotate: None }];
    Ok(Shapes::one(Placed::new(Shape::primitive(primitive), Vec3::ZERO, moves)))
}
