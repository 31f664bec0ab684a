//! Picking, handles, views and the hand.

use eframe::egui::{Key, Modifiers, vec2};

use super::{Driver, dry_scene, small_project};

const NONE: Modifiers = Modifiers::NONE;

/// On the screen, at the ball's distance of 5 m and the camera's 35°.
fn points_per_metre(driver: &Driver) -> f32 {
    driver.rect("Scene").height() / (10.0 * 17.5f32.to_radians().tan())
}

fn pull(driver: &mut Driver, handle: &str, modifiers: Modifiers, metres: [f32; 2]) {
    let from = driver.at(handle);
    driver.drag_with(modifiers, from, from + points_per_metre(driver) * vec2(metres[0], -metres[1]));
}

#[test]
fn a_click_selects_and_the_gizmos_move_scale_and_turn_with_snapping() {
    let (_folder, mut driver) = dry_scene();
    driver.click_at(driver.at("Scene") + vec2(12.0, 12.0));
    assert!(driver.sees("density value") && driver.at("Move freely").distance(driver.at("Scene")) < 1.0);
    pull(&mut driver, "Move Y", NONE, [0.2, 0.33]);
    let [x, y, _] = driver.vector("ball", "position");
    assert!(x == 0.0 && (y - 1.33).abs() < 0.011, "{y}");
    driver.wait_to_see("height  1.3");
    driver.undo();
    pull(&mut driver, "Move X", Modifiers::COMMAND, [-0.43, 0.0]);
    assert_eq!(driver.vector("ball", "position"), [-0.4, 1.0, 0.0]);
    driver.undo();

    driver.press_over("Scene", NONE, Key::S);
    driver.drag(driver.at("Scale X"), driver.at("Scale X") + vec2(76.0, 0.0));
    assert_eq!(driver.param("ball", "radius"), "0.4");
    // A sphere has no rotation of its own, so a Transform comes between it and its body.
    driver.press_over("Scene", NONE, Key::R);
    let middle = driver.at("Scene");
    let from = driver.at("Rotate Z");
    driver.drag_with(Modifiers::COMMAND, from, middle + (from - middle).rot90());
    assert_eq!(
        [driver.vector("ball_place", "rotate"), driver.vector("ball_place", "translate")],
        [[0.0, 0.0, 90.0], [0.0, 1.0, 0.0]]
    );
    driver.undo();
    assert!(!driver.has("ball_place"));
}

#[test]
fn joints_emitters_and_the_tank_have_handles() {
    let (_folder, mut driver) = dry_scene();
    driver.click_at(driver.at("Scene") + points_per_metre(&driver) * vec2(1.0, -0.5));
    pull(&mut driver, "Move freely", Modifiers::COMMAND, [-0.2, -0.3]);
    assert_eq!(driver.vector("pivot", "anchor"), [0.8, 1.2, 0.0]);
    driver.drag(driver.at("Aim axis"), driver.at("Move freely") - vec2(90.0, 0.0));
    assert_eq!(driver.vector("pivot", "axis"), [-1.0, 0.0, 0.0]);
    driver.add_node(driver.at("plate") + vec2(0.0, 80.0), "nozzle");
    pull(&mut driver, "Move X", Modifiers::COMMAND, [0.6, 0.0]);
    assert_eq!(driver.vector("nozzle", "position"), [0.6, 0.6, 0.0]);

    let folder = tempfile::tempdir().unwrap();
    let mut driver = Driver::open(Some(&small_project(folder.path())), folder.path(), false);
    driver.wait_to_see("particles");
    driver.click("Scene");
    driver.drag(driver.at("Side +X"), driver.at("Side +X") + vec2(50.0, 0.0));
    let size = driver.vector("tank", "size");
    let position = driver.vector("tank", "position");
    assert!(
        size[0] > 1.3 && (position[0] - 0.5 * size[0] + 0.6).abs() < 1e-6,
        "the other side stays: {size:?} {position:?}"
    );
}

#[test]
fn a_body_is_grabbed_and_thrown_while_it_plays() {
    let (_folder, mut driver) = dry_scene();
    let before = driver.document().clone();
    driver.click("Play");
    let from = driver.at("Scene");
    let height = |driver: &Driver| driver.reading("height  ").unwrap();
    let to = from - vec2(0.0, 0.8 * points_per_metre(&driver));
    driver.button(from, true);
    for step in 1..=10 {
        driver.0.hover_at(from.lerp(to, step as f32 / 10.0));
    }
    driver.wait("it to come to the hand", |driver| {
        driver.sees("Live preview") && (height(driver) - 1.77).abs() < 0.03
    });
    let far = from - vec2(0.0, 40.0 * points_per_metre(&driver));
    driver.0.hover_at(far);
    driver.wait("it to speed up", |driver| height(driver) > 3.0);
    driver.button(far, false);
    driver.wait("it to fly on", |driver| height(driver) > 60.0);
    driver.click("First frame");
    driver.wait_to_see("height  1.000");
    assert!(*driver.document() == before && !driver.sees("Live preview"));
}

#[test]
fn views_are_orthographic_and_one_can_become_the_camera() {
    let (_folder, mut driver) = dry_scene();
    driver.click("ball");
    driver.press_over("Scene", NONE, Key::Num7);
    let middle = driver.at("Scene");
    let scale = points_per_metre(&driver);
    for (part, metres, offset) in [
        ("position y", "3", vec2(0.0, 0.0)),
        ("position z", "1", vec2(0.0, scale)),
        ("position x", "-2", vec2(-2.0 * scale, scale)),
    ] {
        driver.type_into(part, metres);
        assert!(driver.at("Move freely").distance(middle + offset) < 1.5, "{part}");
    }
    driver.press_over("Scene", NONE, Key::Num0);
    // As a pen would: with one button and the modifiers.
    driver.drag_with(Modifiers::ALT, middle, middle + vec2(224.0, 0.0));
    driver.drag_with(Modifiers::COMMAND, middle, middle - vec2(0.0, 100.0));
    driver.run_command("move the camera to this view");
    let [x, _, z] = driver.vector("camera", "position");
    assert!((-3.5..-2.0).contains(&x) && z.abs() < 0.6, "{x} {z}");
}

#[test]
fn a_section_cuts_away_what_is_in_front_and_overlays_are_switched() {
    let (_folder, mut driver) = dry_scene();
    driver.click("Section");
    driver.click("X");
    // The plane is halfway between the two, and the flap is beyond it.
    let flap = driver.at("Scene") + vec2(points_per_metre(&driver), 0.0);
    let picks_a_body = |driver: &mut Driver, expected: bool| {
        for _ in 0..500 {
            driver.click_at(flap);
            if driver.sees("density value") == expected {
                return driver.click_at(flap - vec2(0.0, 150.0));
            }
        }
        panic!("the flap is {}", if expected { "not there" } else { "still there" });
    };
    picks_a_body(&mut driver, false);
    driver.click("Flip");
    picks_a_body(&mut driver, true);
    driver.click("Overlays");
    driver.click("Particles and probes");
    assert!(!driver.sees("height  1"));
}
