//! Walls that are thinner than a cell, or fast.

use std::sync::Arc;

use flotsam_sim::geometry::{Mesh, Pose, Primitive, Shape};
use flotsam_sim::liquid::Emitter;
use flotsam_sim::rigid::Motion;
use glam::{Quat, Vec3, vec3};

use crate::rig::*;

/// A closed box with walls of `thickness`, as a solid mesh.
fn hollow(side: f32, thickness: f32) -> Arc<Shape> {
    let outer = Vec3::splat(0.5 * side + thickness);
    let inner = Vec3::splat(0.5 * side);
    Arc::new(solid_of_boxes(&[(-outer, outer), (inner, -inner)]))
}

#[test]
fn a_sealed_shaker_at_ten_cells_a_frame_loses_nothing() {
    let shell = Arc::new(Shape::shell(Mesh::clone(cuboid(Vec3::splat(0.3)).mesh()), 1e-7));
    for shape in [shell, hollow(0.3, 1e-4), hollow(0.3, 0.02), hollow(0.3, 0.04)] {
        let mut scene = pool(Vec3::splat(1.6), Vec3::ZERO, 0.025);
        liquid(&mut scene).fills.push(block(Vec3::splat(0.65), vec3(0.95, 0.8, 0.95)));
        scene.bodies.push(body(shape, Vec3::splat(0.8), 1.0));
        scene.bodies[0].motion = Motion::Keyframed;
        let frames = steered(&scene, 0.4, |time, drive| {
            drive.poses[0].position += 0.3 * (21.0 * time).sin() * vec3(0.6, 0.8, 0.0);
            drive.poses[0].rotation = Quat::from_scaled_axis(vec3(1.0, 2.0, 3.0) * time);
        });
        for frame in frames.iter().step_by(5) {
            let inward = frame.bodies[0].pose.inverse();
            assert_eq!(
                water(frame).positions().filter(|&at| inward.apply(at).abs().max_element() > 0.155).count(),
                0
            );
            assert_near("volume", volume(&scene, frame) / volume(&scene, &frames[0]), 1.0, 0.04);
        }
    }
}

#[test]
fn a_thin_hull_stays_dry_and_floats_at_its_true_draft() {
    let mut scene = pool(vec3(1.2, 0.8, 1.2), vec3(1.2, 0.4, 1.2), 0.04);
    liquid(&mut scene).fills[0].is_connected = true;
    let hull = Arc::new(cup(0.5).scaled(vec3(1.0, 0.6, 1.0)));
    scene.bodies.push(body(hull.clone(), vec3(0.6, 0.3, 0.6), 25.0 / hull.mass().volume as f32));
    let frames = film(&scene, DOWN, 0.04, 125);
    let height = mean(frames[50..].iter().map(|frame| frame.bodies[0].pose.position.y));
    assert_near("keel", height, 0.3, 0.012);
    let water = water(last(&frames));
    let inward = last(&frames).bodies[0].pose.inverse();
    let is_inside = |at: Vec3| at.y > 0.0 && at.x.abs().max(at.z.abs()) < 0.25;
    assert_eq!(water.positions().filter(|&at| is_inside(inward.apply(at))).count(), 0);
}

#[test]
fn a_thin_plate_sinks_or_rises_by_its_own_density() {
    for (density, rises) in [(400.0, true), (2000.0, false)] {
        let mut scene = pool(Vec3::ONE, vec3(1.0, 0.8, 1.0), 0.04);
        scene.bodies.push(body(cuboid(vec3(0.4, 0.005, 0.4)), vec3(0.5, 0.4, 0.5), density));
        let frames = film(&scene, DOWN, 0.04, 50);

        let rise = frames[50].bodies[0].centre.y - 0.4;

        assert!(rise.abs() > 0.05 && (rise > 0.0) == rises, "{rise} at {density}");
    }
}

#[test]
fn water_keeps_its_volume_through_a_sieve() {
    let mut scene = pool(vec3(0.6, 1.0, 0.6), Vec3::ZERO, 0.02);
    liquid(&mut scene).fills.push(Emitter::new(
        cuboid(vec3(0.6, 0.2, 0.6)),
        Pose::at(vec3(0.3, 0.75, 0.3)),
        Vec3::ZERO,
    ));
    for at in (0..=6).map(|bar| 0.1 * bar as f32) {
        scene.bodies.push(body(cuboid(vec3(0.04, 0.002, 0.7)), vec3(at, 0.6, 0.3), 1.0));
        scene.bodies.push(body(cuboid(vec3(0.7, 0.002, 0.04)), vec3(0.3, 0.6, at), 1.0));
    }
    scene.bodies.iter_mut().for_each(|bar| bar.motion = Motion::Static);
    let frames = run(&scene, 3.0);
    assert!(water(last(&frames)).centre().unwrap().y < 0.13);
    for frame in frames.iter().step_by(5) {
        assert_near("volume", volume(&scene, frame), 0.072, 0.02 * 0.072);
    }
}

#[test]
fn water_stays_still_round_a_cup_that_stands_on_the_floor_or_on_a_slab() {
    let round = Shape::primitive(Primitive::Cylinder { radius: 0.06, height: 0.15 });
    let mut wall = Mesh::clone(round.mesh());
    wall.triangles.retain(|corners| corners.iter().any(|&at| round.mesh().positions[at as usize].y < 0.0));
    let cup = Arc::new(Shape::shell(wall, 0.001));
    for base in [0.0, 0.05] {
        let mut scene = pool(vec3(0.3, 0.5, 0.3), vec3(0.3, 0.3, 0.3), 0.015);
        scene.bodies.push(body(cup.clone(), vec3(0.15, base + 0.0755, 0.15), 20_000.0));
        scene.bodies.push(body(
            cuboid(vec3(0.5, 0.1, 0.5)),
            vec3(0.15, if base > 0.0 { 0.0 } else { -1.0 }, 0.15),
            1.0,
        ));
        scene.bodies[1].motion = Motion::Static;
        assert_near("speed", water(last(&run(&scene, 2.0))).top_speed(), 0.0, 0.1);
    }
}
