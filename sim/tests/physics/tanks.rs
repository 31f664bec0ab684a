//! Which walls a body meets in a scene with several tanks.

use flotsam_sim::Scene;
use flotsam_sim::geometry::Bounds;
use flotsam_sim::liquid::Liquid;
use flotsam_sim::smoke::{Side, Smoke};
use glam::{Vec3, vec3};

use crate::rig::*;

#[test]
fn two_pools_that_lie_apart_each_float_their_block_and_stop_their_stone() {
    const DEPTH: f32 = 0.3;
    const BLOCK: Vec3 = vec3(0.3, 0.2, 0.3);
    const STONE: f32 = 0.15;
    let tank = vec3(0.8, 0.6, 0.5);
    let pools = [(Vec3::ZERO, 300.0), (vec3(2.0, -1.0, 1.0), 600.0)];
    let mut scene = Scene::default();
    for (corner, density) in pools {
        let mut liquid = Liquid::new(Bounds::new(corner, corner + tank), 0.05);
        liquid.fills.push(block(corner, corner + tank.with_y(DEPTH)));
        scene.add_fluid(liquid);
        // A fill leaves out the bodies, so the level stays at `DEPTH` for a block that starts at its draft.
        let height = DEPTH + BLOCK.y * (0.5 - density / 1000.0);
        scene.bodies.push(body(cuboid(BLOCK), corner + vec3(0.25, height, 0.25), density));
        scene.bodies.push(body(cuboid(Vec3::splat(STONE)), corner + vec3(0.625, 0.1, 0.25), 3000.0));
    }
    each_method(&scene, |scene| {
        let frames = film(scene, DOWN, 0.04, 25);
        for (pool, (corner, _)) in pools.into_iter().enumerate() {
            let height = mean(frames[10..].iter().map(|frame| frame.bodies[2 * pool].centre.y));
            assert_near("block", height, scene.bodies[2 * pool].pose.position.y, 0.01);
            let stone = last(&frames).bodies[2 * pool + 1].centre - corner;
            assert_near("stone", stone.distance(vec3(0.625, 0.5 * STONE, 0.25)), 0.0, 0.02);
        }
    });
}

#[test]
fn a_body_meets_the_tanks_that_it_starts_in_or_above() {
    let mut scene = pool(vec3(4.0, 1.0, 4.0), Vec3::ZERO, 0.5);
    let inner = Smoke::new(Bounds::new(Vec3::splat(0.5), Vec3::splat(1.5)), 0.25);
    let mut shelf = Smoke::new(Bounds::new(vec3(2.5, 2.0, 2.5), vec3(3.5, 3.0, 3.5)), 0.25);
    shelf.sides[0] = [Side::Open; 2];
    shelf.sides[2] = [Side::Open; 2];
    scene.add_fluid(inner);
    scene.add_fluid(shelf);
    for (place, start, expected) in [
        ("beside the inner tank", vec3(2.0, 0.7, 1.0), [true, false, false]),
        ("in the inner tank", vec3(1.0, 0.7, 1.0), [true, true, false]),
        ("above the inner tank", vec3(1.0, 5.0, 1.0), [true, true, false]),
        ("under the shelf", vec3(3.0, 1.5, 3.0), [true, false, false]),
        ("on the shelf", vec3(3.0, 2.5, 3.0), [false, false, true]),
        ("past the shelf's open side", vec3(2.0, 2.5, 3.0), [true, false, false]),
        ("outside them all", vec3(-1.0, 0.7, 1.0), [true, false, false]),
    ] {
        scene.bodies = vec![body(ball(0.1), start, 500.0)];
        let met: Vec<bool> = scene.each_fluid().map(|(fluid, _)| scene.meets_tank(fluid, 0)).collect();
        assert_eq!(met, expected, "{place}");
    }
}

#[test]
fn a_tank_that_two_fluids_share_counts_once_at_its_true_size() {
    let tank = Bounds::new(Vec3::ZERO, Vec3::splat(1.1));
    let mut scene = Scene::of(Smoke::new(tank, 0.25));
    assert_ne!(scene.assembly().tanks[0].bounds, tank);
    scene.add_fluid(Liquid::new(tank, 0.25));
    let tanks = scene.assembly().tanks;
    assert_eq!(tanks.len(), 1);
    assert_eq!(tanks[0].bounds, tank);
}
