//! Spray, foam and bubbles as diffuse particles, from a liquid's frames (Ihmsen et al. 2012).
//!
//! No particle acts on another, and none outlives `life`. A frame's particles therefore follow from the
//! frames of that long before it, and from nothing earlier. Speeds are measured against `√(gravity × cell)`,
//! so a scene's size changes nothing.

mod field;
mod walls;

use std::sync::atomic::AtomicBool;

use field::Field;
use glam::Vec3;
use rayon::prelude::*;
use walls::Walls;

use crate::constants::STANDARD_GRAVITY;
use crate::error::{Error, check_cancel};
use crate::geometry::{Pose, Shape};
use crate::markers::LiquidFrame;

/// A particle is spray where the liquid's fullness is under this.
const SPRAY_FULLNESS: f32 = 0.12;
/// It is a bubble from this fullness up, and foam between the two.
const BUBBLE_FULLNESS: f32 = 0.9;
/// The particles that a cell of potential 1 emits in the time `√(cell / gravity)`.
const EMISSION_RATE: f32 = 14.0;
/// In units of `√(gravity × cell)`: how fast bubbles rise.
const RISE: f32 = 0.35;
/// The most cells that a particle moves in one step, and the most steps in a frame.
const CFL: f32 = 1.0;
const MOST_STEPS: f32 = 8.0;
/// In cells: a particle that is deeper in a solid is removed.
const BURIED: f32 = 0.25;
/// A new particle's velocity is scattered over a cube. Its side is the first of these times `√(gravity × cell)`, plus
/// the second times the liquid's speed.
const BASE_SCATTER: f32 = 0.5;
const SPEED_SCATTER: f32 = 0.25;
/// A particle lives for the least share of `life`, plus the spread times the square of a random number from 0 to 1.
const LEAST_LIFE: f32 = 0.2;
const LIFE_SPREAD: f32 = 0.8;
/// The fewest particles or cells that one thread takes.
const GRAIN: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// What the number of particles is multiplied by, and the weights of its two causes.
    pub amount: f32,
    pub trapped_air: f32,
    pub crests: f32,
    /// What the least speed that makes any is multiplied by.
    pub threshold: f32,
    /// The longest that a particle lives, in seconds.
    pub life: f32,
    /// The most particles that there are at once.
    pub most: u32,
    pub seed: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            amount: 1.0,
            trapped_air: 1.0,
            crests: 1.0,
            threshold: 1.0,
            life: 1.5,
            most: 1_000_000,
            seed: 0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Spray,
    Foam,
    Bubble,
}

/// A particle of spray or foam, or a bubble.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DiffuseParticle {
    /// The number of the frame of its birth in the high half, and its place among those born then in the low.
    pub id: u64,
    pub kind: Kind,
    pub position: Vec3,
    pub velocity: Vec3,
    /// In seconds.
    pub age: f32,
    pub life: f32,
}

/// The liquid and its surroundings in one frame.
pub struct Moment<'a> {
    /// The frame's number, counted from the run's first.
    pub number: u32,
    /// The time since the frame before.
    pub seconds: f32,
    pub gravity: Vec3,
    pub liquid: &'a LiquidFrame,
    pub solids: &'a [(&'a Shape, Pose)],
    /// The poses of the solids in the frame before.
    pub poses_before: &'a [Pose],
}

/// The particles of a frame, in the order of their ids, given those of the frame before.
pub fn advance(
    before: &[DiffuseParticle],
    settings: &Settings,
    moment: &Moment,
    cancel: &AtomicBool,
) -> Result<Vec<DiffuseParticle>, Error> {
    let field = Field::new(moment.liquid);
    let cell = moment.liquid.cell();
    let tank = moment.liquid.tank();
    let gravity = moment.gravity.length();
    let speed_unit = (cell * if gravity > 0.0 { gravity } else { STANDARD_GRAVITY }).sqrt();
    let walls = Walls::new(moment, cancel)?;
    let solids = moment
        .solids
        .iter()
        .filter(|(shape, _)| !shape.is_thin_walled(cell, moment.liquid.domain().is_flat()));
    let solids = solids.map(|(shape, pose)| Ok(shape.solid(cell, cancel)?.at(*pose)));
    let solids: Vec<_> = solids.collect::<Result<_, Error>>()?;
    let follow = |mut particle: DiffuseParticle| {
        let start = particle.position;
        particle.age += moment.seconds;
        let steps =
            (particle.velocity.length() * moment.seconds / (CFL * cell)).ceil().clamp(1.0, MOST_STEPS);
        for _ in 0..steps as u32 {
            step(&mut particle, &field, moment.gravity, speed_unit, moment.seconds / steps);
        }
        let is_buried = solids.iter().any(|solid| {
            solid.bounds.contains(particle.position) && solid.distance(particle.position) < -BURIED * cell
        });
        // Liquid keeps its particles off the walls. Spray that reaches one is gone.
        let inside = particle.position.clamp(tank.min, tank.max.with_y(f32::MAX));
        let is_lost = particle.kind == Kind::Spray && inside != particle.position;
        let position = match walls.were_crossed(start, inside) {
            true => walls.stopped(start, inside).filter(|_| particle.kind != Kind::Spray)?,
            false => inside,
        };
        (particle.age < particle.life && !is_buried && !is_lost)
            .then_some(DiffuseParticle { position, ..particle })
    };
    let mut particles: Vec<DiffuseParticle> =
        before.par_iter().with_min_len(GRAIN).copied().filter_map(follow).collect();
    check_cancel(cancel)?;

    let rate = settings.amount * EMISSION_RATE * moment.seconds * speed_unit / cell;
    let wanted: Vec<f32> = (0..field.count())
        .into_par_iter()
        .with_min_len(GRAIN)
        .map(|at| rate * field.potential(at, settings, speed_unit))
        .collect();
    // Each frame has an equal share of the limit, so that what it gives does not depend on what came before.
    let room = settings.most as f32 / (settings.life / moment.seconds).ceil().max(1.0);
    let share = (room / wanted.iter().sum::<f32>()).min(1.0);
    let first = particles.len();
    let mut random = fastrand::Rng::with_seed(u64::from(settings.seed) << 32 | u64::from(moment.number));
    for (at, wanted) in wanted.into_iter().enumerate().filter(|(_, wanted)| *wanted > 0.0) {
        let (centre, velocity) = field.mean_motion(at);
        for _ in 0..((share * wanted + random.f32()) as usize).min(room as usize - (particles.len() - first))
        {
            let offset = field.in_plane(Vec3::new(random.f32(), random.f32(), random.f32()) - 0.5);
            let position = (centre + cell * offset + (random.f32() - 0.5) * moment.seconds * velocity)
                .clamp(tank.min, tank.max);
            if walls.part(field.sample(at), position) {
                continue;
            }
            particles.push(DiffuseParticle {
                id: u64::from(moment.number) << 32 | (particles.len() - first) as u64,
                kind: kind_at(field.at(position).w),
                position,
                velocity: velocity + (BASE_SCATTER * speed_unit + SPEED_SCATTER * velocity.length()) * offset,
                age: 0.0,
                life: settings.life * (LEAST_LIFE + LIFE_SPREAD * random.f32().powi(2)),
            });
        }
    }
    Ok(particles)
}

fn kind_at(fullness: f32) -> Kind {
    match fullness {
        _ if fullness < SPRAY_FULLNESS => Kind::Spray,
        _ if fullness < BUBBLE_FULLNESS => Kind::Foam,
        _ => Kind::Bubble,
    }
}

/// Spray flies, foam rides the surface, and bubbles go with the liquid as they rise.
fn step(particle: &mut DiffuseParticle, field: &Field, gravity: Vec3, speed_unit: f32, dt: f32) {
    // The liquid is that of the frame's end, so the particle is looked for where it is heading.
    let destination = particle.position + dt * particle.velocity;
    let liquid = field.at(destination);
    particle.kind = kind_at(liquid.w);
    particle.velocity = match particle.kind {
        Kind::Spray => particle.velocity + dt * field.in_plane(gravity),
        Kind::Foam => liquid.truncate(),
        Kind::Bubble => liquid.truncate() - RISE * speed_unit * field.in_plane(gravity).normalize_or_zero(),
    };
    particle.position += dt * particle.velocity;
    if particle.kind == Kind::Foam {
        particle.position += field.way_to_surface(particle.position);
    }
}
