//! What an emitter wire carries.

use std::sync::Arc;

use flotsam_graph::{Context, Descriptor, Diagnostic, NodeFn, Operation, ParamSpec, Signal};
use flotsam_sim::geometry::Pose;
use flotsam_sim::liquid::{Emitter, EmitterState};
use glam::{Quat, Vec3};

use super::CATEGORY;
use super::material::FluidMaterial;
use crate::geometry::Placed;
use crate::{inputs, ports, vec3};

pub struct Source {
    pub node: String,
    /// As it is at the first frame.
    pub emitter: Emitter,
    pub stuff: Option<Arc<FluidMaterial>>,
    /// For a fill whose shape is all of the tank below this height.
    pub level: Option<f32>,
    /// `None` for a fill.
    pub stream: Option<Stream>,
}

impl Source {
    pub fn new(context: &Context, emitter: Emitter, stream: Option<Stream>) -> Self {
        Self {
            node: context.name().to_owned(),
            emitter,
            stuff: context.optional(inputs::FLUID_MATERIAL),
            level: None,
            stream,
        }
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
        descriptor.input(inputs::FLUID_MATERIAL, material)
    }
}

pub fn open_param() -> ParamSpec {
    ParamSpec::flag("open", true, "Whether it runs.").animated()
}

pub fn inherit_param() -> ParamSpec {
    ParamSpec::number("inherit", 1.0, "", "The share of its own motion that the liquid gets.")
        .range(0.0, 1.0)
        .advanced()
}

pub enum Mount {
    Shape(Placed),
    /// Its Y axis points along the direction, which starts as the last.
    Aimed {
        position: Signal,
        direction: Signal,
        first: Vec3,
    },
}

impl Mount {
    pub fn pose(&self, frame: f64) -> Result<Pose, Diagnostic> {
        match self {
            Self::Shape(placed) => placed.pose(frame),
            Self::Aimed { position, direction, first } => {
                let turn =
                    Quat::from_rotation_arc(*first, vec3(direction.vector(frame)?).normalize_or(*first));
                Ok(Pose {
                    position: vec3(position.vector(frame)?),
                    rotation: turn * Quat::from_rotation_arc(Vec3::Y, *first),
                })
            }
        }
    }
}

pub struct Stream {
    pub mount: Mount,
    pub velocity: Option<Signal>,
    /// In L/s.
    pub flow: Option<Signal>,
    pub open: Signal,
}

impl Stream {
    pub fn steer(&self, frame: f64, spout: &mut EmitterState) -> Result<(), Diagnostic> {
        spout.pose = self.mount.pose(frame)?;
        spout.open = self.open.flag(frame)?;
        spout.velocity =
            vec3(self.velocity.as_ref().map_or(Ok([0.0; 3]), |velocity| velocity.vector(frame))?);
        spout.flow = 1e-3 * self.flow.as_ref().map_or(Ok(0.0), |flow| flow.number(frame))? as f32;
        Ok(())
    }
}
