//! The stages that only a liquid with viscosity or surface tension has.

use flotsam_sim::Error;
use flotsam_sim::device::Stream;
use flotsam_sim::device::constants::CURVATURE_PASSES;
use flotsam_sim::liquid::Liquid;

use super::stages::Stages;
use crate::runtime::{Bindings, Buffer, Work};

/// They stay empty unless they are needed.
pub(crate) struct StressFields {
    forces: Buffer,
    viscosities: Buffer,
    /// The stress and its direction; then its compliance, inverse diagonal, residual and product.
    stresses: [Buffer; 6],
}

impl StressFields {
    pub fn new(work: &Work) -> Result<Self, Error> {
        let array = |stride| work.array("the viscous stresses", stride);
        let stresses = [array(32)?, array(32)?, array(32)?, array(32)?, array(32)?, array(32)?];
        Ok(Self { forces: array(16)?, viscosities: array(4)?, stresses })
    }

    pub fn fit(&mut self, liquid: &Liquid, cells: usize) -> Result<(), Error> {
        self.forces.fit(cells * usize::from(liquid.is_viscous() || liquid.surface_tension > 0.0))?;
        let cells = cells * usize::from(liquid.is_viscous());
        self.stresses.iter_mut().chain([&mut self.viscosities]).try_for_each(|buffer| buffer.fit(cells))
    }

    pub fn unknowns(&self) -> [Buffer; 2] {
        [0, 1].map(|at| self.stresses[at].clone())
    }

    pub fn bindings(&self) -> Bindings {
        let [stress, direction, compliances, inverse_diagonals, residual, product] = &self.stresses;
        bind![
            forces: self.forces, normals: self.forces, viscosities: self.viscosities, stress: stress,
            stress_direction: direction, compliances: compliances, inverse_diagonals: inverse_diagonals,
            stress_residual: residual, stress_product: product,
        ]
    }
}

impl Stages {
    /// The equation has yet to be written, so its buffers lend their room.
    pub fn pull_surface(&mut self) {
        let mut source = self.fields.fullness.clone();
        let [mut result, mut spare] = self.lent();
        for _ in 0..CURVATURE_PASSES {
            self.on_cells(&["tension.blur"], &bind![source: source, result: result]);
            source = result.clone();
            std::mem::swap(&mut result, &mut spare);
        }
        self.on_cells(
            &["tension.find_normals", "tension.find_curvature"],
            &bind![source: source, result: result],
        );
        self.on_cells(&["tension.pull"], &bind![source: result]);
    }

    /// The shapes of `streams` follow the `bodies` in the list of obstacles.
    pub fn prepare_stress(&mut self, streams: &[Stream], bodies: usize) {
        self.on_cells(&["grip.by_walls"], &Vec::new());
        for (index, stream) in streams.iter().enumerate() {
            self.on_cells(
                &["grip.by_inflow"],
                &bind![inflow: stream.velocity.extend((bodies + index) as f32).to_array()],
            );
        }
        self.on_cells(&["stress.find_samples"], &Vec::new());
    }
}
