//! The menu bar, the banner about the file on disk, the status bar and the list of problems.

use eframe::egui::{self, Key, KeyboardShortcut, Modifiers, RichText};
use flotsam_graph::{Diagnostic, Document};

use super::dialogs::Request;
use super::engine::Status;
use super::project::OnDisk;
use super::{Actions, Editor, theme};

const SHIFT_COMMAND: Modifiers = Modifiers::COMMAND.plus(Modifiers::SHIFT);
const UNDO: KeyboardShortcut = KeyboardShortcut::new(Modifiers::COMMAND, Key::Z);
const REDO: KeyboardShortcut = KeyboardShortcut::new(SHIFT_COMMAND, Key::Z);
const NOTICE_SECONDS: f64 = 8.0;

fn file_menu() -> [(&'static str, Option<KeyboardShortcut>, Request); 7] {
    let command = |key| Some(KeyboardShortcut::new(Modifiers::COMMAND, key));
    [
        ("New", command(Key::N), Request::New),
        ("Open…", command(Key::O), Request::Open),
        ("Open the example", None, Request::OpenExample),
        ("Import Mesh…", command(Key::I), Request::Import),
        ("Save", command(Key::S), Request::Save),
        ("Save as…", Some(KeyboardShortcut::new(SHIFT_COMMAND, Key::S)), Request::SaveAs),
        ("Quit", command(Key::Q), Request::Quit),
    ]
}

impl Editor {
    pub(super) fn shortcuts(&mut self, actions: &mut Actions) {
        let (typing, timeline) = (self.window.text_edit_focused(), self.scene.status.timeline());
        self.window.input_mut(|input| {
            // From the end, so that Save As is tried before Save, whose keys it includes.
            for (_, shortcut, request) in file_menu().into_iter().rev() {
                if shortcut.is_some_and(|shortcut| input.consume_shortcut(&shortcut)) {
                    actions.request = Some(request);
                }
            }
            if !typing {
                (input.consume_shortcut(&REDO) || input.consume_key(Modifiers::COMMAND, Key::Y))
                    .then(|| self.project.history.redo());
                input.consume_shortcut(&UNDO).then(|| self.project.history.undo());
                self.scene.playback.keys(input, timeline);
            }
        });
        // What is being typed is taken before the request acts.
        if typing && actions.request.is_some() {
            self.window.memory_mut(egui::Memory::stop_text_input);
        }
    }

    pub(super) fn menu_bar(&mut self, ui: &mut egui::Ui, actions: &mut Actions) {
        let item = |ui: &mut egui::Ui, text: &str, shortcut: Option<KeyboardShortcut>, enabled: bool| {
            let keys = shortcut.map_or(String::new(), |shortcut| ui.ctx().format_shortcut(&shortcut));
            ui.add_enabled(enabled, egui::Button::new(text).shortcut_text(keys)).clicked()
        };
        egui::MenuBar::new().ui(ui, |ui| {
            ui.label(RichText::new("Flotsam").size(15.0).color(theme::ACCENT));
            ui.add_space(8.0);
            ui.menu_button("File", |ui| {
                for (text, shortcut, request) in file_menu() {
                    item(ui, text, shortcut, true).then(|| actions.request = Some(request));
                }
            });
            ui.menu_button("Edit", |ui| {
                let history = &mut self.project.history;
                item(ui, "Undo", Some(UNDO), history.can_undo()).then(|| history.undo());
                item(ui, "Redo", Some(REDO), history.can_redo()).then(|| history.redo());
            });
            ui.add_space(8.0);
            ui.weak(format!(
                "{}{}",
                self.project.name(),
                if self.project.has_unsaved_edits() { " (unsaved changes)" } else { "" }
            ));
            ui.with_layout(egui::Layout::right_to_left(egui::Align::Center), |ui| {
                ui.toggle_value(&mut self.shows_pipeline, "Pipeline")
                    .on_hover_text("What runs on the CPU and the GPU, and how long it takes");
                self.render_button(ui, actions);
            });
        });
    }

    pub(super) fn banner(&mut self, ui: &mut egui::Ui) {
        let (colour, text) = match &self.project.on_disk {
            OnDisk::Same => return,
            OnDisk::Conflict(_) => (
                theme::WARNING,
                format!("{} changed on disk, and you have unsaved edits.", self.project.name()),
            ),
            OnDisk::Broken(error) => {
                (theme::ERROR, format!("{}. The last good scene keeps running.", error.clone().brief()))
            }
        };
        let frame = egui::Frame::new()
            .fill(theme::PANEL.lerp_to_gamma(colour, 0.22))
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

    /// The latest notice, or a hint. It is always one line high, so that nothing above it jumps.
    pub(super) fn status_bar(&mut self, ui: &mut egui::Ui) {
        self.notice.take_if(|notice| ui.input(|input| input.time) - notice.since > NOTICE_SECONDS);
        let status = &self.scene.status;
        let is_stale = status.program.is_some() && status.build_diagnostics.iter().any(Diagnostic::is_error);
        let (text, colour) = match self.notice.as_ref().filter(|notice| notice.is_error || !is_stale) {
            Some(notice) => {
                ui.ctx().request_repaint_after_secs(1.0);
                (notice.text.as_str(), if notice.is_error { theme::ERROR } else { theme::TEXT })
            }
            None if is_stale => ("The project has errors. The last good scene keeps running.", theme::ERROR),
            None => ("Drop a mesh on the window to float it.  Space plays.  Tab adds a node.", theme::FAINT),
        };
        ui.add(egui::Label::new(RichText::new(text).color(colour)).truncate());
    }
}

/// Every problem, errors first. A click selects its node.
pub(super) fn problems(ui: &mut egui::Ui, status: &Status, document: &Document, actions: &mut Actions) {
    const MOST_SHOWN: usize = 100;
    let mut problems: Vec<_> = status.diagnostics().collect();
    if problems.is_empty() {
        return;
    }
    problems.sort_by_key(|problem| !problem.is_error());
    let (frame, most) =
        (egui::Frame::new().inner_margin(egui::Margin::symmetric(0, 6)), 0.35 * ui.available_height());
    egui::Panel::bottom("problems").frame(frame).show(ui, |ui| {
        ui.strong(format!("Problems ({})", problems.len()));
        egui::ScrollArea::vertical()
            .max_height(most)
            .min_scrolled_height(most)
            .auto_shrink([false, true])
            .show(ui, |ui| {
                for problem in problems.into_iter().take(MOST_SHOWN) {
                    let text = RichText::new(document.locate(problem.clone()).brief().to_string());
                    if ui
                        .add(
                            egui::Label::new(text.color(theme::of_diagnostic(problem)))
                                .wrap()
                                .sense(egui::Sense::click()),
                        )
                        .clicked()
                    {
                        actions.select = Some(problem.node().map(str::to_owned));
                    }
                }
            });
    });
}
