//! Flotsam's document, and the way from it to frames. It knows nothing of physics.
//!
//! A [`Document`] is edited through [`Command`]s. [`compile`] checks it against a [`Registry`] of node
//! types and lowers it to a [`Plan`]. A [`Program`] is a plan whose once-only tasks have run; a
//! [`Runner`] steps its simulations into a [`Cache`], and an [`Evaluator`] works out what depends on them.
//!
//! The modules are layered. From the bottom: values and parameters, `simulation`, `cache`, `context`, `descriptor`,
//! `document` and its `file`, `registry`, `compile`, `edit` and `run`, and last `pack` and `takes`.

mod bundle;
mod cache;
mod compile;
mod context;
mod curve;
mod descriptor;
mod device;
mod diagnostic;
mod document;
mod edit;
mod expression;
mod file;
mod filesystem;
mod group;
mod input_file;
mod inputs;
mod key;
mod numbering;
mod overrides;
mod pack;
mod param;
mod param_lookup;
mod placement;
mod port;
mod quantity;
mod registry;
mod relocate;
mod run;
mod sequence;
mod signal;
mod simulation;
mod stage;
mod takes;
mod timeline;
mod trace;
mod value;

pub use bundle::{Bundle, Entry};
pub use cache::{Cache, Folders, Record, Retention};
pub use compile::{Compiled, Files, Plan, Task, compile, output_type, wire_problem};
pub use context::Context;
pub use curve::{Ease, Keyframe};
pub use descriptor::{
    Behaviour, Companions, Descriptor, Input, NodeFn, Operation, Output, Planner, Preset, Role,
};
pub use diagnostic::{Diagnostic, Severity};
pub use document::{Document, FORMAT_VERSION, Node, Param, Wire};
pub use edit::{Command, History};

pub use device::{Device, Lane, Placement};
pub use filesystem::real_path;
pub use group::Port;
pub use input_file::Companion;
pub use inputs::Inputs;
pub use numbering::Numbering;
pub use overrides::apply_override;
pub use pack::Unpacked;
pub use param::{Choice, Gizmo, Kind, ParamSpec};
pub use placement::{Accelerator, Adapter, AdapterTest, Assessment, Demand, Resources};
pub use port::{InputPort, ManyInput, OneInput, OptionalInput, Outlined, PortType, WireType};
pub use quantity::read_quantity;
pub use registry::Registry;
pub use run::{
    Evaluator, Event, Memo, Pipeline, Preview, Program, Purpose, Request, RunStats, Runner, Transfer,
};
pub use sequence::{Sequence, SequenceFile};
pub use signal::Signal;
pub use simulation::{Data, Interval, Published, Saving, Simulation, Stepped, Stepper};
pub use stage::{Crossing, Phase, Stage};
pub use takes::{
    Bake, Baking, DiskContents, Inventory, Label, PruneOptions, Pruned, Selection, Take, Takes, Usage,
    Verified,
};
pub use timeline::Timeline;
pub use trace::{Span, Trace};
pub use value::Value;
