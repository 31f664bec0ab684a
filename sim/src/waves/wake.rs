//! The water that bodies and strokes displace. What they push aside or let back spreads as ripples.

use glam::{UVec2, Vec2, Vec3, Vec3Swizzles};

use super::Patch;
use super::hull::{Corner, Hull};
use super::ripples::CellHeight;
use crate::forces::ForceField;
use crate::geometry::Bounds;

/// Each pass of the blur reaches a cell further. A footprint with sharp edges would ring at the grid's own scale.
const BLUR_PASSES: u32 = 2;
/// In cells: the room around a footprint, beyond what the blur needs.
const MARGIN: f32 = 3.0;
/// In cells, between the points at which a hull is sampled.
const SAMPLE_SPACING: f32 = 0.5;
/// The most samples along a side of a triangle.
const MAX_SAMPLES: f32 = 2048.0;
/// In square cells. A triangle that covers less is upright, and displaces nothing.
const MIN_AREA: f32 = 1e-4;
/// How deep a stroke of the usual strength presses the surface, as a share of its radius.
const STROKE_DEPTH: f32 = 0.3;
const USUAL_STRENGTH: f32 = 60.0;
/// A stroke counts as at most this many times that strength.
const MAX_STRENGTH_RATIO: f32 = 3.0;
/// In cells: the least radius of a stroke.
const MIN_STROKE_RADIUS: f32 = 1.5;

/// The sum for each cell that has one, in the order of the cells.
pub(super) fn merged(mut heights: Vec<CellHeight>) -> Vec<CellHeight> {
    heights.sort_by_key(|entry| entry.cell);
    let sum = |same: &[CellHeight]| CellHeight {
        cell: same[0].cell,
        height: same.iter().map(|entry| entry.height).sum(),
    };
    heights.chunk_by(|a, b| a.cell == b.cell).map(sum).filter(|sum| sum.height != 0.0).collect()
}

/// The water that a stroke displaces: `depth × (1 − s² / 4)³` at `s` radii.
pub(super) fn of_stroke(patch: Patch, stroke: &ForceField) -> impl Iterator<Item = CellHeight> + use<> {
    let centre = patch.local(stroke.state.centre.xz());
    let radius = (stroke.state.radius / patch.cell).max(MIN_STROKE_RADIUS);
    let depth =
        STROKE_DEPTH * stroke.state.radius * (stroke.state.strength / USUAL_STRENGTH).min(MAX_STRENGTH_RATIO);
    patch.within(centre - 2.0 * radius, centre + 2.0 * radius).map(move |(at, position)| {
        let falloff = (1.0 - 0.25 * position.distance_squared(centre) / (radius * radius)).max(0.0);
        CellHeight { cell: at as u32, height: depth * falloff.powi(3) }
    })
}

/// The water that one body displaces over each cell near it.
pub(super) struct Footprint {
    patch: Patch,
    first: UVec2,
    cells: UVec2,
    depths: Vec<f32>,
}

impl Footprint {
    pub fn new(patch: Patch, bounds: Bounds) -> Self {
        let margin = BLUR_PASSES as f32 + MARGIN;
        let [first, end] = [patch.local(bounds.min.xz()) - margin, patch.local(bounds.max.xz()) + margin]
            .map(|corner| corner.as_uvec2().min(patch.cells));
        Self { patch, first, cells: end - first, depths: vec![0.0; (end - first).element_product() as usize] }
    }

    /// Adds the column between a wet triangle and the surface. What is deep down counts for little.
    pub fn add(&mut self, hull: &Hull, corners: [Corner; 3]) {
        let [a, b, c] = corners.map(|Corner { position, depth }| {
            (self.patch.local(position.xz()) - self.first.as_vec2()).extend(depth)
        });
        let area = 0.5 * (b - a).xy().perp_dot((c - a).xy());
        let width = self.cells.x as usize;
        if self.depths.is_empty() || area.abs() < MIN_AREA {
            return;
        }
        // Strips run along the shortest side, so the samples of a slender triangle are no closer than a stout one's.
        let base = |[_, b, c]: &[Vec3; 3]| b.xy().distance(c.xy());
        let turns = [[a, b, c], [b, c, a], [c, a, b]];
        let [a, b, c] = turns.into_iter().min_by(|one, other| base(one).total_cmp(&base(other))).unwrap();
        let parts = |side: Vec3| (side.xy().length() / SAMPLE_SPACING).clamp(1.0, MAX_SAMPLES).ceil();
        let strips = parts(b - a).max(parts(c - a));
        let last = self.cells.as_vec2() - 1.0;
        for strip in (0..strips as u32).map(|strip| strip as f32) {
            // How far the strip's centre of area is from the tip.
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

    pub fn into_cells(mut self) -> impl Iterator<Item = CellHeight> {
        for stride in (0..BLUR_PASSES).flat_map(|_| [1, self.cells.x as usize]) {
            let sharp = self.depths.clone();
            for at in stride..sharp.len().saturating_sub(stride) {
                self.depths[at] = 0.25 * (sharp[at - stride] + 2.0 * sharp[at] + sharp[at + stride]);
            }
        }
        let Self { patch, first, cells, depths } = self;
        let covered = (0u32..).zip(depths).filter(|(_, depth)| *depth != 0.0);
        covered.map(move |(at, depth)| CellHeight {
            cell: first.x + at % cells.x + patch.cells.x * (first.y + at / cells.x),
            height: depth,
        })
    }
}
