//! The open water's validation scenes, and what is said about bad ones.

use flotsam_tests::Run;

#[test]
fn four_times_the_rms_is_the_wave_height() {
    for height in [0.02, 2.0, 14.0] {
        let table = Run::new(
            "projects/validation/ocean.ron",
            &[("wave_height", height.to_string()), ("fps", "1".into())],
        )
        .unwrap()
        .table()
        .unwrap();
        assert!(table.drift("rms", height / 4.0) < 0.05, "{height}: {:?}", table.series("rms"));
    }
}

#[test]
fn the_raft_floats_by_archimedes_at_any_frame_rate() {
    for (density, fps) in [(100.0, "2"), (800.0, "30")] {
        let overrides = [("density", density.to_string()), ("fps", fps.into()), ("cell", "0.06".into())];
        let draft = 0.1
            - Run::new("projects/validation/raft.ron", &overrides).unwrap().table().unwrap().last("height");
        assert!((draft / (2e-4 * density) - 1.0).abs() < 0.02, "{draft} at {density}");
    }
}

#[test]
fn impossible_waves_and_patches_are_named() {
    let said = |project: &str, target: &str, value: &str| match Run::new(
        &format!("projects/validation/{project}.ron"),
        &[(target, value.into())],
    ) {
        Ok(run) => run.program.warnings().iter().map(ToString::to_string).collect(),
        Err(error) => error.to_string(),
    };
    for (project, target, value, words) in [
        ("ocean", "spectrum.resolution", "100", ["spectrum", "128"]),
        ("ocean", "spectrum.wind", "2", ["spectrum", "would break"]),
        ("ocean", "spectrum.size", "20", ["spectrum", "do not fit"]),
        ("ocean", "gravity.acceleration", "(3, -9, 0)", ["sea", "stays level"]),
        ("raft", "cell", "0.0001", ["ripples", "8192"]),
        ("raft", "cell", "3", ["ripples", "2 × 2"]),
    ] {
        let said: String = said(project, target, value);
        assert!(words.iter().all(|word| said.contains(word)), "{target}={value}: {said}");
    }
}

#[test]
fn the_moored_boat_stays_upright_and_near_its_post() {
    let mut run =
        Run::new("projects/bridge.ron", &[("ripples.cell", "0.1".into()), ("simulate.pre_roll", "0".into())])
            .unwrap();
    run.go_to(48).unwrap();
    let shot = run.shot().unwrap();
    let boat = &shot.ocean().unwrap().hulls[0].prop;
    assert!(
        (boat.pose.rotation * glam::Vec3::Y).y > 0.98
            && boat.pivot.distance(glam::vec3(-0.66, 0.0, 3.2)) < 2.5,
        "{:?}",
        boat.pose
    );
    assert_eq!(run.warnings, []);
}
