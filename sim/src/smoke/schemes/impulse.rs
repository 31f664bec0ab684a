//! The gauge method of Feng et al. The impulse is kept as the velocity and the potential of its gradient
//! part, so blending it toward the velocity only scales that potential.
//!
//! The impulse is `m = u + ∇φ`, for the velocity `u` and the gauge `φ`. It obeys `Dm/Dt = −(∇u)ᵀ m`.

use glam::{Mat3A, Vec3A};

use super::advection::MeanFlow;
use super::{Archive, ArchiveReader, Scheme};
use crate::error::Error;
use crate::report::Stage;
use crate::smoke::cpu::spline::Splines;
use crate::smoke::cpu::{Cpu, by_dimensions};
use crate::smoke::flow::{Flow, Projection, Step};
use crate::smoke::kernels::{Advection, Characteristics, Kernels, VectorKernels};
use crate::smoke::lattice::{Kind, Lattice};

pub(super) struct Impulse {
    blend: f32,
    /// Empty for none.
    gauge: Vec<f32>,
}

impl Impulse {
    pub fn new(blend: f32) -> Self {
        Self { blend, gauge: Vec::new() }
    }
}

/// `Tᵀ m`, where `T = exp(−dt ∇u)` to third order, with the gradient of the middle of each face's path.
fn stretch<const D: usize>(
    lattice: &Lattice,
    impulse: &[Vec<f32>],
    velocity: &[Vec<f32>],
    dt: f32,
) -> Vec<Vec<f32>> {
    let splines = Splines::<D>::new(lattice);
    let strides = lattice.strides;
    let stretched = |axis: usize| {
        let mut field = impulse[axis].clone();
        let back = strides[axis];
        let on_face = |vector: &[Vec<f32>], index: usize| {
            let mut value = Vec3A::ZERO;
            for (other, component) in vector.iter().enumerate() {
                let around = || {
                    component[index]
                        + component[index + strides[other]]
                        + component[index - back]
                        + component[index - back + strides[other]]
                };
                value[other] = if other == axis { component[index] } else { 0.25 * around() };
            }
            value
        };
        lattice.for_each_cell(&mut field, |index, cell, value| {
            let face = Vec3A::from(cell.as_vec3() + Kind::Velocity(axis).offset());
            let gradient: Mat3A =
                splines.with_gradient(velocity, face - 0.5 * dt * on_face(velocity, index)).1 * -dt;
            let along = Vec3A::AXES[axis];
            let column = along + gradient * (along + gradient * (along + gradient * along / 3.0) / 2.0);
            *value = column.dot(on_face(impulse, index));
        });
        lattice.fill_ghosts(&mut field, Kind::Velocity(axis));
        field
    };
    lattice.axes().map(stretched).collect()
}

impl Scheme<Cpu> for Impulse {
    fn advance(&mut self, flow: &mut Flow<Cpu>, step: &mut Step) -> Result<(), Error> {
        let dt = step.dt;
        let lattice = flow.lattice;
        let old = std::mem::take(&mut flow.velocity);
        self.gauge.resize(lattice.length, 0.0);
        flow.kernels.scale(&mut self.gauge, self.blend);
        flow.solids.fades().for_each(|stamps| flow.kernels.stamp(&mut self.gauge, &stamps));
        let mean_flow = MeanFlow::of(flow, &old)?;
        let kernels = &mut flow.kernels;
        kernels.fill_ghosts(&mut self.gauge, Kind::Neumann);
        let mut impulse = old.clone();
        kernels.add_gradient(&mut impulse, &self.gauge, 1.0);
        let eddies = mean_flow.as_ref().map(|mean_flow| mean_flow.fluctuation(kernels, &old)).unwrap_or(old);
        let correction = kernels.midpoint_correction(&eddies, dt);
        let paths = Characteristics { velocity: &eddies, correction: &correction };
        let mut advected = kernels.advect_all(&impulse, &paths, dt, Advection::SemiLagrangian);
        if let Some(MeanFlow(mean_flow)) = &mean_flow {
            kernels.scale_add_all(&mut advected, 1.0, mean_flow, -1.0);
        }
        let mut velocity = by_dimensions!(&lattice, stretch(&advected, &eddies, dt));

        // Taking away the part of the gauge that is known changes no velocity, and leaves the solve a true
        // pressure.
        self.gauge = kernels.advect(&self.gauge, Kind::Neumann, &paths, dt, Advection::SemiLagrangian);
        let energy = kernels.kinetic_energy(&eddies);
        kernels.scale_add(&mut self.gauge, 1.0, &energy, -dt);
        kernels.add_gradient(&mut velocity, &self.gauge, -1.0);
        if let Some(MeanFlow(mean_flow)) = &mean_flow {
            let straight =
                Characteristics { velocity: mean_flow, correction: &kernels.zeros_like(mean_flow) };
            kernels.scale_add_all(&mut velocity, 1.0, mean_flow, 1.0);
            kernels.fill_all_ghosts(&mut velocity, Kind::Velocity);
            velocity = kernels.advect_all(&velocity, &straight, dt, Advection::MacCormack);
            self.gauge = kernels.advect(&self.gauge, Kind::Neumann, &straight, dt, Advection::MacCormack);
        }
        kernels.lap(Stage::Advection, step.report);
        flow.force_and_project(&mut velocity, dt, Projection::Main, step)?;
        flow.kernels.scale_add(&mut self.gauge, 1.0, &flow.pressure, dt);
        // A constant has no gradient, but fading it out near a body would give it one.
        let sum: f64 = lattice.interior_rows(&self.gauge).flatten().map(|&value| f64::from(value)).sum();
        let mean = sum / flow.smoke.cell_count();
        self.gauge.iter_mut().for_each(|value| *value -= mean as f32);
        flow.step_scalars(&velocity, step)?;
        flow.velocity = velocity;
        Ok(())
    }

    fn reset(&mut self) {
        self.gauge.clear();
    }

    fn save(&self, _: &mut Cpu, archive: &mut Archive) -> Result<(), Error> {
        archive.array(&self.gauge);
        Ok(())
    }

    fn restore(&mut self, _: &mut Cpu, reader: &mut ArchiveReader) -> Result<(), Error> {
        self.gauge = reader.next_array()?;
        Ok(())
    }
}
