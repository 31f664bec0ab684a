//! A gas between steps: its state, the limit on its time step, and the stages of a step.

use std::hash::BuildHasher;
use std::sync::atomic::AtomicBool;

use glam::{IVec3, Vec3};
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use super::bodies::{placements, scale};
use super::cpu::Cpu;
use super::flow::{Flow, Step};
use super::kernels::{Kernels, VectorKernels, VelocityNorms};
use super::lattice::{Kind, Lattice};
use super::scalars::Scalar;
use super::schemes::{self, Archive, ArchiveReader, Scheme};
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
/// In cells a second. It keeps the squares of the starting velocity finite.
const MAX_INITIAL_SPEED: f32 = 1e9;
/// The velocity is clamped and the scheme reset if a step ends at this many times the speed limit.
const MAX_OVERSHOOT: f32 = 2.0;
/// Tracers start in the cells that an emitter covers more of than this.
const MIN_SPAWN_COVERAGE: f32 = 0.5;
/// The values that one task hashes.
const HASH_CHUNK: usize = 4096;

/// The most that walls, jets, forces and buoyancy can do to the gas.
struct Forcing {
    /// In cells a second.
    speed: f32,
    /// In cells a second squared.
    acceleration: f32,
}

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
    /// In cells a second: the most that the frame's substeps can follow.
    speed_limit: f32,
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
            norms: VelocityNorms::default(),
            pressure: kernels.zeros(),
            scalars: Scalar::all(smoke).map(|scalar| (scalar, kernels.zeros())).collect(),
            expansion_source: smoke.has_fuel().then(|| kernels.zeros()),
            tracers: (0..3).filter(|_| count > 0).map(|_| kernels.upload(vec![0.0; count])).collect(),
            reactions: Default::default(),
            displacement: Default::default(),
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
            speed_limit: f32::MAX,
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
        let currents: Vec<_> = smoke.currents.iter().map(|current| current.field(smoke.is_flat())).collect();
        for (axis, field) in flow.velocity.iter_mut().enumerate() {
            let mut values = vec![0.0; lattice.length];
            lattice.for_each_cell(&mut values, |_, cell, value| {
                let point = domain.world(cell.as_vec3() + Kind::Velocity(axis).offset());
                *value = currents.iter().map(|current| current(point)[axis]).sum::<f32>() / smoke.cell;
            });
            for fill in &fills {
                flow.kernels.stamp(field, &fill.jets[axis]);
            }
            let values = flow.kernels.upload(values);
            flow.kernels.scale_add(field, 1.0, &values, 1.0);
            flow.kernels.clamp(field, MAX_INITIAL_SPEED);
            flow.kernels.fill_ghosts(field, Kind::Velocity(axis));
        }
        flow.emit(&fills);
        flow.solids.place(&placements(scale(smoke), bodies, &drive.poses, 0.0), start.liquids);
        flow.kernels.set_cut_faces(&flow.solids.cuts);
        for (_, field) in &mut flow.scalars {
            flow.kernels.stamp(field, &flow.solids.solid_cells);
        }
        let mut step = Step {
            dt: 1.0,
            gravity: Vec3::ZERO,
            force_fields: &[],
            emissions: &[],
            movers: &mut Movers::new(scale(smoke), bodies, &drive.poses, 1.0),
            speed_limit: f32::MAX,
            report: &mut Report::default(),
            cancel,
        };
        let mut velocity = std::mem::take(&mut flow.velocity);
        flow.project(&mut velocity, &mut step)?;
        flow.norms = flow.kernels.norms(&velocity)?;
        flow.velocity = velocity;
        self.filled = fills.iter().flat_map(spawn_cells).collect();
        let emitters = &drive.fluids[start.fluid.0].emitters;
        self.sources.update(smoke, emitters, emitters, 1.0);
        self.respawn_tracers([-1.0, 0.0]);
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

    fn respawn_tracers(&mut self, ages: [f64; 2]) {
        let Flow { kernels, tracers, lattice, smoke, .. } = &mut self.flow;
        if tracers.is_empty() {
            return;
        }
        let inflow_cells: Vec<u32> = self.sources.emissions.iter().flat_map(spawn_cells).collect();
        let cells = if inflow_cells.is_empty() { &self.filled } else { &inflow_cells };
        for (field, stamps) in tracers.iter_mut().zip(tracers::respawn(lattice, smoke.tracers, ages, cells)) {
            kernels.stamp(field, &stamps);
        }
    }

    fn forcing(&self, drive: &Drive, pace: &Pace) -> Forcing {
        let smoke = &self.flow.smoke;
        let wall_speeds = smoke.sides.as_flattened().iter().map(|side| match side {
            Side::Stick(velocity) => velocity.length(),
            _ => 0.0,
        });
        let inflows = smoke.inflows.iter().zip(&drive.fluids[pace.fluid.0].emitters);
        let jet_speeds = inflows.filter(|(_, state)| state.open).map(|(inflow, state)| {
            state.velocity.length() + inflow.outward_speed(state.flow, &smoke.domain())
        });
        let mut speed = wall_speeds.chain(jet_speeds).fold(0.0, f32::max);
        let mut acceleration = 0.0;
        for (force, state) in pace.forces.iter().zip(&drive.forces).filter(|(force, _)| force.moves_fluids) {
            match force.effect {
                Effect::Wind if state.strength > 0.0 => speed = speed.max(state.vector.length()),
                Effect::Wind | Effect::Drag | Effect::Paddle => {}
                _ => acceleration += state.strength.abs(),
            }
        }
        let density_contrast = |material: super::GasMaterial| {
            let hottest = material.heat.abs() + material.fuel * smoke.fire.heat;
            smoke.expansion * hottest + (smoke.weight * material.smoke).abs()
        };
        acceleration +=
            drive.gravity.length() * smoke.used_materials().map(density_contrast).fold(0.0, f32::max);
        Forcing { speed: speed / smoke.cell, acceleration: acceleration / smoke.cell }
    }

    fn update_digest(&mut self) -> Result<(), Error> {
        let Flow { kernels, velocity, scalars, .. } = &mut self.flow;
        let mut hasher = blake3::Hasher::new();
        for field in velocity.iter().chain(scalars.iter().map(|(_, field)| field)) {
            // Hashing every byte with BLAKE3 would take a tenth of the solver's time.
            let part = |_, part: &[f32]| FxBuildHasher.hash_one(bytemuck::cast_slice::<f32, u8>(part));
            let parts: Vec<u64> =
                kernels.read(field, |values| crew::map(values.chunks(HASH_CHUNK), 1, part))?;
            hasher.update(bytemuck::cast_slice(&parts));
        }
        self.digest = hasher.finalize().into();
        Ok(())
    }
}

fn spawn_cells(emission: &Emission) -> impl Iterator<Item = u32> {
    let is_covered = |coverage: f32| emission.material.is_some() && coverage > MIN_SPAWN_COVERAGE;
    emission.cells.iter().filter(move |(_, coverage)| is_covered(*coverage)).map(|(index, _)| *index)
}

impl<K: Kernels> Solver for GasSolver<K> {
    fn substep_rate(&mut self, mut pace: Pace, report: &mut Report) -> Result<f64, Error> {
        let smoke = &self.flow.smoke;
        let cap = smoke.max_substeps;
        let max_rate = pace.rate_of(cap);
        let obstacles = (0..pace.linked.len()).filter(|&body| self.flow.solids.has(body));
        pace.follow_bodies(obstacles, smoke.cfl.min(BODY_CFL) * smoke.cell);
        pace.follow_emitters(&smoke.inflows, smoke.cfl * smoke.cell);
        pace.follow_paddles(smoke.cfl * smoke.cell, cap);
        let mut speed = self.flow.norms.top_speed;
        let mut acceleration = 0.0f32;
        for drive in pace.drives {
            let forcing = self.forcing(drive, &pace);
            speed = speed.max(forcing.speed);
            acceleration = acceleration.max(forcing.acceleration);
        }
        let needed_rate = (speed / smoke.cfl).max((0.5 * acceleration / smoke.cfl).sqrt());
        self.speed_limit = max_rate * smoke.cfl;
        let rate = pace.highest(cap)?.max(needed_rate.min(max_rate));
        if needed_rate > max_rate {
            report.slowed("gas");
        }
        Ok(rate.into())
    }

    fn prepare(&mut self, step: &Substep, report: &mut Report) -> Result<WetBodies, Error> {
        let flow = &mut self.flow;
        let [before, after] = step.emitters();
        self.sources.update(&flow.smoke, before, after, step.dt);
        flow.kernels.lap(Stage::Emission, report);
        flow.displacement.update(step)?;
        self.drags = flow.drag_subgrid_bodies(step)?;
        flow.solids.reshape(&step.after.morphs, step.linked, step.cancel)?;
        let placements = &placements(scale(&flow.smoke), step.bodies, &step.after.poses, step.dt);
        if flow.solids.place(placements, step.liquids) {
            flow.kernels.set_cut_faces(&flow.solids.cuts);
        }
        flow.warn_of_submerged(&self.sources.emissions, report);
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
        let speed_limit = self.speed_limit;
        let Self { flow, sources, scheme, .. } = &mut *self;
        let scale = scale(&flow.smoke);
        let mut movers = flow.coupled_movers(substep, std::mem::take(islands));
        let emissions = &sources.emissions[..];
        let mut step = Step {
            dt,
            gravity: scale.vector(gravity),
            force_fields,
            emissions,
            movers: &mut movers,
            speed_limit,
            report,
            cancel,
        };
        scheme.advance(flow, &mut step)?;
        flow.reactions = Default::default();
        flow.norms = flow.kernels.norms(&flow.velocity)?;
        if flow.norms.top_speed > MAX_OVERSHOOT * speed_limit {
            // The pressure has made more of the forces than the steps can follow.
            flow.kernels.clamp_all(&mut flow.velocity, speed_limit);
            flow.pressure = flow.kernels.zeros();
            flow.norms = flow.kernels.norms(&flow.velocity)?;
            scheme.reset();
        }

        *islands = movers.finish();
        self.forces = std::mem::take(&mut self.drags);
        for (force, mover) in self.forces.iter_mut().zip(&movers.all) {
            *force = force.plus(dt.recip(), movers.in_metres(mover.taken));
        }
        Ok(())
    }

    /// The schemes advect and project in one, with the bodies where they are heading. Only the tracers are
    /// left.
    fn advect(&mut self, step: &Substep, _report: &mut Report) -> Result<(), Error> {
        let dt = step.dt;
        let ages = [self.age, self.age + f64::from(dt)];
        let life = f64::from(self.flow.smoke.tracer_life);
        self.respawn_tracers(ages.map(|age| age / life));
        self.age = ages[1];
        let offset = self.window.following(&self.flow.smoke, step.tank_motion());
        if offset != self.window.offset {
            self.flow.shift(offset - self.window.offset)?;
            self.scheme.reset();
            self.place_window(offset);
        }
        if self.flow.norms.top_speed.is_finite() { Ok(()) } else { Err(Error::NotFinite(Part::Fluid)) }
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
        let Flow { kernels, velocity, pressure, scalars, expansion_source, tracers, .. } = &mut self.flow;
        let mut arrays = Archive::default();
        let scalars = scalars.iter().map(|(_, field)| field);
        arrays.fields(
            kernels,
            velocity.iter().chain([&*pressure]).chain(scalars).chain(&*expansion_source).chain(&*tracers),
        )?;
        self.scheme.save(kernels, &mut arrays)?;
        if self.flow.smoke.carried.is_some() {
            arrays.array(&self.window.offset.as_vec3().to_array());
        }
        Ok(saved(State { age: self.age, forces: self.forces.clone(), arrays }))
    }

    fn restore(&mut self, saved: &[u8], _bodies: &Bodies, _cancel: &AtomicBool) -> Result<(), Error> {
        let State { age, forces, arrays } = restored(saved)?;
        let Flow {
            kernels,
            velocity,
            pressure,
            scalars,
            expansion_source,
            tracers,
            lattice,
            smoke,
            norms,
            ..
        } = &mut self.flow;
        let mut reader = ArchiveReader::new(arrays, *lattice);
        for field in velocity
            .iter_mut()
            .chain([pressure])
            .chain(scalars.iter_mut().map(|(_, field)| field))
            .chain(expansion_source)
        {
            *field = kernels.upload(reader.array(lattice.length)?);
        }
        for field in tracers {
            *field = kernels.upload(reader.array(smoke.tracers as usize)?);
        }
        self.scheme.restore(kernels, &mut reader)?;
        let offset = smoke.carried.map(|_| reader.array(3)).transpose()?;
        if forces.len() != self.forces.len() || !reader.is_empty() {
            return Err(Error::ForeignCheckpoint);
        }
        self.age = age;
        self.forces = forces;
        *norms = kernels.norms(velocity)?;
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
