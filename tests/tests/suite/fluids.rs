//! Several fluids in one simulation.

use flotsam_graph::{Device, Document};
use flotsam_tests::{Run, Table, in_repository, resources};

use crate::desk::Desk;

const FLIP: &str = r#"(type: "flip_solver", inputs: {"tank": "tank.tank", "emitters": "fill.emitter"})"#;
const SPH: &str = r#"(type: "sph_solver", params: {"spacing": 0.045}, inputs: {"tank": "tank.tank", "emitters": "fill.emitter"})"#;
const SEA: &str = r#"(type: "open_water", params: {"level": 0.3})"#;
const VOLUME_PROBE: &str =
    r#""volume": (type: "liquid_probe", inputs: {"frames": "simulate.frames", "fluid": "water.fluid"}),"#;

/// A block that floats in water under a puff of warm smoke, with some of its text replaced.
fn two_fluids(edits: &[(&str, &str)]) -> String {
    let mut text = std::fs::read_to_string(in_repository("tests/data/two_fluids.ron")).unwrap();
    for (from, to) in edits {
        assert!(text.contains(from), "{from}");
        text = text.replace(from, to);
    }
    text
}

fn start(device: Device, text: &str, overrides: &[(&str, &str)]) -> Result<Run, flotsam_graph::Diagnostic> {
    let overrides: Vec<_> = overrides.iter().map(|&(target, value)| (target, value.to_owned())).collect();
    Run::of(&resources(device), Document::parse(text, None).unwrap(), &overrides)
}

fn table(text: &str, overrides: &[(&str, &str)]) -> Table {
    start(Device::Cpu, text, overrides).unwrap().table().unwrap()
}

fn assert_keeps_its_smoke_above_water(table: &Table) {
    let kept = table.drift("amount", table.at("amount", 0.0));
    assert!(kept < 0.01, "the smoke is off by {kept}");
    assert!(table.most("lowest") < 1e-3, "smoke got under water");
}

#[test]
fn a_block_floats_at_its_draft_under_smoke_that_is_kept_above_water() {
    for density in [150.0, 700.0] {
        let overrides = [("density", &*density.to_string()), ("water.cell", "0.045"), ("air.cell", "0.06")];
        let table = table(&two_fluids(&[]), &overrides);
        let draft = 0.15 * density / 1000.0;
        let expected = 0.3 + draft * 0.36 * 0.36 / 0.81 - draft + 0.075;
        assert!(
            (table.mean_from("y", 3.0) - expected).abs() < 0.008,
            "{} at {density}",
            table.mean_from("y", 3.0)
        );
        assert!((table.last("volume") / table.at("volume", 0.0) - 1.0).abs() < 0.02);
        assert_keeps_its_smoke_above_water(&table);
    }
}

/// Archimedes: the block sinks to `(ρ − ρ_gas) / (ρ_water − ρ_gas)` of its height, and one denser than water sinks.
#[test]
fn a_dense_gas_buoys_only_what_is_out_of_the_water_and_weighs_only_where_it_is() {
    let weighed =
        r#""gas": (type: "balance_probe", inputs: {"frames": "simulate.frames", "fluid": "air.fluid"}),"#;
    let text = two_fluids(&[(VOLUME_PROBE, weighed), ("end: 121", "end: 73")]);
    let in_dense_gas = |density: &str| {
        let coarse = [("water.cell", "0.045"), ("air.cell", "0.06"), ("air.method", "stable")];
        table(&text, &[&coarse[..], &[("density", density), ("air.density", "300")]].concat())
    };
    let floating = in_dense_gas("650");
    let draft = 0.15 * (650.0 - 300.0) / (1000.0 - 300.0);
    let expected = 0.3 + draft * 0.36 * 0.36 / 0.81 - draft + 0.075;
    assert!((floating.mean_from("y", 2.0) - expected).abs() < 0.012, "{}", floating.mean_from("y", 2.0));
    let block = 0.36 * 0.36 * 0.15;
    let gas = floating.last("gas") - 650.0 * block;
    assert!((gas / (300.0 * (0.81 * 0.6 - block)) - 1.0).abs() < 0.05, "{gas} kg");
    assert!(in_dense_gas("1200").last("y") < 0.1);
}

/// The smoke is heavy, so it would sink to the floor without the water.
#[test]
fn every_liquid_holds_up_heavy_smoke() {
    let heavy = [("air.cell", "0.06"), ("air.weight", "0.5"), ("warm.heat", "0")];
    for solver in [FLIP, SPH, SEA] {
        let text = two_fluids(&[(FLIP, solver), (VOLUME_PROBE, ""), ("end: 121", "end: 25")]);
        assert_keeps_its_smoke_above_water(&table(&text, &heavy));
    }
    let alone =
        [(VOLUME_PROBE, ""), ("[\"water.fluid\", \"air.fluid\"]", "\"air.fluid\""), ("end: 121", "end: 25")];
    assert!(table(&two_fluids(&alone), &heavy).most("lowest") > 0.05);
}

/// Both trap pockets of air, which must not be driven out through slivers of cells.
#[test]
fn a_sinking_block_and_a_dam_break_raise_no_gale() {
    let column = r#"(type: "fill", inputs: {"shape": "column.shape"}),
        "column": (type: "box", params: {"size": (0.25, 0.8, 0.9), "position": (-0.325, 0.4, 0)})"#;
    let dam = (r#"(type: "fill_level", params: {"level": 0.3})"#, column);
    for (edits, density) in [(&[][..], "3000"), (&[dam], "400")] {
        let text = two_fluids(edits).replace("end: 121", "end: 25");
        let overrides = [
            ("density", density),
            ("water.cell", "0.045"),
            ("air.cell", "0.05"),
            ("amount.quantity", "top_speed"),
        ];
        let mut run = start(Device::Cpu, &text, &overrides).unwrap();
        let fastest = run.table().unwrap().most("amount");
        // Ritter's front, 2√(g × depth), is 5.6 m/s.
        assert!(fastest < 3.0 * 5.6 && run.warnings.is_empty(), "{fastest} m/s: {:?}", run.warnings);
    }
}

#[test]
fn rising_water_drives_as_much_air_out_of_the_top() {
    let text = r#"(version: 1, timeline: (end: 49), nodes: {
        "tank": (type: "tank", params: {"size": (0.4, 1, 0.4), "open": "+y"}),
        "fill": (type: "fill_level", params: {"level": 0.3}),
        "lifting": (type: "box", params: {"size": (0.5, 0.4, 0.5), "position": Expr("(0, 0.1 * time - 0.1, 0)")}),
        "piston": (type: "rigid_body", params: {"motion": "keyframed"}, inputs: {"shape": "lifting.shape"}),
        "water": (type: "flip_solver", params: {"cell": 0.04}, inputs: {"tank": "tank.tank", "emitters": "fill.emitter"}),
        "air": (type: "smoke_solver", params: {"cell": 0.05, "tracers": 1}, inputs: {"tank": "tank.tank"}),
        "unseen": (type: "coupling", params: {"direction": "off"}, inputs: {"fluid": "air.fluid", "bodies": "piston.body"}),
        "gravity": (type: "gravity"),
        "simulate": (
            type: "simulate",
            inputs: {"fluids": ["air.fluid", "water.fluid"], "couplings": "unseen.coupling", "forces": "gravity.force"},
        ),
        "outflow": (
            type: "point_probe",
            params: {"quantity": "flow", "position": (0, 0.8, 0), "normal": (0, 1, 0)},
            inputs: {"frames": "simulate.frames", "fluid": "air.fluid"},
        ),
    })"#;
    let litres_a_second = 1e3 * 0.4 * 0.4 * 0.1;
    let outflow = table(text, &[]).mean_from("outflow", 0.5);
    assert!((outflow / litres_a_second - 1.0).abs() < 0.05, "{outflow} L/s, and not {litres_a_second}");
}

#[test]
fn the_air_drives_the_sailing_boat_and_the_water_bears_it() {
    let sail = |(name, value): (&str, &str)| {
        let mut run =
            Run::new("projects/sailing.ron", &[("cell", "0.05".into()), (name, value.into())]).unwrap();
        let frames = (1..=49).map(|frame| run.go_to(frame).and_then(|()| run.probes()).unwrap());
        Table(frames.collect())
    };
    let [breeze, calm, moored] = [("wind", "3"), ("wind", "0"), ("hull.motion", "static")].map(sail);
    let weight =
        9.81 * (4.0 + 400.0 * std::f64::consts::PI * 0.008 * 0.008 * 0.76 + 100.0 * 0.004 * 0.46 * 0.5);
    assert!((breeze.mean_from("lift", 1.0) / weight - 1.0).abs() < 0.05, "{}", breeze.mean_from("lift", 1.0));
    // A fixed square plate has a drag coefficient of 1.17 in open air (Hoerner 1965). This one blocks a fifth of its channel.
    let coefficient = moored.mean_from("drive", 1.0) / (0.5 * 1.2 * 3.0 * 3.0 * 0.46 * 0.5);
    assert!((1.0..2.5).contains(&coefficient), "{coefficient}");
    // The water holds it back, so it gains less than the sail's impulse.
    let unresisted = 2.0 * breeze.mean_from("drive", 0.0) * 9.81 / weight;
    assert!((0.2 * unresisted..unresisted).contains(&breeze.last("speed")), "{}", breeze.last("speed"));
    assert!(calm.last("speed").abs() < 0.1 * breeze.last("speed"), "{}", calm.last("speed"));
}

#[test]
fn two_fluids_are_bit_identical_across_threads_and_resumes() {
    for solver in [FLIP, SPH, SEA] {
        let desk = Desk::new();
        std::fs::write(desk.path("two.ron"), two_fluids(&[(FLIP, solver), (VOLUME_PROBE, "")])).unwrap();
        let bake =
            |options: &str| desk.ok(&format!("bake two.ron --device cpu --set air.cell=0.06 {options}"));
        let whole = bake("--frames 1..9 --no-cache --threads 1");
        assert_eq!(bake("--frames 1..9 --no-cache --threads 3")["state_hash"], whole["state_hash"]);
        assert_ne!(bake("--frames 1..4 --threads 2")["state_hash"], whole["state_hash"]);
        let resumed = bake("--frames 1..9 --threads 1");
        assert_eq!(resumed["frames_simulated"], 5);
        assert_eq!(resumed["state_hash"], whole["state_hash"], "{solver}");
    }
}

#[test]
fn the_gpu_steps_two_fluids_as_the_cpu_does() {
    let Some(_) = crate::gpu_or_skip("fluids::the_gpu_steps_two_fluids_as_the_cpu_does") else { return };
    let text = two_fluids(&[("end: 121", "end: 5")]);
    let coarse = [("water.cell", "0.06"), ("air.cell", "0.075"), ("air.method", "maccormack")];
    let [cpu, gpu] =
        [Device::Cpu, Device::Gpu].map(|device| start(device, &text, &coarse).unwrap().table().unwrap());
    assert!((gpu.last("y") - cpu.last("y")).abs() < 2e-3, "{} and {}", gpu.last("y"), cpu.last("y"));
    assert_keeps_its_smoke_above_water(&gpu);
}

#[test]
fn what_cannot_be_chosen_or_paired_is_refused_with_the_reason() {
    let refusal = |edits: &[(&str, &str)]| {
        start(Device::Cpu, &two_fluids(edits), &[]).err().unwrap_or_else(|| panic!("{edits:?}")).to_string()
    };
    let assert_says = |edits: &[(&str, &str)], words: &[&str]| {
        let said = refusal(edits);
        assert!(words.iter().all(|word| said.contains(word)), "{said}");
    };
    let fluids = "[\"water.fluid\", \"air.fluid\"]";
    let gravity = r#""gravity": (type: "gravity"),"#;
    let with_other = |node: &str| format!("{gravity} \"other\": {node},");
    let all_three = (fluids, "[\"water.fluid\", \"air.fluid\", \"other.fluid\"]");
    let smoke = r#"(type: "smoke_solver", inputs: {"tank": "tank.tank", "emitters": "puff.emitter"})"#;

    assert_says(&[(", \"fluid\": \"water.fluid\"", "")], &["volume", "`water` and `air`", "`fluid`"]);
    assert_says(&[(fluids, "\"air.fluid\"")], &["volume", "`water` is not wired into `simulate`"]);
    let coupling = with_other(r#"(type: "coupling", inputs: {"bodies": "block.body"})"#);
    let coupled = ("\"forces\":", "\"couplings\": \"other.coupling\", \"forces\":");
    assert_says(&[(gravity, &coupling), coupled], &["other", "`water` and `air`"]);
    for liquid in [FLIP, SPH, SEA] {
        assert_says(
            &[(gravity, &with_other(liquid)), all_three],
            &["`water` and `other`", "two liquid solvers"],
        );
    }
    assert_says(&[(gravity, &with_other(smoke)), all_three], &["`air` and `other`", "two gases"]);
    let flat = with_other(r#"(type: "tank", params: {"size": (0.9, 0.9, 0.9), "flat": true})"#);
    let in_flat = ("\"tank.tank\", \"emitters\": \"puff", "\"other.tank\", \"emitters\": \"puff");
    assert_says(&[(gravity, &flat), in_flat], &["`water` and `air`", "flat"]);
}

#[test]
fn every_reader_that_must_choose_is_named_at_once() {
    let unwired = VOLUME_PROBE.replace(", \"fluid\": \"water.fluid\"", "");
    let twice = format!("{unwired} {}", unwired.replace("\"volume\"", "\"again\""));
    let error = start(Device::Cpu, &two_fluids(&[(VOLUME_PROBE, &twice)]), &[]).err().unwrap();
    let mut named: Vec<_> = error.others().iter().chain([&error]).filter_map(|error| error.node()).collect();
    named.sort_unstable();
    assert_eq!(named, ["again", "volume"]);
}

#[test]
fn an_inflow_of_smoke_under_water_is_warned_of() {
    let text = two_fluids(&[("(type: \"fill\",", "(type: \"inflow\", params: {\"velocity\": (0, 0, 0)},")]);
    for (height, is_drowned) in [("(0.3, 0.12, 0.3)", true), ("(0.3, 0.45, 0.3)", false)] {
        let mut run =
            start(Device::Cpu, &text, &[("ball.position", height), ("water.cell", "0.06")]).unwrap();
        run.go_to(2).unwrap();
        let is_warned = run.warnings.iter().any(|warning| warning.node() == Some("puff"));
        assert_eq!(is_warned, is_drowned, "{:?}", run.warnings);
        assert_eq!(run.probes().unwrap()["amount"] == 0.0, is_drowned);
    }
}
