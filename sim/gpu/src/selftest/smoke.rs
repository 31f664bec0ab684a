//! The smoke's kernels one by one, on wavy fields.

use std::time::{Duration, Instant};

use flotsam_sim::device::ForceField;
use flotsam_sim::device::smoke::{Cpu, Cut, Kernels, Kind, Lattice, Order, Stamp, Yielding};
use flotsam_sim::smoke::{Fire, Pressure, Smoke};
use flotsam_sim::{Effect, Error, ForceState};
use glam::{IVec3, Vec3, ivec3, vec3};

use super::comparison::{Comparison, largest, largest_difference};
use super::scenes::gas_tank;
use super::{GO, Subject};
use crate::smoke::GpuSmoke;

pub(crate) const STEP_SECONDS: f32 = 0.2;
const TOLERANCE: f32 = 1e-3;
/// Results smaller than this are rounding, so errors are a share of at least this.
const LEAST_SCALE: f32 = 1e-6;

pub(crate) fn tanks() -> [Smoke; 3] {
    [gas_tank(false, true), gas_tank(true, true), gas_tank(false, false)]
}

pub(super) fn subject() -> Subject {
    Subject::new("smoke", tanks(), |gpu, smoke| {
        let expected = outputs(Cpu::new(smoke), smoke, STEP_SECONDS)?;
        let found = outputs(GpuSmoke::new(gpu, smoke)?, smoke, STEP_SECONDS)?;
        Ok(compare(&found, &expected))
    })
}

/// What one kernel made.
pub(crate) struct Output {
    name: &'static str,
    values: Vec<f32>,
    time: Duration,
}

pub(crate) fn compare(found: &[Output], expected: &[Output]) -> Vec<Comparison> {
    let compare = |(found, expected): (&Output, &Output)| Comparison {
        part: expected.name,
        error: largest_difference(&found.values, &expected.values)
            / largest(&expected.values).max(LEAST_SCALE),
        tolerance: TOLERANCE,
        cpu_time: expected.time,
        gpu_time: found.time,
    };
    found.iter().zip(expected).map(compare).collect()
}

/// Of every kernel, for a step of `span` seconds.
pub(crate) fn outputs<K: Kernels>(kernels: K, smoke: &Smoke, span: f32) -> Result<Vec<Output>, Error> {
    let size = smoke.cells();
    let lattice = Lattice::of(smoke);
    let cell = |at: i32| ivec3(at % size.x, at / size.x % size.y, at / size.x / size.y);
    let cells: Vec<IVec3> = (0..size.element_product()).map(cell).collect();
    let places = cells.iter().map(|&cell| lattice.index(cell) as u32).collect();
    let mut rig = Rig { kernels, lattice, cells, places, span, outputs: Vec::new() };
    let velocity = rig.wavy_vector(0);
    let load = rig.wavy(6, Kind::Carried);
    rig.try_fields(&velocity, &load)?;
    rig.try_forces(&load)?;
    let bend = rig.record("bend", |kernels| Ok(kernels.bend(&velocity, span)))?;
    rig.try_flow_maps(&velocity, &bend)?;
    let moved = rig.try_advection(&velocity, &bend, &load)?;
    rig.try_pressure(&moved)?;
    Ok(rig.outputs)
}

struct Rig<K: Kernels> {
    kernels: K,
    lattice: Lattice,
    /// Of the box, and where they are in a field.
    cells: Vec<IVec3>,
    places: Vec<u32>,
    span: f32,
    outputs: Vec<Output>,
}

type Fields<K> = Vec<<K as Kernels>::Field>;

impl<K: Kernels> Rig<K> {
    fn wavy(&mut self, seed: usize, kind: Kind) -> K::Field {
        let waves = vec3(0.31, 0.23, 0.4) + 0.07 * seed as f32;
        let value =
            |at: Vec3| 3.0 * at.dot(waves).sin() + 2.0 * (at.y * waves.x - at.x * waves.y + 0.3).cos();
        let mut values = vec![0.0; self.lattice.length];
        self.cells.iter().for_each(|&cell| values[self.lattice.index(cell)] = value(cell.as_vec3()));
        let mut field = self.kernels.upload(values);
        self.kernels.close(&mut field, kind);
        field
    }

    fn wavy_vector(&mut self, seed: usize) -> Fields<K> {
        let lattice = self.lattice;
        lattice.axes().map(|axis| self.wavy(seed + axis, Kind::Velocity(axis))).collect()
    }

    /// Notes the box's values in the fields that `make` returns. The time includes reading them.
    fn record(
        &mut self,
        name: &'static str,
        make: impl FnOnce(&mut K) -> Result<Fields<K>, Error>,
    ) -> Result<Fields<K>, Error> {
        let began = Instant::now();
        let fields = make(&mut self.kernels)?;
        let mut values = Vec::new();
        for field in &fields {
            values.extend(self.kernels.pick(field, &self.places)?);
        }
        self.outputs.push(Output { name, values, time: began.elapsed() });
        Ok(fields)
    }

    /// Notes what `change` makes of a new vector field.
    fn record_change(
        &mut self,
        name: &'static str,
        change: impl FnOnce(&mut K, &mut Fields<K>),
    ) -> Result<(), Error> {
        let mut fields = self.wavy_vector(3);
        let changed = |kernels: &mut K| {
            change(kernels, &mut fields);
            Ok(fields)
        };
        self.record(name, changed).map(drop)
    }

    fn try_fields(&mut self, velocity: &[K::Field], load: &K::Field) -> Result<(), Error> {
        let span = self.span;
        let stamp = Stamp { at: self.places[70], keep: 0.5, add: 90.0 * span };
        let fire = Fire { ignition: 1.0, ..Fire::default() };
        self.record_change("stamp", |kernels, fields| kernels.stamp(&mut fields[0], &[stamp]))?;
        self.record_change("scale", |kernels, fields| {
            fields[0] = kernels.copy(&fields[1]);
            kernels.scale(&mut fields[0], span);
        })?;
        self.record_change("mix", |kernels, fields| kernels.mix(&mut fields[0], 0.3, load, 9.0 * span))?;
        self.record_change("limit", |kernels, fields| kernels.limit(&mut fields[0], 9.0 * span))?;
        self.record_change("burn", |kernels, fields| {
            *fields = vec![kernels.burn(load, &fields[0], fire, span)]
        })?;
        self.record_change("diffuse", |kernels, fields| {
            *fields = vec![kernels.diffuse([&fields[0], &velocity[0], load], 9.0 * span, 1.3)]
        })
    }

    fn try_forces(&mut self, load: &K::Field) -> Result<(), Error> {
        let span = self.span;
        let state = ForceState {
            strength: 3.0,
            centre: Vec3::splat(0.4),
            vector: vec3(0.3, 0.1, 0.9),
            radius: 0.3,
            ..ForceState::default()
        };
        let effects = [
            Effect::Wind,
            Effect::Vortex,
            Effect::Turbulence { period: 1.0, seed: 2 },
            Effect::Drag,
            Effect::Attractor,
            Effect::Paddle,
        ];
        let force_fields = effects.map(|effect| ForceField { effect, state, mask: None });
        self.record_change("buoyancy", |kernels, fields| {
            kernels.lift(fields, load, vec3(1.0, 9.0, -2.0) * span)
        })?;
        self.record_change("confinement", |kernels, fields| kernels.confine(fields, 5.0 * span))?;
        self.record_change("throttle", |kernels, fields| {
            let kinetic = kernels.kinetic(fields);
            kernels.throttle(fields, &kinetic, 0.5 * span);
            // What it leaves on the low sides shows here, and on the high sides in the convergence.
            fields[0] = kernels.convergence(fields);
        })?;
        self.record_change("forces", |kernels, fields| kernels.stir(fields, &force_fields, span))?;
        self.record_change("gradient", |kernels, fields| kernels.slope(fields, load, 9.0 * span))
    }

    fn try_flow_maps(&mut self, velocity: &[K::Field], bend: &[K::Field]) -> Result<(), Error> {
        let span = self.span;
        let marched = |kernels: &mut K, span: f32, order: Order| {
            let mut map = kernels.identity();
            (0..3).for_each(|_| kernels.march(&mut map, velocity, span, order));
            map
        };
        let mut back = Vec::new();
        self.record_change("backward flow map", |kernels, fields| {
            back = marched(kernels, -span, Order::Fourth);
            *fields = kernels.pull(&back, fields, Kind::Velocity);
        })?;
        self.record_change("forward flow map", |kernels, fields| {
            let forth = marched(kernels, span, Order::Second);
            *fields = kernels.pull(&forth, fields, Kind::Change);
        })?;
        self.record_change("flow map correction", |kernels, fields| kernels.correct(fields, bend))?;
        self.record_change("flow map at open sides", |kernels, fields| kernels.mend(fields, &back, bend))
    }

    /// Returns a vector field that has been advected.
    fn try_advection(
        &mut self,
        velocity: &[K::Field],
        bend: &[K::Field],
        load: &K::Field,
    ) -> Result<Fields<K>, Error> {
        let span = self.span;
        let carried = self.wavy_vector(3);
        for (name, is_corrected) in [("semi-Lagrangian advection", false), ("MacCormack advection", true)] {
            let fields = [(load, Kind::Carried), (&carried[1], Kind::Velocity(1))];
            self.record(name, |kernels| {
                Ok(fields.map(|field| kernels.advect(field, [velocity, bend], span, is_corrected)).into())
            })?;
        }
        let began = Instant::now();
        let mut points = [[3.2, 15.1], [8.5, 2.2], [0.5; 2]].map(|along| self.kernels.upload(along.into()));
        self.kernels.carry(&mut points, velocity, 9.0 * span);
        let values: Result<Vec<_>, _> =
            points.iter().map(|along| self.kernels.pick(along, &[0, 1])).collect();
        self.outputs.push(Output { name: "tracers", values: values?.concat(), time: began.elapsed() });
        let advect =
            |(axis, field)| self.kernels.advect((field, Kind::Velocity(axis)), [velocity, bend], span, false);
        Ok(carried.iter().enumerate().map(advect).collect())
    }

    fn try_pressure(&mut self, velocity: &[K::Field]) -> Result<(), Error> {
        self.record("kinetic energy", |kernels| Ok(vec![kernels.kinetic(velocity)]))?;
        let began = Instant::now();
        let measure = self.kernels.measure(velocity)?;
        let values = vec![measure.top_speed, (measure.squares / self.places.len() as f64) as f32];
        self.outputs.push(Output { name: "top speed", values, time: began.elapsed() });
        let mut excess = self.record("divergence", |kernels| Ok(vec![kernels.convergence(velocity)]))?;
        let lattice = self.lattice;
        let cut = |x| Cut {
            cell: ivec3(x, 7, lattice.cells.z / 2),
            axis: 1,
            open: 0.05 * x as f32,
            body: 0,
            lever: Vec3::ZERO,
        };
        self.kernels.open(&(0..12).map(cut).collect::<Vec<_>>());
        let multigrid = Pressure::Multigrid { tolerance: 1e-5 };
        self.record_solve("multigrid pressure", &excess[0], multigrid, measure.squares)?;
        self.record_solve("Jacobi pressure", &excess[0], Pressure::Jacobi { sweeps: 9 }, measure.squares)?;
        // A sealed tank must spread a net source evenly. The second solve would show what the first left behind.
        let source = Stamp { at: self.places[70], keep: 1.0, add: 200.0 * self.span };
        for _ in 0..2 {
            self.kernels.stamp(&mut excess[0], &[source]);
            self.record_solve("pressure with a net source", &excess[0], multigrid, measure.squares)?;
        }
        Ok(())
    }

    /// Notes the pressure's gradient, since in a sealed tank only that is determined.
    fn record_solve(
        &mut self,
        name: &'static str,
        excess: &K::Field,
        method: Pressure,
        squares: f64,
    ) -> Result<(), Error> {
        let lattice = self.lattice;
        let solve = |kernels: &mut K| {
            let unyielding = Yielding { touches: &[], blocks: &[] };
            let (pressure, ..) = kernels.solve(excess, unyielding, (method, squares), &GO)?;
            let mut gradient: Fields<K> = lattice.axes().map(|_| kernels.zeros()).collect();
            kernels.slope(&mut gradient, &pressure, 1.0);
            Ok(gradient)
        };
        self.record(name, solve).map(drop)
    }
}
