use std::sync::Arc;

use flotsam_gpu::Mesher;
use flotsam_graph::{Context, Descriptor, Diagnostic, Lane, Operation, ParamSpec, Placement, Span, Stage};
use flotsam_scene::{Water, WaterMaterial, WaterMesh};
use flotsam_sim::surface::SurfaceSettings;

use super::colour_ramp::{self, Attribute};
use super::meshing::{mesh_on_cpu, mesh_on_gpu, plain_material};
use super::{CATEGORY, FluidSurface, SurfaceKind, tidy};
use crate::liquid::fluid::LiquidOutline;
use crate::simulation::{FluidFrame, Matter, readers};
use crate::{SinglePrecision, costs, inputs, ports};

const STAGE: &str = "mesh";

pub fn descriptor() -> Descriptor {
    let default = SurfaceSettings::default();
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
            default.detail as i32,
            "The mesh cells along one solver cell, or along two particle spacings.",
        )
        .range(1.0, 4.0),
    )
    .param(
        ParamSpec::number(
            "smoothing",
            tidy(default.smoothing),
            "cells",
            "More is glassier, and loses thin sheets.",
        )
        .range(0.0, 1.2),
    )
    .param(ParamSpec::flag("droplets", default.droplets, "Draws stray particles as drops."))
    .param(
        ParamSpec::number(
            "smallest_droplet",
            0.0,
            "m",
            "Drops and bubbles with a smaller diameter are left out.",
        )
        .at_least(0.0),
    )
    .param(ParamSpec::flag(
        "velocities",
        default.velocities,
        "Gives each vertex the liquid's velocity, for motion blur.",
    ))
    .param(ParamSpec::device())
    .planner(plan)
}

fn settings(context: &Context) -> SurfaceSettings {
    let colours_by_speed =
        context.optional(inputs::COLOURS).is_some_and(|ramp| ramp.attribute == Attribute::Speed);
    SurfaceSettings {
        detail: context.number("detail") as u32,
        smoothing: context.f32("smoothing"),
        droplets: context.flag("droplets"),
        memory_budget: context.memory_budget,
        smallest_droplet: context.f32("smallest_droplet"),
        velocities: context.flag("velocities") || colours_by_speed,
    }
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
        Some(_) if fluid.is_some_and(|fluid| fluid.has_thin_walls) => {
            Placement::cpu("no GPU kernel trims a mesh to thin walls")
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
    // The renderer draws a mesh from wherever it is, so the stage has no output to transfer.
    let mut stage = readers::stage(context, STAGE, placement, fluid);
    stage.bytes = demand.map_or(0, |demand| demand.memory);
    Ok(stage)
}

/// Meshes on the device that was planned.
fn mesh(context: &Context, fluid: FluidFrame) -> Result<WaterMesh, Diagnostic> {
    let settings = settings(context);
    let placement = &context.planned().placement;
    if placement.lane == Lane::Gpu {
        let mut spans = Vec::new();
        let mesh = mesh_on_gpu(fluid, settings, context.resources, &mut spans, context.cancel);
        for span in spans {
            context.spent(Span::new(context.name(), STAGE, Lane::Gpu, span.start, span.duration));
        }
        match mesh {
            Err(fault) if fault.is_device_fault() && placement.may_fall_back => {
                context.warn(Diagnostic::warning(format!("{}. Meshing on the CPU", fault.message())))
            }
            outcome => return outcome,
        }
    }
    mesh_on_cpu(fluid, settings, context.cancel)
}

fn run(context: &Context) -> Result<FluidSurface, Diagnostic> {
    let simulated = context.input(inputs::FRAMES);
    let fluid = readers::chosen(context, &simulated, &[Matter::Liquid])?;
    let mut water = Water { surface: mesh(context, fluid)?, material: material(context, fluid) };
    if let Some(ramp) = context.optional(inputs::COLOURS)
        && let WaterMesh::Host(surface) = &mut water.surface
    {
        let surface = Arc::make_mut(surface);
        surface.colours = ramp.of_liquid(fluid.liquid()?, &surface.positions, Some(&surface.velocities))?;
    }
    Ok(FluidSurface::new(context, fluid, SurfaceKind::Mesh(water)))
}

/// The wired material, or else the liquid's own.
pub(super) fn material(context: &Context, fluid: FluidFrame) -> WaterMaterial {
    context.optional(inputs::WATER_MATERIAL).map_or_else(|| plain_material(fluid), |material| *material)
}
