//! Where light comes from.

use std::sync::Arc;

use glam::Vec3;

use crate::Image;

/// Parallel light, like the sun's, unless it has a `lamp`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Light {
    /// Degrees around Y from +Z towards +X.
    pub azimuth: f32,
    /// Degrees above the horizon.
    pub elevation: f32,
    pub colour: Vec3,
    /// 1 is daylight. A lamp has it a metre away.
    pub intensity: f32,
    /// The sun's angular diameter, in degrees.
    pub softness: f32,
    /// Whether it casts shadows. With `None`, it does if it is the first light.
    pub shadows: Option<bool>,
    pub lamp: Option<Lamp>,
}

/// A ball or a disc that shines from a position.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Lamp {
    pub position: Vec3,
    pub radius: f32,
    /// The unit vector that a disc faces along. `None` is a ball.
    pub facing: Option<Vec3>,
}

impl Default for Light {
    fn default() -> Self {
        Self {
            azimuth: -40.0,
            elevation: 55.0,
            colour: Vec3::new(1.0, 0.97, 0.92),
            intensity: 1.0,
            softness: 3.0,
            shadows: None,
            lamp: None,
        }
    }
}

impl Light {
    /// The irradiance over π of a light of intensity 1, which is the radiance of white that faces it.
    pub const DAYLIGHT: f32 = 0.8;

    /// The unit vector from the scene to the sun.
    pub fn direction(&self) -> Vec3 {
        let (sin, cos) = self.azimuth.to_radians().sin_cos();
        let (up, level) = self.elevation.to_radians().sin_cos();
        Vec3::new(sin * level, up, cos * level)
    }
}

/// The light from all round.
#[derive(Clone)]
pub enum Sky {
    /// The backdrop's colour, with bright bands above.
    Studio,
    /// The backdrop's colour in every direction.
    Plain,
    /// It follows the first sun. `haze` and `clouds` are from 0 to 1.
    Daylight { haze: f32, clouds: f32, brightness: f32 },
    /// An equirectangular panorama, with -Z in its middle until it is turned by some degrees about Y.
    Image { image: Arc<Image>, turn: f32, brightness: f32 },
}
