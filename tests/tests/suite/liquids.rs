//! Couplings, sources and their warnings, as projects wire them.

use flotsam_graph::Device;
use flotsam_scene::WaterMesh;
use flotsam_tests::Run;
use flotsam_tests::liquids::{COUPLING_METHODS, Trial, mill};
use glam::Vec3;

use crate::desk::Desk;
use crate::gpu_or_skip;
use crate::machines::scene;

const CPU: Trial = Trial::FULL;

fn with(project: &str, settings: &[(&str, &str)]) -> Run {
    let overrides: Vec<_> = settings.iter().map(|&(target, value)| (target, value.to_owned())).collect();
    Run::new(&format!("projects/{project}.ron"), &overrides).unwrap()
}

#[track_caller]
fn assert_within(error: f64, limit: f64) {
    assert!(error.abs() <= limit, "{error} is not within {limit}");
}

#[test]
fn each_method_of_the_switch_floats_the_box_in_its_own_way() {
    let cell = 0.0625;
    let controls = [("density", 600.0), ("timeline.end", 76.0)];
    let heights = COUPLING_METHODS.map(|method| {
        CPU.by(method).coarse(cell).table("float", &controls).unwrap().mean_from("height", 1.0)
    });
    // The draft is 120 mm, and the water rises by 0.16 of that.
    for height in heights.iter() {
        assert_within(height - 0.3992, 0.2 * cell);
    }
    assert!((1..4).all(|at| !heights[..at].contains(&heights[at])));
}

#[test]
fn the_validation_scenes_meet_their_limits_on_coarse_cells() {
    assert_within(CPU.dam_load_error(0.8).unwrap(), 0.03);
    assert_within(CPU.coarse(0.03).rise_error(0.05, 200.0).unwrap(), 0.1);
    assert_within(CPU.coarse(0.02).slosh_error([1.0, 0.3], 24.0, 1.0).unwrap(), 0.03);
    assert_within(CPU.coarse(0.0025).film_error(20.0).unwrap(), 0.15);
    assert_within(CPU.nozzle_error(0.5).unwrap(), 0.02);
    assert_within(CPU.coarse(0.025).table("piston", &[]).unwrap().drift("volume", 0.048), 0.01);
    assert_within(CPU.coarse(0.011).table("cup", &[("wall", 0.0)]).unwrap().most("leaked"), 0.0);
}

#[test]
fn the_mill_wheel_turns_and_works_the_hammer() {
    let (speed, blows) = mill(0.04).unwrap();
    assert!((80.0..200.0).contains(&speed) && blows >= 3, "{speed} {blows}");
}

#[test]
fn a_flood_carries_a_stack_of_crates_without_a_warning() {
    let mut run = with("flood", &[("cell", "0.06")]);
    run.go_to(40).unwrap();
    let moved = run.shot().unwrap().props().filter(|prop| prop.pose.position.x > 0.0).count();
    assert!(moved >= 12 && run.warnings.is_empty(), "{moved} {:?}", run.warnings);
}

#[test]
fn a_moored_boat_stays_afloat_in_the_waves_that_were_asked_for() {
    let table = with("boat", &[("timeline.end", "120")]).table().unwrap();
    let waves = table.series("level");
    let heave = table.series("heave");
    let swing = |series: &[(f64, f64)]| {
        let late = || series[72..].iter().map(|point| point.1);
        late().fold(f64::MIN, f64::max) - late().fold(f64::MAX, f64::min)
    };
    assert_within(swing(&waves) / 0.08 - 1.0, 0.25);
    assert!(swing(&heave) > 0.01 && table.mean_from("heave", 4.0) > 0.3, "{heave:?}");
}

#[test]
fn a_pre_roll_is_time_before_the_first_frame() {
    let volume = |pre_roll, frame| {
        let mut run = with("validation/nozzle", &[("simulate.pre_roll", pre_roll)]);
        run.go_to(frame).unwrap();
        let probes = run.probes().unwrap();
        (probes["time"], probes["emitted"])
    };
    let (time, litres) = volume("0.6", 1);
    assert!(time == 0.0 && (litres - 6.0).abs() < 0.01, "{time} {litres}");
    assert_within(volume("0.6", 11).1 - volume("0", 26).1, 0.01);
}

#[test]
fn a_bad_setup_is_reported_before_the_bake_with_its_node_and_its_remedy() {
    type Settings<'a> = &'a [(&'a str, &'a str)];
    let cases: [(&str, Settings, &str, &str); 8] = [
        ("boat", &[("waves.position", "(-9, 0, 0)")], "waves", "outside the tank"),
        ("boat", &[("water.coupling", "rigid_fluid"), ("boat.mass", "200")], "boat", "thin shell"),
        (
            "validation/settle",
            &[("method", "flip_partitioned"), ("viscosity", "50")],
            "sphere",
            "too viscous",
        ),
        ("mill", &[("leat.diameter", "0.01")], "leat", "use a `cell` of 0.005 m"),
        ("mill", &[("leat.position", "(-5, 0, 0)")], "leat", "Move it in"),
        ("mill", &[("leat.position", "(-0.7, 0.3, -0.32)"), ("leat.diameter", "0.1")], "leat", "inside"),
        (
            "validation/sieve",
            &[("bar.size", "(0.004, 0.004, 0.7)"), ("flip.transfer", "level_set")],
            "sieve",
            "Thicken it",
        ),
        ("validation/float", &[("method", "flip_partitioned"), ("density", "50")], "", "Use `monolithic`"),
    ];
    for (project, settings, node, words) in cases {
        let run = with(project, settings);
        let warnings = [run.program.warnings(), &run.warnings].concat();
        let names_it = |warning: &flotsam_graph::Diagnostic| {
            warning.node().is_some_and(|name| name.contains(node)) && warning.message().contains(words)
        };
        assert!(warnings.iter().any(names_it), "{settings:?}: {warnings:?}");
    }
}

#[test]
fn a_solve_that_does_not_converge_says_where_and_when() {
    let mut run =
        with("validation/float", &[("method", "flip_iterated"), ("density", "0.01"), ("cell", "0.05")]);
    let error = run.go_to(60).expect_err("it stops");
    assert!(error.message().contains("do not agree") && error.message().contains("fastest at ("), "{error}");
    assert!(error.node() == Some("box") && error.frame().is_some(), "{error}");
}

#[test]
fn a_source_in_a_full_sealed_vessel_warns_of_the_loss() {
    let nodes = r#""tank": (type: "tank"), "nozzle": (type: "nozzle", params: {"flow": 40, "diameter": 0.15}),
        "cube": (type: "obj_import", params: {"path": "../../projects/meshes/cube.obj", "size": 0.4, "treat_as": "shell"}),
        "place": (type: "transform", params: {"translate": (0, 0.55, 0)}, inputs: {"shape": "cube.shape"}),
        "vessel": (type: "rigid_body", params: {"motion": "static"}, inputs: {"shape": "place.shape"}),
        "water": (type: "flip_solver", params: {"cell": 0.04}, inputs: {"tank": "tank.tank", "emitters": "nozzle.emitter"}),
        "simulate": (type: "simulate", inputs: {"bodies": "vessel.body", "fluids": "water.fluid", "forces": "gravity.force"}),
        "volume": (type: "liquid_probe", inputs: {"frames": "simulate.frames"}),"#;
    let mut run = scene(nodes, &[]).unwrap();
    // The vessel holds 64 L.
    run.go_to(26).unwrap();
    assert_eq!(run.warnings, []);
    run.go_to(66).unwrap();
    assert!(
        run.warnings.iter().any(|warning| warning.message().contains("sealed vessel")),
        "{:?}",
        run.warnings
    );
}

#[test]
fn a_nozzle_that_jumps_throws_nothing() {
    let jump = "Keys([(1, (-0.1, 0.5, 0), Step), (4, (0.1, 0.5, 0))])";
    let steps = |position| {
        let mut run = with("validation/nozzle", &[("nozzle.position", position)]);
        run.go_to(8).map(|()| run.runner.stats.steps).unwrap()
    };
    assert!(steps(jump) <= steps("(0.1, 0.5, 0)") + 2);
}

#[test]
fn each_emitters_colour_reaches_the_surface() {
    let half = |name: &str, x: f32, colour: &str| {
        format!(
            r#""{name}_box": (type: "box", params: {{"size": (0.5, 0.3, 1), "position": ({x}, 0.15, 0)}}),
            "{name}_paint": (type: "liquid_material", params: {{"colour": {colour}}}),
            "{name}": (type: "fill", inputs: {{"shape": "{name}_box.shape", "material": "{name}_paint.material"}}),"#
        )
    };
    let rest = r#""tank": (type: "tank"),
        "water": (type: "flip_solver", params: {"cell": 0.05}, inputs: {"tank": "tank.tank", "emitters": ["red.emitter", "blue.emitter"]}),
        "simulate": (type: "simulate", inputs: {"fluids": "water.fluid", "forces": "gravity.force"}),
        "surface": (type: "liquid_surface", inputs: {"frames": "simulate.frames"}),
        "render": (type: "render", inputs: {"frames": "simulate.frames", "surfaces": "surface.surface"}),"#;
    let mut run =
        scene(&(half("red", -0.25, "(1, 0, 0)") + &half("blue", 0.25, "(0, 0, 1)") + rest), &[]).unwrap();
    run.go_to(3).unwrap();

    let shot = run.shot().unwrap();
    let WaterMesh::Host(mesh) = &shot.waters().next().unwrap().surface else {
        panic!("the mesh is made on the CPU")
    };
    assert_eq!((mesh.colours.len(), mesh.sources.len()), (mesh.positions.len(), mesh.positions.len()));
    let vertices = mesh.positions.iter().zip(mesh.colours.iter().zip(&mesh.sources));
    for (position, (colour, source)) in vertices.filter(|(position, _)| position.x.abs() > 0.15) {
        let (expected, index) = if position.x < 0.0 { (Vec3::X, 0) } else { (Vec3::Z, 1) };
        assert!(colour.distance(expected) < 0.01 && *source == index, "{colour} and {source} at {position}");
    }
}

#[test]
fn a_scene_with_every_source_resumes_bit_for_bit_on_any_threads() {
    let desk = Desk::new();
    let project = flotsam_tests::in_repository("tests/data/every_source.ron");
    let bake = |options: &str| desk.ok(&format!("bake {} {options}", project.display()));
    let whole = bake("--frames 1..12 --no-cache");
    bake("--frames 1..5 --cache kept");
    let resumed = bake("--frames 1..12 --cache kept --threads 1");
    assert_eq!((&resumed["state_hash"], &resumed["frames_simulated"]), (&whole["state_hash"], &7.into()));
}

#[test]
fn sources_forces_and_joints_give_the_same_on_the_gpu() {
    let Some(_) = gpu_or_skip("sources_forces_and_joints_give_the_same_on_the_gpu") else { return };
    let compare = |project: &str, overrides: &[(&str, String)], frame, probes: &[&str], share| {
        let [cpu, gpu] = [Device::Cpu, Device::Gpu].map(|device| {
            let mut run = Run::on(&flotsam_tests::resources(device), project, overrides).unwrap();
            run.go_to(frame).unwrap();
            run.probes().unwrap()
        });
        for &probe in probes.iter() {
            assert_within(gpu[probe] / cpu[probe] - 1.0, share);
        }
    };
    compare("tests/data/every_source.ron", &[], 8, &["point_probe", "region_probe", "ledger_probe"], 0.05);
    compare("projects/mill.ron", &[("cell", "0.055".into())], 36, &["speed"], 0.15);
    assert_within(Trial { device: Device::Gpu, ..CPU.coarse(0.005) }.film_error(10.0).unwrap(), 0.15);
}
