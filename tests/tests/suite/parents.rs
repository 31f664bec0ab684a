//! The `parent` input: what bodies carry, and what that does to them.

mod emitters;
mod pictures;
mod tanks;

use flotsam_graph::{Device, Diagnostic, Document};
use flotsam_tests::{Run, Table, resources};

use crate::desk::Desk;

/// The type and the parameters of each liquid solver, at one resolution.
const FLIP: &str = r#"type: "flip_solver", params: {"cell": 0.03}"#;
const SPH: &str = r#"type: "sph_solver", params: {"spacing": 0.02}"#;
const MPH: &str = r#"type: "mph_solver", params: {"spacing": 0.02}"#;
const SMOKE: &str = r#"type: "smoke_solver", params: {"cell": 0.04}"#;

/// A project of half a second, in which `simulate` steps the cube `body` of 4 kg, and whatever `wires` names.
fn project(wires: &str, nodes: &str) -> String {
    format!(
        r#"(version: 1, timeline: (end: Expr("1 + fps / 2"), fps: Expr("fps")), controls: {{"fps": 24}}, nodes: {{
        "box": (type: "box", params: {{"position": (0, 1, 0)}}),
        "body": (type: "rigid_body", inputs: {{"shape": "box.shape"}}),
        "gravity": (type: "gravity", params: {{"acceleration": 0}}),
        "simulate": (type: "simulate", inputs: {{"bodies": ["body.body"], "forces": ["gravity.force"], {wires}}}),
        {}{}{}
        {nodes}
    }})"#,
        body_probe("x", "position", "x"),
        body_probe("y", "position", "y"),
        body_probe("speed", "velocity", "x"),
    )
}

fn body_probe(name: &str, quantity: &str, axis: &str) -> String {
    probe(
        name,
        "body_probe",
        &format!(r#""quantity": "{quantity}", "axis": "{axis}""#),
        r#""body": "body.body""#,
    )
}

fn probe(name: &str, type_id: &str, params: &str, wires: &str) -> String {
    format!(
        r#""{name}": (type: "{type_id}", params: {{{params}}}, inputs: {{"frames": "simulate.frames", {wires}}}),"#
    )
}

fn start_on(device: Device, text: &str, overrides: &[(&str, &str)]) -> Result<Run, Diagnostic> {
    let overrides: Vec<_> = overrides.iter().map(|&(target, value)| (target, value.to_owned())).collect();
    Run::of(&resources(device), Document::parse(text, None).unwrap(), &overrides)
}

fn start(text: &str, overrides: &[(&str, &str)]) -> Run {
    start_on(Device::Cpu, text, overrides).unwrap()
}

fn table(text: &str, overrides: &[(&str, &str)]) -> Table {
    start(text, overrides).table().unwrap()
}

/// The node that is blamed before any frame is simulated, and the message.
fn refusal(text: &str, overrides: &[(&str, &str)]) -> (String, String) {
    let error = start_on(Device::Cpu, text, overrides).err().expect("it must be refused");
    (error.node().unwrap().to_owned(), error.message().to_owned())
}

#[track_caller]
fn assert_near(value: f64, expected: f64, tolerance: f64, what: &str) {
    assert!((value - expected).abs() <= tolerance, "{what}: {value}, and not {expected} ± {tolerance}");
}

fn assert_resumes_on_any_threads(text: &str, options: &str) {
    let desk = Desk::new();
    std::fs::write(desk.path("scene.ron"), text).unwrap();
    let bake = |more: &str| desk.ok(&format!("bake scene.ron {options} {more}"));
    let whole = bake("--frames 1..9 --no-cache --threads 2");
    for stop in [2, 5] {
        bake(&format!("--frames 1..{stop} --cache kept{stop}"));
        let resumed = bake(&format!("--frames 1..9 --cache kept{stop} --threads 1"));
        assert_eq!(
            (&resumed["state_hash"], &resumed["frames_simulated"]),
            (&whole["state_hash"], &(9 - stop).into())
        );
    }
}

#[test]
fn every_emitter_drain_force_change_camera_and_light_has_the_one_parent_input() {
    let registry = flotsam_nodes::registry();
    let carried = ["emitter", "force", "change", "tank", "camera", "light"];
    for descriptor in registry.iter().filter(|descriptor| descriptor.id != "gravity") {
        let has_place = carried.iter().any(|port| descriptor.find_output(port).is_some())
            || ["point_probe", "smoke_probe", "region_probe"].contains(&descriptor.id);
        let parent = descriptor.inputs.iter().find(|input| input.name == "parent");
        assert_eq!(parent.is_some(), has_place, "{}", descriptor.id);
        assert!(parent.is_none_or(|parent| !parent.required && !parent.many));
    }
}

/// The weightless `mote` feels a force that `body` carries past it, just as it feels one that is keyed along that path.
#[test]
fn a_carried_force_acts_as_a_keyed_one_and_spares_its_parent() {
    let forces = [
        ("attractor", "centre", "mask"),
        ("vortex", "centre", "mask"),
        ("stroke", "position", "mask"),
        ("wind", "", "mask"),
        ("drag", "", "mask"),
    ];
    for (type_id, place, mask) in forces {
        let scene = |parent: &str| {
            let nodes = format!(
                r#""zone": (type: "sphere", params: {{"position": (0, 1, 0.2), "radius": 0.3}}),
                "field": (type: "{type_id}", inputs: {{"{mask}": "zone.shape", {parent}}}),
                "dot": (type: "sphere", params: {{"position": (0.5, 1.02, 0.3), "radius": 0.02}}),
                "mote": (type: "rigid_body", params: {{"velocity": (0, 0.02, 0)}}, inputs: {{"shape": "dot.shape"}}),
                "mote_speed": (type: "body_probe", params: {{"quantity": "speed"}}, inputs: {{"frames": "simulate.frames", "body": "mote.body"}}),"#
            );
            project("", &nodes)
                .replace(r#"["gravity.force"]"#, r#"["field.force"]"#)
                .replace(r#"["body.body"]"#, r#"["body.body", "mote.body"]"#)
        };
        let target = format!("field.{place}");
        let settings = |path: &'static str| {
            let mut settings = vec![("body.velocity", "(2, 0, 0)"), ("zone.position", path)];
            settings.extend((!place.is_empty()).then_some((&*target, path)));
            settings.extend((type_id == "stroke").then_some(("field.radius", "0.2")));
            settings
        };
        let carried = table(&scene(r#""parent": "body.body""#), &settings("(0, 1, 0.2)"));
        let keyed = table(&scene(""), &settings(r#"Expr("(2 * time, 1, 0.2)")"#));
        let change = keyed.last("mote_speed") - 0.02;
        assert!(change.abs() > 1e-3, "{type_id} must act");
        assert_near(carried.last("mote_speed") - 0.02, change, 0.03 * change.abs(), type_id);
        assert_eq!(carried.last("speed"), 2.0, "{type_id}");
    }
}

#[test]
fn a_carried_region_freezes_what_it_passes_through() {
    let nodes = format!(
        r#""pool": (type: "box", params: {{"position": (0.5, 0.6, 0), "size": 0.12}}),
        "fill": (type: "fill", inputs: {{"shape": "pool.shape"}}),
        "zone": (type: "sphere", params: {{"position": (0, 0.6, 0), "radius": 0.15}}),
        "frost": (type: "freeze", inputs: {{"region": "zone.shape", "parent": "body.body"}}),
        "fluid": ({SPH}, inputs: {{"emitters": "fill.emitter", "changes": "frost.change"}}),
        {}{}"#,
        probe("frozen", "balance_probe", r#""quantity": "frozen_mass""#, ""),
        probe("passing", "region_probe", "", r#""shape": "zone.shape", "parent": "body.body""#),
    );
    let table = table(&project(r#""fluids": "fluid.fluid""#, &nodes), &[("body.velocity", "(2, 0, 0)")]);
    assert_eq!([table.at("frozen", 0.1), table.at("passing", 0.0), table.last("passing")], [0.0; 3]);
    assert_near(table.last("frozen"), 1.728, 0.01, "frozen");
    assert_near(table.at("passing", 0.25), 1.728e-3, 1e-5, "in the carried probe");
}
