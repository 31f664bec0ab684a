//! What the plan and the trace show.

use flotsam_tests::in_repository;
use serde_json::Value;

use crate::desk::Desk;
use crate::gpu_or_skip;

fn items<'a>(json: &'a Value, list: &str) -> impl Iterator<Item = &'a Value> {
    json[list].as_array().unwrap().iter()
}

#[test]
fn the_plan_has_lanes_reasons_transfers_and_measured_times() {
    let Some(_) = gpu_or_skip("the_plan_has_lanes_reasons_transfers_and_measured_times") else { return };
    let desk = Desk::new();
    let plan = desk.ok("plan scene.ron --device gpu --measure --frames 1..3");
    let stage = |name: &str| {
        items(&plan, "stages").find(|stage| stage["name"] == name).unwrap_or_else(|| panic!("{name}"))
    };
    let on_gpu = [
        "particles to grid",
        "cut cells",
        "level set",
        "pressure",
        "volume correction",
        "emission",
        "binning",
        "mesh",
    ];
    for (names, device) in [(&on_gpu[..], "gpu"), (&["rigid bodies", "write cache", "liquid_probe"], "cpu")] {
        for stage in names.iter().map(|name| stage(name)) {
            assert!(stage["device"] == device && stage["seconds"].as_f64().unwrap() > 0.0, "{stage}");
        }
    }
    assert_eq!(stage("rigid bodies")["reason"], "it has no GPU kernel");
    let crossing = |phase: &str| {
        let named = |transfer: &Value| {
            format!("{} to {}", transfer["buffer"].as_str().unwrap(), transfer["to"].as_str().unwrap())
        };
        items(&plan, "transfers").filter(|transfer| transfer["phase"] == phase).map(named).collect::<Vec<_>>()
    };
    assert_eq!(
        crossing("step"),
        [
            "bodies to gpu",
            "cells to cpu",
            "separable to gpu",
            "mobilities to gpu",
            "impulses to cpu",
            "margins to gpu",
            "statistics to cpu"
        ]
        .map(|end| format!("flip_solver.{end}"))
    );
    assert_eq!(crossing("frame"), ["flip_solver.bodies to gpu", "flip_solver.frame to cpu"]);
    assert!(!desk.path("home/flotsam").exists(), "measuring leaves nothing in the cache");

    let project = r#"(version: 1, nodes: {
        "box": (type: "box"),
        "fill": (type: "fill", inputs: {"shape": "box.shape"}),
        "water": (type: "sph_solver", params: {"spacing": 0.1}, inputs: {"tank": "tank.tank", "emitters": "fill.emitter"}),
        "tank": (type: "tank"),
        "simulate": (type: "simulate", inputs: {"fluids": "water.fluid"}),
    })"#;
    std::fs::write(desk.path("sph.ron"), project).unwrap();
    let particles = desk.ok("plan sph.ron --device gpu");
    let is_repeated = |transfer: &&Value| transfer["per_iteration"] == true;
    let repeated: Vec<_> =
        items(&particles, "transfers").filter(is_repeated).map(|transfer| &transfer["buffer"]).collect();
    assert_eq!(repeated, ["water.residuals"; 2]);

    let mixed = desk.ok("plan scene.ron --set liquid_surface.device=gpu");
    assert_eq!(items(&mixed, "stages").filter(|stage| stage["device"] == "gpu").count(), 1);
    assert_eq!(
        (&mixed["transfers"][0]["buffer"], &mixed["transfers"][0]["to"]),
        (&"flip_solver.frame".into(), &"gpu".into())
    );
}

#[test]
fn the_trace_shows_meshing_and_writing_during_the_next_frames_step() {
    let desk = Desk::new();
    let project = in_repository("projects/bench/dam_flip.ron");
    std::fs::copy(project, desk.path("dam.ron")).unwrap();
    desk.ok("bake dam.ron --device cpu --frames 1..20 --mesh --cache kept --trace out/trace.json");
    let trace: Value = serde_json::from_slice(&std::fs::read(desk.path("out/trace.json")).unwrap()).unwrap();
    let spans: Vec<&Value> = items(&trace, "traceEvents").filter(|event| event["ph"] == "X").collect();
    let ends = |span: &Value| {
        (span["ts"].as_u64().unwrap(), span["ts"].as_u64().unwrap() + span["dur"].as_u64().unwrap())
    };
    let overlap = |a: &Value, b: &Value| ends(a).0 < ends(b).1 && ends(b).0 < ends(a).1;
    for name in ["mesh", "write cache"] {
        let named: Vec<_> = spans.iter().filter(|span| span["name"] == name).collect();
        let is_next_step = |span: &Value, other: &Value| {
            other["name"] == "step" && other["args"]["frame"] == span["args"]["frame"].as_i64().unwrap() + 1
        };
        assert_eq!(named.len(), 20);
        assert!(
            named
                .iter()
                .any(|span| spans.iter().any(|other| is_next_step(span, other) && overlap(span, other))),
            "{name}"
        );
    }
    // Perfetto drops spans of one thread that overlap without nesting.
    for (index, span) in spans.iter().enumerate() {
        let crosses = |later: &&Value| {
            later["tid"] == span["tid"]
                && overlap(span, later)
                && ends(later).1 > ends(span).1
                && ends(later).0 > ends(span).0
        };
        assert!(!spans[index..].iter().any(crosses), "{span}");
    }
}
