//! Wire types and inputs that know the Rust type which they carry, so that the compiler checks both ends of a wire.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::Arc;

/// The type of a wire, as the document and the editor know it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortType {
    pub name: &'static str,
    /// In sRGB.
    pub colour: [u8; 3],
}

impl PortType {
    /// A switch's ports, which take the type of whatever is wired to them.
    pub const ANY: Self = Self { name: "anything", colour: [170, 175, 185] };
}

/// A [`PortType`] whose wires carry a `T`. Declare each once, as a constant.
pub struct WireType<T> {
    pub(crate) port_type: PortType,
    carried: PhantomData<fn() -> T>,
}

impl<T> WireType<T> {
    pub const fn new(name: &'static str, colour: [u8; 3]) -> Self {
        Self { port_type: PortType { name, colour }, carried: PhantomData }
    }

    /// An input that needs exactly one wire.
    pub const fn one(self, name: &'static str) -> OneInput<T> {
        InputPort { name, port_type: self.port_type, required: true, many: false, carried: PhantomData }
    }

    /// An input that takes one wire, or none.
    pub const fn optional(self, name: &'static str) -> OptionalInput<T> {
        InputPort { name, port_type: self.port_type, required: false, many: false, carried: PhantomData }
    }

    /// An input that takes any number of wires, or none.
    pub const fn many(self, name: &'static str) -> ManyInput<T> {
        InputPort { name, port_type: self.port_type, required: false, many: true, carried: PhantomData }
    }

    /// An input that takes any number of wires, and needs at least one.
    pub const fn one_or_more(self, name: &'static str) -> ManyInput<T> {
        InputPort { name, port_type: self.port_type, required: true, many: true, carried: PhantomData }
    }
}

impl WireType<()> {
    /// A switch never runs, so nothing is read from its ports.
    pub(crate) const ANY: Self = Self { port_type: PortType::ANY, carried: PhantomData };
}

/// The handle by which a node both [declares](crate::Descriptor::input) an input and
/// [reads](crate::Context::input) it. `Count` says which of the context's readers take it.
///
/// An input reads as the type of its wire:
///
/// ```
/// # use flotsam_graph::{Context, OneInput, WireType};
/// const RATE: OneInput<f64> = WireType::new("a rate", [0; 3]).one("rate");
/// fn read(context: &Context) -> f64 {
///     *context.input(RATE)
/// }
/// ```
///
/// It does not read as any other:
///
/// ```compile_fail
/// # use flotsam_graph::{Context, OneInput, WireType};
/// const RATE: OneInput<f64> = WireType::new("a rate", [0; 3]).one("rate");
/// fn read(context: &Context) -> u32 {
///     *context.input(RATE)
/// }
/// ```
pub struct InputPort<T, Count> {
    pub name: &'static str,
    pub(crate) port_type: PortType,
    pub(crate) required: bool,
    pub(crate) many: bool,
    carried: PhantomData<fn(Count) -> T>,
}

// Deriving these would ask the same of `T`.
impl<T, Count> Copy for InputPort<T, Count> {}

impl<T, Count> Clone for InputPort<T, Count> {
    fn clone(&self) -> Self {
        *self
    }
}

pub enum One {}
pub enum Optional {}
pub enum Many {}

pub type OneInput<T> = InputPort<T, One>;
pub type OptionalInput<T> = InputPort<T, Optional>;
pub type ManyInput<T> = InputPort<T, Many>;

/// One frame of a simulation. A planner runs before any frame exists, and gets only the outline.
pub trait Outlined: Any + Send + Sync {
    /// What [`Simulation::outline`](crate::Simulation::outline) gives.
    type Outline: Any + Send + Sync;

    fn outline(&self) -> Arc<Self::Outline>;
}
