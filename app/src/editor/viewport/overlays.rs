//! What is drawn over the picture.

use eframe::egui::{self, Align2, Color32, FontId, Painter, Pos2, Rect, RichText, Stroke, StrokeKind, vec2};
use flotsam_scene::Shot;
use flotsam_sim::geometry::{Bounds, Pose};
use glam::{BVec3, Vec3};

use super::projection::Projection;
use super::subject::Subject;
use crate::editor::context::PanelContext;
use crate::editor::engine::View;
use crate::editor::{fonts, theme, widgets};

const SELECTED: Color32 = Color32::from_rgb(255, 170, 60);
/// The most overlays of each kind, since more would only hide the scene.
const MAX_OVERLAYS: usize = 300;

pub struct Overlays {
    pub figures: bool,
    pub icons: bool,
    pub grid: bool,
    pub names: bool,
    pub velocities: bool,
}

impl Default for Overlays {
    fn default() -> Self {
        Self { figures: true, icons: true, grid: false, names: false, velocities: false }
    }
}

pub fn tag(painter: &Painter, at: Pos2, text: &str) {
    let galley =
        painter.layout_no_wrap(fonts::in_drawing_order(text), FontId::proportional(12.0), Color32::WHITE);
    painter.rect_filled(
        Rect::from_min_size(at, galley.size()).expand(2.0),
        3.0,
        Color32::from_black_alpha(150),
    );
    painter.galley(at, galley, Color32::WHITE);
}

fn line(painter: &Painter, projection: &Projection, ends: [Vec3; 2], stroke: Stroke) {
    if let [Some(from), Some(to)] = ends.map(|end| projection.project(end)) {
        painter.line_segment([from, to], stroke);
    }
}

fn wire_box(painter: &Painter, projection: &Projection, bounds: Bounds, pose: Pose) {
    let corner = |bits: usize| {
        pose.apply(Vec3::select(BVec3::new(bits & 1 > 0, bits & 2 > 0, bits & 4 > 0), bounds.max, bounds.min))
    };
    for (from, bit) in
        (0..8).flat_map(|from| [1, 2, 4].map(|bit| (from, bit))).filter(|(from, bit)| from & bit == 0)
    {
        line(painter, projection, [corner(from), corner(from | bit)], Stroke::new(1.0, SELECTED));
    }
}

/// The boxes round the selected bodies.
pub fn selected(shot: &Shot, context: PanelContext) -> Vec<(Bounds, Pose)> {
    let is_selected = |node: &str| {
        context
            .scope
            .holder(node)
            .is_some_and(|name| context.selection.iter().any(|selected| selected == name))
    };
    let props = shot.props().filter(|prop| prop.owner.as_ref().is_some_and(|(node, _)| is_selected(node)));
    props.map(|prop| (prop.bounds, prop.pose)).take(MAX_OVERLAYS).collect()
}

/// The nodes that have a place but are not seen themselves: joints, emitters, forces, lamps and probes.
pub fn icons<'a>(projection: &Projection, context: PanelContext<'a>) -> Vec<(&'a str, Pos2, Color32)> {
    let icon = |name: &'a String| {
        let subject = Subject::named(context, name).filter(|subject| {
            !subject.node.bypass
                && !subject.is_shape()
                && !["camera", "tank"].contains(&&*subject.node.type_id)
        })?;
        let output =
            context.registry.find(&subject.node.type_id).and_then(|descriptor| descriptor.outputs.first());
        let colour = output.map_or(Color32::WHITE, |port| theme::of_port(port.port_type));
        Some((
            subject.name,
            projection.project(subject.motion().apply(subject.place()?.value.as_vec3()))?,
            colour,
        ))
    };
    context.document().nodes().keys().filter_map(icon).take(MAX_OVERLAYS).collect()
}

impl Overlays {
    pub fn paint(&self, painter: &Painter, projection: &Projection, shot: &Shot, context: PanelContext) {
        if self.grid {
            grid(painter, projection, shot.stage());
        }
        for (bounds, pose) in selected(shot, context) {
            wire_box(painter, projection, bounds, pose);
        }
        // A tank that is not wired yet, or a box that only says where liquid starts, is not in the picture.
        let subject = context.selection.last().and_then(|name| Subject::of(context, name));
        if let Some((subject, size)) =
            subject.and_then(|subject| Some((subject, subject.size().filter(|size| size.is_vector)?)))
        {
            let size = size.value.as_vec3();
            let pivot_height = subject.pivot_height() as f32;
            let low = -size * Vec3::new(0.5, pivot_height, 0.5);
            wire_box(
                painter,
                projection,
                Bounds::new(low, low + size),
                subject.motion().after(Pose::at(subject.origin())),
            );
        }
        for (prop, (node, place)) in
            shot.props().filter_map(|prop| Some((prop, prop.owner.as_ref()?))).take(MAX_OVERLAYS)
        {
            let Some(at) = projection.project(prop.pivot) else { continue };
            if let Some(to) =
                projection.project(prop.pivot + 0.25 * prop.velocity).filter(|_| self.velocities)
            {
                painter.arrow(at, to - at, Stroke::new(1.5, Color32::from_rgb(120, 255, 170)));
            }
            if self.names && *place == 0 {
                tag(painter, at + vec2(8.0, 6.0), node);
            }
        }
        for (_, at, colour) in if self.icons { icons(projection, context) } else { Vec::new() } {
            painter.circle(at, 5.0, Color32::from_black_alpha(130), Stroke::new(1.8, colour));
        }
        let corner = projection.rect.right_bottom() - vec2(34.0, 34.0);
        for (axis, direction) in Vec3::AXES.into_iter().enumerate() {
            let direction = vec2(projection.axes()[0].dot(direction), projection.axes()[1].dot(direction));
            painter.line_segment([corner, corner + 18.0 * direction], Stroke::new(2.0, theme::AXES[axis]));
            painter.text(
                corner + 25.0 * direction,
                Align2::CENTER_CENTER,
                ["X", "Y", "Z"][axis],
                FontId::proportional(11.0),
                theme::AXES[axis],
            );
        }
    }
}

/// Draws a grid at a height of zero, and says how large its squares are.
fn grid(painter: &Painter, projection: &Projection, stage: Bounds) {
    let step = widgets::round_step(f64::from(stage.size().max_element()) / 6.0);
    let middle = (stage.centre() / step as f32).round().with_y(0.0);
    for (along, across) in [(0, 2), (2, 0)] {
        for (row, piece) in
            (-10..=10i8).flat_map(|row| (-5..5i8).map(move |piece| (f32::from(row), 2.0 * f32::from(piece))))
        {
            let ends = [piece, piece + 2.0].map(|distance| {
                step as f32 * (middle + row * Vec3::AXES[across] + distance * Vec3::AXES[along])
            });
            line(
                painter,
                projection,
                ends,
                Stroke::new(
                    1.0,
                    if ends[0][across] == 0.0 { theme::AXES[along] } else { Color32::from_white_alpha(50) },
                ),
            );
        }
    }
    tag(
        painter,
        projection.rect.center_bottom() - vec2(40.0, 22.0),
        &format!("Squares of {} m", widgets::rounded(step, 1)),
    );
}

/// Dims what the camera's picture leaves out.
pub fn mask(painter: &Painter, rect: Rect, [width, height]: [u32; 2]) {
    let picture = Rect::from_center_size(
        rect.center(),
        vec2(rect.height() * width as f32 / height as f32, rect.height()),
    );
    for side in [rect.with_max_x(picture.left()), rect.with_min_x(picture.right())]
        .into_iter()
        .filter(Rect::is_positive)
    {
        painter.rect_filled(side, 0.0, Color32::from_black_alpha(70));
    }
}

pub fn captions(ui: &mut egui::Ui, view: &View, context: PanelContext, shows_figures: bool) {
    let status = context.status;
    let write_line = |ui: &mut egui::Ui, colour, text: String| {
        ui.label(RichText::new(fonts::in_drawing_order(&text)).color(colour));
    };
    if view.is_preview {
        ui.painter().rect_stroke(ui.clip_rect(), 0.0, Stroke::new(2.0, theme::preview()), StrokeKind::Inside);
    }
    egui::Frame::new()
        .fill(Color32::from_black_alpha(130))
        .corner_radius(5)
        .inner_margin(vec2(8.0, 5.0))
        .show(ui, |ui| {
            ui.spacing_mut().item_spacing.y = 2.0;
            write_line(
                ui,
                Color32::WHITE,
                format!("Frame {}  ·  {:.2} s", view.frame, status.timeline().time(view.frame)),
            );
            let particles = (view.particles > 0).then(|| format!("{} particles", view.particles));
            let probes = view
                .probes
                .iter()
                .take(8)
                .map(|(name, value)| format!("{name}  {}", widgets::reading(*value)));
            for text in particles.into_iter().chain(probes).filter(|_| shows_figures) {
                write_line(ui, Color32::LIGHT_GRAY, text);
            }
            let is_behind = status.retention_at(context.frame).is_none()
                && status.preview.is_none()
                && status.failed_at.is_none_or(|failed| context.frame < failed);
            let is_idle = context.viewed.is_none()
                && status.program.as_ref().is_some_and(|program| program.plan().tasks.is_empty());
            let notes = [
                is_idle.then(|| {
                    "Nothing is simulated until bodies or a fluid are wired to a Simulate node".into()
                }),
                view.is_preview.then(|| "Live preview: these frames are not kept".into()),
                context.viewed.map(|name| format!("Viewing `{name}`")),
                is_behind.then(|| format!("Simulating to frame {}…", context.frame)),
                view.foreign_maker
                    .as_ref()
                    .map(|maker| format!("Baked by another release, device or machine ({maker})")),
            ];
            for text in notes.into_iter().flatten() {
                write_line(ui, Color32::from_rgb(255, 190, 110), text);
            }
        });
}
