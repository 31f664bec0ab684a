//! The shipped projects, the program and the editor, end to end. One binary, since each takes long to link.

mod command_line;
mod desk;
mod editor;
mod gpu;
mod hands;
mod liquids;
mod machines;
mod meshes;
mod nodes;
mod particles;
mod pipeline;
mod projects;
mod smoke;

use flotsam_render::Offscreen;

/// A graphics adapter. Without one the test says that it skips, or fails under `CI=true`.
fn gpu_or_skip(test: &str) -> Option<Offscreen> {
    let skip = |why| {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "{test} needs a graphics adapter: {why}");
        // Written directly, because the test harness hides what passing tests print.
        std::io::Write::write_all(&mut std::io::stderr(), format!("SKIPPED {test}: {why}\n").as_bytes()).ok();
    };
    Offscreen::open().map_err(skip).ok()
}
