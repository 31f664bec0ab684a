use std::path::{Path, PathBuf};
use std::sync::Arc;

use flotsam_graph::*;

use crate::toys::*;

fn program(text: &str) -> Program {
    Program::new(compiled(text).plan.unwrap(), &mut Memo::default(), &Resources::new(u64::MAX), &false.into())
        .unwrap()
}

/// As a new process would: the meter at `last`, and how many frames were simulated to get frames 1 to `last`.
fn run(text: &str, folder: &Path, last: i32, purpose: Purpose) -> Result<(f64, u64), Diagnostic> {
    let program = program(text);
    let mut runner = Runner::new(Arc::new(Cache::new(0, Some(folder.to_owned()))));
    let [simulation, meter] = [Role::Simulation, Role::Probe].map(|role| program.plan().with_role(role)[0]);
    let mut records = Vec::new();
    runner.run(
        &program,
        &Request::new(vec![simulation], 1..=last, purpose),
        &false.into(),
        &mut |event| {
            if let Event::Frame(_, latest) = event {
                records = latest.to_vec();
            }
            Ok(())
        },
    )?;
    let reading =
        Evaluator::default().evaluate(&program, meter, last, &records, &false.into(), &mut Vec::new())?;
    Ok((*reading.downcast_ref().unwrap(), runner.stats.frames_simulated))
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let children = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    children.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

#[test]
fn the_cache_keeps_exactly_the_frames_that_an_edit_cannot_have_changed() {
    let folder = tempfile::tempdir().unwrap();
    let bake = |text: &str, last| run(text, folder.path(), last, Purpose::Bake).unwrap();
    assert_eq!(bake(PROJECT, 25), (24.0, 25));
    assert_eq!(bake(PROJECT, 41), (40.0, 16), "a longer range goes on from the end");
    assert_eq!(bake(&PROJECT.replace("tap", "spout").replace("speed", "flow"), 41), (40.0, 0), "names");
    assert_eq!(bake(&edited("type: \"sum\",", "type: \"sum\", at: (5, 5),"), 41), (40.0, 0), "layout");
    assert_eq!(
        bake(&edited("type: \"meter\",", "type: \"meter\", params: {\"gain\": 2},"), 41),
        (80.0, 0),
        "downstream"
    );
    assert_eq!(
        bake(&edited("type: \"pipe\",", "type: \"pipe\", params: {\"bore\": 1},"), 41),
        (40.0, 0),
        "a default, spelt out"
    );
    assert_eq!(bake(&edited("24,", "Keys([(1, 24, Step), (32, 48)]),"), 41), (50.0, 10), "a key at frame 32");
    assert_eq!(bake(&edited("24,", "48,"), 41), (80.0, 41), "a value");
    assert_eq!(bake(&edited("version: 1,", "version: 1, timeline: (fps: 12),"), 41), (80.0, 41), "the rate");
}

#[test]
fn a_files_bytes_are_in_the_key_and_its_name_is_not() {
    let folder = tempfile::tempdir().unwrap();
    let bake = |name: &str, bytes: &str| {
        std::fs::write(folder.path().join(name), bytes).unwrap();
        let params = format!(
            "type: \"file\", params: {{\"path\": {}}},",
            Value::Text(folder.path().join(name).to_string_lossy().into())
        );
        run(&edited("type: \"pipe\",", &params), folder.path(), 5, Purpose::Bake).unwrap().1
    };
    assert_eq!([bake("a", "one"), bake("b", "one"), bake("b", "two")], [5, 0, 5]);
}

#[test]
fn damaged_files_are_simulated_again() {
    let folder = tempfile::tempdir().unwrap();
    run(PROJECT, folder.path(), 25, Purpose::Bake).unwrap();
    for (index, file) in files(folder.path()).iter().enumerate() {
        let mut bytes = std::fs::read(file).unwrap();
        let at = index % bytes.len();
        if index % 2 == 0 {
            bytes[at] ^= 1
        } else {
            bytes.truncate(at)
        }
        std::fs::write(file, bytes).unwrap();
    }
    assert_eq!(run(PROJECT, folder.path(), 25, Purpose::Bake).unwrap(), (24.0, 25));
}

#[test]
fn another_makers_bake_plays_but_is_not_continued() {
    let folder = tempfile::tempdir().unwrap();
    run(PROJECT, folder.path(), 25, Purpose::Bake).unwrap();
    let maker = files(folder.path())[0].parent().unwrap().to_owned();
    std::fs::rename(&maker, maker.with_file_name("older")).unwrap();
    assert_eq!(run(PROJECT, folder.path(), 25, Purpose::Play).unwrap(), (24.0, 0));
    let record = program(PROJECT).cached(&Cache::new(0, Some(folder.path().to_owned())), 2, 7).unwrap();
    assert_eq!(record.foreign_maker(), Some("older"));
    assert_eq!(run(PROJECT, folder.path(), 25, Purpose::Bake).unwrap(), (24.0, 25));
}

#[test]
fn a_bake_takes_over_played_frames() {
    let folder = tempfile::tempdir().unwrap();
    let held = || program(PROJECT).retention(&Cache::new(0, Some(folder.path().to_owned())), 1..=4);
    run(PROJECT, folder.path(), 3, Purpose::Play).unwrap();
    assert_eq!(run(PROJECT, folder.path(), 2, Purpose::Bake).unwrap(), (1.0, 0));
    assert_eq!(held(), [Some(Retention::Baked), Some(Retention::Baked), Some(Retention::Cached), None]);
}

#[test]
fn a_value_that_turns_bad_stops_the_run_at_its_node_and_frame() {
    let folder = tempfile::tempdir().unwrap();
    let text = edited("24,", "Expr(\"1 / (12 - frame)\"),");
    let error = run(&text, folder.path(), 20, Purpose::Bake).unwrap_err();
    assert_eq!((error.node(), error.field(), error.frame()), (Some("tap"), Some("rate"), Some(12)));
    assert_eq!(run(&text, folder.path(), 11, Purpose::Bake).unwrap().1, 0, "the frames before it are kept");
}
