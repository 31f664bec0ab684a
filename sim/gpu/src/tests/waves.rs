//! Open water against its CPU twin.

use flotsam_sim::geometry::{Pose, Primitive};
use flotsam_sim::rigid::{Body, Motion};
use flotsam_sim::waves::{Fourier, OpenWater, Ripples, Sea, Spectrum, Waves};
use flotsam_sim::{Drive, Scene, World};
use glam::{Vec3, vec2};

use super::scenes::shape;
use super::{GO, gpu_or_skip};
use crate::GpuFourier;

fn sea() -> OpenWater {
    let (mut water, mut spectrum) = (OpenWater::default(), Spectrum::default());
    (spectrum.wind, spectrum.resolution) = (3.0, 64);
    water.waves.push(Waves::Spectrum(spectrum));
    water
}

#[test]
fn the_tiles_are_the_cpus() {
    let Some(gpu) = gpu_or_skip() else { return };
    let (sea, mut fourier) = (Sea::new(sea()).unwrap(), GpuFourier::new(&gpu).unwrap());
    for time in [0.0, 4321.5] {
        for (own, twin) in
            sea.at(time, &mut fourier).unwrap().tiles.iter().zip(sea.at(time, &mut Fourier).unwrap().tiles)
        {
            let most = twin.samples.iter().fold(glam::Vec4::ZERO, |most, own| most.max(own.abs()));
            assert!(
                most.min_element() > 0.0
                    && own
                        .samples
                        .iter()
                        .zip(&twin.samples)
                        .all(|(a, b)| (a - b).abs().cmplt(1e-3 * most).all())
            );
        }
    }
}

#[test]
fn rain_a_post_and_a_float_make_the_same_ripples() {
    let Some(gpu) = gpu_or_skip() else { return };
    let (mut scene, mut water, mut ripples) = (Scene::default(), sea(), Ripples::new(vec2(2.1, 1.7), 0.03));
    ripples.rain = 10.0;
    water.ripples = Some(ripples);
    scene.open_water = Some(water);
    scene.bodies = [-0.3, 0.3]
        .map(|x| Body::new(shape(Primitive::Sphere { radius: 0.15 }), Pose::at(x * Vec3::X)))
        .into();
    scene.bodies[0].motion = Motion::Static;
    let [own, twin] = [gpu.world(scene.clone(), &GO), World::new(scene.clone(), &GO)].map(|world| {
        let mut world = world.unwrap();
        world.advance(0.5, &[Drive::still(&scene)], &GO).unwrap();
        world.frame().unwrap()
    });
    let heights = || own.waves.as_ref().unwrap().heights().zip(twin.waves.as_ref().unwrap().heights());
    assert!(heights().any(|(_, twin)| twin > 1e-3) && heights().all(|(own, twin)| (own - twin).abs() < 5e-5));
    assert!(own.bodies[1].centre.distance(twin.bodies[1].centre) < 1e-4);
}
