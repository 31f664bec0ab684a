//! Carried tanks.

use flotsam_graph::Device;

use super::*;
use crate::gpu_or_skip;

/// The body carries a tank on its top, which holds 18 L up to 0.15 m.
fn tanker(solver: &str, more: &str) -> String {
    let nodes = format!(
        r#""tank": (type: "tank", params: {{"size": (0.4, 0.36, 0.3), "position": (0, 1.1, 0)}}, inputs: {{"parent": "body.body"}}),
        "fill": (type: "fill_level", params: {{"level": 1.25}}),
        "fluid": ({solver}, inputs: {{"tank": "tank.tank", "emitters": "fill.emitter"}}),
        {}{}{}{more}"#,
        probe("momentum", "balance_probe", r#""quantity": "momentum", "axis": "x""#, ""),
        probe("centre", "liquid_probe", r#""quantity": "centre", "axis": "x""#, ""),
        probe("volume", "liquid_probe", "", ""),
    );
    project(r#""fluids": "fluid.fluid""#, &nodes)
}

const EARTH: (&str, &str) = ("gravity.acceleration", "(0, -9.81, 0)");

fn on_a_slider(text: &str) -> String {
    let rail = r#""rail": (type: "slider", params: {"anchor": (0, 1, 0), "axis": (1, 0, 0)}, inputs: {"second": "body.body"}),
        "load": (type: "joint_probe", params: {"quantity": "force"}, inputs: {"frames": "simulate.frames", "joint": "rail.joint"}), "fill":"#;
    text.replace(r#""fluids""#, r#""joints": "rail.joint", "fluids""#).replace(r#""fill":"#, rail)
}

#[test]
fn a_parent_bears_the_weight_of_its_liquid_and_shares_its_momentum() {
    for solver in [FLIP, SPH, MPH] {
        let table = table(
            &on_a_slider(&tanker(solver, "")),
            &[EARTH, ("body.velocity", "(1, 0, 0)"), ("body.mass", "18")],
        );
        assert_near(table.mean_from("load", 0.1), 9.81 * 36.0, 0.05 * 9.81 * 36.0, solver);
        assert_near(table.last("speed"), 1.0, 0.03, solver);
        assert_near(table.last("centre"), table.last("x"), 0.01, solver);
        assert!(table.drift("volume", 0.018) < 0.06, "{solver}: {:?}", table.series("volume"));
    }
    let overrides = [EARTH, ("fill.velocity", "(0.5, 0, 0)"), ("body.mass", "18")];
    let sloshing = table(&on_a_slider(&tanker(FLIP, "")), &overrides);
    assert!(
        sloshing.most("speed") > 0.25 && sloshing.drift("momentum", 9.0) < 0.05,
        "{:?}",
        sloshing.series("momentum")
    );
}

/// Under an acceleration `a` the surface leans by `a / g`, which moves the centre back by `a L² / 12 g h`.
#[test]
fn liquid_leans_in_a_tank_that_speeds_up() {
    let keyed = [EARTH, ("body.motion", "keyframed"), ("box.position", r#"Expr("(time * time, 1, 0)")"#)];
    let lean = -2.0 * 0.4 * 0.4 / (12.0 * 9.81 * 0.15);
    let text = tanker(FLIP, "").replace("1 + fps / 2", "1 + round(1.58 * fps)");
    let mut devices = vec![Device::Cpu];
    devices.extend(gpu_or_skip("parents::liquid_leans_in_a_tank_that_speeds_up").map(|_| Device::Gpu));
    for device in devices {
        let table = start_on(device, &text, &keyed).unwrap().table().unwrap();
        // The mean is over two periods of its sloshing.
        assert_near(
            table.mean_from("centre", 0.0) - table.mean_from("x", 0.0),
            lean,
            -0.2 * lean,
            "the lean",
        );
        assert!(table.drift("volume", 0.018) < 0.05);
    }
}

#[test]
fn a_tank_that_is_turned_over_pours_out_of_an_open_top_alone() {
    let turned = r#""turned": (type: "transform", params: {"rotate": Expr("(0, 0, 180 * smoothstep(0, 0.3, time))")}, inputs: {"shape": "box.shape"}),"#;
    let escaped = probe("escaped", "ledger_probe", r#""entry": "escaped""#, "");
    for solver in [FLIP, SPH] {
        let text = tanker(solver, &format!("{turned}{escaped}"))
            .replace(r#""rigid_body", inputs: {"shape": "box"#, r#""rigid_body", inputs: {"shape": "turned"#)
            .replace("1 + fps / 2", "1 + fps");
        let low = [
            EARTH,
            ("body.motion", "keyframed"),
            ("box.position", "0"),
            ("tank.position", "(0, 0.1, 0)"),
            ("fill.level", "0.25"),
        ];
        assert_eq!(table(&text, &low).last("escaped"), 0.0, "{solver}");
        assert!(
            table(&text, &[&low[..], &[("tank.open", "+y")]].concat()).last("escaped") > 16.0,
            "{solver}"
        );
    }
}

#[test]
fn a_stone_rests_in_a_tank_that_its_parent_holds() {
    let stone = r#""pebble": (type: "box", params: {"position": (0, 1.2, 0), "size": 0.1}),
        "stone": (type: "rigid_body", params: {"density": 3000}, inputs: {"shape": "pebble.shape"}),
        "height": (type: "body_probe", inputs: {"frames": "simulate.frames", "body": "stone.body"}),"#;
    for solver in [FLIP, SPH] {
        let text =
            on_a_slider(&tanker(solver, stone)).replace(r#"["body.body"]"#, r#"["body.body", "stone.body"]"#);
        let vessel = [("box.size", "(0.44, 0.4, 0.34)"), ("box.position", "(0, 1.28, 0)")];
        for parent in [&[][..], &vessel] {
            let table = table(&text, &[parent, &[EARTH, ("body.mass", "18")]].concat());
            assert_near(table.last("height"), 1.15, 0.01, solver);
        }
    }
}

#[test]
fn a_closed_tank_takes_its_smoke_along_and_an_open_one_leaves_it_behind() {
    let moving = [("body.motion", "keyframed"), ("box.position", r#"Expr("(2 * time * time, 1, 0)")"#)];
    let closed = table(&tanker(SMOKE, ""), &moving);
    assert_near(closed.last("centre"), 0.5, 0.03, "in a closed tank");
    assert!(closed.drift("volume", closed.at("volume", 0.0)) < 0.15, "{:?}", closed.series("volume"));

    let puff = r#""puff": (type: "sphere", params: {"position": (0, 1.5, 0), "radius": 0.1}),"#;
    let text = tanker(SMOKE, puff)
        .replace(r#""fill_level", params: {"level": 1.25}"#, r#""fill", inputs: {"shape": "puff.shape"}"#);
    let window = [
        ("tank.open", r#""sides -y +y""#),
        ("tank.size", "(0.8, 0.6, 0.4)"),
        ("tank.position", "(0, 1.2, 0)"),
    ];
    let open = table(&text, &[&moving[..], &window].concat());
    assert_near(open.at("centre", 0.33), 0.0, 0.005, "in an open tank");
    assert_near(open.at("volume", 0.33), open.at("volume", 0.0), 1e-5, "while it is in the window");
    assert!(open.last("volume") < 0.05 * open.at("volume", 0.0));
}

#[test]
fn a_carried_tank_resumes_bit_for_bit_on_any_threads() {
    for solver in [FLIP, SPH, SMOKE] {
        assert_resumes_on_any_threads(&tanker(solver, ""), "--set body.velocity=0.7 --set body.spin=30");
    }
}

#[test]
fn a_tank_that_cannot_be_carried_is_refused_with_the_reason() {
    let off = r#""off": (type: "coupling", params: {"direction": "off"}, inputs: {"bodies": "body.body"}),"#;
    let uncoupled = tanker(FLIP, off).replace(r#""fluids""#, r#""couplings": "off.coupling", "fluids""#);
    assert!(refusal(&uncoupled, &[]).1.contains("through the walls"));
    assert!(refusal(&tanker(SMOKE, ""), &[("fluid.periodic", "x")]).1.contains("carried"));
    let other = r#""other": (type: "rigid_body", inputs: {"shape": "box.shape"}),"#;
    let outside = tanker(SPH, other).replace(r#""parent": "body"#, r#""parent": "other"#);
    assert_eq!(refusal(&outside, &[]), ("tank".into(), "`other` is not wired into `simulate`".into()));
}
