//! Single joints, under every method.

use std::f32::consts::{PI, TAU};

use flotsam_sim::rigid::{Body, Coordinate, Freedom, Joint, Motor};
use flotsam_sim::{Frame, Scene};
use glam::{Vec3, vec3};

use crate::rig::*;

const TURN: usize = Coordinate::TurnX as usize;

pub fn joined(body: Body, joint: Joint) -> Scene {
    let mut scene = dry(vec![body]);
    scene.joints.push(joint);
    scene
}

/// A metre long and of 5 kg, out along X from a hinge about Z at the origin.
pub fn arm(edit: impl Fn(&mut Freedom)) -> Scene {
    let mut hinge = Joint::hinge(None, 0, Vec3::ZERO, Vec3::Z);
    edit(&mut hinge[Coordinate::TurnX]);
    joined(body(cuboid(vec3(1.0, 0.1, 0.1)), Vec3::X * 0.5, 500.0), hinge)
}

/// A small heavy ball in place of that arm, with the same weight about the hinge.
fn bob(edit: impl Fn(&mut Freedom)) -> Scene {
    let mut scene = arm(edit);
    scene.bodies[0] = body(ball(0.02), Vec3::X * 0.5, 5.0 / (4.0 / 3.0 * PI * 8e-6));
    scene
}

const WEIGHT: f32 = 5.0 * G * 0.5;

/// From the times at which `value` falls through zero.
fn period(frames: &[Frame], value: impl Fn(&Frame) -> f32) -> f32 {
    let values: Vec<f32> = frames.iter().map(value).collect();
    let falls = (0..values.len() - 1).filter(|&i| values[i] > 0.0 && values[i + 1] <= 0.0);
    let times: Vec<f32> =
        falls.map(|i| 0.04 * (i as f32 + values[i] / (values[i] - values[i + 1]))).collect();
    (times[times.len() - 1] - times[0]) / (times.len() - 1) as f32
}

#[test]
fn a_small_heavy_bob_swings_with_a_pendulums_period_on_a_hinge_a_ball_joint_a_rod_or_a_rope() {
    let length = 0.8;
    let angle = 10f32.to_radians();
    let at = length * vec3(angle.sin(), -angle.cos(), 0.0);
    let joints = [
        Joint::hinge(None, 0, Vec3::ZERO, Vec3::Z),
        Joint::ball(None, 0, Vec3::ZERO, Vec3::Y),
        Joint::span(None, 0, [Vec3::ZERO, at], Freedom::between(length, length)),
        Joint::span(None, 0, [Vec3::ZERO, at], Freedom::between(f32::NEG_INFINITY, length)),
    ];
    for joint in joints {
        each_method(&joined(body(ball(0.012), at, 11_000.0), joint), |scene| {
            let frames = run(scene, 8.0);
            let expected = TAU * (length / G).sqrt() * (1.0 + angle * angle / 16.0);
            assert_near(
                "period",
                period(&frames, |frame| frame.bodies[0].centre.x),
                expected,
                0.002 * expected,
            );
            assert_near(
                "swing",
                frames[150..].iter().map(|frame| frame.bodies[0].centre.x).fold(0.0, f32::max),
                at.x,
                0.02 * at.x,
            );
            assert!(
                frames.iter().all(|frame| (frame.bodies[0].centre.length() - length).abs() < 1e-4 * length)
            );
            assert_near(
                "pull",
                mean(frames[1..].iter().map(|frame| frame.joints[0].force.y)) / scene.bodies[0].mass(),
                G,
                0.05,
            );
        });
    }
}

#[test]
fn a_rope_goes_slack_and_a_rod_does_not() {
    for (least, lowest) in [(f32::NEG_INFINITY, -0.5), (0.5, 0.5)] {
        let scene = joined(
            body(ball(0.05), Vec3::Y * 0.5, 500.0),
            Joint::span(None, 0, [Vec3::ZERO, Vec3::Y * 0.5], Freedom::between(least, 0.5)),
        );
        each_method(&scene, |scene| {
            assert_near(
                "lowest",
                run(scene, 0.8).iter().map(|frame| frame.bodies[0].centre.y).fold(1.0, f32::min),
                lowest,
                0.01,
            )
        });
    }
}

#[test]
fn a_fixed_joint_carries_weight_and_moment_and_breaks_past_either() {
    let mut scene = arm(|_| {});
    scene.joints[0] = Joint::fixed(None, 0, Vec3::ZERO);
    each_method(&scene, |scene| {
        let joint = last(&run(scene, 0.4)).joints[0];
        assert!(
            joint.force.distance(Vec3::Y * 5.0 * G) < 0.3 && joint.torque.distance(Vec3::Z * WEIGHT) < 0.2,
            "{joint:?}"
        );
        for (force, torque, breaks) in [(0.9, 9.0, true), (9.0, 0.9, true), (1.1, 1.1, false)] {
            let mut scene = scene.clone();
            scene.joints[0].break_force = force * 5.0 * G;
            scene.joints[0].break_torque = torque * WEIGHT;
            let end = run(&scene, 0.4).pop().unwrap();
            assert_eq!(
                (end.joints[0].is_broken, end.bodies[0].centre.y < -0.5),
                (breaks, breaks),
                "{force} {torque}"
            );
        }
    });
}

#[test]
fn limits_stop_a_hinge_even_past_a_whole_turn_and_a_slider_and_a_ball_joint() {
    each_method(&arm(|turn| turn.least = -0.5), |scene| {
        let joint = last(&run(scene, 2.0)).joints[0];
        assert_near("angle", joint.values[TURN], -0.5, 0.005);
        assert_near("torque", joint.torque.z, WEIGHT * 0.5f32.cos(), 0.5);
    });
    each_method(
        &arm(|turn| {
            turn.most = 9.0;
            turn.motor = Some(Motor::speed(100.0));
        }),
        |scene| {
            assert_near(
                "angle",
                last(&steered(scene, 2.5, |_, drive| drive.goals[0][TURN] = 6.0)).joints[0].values[TURN],
                9.0,
                0.01,
            );
        },
    );
    let mut scene = arm(|_| {});
    scene.joints[0] = Joint::slider(None, 0, Vec3::ZERO, vec3(1.0, -1.0, 0.0));
    scene.joints[0][Coordinate::X].most = 0.7;
    each_method(&scene, |scene| {
        let frames = run(scene, 1.5);
        assert_near(
            "on the way",
            frames[8].joints[0].values[0],
            0.5 * G * 0.5f32.sqrt() * 0.32 * 0.32,
            0.003,
        );
        assert_near("at the end", last(&frames).joints[0].values[0], 0.7, 0.002);
    });
    scene.joints[0] = Joint::ball(None, 0, Vec3::ZERO, Vec3::X);
    scene.joints[0][Coordinate::Swing].most = 0.4;
    each_method(&scene, |scene| {
        assert_near("droop", last(&run(scene, 2.0)).bodies[0].centre.y, -0.5 * 0.4f32.sin(), 0.005)
    });
}

#[test]
fn friction_holds_a_hinge_up_to_its_torque() {
    for make in [arm, bob] as [fn(Box<dyn Fn(&mut Freedom)>) -> Scene; 2] {
        each_method(&make(Box::new(|turn| turn.friction = 1.1 * WEIGHT)), |scene| {
            let frames = run(scene, 3.0);
            assert_near("sag", frames[25].joints[0].values[TURN], 0.0, 0.004);
            assert_near(
                "creep",
                last(&frames).joints[0].values[TURN] - frames[25].joints[0].values[TURN],
                0.0,
                1e-4,
            );
        });
        each_method(&make(Box::new(|turn| turn.friction = 0.8 * WEIGHT)), |scene| {
            // It comes to rest where friction has used up the fall: sin θ = 0.8 θ.
            assert_near("angle", last(&run(scene, 3.0)).joints[0].values[TURN], -1.1311, 0.03);
        });
    }
}

#[test]
fn a_motor_holds_a_speed_reaches_any_angle_and_stalls_under_too_much_load() {
    for make in [arm, bob] as [fn(Box<dyn Fn(&mut Freedom)>) -> Scene; 2] {
        let end = |scene: &Scene, goal: f32, seconds| {
            last(&steered(scene, seconds, |_, drive| drive.goals[0][TURN] = goal)).joints[0]
        };
        each_method(&make(Box::new(|turn| turn.motor = Some(Motor::speed(f32::INFINITY)))), |scene| {
            assert_near("turned", end(scene, 4.0, 3.0).values[TURN], 12.0, 0.05);
        });
        each_method(
            &make(Box::new(|turn| turn.motor = Some(Motor::position(4.0 * WEIGHT, 10.0)))),
            |scene| {
                for target in [0.0, 1.0, PI, -4.0, 14.0] {
                    let joint = end(scene, target, 3.0);
                    assert_near("angle", joint.values[TURN], target, 0.003);
                    assert_near("torque", joint.torque.z, WEIGHT * target.cos(), 0.5);
                }
            },
        );
        each_method(&make(Box::new(|turn| turn.motor = Some(Motor::speed(0.8 * WEIGHT)))), |scene| {
            assert!(end(scene, 1.0, 0.4).values[TURN] < -0.1)
        });
    }
}

#[test]
fn springs_swing_with_their_period_and_damping_settles_them() {
    let mut spring = Freedom::FREE;
    spring.stiffness = 100.0;
    spring.rest = 1.0;
    let mut scene = joined(
        body(cuboid(Vec3::splat(0.2)), Vec3::NEG_Y, 500.0),
        Joint::span(None, 0, [Vec3::ZERO, Vec3::NEG_Y], spring),
    );
    let sag = 4.0 * G / 100.0;
    each_method(&scene, |scene| {
        assert_near(
            "period",
            period(&run(scene, 5.0), |frame| frame.bodies[0].centre.y + 1.0 + sag),
            TAU * 0.2,
            0.005,
        )
    });
    scene.joints[0][Coordinate::Distance].damping = 40.0;
    each_method(&scene, |scene| {
        assert_near(
            "sag",
            last(&run(scene, 3.0)).joints[0].values[Coordinate::Distance as usize],
            1.0 + sag,
            0.002,
        )
    });
    each_method(
        &arm(|turn| {
            turn.stiffness = 30.0;
            turn.damping = 14.0;
            turn.rest = 8.0;
        }),
        |scene| {
            assert_near(
                "unwound",
                last(&steered(scene, 4.0, |_, drive| drive.gravity = Vec3::ZERO)).joints[0].values[TURN],
                8.0,
                0.01,
            );
        },
    );
}
