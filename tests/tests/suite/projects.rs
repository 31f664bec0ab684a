//! Coarse, quick runs of the shipped projects.

use flotsam_graph::{Device, Document, Files, compile};
use flotsam_tests::liquids::COUPLING_METHODS;
use flotsam_tests::particles::PARTICLE_METHODS;
use flotsam_tests::validation::{DamBreak, float};
use flotsam_tests::{Run, in_repository};

use crate::desk::Desk;
use crate::meshes::{damaged, encoded};

#[test]
fn every_project_compiles_without_a_warning_and_saves_unchanged() {
    let folders = ["projects", "projects/validation", "projects/bench", "projects/study"]
        .map(|folder| std::fs::read_dir(in_repository(folder)).unwrap());
    let paths: Vec<_> = folders
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_file())
        .collect();
    assert!(paths.len() >= 13);
    for path in paths {
        let document = Document::load(&path).unwrap();
        assert_eq!(compile(&document, &flotsam_nodes::registry(), &mut Files::default()).diagnostics, []);
        assert_eq!(Run::new(path.to_str().unwrap(), &[]).unwrap().program.warnings(), []);
        assert_eq!(Document::parse(&document.to_ron(), Some(&path)).unwrap(), document);
    }
}

#[test]
fn the_box_floats_by_archimedes_or_sinks() {
    for density in [20.0, 700.0, 1200.0] {
        let run = float(Device::Cpu, density, 0.0625).unwrap();
        assert!(
            (run.height - run.expected).abs() < 0.008,
            "{} and not {} at {density}",
            run.height,
            run.expected
        );
        assert!(run.volume_drift < 0.02, "volume is off by {} at {density}", run.volume_drift);
    }
}

#[test]
fn the_dam_breaks_alike_at_every_size_and_below_ritters_speed() {
    let [small, large] = [0.05, 100.0].map(|width| DamBreak::run(Device::Cpu, width, 12.0).unwrap());
    for time in [1.0, 3.0, 5.0] {
        assert!((small.front(time) / large.front(time) - 1.0).abs() < 0.02, "at T = {time}");
    }
    // Shallow-water theory's front moves at 2 √(gH), which is 2 in these units; a real one nears that from below.
    let speed = (small.front(5.0) - small.front(3.0)) / 2.0;
    assert!((1.4..2.0).contains(&speed), "{speed}");
    assert!(small.volume_drift() < 0.02);
}

#[test]
fn the_duck_floats_upright_and_a_heavy_one_sinks() {
    let last = |density: &str| {
        let mut run =
            Run::new("projects/duck.ron", &[("density", density.into()), ("water.cell", "0.045".into())])
                .unwrap();
        run.go_to(120).unwrap();
        (
            run.probes().unwrap()["height"],
            (run.shot().unwrap().props().next().unwrap().pose.rotation * glam::Vec3::Y).y,
        )
    };
    let (height, up) = last("220");
    assert!((0.28..0.35).contains(&height) && up > 0.9, "{height} {up}");
    assert!(last("2500").0 < 0.15);
}

#[test]
fn a_project_runs_the_same_in_any_encoding_and_with_any_names() {
    let desk = Desk::new();
    let mut random = fastrand::Rng::with_seed(2);
    std::fs::create_dir(desk.path("мои 形")).unwrap();
    std::fs::copy(desk.path("wedge.obj"), desk.path("мои 形/a wedge.obj")).unwrap();
    let text = std::fs::read_to_string(desk.path("scene.ron")).unwrap();
    let hash = |bytes: &[u8]| {
        std::fs::write(desk.path("a 場面.ron"), bytes).unwrap();
        let mut run = Run::new(desk.path("a 場面.ron").to_str().unwrap(), &[]).unwrap();
        run.go_to(2).map(|()| run.records[0].1.state_hash()).unwrap()
    };
    let renamed = text
        .replace("wedge.obj", r"мои 形\\a wedge.obj")
        .replace(r#""wedge":"#, r#""وتد 15":"#)
        .replace("wedge.body", "وتد 15.body");
    let plain = hash(text.as_bytes());
    for _ in 0..24 {
        assert_eq!(hash(&encoded(&renamed, &mut random)), plain);
    }
}

#[test]
fn a_damaged_or_cut_project_runs_or_is_refused() {
    let desk = Desk::new();
    let mut random = fastrand::Rng::with_seed(7);
    for name in ["moving.gltf", "tilt.1.obj", "tilt.9.obj"] {
        std::fs::copy(in_repository("tests/data").join(name), desk.path(name)).unwrap();
    }
    let text = std::fs::read_to_string(in_repository("tests/data/every_machine.ron")).unwrap();
    let runs = |case: &usize| {
        let plain = text.replace("steps.obj\", \"size\": 0.5", "wedge.obj\"").replace("(end: 8)", "()");
        let bytes = if case.is_multiple_of(4) { encoded(&plain, &mut random) } else { plain.into_bytes() };
        std::fs::write(desk.path("scene.ron"), damaged(bytes, &mut random)).unwrap();
        Run::new(desk.path("scene.ron").to_str().unwrap(), &[])
            .and_then(|mut run| run.go_to(2).and_then(|()| run.probes()))
            .is_ok()
    };
    assert!((20..180).contains(&(0..200).filter(runs).count()));
}

/// `docs/methods/validation.md` counts on it.
#[test]
fn with_no_free_body_a_solvers_couplings_are_the_same_to_the_bit() {
    for (scene, cell) in [("dam_break", "0.1"), ("sieve", "0.06"), ("shaker", "0.06")] {
        let hash = |method: &&str| {
            let overrides = [("method", method.to_string()), ("cell", cell.into())];
            let mut run = Run::new(&format!("projects/validation/{scene}.ron"), &overrides).unwrap();
            run.go_to(4).map(|()| run.records[0].1.state_hash()).unwrap()
        };
        for methods in [&COUPLING_METHODS[..], &PARTICLE_METHODS[..3]] {
            let hashes: Vec<_> = methods.iter().map(hash).collect();
            assert!(hashes.iter().all(|hash| *hash == hashes[0]), "{scene} under {methods:?}");
        }
    }
}
