//! Which of a shot's objects a format can hold, so that no other is worked out.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use flotsam_scene::{Error, Kind, Request, Shot};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capabilities {
    /// USD, with OpenVDB files beside it.
    Everything,
    /// VTK, whose grids have every voxel of one box.
    GeometryAndDenseGrids,
    /// PLY, and glTF of one frame.
    Geometry,
    /// OBJ.
    Meshes,
    /// glTF of many frames.
    RigidBodies,
    /// OpenVDB.
    Grids,
}

pub struct Selection {
    /// It has only the objects that the format holds, and none of them is deferred.
    pub shot: Shot,
    /// The names of the objects that the user would miss.
    pub left_out: Vec<Arc<str>>,
}

impl Capabilities {
    pub fn holds(self, kind: Kind) -> bool {
        match kind {
            Kind::Rigid => self != Self::Grids,
            Kind::Mesh | Kind::Ocean => !matches!(self, Self::Grids | Self::RigidBodies),
            Kind::Points => matches!(self, Self::Everything | Self::GeometryAndDenseGrids | Self::Geometry),
            Kind::Fields => matches!(self, Self::Everything | Self::GeometryAndDenseGrids | Self::Grids),
            Kind::LevelSet { is_optional: false } => matches!(self, Self::Everything | Self::Grids),
            Kind::LevelSet { is_optional: true } => self == Self::Grids,
            Kind::Volume => false,
        }
    }

    fn is_missed(self, kind: Kind) -> bool {
        match kind {
            Kind::Volume | Kind::LevelSet { is_optional: true } => false,
            // Whoever asks for grids expects no geometry, but open water is a fluid that has no grids.
            _ => self != Self::Grids || kind == Kind::Ocean,
        }
    }

    pub fn select(self, shot: &Shot, cancel: &AtomicBool) -> Result<Selection, Error> {
        let request = Request { is_dense: self == Self::GeometryAndDenseGrids, cancel };
        let mut selection = Selection { shot: shot.clone(), left_out: Vec::new() };
        for object in std::mem::take(&mut selection.shot.objects) {
            if self.holds(object.kind()) {
                selection.shot.objects.push(object.evaluate(request)?);
            } else if self.is_missed(object.kind()) {
                selection.left_out.push(object.name);
            }
        }
        Ok(selection)
    }
}
