//! What the editor remembers from one start to the next.

use std::path::{Path, PathBuf};

use flotsam_graph::Diagnostic;
use serde_json::{Value, json};

use super::action::Keymap;
use flotsam_jobs::gate::{Gate, Kind};

const FILE: &str = "preferences.json";
const MAX_RECENT: usize = 8;

#[derive(Clone, PartialEq)]
pub struct Preferences {
    pub is_light: bool,
    pub keymap: Keymap,
    pub has_trackpad: bool,
    /// The scale of the whole interface, on top of the desktop's own scale.
    pub zoom: f32,
    pub shows_start_screen: bool,
    /// The projects that were opened, the latest first.
    pub recent: Vec<PathBuf>,
    pub layout: Value,
}

impl Preferences {
    /// Whatever is missing or makes no sense gets its default.
    pub fn load(folder: Option<&Path>) -> Self {
        let bytes = folder.and_then(|folder| std::fs::read(folder.join(FILE)).ok()).unwrap_or_default();
        let saved: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let recent = saved["recent"].as_array().into_iter().flatten().filter_map(Value::as_str);
        Self {
            is_light: saved["theme"] == "light",
            keymap: if saved["keymap"] == "houdini" { Keymap::Houdini } else { Keymap::Blender },
            has_trackpad: saved["trackpad"].as_bool().unwrap_or(cfg!(target_os = "macos")),
            zoom: saved["zoom"].as_f64().unwrap_or(1.0).clamp(0.5, 3.0) as f32,
            shows_start_screen: saved["start_screen"] != false,
            recent: recent.map(PathBuf::from).take(MAX_RECENT).collect(),
            layout: saved["layout"].clone(),
        }
    }

    pub fn save(&self, folder: &Path) -> Result<(), Diagnostic> {
        let saved = json!({
            "theme": if self.is_light { "light" } else { "dark" },
            "keymap": if self.keymap == Keymap::Houdini { "houdini" } else { "blender" },
            "trackpad": self.has_trackpad,
            "zoom": self.zoom,
            "start_screen": self.shows_start_screen,
            "recent": self.recent.iter().filter_map(|path| path.to_str()).collect::<Value>(),
            "layout": self.layout,
        });
        Gate::default().write(&folder.join(FILE), Kind::Json, format!("{saved:#}\n").as_bytes())
    }

    pub fn remember(&mut self, project: &Path) {
        let path = std::path::absolute(project).unwrap_or_else(|_| project.to_owned());
        self.recent.retain(|known| *known != path);
        self.recent.insert(0, path);
        self.recent.truncate(MAX_RECENT);
    }
}
