//! The user's folders that Flotsam keeps things in.

use std::path::PathBuf;

pub fn cache_folder() -> PathBuf {
    dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("flotsam")
}

/// For the editor's preferences and unsaved work.
pub fn state_folder() -> Option<PathBuf> {
    Some(dirs::config_local_dir()?.join("flotsam"))
}
