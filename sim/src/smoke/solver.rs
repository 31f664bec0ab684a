//! A gas between steps: what it keeps, how short its steps must be, and the order of one.

use std::hash::BuildHasher;
use std::sync::atomic::AtomicBool;

use glam::Vec3;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use super::bodies::{placings, scale};
use super::cpu::Cpu;
use super::flow::{Flow, Load, Step};
use super::kernels::{Kernels, Measure};
use super::lattice::{Kind, Lattice};
use super::schemes::{self, Archive, Scheme, Shelf};
use super::solids::Solids;
use super::sources::{Emission, Sources};
use super::{Side, Smoke, SmokeFrame, tracers};
use crate::coupling::Movers;
use crate::crew;
use crate::error::{Error, Part};
use crate::forces::{Effect, ForceField};
use crate::pace::Pace;
use crate::report::{Report, Stage};
use crate::rigid::{Bodies, Wrench};
use crate::scene::{Drive, Scene};

/// All lasting state, the same on every device.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct State {
    age: f64,
    forces: Vec<Wrench>,
    arrays: Archive,
}

/// A solver on any device.
pub(crate) trait Stepper: Send {
    /// The steps a second that the gas needs, and whether `cap` of them in the frame are too few.
    fn rate(&mut self, pace: Pace, world: (&Scene, &Bodies), cap: u32) -> Result<(f32, bool), Error>;

    /// `force_fields` are the forces on the gas.
    fn step(
        &mut self,
        world: (&Scene, &mut Bodies),
        forces: (f32, Vec3, &[ForceField]),
        drives: [&Drive; 2],
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<(), Error>;

    /// With the gas's force on each body in the last step.
    fn frame(&mut self) -> Result<(SmokeFrame, &[Wrench]), Error>;
    fn save(&mut self) -> Result<State, Error>;
    fn restore(&mut self, state: State) -> Result<(), Error>;
    /// Of the velocity and all that it carries, as of the start, the last frame's end or a restore.
    fn digest(&self) -> [u8; 32];
    fn end_frame(&mut self) -> Result<(), Error>;
}

pub(crate) struct Solver<K: Kernels> {
    flow: Flow<K>,
    scheme: Box<dyn Scheme<K>>,
    sources: Sources,
    /// Where tracers start while no inflow is open.
    filled: Vec<u32>,
    /// The seconds that it has run for.
    age: f64,
    forces: Vec<Wrench>,
    /// The most that the frame's steps can follow.
    fastest: f32,
    digest: [u8; 32],
}

impl Solver<Cpu> {
    pub fn on_cpu(world: (&Scene, &Bodies), smoke: &Smoke, cancel: &AtomicBool) -> Result<Self, Error> {
        Self::new(world, smoke, (Cpu::new(smoke), schemes::on_cpu(smoke)), cancel)
    }
}

impl<K: Kernels> Solver<K> {
    pub fn on_device(
        world: (&Scene, &Bodies),
        smoke: &Smoke,
        kernels: K,
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        let scheme =
            schemes::on_any(smoke).ok_or_else(|| Error::Device("no GPU kernel steps this method".into()))?;
        Self::new(world, smoke, (kernels, scheme), cancel)
    }

    fn new(
        (scene, bodies): (&Scene, &Bodies),
        smoke: &Smoke,
        (mut kernels, scheme): (K, Box<dyn Scheme<K>>),
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        let lattice = Lattice::of(smoke);
        let count = smoke.tracers as usize;
        let flow = Flow {
            solids: Solids::new(smoke, &scene.bodies, cancel)?,
            velocity: lattice.axes().map(|_| kernels.zeros()).collect(),
            measure: Measure::default(),
            pressure: kernels.zeros(),
            loads: Load::all(smoke).map(|load| (load, kernels.zeros())).collect(),
            swelling: smoke.has_fuel().then(|| kernels.zeros()),
            tracers: (0..3).filter(|_| count > 0).map(|_| kernels.upload(vec![0.0; count])).collect(),
            reactions: Default::default(),
            smoke: smoke.clone(),
            lattice,
            kernels,
        };
        let sources = Sources::new(smoke, cancel)?;
        let forces = vec![Wrench::default(); scene.bodies.len()];
        let mut solver = Self {
            flow,
            scheme,
            sources,
            filled: Vec::new(),
            age: 0.0,
            forces,
            fastest: f32::MAX,
            digest: [0; 32],
        };
        solver.start((scene, bodies), cancel)?;
        Ok(solver)
    }

    /// Fills the fields, and makes the velocity one that the walls and the bodies allow.
    fn start(&mut self, (scene, bodies): (&Scene, &Bodies), cancel: &AtomicBool) -> Result<(), Error> {
        let Self { flow, sources, .. } = &mut *self;
        let drive = Drive::still(scene);
        let smoke = &flow.smoke.clone();
        let lattice = flow.lattice;
        let domain = flow.smoke.domain();
        let fills = smoke.fills.iter().map(|fill| sources.fill(smoke, fill, cancel));
        let fills: Vec<Emission> = fills.collect::<Result<_, _>>()?;
        let currents: Vec<_> = smoke.currents.iter().map(|own| own.field(smoke.is_flat())).collect();
        for (axis, field) in flow.velocity.iter_mut().enumerate() {
            let mut values = vec![0.0; lattice.length];
            lattice.each(&mut values, |_, cell, value| {
                let point = domain.world(cell.as_vec3() + Kind::Velocity(axis).offset());
                *value = currents.iter().map(|current| current(point)[axis]).sum::<f32>() / smoke.cell;
            });
            fills.iter().for_each(|fill| flow.kernels.stamp(field, &fill.jets[axis]));
            let values = flow.kernels.upload(values);
            flow.kernels.mix(field, 1.0, &values, 1.0);
            flow.kernels.limit(field, 1e9);
            flow.kernels.close(field, Kind::Velocity(axis));
        }
        flow.emit(&fills);
        flow.solids.place(&placings(scale(smoke), bodies, &drive.poses, 0.0));
        flow.kernels.open(&flow.solids.cuts);
        flow.loads.iter_mut().for_each(|(_, field)| flow.kernels.stamp(field, &flow.solids.buried));
        let mut step = Step {
            dt: 1.0,
            gravity: Vec3::ZERO,
            force_fields: &[],
            emissions: &[],
            movers: &mut Movers::new(scale(smoke), bodies, &drive.poses, 1.0),
            fastest: f32::MAX,
            report: &mut Report::default(),
            cancel,
        };
        let mut velocity = std::mem::take(&mut flow.velocity);
        flow.project(&mut velocity, &mut step)?;
        flow.measure = flow.kernels.measure(&velocity)?;
        flow.velocity = velocity;
        self.filled = fills.iter().flat_map(cells_of).collect();
        self.sources.follow(smoke, [&drive.emitter_states; 2], 1.0);
        self.renew_tracers([-1.0, 0.0]);
        self.end_frame()
    }

    fn renew_tracers(&mut self, ages: [f64; 2]) {
        let Flow { kernels, tracers, lattice, smoke, .. } = &mut self.flow;
        if !tracers.is_empty() {
            let poured: Vec<u32> = self.sources.emissions.iter().flat_map(cells_of).collect();
            let stamps = tracers::reborn(
                lattice,
                smoke.tracers,
                ages,
                if poured.is_empty() { &self.filled } else { &poured },
            );
            tracers.iter_mut().zip(stamps).for_each(|(field, stamps)| kernels.stamp(field, &stamps));
        }
    }

    /// In cells a second, and in cells a second squared: the most that anything may drive the gas to.
    fn drivers(&self, drive: &Drive, scene: &Scene) -> [f32; 2] {
        let smoke = &self.flow.smoke;
        let walls = smoke
            .sides
            .as_flattened()
            .iter()
            .map(|side| if let Side::Stick(own) = side { own.length() } else { 0.0 });
        let open = smoke.inflows.iter().zip(&drive.emitter_states).filter(|(_, spout)| spout.open);
        let jets = open.map(|(inflow, spout)| {
            spout.velocity.length() + inflow.outward_speed(spout.flow, &smoke.domain())
        });
        let lift = |own: super::GasMaterial| {
            smoke.expansion * (own.heat.abs() + own.fuel * smoke.fire.heat) + (smoke.weight * own.smoke).abs()
        };
        let mut speed = walls.chain(jets).fold(0.0, f32::max);
        let mut pull = 0.0;
        for (force, state) in scene.forces.iter().zip(&drive.forces).filter(|(force, _)| force.moves_liquid) {
            match force.effect {
                Effect::Wind => speed = speed.max(state.vector.length() * f32::from(state.strength > 0.0)),
                Effect::Drag | Effect::Paddle => {}
                _ => pull += state.strength.abs(),
            }
        }
        [speed, pull + drive.gravity.length() * smoke.used_vapours().map(lift).fold(0.0, f32::max)]
            .map(|own| own / smoke.cell)
    }
}

fn cells_of(emission: &Emission) -> impl Iterator<Item = u32> {
    emission.cells.iter().filter(|(_, share)| emission.vapour.is_some() && *share > 0.5).map(|(at, _)| *at)
}

impl<K: Kernels> Stepper for Solver<K> {
    fn rate(
        &mut self,
        mut pace: Pace,
        (scene, bodies): (&Scene, &Bodies),
        cap: u32,
    ) -> Result<(f32, bool), Error> {
        let smoke = &self.flow.smoke;
        let most = cap as f32 / pace.duration;
        let obstacles = (0..scene.bodies.len()).filter(|&body| self.flow.solids.has(body));
        pace.follow_bodies((scene, bodies), obstacles, smoke.cfl.min(1.5) * smoke.cell);
        pace.follow_emitters(&smoke.inflows, smoke.cfl * smoke.cell);
        pace.follow_paddles(scene, smoke.cfl * smoke.cell, cap);
        let drivers = pace.drives.iter().map(|drive| self.drivers(drive, scene));
        let [speed, pull] = drivers
            .fold([self.flow.measure.top_speed, 0.0], |most, own| [most[0].max(own[0]), most[1].max(own[1])]);
        let own = (speed / smoke.cfl).max((0.5 * pull / smoke.cfl).sqrt());
        self.fastest = most * smoke.cfl;
        Ok((pace.highest(cap)?.max(own.min(most)), own > most))
    }

    fn step(
        &mut self,
        (scene, bodies): (&Scene, &mut Bodies),
        (dt, gravity, force_fields): (f32, Vec3, &[ForceField]),
        [before, after]: [&Drive; 2],
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        let fastest = self.fastest;
        let Self { flow, sources, scheme, .. } = &mut *self;
        let scale = scale(&flow.smoke);
        sources.follow(&flow.smoke, [&before.emitter_states, &after.emitter_states], dt);
        flow.kernels.lap(Stage::Emission, report);
        let mut forces = flow.carry_drifters((&scene.bodies, bodies), (dt, gravity))?;
        flow.solids.reshape(&after.morphs, &scene.bodies, cancel)?;
        if flow.solids.place(&placings(scale, bodies, &after.poses, dt)) {
            flow.kernels.open(&flow.solids.cuts);
        }
        let mut movers = flow.enlist((&scene.bodies, bodies), (dt, gravity), &after.poses);
        if !scene.bodies.is_empty() {
            report.lap(Stage::CutCells);
        }

        let emissions = &sources.emissions[..];
        let mut step = Step {
            dt,
            gravity: scale.vector(gravity),
            force_fields,
            emissions,
            movers: &mut movers,
            fastest,
            report,
            cancel,
        };
        scheme.advance(flow, &mut step)?;
        flow.reactions = Default::default();
        flow.measure = flow.kernels.measure(&flow.velocity)?;
        if flow.measure.top_speed > 2.0 * fastest {
            // The pressure has made more of the forces than the steps can follow.
            flow.velocity.iter_mut().for_each(|field| flow.kernels.limit(field, fastest));
            flow.pressure = flow.kernels.zeros();
            flow.measure = flow.kernels.measure(&flow.velocity)?;
            scheme.forget();
        }

        movers.finish();
        for (force, mover) in forces.iter_mut().zip(&movers.all) {
            *force = force.plus(dt.recip(), movers.in_metres(mover.taken));
        }
        bodies.step(dt, gravity, [before, after], &movers.islands, cancel)?;
        if !scene.bodies.is_empty() {
            report.lap(Stage::Bodies);
        }
        let ages = [self.age, self.age + f64::from(dt)];
        let life = f64::from(self.flow.smoke.tracer_life);
        self.renew_tracers(ages.map(|age| age / life));
        self.age = ages[1];
        self.forces = forces;
        if self.flow.measure.top_speed.is_finite() { Ok(()) } else { Err(Error::NotFinite(Part::Liquid)) }
    }

    fn frame(&mut self) -> Result<(SmokeFrame, &[Wrench]), Error> {
        Ok((SmokeFrame::of(&mut self.flow, self.scheme.history())?, &self.forces))
    }

    fn save(&mut self) -> Result<State, Error> {
        let Flow { kernels, velocity, pressure, loads, swelling, tracers, .. } = &mut self.flow;
        let mut arrays = Archive::default();
        let loads = loads.iter().map(|(_, field)| field);
        arrays.fields(
            kernels,
            velocity.iter().chain([&*pressure]).chain(loads).chain(&*swelling).chain(&*tracers),
        )?;
        self.scheme.save(kernels, &mut arrays)?;
        Ok(State { age: self.age, forces: self.forces.clone(), arrays })
    }

    fn restore(&mut self, State { age, forces, arrays }: State) -> Result<(), Error> {
        let Flow { kernels, velocity, pressure, loads, swelling, tracers, lattice, smoke, measure, .. } =
            &mut self.flow;
        let mut shelf = Shelf::new(arrays, *lattice);
        for field in velocity
            .iter_mut()
            .chain([pressure])
            .chain(loads.iter_mut().map(|(_, field)| field))
            .chain(swelling)
        {
            *field = kernels.upload(shelf.array(lattice.length)?);
        }
        for field in tracers {
            *field = kernels.upload(shelf.array(smoke.tracers as usize)?);
        }
        self.scheme.restore(kernels, &mut shelf)?;
        if forces.len() != self.forces.len() || !shelf.is_empty() {
            return Err(Error::ForeignCheckpoint);
        }
        self.age = age;
        self.forces = forces;
        *measure = kernels.measure(velocity)?;
        self.end_frame()
    }

    fn digest(&self) -> [u8; 32] {
        self.digest
    }

    fn end_frame(&mut self) -> Result<(), Error> {
        let Flow { kernels, velocity, loads, .. } = &mut self.flow;
        let mut hasher = blake3::Hasher::new();
        for field in velocity.iter().chain(loads.iter().map(|(_, field)| field)) {
            // Hashing every byte with BLAKE3 would take a tenth of the solver's time.
            let part = |_, part: &[f32]| FxBuildHasher.hash_one(bytemuck::cast_slice::<f32, u8>(part));
            let parts: Vec<u64> = kernels.read(field, |values| crew::map(values.chunks(4096), 1, part))?;
            hasher.update(bytemuck::cast_slice(&parts));
        }
        self.digest = hasher.finalize().into();
        Ok(())
    }
}
