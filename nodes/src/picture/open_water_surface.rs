use std::sync::Arc;

use flotsam_formats::{Dot, Ocean, Points, Style};
use flotsam_gpu::GpuFourier;
use flotsam_graph::{Context, Descriptor, Diagnostic, Lane, Operation, ParamSpec, Phase, Placement, Stage};
use flotsam_sim::waves::{Fourier, Swell};
use glam::{Vec3, Vec3Swizzles, Vec4};

use super::stage::prop;
use super::{CATEGORY, Drawn};
use crate::graphics::{Graphics, diagnose};
use crate::simulation::{FluidFrame, Matter, readers};
use crate::{Single, costs, inputs, ports, warn_unused};

/// Of a drop, in metres.
const DROP_RADIUS: f32 = 0.002;

pub fn descriptor() -> Descriptor {
    let help = "How open water is drawn. Without one, it is drawn plainly.";
    Descriptor::new(
        "open_water_surface",
        "Open Water Surface",
        CATEGORY,
        Operation::per_frame(run, "surface", ports::SURFACE),
        help,
    )
    .input(inputs::FRAMES, "A simulation with open water.")
    .input(inputs::FLUID, readers::FLUID_HELP)
    .input(inputs::WATER_MATERIAL, "Without one, it is clear and blue.")
    .param(
        ParamSpec::number("foam", 1.0, "", "How readily folding crests whiten. 0 is never.")
            .range(0.0, 10.0)
            .animated(),
    )
    .param(
        ParamSpec::number("streaks", 1.0, "", "How opaque the falling rain is.").range(0.0, 4.0).animated(),
    )
    .param(ParamSpec::device())
    .planner(plan)
}

fn plan(context: &Context) -> Result<Stage, Diagnostic> {
    let setup = context.outline(inputs::FRAMES);
    let sea = readers::planned(context, &setup, &[Matter::OpenWater])?.and_then(|fluid| fluid.sea.as_ref());
    let placement = match sea.filter(|sea| sea.samples() > 0) {
        Some(sea) => context.place(costs::waves(sea.water()))?,
        None => Placement::cpu("there is no spectrum to transform"),
    };
    Ok(Stage::new("waves", context.name(), Phase::Frame, placement)
        .reading(&setup.node)
        .writing(context.name(), 0))
}

fn run(context: &Context) -> Result<Drawn, Diagnostic> {
    let simulated = context.input(inputs::FRAMES);
    let fluid = readers::chosen(context, &simulated, &[Matter::OpenWater])?;
    let placement = &context.planned().placement;
    let (sea, frame) = fluid.waves()?;
    let on_gpu = || {
        let graphics = Graphics::of(context.resources)
            .ok_or_else(|| Diagnostic::device_fault("no graphics adapter was found"))?;
        graphics
            .with_fourier(|fourier: &mut GpuFourier| sea.at(frame.time(), fourier))
            .map_err(|error| diagnose(&error))
    };
    let swell = match (placement.lane == Lane::Gpu).then(on_gpu) {
        Some(Err(fault)) if fault.is_device_fault() && placement.may_fall_back => {
            context.warn(Diagnostic::warning(format!("{}. Making the waves on the CPU", fault.message())));
            None
        }
        swell => swell.transpose()?,
    };
    let mut ocean = ocean(fluid, swell)?;
    ocean.foam = context.f32("foam");
    ocean.material = context.optional(inputs::WATER_MATERIAL).map_or(ocean.material, |own| *own);
    if sea.water().ripples.is_none_or(|own| own.rain == 0.0) {
        warn_unused(context, &["streaks"], "with no rain");
    }
    let rain = rain(&ocean, context.f32("streaks"));
    Ok(Drawn::Sea(Arc::new(ocean), Arc::new(rain)))
}

/// With the usual look. With no `swell`, that is worked out on the CPU.
pub fn ocean(fluid: FluidFrame, swell: Option<Swell>) -> Result<Ocean, Diagnostic> {
    let simulated = fluid.simulated;
    let (sea, frame) = fluid.waves()?;
    let swell =
        swell.map_or_else(|| sea.at(frame.time(), &mut Fourier), Ok).map_err(|error| diagnose(&error))?;
    let mut ocean = Ocean::new(sea.clone(), frame.clone(), swell);
    for ((body, at), lid) in
        simulated.setup.scene.bodies.iter().zip(&simulated.frame.bodies).zip(simulated.setup.lids())
    {
        let Some(lid) = lid.as_ref().filter(|lid| at.is_present && !lid.positions.is_empty()) else {
            continue;
        };
        let opening = at.pose.apply(lid.positions.iter().sum::<Vec3>() / lid.positions.len() as f32);
        if opening.y > ocean.height(opening.xz()) {
            ocean.hollows.push((prop(&body.shape, at, Default::default()), lid.clone()));
        }
    }
    Ok(ocean)
}

/// The drops that will land within the patch, from as high as half its width.
pub(super) fn rain(ocean: &Ocean, opacity: f32) -> Points {
    let height =
        ocean.frame.patch().filter(|_| opacity > 0.0).map_or(0.0, |patch| 0.5 * patch.size().max_element());
    let colour = Vec4::new(0.9, 0.93, 1.0, (0.25 * opacity).min(1.0));
    let drops = ocean.sea.water().falling_rain(ocean.frame.time(), height);
    Points::new(
        drops.map(|(_, position, velocity)| Dot::new(position, velocity, DROP_RADIUS, colour)).collect(),
        Style::Streaks,
    )
}
