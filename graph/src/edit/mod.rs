//! All changes to a document are commands, which can be undone.

mod collapse;
mod command;
mod excerpt;
mod history;
mod paste;

pub use command::Command;
pub use history::History;
