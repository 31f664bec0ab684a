//! File formats: the readers of meshes and images, and the writers of a [`Shot`](flotsam_scene::Shot).

pub mod export;
mod mesh;
mod pictures;

pub use mesh::{
    Companion, ImportError, MESH_EXTENSIONS, MODELLED_AT, Model, Rig, RigCamera, Section, Source, clip_of,
    companions, read_mesh, read_rig,
};
pub use pictures::{IMAGE_EXTENSIONS, MAX_IMAGE_PIXELS, encode_exr, encode_png, read_image};
