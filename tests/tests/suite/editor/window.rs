//! Panels, the start screen, keymaps, what is remembered, and a GPU that fails.

use std::path::{Path, PathBuf};

use eframe::egui::{Key, Modifiers, vec2};
use egui_kittest::Harness;
use flotsam_app::{Editor, Settings};
use flotsam_graph::Device;

use super::{Driver, dry_scene, rewrite, small_project};
use crate::gpu_or_skip;

#[test]
fn panels_dock_and_are_remembered_with_the_theme_the_keymap_and_recent_files() {
    let (folder, mut driver) = dry_scene();
    driver.drag(driver.at("Ledger"), driver.rect("Scene").left_center() + vec2(40.0, 0.0));
    driver.right_click(driver.at("Pipeline"));
    driver.click("Close");
    for command in ["light theme", "houdini keymap"] {
        driver.run_command(command);
    }
    let ledger = driver.rect("Ledger");
    let scene = driver.rect("Scene");
    assert!(ledger.right() < scene.left() && driver.sees("litres of a liquid"));
    drop(driver);

    let mut driver = Driver::open(None, folder.path(), false);
    assert_eq!(driver.rect("Scene").x_range(), scene.x_range());
    // The harness picks a theme of its own, so look at the light one's style.
    assert!(
        !driver.sees("Pipeline")
            && driver.0.ctx.style_of(eframe::egui::Theme::Light).spacing.interact_size.y == 21.0
    );
    driver.run_command("examples and recent");
    driver.click("bench.ron");
    driver.click("ball");
    driver.press_over("ball", Modifiers::SHIFT, Key::C);
    assert!(driver.has("group"));
    driver.undo();
    driver.run_command("show the pipeline");
    driver.wait_to_see("Each substep");
    driver.run_command("examples and recent");
    driver.click("Example bucket");
    driver.wait("the example and its meshes", |driver| {
        driver.sees("particles") && driver.sees("Nothing is wrong")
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
    let mut driver = Driver::open(Some(&project), folder.path(), false);
    driver.wait_to_see("particles");
    driver.click("First frame");
    driver.click("Bake");
    driver.click("Plots");
    driver.wait_to_see("Plot of space, 30 frames");
    driver.click_at(driver.rect("Plot of space, 30 frames").right_center() - vec2(9.0, 0.0));
    driver.wait_to_see("Frame 30 ");
    driver.click("Ledger");
    // 1.2 m by 0.9 m, and 0.3 m deep.
    driver.wait_to_see("324.0 L");
}

#[test]
fn a_problem_leads_to_its_frame_its_node_and_its_place() {
    let (_folder, mut driver) = dry_scene();
    driver.add_node(driver.at("plate") + vec2(0.0, 80.0), "attractor");
    driver.wire("attractor.force", "simulate.forces");
    driver.type_into("centre x", "30");
    driver.type_into("radius value", "=10.5 - frame");
    driver.press_over("attractor", Modifiers::COMMAND, Key::G);
    driver.wait_to_see("frame 11");
    driver.click_at(driver.rect("Problems (1)").center_bottom() + vec2(0.0, 16.0));
    driver.wait_to_see("Frame 10 ");
    assert!(
        driver.sees("attractor.force output") && driver.at("Move freely").distance(driver.at("Scene")) < 2.0
    );
}

/// Large enough for `auto` to choose the GPU, since its inflow could fill a wide tank.
fn wide_tank(folder: &Path) -> PathBuf {
    let nodes = r#"
        "tank": (type: "tank", params: {"size": (9, 3, 9)}),
        "cylinder": (type: "cylinder", params: {"position": (0, 0.5, 0), "radius": 0.1, "height": 0.1}),
        "inflow": (type: "inflow", inputs: {"shape": "cylinder.shape"}),
        "water": (type: "flip_solver", params: {"cell": 0.06},
            inputs: {"tank": "tank.tank", "emitters": "inflow.emitter"}),
        "gravity": (type: "gravity"),
        "simulate": (type: "simulate", inputs: {"fluids": "water.fluid", "forces": "gravity.force"}),
        "space": (type: "liquid_probe", inputs: {"frames": "simulate.frames"}),
    "#;
    std::fs::write(folder.join("wide.ron"), format!("(version: 1, timeline: (end: 20), nodes: {{{nodes}}})"))
        .unwrap();
    folder.join("wide.ron")
}

fn software_gpu_settings(folder: &Path, device: Device) -> Settings {
    let mut settings = Settings { cache_folder: Some(folder.join("cache")), device, ..Settings::default() };
    settings.gpu_trust.trusts_software = true;
    settings
}

/// A window with a device of its own.
fn window_for(editor: impl FnOnce(&eframe::CreationContext) -> Editor) -> (Driver, wgpu::Device) {
    let mut device = None;
    let builder = Harness::builder().with_size([1000.0, 700.0]).with_step_dt(1.0 / 60.0).wgpu();
    let harness = builder.build_eframe(|creation| {
        device = creation.wgpu_render_state.as_ref().map(|state| state.device.clone());
        editor(creation)
    });
    (Driver(harness), device.unwrap())
}

#[test]
fn after_a_lost_device_the_work_is_kept_and_the_simulation_goes_on() {
    let Some(_) = gpu_or_skip("after_a_lost_device_the_work_is_kept") else { return };
    for device in [Device::Auto, Device::Gpu] {
        let folder = tempfile::tempdir().unwrap();
        let project = wide_tank(folder.path());
        let settings = software_gpu_settings(folder.path(), device);
        let (mut driver, lost) =
            window_for(|creation| Editor::new(creation, Some(&project), settings).unwrap());
        driver.wait_to_see("particles");
        driver.click("First frame");
        driver.add_node(driver.at("gravity") + vec2(0.0, 60.0), "attractor");
        driver.click("Plots");
        // The engine keeps 12 frames ahead of the playhead.
        driver.wait_to_see("Plot of space, 13 frames");
        lost.destroy();

        let mut editor = driver.0.into_state();
        let (mut driver, _) = window_for(|creation| {
            editor.move_to(creation);
            editor
        });
        driver.wait_to_see("The GPU was lost, so the window was opened again");
        driver.click("Last frame");
        driver.wait_to_see("Plot of space, 20 frames");
        driver.wait_to_see("Frame 20 ");
        assert!(driver.has("attractor") && driver.reading("space = ").unwrap() > 0.0);
        driver.undo();
        assert!(!driver.has("attractor"));
        driver.run_command("show the problems");
        assert_eq!(driver.sees("Going on with the CPU"), device == Device::Auto);
        assert!(!driver.sees("Finished frames are kept"));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_editor_says_that_the_gpu_failed_its_trial() {
    let Some(_) = gpu_or_skip("the_editor_says_that_the_gpu_failed_its_trial") else { return };
    let folder = tempfile::tempdir().unwrap();
    let project = wide_tank(folder.path());
    let mut settings = software_gpu_settings(folder.path(), Device::Auto);
    // It ends without a word, as a driver that crashes does.
    settings.gpu_trust.program = Some("false".into());
    let (mut driver, _) = window_for(|creation| Editor::new(creation, Some(&project), settings).unwrap());
    driver.wait_to_see("failed its self-test");
    driver.wait_to_see("particles");
}
