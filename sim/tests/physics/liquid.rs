use std::f32::consts::PI;

use flotsam_sim::geometry::Pose;
use flotsam_sim::liquid::{Emitter, Transfer};
use flotsam_sim::{Drive, Error, Frame, Part, World};
use glam::{Vec3, vec3};

use crate::rig::*;

/// Kinetic and potential energy for each kilogram.
fn energy(frame: &Frame) -> f32 {
    mean(water(frame).velocities().map(|v| 0.5 * v.length_squared())) + G * water(frame).centre().unwrap().y
}

#[test]
fn still_water_stays_still_in_a_tank_of_whole_or_broken_cells() {
    for cell in [0.05, 0.047] {
        let scene = pool(Vec3::ONE, vec3(1.0, 0.4, 1.0), cell);
        let last = run(&scene, 2.0).pop().unwrap();
        assert_near("mean speed", mean(water(&last).velocities().map(Vec3::length)), 0.0, 0.01);
        assert_near("centre", water(&last).centre().unwrap().y, 0.2, 0.003);
        assert_near("volume", volume(&scene, &last), 0.4, 0.004);
    }
}

#[test]
fn a_blob_in_the_air_falls_at_g_and_keeps_its_sideways_speed() {
    let mut scene = pool(vec3(2.0, 4.0, 1.0), Vec3::ZERO, 0.05);
    let blob = Emitter::new(ball(0.2), Pose::at(vec3(0.5, 3.5, 0.5)), Vec3::X);
    liquid(&mut scene).fills.push(blob);
    let last = run(&scene, 0.6).pop().unwrap();
    assert_near("fall", 3.5 - water(&last).centre().unwrap().y, 0.5 * G * 0.36, 0.005);
    assert_near("drift", water(&last).centre().unwrap().x, 1.1, 0.005);
}

#[test]
fn sloshing_has_the_period_of_linear_theory() {
    for (depth, transfer) in
        [(0.02, Transfer::Flip(0.97)), (0.02, Transfer::Apic), (0.1, Transfer::Flip(0.97))]
    {
        let mut scene = pool(vec3(1.0, 0.7, depth), vec3(1.0, 0.4, depth), 0.02);
        liquid(&mut scene).transfer = transfer;
        let frames = steered(&scene, 4.4, |time, drive| drive.gravity.x = if time < 0.4 { 0.5 } else { 0.0 });
        let sway: Vec<f32> =
            frames[10..].iter().map(|frame| water(frame).centre().unwrap().x - 0.5).collect();
        let crossing = |i: usize| {
            (sway[i] * sway[i + 1] < 0.0).then(|| 0.04 * (i as f32 + sway[i] / (sway[i] - sway[i + 1])))
        };
        let crossings: Vec<f32> = (0..sway.len() - 1).filter_map(crossing).collect();
        let period = 2.0 * (crossings[crossings.len() - 1] - crossings[0]) / (crossings.len() - 1) as f32;
        let expected = 2.0 * PI / (G * PI * (0.4 * PI).tanh()).sqrt();
        assert_near("period", period, expected, 0.03 * expected);
        let height = |part: &[f32]| part.iter().fold(0.0f32, |top, sway| top.max(sway.abs()));
        assert_near("amplitude left", height(&sway[sway.len() - 30..]) / height(&sway[..30]), 0.85, 0.2);
    }
}

#[test]
fn a_dam_break_keeps_its_volume_and_gains_no_energy_with_any_transfer() {
    let left = [Transfer::Pic, Transfer::Apic, Transfer::Flip(0.97)].map(|transfer| {
        let mut scene = pool(vec3(2.0, 1.5, 0.5), vec3(0.5, 1.0, 0.5), 0.05);
        liquid(&mut scene).transfer = transfer;
        let frames = run(&scene, 3.0);
        for frame in frames.iter().step_by(5) {
            assert_near("volume", volume(&scene, frame), 0.25, 0.005);
            assert!(energy(frame) <= 1.01 * energy(&frames[0]), "{transfer:?} gained energy");
        }
        energy(&frames[25])
    });
    assert!(left[0] < left[1] && left[0] < left[2], "PIC must damp the most: {left:?}");
}

#[test]
fn an_inflow_gives_its_section_times_its_speed_until_it_is_shut() {
    for cell in [0.02, 0.033] {
        let mut scene = pool(vec3(0.6, 0.8, 0.6), Vec3::ZERO, cell);
        let nozzle =
            Emitter::new(cuboid(vec3(0.1, 0.03, 0.12)), Pose::at(vec3(0.3, 0.6, 0.3)), vec3(0.0, -2.0, 0.0));
        liquid(&mut scene).inflows.push(nozzle);
        let last = steered(&scene, 2.0, |time, drive| drive.fluids[0].emitters[0].open = time < 1.199)
            .pop()
            .unwrap();
        assert_near("litres", 1e3 * volume(&scene, &last), 1e3 * 0.012 * 2.0 * 1.2, 1.0);
    }
}

#[test]
fn an_endless_inflow_stops_at_a_full_tank_or_at_the_budget() {
    let mut scene = pool(Vec3::splat(0.4), Vec3::ZERO, 0.04);
    let nozzle = Emitter::new(cuboid(Vec3::splat(0.2)), Pose::at(Vec3::splat(0.2)), Vec3::NEG_Y * 2.0);
    liquid(&mut scene).inflows.push(nozzle);
    let drives = [Drive::still(&scene)];
    let mut world = World::new(scene.clone(), &GO).unwrap();
    let warnings: Vec<_> =
        (0..50).flat_map(|_| world.advance(0.04, &drives, &GO).unwrap().warnings).collect();
    assert!(warnings.iter().any(|warning| warning.part == Part::Inflow(0)));
    assert_near("particles", world.particle_count() as f32, 8000.0, 400.0);

    scene.memory_budget = 1_400_000;
    let mut world = World::new(scene, &GO).unwrap();
    let stopped = (0..50).find_map(|_| world.advance(0.04, &drives, &GO).err());
    assert!(matches!(stopped.as_ref().map(Error::cause), Some(Error::OutOfMemory { .. })), "{stopped:?}");
    assert!(world.particle_count() > 0);
}

#[test]
fn a_puddle_in_a_huge_tank_fits_in_the_memory_of_a_puddle() {
    let mut scene = pool(Vec3::splat(1000.0), Vec3::ZERO, 0.05);
    liquid(&mut scene).fills.push(block(vec3(500.0, 0.0, 500.0), vec3(500.5, 0.3, 500.5)));
    scene.memory_budget = 20_000_000;
    let last = run(&scene, 0.4).pop().unwrap();
    assert_near("volume", volume(&scene, &last), 0.075, 0.0015);
    assert!(water(&last).centre().unwrap().y < 0.08, "it must spread");
}

#[test]
fn an_inflow_that_sticks_out_of_a_wall_flows_in_full() {
    let mut scene = pool(Vec3::ONE, Vec3::ZERO, 0.04);
    let nozzle = Emitter::new(cuboid(Vec3::splat(0.2)), Pose::at(vec3(0.0, 0.6, 0.5)), Vec3::X);
    liquid(&mut scene).inflows.push(nozzle);
    assert_near("litres", 1e3 * volume(&scene, &run(&scene, 1.0)[25]), 40.0, 1.2);
}
