//! Open water as other solvers see it.

use glam::{IVec2, Vec2, Vec3, Vec3Swizzles, Vec4};
use rayon::prelude::*;

use crate::geometry::Bounds;
use crate::solver::{FieldRequest, FlowField, FlowSample};

/// The surface's velocity and height at the corners of a level grid.
pub(super) struct HeightField {
    corner: Vec2,
    cell: f32,
    counts: IVec2,
    samples: Vec<Vec4>,
    highest: f32,
}

impl HeightField {
    /// `surface` gives the velocity and the height at a place along X and Z.
    pub fn new(request: &FieldRequest, surface: impl Fn(Vec2) -> Vec4 + Sync) -> Self {
        let corner = request.region.min.xz();
        let counts = (request.region.size().xz() / request.cell).ceil().as_ivec2() + 1;
        let sample =
            |at: i32| surface(corner + request.cell * IVec2::new(at % counts.x, at / counts.x).as_vec2());
        let samples: Vec<Vec4> = (0..counts.element_product()).into_par_iter().map(sample).collect();
        let highest = samples.iter().map(|sample| sample.w).fold(f32::MIN, f32::max);
        Self { corner, cell: request.cell, counts, samples, highest }
    }
}

impl FlowField for HeightField {
    fn bounds(&self) -> Bounds {
        Bounds::new(Vec3::MIN, Vec3::MAX.with_y(self.highest + self.cell))
    }

    /// All the water under a place moves as the surface there does.
    fn at(&self, point: Vec3) -> FlowSample {
        let place = ((point.xz() - self.corner) / self.cell).clamp(Vec2::ZERO, self.counts.as_vec2() - 1.0);
        let low = place.as_ivec2().min(self.counts - 2);
        let along = place - low.as_vec2();
        let first = (low.x + self.counts.x * low.y) as usize;
        let [near, far] = [first, first + self.counts.x as usize]
            .map(|at| self.samples[at].lerp(self.samples[at + 1], along.x));
        let surface = near.lerp(far, along.y);
        let occupancy = (0.5 + 0.5 * (surface.w - point.y) / self.cell).clamp(0.0, 1.0);
        FlowSample { occupancy, velocity: surface.truncate() }
    }
}
