// Drops a block of pine into a tank, with no graph and no files: `cargo run -p flotsam-sim --example float`.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use flotsam_sim::geometry::{Bounds, Pose, Primitive, Shape};
use flotsam_sim::liquid::{Emitter, Liquid};
use flotsam_sim::rigid::Body;
use flotsam_sim::{Drive, Error, Scene, World};
use glam::{Vec3, vec3};

fn main() -> Result<(), Error> {
    let block = |size| Arc::new(Shape::primitive(Primitive::Box { size }));

    let mut water = Liquid::new(Bounds::new(Vec3::ZERO, Vec3::ONE), 0.04);
    water.fills.push(Emitter::new(block(vec3(1.0, 0.4, 1.0)), Pose::at(vec3(0.5, 0.2, 0.5)), Vec3::ZERO));
    let mut pine = Body::new(block(vec3(0.4, 0.2, 0.4)), Pose::at(vec3(0.5, 0.52, 0.5)));
    pine.density = 500.0;
    let scene = Scene { bodies: vec![pine], ..Scene::of(water) };

    // A drive holds all that may be animated. Another thread may set `cancel` to stop a step.
    let drives = [Drive::still(&scene)];
    let cancel = AtomicBool::new(false);
    let mut world = World::new(scene, &cancel)?;
    for second in 1..=6 {
        for _ in 0..24 {
            world.advance(1.0 / 24.0, &drives, &cancel)?;
        }
        println!("{second} s: the block's centre is {:.3} m high", world.frame()?.bodies[0].centre.y);
    }
    println!("By Archimedes it settles at 0.416 m");
    Ok(())
}
