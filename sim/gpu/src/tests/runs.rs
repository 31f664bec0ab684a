//! Whole runs on the device.

use std::sync::atomic::AtomicBool;

use flotsam_sim::SolverId;
use flotsam_sim::geometry::Pose;
use flotsam_sim::liquid::Liquid;
use flotsam_sim::particles::ParticleLiquid;
use flotsam_sim::surface::SurfaceSettings;
use flotsam_sim::{Drive, Error, Scene, World};
use glam::{Vec3, vec3};

use super::{gpu_or_skip, gpu_with, plain_gpu};
use crate::selftest::runs::underprovisioned_world;
use crate::selftest::{GO, scenes};
use crate::{Demand, Mesher};

fn advance(world: &mut World, scene: &Scene) -> Result<Vec<u8>, Error> {
    world.advance(0.04, &[Drive::still(scene)], &GO)?;
    let mut bits = Vec::new();
    world.digest(&mut |bytes| bits.extend_from_slice(bytes));
    Ok([bits, world.frame()?.to_bytes()?].concat())
}

/// Repeating, resuming and wrong guesses change no bit.
fn repeats(gpu: &crate::Gpu, scene: Scene) {
    let mut world = gpu.world(scene.clone(), &GO).unwrap();
    let plain: Vec<_> = (0..3).map(|_| advance(&mut world, &scene).unwrap()).collect();
    assert_ne!(plain[0], plain[1]);

    let mut saved = gpu.world(scene.clone(), &GO).unwrap().save().unwrap();
    for (frame, expected) in plain.iter().enumerate() {
        // A new backend also has room for few tiles.
        let mut world = underprovisioned_world(gpu, &scene).unwrap();
        world.restore(&saved.into_bytes().unwrap(), &GO).unwrap();
        assert!(advance(&mut world, &scene).unwrap() == *expected, "frame {frame} differs");
        saved = world.save().unwrap();
    }
}

#[test]
fn a_liquid_with_bodies_or_without_repeats_to_the_bit() {
    let Some(gpu) = gpu_or_skip() else { return };
    repeats(&gpu, scenes::busy());
    let mut alone = scenes::busy();
    alone.bodies.clear();
    repeats(&gpu, alone);
}

#[test]
fn a_flat_or_a_viscous_liquid_repeats_to_the_bit() {
    let Some(gpu) = gpu_or_skip() else { return };
    repeats(&gpu, scenes::flat());
    repeats(&gpu, scenes::sticky());
}

#[test]
fn the_cpu_goes_on_alike_from_the_gpus_checkpoint() {
    let Some(gpu) = gpu_or_skip() else { return };
    for scene in [scenes::busy(), scenes::flat(), scenes::sticky()] {
        let mut worlds = [gpu.world(scene.clone(), &GO).unwrap(), World::new(scene.clone(), &GO).unwrap()];
        (0..2).for_each(|_| drop(advance(&mut worlds[0], &scene).unwrap()));
        let saved = worlds[0].save().unwrap().into_bytes().unwrap();
        worlds[1].restore(&saved, &GO).unwrap();
        let [a, b] = worlds.each_mut().map(|world| {
            advance(world, &scene).unwrap();
            let frame = world.frame().unwrap();
            (frame.liquid(SolverId(0)).unwrap().unwrap().centre().unwrap(), frame.bodies[0].centre)
        });
        assert!(a.0.distance(b.0) < 1e-4 && a.1.distance(b.1) < 1e-3, "{a:?} and {b:?}");
    }
}

#[test]
fn sph_whose_neighbours_fill_several_buffers_gives_the_same_bits() {
    const LARGEST_BUFFER: u64 = 1 << 18;
    let Some(gpu) = gpu_or_skip() else { return };
    let small =
        gpu_with(wgpu::Limits { max_storage_buffer_binding_size: LARGEST_BUFFER, ..Default::default() })
            .unwrap();
    let scene = scenes::oil_on_water(false);
    let liquid = scene.fluid::<ParticleLiquid>().unwrap();
    let list_bytes =
        liquid.estimated_particles() * liquid.neighbours()[2] * crate::particles::PAIR_BYTES as f64;
    assert!(
        list_bytes > 3.0 * LARGEST_BUFFER as f64
            && Demand::of_particles(liquid).largest_buffer < LARGEST_BUFFER
    );
    let [whole, cut] =
        [gpu, small].map(|gpu| advance(&mut gpu.world(scene.clone(), &GO).unwrap(), &scene).unwrap());
    assert!(whole == cut);
}

#[test]
fn a_dry_tank_fills_from_its_inflow_at_the_cpus_rate() {
    let Some(gpu) = gpu_or_skip() else { return };
    let mut scene = scenes::busy();
    scene.bodies.clear();
    scene.fluid_mut::<Liquid>().unwrap().fills.clear();
    let mut worlds = [gpu.world(scene.clone(), &GO).unwrap(), World::new(scene.clone(), &GO).unwrap()];
    let mut mesher = Mesher::new(&gpu).unwrap();
    let mut triangles = |world: &mut World| {
        let frame = world.frame().unwrap();
        let liquid = frame.held_liquid(SolverId(0)).unwrap();
        mesher.mesh(liquid, &[], SurfaceSettings::default(), &mut Vec::new(), &GO).unwrap().triangle_count()
    };
    assert_eq!(triangles(&mut worlds[0]), 0);
    for world in &mut worlds {
        (0..10).for_each(|_| drop(advance(world, &scene).unwrap()));
    }
    let [found, expected] = worlds.each_ref().map(|world| world.particle_count() as f32);
    assert!(expected > 500.0 && (found / expected - 1.0).abs() < 0.01, "{found} and {expected}");
    assert!(triangles(&mut worlds[0]) > 1000);
}

#[test]
fn a_puddle_in_a_huge_tank_costs_what_the_puddle_costs_and_as_estimated() {
    let Some(_) = gpu_or_skip() else { return };
    let gpu = plain_gpu().unwrap();
    let mut scene = scenes::pool(Vec3::splat(500.0), vec3(1.6, 0.8, 1.6), 0.05);
    scene.fluid_mut::<Liquid>().unwrap().fills[0].pose = Pose::at(vec3(200.0, 0.4, 300.0));
    advance(&mut gpu.world(scene.clone(), &GO).unwrap(), &scene).unwrap();
    let used = gpu.traffic().peak_memory as f64;
    let estimate = Demand::of(scene.fluid::<Liquid>().unwrap()).total as f64;
    assert!((0.5..2.0).contains(&(used / estimate)), "{used} bytes, and {estimate} estimated");
}

#[test]
fn a_full_small_or_lost_device_is_an_error_and_cancelling_is_not_one_of_those() {
    let Some(_) = gpu_or_skip() else { return };
    let gpu = plain_gpu().unwrap();
    let scene = scenes::flat();
    let complaint = |outcome: Result<Vec<u8>, Error>| match outcome {
        Err(error) if matches!(error.cause(), Error::Device(_)) => error.to_string(),
        other => panic!("{:?}", other.map(drop)),
    };
    let first_frame = |gpu: &crate::Gpu| advance(&mut gpu.world(scene.clone(), &GO)?, &scene);
    gpu.limit_memory(1_000_000);
    assert!(complaint(first_frame(&gpu)).contains("ran out of memory"));
    gpu.limit_memory(u64::MAX);

    let small =
        gpu_with(wgpu::Limits { max_storage_buffer_binding_size: 70_000, ..Default::default() }).unwrap();
    assert!(complaint(first_frame(&small)).contains("this GPU allows"));

    assert!(matches!(gpu.world(scene.clone(), &AtomicBool::new(true)), Err(Error::Cancelled)));
    let mut world = gpu.world(scene.clone(), &GO).unwrap();
    advance(&mut world, &scene).unwrap();
    let held = world.frame().unwrap();
    gpu.device().destroy();
    assert!(complaint(advance(&mut world, &scene)).contains("lost"));
    assert!(complaint(held.to_bytes()).contains("lost"));
}
