//! All that is in one frame, as a [`Shot`] of named [`Object`]s. The renderer and every writer take it.
//!
//! The crate has no solver and needs no device. Colours are sRGB from 0 to 1, unless they are called linear.

mod camera;
mod effects;
mod geometry;
mod grid;
mod image;
mod light;
mod motion_blur;
mod object;
mod ocean;
mod points;
mod prop;
mod section;
mod shot;
mod space;
mod volume;
mod water;

pub use camera::Camera;
pub use effects::{Effects, Preset};
pub use geometry::{Geometry, attribute};
pub use grid::{Grid, GridClass, Grids};
pub use image::{Image, PanoramaLighting, linear};
pub use light::{Lamp, Light, Sky};
pub use object::{Content, Deferred, Kind, Object, Request};
pub use ocean::{Hull, Ocean, Ripples};
pub use points::{PointStyle, Points, Sprite};
pub use prop::{Material, Prop};
pub use section::SectionPlane;
pub use shot::{Ground, Marker, Shot};
pub use space::Space;
pub use volume::{Volume, Voxel};
pub use water::{DeviceSurface, Water, WaterMaterial, WaterMesh};

/// A failure of whatever made an object, which is passed on as it is.
pub type Error = Box<dyn std::error::Error + Send + Sync>;
