//! Bakes in the editor: takes, the timeline's frames, other processes, packs and exports.

use eframe::egui::{Key, Modifiers};

use super::{Driver, rewrite, small_project};
use crate::desk::Desk;
use crate::takes::files;

fn baked(driver: &mut Driver) {
    driver.wait("the project", |driver| driver.sees("particles"));
    driver.click("Bake");
    driver.wait_to_see("30 baked, 0 stale");
}

#[test]
fn an_edit_makes_later_frames_stale_undo_brings_them_back_and_takes_are_named_pinned_and_compared() {
    let folder = tempfile::tempdir().unwrap();
    let path = small_project(folder.path());
    let mut driver = Driver::open(Some(&path), folder.path(), false);
    baked(&mut driver);
    driver.click("First frame");
    let keys = r#"type: "gravity", params: {"acceleration": Keys([(21, (0, -9.81, 0)), (30, (9, 0, 0))])}"#;
    rewrite(&path, r#"type: "gravity""#, keys);
    driver.wait_to_see("21 baked, 9 stale");
    driver.undo();
    driver.wait_to_see("30 baked, 0 stale");
    driver.press(Modifiers::COMMAND | Modifiers::SHIFT, Key::Z);
    driver.wait_to_see("9 stale");

    let takes = flotsam_graph::Takes::at(&folder.path().join("cache"));
    let first = takes.list().0.remove(0).id;
    driver.run_command("show the takes");
    driver.wait_to_see(&format!("Pin {first}"));
    // A grid finds its columns' widths in its first passes.
    driver.0.run_steps(4);
    driver.click(&first);
    driver.enter("calm");
    driver.wait_to_see("Pin calm");
    driver.click("Pin calm");
    driver.wait("the pin", |_| takes.find("calm").unwrap().is_pinned);
    driver.click("Compare calm");
    driver.click("Last frame");
    driver.wait("both halves", |driver| {
        driver.sees("The scene  ·  frame 30") && driver.sees("Take calm  ·  frame 30")
    });

    driver.click("Bake");
    driver.wait("a second take", |driver| driver.sees("30 baked") && takes.list().0.len() == 2);
    let second = takes.list().0.into_iter().find(|take| take.id != first).unwrap().id;
    driver.wait_to_see(&format!("Compare {second}"));
    driver.click(&format!("Compare {second}"));
    driver.wait("two takes", |driver| {
        driver.sees(&format!("Take {second}  ·  frame 30")) && !driver.sees("The scene")
    });
    driver.click("Restore calm");
    assert!(!driver.document().to_ron().contains("Keys") && driver.document().path() == Some(&*path));
    driver.wait("its bake to end", |driver| !driver.sees("baking"));
    driver.click(&format!("Delete {second}"));
    driver.click("Delete its frames for good");
    driver.wait("the take to go", |_| files(takes.path(), "frame").len() == 30 && takes.list().0.len() == 1);
}

#[cfg(unix)]
#[test]
fn frames_play_as_another_process_bakes_them_and_are_read_ahead() {
    let desk = Desk::new();
    desk.replace("scene.ron", "end: 8", "end: 90");
    std::os::unix::fs::symlink("c", desk.path("cache")).unwrap();
    let mut baker = crate::takes::bake_until(&desk, "scene.ron", 3);
    crate::takes::signal("-STOP", &baker);
    // A frame that was being written may still land after the signal.
    let there = || files(&desk.path("c"), "frame").len();
    let mut driver = Driver::open(Some(&desk.path("scene.ron")), &desk.path(""), false);
    driver.wait("the frames so far", |driver| {
        driver.sees(&format!("Frame {} ", there())) && driver.sees("Baking…")
    });
    crate::takes::signal("-CONT", &baker);
    driver.wait_to_see("90 baked");
    assert!(baker.wait().unwrap().success() && files(&desk.path("c/scratch"), "frame").is_empty());

    let mut driver = Driver::open(Some(&desk.path("scene.ron")), &desk.path(""), false);
    driver.wait_to_see("particles");
    driver.click("First frame");
    driver.click("Next frame");
    driver.wait_to_see("90 in memory");
}

#[test]
fn a_pack_is_written_opened_and_saved_as_a_project_that_stands_alone() {
    let desk = crate::packs::scattered();
    let other = Desk::new();
    let expected = desk.ok("bake shot/scene.ron --cache cache")["state_hash"].clone();
    let mut driver = Driver::open(Some(&desk.path("shot/scene.ron")), &desk.path(""), false);
    driver.wait_to_see("4 baked");
    driver.run_command("pack with the bake");
    driver.enter(other.path("got.zip").to_str().unwrap());
    driver.wait_to_see(desk.path("shared/meshes/bucket.mtl").canonicalize().unwrap().to_str().unwrap());
    assert!(!other.path("got.zip").exists() && !driver.sees("dusk.hdr"));
    driver.0.run_steps(4);
    driver.click("Pack them");
    driver.wait_to_see("with 4 baked frames");
    driver.press(Modifiers::COMMAND | Modifiers::SHIFT, Key::S);
    driver.enter(desk.path("shared/part.ron").to_str().unwrap());
    driver.wait_to_see("not overwritten");
    driver.click("Cancel");
    driver.press(Modifiers::COMMAND | Modifiers::SHIFT, Key::S);
    driver.enter(desk.path("shared/meshes/moved.ron").to_str().unwrap());
    assert_eq!(desk.ok("bake shared/meshes/moved.ron --no-cache")["state_hash"], expected);
    drop((driver, desk));

    let mut driver = Driver::open(Some(&other.path("scene.ron")), &other.path(""), false);
    driver.wait_to_see("particles");
    driver.drop_file(&other.path("got.zip"));
    driver.wait("the pack", |driver| driver.has("hull") && driver.sees("4 baked"));
    driver.click("Export…");
    driver.enter(other.path("shot.usd").to_str().unwrap());
    driver.wait_to_see("Wrote ");
    driver.press(Modifiers::COMMAND, Key::S);
    driver.enter(other.path("mine.ron").to_str().unwrap());
    drop(driver);
    std::fs::remove_dir_all(other.path("cache")).unwrap();
    assert_eq!(other.ok("bake mine.ron --no-cache")["state_hash"], expected);
    assert!(std::fs::read_to_string(other.path("mine.ron")).unwrap().starts_with("// A comment."));
}

#[test]
fn a_path_that_an_expression_gives_still_leads_to_its_file_in_a_pack_and_after_a_save_elsewhere() {
    let desk = Desk::with_falling_cube("");
    desk.replace("shot/p.ron", r#""cube.obj""#, r#"Expr("stem + '.obj'")"#);
    let expected = desk.ok("bake shot/p.ron --cache cache")["state_hash"].clone();
    desk.ok("pack shot/p.ron");
    for (source, saved) in [("shot/p.ron", "moved.ron"), ("shot/p.zip", "unpacked.ron")] {
        let mut driver = Driver::open(Some(&desk.path(source)), &desk.path(""), false);
        driver.wait_to_see("6 baked");
        driver.press(Modifiers::COMMAND | Modifiers::SHIFT, Key::S);
        driver.enter(desk.path(saved).to_str().unwrap());
        drop(driver);
        desk.ok("cache prune --scratch --cache cache");
        assert_eq!(desk.ok(&format!("bake {saved} --no-cache"))["state_hash"], expected, "{source}");
    }
}
