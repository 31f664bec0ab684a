//! The 3D view.

use std::sync::Arc;

use eframe::egui::{self, Align2, Color32, FontId, PointerButton, Rect, Sense, pos2, vec2};
use eframe::egui_wgpu::RenderState;
use flotsam_formats::{Camera, Shot};
use flotsam_gpu::Gpu;
use flotsam_nodes::{Graphics, Sight};
use flotsam_render::{Quality, Renderer};
use glam::{Quat, Vec3};

use super::engine::{Status, View};
use super::theme;

const RADIANS_PER_POINT: f32 = 0.007;
/// Keeps the camera off the poles, where orbiting would flip it.
const STEEPEST: f32 = 1.53;

struct Screen {
    state: RenderState,
    renderer: Renderer,
    texture: Option<egui::TextureId>,
    /// What the texture shows, so that it is drawn again only when that changes.
    drawn: Option<(Arc<Shot>, Camera, [u32; 2])>,
}

pub struct Viewport {
    screen: Option<Screen>,
    /// The user's own view; `None` looks through the project's camera.
    pub camera: Option<Camera>,
    pub sight: Sight,
    /// Whether a drag stirs the fluid instead of orbiting.
    pub stirs: bool,
}

impl Viewport {
    /// Also hands the window's device to `graphics`, so that what is meshed there is drawn without a copy.
    pub fn new(state: Option<&RenderState>, graphics: &Graphics) -> Self {
        let screen = state.map(|state| {
            let gpu = Gpu::new(state.device.clone(), state.queue.clone());
            graphics.share(&state.adapter, &gpu);
            let is_software = state.adapter.get_info().device_type == wgpu::DeviceType::Cpu;
            let renderer = Renderer::new(&gpu, if is_software { Quality::Quick } else { Quality::Fine });
            Screen { state: state.clone(), renderer, texture: None, drawn: None }
        });
        Self { screen, camera: None, sight: Sight::Picture, stirs: false }
    }

    /// Returns where the pointer stirs, if it does.
    pub fn show(&mut self, ui: &mut egui::Ui, status: &Status, playhead: i32) -> Option<Vec3> {
        let (rect, response) = ui.allocate_exact_size(ui.available_size(), Sense::click_and_drag());
        response.widget_info(|| egui::WidgetInfo::labeled(egui::WidgetType::Image, true, "Viewport"));
        let painter = ui.painter_at(rect);
        painter.rect_filled(rect, 0.0, theme::WELL);
        let Some(view) = &status.view else {
            let message = if status.building || status.program.is_some() && status.failed_at.is_none() {
                "Preparing the scene…"
            } else {
                "Nothing to show yet"
            };
            painter.text(
                rect.center(),
                Align2::CENTER_CENTER,
                message,
                FontId::proportional(15.0),
                theme::FAINT,
            );
            return None;
        };
        let before = self.camera.unwrap_or_else(|| view.shot.view());
        let is_stirred = self.stirs
            && response.is_pointer_button_down_on()
            && ui.input(|input| {
                input.pointer.primary_down() && !input.modifiers.shift && !input.modifiers.alt
            });
        let spoon = response.interact_pointer_pos().filter(|_| is_stirred);
        let camera = if is_stirred { before } else { navigate(before, &response, ui) };
        if camera != before {
            self.camera = Some(camera);
        }
        let pixels = (rect.size() * ui.pixels_per_point()).round();
        if let Some(texture) = self
            .screen
            .as_mut()
            .and_then(|screen| screen.draw(ui.ctx(), &view.shot, camera, [pixels.x as u32, pixels.y as u32]))
        {
            painter.image(texture, rect, Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0)), Color32::WHITE);
        }

        super::markers::paint(&painter, camera, &view.shot.markers);

        if let Some(pointer) = spoon.or(response.hover_pos()).filter(|_| self.stirs) {
            painter.circle_stroke(
                pointer,
                12.0,
                egui::Stroke::new(if is_stirred { 3.0 } else { 1.5 }, theme::ACCENT),
            );
        }

        let inside = rect.shrink(10.0);
        captions(&mut ui.new_child(egui::UiBuilder::new().max_rect(inside)), view, status, playhead);
        let ui = &mut ui.new_child(
            egui::UiBuilder::new().max_rect(inside).layout(egui::Layout::right_to_left(egui::Align::Min)),
        );
        if ui
            .selectable_label(self.camera.is_none(), "Camera")
            .on_hover_text("Look through the project's camera")
            .clicked()
        {
            self.camera = None;
        }
        let help = "See everything (F). Drag to orbit, Shift-drag or middle-drag to pan, scroll to zoom.";
        let pressed = response.hovered()
            && !ui.ctx().text_edit_focused()
            && ui.input(|input| input.key_pressed(egui::Key::F));
        if ui.button("Frame all").on_hover_text(help).clicked() || pressed {
            self.camera = Some(Camera::framing(view.shot.bounds()));
        }
        let sights = [
            (Sight::Liquid, "Grid", "Show the bodies as the fluid's cells see them"),
            (
                Sight::Colliders,
                "Colliders",
                "Show what bodies meet, with contacts, joints and centres of mass",
            ),
        ];
        for (sight, label, help) in sights {
            if ui.selectable_label(self.sight == sight, label).on_hover_text(help).clicked() {
                self.sight = if self.sight == sight { Sight::Picture } else { sight };
            }
        }
        let help = "Drag to push the smoke, liquid or ripples as it plays; Alt-drag orbits. The path is recorded in a Stroke node, and replaces what that had later.";
        self.stirs ^= ui.selectable_label(self.stirs, "Stir").on_hover_text(help).clicked();
        let across = (spoon? - rect.center()) / (0.5 * rect.height());
        super::stirring::point_in(&view.shot, camera, glam::vec2(across.x, -across.y))
    }
}

impl Screen {
    /// While nothing changes, each call adds a sample to the picture, until it has enough.
    fn draw(
        &mut self,
        window: &egui::Context,
        shot: &Arc<Shot>,
        camera: Camera,
        size: [u32; 2],
    ) -> Option<egui::TextureId> {
        if !self
            .drawn
            .as_ref()
            .is_some_and(|drawn| Arc::ptr_eq(&drawn.0, shot) && (drawn.1, drawn.2) == (camera, size))
        {
            let (picture, mut textures) =
                (self.renderer.draw(shot, camera, size), self.state.renderer.write());
            match self.texture {
                Some(id) => textures.update_egui_texture_from_wgpu_texture(
                    &self.state.device,
                    picture,
                    wgpu::FilterMode::Nearest,
                    id,
                ),
                None => {
                    self.texture = Some(textures.register_native_texture(
                        &self.state.device,
                        picture,
                        wgpu::FilterMode::Nearest,
                    ))
                }
            }
            self.drawn = Some((shot.clone(), camera, size));
        } else if !self.renderer.refine(shot, camera, size) {
            return self.texture;
        }
        window.request_repaint();
        self.texture
    }
}

fn navigate(mut camera: Camera, response: &egui::Response, ui: &egui::Ui) -> Camera {
    let (shift, scroll, pinch) =
        ui.input(|input| (input.modifiers.shift, input.smooth_scroll_delta.y, input.zoom_delta()));
    let (drag, offset) = (response.drag_delta(), camera.position - camera.target);
    let right = Vec3::Y.cross(offset).normalize_or(Vec3::X);
    if drag != egui::Vec2::ZERO && response.dragged_by(PointerButton::Primary) && !shift {
        camera.up = Vec3::Y;
        let pitch = offset.normalize_or_zero().y.asin();
        let raise = (pitch + drag.y * RADIANS_PER_POINT).clamp(-STEEPEST, STEEPEST) - pitch;
        camera.position = camera.target
            + Quat::from_rotation_y(-drag.x * RADIANS_PER_POINT)
                * Quat::from_axis_angle(right, -raise)
                * offset;
    } else if drag != egui::Vec2::ZERO {
        let per_point =
            2.0 * offset.length() * (0.5 * camera.field_of_view).to_radians().tan() / response.rect.height();
        let pan = per_point * (offset.normalize_or_zero().cross(right) * drag.y - right * drag.x);
        (camera.position, camera.target) = (camera.position + pan, camera.target + pan);
    } else if response.hovered() && (scroll != 0.0 || pinch != 1.0) {
        camera.position = camera.target + (offset * (-0.002 * scroll).exp() / pinch).clamp_length(1e-4, 1e6);
    }
    camera
}

fn captions(ui: &mut egui::Ui, view: &View, status: &Status, playhead: i32) {
    let frame =
        egui::Frame::new().fill(Color32::from_black_alpha(110)).corner_radius(5).inner_margin(vec2(8.0, 6.0));
    frame.show(ui, |ui| {
        ui.spacing_mut().item_spacing.y = 2.0;
        ui.strong(format!("Frame {}  ·  {:.2} s", view.frame, status.timeline().time(view.frame)));
        if view.particles > 0 {
            ui.label(format!("{} particles", view.particles));
        }
        for (name, value) in view.probes.iter().take(8) {
            ui.label(format!("{name}  {}", super::widgets::reading(*value)));
        }
        if status.held_at(playhead).is_none() && status.failed_at.is_none_or(|failed| playhead < failed) {
            ui.colored_label(theme::ACCENT, format!("Simulating to frame {playhead}…"));
        }
        if let Some(maker) = &view.foreign_maker {
            ui.colored_label(
                theme::WARNING,
                format!("Baked by another release, device or machine ({maker})"),
            );
        }
    });
}
