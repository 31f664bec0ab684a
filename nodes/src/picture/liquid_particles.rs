use std::sync::Arc;

use flotsam_formats::{Dot, Points, Style};
use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, Operation, ParamSpec};
use glam::{Vec3, Vec4};

use super::colour_ramp::{self};
use super::liquid_surface::look;
use super::{CATEGORY, Drawn};
use crate::simulation::{Matter, readers};
use crate::{Single, inputs, ports};

/// In cells, which hold two particles along a side.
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
    .param(ParamSpec::number("size", 1.0, "", "Multiplies their radius.").range(0.05, 4.0).animated())
    .planner(|context| readers::reads(context, "liquid_particles", &[Matter::Liquid]))
}

fn run(context: &Context) -> Result<Drawn, Diagnostic> {
    let simulated = context.input(inputs::FRAMES);
    let fluid = readers::chosen(context, &simulated, &[Matter::Liquid])?;
    let liquid = fluid.liquid()?;
    let material = look(context, fluid);
    let looks = fluid.looks();
    let places = || liquid.positions().zip(liquid.velocities());
    let own = |source: &u8| looks.get(usize::from(*source)).map_or(material.colour, |look| look.colour);
    let colours: Vec<Vec3> = match context.optional(inputs::COLOURS) {
        Some(ramp) => ramp.of_liquid(liquid, places())?,
        None if looks.len() > 1 => liquid.sources().iter().map(own).collect(),
        None => Vec::new(),
    };
    let is_smooth = context.choice(IS_SMOOTH);
    let radius = context.f32("size") * liquid.cell() * if is_smooth { SPLAT_RADIUS } else { BEAD_RADIUS };
    let plain: Vec4 = material.colour.extend(f32::from(!is_smooth));
    let colours = colours.into_iter().map(|colour| colour.extend(1.0)).chain(std::iter::repeat(plain));
    let dots = places()
        .zip(colours)
        .map(|((position, velocity), colour)| Dot::new(position, velocity, radius, colour));
    let mut points =
        Points::new(dots.collect(), if is_smooth { Style::Liquid(material) } else { Style::Beads });
    points.tank = Some(liquid.tank());
    Ok(Drawn::Particles(Arc::new(points)))
}
