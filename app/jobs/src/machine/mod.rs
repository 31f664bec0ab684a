//! What this machine offers: memory, a GPU, and a place for the cache.

mod devices;
mod folders;
mod memory;

pub use devices::*;
pub use folders::*;
pub use memory::*;
