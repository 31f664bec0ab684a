//! Picking, handles, views and the hand.

use eframe::egui::{Key, Modifiers, vec2};

use super::{Hands, dry_scene, small_project};

const NONE: Modifiers = Modifiers::NONE;

/// On the screen, at the ball's distance of 5 m and the camera's 35°.
fn points_per_metre(hands: &Hands) -> f32 {
    hands.rect("Scene").height() / (10.0 * 17.5f32.to_radians().tan())
}

fn pull(hands: &mut Hands, handle: &str, modifiers: Modifiers, metres: [f32; 2]) {
    let from = hands.at(handle);
    hands.drag_with(modifiers, from, from + points_per_metre(hands) * vec2(metres[0], -metres[1]));
}

#[test]
fn a_click_selects_and_the_gizmos_move_scale_and_turn_with_snapping() {
    let (_folder, mut hands) = dry_scene();
    hands.click_at(hands.at("Scene") + vec2(12.0, 12.0));
    assert!(hands.sees("density value") && hands.at("Move freely").distance(hands.at("Scene")) < 1.0);
    pull(&mut hands, "Move Y", NONE, [0.2, 0.33]);
    let [x, y, _] = hands.vector("ball", "position");
    assert!(x == 0.0 && (y - 1.33).abs() < 0.011, "{y}");
    hands.wait_to_see("height  1.3");
    hands.undo();
    pull(&mut hands, "Move X", Modifiers::COMMAND, [-0.43, 0.0]);
    assert_eq!(hands.vector("ball", "position"), [-0.4, 1.0, 0.0]);
    hands.undo();

    hands.press_over("Scene", NONE, Key::S);
    hands.drag(hands.at("Scale X"), hands.at("Scale X") + vec2(76.0, 0.0));
    assert_eq!(hands.param("ball", "radius"), "0.4");
    // A sphere has no rotation of its own, so a Transform comes between it and its body.
    hands.press_over("Scene", NONE, Key::R);
    let middle = hands.at("Scene");
    let from = hands.at("Rotate Z");
    hands.drag_with(Modifiers::COMMAND, from, middle + (from - middle).rot90());
    assert_eq!(
        [hands.vector("ball_place", "rotate"), hands.vector("ball_place", "translate")],
        [[0.0, 0.0, 90.0], [0.0, 1.0, 0.0]]
    );
    hands.undo();
    assert!(!hands.has("ball_place"));
}

#[test]
fn joints_emitters_and_the_tank_have_handles() {
    let (_folder, mut hands) = dry_scene();
    hands.click_at(hands.at("Scene") + points_per_metre(&hands) * vec2(1.0, -0.5));
    pull(&mut hands, "Move freely", Modifiers::COMMAND, [-0.2, -0.3]);
    assert_eq!(hands.vector("pivot", "anchor"), [0.8, 1.2, 0.0]);
    hands.drag(hands.at("Aim axis"), hands.at("Move freely") - vec2(90.0, 0.0));
    assert_eq!(hands.vector("pivot", "axis"), [-1.0, 0.0, 0.0]);
    hands.add_node(hands.at("plate") + vec2(0.0, 80.0), "nozzle");
    pull(&mut hands, "Move X", Modifiers::COMMAND, [0.6, 0.0]);
    assert_eq!(hands.vector("nozzle", "position"), [0.6, 0.6, 0.0]);

    let folder = tempfile::tempdir().unwrap();
    let mut hands = Hands::open(Some(&small_project(folder.path())), folder.path(), false);
    hands.wait_to_see("particles");
    hands.click("Scene");
    hands.drag(hands.at("Side +X"), hands.at("Side +X") + vec2(50.0, 0.0));
    let size = hands.vector("tank", "size");
    let position = hands.vector("tank", "position");
    assert!(
        size[0] > 1.3 && (position[0] - 0.5 * size[0] + 0.6).abs() < 1e-6,
        "the other side stays: {size:?} {position:?}"
    );
}

#[test]
fn a_body_is_grabbed_and_thrown_while_it_plays() {
    let (_folder, mut hands) = dry_scene();
    let before = hands.document().clone();
    hands.click("Play");
    let from = hands.at("Scene");
    let height = |hands: &Hands| hands.reading("height  ").unwrap();
    let to = from - vec2(0.0, 0.8 * points_per_metre(&hands));
    hands.button(from, true);
    (1..=10).for_each(|step| hands.0.hover_at(from.lerp(to, step as f32 / 10.0)));
    hands.wait("it to come to the hand", |hands| {
        hands.sees("Live preview") && (height(hands) - 1.77).abs() < 0.03
    });
    let far = from - vec2(0.0, 40.0 * points_per_metre(&hands));
    hands.0.hover_at(far);
    hands.wait("it to speed up", |hands| height(hands) > 3.0);
    hands.button(far, false);
    hands.wait("it to fly on", |hands| height(hands) > 60.0);
    hands.click("First frame");
    hands.wait_to_see("height  1.000");
    assert!(*hands.document() == before && !hands.sees("Live preview"));
}

#[test]
fn views_are_orthographic_and_one_can_become_the_camera() {
    let (_folder, mut hands) = dry_scene();
    hands.click("ball");
    hands.press_over("Scene", NONE, Key::Num7);
    let middle = hands.at("Scene");
    let scale = points_per_metre(&hands);
    for (part, metres, offset) in [
        ("position y", "3", vec2(0.0, 0.0)),
        ("position z", "1", vec2(0.0, scale)),
        ("position x", "-2", vec2(-2.0 * scale, scale)),
    ] {
        hands.type_into(part, metres);
        assert!(hands.at("Move freely").distance(middle + offset) < 1.5, "{part}");
    }
    hands.press_over("Scene", NONE, Key::Num0);
    // As a pen would: with one button and the modifiers.
    hands.drag_with(Modifiers::ALT, middle, middle + vec2(224.0, 0.0));
    hands.drag_with(Modifiers::COMMAND, middle, middle - vec2(0.0, 100.0));
    hands.ask("move the camera to this view");
    let [x, _, z] = hands.vector("camera", "position");
    assert!((-3.5..-2.0).contains(&x) && z.abs() < 0.6, "{x} {z}");
}

#[test]
fn a_section_cuts_away_what_is_in_front_and_overlays_are_switched() {
    let (_folder, mut hands) = dry_scene();
    hands.click("Section");
    hands.click("X");
    // The plane is halfway between the two, and the flap is beyond it.
    let flap = hands.at("Scene") + vec2(points_per_metre(&hands), 0.0);
    let picks_a_body = |hands: &mut Hands, expected: bool| {
        for _ in 0..500 {
            hands.click_at(flap);
            if hands.sees("density value") == expected {
                return hands.click_at(flap - vec2(0.0, 150.0));
            }
        }
        panic!("the flap is {}", if expected { "not there" } else { "still there" });
    };
    picks_a_body(&mut hands, false);
    hands.click("Flip");
    picks_a_body(&mut hands, true);
    hands.click("Overlays");
    hands.click("Particles and probes");
    assert!(!hands.sees("height  1"));
}
