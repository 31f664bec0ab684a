//! How much a particle counts at a distance, and how much a wall does.

use std::f32::consts::PI;

use glam::IVec3;

use crate::grid::keys_between;

/// Entries in the table of a wall's weight, which reaches one spacing.
const WALL_SAMPLES: usize = 128;
/// Nearer to a wall than this, its weight rises steeply, so that even a lone particle is held off.
const WALL_CORE: f32 = 0.4;
const CORE_STEEPNESS: f32 = 20.0;

/// `t² (square + cube × t) − inner × u³`, where `t` is what a distance lacks of the radius, and `u` of 1.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    pub radius: f32,
    pub square: f32,
    pub cube: f32,
    pub inner: f32,
    /// Pairs farther apart than this count for too little to list.
    pub reach: f32,
    pub is_flat: bool,
}

impl Kernel {
    /// The cubic spline that reaches two spacings.
    pub fn spline(is_flat: bool) -> Self {
        let cube = if is_flat { 2.5 / (7.0 * PI) } else { 0.25 / PI };
        Self { radius: 2.0, square: 0.0, cube, inner: 4.0 * cube, reach: 1.95, is_flat }
    }

    /// Kondo's `(1 − r/h)² / (S hᵈ)`.
    pub fn quadratic(radius: f32, is_flat: bool) -> Self {
        let whole = if is_flat { PI / 6.0 * radius.powi(2) } else { 2.0 * PI / 15.0 * radius.powi(3) };
        Self {
            radius,
            square: 1.0 / (whole * radius * radius),
            cube: 0.0,
            inner: 0.0,
            reach: radius,
            is_flat,
        }
    }

    pub fn dimensions(&self) -> f32 {
        if self.is_flat { 2.0 } else { 3.0 }
    }

    pub fn weight(&self, distance: f32) -> f32 {
        let (outer, inner) = ((self.radius - distance).max(0.0), (1.0 - distance).max(0.0));
        outer * outer * (self.square + self.cube * outer) - self.inner * inner.powi(3)
    }

    pub fn slope(&self, distance: f32) -> f32 {
        let (outer, inner) = ((self.radius - distance).max(0.0), (1.0 - distance).max(0.0));
        3.0 * self.inner * inner * inner - outer * (2.0 * self.square + 3.0 * self.cube * outer)
    }

    /// The sum of something that depends on distance, over a particle's neighbours in a lattice.
    pub fn over_lattice(&self, term: impl Fn(f32) -> f32) -> f32 {
        let far = IVec3::new(4, 4, if self.is_flat { 0 } else { 4 });
        let distances = keys_between((-far, far)).map(|site| site.as_vec3().length());
        distances.filter(|&distance| distance > 0.0 && distance < self.reach).map(term).sum()
    }

    /// What a particle's neighbours weigh at rest.
    pub fn rest(&self) -> f32 {
        self.over_lattice(|distance| self.weight(distance))
    }

    /// The weight of a whole layer of the lattice at a distance, and its slope.
    pub fn layer(&self, distance: f32) -> [f32; 2] {
        let far = IVec3::new(4, 0, if self.is_flat { 0 } else { 4 });
        keys_between((-far, far)).fold([0.0; 2], |[weight, slope], site| {
            let apart = site.as_vec3().with_y(distance).length().max(1e-6);
            [weight + self.weight(apart), slope + self.slope(apart) * distance / apart]
        })
    }
}

/// A wall weighs as much as the mirror image of a layer of particles. So a lattice that ends half a spacing from it is
/// at rest, with the same pressure in its last layer as in the next.
pub(super) struct WallWeight(Vec<[f32; 2]>);

impl WallWeight {
    pub fn new(kernel: &Kernel) -> Self {
        let at = |entry: usize| kernel.layer(2.0 * entry as f32 / WALL_SAMPLES as f32);
        Self((0..=WALL_SAMPLES + 1).map(at).map(|[weight, slope]| [weight, 2.0 * slope]).collect())
    }

    /// The weight at a distance, and its slope.
    pub fn at(&self, distance: f32) -> [f32; 2] {
        let place = distance.clamp(WALL_CORE, 1.0) * WALL_SAMPLES as f32;
        let ([near, far], along) = ([0, 1].map(|next| self.0[place as usize + next]), place.fract());
        let [weight, slope] = [0, 1].map(|part| near[part] + along * (far[part] - near[part]));
        let depth = (WALL_CORE - distance).clamp(0.0, WALL_CORE);
        [weight + depth * (CORE_STEEPNESS * depth - slope), slope - 2.0 * CORE_STEEPNESS * depth]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wall_stands_for_the_layer_of_the_lattice_that_it_cuts_off() {
        for is_flat in [false, true] {
            let spline = Kernel::spline(is_flat);
            assert!((spline.rest() + spline.weight(0.0) - 1.0).abs() < 1e-3);
            for kernel in [spline, Kernel::quadratic(1.75, is_flat)] {
                let beside = kernel.layer(0.0)[0] - kernel.weight(0.0) + kernel.layer(1.0)[0];
                assert!((beside + WallWeight::new(&kernel).at(0.5)[0] - kernel.rest()).abs() < 1e-5);
            }
        }
    }
}
