//! Advection-reflection (Zehnder, Narain and Thomaszewski 2018), to second order (Narain, Zehnder and Thomaszewski 2019).
//!
//! A projection at the step's end takes energy away. Here all of the step's pressure acts at its middle, where it mirrors
//! the velocity about the fields with no divergence, and so keeps its size.

use super::Scheme;
use crate::error::Error;
use crate::report::Stage;
use crate::smoke::flow::{Flow, Projection, Step};
use crate::smoke::kernels::{Kernels, Vector, VectorKernels};
use crate::smoke::lattice::Kind;

pub(super) struct Reflected<K: Kernels> {
    /// The projected velocity at the step's middle.
    pub midpoint: Vector<K>,
    /// The velocity that is ready for the forces and the main projection of the whole step.
    pub advected: Vector<K>,
}

impl<K: Kernels> Flow<K> {
    /// Takes the scalars through the step, and the velocity up to its forces.
    pub(super) fn advect_and_reflect(&mut self, step: &mut Step) -> Result<Reflected<K>, Error> {
        let half = 0.5 * step.dt;
        let mut advecting = std::mem::take(&mut self.velocity);
        let mut reflected = self.kernels.advect_maccormack(&advecting, &advecting, half);
        self.kernels.lap(Stage::Advection, step.report);
        let mut midpoint = self.kernels.copy_all(&reflected);
        let mut potential = self.force_and_project(&mut midpoint, half, Projection::Predictor, step)?;
        self.kernels.scale_add(&mut potential, 1.0, &self.pressure, half);
        self.kernels.add_gradient(&mut reflected, &potential, -2.0);
        self.hold_closed_faces(&mut reflected, Kind::Velocity, step);

        // The second half is advected by `2 u½ − u₀`, which stands for the velocity at the end.
        self.kernels.scale_add_all(&mut advecting, -1.0, &midpoint, 2.0);
        let mut advected = self.kernels.advect_maccormack(&reflected, &advecting, half);
        drop((reflected, advecting));
        self.damp_grid_noise(&mut advected, step.dt);
        // A gradient changes no projection. With this one back, that finds the step's whole pressure for the bodies.
        self.kernels.add_gradient(&mut advected, &potential, 2.0);
        self.step_scalars(&midpoint, step)?;
        Ok(Reflected { midpoint, advected })
    }
}

pub(super) struct Reflection;

impl<K: Kernels> Scheme<K> for Reflection {
    fn advance(&mut self, flow: &mut Flow<K>, step: &mut Step) -> Result<(), Error> {
        let mut velocity = flow.advect_and_reflect(step)?.advected;
        flow.force_and_project(&mut velocity, step.dt, Projection::Main, step)?;
        flow.velocity = velocity;
        Ok(())
    }
}
