//! The order in which the world runs its own stages and those of its fluids.

use flotsam_core::SolverId;

use crate::report::Stage;
use crate::scene::Scene;
use crate::solver::{Phase, Stages, Surroundings};

impl Scene {
    /// The fluids in the order in which they are solved: by phase, and then as the scene lists them.
    pub(super) fn solving_order(&self) -> Vec<SolverId> {
        let mut order: Vec<SolverId> = self.each_fluid().map(|(id, _)| id).collect();
        order.sort_by_key(|id| self.fluids[id.0].phase());
        order
    }

    /// Whether some fluid asks where the liquids are, and there is one.
    pub(super) fn has_liquid_walls(&self) -> bool {
        self.fluids.iter().any(|fluid| fluid.field_request().is_some())
            && self.fluids.iter().any(|fluid| fluid.phase() == Phase::Liquid)
    }

    pub fn stages_of(&self, fluid: SolverId) -> Stages {
        let has_forces = self.forces.iter().any(|force| force.moves_fluids);
        self.fluids[fluid.0].stages(Surroundings {
            bodies: &self.linked_bodies(fluid),
            has_forces,
            has_liquid_walls: self.has_liquid_walls(),
        })
    }

    /// The stages of a substep in their order, each with its fluid. The world's own have none.
    pub fn substep_stages(&self) -> Vec<(Option<SolverId>, Stage)> {
        let fluids: Vec<_> = self.solving_order().into_iter().map(|id| (id, self.stages_of(id))).collect();
        let of_all = |part: fn(&Stages) -> &Vec<Stage>| {
            fluids.iter().flat_map(move |(id, stages)| part(stages).iter().map(|&stage| (Some(*id), stage)))
        };
        self.has_liquid_walls()
            .then_some((None, Stage::LiquidWalls))
            .into_iter()
            .chain(of_all(|stages| &stages.prepare))
            .chain(of_all(|stages| &stages.solve))
            .chain([(None, Stage::Bodies)])
            .chain(of_all(|stages| &stages.advect))
            .collect()
    }
}
