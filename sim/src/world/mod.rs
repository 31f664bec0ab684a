//! The stepping loop that joins bodies and a fluid.

mod build;
mod fluid;
mod grid;

use std::sync::atomic::AtomicBool;

use self::fluid::{Fluid, Saved};
use crate::error::{Error, Part, Warning, check_cancel};
use crate::forces::Forces;
use crate::frame::Frame;
use crate::pace::Pace;
use crate::report::{Report, Stage};
use crate::rigid::{Bodies, Motion, Wrench};
use crate::scene::{Drive, Scene};

/// A scene in motion.
pub struct World {
    scene: Scene,
    bodies: Bodies,
    forces: Forces,
    fluid: Fluid,
}

/// All lasting state at one instant. The world may go on while another thread collects it.
pub struct Checkpoint {
    bodies: Vec<u8>,
    fluid: Box<dyn FnOnce() -> Result<Saved, Error> + Send>,
}

impl Checkpoint {
    /// The same bytes for the same state on every device, for [`World::restore`].
    pub fn into_bytes(self) -> Result<Vec<u8>, Error> {
        Ok(postcard::to_extend(&(self.fluid)()?, self.bodies).expect("solver state holds only plain data"))
    }
}

impl World {
    /// Lets a new world run for `seconds` under one unchanging `drive`, in stretches of at most `stretch`. It is then at time 0.
    pub fn pre_roll(
        &mut self,
        seconds: f64,
        stretch: f64,
        drive: &Drive,
        cancel: &AtomicBool,
    ) -> Result<Vec<Warning>, Error> {
        let stretches = (seconds / stretch).ceil();
        let mut all = Report::default();
        self.bodies.set_time(-seconds);
        for _ in 0..stretches as u64 {
            let report = self.advance(seconds / stretches, std::slice::from_ref(drive), cancel)?;
            report.warnings.iter().for_each(|warning| all.warn(warning.part, &warning.message));
        }
        self.bodies.set_time(0.0);
        if let Fluid::Waves(waves) = &mut self.fluid {
            waves.end_frame(0.0)?;
        }
        Ok(all.warnings)
    }

    /// Moves on by `duration` seconds. `drives` holds one or more samples, evenly spaced from the
    /// interval's start to its end. After an error the world must be restored or dropped.
    pub fn advance(&mut self, duration: f64, drives: &[Drive], cancel: &AtomicBool) -> Result<Report, Error> {
        if self.fluid.uses_threads() {
            // On a pool thread, each parallel loop inside starts without waking anyone.
            rayon::scope(|_| self.take_steps(duration, drives, cancel))
        } else if let (Fluid::Dry, Some(threads)) = (&self.fluid, self.bodies.threads()) {
            threads.install(|| self.take_steps(duration, drives, cancel))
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
        if let Fluid::Particles(particles) = &mut self.fluid {
            particles.start_frame();
        }
        let mut done = 0.0;
        while done < 1.0 {
            check_cancel(cancel)?;
            let pace = Pace { rates: Vec::new(), drives, duration: duration as f32 };
            let rate = self.fluid.rate(pace, (&self.scene, &self.bodies), &mut report)?;
            let left = (duration * (1.0 - done) * rate - 1e-3).ceil();
            let next = if left <= 1.0 { 1.0 } else { done + (1.0 - done) / left };
            let mut before = Drive::sample(drives, done);
            let after = Drive::sample(drives, next);
            let [first, last] = [done, next].map(|share| share * (drives.len() - 1) as f64);
            for (index, inflow) in self.scene.inflows().enumerate() {
                if (first as usize..last.ceil() as usize)
                    .any(|at| Drive::jumps(drives, index, inflow.shape.reach(), at))
                {
                    before.emitter_states[index].pose = after.emitter_states[index].pose;
                }
            }
            let dt = ((next - done) * duration) as f32;
            self.forces.swing_paddles(&mut before.forces, [&drives[0].forces, &after.forces], dt);
            self.step(dt, [&before, &after], next == 1.0, &mut report, cancel)?;
            report.steps += 1;
            done = next;
        }
        self.fluid.end_frame(&self.bodies, &mut report, cancel)?;
        Ok(report)
    }

    fn step(
        &mut self,
        dt: f32,
        drives @ [before, after]: [&Drive; 2],
        is_last: bool,
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        let Self { scene, bodies, forces, fluid } = self;
        let gravity = 0.5 * (before.gravity + after.gravity);
        let time = bodies.time();
        bodies.steer(dt, before, after);
        let on_bodies = forces.force_fields(&before.forces, time, |force| force.moves_bodies);
        let on_fluid = forces.force_fields(&before.forces, time, |force| force.moves_liquid);
        let acting = (dt, gravity, &on_fluid[..]);
        let push = |bodies: &mut Bodies, span: f32, wetness: &dyn Fn(usize) -> f32| {
            if !on_bodies.is_empty() {
                forces.push(bodies, &on_bodies, span, |body| 1.0 - wetness(body));
            }
        };
        let prepare = |bodies: &mut Bodies, span: f32, wetness: &dyn Fn(usize) -> f32| {
            push(bodies, span, wetness);
            bodies.steer_joints(dt, drives, [0.0, 1.0]);
        };
        match fluid {
            Fluid::Dry => {
                push(bodies, dt, &|_| 0.0);
                bodies.step(dt, gravity, drives, &[], cancel)?;
                report.lap(Stage::Bodies);
                Ok(())
            }
            Fluid::Grid(grid) => {
                let step = grid.solver.start_step(dt, gravity, is_last);
                let density = grid.solver.settings().density;
                prepare(bodies, step.span, &|body| {
                    scene.bodies[body].borne_share(grid.exchange.force_on(body).linear, density, gravity)
                });
                grid.step((scene, bodies), (step, acting), drives, report, cancel)
            }
            Fluid::Particles(particles) => {
                prepare(bodies, dt, &|body| particles.wetness(body, &scene.bodies[body], gravity));
                particles.step((scene, bodies), acting, drives, report, cancel)
            }
            Fluid::Smoke(smoke) => {
                prepare(bodies, dt, &|_| 0.0);
                bodies.reshape(&before.morphs);
                smoke.step((scene, bodies), acting, drives, report, cancel)
            }
            Fluid::Waves(waves) => {
                prepare(bodies, dt, &|body| waves.wetness(body));
                waves.step((scene, bodies), acting, drives, report, cancel)
            }
        }
    }

    /// The present frame. Its liquid stays on the solver's device until it is fetched.
    pub fn frame(&mut self) -> Result<Frame, Error> {
        let mut frame = self.bodies.frame();
        self.fluid.publish(&self.bodies, &mut frame)?;
        Ok(frame)
    }

    pub fn particle_count(&self) -> usize {
        match &self.fluid {
            Fluid::Grid(grid) => grid.solver.backend.statistics().count,
            Fluid::Particles(particles) => particles.count(),
            _ => 0,
        }
    }

    /// Hands `digest` bytes that depend on each bit of every position and velocity.
    pub fn digest(&self, digest: &mut dyn FnMut(&[u8])) {
        for body in (0..self.scene.bodies.len()).map(|index| self.bodies.body(index)) {
            digest(bytemuck::bytes_of(&[body.pose.position, body.velocity, body.spin]));
            digest(bytemuck::bytes_of(&body.pose.rotation));
        }
        self.fluid.digest(digest);
    }

    pub fn save(&mut self) -> Result<Checkpoint, Error> {
        Ok(Checkpoint { bodies: self.bodies.save(), fluid: self.fluid.save()? })
    }

    /// Returns to a state that a world of the same scene saved, on any device.
    pub fn restore(&mut self, saved: &[u8], cancel: &AtomicBool) -> Result<(), Error> {
        let saved =
            postcard::from_bytes(self.bodies.restore(saved)?).map_err(|_| Error::ForeignCheckpoint)?;
        self.fluid.restore(saved, &self.bodies, cancel)
    }

    /// Goes on from the state of a world with the same parts, whose materials may have been others.
    pub fn take_over(&mut self, saved: &[u8], cancel: &AtomicBool) -> Result<(), Error> {
        self.restore(saved, cancel).map(|()| self.bodies.retune())
    }

    /// Gives a free body the velocity that takes its own `point` most of the way to `target` in `seconds`, as a hand would.
    pub fn lead(&mut self, body: usize, point: glam::Vec3, target: glam::Vec3, seconds: f32) {
        self.bodies.kick(|index, now| match index == body {
            true => {
                Wrench { linear: 0.6 * (target - now.pose.apply(point)) / seconds, angular: 0.7 * now.spin }
            }
            false => Wrench { linear: now.velocity, angular: now.spin },
        });
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use glam::{Vec3, vec3};

    use super::*;
    use crate::geometry::{Bounds, Pose, Primitive, Shape};
    use crate::liquid::{Emitter, Liquid};
    use crate::rigid::Body;

    /// It needs the exact particles: a frame rounds most of these velocities to zero.
    #[test]
    fn weightless_liquid_gains_the_momentum_that_drag_takes_from_a_speck() {
        let shape = |own| Arc::new(Shape::primitive(own));
        let go = &false.into();
        // A twentieth and a quarter of a cell across.
        for (radius, x) in [(0.000625, 0.46), (0.000625, 0.54), (0.003125, 0.483), (0.003125, 0.51)] {
            let mut scene = Scene::default();
            let mut liquid = Liquid::new(Bounds::new(Vec3::ZERO, Vec3::ONE), 0.025);
            let blob = shape(Primitive::Box { size: Vec3::splat(0.5) });
            liquid.fills.push(Emitter::new(blob, Pose::at(Vec3::splat(0.5)), Vec3::ZERO));
            liquid.materials[0].viscosity = 5.0;
            let mut speck = Body::new(shape(Primitive::Sphere { radius }), Pose::at(vec3(x, 0.51, 0.49)));
            speck.density = 8000.0;
            speck.velocity = Vec3::X;
            let mass = speck.mass();
            let particle = liquid.density * liquid.particle_volume() as f32;
            scene.liquid = Some(liquid);
            scene.bodies = vec![speck];
            let drive = Drive { gravity: Vec3::ZERO, ..Drive::still(&scene) };
            let mut world = World::new(scene, go).unwrap();
            (0..10).for_each(|_| drop(world.advance(0.01, std::slice::from_ref(&drive), go).unwrap()));

            let taken = mass * (1.0 - world.bodies.body(0).velocity.x);
            let mut gained = 0.0;
            let Fluid::Grid(mut grid) = world.fluid else { unreachable!() };
            let particles = grid.solver.backend.particles().unwrap()().unwrap();
            particles.for_each(|_, values| gained += particle * values[3] * 0.025);
            println!("{}", gained / taken);
            assert!(taken > 0.9 * mass && (gained / taken - 1.0).abs() < 0.01, "{gained} for {taken}");
        }
    }
}
