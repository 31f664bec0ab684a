//! The pockets' terms in the CPU's pressure solve.
//!
//! A pocket's cells are unknowns that are [tied](crate::grid::Poisson) to one pressure `P`. The sum of their rows is
//!
//! `Σ_f (w_f / θ_f) (P − p_f) + Σ J V = −Σ_f w_f u*_f`,
//!
//! over the faces `f` to wet cells, whose pressures are `p_f`: the pocket's volume does not change. The symbols are those
//! of [`crate::liquid::pressure`], and `J V` is the bodies' flux. So the air bears on bodies as the liquid does.

use super::AirPlan;
use crate::constants::POCKET_CONDUCTANCE;
use crate::grid::Field;
use crate::liquid::pressure::{Equation, Faces};
use crate::markers::Occupancy;

/// A face between a pocket's cell and a wet one.
struct SurfaceFace {
    axis: usize,
    face: usize,
    air: usize,
    wet: usize,
    /// 1 if the pocket is on its low side, and else −1.
    outward: f32,
}

#[derive(Default)]
pub(crate) struct Pockets {
    pub cells: Vec<Vec<usize>>,
    /// In cells, with one of the pocket's cells.
    shortfalls: Vec<(usize, f32)>,
    surface: Vec<SurfaceFace>,
    /// The axis and the face of each opening between two cells of a pocket.
    links: Vec<(usize, usize)>,
    /// 1 in the pockets.
    is_air: Field,
}

impl Pockets {
    pub fn new(plan: &AirPlan, Occupancy { tiles, boundary, level, .. }: &Occupancy) -> Self {
        if plan.pockets.is_empty() {
            return Self::default();
        }
        let mut pockets = Self { is_air: Field::zeros(tiles), ..Self::default() };
        for pocket in &plan.pockets {
            // The rigid-fluid method counts the cells in its bodies as wet.
            let dry = pocket.cells.iter().map(|&cell| cell as usize).filter(|&cell| level.wet[cell] == 0.0);
            let cells: Vec<usize> = dry.collect();
            cells.iter().for_each(|&cell| pockets.is_air[cell] = 1.0);
            if let Some(&first) = cells.first() {
                pockets.shortfalls.push((first, pocket.shortfall));
                pockets.cells.push(cells);
            }
        }
        for &air in pockets.cells.iter().flatten() {
            for (axis, open) in boundary.open.iter().enumerate() {
                let [below, above] = [false, true].map(|is_above| tiles.step(air, axis, is_above));
                for (face, wet, outward) in [(air, below, -1.0), (above, above, 1.0)] {
                    if open[face] > 0.0 && level.wet[wet] > 0.0 {
                        pockets.surface.push(SurfaceFace { axis, face, air, wet, outward });
                    }
                }
                if open[air] > 0.0 && pockets.is_air[below] > 0.0 {
                    pockets.links.push((axis, air));
                }
            }
        }
        pockets
    }

    pub fn holds(&self, cell: usize) -> bool {
        !self.cells.is_empty() && self.is_air[cell] > 0.0
    }

    /// Completes the equation that makes `velocity`, by axis and face, free of divergence.
    pub fn add_rows(
        &self,
        Occupancy { tiles, level, .. }: &Occupancy,
        faces: &Faces,
        velocity: impl Fn(usize, usize) -> f32,
        equation: &mut Equation,
    ) {
        let faces_of = |cell: usize| {
            (0..3).flat_map(move |axis| {
                let above = tiles.step(cell, axis, true);
                [(axis, cell, tiles.step(cell, axis, false)), (axis, above, above)]
            })
        };
        for &SurfaceFace { axis, face, air, wet, outward } in &self.surface {
            equation.rhs[air] -= outward * faces.weight[axis][face] * velocity(axis, face);
            let to_outside =
                faces_of(wet).filter(|&(_, _, other)| level.wet[other] + self.is_air[other] == 0.0);
            equation.dirichlet[wet] = to_outside
                .map(|(axis, face, _)| faces.weight[axis][face] * faces.inverse_theta[axis][face])
                .sum();
        }
        for &air in self.cells.iter().flatten() {
            equation.touched[air] = faces_of(air).map(|(axis, face, _)| faces.solid[axis][face].abs()).sum();
        }
    }

    /// The links within a pocket carry nothing, since its pressure is uniform. They shape the preconditioner.
    pub fn add_off_diagonals(&self, faces: &Faces, off_diagonals: &mut [Field; 3]) {
        for &SurfaceFace { axis, face, .. } in &self.surface {
            off_diagonals[axis][face] = faces.weight[axis][face] * faces.inverse_theta[axis][face];
        }
        for &(axis, face) in &self.links {
            off_diagonals[axis][face] = POCKET_CONDUCTANCE * faces.weight[axis][face];
        }
    }

    /// Adds the volume that `velocity` takes out of each of the pockets' cells.
    pub fn add_divergence(&self, faces: &Faces, velocity: &[Field; 3], out: &mut Field) {
        for &SurfaceFace { axis, face, air, outward, .. } in &self.surface {
            out[air] += outward * faces.weight[axis][face] * velocity[axis][face];
        }
    }

    /// Adds the `share` of each pocket's lost volume to the volume correction's right side.
    pub fn add_shortfalls(&self, share: f32, excess: &mut Field) {
        self.shortfalls.iter().for_each(|&(cell, shortfall)| excess[cell] += share * shortfall);
    }
}
