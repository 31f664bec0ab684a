//! A solver's units: its spacing, seconds, and the mass of the fluid that one particle or cell stands for.

use glam::Vec3;

use crate::geometry::Bounds;

#[derive(Clone, Copy)]
pub(crate) struct Scale {
    /// In metres. In a flat tank it is in the middle plane.
    pub origin: Vec3,
    pub spacing: f32,
    /// In kg.
    pub mass: f32,
    pub is_flat: bool,
}

impl Scale {
    /// A vector without the part that a flat tank rules out.
    pub fn in_plane(&self, vector: Vec3) -> Vec3 {
        if self.is_flat { vector.with_z(0.0) } else { vector }
    }

    /// A velocity or an acceleration in metres, in the solver's units.
    pub fn vector(&self, metres: Vec3) -> Vec3 {
        self.in_plane(metres / self.spacing)
    }

    pub fn local(&self, metres: Vec3) -> Vec3 {
        self.vector(metres - self.origin)
    }

    #[inline]
    pub fn world(&self, point: Vec3) -> Vec3 {
        self.origin + point * self.spacing
    }

    /// The bounds, in metres, of points that are in the solver's units.
    pub fn bounds(&self, points: &[glam::Vec4]) -> Bounds {
        let start = (glam::Vec4::INFINITY, glam::Vec4::NEG_INFINITY);
        let (low, high) = points.iter().fold(start, |(low, high), &point| (low.min(point), high.max(point)));
        Bounds::new(self.world(low.truncate()), self.world(high.truncate()))
    }
}
