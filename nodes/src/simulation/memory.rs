//! What a simulation takes of main memory besides its stages' own: frames on their way to the cache, and liquid that
//! inflows will add.

use std::sync::Arc;

use flotsam_graph::{Context, Timeline};
use flotsam_sim::liquid::{Emitter, EmitterKind, Liquid};
use flotsam_sim::{Footprint, Scene};

use super::Setup;
use crate::liquid::source::Source;

/// A checkpoint is in memory as a copy of the state, as bytes and compressed, while frames wait behind it.
const COPIES_OF_A_CHECKPOINT: f64 = 3.5;
/// Inflows are looked at on about this many frames.
const FRAMES_SAMPLED: usize = 64;
/// Where there is a drain, inflows are taken to fill at most this share of the tank.
const DRAINED_SHARE: f64 = 0.25;

/// What the budget leaves for the fluid's solver. A liquid that grows needs more for its checkpoints too.
pub(super) fn fluid_budget(context: &Context, scene: &Scene, footprint: Footprint) -> u64 {
    let room = context.memory_left() as f64 - footprint.bodies as f64 - footprint.meshes as f64;
    let Some((liquid, buffers)) = scene.liquid.as_ref().zip(context.cache_buffers()) else {
        return room as u64;
    };
    let full = f64::from(liquid.tank.volume());
    let saved_share = liquid.saved_bytes_with(full) as f64 / liquid.estimated_bytes_with(full) as f64;
    let with_buffers = room + buffers as f64 - COPIES_OF_A_CHECKPOINT * footprint.saved as f64;
    let share = room.min(with_buffers / (1.0 + COPIES_OF_A_CHECKPOINT * saved_share));
    // The start is held to the budget with all else in the program.
    liquid.estimated_bytes().max(share as u64)
}

impl Setup {
    /// By the end of `timeline`.
    pub(super) fn growth_bytes(&self, timeline: Timeline) -> u64 {
        let grown = |liquid: &Liquid| liquid.estimated_bytes_with(self.added_volume(liquid, timeline));
        let in_main_memory = |liquid: &&Liquid| liquid.particles.is_some() || !self.is_on_gpu();
        self.scene
            .liquid
            .as_ref()
            .filter(in_main_memory)
            .map_or(0, |liquid| grown(liquid).saturating_sub(liquid.estimated_bytes()))
    }

    /// Likewise.
    pub(super) fn writing_bytes(&self, timeline: Timeline) -> u64 {
        let scene = &self.scene;
        let liquid =
            scene.liquid.as_ref().map(|liquid| liquid.saved_bytes_with(self.added_volume(liquid, timeline)));
        let smoke = scene.smoke.as_ref().map(|smoke| smoke.saved_bytes());
        let ripples =
            scene.open_water.as_ref().and_then(|water| water.ripples).map(|ripples| ripples.saved_bytes());
        let saved = self.footprint.saved as f64 + liquid.or(smoke).or(ripples).unwrap_or(0) as f64;
        (COPIES_OF_A_CHECKPOINT * saved) as u64
    }

    /// About how many m³ the inflows add over the pre-roll and `timeline`. A timeline of one frame stands for the start.
    fn added_volume(&self, liquid: &Liquid, timeline: Timeline) -> f64 {
        let flow = |frame: i32| {
            let of_inflow = |(source, emitter): (&Arc<Source>, &Emitter)| {
                let mut spout = emitter.initial_state();
                source.stream.as_ref()?.steer(frame.into(), &mut spout).ok()?;
                Some(emitter.estimated_flow(&spout))
            };
            self.inflows().iter().zip(&liquid.inflows).filter_map(of_inflow).sum::<f64>()
        };
        let frames = timeline.start..timeline.end;
        if frames.is_empty() {
            return 0.0;
        }
        let seconds = frames.len() as f64 * timeline.frame_seconds();
        let sample = frames.clone().step_by(frames.len().div_ceil(FRAMES_SAMPLED));
        let mean_flow = sample.clone().map(flow).sum::<f64>() / sample.len() as f64;
        let added = mean_flow * seconds + flow(timeline.start) * self.pre_roll.0;
        let has_outlet = liquid.inflows.iter().any(|inflow| inflow.kind == EmitterKind::Drain)
            || liquid.open_sides.as_flattened().contains(&true);
        if !has_outlet {
            return added;
        }
        let filled = liquid.estimated_particles() * liquid.particle_volume();
        added.min(DRAINED_SHARE * f64::from(liquid.tank.volume()) - filled).max(0.0)
    }
}
