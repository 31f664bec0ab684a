//! A gas between steps: what it keeps, how short its steps must be, and the order of one.

use std::hash::BuildHasher;
use std::sync::atomic::AtomicBool;

use glam::{IVec3, Vec3};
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
use super::window::Window;
use super::{Side, Smoke, SmokeFrame, tracers};
use crate::coupling::Movers;
use crate::crew;
use crate::drive::Drive;
use crate::emit::Discharge;
use crate::error::{Error, Part};
use crate::forces::Effect;
use crate::frame::Layer;
use crate::report::{Report, Stage};
use crate::rigid::{Bodies, Island, Wrench};
use crate::solver::{Fluid, Pace, PendingState, Solver, Start, Substep, WetBodies, restored, saved};

/// The most cells that a body's surface may cross in one substep.
const BODY_CFL: f32 = 1.5;

/// All lasting state, the same on every device.
#[derive(Clone, Serialize, Deserialize)]
struct State {
    age: f64,
    forces: Vec<Wrench>,
    arrays: Archive,
}

struct GasSolver<K: Kernels> {
    flow: Flow<K>,
    scheme: Box<dyn Scheme<K>>,
    sources: Sources,
    window: Window,
    /// Where tracers start while no inflow is open.
    filled: Vec<u32>,
    /// The seconds that it has run for.
    age: f64,
    forces: Vec<Wrench>,
    /// The forces on drifting bodies in the substep that is under way.
    drags: Vec<Wrench>,
    /// The most that the frame's steps can follow.
    fastest: f32,
    digest: [u8; 32],
}

impl Smoke {
    pub(super) fn start_on_cpu(&self, start: &Start) -> Result<Box<dyn Solver>, Error> {
        Ok(Box::new(GasSolver::new(self, Cpu::new(self), schemes::on_cpu(self), start)?))
    }

    /// Its solver at time 0, with its fields wherever `kernels` keep them.
    pub fn start_with(&self, kernels: impl Kernels, start: &Start) -> Result<Box<dyn Solver>, Error> {
        let scheme =
            schemes::on_any(self).ok_or_else(|| Error::Device("no GPU kernel steps this method".into()))?;
        Ok(Box::new(GasSolver::new(self, kernels, scheme, start)?))
    }
}

impl<K: Kernels> GasSolver<K> {
    fn new(smoke: &Smoke, mut kernels: K, scheme: Box<dyn Scheme<K>>, start: &Start) -> Result<Self, Error> {
        let cancel = start.cancel;
        let lattice = Lattice::of(smoke);
        let count = smoke.tracers as usize;
        let flow = Flow {
            solids: Solids::new(smoke, start.linked, cancel)?,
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
        let forces = vec![Wrench::default(); start.linked.len()];
        let mut solver = Self {
            flow,
            scheme,
            sources,
            window: Window::new(smoke),
            filled: Vec::new(),
            age: 0.0,
            forces,
            drags: Vec::new(),
            fastest: f32::MAX,
            digest: [0; 32],
        };
        solver.fill(start)?;
        Ok(solver)
    }

    /// Fills the fields, and makes the velocity one that the walls and the bodies allow.
    fn fill(&mut self, start: &Start) -> Result<(), Error> {
        let Self { flow, sources, .. } = &mut *self;
        let Start { bodies, drive, cancel, .. } = *start;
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
        flow.solids.place(&placings(scale(smoke), bodies, &drive.poses, 0.0), start.liquids);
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
        self.sources.follow(smoke, [&drive.fluids[start.fluid.0].emitters; 2], 1.0);
        self.renew_tracers([-1.0, 0.0]);
        self.update_digest()
    }

    /// Puts the grid so many cells from where it started. The fields stay as they are.
    fn place_window(&mut self, offset: IVec3) {
        self.window.offset = offset;
        let smoke = &mut self.flow.smoke;
        smoke.tank = self.window.bounds(smoke.cell);
        self.flow.solids.move_grid(smoke.domain());
        self.sources.move_grid(smoke.domain());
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
    fn drivers(&self, drive: &Drive, pace: &Pace) -> [f32; 2] {
        let smoke = &self.flow.smoke;
        let walls = smoke
            .sides
            .as_flattened()
            .iter()
            .map(|side| if let Side::Stick(own) = side { own.length() } else { 0.0 });
        let open =
            smoke.inflows.iter().zip(&drive.fluids[pace.fluid.0].emitters).filter(|(_, spout)| spout.open);
        let jets = open.map(|(inflow, spout)| {
            spout.velocity.length() + inflow.outward_speed(spout.flow, &smoke.domain())
        });
        let lift = |own: super::GasMaterial| {
            smoke.expansion * (own.heat.abs() + own.fuel * smoke.fire.heat) + (smoke.weight * own.smoke).abs()
        };
        let mut speed = walls.chain(jets).fold(0.0, f32::max);
        let mut pull = 0.0;
        for (force, state) in pace.forces.iter().zip(&drive.forces).filter(|(force, _)| force.moves_fluids) {
            match force.effect {
                Effect::Wind => speed = speed.max(state.vector.length() * f32::from(state.strength > 0.0)),
                Effect::Drag | Effect::Paddle => {}
                _ => pull += state.strength.abs(),
            }
        }
        [speed, pull + drive.gravity.length() * smoke.used_vapours().map(lift).fold(0.0, f32::max)]
            .map(|own| own / smoke.cell)
    }

    fn update_digest(&mut self) -> Result<(), Error> {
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

fn cells_of(emission: &Emission) -> impl Iterator<Item = u32> {
    emission.cells.iter().filter(|(_, share)| emission.vapour.is_some() && *share > 0.5).map(|(at, _)| *at)
}

impl<K: Kernels> Solver for GasSolver<K> {
    fn substep_rate(&mut self, mut pace: Pace, report: &mut Report) -> Result<f64, Error> {
        let smoke = &self.flow.smoke;
        let cap = smoke.max_substeps;
        let most = pace.rate_of(cap);
        let obstacles = (0..pace.linked.len()).filter(|&body| self.flow.solids.has(body));
        pace.follow_bodies(obstacles, smoke.cfl.min(BODY_CFL) * smoke.cell);
        pace.follow_emitters(&smoke.inflows, smoke.cfl * smoke.cell);
        pace.follow_paddles(smoke.cfl * smoke.cell, cap);
        let mut speed = self.flow.measure.top_speed;
        let mut acceleration = 0.0f32;
        for [driven_speed, driven_acceleration] in pace.drives.iter().map(|drive| self.drivers(drive, &pace))
        {
            speed = speed.max(driven_speed);
            acceleration = acceleration.max(driven_acceleration);
        }
        let needed = (speed / smoke.cfl).max((0.5 * acceleration / smoke.cfl).sqrt());
        self.fastest = most * smoke.cfl;
        let rate = pace.highest(cap)?.max(needed.min(most));
        if needed > most {
            report.slowed("gas");
        }
        Ok(rate.into())
    }

    fn prepare(&mut self, step: &Substep, report: &mut Report) -> Result<WetBodies, Error> {
        let flow = &mut self.flow;
        self.sources.follow(&flow.smoke, step.emitters(), step.dt);
        flow.kernels.lap(Stage::Emission, report);
        self.drags = flow.drag_drifters(step)?;
        flow.solids.reshape(&step.after.morphs, step.linked, step.cancel)?;
        let placings = &placings(scale(&flow.smoke), step.bodies, &step.after.poses, step.dt);
        if flow.solids.place(placings, step.liquids) {
            flow.kernels.open(&flow.solids.cuts);
        }
        flow.warn_of_drowned(&self.sources.emissions, report);
        if !step.linked.is_empty() || flow.solids.has_liquid {
            report.lap(Stage::CutCells);
        }
        Ok(flow.wet_bodies(step, &self.drags))
    }

    fn solve(
        &mut self,
        substep: &Substep,
        islands: &mut Vec<Island>,
        report: &mut Report,
    ) -> Result<(), Error> {
        let Substep { dt, gravity, cancel, .. } = *substep;
        let force_fields = &self.window.shifted(substep.force_fields, self.flow.smoke.cell);
        let fastest = self.fastest;
        let Self { flow, sources, scheme, .. } = &mut *self;
        let scale = scale(&flow.smoke);
        let mut movers = flow.enlist(substep, std::mem::take(islands));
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

        *islands = movers.finish();
        self.forces = std::mem::take(&mut self.drags);
        for (force, mover) in self.forces.iter_mut().zip(&movers.all) {
            *force = force.plus(dt.recip(), movers.in_metres(mover.taken));
        }
        Ok(())
    }

    /// The schemes advect and project in one, with the bodies where they are heading. Only the tracers are left.
    fn advect(&mut self, step: &Substep, _report: &mut Report) -> Result<(), Error> {
        let dt = step.dt;
        let ages = [self.age, self.age + f64::from(dt)];
        let life = f64::from(self.flow.smoke.tracer_life);
        self.renew_tracers(ages.map(|age| age / life));
        self.age = ages[1];
        let offset = self.window.following(&self.flow.smoke, step.tank_motion());
        if offset != self.window.offset {
            self.flow.shift(offset - self.window.offset)?;
            self.scheme.forget();
            self.place_window(offset);
        }
        if self.flow.measure.top_speed.is_finite() { Ok(()) } else { Err(Error::NotFinite(Part::Fluid)) }
    }

    fn end_frame(
        &mut self,
        _bodies: &Bodies,
        _report: &mut Report,
        _cancel: &AtomicBool,
    ) -> Result<(), Error> {
        self.update_digest()
    }

    fn discharges(&self) -> &[Discharge] {
        &self.sources.discharges
    }

    fn load_on(&self, body: usize) -> Wrench {
        self.forces[body]
    }

    fn publish(&mut self, _bodies: &Bodies) -> Result<Vec<Layer>, Error> {
        Ok(vec![Layer::typed(SmokeFrame::of(&mut self.flow, self.scheme.history())?)])
    }

    fn save(&mut self) -> Result<PendingState, Error> {
        let Flow { kernels, velocity, pressure, loads, swelling, tracers, .. } = &mut self.flow;
        let mut arrays = Archive::default();
        let loads = loads.iter().map(|(_, field)| field);
        arrays.fields(
            kernels,
            velocity.iter().chain([&*pressure]).chain(loads).chain(&*swelling).chain(&*tracers),
        )?;
        self.scheme.save(kernels, &mut arrays)?;
        if self.flow.smoke.carried.is_some() {
            arrays.array(&self.window.offset.as_vec3().to_array());
        }
        Ok(saved(State { age: self.age, forces: self.forces.clone(), arrays }))
    }

    fn restore(&mut self, saved: &[u8], _bodies: &Bodies, _cancel: &AtomicBool) -> Result<(), Error> {
        let State { age, forces, arrays } = restored(saved)?;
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
        let offset = smoke.carried.map(|_| shelf.array(3)).transpose()?;
        if forces.len() != self.forces.len() || !shelf.is_empty() {
            return Err(Error::ForeignCheckpoint);
        }
        self.age = age;
        self.forces = forces;
        *measure = kernels.measure(velocity)?;
        if let Some(offset) = offset {
            self.place_window(Vec3::from_slice(&offset).as_ivec3());
        }
        self.update_digest()
    }

    /// Of the velocity and all that it carries, as of the start, the last frame's end or a restore.
    fn digest(&self, digest: &mut dyn FnMut(&[u8])) {
        digest(&self.digest);
    }
}
