//! Checks node types and parameters, and turns the parameters into signals.

use std::collections::HashMap;
use std::sync::Arc;

use super::expand::Scopes;
use crate::curve;
use crate::descriptor::Descriptor;
use crate::diagnostic::{Diagnostic, unknown};
use crate::document::{Document, Node, Param};
use crate::expression::{Term, check_control_name, parse};
use crate::param::ParamSpec;
use crate::registry::Registry;
use crate::signal::Signal;
use crate::timeline::Timeline;
use crate::value::Value;

const MAX_CONTROL_DEPTH: usize = 24;
/// Starts the error of a parameter whose control is at fault.
const IN_CONTROL: &str = "in the control";

pub(super) struct Values {
    pub timeline: Timeline,
    /// The signals of every node whose values are all valid.
    pub signals: HashMap<String, Vec<Signal>>,
    pub controls: HashMap<String, Arc<Term>>,
}

pub(super) fn check(
    document: &Document,
    scopes: &Scopes,
    registry: &Registry,
    diagnostics: &mut Vec<Diagnostic>,
) -> Values {
    for field in document.unknown.keys() {
        diagnostics.push(
            Diagnostic::error(unknown(
                "section",
                field,
                ["version", "timeline", "controls", "nodes", "groups"],
            ))
            .on_field(field),
        );
    }
    let timeline = timeline(document, scopes, diagnostics);
    let mut scope = Scope::new(document, scopes, Some(timeline));
    for name in document.controls.keys() {
        let owner = name.rsplit_once('/').filter(|_| scopes.controls.contains_key(name));
        let local_name = owner.map_or(name.as_str(), |(_, local)| local);
        if let Err(why) = check_control_name(local_name).and_then(|()| scope.control(name)) {
            let error = Diagnostic::error(why).on_field(local_name);
            diagnostics.push(match owner {
                Some((node, _)) => error.on_node(node),
                None => error,
            });
        }
    }
    let mut signals = HashMap::new();
    for (name, node) in &document.nodes {
        let mut found = Vec::new();
        scope.prefix = scopes.nodes.get(name).map_or("", String::as_str);
        for field in node.unknown.keys() {
            found.push(Diagnostic::error(unknown("field", field, Node::FIELDS)).on_field(field));
        }
        match registry.find(&node.type_id) {
            Some(descriptor) => signals.extend(
                node_signals(name, node, descriptor, &mut scope, &mut found).map(|all| (name.clone(), all)),
            ),
            None => found.push(Diagnostic::error(unknown(
                "node type",
                &node.type_id,
                registry.iter().map(|known| known.id),
            ))),
        }
        diagnostics.extend(found.into_iter().map(|diagnostic| diagnostic.on_node(name)));
    }
    // One mistake in a control is reported there, and not again at each use.
    if scope.controls.values().any(Result::is_err) {
        diagnostics.retain(|diagnostic| !diagnostic.message().starts_with(IN_CONTROL));
    }
    let controls = scope.controls.into_iter().filter_map(|(name, term)| Some((name, term.ok()?))).collect();
    Values { timeline, signals, controls }
}

fn timeline(document: &Document, scopes: &Scopes, diagnostics: &mut Vec<Diagnostic>) -> Timeline {
    let specs = Timeline::specs();
    let mut scope = Scope::new(document, scopes, None);
    let mut report = |field: &str, why: String| {
        diagnostics.push(
            Diagnostic::error(why)
                .on_field(field)
                .in_file(document.path(), document.layout.position(&["timeline", field])),
        );
    };
    for name in document.timeline.keys().filter(|name| specs.iter().all(|spec| spec.name != *name)) {
        report(name, unknown("timeline setting", name, specs.iter().map(|spec| spec.name)));
    }
    let [start, end, fps, time_scale] = specs.map(|spec| {
        let value = scope.checked(document.timeline.get(spec.name), &spec, 0).and_then(|term| term.at(0.0));
        match value.map_err(|why| report(spec.name, why)).unwrap_or(spec.default.clone()) {
            Value::Number(number) => number,
            _ => unreachable!("the timeline's settings are numbers"),
        }
    });
    // Without an end, the timeline keeps its usual length.
    let end = if document.timeline.contains_key("end") { end } else { start + end - 1.0 };
    if !(0.0..f64::from(Timeline::LONGEST)).contains(&(end - start)) {
        report(
            "end",
            format!(
                "the timeline runs from {start} to {end}; it must have from 1 to {} frames",
                Timeline::LONGEST
            ),
        );
    }
    Timeline { start: start as i32, end: end as i32, fps, time_scale }
}

fn node_signals(
    name: &str,
    node: &Node,
    descriptor: &Descriptor,
    scope: &mut Scope,
    found: &mut Vec<Diagnostic>,
) -> Option<Vec<Signal>> {
    for param in node.params.keys().filter(|param| descriptor.find_param(param).is_none()) {
        found.push(
            Diagnostic::error(unknown("parameter", param, descriptor.params.iter().map(|spec| spec.name)))
                .on_field(param),
        );
    }
    let owner = Arc::<str>::from(name);
    let start = scope.timeline.map_or(0, |timeline| timeline.start);
    let mut signals = Vec::new();
    for spec in &descriptor.params {
        match scope.checked(node.params.get(spec.name), spec, start) {
            Ok(term) => {
                let is_written = node.params.contains_key(spec.name);
                signals.push(Signal { is_written, term, spec: spec.clone(), node: owner.clone() });
            }
            Err(why) => found.push(Diagnostic::error(why).on_field(spec.name)),
        }
    }
    let value = |name: &str| signals.iter().find(|signal| signal.spec.name == name)?.at(start.into()).ok();
    for spec in
        descriptor.params.iter().filter(|spec| value(spec.name).is_some_and(|value| value != spec.default))
    {
        if let Some((other, needed)) =
            spec.only_if.as_ref().filter(|(other, needed)| value(other).is_some_and(|value| value != *needed))
        {
            found.push(
                Diagnostic::warning(format!("this acts only while `{other}` is {needed}"))
                    .on_field(spec.name),
            );
        }
    }
    (signals.len() == descriptor.params.len()).then_some(signals)
}

/// What names in expressions mean.
struct Scope<'a> {
    document: &'a Document,
    scopes: &'a Scopes,
    /// The name prefix of the group that the expression is in. Its controls hide those further out.
    prefix: &'a str,
    /// `None` while the timeline itself is worked out.
    timeline: Option<Timeline>,
    controls: HashMap<String, Result<Arc<Term>, String>>,
    /// The controls being worked out, outermost first.
    open: Vec<String>,
}

impl<'a> Scope<'a> {
    fn new(document: &'a Document, scopes: &'a Scopes, timeline: Option<Timeline>) -> Self {
        Self { document, scopes, prefix: "", timeline, controls: HashMap::new(), open: Vec::new() }
    }

    /// The nearest control that goes by `name`.
    fn find(&self, name: &str) -> Option<String> {
        let ends = self.prefix.rmatch_indices('/').map(|(at, _)| at + 1).chain([0]);
        ends.map(|end| format!("{}{name}", &self.prefix[..end]))
            .find(|full| self.document.controls.contains_key(full))
    }

    /// The term of a parameter that `spec` accepts at the first frame and at every key.
    fn checked(&mut self, param: Option<&Param>, spec: &ParamSpec, start: i32) -> Result<Arc<Term>, String> {
        let Some(param) = param else { return Ok(Arc::new(Term::Constant(spec.default.clone()))) };
        let term = match param {
            Param::Expr(source) if spec.per_copy && self.find("index").is_none() => {
                parse(source, &mut |name| {
                    if name == "index" { Ok(Arc::new(Term::Index)) } else { self.lookup(name) }
                })?
            }
            Param::Expr(source) if spec.per_place && self.find("position").is_none() => {
                parse(source, &mut |name| {
                    if name == "position" { Ok(Arc::new(Term::Position)) } else { self.lookup(name) }
                })?
            }
            _ => self.term(param)?,
        };
        let first = spec.accept(term.at(start.into())?).map_err(|why| match param {
            Param::Expr(source) if source.len() < 80 => format!("{why} (from `{source}`)"),
            _ => why,
        })?;
        match &*term {
            Term::Constant(_) => return Ok(Arc::new(Term::Constant(first))),
            _ if !spec.animated && term.reads_frame() => {
                return Err("this cannot change over time: give it one value".into());
            }
            Term::Curve(keys) => keys.iter().try_for_each(|key| spec.accept(key.value.clone()).map(drop))?,
            _ => {}
        }
        Ok(term)
    }

    fn term(&mut self, param: &Param) -> Result<Arc<Term>, String> {
        match param {
            Param::Value(value) => Ok(Arc::new(Term::Constant(value.clone()))),
            Param::Keys(keys) => curve::check(keys).map(|()| Arc::new(Term::Curve(keys.clone()))),
            Param::Expr(source) => parse(source, &mut |name| self.lookup(name)),
            Param::Unknown(text) => Err(format!(
                "cannot read `{}`. Write a number, (x, y, z), \"text\", Expr(\"…\") or \
                 Keys([(frame, value), …])",
                text.chars().take(60).collect::<String>()
            )),
        }
    }

    fn lookup(&mut self, name: &str) -> Result<Arc<Term>, String> {
        match (name, self.timeline) {
            ("time" | "frame", None) => Err(format!("the timeline cannot depend on `{name}`")),
            ("frame", _) => Ok(Arc::new(Term::Frame)),
            ("time", Some(timeline)) => {
                let elapsed =
                    Term::call("-", vec![Arc::new(Term::Frame), Term::number(timeline.start.into())])?;
                Term::call("*", vec![elapsed, Term::number(timeline.frame_seconds())])
            }
            _ if let Some(full) = self.find(name) => self.control(&full).map_err(|why| {
                if self.open.is_empty() { format!("{IN_CONTROL} `{name}`: {why}") } else { why }
            }),
            _ => Err(unknown(
                "control",
                name,
                self.document.controls.keys().map(String::as_str).chain(["time", "frame", "pi"]),
            )),
        }
    }

    fn control(&mut self, name: &str) -> Result<Arc<Term>, String> {
        if let Some(known) = self.controls.get(name) {
            return known.clone();
        }
        if let Some(first) = self.open.iter().position(|open| open == name) {
            return Err(format!(
                "controls depend on each other in a cycle: {} → {name}",
                self.open[first..].join(" → ")
            ));
        }
        if self.open.len() == MAX_CONTROL_DEPTH {
            return Err(format!("controls build on each other more than {MAX_CONTROL_DEPTH} deep"));
        }
        self.open.push(name.to_owned());
        let outer =
            std::mem::replace(&mut self.prefix, self.scopes.controls.get(name).map_or("", String::as_str));
        let term = self.term(&self.document.controls[name]).and_then(|term| match &*term {
            Term::Constant(value) if !value.is_finite() => Err(format!("{value} is not a finite number")),
            _ => Ok(term),
        });
        self.open.pop();
        self.prefix = outer;
        self.controls.insert(name.to_owned(), term.clone());
        term
    }
}
