//! Takes away the energy that turbulence hands down to the size of a cell.
//!
//! In short steps MacCormack's scheme is a central difference, which neither loses nor keeps energy: the finest eddies feed
//! on each other until the run fails (Phillips 1959). The cure is `∂u/∂t = −∇²(C |∇²u| ∇²u)`, in cells, for each component.
//! That can only lower the energy, at the same rate for any step, and its error in a smooth flow is of fifth order.

use super::flow::Flow;
use super::kernels::Kernels;
use super::lattice::Kind;

/// `C`. Colliding rings and a hot plume in a closed box are stable with 0.0015.
const HYPERVISCOSITY: f32 = 0.004;

impl<K: Kernels> Flow<K> {
    pub fn damp_grid_noise(&mut self, velocity: &mut [K::Field], dt: f32) {
        // With this weight, one step just removes a chequerboard, whose Laplacian is 4 times itself for each axis.
        let most_weight = (4.0 * self.lattice.dimensions as f32).powi(-2);
        for (axis, field) in velocity.iter_mut().enumerate() {
            let mut stress = self.kernels.weighted_laplacian(field, HYPERVISCOSITY * dt, most_weight);
            // No momentum then passes into a body, or through a thin wall.
            self.kernels.stamp(&mut stress, &self.solids.wall_faces[axis]);
            self.kernels.fill_ghosts(&mut stress, Kind::Increment(axis));
            self.kernels.subtract_laplacian(field, &stress);
            self.kernels.fill_ghosts(field, Kind::Velocity(axis));
        }
    }
}
