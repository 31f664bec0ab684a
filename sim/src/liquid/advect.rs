//! What happens to particles that have just moved: bodies push them out, and sinks take them.

use fearless_simd::{Simd, prelude::*};
use glam::{Affine3A, Vec3};

use crate::constants::{LARGEST_PUSH, SWEEP_DEPTH, SWEEP_STRIDE, WALL_MARGIN};
use crate::cut_cells::Obstacle;
use crate::emit::{Sink, Stream};
use crate::geometry::{Bounds, SdfSampler};
use crate::grid::Domain;
use crate::markers::particles::{GONE, Run, VELOCITY};
use crate::rigid::Motion;
use crate::simd::{Lanes, Points, WIDTH, length, splat, transformed, vectorised};

/// The box, in the world, around a run's particles wherever they have moved to.
pub(super) fn run_bounds(domain: &Domain, run: &Run, data: &[Lanes]) -> Bounds {
    let (low, high) = run.extent(data);
    let corner = domain.corner(run.key);
    Bounds::new(domain.world(corner + low), domain.world(corner + high))
}

/// Keeps particles that have moved from `starts`, the run's positions before, out of bodies. A long path is followed
/// as the body sees it, so that nothing gets through a wall however fast either moves.
pub(super) fn push_out(
    domain: &Domain,
    (obstacles, dt): (&[Obstacle], f32),
    run: &Run,
    starts: &[Lanes],
    data: &mut [Lanes],
) {
    let corner = domain.corner(run.key);
    let region =
        run_bounds(domain, run, data).union(run_bounds(domain, run, starts)).grown(2.0 * domain.cell());
    let size = domain.tile_size().as_vec3();
    let low = (WALL_MARGIN - corner).max(0.01 - size);
    let high = (domain.extent - WALL_MARGIN - corner).min(2.0 * size - 0.01);
    let lanes = run.lanes();
    let mut near = Vec::new();
    for obstacle in obstacles.iter().filter(|obstacle| obstacle.nears(region)) {
        let bounds = obstacle.solid.bounds.grown(obstacle.swell * domain.cell());
        let bounds = Bounds::new(domain.local(bounds.min) - corner, domain.local(bounds.max) - corner);
        let shift = domain.local(obstacle.carried.apply(domain.world(corner))) - corner;
        let carried = Affine3A::from_rotation_translation(obstacle.carried.rotation, shift);
        let ruler = obstacle.ruler(domain, corner);
        near.clear();
        vectorised!(|simd| {
            for i in 0..lanes {
                let start =
                    [starts[i].load(simd), starts[lanes + i].load(simd), starts[2 * lanes + i].load(simd)];
                let end = [data[i].load(simd), data[lanes + i].load(simd), data[2 * lanes + i].load(simd)];
                let mut suspects = may_hit(simd, (&ruler, bounds), transformed(simd, &carried, start), end);
                while suspects != 0 {
                    near.push(i * WIDTH + suspects.trailing_zeros() as usize);
                    suspects &= suspects - 1;
                }
            }
            near.retain(|&i| i < run.count);
            for batch in near.chunks(WIDTH) {
                let mut paths = [Lanes::default(); 6];
                for (lane, &i) in batch.iter().cycle().take(WIDTH).enumerate() {
                    let (start, end) = (run.get(starts, 0, i), run.get(data, 0, i));
                    let start = start + dt * obstacle.flex_at(corner + start);
                    (0..3).for_each(|axis| {
                        (paths[axis].0[lane], paths[3 + axis].0[lane]) = (start[axis], end[axis])
                    });
                }
                let start = transformed(
                    simd,
                    &carried,
                    [paths[0].load(simd), paths[1].load(simd), paths[2].load(simd)],
                );
                let end = [paths[3].load(simd), paths[4].load(simd), paths[5].load(simd)];
                sweep(simd, (&ruler, domain.is_flat()), [start, end], |lane, point, normal, pushed| {
                    let Some(&i) = batch.get(lane) else { return };
                    let (velocity, advance) =
                        (run.get(data, VELOCITY, i), normal.dot(obstacle.velocity_at(corner + point)));
                    // A dynamic body pays for no momentum here, so it may stop a particle but not throw it.
                    let advance = if obstacle.motion == Motion::Dynamic { advance.min(0.0) } else { advance };
                    run.set(data, VELOCITY, i, velocity + (advance - normal.dot(velocity)).max(0.0) * normal);
                    run.set(data, 0, i, pushed.max(low).min(high));
                });
            }
        });
    }
}

/// A bit for each path that may enter a solid within `bounds`.
#[inline(always)]
fn may_hit<S: Simd>(
    simd: S,
    (ruler, bounds): (&SdfSampler, Bounds),
    start: Points<S>,
    end: Points<S>,
) -> u64 {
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
    apart.max(ruler.distance(simd, end) - (travel - 1.0).max(0.0)).simd_lt(0.0).to_bitmask()
}

/// Follows paths in strides. Where one has got too deep, `bump` is given its lane, the place and the normal there,
/// and where the path now ends.
#[inline(always)]
fn sweep<S: Simd>(
    simd: S,
    (ruler, is_flat): (&SdfSampler, bool),
    [mut position, end]: [Points<S>; 2],
    mut bump: impl FnMut(usize, Vec3, Vec3, Vec3),
) {
    let way = [end[0] - position[0], end[1] - position[1], end[2] - position[2]];
    let strides = (length(way) / SWEEP_STRIDE).ceil().max(1.0).min(64.0);
    let stride = [way[0] / strides, way[1] / strides, way[2] / strides];
    let zero = splat(simd, 0.0);
    // All paths end together, so that they share the normals that most need there.
    for left in (0..strides.reduce_max() as u32).rev().map(|left| left as f32) {
        let has_begun = strides.simd_gt(left);
        for axis in 0..3 {
            position[axis] += has_begun.select(stride[axis], zero);
        }
        let depth = has_begun.select(-ruler.distance(simd, position), zero);
        let is_deep = depth.simd_gt(if left == 0.0 { 0.0 } else { SWEEP_DEPTH });
        let mut deep = is_deep.to_bitmask();
        if deep == 0 {
            continue;
        }
        let mut normal = [zero; 3];
        for (axis, slope) in normal.iter_mut().enumerate().take(if is_flat { 2 } else { 3 }) {
            let mut ahead = position;
            let mut behind = position;
            ahead[axis] = position[axis] + 0.25;
            behind[axis] = position[axis] - 0.25;
            *slope = ruler.distance(simd, ahead) - ruler.distance(simd, behind);
        }
        let size = length(normal).max(1e-20);
        let push = is_deep.select((depth + WALL_MARGIN).min(LARGEST_PUSH), zero);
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
            bump(lane, point, normal, end);
            deep &= deep - 1;
        }
    }
}

/// Marks the particles in `sinks` as gone. Returns how many were drained, and how many left by an exit.
pub(super) fn remove(domain: &Domain, sinks: &[Sink], run: &Run, data: &mut [Lanes]) -> [usize; 2] {
    let region = run_bounds(domain, run, data);
    let corner = domain.corner(run.key);
    let mut counts = [0; 2];
    let near: Vec<&Sink> =
        sinks.iter().filter(|sink| sink.solid.nears(region.grown(domain.cell()))).collect();
    for i in (0..run.count).filter(|_| !near.is_empty()) {
        let point = domain.world(corner + run.get(data, 0, i));
        if let Some(sink) =
            near.iter().find(|sink| sink.solid.bounds.contains(point) && sink.solid.distance(point) < 0.0)
        {
            counts[usize::from(sink.is_exit)] += 1;
            run.set(data, 0, i, Vec3::X * GONE);
        }
    }
    counts
}

impl Stream {
    /// Gives the inflow's velocity to the particles inside it.
    pub(super) fn steer(&self, domain: &Domain, run: &Run, data: &mut [Lanes]) {
        if self.shape().nears(run_bounds(domain, run, data)) {
            let corner = domain.corner(run.key);
            for i in 0..run.count {
                if self.shape().distance(domain.world(corner + run.get(data, 0, i))) < 0.0 {
                    run.set(data, VELOCITY, i, self.velocity);
                }
            }
        }
    }
}
