//! A liquid as other solvers see it: where it is, and how it moves.

use glam::{IVec3, Vec3, Vec4};
use rayon::prelude::*;

use crate::geometry::{Bounds, Solid};
use crate::grid::keys_between;

/// In cells: this near to a body, a cell's particles are too few to tell how full it is.
const BODY_CLEARANCE: f32 = 0.75;
/// A cell with less than this share of liquid has no velocity of its own.
const LEAST_OCCUPANCY: f32 = 1e-6;

/// One solver's liquid at one instant, in SI units.
pub trait FlowField: Send + Sync {
    /// There is no liquid outside this box.
    fn bounds(&self) -> Bounds;

    fn at(&self, point: Vec3) -> FlowSample;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct FlowSample {
    /// From 0 in the air to 1 in the liquid. It is one half on the surface, and changes over about a cell.
    pub occupancy: f32,
    pub velocity: Vec3,
}

/// Where a solver wants to sample a field, and how finely.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FieldRequest {
    pub region: Bounds,
    /// In metres.
    pub cell: f32,
    /// Whether nothing varies along Z.
    pub is_flat: bool,
}

/// Particles spread onto the centres of a dense grid with tent weights `w`: the occupancy is `Σ w V / cell volume`, for
/// particles of volume `V`, and the velocity is `Σ w u / Σ w`.
pub struct ParticleField {
    bounds: Bounds,
    counts: IVec3,
    spacing: Vec3,
    /// How far outside `bounds` a point still counts as on their edge, since two grids round one tank differently.
    margin: Vec3,
    /// For each cell, the velocity times the occupancy, and the occupancy.
    cells: Vec<Vec4>,
}

impl ParticleField {
    /// With no liquid yet. `extent` is where the liquid can be, and `cell` is its own resolution.
    pub fn new(request: &FieldRequest, extent: Bounds, cell: f32) -> Self {
        let cell = cell.max(request.cell);
        let mut region = request.region.grown(cell);
        let mut margin = Vec3::splat(0.5 * request.cell);
        if request.is_flat {
            region.min.z = extent.min.z;
            region.max.z = extent.max.z;
            margin.z = f32::MAX;
        }
        let bounds = region.intersection(extent);
        let size = (bounds.max - bounds.min).max(Vec3::ZERO);
        let counts = (size / cell).ceil().as_ivec3();
        let counts = if request.is_flat { counts.with_z(1) } else { counts };
        let cells = vec![Vec4::ZERO; counts.as_i64vec3().element_product() as usize];
        Self { bounds, counts, spacing: size / counts.as_vec3(), margin, cells }
    }

    /// The eight cells around a point, with their weights. What would fall beyond the edge goes to the last cell.
    #[inline(always)]
    fn stencil(&self, point: Vec3) -> [(usize, f32); 8] {
        let last = self.counts - 1;
        let place = ((point - self.bounds.min) / self.spacing - 0.5).max(Vec3::ZERO).min(last.as_vec3());
        let low = place.as_ivec3();
        let along = place - low.as_vec3();
        let strides = IVec3::new(1, self.counts.x, self.counts.x * self.counts.y);
        let offsets = [low * strides, (low + 1).min(last) * strides];
        let weights = [1.0 - along, along];
        std::array::from_fn(|corner| {
            let [x, y, z] = [corner & 1, corner >> 1 & 1, corner >> 2];
            (
                (offsets[x].x + offsets[y].y + offsets[z].z) as usize,
                weights[x].x * weights[y].y * weights[z].z,
            )
        })
    }

    /// Adds particles, each as a position and a velocity, that stand for `volume` apiece.
    pub fn add(&mut self, particles: impl Iterator<Item = (Vec3, Vec3)>, volume: f64) {
        if self.cells.is_empty() {
            return;
        }
        let share = volume as f32 / self.spacing.element_product();
        let bounds = self.bounds;
        particles.filter(|(position, _)| bounds.contains(*position)).for_each(|(position, velocity)| {
            let carried = share * velocity.extend(1.0);
            for (cell, weight) in self.stencil(position) {
                self.cells[cell] += weight * carried;
            }
        });
    }

    /// Carries the liquid on into a body, along the body's normals. It would otherwise seem to leave a gap all round.
    pub fn extend_into(&mut self, solid: &Solid) {
        let cell = self.spacing.x.max(self.spacing.y);
        let clearance = BODY_CLEARANCE * cell;
        let near = solid.bounds.grown(clearance).intersection(self.bounds);
        if self.cells.is_empty() || near.is_empty() {
            return;
        }
        let cell_of =
            |point: Vec3| ((point - self.bounds.min) / self.spacing).as_ivec3().min(self.counts - 1);
        let extended = |place: IVec3| {
            let centre = self.bounds.min + (place.as_vec3() + 0.5) * self.spacing;
            let distance = solid.distance(centre);
            (distance < clearance).then(|| {
                let outside = centre + (clearance - distance) * solid.normal(centre, 0.5 * cell);
                (index(self.counts, place), self.interpolate(outside))
            })
        };
        let places: Vec<IVec3> = keys_between((cell_of(near.min), cell_of(near.max))).collect();
        for (cell, value) in places.into_par_iter().filter_map(extended).collect::<Vec<_>>() {
            if value.w > self.cells[cell].w {
                self.cells[cell] = value;
            }
        }
    }

    fn interpolate(&self, point: Vec3) -> Vec4 {
        self.stencil(point).into_iter().map(|(cell, weight)| weight * self.cells[cell]).sum()
    }
}

fn index(counts: IVec3, cell: IVec3) -> usize {
    (cell.x + counts.x * (cell.y + counts.y * cell.z)) as usize
}

impl FlowField for ParticleField {
    fn bounds(&self) -> Bounds {
        match self.cells.is_empty() {
            true => Bounds::EMPTY,
            false => Bounds::new(self.bounds.min - self.margin, self.bounds.max + self.margin),
        }
    }

    fn at(&self, point: Vec3) -> FlowSample {
        if !FlowField::bounds(self).contains(point) {
            return FlowSample::default();
        }
        let sums = self.interpolate(point);
        FlowSample { occupancy: sums.w.min(1.0), velocity: sums.truncate() / sums.w.max(LEAST_OCCUPANCY) }
    }
}
