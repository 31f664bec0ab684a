//! The stepping loop that joins bodies and a fluid.

use std::sync::atomic::AtomicBool;

use crate::coupling::{Exchange, Immersion, Meeting};
use crate::error::{Error, Part, Warning, check_cancel};
use crate::forces::Forces;
use crate::frame::Frame;
use crate::liquid::backend::Backend;
use crate::liquid::cpu::CpuBackend;
use crate::liquid::grid_only::GridBackend;
use crate::liquid::{Liquid, LiquidState, Solver};
use crate::pace::Pace;
use crate::particles;
use crate::particles::kernels::{CpuKernels, Kernels};
use crate::report::{Report, Stage};
use crate::rigid::{Bodies, Motion, Wrench};
use crate::scene::{Drive, Scene};
use crate::smoke::{self, Smoke};
use crate::waves;

/// The most cells that a body's surface may cross in one step.
const BODY_CFL: f32 = 1.5;

/// A scene in motion.
pub struct World {
    scene: Scene,
    bodies: Bodies,
    forces: Forces,
    /// At most one of these four.
    liquid: Option<(Solver, Immersion)>,
    particles: Option<particles::Solver>,
    smoke: Option<Box<dyn smoke::Stepper>>,
    waves: Option<waves::Solver>,
    exchange: Exchange,
}

/// All lasting state at one instant. The world may go on while another thread collects it.
pub struct Checkpoint {
    bodies: Vec<u8>,
    exchange: Exchange,
    particles: Option<particles::State>,
    smoke: Option<smoke::State>,
    waves: Option<waves::State>,
    liquid: Option<Box<dyn FnOnce() -> Result<LiquidState, Error> + Send>>,
}

impl Checkpoint {
    /// The same bytes for the same state on every device, for [`World::restore`].
    pub fn into_bytes(self) -> Result<Vec<u8>, Error> {
        let liquid = self.liquid.map(|collect| collect()).transpose()?;
        Ok(postcard::to_extend(&(self.exchange, liquid, self.particles, self.smoke, self.waves), self.bodies)
            .expect("solver state holds only plain data"))
    }
}

impl World {
    /// The scene at time 0. Setting `cancel` makes this and [`Self::advance`] return soon.
    pub fn new(scene: Scene, cancel: &AtomicBool) -> Result<Self, Error> {
        let budget = scene.memory_budget;
        let backend = |liquid: &Liquid| -> Result<Box<dyn Backend>, Error> {
            Ok(match liquid.is_level_set() {
                true => Box::new(GridBackend::new(liquid, budget)),
                false => Box::new(CpuBackend::new(liquid, budget)),
            })
        };
        Self::with_backend(scene, backend, cancel)
    }

    /// For smoke on another device.
    #[doc(hidden)]
    pub fn with_smoke<K: smoke::kernels::Kernels>(
        scene: Scene,
        kernels: impl FnOnce(&Smoke) -> Result<K, Error>,
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        Self::of_smoke(scene, cancel, |world, own| {
            Ok(Box::new(smoke::Solver::on_device(world, own, kernels(own)?, cancel)?))
        })
    }

    fn of_smoke(
        scene: Scene,
        cancel: &AtomicBool,
        solver: impl FnOnce((&Scene, &Bodies), &Smoke) -> Result<Box<dyn smoke::Stepper>, Error>,
    ) -> Result<Self, Error> {
        scene.smoke.iter().try_for_each(|smoke| smoke.check(scene.memory_budget))?;
        let mut world = Self::assemble(scene, None, cancel)?;
        world.smoke =
            world.scene.smoke.as_ref().map(|own| solver((&world.scene, &world.bodies), own)).transpose()?;
        Ok(world)
    }

    /// For open water on any device.
    #[doc(hidden)]
    pub fn with_waves(
        scene: Scene,
        kernels: (Box<dyn waves::Transform>, Box<dyn waves::ripples::Kernels>),
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        scene.open_water.iter().try_for_each(|water| water.check(scene.memory_budget))?;
        let mut world = Self::assemble(scene, None, cancel)?;
        world.waves = world
            .scene
            .open_water
            .as_ref()
            .map(|own| waves::Solver::new(own, &world.scene.bodies, kernels))
            .transpose()?;
        Ok(world)
    }

    /// For a liquid of particles.
    #[doc(hidden)]
    pub fn with_kernels(scene: Scene, kernels: Box<dyn Kernels>, cancel: &AtomicBool) -> Result<Self, Error> {
        scene.liquid.iter().try_for_each(|liquid| liquid.check(scene.memory_budget))?;
        let mut world = Self::assemble(scene, None, cancel)?;
        if let Some(described) = world.scene.liquid.as_ref().zip(world.scene.particles()) {
            let mut solver =
                particles::Solver::new(described, (&world.scene.bodies, &world.bodies), kernels, cancel)?;
            solver.fill(&world.bodies, cancel)?;
            solver.end_frame(&world.bodies, &mut Report::default())?;
            world.particles = Some(solver);
        }
        Ok(world)
    }

    #[doc(hidden)]
    pub fn with_backend(
        scene: Scene,
        backend: impl FnOnce(&Liquid) -> Result<Box<dyn Backend>, Error>,
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        if scene.open_water.is_some() {
            return Self::with_waves(
                scene,
                (Box::new(waves::Fourier), Box::<waves::ripples::Cpu>::default()),
                cancel,
            );
        }
        if scene.smoke.is_some() {
            return Self::of_smoke(scene, cancel, |world, own| {
                Ok(Box::new(smoke::Solver::on_cpu(world, own, cancel)?))
            });
        }
        let liquid = match &scene.liquid {
            Some(Liquid { particles: Some(_), .. }) => {
                return Self::with_kernels(scene, Box::<CpuKernels>::default(), cancel);
            }
            Some(liquid) => {
                liquid.check(scene.memory_budget)?;
                let backend = backend(liquid)?;
                let immersion = Immersion::new(&scene.bodies, liquid, cancel)?;
                let obstacles = immersion.at_start(&scene.bodies);
                let mut solver = Solver::new(liquid, &obstacles, backend, cancel)?;
                solver.fill(&obstacles, cancel)?;
                Some((solver, immersion))
            }
            None => None,
        };
        Self::assemble(scene, liquid, cancel)
    }

    fn assemble(
        scene: Scene,
        liquid: Option<(Solver, Immersion)>,
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        if [scene.liquid.is_some(), scene.smoke.is_some(), scene.open_water.is_some()]
            .map(u8::from)
            .iter()
            .sum::<u8>()
            > 1
        {
            return Err(Error::Invalid(
                Part::Liquid,
                "a scene has at most one of a liquid, smoke and open water".into(),
            ));
        }
        let (bodies, forces) =
            (Bodies::new(&scene, cancel)?, Forces::new(&scene.forces, &scene.bodies, cancel)?);
        Ok(Self {
            bodies,
            forces,
            liquid,
            particles: None,
            smoke: None,
            waves: None,
            exchange: Exchange::new(scene.bodies.len()),
            scene,
        })
    }

    /// Lets a new world run for `seconds` under one unchanging `drive`, in stretches of at most `stretch`. It is then at time 0.
    pub fn pre_roll(
        &mut self,
        seconds: f64,
        stretch: f64,
        drive: &Drive,
        cancel: &AtomicBool,
    ) -> Result<Vec<Warning>, Error> {
        let (stretches, mut all) = ((seconds / stretch).ceil(), Report::default());
        self.bodies.set_time(-seconds);
        for _ in 0..stretches as u64 {
            let report = self.advance(seconds / stretches, std::slice::from_ref(drive), cancel)?;
            report.warnings.iter().for_each(|warning| all.warn(warning.part, &warning.message));
        }
        self.bodies.set_time(0.0);
        self.waves.iter_mut().try_for_each(|waves| waves.end_frame(0.0))?;
        Ok(all.warnings)
    }

    /// Moves on by `duration` seconds. `drives` holds one or more samples, evenly spaced from the
    /// interval's start to its end. After an error the world must be restored or dropped.
    pub fn advance(&mut self, duration: f64, drives: &[Drive], cancel: &AtomicBool) -> Result<Report, Error> {
        if self.particles.is_some()
            || self.smoke.is_some()
            || self.waves.is_some()
            || self.liquid.as_ref().is_some_and(|(liquid, _)| liquid.backend.uses_threads())
        {
            // On a pool thread, each parallel loop inside starts without waking anyone.
            rayon::scope(|_| self.take_steps(duration, drives, cancel))
        } else {
            self.take_steps(duration, drives, cancel)
        }
    }

    fn take_steps(&mut self, duration: f64, drives: &[Drive], cancel: &AtomicBool) -> Result<Report, Error> {
        let mut report = Report::default();
        report.start_lap();
        for overlap in self.bodies.start_frame() {
            let what = if overlap.other.is_some() { "another body" } else { "a floor or wall" };
            let body = overlap
                .other
                .filter(|&other| self.scene.bodies[other].motion == Motion::Dynamic)
                .unwrap_or(overlap.body);
            report.warn(Part::Body(body), &format!("it starts inside {what}, and is eased out"));
        }
        self.bodies.follow(&drives[0].morphs, duration as f32);
        self.particles.iter_mut().for_each(particles::Solver::start_frame);
        let mut done = 0.0;
        while done < 1.0 {
            check_cancel(cancel)?;
            let left = self.steps_left(duration, done, drives, &mut report)?;
            let next = if left <= 1.0 { 1.0 } else { done + (1.0 - done) / left };
            let (mut before, after) = (Drive::sample(drives, done), Drive::sample(drives, next));
            let [first, last] = [done, next].map(|share| share * (drives.len() - 1) as f64);
            for (index, inflow) in self.scene.inflows().enumerate() {
                if (first as usize..last.ceil() as usize)
                    .any(|at| Drive::jumps(drives, index, inflow.shape.reach(), at))
                {
                    before.spouts[index].pose = after.spouts[index].pose;
                }
            }
            let dt = ((next - done) * duration) as f32;
            self.forces.swing_paddles(&mut before.forces, [&drives[0].forces, &after.forces], dt);
            self.step(dt, [&before, &after], next == 1.0, &mut report, cancel)?;
            report.steps += 1;
            done = next;
        }
        if let Some((liquid, immersion)) = &mut self.liquid {
            liquid.settle(&immersion.current(&self.bodies), &mut report, cancel)?;
        }
        if let Some(particles) = &mut self.particles {
            particles.end_frame(&self.bodies, &mut report)?;
        }
        self.smoke.iter_mut().try_for_each(|smoke| smoke.end_frame())?;
        self.waves.iter_mut().try_for_each(|waves| waves.end_frame(self.bodies.time()))?;
        Ok(report)
    }

    fn step(
        &mut self,
        dt: f32,
        [before, after]: [&Drive; 2],
        is_last: bool,
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        let Self { scene, bodies, forces, exchange, .. } = self;
        let (gravity, time) = (0.5 * (before.gravity + after.gravity), bodies.time());
        bodies.steer(dt, before, after);
        let on_bodies = forces.stirs(&before.forces, time, |force| force.moves_bodies);
        let on_liquid = forces.stirs(&before.forces, time, |force| force.moves_liquid);
        if let Some(particles) = &mut self.particles {
            if !on_bodies.is_empty() {
                forces.push(bodies, &on_bodies, dt, |body| {
                    1.0 - particles.wetness(body, &scene.bodies[body], gravity)
                });
            }
            bodies.steer_joints(dt, [before, after], [0.0, 1.0]);
            return particles.step(
                (scene, bodies),
                (dt, gravity, &on_liquid),
                [before, after],
                report,
                cancel,
            );
        }
        let Some((liquid, immersion)) = &mut self.liquid else {
            if !on_bodies.is_empty() {
                forces.push(bodies, &on_bodies, dt, |body| {
                    1.0 - self.waves.as_ref().map_or(0.0, |own| own.wetness(body))
                });
            }
            if let Some(waves) = &mut self.waves {
                bodies.steer_joints(dt, [before, after], [0.0, 1.0]);
                return waves.step(
                    (scene, bodies),
                    (dt, gravity, &on_liquid),
                    [before, after],
                    report,
                    cancel,
                );
            }
            if let Some(smoke) = &mut self.smoke {
                bodies.reshape(&before.morphs);
                bodies.steer_joints(dt, [before, after], [0.0, 1.0]);
                return smoke.step(
                    (scene, bodies),
                    (dt, gravity, &on_liquid),
                    [before, after],
                    report,
                    cancel,
                );
            }
            bodies.step(dt, gravity, [before, after], &[], cancel)?;
            report.lap(Stage::Bodies);
            return Ok(());
        };
        let step = liquid.start_step(dt, gravity, is_last);
        if !on_bodies.is_empty() {
            forces.push(bodies, &on_bodies, step.span, |body| {
                let sunk = liquid.settings().density * scene.bodies[body].shape.mass().volume as f32;
                let lift = -exchange.force_on(body).linear.dot(gravity) / gravity.length_squared().max(1e-9);
                (1.0 - lift / sunk).clamp(0.0, 1.0)
            });
        }
        bodies.steer_joints(dt, [before, after], [0.0, 1.0]);
        bodies.reshape(&before.morphs);
        immersion.reshape(&before.morphs, &scene.bodies, cancel)?;
        let mut obstacles = immersion.heading_for(bodies, &after.poses, dt);
        if !on_liquid.is_empty() {
            liquid.backend.stir(&on_liquid, step.span, &obstacles, report)?;
        }
        let spouts = [&before.spouts[..], &after.spouts];
        let streams = liquid.streams(spouts);
        let meeting = Meeting { liquid, obstacles: &mut obstacles, step, report, cancel };
        let islands = exchange.run(meeting, (immersion, &scene.bodies, bodies), &after.poses, &streams)?;
        liquid.backend.finish(&obstacles, report, cancel)?;
        report.start_lap();
        bodies.step(dt, gravity, [before, after], &islands, cancel)?;
        if !scene.bodies.is_empty() {
            report.lap(Stage::Bodies);
        }
        immersion.reshape(&after.morphs, &scene.bodies, cancel)?;
        let obstacles = immersion.moved_from(bodies, &obstacles);
        liquid.advect((&obstacles, streams), (spouts, scene.memory_budget), report, cancel)
    }

    /// How many equal steps the rest of the frame needs at present speeds.
    fn steps_left(
        &mut self,
        duration: f64,
        done: f64,
        drives: &[Drive],
        report: &mut Report,
    ) -> Result<f64, Error> {
        let remaining = duration * (1.0 - done);
        let mut pace = Pace { rates: Vec::new(), drives, duration: duration as f32 };
        if let Some((solver, described)) = self.smoke.as_mut().zip(self.scene.smoke.as_ref()) {
            let (rate, is_capped) = solver.rate(pace, (&self.scene, &self.bodies), described.max_substeps)?;
            if is_capped {
                report.warn(Part::Liquid, "some gas was slowed down to stay within `max_substeps`");
            }
            return Ok((remaining * f64::from(rate) - 1e-3).ceil());
        }
        let Some(described) = &self.scene.liquid else {
            let longest =
                self.waves.as_ref().map_or(self.bodies.longest_step(), |own| own.longest_step(&self.bodies));
            return Ok((remaining / f64::from(longest) - 1e-3).ceil());
        };
        let (cap, all) = (described.max_substeps, (&self.scene, &self.bodies));
        let gravity = drives.iter().map(|drive| drive.gravity.length()).fold(0.0, f32::max);
        if let Some((liquid, immersion)) = &self.liquid {
            pace.rates =
                vec![(Part::Gravity, liquid.wave_rate(gravity)), (Part::Liquid, liquid.ripple_rate())];
            pace.follow_bodies(all, immersion.resolved(), BODY_CFL * described.cell);
        } else if let Some(particles) = &self.particles {
            pace.rates = particles.rates(gravity);
            let obstacles =
                (0..self.scene.bodies.len()).filter(|&body| self.scene.bodies[body].is_obstacle());
            pace.follow_bodies(all, obstacles, described.cfl * described.cell);
        }
        pace.follow_inflows(described);
        pace.follow_paddles(&self.scene, described.cfl * described.cell, cap);
        let (rate, capped) = (pace.highest(cap)?, cap as f32 / duration as f32);
        let (was_slowed, flow_rate) = match (&mut self.liquid, &mut self.particles) {
            (Some((liquid, _)), _) => (liquid.limit_rate(capped)?, liquid.flow_rate()),
            (_, particles) => {
                particles.as_mut().map_or((false, 0.0), |own| (own.limit_rate(capped), own.flow_rate()))
            }
        };
        if was_slowed {
            report.warn(Part::Liquid, "some liquid was slowed down to stay within `max_substeps`");
        }
        let rate = rate.max(flow_rate);
        Ok((remaining * f64::from(rate) - 1e-3).ceil())
    }

    /// The present frame. Its liquid stays on the solver's device until it is fetched.
    pub fn frame(&mut self) -> Result<Frame, Error> {
        let mut frame = self.bodies.frame();
        if let Some((liquid, _)) = &mut self.liquid {
            (frame.liquid, frame.ledger) = (Some(liquid.backend.frame()?), Some(liquid.ledger));
        }
        for (index, body) in frame.bodies.iter_mut().enumerate() {
            Wrench { linear: body.liquid_force, angular: body.liquid_torque } = self.exchange.force_on(index);
            body.velocity += self.exchange.lead_of(index);
        }
        if let Some(particles) = &mut self.particles {
            particles.publish(&self.bodies, &mut frame)?;
        }
        let mut forces = Vec::new();
        if let Some((smoke, own)) = self.smoke.as_mut().map(|smoke| smoke.frame()).transpose()? {
            (frame.smoke, forces) = (Some(smoke.into()), own.to_vec());
        }
        if let Some((waves, own)) =
            self.waves.as_mut().map(|waves| waves.frame(self.bodies.time())).transpose()?
        {
            (frame.waves, forces) = (Some(waves.into()), own);
        }
        for (body, force) in frame.bodies.iter_mut().zip(forces) {
            (body.liquid_force, body.liquid_torque) = (force.linear, force.angular);
        }
        Ok(frame)
    }

    pub fn particle_count(&self) -> usize {
        let on_grid = self.liquid.as_ref().map(|(liquid, _)| liquid.backend.census().count);
        on_grid.or_else(|| self.particles.as_ref().map(particles::Solver::count)).unwrap_or(0)
    }

    /// Hands `digest` bytes that depend on each bit of every position and velocity.
    pub fn digest(&self, digest: &mut dyn FnMut(&[u8])) {
        for body in (0..self.scene.bodies.len()).map(|index| self.bodies.body(index)) {
            digest(bytemuck::bytes_of(&[body.pose.position, body.velocity, body.spin]));
            digest(bytemuck::bytes_of(&body.pose.rotation));
        }
        if let Some((liquid, _)) = &self.liquid {
            liquid.digest(digest);
        }
        self.particles.iter().for_each(|particles| particles.digest(digest));
        self.smoke.iter().for_each(|smoke| digest(&smoke.digest()));
        self.waves.iter().for_each(|waves| digest(&waves.digest()));
    }

    pub fn save(&mut self) -> Result<Checkpoint, Error> {
        let bodies = self.bodies.save();
        let liquid = self.liquid.as_mut().map(|(liquid, _)| liquid.save()).transpose()?;
        let smoke = self.smoke.as_mut().map(|smoke| smoke.save()).transpose()?;
        Ok(Checkpoint {
            smoke,
            waves: self.waves.as_mut().map(waves::Solver::save).transpose()?,
            bodies,
            exchange: self.exchange.clone(),
            particles: self.particles.as_ref().map(particles::Solver::save),
            liquid: liquid.map(|collect| Box::new(collect) as _),
        })
    }

    /// Returns to a state that a world of the same scene saved, on any device.
    pub fn restore(&mut self, saved: &[u8], cancel: &AtomicBool) -> Result<(), Error> {
        let (exchange, state, particles, smoke, waves): (
            Exchange,
            Option<LiquidState>,
            _,
            Option<smoke::State>,
            Option<waves::State>,
        ) = postcard::from_bytes(self.bodies.restore(saved)?).map_err(|_| Error::ForeignCheckpoint)?;
        if exchange.bodies() != self.scene.bodies.len()
            || (smoke.is_some(), waves.is_some()) != (self.smoke.is_some(), self.waves.is_some())
        {
            return Err(Error::ForeignCheckpoint);
        }
        self.exchange = exchange;
        self.smoke.as_mut().zip(smoke).map_or(Ok(()), |(solver, state)| solver.restore(state))?;
        self.waves
            .as_mut()
            .zip(waves)
            .map_or(Ok(()), |(solver, state)| solver.restore(state, self.bodies.time()))?;
        match (&mut self.liquid, state) {
            (Some((liquid, immersion)), Some(state)) => {
                liquid.restore(state, &immersion.current(&self.bodies), cancel)
            }
            (None, None) => match (&mut self.particles, particles) {
                (Some(solver), Some(state)) => solver.restore(state),
                (None, None) => Ok(()),
                _ => Err(Error::ForeignCheckpoint),
            },
            _ => Err(Error::ForeignCheckpoint),
        }
    }

    /// Goes on from the state of a world with the same parts, whose materials may have been others.
    pub fn take_over(&mut self, saved: &[u8], cancel: &AtomicBool) -> Result<(), Error> {
        self.restore(saved, cancel).map(|()| self.bodies.retune())
    }

    /// Gives a free body the velocity that takes its own `point` most of the way to `target` in `seconds`, as a hand would.
    pub fn lead(&mut self, body: usize, point: glam::Vec3, target: glam::Vec3, seconds: f32) {
        self.bodies.kick(|index, now| match index == body {
            true => crate::rigid::Wrench {
                linear: 0.6 * (target - now.pose.apply(point)) / seconds,
                angular: 0.7 * now.spin,
            },
            false => crate::rigid::Wrench { linear: now.velocity, angular: now.spin },
        });
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use glam::{Vec3, vec3};

    use super::*;
    use crate::geometry::{Bounds, Pose, Primitive, Shape};
    use crate::liquid::Emitter;
    use crate::rigid::Body;

    /// It needs the exact particles: a frame rounds most of these velocities to zero.
    #[test]
    fn weightless_liquid_gains_the_momentum_that_drag_takes_from_a_speck() {
        let (shape, go) = (|own| Arc::new(Shape::primitive(own)), &false.into());
        // A twentieth and a quarter of a cell across.
        for (radius, x) in [(0.000625, 0.46), (0.000625, 0.54), (0.003125, 0.483), (0.003125, 0.51)] {
            let (mut scene, mut liquid) =
                (Scene::default(), Liquid::new(Bounds::new(Vec3::ZERO, Vec3::ONE), 0.025));
            let blob = shape(Primitive::Box { size: Vec3::splat(0.5) });
            liquid.fills.push(Emitter::new(blob, Pose::at(Vec3::splat(0.5)), Vec3::ZERO));
            liquid.materials[0].viscosity = 5.0;
            let mut speck = Body::new(shape(Primitive::Sphere { radius }), Pose::at(vec3(x, 0.51, 0.49)));
            (speck.density, speck.velocity) = (8000.0, Vec3::X);
            let (mass, particle) = (speck.mass(), liquid.density * liquid.particle_volume() as f32);
            (scene.liquid, scene.bodies) = (Some(liquid), vec![speck]);
            let drive = Drive { gravity: Vec3::ZERO, ..Drive::still(&scene) };
            let mut world = World::new(scene, go).unwrap();
            (0..10).for_each(|_| drop(world.advance(0.01, std::slice::from_ref(&drive), go).unwrap()));

            let (taken, mut gained) = (mass * (1.0 - world.bodies.body(0).velocity.x), 0.0);
            let particles = world.liquid.unwrap().0.backend.particles().unwrap()().unwrap();
            particles.for_each(|_, values| gained += particle * values[3] * 0.025);
            println!("{}", gained / taken);
            assert!(taken > 0.9 * mass && (gained / taken - 1.0).abs() < 0.01, "{gained} for {taken}");
        }
    }
}
