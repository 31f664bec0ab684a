//! The graph crate through its public face, with toy nodes in place of physics.

mod cache;
mod commands;
mod compiler;
mod fall_back;
mod files;
mod lab;
mod placement;
mod scheduling;
mod toys;
