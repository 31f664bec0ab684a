//! Bodies among particles: the three couplings of SPH, MPH's solids, and contact through particles.

use flotsam_sim::geometry::Pose;
use flotsam_sim::particles::Method;
use flotsam_sim::rigid::{Body, Joint, Motion};
use flotsam_sim::{Coupling, CouplingMethod, Frame, Scene};
use glam::{Quat, Vec3, vec3};

use crate::rig::*;

const COUPLINGS: [(Method, CouplingMethod); 4] = [
    (Method::Sph, CouplingMethod::Interlinked),
    (Method::Sph, CouplingMethod::Monolithic),
    (Method::Sph, CouplingMethod::Partitioned),
    (MPH, CouplingMethod::Monolithic),
];

fn afloat(method: Method, coupling: CouplingMethod, density: f32) -> Scene {
    let mut scene = particle_pool(Vec3::ONE, vec3(1.0, 0.4, 1.0), 0.05, method);
    scene.bodies.push(body(cuboid(vec3(0.4, 0.2, 0.4)), vec3(0.5, 0.52, 0.5), density));
    scene.link_mut(FLUID, 0).method = coupling;
    scene
}

fn resting_height(scene: &Scene) -> f32 {
    // A heavy box dives, and takes seconds to come back.
    mean(film(scene, DOWN, 0.04, 150)[100..].iter().map(|frame| frame.bodies[0].centre.y))
}

#[test]
fn every_coupling_floats_a_box_over_its_range() {
    for ((method, coupling), lightest) in COUPLINGS.into_iter().zip([20.0, 20.0, 500.0, 500.0]) {
        for density in [lightest, 900.0] {
            let height = resting_height(&afloat(method, coupling, density));
            assert_near(&format!("{method:?} {coupling:?}"), height, 0.5 - 0.168e-3 * density, 0.025);
        }
    }
}

#[test]
fn strength_and_the_one_way_directions_work_on_particles() {
    for (method, coupling) in [COUPLINGS[0], COUPLINGS[3]] {
        let with = |density: f32, change: fn(&mut flotsam_sim::Link)| {
            let mut scene = afloat(method, coupling, density);
            change(scene.link_mut(FLUID, 0));
            scene
        };
        assert_near(
            "twice as strong",
            resting_height(&with(1000.0, |link| link.strength = 2.0)),
            0.416,
            0.02,
        );
        let drifting = with(300.0, |link| link.direction = Coupling::FluidMovesBody);
        assert_near("drifting", resting_height(&drifting), 0.44, 0.02);
        let frames = run(&with(300.0, |link| link.direction = Coupling::BodyMovesFluid), 0.24);
        assert_near("falling freely", last(&frames).bodies[0].velocity.y, -0.24 * G, 0.01);
        assert!(water(last(&frames)).top_speed() > 1.5);
    }
}

#[test]
fn a_hinged_pole_stands_up_under_water() {
    for coupling in COUPLINGS {
        let mut scene = particle_pool(vec3(0.8, 0.8, 0.48), vec3(0.8, 0.6, 0.48), 0.04, coupling.0);
        scene.bodies.push(body(cuboid(vec3(0.28, 0.12, 0.16)), vec3(0.5, 0.22, 0.24), 500.0));
        scene.link_mut(FLUID, 0).method = coupling.1;
        scene.joints.push(Joint::hinge(None, 0, vec3(0.36, 0.22, 0.24), Vec3::Z));
        let frames = run(&scene, 1.6);
        assert!(frames.iter().all(|frame| frame.joints[0].opening < 1e-3));
        assert!(last(&frames).bodies[0].centre.y > 0.33, "{coupling:?}: {}", last(&frames).bodies[0].centre);
    }
}

#[test]
fn a_fixed_dam_feels_the_weight_of_the_water_behind_it() {
    for method in [Method::Sph, MPH] {
        let mut scene = particle_pool(vec3(0.6, 0.6, 0.3), vec3(0.4, 0.4, 0.3), 0.025, method);
        scene.bodies.push(body(cuboid(vec3(0.2, 1.0, 0.6)), vec3(0.5, 0.3, 0.15), 1000.0));
        scene.bodies[0].motion = Motion::Static;
        let load = mean(run(&scene, 1.2)[10..].iter().map(|frame| frame.bodies[0].fluid_force.x));
        assert_near("load", load / (0.5 * 1000.0 * G * 0.4 * 0.4 * 0.3), 1.0, 0.03);
    }
}

#[test]
fn a_thin_hull_stays_dry_and_floats_by_what_it_displaces() {
    let mut scene = particle_pool(vec3(0.6, 0.7, 0.6), vec3(0.6, 0.3, 0.6), 0.025, Method::Sph);
    scene.bodies.push(body(cup(0.3), vec3(0.3, 0.32, 0.3), 3500.0));
    scene.bodies[0].centre_offset = -0.11 * Vec3::Y;
    scene.link_mut(FLUID, 0).method = CouplingMethod::Interlinked;
    let frames = run(&scene, 3.0);
    let draft = scene.bodies[0].mass() / 1000.0 / 0.305 / 0.305 - 0.0025;
    let keel = mean(frames[40..].iter().map(|frame| frame.bodies[0].pose.position.y));
    let level = mean(
        frames[40..].iter().map(|frame| water(frame).level(Vec3::splat(0.05), &[], &GO).unwrap().unwrap()),
    );
    assert_near("draft", level - keel, draft, 0.0125);
    let inward = last(&frames).bodies[0].pose.inverse();
    let is_aboard = |point: Vec3| point.y > 0.0 && point.with_y(0.0).abs().max_element() < 0.15;
    assert_eq!(water(last(&frames)).positions().filter(|&point| is_aboard(inward.apply(point))).count(), 0);
}

/// A body on a slope of `angle` degrees that falls away along `heading`, with no liquid.
fn slope(mut rider: Body, angle: f32, heading: f32, friction: f32) -> (Vec<Frame>, Vec3) {
    let mut scene = particle_pool(Vec3::ONE, Vec3::ZERO, 0.03, Method::Sph);
    particles(&mut scene).has_tank = false;
    let tilt = Quat::from_rotation_y(heading.to_radians()) * Quat::from_rotation_z(-angle.to_radians());
    let mut plank = body(cuboid(vec3(20.0, 1.0, 3.0)), Vec3::ZERO, 1000.0);
    plank.motion = Motion::Static;
    plank.pose = Pose { position: tilt * vec3(0.0, -0.5, 0.0), rotation: tilt };
    rider.pose = Pose { position: tilt * rider.pose.position, rotation: tilt * Quat::from_rotation_y(0.4) };
    scene.bodies = vec![rider, plank];
    scene.bodies.iter_mut().for_each(|body| body.friction = friction);
    (run(&scene, 1.0), tilt * Vec3::X)
}

#[test]
fn monolithic_friction_is_coulombs_whichever_way_the_slope_faces() {
    let tile = || body(cuboid(vec3(0.3, 0.06, 0.3)), vec3(0.0, 0.03, 0.0), 1000.0);
    for (heading, angle, friction) in
        [(0.0, 25.0f32, 0.5), (37.0, 25.0, 0.5), (37.0, 32.0, 0.5), (200.0, 20.0, 0.0)]
    {
        let (frames, downhill) = slope(tile(), angle, heading, friction);
        let expected = (G * (angle.to_radians().sin() - friction * angle.to_radians().cos())).max(0.0);
        for (frame, at) in frames.iter().zip(0..) {
            let body = frame.bodies[0];
            let speed = expected * 0.04 * at as f32;
            assert!(
                body.velocity.distance(speed * downhill) < 0.02 * speed + 1e-3,
                "{} at {at}",
                body.velocity
            );
            assert!(body.spin.length() < 0.01, "it rocks at {}", body.spin);
        }
        assert!(last(&frames).contacts.len() > 40, "its particles hold it, and not its corners");
    }
}

#[test]
fn a_ball_rolls_at_five_sevenths() {
    let (frames, downhill) = slope(body(ball(0.1), vec3(0.0, 0.1, 0.0), 1000.0), 20.0, 60.0, 0.8);
    let expected = 5.0 / 7.0 * G * 20f32.to_radians().sin();
    assert_near("speed", last(&frames).bodies[0].velocity.dot(downhill), expected, 0.02 * expected);
}

fn stack((method, coupling): (Method, CouplingMethod)) -> Scene {
    let mut scene = particle_pool(vec3(0.45, 0.7, 0.36), vec3(0.45, 0.45, 0.36), 0.03, method);
    for level in 0..3 {
        let centre = vec3(0.21, 0.06 + 0.12 * level as f32, 0.18);
        scene.bodies.push(body(cuboid(vec3(0.18, 0.12, 0.18)), centre, 2500.0));
        scene.link_mut(FLUID, level).method = coupling;
    }
    scene
}

#[test]
fn a_stack_stands_under_water() {
    for coupling in COUPLINGS {
        let scene = stack(coupling);
        let top = last(&run(&scene, 1.6)).bodies[2].centre;
        assert!(
            top.distance(vec3(0.21, 0.3, 0.18)) < 0.01 && (top.y - 0.3).abs() < 0.003,
            "{coupling:?}: {top}"
        );
    }
}

/// Faces meet a little early, since a summed density is uneven.
#[test]
fn a_stack_stands_on_gisslers_artificial_density_and_on_negishis_solids() {
    each([COUPLINGS[0], COUPLINGS[3]], |coupling| {
        let mut scene = stack(coupling);
        particles(&mut scene).is_as_published = true;
        let end = run(&scene, 1.0).pop().unwrap();
        let lift = end.bodies[2].centre.y - 0.3;
        let right = if coupling.0 == Method::Sph { 0.0005..0.006 } else { -0.0005..0.0005 };
        assert!(right.contains(&lift), "{lift}");
    });
}

#[test]
fn water_is_calm_round_a_plate_that_starts_just_above_the_floor() {
    for gap in [0.003, 0.01, 0.02, 0.03] {
        let mut scene = particle_pool(vec3(0.9, 0.7, 0.7), vec3(0.9, 0.3, 0.7), 0.05, Method::Sph);
        scene.bodies.push(body(cuboid(vec3(0.5, 0.05, 0.5)), vec3(0.45, 0.025 + gap, 0.35), 1000.0));
        scene.bodies[0].motion = Motion::Static;
        let frames = film(&scene, DOWN, 0.04, 4);
        let fastest = frames.iter().map(|frame| water(frame).top_speed()).fold(0.0, f32::max);
        assert!(fastest < 1.0, "{fastest} m/s with a gap of {gap} m");
        let held = water(last(&frames)).count() as f64 * 0.05f64.powi(3);
        assert_near("the ledger", (last(&frames).ledger(FLUID).unwrap().emitted / held) as f32, 1.0, 1e-4);
    }
}
