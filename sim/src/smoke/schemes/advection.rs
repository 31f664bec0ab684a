//! Advect, then project: the semi-Lagrangian scheme and MacCormack's.

use super::Scheme;
use crate::error::Error;
use crate::report::Stage;
use crate::smoke::flow::{Flow, Role, Step};
use crate::smoke::kernels::{Kernels, Vector, Vectors};

/// The mean velocity along periodic axes. Eddies are advected as if it were not there, and then shifted by it: these
/// schemes' errors depend on the speed, and would otherwise make them lag.
pub(super) struct Wind<K: Kernels>(pub Vector<K>);

impl<K: Kernels> Wind<K> {
    /// There is none with a body or an open side, which would not move with it.
    pub fn of(flow: &mut Flow<K>, velocity: &[K::Field]) -> Result<Option<Self>, Error> {
        let lattice = flow.lattice;
        let kernels = &mut flow.kernels;
        if lattice.periods() == glam::Vec3::ZERO || !flow.solids.is_empty() || flow.smoke.has_open_side() {
            return Ok(None);
        }
        let sum = |values: &[f32]| {
            lattice.inside(values).map(|row| f64::from(row.iter().sum::<f32>())).sum::<f64>()
        };
        let part = |(axis, field): (usize, &K::Field)| {
            let mean = if lattice.is_periodic(axis) {
                kernels.read(field, sum)? / flow.smoke.cell_count()
            } else {
                0.0
            };
            Ok(kernels.upload(vec![mean as f32; lattice.length]))
        };
        Ok(Some(Self(velocity.iter().enumerate().map(part).collect::<Result<_, Error>>()?)))
    }

    pub fn without(&self, kernels: &mut K, velocity: &[K::Field]) -> Vector<K> {
        let mut eddies = kernels.copies(velocity);
        kernels.mix_all(&mut eddies, 1.0, &self.0, -1.0);
        eddies
    }
}

pub(super) struct Advection {
    pub is_corrected: bool,
}

impl<K: Kernels> Scheme<K> for Advection {
    fn advance(&mut self, flow: &mut Flow<K>, step: &mut Step) -> Result<(), Error> {
        let old = std::mem::take(&mut flow.velocity);
        let dt = step.dt;
        let mut bend = flow.kernels.bend(&old, dt);
        flow.carry([&old, &bend], self.is_corrected, step)?;
        let wind = Wind::of(flow, &old)?;
        let eddies = wind.as_ref().map(|wind| wind.without(&mut flow.kernels, &old));
        eddies.iter().for_each(|eddies| bend = flow.kernels.bend(eddies, dt));
        let mut velocity =
            flow.kernels.advect_all(&old, [eddies.as_ref().unwrap_or(&old), &bend], dt, self.is_corrected);
        wind.iter().for_each(|wind| velocity = flow.kernels.transport(&velocity, &wind.0, dt));
        flow.kernels.lap(Stage::Advection, step.report);
        drop((old, bend, eddies, wind));
        flow.settle(&mut velocity, (dt, Role::Leading), step)?;
        flow.velocity = velocity;
        Ok(())
    }
}
