//! Flotsam's geometry and CPU solvers, as a plain library.
//!
//! Describe a [`Scene`], build a [`World`] from it, and call [`World::advance`] once a frame. Units
//! are SI and Y is up. On one machine, results are bit-identical across runs, thread counts and resumes.
//!
//! ```no_run
#![doc = include_str!("../examples/float.rs")]
//! ```

mod arrays;
mod bytes;
mod constants;
mod coupling;
mod crew;
mod cut_cells;
#[doc(hidden)]
pub mod device;
mod drive;
pub mod emit;
mod error;
mod footprint;
mod forces;
mod frame;
pub mod geometry;
mod grid;
pub mod liquid;
mod markers;
mod pairing;
mod parent;
pub mod particles;
mod report;
pub mod rigid;
mod scene;
mod simd;
pub mod smoke;
pub mod solver;
pub mod surface;
mod tank;
mod versions;
mod walls;
pub mod waves;
pub mod whitewater;
mod world;

use flotsam_core::sets;

pub use coupling::{Coupling, CouplingMethod, Link, LinkedBody};
pub use drive::{Drive, FluidDrive};
pub use error::{Error, Fault, Part, Warning};
pub use flotsam_core::{Array, Attributes, BodyId, SolverId};
pub use footprint::Footprint;
pub use forces::{Effect, Force, ForceState, Mask};
pub use frame::{Balance, BodyFrame, Contact, Frame, FrameError, JointFrame, Layer, LayerData, Loads, Peaks};
pub use pairing::Conflict;
pub use parent::Child;
pub use report::{Report, Span, Stage};
pub use scene::Scene;
pub use simd::simd_name;
pub use solver::Fluid;
pub use tank::CarriedTank;
pub use versions::{Component, Version};
pub use world::{Checkpoint, World};
