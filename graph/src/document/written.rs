//! A parameter as the user wrote it: a value, keys or an expression.

use std::fmt;

use crate::curve::Keyframe;
use crate::value::{Value, quoted};

#[derive(Clone, Debug, PartialEq)]
pub enum Param {
    Value(Value),
    Keys(Vec<Keyframe>),
    Expr(String),
    /// RON that means nothing to this version. It is reported, and saved as it came.
    Unknown(String),
}

/// The parameter as RON.
impl fmt::Display for Param {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Value(value) => write!(out, "{value}"),
            Self::Keys(keys) => {
                write!(out, "Keys([{}])", keys.iter().map(Keyframe::to_string).collect::<Vec<_>>().join(", "))
            }
            Self::Expr(source) => write!(out, "Expr({})", quoted(source)),
            Self::Unknown(source) => write!(out, "{source}"),
        }
    }
}

impl From<Value> for Param {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}
