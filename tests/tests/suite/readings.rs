//! What probes read over a frame's substeps, and what becomes of a frame that cannot be trusted.

use flotsam_tests::Table;

use crate::desk::Desk;
use crate::machines::scene;

/// A dam of 0.3 m breaks, and strikes a fixed post.
const DAM: &str = r#""tank": (type: "tank", params: {"size": (1.2, 0.6, 0.24)}),
    "column": (type: "box", params: {"size": (0.4, 0.3, 0.24), "position": (-0.4, 0.15, 0)}),
    "fill": (type: "fill", inputs: {"shape": "column.shape"}),
    "water": (type: "flip_solver", params: {"cell": 0.03}, inputs: {"tank": "tank.tank", "emitters": "fill.emitter"}),
    "bar": (type: "box", params: {"size": (0.12, 0.6, 0.12), "position": (0.3, 0.25, 0)}),
    "post": (type: "rigid_body", params: {"motion": "static"}, inputs: {"shape": "bar.shape"}),
    "simulate": (type: "simulate", inputs: {"bodies": "post.body", "fluids": "water.fluid", "forces": "gravity.force"}),"#;

fn point_probe(name: &str, params: &str) -> String {
    format!(
        r#""{name}": (type: "point_probe", params: {{{params}}}, inputs: {{"frames": "simulate.frames"}}),"#
    )
}

/// The first second, at so many frames.
fn dam(fps: u32) -> Table {
    let mut nodes = DAM.to_owned();
    for reading in ["mean", "peak", "impulse"] {
        nodes += &format!(
            r#""{reading}": (type: "body_probe", params: {{"quantity": "fluid_force", "axis": "x", "reading": "{reading}"}},
                inputs: {{"frames": "simulate.frames", "body": "post.body"}}),"#
        );
        let params =
            format!(r#""quantity": "pressure", "position": (0.22, 0.03, 0), "reading": "{reading}""#);
        nodes += &point_probe(&format!("{reading}_pressure"), &params);
    }
    nodes += &point_probe("gauge", r#""position": (-0.45, 0, 0), "wave_gauge": true"#);
    let timeline = [("timeline.fps", fps.to_string()), ("timeline.end", (fps + 1).to_string())];
    scene(&nodes, &timeline).unwrap().table().unwrap()
}

#[test]
fn the_impulse_and_the_peak_of_a_blow_do_not_depend_on_the_frame_rate() {
    let [coarse, fine] = [2, 10].map(dam);
    let total = |table: &Table, probe: &str| {
        table.series(probe).iter().map(|(_, value)| value).filter(|value| value.is_finite()).sum::<f64>()
    };
    for probe in ["impulse", "impulse_pressure"] {
        let ratio = total(&coarse, probe) / total(&fine, probe);
        assert!((ratio - 1.0).abs() < 0.15, "{probe}: {ratio}");
    }
    assert!((total(&coarse, "mean") * 0.5 / total(&coarse, "impulse") - 1.0).abs() < 1e-4);
    // A pressure has no value at the start, so there is nothing to interpolate from.
    let first_half = |probe| coarse.series(probe).into_iter().find(|(time, _)| *time == 0.5).unwrap().1;
    for [peak, mean] in [["peak", "mean"], ["peak_pressure", "mean_pressure"]] {
        assert!(first_half(peak) > 2.0 * first_half(mean), "{peak}");
        assert!(coarse.most(peak) > 0.6 * fine.most(peak), "{peak}");
    }
    assert!((fine.at("gauge", 0.0) - 0.3).abs() < 0.01);
}

#[test]
fn a_wave_gauge_reads_a_pool_under_a_falling_blob_and_a_probe_outside_the_tank_is_warned_of() {
    let blob = r#""drop": (type: "box", params: {"size": (0.2, 0.012, 0.2), "position": (-0.4, 0.5, 0)}),
        "spray": (type: "fill", inputs: {"shape": "drop.shape"}),"#;
    let nodes = DAM
        .replace(r#""emitters": "fill.emitter""#, r#""emitters": ["fill.emitter", "spray.emitter"]"#)
        + blob
        + &point_probe("gauge", r#""position": (-0.4, 0, 0), "wave_gauge": true"#)
        + &point_probe("stray", r#""position": (2, 0, 0)"#);
    let mut run = scene(&nodes, &[]).unwrap();
    assert!(run.program.warnings().iter().any(|warning| warning.node() == Some("stray")));
    run.go_to(1).unwrap();
    assert!((run.probes().unwrap()["gauge"] - 0.3).abs() < 0.005);
}

#[test]
fn a_run_that_the_guard_stops_fails_with_its_place_and_caches_no_frame_past_it() {
    let desk = Desk::new();
    let text = format!(r#"(version: 1, nodes: {{"gravity": (type: "gravity"), {DAM}}})"#);
    std::fs::write(desk.path("dam.ron"), text).unwrap();
    let bake = "bake dam.ron --cache kept --device cpu --set water.max_substeps=2 --set water.cfl=0.5";
    let (status, first) = desk.run(bake);
    let said = first["error"].to_string();
    assert!(status == 1 && said.contains("frame ") && said.contains("fastest at ("), "{said}");
    // A frame that had been cached would let the second run get further.
    assert_eq!(desk.run(bake), (1, first));
}
