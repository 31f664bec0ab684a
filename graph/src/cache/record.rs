//! One frame of one simulation, fresh from its stepper or as it is stored.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::diagnostic::Diagnostic;
use crate::simulation::{Data, Simulation};

#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    pub state_hash: [u8; 32],
    pub particles: u64,
    /// Each warning with its node's index among the simulation's members, since names may change.
    pub warnings: Vec<(usize, String)>,
}

#[derive(Clone)]
enum Body {
    Live(Data),
    /// The header's bytes and then, from `start` on, the simulation's.
    Stored {
        bytes: Arc<Vec<u8>>,
        start: usize,
    },
}

#[derive(Clone)]
pub struct Record {
    header: Arc<Header>,
    body: Body,
    foreign_maker: Option<String>,
}

impl Record {
    pub(crate) fn live(header: Header, frame: Data) -> Self {
        Self { header: Arc::new(header), body: Body::Live(frame), foreign_maker: None }
    }

    pub(super) fn read(bytes: Arc<Vec<u8>>, foreign_maker: Option<String>) -> Option<Self> {
        let (header, rest) = postcard::take_from_bytes(&bytes).ok()?;
        let start = bytes.len() - rest.len();
        Some(Self { header: Arc::new(header), body: Body::Stored { bytes, start }, foreign_maker })
    }

    pub(crate) fn to_bytes(&self, simulation: &dyn Simulation) -> Result<Vec<u8>, Diagnostic> {
        Ok(match &self.body {
            Body::Live(frame) => [
                postcard::to_stdvec(&*self.header).expect("a header is plain data"),
                simulation.encode(frame)?,
            ]
            .concat(),
            Body::Stored { bytes, .. } => bytes.to_vec(),
        })
    }

    /// The frame as downstream nodes get it.
    pub(crate) fn open(&self, simulation: &dyn Simulation, number: i32) -> Result<Data, Diagnostic> {
        let frame = match &self.body {
            Body::Live(frame) => frame.clone(),
            Body::Stored { bytes, start } => simulation.decode(&bytes[*start..])?,
        };
        simulation.present_at(frame, number)
    }

    /// What it takes of the cache's memory.
    pub fn bytes_in_memory(&self) -> u64 {
        if let Body::Stored { bytes, .. } = &self.body { bytes.len() as u64 } else { 0 }
    }

    /// The hash of the exact state, in hexadecimal.
    pub fn state_hash(&self) -> String {
        blake3::Hash::from_bytes(self.header.state_hash).to_hex().to_string()
    }

    pub fn particles(&self) -> u64 {
        self.header.particles
    }

    /// Who baked the frame, if it was another release, device or kind of machine.
    pub fn foreign_maker(&self) -> Option<&str> {
        self.foreign_maker.as_deref()
    }

    pub(crate) fn warnings(&self) -> &[(usize, String)] {
        &self.header.warnings
    }
}
