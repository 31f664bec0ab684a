//! The scene's forces on the particles.

use flotsam_sim::{Error, Stage, device};

use super::stages::Stages;
use crate::blocks::force_fields;

impl Stages {
    /// Wind needs the level set.
    pub fn apply_forces(&mut self, force_fields: &[device::ForceField]) -> Result<(), Error> {
        let list = force_fields::describe(&mut self.work, &mut self.solids, force_fields)?;
        self.force_fields.fit(list.len())?;
        self.work.upload(&self.force_fields, 0, &list);
        self.work.begin(Stage::Forces.name());
        self.on_cells(
            &["forces.apply_forces"],
            &bind![force_fields: self.force_fields, force_field_count: list.len() as u32],
        );
        Ok(())
    }
}
