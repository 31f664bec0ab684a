//! The menu bar, the banner about the file on disk, and the status bar.

use eframe::egui::{self, RichText};
use flotsam_graph::{Diagnostic, Trace};

use super::action::{Action, Pane, Tool};
use super::background::JobRunner;
use super::context::Actions;
use super::keymap::MENUS;
use super::preferences::Preferences;
use super::project::{OnDisk, Project};
use super::request::FileRequest;
use super::workspace::Workspace;
use super::{theme, widgets};

const NOTICE_SECONDS: f64 = 8.0;
/// Shorter preparations are not shown, so that the status bar does not flicker.
const ACTIVITY_SECONDS: f32 = 0.3;

fn is_enabled(action: Action, project: &Project) -> bool {
    match action {
        Action::Undo => project.history.can_undo(),
        Action::Redo => project.history.can_redo(),
        _ => true,
    }
}

/// Whether the action is the current choice among its alternatives.
fn is_current(action: Action, preferences: &Preferences, current_tool: Tool) -> bool {
    match action {
        Action::Light(is_light) => is_light == preferences.is_light,
        Action::Keys(keymap) => keymap == preferences.keymap,
        Action::Trackpad(has_trackpad) => has_trackpad == preferences.has_trackpad,
        Action::Use(tool) => tool == current_tool,
        _ => false,
    }
}

pub fn menu_bar(
    ui: &mut egui::Ui,
    workspace: &mut Workspace,
    tool: Tool,
    jobs: &mut JobRunner,
    actions: &mut Actions,
) {
    egui::MenuBar::new().ui(ui, |ui| {
        let Workspace { project, preferences, .. } = &*workspace;
        ui.label(RichText::new("Flotsam").size(15.0).color(theme::accent()));
        ui.add_space(8.0);
        for menu in &MENUS {
            ui.menu_button(menu.title, |ui| {
                for &(action, ..) in menu.entries {
                    let is_on = is_current(action, preferences, tool);
                    let item = ui.add_enabled_ui(is_enabled(action, project), |ui| {
                        widgets::menu_item(ui, action, preferences.keymap, is_on)
                    });
                    if item.inner {
                        actions.chosen.push(action);
                    }
                }
            });
        }
        ui.add_space(8.0);
        let unsaved = if project.has_unsaved_edits() { " (unsaved changes)" } else { "" };
        ui.weak(format!("{}{unsaved}", project.name()));
        ui.with_layout(egui::Layout::right_to_left(egui::Align::Center), |ui| {
            job_controls(ui, workspace, jobs, actions)
        });
    });
}

/// The progress of the background job with its Stop button, or else the buttons that start one.
fn job_controls(ui: &mut egui::Ui, workspace: &mut Workspace, jobs: &mut JobRunner, actions: &mut Actions) {
    let Some(job) = jobs.running() else {
        let help = "Write PNG or EXR pictures, or an MP4 movie, through the project's camera";
        if ui.button("Render…").on_hover_text(help).clicked() {
            actions.request = Some(FileRequest::Render);
        }
        let help = "Write USD, OpenVDB, glTF, PLY, OBJ, VTK or CSV for other programs";
        if ui.button("Export…").on_hover_text(help).clicked() {
            actions.request = Some(FileRequest::Export);
        }
        return;
    };
    let verb = job.verb.to_lowercase();
    let is_stopped = ui.button(format!("Stop {verb}")).clicked();
    ui.label(job.progress_text());
    ui.ctx().request_repaint_after_secs(0.1);
    if is_stopped {
        jobs.cancel();
        workspace.show_message(format!("Stopped {verb}"));
    }
}

pub fn banner(ui: &mut egui::Ui, project: &mut Project) {
    let (colour, text) = match &project.on_disk {
        OnDisk::Same => return,
        OnDisk::Conflict(_) => {
            (theme::warning(), format!("{} changed on disk, and you have unsaved edits.", project.name()))
        }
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
            if matches!(project.on_disk, OnDisk::Conflict(_)) {
                if ui.button("Load the file").on_hover_text("Undo brings your edits back").clicked() {
                    project.resolve_conflict(true);
                }
                if ui.button("Keep my edits").on_hover_text("Saving will replace the file").clicked() {
                    project.resolve_conflict(false);
                }
            }
        });
    });
}

/// What is being prepared, once that has taken long enough to mention.
fn activity(trace: &Trace, window: &egui::Context) -> Option<String> {
    let woken = window.clone();
    trace.listen(move || woken.request_repaint_after_secs(ACTIVITY_SECONDS));
    let (text, elapsed) = trace.activity()?;
    window.request_repaint_after_secs(ACTIVITY_SECONDS);
    (elapsed.as_secs_f32() >= ACTIVITY_SECONDS).then(|| format!("{text}… {:.0} s", elapsed.as_secs_f32()))
}

/// Shows what is being prepared, and the latest notice or a hint. It is always one line high, so that nothing above it jumps.
pub fn status_bar(ui: &mut egui::Ui, workspace: &mut Workspace, hovered: Option<Pane>) {
    workspace.notice.take_if(|notice| ui.input(|input| input.time) - notice.since > NOTICE_SECONDS);
    let status = &workspace.session.status;
    let is_stale = status.program.is_some() && status.build_diagnostics.iter().any(Diagnostic::is_error);
    let (text, colour) = match workspace.notice.as_ref().filter(|notice| notice.is_error || !is_stale) {
        Some(notice) => {
            ui.ctx().request_repaint_after_secs(1.0);
            (notice.text.as_str(), if notice.is_error { theme::error() } else { theme::text() })
        }
        None if status.is_partial => ("The project has errors. What has none is running.", theme::error()),
        None if is_stale => ("The project has errors. The last good scene keeps running.", theme::error()),
        None => (hint(hovered, workspace.preferences.has_trackpad), theme::faint()),
    };
    let label = egui::Label::new(RichText::new(text).color(colour)).truncate();
    let Some(activity) = activity(&workspace.session.trace, ui.ctx()) else {
        ui.add(label);
        return;
    };
    let line = egui::vec2(ui.available_width(), ui.text_style_height(&egui::TextStyle::Body));
    ui.allocate_ui_with_layout(line, egui::Layout::left_to_right(egui::Align::Center), |ui| {
        ui.add(egui::Spinner::new().size(line.y));
        ui.add(egui::Label::new(RichText::new(activity).color(theme::accent())).truncate());
        ui.add(label);
    });
}

fn hint(hovered: Option<Pane>, has_trackpad: bool) -> &'static str {
    match hovered {
        Some(Pane::Viewport) if has_trackpad => {
            "Click selects.  Two fingers orbit, and pan with Shift; pinch zooms.  While it plays, drag \
             a body to throw it."
        }
        Some(Pane::Viewport) => {
            "Click selects.  Drag orbits, Shift-drag pans, Ctrl-drag or the wheel zooms.  While it \
             plays, drag a body to throw it."
        }
        Some(Pane::Canvas) => {
            "Tab adds a node.  Drag from a pin to wire it.  Drag selects, Alt-drag or middle-drag pans, \
             Ctrl-drag cuts wires."
        }
        Some(Pane::Inspector) => {
            "Drag a number, finely with Shift.  Or click and type: 5 cm, 1/24, 30 rpm, or = and an \
             expression."
        }
        Some(Pane::Plots) => {
            "Drag scrubs.  Ctrl-wheel or right-drag zooms, Alt-drag or middle-drag pans, double-click fits."
        }
        Some(Pane::Curves) => {
            "Drag moves a key or scrubs.  Ctrl-wheel or right-drag zooms, Alt-drag or middle-drag pans."
        }
        _ => "Drop a mesh on the window to float it.  Space plays.  F3 finds any command.",
    }
}
