//! Prints the time of a step of 512² ripples, and of an ocean of three cascades of 256².

use std::error::Error;
use std::sync::Arc;
use std::time::Instant;

use flotsam_sim::waves::{Fourier, OpenWater, Ripples, Sea, Spectrum, Waves};
use flotsam_sim::{Drive, Scene, World};
use glam::Vec2;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn median_milliseconds(
    mut work: impl FnMut(u32) -> Result<(), flotsam_sim::Error>,
) -> Result<f64, Box<dyn Error>> {
    let time = |round: u32| {
        let began = Instant::now();
        work(round).map(|()| 1e3 * began.elapsed().as_secs_f64())
    };
    let mut times = (0..301).map(time).collect::<Result<Vec<_>, _>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[150])
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut scene = Scene::default();
    let mut pond = OpenWater::default();
    let mut ripples = Ripples::new(Vec2::splat(10.24), 0.02);
    ripples.rain = 5.0;
    pond.ripples = Some(ripples);
    scene.fluids = vec![Arc::new(pond)];
    let drive = [Drive::still(&scene)];
    let go = false.into();
    let mut world = World::new(scene, &go)?;
    // At 0.6 m/s, a sixtieth of a second is one step.
    let step = median_milliseconds(|_| world.advance(1.0 / 60.0, &drive, &go).map(drop))?;
    println!("512² ripples in rain, a step with its hash: {step:.2} ms");

    let mut water = OpenWater::default();
    water.waves.push(Waves::Spectrum(Spectrum::default()));
    let sea = Sea::new(water)?;
    let frame = median_milliseconds(|round| sea.at(f64::from(round) / 24.0, &mut Fourier).map(drop))?;
    println!("Three cascades of 256², a frame: {frame:.2} ms");
    Ok(())
}
