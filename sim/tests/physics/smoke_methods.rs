//! What sets the smoke's methods apart.

use std::f32::consts::{PI, TAU};

use flotsam_sim::device::smoke::{Advection, Characteristics, Cpu, Kernels, Kind, Lattice, Order};
use flotsam_sim::geometry::Pose;
use flotsam_sim::liquid::Emitter;
use flotsam_sim::rigid::Motion;
use flotsam_sim::smoke::{Current, Method, Quantity, Side, SmokeFrame};
use glam::{Quat, Vec2, Vec3, Vec3Swizzles, ivec3, vec3};

use crate::rig::*;
use crate::smoke::{eddies, energy_kept};
use crate::smoke_ledger::plate;

fn kept_at(method: Method, cfl: f32) -> f32 {
    let mut scene = eddies(method, 32.0, Vec3::ZERO);
    gas(&mut scene).cfl = cfl;
    energy_kept(&scene, 5)
}

#[test]
fn reflection_and_flow_maps_keep_the_eddies_energy_which_the_others_lose() {
    let [stable, maccormack, impulse, maps @ ..] = SMOKE_METHODS.map(|method| kept_at(method, 0.5));
    assert!(stable < impulse && stable < maccormack && maccormack < 0.92, "{stable} {impulse} {maccormack}");
    for kept in maps {
        assert_near("energy", kept, 1.0, 0.02);
    }
}

/// Three rings collide in a closed box. Turbulence loses its energy at the rate of its large eddies, whatever takes it.
#[test]
fn turbulence_in_a_closed_box_decays_however_short_the_steps_are() {
    let rings = [
        (vec3(0.3, 0.4, 0.5), vec3(1.0, 0.2, 0.1)),
        (vec3(0.7, 0.55, 0.45), vec3(-1.0, 0.3, 0.4)),
        (vec3(0.5, 0.7, 0.6), vec3(0.2, -1.0, -0.5)),
    ];
    let leapfrog = Method::Leapfrog { steps: 5 };
    each([Method::Reflection, Method::MacCormack, leapfrog], |method| {
        let kept = [0.3, 1.0].map(|cfl| {
            let mut scene = air(Vec3::ONE, 1.0 / 24.0, method);
            if method == leapfrog {
                scene.bodies.push(plate(vec3(0.5, 0.1, 0.5), Quat::IDENTITY, Motion::Static));
            }
            gas(&mut scene).cfl = cfl;
            for (centre, direction) in rings {
                let direction = direction.normalize();
                let ring = Current::Ring { centre, direction, radius: 0.2, core: 0.08, circulation: 1.0 };
                gas(&mut scene).currents.push(ring);
            }
            let frames = film(&scene, Vec3::ZERO, 0.25, 8);
            let energies: Vec<f64> = frames.iter().map(|frame| smoke_of(frame).energy()).collect();
            assert!(energies.is_sorted_by(|earlier, later| earlier > later), "{energies:?}");
            (energies[8] / energies[0]) as f32
        });
        // The other two also lose energy at each projection or each reset, which are more often in short steps.
        if method == Method::Reflection {
            assert_near("energy", kept[0], kept[1], 0.05);
        }
    });
}

#[test]
fn the_impulse_outlasts_velocity_advection_at_long_steps() {
    let [stable, impulse] =
        [Method::Stable, Method::Impulse { blend: 0.8 }].map(|method| 1.0 - kept_at(method, 2.0));
    assert!(impulse > 0.0 && impulse < 0.5 * stable, "{impulse} {stable}");
}

#[test]
fn blending_only_shrinks_the_impulses_gradient_part() {
    let [none, most] = [0.0, 0.9].map(|blend| {
        let mut scene = eddies(Method::Impulse { blend }, 64.0, Vec3::ZERO);
        gas(&mut scene).cfl = 1.0;
        film(&scene, Vec3::ZERO, 0.5, 1).pop().unwrap()
    });
    let pairs = smoke_of(&none).velocities().zip(smoke_of(&most).velocities());
    let worst = pairs.map(|((_, a), (_, b))| a.distance(b)).fold(0.0, f32::max);
    assert!(worst > 0.0 && worst < 0.01, "{worst}");
}

#[test]
fn a_wind_carries_the_eddies_to_their_exact_places() {
    each(SMOKE_METHODS, |method| {
        let drift = vec3(1.0, 0.5, 0.0);
        let cell = TAU / 32.0;
        let frames = film(&eddies(method, 32.0, drift), Vec3::ZERO, 1.0, 4);
        let vortices = smoke_of(last(&frames)).vortices();
        assert_eq!(vortices.len(), 4);
        for (centre, _) in vortices {
            let error = (centre - 4.0 * drift).xy().rem_euclid(Vec2::splat(PI)) - 0.5 * PI;
            assert_near("place", error.length(), 0.0, 0.5 * cell);
        }
    });
}

/// What is left of the peak vorticity of a small pair of vortices after a flight.
fn sharpness(method: Method) -> f32 {
    let mut scene = air(vec3(1.5, 1.0, 0.025), 0.025, method);
    let centre = vec3(0.3, 0.5, 0.0);
    let direction = Vec3::X;
    gas(&mut scene).currents.push(Current::Ring {
        centre,
        direction,
        radius: 0.12,
        core: 0.05,
        circulation: 0.3,
    });
    gas(&mut scene).cfl = 0.5;
    let frames = film(&scene, Vec3::ZERO, 0.25, 8);
    smoke_of(last(&frames)).range(Quantity::Vorticity(2))[1]
        / smoke_of(&frames[0]).range(Quantity::Vorticity(2))[1]
}

#[test]
fn a_longer_map_keeps_vortices_sharper() {
    let plain = sharpness(Method::MacCormack);
    let by_length: [fn(u32) -> Method; 3] = [
        |steps| Method::Particles { steps, short_steps: steps.min(8) },
        |steps| Method::Neural { steps, batches: 0 },
        |steps| Method::Leapfrog { steps },
    ];
    for method in by_length {
        let [short, long] = [1, 10].map(|steps| sharpness(method(steps)));
        assert!(
            long > 1.1 * short.max(plain) && long < 1.1,
            "{:?}: {short}, {long}, and {plain} without",
            method(10)
        );
    }
}

/// The share of `∫ q²` that a small puff keeps as a wind carries it. Blur takes from that.
fn crispness(method: Method) -> f32 {
    let mut scene = air(vec3(1.0, 1.0, 0.025), 0.025, method);
    let settings = gas(&mut scene);
    settings.sides[..2].fill([Side::Periodic; 2]);
    settings.currents.push(Current::Eddies {
        corner: Vec3::ZERO,
        size: 0.5,
        speed: 0.0,
        drift: vec3(0.53, 0.31, 0.0),
    });
    settings.fills.push(Emitter::new(ball(0.08), Pose::at(vec3(0.5, 0.5, 0.0125)), Vec3::ZERO));
    let frames = run(&scene, 8.0);
    let [first, end] = [&frames[0], last(&frames)].map(smoke_of);
    assert_near("amount", (end.total(Quantity::Smoke) / first.total(Quantity::Smoke)) as f32, 1.0, 1e-3);
    let squares = |smoke: &SmokeFrame| {
        (0..40 * 40).map(|at| smoke.in_cell(Quantity::Smoke, ivec3(at % 40, at / 40, 0)).powi(2)).sum::<f32>()
    };
    squares(end) / squares(first)
}

#[test]
fn a_flow_map_keeps_smoke_sharper_than_transport_does() {
    let plain = crispness(Method::Reflection);
    each(SMOKE_METHODS[4..].iter().copied(), |method| {
        let mapped = crispness(method);
        assert!(mapped > 1.2 * plain && mapped < 1.05, "{mapped}, and {plain} without");
    });
}

#[test]
fn a_ring_flies_at_kelvins_speed() {
    let radius = 0.16;
    let core = 0.05;
    let circulation = 0.2;
    let mut scene = air(vec3(1.0, 1.0, 1.0), 0.025, Method::Leapfrog { steps: 5 });
    let centre = vec3(0.35, 0.5, 0.5);
    gas(&mut scene).currents.push(Current::Ring { centre, direction: Vec3::X, radius, core, circulation });
    let frames = film(&scene, Vec3::ZERO, 0.5, 2);
    let [from, to] = [0, 2].map(|frame| smoke_of(&frames[frame]).vortices()[0].0.x);
    // Saffman's constant for a Gaussian core. The walls slow it a little.
    let expected = circulation / (2.0 * TAU * radius) * ((8.0 * radius / core).ln() - 0.558);
    assert_near("speed", to - from, 0.92 * expected, 0.1 * expected);
}

#[test]
fn a_map_there_and_back_loses_far_less_than_advection_there_and_back() {
    let smoke = gas(&mut eddies(Method::Stable, 48.0, Vec3::ZERO)).clone();
    let lattice = Lattice::of(&smoke);
    let mut cpu = Cpu::new(&smoke);
    let cells = || (0..48 * 48).map(|at| ivec3(at % 48, at / 48, 0));
    let velocity = [0, 1].map(|axis| {
        let mut values = vec![0.0; lattice.length];
        for cell in cells() {
            let at = (cell.as_vec3() + Kind::Velocity(axis).offset()) * smoke.cell;
            values[lattice.index(cell)] =
                [at.x.sin() * at.y.cos(), -at.x.cos() * at.y.sin()][axis] / smoke.cell;
        }
        lattice.fill_ghosts(&mut values, Kind::Velocity(axis));
        cpu.upload(values)
    });
    let mut mapped = velocity.to_vec();
    let mut advected = velocity.to_vec();
    for dt in [-0.06, 0.06] {
        let mut map = cpu.identity_map();
        let correction = cpu.midpoint_correction(&velocity, dt);
        let paths = Characteristics { velocity: &velocity, correction: &correction };
        for _ in 0..15 {
            cpu.march(&mut map, &velocity, dt, Order::Fourth);
            advected[0] = cpu.advect(&advected[0], Kind::Velocity(0), &paths, dt, Advection::SemiLagrangian);
        }
        mapped = cpu.pull_back(&map, &mapped, Kind::Velocity);
    }
    let indices: Vec<u32> = cells().map(|cell| lattice.index(cell) as u32).collect();
    let [start, mapped, advected] =
        [&velocity[0], &mapped[0], &advected[0]].map(|field| cpu.gather(field, &indices).unwrap());
    let [mapped, advected] =
        [mapped, advected].map(|field| mean(field.iter().zip(&start).map(|(a, b)| (a - b).abs())));
    assert!(mapped < 0.25 * advected, "{mapped} {advected}");
}

#[test]
fn the_neural_buffer_learns_all_of_a_changing_flow() {
    let [neural, plain] = [60, 0].map(|batches| {
        let scene = eddies(Method::Neural { steps: 12, batches }, 32.0, vec3(1.0, 0.5, 0.0));
        film(&scene, Vec3::ZERO, 0.4, 1).pop().unwrap()
    });
    let history = smoke_of(&neural).history();
    assert!(history.error > 0.0 && history.error < 0.01 && history.bytes > 0, "{history:?}");
    let pairs = smoke_of(&neural).velocities().zip(smoke_of(&plain).velocities());
    assert_near("difference", mean(pairs.map(|((_, a), (_, b))| a.distance(b))), 0.0, 0.005);
}
