//! Opens the editor's window, or says what the machine lacks.

use std::path::Path;
use std::sync::Arc;

use eframe::egui;
use eframe::egui_wgpu::WgpuSetup;
use flotsam_gpu::{device_descriptor, instance_descriptor};
use flotsam_graph::{Diagnostic, Document};
use flotsam_render::NO_DRIVER_ADVICE;

use super::{Editor, Settings};
use crate::cli::Options;

const NO_DISPLAY_ADVICE: &str = "The editor needs a desktop. On Debian or Ubuntu, `apt install libx11-xcb1 libxcursor1 libxi6 \
    libxkbcommon-x11-0`; with no screen, also install `xvfb` and use `xvfb-run`. `flotsam bake` and `flotsam render` need no display";

pub fn open(project: Option<&Path>, options: &Options) -> Result<(), Diagnostic> {
    options.prepare()?;
    let mut settings = Settings::default();
    (settings.cache_folder, settings.memory_budget) = (options.cache_folder(), options.memory_budget());
    (settings.device, settings.gpu_memory) = (options.device(), options.gpu_memory());
    settings.state_folder = crate::machine::state_folder();
    settings.start_screen = project.is_none();
    let registry = flotsam_nodes::registry();
    let mut opened = super::first_project(project, &settings, &registry)?;
    let mut overridden = Document::clone(opened.document());
    options.apply(&mut overridden, &registry)?;
    if overridden != **opened.document() {
        opened.history.replace(overridden);
    }

    let viewport = egui::ViewportBuilder::default().with_title("Flotsam").with_app_id("flotsam");
    let viewport = viewport
        .with_inner_size([1440.0, 900.0])
        .with_clamp_size_to_monitor_size(true)
        .with_min_inner_size([800.0, 520.0])
        .with_drag_and_drop(true);
    let mut native = eframe::NativeOptions { viewport, ..Default::default() };
    if let WgpuSetup::CreateNew(setup) = &mut native.wgpu_options.wgpu_setup {
        setup.instance_descriptor.flags = instance_descriptor().flags;
        setup.device_descriptor = Arc::new(device_descriptor);
    }
    let create = |creation: &eframe::CreationContext| {
        let mut editor = Editor::with(creation, opened, settings);
        editor.scene.playback.part = options.frames;
        Ok(Box::new(editor) as Box<dyn eframe::App>)
    };
    // winit panics when a library that it loads at run time is missing.
    let ran = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        eframe::run_native("Flotsam", native, Box::new(create))
    }));
    match ran {
        Ok(Ok(())) => Ok(()),
        Ok(Err(eframe::Error::Wgpu(_))) => {
            Err(Diagnostic::error(format!("there is no graphics driver to draw with. {NO_DRIVER_ADVICE}")))
        }
        Ok(Err(_)) | Err(_) => Err(Diagnostic::error(format!("cannot open a window. {NO_DISPLAY_ADVICE}"))),
    }
}
