//! Things that are too many and too small for meshes.

use std::sync::Arc;

use flotsam_core::Bounds;
use glam::{Vec3, Vec4};

use crate::{Geometry, WaterMaterial};

/// The colour of points that have none.
const PLAIN_COLOUR: Vec3 = Vec3::new(0.93, 0.78, 0.35);
/// Raw points with no radius are drawn with this share of their box's diagonal, but at least this many
/// metres.
const PLAIN_RADIUS: f32 = 0.005;
const MIN_PLAIN_RADIUS: f32 = 0.005;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PointStyle {
    /// Opaque balls.
    Beads,
    /// Soft and see-through.
    Mist,
    /// Mist that is drawn out along its velocity.
    Streaks,
    /// Balls that are smoothed into one surface on the screen. Their colours tint it, by their opacity.
    Liquid(WaterMaterial),
}

/// Its clones share their arrays.
#[derive(Clone)]
pub struct Points {
    pub geometry: Geometry,
    pub style: PointStyle,
    /// The radius that all are drawn with, in place of their attribute.
    pub display_radius: Option<f32>,
    /// The colour and opacity that each is drawn with, in place of its attribute.
    pub display_colours: Option<Arc<Vec<[u8; 4]>>>,
    /// The box that they add to the shot's bounds, such as a liquid's tank.
    pub bounds: Option<Bounds>,
    /// Whether they are as a solver published them. Nothing is then known of which attributes matter, so even
    /// a format for viewing keeps them all.
    pub is_raw: bool,
}

/// One point as it is drawn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sprite {
    pub position: Vec3,
    pub velocity: Vec3,
    pub radius: f32,
    /// Red, green, blue and opacity.
    pub colour: [u8; 4],
}

impl Sprite {
    /// A colour and its opacity, from 0 to 1, in a byte each.
    pub fn pack_colour(colour: Vec4) -> [u8; 4] {
        colour.to_array().map(|channel| (255.0 * channel + 0.5) as u8)
    }
}

impl Points {
    pub fn new(geometry: Geometry, style: PointStyle) -> Self {
        Self { geometry, style, display_radius: None, display_colours: None, bounds: None, is_raw: false }
    }

    /// The points of a solver that no node knows. They are drawn as beads.
    pub fn raw(geometry: Geometry) -> Self {
        let finite = geometry.positions.iter().copied().filter(|position| position.is_finite());
        let bounds = Some(Bounds::around(finite)).filter(|bounds| !bounds.is_empty());
        let diagonal = bounds.map_or(0.0, |bounds| bounds.size().length());
        let plain_radius = (PLAIN_RADIUS * diagonal).max(MIN_PLAIN_RADIUS);
        let largest = geometry.radii().map(|radii| radii.iter().copied().fold(0.0, f32::max));
        Self {
            display_radius: largest.is_none().then_some(plain_radius),
            bounds: bounds.map(|bounds| bounds.grown(largest.unwrap_or(plain_radius))),
            is_raw: true,
            ..Self::new(geometry, PointStyle::Beads)
        }
    }

    pub fn sprites(&self) -> impl ExactSizeIterator<Item = Sprite> {
        let velocities = self.geometry.velocities();
        let radii = self.geometry.radii();
        let colours = self.geometry.colours();
        self.geometry.positions.iter().enumerate().map(move |(index, &position)| Sprite {
            position,
            velocity: velocities.map_or(Vec3::ZERO, |velocities| velocities[index]),
            radius: self.display_radius.or_else(|| Some(radii?[index])).unwrap_or(MIN_PLAIN_RADIUS),
            colour: match &self.display_colours {
                Some(display_colours) => display_colours[index],
                None => {
                    Sprite::pack_colour(colours.map_or(PLAIN_COLOUR, |colours| colours[index]).extend(1.0))
                }
            },
        })
    }

    /// The points whose positions pass a test.
    pub(crate) fn filtered(&self, keep: impl Fn(Vec3) -> bool) -> Self {
        let positions = &self.geometry.positions;
        let kept: Vec<usize> = (0..positions.len()).filter(|&index| keep(positions[index])).collect();
        let attributes = self.geometry.attributes.iter();
        let attributes = attributes.map(|(name, array)| (name.to_owned(), array.select(&kept))).collect();
        let display_colours = self.display_colours.as_ref();
        Self {
            geometry: Geometry::points(kept.iter().map(|&index| positions[index]).collect(), attributes),
            display_colours: display_colours
                .map(|all| Arc::new(kept.iter().map(|&index| all[index]).collect())),
            ..*self
        }
    }
}
