//! Emitters that are told their litres: the nozzle and the mesh emitter.

use std::sync::Arc;

use flotsam_graph::{Context, Descriptor, Diagnostic, Gizmo, ParamSpec};
use flotsam_sim::geometry::{Primitive, Shape};
use flotsam_sim::liquid::{Emitter, EmitterKind};
use glam::Vec3;

use super::source::{Source, Stream, running};
use crate::geometry::Shapes;
use crate::parent::{self, Track};
use crate::{SinglePrecision, inputs};

fn with_meter(descriptor: Descriptor) -> Descriptor {
    let flow =
        ParamSpec::number("flow", 5.0, "L/s", "It stops when the tank is full.").at_least(0.0).animated();
    running(descriptor.param(flow))
}

pub fn nozzle_descriptor() -> Descriptor {
    let help = "A round jet of so many litres a second. Its speed is that over its area; in a flat tank it \
        is a slot.";
    with_meter(
        Source::descriptor("nozzle", "Nozzle", nozzle, help, None)
            .param(
                ParamSpec::vector("position", [0.0, 0.6, 0.0], "m", "The middle of its mouth.")
                    .animated()
                    .gizmo(Gizmo::Position),
            )
            .param(
                ParamSpec::vector("direction", [0.0, -1.0, 0.0], "", "Where it points.")
                    .animated()
                    .gizmo(Gizmo::Direction),
            )
            .param(
                ParamSpec::number("diameter", 0.1, "m", "Of its mouth; at least two cells is best.")
                    .range(1e-5, 1e5)
                    .gizmo(Gizmo::Size),
            ),
    )
}

pub fn surface_descriptor() -> Descriptor {
    let help = "So many litres a second leave a shape evenly, on the side that its faces look to.";
    let shape = "It may be open, animated, and a body too.";
    with_meter(
        Source::descriptor("mesh_emitter", "Mesh Emitter", surface, help, Some(shape))
            .param(ParamSpec::number("speed", 0.5, "m/s", "Along the normals.").at_least(0.0)),
    )
}

fn metered(
    context: &Context,
    shape: Arc<Shape>,
    mount: Track,
    kind: EmitterKind,
) -> Result<Source, Diagnostic> {
    let mut emitter = Emitter::new(shape, mount.pose(context.frame.into())?, Vec3::ZERO);
    emitter.kind = kind;
    emitter.flow = 1e-3 * context.f32("flow");
    let stream =
        Stream { mount, velocity: None, flow: Some(context.signal("flow")), open: context.signal("open") };
    Source::inflow(context, emitter, stream)
}

fn nozzle(context: &Context) -> Result<Source, Diagnostic> {
    let first = context.vec3("direction").try_normalize();
    let first = first.ok_or_else(|| Diagnostic::error("a nozzle needs a direction").on_field("direction"))?;
    let mount = Track::Aimed {
        position: context.signal("position"),
        direction: context.signal("direction"),
        first_direction: first,
    };
    let mouth =
        Primitive::Cylinder { radius: 0.5 * context.f32("diameter"), height: 0.01 * context.f32("diameter") };
    metered(context, Arc::new(Shape::primitive(mouth)), mount, EmitterKind::Nozzle)
}

fn surface(context: &Context) -> Result<Source, Diagnostic> {
    let placed = Shapes::single(context, inputs::SHAPE)?;
    let shape = placed.shape.clone();
    let track = Track::of_shape(context, placed, parent::wired(context)?.as_deref())?;
    metered(context, shape, track, EmitterKind::Surface(context.f32("speed")))
}
