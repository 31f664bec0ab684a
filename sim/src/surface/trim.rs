//! Trims the mesh to thin walls, which the blur reaches through.

use glam::{IVec3, Vec3};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Surface;
use crate::cut_cells::Obstacle;
use crate::grid::keys_between;
use crate::markers::LiquidFrame;
use crate::walls::Wall;

/// In cells from a wall's envelope: the vertices that may have passed the wall, and the particles that they may be from.
const VERTEX_REACH: f32 = 0.75;
const PARTICLE_REACH: f32 = 1.25;
/// In cells: a trimmed vertex stays this far from the triangles of a wall, so that it does not show through them.
const CLEARANCE: f32 = 0.02;
/// A vertex in a corner is trimmed by up to so many walls.
const MAX_TRIMS: usize = 3;

/// Moves each vertex that a thin wall parts from its nearest particle onto that wall.
pub(super) fn to_walls(liquid: &LiquidFrame, obstacles: &[Obstacle], surface: &mut Surface) {
    let domain = &liquid.domain;
    let walls: Vec<Wall> = obstacles.iter().filter_map(|obstacle| Wall::of(obstacle, domain)).collect();
    let is_within = |reach: f32, position: Vec3| {
        walls.iter().map(|wall| &wall.obstacle.solid).any(|solid| {
            let reach = reach * domain.cell();
            solid.bounds.grown(reach).contains(position) && solid.distance(position) < reach
        })
    };
    if walls.is_empty() {
        return;
    }
    let mut by_cell: FxHashMap<IVec3, Vec<Vec3>> = FxHashMap::default();
    for point in liquid.positions().filter(|&at| is_within(PARTICLE_REACH, at)).map(|at| domain.local(at)) {
        by_cell.entry(point.as_ivec3()).or_default().push(point);
    }
    let trim = |position: &mut Vec3| {
        let mut vertex = domain.local(*position);
        let cells = keys_between((vertex.as_ivec3() - 1, vertex.as_ivec3() + 1));
        let near = cells.filter_map(|cell| by_cell.get(&cell)).flatten();
        let Some(&source) =
            near.min_by(|a, b| a.distance_squared(vertex).total_cmp(&b.distance_squared(vertex)))
        else {
            return;
        };
        let source = if domain.is_flat() { source.with_z(vertex.z) } else { source };
        for _ in 0..MAX_TRIMS {
            let Some([first, _]) = walls.iter().find_map(|wall| wall.crossings(source, vertex)) else {
                break;
            };
            let depth = (source.lerp(vertex, first.share) - vertex).dot(first.normal);
            vertex += (depth + CLEARANCE) * first.normal;
            *position = domain.world(vertex);
        }
    };
    surface.positions.par_iter_mut().filter(|position| is_within(VERTEX_REACH, **position)).for_each(trim);
}
