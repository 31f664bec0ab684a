//! How full of liquid each cell of the mesher's grid is.

use std::sync::atomic::AtomicBool;

use fearless_simd::prelude::*;
use glam::{IVec3, Vec3};

use super::SurfaceSettings;
use crate::constants::{LEAST_ROOM, LOWEST_PEAK, ROOM_IN_BODIES};
use crate::cut_cells::Obstacle;
use crate::error::{Error, check_cancel};
use crate::geometry::Bounds;
use crate::grid::{Domain, EDGE, Field, Tiles};
use crate::markers::{LiquidFrame, Particles, ToGrid};
use crate::simd::{floats_mut, vectorised};

/// In cells: how far a particle is felt before any blur.
const SPLAT_REACH: f32 = 1.5;
/// How many of the blur's standard deviations are added to that.
const BLUR_REACH: f32 = 1.2;
/// The envelope of a thin wall counts as this much room. The surface then runs a little past the wall, and is trimmed to it.
const ROOM_AT_WALLS: f32 = 0.65;
/// About what meshing takes for each cell of its grid.
const BYTES_PER_CELL: u64 = 40;

/// How the particles' density is smoothed, on the mesher's grid.
pub struct Blur {
    pub passes: u32,
    /// What a pass gives to each neighbour.
    pub share: f32,
    /// How many cells a particle is felt over.
    pub margin: f32,
}

impl Blur {
    pub fn of(settings: SurfaceSettings) -> Self {
        // Spreading a particle already blurs it by a variance of 1/6; a pass adds up to a half.
        let variance = ((settings.smoothing * settings.detail as f32).powi(2) - 1.0 / 6.0).max(0.0);
        let passes = (2.0 * variance).ceil();
        Self {
            passes: passes as u32,
            share: 0.5 * variance / passes.max(1.0),
            margin: SPLAT_REACH + BLUR_REACH * variance.sqrt(),
        }
    }
}

/// The volume fraction `φ = blur(density) / blur(room)`, where `room` is the share of a cell that is not
/// solid.
///
/// It is then divided by about its greatest value nearby, so that a thin sheet, which the blur dilutes, still
/// reaches the level of the surface.
pub(super) struct Fullness {
    pub domain: Domain,
    /// They reach one cell past the high walls, where the mesh closes.
    pub tiles: Tiles,
    pub values: Field,
    /// The most of `values` within two cells.
    pub peaks: Field,
}

impl Fullness {
    pub fn new(
        liquid: &LiquidFrame,
        particles: &Particles,
        obstacles: &[Obstacle],
        settings: SurfaceSettings,
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        let domain = liquid.domain.refined(settings.detail as f32);
        let size = domain.tile_size();
        let Blur { passes, share, margin } = Blur::of(settings);
        let tiles = Tiles::new(
            particles.tiles_near(size, domain.cells() / size, margin, margin + 1.0),
            size.z as usize,
        );
        let needed = (tiles.count() * tiles.cells_per_tile()) as u64 * BYTES_PER_CELL;
        if needed > settings.memory_budget {
            return Err(Error::OutOfMemory { needed, budget: settings.memory_budget });
        }

        let mut fields =
            [ToGrid::new(particles, &domain, &tiles).density(), room(&domain, &tiles, obstacles)];
        // Blurring the room too makes up for what the blur loses into walls and bodies.
        let mut spare = Field::zeros(&tiles);
        for _ in 0..passes {
            check_cancel(cancel)?;
            for (axis, field) in
                (0..if domain.is_flat() { 2 } else { 3 }).flat_map(|axis| [(axis, 0), (axis, 1)])
            {
                blur(&tiles, &fields[field], axis, share, &mut spare);
                std::mem::swap(&mut fields[field], &mut spare);
            }
        }

        let particles_per_cell = liquid.domain.cell_volume() / domain.cell_volume();
        let [density, room] = &fields;
        tiles.update([&mut spare], |tile, [out]| {
            vectorised!(|simd| {
                for (i, out) in out.iter_mut().enumerate() {
                    out.store(
                        density.tile(tile)[i].load(simd) * particles_per_cell
                            / room.tile(tile)[i].load(simd).max(LEAST_ROOM),
                    );
                }
            });
        });
        let [mut peaks, mut other] = fields;
        peaks.clone_from(&spare);
        for axis in [0, 1, 2, 0, 1, 2] {
            dilate(&tiles, &peaks, axis, &mut other);
            std::mem::swap(&mut peaks, &mut other);
        }
        tiles.update([&mut spare, &mut peaks], |_, [values, peaks]| {
            vectorised!(|simd| {
                for (value, peak) in values.iter_mut().zip(peaks) {
                    let full = (peak.load(simd) * 1.1).max(LOWEST_PEAK).min(1.0);
                    value.store(value.load(simd) / full);
                    peak.store(peak.load(simd) / full);
                }
            });
        });
        Ok(Self { domain, tiles, values: spare, peaks })
    }
}

/// The share of each cell that liquid could fill.
fn room(domain: &Domain, tiles: &Tiles, obstacles: &[Obstacle]) -> Field {
    let mut room = domain.capacity(tiles);
    tiles.update([&mut room], |tile, [out]| {
        let corner = domain.corner(tiles.key(tile));
        let region = Bounds::new(domain.world(corner), domain.world(corner + tiles.size().as_vec3()))
            .grown(domain.cell());
        for Obstacle { solid, sheet, .. } in obstacles.iter().filter(|obstacle| obstacle.solid.nears(region))
        {
            let least = if sheet.is_some() { ROOM_AT_WALLS } else { ROOM_IN_BODIES };
            vectorised!(|_| {
                for (row, out) in floats_mut(out).chunks_exact_mut(EDGE).enumerate() {
                    let start =
                        corner + IVec3::new(0, (row % EDGE) as i32, (row / EDGE) as i32).as_vec3() + 0.5;
                    let distance = |x: f32| solid.distance(domain.world(start + Vec3::X * x)) / domain.cell();
                    // Only a row whose middle is within half its length of the solid can be cut.
                    if distance(3.5) < 4.0 {
                        (0..EDGE).for_each(|x| out[x] *= (0.5 + distance(x as f32)).clamp(least, 1.0));
                    }
                }
            });
        }
    });
    room
}

/// Gives `share` of each cell to both of its neighbours along `axis`.
fn blur(tiles: &Tiles, field: &Field, axis: usize, share: f32, out: &mut Field) {
    tiles.update([out], |tile, [out]| {
        let field = field.around(tiles, tile);
        vectorised!(|simd| {
            for (i, out) in out.iter_mut().enumerate() {
                let sides = field.below(simd, axis, i) + field.above(simd, axis, i);
                out.store(sides.mul_add(share, field.at(simd, i) * (1.0 - 2.0 * share)));
            }
        });
    });
}

/// Gives each cell the greatest of itself and its two neighbours along `axis`.
fn dilate(tiles: &Tiles, field: &Field, axis: usize, out: &mut Field) {
    tiles.update([out], |tile, [out]| {
        let field = field.around(tiles, tile);
        vectorised!(|simd| {
            for (i, out) in out.iter_mut().enumerate() {
                out.store(field.at(simd, i).max(field.below(simd, axis, i)).max(field.above(simd, axis, i)));
            }
        });
    });
}
