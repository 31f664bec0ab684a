//! One step on the CPU, with all that went into each stage and came out of it.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flotsam_sim::device::{
    AirPlan, Assembly, AttachedLiquid, Backend, CpuBackend, FieldCapture, ForceField, GridCells,
    MobilityBlock, Moments, Obstacle, Openings, Particles, PendingParticles, PlanAir, Removed, SolveResult,
    Statistics, Step, TileRange, Traffic, Wetting, Wrench,
};
use flotsam_sim::liquid::{HeldLiquid, Liquid};
use flotsam_sim::{Drive, Error, Frame, Report, Scene, Stage};
use glam::Vec3;

use super::GO;
use super::scenes::FRAME_SECONDS;

/// The pressure solves' tolerance. It is so tight that the two devices differ by rounding, and not by where
/// each solve stopped.
pub const TOLERANCE: f32 = 1e-5;

/// So short that a frame is one step.
const STEP_SECONDS: f64 = 0.005;

pub struct Projection {
    pub particles: Arc<Particles>,
    pub step: Step,
    pub openings: Openings,
    /// The tiles that pockets of air had asked for.
    pub reserved: Vec<TileRange>,
    /// The obstacles as they were put on the grid.
    pub assembled: Vec<Obstacle>,
    pub cells: GridCells,
    /// The cells whose vacancies were read, and those.
    pub vacancies: (Vec<u32>, Vec<f32>),
    pub air: AirPlan,
    /// The obstacles and the blocks of the first solve, which finds where the liquid parts, if there was another.
    pub first_solve: Option<(Vec<Obstacle>, Vec<MobilityBlock>)>,
    /// The obstacles, the blocks and the impulses of the last solve.
    pub obstacles: Vec<Obstacle>,
    pub blocks: Vec<MobilityBlock>,
    pub impulses: Vec<Wrench>,
    /// The obstacles as they finally move.
    pub pushed: Vec<Obstacle>,
    pub capture: FieldCapture,
    /// Each point, and the wetness there.
    pub sample_points: Vec<(Vec3, f32)>,
    pub attached: Vec<AttachedLiquid>,
}

pub struct Advection {
    pub obstacles: Vec<Obstacle>,
    pub traffic: Traffic,
    pub particles: Arc<Particles>,
    pub removed: Removed,
}

pub struct Recording {
    pub scene: Scene,
    pub projection: Projection,
    pub advection: Advection,
    pub frame: Frame,
    /// The last frame's report.
    report: Report,
}

impl Recording {
    /// The last step of `frames`.
    pub fn of(scene: Scene, frames: u32) -> Result<Self, Error> {
        Self::after(scene, frames, FRAME_SECONDS)
    }

    pub fn of_first_step(scene: Scene) -> Result<Self, Error> {
        Self::after(scene, 1, STEP_SECONDS)
    }

    fn after(mut scene: Scene, frames: u32, frame_seconds: f64) -> Result<Self, Error> {
        scene.fluid_mut::<Liquid>().expect("it has a liquid").tolerance = TOLERANCE;
        let log = Arc::new(Mutex::new(Log::default()));
        let mut world = super::scenes::world_with(&scene, |liquid: &Liquid, start| {
            let mut cpu = CpuBackend::new(liquid, u64::MAX);
            cpu.capture = Some(FieldCapture::default());
            liquid.start_with(Box::new(Recorder { cpu, reserved: Vec::new(), log: log.clone() }), start)
        })?;
        let mut report = Report::default();
        for _ in 0..frames {
            report = world.advance(frame_seconds, &[Drive::still(&scene)], &GO)?;
        }
        let Log { projection: Some(projection), advection: Some(advection) } =
            std::mem::take(&mut *log.lock().unwrap())
        else {
            unreachable!("a frame has a step");
        };
        Ok(Self { projection, advection, frame: world.frame()?, scene, report })
    }

    pub fn liquid(&self) -> &Liquid {
        self.scene.fluid::<Liquid>().expect("it has a liquid")
    }

    /// What the CPU spent on `stages` in a step.
    pub fn time_of(&self, stages: &[Stage]) -> Duration {
        let spans =
            self.report.spans.iter().filter(|span| stages.iter().any(|stage| stage.name() == span.name));
        spans.map(|span| span.duration).sum::<Duration>() / self.report.steps
    }
}

/// The two halves of the last step.
#[derive(Default)]
struct Log {
    projection: Option<Projection>,
    advection: Option<Advection>,
}

struct Recorder {
    cpu: CpuBackend,
    reserved: Vec<TileRange>,
    log: Arc<Mutex<Log>>,
}

impl Backend for Recorder {
    fn apply_forces(
        &mut self,
        force_fields: &[ForceField],
        span: f32,
        obstacles: &[Obstacle],
        report: &mut Report,
    ) -> Result<(), Error> {
        self.cpu.apply_forces(force_fields, span, obstacles, report)
    }

    fn assemble(
        &mut self,
        assembly: Assembly,
        plan_air: &mut PlanAir,
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<Wetting, Error> {
        let Assembly { step, openings, sample_points, .. } = assembly;
        let mut cells = GridCells::default();
        let mut vacancies = (Vec::new(), Vec::new());
        let mut air = AirPlan::default();
        let wetting = self.cpu.assemble(
            assembly,
            &mut |found, read| {
                cells = found.clone();
                air = plan_air(found, &mut |listed| {
                    vacancies = (listed.to_vec(), read(listed)?);
                    Ok(vacancies.1.clone())
                })?;
                Ok(air.clone())
            },
            report,
            cancel,
        )?;
        self.log.lock().unwrap().projection = Some(Projection {
            particles: self.cpu.particles()?()?,
            step,
            openings: openings.clone(),
            reserved: self.reserved.clone(),
            assembled: assembly.obstacles.to_vec(),
            cells,
            vacancies,
            air,
            first_solve: None,
            obstacles: Vec::new(),
            blocks: Vec::new(),
            impulses: Vec::new(),
            pushed: Vec::new(),
            capture: FieldCapture::default(),
            sample_points: sample_points.iter().copied().zip(wetting.wetness.iter().copied()).collect(),
            attached: wetting.attached.clone(),
        });
        Ok(wetting)
    }

    fn solve(
        &mut self,
        obstacles: &[Obstacle],
        blocks: &[MobilityBlock],
        tolerance: f32,
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<SolveResult, Error> {
        let result = self.cpu.solve(obstacles, blocks, tolerance, report, cancel)?;
        let mut log = self.log.lock().unwrap();
        let projection = log.projection.as_mut().expect("assembling comes first");
        if projection.first_solve.is_none() && !projection.impulses.is_empty() {
            projection.first_solve = Some((projection.obstacles.clone(), projection.blocks.clone()));
        }
        projection.obstacles = obstacles.to_vec();
        projection.blocks = blocks.to_vec();
        projection.impulses = result.impulses.clone();
        Ok(result)
    }

    fn finish(
        &mut self,
        obstacles: &[Obstacle],
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        self.cpu.finish(obstacles, report, cancel)?;
        let mut log = self.log.lock().unwrap();
        let projection = log.projection.as_mut().expect("assembling comes first");
        projection.pushed = obstacles.to_vec();
        projection.capture = self.cpu.capture.clone().expect("capturing is on");
        Ok(())
    }

    fn advect(
        &mut self,
        obstacles: &[Obstacle],
        traffic: &Traffic,
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<Removed, Error> {
        let removed = self.cpu.advect(obstacles, traffic, report, cancel)?;
        let particles = self.cpu.particles()?()?;
        self.log.lock().unwrap().advection =
            Some(Advection { obstacles: obstacles.to_vec(), traffic: traffic.clone(), particles, removed });
        Ok(removed)
    }

    /// Left out, so that the frame is the recorded step's.
    fn redistribute(
        &mut self,
        _: f64,
        _: &[Obstacle],
        _: &mut Report,
        _: &AtomicBool,
    ) -> Result<bool, Error> {
        Ok(true)
    }

    fn uses_threads(&self) -> bool {
        true
    }

    fn load(
        &mut self,
        particles: Particles,
        obstacles: &[Obstacle],
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        self.cpu.load(particles, obstacles, cancel)
    }

    fn statistics(&self) -> Statistics {
        self.cpu.statistics()
    }

    fn moments(&mut self, cancel: &AtomicBool) -> Result<Moments, Error> {
        self.cpu.moments(cancel)
    }

    fn reserve(&mut self, ranges: &[TileRange]) {
        self.reserved = ranges.to_vec();
        self.cpu.reserve(ranges);
    }

    fn digest(&self, digest: &mut dyn FnMut(&[u8])) {
        self.cpu.digest(digest);
    }

    fn particles(&mut self) -> Result<PendingParticles, Error> {
        self.cpu.particles()
    }

    fn frame(&mut self) -> Result<Arc<dyn HeldLiquid>, Error> {
        self.cpu.frame()
    }
}
