use std::sync::Arc;

use flotsam_graph::{Behaviour, Context, Data, Descriptor, Diagnostic, Input, ParamSpec};
use flotsam_sim::rigid::{Method, Settings};

use super::CATEGORY;
use crate::Single;
use crate::liquid::tank::Tank;
use crate::ports::{TANK, WORLD};

pub fn descriptor() -> Descriptor {
    let method = "`impulse` is the fastest. `xpbd` keeps long chains and heavy loads stiff. `penalty` gives smooth forces.";
    let size = "Of a typical body, which sets the step and the tolerances. 0 takes it from the smallest.";
    Descriptor::new(
        "rigid_world",
        "Rigid World",
        CATEGORY,
        Behaviour::Once(run),
        "How contacts and joints are solved.",
    )
    .input(Input::optional(
        "bin",
        TANK,
        "A floor and walls for the bodies. A liquid's tank needs no wire here.",
    ))
    .output("world", WORLD)
    .param(ParamSpec::choice("method", &["impulse", "xpbd", "penalty"], method))
    .param(
        ParamSpec::integer(
            "substeps",
            0,
            "In each step. More are stiffer and slower. 0 is the method's usual number.",
        )
        .range(0.0, 1000.0),
    )
    .param(ParamSpec::number("size", 0.0, "m", size).range(0.0, 1e4))
}

fn run(context: &Context) -> Result<Data, Diagnostic> {
    let mut settings = Settings {
        method: match context.text("method") {
            "xpbd" => Method::Xpbd,
            "penalty" => Method::Penalty,
            _ => Method::Impulse,
        },
        substeps: context.is_set("substeps").then(|| context.number("substeps") as u32),
        size: context.is_set("size").then(|| context.f32("size")),
        ..Settings::default()
    };
    if settings.size.is_some_and(|size| size < 1e-4) {
        return Err(Diagnostic::error("this must be 0, or at least 0.1 mm").on_field("size"));
    }
    let bin = context.optional::<Tank>("bin");
    if bin.as_ref().is_some_and(|tank| tank.flat) {
        context.warn(Diagnostic::warning("only a liquid's tank keeps bodies flat").on_field("bin"));
    }
    settings.bin = bin.map(|tank| tank.bounds);
    Ok(Arc::new(settings))
}
