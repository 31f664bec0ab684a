//! Nothing is lost: not by saving, and not by undoing.

use fastrand::Rng;
use flotsam_graph::{
    Command, Document, Ease, Files, History, Keyframe, Node, Param, Registry, Value, compile,
};
use flotsam_tests::in_repository;

fn projects() -> Vec<std::path::PathBuf> {
    let folders = ["", "assets", "validation", "bench"]
        .map(|folder| std::fs::read_dir(in_repository("projects").join(folder)).unwrap());
    let mut paths: Vec<_> = folders
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_file())
        .collect();
    paths.sort();
    paths
}

fn random_edit(document: &Document, registry: &Registry, random: &mut Rng) -> Option<Command> {
    let pick = |random: &mut Rng| random.choice(document.nodes().keys()).cloned();
    let name = pick(random)?;
    let other = pick(random)?;
    let number = Value::Number(random.f64());
    let node = &document.nodes()[&name];
    let params = [
        None,
        Some(number.clone().into()),
        Some(Param::Expr("time".into())),
        Some(Param::Keys(vec![Keyframe::new(3.0, number, Ease::Step)])),
    ];
    let param = random.choice(params)?;
    Some(match random.u8(..14) {
        0 => Command::AddNode {
            name: document.free_name("новый"),
            node: Node::new(random.choice(registry.iter().collect::<Vec<_>>())?.id),
        },
        1 => Command::RemoveNode { name },
        2 => Command::RenameNode { name, to: document.free_name("a \"b\"") },
        3 => Command::MoveNode { name, to: [500.0 * random.f32(), -90.0] },
        4 => Command::SetBypass { bypass: !node.bypass, name },
        5 => Command::SetParam {
            node: name,
            name: random.choice(&registry.find(&node.type_id)?.params)?.name.into(),
            param,
        },
        6 => Command::SetControl {
            name: random.choice(document.controls().keys()).map_or("extra".into(), Clone::clone),
            param,
        },
        7 => Command::SetTimeline { name: "fps".into(), param },
        8 => {
            let (input, wires) = random.choice(&node.inputs)?;
            let from = wires.first()?.clone();
            let input = input.clone();
            if random.bool() {
                Command::Disconnect { from, node: name, input }
            } else {
                Command::Connect { from, node: other, input }
            }
        }
        9 => Command::Collapse { nodes: vec![name, other], name: document.free_name("group") },
        10 => Command::Ungroup { name: document.nodes().iter().find(|(_, node)| node.is_group())?.0.clone() },
        11 => document.paste(&document.excerpt(&[name, other]), [9.0; 2], registry).0,
        12 => Command::Detach { name: document.nodes().iter().find(|(_, node)| node.is_group())?.0.clone() },
        _ => {
            let group = random.choice(document.groups().collect::<Vec<_>>())?;
            let inside = document.definition(registry, &format!("{}{group}", Node::GROUP))?.ok()?;
            Command::Within {
                group: group.into(),
                command: Box::new(random_edit(&inside, registry, random)?),
            }
        }
    })
}

#[test]
fn opening_and_saving_changes_no_byte_nor_do_random_edits_that_are_undone() {
    let registry = flotsam_nodes::registry();
    let mut random = Rng::with_seed(2);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("copy.ron");
    for project in projects() {
        let first = std::fs::read(&project).unwrap();
        std::fs::write(&path, &first).unwrap();
        let mut history = History::new(Document::load(&path).unwrap());
        let saved = |history: &History| {
            history.document().save(&path).map(|()| std::fs::read(&path).unwrap()).unwrap()
        };
        assert!(saved(&history) == first, "{project:?}");
        for _ in 0..40 {
            let Some(edit) = random_edit(history.document(), &registry, &mut random) else { continue };
            history.apply([edit], &registry).ok();
            history.end_step();
            compile(history.document(), &registry, &mut Files::default());
        }
        let edited = saved(&history);
        assert!(
            edited != first && Document::load(&path).unwrap().to_ron() == history.document().to_ron(),
            "{project:?}"
        );
        while history.can_undo() {
            history.undo();
        }
        assert!(saved(&history) == first, "{project:?}");
        while history.can_redo() {
            history.redo();
        }
        assert!(saved(&history) == edited, "{project:?}");
    }
}

#[test]
fn every_preset_is_a_value_that_its_parameter_takes() {
    let registry = flotsam_nodes::registry();
    let values: Vec<_> = registry
        .iter()
        .flat_map(|descriptor| {
            descriptor.presets.iter().flat_map(|preset| &preset.values).map(move |value| (descriptor, value))
        })
        .collect();
    assert!(values.len() > 20);
    for (descriptor, (name, value)) in values {
        assert!(
            descriptor.find_param(name).is_some_and(|spec| spec.accept(value.clone()).is_ok()),
            "{}.{name}",
            descriptor.id
        );
    }
}
