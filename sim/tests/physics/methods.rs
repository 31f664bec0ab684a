//! The four coupling methods, and contacts and joints inside the solve.

use flotsam_sim::rigid::{Coordinate, Freedom, Joint, Motion};
use flotsam_sim::{Coupling, CouplingMethod, Link, Scene};
use glam::{Vec3, vec3};

use crate::rig::*;

fn floating_height([density, cell]: [f32; 2], change: impl Fn(&mut Link)) -> f32 {
    let mut scene = pool(Vec3::ONE, vec3(1.0, 0.4, 1.0), cell);
    scene.bodies.push(body(cuboid(vec3(0.4, 0.2, 0.4)), vec3(0.5, 0.52, 0.5), density));
    change(scene.link_mut(FLUID, 0));
    mean(film(&scene, DOWN, 0.04, 200)[125..].iter().map(|frame| frame.bodies[0].centre.y))
}

#[test]
fn every_method_floats_a_box_over_its_range() {
    use CouplingMethod::{Iterated, Partitioned, RigidFluid};
    for (method, lightest, cell) in
        [(Iterated, 10.0, 0.0625), (Partitioned, 500.0, 0.0625), (RigidFluid, 500.0, 0.04)]
    {
        for density in [lightest, 900.0] {
            let height = floating_height([density, cell], |link| link.method = method);
            assert_near(&format!("{method:?}"), height, 0.5 - 0.168e-3 * density, 0.008);
        }
    }
}

#[test]
fn strength_scales_the_liquids_force_and_a_drifter_raises_no_water() {
    assert_near(
        "twice as strong",
        floating_height([1000.0, 0.0625], |link| link.strength = 2.0),
        0.416,
        0.008,
    );
    assert_near(
        "drifting",
        floating_height([300.0, 0.0625], |link| link.direction = Coupling::FluidMovesBody),
        0.44,
        0.008,
    );
}

#[test]
fn iterating_reaches_the_monolithic_answer_for_a_bubble() {
    let speed = |method| {
        let mut scene = pool(vec3(1.0, 1.2, 1.0), Vec3::ONE, 0.03);
        scene.bodies.push(body(ball(0.15), Vec3::splat(0.5), 10.0));
        scene.link_mut(FLUID, 0).method = method;
        last(&film(&scene, DOWN, 0.005, 8)).bodies[0].velocity.y
    };
    let expected = speed(CouplingMethod::Monolithic);
    assert_near("speed", speed(CouplingMethod::Iterated), expected, 0.01 * expected);
}

/// A heavy box dropped onto a light one that seals a full tank.
fn piston(method: CouplingMethod) -> Scene {
    let mut scene = pool(vec3(0.4, 1.0, 0.4), vec3(0.4, 0.3, 0.4), 0.025);
    scene.bodies.push(body(cuboid(vec3(0.4, 0.1, 0.4)), vec3(0.2, 0.35, 0.2), 500.0));
    scene.bodies.push(body(cuboid(Vec3::splat(0.25)), vec3(0.2, 0.6, 0.2), 20_000.0));
    for body in 0..2 {
        scene.link_mut(FLUID, body).method = method;
        scene.bodies[body].friction = 0.0;
    }
    scene
}

#[test]
fn trapped_liquid_holds_up_a_box_under_a_box() {
    for method in [CouplingMethod::Monolithic, CouplingMethod::Iterated] {
        each_method(&piston(method), |scene| {
            let frames = film(scene, DOWN, 0.04, 40);
            let [lower, upper] = last(&frames).bodies[..] else { unreachable!() };
            assert_near("piston", lower.centre.y, 0.35, 0.002);
            assert_near("load", upper.centre.y - lower.centre.y, 0.175, 0.002);
            let weight = G * (scene.bodies[0].mass() + scene.bodies[1].mass());
            assert_near("force", lower.fluid_force.y, weight, 0.02 * weight);
        });
    }
    assert!(last(&run(&piston(CouplingMethod::Partitioned), 1.0)).bodies[0].centre.y < 0.3);
}

#[test]
fn a_piston_seals_under_tons_in_a_tank_that_is_no_whole_number_of_cells() {
    let mut scene = piston(CouplingMethod::Monolithic);
    liquid(&mut scene).cell = 0.033;
    scene.bodies[1].density = 300_000.0;
    assert_near("piston", last(&run(&scene, 1.0)).bodies[0].centre.y, 0.35, 0.003);
}

#[test]
fn a_rope_holds_a_sunken_float_with_its_buoyancy() {
    let mut scene = pool(Vec3::ONE, vec3(1.0, 0.8, 1.0), 0.04);
    scene.bodies.push(body(ball(0.15), vec3(0.5, 0.3, 0.5), 20.0));
    let anchors = [vec3(0.5, 0.0, 0.5), vec3(0.5, 0.15, 0.5)];
    scene.joints.push(Joint::span(None, 0, anchors, Freedom::between(f32::NEG_INFINITY, 0.25)));
    each_method(&scene, |scene| {
        let frames = film(scene, DOWN, 0.04, 60);
        let buoyancy = 49.0 * G * scene.bodies[0].mass();
        let tension = mean(frames[35..].iter().map(|frame| -frame.joints[0].force.y));
        assert_near("tension", tension, buoyancy, 0.03 * buoyancy);
        let length = |frame: &flotsam_sim::Frame| frame.joints[0].values[Coordinate::Distance as usize];
        assert_near("length", frames.iter().map(length).fold(0.0, f32::max), 0.25, 0.002);
    });
}

#[test]
fn under_water_a_block_sticks_or_slides_by_coulombs_law() {
    let travel = |way: Vec3| {
        let mut scene = pool(vec3(1.5, 0.5, 0.5), vec3(1.5, 0.5, 0.5), 0.05);
        scene.bodies.push(body(cuboid(vec3(0.3, 0.15, 0.3)), vec3(0.3, 0.075, 0.25), 5000.0));
        last(&film(&scene, G * way.with_y(-1.0).normalize(), 0.04, 25)).bodies[0].centre.x - 0.3
    };
    assert_near("below the friction angle", travel(0.44 * Vec3::X), 0.0, 1e-3);
    // Buoyancy takes a fifth of its weight, and the liquid adds about a fifth to its mass.
    let acceleration = 0.8 / 1.2 * G * (0.7 - 0.5) / 1.49f32.sqrt();
    assert_near("above it", travel(0.7 * Vec3::X), 0.5 * acceleration, 0.1 * acceleration);
    // The bound is a disc, and not a square.
    assert!(travel(vec3(0.4, 0.0, 0.4)) > 0.05);
}

#[test]
fn still_water_loads_a_dam_by_the_square_of_its_depth() {
    for depth in [0.3, 0.53] {
        let mut scene = pool(vec3(1.0, 0.7, 0.4), vec3(0.62, depth, 0.4), 0.025);
        scene.bodies.push(body(cuboid(vec3(0.2, 1.0, 0.6)), vec3(0.71, 0.3, 0.2), 1.0));
        scene.bodies[0].motion = Motion::Static;
        let frames = film(&scene, DOWN, 0.04, 25);
        let expected = 0.5 * 1000.0 * G * depth * depth * 0.4;
        assert_near(
            "load",
            mean(frames[10..].iter().map(|frame| frame.bodies[0].fluid_force.x)),
            expected,
            0.03 * expected,
        );
        let water = water(last(&frames));
        assert_near("pressure", water.pressure(vec3(0.3, 0.0, 0.2)).unwrap(), 1000.0 * G * depth, 60.0);
        assert_near("level", water.level(vec3(0.3, 0.0, 0.2), &[], &GO).unwrap().unwrap(), depth, 0.004);
    }
}
