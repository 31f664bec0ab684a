//! Fast blows, heavy loads and rolling.

use flotsam_sim::geometry::{Bounds, Pose};
use flotsam_sim::rigid::{Body, Freedom, Joint, Method, Motion};
use flotsam_sim::{Frame, Scene};
use glam::{Quat, Vec3, vec3};

use crate::rig::*;

fn on_floor(mut scene: Scene) -> Scene {
    scene.rigid.bin = Some(Bounds { min: vec3(-20.0, 0.0, -20.0), max: Vec3::splat(20.0) });
    scene
}

/// Runs `check` under each method, and in a crowd that is off to one side.
fn each_engine(scene: &Scene, check: impl Fn(&Scene)) {
    each_method(scene, &check);
    let mut crowd = scene.clone();
    let like = scene.bodies.last().unwrap().clone();
    let aside = |at: u8| Body { pose: Pose::at(vec3(0.6 * f32::from(at), 0.3, 10.0)), ..like.clone() };
    crowd.bodies.extend((0..30).map(aside));
    println!("in a crowd");
    check(&crowd);
}

fn weightless(scene: &Scene, seconds: f32) -> Vec<Frame> {
    steered(scene, seconds, |_, drive| drive.gravity = Vec3::ZERO)
}

#[test]
fn a_bullet_gives_a_loose_plate_its_share_of_momentum() {
    for speed in [10.0, 47.0, 170.0] {
        let mut scene = dry(vec![
            body(ball(0.015), Vec3::NEG_X * 0.61, 8000.0),
            body(cuboid(vec3(0.01, 0.5, 0.5)), Vec3::ZERO, 500.0),
        ]);
        scene.bodies[0].velocity.x = speed;
        let [bullet, plate] = [0, 1].map(|body| scene.bodies[body].mass());
        each_engine(&scene, |scene| {
            let end = weightless(scene, 0.08).pop().unwrap();
            let together = speed * bullet / (bullet + plate);
            assert!(end.bodies[0].centre.x < end.bodies[1].centre.x);
            assert_near("the plate", end.bodies[1].velocity.x, together, 0.1 * together);
        });
    }
}

#[test]
fn a_keyframed_bat_hits_a_small_ball_at_any_speed() {
    for speed in [10.0, 35.0, 100.0] {
        let mut bat = body(cuboid(vec3(0.02, 0.3, 0.3)), Vec3::NEG_X * 0.73, 500.0);
        bat.motion = Motion::Keyframed;
        each_engine(&dry(vec![bat, body(ball(0.02), Vec3::ZERO, 500.0)]), |scene| {
            let frames = steered(scene, 0.12, |time, drive| {
                drive.gravity = Vec3::ZERO;
                drive.poses[0].position.x += speed * time;
            });
            let [bat, ball] = [0, 1].map(|body| last(&frames).bodies[body]);
            assert!(ball.centre.x > bat.centre.x, "at {speed} m/s");
            assert_near("the ball", ball.velocity.x, speed, 0.1 * speed);
        });
    }
}

#[test]
fn a_swung_bat_hits_a_ball() {
    let mut bat = body(cuboid(vec3(0.03, 2.0, 0.3)), Vec3::ZERO, 500.0);
    bat.motion = Motion::Keyframed;
    each_method(&dry(vec![bat, body(ball(0.02), Vec3::X * 0.8, 500.0)]), |scene| {
        let frames = steered(scene, 0.04, |time, drive| {
            drive.gravity = Vec3::ZERO;
            drive.poses[0] = Pose { position: Vec3::ZERO, rotation: Quat::from_rotation_z(100.0 * time) };
        });
        // It slides out along the bat, and leaves the tip at about that tip's speed and more.
        assert_near("speed", last(&frames).bodies[1].velocity.length(), 105.0, 25.0);
    });
}

#[test]
fn a_blow_passes_along_newtons_cradle() {
    for gap in [0.0, 0.0005, 0.004] {
        let mut scene = dry(Vec::new());
        for (number, x) in (0..5).map(|number| (number, (0.1 + gap) * number as f32)) {
            let top = vec3(x, 0.5, 0.0);
            let centre = if number == 0 { top - 0.5 * vec3(0.5, 0.75f32.sqrt(), 0.0) } else { x * Vec3::X };
            scene.bodies.push(body(ball(0.05), centre, 7850.0));
            scene.bodies[number].bounce = 1.0;
            scene.joints.push(Joint::span(None, number, [top, centre], Freedom::between(0.5, 0.5)));
        }
        let frames = run(&scene, 1.0);
        let highest =
            |ball: usize| frames[11..].iter().map(|frame| frame.bodies[ball].centre.y).fold(0.0, f32::max);
        assert_near("the last ball", highest(4), scene.bodies[0].pose.position.y, 0.001);
        (0..4).for_each(|ball| assert_near("another", highest(ball), 0.0, 0.001));
    }
}

#[test]
fn a_light_cube_bears_one_that_is_ten_thousand_times_as_heavy() {
    for bounce in [0.0, 0.1] {
        let cube = cuboid(Vec3::splat(0.2));
        let mut scene = on_floor(dry(vec![
            body(cube.clone(), Vec3::Y * 0.1, 10.0),
            body(cube, vec3(0.01, 0.6, 0.005), 1e5),
        ]));
        scene.bodies.iter_mut().for_each(|body| body.bounce = bounce);
        let frames = run(&scene, 2.0);
        assert!(frames.iter().all(|frame| frame.bodies[1].centre.y > 0.299));
        assert_near("height", last(&frames).bodies[1].centre.y, 0.3, 1e-4);
        assert_near(
            "the light one's shift",
            last(&frames).bodies[0].centre.distance(Vec3::Y * 0.1),
            0.0,
            1e-3,
        );
    }
}

#[test]
fn a_body_does_not_fall_asleep_while_it_is_eased_out_of_another() {
    for bystanders in [0, 30u8] {
        let cube = cuboid(Vec3::splat(0.1));
        let mut scene = on_floor(dry(vec![body(cube.clone(), Vec3::Y * -0.04, 500.0)]));
        let bystander = |number: u8| body(cube.clone(), vec3(0.3 * f32::from(number + 1), 0.05, 0.0), 500.0);
        scene.bodies.extend((0..bystanders).map(bystander));
        assert_near("height", last(&run(&scene, 3.0)).bodies[0].centre.y, 0.05, 1e-3);
    }
}

/// A solid ball slows at `μᵣ g / 1.4`.
#[test]
fn a_ball_rolls_as_far_as_its_rolling_friction_lets_it() {
    for (resistance, radius) in [(0.02, 0.1), (0.05, 0.04)] {
        let mut rolling = body(ball(radius), Vec3::Y * radius, 1100.0);
        rolling.velocity = vec3(0.3, 0.0, 0.4);
        rolling.spin = Vec3::Y.cross(rolling.velocity) / radius;
        rolling.rolling_friction = resistance;
        each_engine(&on_floor(dry(vec![rolling])), |scene| {
            let end = run(scene, 4.0).pop().unwrap().bodies[0];
            let distance = 0.25 * 1.4 / (2.0 * resistance * G);
            assert_near("distance", end.centre.with_y(0.0).length(), distance, 0.03 * distance);
            assert_near("speed", end.velocity.length(), 0.0, 2e-3);
        });
    }
}

#[test]
fn a_keyframed_body_can_be_driven_through_a_welded_one() {
    let mut ram = body(cuboid(Vec3::splat(0.2)), vec3(-0.4, 0.03, 0.02), 500.0);
    ram.motion = Motion::Keyframed;
    let mut scene = dry(vec![ram, body(cuboid(Vec3::splat(0.2)), Vec3::ZERO, 500.0)]);
    scene.joints.push(Joint::fixed(None, 1, Vec3::Y * 0.1));
    each_method(&scene, |scene| {
        let frames = steered(scene, 1.2, |time, drive| drive.poses[0].position.x += time);
        assert_near("the welded body", last(&frames).bodies[1].centre.length(), 0.0, 1e-3);
    });
}

#[test]
fn the_penalty_methods_integral_lifts_a_stack_out_of_itself() {
    let cube = cuboid(Vec3::splat(0.2));
    let mut scene =
        on_floor(dry(vec![body(cube.clone(), Vec3::Y * 0.1, 500.0), body(cube, Vec3::Y * 0.3, 5000.0)]));
    scene.rigid.method = Method::Penalty;
    scene.rigid.substeps = Some(8);
    let frames = run(&scene, 4.0);
    let sunk = |frame: &Frame| 0.3 - frame.bodies[1].centre.y;
    let most = frames.iter().map(sunk).fold(0.0, f32::max);
    assert!(most > 1e-4 && sunk(last(&frames)).abs() < 0.05 * most, "{most} {}", sunk(last(&frames)));
}
