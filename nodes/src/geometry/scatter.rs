//! Copies at random places: all at once, or over time.

use std::collections::HashMap;

use fastrand::Rng;
use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, NodeFn, OneInput, Operation, ParamSpec};
use flotsam_sim::geometry::{Bounds, Pose};
use glam::{IVec3, Quat, Vec3};

use super::placed::Move;
use super::{CATEGORY, Placed, Shapes, reserve_copies};
use crate::graphics::diagnose;
use crate::simulation::preparation::use_cache;
use crate::{SinglePrecision, inputs, ports};

const REGION: OneInput<Shapes> = ports::SHAPE.one("region");

/// How many random points are tried for one copy, and how many copies may find no room, before giving up.
const MOST_TRIES: usize = 200;
/// A place is taken for as long as a body needs to fall clear of it under this much gravity, in m/s².
const GRAVITY: f32 = 9.81;

#[derive(Clone, Copy, PartialEq)]
enum Turn {
    Any,
    AboutY,
    None,
}

const TURN: Choice<Turn> =
    Choice::new("turn", &[("any", Turn::Any), ("about_y", Turn::AboutY), ("none", Turn::None)]);

pub fn scatter_descriptor() -> Descriptor {
    let run = |context: &Context| scatter(context, |_| 0.0, 0.0);
    scattering_node(
        "scatter",
        "Scatter",
        run,
        "Copies shapes to random places in a region, clear of each other.",
    )
}

pub fn emit_descriptor() -> Descriptor {
    let run = |context: &Context| {
        let start = context.number("start");
        let rate = context.number("rate");
        scatter(context, |index| start + index as f64 / rate, context.f32("spread"))
    };
    scattering_node(
        "emit",
        "Emit Shapes",
        run,
        "Copies shapes into a region over time. Dynamic bodies made of them appear one by one.",
    )
    .param(ParamSpec::number("start", 0.0, "s", "When the first copy appears.").at_least(0.0))
    .param(ParamSpec::number("rate", 5.0, "1/s", "How many copies appear in a second.").at_least(1e-6))
    .param(
        ParamSpec::number(
            "spread",
            0.0,
            "m/s",
            "The largest random velocity that is added to each body's velocity.",
        )
        .range(0.0, 1e4),
    )
}

fn scattering_node(
    id: &'static str,
    title: &'static str,
    run: NodeFn<Shapes>,
    help: &'static str,
) -> Descriptor {
    Descriptor::new(id, title, CATEGORY, Operation::once(run, "shape", ports::SHAPE), help)
        .input(inputs::SHAPES, "The shapes to copy, in turn.")
        .input(REGION, "The space that holds the copies' centres.")
        .param(ParamSpec::integer("count", 20, "The total number of copies.").range(1.0, 1e5))
        .param(ParamSpec::integer("seed", 1, "Another number gives other places.").range(0.0, 1e9).advanced())
        .param(ParamSpec::choice(TURN, "How each copy is rotated at random."))
}

fn in_ball(random: &mut Rng) -> Vec3 {
    let points = std::iter::repeat_with(|| 2.0 * Vec3::from_array([(); 3].map(|()| random.f32())) - 1.0);
    points.take(MOST_TRIES).find(|point| point.length_squared() <= 1.0).unwrap_or_default()
}

fn rotation(turn: Turn, random: &mut Rng) -> Quat {
    let [a, b] = [(); 2].map(|()| std::f32::consts::TAU * random.f32());
    let share = random.f32();
    let low = share.sqrt();
    let high = (1.0 - share).sqrt();
    match turn {
        // Shoemake's uniform rotation.
        Turn::Any => Quat::from_xyzw(high * a.sin(), high * a.cos(), low * b.sin(), low * b.cos()),
        Turn::AboutY => Quat::from_rotation_y(a),
        Turn::None => Quat::IDENTITY,
    }
}

/// The bounding sphere of a copy that has been placed.
struct Sphere {
    centre: Vec3,
    radius: f32,
    /// The time in seconds after which it is no longer in the way.
    until: f64,
}

/// A spatial hash of spheres, in cubes as wide as the largest.
struct Occupancy {
    side: f32,
    cubes: HashMap<IVec3, Vec<Sphere>>,
}

impl Occupancy {
    fn cube(&self, point: Vec3) -> IVec3 {
        (point / self.side).floor().clamp(Vec3::splat(-1e9), Vec3::splat(1e9)).as_ivec3()
    }

    fn is_free(&self, point: Vec3, radius: f32, time: f64) -> bool {
        let near = (0..27)
            .filter_map(|i| self.cubes.get(&(self.cube(point) + IVec3::new(i % 3, i / 3 % 3, i / 9) - 1)));
        near.flatten()
            .all(|other| other.until < time || other.centre.distance(point) >= radius + other.radius)
    }
}

fn scatter(context: &Context, birth: impl Fn(usize) -> f64, spread: f32) -> Result<Shapes, Diagnostic> {
    let shapes = Shapes::wired_whole(context, inputs::SHAPES);
    let region = Shapes::single(context, REGION)?;
    let frame = context.frame.into();
    region.require_volume().map_err(|error| error.on_field("region"))?;
    region.expect_still(context, "A region cannot move");
    reserve_copies(context, context.number("count") as usize)?;
    use_cache(context, [(context.name(), &region.shape)]);
    let is_inside = region.shape.inside(context.cancel).map_err(|error| diagnose(&error))?;
    let to_world = region.pose(frame)?;
    let bounding_sphere = |placed: &Placed| {
        let centre = placed.shape.bounds().centre();
        let radius = placed
            .shape
            .mesh()
            .positions
            .iter()
            .map(|position| position.distance(centre))
            .fold(0.0, f32::max);
        Ok((placed.pose(frame)?.apply(centre), radius + placed.shape.thickness().unwrap_or(0.0)))
    };
    let bounding_spheres: Vec<(Vec3, f32)> =
        shapes.iter().map(bounding_sphere).collect::<Result<_, Diagnostic>>()?;
    let mut occupancy = Occupancy {
        side: 2.0 * bounding_spheres.iter().map(|(_, radius)| *radius).fold(0.0, f32::max),
        cubes: HashMap::new(),
    };
    let mut random = Rng::with_seed(context.number("seed") as u64);
    let Bounds { min, max } = region.shape.bounds();
    let count = context.number("count") as usize;
    let mut copies = Vec::new();
    let mut misses = 0;
    for (index, (placed, &(centre, radius))) in
        shapes.iter().zip(&bounding_spheres).cycle().take(count).enumerate()
    {
        let points =
            std::iter::repeat_with(|| min + (max - min) * Vec3::from_array([(); 3].map(|()| random.f32())));
        let mut inside =
            points.take(MOST_TRIES).filter(|&point| is_inside(point)).map(|point| to_world.apply(point));
        let Some(point) = inside.find(|&point| occupancy.is_free(point, radius, birth(index))) else {
            misses += 1;
            if misses > MOST_TRIES { break } else { continue }
        };
        // A fall of one diameter takes t = √(2 · 2r / g).
        let until = birth(index) + f64::from((4.0 * radius / GRAVITY).sqrt());
        let spheres = occupancy.cubes.entry(occupancy.cube(point)).or_default();
        spheres.retain(|sphere| sphere.until >= birth(index));
        spheres.push(Sphere { centre: point, radius, until });
        let rotation = rotation(context.choice(TURN), &mut random);
        let moved = placed.moved(Move::Fixed(Pose { position: point - rotation * centre, rotation }));
        copies.push(Placed { birth: birth(index), launch: spread * in_ball(&mut random), ..moved });
    }
    let crowded =
        format!("the region has room for only {} of the {count} copies. Make it larger", copies.len());
    match copies.len() {
        0 => return Err(Diagnostic::error(crowded).on_field("region")),
        made if made < count => context.warn(Diagnostic::warning(crowded).on_field("count")),
        _ => {}
    }
    Ok(Shapes(copies))
}
