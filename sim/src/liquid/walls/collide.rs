//! Keeps particles that have just moved on their own side of every thin wall.

use fearless_simd::prelude::*;
use glam::{Affine3A, IVec3, Vec3};

use crate::constants::{
    ENVELOPE_SLACK, FIRST_ESCAPE, LAST_ESCAPE, LEAST_HEIGHT, MAX_PUSHES, SQUEEZE_STEP, TILE_EDGE_MARGIN,
    WALL_MARGIN, WALL_TRAVEL,
};
use crate::cut_cells::Obstacle;
use crate::grid::{Domain, keys_between};
use crate::liquid::advect::{bucket_bounds, stop_at};
use crate::markers::particles::{Bucket, VELOCITY};
use crate::simd::{Lanes, WIDTH, length, transformed, vectorised};
use crate::walls::{Contact, Wall};

pub(in crate::liquid) fn keep_sides(
    domain: &Domain,
    obstacles: &[Obstacle],
    dt: f32,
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
        let Settled { position, wedge } = settle(&walls, start, squeezed, &mut velocity, held);
        if let Some(wall) = wedge.filter(|_| dt > 0.0) {
            // Neither wall of a wedge stops the speed along it, and gravity would add to that for ever.
            let carried = (wall.carried(start) - start) / dt;
            velocity =
                carried + (velocity - carried).clamp_length_max(carried.distance((position - start) / dt));
        }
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

struct Settled<'a> {
    position: Vec3,
    /// If it took more than one push: the last wall that it met.
    wedge: Option<&'a Wall<'a>>,
}

/// Where a particle ends that was on its way from `start` to `end`. Every try is tested from the start, so the result is on
/// its side of all the walls.
fn settle<'a>(
    walls: &'a [Wall<'a>],
    start: Vec3,
    mut end: Vec3,
    velocity: &mut Vec3,
    held: impl Fn(Vec3) -> Vec3,
) -> Settled<'a> {
    let nearest = |end: Vec3| {
        let contacts = walls.iter().filter_map(|wall| Some((wall, wall.contact(start, end)?)));
        contacts.min_by(|(_, a), (_, b)| a.height.total_cmp(&b.height))
    };
    let mut tries = [end; MAX_PUSHES as usize];
    let mut wedge = None;
    for (push, tried) in tries.iter_mut().enumerate() {
        let Some((wall, Contact { position, normal, .. })) = nearest(end) else {
            return Settled { position: end, wedge };
        };
        wedge = (push > 0).then_some(wall);
        *velocity = stop_at(wall.obstacle, position, normal, *velocity);
        end = held(position);
        *tried = end;
    }
    // It is wedged. It may also stay where it was on one of the walls.
    let places = tries.into_iter().chain(walls.iter().map(|wall| held(wall.carried(start))));
    let with_height = |place: Vec3| (nearest(place).map_or(f32::MAX, |(_, contact)| contact.height), place);
    let (height, best) = places.map(with_height).max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are tries");
    if height > LEAST_HEIGHT {
        return Settled { position: best, wedge };
    }
    // The walls have closed on it, so it is squeezed out to the nearest place that is left.
    let ways = || keys_between((IVec3::NEG_ONE, IVec3::ONE)).map(|way| way.as_vec3().normalize_or_zero());
    let distances = std::iter::successors(Some(FIRST_ESCAPE), |distance| Some(2.0 * distance));
    let mut around = distances
        .take_while(|&distance| distance <= LAST_ESCAPE)
        .flat_map(|distance| ways().map(move |way| best + distance * way))
        .map(&held);
    Settled { position: around.find(|&place| with_height(place).0 > LEAST_HEIGHT).unwrap_or(best), wedge }
}
