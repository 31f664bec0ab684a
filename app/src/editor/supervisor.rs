//! Stands between the desktop's events and eframe, which assumes that it has a device to itself and that it is never lost.
//!
//! The editor belongs to the [`Host`] and not to the window, so it outlives a window whose device is lost.

use std::cell::{Cell, RefCell};
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use eframe::egui::{self, ViewportBuilder};
use eframe::egui_wgpu::WgpuSetup;
use eframe::{CreationContext, EframeWinitApplication, UserEvent};
use flotsam_gpu::{Gpu, Pause, device_descriptor, instance_descriptor};
use winit::application::ApplicationHandler;
use winit::dpi::PhysicalSize;
use winit::event::{DeviceEvent, DeviceId, StartCause, WindowEvent};
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::platform::run_on_demand::EventLoopExtRunOnDemand;
use winit::window::WindowId;

use super::app::Editor;

/// Why a window ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Unopened,
    Closed,
    DeviceLost,
    Disconnected,
    Panicked,
}

type MakeEditor<'a> = Box<dyn FnOnce(&CreationContext) -> Editor + 'a>;

/// Owns the editor, and shows it in one window after another.
pub struct Host<'a> {
    make_editor: Cell<Option<MakeEditor<'a>>>,
    editor: RefCell<Option<Editor>>,
    /// The window's device, once it has one.
    gpu: RefCell<Option<Gpu>>,
    /// Held while the window's surface is configured.
    pause: Cell<Option<Pause>>,
    /// Where the next window opens.
    geometry: RefCell<ViewportBuilder>,
    /// The frame at which to destroy the device, for testing.
    lose_gpu_at_frame: Cell<Option<i32>>,
}

impl<'a> Host<'a> {
    pub fn new(make_editor: MakeEditor<'a>) -> Self {
        let geometry = ViewportBuilder::default()
            .with_title("Flotsam")
            .with_app_id("flotsam")
            .with_inner_size([1440.0, 900.0])
            .with_clamp_size_to_monitor_size(true)
            .with_min_inner_size([800.0, 520.0])
            .with_drag_and_drop(true);
        let lose_gpu_at_frame =
            std::env::var("FLOTSAM_LOSE_GPU_AT_FRAME").ok().and_then(|frame| frame.parse().ok());
        Self {
            make_editor: Cell::new(Some(make_editor)),
            editor: RefCell::default(),
            gpu: RefCell::default(),
            pause: Cell::default(),
            geometry: geometry.into(),
            lose_gpu_at_frame: lose_gpu_at_frame.into(),
        }
    }

    pub fn has_editor(&self) -> bool {
        self.editor.borrow().is_some()
    }

    /// Shows the editor in a new window, until that closes.
    pub fn show(&self, event_loop: &mut EventLoop<UserEvent>) -> Exit {
        let mut options =
            eframe::NativeOptions { viewport: self.geometry.borrow().clone(), ..Default::default() };
        if let WgpuSetup::CreateNew(setup) = &mut options.wgpu_options.wgpu_setup {
            setup.instance_descriptor.flags = instance_descriptor().flags;
            setup.device_descriptor = Arc::new(device_descriptor);
        }
        let (reporter, errors) = channel();
        let has_opened = Cell::new(false);
        let create = |creation: &CreationContext| {
            has_opened.set(true);
            self.attach_editor(creation, reporter);
            Ok(Box::new(self) as Box<dyn eframe::App>)
        };
        let window = Some(eframe::create_native("Flotsam", options, Box::new(create), event_loop));
        let mut supervisor =
            Supervisor { host: self, window, errors, size: None, has_warned: false, exit_reason: None };
        let outcome = event_loop.run_app_on_demand(&mut supervisor);
        self.gpu.take();
        match supervisor.exit_reason {
            _ if !has_opened.get() => Exit::Unopened,
            Some(exit_reason) => exit_reason,
            None if outcome.is_err() => Exit::Disconnected,
            None => Exit::Closed,
        }
    }

    fn attach_editor(&self, creation: &CreationContext, reporter: Sender<wgpu::Error>) {
        if let Some(state) = &creation.wgpu_render_state {
            // wgpu's own handler panics.
            state.device.on_uncaptured_error(Arc::new(move |error| drop(reporter.send(error))));
        }
        let mut editor = self.editor.borrow_mut();
        match self.make_editor.take() {
            Some(make_editor) => *editor = Some(make_editor(creation)),
            None => {
                if let Some(editor) = editor.as_mut() {
                    editor.move_to(creation);
                }
            }
        }
        *self.gpu.borrow_mut() = editor.as_ref().and_then(|editor| editor.panels.viewport.gpu()).cloned();
    }

    fn remember_geometry(&self, window: &egui::Context) {
        let viewport = window.input(|input| input.viewport().clone());
        let zoom = window.zoom_factor();
        let mut geometry = self.geometry.borrow_mut();
        geometry.inner_size = Some(window.viewport_rect().size() * zoom);
        geometry.position = viewport.outer_rect.map(|rect| rect.min * zoom);
        geometry.maximized = viewport.maximized;
    }
}

impl eframe::App for &Host<'_> {
    fn ui(&mut self, ui: &mut egui::Ui, frame: &mut eframe::Frame) {
        // On Windows eframe draws within the resize. The surface is configured by now, and the viewport must submit.
        self.pause.take();
        self.remember_geometry(ui.ctx());
        let mut editor = self.editor.borrow_mut();
        let Some(editor) = editor.as_mut() else { return };
        editor.ui(ui, frame);
        let playhead = editor.workspace.session.playback.frame;
        if self.lose_gpu_at_frame.get().is_some_and(|frame| playhead >= frame) {
            self.lose_gpu_at_frame.take();
            if let Some(gpu) = self.gpu.borrow().as_ref() {
                gpu.device().destroy();
            }
        }
    }
}

struct Supervisor<'a, 'b> {
    host: &'a Host<'b>,
    window: Option<EframeWinitApplication<'a>>,
    /// What the device objected to, outside the solvers.
    errors: Receiver<wgpu::Error>,
    size: Option<(WindowId, PhysicalSize<u32>)>,
    has_warned: bool,
    exit_reason: Option<Exit>,
}

impl Supervisor<'_, '_> {
    /// Hands eframe an event, and closes the window if its device is lost or it panics.
    fn forward(&mut self, event_loop: &ActiveEventLoop, event: impl FnOnce(&mut EframeWinitApplication)) {
        let Some(window) = &mut self.window else { return };
        let gpu = self.host.gpu.borrow().clone();
        let is_lost = || gpu.as_ref().is_some_and(Gpu::is_lost) && !event_loop.exiting();
        // egui's painter panics on a lost device.
        let has_panicked = !is_lost() && catch_unwind(AssertUnwindSafe(|| event(window))).is_err();
        self.host.pause.take();
        if is_lost() || has_panicked && gpu.as_ref().is_some_and(Gpu::turns_out_lost) {
            self.end(event_loop, Exit::DeviceLost);
            if let Some(loss) = gpu.as_ref().and_then(Gpu::loss) {
                writeln!(std::io::stderr(), "warning: {loss}, so the window opens again").ok();
            }
            // Solvers still hold buffers on it.
            if let Some(gpu) = &gpu {
                gpu.device().destroy();
            }
        } else if has_panicked {
            self.end(event_loop, Exit::Panicked);
        }
    }

    fn end(&mut self, event_loop: &ActiveEventLoop, exit_reason: Exit) {
        self.exit_reason = Some(exit_reason);
        let window = self.window.take();
        catch_unwind(AssertUnwindSafe(|| drop(window))).ok();
        event_loop.exit();
    }

    /// eframe configures the surface at once, which fails if another thread submits meanwhile.
    fn resize(&mut self, event_loop: &ActiveEventLoop, id: WindowId, size: PhysicalSize<u32>) {
        self.size = Some((id, size));
        self.host.pause.set(self.host.gpu.borrow().as_ref().map(Gpu::pause));
        self.forward(event_loop, |window| window.window_event(event_loop, id, WindowEvent::Resized(size)));
    }

    fn take_errors(&mut self, event_loop: &ActiveEventLoop) {
        let mut must_configure = false;
        for error in self.errors.try_iter() {
            match error {
                // eframe also configures while it draws, when the desktop asks for that. No pause covers those.
                wgpu::Error::Validation { description, .. } if description.contains("GPU to come idle") => {
                    must_configure = true;
                }
                // Such an error costs one picture. It is reported once, since it would follow in every frame.
                wgpu::Error::Validation { description, .. } => {
                    if !std::mem::replace(&mut self.has_warned, true) {
                        writeln!(std::io::stderr(), "warning: a picture could not be drawn: {description}")
                            .ok();
                    }
                }
                fault => {
                    if let Some(gpu) = self.host.gpu.borrow().as_ref() {
                        gpu.abandon(&fault.to_string());
                    }
                }
            }
        }
        if let Some((id, size)) = self.size.filter(|_| must_configure) {
            self.resize(event_loop, id, size);
        }
    }
}

impl ApplicationHandler<UserEvent> for Supervisor<'_, '_> {
    fn window_event(&mut self, event_loop: &ActiveEventLoop, id: WindowId, event: WindowEvent) {
        match event {
            WindowEvent::Resized(size) => self.resize(event_loop, id, size),
            event => self.forward(event_loop, |window| window.window_event(event_loop, id, event)),
        }
    }

    fn about_to_wait(&mut self, event_loop: &ActiveEventLoop) {
        self.take_errors(event_loop);
        self.forward(event_loop, |window| window.about_to_wait(event_loop));
    }

    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        self.forward(event_loop, |window| window.resumed(event_loop));
    }

    fn new_events(&mut self, event_loop: &ActiveEventLoop, cause: StartCause) {
        self.forward(event_loop, |window| window.new_events(event_loop, cause));
    }

    fn user_event(&mut self, event_loop: &ActiveEventLoop, event: UserEvent) {
        self.forward(event_loop, |window| window.user_event(event_loop, event));
    }

    fn device_event(&mut self, event_loop: &ActiveEventLoop, id: DeviceId, event: DeviceEvent) {
        self.forward(event_loop, |window| window.device_event(event_loop, id, event));
    }

    fn suspended(&mut self, event_loop: &ActiveEventLoop) {
        self.forward(event_loop, |window| window.suspended(event_loop));
    }

    fn exiting(&mut self, event_loop: &ActiveEventLoop) {
        self.forward(event_loop, |window| window.exiting(event_loop));
        // On macOS, quitting from the menu never returns from the event loop. Dropping the editor ends its last writes.
        if self.exit_reason.is_none() && self.host.gpu.borrow().is_some() {
            self.host.editor.take();
        }
    }
}
