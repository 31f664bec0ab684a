//! The state at one instant, as it is published for playback: the bodies, and the layers that the solvers add.

mod chunk;
pub(crate) mod grid;
mod layer;
mod layout7;
mod rigid;
mod stored;
mod sums;

use std::sync::Arc;

use flotsam_core::{BodyId, SolverId};
use glam::Vec3;

pub use chunk::FrameError;
pub(crate) use layer::TypedLayer;
pub use layer::{Layer, LayerData};
pub use rigid::{BodyFrame, Contact, JointFrame};
pub use sums::{Balance, Loads, Peaks};

use crate::emit::Ledger;
use crate::error::Error;
use crate::markers::{HeldLiquid, LiquidFrame};
use crate::rigid::Wrench;
use crate::smoke::SmokeFrame;
use crate::waves::WaveFrame;

#[derive(Clone, Default)]
pub struct Frame {
    /// In the order of the scene's bodies, in which their ids rise.
    pub bodies: Vec<BodyFrame>,
    /// In the order of the scene's joints.
    pub joints: Vec<JointFrame>,
    /// Where bodies rest now, and where they collided since the last frame; up to 4096 of each.
    pub contacts: Vec<Contact>,
    pub layers: Vec<Layer>,
}

impl Frame {
    pub fn body(&self, id: BodyId) -> Option<&BodyFrame> {
        self.bodies.binary_search_by_key(&id, |body| body.id).ok().map(|index| &self.bodies[index])
    }

    /// Adds what a solver has published.
    pub fn add_layers(&mut self, solver: SolverId, layers: impl IntoIterator<Item = Layer>) {
        for mut layer in layers {
            layer.solver = solver;
            self.layers.push(layer);
        }
    }

    /// Adds a solver's load on each body, as a layer and to the bodies' sums. Bodies past the end of `loads` have none.
    pub fn add_loads(&mut self, solver: SolverId, loads: &[Wrench]) {
        self.add_loads_with_peaks(solver, loads, Default::default());
    }

    pub(crate) fn add_loads_with_peaks(
        &mut self,
        solver: SolverId,
        loads: &[Wrench],
        [peak_forces, peak_torques]: [Arc<Vec<Vec3>>; 2],
    ) {
        let padded = (0..self.bodies.len()).map(|body| loads.get(body).copied().unwrap_or_default());
        let (forces, torques) = padded.map(|load| (load.linear, load.angular)).unzip();
        self.add_layers(
            solver,
            [Layer::typed(Loads {
                forces: Arc::new(forces),
                torques: Arc::new(torques),
                peak_forces,
                peak_torques,
            })],
        );
        self.sum_loads();
    }

    fn sum_loads(&mut self) {
        for (number, loads) in self.layers.iter().filter_map(Layer::downcast::<Loads>).enumerate() {
            for ((body, &force), &torque) in self.bodies.iter_mut().zip(&*loads.forces).zip(&*loads.torques) {
                // The sums start from the first load, since adding it to zero would lose the sign of a zero.
                body.fluid_force = if number == 0 { force } else { body.fluid_force + force };
                body.fluid_torque = if number == 0 { torque } else { body.fluid_torque + torque };
            }
        }
    }

    pub fn layers_of(&self, solver: SolverId) -> impl Iterator<Item = &Layer> {
        self.layers.iter().filter(move |layer| layer.solver == solver)
    }

    fn typed<T: TypedLayer>(&self, solver: SolverId) -> Option<&T> {
        self.layers_of(solver).find_map(Layer::downcast)
    }

    /// A solver's liquid, on whichever device it is.
    pub fn held_liquid(&self, solver: SolverId) -> Option<&dyn HeldLiquid> {
        self.typed::<Arc<dyn HeldLiquid>>(solver).map(|liquid| &**liquid)
    }

    /// A solver's liquid in main memory. The first call may have to wait for the device that holds it.
    pub fn liquid(&self, solver: SolverId) -> Result<Option<&LiquidFrame>, Error> {
        self.held_liquid(solver).map(HeldLiquid::fetch).transpose()
    }

    pub fn smoke(&self, solver: SolverId) -> Option<&SmokeFrame> {
        self.typed(solver)
    }

    pub fn waves(&self, solver: SolverId) -> Option<&Arc<WaveFrame>> {
        self.typed(solver)
    }

    /// Every liquid has one.
    pub fn ledger(&self, solver: SolverId) -> Option<Ledger> {
        self.typed(solver).copied()
    }

    /// Only SPH and MPH have one.
    pub fn balance(&self, solver: SolverId) -> Option<Balance> {
        self.typed(solver).copied()
    }

    /// A frame that no step has led to has none.
    pub fn peaks(&self) -> Option<&Peaks> {
        self.layers.iter().find_map(Layer::downcast)
    }

    pub fn loads(&self, solver: SolverId) -> Option<&Loads> {
        self.typed(solver)
    }
}
