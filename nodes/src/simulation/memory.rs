//! What a simulation takes of main memory besides its stages' own: frames on their way to the cache, and
//! liquid that inflows will add.

use std::sync::Arc;

use flotsam_graph::{Context, Timeline};
use flotsam_sim::emit::{Emitter, EmitterKind};
use flotsam_sim::liquid::Liquid;
use flotsam_sim::solver::{Memory, Phase};
use flotsam_sim::{Footprint, Scene};

use super::{FluidSetup, Setup};
use crate::liquid::fluid::LiquidOutline;
use crate::liquid::source::Source;

/// A checkpoint is in memory as a copy of the state, as bytes and compressed, while frames wait behind it.
const COPIES_OF_A_CHECKPOINT: f64 = 3.5;
/// Inflows are looked at on about this many frames.
const FRAMES_SAMPLED: usize = 64;
/// Where there is a drain, inflows are taken to fill at most this share of the tank.
const DRAINED_SHARE: f64 = 0.25;

/// What the budget leaves for the fluids' solvers. A liquid that grows needs more for its checkpoints too.
pub(super) fn fluid_budget(context: &Context, scene: &Scene, footprint: Footprint) -> u64 {
    let room = context.memory_left() as f64 - footprint.bodies as f64 - footprint.meshes as f64;
    let liquids = scene.fluids.iter().filter(|fluid| fluid.phase() == Phase::Liquid);
    let saved_shares = liquids.filter_map(|fluid| {
        let full = fluid.memory(LiquidOutline::of(&**fluid)?.tank.volume().into());
        Some(full.checkpoint as f64 / full.running as f64)
    });
    let Some((saved_share, buffers)) = saved_shares.reduce(f64::max).zip(context.cache_buffers()) else {
        return room as u64;
    };
    let with_buffers = room + buffers as f64 - COPIES_OF_A_CHECKPOINT * footprint.saved as f64;
    let share = room.min(with_buffers / (1.0 + COPIES_OF_A_CHECKPOINT * saved_share));
    // The start is held to the budget with all else in the program.
    let at_start = scene.fluids.iter().map(|fluid| fluid.memory(0.0).at_start).fold(0, u64::saturating_add);
    at_start.max(share as u64)
}

impl Setup {
    /// How much the fluids grow in main memory by the end of `timeline`.
    pub(super) fn growth_bytes(&self, timeline: Timeline) -> u64 {
        let is_in_main_memory =
            |fluid: &&FluidSetup| !fluid.is_on_gpu() || fluid.medium.downcast::<Liquid>().is_none();
        let grown = self.fluids.iter().filter(is_in_main_memory).map(|fluid| self.memory_of(fluid, timeline));
        grown.map(|memory| memory.running.saturating_sub(memory.at_start)).fold(0, u64::saturating_add)
    }

    /// What the writing of a checkpoint takes by then.
    pub(super) fn writing_bytes(&self, timeline: Timeline) -> u64 {
        let fluids: f64 =
            self.fluids.iter().map(|fluid| self.memory_of(fluid, timeline).checkpoint as f64).sum();
        (COPIES_OF_A_CHECKPOINT * (self.footprint.saved as f64 + fluids)) as u64
    }

    fn memory_of(&self, fluid: &FluidSetup, timeline: Timeline) -> Memory {
        fluid.medium.fluid.memory(self.added_volume(fluid, timeline))
    }

    /// About how many m³ a liquid's inflows add over the pre-roll and `timeline`. A timeline of one frame
    /// stands for the start.
    fn added_volume(&self, fluid: &FluidSetup, timeline: Timeline) -> f64 {
        let Some(liquid) = LiquidOutline::of(&*fluid.medium.fluid) else { return 0.0 };
        let inflows = fluid.medium.fluid.inflows();
        let flow = |frame: i32| {
            let of_inflow = |(source, emitter): (&Arc<Source>, &Emitter)| {
                let mut state = emitter.initial_state();
                source.stream.as_ref()?.steer(frame.into(), &mut state).ok()?;
                Some(emitter.estimated_flow(&state))
            };
            fluid.medium.inflows.iter().zip(inflows).filter_map(of_inflow).sum::<f64>()
        };
        let frames = timeline.start..timeline.end;
        if frames.is_empty() {
            return 0.0;
        }
        let seconds = frames.len() as f64 * timeline.frame_seconds();
        let sample = frames.clone().step_by(frames.len().div_ceil(FRAMES_SAMPLED));
        let mean_flow = sample.clone().map(flow).sum::<f64>() / sample.len() as f64;
        let added = mean_flow * seconds + flow(timeline.start) * self.pre_roll_seconds;
        let has_outlet = inflows.iter().any(|inflow| inflow.kind == EmitterKind::Drain)
            || liquid.open_sides.as_flattened().contains(&true);
        if !has_outlet {
            return added;
        }
        let filled = liquid.particles * liquid.lattice.particle_volume();
        added.min(DRAINED_SHARE * f64::from(liquid.tank.volume()) - filled).max(0.0)
    }
}
