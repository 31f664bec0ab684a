//! `flotsam nodes`: the node reference, from the descriptors. Its text is `docs/reference/nodes.md`.

use flotsam_graph::{Descriptor, Diagnostic, Input, Kind, Output, ParamSpec, Preset, Value};
use serde_json::json;

use super::{Failure, Outcome};

const HEADING: &str =
    "# Nodes\n\n`flotsam nodes` prints this page. A parameter marked ◆ can be keyed or depend on time.\n";

pub(super) fn run(type_id: Option<&str>) -> Result<Outcome, Failure> {
    let registry = flotsam_nodes::registry();
    let chosen: Vec<&Descriptor> = registry
        .iter()
        .map(|descriptor| &**descriptor)
        .filter(|found| type_id.is_none_or(|id| id == found.id))
        .collect();
    if let Some(id) = type_id
        && chosen.is_empty()
    {
        let known: Vec<_> = registry.iter().map(|descriptor| descriptor.id).collect();
        return Err(Failure(vec![Diagnostic::error(format!(
            "there is no node type `{id}`. Choose from {}",
            known.join(", ")
        ))]));
    }
    let mut text = if type_id.is_none() { HEADING.to_owned() } else { String::new() };
    for category in chosen.chunk_by(|a, b| a.category == b.category) {
        text += &format!("\n## {}\n", category[0].category);
        text.extend(category.iter().map(|descriptor| markdown(descriptor)));
    }
    Ok(Outcome { text, json: json!({ "nodes": chosen.into_iter().map(describe).collect::<Vec<_>>() }) })
}

fn markdown(descriptor: &Descriptor) -> String {
    let mut text = format!("\n### {} (`{}`)\n\n{}\n\n", descriptor.title, descriptor.id, descriptor.help);
    for input in &descriptor.inputs {
        text += &format!(
            "- Input `{}`: {}, {}. {}\n",
            input.name,
            input.port_type.name,
            wire_count(input),
            input.help
        );
    }
    for output in &descriptor.outputs {
        text += &format!("- Output `{}`: {}.\n", output.name, output.port_type.name);
    }
    if !descriptor.params.is_empty() {
        text += "\n| Parameter | Default | Values | |\n|---|---|---|---|\n";
    }
    for spec in &descriptor.params {
        let values = match &spec.kind {
            Kind::Choice(choices) => format!("`{}`", choices.join("`, `")),
            _ => [spec.range_text().as_str(), spec.unit].join(" ").trim().to_owned(),
        };
        let condition = spec
            .only_if
            .as_ref()
            .map_or(String::new(), |(other, value)| format!(" Only while `{other}` is {value}."));
        text += &format!(
            "| `{}`{} | `{}` | {values} | {}{condition} |\n",
            spec.name,
            if spec.animated { " ◆" } else { "" },
            spec.default,
            spec.help
        );
    }
    text
}

fn wire_count(input: &Input) -> &'static str {
    match (input.required, input.many) {
        (true, false) => "one wire",
        (false, false) => "optional",
        (true, true) => "one or more wires",
        (false, true) => "any number of wires",
    }
}

fn describe(descriptor: &Descriptor) -> serde_json::Value {
    let input = |input: &Input| {
        json!({
            "name": input.name, "type": input.port_type.name, "required": input.required, "many": input.many,
            "help": input.help,
        })
    };
    let output = |output: &Output| json!({ "name": output.name, "type": output.port_type.name });
    let preset = |preset: &Preset| {
        let values = preset.values.iter().map(|(param, value)| (param.to_string(), value_json(value)));
        json!({ "title": preset.title, "values": serde_json::Map::from_iter(values) })
    };
    let param = |spec: &ParamSpec| {
        let choices = if let Kind::Choice(choices) = &spec.kind { Some(choices) } else { None };
        json!({
            "name": spec.name, "default": value_json(&spec.default), "unit": spec.unit, "min": spec.range.0,
            "max": spec.range.1, "choices": choices, "animated": spec.animated, "live": spec.live,
            "advanced": spec.advanced, "help": spec.help,
        })
    };
    json!({
        "type": descriptor.id, "version": descriptor.version, "title": descriptor.title,
        "category": descriptor.category, "help": descriptor.help,
        "inputs": descriptor.inputs.iter().map(input).collect::<Vec<_>>(),
        "outputs": descriptor.outputs.iter().map(output).collect::<Vec<_>>(),
        "params": descriptor.params.iter().map(|spec| param(spec)).collect::<Vec<_>>(),
        "presets": descriptor.presets.iter().map(preset).collect::<Vec<_>>(),
    })
}

fn value_json(value: &Value) -> serde_json::Value {
    match value {
        Value::Bool(flag) => json!(flag),
        Value::Number(number) => json!(number),
        Value::Vector(vector) => json!(vector),
        Value::Text(text) => json!(text),
        Value::Words(words) => json!(words),
    }
}
