//! The probe plots and the curve editor: their read-outs, zooming and panning.

use eframe::egui::{Event, Modifiers, PointerButton, Pos2, vec2};

use super::{Driver, dry_scene, rewrite, small_project};

/// The frame that the read-out of `probe` gives with the pointer at `position`.
fn frame_under(driver: &mut Driver, probe: &str, position: Pos2) -> Option<f64> {
    driver.0.hover_at(position);
    driver.0.run_steps(4);
    driver.reading(&format!("{probe} at frame "))
}

#[test]
fn plots_give_read_outs_and_zoom_and_pan_together_without_moving_the_playhead() {
    let folder = tempfile::tempdir().unwrap();
    let project = small_project(folder.path());
    let probe = r#"(type: "liquid_probe", inputs: {"frames": "simulate.frames"})"#;
    rewrite(&project, r#""gravity":"#, &format!(r#""upper": {probe}, "lower": {probe}, "gravity":"#));
    let mut driver = Driver::open(Some(&project), folder.path(), false);
    driver.wait_to_see("particles");
    driver.click("First frame");
    driver.click("Bake");
    driver.click("Plots");
    driver.wait_to_see("Plot of lower, 30 frames");
    let upper = driver.rect("Plot of upper, 30 frames").shrink(2.0);
    let lower = driver.rect("Plot of lower, 30 frames").shrink(2.0);
    let frames_in_view = |driver: &mut Driver| {
        [lower.left_center(), lower.right_center()].map(|end| frame_under(driver, "lower", end).unwrap())
    };
    assert_eq!(frames_in_view(&mut driver), [1.0, 30.0]);
    // The water is 1.2 m by 0.9 m by 0.3 m, and frame 30 is at 29/24 s.
    assert!(driver.sees("lower at frame 30 (1.21 s): 0.32"));

    // Twice as large about frame 1, the 29 frames that follow it become 14.5.
    driver.0.hover_at(upper.left_center());
    driver.0.event(Event::Zoom(2.0));
    driver.0.run_steps(4);
    let [first, last] = frames_in_view(&mut driver);
    assert!(first == 1.0 && (15.0..=16.0).contains(&last), "{first} to {last}");
    let half = vec2(0.5 * upper.width(), 0.0);
    driver.drag_by(PointerButton::Middle, Modifiers::NONE, upper.right_center(), upper.right_center() - half);
    assert_eq!(frames_in_view(&mut driver), [8.0, 23.0]);
    driver.drag_with(Modifiers::ALT, upper.left_center(), upper.left_center() + half);
    assert_eq!(frames_in_view(&mut driver)[0], 1.0);
    assert!(driver.sees("Frame 1 "));

    driver.click_at(lower.center());
    driver.wait_to_see("Frame 8 ");
    driver.double_click(upper.center());
    assert_eq!(frames_in_view(&mut driver), [1.0, 30.0]);
}

#[test]
fn the_curve_editor_pans_without_moving_a_key_and_fits_again() {
    let (_folder, mut driver) = dry_scene();
    driver.click("camera");
    driver.click("Key field_of_view");
    driver.click("Curves");
    let keyed = driver.document().clone();
    let fitted = driver.at("Point 0 at 1");
    let shift = vec2(200.0, 40.0);
    driver.drag_with(Modifiers::ALT, fitted, fitted + shift);
    assert!(driver.at("Point 0 at 1").distance(fitted + shift) < 2.0);
    assert!(*driver.document() == keyed && driver.sees("Frame 1 "));
    driver.click("Fit");
    assert!(driver.at("Point 0 at 1").distance(fitted) < 1.0);
}
