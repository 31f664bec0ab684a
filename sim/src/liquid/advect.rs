//! Collisions and sinks, for particles that have just moved.

use fearless_simd::{Simd, prelude::*};
use glam::{Affine3A, BVec3, Vec3};

use super::backend::Removed;
use crate::constants::{
    MAX_PUSH_OUT, MAX_SWEEP_STRIDES, NORMAL_OFFSET, SQUEEZE_DEPTH, SQUEEZE_LEAN, SWEEP_DEPTH, SWEEP_STRIDE,
    TILE_EDGE_MARGIN, WALL_MARGIN,
};
use crate::cut_cells::Obstacle;
use crate::emit::Sink;
use crate::geometry::{Bounds, SdfSampler};
use crate::grid::Domain;
use crate::markers::particles::{Bucket, GONE, VELOCITY};
use crate::rigid::Motion;
use crate::simd::{Lanes, Points, WIDTH, length, splat, transformed, vectorised};

/// The box, in the world, around a bucket's particles wherever they have moved to.
pub(super) fn bucket_bounds(domain: &Domain, bucket: &Bucket, data: &[Lanes]) -> Bounds {
    let (low, high) = bucket.extent(data);
    let corner = domain.corner(bucket.key);
    Bounds::new(domain.world(corner + low), domain.world(corner + high))
}

/// Pushes the particles that have moved from `starts` out of bodies. Each path is followed in the body's
/// frame, so that nothing tunnels through a wall however fast either moves.
///
/// At a point of depth `d` and normal `n`, the position gains `min(d + WALL_MARGIN, MAX_PUSH_OUT) n`, and the
/// velocity `v` gains `max(n · (v_body − v), 0) n`.
pub(super) fn push_out(
    domain: &Domain,
    obstacles: &[Obstacle],
    dt: f32,
    bucket: &Bucket,
    starts: &[Lanes],
    data: &mut [Lanes],
) {
    let corner = domain.corner(bucket.key);
    let region = bucket_bounds(domain, bucket, data)
        .union(bucket_bounds(domain, bucket, starts))
        .grown(2.0 * domain.cell());
    let size = domain.tile_size().as_vec3();
    let low = (WALL_MARGIN - corner).max(TILE_EDGE_MARGIN - size);
    let high = (domain.extent - WALL_MARGIN - corner).min(2.0 * size - TILE_EDGE_MARGIN);
    let lanes = bucket.lanes();
    let mut near = Vec::new();
    for obstacle in obstacles.iter().filter(|obstacle| obstacle.sheet.is_none() && obstacle.nears(region)) {
        let bounds = obstacle.solid.bounds.grown(obstacle.dilation * domain.cell());
        let bounds = Bounds::new(domain.local(bounds.min) - corner, domain.local(bounds.max) - corner);
        let shift = domain.local(obstacle.rigid_motion.apply(domain.world(corner))) - corner;
        let rigid_motion = Affine3A::from_rotation_translation(obstacle.rigid_motion.rotation, shift);
        let sampler = obstacle.sampler(domain, corner);
        near.clear();
        vectorised!(|simd| {
            for i in 0..lanes {
                let start =
                    [starts[i].load(simd), starts[lanes + i].load(simd), starts[2 * lanes + i].load(simd)];
                let end = [data[i].load(simd), data[lanes + i].load(simd), data[2 * lanes + i].load(simd)];
                let mut suspects =
                    may_hit(simd, &sampler, bounds, transformed(simd, &rigid_motion, start), end);
                while suspects != 0 {
                    near.push(i * WIDTH + suspects.trailing_zeros() as usize);
                    suspects &= suspects - 1;
                }
            }
            near.retain(|&i| i < bucket.count);
            for batch in near.chunks(WIDTH) {
                let mut paths = [Lanes::default(); 6];
                for (lane, &i) in batch.iter().cycle().take(WIDTH).enumerate() {
                    let start = bucket.get(starts, 0, i);
                    let end = bucket.get(data, 0, i);
                    let start = start + dt * obstacle.flex_at(corner + start);
                    for axis in 0..3 {
                        paths[axis].0[lane] = start[axis];
                        paths[3 + axis].0[lane] = end[axis];
                    }
                }
                let start = transformed(
                    simd,
                    &rigid_motion,
                    [paths[0].load(simd), paths[1].load(simd), paths[2].load(simd)],
                );
                let end = [paths[3].load(simd), paths[4].load(simd), paths[5].load(simd)];
                sweep(simd, &sampler, domain.is_flat(), start, end, |lane, point, normal, pushed| {
                    let Some(&i) = batch.get(lane) else { return };
                    let velocity = bucket.get(data, VELOCITY, i);
                    bucket.set(data, VELOCITY, i, stop_at(obstacle, corner + point, normal, velocity));
                    let held = pushed.max(low).min(high);
                    let squeezed =
                        squeezed_out(held, pushed, normal, obstacle.centre - corner, domain.is_flat());
                    bucket.set(data, 0, i, squeezed.max(low).min(high));
                });
            }
        });
    }
}

/// The velocity of a particle that has met a body at `point`.
pub(super) fn stop_at(obstacle: &Obstacle, point: Vec3, normal: Vec3, velocity: Vec3) -> Vec3 {
    let wall_speed = normal.dot(obstacle.velocity_at(point));
    // A dynamic body pays for no momentum here, so it may stop a particle but not throw it.
    let wall_speed = if obstacle.motion == Motion::Dynamic { wall_speed.min(0.0) } else { wall_speed };
    velocity + (wall_speed - normal.dot(velocity)).max(0.0) * normal
}

/// Where a particle goes that a body has `pushed` through the tank's wall, so that it is `held` inside the body. Left there, it
/// would come out on the other side of a thin wall. It slides along the tank's wall, by the body's `normal` if that leans, and
/// else away from the body's `centre`.
fn squeezed_out(held: Vec3, pushed: Vec3, normal: Vec3, centre: Vec3, is_flat: bool) -> Vec3 {
    let depth = held.distance(pushed);
    if depth < SQUEEZE_DEPTH {
        return held;
    }
    let is_free = held.cmpeq(pushed) & BVec3::new(true, true, !is_flat);
    let lean = Vec3::select(is_free, normal, Vec3::ZERO);
    let away =
        if lean.length() > SQUEEZE_LEAN { lean } else { Vec3::select(is_free, held - centre, Vec3::ZERO) };
    held + (depth / lean.length().max(SQUEEZE_LEAN)).min(MAX_PUSH_OUT) * away.normalize_or_zero()
}

/// A bit for each path that may enter a solid within `bounds`.
#[inline(always)]
fn may_hit<S: Simd>(simd: S, sampler: &SdfSampler, bounds: Bounds, start: Points<S>, end: Points<S>) -> u64 {
    let mut apart = splat(simd, f32::MIN);
    for axis in 0..3 {
        let least = start[axis].min(end[axis]);
        let most = start[axis].max(end[axis]);
        apart = apart.max(least - bounds.max[axis]).max(bounds.min[axis] - most);
    }
    if apart.simd_lt(0.0).to_bitmask() == 0 {
        return 0;
    }
    let travel = length([end[0] - start[0], end[1] - start[1], end[2] - start[2]]);
    apart.max(sampler.distance(simd, end) - (travel - 1.0).max(0.0)).simd_lt(0.0).to_bitmask()
}

/// Follows paths in strides. Where one has got too deep, `on_hit` is given its lane, the place and the normal
/// there, and where the path now ends.
#[inline(always)]
fn sweep<S: Simd>(
    simd: S,
    sampler: &SdfSampler,
    is_flat: bool,
    mut position: Points<S>,
    end: Points<S>,
    mut on_hit: impl FnMut(usize, Vec3, Vec3, Vec3),
) {
    let way = [end[0] - position[0], end[1] - position[1], end[2] - position[2]];
    let strides = (length(way) / SWEEP_STRIDE).ceil().max(1.0).min(MAX_SWEEP_STRIDES);
    let stride = [way[0] / strides, way[1] / strides, way[2] / strides];
    let zero = splat(simd, 0.0);
    // All paths end together, so that they share the normals that most need there.
    for left in (0..strides.reduce_max() as u32).rev().map(|left| left as f32) {
        let has_begun = strides.simd_gt(left);
        for axis in 0..3 {
            position[axis] += has_begun.select(stride[axis], zero);
        }
        let depth = has_begun.select(-sampler.distance(simd, position), zero);
        let is_deep = depth.simd_gt(if left == 0.0 { 0.0 } else { SWEEP_DEPTH });
        let mut deep = is_deep.to_bitmask();
        if deep == 0 {
            continue;
        }
        let mut normal = [zero; 3];
        for (axis, slope) in normal.iter_mut().enumerate().take(if is_flat { 2 } else { 3 }) {
            let mut ahead = position;
            let mut behind = position;
            ahead[axis] = position[axis] + NORMAL_OFFSET;
            behind[axis] = position[axis] - NORMAL_OFFSET;
            *slope = sampler.distance(simd, ahead) - sampler.distance(simd, behind);
        }
        let size = length(normal).max(1e-20);
        let push = is_deep.select((depth + WALL_MARGIN).min(MAX_PUSH_OUT), zero);
        let mut found = [[Lanes::default(); 3]; 3];
        for axis in 0..3 {
            found[0][axis].store(position[axis]);
            found[1][axis].store(normal[axis] / size);
            position[axis] += normal[axis] / size * push;
            found[2][axis].store(stride[axis].mul_add(left, position[axis]));
        }
        while deep != 0 {
            let lane = deep.trailing_zeros() as usize;
            let [point, normal, end] =
                found.each_ref().map(|[x, y, z]| Vec3::new(x.0[lane], y.0[lane], z.0[lane]));
            on_hit(lane, point, normal, end);
            deep &= deep - 1;
        }
    }
}

/// Marks the particles in `sinks` as gone, and counts them.
pub(super) fn remove(domain: &Domain, sinks: &[Sink], bucket: &Bucket, data: &mut [Lanes]) -> Removed {
    let region = bucket_bounds(domain, bucket, data);
    let corner = domain.corner(bucket.key);
    let mut counts = Removed::default();
    let near: Vec<&Sink> =
        sinks.iter().filter(|sink| sink.solid.nears(region.grown(domain.cell() + sink.margin))).collect();
    for i in (0..bucket.count).filter(|_| !near.is_empty()) {
        let point = domain.world(corner + bucket.get(data, 0, i));
        if let Some(sink) = near.iter().find(|sink| sink.holds(point)) {
            counts.count_in(sink, 1);
            bucket.set(data, 0, i, Vec3::X * GONE);
        }
    }
    counts
}
