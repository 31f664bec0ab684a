//! Flotsam's document, and the way from it to frames. It knows nothing of physics.
//!
//! A [`Document`] is edited through [`Command`]s. [`compile`] checks it against a [`Registry`] of node
//! types and lowers it to a [`Plan`]. A [`Program`] is a plan whose once-only tasks have run; a
//! [`Runner`] steps its simulations into a [`Cache`], and an [`Evaluator`] works out what depends on them.

mod cache;
mod command;
mod compile;
mod context;
mod curve;
mod descriptor;
mod diagnostic;
mod document;
mod expression;
mod file;
mod group;
mod numbering;
mod overrides;
mod param;
mod placement;
mod registry;
mod run;
mod signal;
mod simulation;
mod timeline;
mod trace;
mod typed;
mod value;

pub use cache::{
    Bake, Baking, Cache, DiskContents, Folders, Inventory, Label, PruneOptions, Pruned, Record, Retention,
    Selection, Take, Takes, Usage, Verified,
};
pub use command::{Command, History};
pub use compile::{
    Compiled, Files, Phase, Plan, Sequence, SequenceFile, Task, compile, output_type, wire_problem,
};
pub use context::{Context, Data};
pub use curve::{Ease, Keyframe};
pub use descriptor::{
    Behaviour, Companion, Companions, Descriptor, Input, Output, Planner, PortType, Preset, Role,
};
pub use diagnostic::{Diagnostic, Severity};
pub use document::{Document, Node, Wire};
pub use file::{Bundle, Entry, FORMAT_VERSION, Inputs, Unpacked, real_path};
pub use group::Port;
pub use numbering::Numbering;
pub use overrides::apply_override;
pub use param::{Kind, ParamSpec};
pub use placement::{
    Accelerator, Adapter, AdapterTest, Assessment, Demand, Device, Lane, Placement, Resources,
};
pub use registry::Registry;
pub use run::{
    Evaluator, Event, Memo, Pipeline, Preview, Program, Purpose, Request, RunStats, Runner, Stage, Transfer,
};
pub use signal::Signal;
pub use simulation::{Interval, Published, Saving, Simulation, Stepped, Stepper};
pub use timeline::Timeline;
pub use trace::{Span, Trace};
pub use typed::read_quantity;
pub use value::{Param, Value};
