//! SPH and MPH on their own: rest, materials, sources, and what they conserve.

use flotsam_sim::geometry::{Bounds, Pose};
use flotsam_sim::liquid::{Emitter, EmitterKind, Material};
use flotsam_sim::particles::Method;
use flotsam_sim::surface::{Surface, SurfaceSettings};
use flotsam_sim::{Frame, Scene, World};
use glam::{Vec3, vec3};

use crate::rig::*;

fn top_speed(frames: &[Frame]) -> f32 {
    frames.iter().map(|frame| water(frame).top_speed()).fold(0.0, f32::max)
}

#[test]
fn still_water_keeps_its_level_touches_its_walls_and_has_its_weight_as_pressure() {
    for method in [Method::Sph, MPH] {
        // The second tank is no whole number of spacings wide or deep.
        for (tank, depth) in [(vec3(0.4, 0.6, 0.3), 0.3), (vec3(0.41, 0.6, 0.317), 0.29)] {
            let frames = run(&particle_pool(tank, tank.with_y(depth), 0.025, method), 2.0);
            let error =
                |frame: &Frame| (water(frame).level(0.5 * tank, &[], &GO).unwrap().unwrap() - depth).abs();
            assert_near("the level's worst error", frames.iter().map(error).fold(0.0, f32::max), 0.0, 0.0125);
            let pressure = |frame: &Frame| water(frame).pressure(vec3(0.2, 0.1, 0.15)).unwrap();
            let expected = 1000.0 * G * (depth - 0.1);
            assert_near("pressure", mean(frames[25..].iter().map(pressure)), expected, 0.15 * expected);
            let beside = water(last(&frames)).positions().map(|point| point.x).filter(|&x| x < 0.025);
            assert_near("the first layer", mean(beside), 0.0125, 0.003);
            assert!(top_speed(&frames[40..]) < 0.25, "{}", top_speed(&frames[40..]));
            assert!(method == MPH || last(&frames).balance(FLUID).unwrap().density_error < 1.1e-3);
        }
    }
}

#[test]
fn a_light_liquid_rises_through_a_heavy_one() {
    let mut scene = particle_pool(vec3(0.3, 0.5, 0.02), Vec3::ZERO, 0.01, Method::Sph);
    let mut oil = Material::default();
    let mut drop = Emitter::new(ball(0.06), Pose::at(vec3(0.14, 0.08, 0.01)), Vec3::ZERO);
    oil.density = Some(700.0);
    drop.source = 1;
    particles(&mut scene).materials.push(oil);
    particles(&mut scene).fills = vec![drop, block(Vec3::ZERO, vec3(0.3, 0.3, 0.02))];
    let frames = run(&scene, 3.0);
    let heights = water(last(&frames)).positions().zip(water(last(&frames)).sources());
    assert_near(
        "the oil's height",
        mean(heights.filter(|(_, source)| **source == 1).map(|(point, _)| point.y)),
        0.28,
        0.025,
    );
}

#[test]
fn a_viscous_column_slides_down_between_walls_at_poiseuilles_speed() {
    for method in [Method::Sph, MPH] {
        let mut scene = particle_pool(vec3(0.1, 2.0, 0.01), Vec3::ZERO, 0.005, method);
        particles(&mut scene).fills.push(block(vec3(0.0, 1.0, 0.0), vec3(0.1, 1.6, 0.01)));
        particles(&mut scene).materials[0].viscosity = 50.0;
        let sums = last(&film(&scene, DOWN, 0.04, 4)).balance(FLUID).unwrap();
        let expected = 1000.0 * G * 0.01 / (12.0 * 50.0);
        assert_near("mean speed", (-sums.momentum.y / sums.mass) as f32, expected, 0.2 * expected);
    }
}

#[test]
fn tension_rounds_a_cube_and_adhesion_sets_how_far_a_drop_spreads() {
    let drop = |from: f32, angle: f32| {
        let mut scene = particle_pool(Vec3::splat(0.03), Vec3::ZERO, 0.001, Method::Sph);
        particles(&mut scene).fills.push(block(vec3(0.008, from, 0.012), vec3(0.022, from + 0.006, 0.018)));
        particles(&mut scene).surface_tension = 0.072;
        particles(&mut scene).materials[0].viscosity = 0.05;
        particles(&mut scene).contact_angle = angle.to_radians();
        let frames = film(&scene, Vec3::ZERO, 0.05, 4);
        Vec3::from_array(Vec3::AXES.map(|axis| water(last(&frames)).spread(axis).unwrap()))
    };
    let free = drop(0.012, 90.0);
    assert!(free.max_element() < 1.2 * free.min_element(), "{free}");
    let [wetting, beaded] = [30.0, 150.0].map(|angle| drop(0.0, angle).y);
    assert!(wetting < 0.65 * beaded && beaded > 0.8 * free.y, "{wetting} {beaded} {free}");
}

#[test]
fn overlapping_fills_and_inflows_make_no_burst_and_no_double_volume() {
    for method in [Method::Sph, MPH] {
        let tank = vec3(0.5, 0.6, 0.3);
        let mut scene = particle_pool(tank, tank.with_y(0.25), 0.025, method);
        particles(&mut scene).fills.push(Emitter::new(
            ball(0.1),
            Pose::at(vec3(0.21, 0.12, 0.14)),
            Vec3::ZERO,
        ));
        assert_eq!(World::new(scene.clone(), &GO).unwrap().particle_count(), 20 * 10 * 12);

        let stream =
            |x: f32| Emitter::new(cuboid(Vec3::splat(0.1)), Pose::at(vec3(x, 0.125, 0.15)), 0.3 * Vec3::X);
        particles(&mut scene).inflows = vec![stream(0.1), stream(0.1), stream(0.113)];
        let frames = run(&scene, 1.0);
        let litres =
            1e3 * (last(&frames).ledger(FLUID).unwrap().emitted - frames[0].ledger(FLUID).unwrap().emitted);
        assert!(litres < 3.3 && top_speed(&frames) < 1.2, "{litres} L, {} m/s", top_speed(&frames));
    }
}

#[test]
fn a_nozzle_gives_its_litres_even_under_water_and_a_drain_takes_them() {
    let mut scene = particle_pool(vec3(0.4, 0.6, 0.3), vec3(0.4, 0.15, 0.3), 0.025, Method::Sph);
    let mut nozzle = Emitter::new(ball(0.05), Pose::at(vec3(0.2, 0.03, 0.15)), Vec3::ZERO);
    nozzle.kind = EmitterKind::Nozzle;
    nozzle.flow = 0.003;
    let mut drain = block(vec3(0.0, 0.0, 0.0), vec3(0.08, 0.05, 0.08));
    drain.kind = EmitterKind::Drain;
    particles(&mut scene).inflows = vec![nozzle.clone(), nozzle, drain];
    let frames = steered(&scene, 3.0, |time, drive| {
        drive.fluids[0]
            .emitters
            .iter_mut()
            .enumerate()
            .for_each(|(at, spout)| spout.open = (time < 2.0) == (at < 2));
    });
    assert_near("litres", 1e3 * volume(&scene, &frames[50]), 30.0, 0.6);
    assert!(top_speed(&frames) < 3.5, "{}", top_speed(&frames));
    let ledger = last(&frames).ledger(FLUID).unwrap();
    assert!(ledger.drained > 0.003);
    assert_near("the rest", volume(&scene, last(&frames)), (ledger.emitted - ledger.drained) as f32, 6e-4);
}

#[test]
fn a_particle_a_kilometre_away_costs_no_memory_and_none_at_all_is_an_empty_frame() {
    for method in [Method::Sph, MPH] {
        let mut scene = particle_pool(Vec3::ONE, Vec3::splat(0.2), 0.02, method);
        particles(&mut scene).tank = Bounds::new(Vec3::ZERO, Vec3::splat(1001.0));
        particles(&mut scene).fills.push(block(Vec3::splat(1000.0), Vec3::splat(1000.02)));
        particles(&mut scene).has_tank = false;
        scene.memory_budget = 4 << 20;
        let settings = SurfaceSettings { memory_budget: scene.memory_budget, ..SurfaceSettings::default() };
        let frame = Frame::from_bytes(&last(&run(&scene, 0.2)).to_bytes().unwrap()).unwrap();
        assert_near("the fall", water(&frame).front(Vec3::Y, 1.0).unwrap(), 1000.01 - 0.02 * G, 0.015);
        assert!(water(&frame).count() == 1001 && frame.to_bytes().unwrap().len() < 20_000);
        assert!(
            water(&frame).surface(&[], settings, &GO).unwrap().positions.iter().any(|point| point.x > 999.0)
        );

        particles(&mut scene).fills.clear();
        let frames = run(&scene, 0.1);
        assert_eq!((water(last(&frames)).count(), volume(&scene, last(&frames))), (0, 0.0));
        assert!(water(last(&frames)).surface(&[], settings, &GO).unwrap().triangles.is_empty());
    }
}

/// A weightless blob that spins and drifts round a block.
fn spinning(method: Method, viscosity: f32) -> Scene {
    let mut scene = particle_pool(Vec3::ONE, Vec3::ZERO, 0.015, method);
    let mut blob = Emitter::new(ball(0.09), Pose::at(Vec3::splat(0.5)), 0.1 * Vec3::X);
    blob.spin = vec3(0.5, 2.0, 0.0);
    particles(&mut scene).has_tank = false;
    particles(&mut scene).fills.push(blob);
    particles(&mut scene).materials[0].viscosity = viscosity;
    scene.bodies.push(body(cuboid(vec3(0.075, 0.045, 0.06)), vec3(0.52, 0.51, 0.5), 2000.0));
    scene
}

#[test]
fn a_spinning_mph_drop_with_a_solid_keeps_its_momenta_and_never_gains_energy() {
    for viscosity in [0.0, 20.0] {
        let scene = spinning(MPH, viscosity);
        let sums: Vec<Totals> =
            film(&scene, Vec3::ZERO, 0.02, 25).iter().map(|frame| totals(&scene, frame)).collect();
        sums.iter().for_each(|later| later.assert_keeps(&sums[0]));
        assert!(
            sums.windows(2).all(|pair| pair[1].energy <= pair[0].energy)
                && sums[25].energy > 0.5 * sums[0].energy
        );
    }
}

#[test]
fn viscosity_does_not_brake_rigid_rotation() {
    for method in [Method::Sph, MPH] {
        let mut scene = spinning(method, 2000.0);
        scene.bodies.clear();
        let frames = film(&scene, Vec3::ZERO, 0.02, 10);
        let [before, after] = [&frames[0], last(&frames)].map(|frame| totals(&scene, frame));
        after.assert_keeps(&before);
        assert_near("energy kept", (after.energy / before.energy) as f32, 1.0, 0.02);
    }
}

#[test]
fn the_surface_has_velocities_holds_steady_and_can_lose_its_small_drops() {
    let mut scene = spinning(Method::Sph, 2000.0);
    scene.bodies.clear();
    particles(&mut scene).fills[0].spin = Vec3::ZERO;
    particles(&mut scene).fills.push(Emitter::new(ball(0.025), Pose::at(Vec3::splat(0.8)), 0.1 * Vec3::X));
    let mut settings = SurfaceSettings { velocities: true, ..SurfaceSettings::default() };
    let frames = film(&scene, Vec3::ZERO, 0.04, 6);
    let surfaces: Vec<Surface> =
        frames.iter().map(|frame| water(frame).surface(&[], settings, &GO).unwrap()).collect();
    for surface in &surfaces {
        assert!(surface.velocities.len() == surface.positions.len() && is_closed(surface));
        assert!(surface.velocities.iter().all(|velocity| velocity.distance(0.1 * Vec3::X) < 0.005));
        assert_near(
            "volume as it crosses the cells",
            (surface.volume() / surfaces[0].volume()) as f32,
            1.0,
            0.01,
        );
    }
    settings.smallest_droplet = 0.08;
    let fewer = water(&frames[0]).surface(&[], settings, &GO).unwrap();
    let has_drop = |surface: &Surface| surface.positions.iter().any(|point| point.y > 0.7);
    assert!(has_drop(&surfaces[0]) && !has_drop(&fewer) && is_closed(&fewer) && fewer.volume() > 0.002);
}
