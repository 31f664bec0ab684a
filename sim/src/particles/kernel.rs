//! The smoothing kernels, and the density that a wall adds.

use std::f32::consts::PI;

use fearless_simd::prelude::*;
use fearless_simd::{Simd, f32x8};
use glam::{IVec3, Vec4};

use crate::grid::keys_between;

/// Entries for each spacing in the table of a wall's weight.
const WALL_SAMPLES: f32 = 128.0;
/// In spacings. Nearer to a wall than this, its weight rises steeply, so that even a lone particle is held off.
const WALL_CORE: f32 = 0.3;
/// The weight that the core adds, for each square spacing of depth in it.
const CORE_STEEPNESS: f32 = 20.0;
/// In spacings: how far sums over a lattice go. No kernel reaches farther.
const LATTICE_REACH: i32 = 4;
/// As a share of its radius. Beyond this, Wendland's function is next to nothing.
const WENDLAND_REACH: f32 = 0.95;

/// `W(r) = t² outer(t) − inner u³`, with `t = max(radius − r, 0)` and `u = max(1 − r, 0)`. `outer` is a cubic.
#[derive(Clone, Copy, Debug)]
pub struct SmoothingKernel {
    pub radius: f32,
    /// The cubic's coefficients, from the constant term up.
    pub outer: [f32; 4],
    pub inner: f32,
    /// Pairs farther apart than this count for too little to list.
    pub reach: f32,
    pub is_flat: bool,
}

impl SmoothingKernel {
    /// The cubic spline that reaches two spacings.
    pub const SPLINE: Self =
        Self { radius: 2.0, outer: [0.0, 0.25 / PI, 0.0, 0.0], inner: 1.0 / PI, reach: 1.95, is_flat: false };

    /// Wendland's function over three spacings. In a flat tank, a narrower kernel has too few neighbours.
    pub fn wide(is_flat: bool) -> Self {
        Self::wendland(3.0, is_flat)
    }

    /// Wendland's `(1 − r/h)⁴ (1 + 4 r/h)`.
    pub fn wendland(radius: f32, is_flat: bool) -> Self {
        let normalisation = if is_flat { 7.0 / radius.powi(7) } else { 10.5 / radius.powi(8) } / PI;
        Self {
            radius,
            outer: [0.0, 0.0, 5.0 * radius * normalisation, -4.0 * normalisation],
            inner: 0.0,
            reach: WENDLAND_REACH * radius,
            is_flat,
        }
    }

    /// Kondo's `(1 − r/h)² / (S hᵈ)`.
    pub fn quadratic(radius: f32, is_flat: bool) -> Self {
        let normalisation =
            if is_flat { PI / 6.0 * radius.powi(2) } else { 2.0 * PI / 15.0 * radius.powi(3) };
        Self {
            radius,
            outer: [1.0 / (normalisation * radius * radius), 0.0, 0.0, 0.0],
            inner: 0.0,
            reach: radius,
            is_flat,
        }
    }

    /// Whether it is Kondo's, whose slope does not vanish at its centre.
    pub fn has_cusp(&self) -> bool {
        self.outer[0] != 0.0
    }

    pub fn dimensions(&self) -> f32 {
        if self.is_flat { 2.0 } else { 3.0 }
    }

    /// The cubic `c` for which the first term of `W′` is `−t c(t)`.
    #[inline(always)]
    pub fn outer_slope(&self) -> [f32; 4] {
        (Vec4::from(self.outer) * Vec4::new(2.0, 3.0, 4.0, 5.0)).into()
    }

    /// `W(r)`.
    pub fn weight(&self, distance: f32) -> f32 {
        let outer = (self.radius - distance).max(0.0);
        let inner = (1.0 - distance).max(0.0);
        outer * outer * cubic(self.outer, outer) - self.inner * inner.powi(3)
    }

    /// `W′(r)`.
    pub fn slope(&self, distance: f32) -> f32 {
        let outer = (self.radius - distance).max(0.0);
        let inner = (1.0 - distance).max(0.0);
        3.0 * self.inner * inner * inner - outer * cubic(self.outer_slope(), outer)
    }

    /// `W` and `−W′` at eight distances. Only the first `TERMS` of `outer` count.
    #[inline(always)]
    pub(super) fn weights_and_negated_slopes<S: Simd, const TERMS: usize>(
        &self,
        distance: f32x8<S>,
    ) -> [f32x8<S>; 2] {
        let outer = (self.radius - distance).max(0.0);
        let inner = (1.0 - distance).max(0.0);
        let core = inner * inner * self.inner;
        let weight = (outer * outer).mul_sub(polynomials::<S, TERMS>(self.outer, outer), core * inner);
        [weight, outer.mul_sub(polynomials::<S, TERMS>(self.outer_slope(), outer), core * 3.0)]
    }

    /// The sum of something that depends on distance, over a particle's neighbours in a lattice.
    pub fn over_lattice(&self, term: impl Fn(f32) -> f32) -> f32 {
        let far = IVec3::new(1, 1, if self.is_flat { 0 } else { 1 }) * LATTICE_REACH;
        let distances = keys_between((-far, far)).map(|site| site.as_vec3().length());
        distances.filter(|&distance| distance > 0.0 && distance < self.reach).map(term).sum()
    }

    /// The density that a particle's neighbours give it in a lattice at rest.
    pub fn rest(&self) -> f32 {
        self.over_lattice(|distance| self.weight(distance))
    }

    /// The largest eigenvalue of a lattice's pressure matrix over its diagonal, among plane waves along an axis. It
    /// bounds the relaxation of a Jacobi sweep.
    pub fn spectral_radius(&self) -> f32 {
        let gradient = |wavenumber: f32| {
            let layers = [1.0f32, 2.0].map(|layer| self.layer(layer)[1] * (wavenumber * layer).sin());
            2.0 * (layers[0] + layers[1])
        };
        let most = (1..32).map(|tenths| gradient(0.1 * tenths as f32).powi(2)).fold(0.0, f32::max);
        most / self.over_lattice(|distance| self.slope(distance).powi(2))
    }

    /// The weight of a whole layer of the lattice at a distance, and its slope.
    pub fn layer(&self, distance: f32) -> [f32; 2] {
        let far = IVec3::new(1, 0, if self.is_flat { 0 } else { 1 }) * LATTICE_REACH;
        keys_between((-far, far)).fold([0.0; 2], |[weight, slope], site| {
            let length = site.as_vec3().with_y(distance).length().max(1e-6);
            [weight + self.weight(length), slope + self.slope(length) * distance / length]
        })
    }
}

fn cubic([a, b, c, d]: [f32; 4], at: f32) -> f32 {
    a + at * (b + at * (c + at * d))
}

#[inline(always)]
fn polynomials<S: Simd, const TERMS: usize>(terms: [f32; 4], at: f32x8<S>) -> f32x8<S> {
    let mut sum = f32x8::splat(at.simd, terms[TERMS - 1]);
    for &term in terms[..TERMS - 1].iter().rev() {
        sum = at.mul_add(sum, term);
    }
    sum
}

/// A wall adds the density of the mirror images of a particle's layer of the lattice, and of the next layer. So a
/// lattice that ends half a spacing from it is at rest, with the same pressure in its last two layers.
pub(super) struct WallWeight {
    table: Vec<[f32; 2]>,
    pub reach: f32,
}

impl WallWeight {
    pub fn new(kernel: &SmoothingKernel) -> Self {
        let at = |entry: usize| {
            let image = 2.0 * entry as f32 / WALL_SAMPLES;
            let [first, second] = [image, image + 1.0].map(|layer| kernel.layer(layer));
            [first[0] + second[0], 2.0 * (first[1] + second[1])]
        };
        let reach = (0.5 * kernel.reach).max(1.0);
        Self { table: (0..(reach * WALL_SAMPLES) as usize + 2).map(at).collect(), reach }
    }

    /// The weight at a distance, and its slope.
    pub fn at(&self, distance: f32) -> [f32; 2] {
        let place = distance.clamp(WALL_CORE, self.reach) * WALL_SAMPLES;
        let [near, far] = [0, 1].map(|next| self.table[place as usize + next]);
        let along = place.fract();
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
        for kernel in [SmoothingKernel::SPLINE, SmoothingKernel::wide(true), SmoothingKernel::wide(false)] {
            assert!((kernel.rest() + kernel.weight(0.0) - 1.0).abs() < 1e-2);
        }
        for kernel in [
            SmoothingKernel::SPLINE,
            SmoothingKernel::wide(true),
            SmoothingKernel::wide(false),
            SmoothingKernel::quadratic(1.75, false),
        ] {
            let beside =
                kernel.layer(0.0)[0] - kernel.weight(0.0) + kernel.layer(1.0)[0] + kernel.layer(2.0)[0];
            assert!((beside + WallWeight::new(&kernel).at(0.5)[0] - kernel.rest()).abs() < 1e-5);
        }
    }
}
