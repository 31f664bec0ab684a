//! A gas in a large tank or in none, where only a part has a grid.

use flotsam_sim::geometry::{Bounds, Pose};
use flotsam_sim::liquid::Emitter;
use flotsam_sim::smoke::{Current, Method, Quantity, Smoke, SmokeFrame};
use flotsam_sim::{Drive, Effect, Force, ForceState, Scene, World};
use glam::{Vec3, vec3};

use crate::rig::*;
use crate::smoke_ledger::lost;

/// A warm source at the origin, with no tank.
pub fn open_air(cell: f32) -> Scene {
    let mut smoke = Smoke::unbounded(Vec3::ZERO, cell);
    smoke.inflows.push(Emitter::new(ball(0.12), Pose::IDENTITY, Vec3::ZERO));
    smoke.materials[0].heat = 120.0;
    Scene::of(smoke)
}

fn gridded(smoke: &SmokeFrame) -> i32 {
    let (first, last) = smoke.gridded_cells();
    (last - first + 1).element_product()
}

fn centre(smoke: &SmokeFrame) -> Vec3 {
    smoke.centre_and_spread().unwrap()[0]
}

#[test]
fn a_plume_on_a_part_of_a_large_tank_rises_as_on_all_of_it() {
    let mut scene = open_air(0.04);
    let source = gas(&mut scene).clone();
    let tank = Bounds::new(vec3(-1.6, -0.2, -1.6), vec3(1.6, 2.6, 1.6));
    *gas(&mut scene) =
        Smoke { inflows: source.inflows, materials: source.materials, ..Smoke::new(tank, 0.04) };
    let part = run(&scene, 1.4).pop().unwrap();
    // Any force gives all of a tank a grid.
    scene.forces.push(Force::new(Effect::Drag, ForceState { strength: 1e-6, ..ForceState::default() }));
    let all = run(&scene, 1.4).pop().unwrap();
    let [part, all] = [&part, &all].map(smoke_of);
    assert!(4 * gridded(part) < gridded(all), "{} {}", gridded(part), gridded(all));
    assert_near("height", centre(part).y / centre(all).y, 1.0, 0.04);
    assert_near("amount", (part.total(Quantity::Smoke) / all.total(Quantity::Smoke)) as f32, 1.0, 0.04);
    let ledger = part.ledger(Quantity::Smoke).unwrap();
    assert!(ledger.escaped < 1e-5 * ledger.emitted, "{ledger:?}");
}

#[test]
fn the_grid_follows_a_source_through_the_open_air_and_drops_what_has_faded() {
    let mut scene = open_air(0.05);
    gas(&mut scene).fading = 12.0;
    gas(&mut scene).materials[0].heat = 0.0;
    gas(&mut scene).inflows[0].inherit = 0.0;
    let frames = steered(&scene, 4.0, |time, drive| drive.fluids[0].emitters[0].pose.position.x = 2.0 * time);
    let end = smoke_of(last(&frames));
    assert_near("the smoke's place", centre(end).x, 7.85, 0.15);
    assert!(end.bounds().min.x > 2.0, "{:?}", end.bounds());
    assert_near("lost", lost(end, Quantity::Smoke), 0.0, 1e-3);
    assert_eq!(end.at(Quantity::Smoke, Vec3::ZERO), 0.0);
}

#[test]
fn a_wind_carries_a_puff_through_the_open_air_at_its_own_speed() {
    let mut scene = open_air(0.05);
    let settings = gas(&mut scene);
    settings.fills = std::mem::take(&mut settings.inflows);
    settings.materials[0].heat = 0.0;
    scene.forces.push(Force::new(
        Effect::Wind,
        ForceState { strength: 50.0, vector: 2.0 * Vec3::X, ..ForceState::default() },
    ));
    let frames = run(&scene, 2.0);
    let [middle, end] = [25, 50].map(|frame| smoke_of(&frames[frame]));
    assert_near("travel", centre(end).distance(centre(middle) + 2.0 * Vec3::X), 0.0, 0.03);
    assert_near(
        "amount",
        (end.total(Quantity::Smoke) / smoke_of(&frames[0]).total(Quantity::Smoke)) as f32,
        1.0,
        2e-3,
    );
    assert_near("the far air", end.at(Quantity::Velocity(0), Vec3::splat(30.0)), 2.0, 0.02);
}

#[test]
fn smoke_that_outgrows_the_budget_stops_the_run() {
    let mut scene = open_air(0.02);
    gas(&mut scene).method = Method::MacCormack;
    gas(&mut scene).inflows[0].velocity.y = 5.0;
    scene.memory_budget = gas(&mut scene).first_grid().estimated_bytes() * 3 / 2;
    let mut world = World::new(scene.clone(), &GO).unwrap();
    let error = (0..50).find_map(|_| world.advance(0.04, &[Drive::still(&scene)], &GO).err()).unwrap();
    assert!(error.to_string().contains("need a grid of"), "{error}");
}

/// Far sides that acted as mirrors would squeeze it, and take a tenth of its energy in each second.
#[test]
fn a_ring_keeps_its_energy_as_the_grid_follows_it() {
    let mut smoke = Smoke::unbounded(Vec3::ZERO, 0.02);
    smoke.currents.push(Current::Ring {
        centre: Vec3::ZERO,
        direction: Vec3::X,
        radius: 0.2,
        core: 0.07,
        circulation: 0.524,
    });
    let frames = film(&Scene::of(smoke), Vec3::ZERO, 0.25, 6);
    assert!(frames.iter().all(|frame| smoke_of(frame).cells().y <= 64), "the grid has grown for nothing");
    let kept = smoke_of(last(&frames)).energy() / smoke_of(&frames[0]).energy();
    assert_near("energy", kept as f32, 0.98, 0.03);
}

#[test]
fn bodies_that_fall_away_from_the_smoke_take_no_grid_with_them() {
    let mut scene = open_air(0.06);
    gas(&mut scene).fading = 3.0;
    gas(&mut scene).materials[0].heat = 0.0;
    for place in [vec3(0.5, 0.5, 0.0), vec3(30.0, 0.0, 30.0)] {
        scene.bodies.push(body(cuboid(Vec3::splat(0.25)), place, 1000.0));
    }
    let end = run(&scene, 1.2).pop().unwrap();
    let bounds = smoke_of(&end).bounds();
    assert!(end.bodies[0].centre.y < -6.0 && bounds.min.y > -4.0 && bounds.max.x < 4.0, "{bounds:?}");
}
