//! Saving and restoring a world. A checkpoint is the bodies' state, what is left of each finite supply, and then each
//! solver's state behind its length.

use std::sync::atomic::AtomicBool;

use super::World;
use crate::error::Error;
use crate::solver::PendingState;
use flotsam_core::SolverId;

/// A length is a little-endian `u64`.
const LENGTH_BYTES: usize = size_of::<u64>();

/// All lasting state at one instant. The world may go on while another thread collects it.
pub struct Checkpoint {
    bodies: Vec<u8>,
    fluids: Vec<(SolverId, PendingState)>,
}

impl Checkpoint {
    /// The same bytes for the same state on every device, for [`World::restore`].
    pub fn into_bytes(self) -> Result<Vec<u8>, Error> {
        let mut bytes = self.bodies;
        for (id, append) in self.fluids {
            bytes.extend([0; LENGTH_BYTES]);
            let start = bytes.len();
            bytes = append(bytes).map_err(|error| error.in_fluid(id))?;
            let length = (bytes.len() - start) as u64;
            bytes[start - LENGTH_BYTES..start].copy_from_slice(&length.to_le_bytes());
        }
        Ok(bytes)
    }
}

/// One solver's state, and what follows it.
fn split_state(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk::<LENGTH_BYTES>()?;
    rest.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)
}

impl World {
    pub fn save(&mut self) -> Result<Checkpoint, Error> {
        let mut fluids = Vec::new();
        for fluid in &mut self.fluids {
            fluids.push((fluid.id, fluid.solver.save().map_err(|error| error.in_fluid(fluid.id))?));
        }
        let mut bodies = self.bodies.save();
        bodies.extend(self.supplies.0.values().flat_map(|volume| volume.to_le_bytes()));
        Ok(Checkpoint { bodies, fluids })
    }

    /// Returns to a state that a world of the same scene saved, on any device.
    pub fn restore(&mut self, saved: &[u8], cancel: &AtomicBool) -> Result<(), Error> {
        self.forget_history();
        self.clear_tallies();
        let mut unread = self.bodies.restore(saved)?;
        for volume in self.supplies.0.values_mut() {
            let (bytes, rest) = unread.split_first_chunk().ok_or(Error::ForeignCheckpoint)?;
            *volume = f64::from_le_bytes(*bytes);
            unread = rest;
        }
        self.weigh_payloads();
        for fluid in &mut self.fluids {
            let (state, rest) = split_state(unread).ok_or(Error::ForeignCheckpoint)?;
            fluid.solver.restore(state, &self.bodies, cancel).map_err(|error| error.in_fluid(fluid.id))?;
            unread = rest;
        }
        if unread.is_empty() { Ok(()) } else { Err(Error::ForeignCheckpoint) }
    }

    /// Goes on from the state of a world with the same parts, whose materials may have been others.
    pub fn take_over(&mut self, saved: &[u8], cancel: &AtomicBool) -> Result<(), Error> {
        self.restore(saved, cancel)?;
        self.bodies.retune();
        Ok(())
    }
}
