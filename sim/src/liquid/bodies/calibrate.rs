//! Calibrates the volume that a body displaces. A grid rounds its corners and loses its thin parts, which
//! would sink a small body that should float.

use glam::Vec3;
use rayon::prelude::*;

use crate::cut_cells::{CutTile, Obstacle};
use crate::geometry::Bounds;
use crate::grid::Domain;
use crate::rigid::{Body, Motion};

/// Bodies with more tiles than this are resolved well enough to need no calibration.
const MAX_CALIBRATED_TILES: usize = 512;
/// In cells: the most that a body grows all round.
const MAX_DILATION: f32 = 0.5;
/// In cells: the most that a resolved body shrinks, and that one does which is partly sub-grid.
const MIN_DILATION: f32 = -0.1;
const MIN_SUBGRID_DILATION: f32 = -1.5;
/// These find a partly sub-grid body's dilation to 1/128 of a cell.
const BISECTIONS: u32 = 8;
/// Newton's method finds a resolved body's, with its area as the derivative of its volume.
const NEWTON_STEPS: u32 = 4;

/// Dilates a body, or erodes a small one, until the grid displaces `wanted` cells.
pub(super) fn dilate(obstacle: &mut Obstacle, body: &Body, domain: &Domain, wanted: f32) {
    if obstacle.subgrid.is_some_and(|subgrid| subgrid.share > 0.0) {
        let mut low = MIN_SUBGRID_DILATION;
        let mut high = MAX_DILATION;
        for _ in 0..BISECTIONS {
            obstacle.dilation = 0.5 * (low + high);
            let is_short = displaced(obstacle, body, domain).is_some_and(|cells| cells < wanted);
            if is_short { low = obstacle.dilation } else { high = obstacle.dilation }
        }
        return;
    }
    let area = body.shape.area() as f32 / domain.cell().powi(2);
    for _ in 0..NEWTON_STEPS {
        let Some(measured) = displaced(obstacle, body, domain) else { return };
        obstacle.dilation =
            (obstacle.dilation + (wanted - measured) / area).clamp(MIN_DILATION, MAX_DILATION);
    }
}

/// The cells that a body fills, averaged over a few places within a cell. A static body has only its own.
pub(super) fn displaced(obstacle: &Obstacle, body: &Body, domain: &Domain) -> Option<f32> {
    const SHIFTS: [Vec3; 3] =
        [Vec3::new(0.17, 0.5, 0.83), Vec3::new(0.5, 0.83, 0.17), Vec3::new(0.83, 0.17, 0.5)];
    let solid = obstacle.solid.at(body.pose);
    let placed = [Obstacle { solid, motion: Motion::Static, ..obstacle.clone() }];
    let around = placed[0].solid.bounds.grown(2.0 * domain.cell());
    let in_place = [domain.local(around.min).fract_gl()];
    let shifts: &[Vec3] = if body.motion == Motion::Static { &in_place } else { &SHIFTS };
    let mut total = 0.0;
    for shift in shifts {
        let mut room = around;
        room.min -= shift * domain.cell();
        if domain.is_flat() {
            room = Bounds::new(
                room.min.with_z(domain.origin.z),
                room.max.with_z(domain.origin.z + domain.spacing.z),
            );
        }
        let grid = Domain::new(room, domain.cell(), domain.is_flat());
        let keys: Vec<_> = grid.tiles_in(room).take(MAX_CALIBRATED_TILES + 1).collect();
        if keys.len() > MAX_CALIBRATED_TILES {
            return None;
        }
        let filled = |&key: &glam::IVec3| {
            CutTile::new(&grid, key, &placed, &[0]).map_or(0.0, |cut| cut.solid_cells(&grid, key))
        };
        total += keys.par_iter().map(filled).collect::<Vec<_>>().iter().sum::<f32>();
    }
    Some(total / shifts.len() as f32)
}
