//! The menu bar, the banner about the file on disk, and the status bar.

use eframe::egui::{self, RichText};
use flotsam_graph::Diagnostic;

use super::keymap::{Action, MENUS};
use super::panels::Pane;
use super::project::OnDisk;
use super::scope::Actions;
use super::{Editor, theme, widgets};

const NOTICE_SECONDS: f64 = 8.0;
/// Shorter preparations are not shown, so that the status bar does not flicker.
const ACTIVITY_SECONDS: f32 = 0.3;

impl Editor {
    /// Whether it can be chosen now, and whether it is the present choice among its like.
    fn state_of(&self, action: Action) -> (bool, bool) {
        match action {
            Action::Undo => (self.project.history.can_undo(), false),
            Action::Redo => (self.project.history.can_redo(), false),
            Action::Light(own) => (true, own == self.preferences.is_light),
            Action::Keys(own) => (true, own == self.preferences.keymap),
            Action::Trackpad(own) => (true, own == self.preferences.has_trackpad),
            Action::Use(tool) => (true, tool == self.viewport.tool),
            _ => (true, false),
        }
    }

    pub(super) fn menu_bar(&mut self, ui: &mut egui::Ui, actions: &mut Actions) {
        egui::MenuBar::new().ui(ui, |ui| {
            ui.label(RichText::new("Flotsam").size(15.0).color(theme::accent()));
            ui.add_space(8.0);
            for menu in &MENUS {
                ui.menu_button(menu.title, |ui| {
                    for &(action, ..) in menu.entries {
                        let (is_enabled, is_on) = self.state_of(action);
                        let item = ui.add_enabled_ui(is_enabled, |ui| {
                            widgets::menu_item(ui, action, self.preferences.keymap, is_on)
                        });
                        item.inner.then(|| actions.chosen.push(action));
                    }
                });
            }
            ui.add_space(8.0);
            ui.weak(format!(
                "{}{}",
                self.project.name(),
                if self.project.has_unsaved_edits() { " (unsaved changes)" } else { "" }
            ));
            ui.with_layout(egui::Layout::right_to_left(egui::Align::Center), |ui| {
                self.errand_bar(ui, actions);
            });
        });
    }

    pub(super) fn banner(&mut self, ui: &mut egui::Ui) {
        let (colour, text) = match &self.project.on_disk {
            OnDisk::Same => return,
            OnDisk::Conflict(_) => (
                theme::warning(),
                format!("{} changed on disk, and you have unsaved edits.", self.project.name()),
            ),
            OnDisk::Broken(error) => {
                (theme::error(), format!("{}. The last good scene keeps running.", error.clone().brief()))
            }
        };
        let frame = egui::Frame::new()
            .fill(theme::panel().lerp_to_gamma(colour, 0.22))
            .inner_margin(egui::Margin::symmetric(10, 6));
        egui::Panel::top("banner").frame(frame).show(ui, |ui| {
            ui.horizontal_wrapped(|ui| {
                ui.label(text);
                if matches!(self.project.on_disk, OnDisk::Conflict(_)) {
                    ui.button("Load the file")
                        .on_hover_text("Undo brings your edits back")
                        .clicked()
                        .then(|| self.project.settle_conflict(true));
                    ui.button("Keep my edits")
                        .on_hover_text("Saving will replace the file")
                        .clicked()
                        .then(|| self.project.settle_conflict(false));
                }
            });
        });
    }

    /// What is being prepared, once that has taken long enough to mention.
    fn activity(&self, window: &egui::Context) -> Option<String> {
        let woken = window.clone();
        self.scene.trace.listen(move || woken.request_repaint_after_secs(ACTIVITY_SECONDS));
        let (text, elapsed) = self.scene.trace.activity()?;
        window.request_repaint_after_secs(ACTIVITY_SECONDS);
        (elapsed.as_secs_f32() >= ACTIVITY_SECONDS).then(|| format!("{text}… {:.0} s", elapsed.as_secs_f32()))
    }

    /// What is being prepared, and the latest notice or a hint. It is always one line high, so that nothing above it jumps.
    pub(super) fn status_bar(&mut self, ui: &mut egui::Ui) {
        self.notice.take_if(|notice| ui.input(|input| input.time) - notice.since > NOTICE_SECONDS);
        let status = &self.scene.status;
        let is_stale = status.program.is_some() && status.build_diagnostics.iter().any(Diagnostic::is_error);
        let (text, colour) = match self.notice.as_ref().filter(|notice| notice.is_error || !is_stale) {
            Some(notice) => {
                ui.ctx().request_repaint_after_secs(1.0);
                (notice.text.as_str(), if notice.is_error { theme::error() } else { theme::text() })
            }
            None if status.is_salvaged => {
                ("The project has errors. What has none is running.", theme::error())
            }
            None if is_stale => {
                ("The project has errors. The last good scene keeps running.", theme::error())
            }
            None => (hint(self.hovered, self.preferences.has_trackpad), theme::faint()),
        };
        let label = egui::Label::new(RichText::new(text).color(colour)).truncate();
        let Some(activity) = self.activity(ui.ctx()) else { return drop(ui.add(label)) };
        let line = egui::vec2(ui.available_width(), ui.text_style_height(&egui::TextStyle::Body));
        ui.allocate_ui_with_layout(line, egui::Layout::left_to_right(egui::Align::Center), |ui| {
            ui.add(egui::Spinner::new().size(line.y));
            ui.add(egui::Label::new(RichText::new(activity).color(theme::accent())).truncate());
            ui.add(label);
        });
    }
}

fn hint(hovered: Option<Pane>, has_trackpad: bool) -> &'static str {
    match hovered {
        Some(Pane::Viewport) if has_trackpad => {
            "Click selects.  Two fingers orbit, and pan with Shift; pinch zooms.  While it plays, drag a body to throw it."
        }
        Some(Pane::Viewport) => {
            "Click selects.  Drag orbits, Shift-drag pans, Ctrl-drag or the wheel zooms.  While it plays, drag a body to throw it."
        }
        Some(Pane::Canvas) => {
            "Tab adds a node.  Drag from a pin to wire it.  Drag selects, Alt-drag or middle-drag pans, Ctrl-drag cuts wires."
        }
        Some(Pane::Inspector) => {
            "Drag a number, finely with Shift.  Or click and type: 5 cm, 1/24, 30 rpm, or = and an expression."
        }
        _ => "Drop a mesh on the window to float it.  Space plays.  F3 finds any command.",
    }
}
