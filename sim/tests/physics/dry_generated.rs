//! Generated dry scenes, in which nothing may pass through anything or gain energy. `FLOTSAM_SEEDS=0..200` runs other
//! seeds than the usual few.

use std::sync::Arc;

use flotsam_sim::geometry::{Bounds, Primitive, Shape};
use flotsam_sim::rigid::{Body, Colliders, Motion};
use flotsam_sim::{Frame, Scene};
use glam::{Quat, Vec3, vec3};
use rayon::prelude::*;

use crate::generated::seeds;
use crate::parts::{gear, link};
use crate::rig::*;

/// The share of the energy at the start by which it may rise from one frame to the next.
const ENERGY_TOLERANCE: f64 = 1e-3;
/// In metres.
const DEEPEST_OVERLAP: f32 = 0.002;
/// Half the width of the bin, which a thin fixed sheet parts at X = 0.
const HALF_WIDTH: f32 = 1.0;

/// A stack and some loose bodies on one side of the sheet. One of those is thrown at the stack at up to 100 m/s.
fn scene(seed: u64, concave: &[Arc<Shape>]) -> Scene {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut between = |least: f32, most: f32| least + (most - least) * random.f32();
    let mut sheet = body(cuboid(vec3(0.002, 2000.0, 4.0 * HALF_WIDTH)), Vec3::ZERO, 1.0);
    sheet.motion = Motion::Static;
    let mut bodies = vec![sheet];
    let foot = vec3(0.3, 0.0, 0.0);
    let mut top = 0.0;
    for _ in 0..between(1.0, 5.0) as u32 {
        let size = vec3(between(0.15, 0.25), between(0.03, 0.12), between(0.15, 0.25));
        bodies.push(body(cuboid(size), foot + Vec3::Y * (top + 0.5 * size.y), 1.0));
        top += size.y;
    }
    let loose = between(2.0, 6.0) as u32;
    for number in 0..loose {
        let size = between(0.02, 0.1);
        let shape = match between(0.0, 6.0) as usize {
            0 => ball(size),
            1 => cuboid(vec3(size, 0.1 * size + 0.005, 0.15)),
            2 => Arc::new(Shape::primitive(Primitive::Cylinder { radius: size, height: 0.1 })),
            kind => concave[kind - 3].clone(),
        };
        let place = match number {
            0 => vec3(0.8, 0.2, between(-0.3, 0.3)),
            _ => foot + vec3(between(-0.05, 0.05), top + 0.3 * number as f32, between(-0.05, 0.05)),
        };
        let mut body = body(shape, place, 1.0);
        body.pose.rotation = Quat::from_scaled_axis(Vec3::from([0; 3].map(|_| between(-2.0, 2.0))));
        if number == 0 {
            body.velocity = (foot + 0.5 * top * Vec3::Y - place).normalize() * 10f32.powf(between(0.0, 2.0));
        }
        bodies.push(body);
    }
    for body in &mut bodies {
        body.density *= 0.1 * 10f32.powf(between(0.0, 4.0)) / body.mass();
        body.friction = between(0.1, 0.9);
        body.bounce = between(0.0, 0.9).powi(2);
    }
    let mut scene = dry(bodies);
    scene.rigid.bin = Some(Bounds { min: vec3(-HALF_WIDTH, 0.0, -HALF_WIDTH), max: Vec3::splat(HALF_WIDTH) });
    scene
}

fn energy(scene: &Scene, frame: &Frame) -> f64 {
    let of_body = |(body, state): (&Body, &flotsam_sim::BodyFrame)| {
        let spin = (state.pose.rotation.inverse() * state.spin).as_dvec3();
        f64::from(body.mass() * (G * state.centre.y + 0.5 * state.velocity.length_squared()))
            + 0.5 * spin.dot(body.inertia() * spin)
    };
    scene.bodies.iter().zip(&frame.bodies).skip(1).map(of_body).sum()
}

fn faults(scene: &Scene) -> Vec<String> {
    let frames = run(scene, 1.2);
    let colliders = Colliders::new(&scene.assembly(), &GO).unwrap();
    let energies: Vec<f64> = frames.iter().map(|frame| energy(scene, frame)).collect();
    let rise = energies.windows(2).map(|pair| (pair[1] - pair[0]) / energies[0]).fold(0.0, f64::max);
    let depth = frames
        .iter()
        .flat_map(|frame| colliders.overlaps(frame))
        .map(|overlap| overlap.depth)
        .fold(0.0, f32::max);
    let is_out = |centre: Vec3| {
        !(0.0..HALF_WIDTH).contains(&centre.x) || centre.y < 0.0 || centre.z.abs() > HALF_WIDTH
    };
    let has_passed = frames.iter().flat_map(|frame| &frame.bodies[1..]).any(|body| is_out(body.centre));
    let checks = [
        (rise > ENERGY_TOLERANCE, format!("its energy rises by {rise}")),
        (depth > DEEPEST_OVERLAP, format!("bodies are {depth} m deep in each other")),
        (has_passed, "a body has passed a wall".into()),
    ];
    checks.into_iter().filter_map(|(fails, fault)| fails.then_some(fault)).collect()
}

#[test]
fn dry_scenes_gain_no_energy_and_let_nothing_through() {
    let bracket = solid_of_boxes(&[
        (Vec3::splat(-0.07), vec3(0.07, -0.05, 0.07)),
        (vec3(-0.06, -0.06, -0.06), vec3(-0.04, 0.07, 0.06)),
    ]);
    let concave = [link(), gear(12), Arc::new(bracket)];
    let check = |seed: u64| {
        let start = std::time::Instant::now();
        let faults = faults(&scene(seed, &concave));
        println!("seed {seed}: {:.1} s {faults:?}", start.elapsed().as_secs_f32());
        (!faults.is_empty()).then_some(seed)
    };
    let failed: Vec<u64> = seeds().into_par_iter().filter_map(check).collect();
    assert!(failed.is_empty(), "seeds {failed:?}");
}
