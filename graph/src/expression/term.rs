//! A parsed expression, and its value at a frame.

use std::sync::Arc;

use super::functions;
use crate::curve::{self, Keyframe};
use crate::value::Value;

/// Controls that build on each other could otherwise double the work at every level.
const MAX_OPERATIONS: usize = 1000;

/// A value that may depend on the frame. Controls are inlined and constants folded as it is built.
#[derive(Debug, PartialEq)]
pub(crate) enum Term {
    Constant(Value),
    Frame,
    /// The number of a copy, in a parameter that is worked out for each copy.
    Index,
    /// A point, in a parameter that is worked out for each place.
    Position,
    Curve(Vec<Keyframe>),
    Call {
        function: &'static str,
        arguments: Vec<Arc<Term>>,
        cost: usize,
    },
}

/// The copy or the place that a term is worked out for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Instance {
    pub index: f64,
    pub position: [f64; 3],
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
            false if cost > MAX_OPERATIONS => {
                Err(format!("with its controls, the expression has more than {MAX_OPERATIONS} parts"))
            }
            false => Ok(Arc::new(call)),
        }
    }

    pub fn is_constant(&self) -> bool {
        matches!(self, Self::Constant(_))
    }

    pub fn reads_frame(&self) -> bool {
        match self {
            Self::Constant(_) | Self::Index | Self::Position => false,
            Self::Frame | Self::Curve(_) => true,
            Self::Call { arguments, .. } => arguments.iter().any(|argument| argument.reads_frame()),
        }
    }

    pub fn at(&self, frame: f64) -> Result<Value, String> {
        self.for_instance(frame, Instance::default())
    }

    pub fn for_instance(&self, frame: f64, instance: Instance) -> Result<Value, String> {
        match self {
            Self::Index => Ok(Value::Number(instance.index)),
            Self::Position => Ok(Value::Vector(instance.position)),
            Self::Constant(value) => Ok(value.clone()),
            Self::Frame => Ok(Value::Number(frame)),
            Self::Curve(keys) => Ok(curve::value_at(keys, frame)),
            Self::Call { function, arguments, .. } => functions::apply(
                function,
                &arguments
                    .iter()
                    .map(|argument| argument.for_instance(frame, instance))
                    .collect::<Result<Vec<_>, _>>()?,
            ),
        }
    }
}
