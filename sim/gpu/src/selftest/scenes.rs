//! Small scenes that between them reach every kernel.

use std::sync::Arc;

use flotsam_sim::geometry::{Bounds, Mesh, Pose, Primitive, Shape};
use flotsam_sim::liquid::{Emitter, EmitterKind, Liquid, Material, Transfer};
use flotsam_sim::particles;
use flotsam_sim::particles::ParticleLiquid;
use flotsam_sim::rigid::{Body, Joint, Motion};
use flotsam_sim::smoke::{Method, Side, Smoke};
use flotsam_sim::solver::{Device, Solver, Start};
use flotsam_sim::waves::{OpenWater, Spectrum, Waves};
use flotsam_sim::{Effect, Force, ForceState, Scene};
use flotsam_sim::{Error, Fluid, World};
use glam::{Quat, Vec3, vec3};

use super::GO;

pub const FRAME_SECONDS: f64 = 0.04;

pub fn shape(primitive: Primitive) -> Arc<Shape> {
    Arc::new(Shape::primitive(primitive))
}

/// A tank at the origin with liquid from there to `filled`.
pub fn pool(tank: Vec3, filled: Vec3, cell: f32) -> Scene {
    let mut liquid = Liquid::new(Bounds::new(Vec3::ZERO, tank), cell);
    liquid.fills.push(Emitter::new(
        shape(Primitive::Box { size: filled }),
        Pose::at(0.5 * filled),
        Vec3::ZERO,
    ));
    Scene::of(liquid)
}

/// A dam break under a jet, with a stack of boxes, a floating mesh, a ball and a post.
pub fn busy() -> Scene {
    let mut scene = pool(vec3(1.23, 0.9, 0.71), vec3(0.8, 0.45, 0.71), 0.05);
    let jet = Emitter::new(
        shape(Primitive::Sphere { radius: 0.09 }),
        Pose::at(vec3(1.0, 0.7, 0.35)),
        vec3(-1.0, -0.5, 0.1),
    );
    scene.fluid_mut::<Liquid>().unwrap().inflows.push(jet);
    // Where the cubes meet is off the nodes, or rounding would decide whose those are.
    let cube = shape(Primitive::Box { size: Vec3::splat(0.21) });
    let mesh = Mesh::clone(shape(Primitive::Box { size: vec3(0.15, 0.1, 0.12) }).mesh());
    let mesh = Arc::new(Shape::from_mesh(mesh, true, &GO).unwrap().scaled(Vec3::splat(2.0)));
    let tilted = Pose { position: vec3(0.3, 0.45, 0.3), rotation: Quat::from_rotation_z(0.3) };
    scene.bodies = vec![
        Body::new(cube.clone(), Pose::at(vec3(0.63, 0.105, 0.52))),
        Body::new(cube, Pose::at(vec3(0.65, 0.315, 0.5))),
        Body::new(mesh, tilted),
        Body::new(shape(Primitive::Sphere { radius: 0.1 }), Pose::at(vec3(0.2, 0.14, 0.5))),
        Body::new(shape(Primitive::Cylinder { radius: 0.08, height: 0.6 }), Pose::at(vec3(0.7, 0.3, 0.16))),
    ];
    scene.bodies[0].density = 3000.0;
    scene.bodies[1].density = 2000.0;
    scene.bodies[4].motion = Motion::Static;
    scene
}

/// One cell thick, with APIC, a float and a jet.
pub fn flat() -> Scene {
    let mut scene = pool(vec3(1.5, 1.0, 0.3), vec3(0.9, 0.5, 0.3), 0.03);
    let jet = Emitter::new(
        shape(Primitive::Box { size: vec3(0.1, 0.1, 0.4) }),
        Pose::at(vec3(1.2, 0.8, 0.15)),
        vec3(-1.0, 0.0, 0.0),
    );
    let liquid = scene.fluid_mut::<Liquid>().unwrap();
    liquid.flat = true;
    liquid.transfer = Transfer::Apic;
    liquid.inflows = vec![jet];
    scene
        .bodies
        .push(Body::new(shape(Primitive::Box { size: Vec3::splat(0.2) }), Pose::at(vec3(0.5, 0.48, 0.15))));
    scene
}

/// Two viscous liquids with surface tension, one from a nozzle, around a padded flap on a hinge, with a drain
/// and an open side.
pub fn sticky() -> Scene {
    let mut scene = pool(vec3(0.8, 0.7, 0.52), vec3(0.8, 0.3, 0.52), 0.04);
    let mouth = Pose { position: vec3(0.15, 0.55, 0.25), rotation: Quat::from_rotation_z(-2.8) };
    let mut nozzle =
        Emitter::new(shape(Primitive::Cylinder { radius: 0.07, height: 0.07 }), mouth, Vec3::ZERO);
    nozzle.kind = EmitterKind::Nozzle;
    nozzle.flow = 0.02;
    nozzle.source = 1;
    let mut drain =
        Emitter::new(shape(Primitive::Sphere { radius: 0.08 }), Pose::at(vec3(0.1, 0.0, 0.1)), Vec3::ZERO);
    drain.kind = EmitterKind::Drain;
    let mut materials = [Material::default(); 2];
    materials[0].viscosity = 2.0;
    materials[0].setting = Some((40.0, 0.2));
    materials[1].viscosity = 100.0;
    let liquid = scene.fluid_mut::<Liquid>().unwrap();
    liquid.inflows = vec![nozzle, drain];
    liquid.materials = materials.into();
    liquid.open_sides[0][1] = true;
    liquid.surface_tension = 10.0;
    liquid.wall_slip = 0.01;
    liquid.contact_angle = 1.0;
    let place = Pose { position: vec3(0.45, 0.3, 0.26), rotation: Quat::from_rotation_z(0.2) };
    scene.bodies.push(Body::new(shape(Primitive::Box { size: vec3(0.04, 0.35, 0.3) }), place));
    scene.joints.push(Joint::hinge(None, 0, place.apply(0.17 * Vec3::Y), Vec3::Z));
    let wind = ForceState { strength: 1.0, vector: 5.0 * Vec3::X, ..ForceState::default() };
    scene.forces.push(Force::new(Effect::Wind, wind));
    scene
}

/// A jet on a tilted tray of foil, which floats beside a slanted sheet. A plate lies on the floor. The flat one has APIC.
pub fn tray(is_flat: bool) -> Scene {
    let mut scene = pool(vec3(0.93, 0.7, 0.52), vec3(0.6, 0.23, 0.52), 0.04);
    let mouth = Pose::at(vec3(0.3, 0.52, 0.26));
    let liquid = scene.fluid_mut::<Liquid>().expect("it has a liquid");
    liquid.inflows.push(Emitter::new(shape(Primitive::Sphere { radius: 0.06 }), mouth, vec3(0.3, -1.0, 0.0)));
    liquid.fills[0].is_connected = true;
    if is_flat {
        liquid.flat = true;
        liquid.transfer = Transfer::Apic;
    }
    let mut foil = Mesh::clone(shape(Primitive::Box { size: vec3(0.31, 0.19, 0.27) }).mesh());
    foil.triangles.retain(|corners| corners.iter().any(|&corner| foil.positions[corner as usize].y < 0.0));
    let turn = Vec3::new(0.1, 0.3, 0.15) * if is_flat { Vec3::Z } else { Vec3::ONE };
    let afloat = Pose { position: vec3(0.29, 0.26, 0.26), rotation: Quat::from_scaled_axis(turn) };
    let slanted = Pose { position: vec3(0.68, 0.2, 0.26), rotation: Quat::from_rotation_z(0.7) };
    let plate = |size| shape(Primitive::Box { size });
    scene.bodies = vec![
        Body::new(Arc::new(Shape::shell(foil, 0.002)), afloat),
        Body::new(plate(vec3(0.45, 0.003, 0.33)), slanted),
        Body::new(plate(vec3(0.21, 0.004, 0.22)), Pose::at(vec3(0.17, 0.002, 0.25))),
    ];
    scene.bodies.iter_mut().for_each(|body| body.density = 7000.0);
    scene.bodies[1].motion = Motion::Static;
    scene
}

/// A slice of liquid with a bubble under a free slab, a void that is too small for the grid, and a flat drain.
pub fn bubbles() -> Scene {
    let mut scene = pool(vec3(0.9, 1.0, 0.3), vec3(0.9, 0.15, 0.3), 0.03);
    let liquid = scene.fluid_mut::<Liquid>().expect("it has a liquid");
    liquid.flat = true;
    for [left, right, bottom, top] in [
        [0.0, 0.3, 0.15, 0.39],
        [0.6, 0.75, 0.15, 0.39],
        [0.75, 0.9, 0.15, 0.33],
        [0.81, 0.9, 0.33, 0.39],
        [0.0, 0.9, 0.39, 0.75],
    ] {
        let block = shape(Primitive::Box { size: vec3(right - left, top - bottom, 0.3) });
        liquid.fills.push(Emitter::new(
            block,
            Pose::at(0.5 * vec3(left + right, bottom + top, 0.3)),
            Vec3::ZERO,
        ));
    }
    let mut drain = Emitter::new(
        shape(Primitive::Box { size: vec3(0.08, 0.002, 0.3) }),
        Pose::at(vec3(0.1, 0.0, 0.15)),
        Vec3::ZERO,
    );
    drain.kind = EmitterKind::Drain;
    liquid.inflows.push(drain);
    let mut slab =
        Body::new(shape(Primitive::Box { size: vec3(0.2, 0.1, 0.3) }), Pose::at(vec3(0.46, 0.38, 0.15)));
    slab.density = 1500.0;
    scene.bodies.push(slab);
    scene
}

/// A puddle at one end of a long plank, which needs tiles all the way under it.
pub fn plank() -> Scene {
    let mut scene = pool(vec3(2.4, 0.4, 0.4), vec3(0.3, 0.2, 0.4), 0.05);
    scene.bodies.push(Body::new(
        shape(Primitive::Box { size: vec3(2.0, 0.21, 0.21) }),
        Pose::at(vec3(1.27, 0.105, 0.19)),
    ));
    scene
}

/// A lid that seals the tank, so that only its weight fixes the pressure.
pub fn piston(thickness: f32) -> Scene {
    let mut scene = pool(vec3(0.4, 0.6, 0.4), vec3(0.4, 0.3, 0.4), 0.05);
    scene.bodies.push(Body::new(
        shape(Primitive::Box { size: vec3(0.4, thickness, 0.4) }),
        Pose::at(vec3(0.2, 0.3 + 0.5 * thickness, 0.2)),
    ));
    scene
}

/// A slice of liquid that is thrown away from a wall and a post, which must let go of it.
pub fn toss() -> Scene {
    let mut scene = pool(vec3(1.0, 0.6, 0.3), vec3(0.4, 0.3, 0.3), 0.03);
    let liquid = scene.fluid_mut::<Liquid>().expect("it has a liquid");
    liquid.flat = true;
    liquid.fills[0].velocity = 0.5 * Vec3::X;
    let mut post =
        Body::new(shape(Primitive::Box { size: vec3(0.13, 0.13, 0.4) }), Pose::at(vec3(0.2, 0.1, 0.15)));
    post.motion = Motion::Static;
    scene.bodies.push(post);
    scene
}

/// Two liquids of particles, thick and with tension, round a light box.
pub fn oil_on_water(is_flat: bool) -> Scene {
    let block = |size| shape(Primitive::Box { size });
    let mut liquid =
        ParticleLiquid::new(Bounds::new(Vec3::ZERO, vec3(0.6, 0.6, 0.3)), 0.04, particles::Method::Sph);
    let oil = Material { density: Some(700.0), viscosity: 20.0, ..Material::default() };
    let mut poured = Emitter::new(block(Vec3::splat(0.3)), Pose::at(vec3(0.1, 0.3, 0.15)), Vec3::X);
    poured.source = 1;
    liquid.flat = is_flat;
    liquid.surface_tension = 0.5;
    liquid.materials.push(oil);
    liquid.contact_angle = 0.5;
    liquid.fills =
        vec![Emitter::new(block(vec3(0.6, 0.2, 0.3)), Pose::at(vec3(0.3, 0.1, 0.15)), Vec3::ZERO), poured];
    let mut body = Body::new(block(Vec3::splat(0.15)), Pose::at(vec3(0.42, 0.16, 0.15)));
    body.density = 200.0;
    let mut baffle = Body::new(block(vec3(0.004, 0.3, 0.3)), Pose::at(vec3(0.28, 0.15, 0.15)));
    baffle.motion = Motion::Static;
    Scene { bodies: vec![body, baffle], ..Scene::of(liquid) }
}

/// Gas with each kind of side, or sealed, and a size that fills no whole tiles.
pub fn gas_tank(is_flat: bool, is_open: bool) -> Smoke {
    let mut smoke = Smoke::new(Bounds::new(Vec3::ZERO, vec3(1.05, 0.9, 0.55)), 0.05);
    let far = if is_open { Side::Open } else { Side::Slip };
    smoke.sides = [[far, Side::Slip], [Side::Stick(0.2 * Vec3::X), far], [Side::Stick(Vec3::ZERO), far]];
    smoke.flat = is_flat;
    smoke
}

/// Fire of two colours under a light flap on a hinge, with viscosity and tracers.
pub fn stove(method: Method, is_flat: bool) -> Scene {
    let mut smoke = gas_tank(is_flat, true);
    for (source, x) in [0.4, 0.7].into_iter().enumerate() {
        let mut burner =
            Emitter::new(shape(Primitive::Sphere { radius: 0.1 }), Pose::at(vec3(x, 0.2, 0.27)), Vec3::Y);
        burner.source = source;
        smoke.inflows.push(burner);
    }
    let mut flame = smoke.materials[0];
    flame.heat = 300.0;
    flame.fuel = 0.1;
    flame.colour = Vec3::X;
    smoke.materials.push(flame);
    smoke.method = method;
    smoke.viscosity = 2e-3;
    smoke.tracers = 30;
    smoke.confinement = 0.3;
    let mut flap =
        Body::new(shape(Primitive::Box { size: vec3(0.4, 0.11, 0.3) }), Pose::at(vec3(0.52, 0.51, 0.27)));
    flap.density = 1.5;
    let mut scene = Scene::default();
    scene.bodies.push(flap);
    scene.joints.push(Joint::hinge(None, 0, vec3(0.32, 0.51, 0.27), Vec3::Z));
    scene.fluids = vec![Arc::new(smoke)];
    scene
}

/// One scene for each method that has kernels.
pub fn stoves() -> [Scene; 3] {
    [
        stove(Method::Stable, true),
        stove(Method::MacCormack, false),
        stove(Method::Leapfrog { steps: 3 }, true),
    ]
}

/// A light breeze, in tiles of `resolution` samples a side.
pub fn sea(resolution: u32) -> OpenWater {
    let spectrum = Spectrum { wind: 3.0, resolution, ..Spectrum::default() };
    let mut water = OpenWater::default();
    water.waves.push(Waves::Spectrum(spectrum));
    water
}

/// A world whose one fluid gets its solver from `start`, so that a check can watch or change its kernels.
pub fn world_with<T: Fluid>(
    scene: &Scene,
    start: impl Fn(&T, &Start) -> Result<Box<dyn Solver>, Error>,
) -> Result<World, Error> {
    type Starter<'a, T> = &'a dyn Fn(&T, &Start) -> Result<Box<dyn Solver>, Error>;
    struct Custom<'a, T>(Starter<'a, T>);

    impl<T: Fluid> Device for Custom<'_, T> {
        fn start(&self, fluid: &dyn Fluid, start: &Start) -> Result<Box<dyn Solver>, Error> {
            (self.0)(fluid.downcast().expect("the scene is of that kind"), start)
        }
    }

    let device = Custom(&start);
    World::on_devices(scene.clone(), |_| &device, &false.into())
}
