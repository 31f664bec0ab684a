//! The description of one parameter, which yields its widget, its checks and its line in the reference.

use crate::device::Device;
use crate::diagnostic::unknown;
use crate::value::{Value, number_text};

/// Solvers work in 32-bit floats, and multiply parameters together.
const MAX_MAGNITUDE: f64 = 1e12;

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Bool,
    Number,
    Integer,
    Vector,
    /// Red, green and blue in sRGB, from 0 to 1.
    Colour,
    Choice(Vec<&'static str>),
    Text,
    /// Text, or a whole number.
    Label,
    Words,
    /// A file with one of these extensions, relative to the project.
    Path(&'static [&'static str]),
}

/// A parameter that picks one of some named values. A node both [declares](ParamSpec::choice) it and
/// [reads](crate::Context::choice) it by this handle.
#[derive(Clone, Copy)]
pub struct Choice<T: 'static> {
    pub name: &'static str,
    pub options: &'static [(&'static str, T)],
}

impl<T> Choice<T> {
    /// The first option is the default.
    pub const fn new(name: &'static str, options: &'static [(&'static str, T)]) -> Self {
        Self { name, options }
    }
}

impl Choice<Device> {
    /// See [`ParamSpec::device`].
    pub const DEVICE: Self =
        Self::new(ParamSpec::DEVICE, &[("auto", Device::Auto), ("cpu", Device::Cpu), ("gpu", Device::Gpu)]);
}

/// What the viewport's handles take a parameter for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gizmo {
    /// The point where the node is, which the move tool drags.
    Position,
    /// The height of a horizontal plane, which the move tool drags up and down.
    Level,
    /// Euler angles in degrees: about X, then Y, then Z.
    Rotation,
    /// A vector that can be aimed and turned.
    Direction,
    /// A length, or the sides of a box that stands on the position. The scale tool multiplies it unless it is 0.
    Size,
    /// The sides of a box whose centre is at the position.
    CentredSize,
    /// A factor, which the scale tool multiplies if there is no size.
    Scale,
    /// A length that the scale tool multiplies along Y, in place of the size.
    Height,
    /// A further point with a handle of its own, such as a camera's target.
    Point,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ParamSpec {
    pub name: &'static str,
    pub kind: Kind,
    pub default: Value,
    pub help: &'static str,
    pub unit: &'static str,
    /// The least and the most, for a number or for each part of a vector.
    pub range: (f64, f64),
    /// Whether it may change over time, and so without restarting a simulation.
    pub animated: bool,
    /// Whether a [`Preview`](crate::Preview) can go on after it is changed.
    pub live: bool,
    /// Whether few users need it.
    pub advanced: bool,
    /// Whether it is the size of a solver's cells or particles, which the project's quality divides.
    pub is_resolution: bool,
    pub gizmo: Option<Gizmo>,
    /// Whether an expression for it may use `index`, the number of a copy.
    pub per_copy: bool,
    /// Whether its expression may use `position`.
    pub per_place: bool,
    /// Its default in release 0.1.0, if that has been changed for old projects too. Keys leave that value out, as they did then.
    pub former_default: Option<Value>,
    /// It acts only while that parameter has that value.
    pub only_if: Option<(&'static str, Value)>,
    /// For a path that stands for a [sequence](crate::Sequence): the parameter that is added to its files' numbers.
    pub shift: Option<&'static str>,
}

impl ParamSpec {
    pub(crate) const DEVICE: &str = "device";
    /// The unit of a parameter that names a frame.
    pub const FRAME: &str = "frame";

    fn new(name: &'static str, kind: Kind, default: Value, help: &'static str) -> Self {
        Self {
            name,
            kind,
            default,
            help,
            unit: "",
            range: (-MAX_MAGNITUDE, MAX_MAGNITUDE),
            animated: false,
            live: false,
            advanced: false,
            is_resolution: false,
            gizmo: None,
            per_copy: false,
            per_place: false,
            former_default: None,
            only_if: None,
            shift: None,
        }
    }

    pub fn flag(name: &'static str, default: bool, help: &'static str) -> Self {
        Self::new(name, Kind::Bool, Value::Bool(default), help)
    }

    pub fn number(name: &'static str, default: f64, unit: &'static str, help: &'static str) -> Self {
        Self { unit, ..Self::new(name, Kind::Number, Value::Number(default), help) }
    }

    pub fn integer(name: &'static str, default: i32, help: &'static str) -> Self {
        Self::new(name, Kind::Integer, Value::Number(default.into()), help)
    }

    pub fn vector(name: &'static str, default: [f64; 3], unit: &'static str, help: &'static str) -> Self {
        Self { unit, ..Self::new(name, Kind::Vector, Value::Vector(default), help) }
    }

    pub fn colour(name: &'static str, default: [f64; 3], help: &'static str) -> Self {
        Self::new(name, Kind::Colour, Value::Vector(default), help).range(0.0, 1.0)
    }

    pub fn choice<T>(choice: Choice<T>, help: &'static str) -> Self {
        let names: Vec<_> = choice.options.iter().map(|(name, _)| *name).collect();
        let default = Value::Text(names[0].into());
        Self::new(choice.name, Kind::Choice(names), default, help)
    }

    pub fn text(name: &'static str, default: &str, help: &'static str) -> Self {
        Self::new(name, Kind::Text, Value::Text(default.into()), help)
    }

    pub fn path(name: &'static str, extensions: &'static [&'static str], help: &'static str) -> Self {
        Self::new(name, Kind::Path(extensions), Value::Text(String::new()), help)
    }

    /// For a node that has GPU kernels; [`Context::place`](crate::Context::place) reads it. It is not in
    /// the cache's keys, since the maker of a run says where it ran.
    pub fn device() -> Self {
        let help = "Where it runs. `auto` takes the GPU when that is faster, and the CPU if the GPU fails.";
        Self::choice(Choice::DEVICE, help).advanced()
    }

    pub(crate) fn label(name: &'static str, help: &'static str) -> Self {
        Self::new(name, Kind::Label, Value::Number(0.0), help)
    }

    pub(crate) fn words(name: &'static str, help: &'static str) -> Self {
        Self::new(name, Kind::Words, Value::Words(Vec::new()), help)
    }

    pub fn range(self, least: f64, most: f64) -> Self {
        Self { range: (least, most), ..self }
    }

    pub fn at_least(self, least: f64) -> Self {
        self.range(least, MAX_MAGNITUDE)
    }

    /// Lets it be keyed. A simulation then reads it afresh in each frame, so it is live too.
    pub fn animated(self) -> Self {
        Self { animated: true, live: true, ..self }
    }

    /// For a parameter that cannot be keyed, but that no saved state holds, so that a preview can take it up.
    pub fn live(self) -> Self {
        Self { live: true, ..self }
    }

    /// For an animated parameter that may also say where something starts, so that a change must restart a preview.
    pub fn not_live(self) -> Self {
        Self { live: false, ..self }
    }

    /// Folds it away in the editor.
    pub fn advanced(self) -> Self {
        Self { advanced: true, ..self }
    }

    /// For the size of a solver's cells or particles.
    pub fn resolution(self) -> Self {
        Self { is_resolution: true, ..self }
    }

    pub fn gizmo(self, gizmo: Gizmo) -> Self {
        Self { gizmo: Some(gizmo), ..self }
    }

    pub fn sequence(self, shift: &'static str) -> Self {
        Self { shift: Some(shift), ..self }
    }

    pub fn per_copy(self) -> Self {
        Self { per_copy: true, ..self }
    }

    pub fn formerly(self, default: Value) -> Self {
        Self { former_default: Some(default), ..self }
    }

    pub fn per_place(self) -> Self {
        Self { per_place: true, ..self }
    }

    /// For a parameter that acts only while the choice `other` is `choice`.
    pub fn only_if(self, other: &'static str, choice: &str) -> Self {
        Self { only_if: Some((other, Value::Text(choice.into()))), ..self }
    }

    /// Whether it spans powers of ten, so that a slider should multiply it.
    pub fn is_logarithmic(&self) -> bool {
        let (least, most) = self.range;
        self.kind == Kind::Number
            && least >= 0.0
            && most >= 100.0 * if least > 0.0 { least } else { 1.0 }
            && !self.unit.starts_with('°')
    }

    /// The range in words; empty if anything goes.
    pub fn range_text(&self) -> String {
        match (self.range.0 > -MAX_MAGNITUDE, self.range.1 < MAX_MAGNITUDE) {
            (false, false) => String::new(),
            (true, false) => format!("at least {}", number_text(self.range.0)),
            _ => format!("from {} to {}", number_text(self.range.0), number_text(self.range.1)),
        }
    }

    /// The value as this parameter takes it, or why it cannot. A number stands for a vector of three of it.
    pub fn accept(&self, value: Value) -> Result<Value, String> {
        if !value.is_finite() {
            return Err(format!("{value} is not a finite number"));
        }
        let within = |number: f64| match (self.range.0..=self.range.1).contains(&number) {
            true => Ok(()),
            false if number.abs() > MAX_MAGNITUDE => {
                Err(format!("{number:e} is too large: the limit is {MAX_MAGNITUDE:e}"))
            }
            false => Err(format!(
                "{} is out of range: it must be {} {}",
                number_text(number),
                self.range_text(),
                self.unit
            )
            .trim_end()
            .to_owned()),
        };
        match (&self.kind, &value) {
            (Kind::Vector | Kind::Colour, &Value::Number(number)) => {
                return self.accept(Value::Vector([number; 3]));
            }
            (Kind::Text, &Value::Number(number)) => return Ok(Value::Text(number_text(number))),
            (Kind::Integer | Kind::Label, Value::Number(number)) if number.fract() != 0.0 => {
                return Err(format!("expected a whole number, found {value}"));
            }
            (Kind::Number | Kind::Integer | Kind::Label, Value::Number(number)) => within(*number)?,
            (Kind::Vector | Kind::Colour, Value::Vector(vector)) => {
                vector.iter().copied().try_for_each(within)?
            }
            (Kind::Choice(choices), Value::Text(text)) if !choices.contains(&text.as_str()) => {
                return Err(unknown("choice", text, choices.iter().copied()));
            }
            (Kind::Bool, Value::Bool(_)) | (Kind::Words, Value::Words(_)) => {}
            (Kind::Choice(_) | Kind::Text | Kind::Label | Kind::Path(_), Value::Text(_)) => {}
            _ => {
                return Err(format!(
                    "expected {}, found {} ({value})",
                    self.default.kind_name(),
                    value.kind_name()
                ));
            }
        }
        Ok(value)
    }
}
