use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, ParamSpec};
use flotsam_sim::waves::Ripples;
use glam::Vec2;

use super::{Kind, Layer, layer, seed_param, wired};
use crate::{SinglePrecision, warn_unused};

const REFLECTS: Choice<bool> = Choice::new("edges", &[("absorb", false), ("reflect", true)]);

pub fn descriptor() -> Descriptor {
    let help = "A patch of ripples that rain, strokes and bodies raise. Static bodies are its bed, shores \
        and obstacles.";
    let speed = "The ripples' speed at the water's full depth. They slow down in shallows. 0 is the speed of \
        long waves, √(gravity × depth).";
    layer("ripple_solver", "Ripple Solver", run, help)
        .param(
            ParamSpec::number("x", 0.0, "m", "Where the middle of the patch is along this axis.")
                .range(-1e5, 1e5),
        )
        .param(
            ParamSpec::number("z", 0.0, "m", "Where the middle of the patch is along this axis.")
                .range(-1e5, 1e5),
        )
        .param(ParamSpec::number("width", 8.0, "m", "The patch's size along X.").range(0.001, 1e5))
        .param(ParamSpec::number("length", 8.0, "m", "The patch's size along Z.").range(0.001, 1e5))
        .param(
            ParamSpec::number("cell", 0.025, "m", "The smallest ripples are about four cells long.")
                .range(1e-5, 1e3)
                .resolution(),
        )
        .param(ParamSpec::number("speed", 0.6, "m/s", speed).range(0.0, 1e3))
        .param(ParamSpec::number("damping", 0.5, "1/s", "How fast the ripples die away.").range(0.0, 1e3))
        .param(ParamSpec::choice(REFLECTS, "What the patch's own edges do. Shores always reflect."))
        .param(
            ParamSpec::number("rain", 0.0, "1/(m²·s)", "Drops on a square metre in a second.")
                .range(0.0, 1e5)
                .live(),
        )
        .param(
            ParamSpec::number("dent", 0.006, "m", "The depth of a large drop's dent.")
                .range(0.0, 10.0)
                .live(),
        )
        .param(seed_param())
}

fn run(context: &Context) -> Result<Layer, Diagnostic> {
    let pair = |names: [&str; 2]| Vec2::from(names.map(|name| context.f32(name)));
    let mut ripples = Ripples::new(pair(["width", "length"]), context.f32("cell"));
    ripples.centre = pair(["x", "z"]);
    ripples.speed = Some(context.f32("speed")).filter(|speed| *speed > 0.0);
    ripples.damping = context.f32("damping");
    ripples.rain = context.f32("rain");
    ripples.dent = context.f32("dent");
    ripples.reflects = context.choice(REFLECTS);
    ripples.seed = context.number("seed") as u32;
    if ripples.rain == 0.0 {
        warn_unused(context, &["dent", "seed"], "with no rain");
    }
    ripples
        .check(context.memory_budget)
        .map_err(|error| Diagnostic::error(error.to_string()).on_field("cell"))?;
    Ok(wired(context, Kind::Ripples(ripples)))
}
