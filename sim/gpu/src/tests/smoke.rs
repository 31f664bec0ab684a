//! The smoke's kernels against their CPU twins, one by one and in whole runs.

use flotsam_sim::device::Stir;
use flotsam_sim::device::smoke::{Cpu, Cut, Kernels, Kind, Lattice, Order, Stamp, Yielding};
use flotsam_sim::geometry::{Bounds, Pose, Primitive};
use flotsam_sim::liquid::Emitter;
use flotsam_sim::rigid::{Body, Joint};
use flotsam_sim::smoke::{Fire, Method, Pressure, Quantity, Side, Smoke};
use flotsam_sim::{Drive, Effect, ForceState, Scene, World};
use glam::{IVec3, Vec3, ivec3, vec3};

use super::scenes::shape;
use super::{GO, gpu_or_skip};
use crate::smoke::GpuSmoke;

/// With each kind of side, or sealed, and a size that fills no whole tiles.
fn tank(is_flat: bool, is_open: bool) -> Smoke {
    let mut smoke = Smoke::new(Bounds::new(Vec3::ZERO, vec3(1.05, 0.9, 0.55)), 0.05);
    let far = if is_open { Side::Open } else { Side::Slip };
    smoke.sides = [[far, Side::Slip], [Side::Stick(0.2 * Vec3::X), far], [Side::Stick(Vec3::ZERO), far]];
    smoke.flat = is_flat;
    smoke
}

/// The box's values from every kernel. `span` is the step.
fn results<K: Kernels>(mut k: K, smoke: &Smoke, span: f32) -> Vec<(&'static str, Vec<f32>)> {
    let (lattice, size) = (Lattice::of(smoke), smoke.cells());
    let cells = || {
        (0..size.element_product()).map(|at| ivec3(at % size.x, at / size.x % size.y, at / size.x / size.y))
    };
    let places: Vec<u32> = cells().map(|cell| lattice.index(cell) as u32).collect();
    let wavy = |k: &mut K, seed: usize, kind: Kind| {
        let (mut values, waves) = (vec![0.0; lattice.length], vec3(0.31, 0.23, 0.4) + 0.07 * seed as f32);
        let value =
            |at: Vec3| 3.0 * at.dot(waves).sin() + 2.0 * (at.y * waves.x - at.x * waves.y + 0.3).cos();
        cells().for_each(|cell| values[lattice.index(cell)] = value(cell.as_vec3()));
        let mut field = k.upload(values);
        k.close(&mut field, kind);
        field
    };
    let vector = |k: &mut K, seed: usize| -> Vec<K::Field> {
        lattice.axes().map(|axis| wavy(k, seed + axis, Kind::Velocity(axis))).collect()
    };
    let mut found = Vec::new();
    let mut note = |k: &mut K, name, fields: &[K::Field]| {
        found.push((name, fields.iter().flat_map(|field| k.pick(field, &places).unwrap()).collect()));
    };
    let k = &mut k;
    let (velocity, other, load) = (vector(k, 0), vector(k, 3), wavy(k, 6, Kind::Carried));
    let bend = k.bend(&velocity, span);
    note(k, "bend", &bend);
    for (name, is_corrected) in [("advect", false), ("maccormack", true)] {
        let fields = [(&load, Kind::Carried), (&other[1], Kind::Velocity(1))];
        let moved = fields.map(|field| k.advect(field, [&velocity, &bend], span, is_corrected));
        note(k, name, &moved);
    }
    let mut state = ForceState::default();
    (state.strength, state.centre, state.vector, state.radius) =
        (3.0, Vec3::splat(0.4), vec3(0.3, 0.1, 0.9), 0.3);
    let effects = [
        Effect::Wind,
        Effect::Vortex,
        Effect::Turbulence { period: 1.0, seed: 2 },
        Effect::Drag,
        Effect::Attractor,
        Effect::Paddle,
    ];
    let stirs = effects.map(|effect| Stir { effect, state, mask: None });
    let (mut back, mut forth) = (k.identity(), k.identity());
    for _ in 0..3 {
        k.march(&mut back, &velocity, -span, Order::Fourth);
        k.march(&mut forth, &velocity, span, Order::Second);
    }
    type Change<'a, K> = &'a dyn Fn(&mut K, &mut Vec<<K as Kernels>::Field>);
    let changes: [(&str, Change<K>); 15] = [
        ("stamp", &|k, own| k.stamp(&mut own[0], &[Stamp { at: places[70], keep: 0.5, add: 90.0 * span }])),
        ("scale", &|k, own| k.scale(&mut own[0], span)),
        ("mix", &|k, own| k.mix(&mut own[0], 0.3, &load, 9.0 * span)),
        ("limit", &|k, own| k.limit(&mut own[0], 9.0 * span)),
        ("lift", &|k, own| k.lift(own, &load, vec3(1.0, 9.0, -2.0) * span)),
        ("confine", &|k, own| k.confine(own, 5.0 * span)),
        ("throttle", &|k, own| {
            let kinetic = k.kinetic(own);
            k.throttle(own, &kinetic, 0.5 * span);
            // What it leaves on the low sides shows here, and on the high sides in the convergence.
            own[0] = k.convergence(own);
        }),
        ("stir", &|k, own| k.stir(own, &stirs, span)),
        ("slope", &|k, own| k.slope(own, &load, 9.0 * span)),
        ("burn", &|k, own| {
            *own = vec![k.burn(
                &load,
                &own[0],
                {
                    let mut fire = Fire::default();
                    fire.ignition = 1.0;
                    fire
                },
                span,
            )]
        }),
        ("diffuse", &|k, own| *own = vec![k.diffuse([&own[0], &velocity[0], &load], 9.0 * span, 1.3)]),
        ("pull back", &|k, own| *own = k.pull(&back, own, Kind::Velocity)),
        ("pull forth", &|k, own| *own = k.pull(&forth, own, Kind::Change)),
        ("correct", &|k, own| k.correct(own, &bend)),
        ("mend", &|k, own| k.mend(own, &back, &bend)),
    ];
    for (name, change) in changes {
        let mut own = vector(k, 3);
        change(k, &mut own);
        note(k, name, &own);
    }
    let moved: Vec<_> = lattice
        .axes()
        .map(|axis| k.advect((&other[axis], Kind::Velocity(axis)), [&velocity, &bend], span, false))
        .collect();
    let (kinetic, excess, measure) = (k.kinetic(&moved), k.convergence(&moved), k.measure(&moved).unwrap());
    note(k, "kinetic", &[kinetic]);
    note(k, "convergence", std::slice::from_ref(&excess));
    let cut = |x| Cut {
        cell: IVec3::new(x, 7, size.z / 2),
        axis: 1,
        open: 0.05 * x as f32,
        body: 0,
        lever: Vec3::ZERO,
    };
    k.open(&(0..12).map(cut).collect::<Vec<_>>());
    for (name, pressure) in
        [("multigrid", Pressure::Multigrid { tolerance: 1e-5 }), ("jacobi", Pressure::Jacobi { sweeps: 9 })]
    {
        let solved = k
            .solve(&excess, Yielding { touches: &[], blocks: &[] }, (pressure, measure.squares), &GO)
            .unwrap();
        // In a sealed tank only the pressure's slope is determined.
        let mut own: Vec<_> = lattice.axes().map(|_| k.zeros()).collect();
        k.slope(&mut own, &solved.0, 1.0);
        note(k, name, &own);
    }
    let mut points = [[3.2, 15.1], [8.5, 2.2], [0.5; 2]].map(|own| k.upload(own.into()));
    k.carry(&mut points, &velocity, 9.0 * span);
    found.push(("carry", points.iter().flat_map(|own| k.pick(own, &[0, 1]).unwrap()).collect()));
    found.push(("measure", vec![measure.top_speed, (measure.squares / places.len() as f64) as f32]));
    found
}

#[test]
fn each_kernel_matches_its_twin_and_would_not_with_another_step() {
    let Some(gpu) = gpu_or_skip() else { return };
    for smoke in [tank(false, true), tank(true, true), tank(false, false)] {
        let [expected, wrong] = [0.2, 0.3].map(|span| results(Cpu::new(&smoke), &smoke, span));
        let found = results(GpuSmoke::new(&gpu, &smoke).unwrap(), &smoke, 0.2);
        let differing = |expected: &[(&'static str, Vec<f32>)]| -> Vec<_> {
            let error = |((name, own), (_, other)): (&(_, Vec<f32>), &(_, Vec<f32>))| {
                let most = own.iter().fold(1e-6, |most: f32, own| most.max(own.abs()));
                let worst =
                    own.iter().zip(other).map(|(a, b)| if b.is_finite() { (a - b).abs() } else { most });
                (*name, worst.fold(0.0, f32::max) / most)
            };
            expected.iter().zip(&found).map(error).filter(|(_, error)| *error > 1e-3).collect()
        };
        assert_eq!(differing(&expected), []);
        // In a sealed tank nothing leaves or enters, so `mend` and `throttle` have nothing to do.
        assert!(
            differing(&wrong).len() >= found.len() - 2 * usize::from(!smoke.has_open_side()),
            "{:?}",
            differing(&wrong)
        );
    }
}

/// Fire of two colours under a light flap on a hinge, with viscosity and tracers.
fn stove(method: Method, is_flat: bool) -> Scene {
    let (mut scene, mut smoke) = (Scene::default(), tank(is_flat, true));
    for (source, x) in [(0, 0.4), (1, 0.7)] {
        smoke.inflows.push(Emitter::new(
            shape(Primitive::Sphere { radius: 0.1 }),
            Pose::at(vec3(x, 0.2, 0.27)),
            Vec3::Y,
        ));
        smoke.inflows[source].source = source;
    }
    smoke.vapours.push(smoke.vapours[0]);
    (smoke.vapours[1].heat, smoke.vapours[1].fuel, smoke.vapours[1].colour) = (300.0, 0.1, Vec3::X);
    (smoke.method, smoke.viscosity, smoke.tracers, smoke.confinement) = (method, 2e-3, 30, 0.3);
    scene.bodies.push(Body::new(
        shape(Primitive::Box { size: vec3(0.4, 0.11, 0.3) }),
        Pose::at(vec3(0.52, 0.51, 0.27)),
    ));
    scene.joints.push(Joint::hinge(None, 0, vec3(0.32, 0.51, 0.27), Vec3::Z));
    (scene.bodies[0].density, scene.smoke) = (1.5, Some(smoke));
    scene
}

#[test]
fn runs_go_as_on_the_cpu_and_resume_to_the_bit() {
    let Some(gpu) = gpu_or_skip() else { return };
    for (method, is_flat) in
        [(Method::Stable, true), (Method::MacCormack, false), (Method::Leapfrog { steps: 3 }, true)]
    {
        let scene = stove(method, is_flat);
        let advance = |world: &mut World, frames: usize| {
            (0..frames).for_each(|_| drop(world.advance(0.04, &[Drive::still(&scene)], &GO).unwrap()));
            world.frame().unwrap()
        };
        let (mut world, mut resumed) =
            (gpu.world(scene.clone(), &GO).unwrap(), gpu.world(scene.clone(), &GO).unwrap());
        advance(&mut world, 4);
        resumed.restore(&world.save().unwrap().into_bytes().unwrap(), &GO).unwrap();
        let (found, expected) =
            (advance(&mut world, 3), advance(&mut World::new(scene.clone(), &GO).unwrap(), 7));
        assert!(advance(&mut resumed, 3).to_bytes().unwrap() == found.to_bytes().unwrap(), "{method:?}");
        let [found, expected] = [found, expected].map(|frame| {
            let smoke = frame.smoke.unwrap();
            [
                smoke.energy(),
                smoke.total(Quantity::Smoke),
                smoke.total(Quantity::Heat),
                frame.bodies[0].spin.z.into(),
            ]
        });
        assert!(
            found.iter().zip(expected).all(|(a, b)| (a / b - 1.0).abs() < 0.02),
            "{method:?}: {found:?} {expected:?}"
        );
    }
}
