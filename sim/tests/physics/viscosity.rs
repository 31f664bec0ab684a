//! Viscosity and surface tension.

use std::f32::consts::{PI, TAU};
use std::sync::Arc;

use flotsam_sim::geometry::{Pose, Primitive, Shape};
use flotsam_sim::liquid::{Emitter, Material, Transfer};
use flotsam_sim::rigid::Motion;
use flotsam_sim::{Frame, Scene};
use glam::{Quat, Vec3, vec3};

use crate::rig::*;

const DEPTH: f32 = 0.02;

/// A flat layer on the tank's floor, or on a slab.
fn layer(viscosity: f32, base: f32) -> Scene {
    let mut scene = pool(vec3(1.2, 0.06, 0.002), vec3(1.2, base + DEPTH, 0.002), 0.002);
    liquid(&mut scene).materials[0].viscosity = viscosity;
    if base > 0.0 {
        scene.bodies.push(body(cuboid(vec3(2.0, 0.1, 0.1)), vec3(0.6, base - 0.05, 0.0), 1.0));
        scene.bodies[0].motion = Motion::Static;
    }
    scene
}

/// Of the middle of that on a slope of 20°, over the mean speed of Nusselt's film at this viscosity.
fn film_speed(scene: &Scene, viscosity: f32) -> f32 {
    let (sin, cos) = 20f32.to_radians().sin_cos();
    let frames = film(scene, G * vec3(sin, -cos, 0.0), 0.02, 8);
    let flow = water(last(&frames)).flow(vec3(0.6, 0.0, 0.0), Vec3::X, 1.0) as f32;
    flow / (0.002 * DEPTH) / (1000.0 * G * sin * DEPTH * DEPTH / (3.0 * viscosity))
}

#[test]
fn a_film_runs_down_a_slope_at_nusselts_speed() {
    for (viscosity, base) in [(4.0, 0.0), (4.0, 0.0106), (100.0, 0.0114)] {
        assert_near("speed", film_speed(&layer(viscosity, base), viscosity), 1.0, 0.15);
    }
}

#[test]
fn a_slip_length_adds_naviers_share() {
    for base in [0.0, 0.01] {
        let mut scene = layer(20.0, base);
        liquid(&mut scene).wall_slip = 0.01;
        assert_near("speed", film_speed(&scene, 20.0), 1.0 + 3.0 * 0.01 / DEPTH, 0.15);
    }
}

#[test]
fn viscosity_follows_the_emitter_and_the_age() {
    let mut scene = layer(0.001, 0.0);
    let material = Material { viscosity: 10.0, ..Material::default() };
    liquid(&mut scene).materials.push(material);
    liquid(&mut scene).fills[0].source = 1;
    assert_near("by emitter", film_speed(&scene, 10.0), 1.0, 0.1);
    liquid(&mut scene).materials[1].setting = Some((50.0, 0.1));
    assert_near("by age", film_speed(&scene, 50.0), 1.0, 0.1);
    assert!(water(&run(&scene, 0.04)[1]).sources().iter().all(|&source| source == 1));
}

fn disc(radius: f32) -> Arc<Shape> {
    Arc::new(Shape::primitive(Primitive::Cylinder { radius, height: 0.1 }))
}

#[test]
fn a_turning_cylinder_feels_couettes_torque() {
    let inner = 0.1f32;
    let outer = 0.2f32;
    let viscosity = 50.0;
    let mut scene = pool(vec3(0.5, 0.5, 0.1), vec3(0.5, 0.5, 0.1), 0.008);
    liquid(&mut scene).flat = true;
    liquid(&mut scene).materials[0].viscosity = viscosity;
    let middle = Pose { position: vec3(0.25, 0.25, 0.05), rotation: Quat::from_rotation_x(0.5 * PI) };
    scene.bodies.push(body(disc(inner), middle.position, 1.0));
    scene.bodies[0].pose = middle;
    scene.bodies[0].motion = Motion::Keyframed;
    for side in 0..32 {
        let rotation = Quat::from_rotation_z(TAU * side as f32 / 32.0);
        let mut wall =
            body(cuboid(Vec3::splat(0.2)), middle.position + rotation * Vec3::X * (outer + 0.1), 1.0);
        wall.pose.rotation = rotation;
        wall.motion = Motion::Static;
        scene.bodies.push(wall);
    }
    let frames = steered(&scene, 0.4, |time, drive| {
        drive.gravity = Vec3::ZERO;
        drive.poses[0].rotation = Quat::from_rotation_z(time) * middle.rotation;
    });
    let expected = 0.1 * 4.0 * PI * viscosity * (inner * outer).powi(2) / (outer * outer - inner * inner);
    assert_near("torque", -last(&frames).bodies[0].fluid_torque.z, expected, 0.05 * expected);
}

#[test]
fn a_viscous_blob_spins_undamped() {
    let mut scene = pool(vec3(1.0, 1.0, 0.0125), Vec3::ZERO, 0.0125);
    liquid(&mut scene).fills = [(0.3, -0.1), (0.5, 0.1)]
        .map(|(x, speed)| {
            let mut half = block(vec3(x, 0.3, 0.0), vec3(x + 0.2, 0.7, 0.0125));
            half.velocity.y = speed;
            half
        })
        .into();
    liquid(&mut scene).transfer = Transfer::Apic;
    liquid(&mut scene).materials[0].viscosity = 500.0;
    let momentum = |frame: &Frame| {
        let centre = water(frame).centre().unwrap();
        let water = water(frame);
        mean(water.positions().zip(water.velocities()).map(|(at, velocity)| (at - centre).cross(velocity).z))
    };
    let frames = film(&scene, Vec3::ZERO, 0.04, 50);
    assert_near("momentum", momentum(&frames[50]) / momentum(&frames[5]), 1.0, 0.05);
    let rigid = momentum(&frames[50]) / (0.16 / 6.0) * 0.2 * 2f32.sqrt();
    assert_near("top speed", water(&frames[50]).top_speed(), rigid, 0.15 * rigid);
}

#[test]
fn a_drop_oscillates_at_rayleighs_frequency() {
    let radius = 0.004;
    let tension = 0.072;
    let mut scene = pool(Vec3::splat(0.016), Vec3::ZERO, 0.0005);
    let drop = Shape::from_mesh(flotsam_sim::geometry::Mesh::clone(ball(radius).mesh()), true, &GO).unwrap();
    let drop = Arc::new(drop.scaled(vec3(1.15, 1.15f32.sqrt().recip(), 1.15f32.sqrt().recip())));
    liquid(&mut scene).fills.push(Emitter::new(drop, Pose::at(Vec3::splat(0.008)), Vec3::ZERO));
    liquid(&mut scene).surface_tension = tension;
    let period = TAU * (1000.0 * radius.powi(3) / (8.0 * tension)).sqrt();
    let frames = film(&scene, Vec3::ZERO, f64::from(period / 40.0), 90);
    let stretch =
        |frame: &Frame| water(frame).spread(Vec3::X).unwrap() - water(frame).spread(Vec3::Y).unwrap();
    let stretches: Vec<f32> = frames.iter().map(stretch).collect();
    let crossing = |(at, pair): (usize, &[f32])| {
        (pair[0] * pair[1] < 0.0).then(|| at as f32 + pair[0] / (pair[0] - pair[1]))
    };
    let crossings: Vec<f32> = stretches.windows(2).enumerate().filter_map(crossing).collect();

    assert_near("period", (crossings[2] - crossings[0]) / 40.0, 1.0, 0.1);
}
