//! What a parameter can hold.

use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Bool(bool),
    Number(f64),
    Vector([f64; 3]),
    Text(String),
    Words(Vec<String>),
}

impl Value {
    pub(crate) fn kind_name(&self) -> &'static str {
        match self {
            Self::Bool(_) => "true or false",
            Self::Number(_) => "a number",
            Self::Vector(_) => "a vector",
            Self::Text(_) => "text",
            Self::Words(_) => "a list of words",
        }
    }

    pub(crate) fn is_finite(&self) -> bool {
        match self {
            Self::Number(number) => number.is_finite(),
            Self::Vector(vector) => vector.iter().all(|number| number.is_finite()),
            _ => true,
        }
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl From<[f64; 3]> for Value {
    fn from(vector: [f64; 3]) -> Self {
        Self::Vector(vector)
    }
}

/// The value as RON.
impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bool(flag) => write!(out, "{flag}"),
            Self::Number(number) => write!(out, "{}", number_text(*number)),
            Self::Vector(vector) => write!(out, "({})", vector.map(number_text).join(", ")),
            Self::Text(text) => write!(out, "{}", quoted(text)),
            Self::Words(words) => {
                write!(out, "[{}]", words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

/// The shortest text that reads back as exactly `number`.
pub(crate) fn number_text(number: f64) -> String {
    let text = format!("{number:?}");
    text.strip_suffix(".0").unwrap_or(&text).to_owned()
}

pub(crate) fn quoted(text: &str) -> String {
    ron::to_string(text).unwrap_or_default()
}
