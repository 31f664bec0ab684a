use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, Operation, OptionalInput, ParamSpec};
use flotsam_sim::rigid::{Method, Settings};

use super::CATEGORY;
use crate::liquid::tank::Tank;
use crate::{SinglePrecision, ports};

const BIN: OptionalInput<Tank> = ports::TANK.optional("bin");

const METHOD: Choice<Method> = Choice::new(
    "method",
    &[("impulse", Method::Impulse), ("xpbd", Method::Xpbd), ("penalty", Method::Penalty)],
);

/// The smallest typical body that may be asked for, in metres.
const LEAST_SIZE: f32 = 1e-4;

pub fn descriptor() -> Descriptor {
    let method = "`impulse` suits machines, heavy loads and piles. `xpbd` is position-based, and `penalty` \
        gives smooth forces. Those two do not bear a body over about 100 times as heavy as what it lies on.";
    let size =
        "The size of a typical body, which sets the step and the tolerances. 0 uses the smallest body.";
    Descriptor::new(
        "rigid_world",
        "Rigid World",
        CATEGORY,
        Operation::once(run, "world", ports::WORLD),
        "How contacts and joints are solved.",
    )
    .input(BIN, "A floor and walls for the bodies. A liquid's tank needs no wire here.")
    .param(ParamSpec::choice(METHOD, method))
    .param(
        ParamSpec::integer(
            "substeps",
            0,
            "The substeps in each step. More are stiffer and slower. 0 is the method's usual number.",
        )
        .range(0.0, 1000.0)
        .advanced(),
    )
    .param(ParamSpec::number("size", 0.0, "m", size).range(0.0, 1e4))
}

fn run(context: &Context) -> Result<Settings, Diagnostic> {
    let mut settings = Settings {
        method: context.choice(METHOD),
        substeps: context.is_set("substeps").then(|| context.number("substeps") as u32),
        size: context.is_set("size").then(|| context.f32("size")),
        ..Settings::default()
    };
    if settings.size.is_some_and(|size| size < LEAST_SIZE) {
        return Err(Diagnostic::error("this must be 0, or at least 0.1 mm").on_field("size"));
    }
    let bin = context.optional(BIN);
    if bin.as_ref().is_some_and(|tank| tank.flat) {
        context.warn(Diagnostic::warning("only a liquid's tank keeps bodies flat").on_field("bin"));
    }
    settings.bin = bin.map(|tank| tank.bounds);
    Ok(settings)
}
