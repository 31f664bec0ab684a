//! What cut cells and the particles' motion must keep, and the forces on small and thin bodies.

use flotsam_sim::rigid::{Body, Motion};
use flotsam_sim::{CouplingMethod, Frame};
use glam::{Vec3, vec3};

use crate::rig::*;

#[test]
fn a_ball_that_coasts_in_a_weightless_blob_shares_its_momentum_and_loses_none() {
    use CouplingMethod::{Iterated, Monolithic, RigidFluid, TakahashiLin};
    each([Monolithic, Iterated, TakahashiLin, RigidFluid], |method| {
        let mut scene = pool(Vec3::ONE, Vec3::ZERO, 0.025);
        liquid(&mut scene).fills.push(block(Vec3::splat(0.28), Vec3::splat(0.72)));
        scene
            .bodies
            .push(Body { velocity: vec3(0.4, 0.2, 0.0), ..body(ball(0.08), Vec3::splat(0.46), 1500.0) });
        scene.link_mut(FLUID, 0).method = method;
        let frames = film(&scene, Vec3::ZERO, 0.02, 15);
        let of_ball = |frame: &Frame| scene.bodies[0].mass() * frame.bodies[0].velocity;
        let end = water(last(&frames));
        let of_liquid = 1000.0 * end.particle_volume() as f32 * end.velocities().sum::<Vec3>();
        let start = of_ball(&frames[0]);
        assert!(of_liquid.length() > 0.25 * start.length());
        assert_near(
            "the share lost",
            (of_ball(last(&frames)) + of_liquid).distance(start) / start.length(),
            0.0,
            0.01,
        );
    });
}

#[test]
fn a_small_fixed_body_feels_its_true_buoyancy() {
    each([3.0f32, 4.5], |cells| {
        let mut scene = pool(vec3(0.6, 0.6, 0.6), vec3(0.6, 0.5, 0.6), 0.03);
        let cube = body(cuboid(Vec3::splat(0.03 * cells)), vec3(0.31, 0.243, 0.287), 1000.0);
        let weight = cube.mass() * G;
        scene.bodies.push(Body { motion: Motion::Static, ..cube });
        assert_near("lift", last(&run(&scene, 0.4)).bodies[0].fluid_force.y / weight, 1.0, 0.03);
    });
}

#[test]
fn a_thin_plate_sinks_if_it_is_steel_and_floats_if_it_is_wood() {
    let height = |density: f32| {
        let mut scene = pool(vec3(0.8, 0.5, 0.8), vec3(0.8, 0.25, 0.8), 0.035);
        scene.bodies.push(body(cuboid(vec3(0.3, 0.001, 0.25)), vec3(0.4, 0.29, 0.4), density));
        last(&run(&scene, 4.0)).bodies[0].centre.y
    };
    assert_near("steel", height(7850.0), 0.0, 0.02);
    assert_near("wood", height(500.0), 0.25, 0.035);
}

/// An inflow a fraction of a cell from the floor and the walls once pumped the particles beside it to twenty times its speed.
#[test]
fn an_inflow_near_a_wall_gives_no_more_than_its_own_speed_and_fall() {
    each([0.2f32, 0.5, 0.8], |gap| {
        let mut scene = pool(vec3(4.0, 1.5, 1.2), Vec3::ZERO, 0.1);
        let low = Vec3::splat(0.1 * gap);
        let inflow = block(low, vec3(0.3, 0.6, 1.2 - low.z));
        liquid(&mut scene).inflows.push(flotsam_sim::liquid::Emitter { velocity: 4.0 * Vec3::X, ..inflow });
        liquid(&mut scene).open_sides[0][1] = true;
        let top = run(&scene, 3.0).iter().map(|frame| water(frame).top_speed()).fold(0.0, f32::max);
        // The front of a dam break outruns a free fall from its height, by up to Ritter's 2 √(g h).
        assert!((4.0..1.1 * (4.0 + 2.0 * (G * 0.6).sqrt())).contains(&top), "{top} m/s");
    });
}

#[test]
fn a_slow_inflow_under_water_does_not_stir_the_tank() {
    each([0.0, 5.0], |viscosity: f32| {
        let mut scene = pool(vec3(0.6, 0.6, 0.02), vec3(0.6, 0.4, 0.02), 0.02);
        let inflow = block(vec3(0.1, 0.1, 0.0), vec3(0.2, 0.2, 0.02));
        liquid(&mut scene).inflows.push(flotsam_sim::liquid::Emitter { velocity: 0.01 * Vec3::X, ..inflow });
        liquid(&mut scene).materials[0].viscosity = viscosity;
        assert_near("the top speed", water(last(&run(&scene, 1.0))).top_speed(), 0.01, 0.03);
    });
}

/// Takahashi and Lin solve the contacts after the liquid, so a load reaches trapped liquid a step late.
#[test]
fn contacts_that_are_solved_apart_still_let_a_raft_bear_its_load() {
    let draft = |method| {
        let mut scene = pool(Vec3::ONE, vec3(1.0, 0.4, 1.0), 0.05);
        scene.bodies.push(body(cuboid(vec3(0.6, 0.2, 0.6)), vec3(0.5, 0.46, 0.5), 300.0));
        scene.bodies.push(body(cuboid(vec3(0.2, 0.1, 0.2)), vec3(0.5, 0.61, 0.5), 1800.0));
        (0..2).for_each(|body| scene.link_mut(FLUID, body).method = method);
        mean(run(&scene, 5.0)[75..].iter().map(|frame| frame.bodies[0].centre.y))
    };
    // The draft is 80 mm. The raft starts in 40 mm, so the water rises by 0.36 of the rest.
    let expected = 0.4 + 0.36 * 0.04 - 0.08 + 0.1;
    let apart = draft(CouplingMethod::TakahashiLin);
    assert_near("apart", apart, expected, 0.01);
    assert_ne!(apart, draft(CouplingMethod::Monolithic));
}
