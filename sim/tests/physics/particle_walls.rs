//! Particles meet thin walls where they are, and feel nothing through them.

use flotsam_sim::geometry::Pose;
use flotsam_sim::liquid::Emitter;
use flotsam_sim::particles::Method;
use flotsam_sim::rigid::{Body, Motion};
use flotsam_sim::{Frame, Scene};
use glam::{Quat, Vec3, vec3};

use crate::rig::*;

const BOTH: [Method; 2] = [Method::Sph, MPH];
const SPACING: f32 = 0.02;

/// A tank that a plate of a tenth of a spacing parts at `x` = 0.2, with these depths on its two sides.
fn parted(method: Method, depths: [f32; 2]) -> Scene {
    let mut scene = particle_pool(vec3(0.4, 0.5, 0.2), vec3(0.2, depths[0], 0.2), SPACING, method);
    particles(&mut scene).fills.push(block(vec3(0.2, 0.0, 0.0), vec3(0.4, depths[1], 0.2)));
    let plate = body(cuboid(vec3(0.002, 1.0, 0.6)), vec3(0.2, 0.2, 0.1), 1000.0);
    scene.bodies.push(Body { motion: Motion::Static, ..plate });
    scene
}

fn on_left(frame: &Frame) -> Vec<Vec3> {
    water(frame).positions().filter(|point| point.x < 0.2).collect()
}

#[test]
fn a_thin_plate_keeps_two_levels_apart_and_takes_no_room() {
    each(BOTH, |method| {
        let frames = run(&parted(method, [0.3, 0.1]), 1.2);
        let left = on_left(last(&frames));
        assert_eq!(left.len(), on_left(&frames[0]).len());
        assert_near("its volume", left.len() as f32 * SPACING.powi(3), 0.199 * 0.3 * 0.2, 1.2e-4);
        assert_near("its centre", mean(left.iter().map(|point| point.x)), 0.0995, 0.001);
        assert_near("its depth", 2.0 * mean(left.iter().map(|point| point.y)), 0.3, 0.006);
        let load = mean(frames[15..].iter().map(|frame| frame.bodies[0].fluid_force.x));
        assert_near("the load", load / (500.0 * G * 0.2 * (0.3 * 0.3 - 0.1 * 0.1)), 1.0, 0.03);
    });
}

#[test]
fn syrup_that_swirls_on_one_side_of_a_plate_does_not_stir_the_other() {
    each(BOTH, |method| {
        let mut scene = parted(method, [0.2; 2]);
        particles(&mut scene).materials[0].viscosity = 2.0;
        particles(&mut scene).wall_slip = f32::INFINITY;
        particles(&mut scene).fills[0].spin = 8.0 * Vec3::X;
        let end = film(&scene, Vec3::ZERO, 0.04, 2).pop().unwrap();
        let swirl = |is_left: bool| {
            let all = water(&end).positions().zip(water(&end).velocities());
            let own = all.filter(|(point, _)| (point.x < 0.2) == is_left);
            mean(own.map(|(point, velocity)| (point - Vec3::splat(0.1)).cross(velocity).x))
        };
        assert!(swirl(false).abs() < 0.002 * swirl(true), "{} and {}", swirl(false), swirl(true));
    });
}

#[test]
fn a_cup_at_any_angle_holds_its_true_volume_and_keeps_it_when_shaken() {
    each([0.0, 0.3, 0.7], |angle| {
        let side = 0.17;
        let inner = side * 59.0 / 60.0;
        let rotation = Quat::from_rotation_y(angle);
        let mut scene = particle_pool(vec3(0.6, 0.5, 0.4), Vec3::ZERO, SPACING, Method::Sph);
        let pose = Pose { position: vec3(0.205, 0.1, 0.2), rotation };
        scene.bodies.push(Body { motion: Motion::Keyframed, pose, ..body(cup(side), Vec3::ZERO, 1000.0) });
        let middle = pose.after(Pose::at((0.03 + side / 120.0) * Vec3::Y));
        particles(&mut scene).fills.push(Emitter::new(cuboid(vec3(inner, 0.06, inner)), middle, Vec3::ZERO));
        let frames = steered(&scene, 1.2, |time, drive| {
            drive.poses[0].position.x += 0.004 * (1.0 - (30.0 * time).cos())
        });
        let count = water(&frames[0]).count();
        assert_near("its volume", count as f32 * SPACING.powi(3) / (inner * inner * 0.06), 1.0, 0.06);
        let inward = last(&frames).bodies[0].pose.inverse();
        let is_inside = |point: &Vec3| point.y > 0.0 && point.with_y(0.0).abs().max_element() < 0.5 * side;
        let held: Vec<Vec3> =
            water(last(&frames)).positions().map(|point| inward.apply(point)).filter(is_inside).collect();
        assert_eq!(held.len(), count);
        assert_near("its depth", 2.0 * mean(held.iter().map(|point| point.y - side / 120.0)), 0.06, 0.006);
    });
}

#[test]
fn a_cube_rests_on_the_true_floor_of_a_cup_and_feels_its_buoyancy_there() {
    each(BOTH, |method| {
        let mut scene = particle_pool(Vec3::splat(0.4), Vec3::ZERO, 0.018, method);
        scene.bodies.push(Body { motion: Motion::Static, ..body(cup(0.16), vec3(0.2, 0.05, 0.2), 1000.0) });
        scene.bodies.push(body(cuboid(Vec3::splat(0.05)), vec3(0.2, 0.09, 0.2), 7800.0));
        particles(&mut scene).fills.push(block(vec3(0.122, 0.052, 0.122), vec3(0.278, 0.17, 0.278)));
        let cube = last(&run(&scene, 1.0)).bodies[1];
        assert_near("height", cube.centre.y, 0.075 + 0.16 / 120.0, 0.0005);
        assert_near("lift", cube.fluid_force.y / (0.125 * G), 1.0, 0.08);
    });
}

#[test]
fn a_thin_boat_in_a_flat_tank_floats_at_its_draft() {
    let mut scene = particle_pool(vec3(0.6, 0.5, 0.01), vec3(0.6, 0.2, 0.01), 0.01, Method::Sph);
    let density = 1000.0 * 0.15 * 0.15 * 0.03 / cup(0.15).mass().volume as f32;
    scene
        .bodies
        .push(Body { centre_offset: -0.04 * Vec3::Y, ..body(cup(0.15), vec3(0.3, 0.202, 0.005), density) });
    assert_near(
        "keel",
        mean(run(&scene, 4.0)[25..].iter().map(|frame| frame.bodies[0].pose.position.y)),
        0.178,
        0.004,
    );
}
