use std::sync::Arc;

use flotsam_graph::{Context, Data, Descriptor, Diagnostic, ParamSpec};
use flotsam_sim::smoke::{Quantity, SmokeFrame};

use super::{axis, axis_param, probe, probes, without_axis};
use crate::simulation::{Matter, Simulated};
use crate::{Single, warn_unused};

const QUANTITIES: &[&str] = &[
    "reach",
    "energy",
    "smoke",
    "heat",
    "fuel",
    "velocity",
    "vorticity",
    "least_velocity",
    "most_velocity",
    "vortices",
    "vortex",
    "buffer_error",
    "buffer_bytes",
    "plain_buffer_bytes",
];
/// Those of them that are measured at `position`.
const PLACED: [&str; 8] =
    ["smoke", "heat", "fuel", "velocity", "vorticity", "least_velocity", "most_velocity", "vortex"];

pub fn descriptor() -> Descriptor {
    let help = "`reach` is how far along the axis there is smoke (m), and `energy` is kinetic (J). Smoke, heat (K), fuel, velocity (m/s) and vorticity (1/s) are at `position`. The least and the most velocity are on a line through that. `vortices` counts the distinct ones in the middle XY plane, and `vortex` is the place of the nearest (m). The last three are of `nfm`'s buffer.";
    probe(
        "smoke_probe",
        "Smoke Probe",
        run,
        "Measures smoke. A Liquid Probe gives its amount, centre and top speed.",
    )
    .param(ParamSpec::choice("quantity", QUANTITIES, help))
    .param(axis_param())
    .param(ParamSpec::vector("position", [0.0; 3], "m", "Where it is.").animated())
    .param(ParamSpec::choice(
        "line",
        &["y", "x", "z"],
        "The direction of the line for the least or the most velocity.",
    ))
    .param(
        ParamSpec::number("threshold", 0.05, "", "Thinner smoke does not count.")
            .at_least(0.0)
            .only_if("quantity", "reach"),
    )
    .planner(|context| probes(context, &[Matter::Smoke]))
}

pub fn at_position(context: &Context, smoke: &SmokeFrame, quantity: Quantity) -> f64 {
    let point = context.vec3("position");
    let bounds = smoke.bounds();
    if bounds.grown(1e-3 * bounds.size().x).contains(point) {
        return smoke.at(quantity, point).into();
    }
    context.warn(Diagnostic::warning("it is outside the tank").on_field("position"));
    f64::NAN
}

fn run(context: &Context) -> Result<Data, Diagnostic> {
    let simulated: Arc<Simulated> = context.input("frames");
    let smoke = simulated.smoke()?;
    let name = context.text("quantity");
    let along = axis(context);
    let point = context.vec3("position");
    if !PLACED.contains(&name) {
        warn_unused(context, &["position"], &format!("on `{name}`"));
    }
    if !name.ends_with("_velocity") {
        warn_unused(context, &["line"], &format!("on `{name}`"));
    }
    let number = along.max_position();
    let line = "xyz".find(context.text("line")).unwrap_or(1);
    let at = |quantity| at_position(context, smoke, quantity);
    let plain = |value| without_axis(context, value);
    Ok(Arc::new(match name {
        "energy" => plain(smoke.energy()),
        "smoke" => plain(at(Quantity::Smoke)),
        "heat" => plain(at(Quantity::Heat)),
        "fuel" => plain(at(Quantity::Fuel)),
        "velocity" => at(Quantity::Velocity(number)),
        "vorticity" => at(Quantity::Vorticity(number)),
        "least_velocity" => smoke.range_along(Quantity::Velocity(number), point, line)[0].into(),
        "most_velocity" => smoke.range_along(Quantity::Velocity(number), point, line)[1].into(),
        "vortices" => plain(smoke.vortices().len() as f64),
        "vortex" => {
            let centres = smoke.vortices().into_iter().map(|(centre, _)| centre);
            centres
                .min_by(|a, b| a.distance(point).total_cmp(&b.distance(point)))
                .map_or(f64::NAN, |own| own[number].into())
        }
        "buffer_error" => plain(smoke.history().error.into()),
        "buffer_bytes" => plain(smoke.history().bytes as f64),
        "plain_buffer_bytes" => plain(smoke.history().plain_bytes as f64),
        _ => smoke.reach(along, context.f32("threshold")).map_or(f64::NAN, f64::from),
    }))
}
