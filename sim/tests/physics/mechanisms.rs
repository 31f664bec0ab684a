//! Several joined bodies: chains, machines and gyroscopes.

use flotsam_sim::rigid::{Coordinate, Freedom, Joint, Mobility};
use flotsam_sim::{Drive, Frame, Scene, World};
use glam::{Vec3, vec3};

use crate::joints::{arm, joined};
use crate::rig::*;

fn chain(links: usize) -> Scene {
    let mut scene = dry((0..links)
        .map(|i| body(cuboid(vec3(0.1, 0.03, 0.03)), Vec3::X * (0.05 + 0.1 * i as f32), 7800.0))
        .collect());
    scene
        .joints
        .extend((0..links).map(|i| Joint::ball(i.checked_sub(1), i, Vec3::X * 0.1 * i as f32, Vec3::X)));
    scene
}

#[test]
fn a_swinging_chain_holds_together_and_gains_no_energy() {
    each_method(&chain(20), |scene| {
        let frames = run(scene, 3.0);
        let opening =
            frames.iter().flat_map(|frame| &frame.joints).map(|joint| joint.opening).fold(0.0, f32::max);
        assert_near("opening", opening, 0.0, 0.002);
        let energy = |frame: &Frame| {
            mean(frame.bodies.iter().map(|body| G * body.centre.y + 0.5 * body.velocity.length_squared()))
        };
        assert!(
            frames.iter().all(|frame| energy(frame) < 0.02) && energy(&frames[12]) > -0.3,
            "{}",
            energy(&frames[12])
        );
    });
}

#[test]
fn threads_and_resuming_change_no_bit_of_a_machine() {
    let mut scene = chain(6);
    scene.bodies.extend((0..40).map(|i| {
        body(
            cuboid(Vec3::splat(0.1)),
            vec3(0.11 * (i % 5) as f32, -0.4 + 0.013 * i as f32, 0.3 * (i / 5) as f32 - 0.3),
            500.0,
        )
    }));
    scene.bodies.iter_mut().enumerate().for_each(|(i, body)| {
        body.can_sleep = true;
        body.birth = if i > 40 { 0.3 } else { 0.0 };
    });
    scene.joints[3].break_force = 25.0;
    scene.joints[1][Coordinate::TurnZ].friction = 0.1;
    scene.rigid.bin = Some(flotsam_sim::geometry::Bounds::new(vec3(-3.0, -0.5, -3.0), Vec3::splat(3.0)));
    each_method(&scene, |scene| {
        let bytes = |threads: usize, resumes: bool| {
            let mut world = World::new(scene.clone(), &GO).unwrap();
            let frame = |_| {
                if resumes {
                    let saved = world.save().unwrap().into_bytes().unwrap();
                    world = World::new(scene.clone(), &GO).unwrap();
                    world.restore(&saved, &GO).unwrap();
                }
                world.advance(0.04, &[Drive::still(scene)], &GO).unwrap();
                world.frame().unwrap().to_bytes().unwrap()
            };
            rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build()
                .unwrap()
                .install(|| (0..40).map(frame).collect::<Vec<_>>())
        };
        let plain = bytes(1, false);
        let other = bytes(3, true);
        assert_eq!(plain.iter().zip(&other).position(|(a, b)| a != b), None, "the first frame that differs");
    });
}

#[test]
fn mechanisms_have_the_freedoms_that_gruebler_counts() {
    let count = |scene: &Scene| {
        let Mobility { freedoms, redundant, .. } = Mobility::of(&scene.assembly(), &[0], None);
        (freedoms, redundant)
    };
    assert_eq!(count(&arm(|_| {})), (1, 0));
    assert_eq!(count(&chain(300)), (900, 0));
    let mut door = arm(|_| {});
    door.joints.push(Joint::hinge(None, 0, Vec3::Z, Vec3::Z));
    assert_eq!(count(&door), (1, 5));
    door.joints[1] = Joint::hinge(None, 0, vec3(0.3, 0.0, 1.0), Vec3::Z);
    assert_eq!(count(&door), (0, 4));

    let corners = [Vec3::ZERO, vec3(0.1, 0.5, 0.0), vec3(1.0, 0.8, 0.0), Vec3::X];
    let mut four_bar = dry((0..3)
        .map(|i| body(cuboid(Vec3::splat(0.1)), corners[i].midpoint(corners[i + 1]), 500.0))
        .collect());
    four_bar.joints = [(None, 0), (Some(0), 1), (Some(1), 2), (None, 2)]
        .into_iter()
        .zip(corners)
        .map(|((a, b), at)| Joint::hinge(a, b, at, Vec3::Z))
        .collect();
    assert_eq!(count(&four_bar), (1, 3));
    four_bar.joints[1] = Joint::ball(Some(0), 1, corners[1], Vec3::X);
    four_bar.joints[2] = Joint::ball(Some(1), 2, corners[2], Vec3::X);
    assert_eq!(count(&four_bar), (2, 0), "the coupler can also spin about its own line");
}

#[test]
fn a_thin_cup_on_a_rod_holds_its_water_and_the_rod_carries_it() {
    let mut scene = pool(Vec3::ONE, Vec3::ZERO, 0.025);
    liquid(&mut scene).fills.push(block(vec3(0.3, 0.3, 0.3), vec3(0.7, 0.5, 0.7)));
    scene.bodies.push(body(cup(0.4), vec3(0.5, 0.3, 0.5), 2000.0));
    scene.joints.push(Joint::hinge(None, 0, vec3(0.5, 0.9, 0.5), Vec3::Z));
    each_method(&scene, |scene| {
        let frames = run(scene, 2.0);
        let liquid = water(last(&frames));
        assert_eq!(liquid.positions().filter(|position| position.y < 0.28).count(), 0);
        let weight = G * (scene.bodies[0].mass() + 1000.0 * liquid.count() as f32 * 0.0125f32.powi(3));
        assert_near(
            "load",
            mean(frames[25..].iter().map(|frame| frame.joints[0].force.y)),
            weight,
            0.05 * weight,
        );
    });
}

#[test]
fn a_long_chain_of_slender_links_holds_a_heavy_ball_and_gains_no_energy() {
    for (is_rope, mass) in [(false, 1.5), (true, 5.0)] {
        let at = |link: usize| Vec3::X * 0.1 * link as f32;
        let mut scene =
            dry((1..=20).map(|link| body(cuboid(vec3(0.09, 0.02, 0.02)), at(link), 2800.0)).collect());
        scene.bodies.push(body(ball(0.04), at(21), mass / 2.68e-4));
        scene.bodies[20].velocity.z = 0.1;
        scene.joints.extend((0..21usize).map(|link| match is_rope {
            true => Joint::span(
                link.checked_sub(1),
                link,
                [at(link), at(link + 1)],
                Freedom::between(f32::NEG_INFINITY, 0.1),
            ),
            false => Joint::ball(link.checked_sub(1), link, at(link) + 0.05 * Vec3::X, Vec3::X),
        }));
        each_method(&scene, |scene| {
            for frame in run(scene, 4.0) {
                let energy = |(body, at): (&flotsam_sim::rigid::Body, &flotsam_sim::BodyFrame)| {
                    body.mass() * (G * at.centre.y + 0.5 * at.velocity.length_squared())
                };
                let gain: f32 = scene.bodies.iter().zip(&frame.bodies).map(energy).sum();
                assert!(
                    gain < 1.0 && frame.bodies[20].centre.length() < 2.15,
                    "{gain} J, at {}",
                    frame.bodies[20].centre
                );
            }
        });
    }
}

#[test]
fn a_spinning_wheel_on_a_ball_joint_precesses_at_the_known_rate() {
    let mut wheel = body(cuboid(vec3(0.02, 0.4, 0.4)), Vec3::X * 0.1, 1000.0);
    wheel.spin = Vec3::X * 60.0;
    each_method(&joined(wheel, Joint::ball(None, 0, Vec3::ZERO, Vec3::X)), |scene| {
        let centre = last(&run(scene, 2.0)).bodies[0].centre;
        assert_near("turn", (-centre.z).atan2(centre.x), 2.0 * G * 0.1 / (0.32 / 12.0 * 60.0), 0.06);
        assert_near("droop", centre.y, 0.0, 0.005);
    });
}

#[test]
fn vanes_that_are_welded_to_a_light_hub_keep_their_spin() {
    let mut scene = Scene::default();
    let middle = 0.4 * Vec3::Y;
    scene.bodies.push(body(cuboid(vec3(0.05, 0.012, 0.05)), middle, 60.0));
    scene.joints.push(Joint::hinge(None, 0, middle, Vec3::Y));
    for number in 1..=4 {
        let turn = glam::Quat::from_rotation_y(number as f32 * std::f32::consts::FRAC_PI_2);
        let mut vane = body(cuboid(vec3(0.11, 0.001, 0.07)), middle + turn * vec3(0.09, 0.0, 0.0), 200.0);
        vane.pose.rotation = turn * glam::Quat::from_rotation_x(0.6);
        scene.bodies.push(vane);
        scene.joints.push(Joint::fixed(Some(0), number, Vec3::ZERO));
    }
    scene.bodies.iter_mut().for_each(|body| {
        body.spin = Vec3::Y;
        body.velocity = Vec3::Y.cross(body.pose.position);
    });
    each_method(&scene, |scene| assert_near("spin", last(&run(scene, 2.0)).bodies[0].spin.y, 1.0, 0.1));
}
