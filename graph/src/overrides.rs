//! `--set CONTROL=VALUE` and `--set NODE.PARAM=VALUE`.

use std::sync::Arc;

use crate::diagnostic::{Diagnostic, unknown};
use crate::document::{Document, Param};
use crate::file::parse_param;
use crate::param::{Kind, ParamSpec};
use crate::registry::Registry;
use crate::timeline::Timeline;
use crate::value::Value;

/// Sets `target` to `text`, in place of any animation. A path is relative to the working folder.
pub fn apply_override(
    document: &mut Document,
    registry: &Registry,
    target: &str,
    text: &str,
) -> Result<(), Diagnostic> {
    set(document, registry, target.trim(), text)
        .map_err(|why| Diagnostic::error(format!("--set {target}={text}: {why}")))
}

fn set(document: &mut Document, registry: &Registry, target: &str, text: &str) -> Result<(), String> {
    let Some((owner, name)) = target.split_once('.') else {
        let before = document
            .controls
            .get(target)
            .ok_or_else(|| unknown("control", target, document.controls.keys().map(String::as_str)))?;
        let param = read(
            text,
            document.control_spec(registry, target).as_deref(),
            matches!(before, Param::Value(Value::Text(_))),
        )?;
        document.controls.insert(target.to_owned(), param);
        Arc::make_mut(&mut document.layout).forget_position(&["controls", target]);
        return Ok(());
    };
    let find = |specs: &[Arc<ParamSpec>]| {
        let spec = specs
            .iter()
            .find(|spec| spec.name == name)
            .ok_or_else(|| unknown("parameter", name, specs.iter().map(|spec| spec.name)))?;
        read(text, Some(spec), false)
    };
    let group = document.nodes.get(owner).and_then(|node| document.definition(registry, &node.type_id));
    match document.nodes.get_mut(owner) {
        Some(node) if name == "bypass" => node.bypass = text.parse().map_err(|_| "expected true or false")?,
        Some(node) if let Some(inside) = group => {
            let inside = inside.map_err(|error| error.to_string())?;
            let known = || unknown("parameter", name, inside.controls.keys().map(String::as_str));
            let was_text =
                matches!(inside.controls.get(name).ok_or_else(known)?, Param::Value(Value::Text(_)));
            node.params.insert(
                name.to_owned(),
                read(text, inside.control_spec(registry, name).as_deref(), was_text)?,
            );
        }
        Some(node) => {
            let descriptor = registry
                .find(&node.type_id)
                .ok_or_else(|| format!("there is no node type `{}`", node.type_id))?;
            node.params.insert(name.to_owned(), find(&descriptor.params)?);
        }
        None if owner == "timeline" => {
            drop(document.timeline.insert(name.to_owned(), find(&Timeline::specs())?))
        }
        None => return Err(unknown("node", owner, document.nodes.keys().map(String::as_str))),
    }
    Ok(())
}

/// RON if it reads as that; else bare text where text is wanted, and an expression elsewhere.
fn read(text: &str, spec: Option<&ParamSpec>, was_text: bool) -> Result<Param, String> {
    let kind = spec.map(|spec| &spec.kind);
    let wants_text = matches!(kind, Some(Kind::Path(_) | Kind::Choice(_))) || (kind.is_none() && was_text);
    let bare = Param::Value(Value::Text(text.to_owned()));
    let param = match parse_param(text).or_else(|| parse_param(&format!("({text})"))) {
        Some(Param::Value(value)) if wants_text && !matches!(value, Value::Text(_)) => bare,
        Some(param) => param,
        None if wants_text || kind == Some(&Kind::Label) => bare,
        // A word such as `-x` is no sum.
        None if kind == Some(&Kind::Text) && text.starts_with(['-', '+']) => bare,
        // Nor is text divided, so this is a file's name.
        None if kind == Some(&Kind::Text)
            && text.contains(['/', '\\', '#', '$', '%'])
            && !text.contains(['\'', '"']) =>
        {
            bare
        }
        None => Param::Expr(text.to_owned()),
    };
    match (spec, param) {
        (Some(ParamSpec { kind: Kind::Path(_), .. }), Param::Value(Value::Text(path))) => {
            let absolute = std::path::absolute(path).map_err(|error| error.to_string())?;
            Ok(Value::Text(absolute.to_string_lossy().into_owned()).into())
        }
        (Some(spec), Param::Value(value)) => spec.accept(value.clone()).map(|_| value.into()),
        (None, Param::Value(Value::Text(_))) if !was_text => Ok(Param::Expr(text.to_owned())),
        (_, param) => Ok(param),
    }
}
