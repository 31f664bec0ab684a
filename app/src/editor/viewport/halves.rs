//! Two takes side by side, or the scene and a take, through one camera.

use eframe::egui::{self, Align2, Color32, FontId, Rect, RichText, Sense, pos2, vec2};

use super::Viewport;
use super::lens::Lens;
use crate::editor::engine::Status;
use crate::editor::scope::{Actions, Seen};
use crate::editor::takes::{Rival, Wish};
use crate::editor::{fonts, theme, widgets};

impl Viewport {
    pub(super) fn compare(
        &mut self,
        ui: &mut egui::Ui,
        rect: Rect,
        rivals: &[Rival],
        seen: Seen,
        actions: &mut Actions,
    ) {
        let response = ui.interact(rect, ui.id().with("halves"), Sense::click_and_drag());
        let sides = [None].into_iter().filter(|_| rivals.len() == 1).chain(rivals.iter().map(Some));
        let sides: Vec<(Option<&Rival>, &Status)> =
            sides.map(|own| (own, own.map_or(seen.status, |own| &own.status))).collect();
        let (left, right) = rect.split_left_right_at_fraction(0.5);
        let halves = [left.with_max_x(left.right() - 1.0), right.with_min_x(right.left() + 1.0)];
        // Half as wide a view needs a wider lens to take in as much.
        let own = sides.iter().find_map(|(_, status)| status.view.as_ref()).map(|view| {
            let mut camera = view.shot.view();
            let [width, height] = view.shot.size;
            let narrowing = (width as f32 / height as f32 / halves[0].aspect_ratio()).clamp(1.0, 2.0);
            camera.field_of_view =
                2.0 * (narrowing * (0.5 * camera.field_of_view).to_radians().tan()).atan().to_degrees();
            camera
        });
        let mut camera = self.camera.or(own);
        if let Some(before) = camera {
            let moved = Lens { camera: before, rect: halves[0] }.navigate(
                &response,
                ui,
                response.dragged(),
                seen.preferences.has_trackpad,
            );
            self.camera = (moved != before).then_some(moved).or(self.camera);
            camera = Some(moved);
        }
        self.twin = self.twin.take().or_else(|| self.screen.as_ref().map(super::Screen::twin));
        for (((rival, status), half), screen) in
            sides.into_iter().zip(halves).zip([&mut self.screen, &mut self.twin])
        {
            let painter = ui.painter_at(half);
            let pixels = (half.size() * ui.pixels_per_point()).round();
            painter.rect_filled(half, 0.0, theme::well());
            match status.view.as_ref().zip(camera).filter(|_| half.is_positive()) {
                Some((view, camera)) => {
                    let size = [pixels.x as u32, pixels.y as u32];
                    let pace = [seen.is_playing || response.dragged(), false];
                    let texture =
                        screen.as_mut().and_then(|own| own.draw(ui.ctx(), (&view.shot, camera), size, pace));
                    texture.map(|own| {
                        painter.image(
                            own,
                            half,
                            Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0)),
                            Color32::WHITE,
                        )
                    });
                }
                None => drop(painter.text(
                    half.center(),
                    Align2::CENTER_CENTER,
                    absence(status),
                    FontId::proportional(14.0),
                    theme::faint(),
                )),
            }
            let ui = &mut ui
                .new_child(egui::UiBuilder::new().max_rect(half.shrink(8.0)).id_salt(half.left() as i32));
            ui.set_clip_rect(half);
            let frame = egui::Frame::new()
                .fill(Color32::from_black_alpha(130))
                .corner_radius(5)
                .inner_margin(vec2(8.0, 5.0));
            frame.show(ui, |ui| caption(ui, rival, status, actions));
        }
    }
}

fn absence(status: &Status) -> &'static str {
    let has_errors = status.diagnostics().any(|own| own.is_error());
    match has_errors || (!status.held.is_empty() && status.held.iter().all(Option::is_none)) {
        true => "Its frames are gone, or a file that it used has changed",
        false => "Preparing the scene…",
    }
}

fn caption(ui: &mut egui::Ui, rival: Option<&Rival>, status: &Status, actions: &mut Actions) {
    let say = |ui: &mut egui::Ui, shade: u8, text: String| {
        ui.label(RichText::new(fonts::in_drawing_order(&text)).color(Color32::from_gray(shade)))
    };
    ui.spacing_mut().item_spacing.y = 2.0;
    ui.horizontal(|ui| {
        let title = rival.map_or("The scene".into(), |own| format!("Take {}", own.take.title()));
        say(
            ui,
            255,
            title
                + &status.view.as_ref().map_or_else(String::new, |view| format!("  ·  frame {}", view.frame)),
        );
        if let Some(rival) = rival.filter(|_| ui.small_button("Close").clicked()) {
            actions.takes.push((rival.take.clone(), Wish::Compare));
        }
    });
    for (name, value) in status.view.iter().flat_map(|view| &view.probes).take(8) {
        say(ui, 210, format!("{name}  {}", widgets::reading(*value)));
    }
}
