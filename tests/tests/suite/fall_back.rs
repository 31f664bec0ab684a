//! An output never has frames from two runs.

use crate::desk::Desk;
use crate::safety::contents;
use crate::takes::{files, warnings};

/// The tank is wide enough for `auto` to choose the GPU. From frame 4 on, the liquid grows fast.
const POUR: &str = r#"(version: 1, timeline: (end: 6), nodes: {
    "tank": (type: "tank", params: {"size": (9, 3, 9)}),
    "pool": (type: "box", params: {"size": 0.4, "position": (0, 0.3, 0)}),
    "fill": (type: "fill", inputs: {"shape": "pool.shape"}),
    "spout": (type: "box", params: {"size": (3, 0.4, 3), "position": (0, 1.5, 0)}),
    "inflow": (type: "inflow", params: {"open": Expr("frame >= 4")}, inputs: {"shape": "spout.shape"}),
    "water": (type: "flip_solver", params: {"cell": 0.08}, inputs: {"tank": "tank.tank", "emitters": ["fill.emitter", "inflow.emitter"]}),
    "gravity": (type: "gravity"),
    "simulate": (type: "simulate", inputs: {"fluids": "water.fluid", "forces": "gravity.force"}),
    "volume": (type: "liquid_probe", inputs: {"frames": "simulate.frames"}),
    "points": (type: "liquid_particles", inputs: {"frames": "simulate.frames"}),
    "render": (type: "render", inputs: {"frames": "simulate.frames", "surfaces": "points.surface"}),
})"#;

/// Another maker has baked six frames, and this one the first three.
fn with_two_bakes() -> Desk {
    let desk = Desk::with_falling_cube("");
    desk.ok("bake shot/p.ron --cache c");
    let maker = files(&desk.path("c"), "frame")[0].parent().unwrap().to_owned();
    std::fs::rename(&maker, maker.with_file_name("another")).unwrap();
    desk.ok("bake shot/p.ron --cache c --frames 1..3");
    desk
}

#[test]
fn a_shot_is_exported_from_the_one_maker_that_has_all_its_frames() {
    let desk = with_two_bakes();
    assert_eq!(warnings(&desk.ok("export shot/p.ron --cache c --frames 1..3 --out p.csv")), "");
    // Reading one of this maker's would now be noticed.
    let ours = files(&desk.path("c"), "frame")
        .into_iter()
        .filter(|file| !file.with_file_name("").ends_with("another"));
    for file in ours {
        std::fs::write(file, "").unwrap();
    }
    let exported = desk.ok("export shot/p.ron --cache c --out p.csv");
    assert!(exported["frames_simulated"] == 0 && !warnings(&exported).contains("corrupt"), "{exported}");
}

#[test]
fn a_pack_has_the_frames_of_one_maker() {
    let desk = with_two_bakes();
    desk.ok("pack shot/p.ron --cache c --bake");
    desk.ok("check shot/p.zip --cache opened");
    let frames = files(&desk.path("opened"), "frame");
    assert!(frames.len() == 6 && frames.iter().all(|file| file.with_file_name("").ends_with("another")));
}

#[test]
fn when_the_gpu_runs_out_of_memory_an_export_is_made_again_from_the_cpu_s_frames() {
    let Some(_) = crate::gpu_or_skip("the test of an export that outlives its GPU") else { return };
    let desk = Desk::new();
    desk.write("pour.ron", POUR);
    let export = |name: &str, options: &str| {
        let mut command = desk.command(&format!("export pour.ron --no-cache --out {name} {options}"));
        let output = command.env("FLOTSAM_TRUST_SOFTWARE_GPU", "untested").output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(output.status.success(), "{said}");
        said
    };
    for name in ["s.usda", "s.#.ply", "s.csv"] {
        let said = export(&format!("fell_back/{name}"), "--gpu-memory 8");
        assert!(said.contains("frame 5: ") && said.contains("Going on with the CPU"), "{said}");
        export(&format!("cpu/{name}"), "--device cpu");
    }
    let [fell_back, cpu] =
        ["fell_back", "cpu"].map(|folder| Vec::from_iter(contents(&desk.path(folder)).into_values()));
    assert!(fell_back == cpu);
}
