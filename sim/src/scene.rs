//! What a run is made of.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use glam::Vec3;

use crate::constants::STANDARD_GRAVITY;
use crate::coupling::{Link, LinkedBody};
use crate::drive::Drive;
use crate::forces::Force;
use crate::geometry::{Bounds, Pose, Shape};
use crate::parent::Child;
use crate::rigid::{Assembly, Body, Enclosure, Joint, Lining, Method, Settings, tanks_met};
use crate::solver::Fluid;
use crate::versions::{Component, Version};
use flotsam_core::SolverId;

/// All that stays the same through a run.
#[derive(Clone)]
pub struct Scene {
    pub bodies: Vec<Body>,
    pub joints: Vec<Joint>,
    pub rigid: Settings,
    /// A fluid's place in this list is its [`SolverId`].
    pub fluids: Vec<Arc<dyn Fluid>>,
    /// By fluid and body. A pair that is not listed has the default link.
    pub links: BTreeMap<(SolverId, usize), Link>,
    pub forces: Vec<Force>,
    /// The body that carries each part that has one.
    pub parents: BTreeMap<Child, usize>,
    /// By fluid and body: the shape that the fluid meets in place of the body's own. [`Self::carry_tank`] adds these.
    pub stand_ins: BTreeMap<(SolverId, usize), Arc<Shape>>,
    /// The walls of carried tanks, for other bodies to meet.
    pub linings: Vec<Lining>,
    /// The most bytes that the fluids may take together, at the start and at every step.
    pub memory_budget: u64,
}

impl Default for Scene {
    fn default() -> Self {
        Self {
            bodies: Vec::new(),
            joints: Vec::new(),
            rigid: Settings::default(),
            fluids: Vec::new(),
            links: BTreeMap::new(),
            forces: Vec::new(),
            parents: BTreeMap::new(),
            stand_ins: BTreeMap::new(),
            linings: Vec::new(),
            memory_budget: u64::MAX,
        }
    }
}

impl Scene {
    /// A scene with one fluid, and nothing else.
    pub fn of(fluid: impl Fluid) -> Self {
        Self { fluids: vec![Arc::new(fluid)], ..Self::default() }
    }

    pub fn add_fluid(&mut self, fluid: impl Fluid) -> SolverId {
        self.fluids.push(Arc::new(fluid));
        SolverId(self.fluids.len() - 1)
    }

    pub fn each_fluid(&self) -> impl Iterator<Item = (SolverId, &dyn Fluid)> {
        self.fluids.iter().enumerate().map(|(index, fluid)| (SolverId(index), &**fluid))
    }

    /// Its first fluid of that kind.
    pub fn fluid<T: Fluid>(&self) -> Option<&T> {
        self.fluids.iter().find_map(|fluid| fluid.downcast())
    }

    /// Its first fluid of that kind, to be changed. Clones of the scene keep theirs.
    pub fn fluid_mut<T: Fluid + Clone>(&mut self) -> Option<&mut T> {
        let fluid = self.fluids.iter_mut().find(|fluid| fluid.downcast::<T>().is_some())?;
        *fluid = Arc::new(fluid.downcast::<T>()?.clone());
        (Arc::get_mut(fluid)? as &mut dyn Any).downcast_mut()
    }

    pub fn link(&self, fluid: SolverId, body: usize) -> Link {
        self.links.get(&(fluid, body)).copied().unwrap_or_default()
    }

    pub fn link_mut(&mut self, fluid: SolverId, body: usize) -> &mut Link {
        self.links.entry((fluid, body)).or_default()
    }

    /// The bodies as one fluid sees them.
    pub fn linked_bodies(&self, fluid: SolverId) -> Vec<LinkedBody> {
        let linked = |(index, body): (usize, &Body)| {
            let mut seen = body.clone();
            if let Some(shape) = self.stand_ins.get(&(fluid, index)) {
                let mass = shape.mass();
                seen.density = body.mass() / mass.volume as f32;
                seen.centre_offset = body.centre() - mass.centre.as_vec3();
                seen.shape = shape.clone();
                // A solver that resolves contacts itself needs the walls only if other bodies meet those.
                seen.proxy = match self.linings.iter().any(|lining| lining.body == index) {
                    true => None,
                    false => body.proxy.clone().or(Some((body.shape.clone(), Pose::IDENTITY))),
                };
            }
            LinkedBody { body: seen, link: self.link(fluid, index) }
        };
        self.bodies.iter().enumerate().map(linked).collect()
    }

    /// Whether it is 2D: bodies then keep to a plane of constant Z.
    pub fn is_flat(&self) -> bool {
        self.fluids.iter().any(|fluid| fluid.is_flat())
    }

    /// The extent of each distinct tank, and its enclosure. Fluids that have the same extent share a tank.
    fn tanks(&self) -> (Vec<Bounds>, Vec<Enclosure>) {
        let mut extents = Vec::new();
        let mut enclosures: Vec<Enclosure> = Vec::new();
        for fluid in &self.fluids {
            let Some(enclosure) = fluid.enclosure() else { continue };
            let extent = fluid.extent();
            if let Some(known) = extents.iter().position(|&other| other == extent) {
                enclosures[known] = enclosures[known].shared_with(enclosure, extent);
            } else {
                extents.push(extent);
                enclosures.push(enclosure);
            }
        }
        (extents, enclosures)
    }

    /// Whether a body meets the floor and walls of a fluid's tank. It meets the tanks that it starts in or above,
    /// or else the nearest.
    pub fn meets_tank(&self, fluid: SolverId, body: usize) -> bool {
        let (extents, enclosures) = self.tanks();
        let tank = extents.iter().position(|&extent| extent == self.fluids[fluid.0].extent());
        tank.is_some_and(|tank| tanks_met(&self.bodies[body], &enclosures, self.is_flat())[tank])
    }

    /// The bodies and joints, in the tanks of the fluids.
    pub fn assembly(&self) -> Assembly<'_> {
        Assembly {
            bodies: &self.bodies,
            joints: &self.joints,
            settings: &self.rigid,
            linings: &self.linings,
            tanks: self.tanks().1,
            is_flat: self.is_flat(),
        }
    }

    /// Of its bodies, emitters, forces and regions, with repeats.
    pub fn shapes(&self) -> impl Iterator<Item = &Arc<Shape>> {
        let bodies = self.bodies.iter().map(|body| &body.shape);
        let proxies = self.bodies.iter().filter_map(|body| Some(&body.proxy.as_ref()?.0));
        let emitters = self.fluids.iter().flat_map(|fluid| fluid.fills().iter().chain(fluid.inflows()));
        let masks = self.forces.iter().filter_map(|force| Some(&force.mask.as_ref()?.shape));
        let regions = self.fluids.iter().flat_map(|fluid| fluid.regions());
        bodies
            .chain(proxies)
            .chain(emitters.map(|emitter| &emitter.shape))
            .chain(masks)
            .chain(regions)
            .chain(self.stand_ins.values())
    }

    /// Of the code that makes its frames. The mesher and whitewater only read frames, so they are never among them.
    pub fn versions(&self, is_on_gpu: impl Fn(SolverId) -> bool) -> Vec<Version> {
        let mut versions = Vec::new();
        for (id, fluid) in self.each_fluid() {
            versions.push(fluid.version());
            versions.extend(fluid.kernel_version().filter(|_| is_on_gpu(id)));
        }
        let has_bodies = !self.bodies.is_empty();
        if has_bodies || self.fluids.is_empty() {
            let contacts = match self.rigid.method {
                Method::Impulse => Component::Impulse,
                Method::Xpbd => Component::Xpbd,
                Method::Penalty => Component::Penalty,
            };
            versions.push(contacts.version());
        }
        if has_bodies || self.shapes().any(|shape| shape.as_primitive().is_none()) {
            versions.push(Component::Colliders.version());
        }
        versions
    }
}

impl Drive {
    /// Earth's gravity, with everything where `scene` starts it.
    pub fn still(scene: &Scene) -> Self {
        Self {
            gravity: Vec3::new(0.0, -STANDARD_GRAVITY, 0.0),
            poses: scene.bodies.iter().map(|body| body.pose).collect(),
            holds: scene.bodies.iter().map(|body| body.hold).collect(),
            goals: vec![Default::default(); scene.joints.len()],
            forces: scene.forces.iter().map(|force| force.start).collect(),
            fluids: scene.fluids.iter().map(|fluid| fluid.initial_drive()).collect(),
            morphs: Vec::new(),
        }
    }
}
