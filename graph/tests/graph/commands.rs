use flotsam_graph::{Command, Document, History, Node, Value, Wire};

use crate::toys::*;

fn connect(from: &str, port: &str, node: &str, input: &str) -> Command {
    Command::Connect { from: Wire::new(from, port), node: node.into(), input: input.into() }
}

#[test]
fn wrong_wires_and_names_are_refused_and_change_nothing() {
    let mut history = History::new(parse(PROJECT));
    let added = Command::AddNode { name: "extra".into(), node: Node::new("rate") };
    let rename = |to: &str| Command::RenameNode { name: "tap".into(), to: to.into() };
    let refusals = [
        (connect("tap", "rate", "meter", "total"), "takes a total"),
        (connect("pipe", "rate", "pipe", "rate"), "cycle"),
        (rename("sum"), "already"),
        (rename("a.b"), "`.`"),
    ];
    for (command, expected) in refusals {
        assert!(history.apply([added.clone(), command], &registry()).unwrap_err().contains(expected));
    }
    assert!(!history.can_undo() && **history.document() == parse(PROJECT));
}

#[test]
fn a_wire_replaces_another_only_where_one_fits() {
    let mut history = History::new(parse(PROJECT));
    let added = Command::AddNode { name: "extra".into(), node: Node::new("rate") };
    history
        .apply(
            [added, connect("extra", "rate", "pipe", "rate"), connect("extra", "rate", "sum", "rates")],
            &registry(),
        )
        .unwrap();
    let nodes = history.document().nodes();
    assert_eq!(
        (nodes["pipe"].wires("rate"), nodes["sum"].wires("rates").len()),
        (&[Wire::new("extra", "rate")][..], 2)
    );
}

#[test]
fn random_edits_leave_no_dangling_wire_and_undo_and_redo_exactly() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut history = History::new(parse(PROJECT));
    let mut states = vec![parse(PROJECT)];
    while states.len() < 150 {
        let mut name = || random.choice(["tap", "pipe", "sum", "a", "b"]).unwrap().to_owned();
        let other = name();
        let name = name();
        let command = match random.u8(..6) {
            0 | 1 => Command::AddNode { name, node: Node::new("pipe") },
            2 => Command::RemoveNode { name },
            3 => Command::RenameNode { name, to: other },
            4 => Command::SetParam {
                node: name,
                name: "bore".into(),
                param: Some(Value::Number(random.f64()).into()),
            },
            _ => connect(&name, "rate", &other, "rate"),
        };
        history.apply([command], &registry()).ok();
        history.end_step();
        let document = Document::clone(history.document());
        assert!(
            document
                .nodes()
                .values()
                .flat_map(|node| node.inputs.values().flatten())
                .all(|wire| document.nodes().contains_key(&wire.node))
        );
        if states.last() != Some(&document) {
            states.push(document);
        }
    }
    for state in states.iter().rev().skip(1) {
        history.undo();
        assert_eq!(&**history.document(), state);
    }
    (0..states.len()).for_each(|_| history.redo());
    assert_eq!(Some(&**history.document()), states.last());
}
