//! The program, run as a user runs it.

use flotsam_tests::in_repository;
use serde_json::Value;

use crate::desk::Desk;
use crate::gpu_or_skip;

#[test]
fn the_state_is_the_same_on_any_threads_and_after_a_resume() {
    let desk = Desk::new();
    let bake = |options: &str| desk.ok(&format!("bake scene.ron --set flip_solver.cell=0.025 {options}"));
    let whole = bake("--frames 1..14 --threads 1 --no-cache");
    assert!(!desk.path("home").exists(), "--no-cache writes nothing");
    assert_eq!(bake("--frames 1..14 --threads 2 --no-cache")["state_hash"], whole["state_hash"]);
    assert_ne!(bake("--frames 1..6 --cache kept")["state_hash"], whole["state_hash"]);
    let resumed = bake("--frames 1..14 --cache kept");
    assert_eq!(
        (&resumed["state_hash"], &resumed["frames_simulated"], &resumed["frames_reused"]),
        (&whole["state_hash"], &8.into(), &6.into())
    );
}

#[test]
fn a_bake_is_reused_until_something_that_matters_changes() {
    let desk = Desk::new();
    let simulated = || desk.ok("bake scene.ron --cache kept")["frames_simulated"].as_u64().unwrap();
    assert_eq!([simulated(), simulated()], [8, 0]);
    desk.replace("scene.ron", "\"wedge\": (", "\"ramp\": (at: (40, 50), ");
    desk.replace("scene.ron", "wedge.body", "ramp.body");
    desk.replace("scene.ron", "(type: \"light\")", "(type: \"light\", params: {\"intensity\": 2})");
    assert_eq!(simulated(), 0);
    desk.replace("wedge.obj", "v 0 1 ", "v 0 1.1 ");
    assert_eq!(simulated(), 8);
}

#[test]
fn probes_are_written_for_exactly_the_frames_asked_for_cached_or_not() {
    let desk = Desk::new();
    desk.replace("scene.ron", "\"body_probe\": (", "\"@up, \\\"high\\\"\": (");
    let table = || {
        desk.ok("bake scene.ron --frames 7..10 --cache kept --probes out/probes.csv");
        std::fs::read_to_string(desk.path("out/probes.csv")).unwrap()
    };
    let fresh = table();
    let rows: Vec<&str> = fresh.lines().collect();
    assert_eq!((rows.len(), rows[0]), (5, r#"frame,time,"'@up, ""high""",liquid_probe"#));
    assert!(rows[1].starts_with("7,0.25,") && rows[4].starts_with("10,0.375,"), "{fresh}");
    assert_eq!(table(), fresh);
}

#[test]
fn bad_input_is_named_and_wrong_usage_is_told_apart() {
    let desk = Desk::new();
    std::fs::write(desk.path("bad.obj"), "v 0 0 0\nf 1 2 3\n").unwrap();
    let cases = [
        ("check gone.ron", 1, "gone.ron: the file does not exist"),
        ("check wedge.obj", 1, "a mesh, not a project"),
        ("bak scene.ron", 2, "no command `bak`"),
        (
            "check scene.ron --set obj_import.path=bad.obj",
            1,
            "bad.obj:2:1: node `obj_import`: a face names vertex 2",
        ),
        ("check scene.ron --set flip_solver.cel=1", 1, "Did you mean `cell`?"),
        ("bake scene.ron --set flip_solver.cell=0.0002", 1, "MB of memory"),
        (
            "bake scene.ron --set flip_solver.cell=0.02 --set inflow.velocity=(0,-9,0) --memory 17 \
             --frames 1..99",
            1,
            "frame",
        ),
        ("bake scene.ron --set gravity.acceleration=(0,-1e11,0)", 1, "node `gravity`, frame 2"),
        (
            "bake scene.ron --set wedge.motion=keyframed --set \
             transform.translate=Keys([(1,0,Step),(5,900)])",
            1,
            "node `wedge`, frame 5",
        ),
        (
            "bake scene.ron --set gravity.acceleration=(0,-sqrt(4-frame),0)",
            1,
            "node `gravity`, `acceleration`, frame 5",
        ),
        ("bake scene.ron --probes scene.ron", 1, "not overwritten"),
        ("bake scene.ron --cache wedge.obj", 1, "cannot write to the cache"),
        ("bake scene.ron --frames 0..3", 1, "starts at frame 1"),
        ("bake scene.ron --node tank", 1, "`simulate`"),
        ("bake scene.ron --trace scene.ron", 1, "not overwritten"),
        ("render scene.ron --out one.png", 1, "####"),
        ("bake scene.ron --frames 5..2", 2, "after the last"),
        ("bake", 2, "required"),
    ];
    for (line, status, expected) in cases {
        let (found, json) = desk.run(line);
        assert!(
            found == status && json["error"].as_str().is_some_and(|error| error.contains(expected)),
            "{line}: {found} {json}"
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn with_no_display_or_driver_the_program_says_what_to_install() {
    let desk = Desk::new();
    assert!(desk.run("scene.ron").1["error"].as_str().unwrap().contains("xvfb"));
    let without_driver = |line: &str| desk.command(line).env("WGPU_BACKEND", "metal").output().unwrap();
    assert!(
        String::from_utf8_lossy(&without_driver("render scene.ron --out #.png").stderr)
            .contains("mesa-vulkan-drivers")
    );
    let refusal = without_driver("bake scene.ron --device gpu");
    assert!(
        String::from_utf8_lossy(&refusal.stderr).contains("no graphics adapter")
            && refusal.status.code() == Some(1)
    );
    assert!(without_driver("bake scene.ron").status.success());
}

#[test]
fn the_examples_unpack_and_run_anywhere_and_spare_what_was_edited() {
    let desk = Desk::new();
    let written = desk.ok("examples mine")["files"].as_array().unwrap().len();
    assert_eq!(desk.ok("bake mine/duck.ron --frames 1..2 --no-cache --device cpu")["frames_simulated"], 2);
    assert_eq!(desk.ok("examples mine")["files"].as_array().unwrap().len(), written);
    desk.replace("mine/mill.ron", "gravity", "weight");
    assert!(desk.run("examples mine").1["error"].as_str().unwrap().contains("mill.ron"));
    assert!(std::fs::read_to_string(desk.path("mine/mill.ron")).unwrap().contains("weight"));
}

#[test]
fn every_shell_gets_completions_of_commands_and_flags() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let output = Desk::new().command(&format!("completions {shell}")).output().unwrap();
        let script = String::from_utf8(output.stdout).unwrap();
        assert!(
            script.contains("wedge") && script.contains("no-cache") && !script.contains('\u{fffd}'),
            "{shell}"
        );
    }
}

#[test]
fn inspect_and_plan_describe_without_simulating() {
    let desk = Desk::new();
    let mesh = desk.ok("inspect wedge.obj");
    assert_eq!(
        (&mesh["triangles"], &mesh["closed"], &mesh["warnings"]),
        (&8.into(), &true.into(), &Value::Array(Vec::new()))
    );
    for (found, expected) in [
        (&mesh["volume"], 1.0),
        (&mesh["centroid"][0], 1.0 / 3.0),
        (&mesh["principal_inertia"][0], 1.0 / 9.0),
        (&mesh["bbox_max"][2], 2.0),
    ] {
        assert!((found.as_f64().unwrap() - expected).abs() < 1e-6, "{mesh}");
    }
    desk.replace("wedge.obj", "f 4 5 6\n", "");
    assert!(desk.ok("inspect wedge.obj")["warnings"][0].as_str().unwrap().contains("winding number"));
    let plan = desk.ok("plan scene.ron");
    let stages = plan["stages"].as_array().unwrap();
    assert!(stages.iter().all(|stage| stage["device"] == "cpu" && stage["node"] != "moon"));
    assert!(stages.iter().any(|stage| stage["node"] == "flip_solver" && stage["name"] == "pressure"));
    assert!(!desk.path("home").exists());
}

#[test]
fn render_writes_a_picture_for_each_frame() {
    if gpu_or_skip("render_writes_a_picture_for_each_frame").is_none() {
        return;
    }
    let desk = Desk::new();
    desk.ok("render scene.ron --frames 7..8 --cache kept --out shots/a.###.png");
    let [seventh, eighth] =
        ["007", "008"].map(|frame| std::fs::read(desk.path(&format!("shots/a.{frame}.png"))).unwrap());
    assert_ne!(seventh, eighth);
    assert_eq!(png::Decoder::new(std::io::Cursor::new(eighth)).read_info().unwrap().info().size(), (96, 60));
}

#[test]
fn the_node_reference_is_up_to_date() {
    let printed = Desk::new().command("nodes").output().unwrap().stdout;
    let stored = std::fs::read_to_string(in_repository("docs/reference/nodes.md")).unwrap();
    assert!(
        String::from_utf8_lossy(&printed).lines().eq(stored.lines()),
        "run `cargo run -- nodes > docs/reference/nodes.md`"
    );
}
