//! A gas between steps: its state, and the stages of a step.

use std::sync::atomic::AtomicBool;

use glam::{IVec3, Vec3};

use super::active::Block;
use super::bodies::{placements, scale};
use super::cpu::Cpu;
use super::far_field::FarField;
use super::flow::{Flow, MAX_FINITE_SPEED, Step};
use super::footprint::Footprint;
use super::kernels::{Kernels, VelocityNorms};
use super::lattice::{Kind, Lattice};
use super::scalars::Scalar;
use super::schemes::{self, Scheme};
use super::solids::Solids;
use super::sources::{Emission, Sources};
use super::window::Window;
use super::{Smoke, SmokeFrame, tracers};
use crate::constants::GAS_WINDAGE;
use crate::coupling::Movers;
use crate::cut_cells::Obstacle;
use crate::emit::Discharge;
use crate::error::{Error, Part};
use crate::forces::{Effect, ForceField, Pull};
use crate::frame::Layer;
use crate::report::{Report, Stage};
use crate::rigid::{Bodies, Island, Wrench};
use crate::solver::{Fluid, Pace, PendingState, Solver, Start, Substep, WetBodies};

/// Tracers start in the cells that an emitter covers more of than this.
const MIN_SPAWN_COVERAGE: f32 = 0.5;

pub(super) struct GasSolver<K: Kernels> {
    /// The gas in all of its tank, and the block of that which the `flow` is on.
    pub whole: Smoke,
    pub block: Block,
    memory_budget: u64,
    pub flow: Flow<K>,
    pub scheme: Box<dyn Scheme<K>>,
    pub sources: Sources,
    pub window: Window,
    /// The cells of the tank where tracers start while no inflow is open.
    filled: Vec<IVec3>,
    /// The seconds that it has run for.
    pub age: f64,
    pub forces: Vec<Wrench>,
    /// The forces on drifting bodies in the substep that is under way.
    drags: Vec<Wrench>,
    /// The thin walls that tracers meet in it.
    tracer_walls: Vec<Obstacle>,
    digest: [u8; 32],
}

impl Smoke {
    pub(super) fn start_on_cpu(&self, start: &Start) -> Result<Box<dyn Solver>, Error> {
        let grid = self.first_grid();
        Ok(Box::new(GasSolver::new(self, Cpu::new(&grid), schemes::on_cpu(&grid), start)?))
    }

    /// Its solver at time 0, with its fields wherever `kernels` keep them. Those are for its
    /// [first grid](Self::first_grid).
    pub fn start_with(&self, kernels: impl Kernels, start: &Start) -> Result<Box<dyn Solver>, Error> {
        let scheme =
            schemes::on_any(self).ok_or_else(|| Error::Device("no GPU kernel steps this method".into()))?;
        Ok(Box::new(GasSolver::new(self, kernels, scheme, start)?))
    }
}

impl<K: Kernels> GasSolver<K> {
    fn new(whole: &Smoke, mut kernels: K, scheme: Box<dyn Scheme<K>>, start: &Start) -> Result<Self, Error> {
        let smoke = &whole.first_grid();
        let cancel = start.cancel;
        let lattice = Lattice::of(smoke);
        let count = smoke.tracers as usize;
        let flow = Flow {
            solids: Solids::new(smoke, start.linked, cancel)?,
            velocity: lattice.axes().map(|_| kernels.zeros()).collect(),
            far_velocity: Vec3::ZERO,
            far_field: FarField::new(&lattice, whole.first_block(), whole.cells()),
            norms: VelocityNorms::default(),
            footprint: Footprint::default(),
            do_solids_move: false,
            pockets: Default::default(),
            accounts: Scalar::all(smoke).map(|_| Default::default()).collect(),
            origins: Vec::new(),
            heat_per_smoke: smoke.heat_per_smoke(),
            sweeps_backward: false,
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
            whole: whole.clone(),
            block: whole.first_block(),
            memory_budget: start.memory_budget,
            flow,
            scheme,
            sources,
            window: Window::new(smoke),
            filled: Vec::new(),
            age: 0.0,
            forces,
            drags: Vec::new(),
            tracer_walls: Vec::new(),
            digest: [0; 32],
        };
        solver.fill(start)?;
        Ok(solver)
    }

    /// Fills the fields, and makes the velocity one that the walls and the bodies allow.
    fn fill(&mut self, start: &Start) -> Result<(), Error> {
        let Self { flow, sources, .. } = self;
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
            flow.kernels.clamp(field, MAX_FINITE_SPEED);
            flow.kernels.fill_ghosts(field, Kind::Velocity(axis));
        }
        flow.solids.place(
            &mut flow.kernels,
            &placements(scale(smoke), bodies, &drive.poses, 0.0),
            start.liquids,
        )?;
        flow.footprint = Footprint::of(&flow.solids);
        flow.emit(&fills)?;
        if self.block != self.whole.whole() {
            let [kept, inner] = self.block.shared_with(self.block, self.whole.cells());
            flow.still_far_sides(kept, inner)?;
        }
        flow.settle(&mut Movers::new(scale(smoke), bodies, &drive.poses, 1.0), &[], cancel)?;
        let spawning = fills.iter().filter(|_| smoke.tracers > 0).flat_map(spawn_cells);
        self.filled = spawning.map(|index| lattice.cell_at(index) + self.block.first).collect();
        let emitters = &drive.fluids[start.fluid.0].emitters;
        self.sources.update(smoke, emitters, emitters, 1.0)?;
        self.respawn_tracers([-1.0, 0.0]);
        self.update_digest()
    }

    /// Fits the grid to what happens in a step. Returns whether it has changed.
    fn follow_activity(&mut self, step: &Substep) -> Result<bool, Error> {
        let block = self.whole.next_block(self.block, &mut self.flow, step)?;
        if block == self.block {
            return Ok(false);
        }
        let smoke = self.whole.part(block);
        smoke.check_spread(self.memory_budget)?;
        let kernels = self.flow.kernels.for_grid(&smoke)?;
        let [kept, inner] = self.block.shared_with(block, self.whole.cells());
        self.flow.still_far_sides(kept, inner)?;
        self.scheme.regrid(&smoke);
        self.sources.move_grid(&smoke);
        self.flow.move_to(smoke, block.first - self.block.first, Some(kernels))?;
        self.flow.far_field = FarField::new(&self.flow.lattice, block, self.whole.cells());
        self.block = block;
        Ok(true)
    }

    /// Keeps the grid around a tank that is carried.
    fn follow_tank(&mut self, step: &Substep) -> Result<(), Error> {
        let offset = self.window.following(&self.whole, step.tank_motion());
        let shift = offset - std::mem::replace(&mut self.window.offset, offset);
        if shift != IVec3::ZERO {
            let smoke = Smoke { tank: self.window.bounds(self.whole.cell), ..self.whole.clone() };
            self.scheme.reset();
            self.sources.move_grid(&smoke);
            self.flow.move_to(smoke, shift, None)?;
        }
        Ok(())
    }

    fn respawn_tracers(&mut self, ages: [f64; 2]) {
        let Flow { kernels, tracers, lattice, smoke, solids, .. } = &mut self.flow;
        if tracers.is_empty() {
            return;
        }
        let mut cells: Vec<u32> = self.sources.emissions.iter().flat_map(spawn_cells).collect();
        if cells.is_empty() {
            let filled = self
                .filled
                .iter()
                .map(|&cell| cell - self.block.first)
                .filter(|&cell| lattice.contains(cell));
            cells.extend(filled.map(|cell| lattice.index(cell) as u32));
        }
        for (field, stamps) in tracers.iter_mut().zip(tracers::respawn(solids, smoke.tracers, ages, &cells)) {
            kernels.stamp(field, &stamps);
        }
    }

    pub fn update_digest(&mut self) -> Result<(), Error> {
        let Flow { kernels, velocity, scalars, .. } = &mut self.flow;
        let mut hasher = blake3::Hasher::new();
        for field in velocity.iter().chain(scalars.iter().map(|(_, field)| field)) {
            hasher.update(bytemuck::bytes_of(&kernels.digest(field)?));
        }
        self.digest = hasher.finalize().into();
        Ok(())
    }
}

impl<K: Kernels> Flow<K> {
    /// The far air feels the forces that are the same everywhere.
    fn blow_far_air(&mut self, force_fields: &[ForceField], dt: f32) {
        let is_uniform =
            |force: &&ForceField| force.mask.is_none() && matches!(force.effect, Effect::Wind | Effect::Drag);
        let uniform: Vec<ForceField> = force_fields.iter().filter(is_uniform).cloned().collect();
        let cell = self.smoke.cell;
        self.far_velocity =
            Pull::at(&uniform, Vec3::ZERO).apply(self.far_velocity * cell, GAS_WINDAGE, dt) / cell;
    }
}

fn spawn_cells(emission: &Emission) -> impl Iterator<Item = u32> {
    let covered = emission.cells.iter().filter(|cell| cell.coverage > MIN_SPAWN_COVERAGE);
    covered.filter(|_| emission.material.is_some()).map(|cell| cell.index)
}

impl<K: Kernels> Solver for GasSolver<K> {
    fn substep_rate(&mut self, pace: Pace, report: &mut Report) -> Result<f64, Error> {
        self.needed_rate(pace, report)
    }

    fn prepare(&mut self, step: &Substep, report: &mut Report) -> Result<WetBodies, Error> {
        let is_new_grid = self.follow_activity(step)?;
        let flow = &mut self.flow;
        let [before, after] = step.emitters();
        self.sources.update(&flow.smoke, before, after, step.dt)?;
        let emissions = &self.sources.emissions;
        flow.kernels.lap(Stage::Emission, report);
        flow.displacement.update(step)?;
        flow.solids.reshape(&step.after.morphs, step.linked, step.cancel)?;
        let placements = &placements(scale(&flow.smoke), step.bodies, &step.after.poses, step.dt);
        flow.solids.set_inlets(emissions.iter().flat_map(|emission| &emission.inlets));
        flow.solids.place(&mut flow.kernels, placements, step.liquids)?;
        if is_new_grid {
            let mut movers = Movers::new(scale(&flow.smoke), step.bodies, &step.after.poses, step.dt);
            flow.settle(&mut movers, emissions, step.cancel)?;
        }
        let bodies = (0..step.linked.len()).filter(|_| !flow.tracers.is_empty());
        self.tracer_walls =
            bodies.filter_map(|body| flow.footprint.walls_since(&flow.solids, body)).collect();
        flow.follow_solids()?;
        flow.pockets.update(&flow.smoke, &flow.solids, emissions, step);
        flow.warn_of_submerged(emissions, report);
        self.drags = flow.drag_subgrid_bodies(step)?;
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
        let Self { flow, sources, scheme, tracer_walls, .. } = &mut *self;
        if flow.smoke.is_unbounded {
            flow.blow_far_air(force_fields, dt);
        }
        let velocity = std::mem::take(&mut flow.velocity);
        flow.follow_far_air(&velocity)?;
        flow.velocity = velocity;
        let scale = scale(&flow.smoke);
        let mut movers = flow.coupled_movers(substep, std::mem::take(islands));
        let emissions = &sources.emissions[..];
        let mut step = Step {
            dt,
            gravity: scale.vector(gravity),
            force_fields,
            emissions,
            movers: &mut movers,
            report,
            cancel,
        };
        let tracer_starts = (!tracer_walls.is_empty()).then(|| flow.read_tracers()).transpose()?;
        scheme.advance(flow, &mut step)?;
        if let Some(starts) = tracer_starts {
            flow.stop_tracers_at(tracer_walls, &starts)?;
        }
        flow.reactions = Default::default();
        flow.norms = flow.kernels.norms(&flow.velocity)?;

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
        self.follow_tank(step)?;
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
        Ok(vec![Layer::typed(SmokeFrame::of(
            &mut self.flow,
            &self.whole,
            self.block,
            self.scheme.history(),
        )?)])
    }

    fn save(&mut self) -> Result<PendingState, Error> {
        self.checkpoint()
    }

    fn restore(&mut self, saved: &[u8], _bodies: &Bodies, _cancel: &AtomicBool) -> Result<(), Error> {
        self.resume(saved)
    }

    /// Of the velocity and all that it carries, as of the start, the last frame's end or a restore.
    fn digest(&self, digest: &mut dyn FnMut(&[u8])) {
        digest(&self.digest);
    }
}
