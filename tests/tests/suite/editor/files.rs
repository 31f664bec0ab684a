//! Files, bakes and reloads.

use eframe::egui::{Key, Modifiers, vec2};
use flotsam_graph::{Document, Param, Value, Wire};
use flotsam_tests::in_repository;

use super::{Driver, rewrite, small_project};
use crate::gpu_or_skip;

#[test]
fn a_shot_from_first_node_to_hot_reload() {
    let folder = tempfile::tempdir().unwrap();
    let mut driver = Driver::open(Some(&small_project(folder.path())), folder.path(), false);
    driver.wait_to_see("6144 particles");
    driver.click("Pause");

    // Import, add and wire. A wrong wire is refused with its reason.
    let mesh = folder.path().join("wedge.obj");
    std::fs::copy(in_repository("tests/data/wedge.obj"), &mesh).unwrap();
    driver.drop_file(&mesh);
    driver.wait_to_see("wedge.body output");
    assert_eq!(driver.document().nodes()["simulate"].wires("bodies"), [Wire::new("wedge", "body")]);
    driver.add_node(driver.at("surface.colours input") + vec2(20.0, 50.0), "body probe");
    driver.wire("gravity.force", "body_probe.body");
    assert!(driver.sees("gives a force") && driver.document().nodes()["body_probe"].inputs.is_empty());
    driver.wire("wedge.body", "body_probe.body");
    driver.wire("simulate.frames", "body_probe.frames");
    driver.press(Modifiers::COMMAND, Key::Z);
    assert_eq!(driver.document().nodes()["body_probe"].inputs.len(), 1);
    driver.press(Modifiers::COMMAND | Modifiers::SHIFT, Key::Z);

    // It starts above the water, and playing drops it in.
    driver.click("First frame");
    driver.wait_to_see("body_probe  0.43");
    driver.click("Play");
    driver.wait_to_see("body_probe  0.2");
    let timeline = driver.rect("Timeline");
    driver.drag(timeline.center(), timeline.right_center() - vec2(2.0, 0.0));
    driver.wait_to_see("Frame 30 ");
    driver.click("Previous frame");
    driver.wait_to_see("Frame 29 ");
    driver.click("Bake");
    driver.wait_to_see("Baked");
    assert!(folder.path().join("cache/baked").is_dir());

    // Save, start afresh, and reopen.
    let saved = folder.path().join("shot.ron");
    driver.press(Modifiers::COMMAND | Modifiers::SHIFT, Key::S);
    driver.enter(saved.to_str().unwrap());
    let edited = driver.document().clone();
    assert_eq!(Document::load(&saved).unwrap(), edited);
    assert_eq!(edited.nodes()["wedge_mesh"].params["path"], Param::Value(Value::Text("wedge.obj".into())));
    driver.press(Modifiers::COMMAND, Key::N);
    assert!(!driver.document().nodes().contains_key("wedge"));
    driver.press(Modifiers::COMMAND, Key::O);
    driver.enter(saved.to_str().unwrap());
    assert_eq!(*driver.document(), edited);

    // The viewport follows the file and the mesh, and outlasts a broken one.
    rewrite(&saved, "0.075", "0.15");
    driver.wait_to_see("768 particles");
    rewrite(&saved, "version: 1,", "version: 1");
    driver.wait_to_see("shot.ron:4:5: expected `,`");
    rewrite(&saved, "version: 1", "version: 1,");
    driver.wait("the banner to go", |driver| !driver.sees("expected `,`"));
    rewrite(&mesh, "f 4 5 6", "f 4 5 9");
    driver.wait_to_see("wedge.obj:9:1");
    assert!(driver.sees("768 particles") && driver.sees("The last good scene keeps running"));
}

#[test]
fn unsaved_edits_are_lost_only_by_choice() {
    let folder = tempfile::tempdir().unwrap();
    let project = small_project(folder.path());
    let mut driver = Driver::open(Some(&project), folder.path(), false);
    let has_camera = |driver: &Driver| driver.document().nodes().contains_key("camera");
    driver.click("Add node");
    driver.enter("camera");
    driver.press(Modifiers::COMMAND, Key::N);
    driver.click("Cancel");

    rewrite(&project, "end: 30", "end: 31");
    driver.wait_to_see("changed on disk");
    assert!(has_camera(&driver));
    driver.press(Modifiers::COMMAND, Key::S);
    assert!(driver.sees("Replace the file?"));
    driver.click("Cancel");
    driver.click("Load the file");
    assert!(!has_camera(&driver));
    driver.press(Modifiers::COMMAND, Key::Z);

    rewrite(&project, "end: 31", "end: 32");
    driver.wait_to_see("changed on disk");
    driver.click("Keep my edits");
    driver.press(Modifiers::COMMAND, Key::S);
    assert!(Document::load(&project).unwrap().nodes().contains_key("camera"));
}

#[test]
fn a_bake_stops_on_cancel_or_on_an_edit_that_changes_it() {
    let folder = tempfile::tempdir().unwrap();
    let project = small_project(folder.path());
    rewrite(&project, "end: 30", "end: 100000");
    let mut driver = Driver::open(Some(&project), folder.path(), false);
    driver.wait_to_see("6144 particles");
    driver.click("Bake");
    driver.click("Cancel");
    assert!(driver.sees("Bake stopped"));

    driver.click("Bake");
    driver.click("gravity");
    driver.click("Key acceleration");
    assert!(matches!(driver.document().nodes()["gravity"].params["acceleration"], Param::Keys(_)));
    driver.wait_to_see("Bake stopped");
}

#[test]
fn the_example_plays_a_duck_in_the_viewport_and_saves_with_its_mesh() {
    if gpu_or_skip("the_example_plays_a_duck_in_the_viewport_and_saves_with_its_mesh").is_none() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let mut driver = Driver::open(None, folder.path(), true);
    driver.wait_to_see("height  0.3");
    driver.click("Pause");
    let viewport = driver.rect("Scene");
    let yellow = |driver: &mut Driver| {
        let picture = driver.0.render().unwrap();
        let inside =
            picture.enumerate_pixels().filter(|(x, y, _)| viewport.contains((*x as f32, *y as f32).into()));
        inside.filter(|(.., pixel)| pixel[0] > 170 && pixel[1] > 140 && pixel[2] < 100).count()
    };
    assert!(yellow(&mut driver) > 1500);
    driver.drag(viewport.center(), viewport.center() - vec2(0.0, 260.0));
    assert!(yellow(&mut driver) < 500, "orbiting under the tank's floor hides the duck");

    driver.press(Modifiers::COMMAND, Key::S);
    driver.enter(folder.path().join("mine").to_str().unwrap());
    let saved = Document::load(&folder.path().join("mine.ron")).unwrap();
    assert_eq!(saved.controls()["mesh"], Param::Value(Value::Text("builtin:/meshes/duck.obj".into())));
    assert!(flotsam_tests::Run::new(folder.path().join("mine.ron").to_str().unwrap(), &[]).is_ok());
}

#[test]
fn the_pipeline_panel_follows_a_solver_to_the_gpu() {
    let Some(_) = gpu_or_skip("the_pipeline_panel_follows_a_solver_to_the_gpu") else { return };
    let folder = tempfile::tempdir().unwrap();
    let project = small_project(folder.path());
    let mut driver = Driver::open(Some(&project), folder.path(), true);
    driver.click("Pipeline");
    driver.wait_to_see("pressure of water on the CPU ");
    assert!(driver.sees("too small to repay") && driver.sees("not used"));
    driver.click("Nodes");
    driver.wait_to_see("%");
    driver.click("Pipeline");
    rewrite(&project, "\"cell\": 0.075", "\"cell\": 0.08, \"device\": \"gpu\"");
    // The test's device has no timestamps.
    driver.wait_to_see("all GPU stages of water on the GPU ");
    assert!(driver.sees(".statistics") && !driver.sees("Problems ("));
}

#[test]
fn the_render_button_writes_the_timeline_and_asks_before_replacing() {
    if gpu_or_skip("the_render_button_writes_the_timeline_and_asks_before_replacing").is_none() {
        return;
    }
    let desk = crate::desk::Desk::new();
    let mut driver = Driver::open(Some(&desk.path("scene.ron")), &desk.path(""), false);
    driver.wait_to_see("particles");
    driver.click("Render…");
    driver.enter(desk.path("shots/a.##.gif").to_str().unwrap());
    driver.wait_to_see("must end in .png");
    driver.enter(desk.path("shots/a.##.png").to_str().unwrap());
    driver.wait_to_see("Wrote 8 pictures");
    assert!(desk.path("shots/a.08.png").is_file());
    driver.click("Render…");
    driver.enter(desk.path("shots/a.##.png").to_str().unwrap());
    driver.wait_to_see("Replace the file?");
}

#[test]
fn work_that_an_editor_died_with_is_offered_back_once() {
    let folder = tempfile::tempdir().unwrap();
    let project = small_project(folder.path());
    let open = || Driver::open(None, folder.path(), false);
    let mut first = Driver::open(Some(&project), folder.path(), false);
    first.click("Add node");
    first.enter("camera");
    let edited = first.document().clone();
    let kept = || std::fs::read_dir(folder.path().join("state/recovery")).into_iter().flatten().flatten();
    first.wait("the autosave", |_| kept().any(|entry| entry.path().join("work.ron").is_file()));
    assert!(!open().sees("Take your unsaved work back?"), "its editor is still alive");
    // Without being asked to quit, it is as good as killed.
    drop(first);

    let mut second = open();
    rewrite(&project, "end: 30", "end: 31");
    second.click("Recover");
    assert!(*second.document() == edited && second.sees("changed on disk"));
    second.press(Modifiers::COMMAND, Key::S);
    second.click("Replace");
    assert_eq!(Document::load(&project).unwrap(), edited);
    drop(second);
    assert!(!open().sees("Take your unsaved work back?") && kept().count() == 0);
}

#[test]
fn a_missing_mesh_or_asset_is_relinked_while_the_rest_runs() {
    let folder = tempfile::tempdir().unwrap();
    let project = small_project(folder.path());
    let lost = r#""mesh": (type: "obj_import", params: {"path": "lost.obj", "size": 0.3}),
        "float": (type: "rigid_body", inputs: {"shape": "mesh.shape"}),
        "tap": (type: "asset:lost.ron"),
        "gravity":"#;
    rewrite(&project, "\"gravity\":", lost);
    rewrite(&project, "\"fluids\":", "\"bodies\": \"float.body\", \"fluids\":");
    let mut driver = Driver::open(Some(&project), folder.path(), false);
    driver.wait_to_see("6144 particles");
    for (missing, found) in [("lost.ron", "projects/assets/nozzle.ron"), ("lost.obj", "tests/data/wedge.obj")]
    {
        driver.wait_to_see(&format!("{missing}: the file does not exist"));
        driver.click("Find the file…");
        driver.enter(in_repository(found).to_str().unwrap());
    }
    driver.wait_to_see("Nothing is wrong");
}
