//! Generated scenes of gas, which must keep their ledger, their speed and their walls. `FLOTSAM_SEEDS=0..200` runs other
//! seeds than the usual few.

use flotsam_sim::geometry::Pose;
use flotsam_sim::liquid::Emitter;
use flotsam_sim::rigid::Motion;
use flotsam_sim::smoke::{Method, Quantity, Side};
use flotsam_sim::{Drive, Scene};
use glam::{Quat, Vec3, vec3};
use rayon::prelude::*;

use crate::generated::seeds;
use crate::rig::*;
use crate::smoke_ledger::{lost, most_above};

const MOST_LOST: f32 = 5e-3;
/// Gas may be this many times as fast as its jet, its paddle and its buoyancy make it. It speeds up in gaps and eddies.
const SPEED_ALLOWANCE: f32 = 4.0;
const SECONDS: f32 = 1.2;

struct Case {
    scene: Scene,
    /// The body that seals off the top of the tank.
    sheet: Option<usize>,
    /// The body that is turned, and its rad/s.
    paddle: Option<(usize, f32)>,
    /// In m/s.
    speed_scale: f32,
}

/// A tank of 20 cm to 20 m with a puff and an inflow. It may have a tilted sheet, a paddle and loose bodies.
fn case(seed: u64) -> Case {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut between = |least: f32, most: f32| least + (most - least) * random.f32();
    let height = 0.2 * 100f32.powf(between(0.0, 1.0));
    let is_flat = between(0.0, 1.0) < 0.4;
    let cell = height / if is_flat { 48.0 } else { 24.0 };
    let size =
        vec3(between(0.7, 1.2) * height, height, if is_flat { cell } else { between(0.6, 0.9) * height });
    let methods = [Method::Reflection, Method::Reflection, Method::MacCormack, Method::Leapfrog { steps: 5 }];
    let mut scene = air(size, cell, methods[between(0.0, 4.0) as usize]);
    let has_sheet = between(0.0, 1.0) < 0.5;
    let settings = gas(&mut scene);
    for side in settings.sides[..if is_flat { 2 } else { 3 }].as_flattened_mut() {
        *side = if between(0.0, 1.0) < 0.3 { Side::Open } else { Side::Slip };
    }
    let heat = between(-50.0, 400.0);
    settings.materials[0].heat = heat;
    settings.fading = between(-1.0, 1.0).max(0.0);
    settings.viscosity = between(-2e-3, 2e-3).max(0.0) * height;
    let can_blow = settings.sides[0].contains(&Side::Open) && between(0.0, 1.0) < 0.7;
    let jet = if can_blow { height * vec3(between(-3.0, 3.0), between(-1.0, 3.0), 0.0) } else { Vec3::ZERO };
    let mut low_place = || Pose::at(size * vec3(between(0.0, 1.0), between(0.0, 0.25), 0.5));
    settings.fills.push(Emitter::new(ball(0.15 * height), low_place(), Vec3::ZERO));
    settings.inflows.push(Emitter::new(ball(0.08 * height), low_place(), jet));

    let mut add = |shape, place: Vec3, rotation, motion, density| {
        let mut added = body(shape, place * size, density);
        (added.pose.rotation, added.motion) = (rotation, motion);
        scene.bodies.push(added);
        scene.bodies.len() - 1
    };
    let tilt = Quat::from_scaled_axis(vec3(
        if is_flat { 0.0 } else { between(-0.15, 0.15) },
        0.0,
        between(-0.25, 0.25),
    ));
    let sheet = has_sheet.then(|| {
        add(cuboid(height * vec3(4.0, 0.001, 4.0)), vec3(0.5, 0.75, 0.5), tilt, Motion::Static, 1.0)
    });
    let blade = cuboid(height * vec3(0.4, 0.1 * between(0.1, 1.0).powi(2), 0.3));
    let rate = between(-8.0, 8.0);
    let paddle = (rate.abs() > 3.0)
        .then(|| (add(blade, vec3(0.5, 0.35, 0.5), Quat::IDENTITY, Motion::Keyframed, 1.0), rate));
    for number in 0..if paddle.is_none() { between(0.0, 3.0) as u8 } else { 0 } {
        let place = vec3(0.3 + 0.4 * f32::from(number), 0.45, 0.5);
        add(ball(between(0.02, 0.1) * height), place, Quat::IDENTITY, Motion::Dynamic, between(2.0, 50.0));
    }
    let falling = (2.0 * G * height * (0.0034 * heat.abs()).max(f32::from(!scene.bodies.is_empty()))).sqrt();
    Case {
        scene,
        sheet,
        paddle,
        speed_scale: jet.length() + falling + paddle.map_or(0.0, |_| 0.2 * height * rate.abs()),
    }
}

fn faults(Case { scene, sheet, paddle, speed_scale }: &Case) -> Vec<String> {
    let steer = |time: f32, drive: &mut Drive| {
        paddle
            .iter()
            .for_each(|&(body, rate)| drive.poses[body].rotation = Quat::from_rotation_z(rate * time));
    };
    let frames = steered(scene, SECONDS, steer);
    let worst =
        |measure: &dyn Fn(&_) -> f32| frames.iter().map(|frame| measure(smoke_of(frame))).fold(0.0, f32::max);
    let lost = worst(&|smoke| lost(smoke, Quantity::Smoke).abs().max(lost(smoke, Quantity::Heat).abs()));
    let speed = worst(&|smoke| smoke.range(Quantity::Speed)[1] / speed_scale);
    let deficit = worst(&|smoke| -smoke.range(Quantity::Smoke)[0]);
    let leak = sheet.map_or(0.0, |sheet| worst(&|smoke| most_above(smoke, scene.bodies[sheet].pose)));
    let checks = [
        (lost > MOST_LOST, format!("the ledger is out by {lost}")),
        (speed > SPEED_ALLOWANCE, format!("the gas is {speed} times as fast as its causes")),
        (deficit > 1e-3, format!("smoke is {deficit} below zero")),
        (leak > 0.0, format!("smoke of {leak} has passed the sheet")),
    ];
    checks.into_iter().filter_map(|(fails, fault)| fails.then_some(fault)).collect()
}

#[test]
fn gas_scenes_keep_their_ledger_speed_and_walls() {
    let check = |seed: u64| {
        let faults = faults(&case(seed));
        (!faults.is_empty()).then(|| format!("seed {seed}: {faults:?}"))
    };
    let failed: Vec<String> = seeds().into_par_iter().filter_map(check).collect();
    assert!(failed.is_empty(), "{}", failed.join("\n"));
}
