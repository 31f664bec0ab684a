//! The one loop that steps bodies and fluids together.

mod budget;
mod carry;
mod checkpoint;
mod guard;
mod islands;
mod recoil;
mod stages;
mod substep;
mod tally;

use std::sync::atomic::AtomicBool;

use budget::Supplied;
pub use checkpoint::Checkpoint;
use glam::Vec3;
use guard::History;
use recoil::Supplies;
use tally::{Tallies, Tally};

use crate::coupling::LinkedBody;
use crate::drive::Drive;
use crate::error::{Error, Part, Warning, check_cancel};
use crate::forces::Forces;
use crate::frame::{Frame, Layer};
use crate::geometry::Pose;
use crate::report::Report;
use crate::rigid::{Bodies, Motion, Twist};
use crate::scene::Scene;
use crate::solver::{Cpu, Device, FlowField, Fluid, Pace, Solver, Start};
use flotsam_core::SolverId;

/// In substeps: a frame that needs this little more than a whole number of them takes no extra one.
const SUBSTEP_ROUNDING: f64 = 1e-3;
/// A hand closes this share of the way to its target in a frame, and leaves a body this share of its spin.
const HAND_PULL: f32 = 0.6;
const HAND_SPIN_KEPT: f32 = 0.7;

/// A scene in motion.
pub struct World {
    scene: Scene,
    bodies: Bodies,
    forces: Forces,
    supplies: Supplies,
    /// In the order that they are solved in: by [phase](crate::solver::Phase), and then as the scene lists them.
    fluids: Vec<RunningFluid>,
    history: History,
    tallies: Tallies,
}

struct RunningFluid {
    id: SolverId,
    solver: Box<dyn Solver>,
    linked: Vec<LinkedBody>,
    /// In this frame so far.
    supplied: Supplied,
    loads: Tally,
}

/// The fields that `fluid` asks for, of the `earlier` fluids that have one.
fn liquids_for(
    fluid: &dyn Fluid,
    tank_motion: Pose,
    earlier: &mut [RunningFluid],
    bodies: &Bodies,
) -> Result<Vec<Box<dyn FlowField>>, Error> {
    let Some(mut request) = fluid.field_request() else { return Ok(Vec::new()) };
    if fluid.carried_tank().is_some() {
        let centre = request.region.centre();
        request.region =
            request.region.moved(Pose::at(tank_motion.apply(centre) - centre)).grown(request.cell);
    }
    let field = |other: &mut RunningFluid| {
        other.solver.field(&request, bodies).map_err(|error| error.in_fluid(other.id))
    };
    earlier.iter_mut().map(field).filter_map(Result::transpose).collect()
}

impl World {
    /// The scene at time 0, on the CPU. Setting `cancel` makes this and [`Self::advance`] return soon.
    pub fn new(scene: Scene, cancel: &AtomicBool) -> Result<Self, Error> {
        Self::on_devices(scene, |_| &Cpu, cancel)
    }

    /// The scene at time 0, with each fluid on its own device. The bodies stay on the CPU.
    pub fn on_devices<'a>(
        scene: Scene,
        device_of: impl Fn(SolverId) -> &'a dyn Device,
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        if let Some(conflict) = scene.conflict() {
            return Err(Error::Invalid(Part::Fluid, conflict.reason.into()).in_fluid(conflict.fluids[1]));
        }
        for (id, fluid) in scene.each_fluid() {
            fluid.check(scene.budget_of(id)).map_err(|error| error.in_fluid(id))?;
        }
        scene.check_parents()?;
        let bodies = Bodies::new(&scene.assembly(), cancel)?;
        let forces = Forces::new(&scene.forces, &scene.bodies, &scene.parents, cancel)?;
        let supplies = Supplies::full(&scene);
        let drive = Drive::still(&scene);
        let mut fluids = Vec::new();
        for id in scene.solving_order() {
            let fluid = &*scene.fluids[id.0];
            let liquids = liquids_for(fluid, Pose::IDENTITY, &mut fluids, &bodies)?;
            let mut linked = scene.linked_bodies(id);
            supplies.load(&scene, &mut linked);
            let memory_budget = scene.budget_of(id);
            let start = Start {
                fluid: id,
                linked: &linked,
                bodies: &bodies,
                liquids: &liquids,
                drive: &drive,
                memory_budget,
                cancel,
            };
            let solver = device_of(id).start(fluid, &start).map_err(|error| error.in_fluid(id))?;
            fluids.push(RunningFluid {
                id,
                solver,
                linked,
                supplied: Supplied::default(),
                loads: Tally::default(),
            });
        }
        let mut world = Self {
            scene,
            bodies,
            forces,
            supplies,
            fluids,
            history: History::default(),
            tallies: Tallies::default(),
        };
        if world.weigh_payloads() {
            world.bodies.update_masses();
        }
        Ok(world)
    }

    /// Lets a new world run for `seconds` under one unchanging `drive`, in stretches of at most `stretch`. It is then at time 0.
    pub fn pre_roll(
        &mut self,
        seconds: f64,
        stretch: f64,
        drive: &Drive,
        cancel: &AtomicBool,
    ) -> Result<Vec<Warning>, Error> {
        let stretches = (seconds / stretch).ceil();
        let mut warnings = Vec::new();
        self.bodies.set_time(-seconds);
        self.forget_history();
        for _ in 0..stretches as u64 {
            for warning in self.advance(seconds / stretches, std::slice::from_ref(drive), cancel)?.warnings {
                if !warnings.contains(&warning) {
                    warnings.push(warning);
                }
            }
        }
        self.bodies.set_time(0.0);
        self.forget_history();
        for fluid in &mut self.fluids {
            fluid.solver.reset_clock().map_err(|error| error.in_fluid(fluid.id))?;
        }
        Ok(warnings)
    }

    /// Moves on by `duration` seconds. `drives` holds one or more samples, evenly spaced from the
    /// interval's start to its end. After an error the world must be restored or dropped.
    pub fn advance(&mut self, duration: f64, drives: &[Drive], cancel: &AtomicBool) -> Result<Report, Error> {
        if self.fluids.iter().any(|fluid| fluid.solver.uses_threads()) {
            // On a pool thread, each parallel loop inside starts without waking anyone.
            rayon::scope(|_| self.advance_guarded(duration, drives, cancel))
        } else if let Some(threads) = self.bodies.threads().filter(|_| self.fluids.is_empty()) {
            threads.install(|| self.advance_guarded(duration, drives, cancel))
        } else {
            self.advance_guarded(duration, drives, cancel)
        }
    }

    /// Takes `refinement` times the substeps that the fluids ask for. It ends early if a solver reports a fault.
    fn take_substeps(
        &mut self,
        duration: f64,
        drives: &[Drive],
        refinement: u32,
        cancel: &AtomicBool,
    ) -> Result<Report, Error> {
        let mut report = Report::default();
        report.start_lap();
        self.start_frame(&drives[0], duration as f32, &mut report);
        // The share of the frame that is done.
        let mut done = 0.0;
        while done < 1.0 {
            check_cancel(cancel)?;
            let rate = self.substep_rate(drives, duration as f32, refinement, &mut report)?;
            let substeps_left = (duration * (1.0 - done) * rate - SUBSTEP_ROUNDING).ceil();
            let next = if substeps_left <= 1.0 { 1.0 } else { done + (1.0 - done) / substeps_left };
            let dt = ((next - done) * duration) as f32;
            let [mut before, mut after] = self.drives_between(drives, [done, next]);
            // A parent's true pose at the substep's end is known only once the bodies have been stepped.
            let keyed_end = (!self.scene.parents.is_empty()).then(|| after.clone());
            self.supplies.limit(&mut before);
            self.carry(&mut before);
            self.carry_ahead(&mut after, dt);
            self.forces.swing_paddles(&mut before.forces, &drives[0].forces, &after.forces, dt);
            self.substep(dt, [&before, &after], keyed_end, next == 1.0, &mut report, cancel)?;
            self.tally(dt);
            report.steps += 1;
            done = next;
            if report.fault.is_some() {
                return Ok(report);
            }
        }
        for fluid in &mut self.fluids {
            report.of_fluid(fluid.id, |report| fluid.solver.end_frame(&self.bodies, report, cancel))?;
        }
        Ok(report)
    }

    fn start_frame(&mut self, drive: &Drive, duration: f32, report: &mut Report) {
        for overlap in self.bodies.start_frame() {
            let what = if overlap.other.is_some() { "another body" } else { "a floor or wall" };
            let body = overlap
                .other
                .filter(|&other| self.scene.bodies[other].motion == Motion::Dynamic)
                .unwrap_or(overlap.body);
            let [x, y, z] = overlap.place.to_array();
            let depth = 1e3 * overlap.depth;
            let message = format!(
                "it starts {depth:.1} mm inside {what}, at ({x:.3}, {y:.3}, {z:.3}), and is eased out"
            );
            // A heap would give a warning for each pair.
            if !report.warnings.iter().any(|warning| warning.part == Part::Body(body)) {
                report.warn(Part::Body(body), &message);
            }
        }
        self.clear_tallies();
        self.bodies.follow(&drive.morphs, duration);
        for fluid in &mut self.fluids {
            fluid.solver.start_frame();
            fluid.supplied = Supplied::default();
        }
    }

    /// The substeps a second that the most demanding fluid needs. The bodies divide a substep further where they must.
    fn substep_rate(
        &mut self,
        drives: &[Drive],
        duration: f32,
        refinement: u32,
        report: &mut Report,
    ) -> Result<f64, Error> {
        if self.fluids.is_empty() {
            let is_unforced = self.scene.forces.is_empty();
            let step =
                if is_unforced { self.bodies.longest_unforced_step() } else { self.bodies.longest_step() };
            return Ok(f64::from(step).recip());
        }
        let mut highest = 0.0;
        for RunningFluid { id, solver, linked, .. } in &mut self.fluids {
            let pace = Pace {
                fluid: *id,
                drives,
                duration,
                linked,
                bodies: &self.bodies,
                forces: &self.scene.forces,
                parents: &self.scene.parents,
                extent: self.scene.fluids[id.0].extent(),
                rates: Vec::new(),
                refinement,
            };
            highest = report.of_fluid(*id, |report| solver.substep_rate(pace, report))?.max(highest);
        }
        Ok(highest)
    }

    /// The drives at the two `shares` of the frame that a substep lies between.
    fn drives_between(&self, samples: &[Drive], shares: [f64; 2]) -> [Drive; 2] {
        let [mut before, after] = shares.map(|share| Drive::sample(samples, share));
        let [first, last] = shares.map(|share| share * (samples.len() - 1) as f64);
        for (id, fluid) in self.scene.each_fluid() {
            for (index, inflow) in fluid.inflows().iter().enumerate() {
                let jumps = |at: usize| Drive::jumps(samples, id, index, inflow.shape.reach(), at);
                if (first as usize..last.ceil() as usize).any(jumps) {
                    before.fluids[id.0].emitters[index].pose = after.fluids[id.0].emitters[index].pose;
                }
            }
        }
        [before, after]
    }

    /// The present frame. A liquid's particles stay on their solver's device until they are fetched.
    pub fn frame(&mut self) -> Result<Frame, Error> {
        let mut frame = self.bodies.frame();
        for (index, body) in frame.bodies.iter_mut().enumerate() {
            if let Some(mean) = self.tallies.bodies.mean(index) {
                body.force = mean.linear;
                body.torque = mean.angular;
            }
        }
        for (index, joint) in frame.joints.iter_mut().enumerate() {
            if let Some(mean) = self.tallies.joints.mean(index) {
                joint.force = mean.linear;
                joint.torque = mean.angular;
            }
        }
        for RunningFluid { id, solver, loads, .. } in &mut self.fluids {
            frame.add_layers(*id, solver.publish(&self.bodies).map_err(|error| error.in_fluid(*id))?);
            frame.add_layers(*id, self.supplies.publish(&self.scene, *id));
            let means =
                (0..frame.bodies.len()).map(|body| loads.mean(body).unwrap_or_else(|| solver.load_on(body)));
            frame.add_loads_with_peaks(*id, &means.collect::<Vec<_>>(), loads.peaks());
            frame.contacts.extend(solver.contacts());
            for (index, body) in frame.bodies.iter_mut().enumerate() {
                body.velocity += solver.velocity_lead(index);
            }
        }
        if self.tallies.bodies.mean(0).is_some() {
            frame.layers.push(Layer::typed(self.tallies.peaks()));
        }
        Ok(frame)
    }

    pub fn particle_count(&self) -> usize {
        self.fluids.iter().map(|fluid| fluid.solver.particle_count()).sum()
    }

    /// Hands `digest` bytes that depend on each bit of every position and velocity.
    pub fn digest(&self, digest: &mut dyn FnMut(&[u8])) {
        for body in (0..self.scene.bodies.len()).map(|index| self.bodies.body(index)) {
            digest(bytemuck::bytes_of(&[body.pose.position, body.velocity, body.spin]));
            digest(bytemuck::bytes_of(&body.pose.rotation));
        }
        for fluid in &self.fluids {
            fluid.solver.digest(digest);
        }
    }

    /// Gives a free body the velocity that takes its own `point` most of the way to `target` in `seconds`, as a hand would.
    pub fn lead(&mut self, body: usize, point: Vec3, target: Vec3, seconds: f32) {
        self.forget_history();
        self.bodies.kick(|index, now| match index == body {
            true => Twist {
                linear: HAND_PULL * (target - now.pose.apply(point)) / seconds,
                angular: HAND_SPIN_KEPT * now.spin,
            },
            false => Twist { linear: now.velocity, angular: now.spin },
        });
    }
}

#[cfg(test)]
mod tests {
    use std::any::Any;
    use std::sync::Arc;

    use glam::vec3;

    use super::*;
    use crate::geometry::{Bounds, Pose, Primitive, Shape};
    use crate::liquid::{Emitter, FlipSolver, Liquid};
    use crate::rigid::Body;

    /// It needs the exact particles: a frame rounds most of these velocities to zero.
    #[test]
    fn weightless_liquid_gains_the_momentum_that_drag_takes_from_a_subgrid_body() {
        let shape = |primitive| Arc::new(Shape::primitive(primitive));
        let go = &false.into();
        // A twentieth and a quarter of a cell across.
        for (radius, x) in [(0.000625, 0.46), (0.000625, 0.54), (0.003125, 0.483), (0.003125, 0.51)] {
            let mut liquid = Liquid::new(Bounds::new(Vec3::ZERO, Vec3::ONE), 0.025);
            let blob = shape(Primitive::Box { size: Vec3::splat(0.5) });
            liquid.fills.push(Emitter::new(blob, Pose::at(Vec3::splat(0.5)), Vec3::ZERO));
            liquid.materials[0].viscosity = 5.0;
            let mut bead = Body::new(shape(Primitive::Sphere { radius }), Pose::at(vec3(x, 0.51, 0.49)));
            bead.density = 8000.0;
            bead.velocity = Vec3::X;
            let mass = bead.mass();
            let particle_mass = liquid.density * liquid.particle_volume() as f32;
            let scene = Scene { bodies: vec![bead], ..Scene::of(liquid) };
            let drive = Drive { gravity: Vec3::ZERO, ..Drive::still(&scene) };
            let mut world = World::new(scene, go).unwrap();
            for _ in 0..10 {
                world.advance(0.01, std::slice::from_ref(&drive), go).unwrap();
            }

            let taken = mass * (1.0 - world.bodies.body(0).velocity.x);
            let solver: &mut dyn Any = &mut *world.fluids[0].solver;
            let backend = &mut solver.downcast_mut::<FlipSolver>().unwrap().liquid.backend;
            let mut gained = 0.0;
            let particles = backend.particles().unwrap()().unwrap();
            particles.for_each(|_, values| gained += particle_mass * values[3] * 0.025);
            println!("{}", gained / taken);
            assert!(taken > 0.9 * mass && (gained / taken - 1.0).abs() < 0.01, "{gained} for {taken}");
        }
    }
}
