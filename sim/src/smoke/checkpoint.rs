//! A gas's lasting state, which is the same on every device.

use glam::{IVec3, Vec3};
use serde::{Deserialize, Serialize};

use super::Smoke;
use super::active::Block;
use super::far_field::FarField;
use super::flow::Flow;
use super::footprint::Footprint;
use super::kernels::Kernels;
use super::mapped_scalars::ScalarOrigin;
use super::pockets::Pockets;
use super::schemes::{Archive, ArchiveReader};
use super::solver::GasSolver;
use super::transport::Account;
use crate::error::Error;
use crate::rigid::Wrench;
use crate::solver::{PendingState, restored, saved};

#[derive(Clone, Serialize, Deserialize)]
struct State {
    age: f64,
    forces: Vec<Wrench>,
    block: Block,
    window_offset: IVec3,
    far_velocity: Vec3,
    far_potentials: Vec<f32>,
    footprint: Footprint,
    pockets: Pockets,
    accounts: Vec<Account>,
    sweeps_backward: bool,
    has_origins: bool,
    heat_per_smoke: Option<f32>,
    arrays: Archive,
}

impl<K: Kernels> GasSolver<K> {
    pub fn checkpoint(&mut self) -> Result<PendingState, Error> {
        let Flow { kernels, velocity, pressure, scalars, expansion_source, tracers, origins, .. } =
            &mut self.flow;
        let mut arrays = Archive::default();
        let scalars = scalars.iter().map(|(_, field)| field);
        arrays.fields(
            kernels,
            velocity.iter().chain([&*pressure]).chain(scalars).chain(&*expansion_source).chain(&*tracers),
        )?;
        arrays.fields(kernels, origins.iter().flat_map(|origin| [&origin.start, &origin.transported]))?;
        self.scheme.save(kernels, &mut arrays)?;
        Ok(saved(State {
            age: self.age,
            forces: self.forces.clone(),
            block: self.block,
            window_offset: self.window.offset,
            far_velocity: self.flow.far_velocity,
            far_potentials: self.flow.far_field.potentials.clone(),
            footprint: self.flow.footprint.clone(),
            pockets: self.flow.pockets.clone(),
            accounts: self.flow.accounts.clone(),
            sweeps_backward: self.flow.sweeps_backward,
            heat_per_smoke: self.flow.heat_per_smoke,
            has_origins: !self.flow.origins.is_empty(),
            arrays,
        }))
    }

    pub fn resume(&mut self, saved: &[u8]) -> Result<(), Error> {
        let state: State = restored(saved)?;
        let Block { first, end } = state.block;
        let fits = first.min_element() >= 0 && first.cmplt(end).all() && end.cmple(self.whole.cells()).all();
        if !fits
            || state.forces.len() != self.forces.len()
            || state.accounts.len() != self.flow.accounts.len()
        {
            return Err(Error::ForeignCheckpoint);
        }
        self.window.offset = state.window_offset;
        let smoke = match self.whole.carried {
            Some(_) => Smoke { tank: self.window.bounds(self.whole.cell), ..self.whole.clone() },
            None => self.whole.part(state.block),
        };
        if std::mem::replace(&mut self.block, state.block) != state.block {
            self.flow.kernels = self.flow.kernels.for_grid(&smoke)?;
            self.flow.solids.cuts.clear();
            self.scheme.regrid(&smoke);
        }
        self.sources.move_grid(&smoke);
        self.flow.set_grid(smoke);

        let flow = &mut self.flow;
        let mut reader = ArchiveReader::new(state.arrays, flow.lattice);
        let scalars = flow.scalars.iter_mut().map(|(_, field)| field);
        for field in flow
            .velocity
            .iter_mut()
            .chain([&mut flow.pressure])
            .chain(scalars)
            .chain(&mut flow.expansion_source)
        {
            *field = flow.kernels.upload(reader.array(flow.lattice.length)?);
        }
        for field in &mut flow.tracers {
            *field = flow.kernels.upload(reader.array(flow.smoke.tracers as usize)?);
        }
        for _ in flow.scalars.iter().filter(|_| state.has_origins) {
            let start = flow.kernels.upload(reader.array(flow.lattice.length)?);
            let transported = flow.kernels.upload(reader.array(flow.lattice.length)?);
            flow.origins.push(ScalarOrigin { start, transported });
        }
        self.scheme.restore(&mut flow.kernels, &mut reader)?;
        flow.far_field = FarField::new(&flow.lattice, state.block, self.whole.cells());
        if !reader.is_empty() || state.far_potentials.len() != flow.far_field.potentials.len() {
            return Err(Error::ForeignCheckpoint);
        }
        flow.norms = flow.kernels.norms(&flow.velocity)?;
        flow.far_velocity = state.far_velocity;
        flow.far_field.potentials = state.far_potentials;
        flow.footprint = state.footprint;
        flow.pockets = state.pockets;
        flow.heat_per_smoke =
            state.heat_per_smoke.filter(|&ratio| flow.smoke.heat_per_smoke() == Some(ratio));
        flow.accounts = state.accounts;
        flow.sweeps_backward = state.sweeps_backward;
        self.age = state.age;
        self.forces = state.forces;
        self.update_digest()
    }
}
