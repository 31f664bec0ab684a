//! Contact and free motion, under every method.

use std::sync::Arc;

use flotsam_sim::geometry::{Mesh, Pose, Primitive, Shape};
use flotsam_sim::rigid::{Body, Collider, Colliders, Motion};
use flotsam_sim::{Drive, Error, Frame, Part, Scene, World};
use glam::{Quat, Vec3, vec3};

use crate::rig::*;

fn on_ground(dropped: Body) -> Scene {
    let mut ground = body(cuboid(vec3(40.0, 1.0, 40.0)), vec3(0.0, -0.5, 0.0), 1.0);
    ground.motion = Motion::Static;
    ground.friction = dropped.friction;
    ground.bounce = dropped.bounce;
    dry(vec![dropped, ground])
}

fn cube(position: Vec3) -> Body {
    body(cuboid(Vec3::splat(0.2)), position, 500.0)
}

fn weightless(scene: &Scene, seconds: f32) -> Vec<Frame> {
    steered(scene, seconds, |_, drive| drive.gravity = Vec3::ZERO)
}

#[test]
fn a_block_holds_below_the_friction_angle_and_slides_by_coulomb_above_it() {
    for (friction, over) in [(0.5f32, -3f32), (0.5, 3.0), (0.1, -3.0), (0.1, 3.0), (1.0, -3.0), (1.0, 3.0)] {
        let mut block = body(cuboid(vec3(0.4, 0.05, 0.4)), Vec3::Y * 0.025, 500.0);
        block.friction = friction;
        let (sin, cos) = (friction.atan() + over.to_radians()).sin_cos();
        each_method(&on_ground(block), |scene| {
            // Askew, since friction must not depend on the axes.
            let frames = steered(scene, 2.0, |_, drive| drive.gravity = G * vec3(0.8 * sin, -cos, 0.6 * sin));
            let travel = last(&frames).bodies[0].centre.with_y(0.0).length();
            let expected = 2.0 * G * (sin - friction * cos).max(0.0);
            assert_near("travel", travel, expected, (0.03 * expected).max(4e-4));
        });
    }
}

#[test]
fn a_ball_rolls_at_five_sevenths_of_the_slope() {
    each_method(&on_ground(body(ball(0.1), Vec3::Y * 0.1, 500.0)), |scene| {
        let frames = steered(scene, 2.0, |_, drive| drive.gravity = G * vec3(0.2, -0.98, 0.0));
        assert_near("speed", last(&frames).bodies[0].velocity.x, 2.0 * G * 0.2 * 5.0 / 7.0, 0.04);
    });
}

#[test]
fn a_ball_bounces_back_to_the_square_of_its_bounce_and_its_contacts_are_told_apart() {
    let mut ball = body(ball(0.1), Vec3::Y * 1.1, 500.0);
    ball.bounce = 0.7;
    each_method(&on_ground(ball), |scene| {
        let frames = run(scene, 4.0);
        assert_near(
            "height",
            frames[13..].iter().map(|frame| frame.bodies[0].centre.y - 0.1).fold(0.0, f32::max),
            0.49,
            0.03,
        );
        let kinds = |frame: &Frame| {
            [false, true].map(|kind| frame.contacts.iter().any(|contact| contact.is_colliding == kind))
        };
        assert_eq!(
            [kinds(&frames[5]), kinds(&frames[12]), kinds(last(&frames))],
            [[false, false], [false, true], [true, false]]
        );
        assert_near("support", last(&frames).bodies[0].force.y / scene.bodies[0].mass(), G, 0.1);
    });
}

#[test]
fn a_collision_keeps_momentum() {
    let mut scene = dry(vec![cube(Vec3::ZERO), body(ball(0.15), vec3(0.6, 0.07, 0.02), 900.0)]);
    scene.bodies[0].velocity = Vec3::X * 2.0;
    scene.bodies[0].bounce = 1.0;
    each_method(&scene, |scene| {
        let after = weightless(scene, 0.6).pop().unwrap();
        let momentum: Vec3 =
            scene.bodies.iter().zip(&after.bodies).map(|(body, at)| body.mass() * at.velocity).sum();
        assert!(momentum.distance(Vec3::X * 8.0) < 1e-3 && after.bodies[1].velocity.x > 0.5, "{momentum}");
    });
}

#[test]
fn a_free_body_flips_about_its_middle_axis_and_keeps_its_angular_momentum() {
    let mut scene = dry(vec![body(cuboid(vec3(0.1, 0.25, 0.4)), Vec3::ZERO, 500.0)]);
    scene.bodies[0].spin = vec3(0.05, 12.0, 0.0);
    let inertia = scene.bodies[0].shape.mass().inertia.as_mat3();
    let lowest = |frames: &[Frame]| {
        frames.iter().map(|frame| (frame.bodies[0].pose.rotation * Vec3::Y).y).fold(1.0, f32::min)
    };
    each_method(&scene, |scene| {
        let frames = weightless(scene, 10.0);
        let momentum = |frame: &Frame| {
            frame.bodies[0].pose.rotation
                * (inertia * (frame.bodies[0].pose.rotation.inverse() * frame.bodies[0].spin))
        };
        let drift =
            frames.iter().map(|frame| momentum(frame).distance(momentum(&frames[0]))).fold(0.0, f32::max);
        assert_near("drift", drift / momentum(&frames[0]).length(), 0.0, 0.01);
        assert!(lowest(&frames) < -0.95);
        let mut plain = scene.clone();
        plain.bodies[0].gyroscopic = false;
        assert!(lowest(&weightless(&plain, 3.0)) > 0.99);
    });
}

#[test]
fn a_stack_of_twenty_boxes_stands() {
    let mut scene = on_ground(cube(Vec3::Y * 0.1));
    let mut random = fastrand::Rng::with_seed(3);
    scene.bodies.extend(
        (1..20).map(|level| cube(vec3(0.004 * random.f32(), 0.1 + 0.2 * level as f32, 0.004 * random.f32()))),
    );
    each_method(&scene, |scene| {
        let top = last(&run(scene, 8.0)).bodies[20];
        assert_near("shift", top.centre.distance(scene.bodies[20].pose.position), 0.0, 0.015);
    });
}

#[test]
fn a_stack_of_dice_stands() {
    let mut scene = dry((0..10)
        .map(|level| body(cuboid(Vec3::splat(0.01)), Vec3::Y * 0.01 * (level as f32 + 0.5), 500.0))
        .collect());
    scene.rigid.bin = Some(flotsam_sim::geometry::Bounds::new(vec3(-0.2, 0.0, -0.2), Vec3::splat(0.2)));
    each_method(&scene, |scene| assert_near("top", last(&run(scene, 1.0)).bodies[9].centre.y, 0.095, 0.001));
}

#[test]
fn thin_or_fast_things_do_not_pass_through_a_mesh_floor() {
    let corner = |i: u32| vec3((i % 11) as f32 - 5.0, 0.0, (i / 11) as f32 - 5.0) * 4.0;
    let quads =
        (0..100).map(|i| i / 10 * 11 + i % 10).flat_map(|i| [[i, i + 11, i + 12], [i, i + 12, i + 1]]);
    let mut floor = Body::new(
        Arc::new(Shape::shell(Mesh::new((0..121).map(corner).collect(), quads.collect()), 0.001)),
        Pose::IDENTITY,
    );
    floor.motion = Motion::Static;
    let things = [
        (ball(0.01), 200.0),
        (cuboid(vec3(0.3, 0.002, 0.2)), 30.0),
        (cuboid(vec3(0.3, 0.002, 0.2)), 0.0),
        (cuboid(vec3(0.005, 0.4, 0.005)), 50.0),
        (cup(0.2), 40.0),
    ];
    for (index, (shape, speed)) in things.into_iter().enumerate() {
        let mut thing = Body::new(
            shape,
            Pose { position: vec3(0.3, 1.0, 0.2), rotation: Quat::from_rotation_z(0.3 * index as f32 - 0.3) },
        );
        thing.velocity = Vec3::NEG_Y * speed;
        each_method(&dry(vec![thing, floor.clone()]), |scene| {
            let lowest = run(scene, 1.5).iter().map(|frame| frame.bodies[0].centre.y).fold(1.0, f32::min);
            assert!(lowest > -0.001, "thing {index} got down to {lowest}");
        });
    }
}

#[test]
fn a_ball_drops_into_a_concave_body_unless_it_collides_as_something_convex() {
    let boxes = [(-0.5, 0.5, 0.0, 0.1), (-0.5, -0.4, 0.1, 0.6), (0.4, 0.5, 0.1, 0.6)];
    let channel = Arc::new(solid_of_boxes(&boxes.map(|(a, b, c, d)| (vec3(a, c, -0.3), vec3(b, d, 0.3)))));
    let cases = [
        (&channel, Motion::Dynamic, Collider::Auto, 0.2),
        (&channel, Motion::Static, Collider::Auto, 0.2),
        (&channel, Motion::Dynamic, Collider::Triangles, 0.2),
        (&channel, Motion::Static, Collider::ConvexParts, 0.2),
        (&channel, Motion::Dynamic, Collider::Hull, 0.7),
        (&channel, Motion::Static, Collider::Box, 0.7),
        (&cup(0.6), Motion::Dynamic, Collider::Auto, 0.11),
    ];
    for (shape, motion, collider, height) in cases {
        let mut scene = on_ground(body(ball(0.1), Vec3::Y, 500.0));
        scene.bodies.push(body(shape.clone(), Vec3::Y * -shape.bounds().min.y, 500.0));
        scene.bodies[2].motion = motion;
        scene.bodies[2].collider = collider;
        each_method(&scene, |scene| {
            assert_near(&format!("{collider:?}"), last(&run(scene, 1.0)).bodies[0].centre.y, height, 0.03)
        });
    }
}

#[test]
fn a_proxy_and_groups_decide_what_meets() {
    let mut scene = on_ground(cube(Vec3::Y * 0.5));
    scene.bodies[0].proxy = Some((cuboid(Vec3::splat(0.2)), Pose::at(Vec3::Y * -0.15)));
    scene.bodies.push(cube(vec3(1.0, 0.5, 0.0)));
    scene.bodies[2].groups = 2;
    scene.bodies[1].meets = 1;
    each_method(&scene, |scene| {
        let end = run(scene, 1.0).pop().unwrap();
        assert!((end.bodies[0].centre.y - 0.25).abs() < 0.002 && end.bodies[2].centre.y < -3.0);
    });
}

#[test]
fn triangles_that_nothing_can_reach_are_dropped_and_no_motion_changes() {
    let sphere = Shape::primitive(Primitive::Sphere { radius: 0.15 });
    let (mut positions, mut triangles) =
        box_soup(&[(Vec3::splat(-0.5), Vec3::splat(0.5)), (Vec3::splat(0.4), Vec3::splat(-0.4))]);
    triangles.extend(sphere.mesh().triangles.iter().map(|triangle| triangle.map(|corner| corner + 16)));
    positions.extend(sphere.mesh().positions.iter().map(|position| position.as_dvec3()));
    let mut safe = body(Arc::new(solid(&positions, &triangles)), Vec3::ZERO, 1.0);
    safe.motion = Motion::Static;
    for (start, rest, is_dropped) in [(0.8, 0.55, true), (0.3, 0.2, false)] {
        let scene = dry(vec![safe.clone(), body(cuboid(Vec3::splat(0.1)), Vec3::Y * start, 500.0)]);
        let kept = Colliders::new(&scene.assembly(), &GO).unwrap().meshes(0)[0].triangles.len();
        assert_eq!(kept <= 24, is_dropped, "{kept} triangles");
        assert_near("height", last(&run(&scene, 0.28)).bodies[1].centre.y, rest, 0.005);
    }
}

#[test]
fn bodies_that_start_overlapping_are_eased_apart_with_a_warning() {
    let mut scene = on_ground(cube(Vec3::Y * 0.1));
    scene.bodies.push(cube(vec3(0.08, 0.1, 0.0)));
    each_method(&scene, |scene| {
        let report =
            World::new(scene.clone(), &GO).unwrap().advance(0.04, &[Drive::still(scene)], &GO).unwrap();
        assert_eq!(report.warnings.iter().map(|warning| warning.part).collect::<Vec<_>>(), [Part::Body(2)]);
        let frames = run(scene, 1.5);
        assert!(frames.iter().all(|frame| frame.bodies[2].velocity.length() < 0.7));
        let overlaps = Colliders::new(&scene.assembly(), &GO).unwrap().overlaps(last(&frames));
        assert!(overlaps.iter().all(|overlap| overlap.depth < 0.001), "{overlaps:?}");
        assert_near(
            "distance",
            last(&frames).bodies[2].centre.distance(last(&frames).bodies[0].centre),
            0.21,
            0.012,
        );
    });
}

#[test]
fn an_offset_centre_of_mass_rights_a_ball() {
    let mut ball = body(ball(0.1), Vec3::Y * 0.1, 500.0);
    ball.centre_offset = Vec3::X * 0.05;
    each_method(&on_ground(ball), |scene| {
        assert_near(
            "lowest",
            run(scene, 1.0).iter().map(|frame| frame.bodies[0].centre.y).fold(1.0, f32::min),
            0.05,
            0.003,
        );
    });
}

#[test]
fn a_still_body_sleeps_until_it_is_struck() {
    let mut scene = on_ground(cube(Vec3::Y * 0.1));
    scene.bodies.extend([cube(Vec3::Y * 0.3), body(ball(0.05), vec3(-0.5, 0.3, 0.0), 8000.0)]);
    scene.bodies[3].birth = 2.0;
    scene.bodies[3].velocity = Vec3::X * 5.0;
    each_method(&scene, |scene| {
        let frames = run(scene, 2.6);
        assert_eq!([49, 50].map(|frame| frames[frame].bodies[3].is_present), [false, true]);
        assert!(
            frames[40].bodies[2].velocity == Vec3::ZERO
                && frames[40].bodies[2].pose == frames[50].bodies[2].pose
        );
        assert!(last(&frames).bodies[2].centre.x > 0.2);
    });
    // A body that drifts never sleeps, however slow it is.
    let mut drifting = dry(vec![cube(Vec3::ZERO)]);
    let slow = Vec3::X * 2e-4;
    drifting.bodies[0].velocity = slow;
    each_method(&drifting, |scene| assert_eq!(last(&weightless(scene, 1.0)).bodies[0].velocity, slow));
}

#[test]
fn a_keyframed_platform_carries_its_load_and_a_released_body_keeps_its_velocity() {
    let mut scene = dry(vec![
        body(cuboid(vec3(2.0, 0.1, 2.0)), Vec3::Y * -0.05, 1.0),
        cube(Vec3::Y * 0.1),
        cube(Vec3::Z * 5.0),
    ]);
    scene.bodies[0].motion = Motion::Keyframed;
    scene.bodies[2].hold = 1.0;
    each_method(&scene, |scene| {
        let frames = steered(scene, 1.0, |time, drive| {
            drive.poses[0].position.x = time * time;
            drive.poses[2].position.y = 3.0 * time;
            drive.holds[2] = f32::from(time < 0.599);
        });
        assert_near("carried", last(&frames).bodies[1].velocity.x, 2.0, 0.03);
        assert_near("held", frames[15].bodies[2].centre.y, 1.8, 1e-4);
        assert_near("thrown", last(&frames).bodies[2].velocity.y, 3.0 - 0.4 * G, 0.01);
    });
}

#[test]
fn a_guided_body_follows_more_closely_the_more_it_is_held() {
    each_method(&dry(vec![cube(Vec3::ZERO)]), |scene| {
        let miss = |hold: f32| {
            let frames = steered(scene, 1.0, |time, drive| {
                drive.poses[0].position.x = (3.0 * time).sin();
                drive.holds[0] = hold;
            });
            last(&frames).bodies[0].centre.distance(Vec3::X * 3f32.sin())
        };
        let misses = [0.0, 0.01, 0.3, 0.6, 0.9, 0.999, 1.0].map(miss);
        assert!(
            misses.is_sorted_by(|a, b| a > b) && misses[1] > 0.8 * misses[0] && misses[5] < 1e-3,
            "{misses:?}"
        );
    });
}

#[test]
fn a_body_far_away_changes_no_motion() {
    let mut scene = on_ground(cube(Vec3::Y * 0.3));
    scene.bodies.push(cube(vec3(0.12, 0.6, 0.05)));
    each_method(&scene, |scene| {
        let mut more = scene.clone();
        more.bodies.push(body(ball(0.03), vec3(9.0, 0.5, 0.0), 500.0));
        assert_eq!(last(&run(scene, 1.5)).bodies[..3], last(&run(&more, 1.5)).bodies[..3]);
    });
}

#[test]
fn a_body_that_goes_non_finite_stops_the_run() {
    each_method(&dry(vec![cube(Vec3::ZERO)]), |scene| {
        let mut drive = Drive::still(scene);
        drive.gravity.y = -f32::MAX;
        let mut world = World::new(scene.clone(), &GO).unwrap();
        assert_eq!(
            (0..99).find_map(|_| world.advance(0.04, &[drive.clone()], &GO).err()),
            Some(Error::NotFinite(Part::Body(0)))
        );
    });
}
