//! Freezing, melting and heat.

use flotsam_sim::geometry::Pose;
use flotsam_sim::liquid::Emitter;
use flotsam_sim::particles::{Change, Method, Process};
use flotsam_sim::{Frame, Scene};
use glam::{Vec3, vec3};

use crate::rig::*;

fn weightless(method: Method, changes: [Process; 2]) -> Scene {
    let mut scene = particle_pool(Vec3::ONE, Vec3::ZERO, 0.02, method);
    particles(&mut scene).has_tank = false;
    particles(&mut scene).changes = changes.map(|process| Change::new(process, None)).into();
    scene
}

/// Each change starts at its time.
fn timed(scene: &Scene, starts: [f32; 2]) -> Vec<Frame> {
    steered(scene, 1.2, |time, drive| {
        drive.gravity = Vec3::ZERO;
        drive.fluids[0]
            .changes
            .iter_mut()
            .zip(starts)
            .for_each(|(change, start)| change.is_active = time >= start);
    })
}

fn frozen_share(frame: &Frame) -> f64 {
    frame.balance(FLUID).map_or(0.0, |sums| sums.frozen_mass / sums.mass)
}

#[test]
fn freezing_and_then_melting_keeps_mass_and_both_momenta() {
    for method in [Method::Sph, MPH] {
        let mut scene = weightless(method, [Process::Freeze { swelling: 0.09 }, Process::Melt]);
        let mut slab =
            Emitter::new(cuboid(vec3(0.24, 0.08, 0.12)), Pose::at(Vec3::splat(0.4)), 0.1 * Vec3::X);
        slab.spin = vec3(1.0, 2.0, 0.0);
        particles(&mut scene).fills.push(slab);
        let frames = timed(&scene, [0.1, 0.9]);
        frames.iter().for_each(|frame| totals(&scene, frame).assert_keeps(&totals(&scene, &frames[0])));
        assert_eq!([1, 10, 30].map(|at| frozen_share(&frames[at])), [0.0, 1.0, 0.0]);
        // Liquid would fly apart. A floe only swells.
        let size = |frame: &Frame| {
            Vec3::from_array(Vec3::AXES.map(|axis| water(frame).spread(axis).unwrap())).length()
        };
        assert_near("growth", size(&frames[22]) / size(&frames[2]), 1.03, 0.015);
        assert!(size(&frames[30]) > 1.05 * size(&frames[22]));
    }
}

#[test]
fn a_body_melts_into_its_own_mass_and_momenta() {
    let mut scene = weightless(Method::Sph, [Process::Melt; 2]);
    scene.bodies.push(body(cuboid(vec3(0.25, 0.16, 0.2)), Vec3::splat(0.4), 917.0));
    scene.bodies[0].velocity = vec3(0.2, 0.0, 0.1);
    scene.bodies[0].spin = vec3(0.5, 1.0, 0.0);
    scene.link_mut(FLUID, 0).melts_from = Some(-10.0);
    let frames = timed(&scene, [0.5; 2]);
    frames.iter().for_each(|frame| totals(&scene, frame).assert_keeps(&totals(&scene, &frames[0])));
    assert!(frames[10].bodies[0].is_present && !last(&frames).bodies[0].is_present);
    assert_eq!(water(last(&frames)).count(), 917);
}

#[test]
fn a_cold_spot_makes_ice_that_floats_and_warm_air_melts_it() {
    let mut scene = particle_pool(vec3(0.4, 0.4, 0.02), vec3(0.4, 0.22, 0.02), 0.01, Method::Sph);
    let spot = (cuboid(vec3(0.16, 0.08, 0.1)), Pose::at(vec3(0.2, 0.1, 0.0)));
    let change = |process, region, temperature: f32| {
        let mut change = Change::new(process, region);
        change.start.temperature = Some(temperature);
        change
    };
    particles(&mut scene).diffusivity = 1e-5;
    // The spot is cold for too short a time to take any.
    particles(&mut scene).latent_heat = 0.0;
    particles(&mut scene).changes = vec![
        change(Process::Heat { rate: 20.0 }, Some(spot), -30.0),
        change(Process::Heat { rate: 30.0 }, None, 200.0),
        change(Process::Freeze { swelling: 0.2 }, None, 0.0),
        change(Process::Melt, None, 1.0),
    ];
    let frames = steered(&scene, 6.0, |time, drive| {
        drive.fluids[0].changes[0].is_active = time < 0.1;
        drive.fluids[0].changes[1].is_active = time > 3.0;
    });
    let ice = water(&frames[74]).phase(true);
    assert_near("frozen", frozen_share(&frames[74]) as f32, 0.145, 0.02);
    assert!(ice.front(Vec3::Y, 1.0).unwrap() > 0.22 && ice.centre().unwrap().y > 0.18, "{:?}", ice.centre());
    assert!(frozen_share(last(&frames)) < 0.6 * frozen_share(&frames[74]));
}

/// At the freezing point, Newton's cooling takes `rate × the gap` kelvins a second, and water's latent heat is worth 79.8.
#[test]
fn freezing_and_melting_each_wait_for_the_latent_heat() {
    let mut scene = weightless(Method::Sph, [Process::Freeze { swelling: 0.0 }, Process::Melt]);
    let liquid = particles(&mut scene);
    liquid.fills.push(block(Vec3::splat(0.4), Vec3::splat(0.5)));
    liquid.materials[0].temperature = 0.0;
    liquid.longest_step = Some(0.004);
    liquid.changes.insert(
        0,
        Change::new(Process::Heat { rate: 2.0 }, Some((cuboid(Vec3::splat(3.0)), Pose::IDENTITY))),
    );
    liquid.changes.iter_mut().for_each(|change| change.start.temperature = Some(0.0));
    let frames = steered(&scene, 3.6, |time, drive| {
        drive.gravity = Vec3::ZERO;
        drive.fluids[0].changes[0].temperature = Some(if time < 1.05 { -40.0 } else { 20.0 });
    });
    let frozen = frames.iter().position(|frame| frozen_share(frame) == 1.0).unwrap();
    let melted = frames.iter().rposition(|frame| frozen_share(frame) > 0.0).unwrap() + 1;
    assert_near("half way", frozen_share(&frames[12]) as f32, 0.48, 0.02);
    assert_near("freezing", 0.04 * frozen as f32, 79.8 / 80.0, 0.05);
    // By 1.05 s the ice is 4 degrees under, which takes 0.09 s to undo.
    assert_near("melting", 0.04 * melted as f32, 1.05 + 0.09 + 79.8 / 40.0, 0.1);
}

#[test]
fn a_floe_slides_on_the_floor_by_coulombs_law() {
    each([Method::Sph, MPH], |method| {
        for (friction, slope) in [(0.1, 0.3), (0.4, 0.3), (0.0, 0.2)] {
            let mut scene = particle_pool(vec3(2.0, 0.3, 0.4), Vec3::ZERO, 0.02, method);
            let liquid = particles(&mut scene);
            liquid.fills.push(block(vec3(0.1, 0.0, 0.1), vec3(0.3, 0.06, 0.3)));
            liquid.changes.push(Change::new(Process::Freeze { swelling: 0.0 }, None));
            liquid.floe_friction = friction;
            let frames = film(&scene, G * vec3(slope, -1.0, 0.0), 0.04, 15);
            let speed = |at: usize| mean(water(&frames[at]).velocities().map(|velocity| velocity.x));
            assert_near("acceleration", (speed(15) - speed(5)) / 0.4, G * (slope - friction).max(0.0), 0.05);
        }
    });
}

#[test]
fn friction_stops_a_floe_that_slides_on_another() {
    let rider_speed = |friction: f32| {
        let mut scene = particle_pool(vec3(1.6, 0.3, 0.4), Vec3::ZERO, 0.02, Method::Sph);
        let liquid = particles(&mut scene);
        liquid.fills.push(block(vec3(0.1, 0.0, 0.0), vec3(1.3, 0.06, 0.4)));
        liquid.fills.push(Emitter { velocity: Vec3::X, ..block(vec3(0.2, 0.08, 0.1), vec3(0.4, 0.14, 0.3)) });
        liquid.changes.push(Change::new(Process::Freeze { swelling: 0.0 }, None));
        liquid.floe_friction = friction;
        let end = run(&scene, 0.4).pop().unwrap();
        let all = water(&end).positions().zip(water(&end).velocities());
        mean(all.filter(|(point, _)| point.y > 0.06).map(|(_, velocity)| velocity.x))
    };
    let [smooth, rough] = [0.0, 0.5].map(rider_speed);
    assert!(rough < 0.05 && smooth > 0.2, "{smooth} {rough}");
}
