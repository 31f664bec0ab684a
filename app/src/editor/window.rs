//! Opens the editor's window, or says what the machine lacks.

use std::path::Path;
use std::time::{Duration, Instant};

use flotsam_gpu::find_adapter;
use flotsam_graph::{Diagnostic, Document};
use flotsam_jobs::machine::GpuTrust;
use flotsam_render::NO_DRIVER_ADVICE;
use winit::event_loop::EventLoop;

use super::app::Editor;
use super::project::Project;
use super::settings::Settings;
use super::supervisor::{Exit, Host};
use crate::cli::Options;

const NO_DISPLAY_ADVICE: &str = "The editor needs a desktop. On Debian or Ubuntu, \
    `apt install libx11-xcb1 libxcursor1 libxi6 libxkbcommon-x11-0`; with no screen, also install `xvfb` and \
    use `xvfb-run`. `flotsam bake` and `flotsam render` need no display";

const WORK_IS_KEPT: &str = "The editor will offer any unsaved work when it next starts";
/// The editor gives up after so many windows in a row that did not open, or did not last for `SHORT_LIFE`.
const MAX_FAILURES: u32 = 6;
const SHORT_LIFE: Duration = Duration::from_secs(5);
/// The wait for a driver to reset grows by this with each failure.
const RESET_WAIT: Duration = Duration::from_secs(1);

pub fn open(project: Option<&Path>, options: &Options) -> Result<(), Diagnostic> {
    options.prepare()?;
    let settings = Settings {
        cache_folder: options.cache_folder(),
        memory_budget: options.memory_budget(),
        device: options.device(),
        gpu_memory: options.gpu_memory(),
        state_folder: flotsam_jobs::machine::state_folder(),
        gpu_trust: GpuTrust::of_this_program(),
        start_screen: project.is_none(),
        ..Settings::default()
    };
    let registry = flotsam_nodes::registry();
    let mut opened = Project::at_startup(project, settings.cache_folder.as_deref(), &registry)?;
    let mut overridden = Document::clone(opened.document());
    options.apply(&mut overridden, &registry)?;
    if overridden != **opened.document() {
        opened.history.replace(overridden);
    }

    let host = Host::new(Box::new(|creation| {
        let mut editor = Editor::with(creation, opened, settings);
        editor.workspace.session.playback.loop_range = options.frames.map(|(first, last)| first..=last);
        editor
    }));
    let ended = keep_open(&host);
    drop(host);
    flotsam_jobs::selftest::cancel_tests();
    ended.map_err(Diagnostic::error)
}

/// Opens a new window, on a new device, whenever the device is lost.
fn keep_open(host: &Host) -> Result<(), String> {
    let no_display = || format!("cannot open a window. {NO_DISPLAY_ADVICE}");
    // winit panics when a library that it loads at run time is missing.
    let built = std::panic::catch_unwind(|| EventLoop::with_user_event().build());
    let Ok(Ok(mut event_loop)) = built else { return Err(no_display()) };
    let mut failures = 0;
    while failures < MAX_FAILURES {
        std::thread::sleep(failures * RESET_WAIT);
        let began = Instant::now();
        match host.show(&mut event_loop) {
            Exit::Closed => return Ok(()),
            Exit::Unopened if host.has_editor() => failures += 1,
            Exit::Unopened if find_adapter().is_some() => return Err(no_display()),
            Exit::Unopened => {
                return Err(format!("there is no graphics driver to draw with. {NO_DRIVER_ADVICE}"));
            }
            Exit::DeviceLost if began.elapsed() < SHORT_LIFE => failures += 1,
            Exit::DeviceLost => failures = 0,
            Exit::Disconnected => {
                return Err(format!("the connection to the desktop broke. {WORK_IS_KEPT}"));
            }
            Exit::Panicked => {
                return Err(format!(
                    "Flotsam hit a bug of its own; the lines above have the details. {WORK_IS_KEPT}"
                ));
            }
        }
    }
    Err(format!("the GPU was lost, and no window stays open on it. {WORK_IS_KEPT}"))
}
