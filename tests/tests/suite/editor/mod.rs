//! The real editor, driven as an artist would.

mod building;
mod canvas;
mod driver;
mod files;
mod inspector;
mod plots;
mod takes;
mod viewport;
mod window;

use std::path::Path;

pub use driver::Driver;
use flotsam_tests::in_repository;

/// The starter tank, coarse and short.
fn small_project(folder: &Path) -> std::path::PathBuf {
    let text = std::fs::read_to_string(in_repository("projects/tank.ron")).unwrap();
    let text = text
        .replace("timeline: ()", "timeline: (end: 30)")
        .replace("type: \"flip_solver\",", "type: \"flip_solver\", params: {\"cell\": 0.075},");
    std::fs::write(folder.join("small.ron"), text).unwrap();
    folder.join("small.ron")
}

fn rewrite(path: &Path, from: &str, to: &str) {
    let text = std::fs::read_to_string(path).unwrap();
    assert!(text.contains(from), "no {from} in {text}");
    std::fs::write(path, text.replace(from, to)).unwrap();
}

/// A ball that falls onto a block, beside a hinged flap, with no liquid. It is paused on its first frame.
fn dry_scene() -> (tempfile::TempDir, Driver) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::copy(in_repository("tests/data/workbench.ron"), folder.path().join("bench.ron")).unwrap();
    let mut driver = Driver::open(Some(&folder.path().join("bench.ron")), folder.path(), false);
    driver.wait_to_see("height  ");
    driver.click("First frame");
    driver.wait_to_see("Frame 1 ");
    (folder, driver)
}
