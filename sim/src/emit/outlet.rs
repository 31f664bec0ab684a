//! A drain as a grid sees it.
//!
//! A grid drains liquid only into cells that are dry. So a drain that is flat, small or sunk into the floor is swollen until
//! it holds some cells' centres. The swelling must not let more liquid through, so the true shape counts as an orifice in
//! the swollen one. With `s` the ratio of their exposed areas, liquid that enters at the speed `u` loses the head
//!
//! `K u² / 2g`, with `K = 1 / (s C)² − 1` and `C = 0.63 + 0.37 s³`,
//!
//! where `C` is Weisbach's coefficient of contraction. The flow is then Torricelli's through the true shape.

use glam::{IVec3, Vec3};

use super::is_free;
use crate::cut_cells::Obstacle;
use crate::geometry::{Mesh, Pose, Solid};
use crate::grid::{Domain, Tiles, keys_between};

/// In cells: a drain reaches this deep into free space. It is over half a cell's diagonal, so it holds a centre.
const MIN_DEPTH: f32 = 0.875;
/// In cells: a point of a drain's surface is exposed if the point this far out from it is free.
const EXPOSURE_OFFSET: f32 = 0.25;
/// The points under each sample at which the drain's depth in free space is read.
const DEPTH_SAMPLES: u32 = 8;
/// About the most samples of a drain's surface.
const MAX_SAMPLES: f32 = 512.0;
/// A drain whose box has more cells than this is too wide for its swelling to add much area.
const MAX_ORIFICE_CELLS: i64 = 20_000;
/// Weisbach's coefficient for a small, sharp-edged orifice.
const SHARP_CONTRACTION: f32 = 0.63;

/// A piece of a drain's surface, in its own coordinates.
pub(super) struct SurfaceSample {
    point: Vec3,
    /// The outward normal times the area, in m².
    area: Vec3,
}

impl SurfaceSample {
    pub fn all(mesh: &Mesh) -> Vec<Self> {
        let share = mesh.area() as f32 / MAX_SAMPLES;
        let mut samples = Vec::new();
        let mut unsampled = 0.0;
        let mut open: Vec<[Vec3; 3]> = mesh
            .triangles
            .iter()
            .map(|corners| corners.map(|corner| mesh.positions[corner as usize]))
            .collect();
        while let Some(mut corners @ [a, b, c]) = open.pop() {
            let area = 0.5 * (b - a).cross(c - a);
            if area.length() > share {
                corners.rotate_left(Vec3::new(a.distance(b), b.distance(c), c.distance(a)).max_position());
                let [a, b, c] = corners;
                open.extend([[a, a.midpoint(b), c], [a.midpoint(b), b, c]]);
                continue;
            }
            // Of a fine mesh, one triangle stands for several.
            unsampled += area.length();
            if unsampled > 0.25 * share {
                samples.push(Self { point: (a + b + c) / 3.0, area: unsampled * area.normalize_or_zero() });
                unsampled = 0.0;
            }
        }
        samples
    }
}

/// An open drain during one step.
#[derive(Clone)]
pub struct Outlet {
    pub solid: Solid,
    /// The cells that are added to it all round.
    pub swelling: f32,
    /// `K`.
    pub head_loss: f32,
}

impl Outlet {
    pub(super) fn new(
        domain: &Domain,
        shape: &Solid,
        samples: &[SurfaceSample],
        pose: Pose,
        obstacles: &[Obstacle],
    ) -> Self {
        let solid = shape.at(pose);
        let near = solid.bounds.grown(2.0 * domain.cell());
        let obstacles: Vec<Obstacle> =
            obstacles.iter().filter(|obstacle| obstacle.nears(near)).cloned().collect();
        let mut outlet = Self { solid, swelling: 0.0, head_loss: 0.0 };
        let mut depth = 0f32;
        let mut true_area = 0.0;
        for sample in samples {
            let mut point = domain.local(pose.apply(sample.point));
            let mut area = pose.rotation * sample.area;
            if domain.is_flat() {
                point.z = 0.5;
                area.z = 0.0;
            }
            let Some(normal) = area.try_normalize() else { continue };
            if !is_free(domain, &obstacles, point + EXPOSURE_OFFSET * normal) {
                continue;
            }
            // The grid's faces see an area along each axis.
            true_area += area.abs().element_sum() / (domain.cell() * domain.spacing.z);
            let under =
                (1..=DEPTH_SAMPLES).map(|at| point - MIN_DEPTH * at as f32 / DEPTH_SAMPLES as f32 * normal);
            let free = under.take_while(|&point| is_free(domain, &obstacles, point));
            depth = free.map(|point| -outlet.distance(domain, point)).fold(depth, f32::max);
        }
        if true_area > 0.0 {
            outlet.swelling = (MIN_DEPTH - depth).max(0.0);
            let ratio =
                outlet.exposed_faces(domain, &obstacles).map_or(1.0, |faces| (true_area / faces).min(1.0));
            // It fades with the swelling, so that a drain which the grid resolves has none.
            let fade = (2.0 * outlet.swelling / MIN_DEPTH).clamp(0.0, 1.0);
            let contraction = SHARP_CONTRACTION + (1.0 - SHARP_CONTRACTION) * ratio.powi(3);
            outlet.head_loss = fade * ((ratio * contraction).powi(-2) - 1.0);
        }
        outlet
    }

    /// In cells, from a point in cells to the swollen shape.
    pub(crate) fn distance(&self, domain: &Domain, point: Vec3) -> f32 {
        self.solid.distance(domain.world(point)) / domain.cell() - self.swelling
    }

    /// The faces between free cells that lead into the swollen shape. `None` if it is too wide to count them.
    fn exposed_faces(&self, domain: &Domain, obstacles: &[Obstacle]) -> Option<f32> {
        let range @ (first, last) = domain.cell_range(self.solid.bounds.grown(self.swelling * domain.cell()));
        if (last - first + 1).as_i64vec3().element_product() > MAX_ORIFICE_CELLS {
            return None;
        }
        let is_free = |cell: &IVec3| is_free(domain, obstacles, cell.as_vec3() + 0.5);
        let is_inside = |cell: &IVec3| self.distance(domain, cell.as_vec3() + 0.5) < 0.0;
        let neighbours =
            |cell: IVec3| IVec3::AXES.into_iter().flat_map(move |axis| [cell - axis, cell + axis]);
        let beside = keys_between(range).filter(is_inside).filter(is_free).flat_map(neighbours);
        Some(beside.filter(|cell| !is_inside(cell) && is_free(cell)).count() as f32)
    }

    /// The cells whose centres it holds, each with its depth in cells.
    pub(crate) fn cells_inside(&self, domain: &Domain, tiles: &Tiles) -> impl Iterator<Item = (usize, f32)> {
        let cells = domain.cells_in(tiles, self.solid.bounds.grown(self.swelling * domain.cell()));
        cells
            .map(|(cell, at)| (cell, -self.distance(domain, at.as_vec3() + 0.5)))
            .filter(|&(_, depth)| depth > 0.0)
    }
}
