//! Coarse runs of the scenes that SPH and MPH take part in.

use flotsam_graph::{Device, Lane};
use flotsam_tests::liquids::Trial;
use flotsam_tests::particles::PARTICLE_METHODS;
use flotsam_tests::validation::{DamBreak, incline};
use flotsam_tests::{Run, resources};

use crate::gpu_or_skip;

#[test]
fn waves_dams_and_cups_behave_as_on_the_grid() {
    let on_grid = DamBreak::run(Device::Cpu, 0.5, 10.0).unwrap();
    for method in [PARTICLE_METHODS[0], PARTICLE_METHODS[3]] {
        let trial = Trial::FULL.by(method);
        let period = trial.coarse(0.015).slosh_error([1.0, 0.3], 24.0, 1.0).unwrap();
        assert!(period.abs() < 0.03, "{method}: {period}");
        let dam = DamBreak::by(trial, 0.5, 10.0).unwrap();
        assert!(
            (dam.front(4.0) / on_grid.front(4.0) - 1.0).abs() < 0.06 && dam.volume_drift() < 0.02,
            "{method}"
        );
        assert_eq!(
            trial.coarse(0.011).table("cup", &[("wall", 0.0)]).unwrap().most("leaked"),
            0.0,
            "{method}"
        );
    }
}

#[test]
fn monolithic_friction_holds_the_slab_and_lets_it_slide() {
    let [creep, error] = incline("sph_monolithic", 0.5).unwrap();
    assert!(creep < 1e-3 && error < 0.05, "{creep} {error}");
}

#[test]
fn interlinked_coupling_is_stable_at_a_step_that_is_far_too_long_for_partitioned() {
    let trial = Trial::FULL.coarse(0.0375);
    assert!(trial.by("sph").is_stable(300.0, 0.032));
    assert!(!trial.by("sph_partitioned").is_stable(300.0, 0.004));
}

#[test]
fn the_examples_run_without_a_warning() {
    for (project, spacing, frame, probe, least) in [
        ("mill_sph", 0.04, 112, "speed", 30.0),
        ("ice", 0.04, 36, "frozen", 2.0),
        ("washout", 0.04, 24, "carried", 0.2),
        ("oil", 0.016, 24, "volume", 0.0064),
    ] {
        let mut run =
            Run::new(&format!("projects/{project}.ron"), &[("spacing", spacing.to_string())]).unwrap();
        run.go_to(frame).unwrap();
        assert_eq!(run.warnings, [], "{project}");
        assert!(
            run.probes().unwrap()[probe].abs() > least && run.shot().is_ok(),
            "{project}: {:?}",
            run.probes()
        );
    }
}

#[test]
fn a_bad_setup_is_reported_before_the_bake() {
    let said = |scene: &str, overrides: &[(&str, &str)]| {
        let overrides: Vec<_> = overrides.iter().map(|&(target, value)| (target, value.to_owned())).collect();
        match Run::new(&format!("projects/{scene}.ron"), &overrides) {
            Ok(run) => run.program.warnings().iter().map(ToString::to_string).collect(),
            Err(error) => error.to_string(),
        }
    };
    for (scene, overrides, words) in [
        ("validation/float", &[("method", "sph_partitioned"), ("density", "50")][..], "Use `interlinked`"),
        ("validation/piston", &[("method", "sph_partitioned")], "on trapped liquid"),
        ("validation/float", &[("method", "sph"), ("block.size", "0.045")], "as small as a particle"),
        ("validation/float", &[("method", "sph"), ("cell", "0.0001")], "MB of memory"),
        ("oil", &[("spout.diameter", "0.01")], "a `spacing` of"),
        ("ice", &[("tank.bypass", "true")], "the solver has no tank"),
        ("ice", &[("freeze.by", "region"), ("melt.by", "region")], "no effect while nothing freezes"),
    ] {
        assert!(said(scene, overrides).contains(words), "{overrides:?}: {}", said(scene, overrides));
    }
}

#[test]
fn a_liquid_that_is_crushed_says_so() {
    let overrides = [
        ("method", "sph"),
        ("cell", "0.05"),
        ("sph.max_substeps", "40"),
        ("piston.motion", "keyframed"),
        ("lid.position", r#"Expr("(0, 0.35 - time, 0)")"#),
    ];
    let overrides = overrides.map(|(target, value)| (target, value.to_owned()));
    let mut run = Run::new("projects/validation/piston.ron", &overrides).unwrap();
    run.go_to(1).unwrap();
    assert_eq!(run.warnings, []);
    let said = match run.go_to(2) {
        Ok(()) => run.warnings.iter().map(ToString::to_string).collect(),
        Err(error) => error.to_string(),
    };
    assert!(said.contains("trapped") || said.contains("crushing"), "{said}");
}

#[test]
fn the_gpu_floats_the_box_on_particles() {
    let Some(_) = gpu_or_skip("the_gpu_floats_the_box_on_particles") else { return };
    let overrides = [("method", "sph"), ("cell", "0.1")].map(|(target, value)| (target, value.to_owned()));
    let [on_cpu, on_gpu] = [Device::Cpu, Device::Gpu].map(|device| {
        let mut run = Run::on(&resources(device), "projects/validation/float.ron", &overrides).unwrap();
        run.go_to(12).unwrap();
        let pipeline = run.program.pipeline(None, run.runner.cache());
        let is_on_gpu = pipeline.stages.iter().any(|stage| stage.placement.lane == Lane::Gpu);
        assert_eq!(is_on_gpu, device == Device::Gpu);
        run.probes().unwrap()["height"]
    });
    assert!((on_cpu - on_gpu).abs() < 0.003 && on_gpu > 0.33, "{on_cpu} {on_gpu}");
}
