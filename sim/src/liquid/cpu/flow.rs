//! From a solved step to the flow that moves the particles: the volume correction and the extrapolation.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;

use glam::{IVec3, Vec3};

use super::{CORRECTION_LIMITS, CpuBackend};
use crate::constants::MIN_THETA;
use crate::cut_cells::Obstacle;
use crate::error::Error;
use crate::grid::{Field, Limits};
use crate::liquid::bodies::BodyTerms;
use crate::liquid::extrapolate::Update;
use crate::liquid::projection::Projection;
use crate::liquid::to_particles::Flow;
use crate::liquid::{Faces, Transfer};
use crate::markers::Occupancy;
use crate::report::{Report, Stage};

/// The tighter limits of the volume correction's solve when it must also take out the divergence that the
/// rigid-fluid method has left.
const RIGID_FLUID_LIMITS: Limits = Limits { tolerance: 0.003, most_iterations: 30 };

/// The grids of the last projection, for comparing another device's with.
#[derive(Clone, Default)]
pub struct FieldCapture {
    pub keys: Vec<IVec3>,
    /// The components of each field, cell by cell.
    pub fields: BTreeMap<&'static str, Vec<Vec<f32>>>,
}

impl CpuBackend {
    pub(super) fn is_impulse(&self) -> bool {
        matches!(self.settings.transfer, Transfer::Impulse { .. })
    }

    /// The flow of a solved step.
    pub(super) fn flow(
        &mut self,
        mut solved: Projection,
        obstacles: &[Obstacle],
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<Flow, Error> {
        let mut poisson = solved.preconditioner.take().expect("a solve comes first").poisson;
        let Occupancy { tiles, boundary, density, .. } = &solved.constraints.occupancy;
        let share = self.settings.volume_correction;
        let mut density_error = solved.constraints.occupancy.density_error(share);
        solved.constraints.pockets.add_shortfalls(share, &mut density_error);
        let masses = self.face_masses.take();
        let update = Update {
            masses: masses.as_ref(),
            faces: &solved.constraints.faces,
            velocity: &solved.velocity,
            intermediate: solved.intermediate(),
            pressure: solved.pressure(),
            step: solved.step,
            is_impulse: self.is_impulse(),
        };
        let domain = self.domain;
        let flow =
            update.flow(&domain, &solved.constraints.occupancy, obstacles, density_error, |excess| {
                let (correction, _) = poisson.solve(tiles, excess, CORRECTION_LIMITS, cancel)?;
                drop(poisson);
                self.capture_field("correction", [&correction]);
                report.lap(Stage::VolumeCorrection);
                Ok(correction)
            })?;
        if let Some(capture) = &mut self.capture {
            capture.keys = tiles.keys().to_vec();
        }
        self.capture_field("velocities", solved.velocity.iter().chain([density]));
        self.capture_field("openings", boundary.open.iter().chain([&boundary.capacity]));
        self.capture_field("surpluses", &boundary.surplus);
        self.capture_field("intermediate", solved.intermediate().unwrap_or(&solved.velocity));
        self.capture_field("pressure", [solved.pressure()]);
        self.capture_field("flow", flow.faces.iter().flatten().chain(&flow.volume_fraction));
        Ok(flow)
    }

    /// The flow of a step that the rigid-fluid method solved, made free of divergence around those bodies as
    /// rigid ones.
    pub(super) fn flow_around_rigid_fluid(
        &self,
        solved: &Projection,
        liquid: &Occupancy,
        obstacles: &[Obstacle],
        cancel: &AtomicBool,
    ) -> Result<Flow, Error> {
        let Occupancy { tiles, boundary, level, .. } = liquid;
        let step = solved.step;
        let faces = Faces::new(tiles, boundary, level, MIN_THETA);
        let mut fresh = tiles.map(|face| [0, 1, 2].map(|axis| solved.solved(axis, face)[0]));
        solved.rigid_fluid.unblend(&mut fresh);
        let mut equation = faces.equation(tiles, level, &fresh, Vec3::ZERO);
        let bodies = BodyTerms::new(tiles, boundary, obstacles, &faces.solid, &equation.touched);
        for (index, obstacle) in obstacles.iter().enumerate() {
            bodies.add_flux(index, obstacle.twist().times(-1.0), &mut equation.rhs);
        }
        let deformation_flux =
            BodyTerms::deformation_flux(tiles, boundary, obstacles, &faces.solid, &equation.touched);
        deformation_flux.into_iter().for_each(|(cell, swept)| equation.rhs[cell] -= swept);
        let density_error = liquid.density_error(self.settings.volume_correction);
        let [excess] = tiles.map(|cell| [density_error[cell] + step.dt * equation.rhs[cell]]);
        let update = Update {
            faces: &faces,
            velocity: &solved.velocity,
            intermediate: Some(&fresh),
            pressure: &Field::zeros(tiles),
            masses: self.face_masses.as_ref(),
            step,
            is_impulse: self.is_impulse(),
        };
        update.flow(&self.domain, liquid, obstacles, excess, |excess| {
            Ok(faces.liquid_alone(tiles, level).solve(tiles, excess, RIGID_FLUID_LIMITS, cancel)?.0)
        })
    }

    fn capture_field<'a>(&mut self, name: &'static str, components: impl IntoIterator<Item = &'a Field>) {
        if let Some(capture) = &mut self.capture {
            capture
                .fields
                .insert(name, components.into_iter().map(|field| field.values().to_vec()).collect());
        }
    }
}
