//! What a liquid's wire carries, and what every solver node makes of its emitters and materials.

use std::sync::Arc;

use flotsam_formats::WaterMaterial;
use flotsam_graph::{Context, Diagnostic, ParamSpec, Placement};
use flotsam_sim::CouplingMethod;
use flotsam_sim::geometry::{Bounds, Pose, Primitive, Shape};
use flotsam_sim::liquid::{Emitter, EmitterKind, Liquid, Material, Transfer};
use flotsam_sim::particles::Method;
use glam::Vec3;

use super::changes::Changer;
use super::material::FluidMaterial;
use super::source::Source;
use super::trouble;
use crate::simulation::Medium;
use crate::{Single, inputs, warn_unused};

pub struct Fluid {
    pub node: String,
    pub liquid: Liquid,
    pub placement: Placement,
    /// For bodies that have no coupling node.
    pub method: CouplingMethod,
    /// In the order of the liquid's own lists.
    pub fills: Vec<Arc<Source>>,
    pub inflows: Vec<Arc<Source>>,
    pub changes: Vec<Arc<Changer>>,
    pub looks: Vec<WaterMaterial>,
}

impl Fluid {
    pub fn wired(self) -> Medium {
        Medium::Liquid(Arc::new(self))
    }
}

pub const MATERIAL_HELP: &str = "Without one, that of the first emitter that has one; or else water with \
    no viscosity or tension.";

pub fn density_param() -> ParamSpec {
    ParamSpec::number("density", 1000.0, "kg/m³", "Of a liquid with no material. Water is 1000.")
        .range(0.1, 1e5)
}

/// Completes a solver's liquid, on the CPU. `resolution` is the parameter to blame if it is too large.
pub fn describe(
    context: &Context,
    mut liquid: Liquid,
    method: CouplingMethod,
    resolution: &str,
) -> Result<Fluid, Diagnostic> {
    liquid.density = context.f32("density");
    let sources = context.inputs(inputs::EMITTERS);
    // With no liquid, SPH still serves for its monolithic contacts, and melting makes liquid of bodies.
    let has_other_use = liquid.particles.as_ref().is_some_and(|own| {
        !own.changes.is_empty() || (own.method == Method::Sph && method == CouplingMethod::Monolithic)
    });
    if sources.is_empty() && !has_other_use {
        context.warn(Diagnostic::warning("no emitter is wired, so there is no liquid"));
    }
    for source in sources
        .iter()
        .filter(|source| source.emitter.kind == EmitterKind::Stream && source.emitter.velocity == Vec3::ZERO)
    {
        if source
            .stream
            .as_ref()
            .and_then(|stream| stream.velocity.as_ref())
            .is_some_and(|own| !own.is_animated())
        {
            context.warn(
                Diagnostic::warning("with no velocity, nothing flows")
                    .on_field("velocity")
                    .on_node(&source.node),
            );
        }
    }
    let stuffs = mix(context, &sources, &mut liquid);
    for stuff in stuffs.iter().filter(|stuff| stuff.vapour.is_some()) {
        context.warn(
            Diagnostic::warning("a liquid takes only its colour. Use a Liquid Material").on_node(&stuff.node),
        );
    }
    let (inflows, fills): (Vec<_>, Vec<_>) = sources.into_iter().partition(|source| source.stream.is_some());
    let emitter = |source: &Arc<Source>| {
        let mut emitter = source.level.map_or_else(
            || source.emitter.clone(),
            |level| up_to(level, (liquid.tank, liquid.cell), &source.emitter),
        );
        emitter.source = source
            .stuff
            .as_ref()
            .and_then(|own| stuffs.iter().position(|stuff| Arc::ptr_eq(stuff, own)))
            .unwrap_or(0);
        trouble::of_emitter(&emitter, source.stream.is_none(), &liquid)
            .inspect(|trouble| context.warn(Diagnostic::warning(trouble).on_node(&source.node)));
        emitter
    };
    [liquid.fills, liquid.inflows] = [&fills, &inflows].map(|sources| sources.iter().map(emitter).collect());
    let is_mixed = liquid.transfer == Transfer::LevelSet && liquid.is_tagged();
    let field = if is_mixed {
        "transfer"
    } else if stuffs.len() > Liquid::MOST_MATERIALS {
        "emitters"
    } else {
        resolution
    };
    liquid
        .check(context.memory_budget)
        .map_err(|error| Diagnostic::error(error.to_string()).on_field(field))?;
    let node = context.name().to_owned();
    let looks = stuffs.iter().map(|stuff| stuff.look).collect();
    Ok(Fluid {
        node,
        liquid,
        placement: Placement::without_kernel(),
        method,
        fills,
        inflows,
        changes: Vec::new(),
        looks,
    })
}

/// Gives the liquid its materials, and returns those in their order.
fn mix(context: &Context, sources: &[Arc<Source>], liquid: &mut Liquid) -> Vec<Arc<FluidMaterial>> {
    let mut stuffs: Vec<Arc<FluidMaterial>> = Vec::new();
    for stuff in context
        .optional(inputs::FLUID_MATERIAL)
        .into_iter()
        .chain(sources.iter().filter_map(|source| source.stuff.clone()))
    {
        if !stuffs.iter().any(|known| Arc::ptr_eq(known, &stuff)) {
            stuffs.push(stuff);
        }
    }
    let Some(first) = stuffs.first() else { return stuffs };
    warn_unused(context, &["density"], "while a material is wired");
    [liquid.density, liquid.surface_tension, liquid.wall_slip] = first.shared;
    liquid.materials = stuffs.iter().map(|stuff| stuff.material).collect();
    // Particles have their own density and tension.
    let (first_shared, what) = match liquid.particles {
        Some(_) => (2, "one wall slip, so that"),
        None => (0, "one density, surface tension and wall slip on a grid, so those"),
    };
    for other in stuffs.iter().filter(|other| other.shared[first_shared..] != first.shared[first_shared..]) {
        let verb = if first_shared == 0 { "are" } else { "is" };
        let message = format!("one liquid has {what} of `{}` {verb} used", first.node);
        context.warn(Diagnostic::warning(message).on_node(&other.node));
    }
    let changes = liquid.particles.iter().flat_map(|settings| &settings.changes);
    if changes.map(|change| change.start.temperature).all(|own| own.is_none()) {
        for stuff in
            stuffs.iter().filter(|stuff| stuff.material.temperature != Material::default().temperature)
        {
            let message = "this has no effect while nothing freezes or melts by temperature";
            context.warn(Diagnostic::warning(message).on_field("temperature").on_node(&stuff.node));
        }
    }
    if liquid.wall_slip > 0.0 && !liquid.is_viscous() {
        let message = "this has no effect: on cells of this size, so thin a liquid slides freely";
        context.warn(Diagnostic::warning(message).on_field("wall_slip").on_node(&first.node));
    }
    stuffs
}

/// A fill of all the tank below `level`.
pub fn up_to(level: f32, (tank, cell): (Bounds, f32), fill: &Emitter) -> Emitter {
    let Bounds { min, max } = tank.grown(cell);
    let min = min.with_y(min.y.min(level - cell));
    let max = max.with_y(level.min(max.y));
    let mut fill = fill.clone();
    fill.shape = Arc::new(Shape::primitive(Primitive::Box { size: max - min }));
    fill.pose = Pose::at(min.midpoint(max));
    fill
}
