//! The stages that only a liquid with viscosity or surface tension has.

use flotsam_sim::Error;
use flotsam_sim::device::constants::CURVATURE_PASSES;
use flotsam_sim::liquid::Liquid;

use super::stages::Stages;
use crate::runtime::{Bindings, Buffer, Work};

/// The buffers stay empty unless the liquid needs them.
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
        if liquid.is_viscous() || liquid.surface_tension > 0.0 {
            self.forces.fit(cells)?;
        }
        if !liquid.is_viscous() {
            return Ok(());
        }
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
    pub fn apply_surface_tension(&mut self) {
        let mut source = self.fields.volume_fraction.clone();
        let [mut result, mut spare] = self.scratch();
        for _ in 0..CURVATURE_PASSES {
            self.on_cells(&["tension.blur"], &bind![source: source, result: result]);
            source = result.clone();
            std::mem::swap(&mut result, &mut spare);
        }
        self.on_cells(
            &["tension.find_normals", "tension.find_curvature"],
            &bind![source: source, result: result],
        );
        self.on_cells(&["tension.apply"], &bind![source: result]);
    }

    pub fn prepare_stress(&mut self) {
        self.on_cells(&["viscosity.add_wall_drag", "stress.find_samples"], &Vec::new());
    }
}
