//! What an emitter wire carries.

use std::sync::Arc;

use flotsam_graph::{Context, Descriptor, Diagnostic, NodeFn, Operation, ParamSpec, Signal};
use flotsam_sim::liquid::{Emitter, EmitterState};
use flotsam_sim::rigid::Motion;

use super::CATEGORY;
use super::material::FluidMaterial;
use crate::bodies::RigidBody;
use crate::parent::{self, PARENT, PARENT_HELP, Track};
use crate::{SinglePrecision, inputs, ports, vec3, warn_unused};

pub struct Source {
    pub node: String,
    /// As it is at the first frame.
    pub emitter: Emitter,
    pub material: Option<Arc<FluidMaterial>>,
    /// For a fill whose shape is all of the tank below this height.
    pub level: Option<f32>,
    /// `None` for a fill.
    pub stream: Option<Stream>,
    pub parent: Option<Arc<RigidBody>>,
}

impl Source {
    /// One that acts once, at the start.
    pub fn fill(context: &Context, emitter: Emitter) -> Result<Self, Diagnostic> {
        Ok(Self {
            node: context.name().to_owned(),
            emitter,
            material: context.optional(inputs::FLUID_MATERIAL),
            level: None,
            stream: None,
            parent: parent::wired_from_start(context, "a fill acts only on the first frame")?,
        })
    }

    /// One whose node has the [`running`] parameters.
    pub fn inflow(context: &Context, emitter: Emitter, stream: Stream) -> Result<Self, Diagnostic> {
        let parent = parent::wired(context)?;
        let is_on_dynamic_body = parent.as_ref().is_some_and(|parent| parent.body.motion == Motion::Dynamic);
        if !is_on_dynamic_body {
            warn_unused(context, &["recoil"], "without a dynamic `parent`");
        }
        let emitter = Emitter {
            inherit: context.f32("inherit"),
            recoils: is_on_dynamic_body && context.flag("recoil"),
            supply: context.is_set("supply").then(|| 1e-3 * context.number("supply")),
            ..emitter
        };
        Ok(Self {
            node: context.name().to_owned(),
            emitter,
            material: context.optional(inputs::FLUID_MATERIAL),
            level: None,
            stream: Some(stream),
            parent,
        })
    }

    /// The node has a `shape` input if there is help for one.
    pub fn descriptor(
        id: &'static str,
        title: &'static str,
        run: NodeFn<Source>,
        help: &'static str,
        shape_help: Option<&'static str>,
    ) -> Descriptor {
        let material = "What it gives, if that is not the solver's.";
        let mut descriptor =
            Descriptor::new(id, title, CATEGORY, Operation::once(run, "emitter", ports::EMITTER), help);
        if let Some(help) = shape_help {
            descriptor = descriptor.input(inputs::SHAPE, help);
        }
        descriptor.input(inputs::FLUID_MATERIAL, material).input(PARENT, PARENT_HELP)
    }
}

pub fn open_param() -> ParamSpec {
    ParamSpec::flag("open", true, "Whether it runs.").animated()
}

/// Adds the parameters of an emitter that runs: whether it does, and what passes between it and its parent.
pub fn running(descriptor: Descriptor) -> Descriptor {
    let recoil = "Whether it pushes a dynamic parent back, as a jet does. That body then carries the \
        `supply` as mass.";
    descriptor
        .param(open_param())
        .param(
            ParamSpec::number(
                "inherit",
                1.0,
                "",
                "The share of its motion, and its parent's, that the fluid gets.",
            )
            .range(0.0, 1.0)
            .advanced(),
        )
        .param(
            ParamSpec::number("supply", 0.0, "L", "It stops once it has given this much. 0 is never.")
                .at_least(0.0),
        )
        .param(ParamSpec::flag("recoil", true, recoil))
}

pub struct Stream {
    pub mount: Track,
    pub velocity: Option<Signal>,
    /// In L/s.
    pub flow: Option<Signal>,
    pub open: Signal,
}

impl Stream {
    pub fn steer(&self, frame: f64, state: &mut EmitterState) -> Result<(), Diagnostic> {
        state.pose = self.mount.pose(frame)?;
        state.open = self.open.flag(frame)?;
        state.velocity =
            vec3(self.velocity.as_ref().map_or(Ok([0.0; 3]), |velocity| velocity.vector(frame))?);
        state.flow = 1e-3 * self.flow.as_ref().map_or(Ok(0.0), |flow| flow.number(frame))? as f32;
        Ok(())
    }
}
