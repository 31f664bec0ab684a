//! Carried emitters and drains, and their recoil.

use flotsam_graph::Device;
use flotsam_tests::{Run, Table};

use super::*;
use crate::gpu_or_skip;

/// Each gives 6 L/s at about 1.2 m/s along −X, from behind the body.
const NOZZLE: &str = r#"type: "nozzle", params: {"position": (-0.2, 1, 0), "direction": (-1, 0, 0), "diameter": 0.08, "flow": 6}, inputs: {"#;
const INFLOW: &str =
    r#"type: "inflow", params: {"velocity": (-1.2, 0, 0)}, inputs: {"shape": "vent.shape", "#;
const NOZZLE_SPEED: f64 = 6e-3 / (std::f64::consts::PI * 0.04 * 0.04);

/// The body carries the `jet` of a `fluid`, in a large tank.
fn jet(solver: &str, emitter: &str) -> String {
    let nodes = format!(
        r#""tank": (type: "tank", params: {{"size": (4, 2, 2), "open": "sides +y -y"}}),
        "vent": (type: "box", params: {{"position": (-0.2, 1, 0), "size": (0.06, 0.06, 0.08)}}),
        "jet": ({emitter} "parent": "body.body"}}),
        "fluid": ({solver}, inputs: {{"tank": "tank.tank", "emitters": "jet.emitter"}}),
        {}{}{}{}{}"#,
        probe("momentum", "balance_probe", r#""quantity": "momentum", "axis": "x""#, ""),
        probe("turning", "balance_probe", r#""quantity": "angular_momentum", "axis": "z""#, ""),
        probe("mass", "balance_probe", "", ""),
        probe("centre", "liquid_probe", r#""quantity": "centre", "axis": "x""#, ""),
        body_probe("spin", "spin", "z"),
    );
    project(r#""fluids": "fluid.fluid""#, &nodes)
}

/// Tsiolkovsky: a body of 4 kg that gives off 2 kg at `u` gains `u ln(6 / 4)`.
fn assert_is_a_rocket(table: &Table, exhaust_speed: f64, start_speed: f64, what: &str) {
    let gain = exhaust_speed * 1.5f64.ln();
    assert_near(table.last("speed") - start_speed, gain, 0.03 * gain, what);
    assert!(table.drift("mass", 6.0) < 0.002, "{what}: {:?}", table.series("mass"));
    for (_, momentum) in table.series("momentum") {
        assert_near(momentum, 6.0 * start_speed, 0.02 * 4.0 * gain, what);
    }
}

#[test]
fn a_jet_with_a_supply_obeys_the_rocket_equation_and_keeps_momentum() {
    for solver in [FLIP, SPH, MPH] {
        for (emitter, speed) in [(NOZZLE, NOZZLE_SPEED), (INFLOW, 1.2)] {
            let table = table(&jet(solver, emitter), &[("jet.supply", "2")]);
            assert_is_a_rocket(&table, speed, 0.0, &format!("{solver} {emitter}"));
        }
    }
    for fps in ["4", "120"] {
        let overrides = [("jet.supply", "2"), ("fps", fps), ("body.velocity", "(-1.5, 0, 0)")];
        assert_is_a_rocket(&table(&jet(FLIP, NOZZLE), &overrides), NOZZLE_SPEED, -1.5, fps);
    }
    for method in ["xpbd", "penalty"] {
        let text = jet(FLIP, NOZZLE)
            .replace(r#""fluids""#, r#""world": "rigid.world", "fluids""#)
            .replace(r#""vent":"#, r#""rigid": (type: "rigid_world"), "vent":"#);
        assert_is_a_rocket(
            &table(&text, &[("jet.supply", "2"), ("rigid.method", method)]),
            NOZZLE_SPEED,
            0.0,
            method,
        );
    }
}

#[test]
fn a_jet_is_a_rocket_on_the_gpu_too() {
    let Some(_) = gpu_or_skip("parents::a_jet_is_a_rocket_on_the_gpu_too") else { return };
    for (solver, emitter, speed) in [(FLIP, INFLOW, 1.2), (SPH, NOZZLE, NOZZLE_SPEED)] {
        let mut run = start_on(Device::Gpu, &jet(solver, emitter), &[("jet.supply", "2")]).unwrap();
        assert_eq!(run.program.warnings(), []);
        assert_is_a_rocket(&run.table().unwrap(), speed, 0.0, solver);
    }
}

#[test]
fn a_nozzle_that_is_flush_with_its_parent_does_not_suck_on_it() {
    let gain = 0.5 * 6.0 * NOZZLE_SPEED / 4.0;
    let flush = table(&jet(FLIP, NOZZLE), &[("jet.position", "(-0.1, 1, 0)"), ("fluid.cell", "0.02")]);
    assert_near(flush.last("speed"), gain, 0.1 * gain, "speed");
}

#[test]
fn an_endless_jet_has_the_thrust_of_its_flow_times_its_speed() {
    let gain = 0.5 * 6.0 * NOZZLE_SPEED / 4.0;
    let scene = jet(FLIP, NOZZLE);
    assert_near(table(&scene, &[]).last("speed"), gain, 0.01 * gain, "liquid");
    assert_eq!(table(&scene, &[("jet.recoil", "false")]).last("speed"), 0.0);
    let dense =
        [("fluid.density", "1000"), ("tank.size", "(1.6, 0.6, 0.6)"), ("tank.position", "(0, 0.7, 0)")];
    let unseen = jet(SMOKE, NOZZLE).replace(r#""fluids""#, r#""couplings": "unseen.coupling", "fluids""#).replace(
        r#""vent":"#,
        r#""unseen": (type: "coupling", params: {"direction": "off"}, inputs: {"bodies": "body.body"}), "vent":"#,
    );
    assert_near(table(&unseen, &dense).last("speed"), gain, 0.01 * gain, "gas");
}

#[test]
fn a_jet_off_the_centre_turns_its_parent_and_keeps_angular_momentum() {
    let table = table(&jet(FLIP, NOZZLE), &[("jet.position", "(-0.2, 1.02, 0)"), ("jet.supply", "0.5")]);
    // About the body's centre at the start, which is 1 m up.
    let of_body = 4.0 * 0.2 * 0.2 / 6.0 * table.last("spin").to_radians();
    assert!(of_body < -0.5 * 0.5 * NOZZLE_SPEED * 0.02, "{of_body}");
    assert_near(table.last("turning") + table.last("momentum"), 0.0, 0.1 * of_body.abs(), "angular momentum");
}

#[test]
fn liquid_inherits_the_spin_of_the_parent() {
    // The mouth is 0.2 m from the axis, and has turned by only 2° when its supply runs out.
    let overrides = [
        ("body.spin", "(0, 0, 360)"),
        ("body.velocity", "(0, 0, 0)"),
        ("jet.position", "(0, 1.2, 0)"),
        ("jet.direction", "(0, 1, 0)"),
        ("jet.supply", "0.03"),
        ("jet.recoil", "false"),
    ];
    for (inherit, expected) in [("1", -0.2 * std::f64::consts::TAU), ("0", 0.0)] {
        let table = table(&jet(FLIP, NOZZLE), &[&overrides[..], &[("jet.inherit", inherit)]].concat());
        assert_near((table.at("centre", 0.25) - table.at("centre", 0.125)) / 0.125, expected, 0.1, inherit);
    }
}

/// A vent over the body gives off still smoke, and a carried probe stays in it.
fn smoke_trail() -> String {
    let vent = r#"type: "inflow", params: {"velocity": 0, "inherit": 0}, inputs: {"shape": "vent.shape", "#;
    let at_vent = probe(
        "at_vent",
        "smoke_probe",
        r#""quantity": "smoke", "position": (0, 1.3, 0)"#,
        r#""parent": "body.body""#,
    );
    jet(SMOKE, vent)
        .replace(r#"(-0.2, 1, 0), "size": (0.06, 0.06, 0.08)"#, r#"(0, 1.3, 0), "size": 0.14"#)
        .replace(r#""size": (4, 2, 2)"#, r#""size": (2, 1.6, 0.5), "position": (0.5, 0, 0)"#)
        .replace(r#""vent":"#, &format!(r#"{at_vent} "vent":"#))
}

#[test]
fn smoke_lies_along_the_path_of_any_parent() {
    let cases: [&[(&str, &str)]; 5] = [
        &[("body.velocity", "(2, 0, 0)")],
        &[("body.velocity", "(2, 0, 0)"), ("fps", "2")],
        &[("gravity.acceleration", "(0, -6, 0)"), ("body.velocity", "(1, 0, 0)"), ("fps", "2")],
        &[("body.motion", "keyframed"), ("box.position", r#"Expr("(2 * time, 1, 0)")"#)],
        &[("body.motion", "static")],
    ];
    for overrides in cases {
        let table = table(&smoke_trail(), overrides);
        assert_near(table.last("centre"), 0.5 * table.last("x"), 0.1, &format!("{overrides:?}"));
        assert!(table.last("at_vent") > 0.8, "{overrides:?}");
    }
    let rolled = table(&smoke_trail(), &[("body.velocity", "(1, 0, 0)"), ("simulate.pre_roll", "0.5")]);
    assert_near(rolled.at("centre", 0.0), 0.25, 0.08, "after a pre-roll");
    assert!(rolled.at("at_vent", 0.0) > 0.8);
    let spun = table(&smoke_trail(), &[("body.spin", "(0, 0, -360)")]);
    assert!(spun.last("centre") > 0.1 && spun.last("at_vent") > 0.8, "{}", spun.last("centre"));
}

#[test]
fn children_wait_for_a_parent_that_is_born_later() {
    let text = smoke_trail()
        .replace(r#"{"shape": "box.shape"}"#, r#"{"shape": "later.shape"}"#)
        .replace(r#""vent":"#, r#""later": (type: "emit", params: {"count": 1, "start": 0.25}, inputs: {"shape": "box.shape", "region": "spot.shape"}),
            "spot": (type: "box", params: {"position": (0, 1, 0), "size": 0.001}), "vent":"#);
    let table = table(&text, &[]);
    assert!(table.at("centre", 0.1).is_nan() && table.at("at_vent", 0.1).is_nan());
    assert!(table.last("at_vent") > 0.8);
}

#[test]
fn a_fill_starts_with_its_parents_velocity_and_a_drain_sweeps_along() {
    let filled = jet(FLIP, r#"type: "fill", inputs: {"shape": "vent.shape", "#);
    let cases: [&[(&str, &str)]; 3] = [
        &[("body.velocity", "(1, 0, 0)")],
        &[("body.motion", "keyframed"), ("box.position", r#"Expr("(time, 1, 0)")"#)],
        &[("body.spin", "(0, 0, -114.6)")],
    ];
    for overrides in cases {
        let table = table(&filled, &[overrides, &[("vent.position", "(0, 1.5, 0)")]].concat());
        assert_near(table.last("centre"), 0.5, 0.02, &format!("{overrides:?}"));
    }
    let drained = jet(FLIP, r#"type: "drain", inputs: {"shape": "vent.shape", "#)
        .replace(r#""emitters": "jet.emitter""#, r#""emitters": ["jet.emitter", "fill.emitter"]"#)
        .replace(
            r#""vent":"#,
            r#""rod": (type: "box", params: {"position": (0.8, 1.5, 0), "size": (1, 0.06, 0.06)}),
            "fill": (type: "fill", inputs: {"shape": "rod.shape"}), "vent":"#,
        );
    let overrides = [
        ("body.velocity", "(3, 0, 0)"),
        ("vent.position", "(0, 1.5, 0)"),
        ("vent.size", "0.15"),
        ("fps", "4"),
    ];
    let table = table(&drained, &overrides);
    assert!(table.at("mass", 0.0) > 7.0);
    assert_near(table.last("mass"), 4.0, 1e-4, "what the drain left");
}

#[test]
fn the_keys_of_the_parents_own_shape_count_once() {
    let text = jet(
        FLIP,
        r#"type: "mesh_emitter", params: {"inherit": 0, "speed": 0.1, "flow": 2}, inputs: {"shape": "box.shape", "#,
    );
    let keyed = [("body.motion", "keyframed"), ("box.position", r#"Expr("(0.4 * time, 1, 0)")"#)];
    let table = table(&text, &keyed);
    assert_near(table.last("centre"), table.last("x"), 0.1, "the liquid around the body");
}

#[test]
fn a_missing_parent_is_warned_of_and_one_outside_the_simulation_is_named() {
    let shared = jet(FLIP, r#"type: "mesh_emitter", inputs: {"shape": "box.shape", "#);
    assert_eq!(start(&shared, &[]).program.warnings(), []);
    let run = start(&shared.replace(r#""parent": "body.body""#, ""), &[]);
    let [warning] = run.program.warnings() else { panic!("{:?}", run.program.warnings()) };
    assert!(
        warning.node() == Some("jet") && warning.message().contains("`body` but has no parent"),
        "{warning}"
    );

    let stranger = r#""other": (type: "rigid_body", inputs: {"shape": "box.shape"}), "vent":"#;
    let text = smoke_trail().replace(r#""vent":"#, stranger);
    for (node, wires) in
        [("jet", r#""vent.shape",  "parent": "body"#), ("at_vent", r#""simulate.frames", "parent": "body"#)]
    {
        assert!(text.contains(wires), "{wires}");
        let text = text.replace(wires, &wires.replace("\"body", "\"other"));
        assert_eq!(refusal(&text, &[]), (node.into(), "`other` is not wired into `simulate`".into()));
    }
}

#[test]
fn a_rocket_resumes_bit_for_bit_on_any_threads() {
    for solver in [FLIP, SPH] {
        assert_resumes_on_any_threads(&jet(solver, NOZZLE), "--set jet.supply=1.5 --set body.spin=40");
    }
}

#[test]
fn the_water_rocket_keeps_its_momentum_with_its_jets() {
    let mut run = Run::new("projects/rocket.ron", &[("cell", "0.012".into())]).unwrap();
    let table = run.table().unwrap();
    let of_rocket = 0.25 * table.last("rocket_speed");
    assert!(of_rocket > 1.0, "{of_rocket}");
    for (time, total) in table.series("total_momentum") {
        assert_near(total, 0.0, 0.02 * of_rocket, &format!("at {time} s"));
    }
}
