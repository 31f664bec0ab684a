//! Turns the stages that the world and its fluids list into the plan's, each with its device, memory and
//! transfers.

use flotsam_gpu::{Direction, Gpu, Usage, When};
use flotsam_graph::{Crossing, Lane, Phase, Placement, Stage};
use flotsam_sim::Stage as Label;

use super::{FluidSetup, Setup};

/// The stages of one simulate node.
struct Listing {
    start: Stage,
    /// In the order of a substep, and then those that end a frame on a GPU.
    steps: Vec<Stage>,
    publish: Stage,
}

/// `placements` are the fluids', and `is_timed` says whether the GPU can time each stage.
pub(super) fn list(setup: &Setup, placements: &[Placement], is_timed: bool) -> Vec<Stage> {
    let of_world = |name, phase| Stage::new(name, &setup.node, phase, Placement::without_kernel());
    let described: Vec<_> = setup.fluids.iter().map(|fluid| setup.scene.stages_of(fluid.id)).collect();
    let mut listing = Listing {
        start: of_world("start", Phase::Once),
        steps: Vec::new(),
        publish: of_world("publish", Phase::Frame).writing(&setup.node, 0),
    };
    for (fluid, label) in setup.scene.substep_stages() {
        let Some(id) = fluid else {
            // Emitters have meshes too, so a scene without bodies may have this memory.
            let of_bodies = setup.footprint.bodies.saturating_add(setup.footprint.meshes);
            let bytes = if label == Label::Bodies { of_bodies } else { 0 };
            listing.steps.push(Stage { bytes, ..of_world(label.name(), Phase::Step) });
            continue;
        };
        if placements[id.0].lane == Lane::Gpu && described[id.0].skipped_on_gpu.contains(&label) {
            continue;
        }
        let has_kernel = !described[id.0].without_kernel.contains(&label);
        let placement = if has_kernel { placements[id.0].clone() } else { Placement::without_kernel() };
        listing.steps.push(Stage::new(label.name(), &setup.fluids[id.0].medium.node, Phase::Step, placement));
    }
    for ((fluid, placement), stages) in setup.fluids.iter().zip(placements).zip(&described) {
        let node = &fluid.medium.node;
        let usage = match placement.lane {
            Lane::Gpu => Usage::of(&*fluid.medium.fluid, &setup.scene.linked_bodies(fluid.id)),
            Lane::Cpu => None,
        };
        let usage = usage.unwrap_or_else(|| Usage {
            main_memory: fluid.medium.fluid.memory(0.0).at_start,
            ..Usage::default()
        });
        listing.add_usage(fluid, &usage);
        listing.publish.bytes = listing.publish.bytes.saturating_add(stages.reader_memory);
        match usage.resident_frame_bytes {
            Some(bytes) => {
                if !is_timed {
                    listing.steps.push(Stage::new(Gpu::UNTIMED_STAGES, node, Phase::Step, placement.clone()));
                }
                let pack = Stage::new(Label::PackFrame.name(), node, Phase::Frame, placement.clone());
                listing.steps.push(pack.writing(fluid.buffer(), bytes));
            }
            None => listing.publish.writes.push((fluid.buffer(), stages.frame_bytes)),
        }
    }
    [vec![listing.start], listing.steps, vec![listing.publish]].concat()
}

impl Listing {
    /// A fluid's memory on each device goes to its first stage there.
    fn add_usage(&mut self, fluid: &FluidSetup, usage: &Usage) {
        let node = &fluid.medium.node;
        self.start.bytes = self.start.bytes.saturating_add(usage.start_memory);
        for (lane, bytes) in [(Lane::Cpu, usage.main_memory), (Lane::Gpu, usage.gpu_memory)] {
            let first =
                self.steps.iter_mut().find(|stage| stage.node == *node && stage.placement.lane == lane);
            let holder = first.unwrap_or(&mut self.publish);
            holder.bytes = holder.bytes.saturating_add(bytes);
        }
        for crossing in &usage.crossings {
            let stage = match crossing.when {
                When::Start => Some(&mut self.start),
                When::Substep(label) | When::Iteration(label) => {
                    self.steps.iter_mut().find(|stage| stage.node == *node && stage.name == label.name())
                }
                When::Frame => Some(&mut self.publish),
            };
            // Nothing crosses for a stage that this scene does not run.
            if let Some(stage) = stage {
                stage.crossings.push(Crossing {
                    buffer: format!("{node}.{}", crossing.name),
                    to: if crossing.direction == Direction::Upload { Lane::Gpu } else { Lane::Cpu },
                    bytes: crossing.bytes,
                    is_per_iteration: matches!(crossing.when, When::Iteration(_)),
                });
            }
        }
    }
}
