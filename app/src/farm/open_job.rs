//! The job as an Open Job Description template, of the 2023-09 specification.

use serde_json::{Value, json};

use super::{Estimate, Needs, Step, TICKET, Ticket};

pub const TEMPLATE: &str = "template.json";

/// The specification counts memory in MiB.
fn amounts(needs: Needs) -> Value {
    let least = [
        ("vcpu", Some(needs.cores as u64)),
        ("memory", Some(needs.memory_mebibytes)),
        ("gpu", needs.needs_gpu.then_some(1)),
        ("gpu.memory", needs.gpu_mebibytes),
    ];
    let amount = |(name, least): (&str, Option<u64>)| {
        Some(json!({"name": format!("amount.worker.{name}"), "min": least?}))
    };
    least.into_iter().filter_map(amount).collect()
}

/// Names go in as the defaults of parameters, where `{{…}}` is not expanded.
pub fn template(ticket: &Ticket, estimate: Estimate, name: &str, program: &str) -> Value {
    let step = |(step, after): (Step, &[Step])| {
        let last = ticket.tasks(step).checked_sub(1)?;
        let arguments =
            ["task", &format!("{{{{Param.JobFolder}}}}/{TICKET}"), step.word(), "{{Task.Param.Task}}"]
                .map(str::to_owned);
        let mut own = json!({
            "name": step.word(),
            "hostRequirements": {"amounts": amounts(Needs::of(step, ticket, estimate))},
            "parameterSpace": {"taskParameterDefinitions": [{"name": "Task", "type": "INT", "range": format!("0-{last}")}]},
            "script": {"actions": {"onRun": {"command": "{{Param.Flotsam}}", "args": arguments}}},
        });
        if !after.is_empty() {
            own["dependencies"] = after.iter().map(|other| json!({"dependsOn": other.word()})).collect();
        }
        Some(own)
    };
    let order: [(Step, &[Step]); 4] = [
        (Step::Bake, &[]),
        (Step::Frames, &[Step::Bake]),
        (Step::Whole, &[Step::Bake]),
        (Step::Gather, &[Step::Whole]),
    ];
    json!({
        "specificationVersion": "jobtemplate-2023-09",
        "name": "{{Param.Name}}",
        "parameterDefinitions": [
            {"name": "Name", "type": "STRING", "default": name},
            {"name": "Flotsam", "type": "STRING", "default": program, "description": "The program, as the workers find it."},
            {"name": "JobFolder", "type": "PATH", "objectType": "DIRECTORY", "dataFlow": "NONE", "default": ".",
             "description": "This template's folder. All workers must share the one above it."},
        ],
        "steps": order.into_iter().filter_map(step).collect::<Value>(),
    })
}
