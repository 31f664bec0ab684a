//! Frames that follow edits as they are made. They belong to no project, so they never reach the cache.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;

use super::program::Program;
use crate::cache::{Header, Record};
use crate::descriptor::Role;
use crate::diagnostic::Diagnostic;
use crate::key::Key;
use crate::simulation::{Data, Stepper};

enum State {
    Saved(Vec<u8>),
    Running {
        /// The identity of the task that made the stepper.
        identity: Key,
        stepper: Box<dyn Stepper>,
    },
}

/// [`Runner::preview`](super::Runner::preview) starts one.
pub struct Preview {
    frame: i32,
    /// By simulate node.
    states: HashMap<String, State>,
}

impl Preview {
    pub(super) fn new(frame: i32, saved: impl IntoIterator<Item = (String, Vec<u8>)>) -> Self {
        Self { frame, states: saved.into_iter().map(|(name, state)| (name, State::Saved(state))).collect() }
    }

    pub fn frame(&self) -> i32 {
        self.frame
    }

    /// The next frame under `program`, whose plan must [continue](crate::Plan::continues) the last one. Each stepper is
    /// first told of the user's `interaction`, if there is one.
    pub fn advance(
        &mut self,
        program: &Program,
        interaction: Option<&Data>,
        cancel: &AtomicBool,
    ) -> Result<Vec<(usize, Record)>, Diagnostic> {
        self.frame += 1;
        let advance = |simulation: usize| {
            let task = &program.plan().tasks[simulation];
            let provenance = program.provenance(simulation);
            let restored = |saved: Vec<u8>| {
                let mut stepper = provenance.latest().simulation.start(cancel)?;
                stepper.take_over(&saved, cancel).map(|()| stepper)
            };
            let mut stepper = match self.states.remove(&task.name) {
                Some(State::Running { identity, stepper }) if identity == task.identity => stepper,
                Some(State::Running { mut stepper, .. }) => restored(stepper.save()?()?)?,
                Some(State::Saved(saved)) => restored(saved)?,
                None => {
                    return Err(
                        Diagnostic::error("it was not there when the preview began").on_node(&task.name)
                    );
                }
            };
            let interval = provenance.chain.interval(self.frame);
            if let Some(interaction) = interaction {
                stepper.apply_interaction(interaction, interval);
            }
            stepper.advance(interval, cancel)?;
            let published = stepper.publish()?;
            self.states.insert(task.name.clone(), State::Running { identity: task.identity, stepper });
            let header = Header {
                state_hash: published.state_hash,
                particles: published.particles,
                warnings: Vec::new(),
            };
            Ok((simulation, Record::live(header, published.frame)))
        };
        let records: Result<_, Diagnostic> =
            program.plan().with_role(Role::Simulation).into_iter().map(advance).collect();
        records.map_err(|error| error.at_frame(self.frame))
    }
}
