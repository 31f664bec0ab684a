//! Bakes in the editor: takes, the timeline's frames, other processes, packs and exports.

use eframe::egui::{Key, Modifiers};

use super::{Hands, rewrite, small_project};
use crate::desk::Desk;
use crate::takes::files;

fn baked(hands: &mut Hands) {
    hands.wait("the project", |hands| hands.sees("particles"));
    hands.click("Bake");
    hands.wait_to_see("30 baked, 0 stale");
}

#[test]
fn an_edit_makes_later_frames_stale_undo_brings_them_back_and_takes_are_named_pinned_and_compared() {
    let folder = tempfile::tempdir().unwrap();
    let path = small_project(folder.path());
    let mut hands = Hands::open(Some(&path), folder.path(), false);
    baked(&mut hands);
    hands.click("First frame");
    let keys = r#"type: "gravity", params: {"acceleration": Keys([(21, (0, -9.81, 0)), (30, (9, 0, 0))])}"#;
    rewrite(&path, r#"type: "gravity""#, keys);
    hands.wait_to_see("21 baked, 9 stale");
    hands.undo();
    hands.wait_to_see("30 baked, 0 stale");
    hands.press(Modifiers::COMMAND | Modifiers::SHIFT, Key::Z);
    hands.wait_to_see("9 stale");

    let takes = flotsam_graph::Takes::at(&folder.path().join("cache"));
    let first = takes.list().0.remove(0).id;
    hands.ask("show the takes");
    hands.wait_to_see(&format!("Pin {first}"));
    // A grid finds its columns' widths in its first passes.
    hands.0.run_steps(4);
    hands.click(&first);
    hands.enter("calm");
    hands.wait_to_see("Pin calm");
    hands.click("Pin calm");
    hands.wait("the pin", |_| takes.find("calm").unwrap().is_pinned);
    hands.click("Compare calm");
    hands.click("Last frame");
    hands.wait("both halves", |hands| {
        hands.sees("The scene  ·  frame 30") && hands.sees("Take calm  ·  frame 30")
    });

    hands.click("Bake");
    hands.wait("a second take", |hands| hands.sees("30 baked") && takes.list().0.len() == 2);
    let second = takes.list().0.into_iter().find(|own| own.id != first).unwrap().id;
    hands.wait_to_see(&format!("Compare {second}"));
    hands.click(&format!("Compare {second}"));
    hands.wait("two takes", |hands| {
        hands.sees(&format!("Take {second}  ·  frame 30")) && !hands.sees("The scene")
    });
    hands.click("Restore calm");
    assert!(!hands.document().to_ron().contains("Keys") && hands.document().path() == Some(&*path));
    hands.wait("its bake to end", |hands| !hands.sees("baking"));
    hands.click(&format!("Delete {second}"));
    hands.click("Delete its frames for good");
    hands.wait("the take to go", |_| files(takes.path(), "frame").len() == 30 && takes.list().0.len() == 1);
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
    let mut hands = Hands::open(Some(&desk.path("scene.ron")), &desk.path(""), false);
    hands.wait("the frames so far", |hands| {
        hands.sees(&format!("Frame {} ", there())) && hands.sees("Baking…")
    });
    crate::takes::signal("-CONT", &baker);
    hands.wait_to_see("90 baked");
    assert!(baker.wait().unwrap().success() && files(&desk.path("c/scratch"), "frame").is_empty());

    let mut hands = Hands::open(Some(&desk.path("scene.ron")), &desk.path(""), false);
    hands.wait_to_see("particles");
    hands.click("First frame");
    hands.click("Next frame");
    hands.wait_to_see("90 in memory");
}

#[test]
fn a_pack_is_written_opened_and_saved_as_a_project_that_stands_alone() {
    let desk = crate::packs::scattered();
    let other = Desk::new();
    let expected = desk.ok("bake shot/scene.ron --cache cache")["state_hash"].clone();
    let mut hands = Hands::open(Some(&desk.path("shot/scene.ron")), &desk.path(""), false);
    hands.wait_to_see("4 baked");
    hands.ask("pack with the bake");
    hands.enter(other.path("got.zip").to_str().unwrap());
    hands.wait_to_see(desk.path("shared/meshes/bucket.mtl").canonicalize().unwrap().to_str().unwrap());
    assert!(!other.path("got.zip").exists() && !hands.sees("dusk.hdr"));
    hands.0.run_steps(4);
    hands.click("Pack them");
    hands.wait_to_see("with 4 baked frames");
    hands.press(Modifiers::COMMAND | Modifiers::SHIFT, Key::S);
    hands.enter(desk.path("shared/part.ron").to_str().unwrap());
    hands.wait_to_see("not overwritten");
    hands.click("Cancel");
    hands.press(Modifiers::COMMAND | Modifiers::SHIFT, Key::S);
    hands.enter(desk.path("shared/meshes/moved.ron").to_str().unwrap());
    assert_eq!(desk.ok("bake shared/meshes/moved.ron --no-cache")["state_hash"], expected);
    drop((hands, desk));

    let mut hands = Hands::open(Some(&other.path("scene.ron")), &other.path(""), false);
    hands.wait_to_see("particles");
    hands.drop_file(&other.path("got.zip"));
    hands.wait("the pack", |hands| hands.has("hull") && hands.sees("4 baked"));
    hands.click("Export…");
    hands.enter(other.path("shot.usd").to_str().unwrap());
    hands.wait_to_see("Wrote ");
    hands.press(Modifiers::COMMAND, Key::S);
    hands.enter(other.path("mine.ron").to_str().unwrap());
    drop(hands);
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
        let mut hands = Hands::open(Some(&desk.path(source)), &desk.path(""), false);
        hands.wait_to_see("6 baked");
        hands.press(Modifiers::COMMAND | Modifiers::SHIFT, Key::S);
        hands.enter(desk.path(saved).to_str().unwrap());
        drop(hands);
        desk.ok("cache prune --scratch --cache cache");
        assert_eq!(desk.ok(&format!("bake {saved} --no-cache"))["state_hash"], expected, "{source}");
    }
}
