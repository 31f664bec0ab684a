//! The artificial density by which bodies touch in Gissler et al. (2019). Lengths are in spacings.
//!
//! Each particle `k` of a body has the volume `Vₖ = γ / Σ Wₖₗ` over that body's own particles, which thus give it a density of
//! about `γ`. Another body's add `Σ Vₖ W`. Where the total passes 1 there is a pressure, which acts down its gradient.

use glam::{IVec3, Vec3};
use rustc_hash::FxHashMap;

use super::kernel::SmoothingKernel;
use crate::grid::keys_between;

const KERNEL: SmoothingKernel = SmoothingKernel::SPLINE;
/// `γ`.
const SELF_DENSITY: f32 = 0.7;
/// A flat layer of particles all but makes up the rest of the density at this distance. A particle is set back by as much,
/// so that flat faces meet where they touch, and a snug fit is no overlap.
pub(super) const LAYER_DEPTH: f32 = 0.765;

pub(super) struct Density {
    pub value: f32,
    pub gradient: Vec3,
}

/// A body's particles and their volumes, by cell of a grid as wide as the kernel.
pub(super) struct Layer(FxHashMap<IVec3, Vec<(Vec3, f32)>>);

fn cell_of(point: Vec3) -> IVec3 {
    (point / KERNEL.radius).floor().as_ivec3()
}

impl Layer {
    pub fn new(points: &[Vec3]) -> Self {
        let with = |volume: &dyn Fn(Vec3) -> f32| {
            let mut cells = FxHashMap::<_, Vec<_>>::default();
            points
                .iter()
                .for_each(|&point| cells.entry(cell_of(point)).or_default().push((point, volume(point))));
            Self(cells)
        };
        let unweighted = with(&|_| 1.0);
        with(&|point| SELF_DENSITY / unweighted.sum_at(point).value)
    }

    fn sum_at(&self, point: Vec3) -> Density {
        let cells = keys_between((cell_of(point) - 1, cell_of(point) + 1));
        let mut sum = Density { value: 0.0, gradient: Vec3::ZERO };
        for &(other, volume) in cells.filter_map(|cell| self.0.get(&cell)).flatten() {
            let distance = point.distance(other);
            sum.value += volume * KERNEL.weight(distance);
            sum.gradient += volume * KERNEL.slope(distance) * (point - other).normalize_or_zero();
        }
        sum
    }

    /// The density of another body's particle at a `point`.
    pub fn density_at(&self, point: Vec3) -> Density {
        let sum = self.sum_at(point);
        Density { value: SELF_DENSITY + sum.value, ..sum }
    }
}

/// The same at a `distance` from an endless, flat layer that faces along `normal`.
pub(super) fn density_over_plane(distance: f32, normal: Vec3) -> Density {
    let volume = SELF_DENSITY / KERNEL.layer(0.0)[0];
    let [weight, slope] = KERNEL.layer(distance);
    Density { value: SELF_DENSITY + volume * weight, gradient: volume * slope * normal }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_particle_has_its_rest_density_where_it_touches_a_layer_of_any_fineness() {
        for apart in [0.5, 1.0] {
            let sites = keys_between((IVec3::new(-12, 0, -12), IVec3::new(12, 0, 12)));
            let layer = Layer::new(&sites.map(|site| apart * site.as_vec3()).collect::<Vec<_>>());
            let summed = layer.density_at(Vec3::new(0.2, LAYER_DEPTH, 0.1));
            let flat = density_over_plane(LAYER_DEPTH, Vec3::Y);
            assert!((summed.value - 1.0).abs() < 0.01 && (flat.value - 1.0).abs() < 0.01);
            assert!(summed.gradient.distance(flat.gradient) < 0.05 && flat.gradient.y < -0.6);
        }
    }
}
