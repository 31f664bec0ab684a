//! Spray, foam and bubbles, from a liquid's frames (Ihmsen et al. 2012).
//!
//! No speck acts on another, and none outlives `life`. A frame's specks therefore follow from the frames of that long
//! before it, and from nothing earlier. Speeds are measured against `√(gravity × cell)`, so a scene's size changes nothing.

mod field;

use std::sync::atomic::AtomicBool;

use field::Field;
use glam::Vec3;
use rayon::prelude::*;

use crate::error::{Error, check_cancel};
use crate::geometry::{Pose, Shape};
use crate::markers::LiquidFrame;

/// Liquid that is less full than the first is air, and from the second a speck is under its surface.
const FULLNESS: [f32; 2] = [0.12, 0.9];
/// The specks that a cell at its most violent gives in the time `√(cell / gravity)`.
const YIELD: f32 = 14.0;
/// In units of `√(gravity × cell)`: how fast bubbles rise.
const RISE: f32 = 0.35;
/// The most cells that a speck moves in one step, and the most steps in a frame.
const CFL: f32 = 1.0;
const MOST_STEPS: f32 = 8.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// What the number of specks is multiplied by, and the weights of its two causes.
    pub amount: f32,
    pub trapped_air: f32,
    pub crests: f32,
    /// What the least speed that makes any is multiplied by.
    pub threshold: f32,
    /// In seconds.
    pub life: f32,
    /// There are never more.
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Speck {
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
    /// Counted from the run's first.
    pub number: u32,
    /// Since the frame before.
    pub seconds: f32,
    pub gravity: Vec3,
    pub liquid: &'a LiquidFrame,
    pub solids: &'a [(&'a Shape, Pose)],
}

/// The specks of a frame, in the order of their ids, given those of the frame before.
pub fn advance(
    before: &[Speck],
    settings: &Settings,
    moment: &Moment,
    cancel: &AtomicBool,
) -> Result<Vec<Speck>, Error> {
    let field = Field::new(moment.liquid);
    let cell = moment.liquid.cell();
    let tank = moment.liquid.tank();
    let unit = (cell * Some(moment.gravity.length()).filter(|own| *own > 0.0).unwrap_or(9.81)).sqrt();
    let solids = moment.solids.iter().map(|(shape, pose)| Ok(shape.solid(cell, cancel)?.at(*pose)));
    let solids: Vec<_> = solids.collect::<Result<_, Error>>()?;
    let follow = |mut speck: Speck| {
        speck.age += moment.seconds;
        let steps = (speck.velocity.length() * moment.seconds / (CFL * cell)).ceil().clamp(1.0, MOST_STEPS);
        (0..steps as u32)
            .for_each(|_| step(&mut speck, &field, (moment.gravity, unit), moment.seconds / steps));
        let is_buried = solids.iter().any(|solid| {
            solid.bounds.contains(speck.position) && solid.distance(speck.position) < -0.25 * cell
        });
        // Liquid keeps its specks off the walls. Spray that reaches one is gone.
        let inside = speck.position.clamp(tank.min, tank.max.with_y(f32::MAX));
        let is_lost = speck.kind == Kind::Spray && inside != speck.position;
        (speck.age < speck.life && !is_buried && !is_lost).then_some(Speck { position: inside, ..speck })
    };
    let mut specks: Vec<Speck> = before.par_iter().with_min_len(512).copied().filter_map(follow).collect();
    check_cancel(cancel)?;

    let rate = settings.amount * YIELD * moment.seconds * unit / cell;
    let wanted: Vec<f32> = (0..field.count())
        .into_par_iter()
        .with_min_len(512)
        .map(|at| rate * field.violence(at, settings, unit))
        .collect();
    // Each frame has an equal share of the limit, so that what it gives does not depend on what came before.
    let room = settings.most as f32 / (settings.life / moment.seconds).ceil().max(1.0);
    let share = (room / wanted.iter().sum::<f32>()).min(1.0);
    let first = specks.len();
    let mut random = fastrand::Rng::with_seed(u64::from(settings.seed) << 32 | u64::from(moment.number));
    for (at, wanted) in wanted.into_iter().enumerate().filter(|(_, wanted)| *wanted > 0.0) {
        let (centre, velocity) = field.middle(at);
        for _ in 0..((share * wanted + random.f32()) as usize).min(room as usize - (specks.len() - first)) {
            let offset = field.in_plane(Vec3::new(random.f32(), random.f32(), random.f32()) - 0.5);
            let position = (centre + cell * offset + (random.f32() - 0.5) * moment.seconds * velocity)
                .clamp(tank.min, tank.max);
            specks.push(Speck {
                id: u64::from(moment.number) << 32 | (specks.len() - first) as u64,
                kind: kind_at(field.at(position).w),
                position,
                velocity: velocity + (0.5 * unit + 0.25 * velocity.length()) * offset,
                age: 0.0,
                life: settings.life * (0.2 + 0.8 * random.f32().powi(2)),
            });
        }
    }
    Ok(specks)
}

fn kind_at(fullness: f32) -> Kind {
    match fullness {
        _ if fullness < FULLNESS[0] => Kind::Spray,
        _ if fullness < FULLNESS[1] => Kind::Foam,
        _ => Kind::Bubble,
    }
}

/// Spray flies, foam rides the surface, and bubbles go with the liquid as they rise.
fn step(speck: &mut Speck, field: &Field, (gravity, unit): (Vec3, f32), dt: f32) {
    // The liquid is that of the frame's end, so the speck is looked for where it is heading.
    let heading = speck.position + dt * speck.velocity;
    let liquid = field.at(heading);
    speck.kind = kind_at(liquid.w);
    speck.velocity = match speck.kind {
        Kind::Spray => speck.velocity + dt * field.in_plane(gravity),
        Kind::Foam => liquid.truncate(),
        Kind::Bubble => liquid.truncate() - RISE * unit * field.in_plane(gravity).normalize_or_zero(),
    };
    speck.position += dt * speck.velocity;
    if speck.kind == Kind::Foam {
        speck.position += field.way_to_surface(speck.position);
    }
}
