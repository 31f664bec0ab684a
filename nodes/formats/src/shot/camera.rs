use flotsam_sim::geometry::Bounds;
use glam::Vec3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Camera {
    pub position: Vec3,
    pub target: Vec3,
    /// Vertical, in degrees.
    pub field_of_view: f32,
    /// Roughly the top of the picture.
    pub up: Vec3,
    /// The diameter of the lens's opening, in metres. With 0, all is sharp.
    pub aperture: f32,
    /// How far ahead things are sharp. `None` is as far as the target.
    pub focus: Option<f32>,
    /// For motion blur: how far the position and the target move in a frame.
    pub travel: [Vec3; 2],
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
            travel: [Vec3::ZERO; 2],
        }
    }

    /// From the front, a little to the right and above.
    pub fn framing(bounds: Bounds) -> Self {
        let away = Vec3::new(0.42, 0.42, 1.0).normalize() * 1.55 * bounds.size().length();
        Self::new(bounds.centre() + away, bounds.centre() - Vec3::Y * 0.1 * bounds.size().y, 35.0)
    }
}
