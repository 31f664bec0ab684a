//! What the board must forget or try again when the GPU fails.

use flotsam_graph::{Cache, Diagnostic, Lane, Program};

use super::{Bake, Board};

/// Each simulation's stepper and cache writer may meet the old device once more.
const RETRIES: u32 = 8;

#[derive(Default)]
pub(super) struct Faults {
    /// Rises whenever frames that were shown or measured may have changed or gone.
    pub epoch: u32,
    has_lost_a_device: bool,
    /// How many more of the GPU's faults to answer by trying again.
    retries: u32,
    /// Whether the last fault stopped a bake.
    has_stopped_a_bake: bool,
}

/// It drops when a simulation falls back to the CPU.
pub(super) fn gpu_stages(program: &Program, cache: &Cache) -> usize {
    program.pipeline(None, cache).stages.iter().filter(|stage| stage.placement.lane == Lane::Gpu).count()
}

impl Board {
    /// The CPU makes the frames since the last checkpoint again, so the plots and the picture are made again too.
    pub(super) fn forget_frames(&mut self) {
        self.faults.epoch += 1;
        self.status.readings = Default::default();
        self.status.held = Default::default();
        self.status.first_shot = None;
    }

    /// A simulation that may not fall back goes on with the new device. It does so only once, since it may be what loses them.
    pub(super) fn take_new_device(&mut self) {
        self.forget_frames();
        if std::mem::replace(&mut self.faults.has_lost_a_device, true) {
            return;
        }
        self.faults.retries = RETRIES;
        if self.status.run_diagnostics.iter().any(Diagnostic::is_device_fault) {
            self.status.run_diagnostics.retain(|diagnostic| !diagnostic.is_device_fault());
            self.status.failed_at = None;
            if self.faults.has_stopped_a_bake && self.status.bake == Bake::Stopped {
                self.status.bake = Bake::Running(self.status.timeline().start);
            }
        }
    }

    /// Whether to try again after a fault of the GPU's.
    pub(super) fn forgives_fault(&mut self) -> bool {
        self.faults.has_stopped_a_bake = matches!(self.status.bake, Bake::Running(_));
        let forgives = self.faults.retries > 0;
        if forgives {
            self.faults.retries -= 1;
            self.forget_frames();
        }
        forgives
    }
}
