//! A scene, with the nodes that its parts came from.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use flotsam_graph::{Diagnostic, Lane, Placement};
use flotsam_sim::geometry::{Mesh, lid};
use flotsam_sim::rigid::Colliders;
use flotsam_sim::waves::Sea;
use flotsam_sim::{Coupling, Error, Footprint, Part, Scene, SolverId, Warning};
use glam::Vec3;

use super::{Matter, Medium};
use crate::bodies::{Id, RigidBody};
use crate::forces::Force;
use crate::graphics::diagnose;
use crate::joints::RigidJoint;
use crate::vec3;

pub struct Setup {
    pub node: String,
    pub scene: Scene,
    /// In the order of the scene's lists.
    pub bodies: Vec<Arc<RigidBody>>,
    pub joints: Vec<Arc<RigidJoint>>,
    pub fluids: Vec<FluidSetup>,
    pub(super) forces: Vec<Arc<Force>>,
    pub(super) pre_roll_seconds: f64,
    /// Its animation holds during the pre-roll.
    pub(super) first_frame: f64,
    /// Of its bodies and of its joints, in the scene's lists.
    pub(super) places: HashMap<Id, usize>,
    pub(super) colliders: OnceLock<Colliders>,
    pub(super) lids: OnceLock<Vec<Option<Arc<Mesh>>>>,
    pub(super) footprint: Footprint,
}

/// One fluid of a simulation.
pub struct FluidSetup {
    pub id: SolverId,
    pub medium: Arc<Medium>,
    /// Where it runs among these bodies.
    pub placement: Placement,
    /// Whether it is a grid liquid that meets some of them by their own triangles.
    pub has_thin_walls: bool,
    /// If it is open water: its waves under this scene's gravity.
    pub sea: Option<Arc<Sea>>,
}

impl FluidSetup {
    pub fn is_on_gpu(&self) -> bool {
        self.placement.lane == Lane::Gpu
    }

    /// The name of the buffer that holds its part of a frame.
    pub fn buffer(&self) -> String {
        format!("{}.frame", self.medium.node)
    }
}

impl Setup {
    /// Of a body or a joint, among the scene's.
    pub fn place_of(&self, id: &Id) -> Result<usize, Diagnostic> {
        self.places
            .get(id)
            .copied()
            .ok_or_else(|| Diagnostic::error(format!("`{}` is not wired into `{}`", id.0, self.node)))
    }

    pub fn fluids_of(&self, matter: Matter) -> impl Iterator<Item = &FluidSetup> {
        self.fluids.iter().filter(move |fluid| fluid.medium.matter() == Some(matter))
    }

    pub fn gravity(&self, frame: f64) -> Result<Vec3, Diagnostic> {
        gravity(&self.forces, frame)
    }

    pub fn colliders(&self, cancel: &AtomicBool) -> Result<&Colliders, Diagnostic> {
        if let Some(known) = self.colliders.get() {
            return Ok(known);
        }
        let made = Colliders::new(&self.scene.assembly(), cancel).map_err(|error| self.blame(&error, 0.0))?;
        Ok(self.colliders.get_or_init(|| made))
    }

    /// For each body that is a shell which keeps open water out, what would close it.
    pub fn lids(&self) -> &[Option<Arc<Mesh>>] {
        let mut made = HashMap::new();
        let lid_of = |index: usize| {
            let shape = &self.scene.bodies[index].shape;
            let is_afloat = |sea: &FluidSetup| self.scene.link(sea.id, index).direction != Coupling::Off;
            let is_hull = shape.thickness().is_some() && self.fluids_of(Matter::OpenWater).any(is_afloat);
            is_hull.then(|| {
                Arc::clone(made.entry(Arc::as_ptr(shape)).or_insert_with(|| Arc::new(lid(shape.mesh()))))
            })
        };
        self.lids.get_or_init(|| (0..self.bodies.len()).map(lid_of).collect())
    }

    /// The node to blame for a `part` of the scene or of one of its fluids, at `frame`.
    pub(super) fn node_of(&self, part: Option<Part>, fluid: Option<SolverId>, frame: f64) -> &str {
        let medium = fluid.map(|id| &self.fluids[id.0].medium);
        let strength = |force: &Force| match force.gravity().map(|gravity| gravity.vector(frame)) {
            None => 0.0,
            Some(Ok(acceleration)) => vec3(acceleration).length(),
            Some(Err(_)) => f32::INFINITY,
        };
        let node = match part {
            Some(Part::Body(index)) => return &self.bodies[index].id.0,
            Some(Part::Joint(index)) => return &self.joints[index].id.0,
            Some(Part::Gravity) => {
                self.forces.iter().max_by(|a, b| strength(a).total_cmp(&strength(b))).map(|force| &force.node)
            }
            Some(Part::Inflow(index)) => {
                medium.map(|medium| medium.inflows.get(index).map_or(&medium.node, |inflow| &inflow.node))
            }
            Some(Part::Fluid) => medium.map(|medium| &medium.node),
            None => None,
        };
        node.unwrap_or(&self.node)
    }

    pub(super) fn named(&self, warnings: Vec<Warning>, frame: f64) -> Vec<Diagnostic> {
        let named = |Warning { part, fluid, message }| {
            Diagnostic::warning(message).on_node(self.node_of(Some(part), fluid, frame))
        };
        warnings.into_iter().map(named).collect()
    }

    pub(super) fn blame(&self, error: &Error, frame: f64) -> Diagnostic {
        // A device that fails between steps names no fluid.
        let on_gpu = || self.fluids.iter().find(|fluid| fluid.is_on_gpu()).map(|fluid| fluid.id);
        diagnose(error).on_node(self.node_of(error.part(), error.fluid().or_else(on_gpu), frame))
    }
}

pub(super) fn gravity(forces: &[Arc<Force>], frame: f64) -> Result<Vec3, Diagnostic> {
    forces.iter().filter_map(|force| Some(force.gravity()?.vector(frame).map(vec3))).sum()
}
