//! Coarse runs of the smoke's scenes, and how it is drawn and stirred.

use std::path::Path;

use eframe::egui::{Event, Modifiers, PointerButton, vec2};
use flotsam_graph::{Device, Document, Lane, Param};
use flotsam_tests::liquids::Trial;
use flotsam_tests::smoke::{lifetime, ring_speed, shedding};
use flotsam_tests::{Run, in_repository, resources};

use crate::editor::Driver;
use crate::gpu_or_skip;

fn open(project: &str, overrides: &[(&str, &str)]) -> Result<Run, flotsam_graph::Diagnostic> {
    let overrides: Vec<_> = overrides.iter().map(|&(target, value)| (target, value.to_owned())).collect();
    Run::new(&format!("{project}.ron"), &overrides)
}

#[test]
fn the_cavity_has_ghias_extremes() {
    for method in ["reflection", "lfm", "stable", "maccormack", "impulse"] {
        let found = Trial::FULL
            .by(method)
            .coarse(1.0 / 32.0)
            .cavity(100.0, &[(0, 0.4531), (1, 0.8047), (1, 0.2344)])
            .unwrap();
        assert!(
            found.iter().zip([-0.211, -0.245, 0.175]).all(|(a, b)| (a - b).abs() < 0.03),
            "{method}: {found:?}"
        );
    }
}

#[test]
fn the_vortex_keeps_its_energy_and_drifts_by_a_number_or_a_vector() {
    for (method, cfl) in [("reflection", 0.0), ("lfm", 0.5)] {
        let trial = Trial::FULL.by(method);
        assert!((trial.energy_kept(cfl).unwrap() - 1.0).abs() < 0.02, "{method}");
        assert!(trial.drift_error().unwrap() < 0.098, "{method}");
    }
    let [by_number, by_vector] = ["1", "(1, 0.5, 0)"].map(|drift| {
        let mut run = open("projects/validation/vortex", &[("drift", drift)]).unwrap();
        run.go_to(2).unwrap();
        run.probes().unwrap()
    });
    assert_eq!(by_number, by_vector);
}

#[test]
fn vortices_leapfrog_far_longer_on_a_flow_map() {
    let [plain, mapped] = ["maccormack", "lfm"].map(|method| {
        lifetime(&Trial::FULL.by(method).coarse(1.0 / 96.0).table("leapfrog", &[("seconds", 20.0)]).unwrap())
    });
    assert!(plain > 0.0 && mapped >= 3.0 * plain, "{plain} {mapped}");
}

#[test]
fn vortices_leapfrog_at_the_defaults() {
    let table = Trial::FULL.by("reflection").table("leapfrog", &[("seconds", 18.0)]).unwrap();
    assert!(lifetime(&table) >= 18.0, "{}", lifetime(&table));
}

#[test]
fn a_cylinder_has_its_published_drag_and_sheds_at_its_published_rate() {
    let [drag, strouhal] = shedding(&Trial::FULL.by("reflection").table("cylinder", &[]).unwrap());
    assert!((drag / 3.23 - 1.0).abs() < 0.1 && (strouhal / 0.3 - 1.0).abs() < 0.05, "{drag} {strouhal}");
}

#[test]
fn a_viscous_channel_has_the_outside_pressure_at_its_outlet_and_no_drift() {
    for method in ["reflection", "lfm"] {
        let outlet = [("method", method), ("cell", "0.01"), ("front.position", "(2.195, 0.2, 0)")];
        let table = open("projects/validation/cylinder", &outlet).unwrap().table().unwrap();
        // The limit is 5% of the mean flow's dynamic pressure.
        let pressure = table.mean_from("front", 6.0);
        assert!(pressure.abs() < 25.0, "{pressure} Pa under {method}");
    }
}

#[test]
fn a_ring_flies_through_the_open_air_at_kelvins_speed() {
    let speed =
        ring_speed(&Trial::FULL.by("reflection").coarse(0.02).table("ring", &[("seconds", 2.0)]).unwrap());
    assert!((speed / 0.568 - 1.0).abs() < 0.1, "{speed}");
}

/// The two have one key, since bakes of release 0.1.0 must play under both.
#[test]
fn a_bake_by_the_default_method_is_never_played_for_the_former_default() {
    let desk = crate::desk::Desk::new();
    std::fs::copy(in_repository("projects/bench/plume.ron"), desk.path("plume.ron")).unwrap();
    let common = "plume.ron --cache cache --frames 1..3 --set res=16";
    desk.ok(&format!("bake {common}"));
    assert_eq!(desk.ok(&format!("export {common} --out same.csv"))["frames_simulated"], 0);
    assert_eq!(
        desk.ok(&format!("export {common} --out other.csv --set gas.method=lfm"))["frames_simulated"],
        3
    );
}

#[test]
fn the_ledger_of_smoke_in_the_open_adds_up() {
    let mut run = open("projects/chimney", &[("cell", "0.08")]).unwrap();
    run.go_to(30).unwrap();
    let litres = run.probes().unwrap();
    assert!(litres["emitted"] > 100.0 && litres["faded"] > 0.05 * litres["emitted"], "{litres:?}");
    assert!(litres["lost"].abs() < 1e-3 * litres["emitted"], "{litres:?}");
}

#[test]
fn an_inflow_has_its_profile_or_says_where_that_fails() {
    let mut run =
        open("projects/validation/cylinder", &[("cell", "0.01"), ("inlet_speed.position", "(0.05, 0.1, 0)")])
            .unwrap();
    run.go_to(3).unwrap();
    let expected = 1.5 * 4.0 * 0.1 * 0.31 / (0.41 * 0.41);
    assert!((run.probes().unwrap()["inlet_speed"] / expected - 1.0).abs() < 0.05, "{:?}", run.probes());

    let profile = ("inlet.profile", r#"Expr("sqrt(0.2 - position.y)")"#);
    let error =
        open("projects/validation/cylinder", &[profile]).and_then(|mut run| run.go_to(2)).unwrap_err();
    assert!(error.to_string().contains("`profile` is not a number near"), "{error}");
}

#[test]
fn the_examples_run_without_a_warning() {
    for (project, cell, frame) in [
        ("plume", "0.04", 24),
        ("rings", "0.033", 12),
        ("pinwheel", "0.02", 36),
        ("card", "0.0125", 30),
        ("torch", "0.02", 12),
    ] {
        let mut run = open(&format!("projects/{project}"), &[("cell", cell)]).unwrap();
        run.go_to(frame).unwrap();
        assert_eq!(run.warnings, [], "{project}");
        assert_eq!(run.shot().unwrap().volumes().count(), 1, "{project}");
        let probes = run.probes().unwrap();
        assert!(probes.get("turning").is_none_or(|speed| speed.abs() > 30.0), "{probes:?}");
        // In a vacuum the card would have fallen 1.1 m.
        assert!(probes.get("height").is_none_or(|height| (0.9..1.25).contains(height)), "{probes:?}");
    }
}

#[test]
fn a_bad_setup_is_reported_before_the_bake() {
    for (project, overrides, words) in [
        ("bench/plume", &[("source.velocity", "(0, 1, 0)")][..], "into a sealed tank"),
        (
            "bench/plume",
            &[("res", "512"), ("gas.periodic", "x"), ("gas.method", "pfm")],
            "history needs about",
        ),
        ("bench/plume", &[("res", "100000")], "MB of memory"),
        ("bench/plume", &[("gravity.bypass", "true")], "neither rises nor sinks"),
        ("bench/plume", &[("gas.periodic", "w")], "is not an axis"),
        ("bench/plume", &[("vent.position", "9")], "outside the tank"),
        ("plume", &[("placed.translate", "(0, 0, 0)"), ("vent.radius", "0.02")], "starts inside `obstacle`"),
        ("validation/cavity", &[("lid.velocity", "(0, 1, 0)")], "only along itself"),
    ] {
        let said: String = match open(&format!("projects/{project}"), overrides) {
            Ok(run) => run.program.warnings().iter().map(ToString::to_string).collect(),
            Err(error) => error.to_string(),
        };
        assert!(said.contains(words), "{overrides:?}: {said}");
    }
}

#[test]
fn the_gpu_runs_the_methods_that_it_has_and_the_cpu_the_rest() {
    let Some(_) = gpu_or_skip("the_gpu_runs_the_methods_that_it_has_and_the_cpu_the_rest") else { return };
    for (method, has_kernels) in [("reflection", true), ("maccormack", true), ("pfm", false)] {
        let overrides = [("gas.method", method.to_owned()), ("res", "16".to_owned())];
        let [on_cpu, on_gpu] = [Device::Cpu, Device::Gpu].map(|device| {
            let mut run = Run::on(&resources(device), "projects/bench/plume.ron", &overrides).unwrap();
            run.go_to(25).unwrap();
            let pipeline = run.program.pipeline(None, run.runner.cache());
            let is_on_gpu = pipeline.stages.iter().any(|stage| stage.placement.lane == Lane::Gpu);
            assert_eq!(is_on_gpu, has_kernels && device == Device::Gpu);
            run.probes().unwrap()["top"]
        });
        assert!(on_cpu == on_gpu && on_cpu > 0.5, "{on_cpu} {on_gpu}");
    }
}

#[test]
fn smoke_hides_what_is_behind_it_shades_itself_and_glows() {
    let Some(mut gpu) = gpu_or_skip("smoke_hides_what_is_behind_it_shades_itself_and_glows") else { return };
    let mut pixel = |overrides: &[(&str, &str)], row: usize| {
        let mut run = open("tests/data/smoke_block", overrides).unwrap();
        run.go_to(1).unwrap();
        let pixels = gpu.picture(&run.shot().unwrap()).unwrap();
        [0, 1, 2].map(|channel| i32::from(pixels[4 * (65 * row + 32) + channel]))
    };
    let greenness = |[red, green, _]: [i32; 3]| green - red;
    let before = ("ball.position", "(0, 0.5, 0.42)");
    let behind = ("ball.position", "(0, 0.5, -0.42)");
    let clear = greenness(pixel(&[behind, ("stuff.smoke", "0")], 32));
    let [thin, thick] = ["0.03", "1"].map(|smoke| greenness(pixel(&[behind, ("stuff.smoke", smoke)], 32)));
    assert!(clear > thin + 10 && thin > thick + 10 && thick.abs() < 10, "{clear} {thin} {thick}");
    assert!(greenness(pixel(&[before], 32)) > clear - 25, "a body in front must hide the smoke");

    let [top, bottom] = [20, 44].map(|row| pixel(&[behind, ("stuff.smoke", "0.3")], row)[1]);
    assert!(top > bottom + 15, "{top} {bottom}");
    let [dull, bright] =
        ["700", "1800"].map(|heat| pixel(&[behind, ("stuff.heat", heat), ("stuff.colour", "0")], 32));
    assert!(dull[0] > dull[1] + 15 && bright[1] > dull[1] + 50, "{dull:?} {bright:?}");
}

fn energy_at(project: &Path, frame: i32) -> f64 {
    let mut run = Run::new(project.to_str().unwrap(), &[]).unwrap();
    run.go_to(frame).unwrap();
    run.probes().unwrap()["energy"]
}

#[test]
fn a_drag_in_the_viewport_stirs_and_is_saved_for_a_bake_to_repeat() {
    let folder = tempfile::tempdir().unwrap();
    let project = folder.path().join("still.ron");
    std::fs::copy(in_repository("tests/data/smoke_block.ron"), &project).unwrap();
    assert_eq!(energy_at(&project, 20), 0.0);
    let mut driver = Driver::open(Some(&project), folder.path(), false);
    driver.wait_to_see("energy ");
    driver.click("Stir");
    driver.wait_to_see("stir.force output");

    let keys = |document: &Document| match &document.nodes()["stir"].params["position"] {
        Param::Keys(keys) => keys.clone(),
        other => panic!("{other:?}"),
    };
    let middle = driver.rect("Scene").center();
    let button = |pos, pressed| Event::PointerButton {
        pos,
        button: PointerButton::Primary,
        pressed,
        modifiers: Modifiers::NONE,
    };
    driver.0.event(Event::PointerMoved(middle));
    driver.0.event(button(middle, true));
    for step in 1..=6 {
        let count = keys(driver.document()).len();
        driver.0.event(Event::PointerMoved(middle + vec2(10.0 * step as f32, 0.0)));
        driver.wait("another key", |driver| keys(driver.document()).len() > count);
    }
    driver.0.event(button(middle + vec2(60.0, 0.0), false));
    driver.0.run_steps(4);
    driver.press(Modifiers::COMMAND, eframe::egui::Key::S);
    driver.wait("the save", |_| std::fs::read_to_string(&project).unwrap().contains("stroke"));

    let recorded = keys(&Document::load(&project).unwrap());
    assert!(recorded.len() >= 7 && recorded == keys(driver.document()));
    assert!(energy_at(&project, recorded[recorded.len() - 1].frame as i32) > 0.0);
}
