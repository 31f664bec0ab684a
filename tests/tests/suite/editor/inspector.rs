//! Values, keys, curves, quality and live tweaks.

use eframe::egui::{Key, Modifiers, vec2};
use flotsam_graph::{Document, Param};
use flotsam_tests::Run;

use super::{Driver, dry_scene, small_project};

#[test]
fn numbers_take_units_drags_presets_and_resets() {
    let (_folder, mut driver) = dry_scene();
    driver.click("ball");
    driver.type_into("radius value", "5 cm");
    assert_eq!(driver.param("ball", "radius"), "0.05");
    driver.type_into("radius value", "5 kg");
    assert!(driver.sees("any of m, mm, cm") && driver.param("ball", "radius") == "0.05");
    driver.press(Modifiers::NONE, Key::Escape);

    // A length is multiplied by a drag, ten times less with Shift, and each drag is one step to undo.
    let factors = [Modifiers::NONE, Modifiers::SHIFT].map(|modifiers| {
        driver.drag_with(modifiers, driver.at("radius value"), driver.at("radius value") + vec2(90.0, 0.0));
        let factor = driver.param("ball", "radius").parse::<f64>().unwrap() / 0.05;
        driver.undo();
        factor.ln()
    });
    assert!(
        factors[0] > 0.5
            && (factors[0] / factors[1] - 10.0).abs() < 0.5
            && driver.param("ball", "radius") == "0.05",
        "{factors:?}"
    );
    driver.right_click(driver.at("Radius"));
    driver.click("Reset");
    assert_eq!(driver.param("ball", "radius"), "");

    driver.click("gravity");
    driver.click("Presets");
    driver.click("Moon");
    driver.click("Promote acceleration");
    assert_eq!(driver.document().controls()["acceleration"].to_string(), "(0, -1.62, 0)");
    driver.click("body");
    assert!(!driver.sees("Gyroscopic"));
    driver.click("Advanced");
    assert!(driver.sees("Gyroscopic"));
}

#[test]
fn a_bad_expression_is_shown_in_place_and_any_start_and_rate_can_be_typed() {
    let (_folder, mut driver) = dry_scene();
    driver.type_into("start value", "1001");
    driver.type_into("fps value", "24000/1001");
    driver.wait_to_see("Frame 1001 ");
    driver.click("Last frame");
    driver.wait_to_see("Frame 2000  ·  41.67 s");
    driver.click("ball");
    driver.type_into("radius value", "=0.1 * sine(time)");
    driver.wait("the error under its row", |driver| driver.sees("Did you mean `sin`?"));
    let message = driver.rect("there is no function `sine`. Did you mean `sin`?");
    assert!(
        (0.0..30.0).contains(&(message.top() - driver.rect("Radius").top()))
            && driver.sees("last good scene")
    );
}

#[test]
fn keys_are_set_moved_on_the_timeline_and_shaped_in_the_curve_editor() {
    let (_folder, mut driver) = dry_scene();
    let keys = |driver: &Driver| match &driver.document().nodes()["camera"].params["field_of_view"] {
        Param::Keys(keys) => keys
            .iter()
            .map(|key| (key.frame, key.value.to_string().parse::<f64>().unwrap(), format!("{:?}", key.ease)))
            .collect::<Vec<_>>(),
        other => panic!("{other}"),
    };
    driver.click("camera");
    driver.click("Key field_of_view");
    driver.click_at(driver.at("Timeline") - vec2(0.0, 12.0));
    driver.type_into("field_of_view value", "60");
    let second = keys(&driver)[1].0;
    driver.drag(
        driver.at(&format!("Keys at {second}")),
        driver.at(&format!("Keys at {second}")) + vec2(200.0, 0.0),
    );
    let moved = keys(&driver)[1].0;
    assert!(moved > second + 200.0);

    driver.click("Curves");
    let point = driver.at(&format!("Point 0 at {moved}"));
    driver.drag_with(Modifiers::SHIFT, point, point + vec2(30.0, 60.0));
    assert!(keys(&driver)[1].0 == moved && (40.0..58.0).contains(&keys(&driver)[1].1), "{:?}", keys(&driver));
    driver.click("Step");
    driver.double_click(driver.at("Curve editor") - vec2(200.0, 0.0));
    assert!(keys(&driver).len() == 3 && keys(&driver)[2].2 == "Step");
    driver.click(&format!("Point 0 at {moved}"));
    driver.click("Delete key");
    assert_eq!(keys(&driver).len(), 2);
}

#[test]
fn quality_makes_the_cells_coarser_and_says_what_a_bake_costs() {
    let folder = tempfile::tempdir().unwrap();
    let mut driver = Driver::open(Some(&small_project(folder.path())), folder.path(), false);
    driver.wait_to_see("6144 particles");
    driver.wait_to_see("Bake: about");
    driver.click("Draft");
    driver.wait_to_see("768 particles");
    driver.click("Preview");
    driver.wait_to_see("6144 particles");
    assert_eq!(driver.param("water", "cell"), "Expr(\"0.075 / quality\")");

    // It divides once, wherever the size has gone since.
    driver.click("water");
    driver.click("Promote cell");
    driver.press_over("water", Modifiers::COMMAND, Key::G);
    driver.run_command("save the group as an asset");
    driver.enter(folder.path().join("solver.ron").to_str().unwrap());
    driver.click("Draft");
    driver.wait_to_see("768 particles");
}

#[test]
fn a_slider_moved_during_play_acts_at_once_and_leaves_no_trace_in_a_bake() {
    let (folder, mut driver) = dry_scene();
    driver.type_into("end value", "400");
    driver.click("gravity");
    driver.click("Play");
    driver.wait("some frames", |driver| driver.reading("Frame ").is_some_and(|frame| frame > 40.0));
    driver.drag(driver.at("acceleration y"), driver.at("acceleration y") - vec2(60.0, 0.0));
    driver.wait("the ball to fall", |driver| {
        driver.sees("Live preview") && driver.reading("height  ").is_some_and(|height| height < 0.95)
    });
    driver.click("Pause");
    // From the start, it would have fallen much further by now.
    let seconds = (driver.reading("Frame ").unwrap() - 1.0) / 24.0;
    let pull = driver.vector("gravity", "acceleration")[1];
    assert!(
        seconds > 1.6 && 1.0 - driver.reading("height  ").unwrap() < -0.5 * pull * (seconds - 1.5).powi(2)
    );

    driver.click("Bake");
    driver.wait_to_see("Baked");
    driver.press(Modifiers::COMMAND, Key::S);
    let project = folder.path().join("bench.ron");
    let mut resources = flotsam_tests::resources(flotsam_graph::Device::Cpu);
    let mut fresh = Run::of(&resources, Document::load(&project).unwrap(), &[]).unwrap();
    let cache =
        resources.cache.insert(flotsam_graph::Cache::new(0, Some(folder.path().join("cache"))).into());
    for frame in (30..=120).step_by(10) {
        fresh.go_to(frame).unwrap();
        let (simulation, record) = &fresh.records[0];
        assert_eq!(
            fresh.program.cached(cache, *simulation, frame).unwrap().state_hash(),
            record.state_hash()
        );
    }
}
