//! Nodes that join descriptions into a run.

pub mod coupling;
mod memory;
pub mod preparation;
pub mod readers;
pub mod simulate;
mod stages;
mod stepper;

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use flotsam_formats::WaterMaterial;
use flotsam_graph::{Data, Diagnostic, Lane, Outlined, Placement};
use flotsam_sim::geometry::{Mesh, Pose, Shape};
use flotsam_sim::liquid::{HeldLiquid, LiquidFrame};
use flotsam_sim::rigid::{Body, Colliders};
use flotsam_sim::smoke::SmokeFrame;
use flotsam_sim::waves::{Sea, WaveFrame};
use flotsam_sim::{Coupling, Footprint, Frame, Scene};
use glam::Vec3;

use crate::bodies::{Id, RigidBody};
use crate::forces::Force;
use crate::graphics::diagnose;
use crate::joints::RigidJoint;
use crate::liquid::fluid::Fluid;
use crate::liquid::source::Source;
use crate::smoke::Gas;
use crate::vec3;
use crate::waves::Open;

const CATEGORY: &str = "Simulation";

/// The user's hold on a body, for a [preview](flotsam_graph::Preview).
#[derive(Clone)]
pub struct Hand {
    pub body: Id,
    /// In the body's own space.
    pub point: Vec3,
    pub target: Vec3,
}

impl Hand {
    /// On a point of the world that `prop` has now, if that is a dynamic body.
    pub fn on(prop: &flotsam_formats::Prop, target: Vec3) -> Option<Self> {
        let body = prop.owner.clone().filter(|_| prop.is_dynamic)?;
        Some(Self { body, point: prop.pose.inverse().apply(target), target })
    }
}

/// What a fluid wire carries.
#[derive(Clone)]
pub enum Medium {
    Liquid(Arc<Fluid>),
    Gas(Arc<Gas>),
    Open(Arc<Open>),
}

impl Medium {
    fn node(&self) -> &str {
        match self {
            Self::Liquid(fluid) => &fluid.node,
            Self::Gas(gas) => &gas.node,
            Self::Open(open) => &open.node,
        }
    }

    fn liquid(&self) -> Option<&Arc<Fluid>> {
        if let Self::Liquid(fluid) = self { Some(fluid) } else { None }
    }

    fn gas(&self) -> Option<&Arc<Gas>> {
        if let Self::Gas(gas) = self { Some(gas) } else { None }
    }

    fn open(&self) -> Option<&Arc<Open>> {
        if let Self::Open(open) = self { Some(open) } else { None }
    }
}

/// What a node that reads frames may need of them.
#[derive(Clone, Copy, PartialEq)]
pub enum Matter {
    Liquid,
    Smoke,
    OpenWater,
}

/// A scene, with the nodes that its parts came from.
pub struct Setup {
    pub node: String,
    pub scene: Scene,
    /// In the order of the scene's bodies.
    pub bodies: Vec<Arc<RigidBody>>,
    pub joints: Vec<Arc<RigidJoint>>,
    /// At most one of these three.
    pub fluid: Option<Arc<Fluid>>,
    pub gas: Option<Arc<Gas>>,
    pub open: Option<(Arc<Open>, Arc<Sea>)>,
    /// Of that.
    pub placement: Placement,
    forces: Vec<Arc<Force>>,
    /// In seconds, and the frame whose animation holds meanwhile.
    pre_roll: (f64, f64),
    /// Of its bodies and of its joints.
    places: HashMap<Id, usize>,
    colliders: OnceLock<Colliders>,
    lids: OnceLock<Vec<Option<Arc<Mesh>>>>,
    footprint: Footprint,
}

impl Setup {
    /// Of a body or a joint, among the scene's.
    pub fn place_of(&self, id: &Id) -> Result<usize, Diagnostic> {
        self.places
            .get(id)
            .copied()
            .ok_or_else(|| Diagnostic::error(format!("`{}` is not wired into `{}`", id.0, self.node)))
    }

    pub fn has(&self, matter: Matter) -> bool {
        match matter {
            Matter::Liquid => self.fluid.is_some(),
            Matter::Smoke => self.gas.is_some(),
            Matter::OpenWater => self.open.is_some(),
        }
    }

    /// Why a node that needs this has no result.
    pub fn lack_of(&self, matter: Matter) -> String {
        let name = match matter {
            Matter::Liquid => "liquid",
            Matter::Smoke => "smoke",
            Matter::OpenWater => "open water",
        };
        format!("`{}` simulates no {name}", self.node)
    }

    /// Of its liquid or its gas, in the scene's order.
    fn inflows(&self) -> &[Arc<Source>] {
        let of_liquid = self.fluid.as_ref().map(|fluid| &fluid.inflows[..]);
        of_liquid.or(self.gas.as_ref().map(|gas| &gas.inflows[..])).unwrap_or(&[])
    }

    pub fn gravity(&self, frame: f64) -> Result<Vec3, Diagnostic> {
        gravity(&self.forces, frame)
    }

    pub fn colliders(&self, cancel: &AtomicBool) -> Result<&Colliders, Diagnostic> {
        if let Some(known) = self.colliders.get() {
            return Ok(known);
        }
        let made = Colliders::new(&self.scene, cancel).map_err(|error| self.blame(&error, 0.0))?;
        Ok(self.colliders.get_or_init(|| made))
    }

    /// For each body that is a shell which keeps open water out, what would close it.
    pub fn lids(&self) -> &[Option<Arc<Mesh>>] {
        let mut made = HashMap::new();
        let lid = |body: &Body| {
            let is_hull = body.shape.thickness().is_some() && body.coupling != Coupling::Off;
            is_hull.then(|| {
                Arc::clone(
                    made.entry(Arc::as_ptr(&body.shape))
                        .or_insert_with(|| Arc::new(flotsam_sim::geometry::lid(body.shape.mesh()))),
                )
            })
        };
        self.lids.get_or_init(|| self.scene.bodies.iter().map(lid).collect())
    }

    pub fn is_on_gpu(&self) -> bool {
        self.placement.lane == Lane::Gpu
    }

    /// Of the liquid's materials, by source; none for plain water.
    pub fn looks(&self) -> &[WaterMaterial] {
        self.fluid.as_ref().map_or(&[], |fluid| &fluid.looks)
    }

    /// The buffer that holds a frame's liquid. The one with the node's own name holds its bodies.
    pub fn liquid_buffer(&self) -> String {
        format!("{}.liquid", self.node)
    }
}

fn gravity(forces: &[Arc<Force>], frame: f64) -> Result<Vec3, Diagnostic> {
    forces.iter().filter_map(|force| Some(force.gravity()?.vector(frame).map(vec3))).sum()
}

/// One frame of a simulate node. A planner gets the [`Setup`] alone.
pub struct Simulated {
    pub setup: Arc<Setup>,
    pub frame: Frame,
    /// By body, of those that deform: the shape now, and its vertices' velocities.
    pub skins: HashMap<usize, (Arc<Shape>, Vec<Vec3>)>,
}

impl Outlined for Simulated {
    type Outline = Setup;

    fn outline(&self) -> Arc<Setup> {
        self.setup.clone()
    }
}

/// The solvers' own frame, if `result` is a simulate node's.
pub fn solver_frame(result: &Data) -> Option<&Frame> {
    Some(&result.downcast_ref::<Simulated>()?.frame)
}

impl Simulated {
    pub fn shape(&self, body: usize) -> &Arc<Shape> {
        self.skins.get(&body).map_or(&self.setup.scene.bodies[body].shape, |(shape, _)| shape)
    }

    /// On whichever device it is.
    pub fn held_liquid(&self) -> Result<&dyn HeldLiquid, Diagnostic> {
        let none = || Diagnostic::error(self.setup.lack_of(Matter::Liquid)).on_field("frames");
        self.frame.liquid.as_deref().ok_or_else(none)
    }

    pub fn liquid(&self) -> Result<&LiquidFrame, Diagnostic> {
        self.held_liquid()?.fetch().map_err(|error| diagnose(&error))
    }

    pub fn smoke(&self) -> Result<&SmokeFrame, Diagnostic> {
        let none = || Diagnostic::error(self.setup.lack_of(Matter::Smoke)).on_field("frames");
        self.frame.smoke.as_deref().ok_or_else(none)
    }

    pub fn waves(&self) -> Result<(&Arc<Sea>, &Arc<WaveFrame>), Diagnostic> {
        let none = || Diagnostic::error(self.setup.lack_of(Matter::OpenWater)).on_field("frames");
        self.setup.open.as_ref().map(|(_, sea)| sea).zip(self.frame.waves.as_ref()).ok_or_else(none)
    }

    /// The bodies that the fluid cannot enter.
    pub fn solids(&self) -> Vec<(&Shape, Pose)> {
        let bodies = self.setup.scene.bodies.iter().zip(&self.frame.bodies).enumerate();
        bodies
            .filter(|(_, (body, at))| body.is_obstacle() && at.is_present)
            .map(|(index, (_, at))| (&**self.shape(index), at.pose))
            .collect()
    }
}
