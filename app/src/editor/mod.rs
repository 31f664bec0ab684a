//! The editor. Panels draw from the document and the engine's status, and answer with commands.
//!
//! Its modules import only from those before them here:
//!
//! 1. Shared types and workers: `action`, `scope`, `request`, `engine`, `project`, `takes` and `context`.
//! 2. What draws: `canvas`, `inspector`, `viewport`, `timeline` and `panels`.
//! 3. What changes the project: `workspace`, `perform`, `writing` and `files`.
//! 4. `app`, which runs one pass of all those, and `supervisor` and `window`, which give it a window.

mod action;
mod app;
mod background;
mod canvas;
mod chrome;
mod context;
mod dialogs;
mod engine;
mod files;
mod fonts;
mod import;
mod inspector;
mod keyframes;
mod keymap;
mod pack;
mod panels;
mod perform;
mod playback;
mod preferences;
mod project;
mod recovery;
mod request;
mod scope;
mod search;
mod services;
mod session;
mod settings;
mod start;
mod stirring;
mod supervisor;
mod takes;
mod theme;
mod timeline;
mod unpacking;
mod viewing;
mod viewport;
mod watcher;
mod widgets;
mod window;
mod workspace;
mod writing;

pub use app::Editor;
pub use settings::Settings;
pub(crate) use window::open;
