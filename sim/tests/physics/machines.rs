//! Machines of plain meshes that work by contact alone, and joints that keep a ratio without teeth.

use std::f32::consts::{FRAC_PI_2, PI, TAU};

use flotsam_sim::geometry::Bounds;
use flotsam_sim::rigid::{Body, Colliders, Coordinate, Joint, Motion, Motor};
use flotsam_sim::{BodyFrame, Drive, Frame, Scene, World};
use glam::{Quat, Vec3, vec3};

use crate::parts::{LINK_PITCH, THREAD_PITCH, gear, link, threaded};
use crate::rig::*;

const TURN: usize = Coordinate::TurnX as usize;

fn deepest(scene: &Scene, frame: &Frame) -> f32 {
    let overlaps = Colliders::new(&scene.assembly(), &GO).unwrap().overlaps(frame);
    overlaps.iter().map(|overlap| overlap.depth).fold(0.0, f32::max)
}

/// Ten links that hang from a fixed one, with 2 mm of play each.
fn chain() -> Scene {
    let shape = link();
    let hung = |number: u16| {
        let mut link = body(shape.clone(), Vec3::NEG_Y * (LINK_PITCH - 0.002) * f32::from(number), 7850.0);
        link.pose.rotation = Quat::from_rotation_y(FRAC_PI_2 * f32::from(number));
        link.bounce = 0.4;
        link
    };
    let mut scene = dry((0..=10).map(hung).collect());
    scene.bodies[0].motion = Motion::Static;
    scene
}

#[test]
fn a_chain_of_links_hangs_at_its_length() {
    let hangs = |scene: &Scene| {
        let end = run(scene, 1.0).pop().unwrap();
        assert_near("the last link", end.bodies[10].centre.y, -10.0 * LINK_PITCH, 0.01);
        assert_near("overlap", deepest(scene, &end), 0.0, 5e-4);
    };
    let mut scene = chain();
    each_method(&scene, hangs);
    scene.bodies[10].density *= 50.0 / scene.bodies[10].mass();
    hangs(&scene);
}

#[test]
fn a_swinging_chain_holds_its_load() {
    let mut scene = chain();
    scene.bodies[10].density *= 20.0 / scene.bodies[10].mass();
    scene.bodies[10].velocity = vec3(1.5, 0.0, 0.5);
    let frames = run(&scene, 1.2);
    assert!(frames.iter().any(|frame| frame.bodies[10].centre.x > 0.25));
    let longest = frames.iter().map(|frame| frame.bodies[10].centre.length()).fold(0.0, f32::max);
    assert_near("its length", longest, 10.0 * LINK_PITCH, 0.01);
}

/// A pile of 64 cubes, whose corner is at `corner`.
fn pile(corner: Vec3) -> impl Iterator<Item = Body> {
    let cube = cuboid(Vec3::splat(0.1));
    let cell = |at: u8| vec3(f32::from(at % 4), f32::from(at / 16), f32::from(at / 4 % 4));
    (0..64).map(move |at| body(cube.clone(), corner + 0.1 * cell(at) + 0.05, 500.0))
}

#[test]
fn a_loaded_chain_holds_beside_a_pile_and_when_it_swings_into_it() {
    for gap in [1.0, 0.1] {
        let mut scene = chain();
        scene.bodies[10].density *= 30.0 / scene.bodies[10].mass();
        scene.bodies[10].velocity.x = 1.5;
        let floor = -0.75;
        scene.bodies.extend(pile(vec3(gap, floor, -0.2)));
        scene.rigid.bin = Some(Bounds { min: vec3(-3.0, floor, -3.0), max: Vec3::splat(3.0) });
        let frames = run(&scene, 0.2);
        let end = last(&frames);
        assert!(frames.iter().all(|frame| frame.bodies[10].centre.length() < 10.0 * LINK_PITCH + 0.01));
        assert_near("overlap", deepest(&scene, end), 0.0, 2e-3);
        let moved = |cube: usize| end.bodies[cube].centre.distance(frames[0].bodies[cube].centre);
        assert_eq!((11..scene.bodies.len()).any(|cube| moved(cube) > 0.005), gap < 0.5);
    }
}

#[test]
fn a_pile_bears_a_body_a_thousand_times_as_heavy_as_its_own() {
    let mut scene = dry(pile(Vec3::ZERO).collect());
    scene.bodies.push(body(cuboid(Vec3::splat(0.2)), vec3(0.2, 0.55, 0.2), 500.0 / 0.008));
    scene.rigid.bin = Some(Bounds { min: vec3(-3.0, 0.0, -3.0), max: Vec3::splat(3.0) });
    assert_near("height", last(&run(&scene, 1.5)).bodies[64].centre.y, 0.5, 0.005);
}

#[test]
fn a_bullet_does_not_pass_through_a_pile() {
    let mut scene = dry(pile(Vec3::ZERO).collect());
    scene.bodies.push(body(ball(0.03), vec3(-0.9, 0.15, 0.15), 2000.0));
    scene.bodies[64].velocity.x = 100.0;
    let end = steered(&scene, 0.04, |_, drive| drive.gravity = Vec3::ZERO).pop().unwrap();
    assert!(end.bodies[64].velocity.x < 30.0, "{}", end.bodies[64].velocity);
}

fn gears() -> Scene {
    let far = Vec3::X * 0.27;
    let mut scene = dry(vec![body(gear(18), Vec3::ZERO, 7850.0), body(gear(36), far, 7850.0)]);
    scene.bodies[1].pose.rotation = Quat::from_rotation_z(PI / 36.0);
    scene.joints = vec![Joint::hinge(None, 0, Vec3::ZERO, Vec3::Z), Joint::hinge(None, 1, far, Vec3::Z)];
    scene.joints[0][Coordinate::TurnX].motor = Some(Motor::speed(50.0));
    scene.joints[1][Coordinate::TurnX].friction = 0.5;
    scene
}

#[test]
fn mesh_gears_turn_in_the_ratio_of_their_teeth() {
    each_method(&gears(), |scene| {
        let report =
            World::new(scene.clone(), &GO).unwrap().advance(0.01, &[Drive::still(scene)], &GO).unwrap();
        assert!(report.warnings.is_empty(), "{:?}", report.warnings);
        let end = steered(scene, 1.0, |_, drive| drive.goals[0][TURN] = 3.0).pop().unwrap();
        let [small, big] = [0, 1].map(|joint| end.joints[joint].values[TURN]);
        assert_near("the small gear", small, 3.0, 0.1);
        assert_near("the big gear", big, -0.5 * small, 0.01);
    });
}

#[test]
fn a_motor_that_starts_at_full_speed_does_not_jump_a_tooth() {
    let mut scene = gears();
    scene.joints[0][Coordinate::TurnX].motor = Some(Motor::speed(1e6));
    let end = steered(&scene, 0.2, |_, drive| drive.goals[0][TURN] = 80.0).pop().unwrap();
    assert_near("the big gear", end.joints[1].values[TURN], -8.0, 0.03);
}

#[test]
fn a_nut_runs_down_a_bolt_at_its_pitch() {
    let pitch = THREAD_PITCH as f32;
    let mut bolt = body(threaded(0.02, 0.005, 4), Vec3::ZERO, 7850.0);
    bolt.motion = Motion::Static;
    let mut scene = dry(vec![bolt, body(threaded(0.0208, 0.035, 1), Vec3::Y * 3.0 * pitch, 7850.0)]);
    scene.bodies.iter_mut().for_each(|body| body.friction = 0.02);
    scene.bodies[1].spin.y = -20.0;
    let frames = run(&scene, 0.8);
    let threaded: Vec<_> =
        frames[2..].iter().map(|frame| frame.bodies[1]).take_while(|nut| nut.pose.position.y > 0.0).collect();
    let turned: f32 = threaded.windows(2).map(|pair| pair[0].pose.turn_to(pair[1].pose).y).sum();
    let risen = threaded[threaded.len() - 1].pose.position.y - threaded[0].pose.position.y;
    assert!(turned < -2.0 * TAU, "{turned}");
    assert_near("pitch", risen / turned * TAU, pitch, 0.02 * pitch);
}

/// A torque `T` on the first turns it at `T / (I₁ + I₂ / ratio²)`.
#[test]
fn a_gear_joint_passes_torque_and_typed_inertia_in_its_ratio() {
    for (ratio, second_axis) in [(3.0, Vec3::Z), (-0.5, Vec3::Z), (2.0, Vec3::Y)] {
        let centres = [Vec3::ZERO, vec3(0.5, 0.0, 0.1)];
        let mut scene = dry(centres.map(|centre| body(ball(0.1), centre, 500.0)).into());
        scene.bodies[0].moments = Vec3::splat(0.2);
        scene.bodies[1].moments = Vec3::splat(0.9);
        scene.joints = vec![
            Joint::hinge(None, 0, centres[0], Vec3::Z),
            Joint::hinge(None, 1, centres[1], second_axis),
            Joint::gear([0, 1], centres, [Vec3::Z, second_axis], ratio).unwrap(),
        ];
        scene.joints[0][Coordinate::TurnX].motor = Some(Motor::speed(4.0));
        each_method(&scene, |scene| {
            let end = steered(scene, 2.0, |_, drive| drive.goals[0][TURN] = 1e3).pop().unwrap();
            let angle = 2.0 * 4.0 / (0.2 + 0.9 / (ratio * ratio));
            assert_near("the first", end.joints[0].values[TURN], angle, 0.01 * angle);
            assert_near("the second", -ratio * end.joints[1].values[TURN], angle, 0.01 * angle);
        });
    }
}

/// A solid ball that rolls down a rail has 5/7 of gravity's acceleration, and the teeth bear the other 2/7 of its weight.
#[test]
fn a_pinion_rolls_down_its_rack() {
    let mut scene = dry(vec![body(ball(0.1), Vec3::ZERO, 500.0)]);
    scene.joints.push(Joint::rack(None, 0, Vec3::ZERO, Vec3::Z, Vec3::X * 0.1).unwrap());
    each_method(&scene, |scene| {
        let end = run(scene, 1.0).pop().unwrap();
        let BodyFrame { velocity, spin, .. } = end.bodies[0];
        assert_near("speed", velocity.y, -5.0 / 7.0 * G, 0.02);
        assert_near("slip", (velocity + spin.cross(Vec3::X * 0.1)).length(), 0.0, 0.01);
        assert_near("force", end.joints[0].force.y / scene.bodies[0].mass(), 2.0 / 7.0 * G, 0.05);
    });
}

/// With `n` falls on the second side, the first sinks at `g (m₁ − m₂ / n) / (m₁ + m₂ / n²)`.
#[test]
fn a_pulley_is_atwoods_machine() {
    for falls in [1.0, 3.0] {
        let anchors = [Vec3::ZERO, Vec3::X];
        let mut scene = dry(vec![body(ball(0.1), anchors[0], 900.0), body(ball(0.1), anchors[1], 600.0)]);
        scene.joints.push(Joint::pulley(
            [0, 1],
            anchors,
            anchors.map(|anchor| anchor + 5.0 * Vec3::Y),
            falls,
        ));
        each_method(&scene, |scene| {
            let end = run(scene, 1.0).pop().unwrap();
            let drop = 0.5 * G * (900.0 - 600.0 / falls) / (900.0 + 600.0 / (falls * falls));
            assert_near("the first", end.bodies[0].centre.y, -drop, 0.01 * drop);
            assert_near("the second", end.bodies[1].centre.y, drop / falls, 0.01 * drop);
        });
    }
}
