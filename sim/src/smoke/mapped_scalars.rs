//! Carries smoke, heat and fuel by a flow map, which interpolates once in a cycle where transport does at every step.
//!
//! Transport still runs, since it knows the walls and the sources. A copy of each scalar goes through it with no
//! sources. When the cycle ends, that copy's difference from the map's result is transport's blur, and is taken out.

use super::flow::Flow;
use super::kernels::{Kernels, MappedScalar, Sums};
use super::lattice::Kind;
use crate::error::Error;

/// One scalar's copies.
pub(super) struct ScalarOrigin<F> {
    /// As it was when the map began.
    pub start: F,
    /// What transport alone has made of that.
    pub transported: F,
}

/// Scales down the gains or the losses of a `change`, whichever are larger, so that they cancel.
fn balance<K: Kernels>(kernels: &mut K, change: &mut K::Field) -> Result<(), Error> {
    let Sums { total, magnitude, .. } = kernels.sums(change)?;
    if magnitude > 0.0 {
        let [gained, lost] = [magnitude + total, magnitude - total];
        let [of_gains, of_losses] = [lost / gained, gained / lost].map(|share| share.clamp(0.0, 1.0) as f32);
        let gains = kernels.positive_part(change);
        kernels.scale_add(change, of_losses, &gains, of_gains - of_losses);
    }
    Ok(())
}

impl<K: Kernels> Flow<K> {
    pub fn begin_scalar_map(&mut self) {
        let kernels = &mut self.kernels;
        let origin = |(_, field): &(_, K::Field)| ScalarOrigin {
            start: kernels.copy(field),
            transported: kernels.copy(field),
        };
        self.origins = self.scalars.iter().map(origin).collect();
    }

    /// `backward` is the map of the faces across X, to where [`Self::begin_scalar_map`] was called.
    pub fn end_scalar_map(&mut self, backward: &K::Field) -> Result<(), Error> {
        let Self { kernels, solids, scalars, origins, .. } = self;
        let fades: Vec<_> = solids.fades().collect();
        for ((_, field), ScalarOrigin { start, transported }) in scalars.iter_mut().zip(origins.drain(..)) {
            let mut change =
                kernels.unblur(backward, MappedScalar { start: &start, transported: &transported, field });
            for stamps in &fades {
                kernels.stamp(&mut change, stamps);
            }
            balance(kernels, &mut change)?;
            kernels.scale_add(field, 1.0, &change, 1.0);
            kernels.fill_ghosts(field, Kind::Scalar);
        }
        Ok(())
    }
}
