use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, ParamSpec, Placement, Stage};
use flotsam_sim::particles::ParticleLiquid;
use flotsam_sim::smoke::{Quantity, SmokeFrame};
use glam::Vec3;

use super::{STAGE, axis, axis_param, fluid_probe, without_axis};
use crate::graphics::diagnose;
use crate::inputs;
use crate::simulation::{FluidSetup, Matter, readers};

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
        are over or under their density on average (a fraction).";
    let share = "The share of the liquid that is behind the front. Less than 1 ignores stray drops.";
    fluid_probe(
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
const READABLE: &[Matter] = &[Matter::Liquid, Matter::Smoke];

fn plan(context: &Context) -> Result<Stage, Diagnostic> {
    let setup = context.outline(inputs::FRAMES);
    let fluid = readers::planned(context, &setup, READABLE)?;
    let has_density = |fluid: &FluidSetup| fluid.medium.downcast::<ParticleLiquid>().is_some();
    if context.choice(QUANTITY) == Measure::DensityError && !fluid.is_some_and(has_density) {
        context.warn(Diagnostic::warning(WITHOUT_DENSITY).on_field("quantity"));
    }
    Ok(readers::stage(context, STAGE, Placement::without_kernel(), fluid))
}

fn run(context: &Context) -> Result<f64, Diagnostic> {
    let simulated = context.input(inputs::FRAMES);
    let fluid = readers::chosen(context, &simulated, READABLE)?;
    if fluid.matter() == Some(Matter::Smoke) {
        return of_smoke(context, fluid.smoke()?);
    }
    let liquid = fluid.liquid()?;
    let value: f64 = match context.choice(QUANTITY) {
        Measure::Centre => liquid.centre().map_or(f32::NAN, |centre| centre.dot(axis(context))).into(),
        Measure::Front => liquid.front(axis(context), context.number("share")).unwrap_or(f32::NAN).into(),
        Measure::Spread => liquid.spread(axis(context)).unwrap_or(f32::NAN).into(),
        Measure::DensityError => {
            let none = || Diagnostic::error(WITHOUT_DENSITY).on_field("quantity");
            without_axis(context, simulated.frame.balance(fluid.setup.id).ok_or_else(none)?.density_error)
        }
        Measure::TopSpeed => without_axis(context, liquid.top_speed().into()),
        Measure::Volume => without_axis(
            context,
            liquid.volume(&fluid.solids(), context.cancel).map_err(|error| diagnose(&error))?,
        ),
    };
    Ok(value)
}

fn of_smoke(context: &Context, smoke: &SmokeFrame) -> Result<f64, Diagnostic> {
    let along_axis = |vector: Option<Vec3>| vector.map_or(f32::NAN, |vector| vector.dot(axis(context)));
    Ok(match context.choice(QUANTITY) {
        Measure::Centre => along_axis(smoke.centre_and_spread().map(|[centre, _]| centre)).into(),
        Measure::Spread => along_axis(smoke.centre_and_spread().map(|[_, spread]| spread)).into(),
        Measure::Front => smoke.front(axis(context), context.number("share")).unwrap_or(f32::NAN).into(),
        Measure::TopSpeed => without_axis(context, smoke.range(Quantity::Speed)[1].into()),
        Measure::DensityError => return Err(Diagnostic::error(WITHOUT_DENSITY).on_field("quantity")),
        Measure::Volume => without_axis(context, smoke.total(Quantity::Smoke)),
    })
}
