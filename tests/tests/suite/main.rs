//! The shipped projects, the program and the editor, end to end. One binary, since each takes long to link.

mod command_line;
mod dependencies;
mod desk;
mod editor;
mod exports;
mod fall_back;
mod fluids;
mod frames;
mod gpu;
mod groups;
mod keeping;
mod layering;
mod library;
mod liquids;
mod machines;
mod memory;
mod meshes;
mod nodes;
mod open_water;
mod optics;
mod packs;
mod pairings;
mod parents;
mod particles;
mod pictures;
mod pipeline;
mod projects;
mod reading;
mod readings;
mod release;
mod safety;
mod selftest;
mod shots;
mod smoke;
mod stages;
mod studies;
mod takes;
mod toy;
mod undo;
mod versions;

use flotsam_render::Offscreen;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Says that a test skips, or fails it under `CI=true`.
fn skip(test: &str, need: &str, why: impl std::fmt::Display) {
    assert!(std::env::var("CI").as_deref() != Ok("true"), "{test} needs {need}: {why}");
    // Written directly, because the test harness hides what passing tests print.
    std::io::Write::write_all(
        &mut std::io::stderr(),
        format!("SKIPPED {test}: it needs {need}: {why}\n").as_bytes(),
    )
    .ok();
}

fn gpu_or_skip(test: &str) -> Option<Offscreen> {
    Offscreen::open().map_err(|why| skip(test, "a graphics adapter", why)).ok()
}
