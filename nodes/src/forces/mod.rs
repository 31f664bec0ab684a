//! Nodes that push bodies and liquid.

pub mod fields;
pub mod gravity;

use flotsam_graph::Signal;

const CATEGORY: &str = "Forces";

pub struct Force {
    pub node: String,
    kind: Kind,
}

enum Kind {
    Gravity(Signal),
    Field(Box<fields::Field>),
}

impl Force {
    /// Its acceleration, if it is gravity.
    pub fn gravity(&self) -> Option<&Signal> {
        if let Kind::Gravity(acceleration) = &self.kind { Some(acceleration) } else { None }
    }

    pub fn field(&self) -> Option<&fields::Field> {
        if let Kind::Field(field) = &self.kind { Some(field) } else { None }
    }
}
