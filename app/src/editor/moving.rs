//! Settling in a window: the first, or a new one after the device was lost.

use eframe::egui;

use super::preferences::Preferences;
use super::takes::Wish;
use super::watcher::Watcher;
use super::{Editor, theme};

pub(super) fn furnish(window: &egui::Context, preferences: &Preferences) {
    theme::install(window, preferences.is_light);
    window.set_zoom_factor(preferences.zoom);
    window.options_mut(|options| options.zoom_with_keyboard = false);
}

impl Editor {
    /// Goes on in another window, on its device. The project, its history, the playhead and all running work stay.
    pub fn move_to(&mut self, creation: &eframe::CreationContext) {
        self.window = creation.egui_ctx.clone();
        furnish(&self.window, &self.preferences);
        self.viewport.move_to(creation.wgpu_render_state.as_ref(), &self.graphics);
        self.scene.engine.move_to(self.window.clone());
        self.watcher = Watcher::new(self.window.clone());
        // Fonts and pictures were the old window's. Following the document anew finds the fonts that it needs.
        self.fonts = Default::default();
        self.scene.forget_files();
        self.start_screen = self.start_screen.take().map(|_| Default::default());
        for rival in std::mem::take(&mut self.shelf.rivals) {
            self.grant(rival.take, Wish::Compare).ok();
        }
        self.notify(
            "The GPU was lost, so the window was opened again. Your work is as you left it".into(),
            true,
        );
    }
}
