//! The node types, the built-in files and the assets that a document may use.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use crate::descriptor::{Descriptor, Operation};
use crate::diagnostic::Diagnostic;
use crate::document::{BUILT_IN, Document};
use crate::param::ParamSpec;
use crate::port::WireType;

/// When a file was last changed, and its length.
type Stamp = Option<(SystemTime, u64)>;

pub struct Registry {
    descriptors: Vec<Arc<Descriptor>>,
    indices: HashMap<&'static str, usize>,
    files: &'static [(&'static str, &'static [u8])],
    assets: Mutex<HashMap<PathBuf, (Stamp, Arc<Document>)>>,
}

impl Registry {
    /// The folder that built-in files seem to be in.
    pub const BUILT_IN: &str = BUILT_IN;
    /// The category of the nodes that only explain a graph.
    pub const LAYOUT: &str = "Layout";

    /// The given types, the switch, the note and the frame.
    pub fn new(descriptors: impl IntoIterator<Item = Descriptor>) -> Self {
        let help = "Passes on one of its inputs. The others do not run.";
        let switch = Descriptor::new("switch", "Switch", "Flow", Operation::switch("chosen"), help)
            .input(WireType::ANY.one_or_more("options"), "What to choose from, all of one type.")
            .param(ParamSpec::label("select", "One of `cases`, or the place of a wire, from 0."))
            .param(ParamSpec::words("cases", "A name for each wire, in order."));
        let card = |id, title, help, colour, [width, height]: [i32; 2]| {
            Descriptor::new(id, title, Self::LAYOUT, Operation::nothing(), help)
                .param(ParamSpec::text("text", "", "What it says."))
                .param(ParamSpec::colour("colour", colour, "Its tint."))
                .param(ParamSpec::integer("width", width, "On the canvas.").range(60.0, 1e6))
                .param(ParamSpec::integer("height", height, "On the canvas.").range(40.0, 1e6))
        };
        let standard = [
            switch,
            card("note", "Note", "Words on the canvas.", [0.93, 0.8, 0.35], [200, 100]),
            card("frame", "Frame", "A box round nodes, which move with it.", [0.45, 0.6, 0.8], [400, 260]),
        ];
        let descriptors: Vec<_> = descriptors.into_iter().chain(standard).map(Arc::new).collect();
        let indices = descriptors.iter().map(|descriptor| descriptor.id).zip(0..).collect();
        Self { descriptors, indices, files: &[], assets: Mutex::default() }
    }

    /// With more node types. One whose id is taken replaces the earlier type.
    pub fn with_nodes(mut self, descriptors: impl IntoIterator<Item = Descriptor>) -> Self {
        for descriptor in descriptors.into_iter().map(Arc::new) {
            match self.indices.get(descriptor.id) {
                Some(&index) => self.descriptors[index] = descriptor,
                None => {
                    self.indices.insert(descriptor.id, self.descriptors.len());
                    self.descriptors.push(descriptor);
                }
            }
        }
        self
    }

    /// With files that every project can name, each by a path in [`Self::BUILT_IN`].
    pub fn with_files(self, files: &'static [(&'static str, &'static [u8])]) -> Self {
        Self { files, ..self }
    }

    /// The paths of the built-in files.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.files.iter().map(|(name, _)| PathBuf::from(format!("{}/{name}", Self::BUILT_IN)))
    }

    /// The bytes of a built-in file.
    pub fn built_in(&self, path: &Path) -> Option<&'static [u8]> {
        let wanted = path.strip_prefix(Self::BUILT_IN).ok()?;
        self.files.iter().find(|(name, _)| Path::new(name) == wanted).map(|(_, bytes)| *bytes)
    }

    /// An asset as it is now, from a file or built in.
    pub fn asset(&self, path: &Path) -> Result<Arc<Document>, Diagnostic> {
        let stamp = std::fs::metadata(path)
            .ok()
            .and_then(|metadata| Some((metadata.modified().ok()?, metadata.len())));
        let assets = || self.assets.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, asset)) = assets().get(path).filter(|(known, _)| *known == stamp) {
            return Ok(asset.clone());
        }
        let asset = Arc::new(match self.built_in(path) {
            Some(bytes) => Document::parse(&String::from_utf8_lossy(bytes), Some(path))?,
            None => Document::load(path)?,
        });
        assets().insert(path.to_owned(), (stamp, asset.clone()));
        Ok(asset)
    }

    pub fn find(&self, id: &str) -> Option<&Arc<Descriptor>> {
        self.indices.get(id).map(|&index| &self.descriptors[index])
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Descriptor>> {
        self.descriptors.iter()
    }
}
