//! The dents that bodies and strokes make in the surface. Water that a dent gives up or takes back spreads as ripples.

use glam::{UVec2, Vec2, Vec3, Vec3Swizzles};

use super::Patch;
use super::hull::Hull;
use crate::forces::ForceField;
use crate::geometry::Bounds;

/// Each pass of the blur reaches a cell further. A dent with sharp edges would ring at the grid's own scale.
const BLURS: u32 = 2;
/// In cells, between the points at which a hull is sampled.
const SAMPLE_SPACING: f32 = 0.5;
/// The depth of a stroke's dent at its usual strength, as a share of its radius.
const STROKE_DEPTH: f32 = 0.3;
const USUAL_STRENGTH: f32 = 60.0;

/// Depths by cell, in order, with no cell twice.
pub(super) fn merged(mut cells: Vec<(u32, f32)>) -> Vec<(u32, f32)> {
    cells.sort_by_key(|(at, _)| *at);
    let sums = cells
        .chunk_by(|a, b| a.0 == b.0)
        .map(|same| (same[0].0, same.iter().map(|(_, own)| own).sum::<f32>()));
    sums.filter(|(_, own)| *own != 0.0).collect()
}

pub(super) fn of_stroke(patch: Patch, stir: &ForceField) -> impl Iterator<Item = (u32, f32)> + use<> {
    let centre = patch.local(stir.state.centre.xz());
    let radius = (stir.state.radius / patch.cell).max(1.5);
    let depth = STROKE_DEPTH * stir.state.radius * (stir.state.strength / USUAL_STRENGTH).min(3.0);
    let dent = move |(at, own): (usize, Vec2)| {
        (at as u32, depth * (1.0 - 0.25 * own.distance_squared(centre) / (radius * radius)).max(0.0).powi(3))
    };
    patch.within(centre - 2.0 * radius, centre + 2.0 * radius).map(dent)
}

/// The water that one body displaces over each cell near it.
pub(super) struct Dent {
    patch: Patch,
    first: UVec2,
    cells: UVec2,
    depths: Vec<f32>,
}

impl Dent {
    pub fn new(patch: Patch, bounds: Bounds) -> Self {
        let margin = BLURS as f32 + 3.0;
        let [first, end] = [patch.local(bounds.min.xz()) - margin, patch.local(bounds.max.xz()) + margin]
            .map(|own| own.as_uvec2().min(patch.cells));
        Self { patch, first, cells: end - first, depths: vec![0.0; (end - first).element_product() as usize] }
    }

    /// Adds the column between a wet triangle and the surface. What is deep down makes little dent.
    pub fn add(&mut self, hull: &Hull, corners: [(Vec3, f32); 3]) {
        let [a, b, c] =
            corners.map(|(place, depth)| (self.patch.local(place.xz()) - self.first.as_vec2()).extend(depth));
        let area = 0.5 * (b - a).xy().perp_dot((c - a).xy());
        let width = self.cells.x as usize;
        if self.depths.is_empty() || area.abs() < 1e-4 {
            return;
        }
        // Strips run along the shortest side, so the samples of a slender triangle are no closer than a stout one's.
        let base = |[_, b, c]: &[Vec3; 3]| b.xy().distance(c.xy());
        let turns = [[a, b, c], [b, c, a], [c, a, b]];
        let [a, b, c] = turns.into_iter().min_by(|own, other| base(own).total_cmp(&base(other))).unwrap();
        let parts = |side: Vec3| (side.xy().length() / SAMPLE_SPACING).clamp(1.0, 2048.0).ceil();
        let strips = parts(b - a).max(parts(c - a));
        let last = self.cells.as_vec2() - 1.0;
        for strip in (0..strips as u32).map(|strip| strip as f32) {
            // Of the strip's centre of area, from the tip.
            let out = (strip * (strip + 1.0) + 1.0 / 3.0) / ((strip + 0.5) * strips);
            let start = a.lerp(b, out);
            let across = out * (c - b);
            let samples = parts(across);
            let weight = hull.gain * area * (2.0 * strip + 1.0) / (strips * strips * samples);
            for sample in 0..samples as u32 {
                let point = start + (sample as f32 + 0.5) / samples * across;
                if point.xy().cmpge(Vec2::ZERO).all() && point.xy().cmplt(last).all() {
                    let at = point.x as usize + width * point.y as usize;
                    let along = point.xy().fract();
                    let column = weight * point.z / (1.0 + (point.z / hull.width).powi(2)).sqrt();
                    for (row, share) in [(at, 1.0 - along.y), (at + width, along.y)] {
                        self.depths[row] += column * share * (1.0 - along.x);
                        self.depths[row + 1] += column * share * along.x;
                    }
                }
            }
        }
    }

    pub fn into_cells(mut self) -> impl Iterator<Item = (u32, f32)> {
        for stride in (0..BLURS).flat_map(|_| [1, self.cells.x as usize]) {
            let sharp = self.depths.clone();
            for at in stride..sharp.len().saturating_sub(stride) {
                self.depths[at] = 0.25 * (sharp[at - stride] + 2.0 * sharp[at] + sharp[at + stride]);
            }
        }
        let Self { patch, first, cells, depths } = self;
        let dented = (0u32..).zip(depths).filter(|(_, depth)| *depth != 0.0);
        dented.map(move |(at, depth)| {
            (first.x + at % cells.x + patch.cells.x * (first.y + at / cells.x), depth)
        })
    }
}
