//! Keeps the gas in its place in the world as its grid moves or grows.

use glam::IVec3;

use super::Smoke;
use super::flow::Flow;
use super::kernels::Kernels;
use super::lattice::{Kind, Lattice};
use crate::error::Error;

impl<K: Kernels> Flow<K> {
    /// Takes the grid of `smoke`, with the fields as they are. Its first cell is `shift` cells on from the present one.
    /// A grid of another shape needs other `kernels`. New cells hold the far air, and what is left behind has escaped.
    pub fn move_to(&mut self, smoke: Smoke, shift: IVec3, kernels: Option<K>) -> Result<(), Error> {
        let old = self.lattice;
        let new = Lattice::of(&smoke);
        let mut old_kernels = kernels.map(|kernels| std::mem::replace(&mut self.kernels, kernels));
        let Self { kernels, velocity, far_velocity, pressure, scalars, expansion_source, tracers, .. } = self;
        let velocity = velocity.iter_mut().enumerate().map(|(axis, field)| (field, Kind::Velocity(axis)));
        let carried = scalars
            .iter_mut()
            .map(|(_, field)| field)
            .chain(expansion_source)
            .map(|field| (field, Kind::Scalar));
        for (field, kind) in velocity.chain([(pressure, Kind::Pressure)]).chain(carried) {
            let end = old.cells + kind.axis().map_or(IVec3::ZERO, |axis| IVec3::AXES[axis]);
            let beyond = kind.axis().map_or(0.0, |axis| far_velocity[axis]);
            let mut values = vec![0.0; new.length];
            old_kernels.as_mut().unwrap_or(kernels).read(field, |old_values| {
                new.for_each_cell(&mut values, |_, cell, value| {
                    let source = cell.saturating_add(shift);
                    let was_in_grid = source.min_element() >= 0 && source.cmplt(end).all();
                    *value = if was_in_grid { old_values[old.index(source)] } else { beyond };
                });
            })?;
            *field = kernels.upload(values);
            kernels.fill_ghosts(field, kind);
        }
        for (axis, field) in tracers.iter_mut().enumerate() {
            let moved = old_kernels.as_mut().unwrap_or(kernels).read(field, |coordinates| {
                coordinates.iter().map(|coordinate| coordinate - shift[axis] as f32).collect()
            })?;
            *field = kernels.upload(moved);
        }
        for ((_, field), account) in self.scalars.iter().zip(&mut self.accounts) {
            account.ledger.escaped -= account.recount(&mut self.kernels, field)?;
        }
        self.footprint.shift(shift);
        self.pockets.shift(shift);
        self.norms = self.kernels.norms(&self.velocity)?;
        self.set_grid(smoke);
        Ok(())
    }

    /// It leaves the fields alone.
    pub fn set_grid(&mut self, smoke: Smoke) {
        self.origins.clear();
        self.lattice = Lattice::of(&smoke);
        self.solids.move_grid(&smoke);
        self.smoke = smoke;
    }
}
