//! What the descriptors claim of their parameters.

use std::collections::BTreeSet;

use flotsam_graph::{Behaviour, Gizmo, Kind, Program, Role};
use flotsam_tests::Run;

use super::{PROJECTS, others};

/// A preview starts at the first of these frames, and is compared at the last.
const PREVIEW: std::ops::Range<i32> = 1..4;

/// The state hash of a preview that takes up `edited` in the middle of `run`.
fn previewed(run: &mut Run, edited: &Program) -> String {
    let cancel = false.into();
    let mut preview = run.runner.preview(&run.program, PREVIEW.start, &cancel).unwrap();
    let records = PREVIEW.map(|_| preview.advance(edited, None, &cancel).unwrap()).last().unwrap();
    records[0].1.state_hash()
}

fn simulated(run: &mut Run) -> String {
    run.go_to(PREVIEW.end).unwrap();
    run.records[0].1.state_hash()
}

#[test]
fn a_running_preview_takes_up_every_live_parameter() {
    let mut tried = BTreeSet::new();
    let mut ignored = Vec::new();
    for project in PROJECTS {
        let mut unedited = Run::new(project, &[]).unwrap();
        let mut playing = Run::new(project, &[]).unwrap();
        let usual = simulated(&mut unedited);
        assert_eq!(previewed(&mut playing, &unedited.program), usual, "{project}");
        let plan = unedited.program.plan();
        for task in plan.upstream(plan.with_role(Role::Simulation)[0]) {
            let task = &plan.tasks[task];
            // The projects name one node of each type after that type.
            if task.name != task.descriptor.id {
                continue;
            }
            for spec in task.descriptor.params.iter().filter(|spec| spec.live) {
                let target = format!("{}.{}", task.name, spec.name);
                if !tried.insert(target.clone()) {
                    continue;
                }
                let value = others(&target, spec).remove(0);
                let mut edited = Run::new(project, &[(&target, value)]).unwrap();
                assert!(edited.program.plan().continues(plan), "{target} restarts the preview");
                // What changes a run from the start must change a preview too.
                if previewed(&mut playing, &edited.program) == usual && simulated(&mut edited) != usual {
                    ignored.push(target);
                }
            }
        }
    }
    assert_eq!(ignored, [""; 0]);
    for descriptor in flotsam_nodes::registry().iter() {
        let runs_once = matches!(descriptor.behaviour, Behaviour::Once(_));
        for spec in descriptor.params.iter().filter(|spec| spec.live && runs_once) {
            let target = format!("{}.{}", descriptor.id, spec.name);
            assert!(tried.contains(&target), "no project tries {target}");
        }
    }
}

#[test]
fn a_condition_names_a_value_that_the_other_parameter_takes() {
    for descriptor in flotsam_nodes::registry().iter() {
        for (other, value) in descriptor.params.iter().filter_map(|spec| spec.only_if.as_ref()) {
            let is_taken =
                descriptor.find_param(other).is_some_and(|spec| spec.accept(value.clone()).is_ok());
            assert!(is_taken, "{}.{other} is never {value}", descriptor.id);
        }
    }
}

#[test]
fn a_gizmo_role_is_on_one_parameter_of_the_right_kind() {
    for descriptor in flotsam_nodes::registry().iter() {
        let mut seen = Vec::new();
        for spec in &descriptor.params {
            let Some(gizmo) = spec.gizmo else { continue };
            let fits = match gizmo {
                Gizmo::Level | Gizmo::Height => spec.kind == Kind::Number,
                Gizmo::Size | Gizmo::Scale => matches!(spec.kind, Kind::Number | Kind::Vector),
                Gizmo::Position | Gizmo::Rotation | Gizmo::Direction | Gizmo::CentredSize | Gizmo::Point => {
                    spec.kind == Kind::Vector
                }
            };
            assert!(fits && !seen.contains(&gizmo), "{}.{}", descriptor.id, spec.name);
            seen.push(gizmo);
        }
    }
}
