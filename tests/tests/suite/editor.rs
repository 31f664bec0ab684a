//! The real editor, driven as an artist would.

use std::path::Path;

use eframe::egui::{Key, Modifiers, vec2};
use flotsam_graph::{Document, Param, Value, Wire};
use flotsam_tests::in_repository;

use crate::gpu_or_skip;
use crate::hands::Hands;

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

#[test]
fn a_shot_from_first_node_to_hot_reload() {
    let folder = tempfile::tempdir().unwrap();
    let mut hands = Hands::open(Some(&small_project(folder.path())), folder.path(), false);
    hands.wait_to_see("6144 particles");
    hands.click("Pause");

    // Import, add and wire. A wrong wire is refused with its reason.
    let mesh = folder.path().join("wedge.obj");
    std::fs::copy(in_repository("tests/data/wedge.obj"), &mesh).unwrap();
    hands.drop_file(&mesh);
    hands.wait_to_see("wedge.body output");
    assert_eq!(hands.document().nodes()["simulate"].wires("bodies"), [Wire::new("wedge", "body")]);
    hands.add_node(hands.on_canvas("surface.material input") + vec2(20.0, 50.0), "body probe");
    hands.wire("gravity.force", "body_probe.body");
    assert!(hands.sees("gives a force") && hands.document().nodes()["body_probe"].inputs.is_empty());
    hands.wire("wedge.body", "body_probe.body");
    hands.wire("simulate.frames", "body_probe.frames");
    hands.press(Modifiers::COMMAND, Key::Z);
    assert_eq!(hands.document().nodes()["body_probe"].inputs.len(), 1);
    hands.press(Modifiers::COMMAND | Modifiers::SHIFT, Key::Z);

    // It starts above the water, and playing drops it in.
    hands.click("First frame");
    hands.wait_to_see("body_probe  0.43");
    hands.click("Play");
    hands.wait_to_see("body_probe  0.2");
    let timeline = hands.rect("Timeline");
    hands.drag(timeline.center(), timeline.right_center() - vec2(2.0, 0.0));
    hands.wait_to_see("Frame 30 ");
    hands.click("Previous frame");
    hands.wait_to_see("Frame 29 ");
    hands.click("Bake");
    hands.wait_to_see("Baked");
    assert!(folder.path().join("cache/baked").is_dir());

    // Save, start afresh, and reopen.
    let saved = folder.path().join("shot.ron");
    hands.press(Modifiers::COMMAND | Modifiers::SHIFT, Key::S);
    hands.enter(saved.to_str().unwrap());
    let edited = hands.document().clone();
    assert_eq!(Document::load(&saved).unwrap(), edited);
    assert_eq!(edited.nodes()["wedge_mesh"].params["path"], Param::Value(Value::Text("wedge.obj".into())));
    hands.press(Modifiers::COMMAND, Key::N);
    assert!(!hands.document().nodes().contains_key("wedge"));
    hands.press(Modifiers::COMMAND, Key::O);
    hands.enter(saved.to_str().unwrap());
    assert_eq!(*hands.document(), edited);

    // The viewport follows the file and the mesh, and outlasts a broken one.
    rewrite(&saved, "0.075", "0.15");
    hands.wait_to_see("768 particles");
    rewrite(&saved, "version: 1,", "version: 1");
    hands.wait_to_see("shot.ron:4:5: expected `,`");
    rewrite(&saved, "version: 1", "version: 1,");
    hands.wait("the banner to go", |hands| !hands.sees("expected `,`"));
    rewrite(&mesh, "f 4 5 6", "f 4 5 9");
    hands.wait_to_see("wedge.obj:9:1");
    assert!(hands.sees("768 particles") && hands.sees("The last good scene keeps running"));
}

#[test]
fn unsaved_edits_are_lost_only_by_choice() {
    let folder = tempfile::tempdir().unwrap();
    let project = small_project(folder.path());
    let mut hands = Hands::open(Some(&project), folder.path(), false);
    let has_camera = |hands: &Hands| hands.document().nodes().contains_key("camera");
    hands.click("Add node");
    hands.enter("camera");
    hands.press(Modifiers::COMMAND, Key::N);
    hands.click("Cancel");

    rewrite(&project, "end: 30", "end: 31");
    hands.wait_to_see("changed on disk");
    assert!(has_camera(&hands));
    hands.press(Modifiers::COMMAND, Key::S);
    assert!(hands.sees("Replace the file?"));
    hands.click("Cancel");
    hands.click("Load the file");
    assert!(!has_camera(&hands));
    hands.press(Modifiers::COMMAND, Key::Z);

    rewrite(&project, "end: 31", "end: 32");
    hands.wait_to_see("changed on disk");
    hands.click("Keep my edits");
    hands.press(Modifiers::COMMAND, Key::S);
    assert!(Document::load(&project).unwrap().nodes().contains_key("camera"));
}

#[test]
fn a_bake_stops_on_cancel_or_on_an_edit_that_changes_it() {
    let folder = tempfile::tempdir().unwrap();
    let project = small_project(folder.path());
    rewrite(&project, "end: 30", "end: 100000");
    let mut hands = Hands::open(Some(&project), folder.path(), false);
    hands.wait_to_see("6144 particles");
    hands.click("Bake");
    hands.click("Cancel");
    assert!(hands.sees("Bake stopped"));

    hands.click("Bake");
    hands.drag(hands.on_canvas("gravity"), hands.on_canvas("gravity"));
    hands.click("Key acceleration");
    assert!(matches!(hands.document().nodes()["gravity"].params["acceleration"], Param::Keys(_)));
    hands.wait_to_see("Bake stopped");
}

#[test]
fn the_example_plays_a_duck_in_the_viewport_and_saves_with_its_mesh() {
    if gpu_or_skip("the_example_plays_a_duck_in_the_viewport_and_saves_with_its_mesh").is_none() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let mut hands = Hands::open(None, folder.path(), true);
    hands.wait_to_see("height  0.3");
    hands.click("Pause");
    let viewport = hands.rect("Viewport");
    let yellow = |hands: &mut Hands| {
        let picture = hands.0.render().unwrap();
        let inside =
            picture.enumerate_pixels().filter(|(x, y, _)| viewport.contains((*x as f32, *y as f32).into()));
        inside.filter(|(.., pixel)| pixel[0] > 170 && pixel[1] > 140 && pixel[2] < 100).count()
    };
    assert!(yellow(&mut hands) > 2000);
    hands.drag(viewport.center(), viewport.center() - vec2(0.0, 260.0));
    assert!(yellow(&mut hands) < 500, "orbiting under the tank's floor hides the duck");

    hands.press(Modifiers::COMMAND, Key::S);
    hands.enter(folder.path().join("mine").to_str().unwrap());
    let saved = Document::load(&folder.path().join("mine.ron")).unwrap();
    assert_eq!(saved.controls()["mesh"], Param::Value(Value::Text("duck.obj".into())));
    assert!(folder.path().join("duck.obj").is_file());
}

#[test]
fn the_pipeline_panel_follows_a_solver_to_the_gpu() {
    let Some(_) = gpu_or_skip("the_pipeline_panel_follows_a_solver_to_the_gpu") else { return };
    let folder = tempfile::tempdir().unwrap();
    let project = small_project(folder.path());
    let mut hands = Hands::open(Some(&project), folder.path(), true);
    hands.click("Pipeline");
    hands.wait_to_see("pressure of water on the CPU ");
    assert!(hands.sees("too small to repay") && hands.sees("not used") && hands.sees("%"));
    rewrite(&project, "\"cell\": 0.075", "\"cell\": 0.08, \"device\": \"gpu\"");
    // The test's device has no timestamps.
    hands.wait_to_see("all GPU stages of water on the GPU ");
    assert!(hands.sees(".census") && !hands.sees("Problems"));
}

#[test]
fn delete_takes_only_what_was_selected_last() {
    let folder = tempfile::tempdir().unwrap();
    let mut hands = Hands::open(Some(&small_project(folder.path())), folder.path(), false);
    hands.wait_to_see("6144 particles");
    let (gravity, corner, fill) =
        (hands.on_canvas("gravity"), hands.on_canvas("water_box") - vec2(0.0, 30.0), hands.on_canvas("fill"));
    let missing = |hands: &Hands| {
        ["fill", "gravity", "water_box"].map(|name| !hands.document().nodes().contains_key(name))
    };
    hands.drag(gravity, gravity);
    hands.drag_with(Modifiers::SHIFT, corner, fill);
    hands.press(Modifiers::NONE, Key::Delete);
    assert_eq!(missing(&hands), [true, false, true]);

    hands.press(Modifiers::COMMAND, Key::Z);
    hands.drag_with(Modifiers::SHIFT, corner, fill);
    hands.drag(gravity, gravity);
    hands.press(Modifiers::NONE, Key::Delete);
    assert_eq!(missing(&hands), [false, true, false]);
}

#[test]
fn the_render_button_writes_the_timeline_and_asks_before_replacing() {
    if gpu_or_skip("the_render_button_writes_the_timeline_and_asks_before_replacing").is_none() {
        return;
    }
    let desk = crate::desk::Desk::new();
    let mut hands = Hands::open(Some(&desk.path("scene.ron")), &desk.path(""), false);
    hands.wait_to_see("particles");
    hands.click("Render…");
    hands.enter(desk.path("shots/a.##.gif").to_str().unwrap());
    hands.wait_to_see("must end in .png");
    hands.enter(desk.path("shots/a.##.png").to_str().unwrap());
    hands.wait_to_see("Wrote 8 pictures");
    assert!(desk.path("shots/a.08.png").is_file());
    hands.click("Render…");
    hands.enter(desk.path("shots/a.##.png").to_str().unwrap());
    hands.wait_to_see("Replace the file?");
}
