//! The scene's forces on the particles.

use flotsam_sim::{Error, Stage, device};

use super::stages::Stages;
use crate::blocks::pulls;

impl Stages {
    /// Wind needs the level set.
    pub fn stir(&mut self, stirs: &[device::Stir]) -> Result<(), Error> {
        let list = pulls::describe(&mut self.work, &mut self.solids, stirs)?;
        self.stirs.fit(list.len())?;
        self.work.upload(&self.stirs, 0, &list);
        self.work.begin(Stage::Forces.name());
        self.on_cells(&["forces.stir"], &bind![stirs: self.stirs, stir_count: list.len() as u32]);
        Ok(())
    }
}
