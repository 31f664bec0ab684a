use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use flotsam_formats::{Water, WaterMaterial, WaterMesh};
use flotsam_gpu::Mesher;
use flotsam_graph::{
    Context, Descriptor, Diagnostic, Lane, Operation, ParamSpec, Placement, Resources, Span, Stage,
};
use flotsam_sim::geometry::Mesh;
use flotsam_sim::particles::ParticleLiquid;
use flotsam_sim::surface::SurfaceSettings;
use glam::Vec3;

use super::colour_ramp::{self, Attribute};
use super::{CATEGORY, Drawn, tidy};
use crate::graphics::{Graphics, diagnose};
use crate::liquid::fluid::LiquidOutline;
use crate::simulation::{FluidFrame, Matter, readers};
use crate::{Single, costs, inputs, ports};

const STAGE: &str = "mesh";

pub fn descriptor() -> Descriptor {
    let usual = SurfaceSettings::default();
    Descriptor::new(
        "liquid_surface",
        "Liquid Surface",
        CATEGORY,
        Operation::per_frame(run, "surface", ports::SURFACE),
        "A smooth, closed mesh around the liquid's particles.",
    )
    .input(inputs::FRAMES, "A simulation with a liquid.")
    .input(inputs::FLUID, readers::FLUID_HELP)
    .input(inputs::WATER_MATERIAL, "Without one, it looks as the liquid's own material does.")
    .input(inputs::COLOURS, colour_ramp::INPUT_HELP)
    .param(
        ParamSpec::integer(
            "detail",
            usual.detail as i32,
            "Mesh cells along each of the solver's, or along two spacings of its particles.",
        )
        .range(1.0, 4.0),
    )
    .param(
        ParamSpec::number(
            "smoothing",
            tidy(usual.smoothing),
            "cells",
            "More is glassier, and loses thin sheets.",
        )
        .range(0.0, 1.2),
    )
    .param(ParamSpec::flag("droplets", usual.droplets, "Draws stray particles as drops."))
    .param(
        ParamSpec::number(
            "smallest_droplet",
            0.0,
            "m",
            "Drops and bubbles that are less across are left out.",
        )
        .at_least(0.0),
    )
    .param(ParamSpec::flag(
        "velocities",
        usual.velocities,
        "Gives each vertex the liquid's velocity, for motion blur.",
    ))
    .param(ParamSpec::device())
    .planner(plan)
}

fn settings(context: &Context) -> SurfaceSettings {
    let mut settings = SurfaceSettings {
        detail: context.number("detail") as u32,
        smoothing: context.f32("smoothing"),
        droplets: context.flag("droplets"),
        memory_budget: context.memory_budget,
        smallest_droplet: context.f32("smallest_droplet"),
        velocities: context.flag("velocities"),
    };
    settings.velocities |=
        context.optional(inputs::COLOURS).is_some_and(|ramp| ramp.attribute == Attribute::Speed);
    settings
}

fn plan(context: &Context) -> Result<Stage, Diagnostic> {
    let setup = context.outline(inputs::FRAMES);
    let settings = settings(context);
    let fluid = readers::planned(context, &setup, &[Matter::Liquid])?;
    let outline = fluid.and_then(|fluid| LiquidOutline::of(&*fluid.medium.fluid));
    let demand = fluid
        .zip(outline.as_ref())
        .map(|(fluid, outline)| costs::meshing(outline, settings, fluid.is_on_gpu()));
    let placement = match demand {
        Some(_) if fluid.is_some_and(|fluid| fluid.medium.looks.len() > 1) => {
            Placement::cpu("no GPU kernel blends the colours of several materials")
        }
        Some(_) if context.optional(inputs::COLOURS).is_some() => {
            Placement::cpu("no GPU kernel colours by attribute")
        }
        Some(_) if outline.is_some_and(|outline| outline.is_gridless) => {
            Placement::cpu("a liquid of particles keeps its frames in main memory")
        }
        Some(_) if settings.velocities || settings.smallest_droplet > 0.0 => {
            Placement::cpu("no GPU kernel finds velocities or small droplets")
        }
        Some(demand) if Mesher::can_mesh(settings) => context.place(demand)?,
        Some(_) => Placement::cpu("no GPU kernel smooths this much at this detail"),
        None => Placement::cpu("there is no liquid to mesh"),
    };
    let mut stage = readers::stage(context, STAGE, placement, fluid);
    stage.bytes = demand.map_or(0, |demand| demand.memory);
    // The renderer draws a mesh from wherever it is.
    Ok(stage)
}

fn run(context: &Context) -> Result<Drawn, Diagnostic> {
    let simulated = context.input(inputs::FRAMES);
    let fluid = readers::chosen(context, &simulated, &[Matter::Liquid])?;
    let settings = settings(context);
    let placement = &context.planned().placement;
    let on_gpu = || {
        let mut spans = Vec::new();
        let mesh = mesh_on_gpu(fluid, settings, context.resources, &mut spans, context.cancel);
        spans.iter().for_each(|span| {
            context.spent(Span::new(context.name(), STAGE, Lane::Gpu, span.start, span.duration))
        });
        mesh
    };
    let mut mesh = match (placement.lane == Lane::Gpu).then(on_gpu) {
        Some(Err(fault)) if fault.is_device_fault() && placement.may_fall_back => {
            context.warn(Diagnostic::warning(format!("{}. Meshing on the CPU", fault.message())));
            mesh_on_cpu(fluid, settings, context.cancel)?
        }
        Some(mesh) => mesh?,
        None => mesh_on_cpu(fluid, settings, context.cancel)?,
    };
    if let (Some(ramp), WaterMesh::Host(surface)) = (context.optional(inputs::COLOURS), &mut mesh) {
        let surface = Arc::make_mut(surface);
        let velocities = std::iter::repeat(Vec3::ZERO);
        let places =
            surface.positions.iter().copied().zip(surface.velocities.iter().copied().chain(velocities));
        surface.colours = ramp.of_liquid(fluid.liquid()?, places)?;
    }
    Ok(Drawn::Mesh(Water::new(mesh, look(context, fluid))))
}

/// The wired material, or else the liquid's own.
pub(super) fn look(context: &Context, fluid: FluidFrame) -> WaterMaterial {
    context.optional(inputs::WATER_MATERIAL).map_or_else(|| own_look(fluid), |material| *material)
}

fn mesh_on_cpu(
    fluid: FluidFrame,
    settings: SurfaceSettings,
    cancel: &AtomicBool,
) -> Result<WaterMesh, Diagnostic> {
    let liquid = fluid.liquid()?;
    let looks = fluid.looks();
    let mut surface = liquid.surface(&fluid.solids(), settings, cancel).map_err(|error| diagnose(&error))?;
    if looks.len() > 1 {
        liquid.transfer_colours(&mut surface, &looks.iter().map(|look| look.colour).collect::<Vec<_>>());
    }
    Ok(WaterMesh::Host(Arc::new(surface)))
}

fn own_look(fluid: FluidFrame) -> WaterMaterial {
    fluid.looks().first().copied().unwrap_or_default()
}

fn mesh_on_gpu(
    fluid: FluidFrame,
    settings: SurfaceSettings,
    resources: &Resources,
    spans: &mut Vec<flotsam_sim::Span>,
    cancel: &AtomicBool,
) -> Result<WaterMesh, Diagnostic> {
    let graphics =
        Graphics::of(resources).ok_or_else(|| Diagnostic::device_fault("no graphics adapter was found"))?;
    let liquid = fluid.held_liquid()?;
    let mesh = graphics.with_mesher(|mesher| mesher.mesh(liquid, &fluid.solids(), settings, spans, cancel));
    Ok(WaterMesh::Device(Arc::new(mesh.map_err(|error| diagnose(&error))?)))
}

/// The liquid with the usual settings, meshed where the liquid is.
pub fn plain_water(
    fluid: FluidFrame,
    resources: &Resources,
    cancel: &AtomicBool,
) -> Result<Water, Diagnostic> {
    let settings = SurfaceSettings { memory_budget: resources.memory_budget, ..SurfaceSettings::default() };
    let may_fall_back = fluid.setup.placement.may_fall_back;
    let mesh = match (fluid.setup.is_on_gpu()
        && fluid.looks().len() <= 1
        && fluid.settings::<ParticleLiquid>().is_none())
    .then(|| mesh_on_gpu(fluid, settings, resources, &mut Vec::new(), cancel))
    {
        Some(Err(fault)) if fault.is_device_fault() && may_fall_back => mesh_on_cpu(fluid, settings, cancel)?,
        Some(mesh) => mesh?,
        None => mesh_on_cpu(fluid, settings, cancel)?,
    };
    Ok(Water::new(mesh, own_look(fluid)))
}

/// What is frozen of a liquid, as one mesh. It stands a little proud of the liquid's own surface, which runs on through it.
pub fn floes(fluid: FluidFrame, cancel: &AtomicBool) -> Result<Option<Mesh>, Diagnostic> {
    let has_particles = fluid.settings::<ParticleLiquid>().is_some();
    let Some(liquid) =
        has_particles.then(|| fluid.liquid()).transpose()?.filter(|own| !own.frozen().is_empty())
    else {
        return Ok(None);
    };
    let settings = SurfaceSettings { droplets: false, smoothing: 0.5, ..SurfaceSettings::default() };
    let surface =
        liquid.phase(true).surface(&fluid.solids(), settings, cancel).map_err(|error| diagnose(&error))?;
    let proud = surface
        .positions
        .iter()
        .zip(&surface.normals)
        .map(|(position, normal)| position + 0.15 * liquid.cell() * normal);
    Ok((!surface.triangles.is_empty()).then(|| Mesh::new(proud.collect(), surface.triangles.clone())))
}
