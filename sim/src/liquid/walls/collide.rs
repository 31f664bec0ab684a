//! Keeps particles that have just moved on their own side of every thin wall.

use fearless_simd::prelude::*;
use glam::{Affine3A, IVec3, Vec3};

use crate::constants::{TILE_EDGE_MARGIN, WALL_MARGIN};
use crate::cut_cells::Obstacle;
use crate::grid::{Domain, keys_between};
use crate::liquid::advect::{bucket_bounds, stop_at};
use crate::markers::particles::{Bucket, VELOCITY};
use crate::simd::{Lanes, WIDTH, length, transformed, vectorised};
use crate::walls::{Contact, Wall};

/// A particle in a corner is pushed off its walls at most so many times.
const MAX_PUSHES: usize = 6;
/// In cells: an envelope's distance may be too large by this much, with the margin that particles keep.
const ENVELOPE_SLACK: f32 = 0.5;
/// In cells: how far a step squeezes out a particle that a body has passed over.
const SQUEEZE_STEP: f32 = 1.0;
/// In cells: nearer to a wall than this, rounding could change a particle's side.
const LEAST_HEIGHT: f32 = 0.005;
/// In cells: how far a way out is sought for a particle that is crushed.
const ESCAPES: [f32; 7] = [0.25, 0.5, 1.0, 2.0, 3.0, 5.0, 8.0];
/// In cells: the farthest that a wall moves in a step.
const WALL_TRAVEL: f32 = 3.0;

pub(in crate::liquid) fn keep_sides(
    domain: &Domain,
    obstacles: &[Obstacle],
    bucket: &Bucket,
    starts: &[Lanes],
    data: &mut [Lanes],
) {
    if obstacles.iter().all(|obstacle| obstacle.sheet.is_none()) {
        return;
    }
    let region = bucket_bounds(domain, bucket, data).union(bucket_bounds(domain, bucket, starts));
    let near = obstacles.iter().filter(|obstacle| obstacle.nears(region.grown(WALL_TRAVEL * domain.cell())));
    let walls: Vec<Wall> = near.filter_map(|obstacle| Wall::of(obstacle, domain)).collect();
    let corner = domain.corner(bucket.key);
    let size = domain.tile_size().as_vec3();
    let low = (corner + TILE_EDGE_MARGIN - size).max(Vec3::splat(WALL_MARGIN));
    let high = (corner + 2.0 * size - TILE_EDGE_MARGIN).min(domain.extent - WALL_MARGIN);
    for particle in suspects(domain, &walls, bucket, starts, data) {
        let start = corner + bucket.get(starts, 0, particle);
        let end = corner + bucket.get(data, 0, particle);
        let mut velocity = bucket.get(data, VELOCITY, particle);
        let held =
            |point: Vec3| if domain.is_flat() { point.with_z(end.z) } else { point }.max(low).min(high);
        let squeezed =
            walls.iter().find_map(|wall| wall.way_out(end)).map_or(end, |way| held(end + SQUEEZE_STEP * way));
        let position = settle(&walls, start, squeezed, &mut velocity, held);
        if position != end {
            bucket.set(data, 0, particle, position - corner);
            bucket.set(data, VELOCITY, particle, velocity);
        }
    }
}

/// The particles whose paths may meet a wall.
fn suspects(
    domain: &Domain,
    walls: &[Wall],
    bucket: &Bucket,
    starts: &[Lanes],
    data: &[Lanes],
) -> Vec<usize> {
    let corner = domain.corner(bucket.key);
    let lanes = bucket.lanes();
    let mut sets = vec![0u64; lanes];
    for Wall { obstacle, .. } in walls {
        let shift = domain.local(obstacle.rigid_motion.apply(domain.world(corner))) - corner;
        let motion = Affine3A::from_rotation_translation(obstacle.rigid_motion.rotation, shift);
        let sampler = obstacle.sampler(domain, corner);
        vectorised!(|simd| {
            for (i, set) in sets.iter_mut().enumerate() {
                let start =
                    [starts[i].load(simd), starts[lanes + i].load(simd), starts[2 * lanes + i].load(simd)];
                let start = transformed(simd, &motion, start);
                let end = [data[i].load(simd), data[lanes + i].load(simd), data[2 * lanes + i].load(simd)];
                let travel = length([end[0] - start[0], end[1] - start[1], end[2] - start[2]]);
                *set |= (sampler.distance(simd, end) - travel).simd_lt(ENVELOPE_SLACK).to_bitmask();
            }
        });
    }
    (0..bucket.count).filter(|particle| sets[particle / WIDTH] >> (particle % WIDTH) & 1 == 1).collect()
}

/// Where a particle ends that was on its way from `start` to `end`. Every try is tested from the start, so the result is on
/// its side of all the walls.
fn settle(
    walls: &[Wall],
    start: Vec3,
    mut end: Vec3,
    velocity: &mut Vec3,
    held: impl Fn(Vec3) -> Vec3,
) -> Vec3 {
    let nearest = |end: Vec3| {
        let contacts = walls.iter().filter_map(|wall| Some((wall, wall.contact(start, end)?)));
        contacts.min_by(|(_, a), (_, b)| a.height.total_cmp(&b.height))
    };
    let mut tries = [end; MAX_PUSHES];
    for tried in &mut tries {
        let Some((wall, Contact { position, normal, .. })) = nearest(end) else { return end };
        *velocity = stop_at(wall.obstacle, position, normal, *velocity);
        end = held(position);
        *tried = end;
    }
    // It is wedged. It may also stay where it was on one of the walls.
    let places = tries.into_iter().chain(walls.iter().map(|wall| held(wall.carried(start))));
    let with_height = |place: Vec3| (nearest(place).map_or(f32::MAX, |(_, contact)| contact.height), place);
    let (height, best) = places.map(with_height).max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are tries");
    if height > LEAST_HEIGHT {
        return best;
    }
    // The walls have closed on it, so it is squeezed out to the nearest place that is left.
    let ways = || keys_between((IVec3::NEG_ONE, IVec3::ONE)).map(|way| way.as_vec3().normalize_or_zero());
    let mut around =
        ESCAPES.into_iter().flat_map(|distance| ways().map(move |way| best + distance * way)).map(&held);
    around.find(|&place| with_height(place).0 > LEAST_HEIGHT).unwrap_or(best)
}
