use std::sync::Arc;

use flotsam_formats::{Dot, Points, Style};
use flotsam_graph::{Behaviour, Context, Data, Descriptor, Diagnostic, Input, ParamSpec};
use glam::{Vec3, Vec4};

use super::colour_ramp::{self, Ramp};
use super::liquid_surface::look;
use super::{CATEGORY, Drawn};
use crate::Single;
use crate::ports::{FRAMES, SURFACE, WATER_MATERIAL};
use crate::simulation::readers::reads;
use crate::simulation::{Matter, Simulated};

/// In cells, which hold two particles along a side.
const BEAD_RADIUS: f32 = 0.25;
const SPLAT_RADIUS: f32 = 0.5;

pub fn descriptor() -> Descriptor {
    let style =
        "`smooth` blurs them into one surface on the screen, which looks like water. `beads` shows each.";
    Descriptor::new(
        "liquid_particles",
        "Liquid Particles",
        CATEGORY,
        Behaviour::Frame(run),
        "Draws a liquid straight from its particles, with no mesh.",
    )
    .input(Input::one("frames", FRAMES, "A simulation with a liquid."))
    .input(Input::optional(
        "material",
        WATER_MATERIAL,
        "Without one, it looks as the liquid's own material does.",
    ))
    .input(colour_ramp::input())
    .output("surface", SURFACE)
    .param(ParamSpec::choice("style", &["smooth", "beads"], style))
    .param(ParamSpec::number("size", 1.0, "", "Multiplies their radius.").range(0.05, 4.0).animated())
    .planner(|context| reads(context, "liquid_particles", &[Matter::Liquid]))
}

fn run(context: &Context) -> Result<Data, Diagnostic> {
    let simulated: Arc<Simulated> = context.input("frames");
    let liquid = simulated.liquid()?;
    let material = look(context, &simulated);
    let looks = simulated.setup.looks();
    let places = || liquid.positions().zip(liquid.velocities());
    let own = |source: &u8| looks.get(usize::from(*source)).map_or(material.colour, |look| look.colour);
    let colours: Vec<Vec3> = match context.optional::<Ramp>("colours") {
        Some(ramp) => ramp.of_liquid(liquid, places())?,
        None if looks.len() > 1 => liquid.sources().iter().map(own).collect(),
        None => Vec::new(),
    };
    let is_smooth = context.text("style") == "smooth";
    let radius = context.f32("size") * liquid.cell() * if is_smooth { SPLAT_RADIUS } else { BEAD_RADIUS };
    let plain: Vec4 = material.colour.extend(f32::from(!is_smooth));
    let colours = colours.into_iter().map(|colour| colour.extend(1.0)).chain(std::iter::repeat(plain));
    let dots = places()
        .zip(colours)
        .map(|((position, velocity), colour)| Dot::new(position, velocity, radius, colour));
    let mut points =
        Points::new(dots.collect(), if is_smooth { Style::Liquid(material) } else { Style::Beads });
    points.tank = Some(liquid.tank());
    Ok(Arc::new(Drawn::Particles(Arc::new(points))))
}
