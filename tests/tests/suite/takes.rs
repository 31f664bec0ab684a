//! What the cache promises, through the real program.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use flotsam_graph::{Device, Document, Kind, Memo, Role};
use flotsam_tests::{Run, in_repository, resources};
use serde_json::Value;

use crate::desk::Desk;
use crate::nodes::{PROJECTS, others};

/// The files with this extension anywhere under `folder`, in any order.
pub fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let within = |path: PathBuf| match path.is_dir() {
        true => files(&path, extension),
        false => Vec::from_iter(path.extension().is_some_and(|found| found == extension).then_some(path)),
    };
    entries.flat_map(within).collect()
}

/// Starts a bake into the cache `c`, and waits until that has so many frames.
pub fn bake_until(desk: &Desk, line: &str, frames: usize) -> Child {
    let mut command = desk.command(&format!("bake {line} --cache c --json"));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    while files(&desk.path("c"), "frame").len() < frames && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(1));
    }
    child
}

/// A coarse scene for each solver and each of its methods.
fn solvers() -> Vec<String> {
    let each = |scene: &'static str, key: &'static str, methods: &'static str| {
        methods
            .split(' ')
            .map(move |method| format!("{} --set {key}={method}", in_repository(scene).display()))
    };
    let float = "projects/validation/float.ron --set cell=0.1";
    let liquids = each(
        float,
        "method",
        "flip flip_partitioned flip_iterated flip_rigid_fluid sph sph_partitioned sph_monolithic mph",
    );
    let grids = each("tests/data/every_node.ron", "flip_solver.carries", "impulse");
    let level_set = each("tests/data/every_node.ron", "flip_solver.transfer", "level_set");
    let smokes = each(
        "tests/data/flexing.ron --set method=smoke --set smoke.cell=0.1",
        "smoke.method",
        "stable maccormack impulse nfm pfm lfm",
    );
    // The keyed body would crush a welded one.
    let bodies = each(
        "tests/data/every_machine.ron --set imported.bypass=true",
        "rigid_world.method",
        "impulse xpbd penalty",
    );
    let waves = each("tests/data/every_wave.ron", "timeline.fps", "24");
    let deforming = each("tests/data/flexing.ron", "method", "flip sph");
    liquids.chain(grids).chain(level_set).chain(smokes).chain(bodies).chain(waves).chain(deforming).collect()
}

#[test]
fn every_solver_killed_at_random_moments_ends_as_if_unbroken() {
    let mut random = fastrand::Rng::with_seed(7);
    for scene in solvers() {
        let desk = Desk::new();
        let line = format!("{scene} --frames 1..14 --device cpu");
        for frames in [random.usize(1..10), random.usize(11..13)] {
            let mut child = bake_until(&desk, &line, frames);
            std::thread::sleep(Duration::from_micros(random.u64(..3000)));
            child.kill().and_then(|()| child.wait()).unwrap();
        }
        let resumed = desk.ok(&format!("bake {line} --cache c"));
        let whole = desk.ok(&format!("bake {line} --no-cache"));
        assert_eq!(resumed["state_hash"], whole["state_hash"], "{scene}");
        assert!(resumed["frames_reused"].as_u64() >= Some(11), "{scene}: {resumed}");
        desk.ok("cache verify --cache c");
    }
}

#[test]
fn under_every_solver_a_key_in_the_last_quarter_costs_about_a_quarter_and_equals_a_fresh_bake() {
    // The test above resumes every method, and no method has a part in the keys.
    let is_default = |scene: &String| {
        ["=flip", "=sph", "=mph", "=level_set", "=lfm", "world.method=impulse", "fps=24"]
            .iter()
            .any(|end| scene.ends_with(end))
    };
    for scene in solvers().into_iter().filter(is_default) {
        let desk = Desk::new();
        let path = scene.split(' ').next().unwrap();
        let document = Document::load(Path::new(path)).unwrap();
        let Some((gravity, _)) = document.nodes().iter().find(|(_, node)| node.type_id == "gravity") else {
            panic!("{scene} has no gravity")
        };
        let line = |pull: f32, cache: &str| {
            let keys = format!("Keys([(11,(0,-9.81,0)),(14,(0,{pull},0))])");
            desk.ok(&format!(
                "bake {scene} --frames 1..14 --device cpu --set {gravity}.acceleration={keys} {cache}"
            ))
        };
        line(-9.81, "--cache c");
        let edited = line(-3.0, "--cache c");
        let fresh = line(-3.0, "--no-cache");
        assert_eq!(
            (&edited["frames_simulated"], &edited["state_hash"]),
            (&3.into(), &fresh["state_hash"]),
            "{scene}"
        );
        assert_eq!(line(-9.81, "--cache c")["frames_simulated"], 0, "{scene}");
    }
}

/// A parameter of any node that leads to a simulation is in its keys or its variant, unless it only picks the device.
#[test]
fn every_parameter_that_can_reach_a_simulation_changes_the_key() {
    let registry = flotsam_nodes::registry();
    let mut walked = Vec::new();
    for project in PROJECTS {
        let document = Document::load(&in_repository(project)).unwrap();
        let mut memo = Memo::default();
        let mut key = |overrides: &[(&str, String)]| {
            let program =
                Run::after(&mut memo, &resources(Device::Cpu), document.clone(), overrides).ok()?.program;
            let simulation = program.plan().with_role(Role::Simulation)[0];
            Some((program.key(simulation, 8), program.variant(simulation)))
        };
        let plain = key(&[]);
        let branches =
            [vec![], vec![("choice.select", "mph".to_owned())], vec![("choice.select", "hull".to_owned())]];
        for (branch, run) in
            branches.iter().filter_map(|branch| Some((branch, Run::new(project, branch).ok()?)))
        {
            let plan = run.program.plan();
            let plain = if branch.is_empty() { plain.clone() } else { key(branch) };
            for task in
                plan.upstream(plan.with_role(Role::Simulation)[0]).into_iter().map(|task| &plan.tasks[task])
            {
                let id = task.descriptor.id;
                if walked.contains(&id) || (task.name != id && document.nodes().contains_key(id)) {
                    continue;
                }
                walked.push(id);
                for spec in task.descriptor.params.iter().filter(|spec| spec.name != "device") {
                    let target = format!("{}.{}", task.name, spec.name);
                    let now = task.value(spec.name, 1).unwrap();
                    let mut values = others(&format!("{id}.{}", spec.name), spec);
                    if spec.animated && now != spec.default {
                        values = vec![format!("Keys([(1, {now}, Step), (5, {})])", spec.default)];
                    } else if now != spec.default && !matches!(spec.kind, Kind::Path(_)) {
                        values = vec![spec.default.to_string()];
                    } else if matches!(spec.kind, Kind::Path(_)) {
                        values = vec![in_repository("tests/data/tilt.9.obj").display().to_string()];
                        values.retain(|_| spec.shift.is_none());
                    }
                    for value in values {
                        assert_ne!(
                            key(&[&branch[..], &[(&target, value.clone())]].concat()),
                            plain,
                            "{target}={value}"
                        );
                    }
                }
            }
        }
    }
    let downstream = ["Picture", "Probes", "Output", "Layout", "Flow"];
    let missed = registry
        .iter()
        .filter(|descriptor| !downstream.contains(&descriptor.category) && !walked.contains(&descriptor.id));
    assert_eq!(missed.map(|descriptor| descriptor.id).collect::<Vec<_>>(), [""; 0]);
}

pub fn warnings(json: &Value) -> String {
    json["diagnostics"]
        .as_array()
        .unwrap()
        .iter()
        .map(|diagnostic| diagnostic["message"].as_str().unwrap())
        .collect()
}

#[test]
fn damaged_frames_are_named_and_only_they_are_written_again() {
    let desk = Desk::new();
    let line = "bake scene.ron --frames 1..30 --cache c";
    let whole = desk.ok(line);
    let run = Run::new(desk.path("scene.ron").to_str().unwrap(), &[]).unwrap();
    let all = files(&desk.path("c"), "frame");
    let of = |frame| {
        let key = run.program.key(run.program.plan().with_role(Role::Simulation)[0], frame);
        all.iter().find(|file| file.file_stem().unwrap() == &*key).unwrap().clone()
    };
    let cut = of(13);
    let flipped = of(22);
    let mut bytes = std::fs::read(of(22)).unwrap();
    std::fs::write(&cut, &std::fs::read(&cut).unwrap()[..100]).unwrap();
    bytes[500] ^= 1;
    std::fs::write(&flipped, bytes).unwrap();
    let times = || all.iter().map(|file| file.metadata().unwrap().modified().unwrap()).collect::<Vec<_>>();
    let before = times();
    let (status, verified) = desk.run("cache verify --cache c");
    let again = desk.ok(line);
    for name in [cut, flipped].map(|file| file.file_name().unwrap().to_str().unwrap().to_owned()) {
        assert!(
            status == 1
                && verified["error"].as_str().unwrap().contains(&name)
                && warnings(&again).contains(&name)
        );
    }
    // Each is reached from the checkpoint before it, at 11 and at 21.
    assert_eq!((&again["frames_simulated"], &again["state_hash"]), (&3.into(), &whole["state_hash"]));
    assert_eq!(before.into_iter().zip(times()).filter(|(a, b)| a != b).count(), 2);
    desk.ok("cache verify --cache c");
}

#[cfg(unix)]
#[test]
fn a_full_blocked_or_vanished_folder_is_named_and_good_frames_survive() {
    let desk = Desk::new();
    desk.ok("bake scene.ron --frames 1..5 --cache c");
    // Files of a checkpoint's size no longer fit.
    let mut limited = Command::new("sh");
    limited.args([
        "-c",
        "trap '' XFSZ; ulimit -f 100; exec \"$0\" \"$@\"",
        env!("CARGO_BIN_EXE_flotsam-under-test"),
    ]);
    let full = limited
        .args("bake scene.ron --frames 1..30 --cache c".split(' '))
        .current_dir(desk.path(""))
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&full.stderr);
    assert!(
        full.status.code() == Some(1) && said.contains("c/baked/") && said.contains("cannot write"),
        "{said}"
    );
    desk.ok("cache verify --cache c");
    assert_eq!(desk.ok("bake scene.ron --frames 1..30 --cache c")["frames_reused"], 11);

    let (status, blocked) = desk.run("bake scene.ron --cache scene.ron/inside");
    assert!(status == 1 && blocked["error"].as_str().unwrap().contains("scene.ron/inside"));

    let child = bake_until(&desk, "scene.ron --frames 1..200", 35);
    signal("-STOP", &child);
    std::fs::rename(desk.path("c"), desk.path("gone")).unwrap();
    signal("-CONT", &child);
    let vanished = child.wait_with_output().unwrap();
    assert!(
        vanished.status.code() == Some(1)
            && String::from_utf8_lossy(&vanished.stdout).contains(r#"{"error":"c"#)
    );
}

#[cfg(unix)]
pub fn signal(which: &str, child: &Child) {
    assert!(
        Command::new("sh").args(["-c", &format!("kill {which} {}", child.id())]).status().unwrap().success()
    );
}

#[cfg(unix)]
#[test]
fn ctrl_c_leaves_a_bake_ready_to_resume_and_prune_spares_one_that_is_under_way() {
    let desk = Desk::new();
    let child = bake_until(&desk, "scene.ron --frames 1..100000", 15);
    assert_eq!(desk.ok("cache --cache c")["takes"][0]["baking"], true);
    assert_eq!(desk.ok("cache prune --yes --cache c")["files"], 0);
    signal("-INT", &child);
    let stopped = child.wait_with_output().unwrap();
    assert!(
        stopped.status.code() == Some(1) && String::from_utf8_lossy(&stopped.stdout).contains("cancelled")
    );
    assert_eq!(desk.ok("bake scene.ron --frames 1..15 --cache c")["frames_simulated"], 0);
}

#[test]
fn two_processes_bake_into_one_cache_at_once() {
    let desk = Desk::new();
    let line = "scene.ron --frames 1..40";
    let whole = desk.ok(&format!("bake {line} --no-cache"));
    for child in [bake_until(&desk, line, 0), bake_until(&desk, line, 0)] {
        let json: Value = serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
        assert_eq!(json["state_hash"], whole["state_hash"]);
    }
    desk.ok("cache verify --cache c");
    assert_eq!(desk.ok("cache --cache c")["takes"].as_array().unwrap().len(), 1);
}

#[test]
fn no_prune_touches_a_pinned_take_or_the_frames_that_it_shares() {
    let desk = Desk::new();
    desk.replace("scene.ron", "\"height\": 60", "\"height\": 60, \"quality\": \"draft\"");
    let late = |pull: i32| {
        format!(
            "bake scene.ron --cache c --set gravity.acceleration=Keys([(11,(0,-9.81,0)),(20,(0,{pull},0))])"
        )
    };
    let names = || {
        desk.ok("cache list --cache c")["takes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| entry["name"].to_string())
            .collect::<String>()
    };
    desk.ok(&format!("{} --frames 1..15 --take hero --pin", late(0)));
    assert_eq!(desk.ok(&format!("{} --frames 1..20 --take hero", late(0)))["frames_simulated"], 5);
    assert_eq!(names(), r#""hero""#);
    desk.ok(&format!("{} --frames 1..20 --take other", late(5)));
    desk.ok("bake scene.ron --cache c --set rigid_body.density=300");
    for (line, why) in [
        (format!("{} --take hero", late(7)) + " --frames 1..20", "pinned"),
        ("cache prune hero --cache c".into(), "pinned"),
        ("cache pin heor --cache c".into(), "hero"),
    ] {
        assert!(desk.run(&line).1["error"].as_str().unwrap().contains(why), "{line}");
    }
    std::fs::write(desk.path("c/baked/notes.txt"), "mine").unwrap();
    let count = || files(&desk.path("c"), "frame").len();
    for spares_all in ["--dry-run", "--scratch", "--older-than 1", "--keep 1000"] {
        desk.ok(&format!("cache prune {spares_all} --cache c"));
        assert_eq!(count(), 20 + 9 + 8, "{spares_all}");
    }
    desk.ok("cache prune other --cache c");
    assert_eq!(count(), 20 + 8);
    desk.ok("cache prune --keep 0 --cache c");
    desk.ok("cache prune --yes --cache c");
    assert_eq!((count(), names()), (20, r#""hero""#.into()));

    // It has its own copy of the mesh.
    desk.replace("wedge.obj", "v 1 0 0", "v 2 0 0");
    let compared = desk.ok("compare scene.ron --take hero --out page.html --cache c --frames 1..4");
    assert!(
        compared["runs"][0]["failure"].is_null()
            && compared["runs"][0]["state_hash"] != compared["runs"][1]["state_hash"]
    );
    desk.ok("cache unpin hero --cache c");
    desk.ok("cache prune hero --cache c");
    desk.ok("cache prune --yes --cache c");
    assert!(count() == 0 && desk.path("c/baked/notes.txt").exists());
}

#[test]
fn a_sequence_s_file_outdates_only_the_frames_that_it_acts_on() {
    let desk = Desk::new();
    let text = std::fs::read_to_string(in_repository("tests/data/tilt.1.obj")).unwrap();
    let line = "bake flexing.ron --frames 1..14 --cache c";
    let write = |frame: i32, height: f32| {
        let text = text.replace(" 0 ", &format!(" {height} "));
        std::fs::write(desk.path(&format!("tilt.{frame:03}.obj")), text).unwrap()
    };
    std::fs::copy(in_repository("tests/data/flexing.ron"), desk.path("flexing.ron")).unwrap();
    for frame in 1..=14 {
        write(frame, 0.01 * frame as f32);
    }
    let before = desk.ok(line);
    write(12, 0.3);
    write(15, 0.0);
    let after = desk.ok(line);
    let fresh = desk.ok("bake flexing.ron --frames 1..14 --no-cache");
    assert!(
        after["frames_reused"] == 11
            && after["state_hash"] == fresh["state_hash"]
            && after["state_hash"] != before["state_hash"]
    );
    std::fs::write(desk.path("tilt.013.obj"), "v 1 2\n").unwrap();
    assert!(desk.run(line).1["error"].as_str().unwrap().contains("tilt.013.obj"));
    assert!(
        desk.run(&format!("{line} --set floor.path=none.##.obj")).1["error"]
            .as_str()
            .unwrap()
            .contains("no file has such a name")
    );
}
