use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, Gizmo, ParamSpec, Placement, Stage};
use flotsam_sim::geometry::Pose;
use flotsam_sim::smoke::{Quantity, SmokeFrame};
use glam::Vec3;

use super::{STAGE, carried_probe, check_parent, motion};
use crate::graphics::diagnose;
use crate::simulation::{Matter, Setup, readers};
use crate::{SinglePrecision, inputs};

#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Level,
    Pressure,
    Flow,
}

const QUANTITY: Choice<Measure> = Choice::new(
    "quantity",
    &[("level", Measure::Level), ("pressure", Measure::Pressure), ("flow", Measure::Flow)],
);

pub fn descriptor() -> Descriptor {
    let help = "The height of the surface above or below it (m), the pressure over the air's (Pa), or the \
        flow through a plane (L/s). A dry place has no level, and the first frame no pressure.";
    carried_probe(
        "point_probe",
        "Point Probe",
        run,
        "Measures the liquid, the smoke or open water at one place.",
    )
    .param(ParamSpec::choice(QUANTITY, help))
    .param(ParamSpec::vector("position", [0.0; 3], "m", "Where it is.").animated().gizmo(Gizmo::Position))
    .param(
        ParamSpec::vector("normal", [1.0, 0.0, 0.0], "", "Of the plane: flow this way is positive.")
            .only_if("quantity", "flow"),
    )
    .param(
        ParamSpec::number("radius", 0.0, "m", "How much of the plane counts. 0 is all.")
            .at_least(0.0)
            .only_if("quantity", "flow")
            .gizmo(Gizmo::Size),
    )
    .planner(plan)
}

impl Measure {
    /// The kinds of fluid that have it.
    fn readable(self) -> &'static [Matter] {
        match self {
            Self::Level => &[Matter::Liquid, Matter::OpenWater],
            Self::Pressure | Self::Flow => &[Matter::Liquid, Matter::Smoke],
        }
    }
}

/// Why the quantity cannot be had, if the only fluid to choose from is of the one kind that lacks it.
fn objection(context: &Context, setup: &Setup) -> Result<Option<&'static str>, Diagnostic> {
    let (lacking, why) = match context.choice(QUANTITY) {
        Measure::Level => (Matter::Smoke, "smoke has no level. A Smoke Probe has its `reach`"),
        Measure::Pressure | Measure::Flow => (Matter::OpenWater, "open water has only a level"),
    };
    let only = readers::wired(context, setup)?.or(setup.fluids.first().filter(|_| setup.fluids.len() == 1));
    Ok(only.filter(|fluid| fluid.medium.matter() == Some(lacking)).map(|_| why))
}

fn plan(context: &Context) -> Result<Stage, Diagnostic> {
    check_parent(context)?;
    let setup = context.outline(inputs::FRAMES);
    let fluid = match objection(context, &setup)? {
        Some(why) => {
            context.warn(Diagnostic::warning(why).on_field("quantity"));
            None
        }
        None => readers::planned(context, &setup, context.choice(QUANTITY).readable())?,
    };
    Ok(readers::stage(context, STAGE, Placement::without_kernel(), fluid))
}

fn run(context: &Context) -> Result<f64, Diagnostic> {
    let simulated = context.input(inputs::FRAMES);
    if let Some(why) = objection(context, &simulated.setup)? {
        return Err(Diagnostic::error(why).on_field("quantity"));
    }
    let fluid = readers::chosen(context, &simulated, context.choice(QUANTITY).readable())?;
    let Some(motion) = motion(context)? else { return Ok(f64::NAN) };
    let point = motion.apply(context.vec3("position"));
    match fluid.matter() {
        Some(Matter::Smoke) => return of_smoke(context, fluid.smoke()?, motion),
        Some(Matter::OpenWater) => {
            return Ok(super::wave_probe::level(fluid, point)?.into());
        }
        _ => {}
    }
    let liquid = fluid.liquid()?;
    let is_level = context.choice(QUANTITY) == Measure::Level;
    let tank = liquid.tank().grown(1e-3 * liquid.cell());
    if !tank.contains(if is_level { point.with_y(tank.min.y) } else { point })
        && context.choice(QUANTITY) != Measure::Flow
    {
        if fluid.setup.medium.fluid.enclosure().is_some() {
            context.warn(Diagnostic::warning("it is outside the tank").on_field("position"));
        }
        return Ok(f64::NAN);
    }
    let value = match context.choice(QUANTITY) {
        Measure::Pressure => liquid.pressure(point).map(f64::from),
        Measure::Flow => {
            let (normal, radius) = plane(context, motion)?;
            Some(1e3 * liquid.flow(point, normal, radius))
        }
        Measure::Level => liquid
            .level(point, &fluid.solids(), context.cancel)
            .map_err(|error| diagnose(&error))?
            .map(f64::from),
    };
    Ok(value.unwrap_or(f64::NAN))
}

/// Its normal and its radius.
fn plane(context: &Context, motion: Pose) -> Result<(Vec3, f32), Diagnostic> {
    let normal = context.vec3("normal").try_normalize();
    let normal = normal.ok_or_else(|| Diagnostic::error("a plane needs a normal").on_field("normal"))?;
    Ok((
        motion.rotation * normal,
        if context.is_set("radius") { context.f32("radius") } else { f32::INFINITY },
    ))
}

fn of_smoke(context: &Context, smoke: &SmokeFrame, motion: Pose) -> Result<f64, Diagnostic> {
    let point = motion.apply(context.vec3("position"));
    match context.choice(QUANTITY) {
        Measure::Pressure => Ok(super::smoke_probe::at_position(context, smoke, Quantity::Pressure, point)),
        Measure::Level | Measure::Flow => {
            plane(context, motion).map(|(normal, radius)| 1e3 * smoke.flow(point, normal, radius))
        }
    }
}
