//! Groups and assets in files, and previews that go on under other values.

use flotsam_graph::{Command, Device, Document, Evaluator, Files, Role, compile};
use flotsam_tests::{Run, in_repository, resources};

use crate::desk::Desk;

fn hash_at_frame_3(document: &Document) -> String {
    let mut run = Run::of(&resources(Device::Cpu), document.clone(), &[]).unwrap();
    run.go_to(3).unwrap();
    run.records[0].1.state_hash()
}

#[test]
fn grouping_nesting_and_ungrouping_any_nodes_changes_no_result() {
    let registry = flotsam_nodes::registry();
    let mut random = fastrand::Rng::with_seed(9);
    let original = Document::load(&in_repository("tests/data/every_machine.ron")).unwrap();
    let mut document = original.clone();
    let mut made = Vec::new();
    while made.len() < 6 {
        let nodes = (0..5).filter_map(|_| random.choice(document.nodes().keys()).cloned()).collect();
        let name = document.free_name("group");
        if (Command::Collapse { nodes, name: name.clone() }).apply(&mut document, &registry).is_ok() {
            made.push(name);
        }
    }
    let reread = Document::parse(&document.to_ron(), document.path()).unwrap();
    assert!(reread == document && hash_at_frame_3(&reread) == hash_at_frame_3(&original));
    while let Some(name) =
        document.nodes().iter().find(|(_, node)| node.is_group()).map(|(name, _)| name.clone())
    {
        Command::Ungroup { name }.apply(&mut document, &registry).unwrap();
    }
    assert!(
        document.nodes().len() == original.nodes().len()
            && hash_at_frame_3(&document) == hash_at_frame_3(&original)
    );
}

#[test]
fn the_shipped_assets_work_together_and_take_set() {
    let mut run =
        Run::new("tests/data/every_asset.ron", &[("boat.position", "(0.3, 0.31, 0)".into())]).unwrap();
    run.go_to(12).unwrap();
    let probes = run.probes().unwrap();
    assert!((probes["along"] - 0.3).abs() < 0.1 && probes["emitted"] > 600.0, "{probes:?}");
    assert_eq!((run.program.warnings(), &run.warnings[..]), (&[][..], &[][..]));
}

/// `tutorial.ron` is what following `docs/guide/tutorial.md` saves.
#[test]
fn the_tutorials_mill_lifts_its_hammer_again_and_again() {
    let table =
        Run::new("tests/data/tutorial.ron", &[("timeline.end", "72".into())]).unwrap().table().unwrap();
    let lifts =
        table.series("joint_probe").windows(2).filter(|pair| pair[0].1 > -8.0 && pair[1].1 <= -8.0).count();
    assert!(lifts >= 2, "{lifts}");
}

#[test]
fn an_assets_paths_are_its_own_and_a_groups_controls_hide_the_projects() {
    let desk = Desk::new();
    std::fs::create_dir(desk.path("kit")).unwrap();
    std::fs::rename(desk.path("wedge.obj"), desk.path("kit/wedge.obj")).unwrap();
    let asset = r#"(version: 1, controls: {"lift": 1}, nodes: {
        "mesh": (type: "obj_import", params: {"path": "wedge.obj", "origin": "centre"}),
        "up": (type: "transform", params: {"translate": Expr("(0, 10 * lift, 0)")}, inputs: {"shape": "mesh.shape"}),
        "body": (type: "rigid_body", inputs: {"shape": "up.shape"}),
        "out": (type: "group_outputs", inputs: {"body": "body.body"})})"#;
    let project = r#"(version: 1, controls: {"lift": 3}, nodes: {
        "plain": (type: "asset:kit/part.ron"),
        "given": (type: "asset:kit/part.ron", params: {"lift": Expr("lift + 1")}),
        "run": (type: "simulate", inputs: {"bodies": ["plain.body", "given.body"]}),
        "a": (type: "body_probe", inputs: {"frames": "run.frames", "body": "plain.body"}),
        "b": (type: "body_probe", inputs: {"frames": "run.frames", "body": "given.body"})})"#;
    std::fs::write(desk.path("kit/part.ron"), asset).unwrap();
    let mut run =
        Run::of(&resources(Device::Cpu), Document::parse(project, Some(&desk.path("p.ron"))).unwrap(), &[])
            .unwrap();
    run.go_to(1).unwrap();
    let probes = run.probes().unwrap();
    assert!(
        (probes["a"] - 10.0).abs() < 0.5 && (probes["b"] - probes["a"] - 30.0).abs() < 1e-3,
        "{probes:?}"
    );
}

#[test]
fn a_faulty_group_is_named_and_one_that_would_explode_is_refused() {
    let desk = Desk::new();
    let doubling = (0..15).map(|at| {
        format!(r#""g{at}": (nodes: {{"a": (type: "group:g{0}"), "b": (type: "group:g{0}")}}),"#, at + 1)
    });
    let groups = doubling.collect::<String>()
        + r#""g15": (nodes: {"a": (type: "box")}), "loop": (nodes: {"again": (type: "group:loop")}),
        "pipe": (controls: {"x": 1}, nodes: {"i": (type: "group_inputs"), "o": (type: "group_outputs", inputs: {"out": "i.in"})}),"#;
    for (node, words) in [
        (r#"(type: "group:loop")"#, "node `n/again`, `type`: a group cannot contain itself"),
        (r#"(type: "asset:self.ron", params: {"x": "text"})"#, "no parameter `x`"),
        (r#"(type: "asset:self.ron")"#, "cannot contain itself"),
        (r#"(type: "asset:gone.ron")"#, "gone.ron: the file does not exist"),
        (r#"(type: "group:pip")"#, "Did you mean `pipe`?"),
        (r#"(type: "group:pipe", params: {"x": Expr("1 +")})"#, "node `n`, `x`"),
        (r#"(type: "group:pipe"), "m": (type: "fill", inputs: {"shape": "n.put"})"#, "no output `put`"),
        (
            r#"(type: "group:pipe", inputs: {"in": "n.out"}), "m": (type: "fill", inputs: {"shape": "n.out"})"#,
            "cycle",
        ),
        (r#"(type: "group:g0")"#, "more than 20000 nodes"),
    ] {
        std::fs::write(
            desk.path("self.ron"),
            format!(r#"(version: 1, nodes: {{"n": {node}}}, groups: {{{groups}}})"#),
        )
        .unwrap();
        let compiled = compile(
            &Document::load(&desk.path("self.ron")).unwrap(),
            &flotsam_nodes::registry(),
            &mut Files::default(),
        );
        let said: Vec<String> = compiled.diagnostics.iter().map(ToString::to_string).collect();
        assert!(
            compiled.plan.is_none() && said.iter().any(|message| message.contains(words)),
            "{node}: {said:?}"
        );
    }
}

#[test]
fn a_preview_goes_on_exactly_and_a_float_that_is_made_denser_sinks() {
    for contacts in ["impulse", "xpbd"] {
        let open = |density: &str, cell: &str| {
            let text = std::fs::read_to_string(in_repository("projects/validation/float.ron")).unwrap();
            let text = text.replace(
                "nodes: {",
                &format!(r#"nodes: {{"solids": (type: "rigid_world", params: {{"method": "{contacts}"}}),"#),
            );
            let document = Document::parse(
                &text.replace("\"forces\":", "\"world\": \"solids.world\", \"forces\":"),
                None,
            )
            .unwrap();
            Run::of(&resources(Device::Cpu), document, &[("density", density.into()), ("cell", cell.into())])
                .unwrap()
        };
        let mut light = open("300", "0.0625");
        let heavy = open("3000", "0.0625");
        let go = false.into();
        assert!(
            heavy.program.plan().continues(light.program.plan())
                && !open("300", "0.1").program.plan().continues(light.program.plan())
        );
        let mut preview = light.runner.preview(&light.program, 12, &go).unwrap();
        light.go_to(13).unwrap();
        assert_eq!(
            preview.advance(&light.program, None, &go).unwrap()[0].1.state_hash(),
            light.records[0].1.state_hash()
        );
        let plan = heavy.program.plan();
        let probe =
            plan.with_role(Role::Probe).into_iter().find(|&task| plan.tasks[task].name == "height").unwrap();
        let mut next = |_| {
            let records = preview.advance(&heavy.program, None, &go).unwrap();
            let value = Evaluator::default().evaluate(
                &heavy.program,
                probe,
                preview.frame(),
                &records,
                &go,
                &mut Vec::new(),
            );
            *value.unwrap().downcast_ref::<f64>().unwrap()
        };
        let heights: Vec<f64> = (0..30).map(&mut next).collect();
        assert!(heights[0] > 0.38 && heights[29] < 0.12, "{contacts}: {heights:?}");
    }
}

#[test]
fn ungrouping_keeps_comments_and_refuses_to_strand_an_inner_groups_parameter() {
    let text = r#"(version: 1, nodes: {
        // Keep me.
        "a": (type: "group:outer", params: {"side": 2}),
    }, groups: {
        "outer": (controls: {"side": 1}, nodes: {"b": (type: "group:inner")}),
        "inner": (nodes: {"box": (type: "box", params: {"size": Expr("-side ^ 2 * -1")})}),
    })"#;
    let mut document = Document::parse(text, None).unwrap();
    let registry = flotsam_nodes::registry();
    let ungroup = |name: &str| Command::Ungroup { name: name.into() };
    assert!(ungroup("a").apply(&mut document, &registry).unwrap_err().contains("`side`"));
    Command::Within { group: "outer".into(), command: Box::new(ungroup("b")) }
        .apply(&mut document, &registry)
        .unwrap();
    ungroup("a").apply(&mut document, &registry).unwrap();
    assert!(
        document.nodes()["box"].params["size"].to_string() == r#"Expr("-2 ^ 2 * -1")"#
            && document.to_ron().contains("Keep me")
    );
}
