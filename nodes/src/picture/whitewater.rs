use std::sync::Arc;

use flotsam_core::Attributes;
use flotsam_graph::{Context, Descriptor, Diagnostic, Operation, ParamSpec};
use flotsam_scene::{Geometry, PointStyle, Points, Sprite, attribute};
use flotsam_sim::whitewater::{DiffuseParticle, Kind, Moment, Settings, advance};

use super::{CATEGORY, FluidSurface, SurfaceKind};
use crate::graphics::diagnose;
use crate::simulation::{Matter, readers};
use crate::{SinglePrecision, inputs, ports};

/// The bytes that a diffuse particle takes: in this frame, in the next, in checkpoints, and as a point.
const PARTICLE_BYTES: f64 = 500.0;
/// The opacity of each kind while its parameter is 1.
const SPRAY_OPACITY: f32 = 0.7;
const FOAM_OPACITY: f32 = 0.55;
const BUBBLE_OPACITY: f32 = 0.35;
/// A particle fades out over the inverse of this share of its life.
const FADE_RATE: f32 = 3.0;
/// The typical radius of foam, and of spray and bubbles, in the liquid's cells.
const FOAM_RADIUS: f32 = 0.12;
const DROPLET_RADIUS: f32 = 0.07;

pub fn descriptor() -> Descriptor {
    let help = "Spray, foam and bubbles, worked out from a liquid's cached frames. Wire it to a render \
        beside the liquid's surface.";
    let shown = |name, help| ParamSpec::number(name, 1.0, "", help).range(0.0, 4.0).animated();
    Descriptor::new(
        "whitewater",
        "Whitewater",
        CATEGORY,
        Operation::per_frame(run, "surface", ports::SURFACE),
        help,
    )
    .input(inputs::FRAMES, "A simulation with a liquid.")
    .input(inputs::FLUID, readers::FLUID_HELP)
    .param(
        ParamSpec::number("amount", 1.0, "", "Multiplies the number of particles.")
            .range(0.0, 1e3)
            .animated(),
    )
    .param(
        ParamSpec::number("trapped_air", 1.0, "", "How much comes from liquid that runs into liquid.")
            .range(0.0, 100.0)
            .animated(),
    )
    .param(
        ParamSpec::number("crests", 1.0, "", "How much comes from breaking crests.")
            .range(0.0, 100.0)
            .animated(),
    )
    .param(
        ParamSpec::number("threshold", 1.0, "", "A lower threshold lets calmer liquid make whitewater.")
            .range(0.01, 100.0)
            .animated(),
    )
    .param(ParamSpec::number("life", 1.5, "s", "The longest that a particle lasts.").range(0.001, 60.0))
    .param(
        ParamSpec::integer("most", 1_000_000, "The most particles that can exist at once.").range(1.0, 1e8),
    )
    .param(ParamSpec::integer("seed", 0, "Another number gives other particles.").range(0.0, 1e9).advanced())
    .param(ParamSpec::colour("colour", [1.0; 3], "The colour of spray, foam and bubbles.").animated())
    .param(
        ParamSpec::number("size", 1.0, "", "Multiplies the particles' radius.").range(0.01, 20.0).animated(),
    )
    .param(shown("spray", "How opaque spray is."))
    .param(shown("foam", "How opaque foam is."))
    .param(shown("bubbles", "How opaque bubbles are."))
    .planner(|context| readers::reads(context, "whitewater", &[Matter::Liquid]))
    .memory("life")
}

fn run(context: &Context) -> Result<FluidSurface, Diagnostic> {
    let settings = Settings {
        amount: context.f32("amount"),
        trapped_air: context.f32("trapped_air"),
        crests: context.f32("crests"),
        threshold: context.f32("threshold"),
        life: context.f32("life"),
        most: context.number("most") as u32,
        seed: context.number("seed") as u32,
    };
    let capacity = (context.memory_budget as f64 / PARTICLE_BYTES) as u32;
    if context.is_set("most") && settings.most > capacity {
        return Err(Diagnostic::error(format!("only {capacity} specks fit in memory")).on_field("most"));
    }
    let simulated = context.input(inputs::FRAMES);
    let fluid = readers::chosen(context, &simulated, &[Matter::Liquid])?;
    let liquid = fluid.liquid()?;
    let (previous, poses_before) = match context.previous() {
        Some(FluidSurface { kind: SurfaceKind::Whitewater { particles, poses, .. }, .. }) => {
            (&particles[..], &poses[..])
        }
        _ => Default::default(),
    };
    let moment = Moment {
        number: (context.frame - context.timeline.start) as u32,
        seconds: context.timeline.frame_seconds() as f32,
        gravity: fluid.simulated.setup.gravity(context.frame.into())?,
        liquid,
        solids: &fluid.solids(),
        poses_before,
    };
    let particles =
        advance(previous, &settings, &moment, context.cancel).map_err(|error| diagnose(&error))?;
    let points = points(context, &particles, liquid.cell());
    let poses = moment.solids.iter().map(|&(_, pose)| pose).collect();
    Ok(FluidSurface::new(context, fluid, SurfaceKind::Whitewater { points, particles, poses }))
}

fn points(context: &Context, particles: &[DiffuseParticle], cell: f32) -> Points {
    let colour = context.vec3("colour");
    let [spray, foam, bubbles] = ["spray", "foam", "bubbles"].map(|name| context.f32(name));
    let display_colour = |particle: &DiffuseParticle| {
        let opacity = match particle.kind {
            Kind::Spray => SPRAY_OPACITY * spray,
            Kind::Foam => FOAM_OPACITY * foam,
            Kind::Bubble => BUBBLE_OPACITY * bubbles,
        };
        let fade = (FADE_RATE * (1.0 - particle.age / particle.life)).min(1.0);
        Sprite::pack_colour(colour.extend((opacity * fade).min(1.0)))
    };
    let scale = context.f32("size") * cell;
    let attributes = Attributes::default()
        .with(attribute::VELOCITY, Vec::from_iter(particles.iter().map(|particle| particle.velocity)))
        .with(attribute::RADIUS, Vec::from_iter(particles.iter().map(|particle| radius(particle, scale))));
    let geometry = Geometry::points(particles.iter().map(|particle| particle.position).collect(), attributes);
    Points {
        display_colours: Some(Arc::new(particles.iter().map(display_colour).collect())),
        ..Points::new(geometry, PointStyle::Mist)
    }
}

/// From a half to one and a half of the typical radius, and mostly small. It follows from a hash of the id,
/// so that it does not flicker.
fn radius(particle: &DiffuseParticle, scale: f32) -> f32 {
    let random = (particle.id.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as f32 / 255.0;
    let typical = if particle.kind == Kind::Foam { FOAM_RADIUS } else { DROPLET_RADIUS };
    scale * typical * (0.5 + random.powi(3))
}
