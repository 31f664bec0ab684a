//! A solver's version rises whenever its results change.
//!
//! Each case is a few steps of a small scene, and `tests/data/versions/` records what it gives under the versions in its
//! maker. A case is held to that record in two ways:
//!
//! - On every machine, weighted means of its results must agree within a tolerance that is above the rounding that
//!   instruction sets and maths libraries differ by.
//! - On a kind of machine that has been recorded, every bit of its results and of its first checkpoint must agree.
//!
//! After a wanted change, raise the solver's version in `sim/src/versions.rs` and refresh the record:
//!
//! ```sh
//! FLOTSAM_VERSIONS=record cargo test -p flotsam-tests --test suite versions
//! ```
//!
//! That replaces a case's results only if one of its versions has risen.

mod cases;
mod readings;
mod record;

use std::io::Write;

use flotsam_graph::{Device, Document, Role};
use flotsam_sim::Component;
use flotsam_tests::{Run, in_repository, resources};
use serde_json::{Map, Value, json};

use crate::gpu_or_skip;
use cases::Case;
use record::{Verdict, judge, largest_change};

/// A case is recorded only if a nudge of the size of rounding moves it by less than this share of its tolerance.
const SHARE_FOR_ROUNDING: f64 = 0.25;
const REFRESH: &str = "FLOTSAM_VERSIONS=record cargo test -p flotsam-tests --test suite versions";

fn hold_to_record(file: &str, cases: &[Case], device: Device) {
    let path = in_repository("tests/data/versions").join(file);
    let before: Map<String, Value> = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    let is_refreshing = std::env::var("FLOTSAM_VERSIONS").as_deref() == Ok("record");
    let folder = cases::folder_with_meshes();
    let mut after = Map::new();
    let mut faults = Vec::new();
    let mut new_machines = 0;
    for case in cases {
        let found = readings::of_case(case, folder.path(), device);
        let refreshed = match judge(case, &found, &before) {
            Verdict::Same => before[case.name].clone(),
            Verdict::NewMachine(entry) => {
                new_machines += 1;
                entry
            }
            Verdict::Risen(entry) if is_refreshing => {
                let nudged = readings::of_case(&case.nudged(), folder.path(), device);
                let (quantity, change) = largest_change(&nudged["readings"], &found["readings"]);
                println!("{}: a nudge changes `{quantity}` by {change:.1e}", case.name);
                let why = || {
                    format!(
                        "{}: rounding alone changes `{quantity}` by {change:.1e}. Make the case calmer",
                        case.name
                    )
                };
                faults.extend((change > SHARE_FOR_ROUNDING * case.tolerance).then(why));
                entry
            }
            Verdict::Risen(entry) => {
                faults.push(format!("{}: a version has risen. Run {REFRESH}", case.name));
                entry
            }
            Verdict::Refused(why) => {
                faults.push(format!("{}: {why}", case.name));
                continue;
            }
        };
        after.insert(case.name.into(), refreshed);
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    if is_refreshing {
        std::fs::write(&path, serde_json::to_string_pretty(&after).unwrap() + "\n").unwrap();
    } else if new_machines > 0 {
        // Written directly, because the test harness hides what passing tests print.
        let note =
            "cases agree within their tolerances. The record has no exact bits for this kind of machine";
        writeln!(std::io::stderr(), "NOTE versions: {new_machines} {note}; `{REFRESH}` adds them").ok();
    }
}

#[test]
fn results_on_the_cpu_are_those_recorded_for_the_solvers_versions() {
    hold_to_record("cpu.json", &cases::on_cpu(), Device::Cpu);
}

#[test]
fn results_on_the_gpu_are_those_recorded_for_the_kernels_versions() {
    let test = "versions::results_on_the_gpu_are_those_recorded_for_the_kernels_versions";
    let Some(_) = gpu_or_skip(test) else { return };
    hold_to_record("gpu.json", &cases::on_gpu(), Device::Gpu);
}

#[test]
fn every_solver_has_a_case() {
    let cases = [cases::on_cpu(), cases::on_gpu()].concat();
    for solver in Component::ALL {
        assert!(cases.iter().any(|case| case.solver == solver), "{solver:?}");
    }
}

#[test]
fn a_maker_names_just_the_solvers_that_take_part() {
    let expect = |project: &str, method: Option<&str>, solvers: &[Component]| {
        let document = Document::load(&in_repository(&format!("projects/{project}.ron"))).unwrap();
        let overrides: Vec<_> = method.map(|method| ("method", method.to_owned())).into_iter().collect();
        let program = Run::of(&resources(Device::Cpu), document, &overrides).unwrap().program;
        let maker = program.simulation(program.plan().with_role(Role::Simulation)[0]).unwrap().maker();
        let versions: Vec<_> =
            solvers.iter().map(|solver| format!("{}{}", solver.name(), solver.version().number)).collect();
        assert_eq!(maker, format!("{}-cpu-{}", versions.join("_"), flotsam_sim::simd_name()));
    };
    expect("bench/dam_flip", None, &[Component::GridLiquid]);
    expect("bench/plume", None, &[Component::Smoke]);
    expect("bench/pile", Some("xpbd"), &[Component::Xpbd, Component::Colliders]);
    expect("validation/float", Some("mph"), &[Component::Mph, Component::Impulse, Component::Colliders]);
    expect("validation/ocean", None, &[Component::OpenWater]);
}

#[test]
fn the_record_takes_other_results_only_with_a_higher_version() {
    let case = cases::on_cpu().swap_remove(0);
    let solver = case.solver.name();
    let entry = |version: u32, mean: &str, machine: &str, bits: &str| {
        json!({
            "versions": { solver: version }, "readings": { "speed": mean }, "bits": { machine: bits }
        })
    };
    let recorded = Map::from_iter([(case.name.to_owned(), entry(5, "2 1", "here", "aa"))]);
    let verdict = |found: Value| judge(&case, &found, &recorded);
    assert!(matches!(verdict(entry(5, "2 1", "here", "aa")), Verdict::Same));
    assert!(matches!(verdict(entry(5, "2 1.000001", "there", "bb")), Verdict::NewMachine(_)));
    assert!(matches!(verdict(entry(6, "2 1.5", "here", "bb")), Verdict::Risen(_)));
    for changed in [
        entry(5, "2 1", "here", "bb"),
        entry(5, "2 1.002", "there", "bb"),
        entry(5, "2 NaN", "there", "bb"),
        entry(4, "2 1.5", "here", "bb"),
    ] {
        assert!(matches!(verdict(changed.clone()), Verdict::Refused(_)), "{changed}");
    }
    // Nor does it help to delete the record, or to rename the case.
    let changed = entry(5, "2 1.5", "here", "bb");
    assert!(matches!(judge(&case, &changed, &Map::new()), Verdict::Refused(_)));
    assert!(matches!(
        judge(&Case { name: "renamed", ..case.clone() }, &changed, &recorded),
        Verdict::Refused(_)
    ));
}
