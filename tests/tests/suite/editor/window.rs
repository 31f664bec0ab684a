//! Panels, the start screen, keymaps and what is remembered.

use eframe::egui::{Key, Modifiers, vec2};

use super::{Hands, dry_scene, rewrite, small_project};

#[test]
fn panels_dock_and_are_remembered_with_the_theme_the_keymap_and_recent_files() {
    let (folder, mut hands) = dry_scene();
    hands.drag(hands.at("Ledger"), hands.rect("Scene").left_center() + vec2(40.0, 0.0));
    hands.right_click(hands.at("Pipeline"));
    hands.click("Close");
    for command in ["light theme", "houdini keymap"] {
        hands.ask(command);
    }
    let (ledger, scene) = (hands.rect("Ledger"), hands.rect("Scene"));
    assert!(ledger.right() < scene.left() && hands.sees("litres of a liquid"));
    drop(hands);

    let mut hands = Hands::open(None, folder.path(), false);
    assert_eq!(hands.rect("Scene").x_range(), scene.x_range());
    // The harness picks a theme of its own, so look at the light one's style.
    assert!(
        !hands.sees("Pipeline")
            && hands.0.ctx.style_of(eframe::egui::Theme::Light).spacing.interact_size.y == 21.0
    );
    hands.ask("examples and recent");
    hands.click("bench.ron");
    hands.click("ball");
    hands.press_over("ball", Modifiers::SHIFT, Key::C);
    assert!(hands.has("group"));
    hands.undo();
    hands.ask("show the pipeline");
    hands.wait_to_see("Each substep");
    hands.ask("examples and recent");
    hands.click("Example bucket");
    hands.wait("the example and its meshes", |hands| {
        hands.sees("particles") && hands.sees("Nothing is wrong")
    });
}

#[test]
fn plots_fill_in_and_move_the_playhead_and_the_ledger_adds_up() {
    let folder = tempfile::tempdir().unwrap();
    let project = small_project(folder.path());
    rewrite(
        &project,
        "\"gravity\":",
        "\"space\": (type: \"liquid_probe\", inputs: {\"frames\": \"simulate.frames\"}), \"gravity\":",
    );
    let mut hands = Hands::open(Some(&project), folder.path(), false);
    hands.wait_to_see("particles");
    hands.click("First frame");
    hands.click("Bake");
    hands.click("Plots");
    hands.wait_to_see("Plot of space, 30 frames");
    hands.click_at(hands.rect("Plot of space, 30 frames").right_center() - vec2(9.0, 0.0));
    hands.wait_to_see("Frame 30 ");
    hands.click("Ledger");
    // 1.2 m by 0.9 m, and 0.3 m deep.
    hands.wait_to_see("324.0 L");
}

#[test]
fn a_problem_leads_to_its_frame_its_node_and_its_place() {
    let (_folder, mut hands) = dry_scene();
    hands.add_node(hands.at("plate") + vec2(0.0, 80.0), "attractor");
    hands.wire("attractor.force", "simulate.forces");
    hands.type_into("centre x", "30");
    hands.type_into("radius value", "=10.5 - frame");
    hands.press_over("attractor", Modifiers::COMMAND, Key::G);
    hands.wait_to_see("frame 11");
    hands.click_at(hands.rect("Problems (1)").center_bottom() + vec2(0.0, 16.0));
    hands.wait_to_see("Frame 10 ");
    assert!(
        hands.sees("attractor.force output") && hands.at("Move freely").distance(hands.at("Scene")) < 2.0
    );
}
