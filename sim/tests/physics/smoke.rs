//! What every gas does, whatever its method: viscosity, walls, buoyancy, sources, fire and forces.

use flotsam_sim::Fluid;
use std::f32::consts::{PI, TAU};

use flotsam_sim::geometry::Pose;
use flotsam_sim::liquid::{Emitter, EmitterKind};
use flotsam_sim::smoke::{Current, Method, Pressure, Quantity, Side};
use flotsam_sim::{Drive, Effect, Error, Force, ForceState, Part, Scene, World};
use glam::{Vec3, vec3};

use crate::rig::*;

/// Taylor and Green's vortex in a periodic box, `cells` each way.
pub fn eddies(method: Method, cells: f32, drift: Vec3) -> Scene {
    let mut scene = air(vec3(TAU, TAU, TAU / cells), TAU / cells, method);
    gas(&mut scene).sides[..2].fill([Side::Periodic; 2]);
    gas(&mut scene).currents.push(Current::Eddies { corner: Vec3::ZERO, size: PI, speed: 1.0, drift });
    scene
}

/// The share of its energy that a scene has after `seconds`.
pub fn energy_kept(scene: &Scene, seconds: usize) -> f32 {
    let frames = film(scene, Vec3::ZERO, 1.0, seconds);
    (smoke_of(last(&frames)).energy() / smoke_of(&frames[0]).energy()) as f32
}

#[test]
fn viscosity_takes_the_eddies_energy_at_the_exact_rate() {
    each(SMOKE_METHODS, |method| {
        let kept = [0.0, 0.1].map(|viscosity| {
            let mut scene = eddies(method, 32.0, Vec3::ZERO);
            gas(&mut scene).viscosity = 2.0 * viscosity;
            gas(&mut scene).density = 2.0;
            gas(&mut scene).cfl = 0.5;
            energy_kept(&scene, 2)
        });
        assert_near("kinematic viscosity", (kept[0] / kept[1]).ln() / 8.0, 0.1, 0.01);
    });
}

#[test]
fn a_sliding_lid_drags_the_gas_into_couettes_straight_profile() {
    each(SMOKE_METHODS, |method| {
        let mut scene = air(vec3(0.5, 1.0, 0.0625), 0.0625, method);
        gas(&mut scene).sides[..2]
            .copy_from_slice(&[[Side::Periodic; 2], [Side::Stick(Vec3::ZERO), Side::Stick(2.0 * Vec3::X)]]);
        gas(&mut scene).viscosity = 0.6;
        let frames = film(&scene, Vec3::ZERO, 0.5, 4);
        for height in [0.1, 0.5, 0.9] {
            assert_near(
                "speed",
                smoke_of(last(&frames)).at(Quantity::Velocity(0), vec3(0.2, height, 0.0)),
                2.0 * height,
                0.02,
            );
        }
    });
}

#[test]
fn a_warm_ball_starts_up_at_two_thirds_of_its_buoyancy_and_heavy_smoke_down() {
    for (heat, weight) in [(30.0, 0.0), (0.0, 0.2)] {
        let mut scene = air(Vec3::ONE, 1.0 / 32.0, Method::MacCormack);
        let middle = Vec3::splat(0.5);
        gas(&mut scene).fills.push(Emitter::new(ball(0.12), Pose::at(middle), Vec3::ZERO));
        gas(&mut scene).materials[0].heat = heat;
        gas(&mut scene).weight = weight;
        let expected = 2.0 / 3.0 * G * (0.0034 * heat - weight) * 0.08;
        assert_near(
            "speed",
            smoke_of(last(&run(&scene, 0.08))).at(Quantity::Velocity(1), middle),
            expected,
            0.05 * expected.abs(),
        );
    }
}

#[test]
fn smoke_fades_and_fuel_burns_at_their_rates_and_cold_fuel_does_not() {
    for (heat, burnt) in [(1000.0, 1.0 - (-2f32).exp()), (100.0, 0.0)] {
        let mut scene = air(vec3(1.0, 1.0, 0.1), 0.1, Method::MacCormack);
        let settings = gas(&mut scene);
        settings.fills.push(block(Vec3::splat(-1.0), Vec3::splat(2.0)));
        settings.materials[0].smoke = 2.0;
        settings.materials[0].heat = heat;
        settings.materials[0].fuel = 1.0;
        settings.fire.rate = 2.0;
        settings.fire.heat = 500.0;
        settings.fire.soot = 0.25;
        settings.fire.expansion = 0.0;
        let at_end = |scene: &Scene, quantity| {
            smoke_of(last(&film(scene, Vec3::ZERO, 0.1, 10))).at(quantity, Vec3::splat(0.5))
        };
        assert_near("fuel", at_end(&scene, Quantity::Fuel), 1.0 - burnt, 1e-3);
        assert_near("heat", at_end(&scene, Quantity::Heat), heat + 500.0 * burnt, 0.5);
        assert_near("smoke", at_end(&scene, Quantity::Smoke), 2.0 + 0.25 * burnt, 1e-3);
        gas(&mut scene).fading = 0.5;
        gas(&mut scene).cooling = 1.0;
        gas(&mut scene).fire.rate = 0.0;
        assert_near("faded", at_end(&scene, Quantity::Smoke), 2.0 * (-0.5f32).exp(), 1e-3);
        assert_near("cooled", at_end(&scene, Quantity::Heat), heat * (-1f32).exp(), 0.5);
    }
}

/// A duct that is open at its far end, and the flow out of that after half a second.
fn duct(edit: impl Fn(&mut Scene)) -> f32 {
    let mut scene = air(vec3(2.0, 0.5, 0.5), 0.05, Method::MacCormack);
    gas(&mut scene).sides[0][1] = Side::Open;
    edit(&mut scene);
    smoke_of(last(&film(&scene, Vec3::ZERO, 0.02, 25))).flow(vec3(1.8, 0.25, 0.25), Vec3::X, 1.0) as f32
}

#[test]
fn all_that_a_source_or_a_fire_adds_leaves_by_the_open_side() {
    let blown = duct(|scene| {
        let mut source = Emitter::new(ball(0.12), Pose::at(Vec3::splat(0.25)), Vec3::ZERO);
        source.kind = EmitterKind::Surface(0.2);
        source.flow = 0.04;
        gas(scene).inflows.push(source);
    });
    assert_near("flow", blown, 0.04, 4e-4);
    let expanded = duct(|scene| {
        let settings = gas(scene);
        settings.fills.push(block(Vec3::splat(-1.0), Vec3::splat(0.5)));
        settings.materials[0].heat = 1000.0;
        settings.materials[0].fuel = 1.0;
        settings.fire.rate = 0.02;
        settings.fire.expansion = 2.0;
    });
    assert_near("flow", expanded, 0.125 * 0.02 * 2.0, 2e-4);
}

#[test]
fn a_draught_through_an_open_duct_dies_as_bernoullis_law_says() {
    each([Method::MacCormack, Method::Leapfrog { steps: 5 }], |method| {
        let mut scene = air(vec3(1.0, 0.25, 0.05), 0.05, method);
        let settings = gas(&mut scene);
        settings.sides[0] = [Side::Open; 2];
        settings.fills.push(block(Vec3::splat(-1.0), Vec3::splat(2.0)));
        settings.fills[0].velocity = 2.0 * Vec3::X;
        // Its entrance costs ½u², so in a duct of 1 m, du/dt = -½u².
        let flow =
            smoke_of(last(&film(&scene, Vec3::ZERO, 0.04, 25))).flow(vec3(0.5, 0.125, 0.025), Vec3::X, 1.0);
        assert_near("speed", flow as f32 / (0.25 * 0.05), 2.0 / (1.0 + 1.0), 0.06);
    });
}

#[test]
fn confinement_gives_back_swirl_that_advection_takes() {
    let kept = [0.0, 0.5].map(|confinement| {
        let mut scene = eddies(Method::Stable, 32.0, Vec3::ZERO);
        gas(&mut scene).confinement = confinement;
        energy_kept(&scene, 3)
    });
    assert!(kept[0] < 0.8 && kept[1] > 1.15 * kept[0], "{kept:?}");
}

#[test]
fn more_jacobi_sweeps_come_nearer_to_the_multigrids_answer() {
    let rise = |pressure| {
        let mut scene = air(vec3(1.0, 1.0, 0.05), 0.05, Method::MacCormack);
        gas(&mut scene).fills.push(Emitter::new(ball(0.15), Pose::at(vec3(0.5, 0.4, 0.025)), Vec3::ZERO));
        gas(&mut scene).materials[0].heat = 50.0;
        gas(&mut scene).pressure = pressure;
        smoke_of(last(&run(&scene, 0.08))).at(Quantity::Velocity(1), vec3(0.5, 0.4, 0.0))
    };
    let exact = rise(Pressure::Multigrid { tolerance: 1e-5 });
    let [few, many] = [3, 500].map(|sweeps| (rise(Pressure::Jacobi { sweeps }) / exact - 1.0).abs());
    assert!(few > 0.1 && many < 0.01, "{few} {many}");
}

#[test]
fn tracers_keep_to_their_streamlines_and_colours_to_their_smoke() {
    let mut scene = eddies(Method::Leapfrog { steps: 5 }, 32.0, Vec3::ZERO);
    let settings = gas(&mut scene);
    settings.tracers = 50;
    settings.tracer_life = 1e6;
    settings.materials = vec![settings.materials[0]; 2];
    for (source, colour, x) in [(0, Vec3::X, 0.5 * PI), (1, Vec3::Z, 1.5 * PI)] {
        settings.fills.push(Emitter::new(ball(1.0), Pose::at(vec3(x, 0.5 * PI, 0.1)), Vec3::ZERO));
        settings.fills[source].source = source;
        settings.materials[source].colour = colour;
    }
    let frames = film(&scene, Vec3::ZERO, 1.0, 3);
    let start = smoke_of(&frames[0]);
    let end = smoke_of(last(&frames));
    let pairs = || start.tracers().iter().zip(end.tracers());
    for (from, to) in pairs() {
        assert_near("stream function", to.x.sin() * to.y.sin(), from.x.sin() * from.y.sin(), 0.02);
    }
    assert!(mean(pairs().map(|(from, to)| from.distance(*to))) > 0.8);
    assert!(
        end.colour([8, 8, 0].into()).distance(Vec3::X) < 0.01
            && end.colour([24, 8, 0].into()).distance(Vec3::Z) < 0.01
    );
}

#[test]
fn a_violent_force_or_a_huge_step_stops_the_run() {
    each(SMOKE_METHODS, |method| {
        for (strength, seconds, cfl) in [(1e12, 0.04, 1.0), (5.0, 1e4, 50.0)] {
            let mut scene = air(vec3(1.0, 1.0, 0.05), 0.05, method);
            let state = ForceState { strength, radius: 0.3, ..ForceState::default() };
            scene.forces.push(Force::new(Effect::Turbulence { period: 1.0, seed: 1 }, state));
            let settings = gas(&mut scene);
            settings.inflows.push(Emitter::new(ball(0.2), Pose::at(vec3(0.5, 0.3, 0.0)), Vec3::ZERO));
            settings.materials[0].heat = 1e5;
            settings.materials[0].fuel = 10.0;
            settings.sides[1][1] = Side::Open;
            settings.cfl = cfl;
            settings.max_substeps = 8;
            settings.confinement = 5.0;
            let mut world = World::new(scene.clone(), &GO).unwrap();
            let error = world.advance(seconds, &[Drive::still(&scene)], &GO).unwrap_err();
            assert!(matches!(error.cause(), Error::TooFast { cap: 8, .. }), "{error}");
        }
    });
}

#[test]
fn violent_gas_that_has_its_substeps_stays_finite() {
    each(SMOKE_METHODS, |method| {
        let mut scene = air(vec3(1.0, 1.0, 0.05), 0.05, method);
        let state = ForceState { strength: 1e4, radius: 0.3, ..ForceState::default() };
        scene.forces.push(Force::new(Effect::Turbulence { period: 1.0, seed: 1 }, state));
        let settings = gas(&mut scene);
        settings.inflows.push(Emitter::new(ball(0.2), Pose::at(vec3(0.5, 0.3, 0.0)), Vec3::ZERO));
        settings.materials[0].heat = 1e5;
        settings.materials[0].fuel = 10.0;
        settings.sides[1][1] = Side::Open;
        settings.confinement = 5.0;
        let end = run(&scene, 0.08).pop().unwrap();
        let totals = [Quantity::Smoke, Quantity::Heat, Quantity::Speed, Quantity::Pressure]
            .map(|of| smoke_of(&end).total(of));
        assert!(totals.iter().all(|total| total.is_finite()) && totals[2] > 0.0, "{totals:?}");
        // Neither the force nor the buoyancy gives more than `√(2 a L)`, which is about 200 m/s over the tank.
        let top_speed = smoke_of(&end).range(Quantity::Speed)[1];
        assert!(top_speed < 600.0, "{top_speed}");
    });
}

#[test]
fn gas_that_is_too_fast_for_its_substeps_stops_the_run_and_is_not_slowed() {
    let mut scene = air(vec3(1.0, 0.4, 0.02), 0.02, Method::Reflection);
    gas(&mut scene).sides[0] = [Side::Periodic; 2];
    gas(&mut scene)
        .fills
        .push(Emitter { velocity: 90.0 * Vec3::X, ..block(Vec3::NEG_ONE, Vec3::splat(2.0)) });
    let speed = smoke_of(last(&run(&scene, 0.08))).at(Quantity::Velocity(0), vec3(0.5, 0.2, 0.01));
    assert_near("speed", speed, 90.0, 0.1);
    gas(&mut scene).max_substeps = 8;
    let error =
        World::new(scene.clone(), &GO).unwrap().advance(0.04, &[Drive::still(&scene)], &GO).unwrap_err();
    assert!(matches!(error.cause(), Error::TooFast { part: Part::Fluid, cap: 8, .. }), "{error}");
}

#[test]
fn a_history_that_would_not_fit_is_refused_up_front() {
    let refusal = |method| {
        let mut scene = air(Vec3::ONE, 0.01, method);
        scene.memory_budget = 400_000_000;
        gas(&mut scene)
            .check(400_000_000)
            .err()
            .map(|error| (error.to_string(), World::new(scene, &GO).is_err()))
    };
    assert_eq!(refusal(Method::MacCormack), None);
    for method in [Method::Neural { steps: 20, batches: 0 }, Method::Particles { steps: 20, short_steps: 2 }]
    {
        assert!(refusal(method).is_some_and(|(why, is_refused)| why.contains("history needs") && is_refused));
    }
}
