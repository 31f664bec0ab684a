//! Bodies and joints, as projects wire them.

use flotsam_graph::{Device, Diagnostic, Document};
use flotsam_tests::validation::{CONTACT_METHODS, incline, motor, pendulum};
use flotsam_tests::{Run, in_repository, resources};

use crate::desk::Desk;

/// `nodes`, with gravity, in a project beside the tests' meshes.
fn project(nodes: &str) -> String {
    format!(r#"(version: 1, nodes: {{"gravity": (type: "gravity"), {nodes}}})"#)
}

pub fn scene(nodes: &str, overrides: &[(&str, String)]) -> Result<Run, Diagnostic> {
    let document = Document::parse(&project(nodes), Some(&in_repository("tests/data/scene.ron")))?;
    Run::of(&resources(Device::Cpu), document, overrides)
}

fn reading(run: &mut Run, frame: i32, probe: &str) -> f64 {
    run.go_to(frame).unwrap();
    run.probes().unwrap()[probe]
}

const SIMULATE: &str = r#""simulate": (type: "simulate", inputs: {"bodies": "body.body", "forces": "gravity.force"}),
    "render": (type: "render", inputs: {"frames": "simulate.frames"}),"#;

#[test]
fn the_pendulum_the_incline_and_the_motor_meet_their_limits_by_every_method() {
    for method in CONTACT_METHODS {
        let [period, opening] = pendulum(method, 0.4).unwrap();
        let [creep, sliding] = incline(method, 0.7).unwrap();
        assert!(
            period < 0.01 && opening < 0.001 && creep < 0.001 && sliding < 0.03,
            "{method}: {period} {opening} {creep} {sliding}"
        );
        assert!(motor(method, -400.0).unwrap() < 1.0, "{method}");
    }
}

#[test]
fn adding_and_reordering_unrelated_nodes_changes_no_motion() {
    let text = std::fs::read_to_string(in_repository("projects/dominoes.ron")).unwrap();
    let hash = |text: &str, method: &str| {
        let mut run = Run::of(
            &resources(Device::Cpu),
            Document::parse(text, None).unwrap(),
            &[("method", method.into())],
        )
        .unwrap();
        run.go_to(12).unwrap();
        run.records[0].1.state_hash()
    };
    let ball = text.lines().find(|line| line.contains(r#""ball": (type"#)).unwrap();
    let extra =
        format!(r#"nodes: {{ {ball} "aa": (type: "rigid_body", inputs: {{"shape": "sphere.shape"}}),"#);
    let shuffled = text.replace(ball, "").replace("nodes: {", &extra).replace("\"arc", "\"zarc");
    for method in CONTACT_METHODS.iter() {
        assert_eq!(hash(&text, method), hash(&shuffled, method));
    }
}

#[test]
fn the_bucket_carries_its_water_and_its_hinge_feels_the_weight() {
    let mut run =
        Run::new("projects/bucket.ron", &[("cell", "0.028".into()), ("swing.target", "0".into())]).unwrap();
    let particles = run.go_to(1).map(|()| run.records[0].1.particles()).unwrap();
    let load = (30..40).map(|frame| reading(&mut run, frame, "load")).sum::<f64>() / 10.0;
    let weight = 9.81 * (1.2 + 1000.0 * particles as f64 / 8.0 * 0.028f64.powi(3));
    assert!(weight > 50.0 && (load / weight - 1.0).abs() < 0.25, "{load} N for {weight} N");
}

#[test]
fn a_released_body_flies_on_with_the_speed_of_its_animation_and_a_guided_one_stays_near_it() {
    let nodes = format!(
        r#"{SIMULATE} "shape": (type: "sphere", params: {{"position": Expr("(3 * time, 0, 0)")}}),
        "body": (type: "rigid_body", params: {{"release": 13}}, inputs: {{"shape": "shape.shape"}}),
        "x": (type: "body_probe", params: {{"axis": "x"}}, inputs: {{"frames": "simulate.frames", "body": "body.body"}}),
        "y": (type: "body_probe", inputs: {{"frames": "simulate.frames", "body": "body.body"}}),"#
    );
    let mut run = scene(&nodes, &[]).unwrap();
    assert!(reading(&mut run, 13, "y").abs() < 1e-4);
    let x = reading(&mut run, 25, "x");
    let y = reading(&mut run, 25, "y");
    assert!((x - 3.0).abs() < 0.01 && (y + 0.5 * 9.81 * 0.25).abs() < 0.025, "{x} {y}");
    let sags = ["0.2", "0.6", "1"].map(|guide| {
        reading(
            &mut scene(&nodes, &[("body.release", "0".into()), ("body.guide", guide.into())]).unwrap(),
            25,
            "y",
        )
    });
    assert!(sags[0] < sags[1] - 0.1 && sags[1] < -0.001 && sags[2].abs() < 1e-5, "{sags:?}");
}

#[test]
fn emitted_bodies_appear_at_their_rate_clear_of_each_other_and_follow_their_seed() {
    let nodes = format!(
        r#"{SIMULATE} "shape": (type: "box"), "region": (type: "sphere", params: {{"radius": 0.5}}),
        "emit": (type: "emit", params: {{"rate": 12, "start": 0.01}}, inputs: {{"shape": "shape.shape", "region": "region.shape"}}),
        "body": (type: "rigid_body", inputs: {{"shape": "emit.shape"}}),
        "overlap": (type: "overlap_probe", inputs: {{"frames": "simulate.frames"}}),"#
    );
    let places = |seed: &str| {
        let mut run = scene(&nodes, &[("emit.seed", seed.into())]).unwrap();
        assert!((1..=13).all(|frame| reading(&mut run, frame, "overlap") < 0.003));
        run.shot().unwrap().props().map(|prop| prop.pose.position).collect::<Vec<_>>()
    };
    assert!(places("1").len() == 6 && places("1") == places("1") && places("1") != places("2"));
}

#[test]
fn a_mechanism_counts_its_freedoms_and_warns_when_it_is_over_constrained() {
    let nodes = r#""shape": (type: "box", params: {"size": 0.1}),
        "row": (type: "array", params: {"count": (3, 1, 1), "shift": Expr("(0, 0.1 * (index % 2), 0)")}, inputs: {"shape": "shape.shape"}),
        "body": (type: "rigid_body", inputs: {"shape": "row.shape"}),
        "chain": (type: "chain", params: {"kind": "hinge"}, inputs: {"links": "body.body"}),
        "simulate": (type: "simulate", inputs: {"joints": "chain.joint", "forces": "gravity.force"}),
        "left": (type: "mechanism", inputs: {"frames": "simulate.frames"}),"#;
    for (kind, pinned, freedoms, warnings) in
        [("hinge", "start", 3.0, 0), ("ball", "neither", 12.0, 0), ("hinge", "both", 1.0, 1)]
    {
        let mut run = scene(nodes, &[("chain.kind", kind.into()), ("chain.pinned", pinned.into())]).unwrap();
        assert_eq!((reading(&mut run, 1, "left"), run.program.warnings().len()), (freedoms, warnings));
    }
}

#[test]
fn the_cache_follows_expressions_of_the_index_release_frames_and_the_buffers_of_a_gltf_file() {
    let desk = Desk::new();
    let gltf = std::fs::read_to_string(in_repository("tests/data/moving.gltf")).unwrap();
    let (head, tail) = gltf.split_once("data:").unwrap();
    std::fs::write(desk.path("in.gltf"), format!("{head}my%20data.bin{}", &tail[tail.find('"').unwrap()..]))
        .unwrap();
    let write_buffer = |height: f32| {
        let numbers = [
            0., 0., 0., 0.2, 0., 0., 0., height, 0., 0., 0., 0.1, 0., 1., 0., 0., 0., 0., 0., 0., 0., 0., 0.,
            1., 0., 0., 0., 1.,
        ];
        let faces = [0u16, 2, 1, 0, 1, 3, 0, 3, 2, 1, 2, 3].map(u16::to_le_bytes).concat();
        std::fs::write(desk.path("my data.bin"), [numbers.map(f32::to_le_bytes).concat(), faces].concat())
            .unwrap();
    };
    let nodes = r#""mesh": (type: "obj_import", params: {"path": "in.gltf", "select": "mover"}),
        "row": (type: "array", params: {"shift": Expr("(0, index, 0)")}, inputs: {"shape": "mesh.shape"}),
        "body": (type: "rigid_body", params: {"release": 4}, inputs: {"shape": "row.shape"}),"#;
    std::fs::write(
        desk.path("scene.ron"),
        project(&format!("{nodes} {SIMULATE}"))
            .replace("version: 1,", "version: 1, timeline: (start: 1, end: 5),"),
    )
    .unwrap();
    let reused = || desk.ok("bake scene.ron --cache cache")["frames_reused"].as_u64().unwrap();
    write_buffer(0.3);
    assert_eq!([reused(), reused()], [0, 5]);
    write_buffer(0.4);
    assert_eq!(reused(), 0);
    for (old, new) in [("(0, index, 0)", "(0, 2 * index, 0)"), ("start: 1", "start: 2")] {
        desk.replace("scene.ron", old, new);
        assert_eq!(reused(), 0, "{new}");
    }
    let kept =
        |runs: std::fs::ReadDir| runs.flatten().filter(|run| run.path().join("derived").is_dir()).count();
    assert_eq!(
        kept(std::fs::read_dir(desk.path("cache/scratch")).unwrap()),
        2,
        "a decomposition for each mesh"
    );
}
