//! The gauge method of Feng et al. The impulse is kept as the velocity and the potential of its gradient part, so
//! blending it toward the velocity only scales that potential.

use glam::{Mat3A, Vec3A};

use super::advection::Wind;
use super::{Archive, Scheme, Shelf};
use crate::error::Error;
use crate::grid::keys_between;
use crate::report::Stage;
use crate::smoke::cpu::spline::Splines;
use crate::smoke::cpu::{Cpu, by_dimensions};
use crate::smoke::flow::{Flow, Role, Step};
use crate::smoke::kernels::{Kernels, Vectors};
use crate::smoke::lattice::{Kind, Lattice};
use crate::smoke::solids::cells_near;

/// In cells from a body: the gauge is zero up to the first, and whole from the second. Inside one it means nothing.
const CLEARANCE: [f32; 2] = [1.5, 5.5];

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
        let on_face = |vector: &[Vec<f32>], at: usize| {
            let mut value = Vec3A::ZERO;
            for (other, own) in vector.iter().enumerate() {
                let around =
                    || own[at] + own[at + strides[other]] + own[at - back] + own[at - back + strides[other]];
                value[other] = if other == axis { own[at] } else { 0.25 * around() };
            }
            value
        };
        lattice.each(&mut field, |at, cell, own| {
            let face = Vec3A::from(cell.as_vec3() + Kind::Velocity(axis).offset());
            let gradient: Mat3A =
                splines.with_gradient(velocity, face - 0.5 * dt * on_face(velocity, at)).1 * -dt;
            let along = Vec3A::AXES[axis];
            let column = along + gradient * (along + gradient * (along + gradient * along / 3.0) / 2.0);
            *own = column.dot(on_face(impulse, at));
        });
        lattice.close(&mut field, Kind::Velocity(axis));
        field
    };
    lattice.axes().map(stretched).collect()
}

impl Scheme<Cpu> for Impulse {
    fn advance(&mut self, flow: &mut Flow<Cpu>, step: &mut Step) -> Result<(), Error> {
        let dt = step.dt;
        let lattice = flow.lattice;
        let domain = flow.smoke.domain();
        let old = std::mem::take(&mut flow.velocity);
        self.gauge.resize(lattice.length, 0.0);
        flow.kernels.scale(&mut self.gauge, self.blend);
        for solid in flow.solids.placed() {
            for cell in keys_between(cells_near(&domain, solid.bounds, CLEARANCE[1])) {
                let distance = solid.distance(domain.world(cell.as_vec3() + 0.5)) / domain.cell();
                let share = ((distance - CLEARANCE[0]) / (CLEARANCE[1] - CLEARANCE[0])).clamp(0.0, 1.0);
                self.gauge[lattice.index(cell)] *= share * share * (3.0 - 2.0 * share);
            }
        }
        let bend = flow.kernels.bend(&old, dt);
        flow.carry([&old, &bend], true, step)?;
        let wind = Wind::of(flow, &old)?;
        let kernels = &mut flow.kernels;
        kernels.close(&mut self.gauge, Kind::Even);
        let mut impulse = old.clone();
        kernels.slope(&mut impulse, &self.gauge, 1.0);
        let eddies = wind.as_ref().map(|wind| wind.without(kernels, &old)).unwrap_or(old);
        let bend = if wind.is_some() { kernels.bend(&eddies, dt) } else { bend };
        let mut advected = kernels.advect_all(&impulse, [&eddies, &bend], dt, false);
        wind.iter().for_each(|wind| kernels.mix_all(&mut advected, 1.0, &wind.0, -1.0));
        let mut velocity = by_dimensions!(&lattice, stretch(&advected, &eddies, dt));

        // Taking away the part of the gauge that is known changes no velocity, and leaves the solve a true pressure.
        self.gauge = kernels.advect((&self.gauge, Kind::Even), [&eddies, &bend], dt, false);
        let kinetic = kernels.kinetic(&eddies);
        kernels.mix(&mut self.gauge, 1.0, &kinetic, -dt);
        kernels.slope(&mut velocity, &self.gauge, -1.0);
        if let Some(Wind(wind)) = &wind {
            let straight = kernels.zeros_like(wind);
            kernels.mix_all(&mut velocity, 1.0, wind, 1.0);
            kernels.close_all(&mut velocity, Kind::Velocity);
            velocity = kernels.advect_all(&velocity, [wind, &straight], dt, true);
            self.gauge = kernels.advect((&self.gauge, Kind::Even), [wind, &straight], dt, true);
        }
        kernels.lap(Stage::Advection, step.report);
        flow.settle(&mut velocity, (dt, Role::Leading), step)?;
        flow.kernels.mix(&mut self.gauge, 1.0, &flow.pressure, dt);
        // A constant has no gradient, but fading it out near a body would give it one.
        let mean = lattice.inside(&self.gauge).flatten().map(|&own| f64::from(own)).sum::<f64>()
            / flow.smoke.cell_count();
        self.gauge.iter_mut().for_each(|own| *own -= mean as f32);
        flow.velocity = velocity;
        Ok(())
    }

    fn forget(&mut self) {
        self.gauge.clear();
    }

    fn save(&self, _: &mut Cpu, archive: &mut Archive) -> Result<(), Error> {
        archive.array(&self.gauge);
        Ok(())
    }

    fn restore(&mut self, _: &mut Cpu, shelf: &mut Shelf) -> Result<(), Error> {
        self.gauge = shelf.any()?;
        Ok(())
    }
}
