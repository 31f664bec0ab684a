//! Where a shot is seen from.

use flotsam_core::Bounds;
use glam::Vec3;

/// A camera that frames a box looks from this direction, and from this many of the box's diagonals away.
const FRAMING_DIRECTION: Vec3 = Vec3::new(0.42, 0.42, 1.0);
const FRAMING_DISTANCE: f32 = 1.55;
/// It aims this share of the box's height below its centre.
const FRAMING_DROP: f32 = 0.1;
/// Its vertical field of view, in degrees.
const FRAMING_ANGLE: f32 = 35.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Camera {
    pub position: Vec3,
    pub target: Vec3,
    /// The vertical angle, in degrees.
    pub field_of_view: f32,
    /// Roughly the direction of the picture's top.
    pub up: Vec3,
    /// The diameter of the lens's opening, in metres. With 0, all is sharp.
    pub aperture: f32,
    /// How far ahead things are sharp. `None` is as far as the target.
    pub focus: Option<f32>,
    /// For motion blur: how far the position and the target move in a frame.
    pub position_travel: Vec3,
    pub target_travel: Vec3,
}

impl Camera {
    pub fn new(position: Vec3, target: Vec3, field_of_view: f32) -> Self {
        Self {
            position,
            target,
            field_of_view,
            up: Vec3::Y,
            aperture: 0.0,
            focus: None,
            position_travel: Vec3::ZERO,
            target_travel: Vec3::ZERO,
        }
    }

    /// A camera that sees a box from the front, a little to the right and above.
    pub fn framing(bounds: Bounds) -> Self {
        let offset = FRAMING_DIRECTION.normalize() * FRAMING_DISTANCE * bounds.size().length();
        let target = bounds.centre() - Vec3::Y * FRAMING_DROP * bounds.size().y;
        Self::new(bounds.centre() + offset, target, FRAMING_ANGLE)
    }
}
