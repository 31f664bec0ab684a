//! What emitters do to their parents, and the finite supplies that they draw on.
//!
//! An emitter gives off the mass `m` at the velocity `u` relative to its mount, at `r` from its parent's centre. The
//! parent takes the impulse `−m u` there. If the mass was the parent's own supply, it had the centre's velocity `V` and
//! leaves with the mount's, so the parent also pays for that difference and gets lighter:
//!
//! `M' V' = M V − m (u + k (V + ω × r))`, with `M' = M − m`,
//!
//! where `k` is the share of the mount's motion that the fluid inherits. The parent and the jet then keep their momentum.

use std::collections::BTreeMap;

use flotsam_core::{Attributes, SolverId};

use super::World;
use crate::coupling::LinkedBody;
use crate::drive::Drive;
use crate::emit::Discharge;
use crate::frame::{Frame, Layer};
use crate::parent::Child;
use crate::rigid::{Motion, Wrench};
use crate::scene::Scene;

/// The tag of the layer that has the `mass` of a fluid that each body carries as supplies, in kg.
const PAYLOAD_TAG: &str = "payload";

/// The m³ that each inflow with a finite supply has left, by fluid and inflow.
pub(super) struct Supplies(pub BTreeMap<(SolverId, usize), f64>);

impl Supplies {
    pub fn full(scene: &Scene) -> Self {
        let mut volumes = BTreeMap::new();
        for (id, fluid) in scene.each_fluid() {
            for (index, inflow) in fluid.inflows().iter().enumerate() {
                volumes.extend(inflow.supply.map(|volume| ((id, index), volume)));
            }
        }
        Self(volumes)
    }

    /// Tells the inflows how much they may still give, and closes those that are empty.
    pub fn limit(&self, drive: &mut Drive) {
        for (&(fluid, inflow), &volume) in &self.0 {
            let state = &mut drive.fluids[fluid.0].emitters[inflow];
            state.supply = volume;
            state.open &= volume > 0.0;
        }
    }

    /// The kg that dynamic bodies carry, by body, of the fluids that count.
    fn payloads(&self, scene: &Scene, counts: impl Fn(SolverId) -> bool) -> BTreeMap<usize, f32> {
        let mut masses = BTreeMap::new();
        for (&(fluid, inflow), &volume) in self.0.iter().filter(|((fluid, _), _)| counts(*fluid)) {
            if let Some(parent) = scene.recoiling_parent(fluid, inflow) {
                let density = scene.fluids[fluid.0].emitted_density(inflow);
                *masses.entry(parent).or_default() += density * volume as f32;
            }
        }
        masses
    }

    /// Gives the bodies that a fluid sees the mass of what they carry.
    pub fn load(&self, scene: &Scene, linked: &mut [LinkedBody]) {
        for (parent, payload) in self.payloads(scene, |_| true) {
            let body = &mut linked[parent].body;
            body.density = (scene.bodies[parent].mass() + payload) / body.shape.mass().volume as f32;
        }
    }

    pub fn publish(&self, scene: &Scene, fluid: SolverId) -> Option<Layer> {
        let payloads = self.payloads(scene, |other| other == fluid);
        let masses = (0..scene.bodies.len()).map(|body| payloads.get(&body).copied().unwrap_or(0.0));
        (!payloads.is_empty()).then(|| {
            Layer::new(
                PAYLOAD_TAG,
                1,
                Attributes::default().with("mass", masses.collect::<flotsam_core::Array>()),
            )
        })
    }
}

impl Scene {
    /// The dynamic body that an inflow pushes back, and that carries its supply.
    fn recoiling_parent(&self, fluid: SolverId, inflow: usize) -> Option<usize> {
        let parent = *self.parents.get(&Child::Inflow(fluid, inflow))?;
        let recoils = self.fluids[fluid.0].inflows()[inflow].recoils;
        (recoils && self.bodies[parent].motion == Motion::Dynamic).then_some(parent)
    }
}

impl Frame {
    /// The kg of a fluid that a body still carries as the supplies of its emitters.
    pub fn payload(&self, fluid: SolverId, body: usize) -> f32 {
        let layer = self.layers_of(fluid).find(|layer| layer.tag() == PAYLOAD_TAG);
        let masses = layer.and_then(|layer| layer.downcast::<Attributes>()?.get::<f32>("mass"));
        masses.and_then(|masses| masses.get(body).copied()).unwrap_or(0.0)
    }
}

impl World {
    /// Gives the parents the mass of what they have left to give. Each keeps its velocity. Says whether there are any.
    pub(super) fn weigh_payloads(&mut self) -> bool {
        let payloads = self.supplies.payloads(&self.scene, |_| true);
        for (&parent, payload) in &payloads {
            let body = &self.scene.bodies[parent];
            self.bodies.set_mass(parent, body.mass() + payload);
            self.forces.set_mass(parent, body, body.mass() + payload);
        }
        for fluid in &mut self.fluids {
            self.supplies.load(&self.scene, &mut fluid.linked);
        }
        !payloads.is_empty()
    }

    /// Takes what the fluids gave off in a substep of `dt` from the supplies, and pushes the parents back.
    pub(super) fn recoil(&mut self, dt: f32) {
        let mut reactions = Vec::new();
        let mut has_lightened = false;
        for fluid in &self.fluids {
            for discharge in fluid.solver.discharges() {
                let parent = self.scene.recoiling_parent(fluid.id, discharge.inflow);
                if let Some(volume) = self.supplies.0.get_mut(&(fluid.id, discharge.inflow)) {
                    *volume = (*volume - discharge.volume).max(0.0);
                    has_lightened |= parent.is_some();
                }
                reactions.extend(parent.map(|parent| (parent, self.reaction(fluid.id, discharge, parent))));
            }
        }
        if has_lightened {
            self.weigh_payloads();
            self.bodies.update_masses();
        }
        for (parent, impulse) in reactions {
            self.bodies.apply_impulse(parent, impulse, dt);
        }
    }

    /// The impulse on the lighter parent, about its centre.
    fn reaction(&self, fluid: SolverId, discharge: &Discharge, parent: usize) -> Wrench {
        let fluid = &self.scene.fluids[fluid.0];
        let emitter = &fluid.inflows()[discharge.inflow];
        let density = fluid.emitted_density(discharge.inflow);
        let body = self.bodies.body(parent);
        let lever = discharge.origin - body.centre;
        let mut flux = Wrench::at(lever, discharge.flux.linear);
        flux.angular += discharge.flux.angular;
        if emitter.supply.is_some() {
            let gained = emitter.inherit * (body.velocity + body.spin.cross(lever)) - body.velocity;
            flux = flux.plus(discharge.volume as f32, Wrench::at(lever, gained));
        }
        flux.times(-density)
    }
}
