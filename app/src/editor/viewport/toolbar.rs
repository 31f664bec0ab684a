//! The bar over the picture.

use eframe::egui;
use flotsam_nodes::ViewMode;
use flotsam_scene::SectionPlane;

use super::projection;
use super::state::Viewport;
use crate::editor::action::{Action, Side, Tool};
use crate::editor::context::{Actions, PanelContext};
use crate::editor::widgets;

impl Viewport {
    pub(super) fn toolbar(&mut self, ui: &mut egui::Ui, context: PanelContext, actions: &mut Actions) {
        ui.spacing_mut().item_spacing.x = 3.0;
        for (text, tool) in
            [("Move", Tool::Move), ("Rotate", Tool::Rotate), ("Scale", Tool::Scale), ("Stir", Tool::Stir)]
        {
            widgets::action_button(ui, text, self.tool == tool, Action::Use(tool), context, actions);
        }
        ui.toggle_value(&mut self.snaps, "Snap")
            .on_hover_text("Drags go in round steps. Holding Ctrl does the opposite");
        ui.separator();
        widgets::action_button(ui, "Camera", self.camera.is_none(), Action::ThroughCamera, context, actions);
        ui.menu_button("Views", |ui| {
            let sides = [Side::Front, Side::Right, Side::Top].map(Action::Look);
            for action in sides.into_iter().chain([
                Action::Orthographic,
                Action::SeeAll,
                Action::SeeSelection,
                Action::CameraFromView,
            ]) {
                let is_on =
                    action == Action::Orthographic && self.camera.is_some_and(projection::is_orthographic);
                if widgets::menu_item(ui, action, context.preferences.keymap, is_on) {
                    actions.chosen.push(action);
                }
            }
        });
        ui.menu_button("Overlays", |ui| {
            ui.checkbox(&mut self.overlays.figures, "Particles and probes");
            ui.checkbox(&mut self.overlays.icons, "Joints, emitters and lamps");
            ui.checkbox(&mut self.overlays.grid, "Ground grid");
            ui.checkbox(&mut self.overlays.names, "Names of bodies");
            ui.checkbox(&mut self.overlays.velocities, "Velocities of bodies");
            ui.separator();
            ui.radio_value(&mut self.view_mode, ViewMode::Picture, "Picture");
            ui.radio_value(&mut self.view_mode, ViewMode::Colliders, "Colliders")
                .on_hover_text("What bodies meet, with contacts, joints and centres of mass");
            ui.radio_value(&mut self.view_mode, ViewMode::Liquid, "Cells")
                .on_hover_text("The bodies as the fluid's cells see them");
        });
        self.section_controls(ui, context);
    }

    fn section_controls(&mut self, ui: &mut egui::Ui, context: PanelContext) {
        let Some(stage) = context
            .status
            .first_shot
            .as_ref()
            .or(context.status.view.as_ref().map(|view| &view.shot))
            .map(|shot| shot.stage())
        else {
            return;
        };
        let through_middle =
            |axis: usize| SectionPlane { axis, position: stage.centre()[axis], ..SectionPlane::default() };
        if ui
            .selectable_label(self.section.is_some(), "Section")
            .on_hover_text("Cut the scene open along a plane")
            .clicked()
        {
            self.section = self.section.is_none().then(|| through_middle(2));
        }
        let Some(section) = &mut self.section else { return };
        for (axis, name) in ["X", "Y", "Z"].into_iter().enumerate() {
            if ui.selectable_label(section.axis == axis, name).clicked() {
                *section = through_middle(axis);
            }
        }
        ui.toggle_value(&mut section.is_flipped, "Flip");
        ui.spacing_mut().slider_width = (ui.available_width() - 8.0).clamp(40.0, 220.0);
        let slider =
            egui::Slider::new(&mut section.position, stage.min[section.axis]..=stage.max[section.axis]);
        ui.add(slider.show_value(false).clamping(egui::SliderClamping::Never));
    }
}
