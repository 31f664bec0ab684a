//! Open water: a surface that reaches the horizon, and the waves that add up on it.

pub mod gerstner;
pub mod noise;
pub mod open_water;
pub mod ripple_solver;
pub mod spectrum;

use crate::ports;
use flotsam_graph::{Context, Descriptor, NodeFn, Operation, ParamSpec};
use flotsam_sim::waves::{Ripples, Waves};

const CATEGORY: &str = "Open water";

pub struct Layer {
    node: String,
    kind: Kind,
}

enum Kind {
    Swell(Waves),
    Ripples(Ripples),
}

/// A swell has no state, so all its parameters are live. Ripples do have one.
fn layer(id: &'static str, title: &'static str, run: NodeFn<Layer>, help: &'static str) -> Descriptor {
    Descriptor::new(id, title, CATEGORY, Operation::once(run, "waves", ports::WAVES), help)
}

fn wired(context: &Context, kind: Kind) -> Layer {
    Layer { node: context.name().to_owned(), kind }
}

fn direction_param() -> ParamSpec {
    ParamSpec::number("direction", 90.0, "°", "Where the waves go: 0 is +Z, 90 is +X.").live()
}

fn choppiness_param() -> ParamSpec {
    ParamSpec::number(
        "choppiness",
        1.0,
        "",
        "How far water moves toward the crests, which sharpens them. 1 is realistic.",
    )
    .range(0.0, 3.0)
    .live()
}

fn seed_param() -> ParamSpec {
    ParamSpec::integer("seed", 0, "Another number gives another pattern.").range(0.0, 1e9).advanced()
}
