//! Bodies as particles: an even layer on a shape's surface, and a lattice that fills it.

use std::sync::atomic::AtomicBool;

use glam::{IVec3, Vec3};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::walls::REST_DISTANCE;
use crate::error::{Error, check_cancel};
use crate::geometry::{Product, Shape, Solid, merge_slivers};
use crate::grid::keys_between;

/// How near samples may be, in spacings. Packed at random, they are then about one to a square spacing.
const MIN_DISTANCE: f32 = 0.8;
/// A surface that would have more samples is sampled more coarsely.
const MAX_SAMPLES: f64 = 200_000.0;
/// A surface that would have fewer is sampled more finely.
const MIN_SAMPLES: f64 = 50.0;
/// Samples are at least this share of the shape's longest side apart.
const MIN_RELATIVE_SPACING: f32 = 1e-4;
/// How many candidates are tried for each spacing, along a line and across lines.
const CANDIDATES_PER_SPACING: f32 = 3.0;
/// In spacings: the step of the differences that give a normal.
const NORMAL_STEP: f32 = 0.25;

/// A Poisson-disk set: points of which no two are nearer than a distance.
pub(super) struct PoissonDisk {
    apart: f32,
    cells: FxHashMap<IVec3, Vec<Vec3>>,
}

impl PoissonDisk {
    pub fn new(apart: f32) -> Self {
        Self { apart, cells: FxHashMap::default() }
    }

    fn cell(&self, point: Vec3) -> IVec3 {
        (point / (2.0 * self.apart)).floor().as_ivec3()
    }

    /// Adds a point, wherever it is.
    pub fn insert(&mut self, point: Vec3) {
        self.cells.entry(self.cell(point)).or_default().push(point);
    }

    /// Adds a point if there is room, and says whether there was.
    pub fn admit(&mut self, point: Vec3) -> bool {
        let cells = keys_between((self.cell(point - self.apart), self.cell(point + self.apart)));
        let mut near = cells.filter_map(|cell| self.cells.get(&cell)).flatten();
        let has_room = near.all(|other| other.distance_squared(point) >= self.apart * self.apart);
        if has_room {
            self.insert(point);
        }
        has_room
    }
}

/// Points on a shape's surface, about `spacing` apart. Corners come first and then edges, so a box keeps its outline.
pub(super) fn on_surface(shape: &Shape, spacing: f32, cancel: &AtomicBool) -> Result<Vec<Vec3>, Error> {
    let samples =
        shape.derived().get(Product::SurfaceSamples { spacing }, || sample(shape, spacing, cancel))?;
    Ok(samples.to_vec())
}

fn sample(shape: &Shape, spacing: f32, cancel: &AtomicBool) -> Result<Vec<Vec3>, Error> {
    let mesh = shape.mesh();
    let centre = shape.bounds().centre();
    let [least, most] = [MAX_SAMPLES, MIN_SAMPLES].map(|count| (shape.area() / count).sqrt() as f32);
    let spacing =
        spacing.min(most).max(least).max(MIN_RELATIVE_SPACING * shape.bounds().size().max_element());
    // Lines are drawn a third of a spacing apart, so finer triangles would only repeat them.
    let merged = merge_slivers(mesh, spacing / CANDIDATES_PER_SPACING);
    let mesh = merged.as_ref().unwrap_or(mesh);
    let mut disks = PoissonDisk::new(MIN_DISTANCE * spacing);
    let mut samples = Vec::new();
    let mut try_point = |point: Vec3| samples.extend(disks.admit(point).then_some(point));
    let mut line = |from: Vec3, to: Vec3| {
        let pieces = (CANDIDATES_PER_SPACING * from.distance(to) / spacing).ceil().max(1.0);
        (0..=pieces as u32).for_each(|piece| try_point(from.lerp(to, piece as f32 / pieces)));
    };

    let mut corners = mesh.positions.clone();
    corners.par_sort_by(|a, b| b.distance_squared(centre).total_cmp(&a.distance_squared(centre)));
    for corner in corners {
        check_cancel(cancel)?;
        line(corner, corner);
    }
    // A triangle's longest side is most often a diagonal of a flat face, which is no edge.
    let from_longest = |triangle: &[u32; 3]| {
        let mut corners = mesh.corners(*triangle);
        let sides = Vec3::from_array([0, 1, 2].map(|at| corners[at].distance(corners[(at + 1) % 3])));
        corners.rotate_left(sides.max_position());
        (sides.max_element() > spacing).then_some(corners)
    };
    for [a, b, c] in mesh.triangles.iter().filter_map(from_longest) {
        check_cancel(cancel)?;
        line(a, c);
        line(b, c);
    }
    for [a, b, c] in mesh.triangles.iter().filter_map(from_longest) {
        check_cancel(cancel)?;
        let lines = (CANDIDATES_PER_SPACING * (c - a).reject_from(b - a).length() / spacing).ceil().max(1.0);
        (0..lines as u32)
            .map(|at| at as f32 / lines)
            .for_each(|along| line(a.lerp(c, along), b.lerp(c, along)));
    }
    Ok(samples)
}

/// A lattice in a shape, stretched to fit its bounds, whose outer points are half a spacing deep. In a flat tank it is
/// the section through `z`.
pub(super) fn within(shape: &Shape, solid: &Solid, spacing: f32, flat_at: Option<f32>) -> Vec<Vec3> {
    let bounds = shape.bounds();
    let mut counts = (bounds.size() / spacing).round().max(Vec3::ONE);
    counts.z = if flat_at.is_some() { 1.0 } else { counts.z };
    let site = |place: IVec3| {
        let point = bounds.min + (place.as_vec3() + 0.5) / counts * bounds.size();
        let point = point.with_z(flat_at.unwrap_or(point.z));
        let depth = -solid.distance(point) / spacing;
        let mut outward = solid.normal(point, NORMAL_STEP * spacing);
        outward.z *= if flat_at.is_some() { 0.0 } else { 1.0 };
        (depth > 0.0).then(|| point + spacing * outward * (depth - REST_DISTANCE).min(0.0) * 0.5)
    };
    keys_between((IVec3::ZERO, counts.as_ivec3() - 1)).filter_map(site).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::Primitive;

    #[test]
    fn samples_are_even_at_any_spacing_whatever_the_triangles() {
        let plank = Primitive::Box { size: Vec3::new(3.0, 0.3, 0.5) };
        for (primitive, spacing) in [(plank, 0.05), (plank, 0.11), (Primitive::Sphere { radius: 0.4 }, 0.03)]
        {
            let shape = Shape::primitive(primitive);
            let samples = on_surface(&shape, spacing, &false.into()).unwrap();
            let each = shape.mesh().area() as f32 / samples.len() as f32 / (spacing * spacing);
            assert!((0.7..1.3).contains(&each), "{each} square spacings each");
            let nearest =
                |point: Vec3| samples.iter().map(|sample| sample.distance(point)).fold(f32::MAX, f32::min);
            for [a, b, c] in shape.mesh().triangles.iter().map(|&triangle| shape.mesh().corners(triangle)) {
                assert!(nearest(0.2 * a + 0.3 * b + 0.5 * c) < 1.05 * spacing);
            }
        }
    }
}
