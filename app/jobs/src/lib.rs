//! Baking, rendering, exporting and wedging a project, with no window and no command line.
//!
//! Open a [`Project`], [`set`](Project::set) its values, and make a [`Job`] of it to [`bake`](Job::bake),
//! [`render`](Job::render) or [`export`](Job::export). A [`study::Wedge`] or a [`study::Comparison`] runs it
//! under several values. Each reports to a [`Listener`], and stops when its [`Cancel`] is set.
//! `examples/bake.rs` is a whole program.
//!
//! The solvers run on rayon's global thread pool.

mod bake;
mod cancel;
pub mod export;
mod failure;
mod frame_context;
pub mod gate;
mod job;
mod listener;
pub mod machine;
pub mod names;
pub mod packing;
mod pass;
mod perfetto;
pub mod plot;
pub mod probes;
pub mod product;
mod project;
pub mod render;
pub mod selftest;
pub mod study;
pub mod system_fonts;
pub mod units;

pub use bake::{BakeOptions, Baked};
pub use cancel::{CANCELLED, Cancel, INTERRUPT};
pub use failure::Failure;
pub use frame_context::FrameContext;
pub use job::{Job, Scope, Written};
pub use listener::{Listener, Progress};
pub use pass::Pass;
pub use project::{Project, Settings};
