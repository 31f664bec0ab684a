use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, Gizmo, ParamSpec, Placement, Stage};
use flotsam_sim::Fluid;
use flotsam_sim::geometry::{Bounds, Pose};
use flotsam_sim::liquid::Liquid;
use flotsam_sim::smoke::{Quantity, SmokeFrame};
use glam::Vec3;

use super::reading::Reading;
use super::{STAGE, carried_probe, check_parent, motion};
use crate::graphics::diagnose;
use crate::simulation::{Matter, Setup, readers};
use crate::{SinglePrecision, inputs, parent};

/// In cells: a probe this far outside the tank still counts as on its wall.
const WALL_TOLERANCE: f32 = 1e-3;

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

const READING: Choice<Option<Reading>> = Choice::new(
    "reading",
    &[
        ("last", None),
        ("mean", Some(Reading::Mean)),
        ("peak", Some(Reading::Peak)),
        ("impulse", Some(Reading::Impulse)),
    ],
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
    .param(
        ParamSpec::choice(
            READING,
            "The pressure in the frame's last substep. A FLIP liquid also has its mean over the substeps, its peak in any \
             of them, and the mean times the frame's seconds.",
        )
        .only_if("quantity", "pressure"),
    )
    .param(
        ParamSpec::flag(
            "wave_gauge",
            false,
            "Reads the wetted height, as a wave gauge does. It leaves out spray, and does not jump when a crest breaks.",
        )
        .only_if("quantity", "level"),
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
    if let Some(fluid) = fluid {
        check_against(context, &*fluid.medium.fluid)?;
    }
    Ok(readers::stage(context, STAGE, Placement::without_kernel(), fluid))
}

/// Refuses a reading that the fluid does not keep, and warns of a fixed probe outside its tank.
fn check_against(context: &Context, fluid: &dyn Fluid) -> Result<(), Diagnostic> {
    let quantity = context.choice(QUANTITY);
    if quantity == Measure::Pressure
        && context.choice(READING).is_some()
        && fluid.downcast::<Liquid>().is_none()
    {
        return Err(Diagnostic::error("only a FLIP liquid keeps its pressure over a frame's substeps")
            .on_field("reading"));
    }
    let is_fixed = parent::wired(context)?.is_none() && !context.signal("position").is_animated();
    if let Some(tank) = fluid.enclosure().map(|enclosure| enclosure.bounds).filter(|_| is_fixed) {
        let margin = WALL_TOLERANCE * fluid.resolution().unwrap_or_default();
        if misses(context, tank.grown(margin), context.vec3("position")) {
            context.warn(outside_warning());
        }
    }
    Ok(())
}

/// Whether a probe at `point` can measure nothing in the `tank`.
fn misses(context: &Context, tank: Bounds, point: Vec3) -> bool {
    match context.choice(QUANTITY) {
        Measure::Level => !tank.contains(point.with_y(tank.min.y)),
        Measure::Pressure => !tank.contains(point),
        Measure::Flow => {
            let normal = context.vec3("normal").normalize_or_zero();
            let is_past_plane =
                (point - tank.centre()).dot(normal).abs() > 0.5 * tank.size().dot(normal.abs());
            let distance = point.distance(point.clamp(tank.min, tank.max));
            is_past_plane || (context.is_set("radius") && distance > context.f32("radius"))
        }
    }
}

fn outside_warning() -> Diagnostic {
    Diagnostic::warning("it is outside the tank").on_field("position")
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
    let tank = liquid.tank().grown(WALL_TOLERANCE * liquid.cell());
    if context.choice(QUANTITY) != Measure::Flow && misses(context, tank, point) {
        if fluid.setup.medium.fluid.enclosure().is_some() {
            context.warn(outside_warning());
        }
        return Ok(f64::NAN);
    }
    let value = match context.choice(QUANTITY) {
        Measure::Pressure => match context.choice(READING) {
            Some(reading) => {
                liquid.mean_and_peak_pressure(point).map(|[mean, peak]| reading.of(context, mean, Some(peak)))
            }
            None => liquid.pressure(point).map(f64::from),
        },
        Measure::Level if context.flag("wave_gauge") => liquid
            .wetted_level(point, &fluid.solids(), context.cancel)
            .map_err(|error| diagnose(&error))?
            .map(f64::from),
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
