//! Determinism, and runs that must stop.

use std::sync::atomic::AtomicBool;

use flotsam_sim::geometry::Pose;
use flotsam_sim::liquid::Emitter;
use flotsam_sim::particles::{Change, Method, Process};
use flotsam_sim::rigid::Motion;
use flotsam_sim::{Drive, Error, Part, Scene, World};
use glam::{Vec3, vec3};

use crate::rig::*;

fn busy() -> Scene {
    let mut scene = pool(vec3(1.6, 1.0, 1.0), vec3(0.6, 0.7, 1.0), 0.04);
    liquid(&mut scene).inflows.push(Emitter::new(ball(0.08), Pose::at(vec3(1.3, 0.8, 0.5)), Vec3::NEG_X));
    scene
        .bodies
        .extend((0..3).map(|i| body(cuboid(Vec3::splat(0.2)), vec3(0.9, 0.1 + 0.21 * i as f32, 0.5), 400.0)));
    scene
}

#[test]
fn threads_and_resuming_change_no_bit() {
    repeats(&busy);
}

#[test]
fn threads_and_resuming_change_no_bit_of_particles_floes_or_their_contacts() {
    for method in [Method::Sph, MPH] {
        repeats(&|| {
            let mut scene = particle_pool(vec3(1.6, 1.0, 1.0), vec3(0.6, 0.7, 1.0), 0.06, method);
            let on_grid = busy();
            particles(&mut scene).inflows = on_grid.fluids[0].inflows().to_vec();
            scene.bodies = on_grid.bodies;
            particles(&mut scene).surface_tension = 1.0;
            particles(&mut scene).materials[0].viscosity = 5.0 * f32::from(method != MPH);
            let region = (ball(0.15), Pose::at(vec3(0.3, 0.6, 0.5)));
            particles(&mut scene).changes.push(Change::new(Process::Freeze { swelling: 0.09 }, Some(region)));
            scene
        });
    }
}

#[test]
fn threads_and_resuming_change_no_bit_of_an_impulse_liquid_or_a_level_set() {
    each(crate::transfers::UNUSUAL, |transfer| {
        repeats(&|| {
            let mut scene = busy();
            liquid(&mut scene).transfer = transfer;
            liquid(&mut scene).cell = 0.06;
            scene
        });
    });
}

#[test]
fn threads_and_resuming_change_no_bit_of_smoke() {
    let neural = flotsam_sim::smoke::Method::Neural { steps: 7, batches: 2 };
    each(SMOKE_METHODS.into_iter().chain([neural]), |method| {
        repeats(&|| {
            let mut scene = air(vec3(1.6, 1.0, 1.0), 0.1, method);
            let wet = busy();
            let settings = gas(&mut scene);
            settings.inflows = wet.fluids[0].inflows().to_vec();
            settings.sides[1][1] = flotsam_sim::smoke::Side::Open;
            settings.materials[0].heat = 300.0;
            settings.materials[0].fuel = 0.5;
            settings.fire.heat = 100.0;
            settings.tracers = 20;
            settings.tracer_life = 0.3;
            settings.viscosity = 1e-3;
            settings.confinement = 0.5;
            scene.bodies.push(body(cuboid(Vec3::splat(0.3)), vec3(0.5, 0.7, 0.5), 2.0));
            scene
        });
    });
}

#[test]
fn threads_and_resuming_change_no_bit_of_a_gas_whose_grid_grows_or_that_is_trapped() {
    repeats(&|| {
        let mut scene = crate::smoke_space::open_air(0.05);
        gas(&mut scene).inflows[0].velocity.y = 4.0;
        gas(&mut scene).tracers = 10;
        scene.bodies.push(body(cuboid(vec3(0.3, 0.005, 0.3)), Vec3::Y * 0.4, 100.0));
        scene
    });
    repeats(&|| crate::smoke_ledger::piston(0.01, 20.0));
}

#[test]
fn threads_and_resuming_change_no_bit_of_open_water() {
    repeats(&|| {
        let mut scene = crate::waves::pond(6.0, 0.025, 1.0);
        let spectrum = flotsam_sim::waves::Spectrum {
            wind: 3.0,
            resolution: 64,
            ..flotsam_sim::waves::Spectrum::default()
        };
        crate::waves::ripples(&mut scene).rain = 5.0;
        scene
            .fluid_mut::<flotsam_sim::waves::OpenWater>()
            .unwrap()
            .waves
            .push(flotsam_sim::waves::Waves::Spectrum(spectrum));
        scene.bodies = busy().bodies;
        scene
    });
}

fn repeats(busy: &(dyn Fn() -> Scene + Sync)) {
    let states = |threads: usize, resume: bool| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let mut world = World::new(busy(), &GO).unwrap();
        let drives = [Drive::still(&busy())];
        let step = |_| {
            if resume {
                let saved = world.save().unwrap().into_bytes().unwrap();
                world = World::new(busy(), &GO).unwrap();
                world.restore(&saved, &GO).unwrap();
            }
            world.advance(0.04, &drives, &GO).unwrap();
            let mut bits = Vec::new();
            world.digest(&mut |bytes| bits.extend_from_slice(bytes));
            bits
        };
        pool.install(|| (0..10).map(step).collect::<Vec<_>>())
    };
    let plain = states(1, false);
    assert_ne!(plain[0], plain[1]);
    for other in [states(3, false), states(2, true)] {
        assert_eq!(plain.iter().zip(&other).position(|(a, b)| a != b), None, "the first frame that differs");
    }
}

#[test]
fn what_cannot_be_followed_is_named() {
    let stop = |edit: &dyn Fn(&mut Drive)| {
        let mut scene = busy();
        scene.bodies[2].motion = Motion::Keyframed;
        let mut drives = [Drive::still(&scene), Drive::still(&scene)];
        edit(&mut drives[1]);
        World::new(scene, &GO).unwrap().advance(0.04, &drives, &GO).unwrap_err().part()
    };
    assert_eq!(stop(&|drive| drive.poses[2].position.x = 1e4), Some(Part::Body(2)));
    assert_eq!(stop(&|drive| drive.gravity.y = -1e12), Some(Part::Gravity));
    assert_eq!(stop(&|drive| drive.fluids[0].emitters[0].velocity.x = 1e6), Some(Part::Inflow(0)));
}

#[test]
fn cancelling_foreign_checkpoints_and_huge_grids_are_errors() {
    let mut world = World::new(busy(), &GO).unwrap();
    assert_eq!(
        world.advance(0.04, &[Drive::still(&busy())], &AtomicBool::new(true)).unwrap_err(),
        Error::Cancelled
    );
    assert_eq!(
        world.restore(&World::new(Scene::default(), &GO).unwrap().save().unwrap().into_bytes().unwrap(), &GO),
        Err(Error::ForeignCheckpoint)
    );
    let mut huge = pool(Vec3::ONE, Vec3::ONE, 1e-4);
    huge.memory_budget = 1 << 34;
    assert!(matches!(World::new(huge, &GO).err().unwrap().cause(), Error::OutOfMemory { .. }));
}
