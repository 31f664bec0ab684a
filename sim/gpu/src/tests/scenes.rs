//! Small scenes that between them reach every kernel.

use std::sync::Arc;

use flotsam_sim::geometry::{Bounds, Mesh, Pose, Primitive, Shape};
use flotsam_sim::liquid::{Emitter, Liquid, Material, Tap, Transfer};
use flotsam_sim::rigid::{Body, Joint, Motion};
use flotsam_sim::{Effect, Force, ForceState, Scene};
use glam::{Quat, Vec3, vec3};

use super::GO;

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
    let mut scene = Scene::default();
    scene.liquid = Some(liquid);
    scene
}

/// A dam break under a jet, with a stack of boxes, a floating mesh, a ball and a post.
pub fn busy() -> Scene {
    let mut scene = pool(vec3(1.23, 0.9, 0.71), vec3(0.8, 0.45, 0.71), 0.05);
    let jet = Emitter::new(
        shape(Primitive::Sphere { radius: 0.09 }),
        Pose::at(vec3(1.0, 0.7, 0.35)),
        vec3(-1.0, -0.5, 0.1),
    );
    scene.liquid.as_mut().unwrap().inflows.push(jet);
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
    (scene.bodies[0].density, scene.bodies[1].density, scene.bodies[4].motion) =
        (3000.0, 2000.0, Motion::Static);
    scene
}

/// One cell thick, with APIC, separation, a float and a jet.
pub fn flat() -> Scene {
    let mut scene = pool(vec3(1.5, 1.0, 0.3), vec3(0.9, 0.5, 0.3), 0.03);
    let jet = Emitter::new(
        shape(Primitive::Box { size: vec3(0.1, 0.1, 0.4) }),
        Pose::at(vec3(1.2, 0.8, 0.15)),
        vec3(-1.0, 0.0, 0.0),
    );
    let liquid = scene.liquid.as_mut().unwrap();
    (liquid.flat, liquid.separates, liquid.transfer, liquid.inflows) =
        (true, true, Transfer::Apic, vec![jet]);
    scene
        .bodies
        .push(Body::new(shape(Primitive::Box { size: Vec3::splat(0.2) }), Pose::at(vec3(0.5, 0.48, 0.15))));
    scene
}

/// Two viscous liquids with surface tension, one from a nozzle, around a thin flap on a hinge, with a drain and an open side.
pub fn sticky() -> Scene {
    let mut scene = pool(vec3(0.8, 0.7, 0.52), vec3(0.8, 0.3, 0.52), 0.04);
    let mouth = Pose { position: vec3(0.15, 0.55, 0.25), rotation: Quat::from_rotation_z(-2.8) };
    let mut nozzle =
        Emitter::new(shape(Primitive::Cylinder { radius: 0.07, height: 0.07 }), mouth, Vec3::ZERO);
    (nozzle.tap, nozzle.flow, nozzle.source) = (Tap::Nozzle, 0.02, 1);
    let mut drain =
        Emitter::new(shape(Primitive::Sphere { radius: 0.08 }), Pose::at(vec3(0.1, 0.0, 0.1)), Vec3::ZERO);
    drain.tap = Tap::Drain;
    let mut materials = [Material::default(); 2];
    (materials[0].viscosity, materials[0].setting, materials[1].viscosity) = (2.0, Some((40.0, 0.2)), 100.0);
    let liquid = scene.liquid.as_mut().unwrap();
    (liquid.inflows, liquid.materials, liquid.open_sides[0][1]) =
        (vec![nozzle, drain], materials.into(), true);
    (liquid.surface_tension, liquid.wall_slip) = (10.0, 0.01);
    let place = Pose { position: vec3(0.45, 0.3, 0.26), rotation: Quat::from_rotation_z(0.2) };
    scene.bodies.push(Body::new(shape(Primitive::Box { size: vec3(0.01, 0.35, 0.3) }), place));
    scene.joints.push(Joint::hinge(None, 0, place.apply(0.17 * Vec3::Y), Vec3::Z));
    let mut wind = ForceState::default();
    (wind.strength, wind.vector) = (1.0, 5.0 * Vec3::X);
    scene.forces.push(Force::new(Effect::Wind, wind));
    scene
}
