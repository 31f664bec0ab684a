//! File formats, and the [`Shot`] that both they and the renderer take.

pub mod export;
mod mesh;
mod pictures;
mod shot;
mod volume;

pub use mesh::{
    Companion, ImportError, Lens, MESH_EXTENSIONS, MODELLED_AT, Model, Rig, Section, Source, clip_of,
    companions, read_mesh, read_rig,
};
pub use pictures::{Image, encode_exr, encode_png, linear};
pub use shot::{
    Camera, Dot, Effects, Ground, Lamp, Light, Marker, Material, Ocean, Points, Preset, Prop, SectionPlane,
    Shot, Sky, Style, Water, WaterMaterial, WaterMesh,
};
pub use volume::{Volume, Voxel};
