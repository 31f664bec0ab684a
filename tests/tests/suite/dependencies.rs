//! What each crate must be able to do without.

use std::process::Command;

use flotsam_tests::in_repository;

/// The names of all packages that building `package` builds on this platform, its own included.
fn dependencies(package: &str) -> Vec<String> {
    let output = Command::new(env!("CARGO"))
        .args(["tree", "--frozen", "--edges", "normal,build", "--prefix", "none", "--package", package])
        .current_dir(in_repository(""))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let tree = String::from_utf8(output.stdout).unwrap();
    tree.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned).collect()
}

fn assert_independent(package: &str, others: &[&str]) {
    let needed = dependencies(package);
    // The program needs everything, so this finds a misspelt name.
    let known = dependencies("flotsam-app");
    for other in others.iter().map(|&name| name.to_owned()) {
        assert!(known.contains(&other), "nothing depends on {other}");
        assert!(!needed.contains(&other), "{package} depends on {other}");
    }
}

#[test]
fn crates_do_without_what_they_should() {
    assert_independent("flotsam-jobs", &["eframe", "egui", "winit", "rfd", "clap"]);
    for package in ["flotsam-scene", "flotsam-formats"] {
        assert_independent(package, &["flotsam-sim", "flotsam-gpu", "flotsam-graph", "rapier3d", "wgpu"]);
    }
    assert_independent("flotsam-render", &["flotsam-formats", "flotsam-graph"]);
}
