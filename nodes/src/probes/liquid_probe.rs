use std::sync::Arc;

use flotsam_graph::{Context, Data, Descriptor, Diagnostic, ParamSpec, Stage};

use flotsam_sim::smoke::{Quantity, SmokeFrame};

use super::{axis, axis_param, probe, probes, without_axis};
use crate::graphics::diagnose;
use crate::simulation::{Matter, Setup, Simulated};

pub fn descriptor() -> Descriptor {
    let help = "The space that it takes up (m³), its centre of mass or its front along the axis (m), its fastest particle (m/s), its standard deviation along the axis (m), or how far SPH or MPH particles are over their density on average (a fraction).";
    let share = "The share of the liquid that is behind the front. Less than 1 ignores stray drops.";
    probe(
        "liquid_probe",
        "Liquid Probe",
        run,
        "Measures the liquid, or the smoke as if it were one. A dry tank has no centre and no front.",
    )
    .param(ParamSpec::choice(
        "quantity",
        &["volume", "centre", "front", "top_speed", "spread", "density_error"],
        help,
    ))
    .param(axis_param())
    .param(ParamSpec::number("share", 0.999, "", share).range(0.0, 1.0).only_if("quantity", "front"))
    .planner(plan)
}

const WITHOUT_DENSITY: &str = "only SPH and MPH have one";

fn plan(context: &Context) -> Result<Stage, Diagnostic> {
    if context.text("quantity") == "density_error"
        && context.input::<Setup>("frames").scene.particles().is_none()
    {
        context.warn(Diagnostic::warning(WITHOUT_DENSITY).on_field("quantity"));
    }
    probes(context, &[Matter::Liquid, Matter::Smoke])
}

fn run(context: &Context) -> Result<Data, Diagnostic> {
    let simulated: Arc<Simulated> = context.input("frames");
    if let Some(smoke) = &simulated.frame.smoke {
        return Ok(Arc::new(of_smoke(context, smoke)?));
    }
    let liquid = simulated.liquid()?;
    let value: f64 = match context.text("quantity") {
        "centre" => liquid.centre().map_or(f32::NAN, |centre| centre.dot(axis(context))).into(),
        "front" => liquid.front(axis(context), context.number("share")).unwrap_or(f32::NAN).into(),
        "spread" => liquid.spread(axis(context)).unwrap_or(f32::NAN).into(),
        "density_error" => {
            let none = || Diagnostic::error(WITHOUT_DENSITY).on_field("quantity");
            without_axis(context, simulated.frame.balance.ok_or_else(none)?.density_error)
        }
        "top_speed" => without_axis(context, liquid.top_speed().into()),
        _ => without_axis(
            context,
            liquid.volume(&simulated.solids(), context.cancel).map_err(|error| diagnose(&error))?,
        ),
    };
    Ok(Arc::new(value))
}

fn of_smoke(context: &Context, smoke: &SmokeFrame) -> Result<f64, Diagnostic> {
    let moment =
        |which: usize| smoke.centre_and_spread().map_or(f32::NAN, |own| own[which].dot(axis(context)));
    Ok(match context.text("quantity") {
        "centre" => moment(0).into(),
        "spread" => moment(1).into(),
        "front" => smoke.front(axis(context), context.number("share")).unwrap_or(f32::NAN).into(),
        "top_speed" => without_axis(context, smoke.range(Quantity::Speed)[1].into()),
        "density_error" => return Err(Diagnostic::error(WITHOUT_DENSITY).on_field("quantity")),
        _ => without_axis(context, smoke.total(Quantity::Smoke)),
    })
}
