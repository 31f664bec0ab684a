//! What release 0.1.0 stored opens whole, and nothing is simulated again.

use std::path::Path;

use flotsam_tests::in_repository;
use serde_json::Value;

use crate::desk::Desk;
use crate::editor::Driver;
use crate::gpu_or_skip;
use crate::takes::{files, warnings};

const FIXTURES: &str = "tests/data/release-0.1.0";
/// Where they were made.
const FIRST_HOME: &str = "/tmp/shots";
const UNNAMED_TAKE: &str = "b4113c64";
const SOLVERS: usize = 14;

fn copy(from: &Path, to: &Path) {
    if from.is_file() {
        std::fs::copy(from, to).unwrap();
        return;
    }
    std::fs::create_dir_all(to).unwrap();
    for entry in std::fs::read_dir(from).unwrap().flatten() {
        copy(&entry.path(), &to.join(entry.file_name()));
    }
}

pub fn copy_fixtures(desk: &Desk) {
    copy(&in_repository(FIXTURES), &desk.path(""));
}

fn with_fixtures() -> Desk {
    let desk = Desk::new();
    copy_fixtures(&desk);
    desk
}

/// Runs a command that must find all its frames.
fn replay(desk: &Desk, line: &str) -> Value {
    let json = desk.ok(line);
    assert_eq!(json["frames_simulated"], 0, "{line}");
    json
}

fn assert_same_probes(desk: &Desk, read: &str, stored: &str) {
    let [read, stored] = [read, stored].map(|name| std::fs::read_to_string(desk.path(name)).unwrap());
    let numbers = |text: &str| -> Vec<f64> {
        text.lines().skip(1).flat_map(|line| line.split(',')).map(|cell| cell.parse().unwrap()).collect()
    };
    assert_eq!((read.lines().next(), read.lines().count()), (stored.lines().next(), stored.lines().count()));
    assert!(numbers(&read).iter().zip(numbers(&stored)).all(|(a, b)| (a - b).abs() < 1e-6), "{read}");
}

#[test]
fn its_project_and_its_pack_give_the_same_probes_and_export() {
    let desk = with_fixtures();
    for (source, name) in [("project/project.ron", "project"), ("every_solver.zip", "every_solver")] {
        replay(&desk, &format!("export {source} --cache cache --out read.csv"));
        assert_same_probes(&desk, "read.csv", &format!("{name}.csv"));
    }
    replay(&desk, "export project/project.ron --cache cache --out shot.usda");
    assert!(std::fs::read_to_string(desk.path("shot.usda")).unwrap().contains("1004: ["));
    replay(&desk, "export every_solver.zip --cache cache --out all/shot.usd");
    assert_eq!(files(&desk.path("all"), "usd").len(), SOLVERS);
    desk.ok("cache verify --cache cache");
}

#[test]
fn its_project_and_its_pack_render() {
    let Some(_) = gpu_or_skip("the test of rendering a release's bakes") else { return };
    let desk = with_fixtures();
    replay(&desk, "render project/project.ron --cache cache --out one/#.png");
    replay(&desk, "render every_solver.zip --cache cache --frames 2..3 --out all/#.png");
    let pictures = [files(&desk.path("one"), "png"), files(&desk.path("all"), "png")].concat();
    let different: std::collections::HashSet<_> =
        pictures.iter().map(|file| std::fs::read(file).unwrap()).collect();
    assert_eq!(pictures.len(), 4 + 2 * SOLVERS);
    // At this size, some methods of one solver look alike.
    assert!(different.len() > 4 + SOLVERS, "{}", different.len());
}

#[test]
fn its_project_and_its_pack_play_in_the_editor() {
    let desk = with_fixtures();
    for (source, last, count) in [("project/project.ron", 1004, 4), ("every_solver.zip", 3, 3)] {
        let mut driver = Driver::open(Some(&desk.path(source)), &desk.path(""), false);
        driver.wait_to_see(&format!("{count} baked"));
        driver.click("Last frame");
        driver.wait_to_see(&format!("Frame {last} "));
    }
    assert!(files(&desk.path("cache/scratch"), "frame").is_empty());
}

#[test]
fn its_pinned_take_plays_from_its_own_files_and_outlives_a_prune() {
    let desk = with_fixtures();
    desk.replace("project/wedge.obj", "v 1 0 0", "v 2 0 0");
    desk.ok("cache prune --yes --cache cache");
    let takes = desk.ok("cache --cache cache")["takes"].clone();
    assert_eq!(takes.as_array().unwrap().len(), 1);
    assert!(takes[0]["name"] == "first" && takes[0]["pinned"] == true && takes[0]["frames_on_disk"] == 4);
    assert_eq!(warnings(&desk.ok("cache pin first --cache cache")), "");
    let kept = format!("cache/takes/{}/files/project.ron", takes[0]["id"].as_str().unwrap());
    replay(&desk, &format!("export {kept} --cache cache --out read.csv"));
    assert_same_probes(&desk, "read.csv", "project.csv");
}

#[test]
fn its_unnamed_take_gets_its_files_only_while_they_are_the_same() {
    let desk = with_fixtures();
    let settings = format!("cache/takes/{UNNAMED_TAKE}/project.ron");
    let home = desk.path("").to_string_lossy().replace('\\', "/");
    desk.replace(&settings, FIRST_HOME, home.trim_end_matches('/'));
    let pin = || warnings(&desk.ok(&format!("cache pin {UNNAMED_TAKE} --cache cache")));
    let kept = || files(&desk.path(&format!("cache/takes/{UNNAMED_TAKE}")), "obj").len();
    desk.replace("project/wedge.obj", "v 1 0 0", "v 1.5 0 0");
    assert!(pin().contains("wedge.obj") && kept() == 0);
    desk.replace("project/wedge.obj", "v 1.5 0 0", "v 1 0 0");
    assert_eq!((pin(), kept()), (String::new(), 3));
}

#[cfg(target_os = "linux")]
#[test]
fn its_bakes_are_found_in_the_user_s_cache_folder_and_moved_out_of_a_cleaner_s_way() {
    let desk = with_fixtures();
    let run = |line: &str| -> Value {
        let mut command = desk.command(&format!("{line} --json"));
        let output =
            command.env("XDG_CACHE_HOME", desk.path("temporary")).env("XDG_DATA_HOME", desk.path("data"));
        serde_json::from_slice(&output.output().unwrap().stdout).unwrap()
    };
    let is_found = || {
        run("export project/project.ron --out read.csv")["frames_simulated"] == 0
            && run("cache")["takes"].as_array().unwrap().iter().any(|take| take["name"] == "first")
            && run("cache verify")["error"].is_null()
    };
    copy(&desk.path("cache"), &desk.path("temporary/flotsam"));
    // While they cannot be moved, they are used where they are.
    std::fs::write(desk.path("data"), "").unwrap();
    assert!(is_found());
    std::fs::remove_file(desk.path("data")).unwrap();
    assert!(is_found());
    run("bake scene.ron --take new");
    std::fs::remove_dir_all(desk.path("temporary")).unwrap();
    assert!(is_found());
    assert_eq!(run("bake scene.ron")["frames_simulated"], 0);
}
