//! Bodies that change shape.

use std::f32::consts::PI;
use std::sync::Arc;

use flotsam_sim::geometry::{Mesh, Morph, Morphing, Pose, Shape};
use flotsam_sim::liquid::Transfer;
use flotsam_sim::rigid::{Body, Motion};
use flotsam_sim::smoke::{self, Quantity, Side};
use flotsam_sim::{Drive, Frame, Scene, World, particles};
use glam::{Vec3, vec3};

use crate::rig::*;

const FRAME: f32 = 0.04;

/// Runs `scene` with one more body, whose vertices `warp` moves over time. With `is_matched`, the solver is told which
/// goes where.
fn warped(
    mut scene: Scene,
    shape: &Shape,
    is_matched: bool,
    frames: u32,
    warp: impl Fn(Vec3, f32) -> Vec3,
) -> Vec<Frame> {
    keep_to_this_thread();
    let at = |frame: u32| {
        let positions = shape.mesh().positions.iter().map(|&point| warp(point, FRAME * frame as f32));
        Arc::new(shape.remeshed(Mesh::new(positions.collect(), shape.mesh().triangles.clone())))
    };
    let mut deforming = Body::new(at(0), Pose::IDENTITY);
    let body = scene.bodies.len();
    deforming.motion = Motion::Keyframed;
    deforming.deforms = true;
    scene.bodies.push(deforming);
    let mut world = World::new(scene.clone(), &GO).unwrap();
    let mut film = vec![world.frame().unwrap()];
    for ends in (0..frames).map(|frame| [at(frame), at(frame + 1)]) {
        let shifts =
            ends[1].mesh().positions.iter().zip(&ends[0].mesh().positions).map(|(to, from)| to - from);
        let shifts = is_matched.then(|| shifts.collect());
        let morph = Arc::new(Morph::new(ends, shifts, FRAME));
        let drives = [0.0, 1.0].map(|along| {
            let mut drive = Drive::still(&scene);
            drive.morphs.push(Morphing { body, morph: morph.clone(), along });
            drive
        });
        world.advance(FRAME.into(), &drives, &GO).unwrap();
        film.push(world.frame().unwrap());
    }
    film
}

#[test]
fn a_wall_that_moves_by_deforming_pushes_every_liquid_as_a_rigid_one_does() {
    let tank = vec3(1.0, 0.4, 0.1);
    let filled = vec3(0.7, 0.2, 0.1);
    let size = vec3(0.1, 0.6, 0.2);
    let place = |time: f32| vec3(0.75 - 0.6 * time, 0.2, 0.05);
    each(["flip", "honey", "level set", "sph", "mph"], |kind| {
        let mut scene = match kind {
            "sph" => particle_pool(tank, filled, 0.025, particles::Method::Sph),
            "mph" => particle_pool(tank, filled, 0.025, MPH),
            _ => pool(tank, filled, 0.025),
        };
        match kind {
            "honey" => liquid(&mut scene).materials[0].viscosity = 20.0,
            "level set" => liquid(&mut scene).transfer = Transfer::LevelSet,
            _ => {}
        }
        let deformed = warped(scene.clone(), &cuboid(size), true, 6, |point, time| point + place(time));
        let mut wall = Body::new(cuboid(size), Pose::at(place(0.0)));
        wall.motion = Motion::Keyframed;
        scene.bodies.push(wall);
        let rigid = steered(&scene, 0.24, |time, drive| drive.poses[0] = Pose::at(place(time)));
        let flow = |frame: &Frame| mean(water(frame).velocities().map(|velocity| velocity.x));
        let centre = |frame: &Frame| mean(water(frame).positions().map(|point| point.x));
        assert_near("the flow", flow(&deformed[4]), flow(&rigid[4]), 0.03);
        assert_near("the centre", centre(last(&deformed)), centre(last(&rigid)), 0.005);
        let through = water(last(&deformed)).positions().filter(|point| point.x > place(0.24).x).count();
        assert!(flow(&rigid[4]) < -0.15, "the wall moves no water");
        assert_eq!(through, 0, "particles got through");
    });
}

#[test]
fn a_ball_that_swells_under_water_lifts_it_at_the_rate_of_its_volume() {
    for is_matched in [true, false] {
        let radius = |time: f32| 0.08 + 0.15 * time;
        let middle = vec3(0.25, 0.2, 0.25);
        let scene = pool(vec3(0.5, 0.8, 0.5), vec3(0.5, 0.5, 0.5), 0.02);
        let film = warped(scene, &ball(1.0), is_matched, 5, |point, time| middle + point * radius(time));
        let above = water(last(&film))
            .positions()
            .zip(water(last(&film)).velocities())
            .filter(|(point, _)| point.y > 0.4);
        let expected = 4.0 * PI * radius(0.19).powi(2) * 0.15 / 0.25;
        assert_near("the rise", mean(above.map(|(_, velocity)| velocity.y)), expected, 0.08 * expected);
    }
}

#[test]
fn gas_leaves_a_swelling_ball_as_from_a_source() {
    let mut scene = air(Vec3::ONE, 0.025, smoke::Method::MacCormack);
    let middle = Vec3::splat(0.5);
    gas(&mut scene).sides = [[Side::Open; 2]; 3];
    let film = warped(scene, &ball(1.0), true, 3, |point, time| middle + point * (0.1 + 0.5 * time));
    let outward =
        |axis: usize| smoke_of(last(&film)).at(Quantity::Velocity(axis), middle + 0.25 * Vec3::AXES[axis]);
    let expected = 0.5 * (0.16f32 / 0.25).powi(2);
    (0..3).for_each(|axis| assert_near("the speed", outward(axis), expected, 0.1 * expected));
}

#[test]
fn a_surface_throws_and_carries_bodies_at_its_own_speed() {
    let slab = cuboid(vec3(2.0, 0.2, 1.0));
    each_method(&dry(vec![body(cuboid(Vec3::splat(0.2)), vec3(0.0, 0.2, 0.0), 500.0)]), |scene| {
        // Only the top moves, so no rigid motion would do.
        let top = |shift: fn(f32) -> Vec3| {
            move |point: Vec3, time: f32| point + shift(time) * f32::from(point.y > 0.0)
        };
        let film = warped(scene.clone(), &slab, true, 8, top(|time| Vec3::Y * 2.0 * time.min(0.2)));
        assert_near("its speed on the way up", film[5].bodies[0].velocity.y, 2.0, 0.1);
        assert_near("its flight", film[8].bodies[0].centre.y, 0.6 + 0.12 * (2.0 - 0.06 * G), 0.015);
        let film = warped(scene.clone(), &slab, true, 10, top(|time| Vec3::X * 0.3 * time));
        assert_near("its speed along", last(&film).bodies[0].velocity.x, 0.3, 0.015);
    });
}

#[test]
fn a_surface_lifts_a_body_that_the_liquid_s_solve_moves() {
    let mut scene = pool(vec3(0.6, 0.8, 0.4), vec3(0.6, 0.6, 0.4), 0.025);
    scene.bodies.push(body(cuboid(Vec3::splat(0.1)), vec3(0.3, 0.15, 0.2), 4000.0));
    let film = warped(scene, &cuboid(vec3(0.3, 0.2, 0.2)), true, 10, |point, time| {
        point + vec3(0.3, 0.5 * time * f32::from(point.y > 0.0), 0.2)
    });
    assert_near("its speed", last(&film).bodies[0].velocity.y, 0.5, 0.03);
    assert_near("its height", last(&film).bodies[0].centre.y, 0.35, 0.005);
}
