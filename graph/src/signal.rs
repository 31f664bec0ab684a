//! A checked parameter, as a function of the frame.

use std::sync::Arc;

use crate::diagnostic::Diagnostic;
use crate::expression::{Instance, Term};
use crate::param::ParamSpec;
use crate::value::Value;

/// Frames may be fractional. A value that its parameter cannot take is an error that names node and frame.
#[derive(Clone, Debug)]
pub struct Signal {
    /// Whether the project gives it, even at its default.
    pub(crate) is_written: bool,
    pub(crate) term: Arc<Term>,
    pub(crate) spec: Arc<ParamSpec>,
    pub(crate) node: Arc<str>,
}

impl Signal {
    pub fn is_animated(&self) -> bool {
        !self.term.is_constant() && !self.spec.per_copy && !self.spec.per_place
    }

    pub fn at(&self, frame: f64) -> Result<Value, Diagnostic> {
        self.term.at(frame).and_then(|value| self.spec.accept(value)).map_err(|why| {
            let error = Diagnostic::error(why).on_node(&self.node).on_field(self.spec.name);
            if self.is_animated() { error.at_frame(frame.ceil() as i32) } else { error }
        })
    }

    /// The value of a [per-copy](ParamSpec::per_copy) parameter for one copy.
    pub fn for_copy(&self, index: usize) -> Result<Value, Diagnostic> {
        let value = self
            .term
            .for_instance(0.0, Instance { index: index as f64, ..Instance::default() })
            .and_then(|value| self.spec.accept(value));
        value.map_err(|why| {
            Diagnostic::error(format!("for copy {index}: {why}")).on_node(&self.node).on_field(self.spec.name)
        })
    }

    /// The value of a [per-place](ParamSpec::per_place) number at one point, if it has one there.
    pub fn at_place(&self, position: [f64; 3]) -> Option<f64> {
        let value = self.term.for_instance(0.0, Instance { position, ..Instance::default() });
        if let Ok(Value::Number(number)) = value.and_then(|value| self.spec.accept(value)) {
            Some(number)
        } else {
            None
        }
    }

    pub fn number(&self, frame: f64) -> Result<f64, Diagnostic> {
        match self.at(frame)? {
            Value::Number(number) => Ok(number),
            _ => panic!("`{}` is not a number parameter", self.spec.name),
        }
    }

    pub fn vector(&self, frame: f64) -> Result<[f64; 3], Diagnostic> {
        match self.at(frame)? {
            Value::Vector(vector) => Ok(vector),
            _ => panic!("`{}` is not a vector parameter", self.spec.name),
        }
    }

    pub fn flag(&self, frame: f64) -> Result<bool, Diagnostic> {
        Ok(self.at(frame)? == Value::Bool(true))
    }
}
