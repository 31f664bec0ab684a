use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, ParamSpec, Stage};

use flotsam_sim::smoke::{Quantity, SmokeFrame};

use super::{axis, axis_param, probe, probes, without_axis};
use crate::graphics::diagnose;
use crate::inputs;
use crate::simulation::Matter;

#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Volume,
    Centre,
    Front,
    TopSpeed,
    Spread,
    DensityError,
}

const QUANTITY: Choice<Measure> = Choice::new(
    "quantity",
    &[
        ("volume", Measure::Volume),
        ("centre", Measure::Centre),
        ("front", Measure::Front),
        ("top_speed", Measure::TopSpeed),
        ("spread", Measure::Spread),
        ("density_error", Measure::DensityError),
    ],
);

pub fn descriptor() -> Descriptor {
    let help = "The space that it takes up (m³), its centre of mass or its front along the axis (m), its \
        fastest particle (m/s), its standard deviation along the axis (m), or how far SPH or MPH particles \
        are over their density on average (a fraction).";
    let share = "The share of the liquid that is behind the front. Less than 1 ignores stray drops.";
    probe(
        "liquid_probe",
        "Liquid Probe",
        run,
        "Measures the liquid, or the smoke as if it were one. A dry tank has no centre and no front.",
    )
    .param(ParamSpec::choice(QUANTITY, help))
    .param(axis_param())
    .param(ParamSpec::number("share", 0.999, "", share).range(0.0, 1.0).only_if("quantity", "front"))
    .planner(plan)
}

const WITHOUT_DENSITY: &str = "only SPH and MPH have one";

fn plan(context: &Context) -> Result<Stage, Diagnostic> {
    if context.choice(QUANTITY) == Measure::DensityError
        && context.outline(inputs::FRAMES).scene.particles().is_none()
    {
        context.warn(Diagnostic::warning(WITHOUT_DENSITY).on_field("quantity"));
    }
    probes(context, &[Matter::Liquid, Matter::Smoke])
}

fn run(context: &Context) -> Result<f64, Diagnostic> {
    let simulated = context.input(inputs::FRAMES);
    if let Some(smoke) = &simulated.frame.smoke {
        return of_smoke(context, smoke);
    }
    let liquid = simulated.liquid()?;
    let value: f64 = match context.choice(QUANTITY) {
        Measure::Centre => liquid.centre().map_or(f32::NAN, |centre| centre.dot(axis(context))).into(),
        Measure::Front => liquid.front(axis(context), context.number("share")).unwrap_or(f32::NAN).into(),
        Measure::Spread => liquid.spread(axis(context)).unwrap_or(f32::NAN).into(),
        Measure::DensityError => {
            let none = || Diagnostic::error(WITHOUT_DENSITY).on_field("quantity");
            without_axis(context, simulated.frame.balance.ok_or_else(none)?.density_error)
        }
        Measure::TopSpeed => without_axis(context, liquid.top_speed().into()),
        Measure::Volume => without_axis(
            context,
            liquid.volume(&simulated.solids(), context.cancel).map_err(|error| diagnose(&error))?,
        ),
    };
    Ok(value)
}

fn of_smoke(context: &Context, smoke: &SmokeFrame) -> Result<f64, Diagnostic> {
    let moment =
        |which: usize| smoke.centre_and_spread().map_or(f32::NAN, |own| own[which].dot(axis(context)));
    Ok(match context.choice(QUANTITY) {
        Measure::Centre => moment(0).into(),
        Measure::Spread => moment(1).into(),
        Measure::Front => smoke.front(axis(context), context.number("share")).unwrap_or(f32::NAN).into(),
        Measure::TopSpeed => without_axis(context, smoke.range(Quantity::Speed)[1].into()),
        Measure::DensityError => return Err(Diagnostic::error(WITHOUT_DENSITY).on_field("quantity")),
        Measure::Volume => without_axis(context, smoke.total(Quantity::Smoke)),
    })
}
