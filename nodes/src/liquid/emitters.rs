//! Fills, the inflow and the drain.

use std::sync::Arc;

use flotsam_graph::{Context, Descriptor, Diagnostic, Gizmo, Operation, ParamSpec};
use flotsam_sim::geometry::{Pose, Primitive, Shape};
use flotsam_sim::liquid::{Emitter, EmitterKind};
use glam::Vec3;

use super::CATEGORY;
use super::source::{Source, Stream, open_param, running};
use crate::geometry::{Placed, Shapes};
use crate::parent::{self, PARENT, PARENT_HELP, Track};
use crate::{SinglePrecision, inputs, ports};

const ALONG_OWN_AXES: &str = "Of the liquid, along the shape's own axes.";

fn dry_hulls_param(default: bool) -> ParamSpec {
    ParamSpec::flag(
        "dry_hulls",
        default,
        "Fills only the largest connected space, which leaves boats and cups empty.",
    )
}

pub fn fill_descriptor() -> Descriptor {
    let help =
        "Fills a shape with liquid or smoke at the first frame, except where bodies or earlier fills are.";
    let shape = "The space to fill. It may reach outside the tank.";
    Source::descriptor("fill", "Fill", fill, help, Some(shape))
        .param(ParamSpec::vector("velocity", [0.0; 3], "m/s", ALONG_OWN_AXES))
        .param(dry_hulls_param(false))
        .param(ParamSpec::vector(
            "spin",
            [0.0; 3],
            "°/s",
            "Of the liquid about the shape's centre, along its own axes.",
        ))
}

pub fn level_descriptor() -> Descriptor {
    Source::descriptor(
        "fill_level",
        "Fill to Level",
        fill_level,
        "Fills the tank up to a height at the first frame.",
        None,
    )
    .param(
        ParamSpec::number("level", 0.3, "m", "The height of the surface in the world.").gizmo(Gizmo::Level),
    )
    .param(ParamSpec::vector("velocity", [0.0; 3], "m/s", "Of the liquid."))
    .param(dry_hulls_param(true))
}

pub fn inflow_descriptor() -> Descriptor {
    let help = "Streams liquid or smoke through a shape. The flow is the shape's cross-section times the \
        speed; it stops when the tank is full. Smoke with no velocity is just kept up there.";
    let shape = "It may be animated, and may stick out of a wall or a body.";
    let velocity = ParamSpec::vector("velocity", [0.0, -1.0, 0.0], "m/s", ALONG_OWN_AXES).animated();
    let profile = "What the velocity of smoke is multiplied by. An expression may use `position`, which is a \
        point of the shape in the world, as that stands on the first frame.";
    let profile = ParamSpec::number("profile", 1.0, "", profile).per_place().advanced();
    running(Source::descriptor("inflow", "Inflow", inflow, help, Some(shape)).param(velocity).param(profile))
}

pub fn drain_descriptor() -> Descriptor {
    let help = "Takes away the liquid or smoke that enters a shape. Under a surface, it draws as a hole of \
        its size would.";
    Descriptor::new("drain", "Drain", CATEGORY, Operation::once(drain, "emitter", ports::EMITTER), help)
        .input(inputs::SHAPE, "It may be animated.")
        .input(PARENT, PARENT_HELP)
        .param(open_param())
}

/// The wired shape, as an emitter at the first frame.
fn shaped(context: &Context, velocity: Vec3) -> Result<(Placed, Emitter), Diagnostic> {
    let placed = Shapes::single(context, inputs::SHAPE)?;
    placed.require_volume()?;
    let emitter = Emitter::new(placed.shape.clone(), placed.pose(context.frame.into())?, velocity);
    Ok((placed, emitter))
}

fn fill(context: &Context) -> Result<Source, Diagnostic> {
    let (placed, mut emitter) = shaped(context, context.vec3("velocity"))?;
    placed.expect_still(context, "An inflow can move");
    emitter.spin = context.vec3("spin").map(f32::to_radians);
    emitter.is_connected = context.flag("dry_hulls");
    Source::fill(context, emitter)
}

fn fill_level(context: &Context) -> Result<Source, Diagnostic> {
    // The solver, which knows the tank, gives it its shape.
    let shape = Arc::new(Shape::primitive(Primitive::Box { size: Vec3::ONE }));
    let mut emitter = Emitter::new(shape, Pose::IDENTITY, context.vec3("velocity"));
    emitter.is_connected = context.flag("dry_hulls");
    Ok(Source { level: Some(context.f32("level")), ..Source::fill(context, emitter)? })
}

fn inflow(context: &Context) -> Result<Source, Diagnostic> {
    let (placed, mut emitter) = shaped(context, context.vec3("velocity"))?;
    if context.is_set("profile") {
        let profile = context.signal("profile");
        let at = move |point: Vec3| {
            profile.at_place(point.as_dvec3().into()).map_or(f32::NAN, |share| share as f32)
        };
        emitter.profile = Some(Arc::new(at));
    }
    let stream = Stream {
        mount: Track::of_shape(context, placed, parent::wired(context)?.as_deref())?,
        velocity: Some(context.signal("velocity")),
        flow: None,
        open: context.signal("open"),
    };
    Source::inflow(context, emitter, stream)
}

fn drain(context: &Context) -> Result<Source, Diagnostic> {
    let (placed, mut emitter) = shaped(context, Vec3::ZERO)?;
    emitter.kind = EmitterKind::Drain;
    let parent = parent::wired(context)?;
    let mount = Track::of_shape(context, placed, parent.as_deref())?;
    let stream = Stream { mount, velocity: None, flow: None, open: context.signal("open") };
    Ok(Source {
        node: context.name().to_owned(),
        emitter,
        material: None,
        level: None,
        stream: Some(stream),
        parent,
    })
}
