//! Turns a frame into chunks, and chunks into a frame.

use std::sync::Arc;

use flotsam_core::{Attributes, SolverId};

use super::chunk::{self, Chunk, FrameError};
use super::rigid::Row;
use super::{Balance, BodyFrame, Contact, Frame, JointFrame, Layer, Loads, Peaks, TypedLayer, layout7};
use crate::emit::Ledger;
use crate::error::Error;
use crate::markers::HeldLiquid;
use crate::smoke::SmokeFrame;
use crate::waves::WaveFrame;

impl Frame {
    /// The bytes start with the number of their layout. This may have to wait for a device.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        let tables = [table_chunk(&self.bodies), table_chunk(&self.joints), table_chunk(&self.contacts)];
        let mut chunks: Vec<Chunk> = tables.into_iter().flatten().collect();
        for layer in &self.layers {
            chunks.push(Chunk {
                solver: layer.solver,
                tag: layer.tag().into(),
                version: layer.version(),
                attributes: layer.attributes()?,
            });
        }
        Ok(chunk::write(&chunks))
    }

    /// A layer with an unknown tag is kept as it is. An unknown attribute of a built-in layer is skipped.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, FrameError> {
        let chunks = match *bytes.first().ok_or(FrameError::Damaged)? {
            chunk::LAYOUT => chunk::read(bytes)?,
            layout7::LAYOUT => layout7::convert(bytes)?,
            layout => return Err(FrameError::UnknownLayout(layout)),
        };
        let mut frame = Self::default();
        for chunk in chunks {
            match chunk.tag.as_str() {
                BodyFrame::TAG => frame.bodies = read_table(&chunk)?,
                JointFrame::TAG => frame.joints = read_table(&chunk)?,
                Contact::TAG => frame.contacts = read_table(&chunk)?,
                _ => frame.add_layers(chunk.solver, [read_layer(chunk)?]),
            }
        }
        let fits_bodies = |loads: &Loads| loads.forces.len() == frame.bodies.len();
        if !frame.layers.iter().filter_map(Layer::downcast).all(fits_bodies) {
            return Err(FrameError::DamagedLayer(Loads::TAG));
        }
        frame.sum_loads();
        Ok(frame)
    }
}

/// An empty table is not stored.
fn table_chunk<R: Row>(rows: &[R]) -> Option<Chunk> {
    (!rows.is_empty()).then(|| Chunk {
        solver: SolverId::default(),
        tag: R::TAG.into(),
        version: R::VERSION,
        attributes: R::to_columns(rows),
    })
}

fn read_table<R: Row>(chunk: &Chunk) -> Result<Vec<R>, FrameError> {
    read_known(chunk, R::TAG, R::VERSION, R::from_columns)
}

fn read_layer(chunk: Chunk) -> Result<Layer, FrameError> {
    match chunk.tag.as_str() {
        <Arc<dyn HeldLiquid>>::TAG => read_typed::<Arc<dyn HeldLiquid>>(&chunk),
        SmokeFrame::TAG => read_typed::<SmokeFrame>(&chunk),
        <Arc<WaveFrame>>::TAG => read_typed::<Arc<WaveFrame>>(&chunk),
        Ledger::TAG => read_typed::<Ledger>(&chunk),
        Balance::TAG => read_typed::<Balance>(&chunk),
        Peaks::TAG => read_typed::<Peaks>(&chunk),
        Loads::TAG => read_typed::<Loads>(&chunk),
        _ => Ok(Layer::new(chunk.tag, chunk.version, chunk.attributes)),
    }
}

fn read_typed<T: TypedLayer>(chunk: &Chunk) -> Result<Layer, FrameError> {
    read_known(chunk, T::TAG, T::VERSION, T::from_attributes).map(Layer::typed)
}

/// Reads a chunk whose tag this release knows, up to the version `known`.
fn read_known<T>(
    chunk: &Chunk,
    tag: &'static str,
    known: u32,
    read: fn(&Attributes) -> Option<T>,
) -> Result<T, FrameError> {
    if chunk.version > known {
        return Err(FrameError::NewerLayer { tag, version: chunk.version, known });
    }
    read(&chunk.attributes).ok_or(FrameError::DamagedLayer(tag))
}
