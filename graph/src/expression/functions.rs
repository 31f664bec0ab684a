//! What operators and functions do.

use crate::value::Value;

pub(super) const NAMES: [&str; 19] = [
    "abs",
    "atan2",
    "ceil",
    "clamp",
    "cos",
    "degrees",
    "exp",
    "floor",
    "if",
    "length",
    "ln",
    "max",
    "min",
    "mix",
    "radians",
    "round",
    "sin",
    "smoothstep",
    "sqrt",
];
const MAX_TEXT_BYTES: usize = 4096;

pub(super) fn apply(function: &str, arguments: &[Value]) -> Result<Value, String> {
    use Value::{Bool, Number, Text, Vector};
    let result = match (function, arguments) {
        ("if", [Bool(holds), yes, no]) => Some(if *holds { yes } else { no }.clone()),
        ("==" | "!=", [a, b]) if a.kind_name() == b.kind_name() => Some(Bool((a == b) == (function == "=="))),
        ("<", [Number(a), Number(b)]) => Some(Bool(a < b)),
        ("<=", [Number(a), Number(b)]) => Some(Bool(a <= b)),
        (">", [Number(a), Number(b)]) => Some(Bool(a > b)),
        (">=", [Number(a), Number(b)]) => Some(Bool(a >= b)),
        ("&&", [Bool(a), Bool(b)]) => Some(Bool(*a && *b)),
        ("||", [Bool(a), Bool(b)]) => Some(Bool(*a || *b)),
        ("!", [Bool(a)]) => Some(Bool(!a)),
        ("+", [Text(a), Text(b)]) if a.len() + b.len() <= MAX_TEXT_BYTES => Some(Text(format!("{a}{b}"))),
        ("(x, y, z)", [Number(x), Number(y), Number(z)]) => Some(Vector([*x, *y, *z])),
        (".x", [Vector([part, _, _])]) | (".y", [Vector([_, part, _])]) | (".z", [Vector([_, _, part])]) => {
            Some(Number(*part))
        }
        ("length", [Vector([x, y, z])]) => Some(Number(x.hypot(*y).hypot(*z))),
        _ => componentwise(function, arguments),
    };
    let kinds = || arguments.iter().map(Value::kind_name).collect::<Vec<_>>().join(" and ");
    result.ok_or_else(|| {
        format!("`{function}` cannot take {}", if arguments.is_empty() { "nothing".into() } else { kinds() })
    })
}

/// Arithmetic on numbers, or on each part of vectors; there a number stands for three of itself.
fn componentwise(function: &str, arguments: &[Value]) -> Option<Value> {
    let part = |index: usize| {
        let number = |argument: &Value| match argument {
            Value::Number(number) => Some(*number),
            Value::Vector(vector) => Some(vector[index]),
            _ => None,
        };
        arithmetic(function, &arguments.iter().map(number).collect::<Option<Vec<_>>>()?)
    };
    match arguments.iter().any(|argument| matches!(argument, Value::Vector(_))) {
        true => Some(Value::Vector([part(0)?, part(1)?, part(2)?])),
        false => part(0).map(Value::Number),
    }
}

fn arithmetic(function: &str, numbers: &[f64]) -> Option<f64> {
    Some(match (function, numbers) {
        ("+", [a, b]) => a + b,
        ("-", [a, b]) => a - b,
        ("-", [a]) => -a,
        ("*", [a, b]) => a * b,
        ("/", [a, b]) => a / b,
        ("%", [a, b]) => a.rem_euclid(*b),
        ("^", [a, b]) => a.powf(*b),
        ("abs", [a]) => a.abs(),
        ("ceil", [a]) => a.ceil(),
        ("cos", [a]) => a.cos(),
        ("degrees", [a]) => a.to_degrees(),
        ("exp", [a]) => a.exp(),
        ("floor", [a]) => a.floor(),
        ("ln", [a]) => a.ln(),
        ("radians", [a]) => a.to_radians(),
        ("round", [a]) => a.round(),
        ("sin", [a]) => a.sin(),
        ("sqrt", [a]) => a.sqrt(),
        ("atan2", [y, x]) => y.atan2(*x),
        // These would otherwise hide a value that is not a number.
        ("min" | "max" | "clamp", _) if numbers.iter().any(|number| number.is_nan()) => f64::NAN,
        ("min", _) => numbers.iter().copied().reduce(f64::min)?,
        ("max", _) => numbers.iter().copied().reduce(f64::max)?,
        ("clamp", [a, low, high]) => a.max(*low).min(*high),
        ("mix", [a, b, share]) => a + (b - a) * share,
        ("smoothstep", [from, to, a]) => {
            let t = ((a - from) / (to - from)).clamp(0.0, 1.0);
            t * t * (3.0 - 2.0 * t)
        }
        _ => return None,
    })
}
