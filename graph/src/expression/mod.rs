//! Expressions over time, frame and controls. `docs/projects.md` gives the language.

mod functions;
mod parse;

use std::sync::Arc;

pub(crate) use parse::parse;

use crate::curve::{self, Keyframe};
use crate::value::Value;

/// Controls that build on each other could otherwise double the work at every level.
const MOST_OPERATIONS: usize = 1000;

/// A value that may depend on the frame. Controls are inlined and constants folded as it is built.
#[derive(Debug, PartialEq)]
pub(crate) enum Term {
    Constant(Value),
    Frame,
    /// Of a copy, in a parameter that is worked out for each.
    Index,
    Curve(Vec<Keyframe>),
    Call {
        function: &'static str,
        arguments: Vec<Arc<Term>>,
        cost: usize,
    },
}

impl Term {
    pub fn number(number: f64) -> Arc<Self> {
        Arc::new(Self::Constant(Value::Number(number)))
    }

    pub fn call(function: &'static str, arguments: Vec<Arc<Self>>) -> Result<Arc<Self>, String> {
        if let ("if", [condition, yes, no]) = (function, arguments.as_slice())
            && let Self::Constant(Value::Bool(holds)) = **condition
        {
            return Ok(if holds { yes } else { no }.clone());
        }
        let constant = arguments.iter().all(|argument| argument.is_constant());
        let cost = 1 + arguments
            .iter()
            .map(|argument| if let Self::Call { cost, .. } = **argument { cost } else { 1 })
            .sum::<usize>();
        let call = Self::Call { function, arguments, cost };
        match constant {
            true => Ok(Arc::new(Self::Constant(call.at(0.0)?))),
            false if cost > MOST_OPERATIONS => {
                Err(format!("with its controls, the expression has more than {MOST_OPERATIONS} parts"))
            }
            false => Ok(Arc::new(call)),
        }
    }

    pub fn is_constant(&self) -> bool {
        matches!(self, Self::Constant(_))
    }

    pub fn reads_frame(&self) -> bool {
        match self {
            Self::Constant(_) | Self::Index => false,
            Self::Frame | Self::Curve(_) => true,
            Self::Call { arguments, .. } => arguments.iter().any(|argument| argument.reads_frame()),
        }
    }

    pub fn at(&self, frame: f64) -> Result<Value, String> {
        self.for_copy(frame, 0.0)
    }

    pub fn for_copy(&self, frame: f64, index: f64) -> Result<Value, String> {
        match self {
            Self::Index => Ok(Value::Number(index)),
            Self::Constant(value) => Ok(value.clone()),
            Self::Frame => Ok(Value::Number(frame)),
            Self::Curve(keys) => Ok(curve::value_at(keys, frame)),
            Self::Call { function, arguments, .. } => functions::apply(
                function,
                &arguments
                    .iter()
                    .map(|argument| argument.for_copy(frame, index))
                    .collect::<Result<Vec<_>, _>>()?,
            ),
        }
    }
}

/// `source` with each name that `replace` gives a text for replaced by that.
pub(crate) fn substitute(source: &str, mut replace: impl FnMut(&str) -> Option<String>) -> String {
    let mut written = String::new();
    let mut rest = source;
    while let Some(first) = rest.chars().next() {
        let is_part = |c: char| c.is_alphanumeric() || c == '_';
        let length = match first {
            '\'' | '"' => rest[1..].find(first).map_or(rest.len(), |at| at + 2),
            _ if is_part(first) => rest.find(|c| !is_part(c)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        let token;
        (token, rest) = rest.split_at(length);
        let is_name = (first.is_alphabetic() || first == '_')
            && !written.ends_with('.')
            && !rest.trim_start().starts_with('(');
        written += is_name.then(|| replace(token)).flatten().as_deref().unwrap_or(token);
    }
    written
}

/// Says why an expression could not refer to a control called `name`, if it could not.
pub(crate) fn check_control_name(name: &str) -> Result<(), String> {
    if ["time", "frame", "pi", "true", "false"].contains(&name) {
        return Err(format!(
            "`{name}` already means something in expressions; give the control another name"
        ));
    }
    match name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
    {
        true => Ok(()),
        false => Err(format!(
            "a control's name is letters, digits and `_`, and starts with a letter; {name:?} is not"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at_frame_4(source: &str) -> Result<String, String> {
        let term = parse(source, &mut |name| {
            if name == "frame" { Ok(Arc::new(Term::Frame)) } else { Err("unknown".into()) }
        })?;
        Ok(term.at(4.0)?.to_string())
    }

    #[test]
    fn expressions_follow_the_rules_of_arithmetic() {
        let cases = [
            ("1 + 2 * 3 - 4 / 8", "6.5"),
            ("-2 ^ 2 + 2 ^ 3 ^ 2 + 2 ^ -1", "508.5"),
            ("10 - 3 - 2 + -7 % 4", "6"),
            ("(1, 2, frame) * 2 + (0, 0, 1)", "(2, 4, 9)"),
            ("(1, 2, 3).y + max(1, frame, 2) + 1.5e1", "21"),
            ("if(frame >= 4 && !(1 > 2), 'wet', 'dry')", "\"wet\""),
            ("'a' + 'b' == 'ab' || false", "true"),
            ("clamp(mix(0, 10, 0.25), 3, 4) + smoothstep(0, 8, frame)", "3.5"),
        ];
        for (source, expected) in cases {
            assert_eq!(at_frame_4(source).as_deref(), Ok(expected), "{source}");
        }
    }

    #[test]
    fn a_wrong_expression_says_why() {
        let deep = "(".repeat(10_000);
        let long = "frame + ".repeat(10_000) + "1";
        let cases = [
            ("1 +", "ends"),
            ("sine(1)", "`sin`"),
            ("1 + true", "cannot"),
            ("2 3", "character 3"),
            (&deep, "deep"),
            (&long, "parts"),
        ];
        for (source, expected) in cases {
            assert!(at_frame_4(source).unwrap_err().contains(expected), "{:?}", at_frame_4(source));
        }
    }
}
