//! Advect, then project: the semi-Lagrangian scheme and MacCormack's.

use super::Scheme;
use crate::error::Error;
use crate::report::Stage;
use crate::smoke::flow::{Flow, Projection, Step};
use crate::smoke::kernels::{Advection, Characteristics, Kernels, Vector, VectorKernels};

/// The mean velocity along periodic axes. Eddies are advected as if it were not there, and then shifted by
/// it: these schemes' errors depend on the speed, and would otherwise make them lag.
pub(super) struct MeanFlow<K: Kernels>(pub Vector<K>);

impl<K: Kernels> MeanFlow<K> {
    /// There is none with a body or an open side, which would not move with it.
    pub fn of(flow: &mut Flow<K>, velocity: &[K::Field]) -> Result<Option<Self>, Error> {
        let lattice = flow.lattice;
        let kernels = &mut flow.kernels;
        if lattice.periods() == glam::Vec3::ZERO || !flow.solids.is_empty() || flow.smoke.has_open_side() {
            return Ok(None);
        }
        let sum = |values: &[f32]| {
            lattice.interior_rows(values).map(|row| f64::from(row.iter().sum::<f32>())).sum::<f64>()
        };
        let component = |(axis, field): (usize, &K::Field)| {
            let mean = if lattice.is_periodic(axis) {
                kernels.read(field, sum)? / flow.smoke.cell_count()
            } else {
                0.0
            };
            Ok(kernels.upload(vec![mean as f32; lattice.length]))
        };
        Ok(Some(Self(velocity.iter().enumerate().map(component).collect::<Result<_, Error>>()?)))
    }

    /// The velocity less the mean flow.
    pub fn fluctuation(&self, kernels: &mut K, velocity: &[K::Field]) -> Vector<K> {
        let mut eddies = kernels.copy_all(velocity);
        kernels.scale_add_all(&mut eddies, 1.0, &self.0, -1.0);
        eddies
    }
}

pub(super) struct AdvectProject(pub Advection);

impl<K: Kernels> Scheme<K> for AdvectProject {
    fn advance(&mut self, flow: &mut Flow<K>, step: &mut Step) -> Result<(), Error> {
        let Self(advection) = *self;
        let old = std::mem::take(&mut flow.velocity);
        let dt = step.dt;
        let mean_flow = MeanFlow::of(flow, &old)?;
        let eddies = mean_flow.as_ref().map(|mean_flow| mean_flow.fluctuation(&mut flow.kernels, &old));
        let advecting = eddies.as_ref().unwrap_or(&old);
        let correction = flow.kernels.midpoint_correction(advecting, dt);
        let paths = Characteristics { velocity: advecting, correction: &correction };
        let mut velocity = flow.kernels.advect_all(&old, &paths, dt, advection);
        if let Some(MeanFlow(mean_flow)) = &mean_flow {
            velocity = flow.kernels.advect_maccormack(&velocity, mean_flow, dt);
        }
        if advection == Advection::MacCormack {
            flow.damp_grid_noise(&mut velocity, dt);
        }
        flow.kernels.lap(Stage::Advection, step.report);
        drop((old, correction, eddies, mean_flow));
        flow.force_and_project(&mut velocity, dt, Projection::Main, step)?;
        flow.step_scalars(&velocity, step)?;
        flow.velocity = velocity;
        Ok(())
    }
}
