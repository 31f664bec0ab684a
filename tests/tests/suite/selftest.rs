//! A GPU is trusted only once it has proved itself.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::desk::{Desk, PROGRAM};
use crate::gpu_or_skip;

/// Large enough to be worth a driver, since its inflow could fill a wide tank.
const LARGE_PLAN: &str = "plan scene.ron --set tank.size=(9,3,9)";
const TRIAL_NOTE: &str = "before its first use";

struct Answer {
    status: i32,
    json: Value,
    said: String,
}

impl Answer {
    fn has_gpu_stage(&self) -> bool {
        self.json["stages"].as_array().unwrap().iter().any(|stage| stage["device"] == "gpu")
    }

    fn failed_checks(&self) -> Vec<&str> {
        let checks = self.json["checks"].as_array().unwrap().iter();
        checks.filter(|check| check["passed"] != true).map(|check| check["name"].as_str().unwrap()).collect()
    }
}

fn trusting(desk: &Desk, program: &Path, line: &str) -> Command {
    let mut command = desk.command_of(program, line);
    command.arg("--json").env("FLOTSAM_TRUST_SOFTWARE_GPU", "1");
    command
}

fn answer(command: &mut Command) -> Answer {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    let json = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{said}"));
    Answer { status: output.status.code().unwrap(), json, said }
}

fn ask(desk: &Desk, program: impl AsRef<Path>, line: &str) -> Answer {
    answer(&mut trusting(desk, program.as_ref(), line))
}

fn verdict_files(desk: &Desk) -> Vec<PathBuf> {
    let files = std::fs::read_dir(desk.path("settings/flotsam/gpu")).into_iter().flatten();
    files
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension().is_some_and(|end| end == "json"))
        .collect()
}

fn standing(file: &Path) -> Value {
    serde_json::from_slice::<Value>(&std::fs::read(file).unwrap()).unwrap()["standing"].clone()
}

fn overrule(file: &Path, standing: Value) {
    let record = json!({ "adapter": "", "driver": "", "cpu": "", "standing": standing });
    std::fs::write(file, record.to_string()).unwrap();
}

/// A copy of the program in which the text of a shader is changed.
#[cfg(target_os = "linux")]
fn program_with_mistake(folder: &Path, right: &str, wrong: &str) -> PathBuf {
    let mut bytes = std::fs::read(PROGRAM).unwrap();
    let at = bytes
        .windows(right.len())
        .position(|text| text[0] == right.as_bytes()[0] && text == right.as_bytes())
        .unwrap();
    bytes[at..at + right.len()].copy_from_slice(wrong.as_bytes());
    std::fs::write(folder.join("bytes"), bytes).unwrap();
    // Another test's fork could inherit a file that we write, and the program would be too busy to run.
    assert!(
        Command::new("install").args(["bytes", "mistaken"]).current_dir(folder).status().unwrap().success()
    );
    folder.join("mistaken")
}

#[test]
fn the_selftest_passes_and_placement_goes_by_what_it_measured() {
    let Some(_) = gpu_or_skip("the_selftest_passes") else { return };
    let desk = Desk::new();
    let test = ask(&desk, PROGRAM, "selftest");
    assert!(
        test.status == 0 && test.json["passed"] == true && test.failed_checks().is_empty(),
        "{}",
        test.json
    );
    assert!(!test.json["adapter"].as_str().unwrap().is_empty());
    let checks = test.json["checks"].as_array().unwrap();
    for stage in ["prefix sums", "liquid: pressure", "liquid: viscosity", "SPH", "smoke", "waves", "mesher"] {
        assert!(checks.iter().any(|check| check["name"].as_str().unwrap().starts_with(stage)), "{stage}");
    }
    assert!(
        checks.iter().all(|check| ["cpu_seconds", "gpu_seconds"]
            .iter()
            .all(|time| check[time].as_f64().unwrap() > 0.0))
    );
    let [file] = &verdict_files(&desk)[..] else { panic!("one verdict") };
    assert_eq!(standing(file), json!({ "verdict": { "failure": null, "speeds": test.json["costs"] } }));
    assert_eq!(test.json["costs"].as_object().unwrap().len(), 5);

    // The tank counts as 2.25 million particles, so the CPU takes 2.25 s and the GPU 0.225 s more than its fixed cost.
    for (gpu_fixed, is_faster) in [(1.9, true), (2.2, false)] {
        let speeds =
            json!({ "cpu_fixed": 0, "cpu_per_item": 1e-6, "gpu_fixed": gpu_fixed, "gpu_per_item": 1e-7 });
        overrule(
            file,
            json!({ "verdict": { "failure": null, "speeds": { "liquid": speeds, "mesh": speeds } } }),
        );
        let plan = ask(&desk, PROGRAM, LARGE_PLAN);
        assert!(plan.status == 0 && !plan.said.contains(TRIAL_NOTE), "{}", plan.said);
        assert_eq!(plan.has_gpu_stage(), is_faster, "{}", plan.said);
        assert_eq!(plan.said.contains("is slower than the CPU at this size"), !is_faster, "{}", plan.said);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn with_one_wrong_line_in_a_shader_the_gpu_fails_and_is_not_used() {
    let Some(_) = gpu_or_skip("with_one_wrong_line_in_a_shader_the_gpu_fails") else { return };
    let desk = Desk::new();
    let program = program_with_mistake(&desk.path(""), "0.5 + 2.0 * (", "0.5 + 1.8 * (");
    for is_first in [true, false] {
        let plan = ask(&desk, &program, LARGE_PLAN);
        assert!(
            plan.status == 0 && !plan.has_gpu_stage() && plan.said.contains(TRIAL_NOTE) == is_first,
            "{}",
            plan.said
        );
        assert!(plan.json["diagnostics"].to_string().contains("failed its self-test at `liquid: cut cells`"));
    }
    let forced = format!("{LARGE_PLAN} --device gpu");
    let plan = ask(&desk, &program, &forced);
    assert!(plan.has_gpu_stage() && plan.said.contains("its results may be wrong"), "{}", plan.said);
    assert!(
        !ask(&desk, PROGRAM, &forced).said.contains("may be wrong"),
        "the verdict is for those kernels alone"
    );

    let file = &verdict_files(&desk)[0];
    overrule(file, json!({ "verdict": { "failure": null, "speeds": {} } }));
    let test = ask(&desk, &program, "selftest");
    assert!(
        test.status == 1 && test.json["passed"] == false && test.json["adapter"].is_string(),
        "{}",
        test.json
    );
    let failed = test.failed_checks();
    assert!(
        failed[0] == "liquid: cut cells" && failed.iter().all(|name| name.starts_with("liquid")),
        "{failed:?}"
    );
    assert!(test.json["error"].as_str().unwrap().contains("cut cells"));
    assert!(standing(file)["verdict"]["failure"].is_string(), "it replaces the verdict");
}

#[test]
fn with_no_adapter_the_selftest_fails() {
    let desk = Desk::new();
    let test = answer(desk.command("selftest --json").env("WGPU_ADAPTER_NAME", "no such thing"));
    assert_eq!((test.status, &test.json["passed"], &test.json["checks"]), (1, &json!(false), &json!([])));
    assert!(test.json.get("adapter") == Some(&Value::Null) && test.said.contains("no graphics adapter"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_small_scene_loads_no_driver() {
    let Some(_) = gpu_or_skip("a_small_scene_loads_no_driver") else { return };
    let desk = Desk::new();
    let loads_one = |line| {
        let said = answer(trusting(&desk, Path::new(PROGRAM), line).env("LD_DEBUG", "files")).said;
        said.contains("libvulkan") || said.contains("libEGL")
    };
    assert!(!loads_one("bake scene.ron --frames 1..2 --mesh") && verdict_files(&desk).is_empty());
    assert!(loads_one("plan scene.ron --device gpu"));
}

#[test]
#[cfg(target_os = "linux")]
fn ctrl_c_in_a_trial_is_no_verdict() {
    use std::io::{BufRead, BufReader};
    let Some(_) = gpu_or_skip("ctrl_c_in_a_trial_is_no_verdict") else { return };
    let desk = Desk::new();
    let mut command = trusting(&desk, Path::new(PROGRAM), LARGE_PLAN);
    let mut plan = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(plan.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains(TRIAL_NOTE)));
    let file = &verdict_files(&desk)[0];
    assert_eq!(standing(file), json!({ "unfinished": 1 }));
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", plan.id())]).status().unwrap().success());
    // The worker shares the pipe, so this also waits for its end.
    let said: String = lines.collect();
    assert!(plan.wait().unwrap().code() == Some(1) && said.contains("cancelled"), "{said}");
    assert_eq!(standing(file), json!({ "unfinished": 0 }));
}
