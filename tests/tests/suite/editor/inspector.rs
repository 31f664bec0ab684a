//! Values, keys, curves, quality and live tweaks.

use eframe::egui::{Key, Modifiers, vec2};
use flotsam_graph::{Document, Param};
use flotsam_tests::Run;

use super::{Hands, dry_scene, small_project};

#[test]
fn numbers_take_units_drags_presets_and_resets() {
    let (_folder, mut hands) = dry_scene();
    hands.click("ball");
    hands.type_into("radius value", "5 cm");
    assert_eq!(hands.param("ball", "radius"), "0.05");
    hands.type_into("radius value", "5 kg");
    assert!(hands.sees("any of m, mm, cm") && hands.param("ball", "radius") == "0.05");
    hands.press(Modifiers::NONE, Key::Escape);

    // A length is multiplied by a drag, ten times less with Shift, and each drag is one step to undo.
    let factors = [Modifiers::NONE, Modifiers::SHIFT].map(|modifiers| {
        hands.drag_with(modifiers, hands.at("radius value"), hands.at("radius value") + vec2(90.0, 0.0));
        let factor = hands.param("ball", "radius").parse::<f64>().unwrap() / 0.05;
        hands.undo();
        factor.ln()
    });
    assert!(
        factors[0] > 0.5
            && (factors[0] / factors[1] - 10.0).abs() < 0.5
            && hands.param("ball", "radius") == "0.05",
        "{factors:?}"
    );
    hands.right_click(hands.at("Radius"));
    hands.click("Reset");
    assert_eq!(hands.param("ball", "radius"), "");

    hands.click("gravity");
    hands.click("Presets");
    hands.click("Moon");
    hands.click("Promote acceleration");
    assert_eq!(hands.document().controls()["acceleration"].to_string(), "(0, -1.62, 0)");
    hands.click("body");
    assert!(!hands.sees("Gyroscopic"));
    hands.click("Advanced");
    assert!(hands.sees("Gyroscopic"));
}

#[test]
fn a_bad_expression_is_shown_in_place_and_any_start_and_rate_can_be_typed() {
    let (_folder, mut hands) = dry_scene();
    hands.type_into("start value", "1001");
    hands.type_into("fps value", "24000/1001");
    hands.wait_to_see("Frame 1001 ");
    hands.click("Last frame");
    hands.wait_to_see("Frame 2000  ·  41.67 s");
    hands.click("ball");
    hands.type_into("radius value", "=0.1 * sine(time)");
    hands.wait("the error under its row", |hands| hands.sees("Did you mean `sin`?"));
    let message = hands.rect("there is no function `sine`. Did you mean `sin`?");
    assert!(
        (0.0..30.0).contains(&(message.top() - hands.rect("Radius").top())) && hands.sees("last good scene")
    );
}

#[test]
fn keys_are_set_moved_on_the_timeline_and_shaped_in_the_curve_editor() {
    let (_folder, mut hands) = dry_scene();
    let keys = |hands: &Hands| match &hands.document().nodes()["camera"].params["field_of_view"] {
        Param::Keys(keys) => keys
            .iter()
            .map(|key| (key.frame, key.value.to_string().parse::<f64>().unwrap(), format!("{:?}", key.ease)))
            .collect::<Vec<_>>(),
        other => panic!("{other}"),
    };
    hands.click("camera");
    hands.click("Key field_of_view");
    hands.click_at(hands.at("Timeline") - vec2(0.0, 12.0));
    hands.type_into("field_of_view value", "60");
    let second = keys(&hands)[1].0;
    hands.drag(
        hands.at(&format!("Keys at {second}")),
        hands.at(&format!("Keys at {second}")) + vec2(200.0, 0.0),
    );
    let moved = keys(&hands)[1].0;
    assert!(moved > second + 200.0);

    hands.click("Curves");
    let point = hands.at(&format!("Point 0 at {moved}"));
    hands.drag_with(Modifiers::SHIFT, point, point + vec2(30.0, 60.0));
    assert!(keys(&hands)[1].0 == moved && (40.0..58.0).contains(&keys(&hands)[1].1), "{:?}", keys(&hands));
    hands.click("Step");
    hands.double_click(hands.at("Curve editor") - vec2(200.0, 0.0));
    assert!(keys(&hands).len() == 3 && keys(&hands)[2].2 == "Step");
    hands.click(&format!("Point 0 at {moved}"));
    hands.click("Delete key");
    assert_eq!(keys(&hands).len(), 2);
}

#[test]
fn quality_makes_the_cells_coarser_and_says_what_a_bake_costs() {
    let folder = tempfile::tempdir().unwrap();
    let mut hands = Hands::open(Some(&small_project(folder.path())), folder.path(), false);
    hands.wait_to_see("6144 particles");
    hands.wait_to_see("Bake: about");
    hands.click("Draft");
    hands.wait_to_see("768 particles");
    hands.click("Preview");
    hands.wait_to_see("6144 particles");
    assert_eq!(hands.param("water", "cell"), "Expr(\"0.075 / quality\")");

    // It divides once, wherever the size has gone since.
    hands.click("water");
    hands.click("Promote cell");
    hands.press_over("water", Modifiers::COMMAND, Key::G);
    hands.ask("save the group as an asset");
    hands.enter(folder.path().join("solver.ron").to_str().unwrap());
    hands.click("Draft");
    hands.wait_to_see("768 particles");
}

#[test]
fn a_slider_moved_during_play_acts_at_once_and_leaves_no_trace_in_a_bake() {
    let (folder, mut hands) = dry_scene();
    hands.type_into("end value", "400");
    hands.click("gravity");
    hands.click("Play");
    hands.wait("some frames", |hands| hands.reading("Frame ").is_some_and(|frame| frame > 40.0));
    hands.drag(hands.at("acceleration y"), hands.at("acceleration y") - vec2(60.0, 0.0));
    hands.wait("the ball to fall", |hands| {
        hands.sees("Live preview") && hands.reading("height  ").is_some_and(|own| own < 0.95)
    });
    hands.click("Pause");
    // From the start, it would have fallen much further by now.
    let seconds = (hands.reading("Frame ").unwrap() - 1.0) / 24.0;
    let pull = hands.vector("gravity", "acceleration")[1];
    assert!(
        seconds > 1.6 && 1.0 - hands.reading("height  ").unwrap() < -0.5 * pull * (seconds - 1.5).powi(2)
    );

    hands.click("Bake");
    hands.wait_to_see("Baked");
    hands.press(Modifiers::COMMAND, Key::S);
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
