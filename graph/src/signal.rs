//! A checked parameter, as a function of the frame.

use std::sync::Arc;

use crate::diagnostic::Diagnostic;
use crate::expression::Term;
use crate::param::ParamSpec;
use crate::value::Value;

/// Frames may be fractional. A value that its parameter cannot take is an error that names node and frame.
#[derive(Clone, Debug)]
pub struct Signal {
    pub(crate) term: Arc<Term>,
    pub(crate) spec: Arc<ParamSpec>,
    pub(crate) node: Arc<str>,
}

impl Signal {
    pub fn is_animated(&self) -> bool {
        !self.term.is_constant() && !self.spec.per_copy
    }

    pub fn at(&self, frame: f64) -> Result<Value, Diagnostic> {
        self.term.at(frame).and_then(|value| self.spec.accept(value)).map_err(|why| {
            let error = Diagnostic::error(why).on_node(&self.node).on_field(self.spec.name);
            if self.is_animated() { error.at_frame(frame.ceil() as i32) } else { error }
        })
    }

    /// The value of a [per-copy](ParamSpec::per_copy) parameter for one copy.
    pub fn for_copy(&self, index: usize) -> Result<Value, Diagnostic> {
        let value = self.term.for_copy(0.0, index as f64).and_then(|value| self.spec.accept(value));
        value.map_err(|why| {
            Diagnostic::error(format!("for copy {index}: {why}")).on_node(&self.node).on_field(self.spec.name)
        })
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
