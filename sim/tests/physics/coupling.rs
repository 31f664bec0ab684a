use std::sync::Arc;

use flotsam_sim::geometry::{Primitive, Shape};
use flotsam_sim::liquid::Transfer;
use flotsam_sim::rigid::Motion;
use flotsam_sim::{Coupling, Drive, Scene, World};
use glam::{Quat, Vec3, vec3};

use crate::rig::*;

fn first_acceleration(scene: Scene) -> f32 {
    let drives = [Drive::still(&scene)];
    let mut world = World::new(scene, &GO).unwrap();
    world.advance(0.005, &drives, &GO).unwrap();
    // In liquid, velocities belong to the middle of the step.
    world.frame().unwrap().bodies[0].velocity.y / 0.0025
}

#[test]
fn a_submerged_body_starts_to_move_with_its_added_mass() {
    for ratio in [0.01, 0.5, 3.0] {
        let mut scene = pool(vec3(1.6, 2.0, 1.6), Vec3::splat(1.6), 0.025);
        scene.bodies.push(body(ball(0.15), Vec3::splat(0.8), 1000.0 * ratio));
        let expected = G * (1.0 - ratio) / (ratio + 0.5);
        assert_near("sphere", first_acceleration(scene), expected, 0.06 * expected.abs());

        let mut scene = pool(vec3(4.0, 5.0, 0.02), vec3(4.0, 4.0, 0.02), 0.02);
        let disc = Arc::new(Shape::primitive(Primitive::Cylinder { radius: 0.2, height: 0.5 }));
        scene.bodies.push(body(disc, vec3(2.0, 2.0, 0.01), 1000.0 * ratio));
        scene.bodies[0].pose.rotation = Quat::from_rotation_x(90f32.to_radians());
        let expected = G * (1.0 - ratio) / (ratio + 1.0);
        assert_near("disc", first_acceleration(scene), expected, 0.06 * expected.abs());
    }
}

#[test]
fn a_neutral_body_hangs_still_even_when_it_is_a_few_cells_wide() {
    for shape in [ball(0.1), cuboid(vec3(0.23, 0.17, 0.31))] {
        let mut scene = pool(Vec3::ONE, vec3(1.0, 0.8, 1.0), 0.04);
        scene.bodies.push(body(shape, vec3(0.5, 0.41, 0.5), 1000.0));
        assert_near("acceleration", first_acceleration(scene.clone()), 0.0, 0.015 * G);
        assert_near("height", run(&scene, 1.0)[25].bodies[0].centre.y, 0.41, 0.04);
    }
}

#[test]
fn a_raft_floats_at_the_draft_of_archimedes() {
    for (density, cell) in [(30.0, 0.05), (500.0, 0.05), (850.0, 0.047)] {
        let mut scene = pool(Vec3::ONE, vec3(1.0, 0.4, 1.0), cell);
        scene.bodies.push(body(cuboid(vec3(0.5, 0.2, 0.5)), vec3(0.5, 0.51, 0.5), density));
        let frames = run(&scene, 6.0);
        let draft = 0.2 * density / 1000.0;
        let height = mean(frames[100..].iter().map(|frame| frame.bodies[0].centre.y));
        assert_near("height", height, 0.4 + 0.25 * draft - draft + 0.1, 0.25 * cell);
    }
}

#[test]
fn a_heavy_body_sinks_and_rests_and_a_light_one_leaves_the_floor() {
    let height = |density: f32, start: f32| {
        let mut scene = pool(Vec3::ONE, vec3(1.0, 0.5, 1.0), 0.04);
        scene.bodies.push(body(cuboid(vec3(0.4, 0.2, 0.4)), vec3(0.5, start, 0.5), density));
        run(&scene, 3.0).pop().unwrap().bodies[0]
    };
    let sunk = height(1500.0, 0.6);
    assert_near("sunk", sunk.centre.y, 0.1, 0.002);
    assert_near("sinking speed", sunk.velocity.y, 0.0, 0.01);
    assert!(height(500.0, 0.1).centre.y > 0.4);
}

#[test]
fn a_body_and_weightless_liquid_keep_their_total_momentum() {
    let mut scene = pool(vec3(3.0, 2.0, 2.0), Vec3::ZERO, 0.04);
    let liquid = liquid(&mut scene);
    liquid.fills.push(block(vec3(1.0, 0.6, 0.6), vec3(1.8, 1.4, 1.4)));
    liquid.transfer = Transfer::Apic;
    scene.bodies.push(body(ball(0.2), vec3(0.7, 1.0, 1.0), 2000.0));
    scene.bodies[0].velocity = Vec3::X;
    let last = steered(&scene, 0.6, |_, drive| drive.gravity = Vec3::ZERO).pop().unwrap();
    let mass = scene.bodies[0].mass();
    let speed = last.bodies[0].velocity.x;
    assert!(speed < 0.92, "the liquid must slow it: {speed}");
    let carried = 512.0 * mean(water(&last).velocities().map(|velocity| velocity.x));
    assert_near("momentum", (mass * speed + carried) / mass, 1.0, 0.06);
}

#[test]
fn a_keyframed_paddle_pushes_the_water_ahead_of_it() {
    let mut scene = pool(vec3(1.0, 0.8, 0.3), Vec3::ZERO, 0.025);
    liquid(&mut scene).fills.push(block(vec3(0.2, 0.0, 0.0), vec3(1.0, 0.2, 0.3)));
    scene.bodies.push(body(cuboid(vec3(0.1, 2.0, 1.0)), vec3(0.15, 0.4, 0.15), 1.0));
    scene.bodies[0].motion = Motion::Keyframed;
    let frames = steered(&scene, 3.0, |time, drive| drive.poses[0].position.x = 0.15 + 0.2 * time.min(2.0));
    let last = &frames[75];
    assert_eq!(water(last).positions().filter(|position| position.x < 0.59).count(), 0);
    assert_near("centre", water(last).centre().unwrap().y, 0.2, 0.008);
}

#[test]
fn a_body_that_liquid_may_not_move_falls_through_it() {
    let fall = |coupling| {
        let mut scene = pool(vec3(1.0, 1.5, 1.0), Vec3::ONE, 0.05);
        scene.bodies.push(body(ball(0.15), vec3(0.5, 1.2, 0.5), 100.0));
        scene.link_mut(FLUID, 0).direction = coupling;
        let last = run(&scene, 0.4).pop().unwrap();
        (last.bodies[0].velocity.y, water(&last).top_speed())
    };
    let pushing = fall(Coupling::BodyMovesFluid);
    let off = fall(Coupling::Off);
    assert_near("pushing", pushing.0, -0.4 * G, 0.01);
    assert_near("off", off.0, -0.4 * G, 0.01);
    assert!(pushing.1 > 1.0 && off.1 < 0.1, "{pushing:?} {off:?}");
}

#[test]
fn a_foam_raft_carries_many_times_its_own_mass() {
    let mut scene = pool(Vec3::ONE, vec3(1.0, 0.4, 1.0), 0.04);
    scene.bodies.push(body(cuboid(vec3(0.6, 0.16, 0.6)), vec3(0.5, 0.48, 0.5), 40.0));
    scene.bodies.push(body(cuboid(vec3(0.3, 0.08, 0.3)), vec3(0.5, 0.6, 0.5), 3000.0));
    let frames = run(&scene, 6.0);
    let draft = (scene.bodies[0].mass() + scene.bodies[1].mass()) / 360.0;
    let heights: Vec<f32> = frames.iter().map(|frame| frame.bodies[0].centre.y).collect();
    let swing = |part: &[f32]| {
        part.iter().fold(0.0, |a: f32, &b| a.max(b)) - part.iter().fold(1.0, |a: f32, &b| a.min(b))
    };
    assert_near("height", mean(heights[75..].iter().copied()), 0.48 - 0.64 * draft, 0.006);
    assert!(swing(&heights[110..]) < 0.7 * swing(&heights[..40]), "the bobbing must die down");
}

#[test]
fn a_light_body_leaves_a_sunken_slab_too() {
    for motion in [Motion::Static, Motion::Dynamic] {
        let mut scene = pool(Vec3::ONE, vec3(1.0, 0.5, 1.0), 0.05);
        scene.bodies.push(body(cuboid(vec3(0.3, 0.1, 0.3)), vec3(0.5, 0.15, 0.5), 300.0));
        scene.bodies.push(body(cuboid(vec3(0.7, 0.1, 0.7)), vec3(0.5, 0.05, 0.5), 7800.0));
        scene.bodies[1].motion = motion;
        assert!(run(&scene, 3.0)[75].bodies[0].centre.y > 0.4, "{motion:?}");
    }
}

#[test]
fn foam_rests_on_still_water() {
    let mut scene = pool(Vec3::ONE, vec3(1.0, 0.4, 1.0), 0.05);
    scene.bodies.push(body(cuboid(vec3(0.4, 0.2, 0.4)), vec3(0.5, 0.5, 0.5), 10.0));
    let frames = run(&scene, 12.0);
    assert_near(
        "speed",
        frames[200..].iter().map(|frame| frame.bodies[0].velocity.length()).fold(0.0, f32::max),
        0.0,
        0.03,
    );
}
