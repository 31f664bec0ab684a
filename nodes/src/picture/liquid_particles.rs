use std::sync::Arc;

use flotsam_core::Attributes;
use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, Operation, ParamSpec};
use flotsam_scene::{Geometry, PointStyle, Points, Sprite, attribute};
use flotsam_sim::liquid::LiquidFrame;
use glam::{U8Vec4, Vec3};

use super::liquid_surface::material;
use super::{CATEGORY, FluidSurface, SurfaceKind, colour_ramp};
use crate::simulation::{Matter, readers};
use crate::{SinglePrecision, inputs, ports};

/// A particle's radius, and the radius that it is smoothed with, in cells. A cell has two particles along a
/// side.
const BEAD_RADIUS: f32 = 0.25;
const SPLAT_RADIUS: f32 = 0.5;

const IS_SMOOTH: Choice<bool> = Choice::new("style", &[("smooth", true), ("beads", false)]);

pub fn descriptor() -> Descriptor {
    let style =
        "`smooth` blurs them into one surface on the screen, which looks like water. `beads` shows each.";
    Descriptor::new(
        "liquid_particles",
        "Liquid Particles",
        CATEGORY,
        Operation::per_frame(run, "surface", ports::SURFACE),
        "Draws a liquid straight from its particles, with no mesh.",
    )
    .input(inputs::FRAMES, "A simulation with a liquid.")
    .input(inputs::FLUID, readers::FLUID_HELP)
    .input(inputs::WATER_MATERIAL, "Without one, it looks as the liquid's own material does.")
    .input(inputs::COLOURS, colour_ramp::INPUT_HELP)
    .param(ParamSpec::choice(IS_SMOOTH, style))
    .param(
        ParamSpec::number("size", 1.0, "", "Multiplies the particles' radius.").range(0.05, 4.0).animated(),
    )
    .planner(|context| readers::reads(context, "liquid_particles", &[Matter::Liquid]))
}

/// A liquid's particles with their velocities and radii.
pub fn plain_points(liquid: &LiquidFrame) -> Points {
    let attributes = Attributes::default()
        .with(attribute::VELOCITY, Vec::from_iter(liquid.velocities()))
        .with(attribute::RADIUS, vec![BEAD_RADIUS * liquid.cell(); liquid.count()]);
    let geometry = Geometry::points(liquid.positions().collect(), attributes);
    Points { bounds: Some(liquid.tank()), ..Points::new(geometry, PointStyle::Beads) }
}

fn run(context: &Context) -> Result<FluidSurface, Diagnostic> {
    let simulated = context.input(inputs::FRAMES);
    let fluid = readers::chosen(context, &simulated, &[Matter::Liquid])?;
    let liquid = fluid.liquid()?;
    let material = material(context, fluid);
    let mut points = plain_points(liquid);
    points.bounds = fluid.carried_bounds().or(points.bounds);
    let of_source = |&source: &u8| fluid.looks().get(usize::from(source)).unwrap_or(&material).colour;
    let tints: Vec<Vec3> = match context.optional(inputs::COLOURS) {
        Some(ramp) => ramp.of_liquid(liquid, &points.geometry.positions, points.geometry.velocities())?,
        None if fluid.looks().len() > 1 => liquid.sources().iter().map(of_source).collect(),
        None => Vec::new(),
    };
    let mut colours: Vec<[u8; 4]> = tints.iter().map(|tint| Sprite::pack_colour(tint.extend(1.0))).collect();
    // A particle with no tint has the material's colour, and its opacity of 0 leaves a smooth surface as it
    // is.
    colours.resize(liquid.count(), Sprite::pack_colour(material.colour.extend(0.0)));

    let scale = context.f32("size") * liquid.cell();
    if context.choice(IS_SMOOTH) {
        points.style = PointStyle::Liquid(material);
        points.display_radius = Some(scale * SPLAT_RADIUS);
        points.display_colours = Some(Arc::new(colours));
    } else {
        let colours = colours.into_iter().map(|colour| U8Vec4::from(colour).truncate().as_vec3() / 255.0);
        points.geometry.attributes.insert(attribute::COLOUR, Vec::from_iter(colours));
        points.geometry.attributes.insert(attribute::RADIUS, vec![scale * BEAD_RADIUS; liquid.count()]);
    }
    Ok(FluidSurface::new(context, fluid, SurfaceKind::Particles(points)))
}
