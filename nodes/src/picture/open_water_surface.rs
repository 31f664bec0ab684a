use std::sync::Arc;

use flotsam_core::Attributes;
use flotsam_graph::{Context, Descriptor, Diagnostic, Lane, Operation, ParamSpec, Phase, Placement, Stage};
use flotsam_scene::{
    Geometry, Hull, Material, Ocean, PointStyle, Points, Ripples, Sprite, WaterMaterial, attribute,
};
use flotsam_sim::waves::{Fourier, Swell};
use glam::{Vec3, Vec3Swizzles};

use super::bodies::moving_prop;
use super::{CATEGORY, FluidSurface, SurfaceKind};
use crate::graphics::{Graphics, diagnose};
use crate::simulation::{FluidFrame, Matter, Simulated, readers};
use crate::{SinglePrecision, costs, inputs, ports, warn_unused};

/// In metres.
const RAIN_RADIUS: f32 = 0.002;
const RAIN_COLOUR: Vec3 = Vec3::new(0.9, 0.93, 1.0);
/// The rain's opacity while `streaks` is 1.
const RAIN_OPACITY: f32 = 0.25;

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

/// `None` if the CPU is to make the waves.
fn swell_on_gpu(context: &Context, fluid: FluidFrame) -> Result<Option<Swell>, Diagnostic> {
    let placement = &context.planned().placement;
    if placement.lane != Lane::Gpu {
        return Ok(None);
    }
    let (sea, frame) = fluid.waves()?;
    let swell = match Graphics::of(context.resources) {
        Some(graphics) => {
            graphics.with_fourier(|fourier| sea.at(frame.time(), fourier)).map_err(|error| diagnose(&error))
        }
        None => Err(Diagnostic::device_fault("no graphics adapter was found")),
    };
    match swell {
        Err(fault) if fault.is_device_fault() && placement.may_fall_back => {
            context.warn(Diagnostic::warning(format!("{}. Making the waves on the CPU", fault.message())));
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}

fn run(context: &Context) -> Result<FluidSurface, Diagnostic> {
    let simulated = context.input(inputs::FRAMES);
    let fluid = readers::chosen(context, &simulated, &[Matter::OpenWater])?;
    let plain = ocean(fluid, swell_on_gpu(context, fluid)?)?;
    let material = context.optional(inputs::WATER_MATERIAL).map_or(plain.material, |material| *material);
    let ocean = Arc::new(Ocean { material, foam: context.f32("foam"), ..plain });
    let (sea, _) = fluid.waves()?;
    if sea.water().ripples.is_none_or(|ripples| ripples.rain == 0.0) {
        warn_unused(context, &["streaks"], "with no rain");
    }
    let rain = rain(fluid, context.f32("streaks"))?;
    Ok(FluidSurface::new(context, fluid, SurfaceKind::OpenWater { ocean, rain }))
}

/// Open water with the default look. With no `swell`, that is worked out on the CPU.
pub fn ocean(fluid: FluidFrame, swell: Option<Swell>) -> Result<Ocean, Diagnostic> {
    let (sea, frame) = fluid.waves()?;
    let swell_after = {
        let sea = sea.clone();
        let time = frame.time();
        move |seconds: f64| sea.at(time + seconds, &mut Fourier).map_err(|error| diagnose(&error))
    };
    let mut ocean = Ocean {
        level: sea.water().level,
        depth: sea.water().depth,
        significant_height: sea.significant_height(),
        extent: sea.extent(),
        swell: Arc::new(swell.map_or_else(|| swell_after(0.0), Ok)?),
        swell_after: Arc::new(move |seconds| Ok(swell_after(seconds)?)),
        ripples: frame.patch().map(|patch| Ripples { patch, heights: Arc::new(frame.heights().collect()) }),
        hulls: Vec::new(),
        material: WaterMaterial::default(),
        foam: 1.0,
        mesh_size: None,
        mesh_cells: Ocean::DEFAULT_MESH_CELLS,
    };
    ocean.hulls = dry_hulls(fluid.simulated, &ocean);
    Ok(ocean)
}

/// The shells whose openings are above the water.
fn dry_hulls(Simulated { setup, frame, .. }: &Simulated, ocean: &Ocean) -> Vec<Hull> {
    let mut hulls = Vec::new();
    for ((body, state), lid) in setup.scene.bodies.iter().zip(&frame.bodies).zip(setup.lids()) {
        let Some(lid) = lid.as_ref().filter(|lid| state.is_present && !lid.positions.is_empty()) else {
            continue;
        };
        let opening = state.pose.apply(lid.positions.iter().sum::<Vec3>() / lid.positions.len() as f32);
        if opening.y > ocean.height(opening.xz()) {
            hulls.push(Hull { prop: moving_prop(&body.shape, state, Material::default()), lid: lid.clone() });
        }
    }
    hulls
}

/// The drops that will land within the patch of ripples, from as high as half its width.
pub(super) fn rain(fluid: FluidFrame, streaks: f32) -> Result<Points, Diagnostic> {
    let (sea, frame) = fluid.waves()?;
    let height =
        frame.patch().filter(|_| streaks > 0.0).map_or(0.0, |patch| 0.5 * patch.size().max_element());
    let drops = sea.water().falling_rain(frame.time(), height);
    let (positions, velocities): (Vec<Vec3>, Vec<Vec3>) =
        drops.map(|(_, position, velocity)| (position, velocity)).unzip();
    let colour = Sprite::pack_colour(RAIN_COLOUR.extend((RAIN_OPACITY * streaks).min(1.0)));
    let colours = Arc::new(vec![colour; positions.len()]);
    let geometry = Geometry::points(positions, Attributes::default().with(attribute::VELOCITY, velocities));
    Ok(Points {
        display_radius: Some(RAIN_RADIUS),
        display_colours: Some(colours),
        ..Points::new(geometry, PointStyle::Streaks)
    })
}
