//! Two takes side by side, or the scene and a take, through one camera.

use eframe::egui::{self, Align2, Color32, FontId, Rect, RichText, Sense, pos2, vec2};

use super::projection::Projection;
use super::render_target::{Activity, RenderTarget};
use super::state::Viewport;
use crate::editor::action::TakeCommand;
use crate::editor::context::{Actions, PanelContext};
use crate::editor::engine::Status;
use crate::editor::takes::ComparedTake;
use crate::editor::{fonts, theme, widgets};

impl Viewport {
    pub(super) fn compare(
        &mut self,
        ui: &mut egui::Ui,
        rect: Rect,

        context: PanelContext,
        actions: &mut Actions,
    ) {
        let compared = &context.takes.compared;
        let response = ui.interact(rect, ui.id().with("comparison"), Sense::click_and_drag());
        let sides = [None].into_iter().filter(|_| compared.len() == 1).chain(compared.iter().map(Some));
        let sides: Vec<(Option<&ComparedTake>, &Status)> = sides
            .map(|compared_take| {
                (compared_take, compared_take.map_or(context.status, |compared_take| &compared_take.status))
            })
            .collect();
        let (left, right) = rect.split_left_right_at_fraction(0.5);
        let halves = [left.with_max_x(left.right() - 1.0), right.with_min_x(right.left() + 1.0)];
        // Half as wide a view needs a wider lens to take in as much.
        let project_camera = sides.iter().find_map(|(_, status)| status.view.as_ref()).map(|view| {
            let mut camera = view.shot.view();
            let [width, height] = view.shot.size;
            let narrowing = (width as f32 / height as f32 / halves[0].aspect_ratio()).clamp(1.0, 2.0);
            camera.field_of_view =
                2.0 * (narrowing * (0.5 * camera.field_of_view).to_radians().tan()).atan().to_degrees();
            camera
        });
        let mut camera = self.camera.or(project_camera);
        if let Some(before) = camera {
            let moved = Projection { camera: before, rect: halves[0] }.navigate(
                &response,
                ui,
                response.dragged(),
                context.preferences.has_trackpad,
            );
            if moved != before {
                self.camera = Some(moved);
            }
            camera = Some(moved);
        }
        if self.second_target.is_none() {
            self.second_target = self.target.as_ref().map(RenderTarget::sibling);
        }
        for (((compared_take, status), half), target) in
            sides.into_iter().zip(halves).zip([&mut self.target, &mut self.second_target])
        {
            let painter = ui.painter_at(half);
            let pixels = (half.size() * ui.pixels_per_point()).round();
            painter.rect_filled(half, 0.0, theme::well());
            match status.view.as_ref().zip(camera).filter(|_| half.is_positive()) {
                Some((view, camera)) => {
                    let size = [pixels.x as u32, pixels.y as u32];
                    let activity = Activity {
                        is_moving: context.is_playing || response.dragged(),
                        is_user_elsewhere: false,
                    };
                    let texture = target
                        .as_mut()
                        .and_then(|target| target.draw(ui.ctx(), &view.shot, camera, size, activity));
                    if let Some(texture) = texture {
                        painter.image(
                            texture,
                            half,
                            Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0)),
                            Color32::WHITE,
                        );
                    }
                }
                None => {
                    painter.text(
                        half.center(),
                        Align2::CENTER_CENTER,
                        placeholder_text(status),
                        FontId::proportional(14.0),
                        theme::faint(),
                    );
                }
            }
            let ui = &mut ui
                .new_child(egui::UiBuilder::new().max_rect(half.shrink(8.0)).id_salt(half.left() as i32));
            ui.set_clip_rect(half);
            let frame = egui::Frame::new()
                .fill(Color32::from_black_alpha(130))
                .corner_radius(5)
                .inner_margin(vec2(8.0, 5.0));
            frame.show(ui, |ui| caption(ui, compared_take, status, actions));
        }
    }
}

fn placeholder_text(status: &Status) -> &'static str {
    let has_errors = status.diagnostics().any(|problem| problem.is_error());
    if has_errors || (!status.retention.is_empty() && status.retention.iter().all(Option::is_none)) {
        "Its frames are gone, or a file that it used has changed"
    } else {
        "Preparing the scene…"
    }
}

fn caption(ui: &mut egui::Ui, compared_take: Option<&ComparedTake>, status: &Status, actions: &mut Actions) {
    let write_line = |ui: &mut egui::Ui, shade: u8, text: String| {
        ui.label(RichText::new(fonts::in_drawing_order(&text)).color(Color32::from_gray(shade)))
    };
    ui.spacing_mut().item_spacing.y = 2.0;
    ui.horizontal(|ui| {
        let title = compared_take
            .map_or("The scene".into(), |compared_take| format!("Take {}", compared_take.take.title()));
        write_line(
            ui,
            255,
            title
                + &status.view.as_ref().map_or_else(String::new, |view| format!("  ·  frame {}", view.frame)),
        );
        if let Some(compared_take) = compared_take.filter(|_| ui.small_button("Close").clicked()) {
            actions.takes.push((compared_take.take.clone(), TakeCommand::Compare));
        }
    });
    for (name, value) in status.view.iter().flat_map(|view| &view.probes).take(8) {
        write_line(ui, 210, format!("{name}  {}", widgets::reading(*value)));
    }
}
