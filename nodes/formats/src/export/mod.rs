//! The writers of a [`Shot`](flotsam_scene::Shot). Each writes the objects that its format can hold.

mod capabilities;
mod columns;
mod gltf;
mod names;
mod obj;
mod ply;
mod rigid;
mod usd;
mod vdb;
mod vtk;

use std::fmt::Display;
use std::io;

pub use capabilities::{Capabilities, Selection};
use flotsam_scene::{Content, Geometry, Grids, Kind, Object, Shot};
pub use gltf::GltfWriter;
pub use names::Identifiers;
pub use obj::write_obj;
pub use ply::write_ply;
pub use rigid::merged_bodies;
pub use usd::UsdWriter;
pub use vdb::write_vdb;
pub use vtk::{write_vtk, write_vtk_grids};

/// The entry of a glTF file's `asset.extras` that gives the real time, in seconds, of its time 0.
pub(crate) const GLTF_TIME_ORIGIN: &str = "flotsamTimeOrigin";

/// The frames that a file holds.
#[derive(Clone, Copy, Debug)]
pub struct FrameRange {
    pub first: i32,
    pub last: i32,
    pub fps: f64,
}

/// The objects whose triangles or points are written anew in each frame.
pub fn deforming_objects(shot: &Shot) -> impl Iterator<Item = &Object> {
    let is_deforming = |object: &&Object| matches!(object.kind(), Kind::Mesh | Kind::Ocean | Kind::Points);
    shot.objects.iter().filter(is_deforming)
}

/// The grids of each fluid, with its name.
pub fn fluid_grids(shot: &Shot) -> impl Iterator<Item = (&str, &Grids)> {
    shot.objects.iter().filter_map(|object| match &object.content {
        Content::Grids(grids) => Some((&*object.name, &**grids)),
        _ => None,
    })
}

/// The triangles or points of an object that has some, once it has been [selected](Capabilities::select).
pub fn geometry_of(object: &Object) -> io::Result<Geometry> {
    let geometry = object.geometry().map_err(io::Error::other)?;
    geometry.ok_or_else(|| io::Error::other(format!("`{}` has not been evaluated", object.name)))
}

/// Three numbers with spaces between them.
fn spaced<T: Display>([x, y, z]: [T; 3]) -> impl Display {
    std::fmt::from_fn(move |out| write!(out, "{x} {y} {z}"))
}
