//! Open water: a spectrum's tiles, and ripples.

use flotsam_sim::geometry::{Pose, Primitive};
use flotsam_sim::rigid::{Body, Motion};
use flotsam_sim::waves::{Fourier, Ripples, Sea, Tile};
use flotsam_sim::{Error, Frame, Scene};
use glam::{Vec3, vec2};

use super::Subject;
use super::comparison::{Comparison, largest, largest_difference, relative_error, timed, worst};
use super::runs::WorldPair;
use super::scenes::{sea, shape};
use crate::{Gpu, GpuFourier};

const RESOLUTION: u32 = 64;

pub(super) fn subjects() -> [Subject; 2] {
    [Subject::new("waves: spectrum", [0.0, 4321.5], tiles), Subject::new("waves: ripples", [pond()], ripples)]
}

fn tiles(gpu: &Gpu, &time: &f64) -> Result<Vec<Comparison>, Error> {
    let sea = Sea::new(sea(RESOLUTION))?;
    let mut fourier = GpuFourier::new(gpu)?;
    let mut comparison = Comparison { tolerance: 1e-3, ..Comparison::default() };
    let found = timed(&mut comparison.gpu_time, || sea.at(time, &mut fourier))?;
    let expected = timed(&mut comparison.cpu_time, || sea.at(time, &mut Fourier))?;
    let channel = |tile: &Tile, channel: usize| -> Vec<f32> {
        tile.samples.iter().map(|sample| sample[channel]).collect()
    };
    let errors = found.tiles.iter().zip(&expected.tiles).flat_map(|(found, expected)| {
        [0, 1, 2, 3].map(|each| relative_error(&channel(found, each), &channel(expected, each)))
    });
    comparison.error = worst(errors);
    Ok(vec![comparison])
}

/// Rain, a post and a float.
fn pond() -> Scene {
    let mut ripples = Ripples::new(vec2(2.1, 1.7), 0.03);
    ripples.rain = 10.0;
    let mut water = sea(RESOLUTION);
    water.ripples = Some(ripples);
    let mut scene = Scene {
        bodies: [-0.3, 0.3]
            .map(|x| Body::new(shape(Primitive::Sphere { radius: 0.15 }), Pose::at(x * Vec3::X)))
            .into(),
        ..Scene::of(water)
    };
    scene.bodies[0].motion = Motion::Static;
    scene
}

/// The error is in metres.
fn ripples(gpu: &Gpu, scene: &Scene) -> Result<Vec<Comparison>, Error> {
    const TOLERANCE: f32 = 5e-5;
    const LEAST_HEIGHT: f32 = 20.0 * TOLERANCE;
    let mut worlds = WorldPair::new(gpu, scene)?;
    let [found, expected] = worlds.advance(0.5)?;
    let heights = |frame: &Frame| -> Vec<f32> {
        frame.waves(flotsam_sim::SolverId(0)).into_iter().flat_map(|waves| waves.heights()).collect()
    };
    let errors = [
        largest_difference(&heights(&found), &heights(&expected)),
        // The float may be twice as far off.
        0.5 * found.bodies[1].centre.distance(expected.bodies[1].centre),
        f32::from(largest(&heights(&expected)) < LEAST_HEIGHT),
    ];
    Ok(vec![worlds.comparison(worst(errors), TOLERANCE)])
}
