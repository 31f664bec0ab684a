//! The job as an Open Job Description template, of the 2023-09 specification.

use serde_json::{Value, json};

use super::{Estimate, MANIFEST, Manifest, Requirements, Step};

pub const TEMPLATE: &str = "template.json";

/// The specification counts memory in MiB.
fn amounts(needs: Requirements) -> Value {
    let least = [
        ("vcpu", Some(needs.cores as u64)),
        ("memory", Some(needs.memory_mebibytes)),
        ("gpu", needs.needs_gpu.then_some(1)),
        ("gpu.memory", needs.gpu_mebibytes),
    ];
    let mut amounts = Vec::new();
    for (name, least) in least {
        if let Some(least) = least {
            amounts.push(json!({"name": format!("amount.worker.{name}"), "min": least}));
        }
    }
    amounts.into()
}

/// Names go in as the defaults of parameters, where `{{…}}` is not expanded.
pub fn template(manifest: &Manifest, estimate: Estimate, name: &str, program: &str) -> Value {
    let step = |step: Step, after: &[Step]| {
        let last = manifest.tasks(step).checked_sub(1)?;
        let arguments =
            ["task", &format!("{{{{Param.JobFolder}}}}/{MANIFEST}"), step.word(), "{{Task.Param.Task}}"]
                .map(str::to_owned);
        let mut definition = json!({
            "name": step.word(),
            "hostRequirements": {"amounts": amounts(Requirements::of(step, manifest, estimate))},
            "parameterSpace": {
                "taskParameterDefinitions": [{"name": "Task", "type": "INT", "range": format!("0-{last}")}],
            },
            "script": {"actions": {"onRun": {"command": "{{Param.Flotsam}}", "args": arguments}}},
        });
        if !after.is_empty() {
            definition["dependencies"] =
                after.iter().map(|other| json!({"dependsOn": other.word()})).collect();
        }
        Some(definition)
    };
    let steps = [
        step(Step::Bake, &[]),
        step(Step::Frames, &[Step::Bake]),
        step(Step::Whole, &[Step::Bake]),
        step(Step::Gather, &[Step::Whole]),
    ];
    json!({
        "specificationVersion": "jobtemplate-2023-09",
        "name": "{{Param.Name}}",
        "parameterDefinitions": [
            {"name": "Name", "type": "STRING", "default": name},
            {"name": "Flotsam", "type": "STRING", "default": program,
             "description": "The program, as the workers find it."},
            {"name": "JobFolder", "type": "PATH", "objectType": "DIRECTORY", "dataFlow": "NONE",
             "default": ".",
             "description": "This template's folder. All workers must share the one above it."},
        ],
        "steps": steps.into_iter().flatten().collect::<Value>(),
    })
}
