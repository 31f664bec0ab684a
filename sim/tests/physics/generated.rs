//! Generated scenes against the laws that every scene obeys. `FLOTSAM_SEEDS=0..300` runs other seeds than the usual few.

use std::collections::HashSet;
use std::ops::Range;
use std::time::Instant;

use flotsam_sim::liquid::{Emitter, EmitterKind};
use flotsam_sim::particles::Method;
use flotsam_sim::rigid::Motion;
use flotsam_sim::{Balance, Error, Frame, World};
use glam::{DMat3, DVec3, Vec3};
use rayon::prelude::*;

use crate::generator::{FRAMES, Generated};
use crate::rig::*;
use crate::transfers::IMPULSE;

const USUAL_SEEDS: Range<u64> = 0..8;
/// Of the speed that its sources and its fall can give.
const MOST_SPEED: f32 = 4.0;
/// The guard may stop one scene in this many.
const SCENES_PER_STOP: usize = 100;
/// Of the energy that was there and that came in.
const ENERGY_TOLERANCE: f64 = 0.05;
const MOMENTUM_TOLERANCE: f64 = 0.02;
const SETTLING_FRAMES: usize = 2;

#[derive(Default)]
struct Outcome {
    /// Over the speed that its sources and its fall can give.
    speed: f32,
    steps: u32,
    retakes: u32,
    seconds: f32,
    stop: Option<String>,
    broken: Option<String>,
}

/// Of the liquid and the free bodies, with the potential energy above the floor.
fn totals(made: &Generated, frame: &Frame) -> (Balance, f64) {
    let mut sums = Balance::default();
    let mut potential = 0.0;
    let mut add = |mass: f64, point: DVec3, velocity: DVec3| {
        sums.add(mass, point, velocity);
        potential -= mass * made.gravity.as_dvec3().dot(point);
    };
    let liquid = water(frame);
    let loss = liquid.rounding_loss();
    for (position, velocity) in liquid.positions().zip(liquid.velocities()) {
        add(1000.0 * liquid.particle_volume(), position.as_dvec3(), (velocity + loss).as_dvec3());
    }
    let mut spin_energy = 0.0;
    for (body, at) in
        made.scene.bodies.iter().zip(&frame.bodies).filter(|(body, _)| body.motion == Motion::Dynamic)
    {
        add(body.mass().into(), at.centre.as_dvec3(), at.velocity.as_dvec3());
        let spin = DMat3::from_quat(at.pose.rotation.as_dquat()).transpose() * at.spin.as_dvec3();
        spin_energy += 0.5 * f64::from(body.density) * spin.dot(body.shape.mass().inertia * spin);
    }
    (sums, sums.kinetic_energy + spin_energy + potential)
}

/// The first law that the frame breaks.
fn broken_law(made: &Generated, first: &Frame, number: usize, frame: &Frame) -> Option<String> {
    let settings = &made.liquid;
    let liquid = water(frame);
    let ledger = frame.ledger(FLUID).unwrap();
    let held = liquid.count() as f64 * liquid.particle_volume();
    if (ledger.emitted - ledger.drained - ledger.escaped - held).abs() > 0.5 * liquid.particle_volume() {
        return Some(format!("it holds {held} m³, with {ledger:?}"));
    }
    let tank = settings.tank.grown(0.02 * settings.cell);
    if let Some(stray) = liquid.positions().find(|&position| !tank.contains(position)) {
        return Some(format!("liquid at {stray} has left the tank"));
    }
    let (start, start_energy) = totals(made, first);
    let (now, energy) = totals(made, frame);
    // An inflow pumps its liquid in against the depth over it, and may steer as much again.
    let emitted = 1000.0 * (ledger.emitted - first.ledger(FLUID).unwrap().emitted);
    let supplied = emitted * f64::from(made.source_speed.powi(2) + G * settings.tank.size().y);
    if !made.has_paddle() && energy > (1.0 + ENERGY_TOLERANCE) * (start_energy + supplied) {
        return Some(format!("its energy is {energy} J, from {start_energy} J and {supplied} J"));
    }
    let is_isolated =
        made.gravity == Vec3::ZERO && settings.inflows.iter().all(|inflow| inflow.kind == EmitterKind::Drain);
    // A frame carries a body's acceleration on for half a step, which overshoots while the sudden start dies away.
    let has_settled = number >= SETTLING_FRAMES;
    (is_isolated
        && has_settled
        && now.momentum.distance(start.momentum) > MOMENTUM_TOLERANCE * start.momentum.length())
    .then(|| format!("its momentum is {}, from {}", now.momentum, start.momentum))
}

/// The particles that have got into the buoy. An inflow is no solid, so one that the buoy passes over may emit inside it. Those
/// particles are kept in `born_inside`.
fn leaked(made: &Generated, [before, frame]: [&Frame; 2], born_inside: &mut HashSet<u32>) -> usize {
    let Some(buoy) = made.buoy else { return 0 };
    let settings = &made.liquid;
    let bounds = made.scene.bodies[buoy].shape.bounds();
    let swept = bounds.moved(before.bodies[buoy].pose).union(bounds.moved(frame.bodies[buoy].pose));
    let is_swept =
        |inflow: &Emitter| !inflow.shape.bounds().moved(inflow.pose).intersection(swept).is_empty();
    let newest = water(before).ids().unwrap().into_iter().max();
    let inward = frame.bodies[buoy].pose.inverse();
    let room = bounds.grown(-0.2 * settings.cell);
    let particles = water(frame).ids().unwrap().into_iter().zip(water(frame).positions());
    let inside: Vec<u32> =
        particles.filter(|&(_, at)| room.contains(inward.apply(at))).map(|(id, _)| id).collect();
    if settings.inflows.iter().any(is_swept) {
        let all = water(frame).ids().unwrap().into_iter().zip(water(frame).positions());
        let is_born = |&(id, at): &(u32, Vec3)| Some(id) > newest && bounds.contains(inward.apply(at));
        born_inside.extend(all.filter(is_born).map(|(id, _)| id));
    }
    inside.iter().filter(|id| !born_inside.contains(id)).count()
}

fn try_seed(seed: u64, change: fn(&mut Generated)) -> Outcome {
    let began = Instant::now();
    let mut made = Generated::new(seed);
    change(&mut made);
    let usual_speed = (made.source_speed.powi(2) + 2.0 * made.gravity.length() * made.height).sqrt();
    let mut outcome = Outcome::default();
    let mut world = World::new(made.scene.clone(), &GO).unwrap();
    let first = world.frame().unwrap();
    let mut before = first.clone();
    let mut born_inside = HashSet::new();
    for number in 0..FRAMES {
        let drives: Vec<_> = (0..=4)
            .map(|sample| made.drive((number as f32 + sample as f32 / 4.0) * made.frame_seconds))
            .collect();
        match world.advance(made.frame_seconds.into(), &drives, &GO) {
            Ok(report) => {
                outcome.steps += report.steps;
                outcome.retakes += report.retakes;
            }
            Err(error) => {
                assert!(
                    matches!(error.cause(), Error::Unstable { .. } | Error::TooFast { .. }),
                    "seed {seed}: {error}"
                );
                outcome.stop = Some(format!("frame {number}, {:?}: {error}", error.part()));
                break;
            }
        }
        let frame = world.frame().unwrap();
        outcome.speed = outcome.speed.max(water(&frame).top_speed() / usual_speed);
        if outcome.broken.is_none() {
            let leaked = leaked(&made, [&before, &frame], &mut born_inside);
            let leak = (leaked > 0).then(|| format!("{leaked} particles are in the buoy"));
            let law = leak.or_else(|| broken_law(&made, &first, number, &frame));
            outcome.broken = law.map(|law| format!("frame {number}: {law}"));
        }
        before = frame;
    }
    outcome.seconds = began.elapsed().as_secs_f32();
    let Outcome { speed, steps, retakes, seconds, stop, broken } = &outcome;
    let trouble: Vec<_> = stop.iter().chain(broken).collect();
    let bodies = made.scene.bodies.len();
    println!(
        "seed {seed}: {bodies} bodies, speed {speed:.2}, {steps} steps, {retakes} retakes, {seconds:.1} s {trouble:?}"
    );
    outcome
}

pub fn seeds() -> Range<u64> {
    std::env::var("FLOTSAM_SEEDS").map_or(USUAL_SEEDS, |range| {
        let (first, end) = range.split_once("..").expect("FLOTSAM_SEEDS is a range, such as 0..300");
        first.parse().unwrap()..end.parse().unwrap()
    })
}

#[test]
fn generated_scenes_keep_their_energy_speed_ledger_momentum_and_walls() {
    try_seeds(|_| ());
}

#[test]
fn generated_impulse_liquids_keep_the_same() {
    try_seeds(|made| liquid(&mut made.scene).transfer = IMPULSE);
}

#[test]
fn generated_sph_liquids_keep_the_same() {
    try_seeds(|made| made.use_particles(Method::Sph));
}

#[test]
fn generated_mph_liquids_keep_the_same() {
    try_seeds(|made| made.use_particles(MPH));
}

fn try_seeds(change: fn(&mut Generated)) {
    // Each scene has a thread of its own, so that its time is its own.
    let on_one_thread = |seed| {
        let thread = std::thread::spawn(move || {
            keep_to_this_thread();
            try_seed(seed, change)
        });
        (seed, thread.join().unwrap())
    };
    let outcomes: Vec<(u64, Outcome)> = seeds().par_bridge().map(on_one_thread).collect();
    let those = |is_chosen: fn(&Outcome) -> bool| {
        outcomes.iter().filter(|(_, outcome)| is_chosen(outcome)).map(|(seed, _)| *seed).collect::<Vec<_>>()
    };
    let most = |of: fn(&Outcome) -> f32| outcomes.iter().map(|(_, outcome)| of(outcome)).fold(0.0, f32::max);
    let broken = those(|outcome| outcome.broken.is_some());
    let too_fast = those(|outcome| outcome.speed > MOST_SPEED);
    let stopped = those(|outcome| outcome.stop.is_some());
    println!(
        "top speed {:.2}, slowest {:.1} s",
        most(|outcome| outcome.speed),
        most(|outcome| outcome.seconds)
    );
    println!("broken {broken:?}, too fast {too_fast:?}, stopped {stopped:?}");
    assert!(broken.is_empty() && too_fast.is_empty() && stopped.len() <= outcomes.len() / SCENES_PER_STOP);
}
