use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, Gizmo, ParamSpec};
use flotsam_sim::smoke::{Quantity, SmokeFrame};
use glam::Vec3;

use super::{axis, axis_param, carried_probe, check_parent, motion, probes, without_axis};
use crate::parent::PARENT;
use crate::simulation::{Matter, readers};
use crate::{SinglePrecision, inputs, warn_unused};

const LINE: Choice<usize> = Choice::new("line", &[("y", 1), ("x", 0), ("z", 2)]);

#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Reach,
    Energy,
    Smoke,
    Heat,
    Fuel,
    Velocity,
    Vorticity,
    LeastVelocity,
    MostVelocity,
    Vortices,
    Vortex,
    BufferError,
    BufferBytes,
    PlainBufferBytes,
}

const QUANTITY: Choice<Measure> = Choice::new(
    "quantity",
    &[
        ("reach", Measure::Reach),
        ("energy", Measure::Energy),
        ("smoke", Measure::Smoke),
        ("heat", Measure::Heat),
        ("fuel", Measure::Fuel),
        ("velocity", Measure::Velocity),
        ("vorticity", Measure::Vorticity),
        ("least_velocity", Measure::LeastVelocity),
        ("most_velocity", Measure::MostVelocity),
        ("vortices", Measure::Vortices),
        ("vortex", Measure::Vortex),
        ("buffer_error", Measure::BufferError),
        ("buffer_bytes", Measure::BufferBytes),
        ("plain_buffer_bytes", Measure::PlainBufferBytes),
    ],
);

pub fn descriptor() -> Descriptor {
    let help = "`reach` is how far along the axis there is smoke (m), and `energy` is kinetic (J). Smoke, \
        heat (K), fuel, velocity (m/s) and vorticity (1/s) are at `position`. The least and the most \
        velocity are on a line through that. `vortices` counts the distinct ones in the middle XY plane, \
        and `vortex` is the place of the nearest (m). The last three are of `nfm`'s buffer.";
    carried_probe(
        "smoke_probe",
        "Smoke Probe",
        run,
        "Measures smoke. A Liquid Probe gives its amount, centre and top speed.",
    )
    .param(ParamSpec::choice(QUANTITY, help))
    .param(axis_param())
    .param(ParamSpec::vector("position", [0.0; 3], "m", "Where it is.").animated().gizmo(Gizmo::Position))
    .param(ParamSpec::choice(LINE, "The direction of the line for the least or the most velocity."))
    .param(
        ParamSpec::number("threshold", 0.05, "", "Thinner smoke does not count.")
            .at_least(0.0)
            .only_if("quantity", "reach"),
    )
    .planner(|context| {
        check_parent(context)?;
        probes(context, &[Matter::Smoke])
    })
}

pub fn at_position(context: &Context, smoke: &SmokeFrame, quantity: Quantity, point: Vec3) -> f64 {
    let bounds = smoke.bounds();
    if smoke.is_unbounded() || bounds.grown(1e-3 * bounds.size().x).contains(point) {
        return smoke.at(quantity, point).into();
    }
    context.warn(Diagnostic::warning("it is outside the tank").on_field("position"));
    f64::NAN
}

fn run(context: &Context) -> Result<f64, Diagnostic> {
    let simulated = context.input(inputs::FRAMES);
    let fluid = readers::chosen(context, &simulated, &[Matter::Smoke])?;
    let smoke = fluid.smoke()?;
    let name = context.text("quantity");
    let along = axis(context);
    let Some(motion) = motion(context)? else { return Ok(f64::NAN) };
    let point = motion.apply(context.vec3("position"));
    let measure = context.choice(QUANTITY);
    let is_along_line = matches!(measure, Measure::LeastVelocity | Measure::MostVelocity);
    let is_at_point = matches!(
        measure,
        Measure::Smoke
            | Measure::Heat
            | Measure::Fuel
            | Measure::Velocity
            | Measure::Vorticity
            | Measure::Vortex
    );
    if !is_at_point && !is_along_line {
        warn_unused(context, &["position"], &format!("on `{name}`"));
        if context.optional(PARENT).is_some() {
            context
                .warn(Diagnostic::warning(format!("this has no effect on `{name}`")).on_field(PARENT.name));
        }
    }
    if !is_along_line {
        warn_unused(context, &["line"], &format!("on `{name}`"));
    }
    let component = along.max_position();
    let line = context.choice(LINE);
    let at = |quantity| at_position(context, smoke, quantity, point);
    let plain = |value| without_axis(context, value);
    Ok(match measure {
        Measure::Energy => plain(smoke.energy()),
        Measure::Smoke => plain(at(Quantity::Smoke)),
        Measure::Heat => plain(at(Quantity::Heat)),
        Measure::Fuel => plain(at(Quantity::Fuel)),
        Measure::Velocity => at(Quantity::Velocity(component)),
        Measure::Vorticity => at(Quantity::Vorticity(component)),
        Measure::LeastVelocity => smoke.range_along(Quantity::Velocity(component), point, line)[0].into(),
        Measure::MostVelocity => smoke.range_along(Quantity::Velocity(component), point, line)[1].into(),
        Measure::Vortices => plain(smoke.vortices().len() as f64),
        Measure::Vortex => {
            let centres = smoke.vortices().into_iter().map(|(centre, _)| centre);
            centres
                .min_by(|a, b| a.distance(point).total_cmp(&b.distance(point)))
                .map_or(f64::NAN, |centre| centre[component].into())
        }
        Measure::BufferError => plain(smoke.history().error.into()),
        Measure::BufferBytes => plain(smoke.history().bytes as f64),
        Measure::PlainBufferBytes => plain(smoke.history().plain_bytes as f64),
        Measure::Reach => smoke.reach(along, context.f32("threshold")).map_or(f64::NAN, f64::from),
    })
}
