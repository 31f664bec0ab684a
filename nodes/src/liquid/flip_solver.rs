use std::sync::Arc;

use flotsam_formats::WaterMaterial;
use flotsam_graph::{Behaviour, Context, Data, Descriptor, Diagnostic, Input, ParamSpec, Placement};
use flotsam_sim::CouplingMethod;
use flotsam_sim::geometry::{Bounds, Pose, Primitive, Shape};
use flotsam_sim::liquid::{Emitter, Liquid, Transfer};

use super::material::Stuff;
use super::source::Source;
use super::tank::Tank;
use super::{CATEGORY, trouble};
use crate::ports::{EMITTER, FLUID, LIQUID_MATERIAL, TANK};
use crate::simulation::coupling::{METHODS, method_named};
use crate::{Single, costs, warn_unused};

pub struct Fluid {
    pub node: String,
    pub liquid: Liquid,
    pub placement: Placement,
    /// For bodies that have no coupling node.
    pub method: CouplingMethod,
    /// In the order of the liquid's own lists.
    pub fills: Vec<Arc<Source>>,
    pub inflows: Vec<Arc<Source>>,
    pub looks: Vec<WaterMaterial>,
}

pub fn descriptor() -> Descriptor {
    Descriptor::new(
        "flip_solver",
        "FLIP Solver",
        CATEGORY,
        Behaviour::Once(run),
        "A liquid of particles, kept incompressible on a grid.",
    )
    .input(Input::one("tank", TANK, "What holds it."))
    .input(Input::many("emitters", EMITTER, "Where it comes from and drains to."))
.input(Input::optional("material", LIQUID_MATERIAL, "Without one, that of the first emitter that has one; or else water with no viscosity or tension."))
    .output("fluid", FLUID)
    .param(
        ParamSpec::number(
            "cell",
            0.03,
            "m",
            "The grid's spacing. Half the cell is eight times the particles.",
        )
        .range(1e-6, 1e4),
    )
    .param(ParamSpec::number("density", 1000.0, "kg/m³", "Of a liquid with no material. Water is 1000.").range(0.1, 1e5))
    .param(ParamSpec::choice(
        "transfer",
        &["flip", "apic", "pic"],
        "FLIP splashes, APIC swirls without noise, PIC is calm and thick.",
    ))
    .param(
        ParamSpec::number("flip_ratio", 0.97, "", "1 is lively and noisy, 0 is PIC.")
            .range(0.0, 1.0)
            .only_if("transfer", "flip"),
    )
    .param(
        ParamSpec::number("cfl", 3.0, "cells", "The farthest that liquid moves in one substep.")
            .range(0.05, 6.0),
    )
    .param(
        ParamSpec::integer(
            "max_substeps",
            256,
            "The most substeps in a frame. Faster liquid is slowed; a faster body or force stops the run.",
        )
        .range(1.0, 1e5),
    )
    .param(
        ParamSpec::number("tolerance", 1e-3, "", "The share of its error that the pressure solve may leave.")
            .range(1e-6, 0.1),
    )
    .param(
        ParamSpec::number(
            "volume_correction",
            0.7,
            "",
            "How hard particles are kept evenly spaced. At 0, splashing liquid shrinks.",
        )
        .range(0.0, 1.0),
    )
    .param(ParamSpec::integer("seed", 0, "Another number gives another splash.").range(0.0, 1e9))
    .param(ParamSpec::flag("separation", false, "Keeps pressure from pulling on walls and bodies, so that a fast body throws a wide splash. It takes a little longer."))
.param(ParamSpec::choice("coupling", METHODS, "The method for bodies that have no Coupling node, which says more."))
.param(ParamSpec::device())
}

fn run(context: &Context) -> Result<Data, Diagnostic> {
    let tank: Arc<Tank> = context.input("tank");
    let mut liquid = Liquid::new(tank.bounds, context.f32("cell"));
    (liquid.flat, liquid.open_sides, liquid.sea_level) = (tank.flat, tank.open_sides, tank.sea_level);
    liquid.density = context.f32("density");
    liquid.transfer = match context.text("transfer") {
        "apic" => Transfer::Apic,
        "pic" => Transfer::Pic,
        _ => Transfer::Flip(context.f32("flip_ratio")),
    };
    (liquid.cfl, liquid.max_substeps) = (context.f32("cfl"), context.number("max_substeps") as u32);
    (liquid.tolerance, liquid.volume_correction) =
        (context.f32("tolerance"), context.f32("volume_correction"));
    (liquid.seed, liquid.separates) = (context.number("seed") as u32, context.flag("separation"));

    let sources: Vec<Arc<Source>> = context.inputs("emitters");
    if sources.is_empty() {
        context.warn(Diagnostic::warning("no emitter is wired, so the tank stays dry"));
    }
    let stuffs = mix(context, &sources, &mut liquid);
    let (inflows, fills): (Vec<_>, Vec<_>) = sources.into_iter().partition(|source| source.stream.is_some());
    let emitter = |source: &Arc<Source>| {
        let mut emitter = source
            .level
            .map_or_else(|| source.emitter.clone(), |level| up_to(level, &liquid, &source.emitter));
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
    let field = if stuffs.len() > Liquid::MOST_MATERIALS { "emitters" } else { "cell" };
    liquid
        .check(context.memory_budget)
        .map_err(|error| Diagnostic::error(error.to_string()).on_field(field))?;
    let (placement, looks) =
        (context.place(costs::stepping(&liquid))?, stuffs.iter().map(|stuff| stuff.look).collect());
    let (node, method) = (context.name().to_owned(), method_named(context.text("coupling")));
    Ok(Arc::new(Fluid { node, liquid, placement, method, fills, inflows, looks }))
}

/// Gives the liquid its materials, and returns those in their order.
fn mix(context: &Context, sources: &[Arc<Source>], liquid: &mut Liquid) -> Vec<Arc<Stuff>> {
    let mut stuffs: Vec<Arc<Stuff>> = Vec::new();
    for stuff in context
        .optional("material")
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
    for other in stuffs.iter().filter(|other| other.shared != first.shared) {
        let message = format!(
            "one liquid has one density, surface tension and wall slip, so those of `{}` are used",
            first.node
        );
        context.warn(Diagnostic::warning(message).on_node(&other.node));
    }
    if liquid.wall_slip > 0.0 && !liquid.is_viscous() {
        let message = "this has no effect: on cells of this size, so thin a liquid slides freely";
        context.warn(Diagnostic::warning(message).on_field("wall_slip").on_node(&first.node));
    }
    stuffs
}

/// A fill of all the tank below `level`.
fn up_to(level: f32, liquid: &Liquid, fill: &Emitter) -> Emitter {
    let Bounds { min, max } = liquid.tank.grown(liquid.cell);
    let (min, max) = (min.with_y(min.y.min(level - liquid.cell)), max.with_y(level.min(max.y)));
    let mut fill = fill.clone();
    (fill.shape, fill.pose) =
        (Arc::new(Shape::primitive(Primitive::Box { size: max - min })), Pose::at(min.midpoint(max)));
    fill
}
