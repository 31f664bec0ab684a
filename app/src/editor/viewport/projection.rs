//! Between the scene and the screen, and how the user moves the view.

use eframe::egui::{self, PointerButton, Pos2, Rect, vec2};
use flotsam_scene::{Camera, Prop, Shot};
use flotsam_sim::geometry::{Bounds, Pose};
use glam::{Quat, Vec3};

use crate::editor::action::Side;

/// How far a drag of one point orbits.
const RADIANS_PER_POINT: f32 = 0.007;
/// The natural logarithm of the zoom for one point of the wheel, and for one point of a drag.
const WHEEL_ZOOM_RATE: f32 = 0.002;
const DRAG_ZOOM_RATE: f32 = 0.006;
/// The steepest pitch, in radians. It keeps the camera off the poles, where orbiting would flip it.
const MAX_PITCH: f32 = 1.53;
/// Fields of view, in degrees. An orthographic view is a perspective from so far that it looks the same, to about
/// a pixel.
const ORTHOGRAPHIC_FIELD_OF_VIEW: f32 = 0.25;
const DEFAULT_FIELD_OF_VIEW: f32 = 35.0;

/// A camera, and the rectangle of the screen that it fills.
#[derive(Clone, Copy)]
pub struct Projection {
    pub camera: Camera,
    pub rect: Rect,
}

impl Projection {
    /// The camera's unit vectors to the right, down and ahead.
    pub fn axes(&self) -> [Vec3; 3] {
        let forward = (self.camera.target - self.camera.position).normalize_or(Vec3::NEG_Z);
        let right = forward.cross(self.camera.up).normalize_or(Vec3::X);
        [right, forward.cross(right), forward]
    }

    /// The projection that shows each point where `motion` takes it.
    pub fn after(&self, motion: Pose) -> Self {
        let back = motion.inverse();
        let Camera { position, target, up, .. } = self.camera;
        let camera = Camera {
            position: back.apply(position),
            target: back.apply(target),
            up: back.rotation * up,
            ..self.camera
        };
        Self { camera, ..*self }
    }

    /// The focal length, in points.
    fn focal_length(&self) -> f32 {
        0.5 * self.rect.height() / (0.5 * self.camera.field_of_view).to_radians().tan()
    }

    pub fn project(&self, point: Vec3) -> Option<Pos2> {
        let [x, y, ahead] = self.axes().map(|axis| axis.dot(point - self.camera.position));
        Some(self.rect.center() + vec2(x, y) * self.focal_length() / ahead)
            .filter(|place| ahead > 0.0 && place.is_finite())
    }

    /// The metres that a point of the screen is across, as far away as `point`.
    pub fn metres_per_point(&self, point: Vec3) -> f32 {
        self.axes()[2].dot(point - self.camera.position).max(1e-9) / self.focal_length()
    }

    pub fn ray(&self, at: Pos2) -> Vec3 {
        let [right, down, forward] = self.axes();
        let offset = (at - self.rect.center()) / self.focal_length();
        (forward + offset.x * right + offset.y * down).normalize()
    }

    /// What the pointer is over on a plane.
    pub fn on_plane(&self, at: Pos2, point: Vec3, normal: Vec3) -> Option<Vec3> {
        let along = (point - self.camera.position).dot(normal) / self.ray(at).dot(normal);
        (along.is_finite() && along > 0.0).then(|| self.camera.position + along * self.ray(at))
    }

    /// The nearest prop under the pointer, and the point on it.
    pub fn pick<'a>(&self, at: Pos2, shot: &'a Shot) -> Option<(&'a Prop, Vec3)> {
        let eye = self.camera.position;
        let ray = self.ray(at);
        let hit = |prop: &'a Prop| {
            let to_local = prop.pose.inverse();
            let from = to_local.apply(eye);
            let direction = to_local.rotation * ray;
            // The ray starts near the prop, so that a far eye costs no precision.
            let skipped =
                (ray_box_distance(prop.bounds, from, direction)? - prop.bounds.size().length()).max(0.0);
            let corners = prop
                .mesh
                .triangles
                .iter()
                .map(|triangle| triangle.map(|corner| prop.mesh.positions[corner as usize]));
            Some((
                prop,
                skipped
                    + corners
                        .filter_map(|triangle| {
                            ray_triangle_distance(triangle, from + skipped * direction, direction)
                        })
                        .reduce(f32::min)?,
            ))
        };
        shot.props()
            .filter_map(hit)
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(prop, along)| (prop, eye + along * ray))
    }

    pub fn is_over(&self, at: Pos2, bounds: Bounds) -> bool {
        ray_box_distance(bounds, self.camera.position, self.ray(at)).is_some()
    }

    /// The camera after this pass's drag, scroll and pinch. `is_dragged` says whether the drag is the view's.
    pub fn navigate(
        &self,
        response: &egui::Response,
        ui: &egui::Ui,
        is_dragged: bool,
        has_trackpad: bool,
    ) -> Camera {
        let modifiers = ui.input(|input| input.modifiers);
        let is_hovered = response.contains_pointer();
        let scroll = if is_hovered { ui.input(|input| input.smooth_scroll_delta) } else { egui::Vec2::ZERO };
        let pinch = if is_hovered { ui.input(egui::InputState::zoom_delta) } else { 1.0 };
        let swipe = if has_trackpad { scroll } else { egui::Vec2::ZERO };
        let wheel = if has_trackpad { 0.0 } else { scroll.y };
        let drag = swipe + if is_dragged { response.drag_delta() } else { egui::Vec2::ZERO };
        let mut camera = self.camera;
        let [right, down, _] = self.axes();
        let offset = camera.position - camera.target;
        let mut zoom = (-WHEEL_ZOOM_RATE * wheel).exp() / pinch;
        if drag == egui::Vec2::ZERO {
            // Only the wheel or a pinch moves the camera.
        } else if modifiers.command {
            zoom *= (DRAG_ZOOM_RATE * drag.y).exp();
        } else if modifiers.shift || response.dragged_by(PointerButton::Secondary) {
            let pan = -self.metres_per_point(camera.target) * (right * drag.x + down * drag.y);
            camera.position += pan;
            camera.target += pan;
        } else {
            let pitch = offset.normalize_or_zero().y.clamp(-1.0, 1.0).asin();
            let raise = (pitch + drag.y * RADIANS_PER_POINT).clamp(-MAX_PITCH, MAX_PITCH) - pitch;
            let turn =
                Quat::from_rotation_y(-drag.x * RADIANS_PER_POINT) * Quat::from_axis_angle(right, -raise);
            camera.position = camera.target + turn * offset;
            camera.up = Vec3::Y;
        }
        if zoom != 1.0 {
            camera.position =
                camera.target + ((camera.position - camera.target) * zoom).clamp_length(1e-4, 1e8);
        }
        camera
    }
}

/// How far along a ray it enters a box, by the slab test.
fn ray_box_distance(bounds: Bounds, from: Vec3, direction: Vec3) -> Option<f32> {
    let [a, b] = [bounds.min, bounds.max].map(|corner| (corner - from) / direction);
    Some(a.min(b).max_element().max(0.0)).filter(|near| *near <= a.max(b).min_element())
}

/// How far along a ray it meets a triangle (Möller and Trumbore 1997).
fn ray_triangle_distance([a, b, c]: [Vec3; 3], from: Vec3, direction: Vec3) -> Option<f32> {
    let across = direction.cross(c - a);
    let turned = (from - a).cross(b - a);
    let [u, v, along] = [(from - a).dot(across), direction.dot(turned), (c - a).dot(turned)]
        .map(|product| product / (b - a).dot(across));
    (u >= 0.0 && v >= 0.0 && u + v <= 1.0 && along > 0.0).then_some(along)
}

pub fn is_orthographic(camera: Camera) -> bool {
    camera.field_of_view <= ORTHOGRAPHIC_FIELD_OF_VIEW
}

/// Switches between perspective and orthographic. What is at the target stays as large.
pub fn with_projection(camera: Camera, is_orthographic: bool) -> Camera {
    let angle = if is_orthographic { ORTHOGRAPHIC_FIELD_OF_VIEW } else { DEFAULT_FIELD_OF_VIEW };
    let half = |degrees: f32| (0.5 * degrees).to_radians().tan();
    let offset = (camera.position - camera.target) * half(camera.field_of_view) / half(angle);
    let mut changed = Camera::new(camera.target + offset, camera.target, angle);
    changed.up = camera.up;
    changed
}

pub fn from_side(camera: Camera, side: Side) -> Camera {
    let mut turned = with_projection(camera, true);
    let (direction, up) = [(Vec3::Z, Vec3::Y), (Vec3::X, Vec3::Y), (Vec3::Y, Vec3::NEG_Z)][side as usize];
    turned.position = turned.target + direction * turned.position.distance(turned.target);
    turned.up = up;
    turned
}

/// Moves the camera so that it takes in `bounds` from the same side.
pub fn framing(mut camera: Camera, bounds: Bounds) -> Camera {
    let distance = 0.52 * bounds.size().length().max(1e-3) / (0.5 * camera.field_of_view).to_radians().sin();
    let direction = (camera.position - camera.target).normalize_or(Vec3::Z);
    camera.position = bounds.centre() + distance * direction;
    camera.target = bounds.centre();
    camera.aperture = 0.0;
    camera
}
