//! The user's folders that Flotsam keeps things in.

use std::path::{Path, PathBuf};

use flotsam_graph::{Folders, Takes};

const NAME: &str = "flotsam";

/// The cache's folder, unless the user names another.
pub fn cache_folder() -> PathBuf {
    dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join(NAME)
}

/// Where the cache that goes by `folder` keeps things. Programs that free disk space empty the user's cache
/// folder, so bakes go to the user's data folder instead. Any other folder holds everything.
pub fn open_cache(folder: &Path) -> Folders {
    let is_default = flotsam_graph::real_path(folder).ok() == flotsam_graph::real_path(&cache_folder()).ok();
    let Some(data) = dirs::data_local_dir().filter(|_| is_default) else { return Folders::at(folder) };
    let folders = Folders { bakes: data.join(NAME), scratch: folder.to_owned() };
    Takes::new(folders.clone()).move_bakes_out_of_scratch();
    folders
}

/// The folder for the editor's preferences and unsaved work.
pub fn state_folder() -> Option<PathBuf> {
    Some(dirs::config_local_dir()?.join(NAME))
}
