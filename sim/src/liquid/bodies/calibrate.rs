//! A grid rounds a body's corners and loses its thin parts, which would sink a small body that should float.

use glam::Vec3;
use rayon::prelude::*;

use crate::cut_cells::{CutTile, Obstacle};
use crate::geometry::Bounds;
use crate::grid::Domain;
use crate::rigid::{Body, Motion};

/// Bodies with more tiles than this are resolved well enough to need no calibration.
const MOST_CALIBRATED_TILES: usize = 512;

/// Swells a body, or shrinks a small one, until the grid displaces `wanted` cells.
pub(super) fn swell(obstacle: &mut Obstacle, body: &Body, domain: &Domain, wanted: f32) {
    if obstacle.speck.is_some_and(|speck| speck.share > 0.0) {
        let mut low = -1.5;
        let mut high = 0.5;
        for _ in 0..8 {
            obstacle.swell = 0.5 * (low + high);
            let is_short = displaced(obstacle, body, domain).is_some_and(|cells| cells < wanted);
            (low, high) = if is_short { (obstacle.swell, high) } else { (low, obstacle.swell) };
        }
        return;
    }
    let area = body.shape.area() as f32 / domain.cell().powi(2);
    for _ in 0..4 {
        let Some(measured) = displaced(obstacle, body, domain) else { return };
        obstacle.swell = (obstacle.swell + (wanted - measured) / area).clamp(-0.1, 0.5);
    }
}

/// The cells that a body fills, averaged over a few places within a cell.
pub(super) fn displaced(obstacle: &Obstacle, body: &Body, domain: &Domain) -> Option<f32> {
    const SHIFTS: [Vec3; 3] =
        [Vec3::new(0.17, 0.5, 0.83), Vec3::new(0.5, 0.83, 0.17), Vec3::new(0.83, 0.17, 0.5)];
    let solid = obstacle.solid.at(body.pose);
    let placed = [Obstacle { solid, motion: Motion::Static, ..obstacle.clone() }];
    let mut total = 0.0;
    for shift in SHIFTS {
        let mut room = placed[0].solid.bounds.grown(2.0 * domain.cell());
        room.min -= shift * domain.cell();
        if domain.is_flat() {
            room = Bounds::new(
                room.min.with_z(domain.origin.z),
                room.max.with_z(domain.origin.z + domain.spacing.z),
            );
        }
        let grid = Domain::new(room, domain.cell(), domain.is_flat());
        let keys: Vec<_> = grid.tiles_in(room).take(MOST_CALIBRATED_TILES + 1).collect();
        if keys.len() > MOST_CALIBRATED_TILES {
            return None;
        }
        let filled = |&key: &glam::IVec3| {
            CutTile::new(&grid, key, &placed, &[0]).map_or(0.0, |cut| cut.solid_cells(&grid, key))
        };
        total += keys.par_iter().map(filled).collect::<Vec<_>>().iter().sum::<f32>();
    }
    Some(total / SHIFTS.len() as f32)
}
