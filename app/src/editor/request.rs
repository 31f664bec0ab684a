//! Requests that involve files, and so may need a dialog.

use std::path::PathBuf;

use super::scope::Owner;

#[derive(Clone, Debug, PartialEq)]
pub enum FileRequest {
    NewEmpty,
    Example(&'static str),
    Open,
    OpenPath(PathBuf),
    Save,
    SaveAs,
    Import,
    Render,
    Export,
    Pack {
        with_bake: bool,
    },
    /// Chooses the file of a parameter, in the graph that the group nodes `within` lead to.
    ChooseFile {
        within: Vec<String>,
        owner: Owner,
        name: String,
        extensions: &'static [&'static str],
    },
    AddAsset,
    /// Relinks the asset of the node `name`.
    FindAsset {
        within: Vec<String>,
        name: String,
    },
    SaveAsset(String),
    Quit,
}

impl FileRequest {
    pub fn replaces_project(&self) -> bool {
        matches!(self, Self::NewEmpty | Self::Example(_) | Self::Open | Self::OpenPath(_) | Self::Quit)
    }

    /// Whether it renders, exports or packs the project.
    pub fn writes_out(&self) -> bool {
        matches!(self, Self::Render | Self::Export | Self::Pack { .. })
    }
}
