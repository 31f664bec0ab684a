use std::sync::Arc;

use flotsam_formats::{Dot, Points, Style};
use flotsam_graph::{Context, Descriptor, Diagnostic, Operation, ParamSpec};
use flotsam_sim::whitewater::{Kind, Moment, Settings, Speck, advance};

use super::{CATEGORY, Drawn};
use crate::graphics::diagnose;
use crate::simulation::{Matter, readers};
use crate::{Single, inputs, ports};

/// Of a speck, its next frame's, its checkpoints and its dot.
const SPECK_BYTES: f64 = 500.0;

pub fn descriptor() -> Descriptor {
    let help = "Spray, foam and bubbles, worked out from a liquid's cached frames. Wire it to a render \
        beside the liquid's surface.";
    let shown = |name, help| ParamSpec::number(name, 1.0, "", help).range(0.0, 4.0).animated();
    Descriptor::new(
        "whitewater",
        "Whitewater",
        CATEGORY,
        Operation::per_frame(run, "surface", ports::SURFACE),
        help,
    )
    .input(inputs::FRAMES, "A simulation with a liquid.")
    .input(inputs::FLUID, readers::FLUID_HELP)
    .param(
        ParamSpec::number("amount", 1.0, "", "Multiplies the number of specks.").range(0.0, 1e3).animated(),
    )
    .param(
        ParamSpec::number("trapped_air", 1.0, "", "How much comes from liquid that runs into liquid.")
            .range(0.0, 100.0)
            .animated(),
    )
    .param(
        ParamSpec::number("crests", 1.0, "", "How much comes from breaking crests.")
            .range(0.0, 100.0)
            .animated(),
    )
    .param(
        ParamSpec::number("threshold", 1.0, "", "Less lets calmer liquid make some.")
            .range(0.01, 100.0)
            .animated(),
    )
    .param(ParamSpec::number("life", 1.5, "s", "The longest that a speck lasts.").range(0.001, 60.0))
    .param(ParamSpec::integer("most", 1_000_000, "There are never more specks.").range(1.0, 1e8))
    .param(ParamSpec::integer("seed", 0, "Another gives other specks.").range(0.0, 1e9).advanced())
    .param(ParamSpec::colour("colour", [1.0; 3], "Of all three.").animated())
    .param(ParamSpec::number("size", 1.0, "", "Multiplies their radius.").range(0.01, 20.0).animated())
    .param(shown("spray", "How opaque spray is."))
    .param(shown("foam", "How opaque foam is."))
    .param(shown("bubbles", "How opaque bubbles are."))
    .planner(|context| readers::reads(context, "whitewater", &[Matter::Liquid]))
    .memory("life")
}

fn run(context: &Context) -> Result<Drawn, Diagnostic> {
    let simulated = context.input(inputs::FRAMES);
    let fluid = readers::chosen(context, &simulated, &[Matter::Liquid])?;
    let mut settings = Settings::default();
    [settings.amount, settings.trapped_air, settings.crests, settings.threshold, settings.life] =
        ["amount", "trapped_air", "crests", "threshold", "life"].map(|name| context.f32(name));
    settings.most = context.number("most") as u32;
    settings.seed = context.number("seed") as u32;
    let room = (context.memory_budget as f64 / SPECK_BYTES) as u32;
    if context.is_set("most") && settings.most > room {
        return Err(Diagnostic::error(format!("only {room} specks fit in memory")).on_field("most"));
    }
    let liquid = fluid.liquid()?;
    let timeline = context.timeline;
    let moment = Moment {
        number: (context.frame - timeline.start) as u32,
        seconds: timeline.frame_seconds() as f32,
        gravity: simulated.setup.gravity(context.frame.into())?,
        liquid,
        solids: &fluid.solids(),
    };
    let before = if let Some(Drawn::Whitewater(specks, ..)) = context.previous() { &specks[..] } else { &[] };
    let specks = advance(before, &settings, &moment, context.cancel).map_err(|error| diagnose(&error))?;

    let colour = context.vec3("colour");
    let unit = context.f32("size") * liquid.cell();
    let [spray, foam, bubbles] = ["spray", "foam", "bubbles"].map(|name| context.f32(name));
    let dot = |speck: &Speck| {
        let opacity = match speck.kind {
            Kind::Spray => 0.7 * spray,
            Kind::Foam => 0.55 * foam,
            Kind::Bubble => 0.35 * bubbles,
        };
        let fading = (3.0 * (1.0 - speck.age / speck.life)).min(1.0);
        (opacity > 0.0).then(|| {
            Dot::new(
                speck.position,
                speck.velocity,
                radius_of(speck, unit),
                colour.extend((opacity * fading).min(1.0)),
            )
        })
    };
    let points = Points::new(specks.iter().filter_map(dot).collect(), Style::Mist);
    Ok(Drawn::Whitewater(specks, Arc::new(points), unit))
}

/// Most are small. The size follows from the id, so that it does not flicker.
pub fn radius_of(speck: &Speck, unit: f32) -> f32 {
    let size = 0.5 + ((speck.id.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as f32 / 255.0).powi(3);
    unit * if speck.kind == Kind::Foam { 0.12 } else { 0.07 } * size
}
