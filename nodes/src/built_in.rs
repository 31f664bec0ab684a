//! The examples, the assets and their meshes. Projects name these, so none may go, and no asset or mesh may
//! change.

macro_rules! embedded {
    ($($name:literal,)*) => { &[$(($name, include_bytes!(concat!("../../projects/", $name))),)*] };
}

pub const FILES: &[(&str, &[u8])] = embedded![
    "boat.ron",
    "bridge.ron",
    "bucket.ron",
    "card.ron",
    "chain.ron",
    "debris.ron",
    "dominoes.ron",
    "duck.ron",
    "ducks.ron",
    "flood.ron",
    "honey.ron",
    "ice.ron",
    "ink.ron",
    "mill.ron",
    "mill_sph.ron",
    "oil.ron",
    "pinwheel.ron",
    "plume.ron",
    "rings.ron",
    "rocket.ron",
    "storm.ron",
    "tank.ron",
    "torch.ron",
    "washout.ron",
    "assets/boat.ron",
    "assets/nozzle.ron",
    "assets/water_tank.ron",
    "assets/water_wheel.ron",
    "meshes/boat.obj",
    "meshes/bucket.mtl",
    "meshes/bucket.obj",
    "meshes/duck.obj",
    "meshes/hoop.obj",
    "meshes/pond.obj",
    "meshes/rocket.mtl",
    "meshes/rocket.obj",
    "meshes/spoon.obj",
    "meshes/wheel.obj",
];
