//! The smoke's kernels one by one, on wavy fields.

use std::time::{Duration, Instant};

use flotsam_sim::device::ForceField;
use flotsam_sim::device::smoke::{
    Advection, BodyTerms, Characteristics, Cpu, CutFace, Cutter, Kernels, Kind, Lattice, MappedScalar, Order,
    PressureSystem, Stamp, Sweep,
};
use flotsam_sim::geometry::{Pose, Primitive, Shape};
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

/// Of every kernel, for a step of `dt` seconds.
pub(crate) fn outputs<K: Kernels>(kernels: K, smoke: &Smoke, dt: f32) -> Result<Vec<Output>, Error> {
    let size = smoke.cells();
    let lattice = Lattice::of(smoke);
    let cell = |at: i32| ivec3(at % size.x, at / size.x % size.y, at / size.x / size.y);
    let cells: Vec<IVec3> = (0..size.element_product()).map(cell).collect();
    let indices = cells.iter().map(|&cell| lattice.index(cell) as u32).collect();
    let mut rig = Rig { kernels, lattice, cells, indices, dt, outputs: Vec::new() };
    let velocity = rig.wavy_vector(0);
    let scalar = rig.wavy(6, Kind::Scalar);
    rig.try_fields(&velocity, &scalar)?;
    rig.try_forces(&scalar)?;
    rig.try_transport(&scalar)?;
    rig.try_cuts(smoke)?;
    let correction = rig.record("bend", |kernels| Ok(kernels.midpoint_correction(&velocity, dt)))?;
    rig.try_flow_maps(&velocity, &correction)?;
    let moved = rig.try_advection(&velocity, &correction, &scalar)?;
    rig.try_pressure(&moved)?;
    Ok(rig.outputs)
}

struct Rig<K: Kernels> {
    kernels: K,
    lattice: Lattice,
    /// Of the box, and where they are in a field.
    cells: Vec<IVec3>,
    indices: Vec<u32>,
    dt: f32,
    outputs: Vec<Output>,
}

type Fields<K> = Vec<<K as Kernels>::Field>;

impl<K: Kernels> Rig<K> {
    fn wavy(&mut self, seed: usize, kind: Kind) -> K::Field {
        let waves = vec3(0.31, 0.23, 0.4) + 0.07 * seed as f32;
        let value =
            |at: Vec3| 3.0 * at.dot(waves).sin() + 2.0 * (at.y * waves.x - at.x * waves.y + 0.3).cos();
        let mut values = vec![0.0; self.lattice.length];
        for &cell in &self.cells {
            values[self.lattice.index(cell)] = value(cell.as_vec3());
        }
        let mut field = self.kernels.upload(values);
        self.kernels.fill_ghosts(&mut field, kind);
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
            values.extend(self.kernels.gather(field, &self.indices)?);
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

    fn try_fields(&mut self, velocity: &[K::Field], scalar: &K::Field) -> Result<(), Error> {
        let dt = self.dt;
        let stamp = Stamp { index: self.indices[70], keep: 0.5, add: 90.0 * dt };
        let fire = Fire { ignition: 1.0, ..Fire::default() };
        self.record_change("stamp", |kernels, fields| kernels.stamp(&mut fields[0], &[stamp]))?;
        self.record_change("scale", |kernels, fields| {
            fields[0] = kernels.copy(&fields[1]);
            kernels.scale(&mut fields[0], dt);
        })?;
        self.record_change("mix", |kernels, fields| {
            kernels.scale_add(&mut fields[0], 0.3, scalar, 9.0 * dt)
        })?;
        self.record_change("limit", |kernels, fields| kernels.clamp(&mut fields[0], 9.0 * dt))?;
        self.record_change("burn", |kernels, fields| {
            *fields = vec![kernels.burn(scalar, &fields[0], fire, dt)]
        })?;
        self.record_change("hyperviscosity", |kernels, fields| {
            let mut stress = kernels.weighted_laplacian(scalar, dt, 0.05);
            kernels.fill_ghosts(&mut stress, Kind::Neumann);
            kernels.subtract_laplacian(&mut fields[0], &stress);
        })?;
        self.record_change("diffuse", |kernels, fields| {
            *fields = vec![kernels.diffuse(&fields[0], &velocity[0], scalar, 9.0 * dt, 1.3)]
        })
    }

    fn try_forces(&mut self, scalar: &K::Field) -> Result<(), Error> {
        let dt = self.dt;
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
            kernels.add_buoyancy(fields, scalar, vec3(1.0, 9.0, -2.0) * dt)
        })?;
        self.record_change("confinement", |kernels, fields| kernels.confine_vorticity(fields, 5.0 * dt))?;
        self.record_change("throttle", |kernels, fields| {
            let kinetic = kernels.kinetic_energy(fields);
            kernels.apply_inlet_pressure(fields, &kinetic, 0.5 * dt);
            // What it leaves on the low sides shows here, and on the high sides in the convergence.
            fields[0] = kernels.convergence(fields);
        })?;
        self.record_change("forces", |kernels, fields| {
            kernels.apply_force_fields(fields, &force_fields, dt)
        })?;
        self.record_change("gradient", |kernels, fields| kernels.add_gradient(fields, scalar, 9.0 * dt))
    }

    /// Notes the numbers that `find` returns.
    fn record_numbers(
        &mut self,
        name: &'static str,
        find: impl FnOnce(&mut K) -> Result<Vec<f32>, Error>,
    ) -> Result<(), Error> {
        let began = Instant::now();
        let values = find(&mut self.kernels)?;
        self.outputs.push(Output { name, values, time: began.elapsed() });
        Ok(())
    }

    fn try_transport(&mut self, scalar: &K::Field) -> Result<(), Error> {
        let mut courants = self.wavy_vector(1);
        courants.iter_mut().for_each(|field| self.kernels.scale(field, 0.25 * self.dt));
        let outflow = self.record("outflow", |kernels| Ok(vec![kernels.outflow(&courants)]))?;
        let ones = self.kernels.filled(1.0);
        let zeros = self.kernels.zeros();
        let volume =
            self.record("swept volume", |kernels| Ok(vec![kernels.swept_volume(&ones, &courants[0], 0)]))?;
        let last = courants.len() - 1;
        let sweeps = [
            Sweep { axis: 0, courant: &courants[0], volume: &ones, yields: &ones },
            Sweep { axis: last, courant: &courants[last], volume: &volume[0], yields: &zeros },
        ];
        self.record("transport", |kernels| {
            let mut field = kernels.copy(scalar);
            kernels.transport(&mut field, &sweeps, 2)?;
            Ok(vec![field])
        })?;
        self.record_numbers("sums and extents", |kernels| {
            let mut field = kernels.copy(scalar);
            let escaped = kernels.transport(&mut field, &sweeps, 2)?;
            let sums = kernels.sums(&outflow[0])?;
            let corners = kernels.cells_over(&outflow[0], 0.7 * sums.peak, 2)?.unwrap_or_default();
            let numbers = [escaped as f32, (sums.total / sums.magnitude) as f32, 100.0 * sums.peak];
            Ok(corners.iter().flat_map(|corner| corner.as_vec3().to_array()).chain(numbers).collect())
        })?;
        let values: Vec<f32> = (0..self.lattice.length).map(|index| self.dt * index as f32).collect();
        self.record_numbers("hash", |kernels| {
            let field = kernels.upload(values);
            Ok(kernels.digest(&field)?.iter().flat_map(|word| word.to_le_bytes()).map(f32::from).collect())
        })
    }

    fn try_cuts(&mut self, smoke: &Smoke) -> Result<(), Error> {
        let radius = (4.0 + self.dt) * smoke.cell;
        let solid = Shape::primitive(Primitive::Sphere { radius }).solid(smoke.cell, &GO)?;
        let cutter = |share: f32| Cutter {
            solid: solid.at(Pose::at(smoke.tank.min + share * smoke.tank.size())),
            first: IVec3::X,
            size: smoke.cells() - IVec3::X,
        };
        let cutters = [0.3, 0.55].map(cutter);
        self.record_numbers("cut faces", |kernels| {
            Ok(kernels.open_fractions(&cutters)?.concat().into_flattened())
        })
    }

    fn try_flow_maps(&mut self, velocity: &[K::Field], correction: &[K::Field]) -> Result<(), Error> {
        let dt = self.dt;
        let marched = |kernels: &mut K, dt: f32, order: Order| {
            let mut map = kernels.identity_map();
            for _ in 0..3 {
                kernels.march(&mut map, velocity, dt, order);
            }
            map
        };
        let mut backward = Vec::new();
        self.record_change("backward flow map", |kernels, fields| {
            backward = marched(kernels, -dt, Order::Fourth);
            *fields = kernels.pull_back(&backward, fields, Kind::Velocity);
        })?;
        self.record_change("forward flow map", |kernels, fields| {
            let forward = marched(kernels, dt, Order::Second);
            *fields = kernels.pull_back(&forward, fields, Kind::Increment);
        })?;
        self.record_change("flow map correction", |kernels, fields| {
            kernels.subtract_error(fields, correction)
        })?;
        let [start, transported, field] = [6, 7, 6].map(|seed| self.wavy(seed, Kind::Scalar));
        self.record("smoke on a flow map", |kernels| {
            let change = kernels.unblur(
                &backward[0],
                MappedScalar { start: &start, transported: &transported, field: &field },
            );
            Ok(vec![kernels.positive_part(&change), change])
        })?;
        self.record_change("flow map at open sides", |kernels, fields| {
            kernels.blend_fallback(fields, &backward, correction)
        })
    }

    /// Returns a vector field that has been advected.
    fn try_advection(
        &mut self,
        velocity: &[K::Field],
        correction: &[K::Field],
        scalar: &K::Field,
    ) -> Result<Fields<K>, Error> {
        let dt = self.dt;
        let carried = self.wavy_vector(3);
        let paths = Characteristics { velocity, correction };
        for (name, advection) in [
            ("semi-Lagrangian advection", Advection::SemiLagrangian),
            ("MacCormack advection", Advection::MacCormack),
        ] {
            let fields = [(scalar, Kind::Scalar), (&carried[1], Kind::Velocity(1))];
            self.record(name, |kernels| {
                Ok(fields.map(|(field, kind)| kernels.advect(field, kind, &paths, dt, advection)).into())
            })?;
        }
        let began = Instant::now();
        let mut points = [[3.2, 15.1], [8.5, 2.2], [0.5; 2]].map(|along| self.kernels.upload(along.into()));
        self.kernels.advect_points(&mut points, velocity, 9.0 * dt);
        let values: Result<Vec<_>, _> =
            points.iter().map(|along| self.kernels.gather(along, &[0, 1])).collect();
        self.outputs.push(Output { name: "tracers", values: values?.concat(), time: began.elapsed() });
        let advect = |(axis, field)| {
            self.kernels.advect(field, Kind::Velocity(axis), &paths, dt, Advection::SemiLagrangian)
        };
        Ok(carried.iter().enumerate().map(advect).collect())
    }

    fn try_pressure(&mut self, velocity: &[K::Field]) -> Result<(), Error> {
        self.record("kinetic energy", |kernels| Ok(vec![kernels.kinetic_energy(velocity)]))?;
        let began = Instant::now();
        let norms = self.kernels.norms(velocity)?;
        let values = vec![norms.top_speed, (norms.sum_of_squares / self.indices.len() as f64) as f32];
        self.outputs.push(Output { name: "top speed", values, time: began.elapsed() });
        let mut rhs = self.record("divergence", |kernels| Ok(vec![kernels.convergence(velocity)]))?;
        let lattice = self.lattice;
        let cut = |x| CutFace {
            cell: ivec3(x, 7, lattice.cells.z / 2),
            axis: 1,
            open: 0.05 * x as f32,
            body: 0,
            lever: Vec3::ZERO,
        };
        self.kernels.set_cut_faces(&(0..12).map(cut).collect::<Vec<_>>());
        let multigrid = Pressure::Multigrid { tolerance: 1e-5 };
        self.record_solve("multigrid pressure", &rhs[0], multigrid, norms.sum_of_squares)?;
        self.record_solve("Jacobi pressure", &rhs[0], Pressure::Jacobi { sweeps: 9 }, norms.sum_of_squares)?;
        // A sealed tank must spread a net source evenly. The second solve would show what the first left behind.
        let source = Stamp { index: self.indices[70], keep: 1.0, add: 200.0 * self.dt };
        for _ in 0..2 {
            self.kernels.stamp(&mut rhs[0], &[source]);
            self.record_solve("pressure with a net source", &rhs[0], multigrid, norms.sum_of_squares)?;
        }
        Ok(())
    }

    /// Notes the pressure's gradient, since in a sealed tank only that is determined.
    fn record_solve(
        &mut self,
        name: &'static str,
        rhs: &K::Field,
        method: Pressure,
        reference_energy: f64,
    ) -> Result<(), Error> {
        let lattice = self.lattice;
        let solve = |kernels: &mut K| {
            let bodies = BodyTerms { jacobian: &[], blocks: &[] };
            let system = PressureSystem { rhs, bodies, method, reference_energy };
            let pressure = kernels.solve_pressure(system, &GO)?.potential;
            let mut gradient: Fields<K> = lattice.axes().map(|_| kernels.zeros()).collect();
            kernels.add_gradient(&mut gradient, &pressure, 1.0);
            Ok(gradient)
        };
        self.record(name, solve).map(drop)
    }
}
