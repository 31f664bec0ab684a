//! Whole frames on both devices, with the host's code between the kernels. A run must also resume to the bit,
//! which a race between a device's threads would spoil.

use std::time::Duration;

use flotsam_sim::SolverId;
use flotsam_sim::liquid::Liquid;
use flotsam_sim::smoke::Quantity;
use flotsam_sim::{Drive, Error, Frame, Scene, World};
use glam::vec3;

use super::comparison::{Comparison, relative_error, timed, worst};
use super::scenes::{self, FRAME_SECONDS};
use super::{GO, Subject};
use crate::Gpu;
use crate::liquid::backend::GpuBackend;

/// One scene on each device.
pub(super) struct WorldPair<'a> {
    scene: &'a Scene,
    on_gpu: World,
    on_cpu: World,
    gpu_time: Duration,
    cpu_time: Duration,
}

fn advance(world: &mut World, scene: &Scene, seconds: f64) -> Result<Frame, Error> {
    world.advance(seconds, &[Drive::still(scene)], &GO)?;
    world.frame()
}

/// All that a world and its frame hold.
fn bits(world: &World, frame: &Frame) -> Result<Vec<u8>, Error> {
    let mut bits = frame.to_bytes()?;
    world.digest(&mut |bytes| bits.extend_from_slice(bytes));
    Ok(bits)
}

impl<'a> WorldPair<'a> {
    pub fn new(gpu: &Gpu, scene: &'a Scene) -> Result<Self, Error> {
        let on_gpu = gpu.world(scene.clone(), &GO)?;
        let on_cpu = World::new(scene.clone(), &GO)?;
        Ok(Self { scene, on_gpu, on_cpu, gpu_time: Duration::ZERO, cpu_time: Duration::ZERO })
    }

    /// Returns the GPU's frame and the CPU's.
    pub fn advance(&mut self, seconds: f64) -> Result<[Frame; 2], Error> {
        let found = timed(&mut self.gpu_time, || advance(&mut self.on_gpu, self.scene, seconds))?;
        let expected = timed(&mut self.cpu_time, || advance(&mut self.on_cpu, self.scene, seconds))?;
        Ok([found, expected])
    }

    /// Advances `count` times, and fails unless `resumed` makes each of the GPU's frames again from one
    /// checkpoint.
    fn advance_twice(&mut self, seconds: f64, count: usize, mut resumed: World) -> Result<[Frame; 2], Error> {
        resumed.restore(&self.on_gpu.save()?.into_bytes()?, &GO)?;
        let mut frames = <[Frame; 2]>::default();
        for _ in 0..count {
            let again = advance(&mut resumed, self.scene, seconds)?;
            frames = self.advance(seconds)?;
            if bits(&resumed, &again)? != bits(&self.on_gpu, &frames[0])? {
                return Err(Error::Device(
                    "the GPU made the same frame twice, with different results".into(),
                ));
            }
        }
        Ok(frames)
    }

    pub fn comparison(&self, error: f32, tolerance: f32) -> Comparison {
        Comparison { part: "", error, tolerance, cpu_time: self.cpu_time, gpu_time: self.gpu_time }
    }
}

/// A liquid that expects its solves to take one iteration, so that the device must halt and the host redo
/// them.
pub(crate) fn underprovisioned_world(gpu: &Gpu, scene: &Scene) -> Result<World, Error> {
    scenes::world_with(scene, |liquid: &Liquid, start| {
        let mut backend = GpuBackend::new(gpu, liquid, u64::MAX)?;
        backend.rounds = 1;
        liquid.start_with(Box::new(backend), start)
    })
}

/// What a probe reads along a line that is under water in each of the scenes.
fn pressures(frame: &Frame) -> Result<Vec<f32>, Error> {
    let liquid = frame.liquid(SolverId(0))?;
    let read = |x: f32| liquid.and_then(|liquid| liquid.pressure(vec3(x, 0.1, 0.25))).unwrap_or_default();
    Ok([0.1, 0.2, 0.3, 0.4].map(read).into())
}

/// One frame from the CPU's checkpoint, since splashes drift apart. The error is in the liquid's centre, in
/// metres.
pub(super) fn liquid() -> Subject {
    // With no body to push, the host does not wait for a solve.
    let mut without_bodies = scenes::busy();
    without_bodies.bodies.clear();
    Subject::new(
        "liquid: whole frames",
        [without_bodies, scenes::busy(), scenes::flat(), scenes::sticky(), scenes::tray(false)],
        |gpu, scene| {
            let mut worlds = WorldPair::new(gpu, scene)?;
            advance(&mut worlds.on_cpu, scene, 2.0 * FRAME_SECONDS)?;
            worlds.on_gpu.restore(&worlds.on_cpu.save()?.into_bytes()?, &GO)?;
            let [found, expected] =
                worlds.advance_twice(FRAME_SECONDS, 1, underprovisioned_world(gpu, scene)?)?;
            let centre =
                |frame: &Frame| Ok::<_, Error>(frame.liquid(SolverId(0))?.and_then(|liquid| liquid.centre()));
            let errors = [
                centre(&found)?.zip(centre(&expected)?).map_or(f32::INFINITY, |(a, b)| a.distance(b)),
                // A body may be ten times as far off.
                0.1 * found
                    .bodies
                    .first()
                    .map_or(0.0, |body| body.centre.distance(expected.bodies[0].centre)),
                // The pressure may be off by a hundredth.
                0.01 * relative_error(&pressures(&found)?, &pressures(&expected)?),
            ];
            Ok(vec![worlds.comparison(worst(errors), 1e-4)])
        },
    )
}

/// The error is in the place of a box that the liquid lifts, in metres.
pub(super) fn particles() -> Subject {
    const LEAST_RISE: f32 = 0.03;
    Subject::new("SPH: whole frames", [scenes::oil_on_water(false)], |gpu, scene| {
        let mut worlds = WorldPair::new(gpu, scene)?;
        let start = worlds.on_cpu.frame()?.bodies[0].centre;
        worlds.advance(0.1)?;
        let [found, expected] =
            worlds.advance_twice(0.1, 1, gpu.world(scene.clone(), &GO)?)?.map(|frame| frame.bodies[0].centre);
        let has_risen = found.y - start.y > LEAST_RISE;
        Ok(vec![worlds.comparison(found.distance(expected) + f32::from(!has_risen), 0.004)])
    })
}

/// The error is in the energy, the smoke, the heat and the flap's spin.
pub(super) fn smoke() -> Subject {
    const FIRST_FRAMES: usize = 4;
    // Enough to pass a flow map's reset, which uses all that a checkpoint holds.
    const RESUMED_FRAMES: usize = 3;
    Subject::new("smoke: whole frames", scenes::stoves(), |gpu, scene| {
        let mut worlds = WorldPair::new(gpu, scene)?;
        (0..FIRST_FRAMES).try_for_each(|_| worlds.advance(FRAME_SECONDS).map(drop))?;
        let [found, expected] = worlds
            .advance_twice(FRAME_SECONDS, RESUMED_FRAMES, gpu.world(scene.clone(), &GO)?)?
            .map(|frame| {
                let smoke = frame.smoke(SolverId(0)).expect("it has smoke");
                [
                    smoke.energy(),
                    smoke.total(Quantity::Smoke),
                    smoke.total(Quantity::Heat),
                    frame.bodies[0].spin.z.into(),
                ]
            });
        let errors =
            found.iter().zip(expected).map(|(found, expected)| (found / expected - 1.0).abs() as f32);
        Ok(vec![worlds.comparison(worst(errors), 0.02)])
    })
}
