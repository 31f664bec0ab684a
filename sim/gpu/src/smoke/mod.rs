//! The smoke's kernels on a device. Its fields stay there: a step sends lists of cells, and reads back a few
//! numbers.

pub(crate) mod cuts;
pub(crate) mod pressure;
pub(crate) mod runner;

use std::sync::atomic::AtomicBool;

use flotsam_sim::device::ForceField;
use flotsam_sim::device::smoke::{
    Advection, Characteristics, CutFace, Cutter, Kernels, Kind, Lattice, MAP_ENTRY_LENGTH, MappedScalar,
    Order, PressureSolution, PressureSystem, Stamp, Sums, Sweep, VelocityNorms,
};
use flotsam_sim::smoke::{Fire, Side, Smoke};
use flotsam_sim::{Error, Report, Stage};
use glam::{IVec3, Vec3};

use self::pressure::PressureSolver;
use self::runner::{CENTRE, Field, Runner, vector};
use crate::Gpu;
use crate::blocks::domain::Domain;
use crate::blocks::force_fields;
use crate::blocks::solids::Solids;
use crate::runtime::{Bindings, LANES};

/// The numbers that advection stores for a value: the start and the end of its path.
const PATH_LENGTH: usize = 6;
/// The values that one thread of `gas_sums.wgsl` takes.
const RUN: usize = 16;

pub(crate) struct GpuSmoke {
    runner: Runner,
    pressure: PressureSolver,
    domain: Domain,
    /// The bodies, and in their turn the shapes that confine forces.
    solids: Solids,
}

fn along(axis: usize, more: Bindings) -> Bindings {
    [bind![axis: axis as u32], more].concat()
}

impl GpuSmoke {
    pub fn new(gpu: &Gpu, smoke: &Smoke) -> Result<Self, Error> {
        if let Some(why) = smoke.lacks_kernels() {
            return Err(Error::Device(why.into()));
        }
        let mut runner = Runner::new(gpu, Lattice::of(smoke))?;
        let pressure = PressureSolver::new(&mut runner)?;
        let solids = Solids::new(&runner.work)?;
        Ok(Self { runner, pressure, domain: Domain::of(&smoke.domain()), solids })
    }

    /// Adds `factor` times the mean of the two centres that a face is between.
    fn add_centred(&mut self, field: &Field, axis: usize, centres: &Field, factor: f32) {
        let bindings = along(axis, bind![source: centres.buffer, factor: factor]);
        self.runner.change("gas_forces.add_centred", field, bindings);
        self.runner.fill_ghosts(field, Kind::Velocity(axis));
    }

    /// Adds `factor` times the vector that a kernel finds at the centres.
    fn add_force(&mut self, kernel: &'static str, velocity: &[Field], factor: f32, more: Bindings) {
        let bindings = [vector(velocity), more].concat();
        let find = |axis| self.runner.make(kernel, Some(Kind::Neumann), along(axis, bindings.clone()));
        let changes: Vec<Field> = (0..velocity.len()).map(find).collect();
        for (axis, change) in changes.iter().enumerate() {
            self.add_centred(&velocity[axis], axis, change, factor);
        }
    }

    /// The whole numbers that a kernel of `gas_sums.wgsl` tallies.
    fn tally(&mut self, kernel: &'static str, items: usize, bindings: Bindings) -> Result<[u32; 6], Error> {
        let tallies = self.runner.allocate(6);
        self.runner.change("fields.fill", &tallies, bind![value: 0.0f32]);
        self.runner.run(kernel, items, [bindings, bind![tallies: tallies.buffer]].concat());
        let words: Vec<u32> = self.runner.fetch(&tallies.buffer, 6)?;
        Ok(std::array::from_fn(|word| words[word]))
    }

    /// Enough whole workgroups to take all of a field in runs.
    fn threads_for_runs(&self) -> usize {
        self.runner.lattice.length.div_ceil(RUN).next_multiple_of(LANES)
    }

    fn run_on_map(&mut self, kernel: &'static str, axis: usize, map: &Field, more: Bindings) {
        let bindings = along(axis, [bind![map: map.buffer], more].concat());
        self.runner.run(kernel, self.runner.lattice.length, bindings);
    }
}

impl Kernels for GpuSmoke {
    type Field = Field;

    fn for_grid(&self, smoke: &Smoke) -> Result<Self, Error> {
        Self::new(&self.runner.work.gpu, smoke)
    }

    fn filled(&mut self, value: f32) -> Field {
        self.runner.filled(value)
    }

    fn upload(&mut self, values: Vec<f32>) -> Field {
        let field = self.runner.allocate(values.len());
        self.runner.write(&field, &values);
        field
    }

    fn copy(&mut self, field: &Field) -> Field {
        let copy = self.runner.allocate(field.length);
        self.runner.change("fields.copy", &copy, bind![source: field.buffer]);
        copy
    }

    fn read<R>(&mut self, field: &Field, take: impl FnOnce(&[f32]) -> R) -> Result<R, Error> {
        Ok(take(&self.runner.fetch(&field.buffer, field.length)?))
    }

    fn gather(&mut self, field: &Field, indices: &[u32]) -> Result<Vec<f32>, Error> {
        if indices.is_empty() {
            return Ok(Vec::new());
        }
        let list = self.runner.list(indices);
        let gathered = self.runner.allocate(list.length);
        self.runner.run(
            "fields.gather",
            indices.len(),
            bind![indices: list.buffer, source: field.buffer, result: gathered.buffer],
        );
        self.runner.fetch(&gathered.buffer, indices.len())
    }

    fn fill_ghosts(&mut self, field: &mut Field, kind: Kind) {
        self.runner.fill_ghosts(field, kind);
    }

    fn stamp(&mut self, field: &mut Field, stamps: &[Stamp]) {
        if !stamps.is_empty() {
            let list = self.runner.list(stamps);
            self.runner.run("fields.stamp", stamps.len(), bind![stamps: list.buffer, result: field.buffer]);
        }
    }

    fn scale(&mut self, field: &mut Field, factor: f32) {
        self.runner.change("fields.scale", field, bind![factor: factor]);
    }

    fn scale_add(&mut self, target: &mut Field, keep: f32, source: &Field, factor: f32) {
        self.runner.change(
            "fields.scale_add",
            target,
            bind![keep: keep, source: source.buffer, factor: factor],
        );
    }

    fn clamp(&mut self, field: &mut Field, limit: f32) {
        self.runner.change("fields.clamp_magnitude", field, bind![limit: limit]);
    }

    fn positive_part(&mut self, field: &Field) -> Field {
        self.runner.make("fields.positive_part", None, bind![source: field.buffer])
    }

    fn norms(&mut self, velocity: &[Field]) -> Result<VelocityNorms, Error> {
        let parts = self.runner.make("fields.norms", None, vector(velocity));
        let parts: Vec<f32> = self.runner.fetch(&parts.buffer, 2 * parts.length.div_ceil(LANES))?;
        Ok(VelocityNorms::from_parts(parts.as_chunks().0))
    }

    fn sums(&mut self, field: &Field) -> Result<Sums, Error> {
        let threads = self.threads_for_runs();
        let parts = self.runner.allocate(field.length);
        self.runner.run("gas_sums.sums", threads, bind![source: field.buffer, result: parts.buffer]);
        let parts: Vec<f32> = self.runner.fetch(&parts.buffer, 3 * threads / LANES)?;
        Ok(Sums::from_parts(parts.as_chunks().0))
    }

    fn cells_over(
        &mut self,
        field: &Field,
        threshold: f32,
        layers: i32,
    ) -> Result<Option<[IVec3; 2]>, Error> {
        let bindings = bind![source: field.buffer, threshold: threshold, layers: layers as u32];
        let counts = self.tally("gas_sums.cells_over", field.length, bindings)?.map(|count| count as i32);
        let first = self.runner.lattice.cells - IVec3::from_slice(&counts);
        Ok((counts[0] > 0).then(|| [first, IVec3::from_slice(&counts[3..]) - 1]))
    }

    fn digest(&mut self, field: &Field) -> Result<[u32; 2], Error> {
        let [first, second, ..] =
            self.tally("gas_sums.digest", self.threads_for_runs(), bind![source: field.buffer])?;
        Ok([first, second])
    }

    fn outflow(&mut self, flows: &[Field]) -> Field {
        self.runner.make("transport.outflow", None, vector(flows))
    }

    fn swept_volume(&mut self, volume: &Field, courant: &Field, axis: usize) -> Field {
        let bindings = along(axis, bind![volume: volume.buffer, courant: courant.buffer]);
        self.runner.make("transport.swept_volume", Some(Kind::Neumann), bindings)
    }

    fn transport(&mut self, field: &mut Field, sweeps: &[Sweep<Field>], repeats: u32) -> Result<f64, Error> {
        let escaped = self.zeros();
        let mut spare = self.zeros();
        for Sweep { axis, courant, volume, yields } in (0..repeats).flat_map(|_| sweeps) {
            let bindings = bind![
                source: field.buffer,
                courant: courant.buffer,
                volume: volume.buffer,
                yields: yields.buffer,
                escaped: escaped.buffer,
            ];
            self.runner.change("transport.sweep", &spare, along(*axis, bindings));
            std::mem::swap(field, &mut spare);
        }
        self.runner.fill_ghosts(field, Kind::Scalar);
        let is_open = self.runner.lattice.sides.as_flattened().contains(&Side::Open);
        Ok(if is_open { self.sums(&escaped)?.total } else { 0.0 })
    }

    fn midpoint_correction(&mut self, velocity: &[Field], dt: f32) -> Vec<Field> {
        let component = |(axis, field): (usize, &Field)| {
            let bindings = [vector(velocity), bind![source: field.buffer, dt: dt]].concat();
            self.runner.make("advection.midpoint_correction", Some(Kind::Neumann), along(axis, bindings))
        };
        velocity.iter().enumerate().map(component).collect()
    }

    fn advect(
        &mut self,
        field: &Field,
        kind: Kind,
        paths: &Characteristics<Field>,
        dt: f32,
        advection: Advection,
    ) -> Field {
        let Characteristics { velocity, correction } = *paths;
        let runner = &mut self.runner;
        let axis = kind.axis().map_or(CENTRE, |axis| axis as u32);
        let ends = runner.allocate(PATH_LENGTH * field.length);
        let common = bind![ends: ends.buffer, axis: axis, dt: dt, source: field.buffer];
        let corrections = bind![
            correction_x: correction[0].buffer,
            correction_y: correction[1].buffer,
            correction_z: correction[correction.len() - 1].buffer,
        ];
        runner.run("advection.trace", field.length, [common.clone(), corrections, vector(velocity)].concat());
        let predicted = runner.make("advection.semi_lagrangian", Some(kind), common.clone());
        if advection == Advection::SemiLagrangian {
            return predicted;
        }
        runner.make("advection.maccormack", Some(kind), [common, bind![predicted: predicted.buffer]].concat())
    }

    fn advect_points(&mut self, points: &mut [Field], velocity: &[Field], dt: f32) {
        if let [x, y, z] = points {
            let bindings = bind![x: x.buffer, y: y.buffer, z: z.buffer, dt: dt];
            self.runner.run("flow_maps.advect_points", x.length, [bindings, vector(velocity)].concat());
        }
    }

    fn add_buoyancy(&mut self, velocity: &mut [Field], scalar: &Field, direction: Vec3) {
        for (axis, field) in velocity.iter().enumerate().filter(|(axis, _)| direction[*axis] != 0.0) {
            self.add_centred(field, axis, scalar, direction[axis]);
        }
    }

    fn vorticity_magnitude(&mut self, velocity: &[Field]) -> Field {
        self.runner.make("gas_forces.vorticity_magnitude", Some(Kind::Neumann), vector(velocity))
    }

    fn confine_vorticity(&mut self, velocity: &mut [Field], factor: f32) {
        let magnitude = self.vorticity_magnitude(velocity);
        self.add_force("gas_forces.confine_vorticity", velocity, factor, bind![source: magnitude.buffer]);
    }

    fn apply_inlet_pressure(&mut self, velocity: &mut [Field], energy: &Field, factor: f32) {
        for (axis, field) in velocity.iter().enumerate() {
            let bindings = along(axis, bind![source: energy.buffer, factor: factor]);
            self.runner.change("gas_forces.apply_inlet_pressure", field, bindings);
            self.runner.fill_ghosts(field, Kind::Projected(axis));
        }
    }

    fn apply_force_fields(&mut self, velocity: &mut [Field], force_fields: &[ForceField], dt: f32) {
        match force_fields::describe(&mut self.runner.work, &mut self.solids, force_fields) {
            Ok(listed) => {
                let list = self.runner.list(&listed);
                let forces = bind![force_fields: list.buffer, force_field_count: listed.len() as u32];
                let bindings = [forces, bind![domain: self.domain, dt: dt], self.solids.bindings()].concat();
                self.add_force("gas_forces.apply_force_fields", velocity, 1.0, bindings);
            }
            Err(error) => self.runner.note(Err(error)),
        }
    }

    fn burn(&mut self, fuel: &Field, heat: &Field, fire: Fire, dt: f32) -> Field {
        let factor = -(-fire.rate * dt).exp_m1();
        let bindings = bind![source: fuel.buffer, heat: heat.buffer, ignition: fire.ignition, factor: factor];
        self.runner.make("fields.burn", Some(Kind::Scalar), bindings)
    }

    fn diffuse(
        &mut self,
        rhs: &Field,
        latest: &Field,
        earlier: &Field,
        diffusion: f32,
        weight: f32,
    ) -> Field {
        let fields = bind![source: rhs.buffer, latest: latest.buffer, earlier: earlier.buffer];
        self.runner.make(
            "fields.diffuse",
            None,
            [fields, bind![diffusion: diffusion, weight: weight]].concat(),
        )
    }

    fn weighted_laplacian(&mut self, field: &Field, factor: f32, limit: f32) -> Field {
        let bindings = bind![source: field.buffer, factor: factor, limit: limit];
        self.runner.make("fields.weighted_laplacian", None, bindings)
    }

    fn subtract_laplacian(&mut self, field: &mut Field, source: &Field) {
        self.runner.change("fields.subtract_laplacian", field, bind![source: source.buffer]);
    }

    fn kinetic_energy(&mut self, velocity: &[Field]) -> Field {
        self.runner.make("gas_forces.kinetic_energy", Some(Kind::Neumann), vector(velocity))
    }

    fn add_gradient(&mut self, velocity: &mut [Field], field: &Field, factor: f32) {
        for (axis, component) in velocity.iter().enumerate() {
            let bindings = along(axis, bind![source: field.buffer, factor: factor]);
            self.runner.change("gas_forces.add_gradient", component, bindings);
            self.runner.fill_ghosts(component, Kind::Projected(axis));
        }
    }

    fn convergence(&mut self, flux: &[Field]) -> Field {
        self.runner.make("gas_pressure.convergence", None, vector(flux))
    }

    fn open_fractions(&mut self, cutters: &[Cutter]) -> Result<Vec<Vec<[f32; 3]>>, Error> {
        self.cut(cutters)
    }

    fn set_cut_faces(&mut self, cuts: &[CutFace]) {
        let lattice = self.runner.lattice;
        let opening = |axis: usize| {
            let stamp =
                |cut: &CutFace| Stamp { index: lattice.index(cut.cell) as u32, keep: 0.0, add: cut.open };
            let mut field = self.runner.filled(1.0);
            self.stamp(
                &mut field,
                &cuts.iter().filter(|cut| cut.axis == axis).map(stamp).collect::<Vec<_>>(),
            );
            field
        };
        let openings: Vec<Field> = lattice.axes().map(opening).collect();
        self.pressure.assemble(&mut self.runner, &openings);
    }

    fn solve_pressure(
        &mut self,
        system: PressureSystem<Field>,
        cancel: &AtomicBool,
    ) -> Result<PressureSolution<Field>, Error> {
        self.pressure.solve(&mut self.runner, system, cancel)
    }

    fn identity_map(&mut self) -> Vec<Field> {
        let lattice = self.runner.lattice;
        let map: Vec<Field> =
            lattice.axes().map(|_| self.runner.allocate(MAP_ENTRY_LENGTH * lattice.length)).collect();
        for (axis, entries) in map.iter().enumerate() {
            self.run_on_map("flow_maps.identity", axis, entries, Vec::new());
        }
        map
    }

    fn march(&mut self, map: &mut [Field], velocity: &[Field], dt: f32, order: Order) {
        let stages: u32 = match order {
            Order::Second => 2,
            Order::Fourth => 4,
        };
        let bindings = [vector(velocity), bind![dt: dt, stages: stages]].concat();
        for (axis, entries) in map.iter().enumerate() {
            self.run_on_map("flow_maps.march", axis, entries, bindings.clone());
        }
    }

    fn pull_back(&mut self, map: &[Field], source: &[Field], kind: fn(usize) -> Kind) -> Vec<Field> {
        let component = |(axis, entries): (usize, &Field)| {
            let bindings = [bind![map: entries.buffer], vector(source)].concat();
            self.runner.make("flow_maps.pull_back", Some(kind(axis)), bindings)
        };
        map.iter().enumerate().map(component).collect()
    }

    fn subtract_error(&mut self, velocity: &mut [Field], error: &[Field]) {
        for (axis, field) in velocity.iter_mut().enumerate() {
            let bindings = bind![source: field.buffer, errors: error[axis].buffer];
            *field = self.runner.make("flow_maps.subtract_error", Some(Kind::Velocity(axis)), bindings);
        }
    }

    fn blend_fallback(&mut self, velocity: &mut [Field], map: &[Field], fallback: &[Field]) {
        for (axis, field) in velocity.iter().enumerate() {
            let bindings = bind![source: fallback[axis].buffer, result: field.buffer];
            self.run_on_map("flow_maps.blend_fallback", axis, &map[axis], bindings);
            self.runner.fill_ghosts(field, Kind::Velocity(axis));
        }
    }

    fn unblur(
        &mut self,
        map: &Field,
        MappedScalar { start, transported, field }: MappedScalar<Field>,
    ) -> Field {
        let bindings = bind![map: map.buffer, origin: start.buffer, transported: transported.buffer, source: field.buffer];
        self.runner.make("flow_maps.unblur", None, bindings)
    }

    fn lap(&mut self, stage: Stage, report: &mut Report) {
        self.runner.work.spans.clear();
        report.lap(stage);
        if let Some(lap) = report.spans.last_mut() {
            lap.on_gpu = true;
        }
    }
}
