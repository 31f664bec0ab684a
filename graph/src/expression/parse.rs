//! Expression text to terms, by precedence climbing.

use std::sync::Arc;

use super::Term;
use super::functions::NAMES;
use crate::diagnostic::unknown;
use crate::value::Value;

const MAX_DEPTH: usize = 48;
/// Operators and how tightly they bind. Longer ones come before those that they start with.
const OPERATORS: [(&str, u8); 14] = [
    ("||", 1),
    ("&&", 2),
    ("==", 3),
    ("!=", 3),
    ("<=", 3),
    (">=", 3),
    ("<", 3),
    (">", 3),
    ("+", 4),
    ("-", 4),
    ("*", 5),
    ("/", 5),
    ("%", 5),
    ("^", 7),
];
const PREFIX: u8 = 6;

type Parsed = Result<Arc<Term>, String>;

/// `lookup` gives the term that a name stands for.
pub(crate) fn parse(source: &str, lookup: &mut dyn FnMut(&str) -> Parsed) -> Parsed {
    let mut parser = Parser { source, rest: source, lookup, depth: 0 };
    let term = parser.binary(0)?;
    if parser.rest.trim().is_empty() { Ok(term) } else { Err(parser.expected("an operator")) }
}

struct Parser<'a> {
    source: &'a str,
    rest: &'a str,
    lookup: &'a mut dyn FnMut(&str) -> Parsed,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> String {
        let rest = self.rest.trim_start();
        let column = self.source[..self.source.len() - rest.len()].chars().count() + 1;
        match rest.chars().next() {
            Some(found) => {
                format!("expected {what} at character {column} of the expression, found `{found}`")
            }
            None => format!("the expression ends where {what} should be"),
        }
    }

    fn take(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, mut wanted: impl FnMut(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        taken
    }

    /// Operands joined by operators that bind tighter than `floor`.
    fn binary(&mut self, floor: u8) -> Parsed {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("the expression nests more than {MAX_DEPTH} deep"));
        }
        let mut left = match ["-", "!"].into_iter().find(|prefix| self.take(prefix)) {
            Some(prefix) => Term::call(prefix, vec![self.binary(PREFIX)?])?,
            None => self.operand()?,
        };
        while let Some((operator, binding)) =
            OPERATORS.into_iter().find(|&(operator, binding)| binding > floor && self.take(operator))
        {
            let right = self.binary(if operator == "^" { PREFIX } else { binding })?;
            left = Term::call(operator, vec![left, right])?;
        }
        self.depth -= 1;
        Ok(left)
    }

    fn operand(&mut self) -> Parsed {
        let term = if self.take("(") {
            match self.arguments()? {
                mut inner if inner.len() == 1 => inner.remove(0),
                parts => Term::call("(x, y, z)", parts)?,
            }
        } else if let Some(quote) = ["'", "\""].into_iter().find(|quote| self.take(quote)) {
            let text = self.take_while(|c| !quote.starts_with(c));
            if !self.take(quote) {
                return Err(self.expected("a closing quote"));
            }
            Arc::new(Term::Constant(Value::Text(text.to_owned())))
        } else if self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            let mut last = ' ';
            let text = self.take_while(|c| {
                matches!(
                    (std::mem::replace(&mut last, c), c),
                    (_, '0'..='9' | '.' | 'e' | 'E') | ('e' | 'E', '+' | '-')
                )
            });
            Term::number(text.parse().map_err(|_| format!("`{text}` is not a number"))?)
        } else {
            self.named()?
        };
        match [".x", ".y", ".z"].into_iter().find(|part| self.take(part)) {
            Some(part) => Term::call(part, vec![term]),
            None => Ok(term),
        }
    }

    fn named(&mut self) -> Parsed {
        match self.take_while(|c| c.is_alphanumeric() || c == '_') {
            "" => Err(self.expected("a value")),
            name if self.take("(") => {
                let function = NAMES
                    .into_iter()
                    .find(|known| *known == name)
                    .ok_or_else(|| unknown("function", name, NAMES))?;
                Term::call(function, self.arguments()?)
            }
            name @ ("true" | "false") => Ok(Arc::new(Term::Constant(Value::Bool(name == "true")))),
            "pi" => Ok(Term::number(std::f64::consts::PI)),
            name => (self.lookup)(name),
        }
    }

    /// Up to and including the closing bracket.
    fn arguments(&mut self) -> Result<Vec<Arc<Term>>, String> {
        let mut arguments = vec![self.binary(0)?];
        while self.take(",") {
            arguments.push(self.binary(0)?);
        }
        if self.take(")") { Ok(arguments) } else { Err(self.expected("`,` or `)`")) }
    }
}
