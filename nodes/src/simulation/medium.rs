//! What a fluid wire carries.

use std::sync::Arc;

use flotsam_graph::{Context, Placement};
use flotsam_scene::WaterMaterial;
use flotsam_sim::liquid::Liquid;
use flotsam_sim::particles::ParticleLiquid;
use flotsam_sim::smoke::Smoke;
use flotsam_sim::waves::OpenWater;
use flotsam_sim::{CouplingMethod, Fluid};

use crate::liquid::changes::Changer;
use crate::liquid::source::Source;
use crate::liquid::tank::Tank;

/// A fluid, with the nodes that its parts came from.
pub struct Medium {
    pub(crate) node: String,
    pub(crate) fluid: Arc<dyn Fluid>,
    /// Where it runs, unless one of its bodies needs the CPU.
    pub(crate) placement: Placement,
    /// For bodies that have no coupling node.
    pub(crate) method: CouplingMethod,
    /// If a body carries it.
    pub(crate) carried_tank: Option<Arc<Tank>>,
    /// In the order of the fluid's own lists.
    pub(crate) fills: Vec<Arc<Source>>,
    pub(crate) inflows: Vec<Arc<Source>>,
    pub(crate) changes: Vec<Arc<Changer>>,
    pub(crate) wave_nodes: Vec<String>,
    /// Of a liquid's materials, by source; none for plain water.
    pub(crate) looks: Vec<WaterMaterial>,
}

/// What a node that reads frames may need of a fluid.
#[derive(Clone, Copy, PartialEq)]
pub enum Matter {
    Liquid,
    Smoke,
    OpenWater,
}

impl Matter {
    pub fn name(self) -> &'static str {
        match self {
            Self::Liquid => "liquid",
            Self::Smoke => "smoke",
            Self::OpenWater => "open water",
        }
    }
}

impl Medium {
    /// The result of a solver node whose fluid runs on the CPU, and has no emitter nodes.
    pub fn new(context: &Context, fluid: impl Fluid) -> Self {
        Self {
            node: context.name().to_owned(),
            fluid: Arc::new(fluid),
            placement: Placement::without_kernel(),
            method: CouplingMethod::default(),
            carried_tank: None,
            fills: Vec::new(),
            inflows: Vec::new(),
            changes: Vec::new(),
            wave_nodes: Vec::new(),
            looks: Vec::new(),
        }
    }

    /// Its settings, if it is a fluid of that kind.
    pub(crate) fn downcast<T: Fluid>(&self) -> Option<&T> {
        self.fluid.downcast()
    }

    /// `None` for a fluid from outside this library, whose frames hold only plain layers.
    pub(crate) fn matter(&self) -> Option<Matter> {
        if self.downcast::<Liquid>().is_some() || self.downcast::<ParticleLiquid>().is_some() {
            Some(Matter::Liquid)
        } else if self.downcast::<Smoke>().is_some() {
            Some(Matter::Smoke)
        } else {
            self.downcast::<OpenWater>().map(|_| Matter::OpenWater)
        }
    }

    /// Each fill and inflow, with its node's result.
    pub(crate) fn emitters(&self) -> impl Iterator<Item = (&flotsam_sim::emit::Emitter, &Arc<Source>)> {
        let fills = self.fluid.fills().iter().zip(&self.fills);
        fills.chain(self.fluid.inflows().iter().zip(&self.inflows))
    }
}
