//! Moves smoke, heat and fuel by the volumes that cross the faces. What one cell loses its neighbour gains, and nothing
//! crosses a closed face.
//!
//! The axes are swept in turn. One sweep alone squeezes the gas, so each cell's volume is carried too (Easter 1993).

use serde::{Deserialize, Serialize};

use super::flow::{Flow, Step};
use super::kernels::{Kernels, Stamp, Sums, Sweep, Vector, VectorKernels};
use super::lattice::Kind;
use super::scalars::Scalar;
use super::solids::Solids;
use super::sources::Emission;
use crate::emit::Ledger;
use crate::error::Error;

/// The most of its volume that a cell gives up in one round of sweeps.
const MOST_OUTFLOW: f32 = 0.95;
/// The most rounds in a step. The longest step that a user can ask for needs fewer.
const MOST_ROUNDS: f32 = 256.0;
/// Beside solids that move, a step's total is put right by at most this factor, either way. Later steps do the rest.
const MOST_CORRECTION: f64 = 1.25;
/// A field counts as having one sign if its sum is this share of the sum of its magnitudes.
const ONE_SIGN: f64 = 0.99;

/// The amount of one scalar, in cells.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Account {
    /// As it was last measured.
    pub held: f64,
    /// What moving solids have taken or added, and the correction has yet to undo.
    owed: f64,
    pub ledger: Ledger,
}

impl Account {
    /// Measures the `field` again, and returns what it has gained.
    pub fn recount<K: Kernels>(&mut self, kernels: &mut K, field: &K::Field) -> Result<f64, Error> {
        let before = std::mem::replace(&mut self.held, kernels.sums(field)?.total);
        Ok(self.held - before)
    }
}

/// What a field is multiplied by on its way to having the `total`, and how much it then lacks.
fn correction(sums: Sums, total: f64) -> (f64, f64) {
    if sums.total.abs() <= ONE_SIGN * sums.magnitude {
        return (1.0, 0.0);
    }
    let wanted = total / sums.total;
    let factor = wanted.clamp(MOST_CORRECTION.recip(), MOST_CORRECTION);
    (factor, if wanted != factor { total - factor * sums.total } else { 0.0 })
}

/// For each metered emitter, what it adds of a `scalar` in one of a step's `rounds`.
fn doses(step: &Step, solids: &Solids, scalar: Scalar, rounds: u32) -> Vec<Vec<Stamp>> {
    let of_emitter = |emission: &Emission| {
        let share = scalar.value_in(emission.material?) * step.dt / rounds as f32;
        let in_gas = emission.volumes.iter().filter(|stamp| !solids.is_solid(stamp.index));
        Some(in_gas.map(|stamp| Stamp { add: share * stamp.add, ..*stamp }).collect())
    };
    step.emissions.iter().filter(|emission| emission.is_metered).filter_map(of_emitter).collect()
}

/// A dose fills the room that its round has left, so it is never stronger than its emitter's gas.
fn transport_with_doses<K: Kernels>(
    kernels: &mut K,
    field: &mut K::Field,
    sweeps: &[Sweep<K::Field>],
    rounds: u32,
    doses: &[Vec<Stamp>],
) -> Result<f64, Error> {
    let mut escaped = 0.0;
    for _ in 0..rounds {
        escaped += kernels.transport(field, sweeps, 1)?;
        doses.iter().for_each(|stamps| kernels.stamp(field, stamps));
    }
    kernels.fill_ghosts(field, Kind::Scalar);
    Ok(escaped)
}

impl<K: Kernels> Flow<K> {
    /// The volume that crosses each face in a round, and the rounds in `dt`.
    fn courants(&mut self, velocity: &[K::Field], dt: f32) -> Result<(Vector<K>, u32), Error> {
        let Self { kernels, solids, lattice, .. } = self;
        let mut flows = kernels.copy_all(velocity);
        for (axis, field) in flows.iter_mut().enumerate().filter(|_| !solids.cuts.is_empty()) {
            let cuts = solids.cuts.iter().filter(|cut| cut.axis == axis);
            let stamps: Vec<Stamp> = cuts
                .map(|cut| Stamp { index: lattice.index(cut.cell) as u32, keep: cut.open, add: 0.0 })
                .collect();
            kernels.stamp(field, &stamps);
            kernels.fill_ghosts(field, Kind::Projected(axis));
        }
        let outflow = kernels.outflow(&flows);
        let longest = MOST_OUTFLOW / kernels.sums(&outflow)?.peak;
        let rounds = (dt / longest).ceil().clamp(1.0, MOST_ROUNDS);
        flows.iter_mut().for_each(|field| kernels.scale(field, longest.min(dt / rounds)));
        Ok((flows, rounds as u32))
    }

    /// Carries the scalars through a step by a `velocity` that has been projected in it.
    ///
    /// A cell keeps its concentration where its faces do not tell all of its volume: in an inflow that adds gas, and
    /// beside solids that move. The second is conservative only on average, so the total is then put right.
    pub fn transport(&mut self, velocity: &[K::Field], step: &Step) -> Result<(), Error> {
        let (courants, rounds) = self.courants(velocity, step.dt)?;
        let Self {
            kernels, solids, lattice, scalars, accounts, origins, do_solids_move, heat_per_smoke, ..
        } = self;
        // The error of one order of the axes undoes that of the other.
        self.sweeps_backward ^= true;
        let mut axes: Vec<usize> = lattice.axes().collect();
        if self.sweeps_backward {
            axes.reverse();
        }
        let mut volumes = vec![kernels.filled(1.0)];
        for (earlier, &axis) in axes[..axes.len() - 1].iter().enumerate() {
            volumes.push(kernels.swept_volume(&volumes[earlier], &courants[axis], axis));
        }
        let sources = || {
            step.emissions
                .iter()
                .filter(|emission| !emission.is_metered)
                .flat_map(|emission| &emission.volumes)
        };
        let source_cells: Vec<u32> = sources().map(|stamp| stamp.index).collect();
        let mut yielding =
            [&source_cells[..], if *do_solids_move { &solids.cut_cells } else { &[] }].concat();
        yielding.sort_unstable();
        yielding.dedup();
        let mut last_yields = kernels.zeros();
        kernels.stamp(
            &mut last_yields,
            &yielding.iter().map(|&index| Stamp { index, keep: 0.0, add: 1.0 }).collect::<Vec<_>>(),
        );
        let sweep = |(number, &axis): (usize, &usize)| Sweep {
            axis,
            courant: &courants[axis],
            volume: &volumes[number],
            yields: if number + 1 == axes.len() { &last_yields } else { &volumes[0] },
        };
        let sweeps: Vec<_> = axes.iter().enumerate().map(sweep).collect();

        for origin in origins {
            kernels.transport(&mut origin.transported, &sweeps, rounds)?;
        }
        let mut smoke_escaped = 0.0;
        for (number, Account { held, owed, ledger }) in accounts.iter_mut().enumerate() {
            let (earlier, [(scalar, field), ..]) = scalars.split_at_mut(number) else { break };
            let doses = doses(step, solids, *scalar, rounds);
            let escaped = match (*scalar, *heat_per_smoke) {
                (Scalar::Heat, Some(ratio)) => {
                    kernels.scale_add(field, 0.0, &earlier[0].1, ratio);
                    f64::from(ratio) * smoke_escaped
                }
                _ if doses.is_empty() => kernels.transport(field, &sweeps, rounds)?,
                _ => transport_with_doses(kernels, field, &sweeps, rounds, &doses)?,
            };
            smoke_escaped = escaped;
            let dosed =
                f64::from(rounds) * doses.iter().flatten().map(|dose| f64::from(dose.add)).sum::<f64>();
            let kept = *held + dosed - escaped;
            ledger.emitted += dosed;
            let sums = kernels.sums(field)?;
            ledger.escaped += escaped;
            *held = sums.total;
            if *do_solids_move || *owed != 0.0 {
                let values = kernels.gather(field, &source_cells)?;
                let blown: f64 =
                    sources().zip(values).map(|(stamp, value)| f64::from(step.dt * stamp.add * value)).sum();
                let (factor, lack) = correction(sums, kept + blown + *owed);
                *owed = lack;
                kernels.scale(field, factor as f32);
                ledger.emitted += blown;
                *held *= factor;
            } else if !source_cells.is_empty() {
                ledger.emitted += sums.total - kept;
            }
        }
        Ok(())
    }
}
