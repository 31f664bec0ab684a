//! Expressions over time, frame and controls. `docs/reference/projects.md` gives the language.

mod functions;
mod parse;
mod term;

pub(crate) use parse::parse;
pub(crate) use term::{Instance, Term};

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
    use std::sync::Arc;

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
