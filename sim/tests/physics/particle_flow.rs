//! SPH and MPH as true liquids: they bear no shear, and weak forces move them.

use std::f32::consts::{PI, TAU};
use std::sync::Arc;

use flotsam_sim::geometry::Pose;
use flotsam_sim::liquid::{Emitter, Material};
use flotsam_sim::particles::Method;
use flotsam_sim::rigid::Motion;
use flotsam_sim::{Drive, Frame, Scene, World};
use glam::{Quat, Vec3, vec3};

use crate::rig::*;

const BOTH: [Method; 2] = [Method::Sph, MPH];
const SPACING: f32 = 0.02;

fn sunk(method: Method, size: Vec3, height: f32, density: f32) -> Scene {
    let mut scene = particle_pool(vec3(0.28, 0.5, 0.28), vec3(0.28, 0.32, 0.28), SPACING, method);
    scene.bodies.push(body(cuboid(size), vec3(0.14, height, 0.14), density));
    scene
}

#[test]
fn a_fixed_body_feels_its_buoyancy_in_every_frame_whatever_its_shape_and_depth() {
    each(BOTH, |method| {
        for (shape, height, tilt) in [
            (cuboid(Vec3::splat(0.06)), 0.09, 0.0),
            (cuboid(Vec3::splat(0.1)), 0.2, 0.5),
            (cuboid(vec3(0.14, 0.01, 0.12)), 0.12, 0.2),
            (ball(0.04), 0.15, 0.0),
        ] {
            // The lift of a plate is a small difference between the large forces on its two sides.
            let tolerance = if shape.bounds().size().y < SPACING { 0.08 } else { 0.02 };
            let buoyancy = -1000.0 * shape.mass().volume as f32 * DOWN;
            let mut scene = sunk(method, Vec3::ONE, height, 1000.0);
            scene.bodies[0].shape = shape;
            scene.bodies[0].motion = Motion::Static;
            scene.bodies[0].pose.rotation = Quat::from_rotation_z(tilt);
            for frame in &film(&scene, DOWN, 0.04, 12)[4..] {
                let error = frame.bodies[0].fluid_force.distance(buoyancy) / buoyancy.y;
                assert_near("the lift's error", error, 0.0, tolerance);
            }
        }
    });
}

#[test]
fn a_cube_a_twentieth_denser_than_water_sinks_and_one_that_much_lighter_rises() {
    each(BOTH, |method| {
        let height = |start, density| {
            last(&run(&sunk(method, Vec3::splat(0.08), start, density), 3.6)).bodies[0].centre.y
        };
        assert_near("sunk", height(0.22, 1050.0), 0.045, 0.01);
        assert_near("risen", height(0.1, 950.0), 0.29, 0.015);
    });
}

#[test]
fn a_body_on_the_floor_feels_its_buoyancy_and_a_light_one_lifts_off() {
    each(BOTH, |method| {
        for shape in [ball(0.05), cuboid(Vec3::splat(0.1))] {
            let mut scene = sunk(method, Vec3::ONE, 0.05, 2500.0);
            scene.bodies[0].shape = shape.clone();
            let lift = last(&run(&scene, 0.4)).bodies[0].fluid_force.y;
            assert_near("lift", lift / (1000.0 * G * shape.mass().volume as f32), 1.0, 0.08);
            scene.bodies[0].density = 700.0;
            assert!(last(&run(&scene, 1.2)).bodies[0].centre.y > 0.2);
        }
    });
}

#[test]
fn a_thin_plate_sinks_or_rises_by_its_own_density() {
    each(BOTH, |method| {
        let travel = |density: f32| {
            last(&run(&sunk(method, vec3(0.12, 0.003, 0.12), 0.16, density), 1.6)).bodies[0].centre.y - 0.16
        };
        let [up, down] = [800.0, 1200.0].map(travel);
        assert!(up > 0.02 && (up + down).abs() < 0.3 * up, "{up} {down}");
    });
}

#[test]
fn a_pool_a_hundred_spacings_deep_stays_calm() {
    each([vec3(0.4, 2.0, SPACING), vec3(0.12, 2.0, 0.12)], |size| {
        let frames = run(&particle_pool(size.with_y(2.4), size, SPACING, Method::Sph), 3.0);
        let fastest = frames[25..].iter().map(|frame| water(frame).top_speed()).fold(0.0, f32::max);
        assert!(fastest < 0.1 * (G * size.y).sqrt(), "{fastest}");
    });
}

#[test]
fn a_standing_wave_four_spacings_high_lasts_and_has_airys_period() {
    let width = 0.4;
    let depth = 0.3;
    let number = PI / width;
    let period = TAU / (G * number * (number * depth).tanh()).sqrt();
    each(BOTH, |method| {
        let mut scene = particle_pool(vec3(width, 0.6, 0.16), Vec3::ZERO, SPACING, method);
        for x in (0..20).map(|column| SPACING * column as f32) {
            let level = depth + 2.0 * SPACING * (number * (x + 0.5 * SPACING)).cos();
            particles(&mut scene).fills.push(block(vec3(x, 0.0, 0.0), vec3(x + SPACING, level, 0.16)));
        }
        let frames = film(&scene, DOWN, f64::from(period / 20.0), 110);
        let offset = |frame: &Frame| 0.5 * width - mean(water(frame).positions().map(|point| point.x));
        let offsets: Vec<f32> = frames.iter().map(offset).collect();
        assert_near("the period", period_of(&offsets) / 20.0, 1.0, 0.04);
        let kept = offsets[90..].iter().copied().fold(0.0, f32::max) / offsets[0];
        assert!((0.7..1.0).contains(&kept), "{kept}");
    });
}

#[test]
fn oil_a_tenth_lighter_than_water_ends_above_it() {
    each(BOTH, |method| {
        let mut scene = particle_pool(vec3(0.3, 0.5, 0.2), Vec3::ZERO, SPACING, method);
        particles(&mut scene).materials.push(Material { density: Some(900.0), ..Material::default() });
        let oil = Emitter { source: 1, ..block(Vec3::ZERO, vec3(0.3, 0.1, 0.2)) };
        particles(&mut scene).fills = vec![oil, block(vec3(0.0, 0.1, 0.0), vec3(0.3, 0.3, 0.2))];
        let end = run(&scene, 8.0).pop().unwrap();
        let oil = water(&end).positions().zip(water(&end).sources()).filter(|(_, source)| **source == 1);
        assert_near("the oil's height", mean(oil.map(|(point, _)| point.y)), 0.25, 0.04);
    });
}

#[test]
fn a_piston_bears_a_heavy_load_that_lands_on_it_and_does_not_throw_it_back() {
    each(BOTH, |method| {
        let mut scene = particle_pool(vec3(0.2, 0.8, 0.2), vec3(0.2, 0.3, 0.2), SPACING, method);
        scene.bodies.push(body(cuboid(vec3(0.2, 0.1, 0.2)), vec3(0.1, 0.35, 0.1), 500.0));
        scene.bodies.push(body(cuboid(Vec3::splat(0.15)), vec3(0.1, 0.5, 0.1), 75.0 / 0.15f32.powi(3)));
        scene.bodies.iter_mut().for_each(|body| (body.bounce, body.friction) = (0.0, 0.0));
        for frame in film(&scene, DOWN, 0.04, 15) {
            // It may sink by 2% of the volume, or rise by a twentieth of a spacing.
            assert!((0.344..0.351).contains(&frame.bodies[0].centre.y), "{}", frame.bodies[0].centre.y);
        }
    });
}

#[test]
fn a_light_ball_rises_at_once_against_its_added_mass() {
    each(BOTH, |method| {
        let mut scene = particle_pool(vec3(1.2, 1.4, 1.2), Vec3::splat(1.2), 0.04, method);
        scene.bodies.push(body(ball(0.15), Vec3::splat(0.6), 100.0));
        for (at, frame) in film(&scene, DOWN, 0.0025, 20).iter().enumerate() {
            let speed = 0.0025 * at as f32 * G * 0.9 / 0.6;
            assert_near("speed", frame.bodies[0].velocity.y, speed, 0.15 * speed + 0.012);
        }
    });
}

#[test]
fn a_bead_of_a_quarter_spacing_settles_at_stokes_speed_and_drags_the_syrup_along() {
    each(BOTH, |method| {
        let mut scene = particle_pool(vec3(0.32, 0.5, 0.32), Vec3::splat(0.32), SPACING, method);
        particles(&mut scene).materials[0].viscosity = 5.0;
        scene.bodies.push(body(ball(0.0025), vec3(0.166, 0.2, 0.158), 3000.0));
        let stokes = 2.0 * 2000.0 * G * 0.0025f32.powi(2) / (9.0 * 5.0);
        for frame in &run(&scene, 0.6)[1..] {
            assert_near("speed", -frame.bodies[0].velocity.y / stokes, 1.0, 0.2);
        }

        particles(&mut scene).has_tank = false;
        particles(&mut scene).fills =
            vec![Emitter::new(ball(0.08), Pose::at(vec3(0.16, 0.2, 0.16)), Vec3::ZERO)];
        scene.bodies[0].velocity = Vec3::X;
        let end = film(&scene, Vec3::ZERO, 0.04, 2).pop().unwrap();
        let taken = end.balance(FLUID).unwrap().momentum.x as f32 / scene.bodies[0].mass();
        assert_near("the syrup's share of the momentum", taken, 1.0, 0.05);
    });
}

#[test]
fn a_drop_swings_with_rayleighs_period_and_keeps_its_volume() {
    let radius = 0.004f32;
    let period = TAU * (1000.0 * radius.powi(3) / (8.0 * 0.072)).sqrt();
    each(BOTH, |method| {
        let mut scene = particle_pool(Vec3::splat(4.0 * radius), Vec3::ZERO, radius / 8.0, method);
        let long = Arc::new(ball(radius).scaled(vec3(1.1, 0.9535, 0.9535)));
        particles(&mut scene).surface_tension = 0.072;
        particles(&mut scene).fills.push(Emitter::new(long, Pose::at(Vec3::splat(2.0 * radius)), Vec3::ZERO));
        let frames = film(&scene, Vec3::ZERO, f64::from(period / 20.0), 45);
        let stretch =
            |frame: &Frame| water(frame).spread(Vec3::X).unwrap() / water(frame).spread(Vec3::Y).unwrap();
        assert_near(
            "the period",
            period_of(&frames.iter().map(stretch).collect::<Vec<_>>()) / 20.0,
            1.0,
            0.1,
        );
        assert_near("the volume", volume(&scene, last(&frames)) / volume(&scene, &frames[0]), 1.0, 0.02);
    });
}

#[test]
fn a_weightless_blob_that_hits_a_body_keeps_both_momenta() {
    let mut scene = particle_pool(Vec3::ONE, Vec3::ZERO, 0.015, Method::Sph);
    particles(&mut scene).has_tank = false;
    particles(&mut scene).fills.push(Emitter {
        spin: 3.0 * Vec3::Y,
        ..Emitter::new(ball(0.1), Pose::at(Vec3::splat(0.5)), Vec3::X)
    });
    scene.bodies.push(body(cuboid(vec3(0.06, 0.16, 0.16)), vec3(0.66, 0.52, 0.5), 3000.0));
    let frames = film(&scene, Vec3::ZERO, 0.02, 10);
    assert!(last(&frames).bodies[0].velocity.x > 0.2);
    totals(&scene, last(&frames)).assert_keeps(&totals(&scene, &frames[0]));
}

#[test]
fn a_deep_column_takes_up_a_sudden_weight_steadily_and_in_few_more_iterations_than_a_shallow_one() {
    let iterations = |depth: f32| {
        let scene =
            particle_pool(vec3(0.16, depth + 0.2, 0.16), vec3(0.16, depth, 0.16), SPACING, Method::Sph);
        let doubled = Drive { gravity: 2.0 * DOWN, ..Drive::still(&scene) };
        let mut world = World::new(scene, &GO).unwrap();
        let report = world.advance(0.04, std::slice::from_ref(&doubled), &GO).unwrap();
        world.advance(0.08, std::slice::from_ref(&doubled), &GO).unwrap();
        for _ in 0..6 {
            world.advance(0.04, std::slice::from_ref(&doubled), &GO).unwrap();
            let pressure = water(&world.frame().unwrap()).pressure(vec3(0.08, 0.1, 0.08)).unwrap();
            assert_near("the pressure", pressure / (2000.0 * G * (depth - 0.1)), 1.0, 0.08);
        }
        report.pressure_iterations as f32 / report.steps as f32
    };
    let [shallow, deep] = [0.4, 3.2].map(iterations);
    assert!(deep < 2.0 * shallow, "{shallow} {deep}");
}
